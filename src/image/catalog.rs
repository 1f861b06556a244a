//! A file-based catalog of one package, and its image.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Value, json};

use super::layer;
use super::oci::{Annotations, Draft, Image, Platform};
use super::registry::Registries;
use crate::bundle::{Bundle, Csv, Gvk};
use crate::files::FileSet;
use crate::graph::{Channel, Entry};
use crate::reference::Reference;
use crate::yaml::Node;

/// The base of a test's catalog on a cluster whose OLM cannot serve one without opm inside.
pub const DEFAULT_OPM_IMAGE: &str = "quay.io/operator-framework/opm:latest";

/// The catalog's files. `bundles` gives each CSV's name its bundle and image; an entry without one is left out.
pub fn catalog_files(
    package: &str,
    default_channel: &str,
    channels: &[&Channel],
    bundles: &BTreeMap<&str, (&Bundle, Reference)>,
) -> FileSet {
    let channels: Vec<(&str, Vec<&Entry>)> = channels
        .iter()
        .map(|channel| (channel.name.as_str(), served_entries(channel, bundles)))
        .filter(|(_, entries)| !entries.is_empty())
        .collect();
    let default = channels.iter().find(|(name, _)| *name == default_channel).or(channels.first());
    let newest = default.and_then(|(_, entries)| bundles.get(entries.last()?.name)?.0.csv());
    let icon = newest.map(|csv| csv.spec().get("icon").item(0)).filter(|icon| !icon.get("base64data").is_empty());
    let icon = icon.map(|icon| json!({"base64data": icon.get("base64data").text().split_whitespace().collect::<String>(), "mediatype": icon.get("mediatype").text()}));
    let mut objects = vec![
        json!({"schema": "olm.package", "name": package, "defaultChannel": default.map(|(name, _)| name), "icon": icon}),
    ];
    for (name, entries) in &channels {
        let entry = |entry: &&Entry| {
            compact(
                json!({"name": entry.name, "replaces": entry.replaces, "skips": entry.skips, "skipRange": entry.range().and(entry.skip_range)}),
            )
        };
        objects.push(json!({"schema": "olm.channel", "package": package, "name": name, "entries": entries.iter().map(entry).collect::<Value>()}));
    }
    let offered: BTreeSet<&str> = channels.iter().flat_map(|(_, entries)| entries).map(|entry| entry.name).collect();
    objects.extend(
        offered
            .into_iter()
            .filter_map(|name| bundles.get(name))
            .filter_map(|(bundle, image)| Some(bundle_object(package, bundle, bundle.csv()?, image))),
    );
    let text: String = objects.into_iter().map(|object| format!("{}\n", compact(object))).collect();
    FileSet::from([(format!("configs/{package}/catalog.json"), text.into_bytes())])
}

/// opm refuses a channel with entries that the head's chain does not reach, so those go, as they do in a hub's index.
fn served_entries<'a, 'b>(
    channel: &'a Channel<'b>,
    bundles: &BTreeMap<&str, (&Bundle, Reference)>,
) -> Vec<&'a Entry<'b>> {
    let mut entries: Vec<&Entry> = channel.entries.iter().filter(|entry| bundles.contains_key(entry.name)).collect();
    loop {
        let rest = Channel::new("", entries.iter().copied().cloned().collect());
        let refused: BTreeSet<&str> =
            rest.off_chain().into_iter().map(|position| rest.entries[position].name).collect();
        if refused.is_empty() {
            return entries;
        }
        entries.retain(|entry| !refused.contains(entry.name));
    }
}

fn compact(mut object: Value) -> Value {
    let is_blank = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    object.as_object_mut().into_iter().for_each(|map| map.retain(|_, value| !is_blank(value)));
    object
}

