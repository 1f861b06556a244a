//! Compares CRDs by name, version and schema.

use std::collections::BTreeMap;

use olmship_base::yaml::Node;
use serde_json::Value;

use super::installation::{Installation, Item};
use super::{Drift, DriftKind, Found};
use crate::bundle::{CRD_KIND, Crd};
use crate::diff::compare::Comparison;
use crate::diff::normalize::items_mut;
use crate::diff::{Difference, Part, Step, Topic, normalize, subject};

/// The fields that change only how kubectl shows and names the resources.
const DISPLAY_FIELDS: [&str; 4] = ["additionalPrinterColumns", "shortNames", "categories", "deprecationWarning"];

/// The keywords of a schema whose zero value means the same as their absence.
const ZERO_BY_DEFAULT: [&str; 22] = [
    "allOf",
    "anyOf",
    "description",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "minItems",
    "minLength",
    "minProperties",
    "nullable",
    "oneOf",
    "pattern",
    "properties",
    "required",
    "title",
    "uniqueItems",
    "x-kubernetes-embedded-resource",
    "x-kubernetes-int-or-string",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-preserve-unknown-fields",
    "x-kubernetes-validations",
];
/// The fields that hold whole versions or schemas.
const SCHEMA_FIELDS: [&str; 6] =
    ["versions", "schema", "validation", "openAPIV3Schema", "items", "additionalProperties"];

pub(super) fn compare<'a>(sides: [&Installation<'a>; 2]) -> Vec<Drift<'a>> {
    let mut by_name: BTreeMap<&str, [Vec<Item<'a>>; 2]> = BTreeMap::new();
    for side in [0, 1] {
        for item in sides[side].of_kind(CRD_KIND) {
            by_name.entry(item.object.name()).or_default()[side].push(item);
        }
    }
    let mut found = Vec::new();
    for (name, items) in by_name {
        let part = Part::Object { kind: CRD_KIND.to_owned(), name: name.to_owned() };
        if items.iter().flatten().all(|item| item.is_optional) {
            continue;
        }
        if items.iter().any(Vec::is_empty) {
            let both = [0, 1].map(|side| match items[side].last() {
                Some(item) => Found::at(item.object.0.at("metadata.name"), Crd(item.object.0).kind()),
                None => Found::absent(sides[side].root),
            });
            found.push(Drift::new(DriftKind::Crd, part.to_string(), "", both));
        } else {
            found.extend(compare_copies(&part, &items.map(|items| distinct_copies(&items))));
        }
    }
    found
}

/// A chart may have a CRD more than once, such as in `crds/` and in a template. A subchart's copy counts only if the
/// chart has none of its own.
fn distinct_copies<'a>(items: &[Item<'a>]) -> Vec<Crd<'a>> {
    let has_own = items.iter().any(|item| !item.is_optional);
    let mut copies: Vec<Crd> = Vec::new();
    for crd in items.iter().filter(|item| !(has_own && item.is_optional)).map(|item| Crd(item.object.0)) {
        if !copies.iter().any(|known| known.spec().same_as(crd.spec())) {
            copies.push(crd);
        }
    }
    copies
}

/// Compares each copy that the other side lacks.
fn compare_copies<'a>(part: &Part, copies: &[Vec<Crd<'a>>; 2]) -> Vec<Drift<'a>> {
    let unmatched = [0, 1].map(|side| {
        let is_unmatched = |crd: &Crd| !copies[1 - side].iter().any(|other| other.spec().same_as(crd.spec()));
        copies[side].iter().copied().filter(is_unmatched).collect::<Vec<_>>()
    });
    let owner =
        if copies.iter().any(|copies| copies.len() > 1) { format!("one copy of {part}") } else { part.to_string() };
    let pairs = 0..unmatched[0].len().max(unmatched[1].len());
    let pair = |index: usize| [0, 1].map(|side| unmatched[side].get(index).copied().unwrap_or(copies[side][0]));
    pairs.flat_map(|index| compare_specs(part, &owner, pair(index))).collect()
}

