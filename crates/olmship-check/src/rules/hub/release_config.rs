//! Rules about `release-config.yaml`, which tells the hub's bot how to add a bundle to the catalog templates.

use olmship_base::diagnostic::Location;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, RELEASE_CONFIG_FILE};
use olmship_olm::graph::TIERS;
use olmship_olm::hub::Package;
use olmship_olm::profile::GraphMode;

use super::ci::{is_set_of_names, one_of};
use crate::Findings;
use crate::rule::rules;

rules! {
    family: Hub;

    /// `release-config.yaml` does not match the hub's schema, names a template that `ci.yaml` does not map, gives a
    /// semver template a channel other than Candidate, Fast or Stable, or is in a package without file-based catalogs.
    pub INVALID_RELEASE_CONFIG: Error "hub/invalid-release-config", "correct the file, or the hub's `channels` setting from which olmship wrote it";
    /// The newest bundle of a package with file-based catalogs is in no catalog, and has no `release-config.yaml` that
    /// would add it to one. That file cannot be added after the bundle is merged.
    MISSING_RELEASE_CONFIG: Warning "hub/missing-release-config", "add the file before the merge, or send a catalog pull request after it";
}

pub fn check(bundle: &Bundle, package: Option<&Package>, report: &mut Findings) {
    if let Some(file) = bundle.files.iter().find(|file| file.name == RELEASE_CONFIG_FILE)
        && let Err(problem) = &file.content
    {
        report.add_at(&INVALID_RELEASE_CONFIG, bundle.location(file), &problem.message);
        return;
    }
    let Some(config) = bundle.release_config() else {
        if let Some(package) = package {
            check_absence(bundle, package, report);
        }
        return;
    };
    // The hub no longer uses `release-config.yaml` once the bundle is in the catalogs, so the file then need not match
    // `ci.yaml`.
    let is_listed = |package: &&Package| bundle.csv().is_some_and(|csv| package.published_image(csv.name()).is_some());
    let package = package.filter(|package| bundle.is_next_release || !is_listed(package));
    let mut demand = |holds: bool, node: Node, message: &str| {
        report.require(holds, &INVALID_RELEASE_CONFIG, node, || message.to_owned())
    };
    let items = config.get("catalog_templates");
    demand(
        package.is_none_or(|package| package.mode() == GraphMode::Catalog),
        config,
        "the package's ci.yaml does not enable file-based catalogs",
    );
    demand(items.is_list() && !items.is_empty(), items, "`catalog_templates` must list at least one template");
    for (position, item) in items.items().enumerate() {
        let channels = item.get("channels");
        let default = item.get("defaultChannel");
        demand(items.items().take(position).all(|earlier| !earlier.same_as(item)), item, "this item stands twice");
        demand(
            item.get("template_name").as_str().is_some(),
            item.get("template_name"),
            "an item needs `template_name`",
        );
        demand(is_set_of_names(channels), channels, "`channels` must list at least one channel, each once and as text");
        demand(
            !item.get("skips").exists() || is_set_of_names(item.get("skips")),
            item.get("skips"),
            "`skips` must list at least one CSV, each once",
        );
        demand(
            !default.exists() || channels.texts().any(|channel| channel == default.text()),
            default,
            "`defaultChannel` must be one of `channels`",
        );
        for key in ["replaces", "skipRange"] {
            demand(!item.get(key).exists() || item.get(key).as_str().is_some(), item.get(key), "this must be text");
        }
    }
    for (_, value) in config.entries() {
        one_of(value.key(), &["catalog_templates", "merge"], &INVALID_RELEASE_CONFIG, report);
    }
    let mappings: Vec<_> = package.into_iter().flat_map(Package::mappings).collect();
    if package.is_none_or(|package| package.mode() != GraphMode::Catalog) {
        return;
    }
    for item in items.items() {
        let name = item.get("template_name");
        match mappings.iter().find(|mapping| mapping.template_name() == name.text()) {
            None => {
                report.add(&INVALID_RELEASE_CONFIG, name, format!("ci.yaml maps no template {name}"));
            }
            Some(mapping) if mapping.is_semver() => {
                for channel in item.get("channels").items() {
                    one_of(channel, &TIERS, &INVALID_RELEASE_CONFIG, report);
                }
            }
            Some(_) => {}
        }
    }
}

fn check_absence(bundle: &Bundle, package: &Package, report: &mut Findings) {
    let is_newest = package.mode() == GraphMode::Catalog
        && package.bundles.last().is_some_and(|newest| newest.folder == bundle.folder);
    let is_offered = |name| {
        package.catalogs().iter().flat_map(|catalog| &catalog.channels).any(|channel| channel.position(name).is_some())
    };
    if let Some(csv) = bundle.csv().filter(|csv| is_newest && !is_offered(csv.name())) {
        report.add_at(
            &MISSING_RELEASE_CONFIG,
            Location::file(&bundle.folder.join(RELEASE_CONFIG_FILE)),
            format!("nothing puts `{}` into a catalog", csv.name()),
        );
    }
}
