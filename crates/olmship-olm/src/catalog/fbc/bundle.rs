//! The `olm.bundle` object, which describes one bundle in a catalog.

use std::collections::BTreeSet;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use olmship_base::yaml::{Document, Node};
use serde_json::{Value, json};

use super::{BUNDLE, PACKAGE, csv_metadata};
use crate::bundle::{Bundle, BundleFile, CSV_KIND, Csv, Gvk};
use crate::version::Version;

pub(crate) const OBJECT: &str = "olm.bundle.object";
pub(crate) const METADATA: &str = "olm.csv.metadata";
pub(crate) const GVK: &str = "olm.gvk";
pub(crate) const REQUIRED_GVK: &str = "olm.gvk.required";

/// The form in which a catalog stores a bundle's manifests.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Content {
    /// Every manifest in full, as `olm.bundle.object` properties.
    Objects,
    /// Only the CSV fields that the console shows, as an `olm.csv.metadata` property.
    Metadata,
}

impl Content {
    pub fn of(object: Node) -> Self {
        if values(object, OBJECT).next().is_some() { Self::Objects } else { Self::Metadata }
    }
}

/// The values of an object's properties of one type.
pub(crate) fn values<'a>(object: Node<'a>, kind: &'static str) -> impl Iterator<Item = Node<'a>> {
    let properties = object.get("properties").items();
    properties.filter(move |property| property.get("type").text() == kind).map(|property| property.get("value"))
}

pub fn version_of(object: Node) -> Option<Version> {
    values(object, PACKAGE).next()?.get("version").text().parse().ok()
}

/// The object that `opm render` produces for a bundle that is published as `image`.
pub fn bundle_object(package: &str, bundle: &Bundle, csv: Csv, image: &str, content: Content) -> Value {
    let mut properties = identity_properties(package, bundle, csv);
    properties.extend(contents(bundle, csv, content));
    json!({
        "schema": BUNDLE,
        "package": package,
        "name": csv.name(),
        "image": image,
        "properties": properties,
        "relatedImages": related_images(csv, image),
    })
}

/// Converts a bundle object so that it stores its manifests in the form `content`.
pub(crate) fn with_content(object: Node, bundle: &Bundle, csv: Csv, content: Content) -> Value {
    let is_kept = |property: &Node| ![OBJECT, METADATA].contains(&property.get("type").text());
    let identity_properties = object.get("properties").items().filter(is_kept).map(Node::to_json);
    let mut converted = object.to_json();
    converted["properties"] = identity_properties.chain(contents(bundle, csv, content)).collect();
    converted
}

/// Decodes the manifests that are embedded in a bundle object.
pub fn embedded_bundle(object: Node) -> Bundle {
    let file = |(number, value): (usize, Node)| {
        let name = format!("manifests/{number}.json");
        let text = String::from_utf8(BASE64_STANDARD.decode(value.get("data").text()).ok()?).ok()?;
        Some(BundleFile { content: Document::parse(&name, text), name })
    };
    Bundle::new(PathBuf::new(), values(object, OBJECT).enumerate().filter_map(file).collect())
}

fn property(kind: &str, mut value: Value) -> Value {
    value.sort_all_objects();
    json!({"type": kind, "value": value})
}

fn api(kind: &str, gvk: Gvk) -> Value {
    property(kind, json!({"group": gvk.group, "kind": gvk.kind, "version": gvk.version}))
}

/// All properties of a bundle except its manifests, in opm's order.
fn identity_properties(package: &str, bundle: &Bundle, csv: Csv) -> Vec<Value> {
    let mut package = json!({"packageName": package, "version": csv.spec().get("version").text()});
    if let Some(release) = csv.release() {
        package["release"] = release.into();
    }
    let mut identity_properties = vec![property(PACKAGE, package)];
    let defined = bundle.crds().flat_map(|crd| crd.versions().map(move |version| crd.gvk(version)));
    let services = csv.spec().at("apiservicedefinitions.owned").items().map(Gvk::of_entry);
    identity_properties.extend(defined.chain(services).map(|gvk| api(GVK, gvk)));
    identity_properties.extend(csv.apis("required").map(|(gvk, _)| api(REQUIRED_GVK, gvk)));
    identity_properties.extend(bundle.metadata_list("dependencies").map(requirement));
    let annotated = csv.annotation("olm.properties").parse_embedded().ok();
    let annotated = annotated.iter().flat_map(|document| document.root().items());
    for stated in bundle.metadata_list("properties").chain(annotated) {
        match (stated.get("type").text(), stated.get("value")) {
            (PACKAGE, _) => {}
            (GVK, value) => identity_properties.push(api(GVK, Gvk::of_entry(value))),
            (kind, value) => identity_properties.push(property(kind, value.to_json())),
        }
    }
    identity_properties.sort_by_cached_key(Value::to_string);
    identity_properties.dedup();
    identity_properties
}

fn requirement(dependency: Node) -> Value {
    match (dependency.get("type").text(), dependency.get("value")) {
        (GVK, value) => api(REQUIRED_GVK, Gvk::of_entry(value)),
        (PACKAGE, value) => {
            let package = value.get("packageName").text();
            let range = value.get("version").text();
            property("olm.package.required", json!({"packageName": package, "versionRange": range}))
        }
        (kind, value) => property(kind, value.to_json()),
    }
}

fn contents(bundle: &Bundle, csv: Csv, content: Content) -> Vec<Value> {
    if content == Content::Metadata {
        return vec![property(METADATA, csv_metadata::of(csv))];
    }
    // opm reads only the first CSV.
    let objects = bundle.objects().filter(|object| object.kind() != CSV_KIND || object.0.is(csv.0));
    let mut encoded: Vec<_> = objects.map(|object| BASE64_STANDARD.encode(go_json(object.0))).collect();
    encoded.sort();
    encoded.into_iter().map(|data| property(OBJECT, json!({"data": data}))).collect()
}

/// Serializes a node as Go's `json.Marshal` does: with sorted keys, and with HTML characters escaped.
fn go_json(node: Node) -> String {
    let mut value = node.to_json();
    value.sort_all_objects();
    let escapes =
        [('<', "\\u003c"), ('>', "\\u003e"), ('&', "\\u0026"), ('\u{2028}', "\\u2028"), ('\u{2029}', "\\u2029")];
    escapes.into_iter().fold(value.to_string(), |text, (character, escape)| text.replace(character, escape))
}

fn related_images(csv: Csv, bundle_image: &str) -> Value {
    let stated = csv.spec().get("relatedImages").items();
    let mut related: Vec<_> = stated.map(|entry| (entry.get("image").text(), entry.get("name").text())).collect();
    let mut others: BTreeSet<_> = csv.containers().map(|container| container.get("image").text()).collect();
    others.insert(bundle_image);
    others.retain(|other| related.iter().all(|(image, _)| image != other));
    related.extend(others.into_iter().map(|image| (image, "")));
    related.sort_by_key(|(image, _)| *image);
    related.into_iter().map(|(image, name)| json!({"name": name, "image": image})).collect()
}
