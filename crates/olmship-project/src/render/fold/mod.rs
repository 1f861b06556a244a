//! Merges ("folds") plain manifests into a CSV: Deployments, RBAC and webhooks become its fields, and other objects
//! become bundle files.

mod apis;
mod deployments;
mod left_out;
mod rbac;
mod replaced;
mod webhooks;

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use olmship_base::diagnostic::Problem;
use olmship_base::yaml::{Node, Origin, Path};
use olmship_olm::bundle::{CRD_KIND, CSV_KIND, Object};
use olmship_olm::hub::FACTS;
use olmship_olm::render_warning::RenderWarning;
use serde_json::Value;

use super::csv::CsvSource;
use super::duplicates;
use super::manifest::{Manifest, Patterns};
use crate::config::Config;

/// The objects that have not yet been put into the CSV or into a file.
struct Unplaced<'a>(Vec<Object<'a>>);

impl<'a> Unplaced<'a> {
    fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = Object<'a>> {
        self.0.iter().copied().filter(move |object| object.kind() == kind)
    }

    fn take(&mut self, test: impl Fn(Object) -> bool) -> Vec<Object<'a>> {
        self.0.extract_if(.., |object| test(*object)).collect()
    }
}

pub(super) struct Input<'a> {
    pub objects: Vec<Object<'a>>,
    pub excluded: Vec<Object<'a>>,
    pub samples: Vec<Object<'a>>,
    pub csv_source: CsvSource,
    pub config: &'a Config,
}

pub(super) struct Folded {
    pub warnings: Vec<RenderWarning>,
    /// The namespaces that the Deployments had in the manifests.
    pub namespaces: Vec<String>,
    pub has_scorecard: bool,
}

/// Moves each object into the CSV or into a file of its own, and warns about those that fit neither.
pub(super) fn fold(csv: &mut Manifest, files: &mut Vec<Manifest>, input: Input) -> Result<Folded> {
    let Input { objects, excluded, mut samples, csv_source, config } = input;
    let mut pending = Unplaced(distinct(objects)?);
    let inclusions = Patterns::new(&config.include)?;
    let hooks = pending.take(|object| is_unwanted_hook(object) && !inclusions.matches(object));
    let included: Vec<_> = pending.0.iter().copied().filter(|object| inclusions.matches(*object)).collect();
    // Certificates that the config's `exclude` matches are searched too: excluding one only silences the warning about
    // it, and the volume that mounts its Secret must still be removed.
    let certificates = deployments::certificate_secrets(pending.0.iter().chain(&excluded));
    // Manifests that include a CSV, like kubebuilder's `config/manifests`, also include the samples.
    let is_for_olm = !pending.take(|object| object.kind() == CSV_KIND).is_empty();
    let custom_resources = pending.take(|object| object.has_built_in_kind_name());
    let deployments = pending.take(|object| object.kind() == "Deployment");
    duplicates::require_unique(deployments.iter().copied())?;
    deployments::fold(csv, &deployments, &certificates, config);
    let accounts = rbac::fold(csv, &mut pending, &deployments, &config.service_accounts)?;
    let mut warnings = webhooks::fold(csv, &mut pending, &deployments, csv_source, &inclusions)?;
    let accounts = accounts.into_iter().filter(|account| !inclusions.matches(*account));
    warnings.extend(accounts.filter_map(left_out::account_settings));
    warnings.extend(hooks.into_iter().map(left_out::hook));
    pending.0.extend(custom_resources);
    let has_webhooks = csv.value()["spec"]["webhookdefinitions"].is_array();
    let crds = pending.take(|object| object.kind() == CRD_KIND);
    apis::own(csv, &crds, files, csv_source);
    warnings.extend(take_samples(&mut pending, &samples, &inclusions));
    pending.0.retain(|object| !inclusions.matches(*object));
    let mut has_scorecard = false;
    let mut versions: HashMap<_, HashSet<_>> = HashMap::new();
    for object in &pending.0 {
        versions.entry((object.gvk().group, object.kind(), object.name())).or_default().insert(object.gvk().version);
    }
    // A resource that appears in two API versions must be a sample, since both could not be created.
    let has_several_versions = |object: Object| {
        versions.get(&(object.gvk().group, object.kind(), object.name())).is_some_and(|versions| versions.len() > 1)
    };
    let provided = apis::Provided::new(csv.object(), &crds);
    let others = included.into_iter().filter(|object| object.kind() != CRD_KIND);
    for object in crds.iter().copied().chain(pending.0).chain(others) {
        let is_own = provided.contains(object);
        if FACTS.allows_kind(object.kind()) || inclusions.matches(object) {
            files.push(as_bundle_file(object)?);
        } else if object.gvk().group == "scorecard.operatorframework.io" {
            has_scorecard = true;
            files.push(Manifest::generated(
                "tests/scorecard/config.yaml",
                &object.0.to_json(),
                Origin::copy_of(object.0),
            )?);
        } else if is_own
            && (is_for_olm
                || has_several_versions(object)
                || ["sample", "example"].iter().any(|word| object.name().contains(word)))
        {
            samples.push(object);
        } else {
            warnings.push(left_out::object(object, is_own, has_webhooks, &deployments));
        }
    }
    apis::add_samples(csv, samples, csv_source);
    if csv_source == CsvSource::Template {
        warnings.extend(replaced::in_template(csv));
    }
    let mut namespaces: Vec<_> =
        deployments.iter().map(|object| object.0.at("metadata.namespace").text().to_owned()).collect();
    namespaces.retain(|namespace| !namespace.is_empty());
    namespaces.dedup();
    Ok(Folded { warnings, namespaces, has_scorecard })
}

