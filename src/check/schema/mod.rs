//! A CRD's OpenAPI schema, as the API server applies it.

mod cel;
mod diff;
mod format;
mod pattern;
mod rules;
mod stored;
mod structural;
mod validate;

pub use cel::evaluate_rules;
pub use diff::{Change, ChangeKind, changes};
pub use rules::rule_refusals;
pub use stored::{Dropped, dropped_fields, stored_form};
pub use structural::refusals;
pub use validate::{Defaults, violations};

use crate::yaml::Node;

const PRESERVES: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const EMBEDDED: &str = "x-kubernetes-embedded-resource";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const CEL_RULES: &str = "x-kubernetes-validations";
/// Fields that every resource has, whatever its schema says.
const ENVELOPE: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// The schema of one field of an object: a missing node when nothing describes it.
fn field_schema<'a>(schema: Node<'a>, key: &str) -> Node<'a> {
    let (named, others) = (schema.get("properties").get(key), schema.get("additionalProperties"));
    if named.exists() || !others.is_map() { named } else { others }
}

/// Whether an object keeps the fields that its schema does not describe.
fn keeps_unknown(schema: Node) -> bool {
    schema.get(PRESERVES).is_true() || schema.get("additionalProperties").is_true()
}

/// A quick look, which may take a description's words for rules.
fn has_rules(schema: Node) -> bool {
    // A YAML alias is spelt `*name`, and has the text of its anchor elsewhere.
    schema.is_alias() || memchr::memmem::find(schema.source().as_bytes(), CEL_RULES.as_bytes()).is_some()
}
