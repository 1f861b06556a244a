//! Validates object metadata and label selectors, and matches selectors against labels.

use olmship_base::yaml::Node;

use super::Syntax::{self, LabelValue, OneOf, QualifiedName, Text};
use super::Validation;

pub(super) const MAX_ANNOTATION_BYTES: usize = 256 << 10;
const FINALIZERS: [&str; 3] = ["kubernetes", "orphan", "foregroundDeletion"];

pub fn validate_metadata<'a>(metadata: Node<'a>, name: Syntax, v: &mut Validation<'a>) {
    v.required(metadata, "name", name);
    let prefix = metadata.get("generateName");
    // `generateName` may end in a dash, because the server appends a random suffix.
    let completed = prefix.text().strip_suffix('-').map(|start| format!("{start}a"));
    let is_any_prefix = matches!(name, Syntax::PathSegment) && !prefix.text().contains(['/', '%']);
    if !is_any_prefix && !completed.is_some_and(|completed| name.allows_text(&completed)) {
        v.optional(prefix, name);
    }
    validate_labels(metadata.get("labels"), v);
    validate_annotations(metadata.get("annotations"), v);
    let finalizers = metadata.get("finalizers");
    v.each(finalizers, QualifiedName);
    v.refuse_if(
        FINALIZERS[1..].iter().all(|policy| finalizers.texts().any(|name| name == *policy)),
        finalizers,
        "the finalizers `orphan` and `foregroundDeletion` exclude each other",
    );
    let owners = metadata.get("ownerReferences");
    for owner in owners.items() {
        for key in ["apiVersion", "kind", "name", "uid"] {
            v.required(owner, key, Text);
        }
        let version = owner.get("apiVersion");
        let is_broken = version.text().ends_with('/') || version.text().matches('/').count() > 1;
        v.refuse_if(is_broken, version, "an `apiVersion` is like v1 or apps/v1");
    }
    // The server removes duplicate owner references before validation, so a duplicate is not a second controller.
    let mut controllers = owners.items().filter(|owner| owner.get("controller").is_true());
    if let Some(first) = controllers.next()
        && let Some(second) = controllers.find(|owner| !owner.same_as(first))
    {
        v.refuse(second, "only one owner can be the controller");
    }
}

/// Requires custom finalizers to have a domain prefix. Most built-in kinds enforce this, and other kinds only warn.
pub(super) fn validate_finalizer_domains<'a>(object: Node<'a>, v: &mut Validation<'a>) {
    for name in object.at("metadata.finalizers").items() {
        let is_known = name.text().contains('/') || FINALIZERS.contains(&name.text());
        v.refuse_if(!is_known, name, "a finalizer needs a domain, as in example.com/clean-up");
    }
}

pub(super) fn validate_labels<'a>(labels: Node<'a>, v: &mut Validation<'a>) {
    v.each_key(labels, QualifiedName);
    for (_, value) in labels.entries() {
        v.value(value, LabelValue);
    }
}

pub(super) fn validate_annotations<'a>(annotations: Node<'a>, v: &mut Validation<'a>) {
    for (key, value) in annotations.entries() {
        if !QualifiedName.allows_text(key) && !QualifiedName.allows_text(&key.to_lowercase()) {
            v.refuse(value.key(), format!("the key `{key}` must be {QualifiedName}"));
        }
    }
    let bytes = annotation_bytes(annotations.entries());
    v.refuse_if(bytes > MAX_ANNOTATION_BYTES, annotations, "the annotations are larger than 256 KiB");
}

pub(super) fn annotation_bytes<'a>(annotations: impl Iterator<Item = (&'a str, Node<'a>)>) -> usize {
    annotations.map(|(key, value)| key.len() + value.text().len()).sum()
}

pub(super) fn validate_selector<'a>(selector: Node<'a>, v: &mut Validation<'a>) {
    validate_labels(selector.get("matchLabels"), v);
    for expression in selector.get("matchExpressions").items() {
        let values = expression.get("values");
        v.required(expression, "key", QualifiedName);
        v.required(expression, "operator", OneOf(&["In", "NotIn", "Exists", "DoesNotExist"]));
        v.each(values, LabelValue);
        match expression.get("operator").text() {
            "In" | "NotIn" => v.required(expression, "values", Text),
            "Exists" | "DoesNotExist" => v.forbidden(values, "with this operator"),
            _ => {}
        }
    }
}

/// Whether a label selector matches these labels.
pub fn selects(selector: Node, labels: Node) -> bool {
    has_labels(labels, selector.get("matchLabels"))
        && selector.get("matchExpressions").items().all(|expression| satisfies(expression, labels))
}

pub fn has_labels(labels: Node, wanted: Node) -> bool {
    wanted.entries().all(|(key, value)| labels.get(key).exists() && labels.get(key).text() == value.text())
}

pub fn satisfies(expression: Node, labels: Node) -> bool {
    let label = labels.get(expression.get("key").text());
    let is_listed = label.exists() && expression.get("values").texts().any(|value| value == label.text());
    match expression.get("operator").text() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => label.exists(),
        // An unknown operator counts as a match here, because `validate_selector` already reports it.
        operator => operator != "DoesNotExist" || !label.exists(),
    }
}