/// Whether the object is a temporary Helm hook that a bundle would install permanently.
fn is_unwanted_hook(object: Object) -> bool {
    let would_be_kept = FACTS.allows_kind(object.kind()) || object.kind() == "Deployment";
    object.is_temporary_hook() && would_be_kept && object.kind() != CRD_KIND
}

/// Removes the objects that are also listed as samples. An object with a sample's name but different content is kept if
/// the bundle can contain it, and otherwise gets a warning.
fn take_samples(pending: &mut Unplaced, samples: &[Object], inclusions: &Patterns) -> Vec<RenderWarning> {
    let mut by_name: HashMap<_, Vec<Object>> = HashMap::new();
    for sample in samples {
        by_name.entry((sample.gvk(), sample.name())).or_default().push(*sample);
    }
    let has_content_of = |object: Object, sample: &Object| {
        object.0.entries().all(|(field, value)| field == "metadata" || value.same_as(sample.0.get(field)))
    };
    let mut warnings = Vec::new();
    pending.0.retain(|object| match by_name.get(&(object.gvk(), object.name())) {
        None => true,
        Some(samples) if samples.iter().any(|sample| has_content_of(*object, sample)) => false,
        Some(_) if FACTS.allows_kind(object.kind()) || inclusions.matches(*object) => true,
        Some(_) => {
            warnings.push(left_out::same_name_as_sample(*object));
            false
        }
    });
    warnings
}

/// Removes exact duplicates, such as a CRD from both a chart and its `crds/` folder. Fails if two definitions of an
/// object differ.
fn distinct(objects: Vec<Object>) -> Result<Vec<Object>, Problem> {
    let mut seen = indexmap::IndexMap::new();
    for object in objects {
        // A resource may have a sample for each version of its API.
        let version = if FACTS.allows_kind(object.kind()) { "" } else { object.gvk().version };
        let key = (object.gvk().group, version, object.kind(), object.name(), duplicates::namespace(object));
        let first: Object = *seen.entry(key).or_insert(object);
        if !std::ptr::eq(first.0.source(), object.0.source()) && !first.0.same_as(object.0) {
            return Err(object
                .0
                .at("metadata.name")
                .problem(format!("{object} is defined twice, differently"))
                .help(format!("the other is at {}; keep one source", first.0.location())));
        }
    }
    Ok(seen.into_values().collect())
}

/// Turns an object into a bundle file. Its namespace and cert-manager annotations are removed, because OLM chooses the
/// namespace and issues certificates.
fn as_bundle_file(object: Object) -> Result<Manifest, Problem> {
    let mut manifest = Manifest::of_object(object)?;
    if object.0.at("metadata.namespace").exists() {
        manifest.set(&Path::of(&["metadata"]), "namespace", Value::Null);
    }
    for name in object.0.at("metadata.annotations").keys().filter(|name| name.starts_with("cert-manager.io/inject-")) {
        manifest.set(&Path::of(&["metadata", "annotations"]), name, Value::Null);
    }
    if object.kind() == "RoleBinding" {
        // Remove the namespace from ServiceAccount subjects that are in the binding's own namespace. A subject without
        // a namespace refers to the binding's namespace, whichever one OLM installs into.
        let is_beside = |subject: &Node| {
            subject.get("kind").text() == "ServiceAccount"
                && subject.get("namespace").text() == object.0.at("metadata.namespace").text()
        };
        for (index, _) in object.0.get("subjects").items().enumerate().filter(|(_, subject)| is_beside(subject)) {
            manifest.set(&Path::of(&["subjects"]).index(index), "namespace", Value::Null);
        }
    }
    Ok(manifest)
}

/// Adds `entries` to a list of the CSV, and returns their paths. An existing entry with the same value of `key` is
/// replaced; the others stay.
fn merge_list(csv: &mut Manifest, parent: &Path, list: &str, key: &str, entries: Vec<Value>) -> Vec<Path> {
    if entries.is_empty() {
        return Vec::new();
    }
    let path = parent.clone().key(list);
    let mut merged = path.find(csv.value()).and_then(Value::as_array).cloned().unwrap_or_default();
    let replaced: HashSet<&Value> = entries.iter().map(|new| &new[key]).collect();
    merged.retain(|old| !replaced.contains(&old[key]));
    let paths = (merged.len()..merged.len() + entries.len()).map(|index| path.clone().index(index)).collect();
    merged.extend(entries);
    csv.set(parent, list, merged.into());
    paths
}

fn install_spec() -> Path {
    Path::of(&["spec", "install", "spec"])
}
