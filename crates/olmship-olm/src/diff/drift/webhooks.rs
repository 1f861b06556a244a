//! Compares webhooks by what they intercept and where they are served, without their Services and certificates.

use std::collections::BTreeSet;

use olmship_base::yaml::Node;
use serde_json::{Value, json};

use super::installation::{Installation, shown_name};
use super::pairing::{Pair, pair};
use super::{Drift, DriftKind, Found};
use crate::built_in;
use crate::bundle::{CRD_KIND, Crd};
use crate::diff::normalize::resource_name;

/// The settings that a CSV can state too, with their defaults.
const SETTINGS: [(&str, &str); 5] = [
    ("failurePolicy", "Fail"),
    ("matchPolicy", "Equivalent"),
    ("reinvocationPolicy", "Never"),
    ("sideEffects", "None"),
    ("timeoutSeconds", "10"),
];

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Type {
    Validating,
    Mutating,
    Conversion,
}

struct Webhook<'a> {
    of_type: Type,
    /// The webhook's name. For a conversion webhook, it is the CRD's name.
    name: &'a str,
    node: Node<'a>,
    path: Node<'a>,
    /// Each operation with its resource, such as `CREATE gears.example.com v1`, and with the rule's scope if that matters.
    requests: BTreeSet<String>,
    is_optional: bool,
}

impl<'a> Webhook<'a> {
    fn new(
        side: &Installation,
        of_type: Type,
        name: &'a str,
        node: Node<'a>,
        path: Node<'a>,
        is_optional: bool,
    ) -> Self {
        let mut requests = BTreeSet::new();
        for rule in node.get("rules").items().filter(|_| of_type != Type::Conversion) {
            let groups = rule.get("apiGroups").texts();
            for (group, resource) in
                groups.flat_map(|group| rule.get("resources").texts().map(move |name| (group, name)))
            {
                let scope = match rule.get("scope").text() {
                    "" | "*" => String::new(),
                    scope if scope_of(side, group, resource) == Some(scope) => String::new(),
                    scope => format!(" (scope {scope})"),
                };
                let resource = resource_name(group, resource);
                for version in rule.get("apiVersions").texts() {
                    let operations = rule.get("operations").texts();
                    requests.extend(operations.map(|operation| format!("{operation} {resource} {version}{scope}")));
                }
            }
        }
        Self { of_type, name, node, path, requests, is_optional }
    }

    fn path(&self) -> &'a str {
        if self.path.is_empty() { "/" } else { self.path.text() }
    }

    fn title(&self, name: &str) -> String {
        match self.of_type {
            Type::Conversion => format!("conversion webhook of CRD `{name}`"),
            of_type => format!("{of_type} webhook `{name}`"),
        }
    }
}

/// Returns the scope that every object of a resource has, if it is known. A rule that names it excludes nothing.
fn scope_of(side: &Installation, group: &str, resource: &str) -> Option<&'static str> {
    let resource = resource.split_once('/').map_or(resource, |(parent, _)| parent);
    let is_built_in = group != "*" && resource != "*" && !group.contains('.');
    let is_namespaced = match side.crds().find(|crd| crd.group() == group && crd.plural() == resource) {
        Some(crd) => crd.is_namespaced(),
        None if built_in::is_cluster_wide(group, resource) => false,
        None if is_built_in => true,
        None => return None,
    };
    Some(if is_namespaced { "Namespaced" } else { "Cluster" })
}

fn webhooks<'a>(side: &Installation<'a>) -> Vec<Webhook<'a>> {
    let mut found = Vec::new();
    for definition in side.csv.into_iter().flat_map(|csv| csv.webhooks()) {
        let (of_type, names) = match definition.get("type").text() {
            "ConversionWebhook" => (Type::Conversion, definition.get("conversionCRDs").texts().collect()),
            "MutatingAdmissionWebhook" => (Type::Mutating, vec![definition.get("generateName").text()]),
            _ => (Type::Validating, vec![definition.get("generateName").text()]),
        };
        let path = definition.get("webhookPath");
        found.extend(names.into_iter().map(|name| Webhook::new(side, of_type, name, definition, path, false)));
    }
    for (kind, of_type) in
        [("ValidatingWebhookConfiguration", Type::Validating), ("MutatingWebhookConfiguration", Type::Mutating)]
    {
        for item in side.of_kind(kind) {
            found.extend(item.object.0.get("webhooks").items().map(|node| {
                let path = node.at("clientConfig.service.path");
                Webhook::new(side, of_type, node.get("name").text(), node, path, item.is_optional)
            }));
        }
    }
    for item in side.of_kind(CRD_KIND) {
        let crd = Crd(item.object.0);
        let conversion = crd.spec().get("conversion");
        let is_known = found.iter().any(|known| known.of_type == Type::Conversion && known.name == crd.name());
        if conversion.get("strategy").text() == "Webhook" && !is_known {
            let path = crd.conversion_client().at("service.path");
            found.push(Webhook::new(side, Type::Conversion, crd.name(), conversion, path, item.is_optional));
        }
    }
    found
}

