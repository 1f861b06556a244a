//! Compares CRDs by name, version and schema.

use std::collections::{BTreeMap, BTreeSet};

use olmship_base::yaml::Node;
use serde_json::Value;

use super::installation::{Installation, Item};
use super::{Drift, DriftKind, Found};
use crate::bundle::{CRD_KIND, Crd};
use crate::diff::compare::Comparison;
use crate::diff::{Difference, Part, Step, Topic, normalize, subject};

/// The fields that change only how kubectl shows and names the resources.
const DISPLAY_FIELDS: [&str; 4] = ["additionalPrinterColumns", "shortNames", "categories", "deprecationWarning"];

pub(super) fn compare<'a>(sides: [&Installation<'a>; 2]) -> Vec<Drift<'a>> {
    let crds =
        sides.map(|side| side.of_kind(CRD_KIND).map(|item| (item.object.name(), item)).collect::<BTreeMap<_, _>>());
    let mut found = Vec::new();
    for name in crds.iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
        let items: [Option<&Item>; 2] = crds.each_ref().map(|crds| crds.get(name));
        let part = Part::Object { kind: CRD_KIND.to_owned(), name: (*name).to_owned() };
        match items {
            _ if items.iter().flatten().all(|item| item.is_optional) => {}
            [Some(old), Some(new)] => found.extend(compare_specs(&part, [old, new].map(|item| Crd(item.object.0)))),
            _ => {
                let both = [0, 1].map(|side| match items[side] {
                    Some(item) => Found::at(item.object.0.at("metadata.name"), Crd(item.object.0).kind()),
                    None => Found::absent(sides[side].root),
                });
                found.push(Drift::new(DriftKind::Crd, part.to_string(), "", both));
            }
        }
    }
    found
}

fn compare_specs<'a>(part: &Part, crds: [Crd<'a>; 2]) -> Vec<Drift<'a>> {
    if crds[0].spec().same_as(crds[1].spec()) {
        return Vec::new();
    }
    let [old, new] = crds.map(normalized);
    let owner = part.to_string();
    let mut found = Vec::new();
    for difference in (Comparison { versions: None }).parts(part, Some(old), Some(new)) {
        let (topic, subject) = subject::of(&difference);
        let item = subject.strip_suffix(&format!(" of {owner}")).unwrap_or(&subject);
        let is_description = topic == Topic::Wording || difference.field() == "description" && is_text(&difference);
        if is_description && is_only_wrapped_differently(&difference) {
            continue;
        }
        let is_display = topic != Topic::Schema && DISPLAY_FIELDS.contains(&difference.field());
        let kind = if is_description || is_display { DriftKind::Wording } else { DriftKind::Schema };
        let [old, new] = crds.map(|crd| follow(crd.0, &difference.path));
        let both = [Found { value: difference.before, node: old }, Found { value: difference.after, node: new }];
        found.push(Drift::new(kind, item, &owner, both));
    }
    found
}

/// Returns the CRD's `spec` without defaults. The conversion is left out too, because it is compared as a webhook.
fn normalized(crd: Crd) -> Value {
    let mut value = serde_json::json!({"spec": crd.spec().to_json()});
    normalize::crd_defaults(&mut value, crd);
    let drop_unset = |fields: &mut Value| {
        let is_unset = |value: &Value| {
            *value == false
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(|map| map.is_empty())
        };
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|key, value| {
                key != "conversion" && (matches!(key.as_str(), "served" | "storage") || !is_unset(value))
            });
        }
    };
    for pointer in ["/spec", "/spec/names"] {
        if let Some(fields) = value.pointer_mut(pointer) {
            drop_unset(fields);
        }
    }
    value.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten().for_each(drop_unset);
    value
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
