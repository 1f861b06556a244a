//! `x-kubernetes-validations`, evaluated by kube-cel.

use std::cell::LazyCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use kube_cel::{ErrorKind, Validator};
use serde_json::{Map, Value, json};

use super::{CEL_RULES, field_schema, stored_form};
use crate::yaml::{Node, Path};

pub struct CelOutcome<'a> {
    /// The part of the resource that the rule is about.
    pub value: Node<'a>,
    pub rule: String,
    pub message: String,
    /// Otherwise the rule could not be evaluated, and the message says why.
    pub failed: bool,
}

thread_local! {
    static VALIDATOR: LazyCell<Validator> = const { LazyCell::new(Validator::new) };
}

/// The rules that a new resource fails, or that could not be evaluated.
pub fn evaluate_rules<'a>(schema: Node<'a>, resource: Node<'a>) -> Vec<CelOutcome<'a>> {
    if !super::has_rules(schema) {
        return Vec::new();
    }
    evaluate_on(schema, resource, &stored_form(schema, resource, true))
}

/// `stored` is the value that the rules see of `resource`.
pub(super) fn evaluate_on<'a>(schema: Node<'a>, resource: Node<'a>, stored: &Value) -> Vec<CelOutcome<'a>> {
    let mut has_rules = false;
    let reached = reached_schema(schema, &[stored], &mut has_rules);
    if !has_rules {
        return Vec::new();
    }
    // The CEL parser panics on some malformed rules.
    let evaluate = || VALIDATOR.with(|validator| validator.validate(&reached, stored, None));
    let Ok(result) = catch_unwind(AssertUnwindSafe(evaluate)) else {
        return vec![CelOutcome {
            value: resource,
            rule: String::new(),
            message: "a rule could not be parsed".to_owned(),
            failed: false,
        }];
    };
    let outcome = |error: kube_cel::ValidationError| CelOutcome {
        value: Path::parse(&error.field_path).map_or(resource, |path| resource.follow(&path)),
        failed: error.kind == ErrorKind::ValidationFailure,
        rule: error.rule,
        message: error.message,
    };
    result.err().into_iter().flatten().map(outcome).collect()
}

/// The part of a schema that these values reach. Compiling rules is slow, and an example
/// touches a sliver of a large CRD.
fn reached_schema(schema: Node, values: &[&Value], has_rules: &mut bool) -> Value {
    let mut reached = Map::new();
    for (keyword, setting) in schema.entries() {
        let part = match keyword {
            "properties" => {
                let field = |(name, _): (&str, Node)| {
                    let present: Vec<_> = values.iter().filter_map(|value| value.get(name)).collect();
                    (!present.is_empty())
                        .then(|| (name.to_owned(), reached_schema(field_schema(schema, name), &present, has_rules)))
                };
                Value::Object(setting.entries().filter_map(field).collect())
            }
            "items" | "additionalProperties" if setting.is_map() => {
                let inner = values.iter().flat_map(|value| {
                    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values))
                });
                let inner: Vec<_> = inner.collect();
                if inner.is_empty() { json!({}) } else { reached_schema(setting, &inner, has_rules) }
            }
            CEL_RULES => {
                // A rule about `oldSelf` applies only to updates.
                let on_create = setting.items().filter(|rule| {
                    !rule.get("rule").text().contains("oldSelf") || rule.get("optionalOldSelf").is_true()
                });
                *has_rules |= on_create.clone().next().is_some();
                on_create.map(Node::to_json).collect()
            }
            "type" | "format" | "nullable" => setting.to_json(),
            _ if keyword.starts_with("x-kubernetes-") => setting.to_json(),
            _ => continue,
        };
        reached.insert(keyword.to_owned(), part);
    }
    reached.into()
}
