//! Splits a bundle into parts, and normalizes each part so that equivalent content compares as equal.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use olmship_base::yaml::Node;
use serde_json::{Map, Value, json};

use super::compare::{Comparison, Difference};
use crate::bundle::{Bundle, CERTIFICATE_MOUNTS, CRD_KIND, CSV_KIND, Crd, Csv, FOLDERS, Object, Unmatched, key};

/// Prefixes of the annotations in which build tools record their name or version.
const TOOL_ANNOTATIONS: [&str; 4] = [
    "controller-gen.kubebuilder.io/version",
    "operators.operatorframework.io.metrics.",
    "operators.operatorframework.io/builder",
    "operators.operatorframework.io/project_layout",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Csv,
    Object {
        kind: String,
        name: String,
    },
    /// An entry of the CSV's `alm-examples`.
    Example {
        api_version: String,
        kind: String,
        name: String,
    },
    /// `metadata/annotations.yaml`.
    Annotations,
    /// Any other file outside `manifests/`, identified by its path without the extension.
    File(String),
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Csv => write!(f, "the CSV"),
            Self::Object { kind, name } if kind == CRD_KIND => write!(f, "CRD `{name}`"),
            Self::Object { kind, name } => write!(f, "{kind} `{name}`"),
            Self::Example { api_version, kind, name } => write!(f, "{kind} `{name}` ({api_version}) in alm-examples"),
            Self::Annotations => write!(f, "the bundle's annotations"),
            Self::File(name) => write!(f, "{name}.yaml"),
        }
    }
}

#[derive(Clone)]
enum Content<'a> {
    Written(Node<'a>, &'a Bundle),
    Example(Value),
}

/// One part, with its content in the old and in the new bundle.
pub(super) struct Pair<'a> {
    part: Part,
    before: Option<Content<'a>>,
    after: Option<Content<'a>>,
}

pub(super) fn paired<'a>(old: &'a Bundle, new: &'a Bundle, comparison: &Comparison) -> Vec<Pair<'a>> {
    let renumbered = |part: &Part| match part {
        Part::Object { kind, name } => Part::Object { kind: kind.clone(), name: comparison.renumbered(name) },
        other => other.clone(),
    };
    let mut unmatched = Unmatched::new(parts(old), |(part, _)| [part.clone(), renumbered(part)]);
    let mut pairs = Vec::new();
    for (part, after) in parts(new) {
        let before = unmatched.take(&part).map(|(_, (_, before))| before);
        pairs.push(Pair { part, before, after: Some(after) });
    }
    pairs.extend(unmatched.into_rest().map(|(part, before)| Pair { part, before: Some(before), after: None }));
    pairs
}

fn parts(bundle: &Bundle) -> Vec<(Part, Content<'_>)> {
    let mut parts = Vec::new();
    for object in bundle.objects() {
        let part = match object.kind() {
            CSV_KIND => Part::Csv,
            kind => Part::Object { kind: kind.to_owned(), name: object.name().to_owned() },
        };
        parts.push((part, Content::Written(object.0, bundle)));
    }
    if let Some(csv) = bundle.csv() {
        for example in csv.examples().objects() {
            let kind = example.kind().to_owned();
            let name = example.name().to_owned();
            let part = Part::Example { api_version: example.gvk().api_version(), kind, name };
            parts.push((part, Content::Example(example.0.to_json())));
        }
    }
    parts.extend(bundle.annotations().map(|annotations| (Part::Annotations, Content::Written(annotations, bundle))));
    for (name, document) in bundle.documents("") {
        let is_listed = name.starts_with("manifests/") || document.root().get("annotations").is_map();
        // Only files in `FOLDERS` go into the bundle image. For example, `release-config.yaml` only tells a hub which
        // catalogs to add the bundle to.
        if !is_listed && FOLDERS.iter().any(|folder| name.starts_with(folder)) {
            let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
            parts.push((Part::File(stem.to_owned()), Content::Written(document.root(), bundle)));
        }
    }
    parts
}