pub(super) fn compare<'a>(sides: [&Installation<'a>; 2]) -> Vec<Drift<'a>> {
    let webhooks = sides.map(webhooks);
    let [old, new] = webhooks.each_ref().map(|webhooks| webhooks.iter().collect::<Vec<_>>());
    let likeness = |old: &Webhook, new: &Webhook| {
        let is_admission = old.of_type != Type::Conversion;
        let has_same_path = is_admission && old.path() == new.path();
        let has_same_requests = is_admission && old.requests == new.requests;
        let likeness = (has_same_path, has_same_requests, old.name == new.name);
        (old.of_type == new.of_type && likeness != (false, false, false)).then_some(likeness)
    };
    let only = |webhook: &Webhook<'a>, other: &Installation<'a>| {
        let both = [Found::at(webhook.node, webhook.path()), Found::absent(other.root)];
        // A CRD that only one side has is reported already, and its conversion adds nothing to that.
        let lacks_crd =
            webhook.of_type == Type::Conversion && other.of_kind(CRD_KIND).all(|crd| crd.object.name() != webhook.name);
        (!webhook.is_optional && !lacks_crd)
            .then(|| Drift::new(DriftKind::Webhook, webhook.title(webhook.name), "", both))
    };
    let mut found = Vec::new();
    for pair in pair([&old, &new], |webhook| webhook.name.to_owned(), likeness) {
        match pair {
            Pair::Both([old, new]) if old.is_optional && new.is_optional => {}
            Pair::Both(both) => found.extend(compare_pair(sides, both)),
            Pair::OnlyOld(old) => found.extend(only(old, sides[1])),
            Pair::OnlyNew(new) => found.extend(only(new, sides[0]).map(Drift::mirrored)),
        }
    }
    found
}

fn compare_pair<'a>(sides: [&Installation<'a>; 2], both: [&Webhook<'a>; 2]) -> Vec<Drift<'a>> {
    let owner = both[0].title(shown_name(sides, both.map(|webhook| webhook.name)));
    let mut compared = vec![("path".to_owned(), both.map(|webhook| Found::at(webhook.path, webhook.path())))];
    if both[0].of_type != Type::Conversion {
        let own_requests = |own: usize| {
            let requests: Vec<&str> =
                both[own].requests.difference(&both[1 - own].requests).map(String::as_str).collect();
            Found { value: (!requests.is_empty()).then(|| requests.into()), node: both[own].node.get("rules") }
        };
        compared.push(("rules".to_owned(), [0, 1].map(own_requests)));
        compared
            .push(("`objectSelector`".to_owned(), both.map(|webhook| selector(webhook.node.get("objectSelector")))));
        for (field, default) in SETTINGS {
            let settings = both.map(|webhook| webhook.node.get(field));
            let found = settings.map(|node| Found::at(node, if node.is_set() { node.text() } else { default }));
            compared.push((format!("`{field}`"), found));
        }
    }
    compared.retain(|(_, [old, new])| old.value != new.value);
    compared
        .into_iter()
        .map(|(item, both)| Drift { has_settings: true, ..Drift::new(DriftKind::Webhook, item, &owner, both) })
        .collect()
}

fn selector(node: Node<'_>) -> Found<'_> {
    let stated = node.entries().filter(|(_, value)| !value.is_empty());
    let stated: Value = stated.map(|(field, value)| (field, value.to_json())).collect();
    Found { value: Some(stated).filter(|stated| *stated != json!({})), node }
}
