//! Templates that give the graph which a package has now.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Edit, Proposal, Subject};
use crate::bundle::Bundle;
use crate::catalog::template::Template;
use crate::config::TemplateKind;
use crate::diagnostic::{Problem, count, listed};
use crate::fbc::{self, Basic, Semver};
use crate::graph::{Catalog, Links, TIERS, tier_of};
use crate::hub::{FileChange, GraphMode, Package, TEMPLATES};
use crate::image::Registries;

/// Images by the names of their CSVs.
type Images = BTreeMap<String, String>;

pub async fn migrate(subject: Subject<'_>, wanted: Option<TemplateKind>) -> Result<Proposal> {
    let (package, kind) = (subject.package, wanted.unwrap_or_default());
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
        for mapping in
            package.mappings().filter(|mapping| package.templates().any(|(name, _)| name == mapping.template_name()))
        {
            edit.files
                .insert(package.path_in_hub(&format!("{TEMPLATES}{}", mapping.template_name())), FileChange::Delete);
        }
    }
    let graphs = distinct(package.published_catalogs());
    let images = images(subject, &graphs, &mut edit.notes).await?;
    for (name, image) in images.iter().filter(|(_, image)| package.csv_in_image(image).is_none()) {
        edit.known.extend(package.bundle(name).map(|bundle| (image.clone(), bundle.clone())));
    }
    for graph in &graphs {
        let name = if graphs.len() == 1 { format!("{kind}.yaml") } else { format!("{}.yaml", graph.openshift[0]) };
        let mut template = Template::empty(package, &name, kind, graph.openshift.clone())?;
        template.edit(|value| match kind {
            TemplateKind::Basic => *Basic(value).objects() = basic_objects(package, graph, &images),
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
        edit.notes.insert(format!("no catalog offers {} today, so the templates leave that out", listed(unlisted)));
    }
    let mapping = |template: &Template| json!({"template_name": template.name, "type": kind.schema(), "catalog_names": template.catalogs});
    let mappings: Value = edit.templates.iter().map(mapping).collect();
    edit.edit_ci(|ci| {
        ci.as_object_mut().map(|settings| settings.shift_remove("updateGraph"));
        json_patch::merge(ci, &json!({"fbc": {"enabled": true, "catalog_mapping": mappings}}));
    })?;
    Ok(edit.into())
}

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

async fn images(subject: Subject<'_>, graphs: &[Catalog<'_>], notes: &mut IndexSet<String>) -> Result<Images> {
    let (package, mut images, mut unconfirmed) = (subject.package, Images::new(), 0);
    for name in graphs.iter().flat_map(Catalog::entries).map(|entry| entry.name).collect::<IndexSet<_>>() {
        let image = match (package.published_image(name), package.bundle(name), subject.registries) {
            (Some(image), ..) => image.to_string(),
            (None, None, _) => bail!(Problem::operator(format!("a catalog has an entry for {name}, but no bundle"))),
            (None, Some(bundle), Some(registries)) => find_image(subject, bundle, registries).await?,
            (None, Some(bundle), None) => {
                unconfirmed += 1;
                subject.image_of(bundle)?
            }
        };
        images.insert(name.to_owned(), image);
    }
    if unconfirmed > 0 {
        notes.insert(format!(
            "the templates name {} by the hub's tag, and no registry was asked; --online confirms each, and looks in any earlier namespace of the hub",
            count(unconfirmed, "image")
        ));
    }
    Ok(images)
}

/// The hub's earlier pipeline pushed to another namespace.
async fn find_image(subject: Subject<'_>, bundle: &Bundle, registries: &Registries) -> Result<String> {
    let mut candidates = vec![subject.image_of(bundle)?];
    let (package, version) = (&subject.package.name, bundle.require_csv()?.spec().get("version").text());
    for registry in
        subject.package.profile.bundle_registries.iter().skip(1).filter(|_| subject.bundle_repository.is_none())
    {
        candidates.extend(["v", ""].map(|prefix| format!("{registry}{package}:{prefix}{version}")));
    }
    for image in &candidates {
        if registries.find(&image.parse().map_err(Problem::input)?).await?.is_some() {
            return Ok(image.clone());
        }
    }
    bail!(Problem::operator(format!(
        "the hub has published no image of {version}; olmship looked for {}",
        listed(candidates)
    )))
}

fn basic_objects(package: &Package, graph: &Catalog, images: &Images) -> Vec<Value> {
    let name = package.name_in_catalogs();
    let rendered = package.catalog_objects(graph.openshift[0]);
    let head =
        graph.channel(&graph.default_channel).and_then(|channel| package.bundle(channel.entries[channel.head()?].name));
    let mut objects = vec![match rendered.iter().find(|object| fbc::schema(**object) == fbc::PACKAGE) {
        Some(stated) => stated.to_json(),
        None => fbc::package_object(name, &graph.default_channel, head.and_then(Bundle::csv)),
    }];
    for channel in &graph.channels {
        objects.push(fbc::channel_object(name, &channel.name, channel.entries.iter().map(Links::of)));
    }
    let oldest_first: BTreeMap<_, _> = graph.entries().map(|entry| (&entry.version, &images[entry.name])).collect();
    objects.extend(oldest_first.into_values().map(|image| json!({"schema": fbc::BUNDLE, "image": image})));
    objects
}

/// A semver template names its own channels, so the verdict tells whose go.
fn fill_semver(value: &mut Value, graph: &Catalog, images: &Images) {
    let has_minors = graph.channels.iter().any(|channel| channel.name.contains('.'));
    value["GenerateMinorChannels"] = has_minors.into();
    value["GenerateMajorChannels"] = graph.channels.iter().any(|channel| !channel.name.contains('.')).into();
    for tier in TIERS {
        let channels = graph.channels.iter().filter(|channel| tier_of(&channel.name).unwrap_or(TIERS[0]) == tier);
        let entries = channels.flat_map(|channel| &channel.entries);
        let oldest_first: BTreeMap<_, _> = entries.map(|entry| (&entry.version, &images[entry.name])).collect();
        for image in oldest_first.into_values() {
            Semver(value).add(tier, image);
        }
    }
}
