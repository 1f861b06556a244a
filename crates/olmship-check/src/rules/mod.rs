//! Lists all rules and runs them in groups. Each file declares its rules next to the code that checks them.

mod bundle;
mod chart;
mod config;
pub mod graph;
mod hub;
pub mod install;
pub mod olm_failures;
mod upgrade;

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use bundle::Sizes;
pub use chart::{ChartRelease, check as check_chart};
pub use config::{PipelineMisfit, check_pipelines};
pub use graph::UNREADABLE_HUB_FILE;
pub use hub::{InspectedImage, check_container};
pub use install::{
    CheckedImage, check_disconnected, check_image_availability, check_server_dry_run, is_inheritable_error,
    v1_first_openshift, v1_refusals,
};
pub use install::{LEFTOVER_PLACEHOLDER, OPERATOR_IMAGE_NOT_RUN};
use olmship_base::diagnostic::{Finding, Problem, did_you_mean};
use olmship_base::yaml::Document;
use olmship_olm::bundle::{Bundle, Object};
use olmship_olm::hub::{CrdOwners, Package};
use olmship_olm::profile::HubProfile;

use rayon::prelude::*;
pub use upgrade::{BundlePair, check_upgrade, is_reported_without_v1};

use super::{Findings, History, Release, Rule};

/// Pairs of rules. Where the first has a finding, a finding of the second at the same location adds nothing.
pub static REDUNDANT_RULES: &[(&Rule, &Rule)] = &[
    (&bundle::INVALID_CSV_NAME, &install::INVALID_OBJECT),
    (&bundle::INVALID_METADATA, &install::INVALID_OBJECT),
    (&bundle::UNDECODABLE_FIELD, &install::INVALID_DEPLOYMENT),
    (&bundle::UNDECODABLE_FIELD, &install::INVALID_SCHEMA),
    (&bundle::UNDECODABLE_FIELD, &install::INVALID_WEBHOOK),
    (&bundle::objects::UNSUPPORTED_KIND, &install::objects::KIND_NOT_INSTALLED),
    (&install::objects::KIND_NOT_INSTALLED, &install::objects::MISSING_API),
    (&install::BUILD_NAMESPACE, &install::FIXED_NAMESPACE),
    (&graph::NEWER_OPENSHIFT_LEFT, &hub::OLD_OPENSHIFT_RANGE),
    (&install::FLOATING_OWN_IMAGE, &install::MOVING_TAG),
    (&install::LEFTOVER_PLACEHOLDER, &install::IMAGE_WITHOUT_REGISTRY),
    (&install::LEFTOVER_PLACEHOLDER, &install::MOVING_TAG),
    (&install::FROZEN_CONTAINER_IMAGE, &install::CONTAINER_IMAGE_NOT_RUN),
    (&install::INVALID_DEPLOYMENT, &install::PORT_NOT_FOUND),
    (&install::INVALID_OBJECT, &install::UNUSUAL_NODE_PORT),
    (&install::WRONG_TYPE, &install::INVALID_DEPLOYMENT),
    (&install::WRONG_TYPE, &install::INVALID_OBJECT),
];

/// Pairs of rules. A finding of the second adds nothing at the related location of a finding of the first.
pub static RULES_REDUNDANT_AT_RELATED: &[(&Rule, &Rule)] = &[
    (&install::MEMORY_TOO_SMALL, &install::INVALID_DEPLOYMENT),
    (&upgrade::IMAGES_UNCHANGED, &install::CONTAINER_IMAGE_NOT_RUN),
];

/// Returns every rule, ordered by family.
pub fn all_rules() -> impl Iterator<Item = &'static Rule> {
    let files = [bundle::RULES, hub::RULES, install::RULES, upgrade::RULES, graph::RULES].into_iter().flatten();
    files.copied().chain([chart::RULES, config::RULES]).flatten().copied()
}

pub fn find_rule(name: &str) -> Option<&'static Rule> {
    all_rules().find(|rule| rule.name == name)
}

/// Returns the rule that a user named, or an error that suggests the closest name.
pub fn rule_named(name: &str) -> Result<&'static Rule, Problem> {
    find_rule(name).ok_or_else(|| {
        Problem::input(format!("there is no rule `{name}`")).help(did_you_mean(name, all_rules().map(|rule| rule.name)))
    })
}

/// Results for documents that were already checked. The bundles of a package share most of their files.
#[derive(Default)]
pub struct DocumentCache {
    sizes: Sizes,
    /// The identities of the documents for which `check_object` reported no finding.
    sound: Mutex<HashSet<usize>>,
}

/// Runs the rules that look at a single bundle, and returns the findings sorted by location.
pub(super) fn check_bundle(
    subject: &Bundle,
    hub: &HubProfile,
    package: Option<&Package>,
    cache: &DocumentCache,
) -> Vec<Finding> {
    // The hubs' checks are written in Python, where keys are case-sensitive, so they get the bundle as it is written.
    let mut of_hub = Findings::default();
    let (mut findings, ()) =
        rayon::join(|| check_decoded(subject, hub, cache), || hub::check_bundle(subject, hub, package, &mut of_hub));
    findings.extend(of_hub.0);
    findings.extend(graph::check_own_range(subject, package).0);
    findings.sort_by(|a, b| a.location.position().cmp(&b.location.position()));
    findings
}