fn bundle_object(package: &str, bundle: &Bundle, csv: Csv, image: &Reference) -> Value {
    let property = |kind: &str, value: Value| json!({"type": kind, "value": value});
    let api =
        |kind: &str, gvk: Gvk| property(kind, json!({"group": gvk.group, "kind": gvk.kind, "version": gvk.version}));
    let defined = bundle.crds().flat_map(|crd| crd.versions().map(move |version| crd.gvk(version)));
    let provided: BTreeSet<Gvk> = defined.chain(csv.apis("owned").map(|(gvk, _)| gvk)).collect();
    let dependency = |dependency: Node| match (dependency.get("type").text(), dependency.get("value")) {
        ("olm.package", value) => property(
            "olm.package.required",
            json!({"packageName": value.get("packageName").text(), "versionRange": value.get("version").text()}),
        ),
        ("olm.constraint", value) => property("olm.constraint", value.to_json()),
        (kind, value) => property(&format!("{kind}.required"), value.to_json()),
    };
    let annotated = csv.annotation("olm.properties").parse_embedded().ok();
    let stated =
        bundle.metadata_list("properties").chain(annotated.iter().flat_map(|document| document.root().items()));
    let mut properties: Vec<Value> = Vec::new();
    let all = [
        property(
            "olm.package",
            compact(json!({"packageName": package, "version": csv.version(), "release": csv.release()})),
        ),
        property("olm.csv.metadata", csv_metadata(csv)),
    ]
    .into_iter()
    .chain(provided.into_iter().map(|gvk| api("olm.gvk", gvk)))
    .chain(csv.apis("required").map(|(gvk, _)| api("olm.gvk.required", gvk)))
    .chain(bundle.metadata_list("dependencies").map(dependency))
    .chain(stated.filter(|stated| stated.get("type").text() != "olm.package").map(Node::to_json));
    all.for_each(|property| properties.extend((!properties.contains(&property)).then_some(property)));
    let running = csv
        .containers()
        .chain(csv.spec().get("relatedImages").items())
        .map(|holder| holder.get("image").text().to_owned());
    let related: BTreeSet<String> =
        running.chain([image.to_string()]).filter(|image| image.parse::<Reference>().is_ok()).collect();
    json!({
        "schema": "olm.bundle",
        "package": package,
        "name": csv.name(),
        "image": image,
        "properties": properties,
        "relatedImages": related.into_iter().map(|image| json!({"name": "", "image": image})).collect::<Value>(),
    })
}

/// What the console shows of a bundle without unpacking it.
fn csv_metadata(csv: Csv) -> Value {
    let as_text = |map: Node| {
        Some(map)
            .filter(|map| map.is_map())
            .map(|map| map.entries().map(|(key, value)| (key, value.text())).collect::<Value>())
    };
    let mut metadata = json!({"annotations": as_text(csv.0.at("metadata.annotations")), "labels": as_text(csv.0.at("metadata.labels"))});
    let same_name = [
        "description",
        "displayName",
        "installModes",
        "keywords",
        "links",
        "maintainers",
        "maturity",
        "minKubeVersion",
        "nativeAPIs",
        "provider",
    ]
    .map(|key| (key, key));
    for (name, key) in same_name
        .into_iter()
        .chain([("apiServiceDefinitions", "apiservicedefinitions"), ("crdDescriptions", "customresourcedefinitions")])
    {
        metadata[name] = csv.spec().get(key).to_json();
    }
    compact(metadata)
}

/// With no base the image holds only the files, and OLM supplies opm.
pub async fn catalog_image(files: FileSet, base: Option<(&Reference, &Registries)>) -> Result<Image> {
    let layer = layer::of_files(files)?;
    let mut drafts = match base {
        Some((image, registries)) => registries.drafts(image).await?,
        None => vec![Draft::scratch(&Platform::default())],
    };
    for draft in &mut drafts {
        draft.add_layer(layer.clone());
        draft.label("operators.operatorframework.io.index.configs.v1", "/configs");
        if base.is_some() {
            // No `--cache-dir`: only running opm could fill the cache, and it refuses an empty one.
            *draft.setting("Entrypoint") = json!(["/bin/opm"]);
            *draft.setting("Cmd") = json!(["serve", "/configs"]);
        }
    }
    Ok(Image::of_platforms(drafts, &Annotations::new()))
}
