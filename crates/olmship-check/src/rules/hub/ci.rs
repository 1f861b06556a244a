//! Rules about a package's `ci.yaml`, catalogs and catalog templates.

use std::collections::HashSet;

use olmship_base::diagnostic::{Location, did_you_mean};
use olmship_base::yaml::{Kind, Node};
use olmship_olm::graph::{SemverTemplate, TIERS};
use olmship_olm::hub::{CI_FILE, FACTS, Package};
use olmship_olm::profile::{GraphMode, HubProfile, PipelineCheck};

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Hub;

    /// `ci.yaml` does not match the hub's schema, maps one catalog to two templates, or sets `updateGraph` although
    /// file-based catalogs are enabled.
    pub INVALID_CI_FILE: Error "hub/invalid-ci-file", "correct ci.yaml";
    /// `ci.yaml` does not say how the upgrade graph is built. OperatorHub.io then uses semver mode, and the OpenShift
    /// hub uses replaces mode.
    UNSTATED_GRAPH_MODE: Warning "hub/unstated-graph-mode", "set `hubs.<name>.updateGraph`; the next pull request then writes it into ci.yaml";
    /// A catalog or a catalog template cannot be read, lists a bundle image outside the hub's registry, or has
    /// `olm.bundle.object` properties in a catalog for OpenShift 4.17 or later.
    pub INVALID_CATALOG: Error "hub/invalid-catalog", "correct the file in a catalog pull request";
}

pub fn check(package: &Package, hub: &HubProfile, report: &mut Findings) {
    for (file, problem) in package.files.iter().filter_map(|file| Some((file, file.content.as_ref().err()?))) {
        let location =
            problem.location.as_deref().cloned().unwrap_or_else(|| Location::file(&package.folder.join(&file.name)));
        let rule = if file.name == CI_FILE { &INVALID_CI_FILE } else { &INVALID_CATALOG };
        let finding = report.add_at(rule, location, &problem.message);
        if let Some(help) = &problem.help {
            finding.help(help);
        }
    }
    if package.mode() != GraphMode::Catalog && package.ci().is_none_or(|ci| !ci.get("updateGraph").is_set()) {
        report.add_at(
            &UNSTATED_GRAPH_MODE,
            Location::file(&package.folder.join(CI_FILE)),
            format!("there is no `updateGraph`, so this hub uses {}", package.mode()),
        );
    }
    if let Some(ci) = package.ci() {
        check_ci(ci, hub, report);
    }
    if hub.runs(PipelineCheck::Catalogs) {
        check_catalogs(package, report);
    }
}

/// Reports the node unless its text is one of the allowed values.
pub(super) fn one_of(node: Node, allowed: &[&str], rule: &'static crate::Rule, report: &mut Findings) {
    if !allowed.contains(&node.text()) {
        report
            .add(rule, node, format!("{node} is not allowed here"))
            .help(did_you_mean(node.text(), allowed.iter().copied()));
    }
}

/// Whether the node is a non-empty list of distinct strings.
pub(super) fn is_set_of_names(node: Node) -> bool {
    let mut seen = HashSet::new();
    node.is_list() && !node.is_empty() && node.items().all(|item| item.as_str().is_some_and(|name| seen.insert(name)))
}

fn check_ci(ci: Node, hub: &HubProfile, report: &mut Findings) {
    let mode = ci.get("updateGraph");
    let reviewers = ci.get("reviewers");
    let fbc = ci.get("fbc");
    if mode.exists() {
        one_of(mode, hub.update_graph_modes, &INVALID_CI_FILE, report);
    }
    let lists_logins =
        reviewers.is_list() && !reviewers.is_empty() && reviewers.items().all(|login| login.as_str().is_some());
    report.require(!reviewers.exists() || lists_logins, &INVALID_CI_FILE, reviewers, || {
        "`reviewers` must list at least one GitHub login".to_owned()
    });
    if !hub.file_based_catalogs {
        return report.require(!fbc.get("enabled").is_true(), &INVALID_CI_FILE, fbc, || {
            format!("{} has no file-based catalogs", hub.title)
        });
    }
    for flag in [ci.get("merge"), fbc.get("enabled")] {
        report.require(!flag.exists() || flag.kind() == Kind::Bool, &INVALID_CI_FILE, flag, || {
            "this must be true or false".to_owned()
        });
    }
    report.require(!(mode.is_set() && fbc.get("enabled").is_true()), &INVALID_CI_FILE, mode, || {
        "`updateGraph` cannot be set with file-based catalogs".to_owned()
    });
    for (key, value) in fbc.entries() {
        one_of(value.key(), &["enabled", "version_promotion_strategy", "catalog_mapping"], &INVALID_CI_FILE, report);
        if key == "version_promotion_strategy" {
            one_of(value, &["review-needed", "always", "never"], &INVALID_CI_FILE, report);
        }
    }
    let mut mapped = HashSet::new();
    for mapping in fbc.get("catalog_mapping").items() {
        one_of(mapping.get("type"), &["olm.template.basic", "olm.semver"], &INVALID_CI_FILE, report);
        let is_whole = mapping.get("template_name").as_str().is_some() && is_set_of_names(mapping.get("catalog_names"));
        report.require(is_whole, &INVALID_CI_FILE, mapping, || {
            "a mapping needs `template_name`, and `catalog_names` with each catalog once".to_owned()
        });
        if !is_whole {
            continue;
        }
        for catalog in mapping.get("catalog_names").items() {
            report.require(mapped.insert(catalog.text()), &INVALID_CI_FILE, catalog, || {
                format!("catalog {catalog} is mapped to two templates")
            });
        }
    }
}

fn check_catalogs(package: &Package, report: &mut Findings) {
    let is_bundle = |object: &Node| object.get("schema").text() == "olm.bundle";
    let templates = package.templates().map(|(_, document)| document.root());
    let in_templates = templates.flat_map(|root| {
        TIERS
            .into_iter()
            .flat_map(move |tier| SemverTemplate(root).images(tier))
            .chain(root.get("entries").items().filter(is_bundle).map(|bundle| bundle.get("image")))
    });
    let rendered = package
        .rendered_catalogs()
        .flat_map(|(_, document)| document.roots().filter(is_bundle).map(|bundle| bundle.get("image")));
    for image in in_templates.chain(rendered) {
        let mut prefixes = package.profile.bundle_registries.iter().copied().chain(package.own_repository.as_deref());
        let is_allowed = prefixes.any(|prefix| image.text().starts_with(prefix));
        report.require(is_allowed, &INVALID_CATALOG, image, || format!("{image} is not in the hub's own registry"));
    }
    for (version, document) in
        package.rendered_catalogs().filter(|(version, _)| *version >= FACTS.first_catalog_without_objects)
    {
        let properties =
            document.roots().find(is_bundle).into_iter().flat_map(|bundle| bundle.get("properties").items());
        if let Some(property) =
            properties.map(|property| property.get("type")).find(|kind| kind.text() == "olm.bundle.object")
        {
            report
                .add(&INVALID_CATALOG, property, format!("the {version} catalog may not have `olm.bundle.object`"))
                .help("render it with `--migrate-level bundle-object-to-csv-metadata`");
        }
    }
}