/// Runs the rules that model tools written in Go, whose JSON decoder ignores the case of keys. If a key has the wrong
/// case, the rules run again on a copy of the bundle with that key corrected.
fn check_decoded(subject: &Bundle, hub: &HubProfile, cache: &DocumentCache) -> Vec<Finding> {
    let mut report = Findings::default();
    let mut size_report = Findings::default();
    let objects: Vec<_> = subject.objects().collect();
    let ((of_objects, respelled), _): ((Vec<_>, Vec<_>), _) = rayon::join(
        || objects.into_par_iter().map(|object| check_object(object, cache)).unzip(),
        || {
            rayon::join(
                || {
                    bundle::check(subject, hub, &mut report);
                    install::check(subject, hub, &mut report);
                    hub::check_test_cluster(subject, hub, &mut report);
                },
                || bundle::check_size(subject, &cache.sizes, &mut size_report),
            )
        },
    );
    let respelled: Vec<Document> = respelled.into_iter().flatten().collect();
    if !respelled.is_empty() {
        // The corrected documents are dropped after this call and their identities may be reused, so they must not
        // enter the shared cache.
        return check_decoded(&subject.with_documents(respelled), hub, &DocumentCache::default());
    }
    [report.0, size_report.0].into_iter().chain(of_objects).flatten().collect()
}

/// Runs the rules that need only one object. If some keys have the wrong case, it returns a corrected copy of the
/// document instead of findings.
fn check_object(object: Object, cache: &DocumentCache) -> (Vec<Finding>, Option<Document>) {
    let document = object.0.document();
    let sound = || cache.sound.lock().unwrap_or_else(PoisonError::into_inner);
    if sound().contains(&document.identity()) {
        return (Vec::new(), None);
    }
    let mut report = Findings::default();
    let miscased = install::check_fields(object, &mut report);
    if !miscased.is_empty() {
        return (Vec::new(), Some(document.respelled(&miscased)));
    }
    install::check_object(object, &mut report);
    if report.0.is_empty() {
        sound().insert(document.identity());
    }
    (report.0, None)
}

/// Returns a copy of the bundle with the case of its keys corrected, which is how Go's JSON decoder reads them.
pub fn as_decoded(subject: &Bundle) -> Bundle {
    let respelled = subject.objects().filter_map(|object| {
        let miscased = install::check_fields(object, &mut Findings::default());
        (!miscased.is_empty()).then(|| object.0.document().respelled(&miscased))
    });
    subject.with_documents(respelled.collect())
}

/// Runs the rules that compare a bundle with the other packages of its hub.
pub(super) fn check_other_packages(subject: &Bundle, package: &Package, owners: &CrdOwners) -> Vec<Finding> {
    let mut report = Findings::default();
    install::check_shared_crds(subject, &package.name, owners, &mut report);
    install::check_providers(subject, package, owners, &mut report);
    report.0
}

pub(super) fn check_package_name(release: &Release, hub: &str, package: &Package, owners: &CrdOwners) -> Vec<Finding> {
    let mut report = Findings::default();
    graph::check_package_name(release, hub, package, owners, &mut report);
    report.0
}

/// Runs the rules that apply only to the next release and need no hub.
pub(super) fn check_release(release: &Release) -> Vec<Finding> {
    let mut report = Findings::default();
    install::check_release(release, &mut report);
    report.0.extend(check_disconnected(release.bundle, release.config.disconnected).0);
    config::check(release.warnings, &mut report);
    report.0
}

/// Runs the rules about the next release's position in a hub's upgrade graph.
pub(super) fn check_placement(release: &Release, history: &History) -> Vec<Finding> {
    let mut report = Findings::default();
    graph::check_release(release, history, &mut report);
    report.0
}

/// Runs the rules that apply only after the release's images have been pinned to digests.
pub(super) fn check_pinned(release: &Release, hub: &HubProfile) -> Vec<Finding> {
    let mut report = check_disconnected(release.bundle, release.config.disconnected);
    hub::check_digests(release.bundle, hub, &mut report);
    report.0
}

/// Runs the rules that look at a package as a whole.
pub(super) fn check_package(history: &History) -> Vec<Finding> {
    let mut report = Findings::default();
    hub::check_package(history.package, &mut report);
    graph::check(history, &mut report);
    report.0
}

/// Runs [`check_package`], and also reports the package's files that cannot be read or rendered.
pub(super) fn check_package_and_files(history: &History) -> Vec<Finding> {
    let mut findings = check_package(history);
    graph::check_files(history, &mut findings);
    findings
}

/// Reports only the package's unreadable files.
pub(super) fn check_readable(history: &History) -> Vec<Finding> {
    let mut report = Findings::default();
    graph::check_readable(history, &mut report);
    report.0
}

/// Returns the errors that prevent OLM from reading the bundle's files or decoding its CSV.
pub(super) fn check_decoding(subject: &Bundle) -> Vec<Finding> {
    let mut report = Findings::default();
    bundle::check_layout(subject, &mut report);
    if let Some(csv) = subject.csv() {
        install::check_fields(Object(csv.0), &mut report);
    }
    report.0.retain(|finding| finding.severity == olmship_base::diagnostic::Severity::Error);
    report.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_has_a_unique_name_that_starts_with_its_family() {
        for rule in all_rules() {
            assert!(rule.name.starts_with(&format!("{}/", rule.family)), "{}", rule.name);
            assert!(find_rule(rule.name).is_some_and(|found| std::ptr::eq(found, rule)), "{}", rule.name);
        }
    }
}
