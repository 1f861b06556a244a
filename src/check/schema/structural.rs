//! Why the API server would refuse a schema. The source is apiextensions-apiserver's
//! `validation.go` and its `schema` package.

use std::collections::HashSet;

use super::stored::find_dropped;
use super::{CEL_RULES, Defaults, EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, PRESERVES, violations};
use crate::check::go_regex;
use crate::yaml::Node;

const TYPES: [&str; 6] = ["object", "string", "array", "integer", "boolean", "number"];
/// Keywords that shape a value, and so may not hide inside `anyOf`, `allOf`, `oneOf` or `not`.
const SHAPING: [&str; 13] = [
    "type",
    "default",
    "title",
    "description",
    "nullable",
    "additionalProperties",
    PRESERVES,
    EMBEDDED,
    INT_OR_STRING,
    LIST_TYPE,
    LIST_KEYS,
    "x-kubernetes-map-type",
    CEL_RULES,
];
const NOT_AT_ROOT_WITH_STATUS: [&str; 9] =
    ["anyOf", "allOf", "oneOf", "not", "enum", "default", "minProperties", "maxProperties", "x-kubernetes-map-type"];

pub fn refusals(root: Node<'_>, has_status: bool) -> Vec<(Node<'_>, String)> {
    let mut judge = Judge(Vec::new());
    judge.root(root, has_status);
    judge.schema(root);
    judge.0
}

struct Judge<'a>(Vec<(Node<'a>, String)>);

impl<'a> Judge<'a> {
    fn refuse_if(&mut self, refused: bool, node: Node<'a>, reason: &str) {
        if refused {
            self.0.push((node, reason.to_owned()));
        }
    }

    fn root(&mut self, root: Node<'a>, has_status: bool) {
        self.refuse_if(
            !matches!(root.get("type").text(), "object" | ""),
            root.get("type"),
            "the root must be of type object",
        );
        self.refuse_if(root.get("nullable").is_true(), root.get("nullable"), "the root cannot be nullable");
        self.refuse_if(
            root.get("additionalProperties").is_set(),
            root.get("additionalProperties"),
            "the root cannot have `additionalProperties`",
        );
        for keyword in NOT_AT_ROOT_WITH_STATUS.into_iter().filter(|keyword| has_status && !root.get(keyword).is_empty())
        {
            self.0.push((root.get(keyword), format!("with the status subresource, the root cannot have `{keyword}`")));
        }
        let parts = ["anyOf", "allOf", "oneOf"]
            .into_iter()
            .flat_map(|keyword| root.get(keyword).items())
            .chain([root.get("not")]);
        for (name, field) in parts.flat_map(|part| part.get("properties").entries()) {
            self.refuse_if(
                !root.get("properties").get(name).exists(),
                field.key(),
                "a field that is restricted here must also be described under the root's `properties`",
            );
        }
        self.envelope(root);
        let metadata = root.at("properties.metadata");
        let further_field =
            metadata.get("properties").entries().find(|(name, _)| !matches!(*name, "name" | "generateName"));
        let further_keyword = metadata.entries().find(|(keyword, setting)| {
            !matches!(*keyword, "type" | "properties" | "default" | "example" | "externalDocs") && is_stated(*setting)
        });
        if let Some((_, further)) = further_field.or(further_keyword) {
            self.0
                .push((further.key(), "the root's `metadata` may describe only `name` and `generateName`".to_owned()));
        }
    }

