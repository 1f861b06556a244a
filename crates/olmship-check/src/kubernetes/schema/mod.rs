//! Validates and compares CRD OpenAPI schemas, and validates custom resources against them as the API server does.

mod cel;
mod defaults;
mod diff;
mod format;
mod inclusion;
mod keywords;
mod lists;
mod pattern;
mod rules;
mod safety;
mod structural;
mod validate;

pub use cel::evaluate_rules;
pub use diff::{Change, ChangeKind, changes};
use olmship_base::yaml::{Node, ValueSet};
use olmship_olm::pruning::{field_schema, keeps_unknown};
pub use pattern::matches as matches_pattern;
pub use rules::rule_refusals;
pub use safety::{Hazard, UnsafeChange, unsafe_changes};
pub use structural::validate as validate_structure;
pub use validate::{Defaults, violations};

const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const CEL_RULES: &str = "x-kubernetes-validations";

/// Returns the items of `list` that are not in `other`.
fn missing_from<'a>(list: Node<'a>, other: Node<'a>) -> impl Iterator<Item = Node<'a>> {
    let present = ValueSet::of_items(other);
    list.items().filter(move |item| !present.contains(*item))
}

/// Whether the schema may contain CEL rules. This is a fast text search, so a description that mentions the keyword
/// gives a false positive.
fn has_rules(schema: Node) -> bool {
    // An alias cannot be searched, because its source text is only `*name`, so assume that it has rules.
    schema.is_alias() || memchr::memmem::find(schema.source().as_bytes(), CEL_RULES.as_bytes()).is_some()
}

/// Whether the text has the OpenAPI format `byte`.
pub fn is_base64(text: &str) -> bool {
    format::fits("byte", text)
}

/// Whether the schema allows a field at a path such as `servers[0].port`.
pub fn describes(schema: Node, path: &str) -> bool {
    let mut steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
    let mut schema = schema;
    steps.all(|step| {
        let is_index = step == "*" || step.parse::<usize>().is_ok();
        let holder = if schema.get("items").is_map() { schema.get("items") } else { schema };
        // Below a map or a schema that preserves unknown fields, any path is accepted, because a key may itself contain
        // dots.
        let is_open = !holder.exists() || keeps_unknown(holder) || holder.get("additionalProperties").is_map();
        schema = if is_index { holder } else { holder.get("properties").get(step) };
        is_open || schema.exists()
    })
}