impl Pair<'_> {
    pub fn differences(self, comparison: &Comparison) -> Vec<Difference> {
        if let (Some(Content::Written(before, _)), Some(Content::Written(after, _))) = (&self.before, &self.after)
            && before.is_written_like(*after)
        {
            return Vec::new();
        }
        let normalize = |content| match content {
            Content::Written(node, bundle) => normalized(&self.part, node, bundle),
            Content::Example(example) => example,
        };
        comparison.parts(&self.part, self.before.clone().map(normalize), self.after.clone().map(normalize))
    }
}

fn normalized(part: &Part, node: Node, bundle: &Bundle) -> Value {
    if *part == Part::Annotations {
        return annotations(node, bundle);
    }
    let mut value = node.to_json();
    if matches!(part, Part::File(_)) {
        return value;
    }
    remove(&mut value, "", &["status"]);
    remove(&mut value, "/metadata", &["name", "namespace", "creationTimestamp"]);
    if let Some(annotations) = value.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|name, _| name != "createdAt" && !is_tool_annotation(name));
    }
    match Object(node).kind() {
        CSV_KIND => csv(&mut value, Csv(node)),
        CRD_KIND => crd(&mut value, Crd(node), bundle),
        "Role" | "ClusterRole" => value["rules"] = grants(node.get("rules").items()),
        _ => {}
    }
    value
}

fn is_tool_annotation(annotation: &str) -> bool {
    TOOL_ANNOTATIONS.iter().any(|mark| annotation.starts_with(mark))
}

fn remove(value: &mut Value, parent: &str, keys: &[&str]) {
    if let Some(fields) = value.pointer_mut(parent).and_then(Value::as_object_mut) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

pub(super) fn items_mut<'a>(value: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

fn annotations(node: Node, bundle: &Bundle) -> Value {
    let written = node.entries().filter(|(name, _)| !is_tool_annotation(name));
    let mut annotations: Map<_, _> = written.map(|(name, value)| (name.to_owned(), value.as_typed().into())).collect();
    let channels: Vec<_> = bundle.channels().collect();
    if let ([only], None) = (channels.as_slice(), bundle.default_channel()) {
        annotations.insert(key::DEFAULT_CHANNEL.to_owned(), json!(only));
    }
    annotations.insert(key::CHANNELS.to_owned(), json!(channels));
    annotations.into()
}

fn csv(value: &mut Value, csv: Csv) {
    remove(value, "/spec", &["version", "replaces"]);
    if csv.examples_annotation().parse_embedded().is_ok() {
        remove(value, "/metadata/annotations", &["alm-examples", "olm.examples"]);
    }
    if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.insert("name".to_owned(), csv.name().into());
    }
    for list in ["permissions", "clusterPermissions"] {
        if let Some(entries) = value.pointer_mut(&format!("/spec/install/spec/{list}")) {
            *entries = permissions(csv.strategy().get(list));
        }
    }
    for (list, field) in [("/spec/installModes", "supported"), ("/spec/icon", "base64data")] {
        if let Some(items) = value.pointer_mut(list).and_then(Value::as_array_mut) {
            items.retain(|item| item[field] != false && item[field] != "");
        }
    }
    if let Some(definitions) = value.pointer_mut("/spec/webhookdefinitions").and_then(Value::as_array_mut) {
        *definitions = definitions.iter().flat_map(webhooks).collect();
    }
    let serving: Vec<_> = csv.endpoints().map(|entry| entry.get("deploymentName").text()).collect();
    for deployment in items_mut(value, "/spec/install/spec/deployments") {
        let gets_certificate = serving.iter().any(|name| deployment["name"] == *name);
        if let Some(pod) = deployment.pointer_mut("/spec/template/spec") {
            keep_mounted_volumes(pod, gets_certificate);
        }
    }
}

/// Normalizes a CSV's permissions to one entry per service account.
fn permissions(entries: Node) -> Value {
    let mut rules: BTreeMap<&str, Vec<Node>> = BTreeMap::new();
    for entry in entries.items() {
        rules.entry(entry.get("serviceAccountName").text()).or_default().extend(entry.get("rules").items());
    }
    rules.retain(|_, rules| !rules.is_empty());
    rules.into_iter().map(|(account, rules)| json!({"serviceAccountName": account, "rules": grants(rules)})).collect()
}