    fn envelope(&mut self, resource: Node<'a>) {
        for (name, wanted) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
            let field = resource.get("properties").get(name);
            self.refuse_if(
                field.exists() && field.get("type").text() != wanted,
                field.get("type"),
                &format!("`{name}` must be of type {wanted}"),
            );
        }
    }

    /// This runs for every node of every CRD, so it reads each keyword once.
    fn schema(&mut self, schema: Node<'a>) {
        let (mut type_name, mut has_items) = ("", false);
        for (keyword, setting) in schema.entries() {
            match keyword {
                "description" => {}
                "type" => type_name = setting.text(),
                "properties" => setting.entries().for_each(|(_, field)| self.schema(field)),
                "items" if setting.is_map() => {
                    has_items = true;
                    self.schema(setting);
                }
                _ if setting.is_set() => self.keyword(schema, keyword, setting),
                _ => {}
            }
        }
        if type_name.is_empty() && !schema.get(INT_OR_STRING).is_true() && !schema.get(PRESERVES).is_true() {
            self.0.push((schema, format!("`{}` has no `type`", schema.key().text())));
        } else if !type_name.is_empty() && !TYPES.contains(&type_name) {
            self.0
                .push((schema.get("type"), format!("`{type_name}` is not a type; the types are {}", TYPES.join(", "))));
        }
        self.refuse_if(type_name == "array" && !has_items, schema, "an array needs one schema under `items`");
    }

    fn keyword(&mut self, schema: Node<'a>, keyword: &str, setting: Node<'a>) {
        let is_type = |name| schema.get("type").text() == name;
        match keyword {
            "$ref" | "$schema" | "id" | "additionalItems" | "patternProperties" | "definitions" | "dependencies"
                if is_stated(setting) =>
            {
                self.0.push((setting.key(), format!("`{keyword}` is not supported")));
            }
            "uniqueItems" => self.refuse_if(
                setting.is_true(),
                setting,
                "`uniqueItems` is not supported; use `x-kubernetes-list-type: set`",
            ),
            "additionalProperties" => {
                self.refuse_if(
                    !setting.is_true() && !schema.get("properties").is_empty(),
                    setting,
                    "`additionalProperties` cannot stand beside `properties`",
                );
                if setting.is_map() {
                    self.schema(setting);
                }
            }
            "pattern" => self.0.extend(
                go_regex::validate(setting.text())
                    .err()
                    .map(|reason| (setting, format!("this is not a pattern that Kubernetes can use: {reason}"))),
            ),
            "default" => self.default(schema, setting),
            "anyOf" | "allOf" | "oneOf" if is_int_or_string(keyword, setting) => {}
            "anyOf" | "allOf" | "oneOf" => {
                for (position, part) in setting.items().enumerate() {
                    self.nested(part, keyword == "allOf" && position == 0);
                }
            }
            "not" => self.nested(setting, false),
            PRESERVES => {
                self.refuse_if(setting.as_bool() == Some(false), setting, "this must be true, or left out");
                self.refuse_if(
                    setting.is_true() && schema.get(INT_OR_STRING).is_true(),
                    setting,
                    "an integer or string has no fields to preserve",
                );
            }
            EMBEDDED if setting.is_true() => {
                self.refuse_if(!is_type("object"), setting, "an embedded resource must be of type object");
                self.refuse_if(
                    schema.get("properties").is_empty() && !schema.get(PRESERVES).is_true(),
                    setting,
                    "an embedded resource needs `properties`, or must preserve unknown fields",
                );
                self.envelope(schema);
            }
            "x-kubernetes-map-type" => self.refuse_if(
                !is_type("object") || !matches!(setting.text(), "atomic" | "granular"),
                setting,
                "a map type is `atomic` or `granular`, on an object",
            ),
            LIST_TYPE => self.list_type(schema, setting),
            LIST_KEYS => self.refuse_if(
                !setting.is_empty() && schema.get(LIST_TYPE).text() != "map",
                setting,
                "map keys need `x-kubernetes-list-type: map`",
            ),
            _ => {}
        }
    }

    fn default(&mut self, schema: Node<'a>, default: Node<'a>) {
        let broken = violations(schema, default, Defaults::Ignored).into_iter();
        self.0.extend(
            broken.map(|violation| {
                (violation.value, format!("the default breaks its own schema: it {}", violation.demand))
            }),
        );
        let mut dropped = Vec::new();
        find_dropped(schema, default, false, &mut dropped);
        self.0.extend(
            dropped
                .into_iter()
                .map(|dropped| (dropped.field.key(), "the default has a field that its schema lacks".to_owned())),
        );
    }

    /// A part of `anyOf`, `allOf`, `oneOf` or `not`, which may only restrict values.
    fn nested(&mut self, part: Node<'a>, may_be_int_or_string: bool) {
        for (keyword, setting) in part.entries() {
            match keyword {
                "properties" => setting.entries().for_each(|(_, inner)| self.nested(inner, false)),
                "items" | "not" => self.nested(setting, false),
                "anyOf" | "allOf" | "oneOf" if !(may_be_int_or_string && is_int_or_string(keyword, setting)) => {
                    setting.items().for_each(|inner| self.nested(inner, false))
                }
                _ if SHAPING.contains(&keyword) && is_stated(setting) => self.0.push((
                    setting.key(),
                    format!("`{keyword}` cannot stand inside `anyOf`, `allOf`, `oneOf` or `not`"),
                )),
                _ => {}
            }
        }
    }

    fn list_type(&mut self, schema: Node<'a>, setting: Node<'a>) {
        let items = schema.get("items");
        self.refuse_if(
            schema.get("type").text() != "array" || !matches!(setting.text(), "atomic" | "set" | "map"),
            setting,
            "a list type is `atomic`, `set` or `map`, on an array",
        );
        match setting.text() {
            "set" => {
                self.refuse_if(
                    items.get("type").text() == "object" && items.get("x-kubernetes-map-type").text() != "atomic",
                    setting,
                    "objects in a set need `x-kubernetes-map-type: atomic`",
                );
                self.refuse_if(
                    matches!(items.get(LIST_TYPE).text(), "set" | "map"),
                    setting,
                    "lists in a set must be atomic",
                );
            }
            "map" => {
                self.refuse_if(
                    schema.get(LIST_KEYS).is_empty() || items.get("type").text() != "object",
                    setting,
                    "a list of type `map` needs objects as items, and `x-kubernetes-list-map-keys`",
                );
                let mut seen = HashSet::new();
                for key in schema.get(LIST_KEYS).items() {
                    self.refuse_if(!seen.insert(key.text()), key, "this map key is named twice");
                    let field = items.get("properties").get(key.text());
                    let is_always_there =
                        field.get("default").is_set() || items.get("required").texts().any(|name| name == key.text());
                    let is_scalar = field.exists()
                        && !matches!(field.get("type").text(), "object" | "array")
                        && !field.get("nullable").is_true();
                    self.refuse_if(
                        !is_scalar || !is_always_there,
                        key,
                        "a map key must be a scalar field of the items that is required or has a default",
                    );
                }
            }
            _ => return,
        }
        self.refuse_if(
            items.get("nullable").is_true(),
            items.get("nullable"),
            "the items of a set or map cannot be nullable",
        );
    }
}

/// Whether Go would read the setting as other than its zero value.
fn is_stated(setting: Node) -> bool {
    !setting.is_empty() && setting.as_bool() != Some(false)
}

/// The one `anyOf` that may name types.
pub(super) fn is_int_or_string(keyword: &str, parts: Node) -> bool {
    keyword == "anyOf"
        && parts.items().map(|part| (part.keys().count(), part.get("type").text())).eq([(1, "integer"), (1, "string")])
}
