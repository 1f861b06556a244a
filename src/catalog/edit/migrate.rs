//! `catalog migrate`: writes templates that reproduce the package's current upgrade graph.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};
use indexmap::IndexMap;
use olmship_base::diagnostic::{Problem, joined};
use olmship_olm::bundle::Bundle;
use olmship_olm::catalog::{BasicEditor, Mapping, SemverEditor, Template, fbc};
use olmship_olm::graph::{Catalog, EntryEdges, TIERS, tier_of};
use olmship_olm::hub::{FileChange, Package, TEMPLATES};
use olmship_olm::profile::GraphMode;
use olmship_olm::settings::TemplateKind;
use serde_json::{Value, json};

use super::{Edit, EditContext, Proposal};

/// Bundle images, by CSV name.
type Images = BTreeMap<String, String>;

pub async fn migrate(context: EditContext<'_>, wanted: Option<TemplateKind>) -> Result<Proposal> {
    let package = context.package;
    let kind = wanted.unwrap_or_default();
    if !package.profile.file_based_catalogs {
        return Ok(Proposal::Inapplicable(format!("{} has no file-based catalogs", package.profile.title)));
    }
    let mut edit = Edit::of(package);
    if package.mode() == GraphMode::Catalog {
        if Template::all(package)?.iter().all(|template| wanted.is_none() || template.kind == kind) {
            return Ok(Proposal::AlreadyDone("the package has file-based catalogs".to_owned()));
        }
        if let Some(awaited) = package.awaiting_catalog().last() {
            let problem =
                Problem::operator(format!("the hub has merged {awaited}, but has not put it into its catalogs yet"));
            bail!(problem.help(format!("wait for the hub's pull request, or run `olmship catalog add {awaited}`")));
        }
        for name in package.mappings().map(Mapping::template_name) {
            if package.template(name).is_some() {
                edit.files.insert(package.path_in_hub(&format!("{TEMPLATES}{name}")), FileChange::Delete);
            }
        }
    }
    let graphs = distinct(package.published_catalogs());
    let images = images(context, &graphs, &mut edit).await?;
    for graph in &graphs {
        let name = if graphs.len() == 1 { format!("{kind}.yaml") } else { format!("{}.yaml", graph.openshift[0]) };
        let mut template = Template::empty(package, &name, kind, graph.openshift.clone())?;
        template.edit(|value| match kind {
            TemplateKind::Basic => *BasicEditor(value).objects() = basic_objects(package, graph, &images),
            TemplateKind::Semver => fill_semver(value, graph, &images),
        })?;
        edit.templates.push(template);
    }
    if edit.templates.is_empty() {
        bail!(Problem::operator("no OpenShift version that the hub still serves offers the package"));
    }
    let unlisted =
        package.bundles.iter().filter(|bundle| bundle.csv().is_none_or(|csv| !images.contains_key(csv.name())));
    let unlisted: Vec<_> = unlisted.filter_map(Bundle::version).collect();
    if !unlisted.is_empty() {
        edit.notes.insert(format!("no catalog offers {} today, so it is left out of the templates", joined(unlisted)));
    }
    let schema = kind.schema();
    let mapping = |template: &Template| json!({"template_name": template.name, "type": schema, "catalog_names": template.catalogs});
    let mappings: Value = edit.templates.iter().map(mapping).collect();
    edit.edit_ci(|ci| {
        if let Some(settings) = ci.as_object_mut() {
            settings.shift_remove("updateGraph");
        }
        json_patch::merge(ci, &json!({"fbc": {"enabled": true, "catalog_mapping": mappings}}));
    })?;
    Ok(edit.into())
}

/// Merges the catalogs that have the same graph and default channel, so that they share one template.
fn distinct(catalogs: Vec<Catalog>) -> Vec<Catalog> {
    let mut distinct: Vec<Catalog> = Vec::new();
    for catalog in catalogs {
        match distinct
            .iter_mut()
            .find(|other| other.same_graph(&catalog) && other.default_channel == catalog.default_channel)
        {
            Some(same) => same.openshift.extend(catalog.openshift),
            None => distinct.push(catalog),
        }
    }
    distinct
}

async fn images(context: EditContext<'_>, graphs: &[Catalog<'_>], edit: &mut Edit) -> Result<Images> {
    let package = context.package;
    let mut published = HashMap::new();
    for object in package.listed_bundles() {
        published.entry(object.get("name").text()).or_insert(object.get("image").text());
    }
    let mut images = Images::new();
    let mut unlisted = IndexMap::new();
    for name in graphs.iter().flat_map(Catalog::entries).map(|entry| entry.name) {
        if let Some(image) = published.get(name) {
            images.insert(name.to_owned(), (*image).to_owned());
        } else {
            let missing = || Problem::operator(format!("a catalog has an entry for {name}, but no bundle"));
            unlisted.insert(name, package.bundle(name).ok_or_else(missing)?);
        }
    }
    let bundles: Vec<_> = unlisted.values().copied().collect();
    let located = edit.locate_images(context, &bundles).await?;
    images.extend(unlisted.into_keys().map(str::to_owned).zip(located));
    Ok(images)
}

fn basic_objects(package: &Package, graph: &Catalog, images: &Images) -> Vec<Value> {
    let name = package.name_in_catalogs();
    let rendered = package.catalog_objects(graph.openshift[0]);
    let mut package_object = match rendered.iter().find(|object| fbc::schema(**object) == fbc::PACKAGE) {
        Some(stated) => stated.to_json(),
        None => fbc::package_object(name, &graph.default_channel, None),
    };
    // The icon is that of the default channel's head, or else of the newest bundle that has one.
    let head =
        graph.channel(&graph.default_channel).and_then(|channel| package.bundle(channel.entries[channel.head()?].name));
    if package_object["icon"]["base64data"].as_str().is_none_or(str::is_empty)
        && let Some(icon) = head.and_then(Bundle::csv).and_then(fbc::icon).or_else(|| package.newest_icon())
    {
        package_object["icon"] = icon;
    }
    let mut objects = vec![package_object];
    for channel in &graph.channels {
        objects.push(fbc::channel_object(name, &channel.name, channel.entries.iter().map(EntryEdges::of)));
    }
    let oldest_first: BTreeMap<_, _> = graph.entries().map(|entry| (&entry.version, &images[entry.name])).collect();
    objects.extend(oldest_first.into_values().map(|image| json!({"schema": fbc::BUNDLE, "image": image})));
    objects
}

/// Puts each version into the semver template's tier (Candidate, Fast or Stable) that matches its channel. A semver
/// template generates its channel names, so old channels may disappear. The upgrade check then lists the versions that
/// lose their channel.
fn fill_semver(value: &mut Value, graph: &Catalog, images: &Images) {
    let has_minors = graph.channels.iter().any(|channel| channel.name.contains('.'));
    value["GenerateMinorChannels"] = has_minors.into();
    value["GenerateMajorChannels"] = graph.channels.iter().any(|channel| !channel.name.contains('.')).into();
    for tier in TIERS {
        let channels = graph.channels.iter().filter(|channel| tier_of(&channel.name).unwrap_or(TIERS[0]) == tier);
        let entries = channels.flat_map(|channel| &channel.entries);
        let oldest_first: BTreeMap<_, _> = entries.map(|entry| (&entry.version, &images[entry.name])).collect();
        for image in oldest_first.into_values() {
            SemverEditor(value).add(tier, image);
        }
    }
}