fn compare_specs<'a>(part: &Part, owner: &str, crds: [Crd<'a>; 2]) -> Vec<Drift<'a>> {
    let [old, new] = crds.map(normalized);
    let mut found = Vec::new();
    for difference in (Comparison { versions: None }).parts(part, Some(old), Some(new)) {
        let (topic, subject) = subject::of(&difference);
        let item = subject.strip_suffix(&format!(" of {part}")).unwrap_or(&subject);
        let is_description = topic == Topic::Wording || difference.field() == "description" && is_text(&difference);
        if is_description && is_only_wrapped_differently(&difference) {
            continue;
        }
        let is_display = topic != Topic::Schema && DISPLAY_FIELDS.contains(&difference.field());
        let kind = if is_description || is_display { DriftKind::Wording } else { DriftKind::Schema };
        let [old, new] = crds.map(|crd| follow(crd.0, &difference.path));
        let is_whole = (SCHEMA_FIELDS.contains(&difference.field())
            || difference.fields().nth_back(1) == Some("properties"))
            && difference.before.iter().chain(&difference.after).all(Value::is_object);
        let has_settings = kind == DriftKind::Schema && !is_whole;
        let both = [Found { value: difference.before, node: old }, Found { value: difference.after, node: new }];
        found.push(Drift { has_settings, ..Drift::new(kind, item, owner, both) });
    }
    found
}

/// Returns the CRD's `spec` without defaults. The conversion is left out too, because it is compared as a webhook.
fn normalized(crd: Crd) -> Value {
    let mut value = serde_json::json!({"spec": crd.spec().to_json()});
    normalize::crd_defaults(&mut value, crd);
    if let Some(spec) = value.get_mut("spec").and_then(Value::as_object_mut) {
        spec.shift_remove("conversion");
    }
    for pointer in ["/spec", "/spec/names"] {
        if let Some(fields) = value.pointer_mut(pointer) {
            // In v1beta1, `preserveUnknownFields` is true by default.
            drop_zero(fields, |key| key != "preserveUnknownFields" || !crd.is_beta());
        }
    }
    value.pointer_mut("/spec/validation/openAPIV3Schema").into_iter().for_each(drop_zero_keywords);
    for version in items_mut(&mut value, "/spec/versions") {
        drop_zero(version, |key| !matches!(key, "served" | "storage"));
        items_mut(version, "/additionalPrinterColumns").for_each(|column| drop_zero(column, |_| true));
        version.pointer_mut("/schema/openAPIV3Schema").into_iter().for_each(drop_zero_keywords);
    }
    value
}

/// Removes the fields of a mapping that are false, 0 or empty, if `is_zero_by_default` accepts their key.
fn drop_zero(mapping: &mut Value, is_zero_by_default: impl Fn(&str) -> bool) {
    let is_zero = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => *value == false || *value == 0 || *value == "",
    };
    if let Some(fields) = mapping.as_object_mut() {
        fields.retain(|key, value| !(is_zero(value) && is_zero_by_default(key)));
    }
}

fn drop_zero_keywords(schema: &mut Value) {
    drop_zero(schema, |key| ZERO_BY_DEFAULT.contains(&key));
    for (key, value) in schema.as_object_mut().into_iter().flatten() {
        match (key.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(drop_zero_keywords),
            ("allOf" | "anyOf" | "oneOf", Value::Array(schemas)) => schemas.iter_mut().for_each(drop_zero_keywords),
            ("items" | "additionalProperties" | "not", inner) => drop_zero_keywords(inner),
            ("x-kubernetes-validations", Value::Array(rules)) => {
                rules.iter_mut().for_each(|rule| drop_zero(rule, |_| true))
            }
            _ => {}
        }
    }
}

/// Whether the difference is between texts. A field that is named `description` has a schema instead.
fn is_text(difference: &Difference) -> bool {
    let is_in_default = difference.fields().any(|field| field == "default");
    !is_in_default && difference.before.iter().chain(&difference.after).all(Value::is_string)
}

fn is_only_wrapped_differently(difference: &Difference) -> bool {
    let [old, new] = [&difference.before, &difference.after].map(|text| text.as_ref().and_then(Value::as_str));
    old.unwrap_or_default().split_whitespace().eq(new.unwrap_or_default().split_whitespace())
}

fn follow<'a>(root: Node<'a>, path: &[Step]) -> Node<'a> {
    path.iter().fold(root, |node, step| match step {
        Step::Field(name) => node.get(name),
        Step::Item(key) => {
            let has_key = |item: &Node| key.iter().all(|(field, value)| item.get(field).to_json() == *value);
            // A lookup in a list gives a missing node, which is located at the list.
            node.items().find(has_key).unwrap_or(node.get(""))
        }
    })
}