/// Names a resource as kubectl does, such as `deployments.apps/scale`.
pub(super) fn resource_name(group: &str, resource: &str) -> String {
    let (resource, subresource) = resource.split_at(resource.find('/').unwrap_or(resource.len()));
    let dot = if group.is_empty() { "" } else { "." };
    format!("{resource}{dot}{group}{subresource}")
}

/// Groups the verbs of RBAC rules by resource.
fn grants<'a>(rules: impl IntoIterator<Item = Node<'a>>) -> Value {
    let mut verbs: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for rule in rules {
        let mut targets: Vec<String> = rule.get("nonResourceURLs").texts().map(str::to_owned).collect();
        for group in rule.get("apiGroups").texts() {
            for resource in rule.get("resources").texts() {
                let target = resource_name(group, resource);
                match rule.get("resourceNames") {
                    names if names.is_empty() => targets.push(target),
                    names => targets.extend(names.texts().map(|name| format!("{target} named {name}"))),
                }
            }
        }
        for target in targets {
            verbs.entry(target).or_default().extend(rule.get("verbs").texts());
        }
    }
    json!(verbs)
}

/// Normalizes a webhook definition. A conversion webhook becomes one entry per CRD, so that its name and its grouping
/// of CRDs do not matter.
fn webhooks(definition: &Value) -> Vec<Value> {
    let Some(mut fields) = definition.as_object().cloned() else { return vec![definition.clone()] };
    // Only the pod's target port is compared, because OLM manages the Service and its port.
    let port = fields.shift_remove("containerPort").unwrap_or(443.into());
    fields.entry("targetPort").or_insert(port);
    let Some(Value::Array(crds)) = fields.shift_remove("conversionCRDs") else { return vec![fields.into()] };
    if definition["type"] == "ConversionWebhook" {
        fields.retain(|key, _| key != "generateName" && key != "sideEffects");
    }
    let of_crd = |crd| fields.clone().into_iter().chain([("conversionCRDs".to_owned(), json!([crd]))]).collect();
    if crds.is_empty() { vec![fields.into()] } else { crds.iter().map(of_crd).collect() }
}

fn keep_mounted_volumes(pod: &mut Value, gets_certificate: bool) {
    let is_certificate_mount = |mount: &Value| {
        let path = mount["mountPath"].as_str().unwrap_or_default().trim_end_matches('/');
        gets_certificate && CERTIFICATE_MOUNTS.iter().any(|olm_mount| olm_mount.path == path)
    };
    let mut overridden = HashSet::new();
    let mut mounted = HashSet::new();
    for list in ["/containers", "/initContainers"] {
        for mounts in items_mut(pod, list).filter_map(|container| container.get_mut("volumeMounts")?.as_array_mut()) {
            overridden
                .extend(mounts.extract_if(.., |mount| is_certificate_mount(mount)).map(|mount| mount["name"].clone()));
            mounted.extend(mounts.iter().map(|mount| mount["name"].clone()));
        }
    }
    if let Some(volumes) = pod.get_mut("volumes").and_then(Value::as_array_mut) {
        volumes.retain(|volume| mounted.contains(&volume["name"]) || !overridden.contains(&volume["name"]));
    }
}

fn crd(value: &mut Value, crd: Crd, bundle: &Bundle) {
    let mut converted =
        bundle.csv().into_iter().flat_map(Csv::webhooks).flat_map(|hook| hook.get("conversionCRDs").texts());
    // OLM configures the conversion webhook and its CA bundle itself, and `strategy: None` is the default.
    if converted.any(|name| name == crd.name()) || crd.spec().at("conversion.strategy").text() == "None" {
        remove(value, "/spec", &["conversion"]);
        remove(value, "/metadata/annotations", &["cert-manager.io/inject-ca-from"]);
    }
    crd_defaults(value, crd);
}

/// Makes a CRD that states its defaults equal to one that omits them.
pub(super) fn crd_defaults(value: &mut Value, crd: Crd) {
    if crd.prunes() && !crd.is_beta() {
        remove(value, "/spec", &["preserveUnknownFields"]);
    }
    if let Some(names) = value.pointer_mut("/spec/names").and_then(Value::as_object_mut) {
        names.entry("listKind").or_insert(format!("{}List", crd.kind()).into());
        names.entry("singular").or_insert(crd.kind().to_lowercase().into());
    }
}
