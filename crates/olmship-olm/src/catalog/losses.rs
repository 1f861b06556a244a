//! What a committed catalog would lose if it were rendered again from its template.

use std::collections::HashSet;

use olmship_base::diagnostic::Location;
use olmship_base::yaml::Node;

use super::fbc::{describe, key_of};
use super::{Object, ParsedTemplate, fbc};
use crate::graph::Catalog;
use crate::hub::Package;
use crate::settings::TemplateKind;
use crate::version::{OpenShift, Version};

/// The bundle properties that contain manifests. Which of the two a catalog uses depends on its OpenShift version.
const CONTENT_PROPERTIES: [&str; 2] = ["olm.bundle.object", "olm.csv.metadata"];

/// Content that a change would remove from a catalog as a side effect.
pub struct Loss {
    pub what: String,
    pub location: Location,
}

/// The properties of a committed bundle object that have no property of the same type in the newly rendered object.
pub fn lost_properties(committed: Node, rendered: &Object) -> Vec<Loss> {
    let types: HashSet<&str> = match rendered {
        Object::Existing(node) => node.get("properties").items().map(|property| property.get("type").text()).collect(),
        Object::Generated(value) => {
            let properties = value["properties"].as_array().into_iter().flatten();
            properties.filter_map(|property| property["type"].as_str()).collect()
        }
    };
    let is_lost = |kind: &Node| !types.contains(kind.text()) && !CONTENT_PROPERTIES.contains(&kind.text());
    let loss = |kind: Node| Loss {
        what: format!("the property {kind} of {}", describe(&key_of(committed))),
        location: kind.location(),
    };
    committed.get("properties").items().map(|property| property.get("type")).filter(is_lost).map(loss).collect()
}

/// The other packages in a catalog's folder, which rendering replaces as a whole.
pub fn lost_packages(package: &Package, version: OpenShift) -> Vec<Loss> {
    let loss = |name: Node| Loss { what: format!("the other package {name}"), location: name.location() };
    package.other_packages(version).into_iter().map(loss).collect()
}

/// The channel entries, `skips` and `skipRange`s that the committed catalog has and the template lacks. The entries of
/// withdrawn versions are left out, because removing them is intended.
pub fn lost_edges(
    package: &Package,
    version: OpenShift,
    kind: TemplateKind,
    parsed_template: &ParsedTemplate,
    is_withdrawn: impl Fn(&Version) -> bool,
) -> Vec<Loss> {
    let mut losses = Vec::new();
    for channel in package.catalog_of(Vec::new(), &package.catalog_objects(version)).channels {
        let stated_channel = parsed_template.graph.channel(&channel.name);
        for entry in channel.entries.iter().filter(|entry| !is_withdrawn(&entry.version)) {
            let mut lose = |what: &str, key: &str| {
                let what = format!("the {what} of {} in channel `{}`", entry.version, channel.name);
                losses.push(Loss { what, location: entry.node.get(key).location() });
            };
            let Some(stated) = stated_channel.and_then(|stated| stated.entry(entry.name)) else {
                lose("entry", "name");
                continue;
            };
            // Only a basic template can lose `skips`. A semver template moves them to the newest patch release.
            let named: HashSet<&str> = stated.skips.iter().copied().chain(stated.replaces).collect();
            if kind == TemplateKind::Basic && entry.skips.iter().any(|name| !named.contains(name)) {
                lose("`skips`", "skips");
            }
            if entry.skip_range.is_some_and(|range| !stated.skip_range.unwrap_or_default().contains(range)) {
                lose("`skipRange`", "skipRange");
            }
        }
    }
    losses
}

/// Manual edits to a committed catalog's graph that rendering the `new` template would undo.
///
/// An edit is a difference from the `old` template: another default channel, a skipped version or a removed version.
pub fn undone_edits(
    package: &Package,
    version: OpenShift,
    old: &Catalog,
    new: &Catalog,
    added: &[&Version],
) -> Vec<Loss> {
    let objects = package.catalog_objects(version);
    let Some(package_object) = objects.iter().find(|object| fbc::schema(**object) == fbc::PACKAGE) else {
        return Vec::new();
    };
    let committed = package.catalog_of(Vec::new(), &objects);
    let mut losses = Vec::new();
    if committed.default_channel != old.default_channel && new.default_channel == old.default_channel {
        let what = format!("the default channel `{}`", committed.default_channel);
        losses.push(Loss { what, location: package_object.get("defaultChannel").location() });
    }
    for channel in &committed.channels {
        let Some((old, new)) = old.channel(&channel.name).zip(new.channel(&channel.name)) else { continue };
        for entry in &new.entries {
            let Some(stated) = old.entry(entry.name) else { continue };
            let subject = format!("{} in channel `{}`", entry.version, channel.name);
            let Some(edited) = channel.entry(entry.name) else {
                if !added.contains(&&entry.version) {
                    let what = format!("the removal of {subject}");
                    losses.push(Loss { what, location: package_object.location() });
                }
                continue;
            };
            let is_skipped_by_hand = |name| edited.skips.contains(&name) && !stated.skips.contains(&name);
            if entry.replaces.is_some_and(is_skipped_by_hand) {
                let what = format!("the `skips` of {subject}");
                losses.push(Loss { what, location: edited.node.get("skips").location() });
            }
        }
    }
    losses
}
