//! Checks on which OpenShift versions a release is offered.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use olmship_base::diagnostic::Severity;
use olmship_olm::bundle::{Bundle, OPENSHIFT_VERSIONS};
use olmship_olm::graph::openshift_span;
use olmship_olm::profile::GraphMode;

use crate::rule::rules;
use crate::rules::install::{UNSUPPORTED_OPENSHIFT, unsupported_on};
use crate::{Findings, History, Release};

rules! {
    family: Graph;

    /// A release is not offered on the newest OpenShift versions that got the release before it, and no later release
    /// is. Users of those clusters get no update and no notice.
    pub NEWER_OPENSHIFT_LEFT: Warning "graph/newer-openshift-left", "leave the range of OpenShift versions open, as in v4.16, and add the release to the templates of those versions";
}

pub fn check_newest_versions(history: &History, report: &mut Findings) {
    let bundles = &history.package.bundles;
    let offered = bundles.iter().enumerate().map(|(position, bundle)| (position, history.offered_on(bundle)));
    let offered: Vec<_> = offered.filter(|(_, versions)| !versions.is_empty()).collect();
    let mut newest_served = None;
    for ((_, before), (position, versions)) in offered.iter().zip(offered.iter().skip(1)).rev() {
        newest_served = newest_served.max(versions.last());
        let left: Vec<_> = before.iter().filter(|version| Some(*version) > newest_served).copied().collect();
        let bundle = &bundles[*position];
        let Some(csv) = bundle.csv().filter(|_| !left.is_empty() && history.is_reported(*position)) else { continue };
        let version = csv.spec().get("version");
        let range = bundle.annotation(OPENSHIFT_VERSIONS).filter(|range| range.is_set());
        let range = range.filter(|_| history.package.mode() != GraphMode::Catalog);
        let message = format!(
            "{} is not offered on OpenShift {}, unlike the release before it: users there do not get it",
            version.text(),
            openshift_span(&left)
        );
        report.add(&NEWER_OPENSHIFT_LEFT, range.unwrap_or(version), message);
    }
}

/// Checks that the next release supports every OpenShift version whose file-based catalog would offer it.
///
/// A template is rendered into all catalogs that `ci.yaml` maps it to, regardless of the bundle's OpenShift range.
pub fn check(release: &Release, history: &History, report: &mut Findings) {
    let version = &release.config.version;
    let Some(csv) = release.bundle.csv().filter(|_| history.package.mode() == GraphMode::Catalog) else { return };
    let mut causes: IndexMap<_, (bool, BTreeSet<_>)> = IndexMap::new();
    for catalog in history.catalogs.iter().filter(|catalog| catalog.offers(csv.name())) {
        let previous = catalog.entries().filter(|entry| entry.version < *version).max_by_key(|entry| &entry.version);
        let previous: Option<&Bundle> = previous.and_then(|entry| history.package.bundle(entry.name));
        for &openshift in &catalog.openshift {
            let Some((reason, location)) = unsupported_on(release.bundle, openshift) else { continue };
            // If the previous version did not support this OpenShift version either, the release makes nothing worse.
            let is_new = previous.is_none_or(|previous| unsupported_on(previous, openshift).is_none());
            let (is_any_new, versions) = causes.entry((reason, location)).or_default();
            *is_any_new |= is_new;
            versions.insert(openshift);
        }
    }
    for ((reason, location), (is_new, versions)) in causes {
        let span = openshift_span(&versions.into_iter().collect::<Vec<_>>());
        report
            .add_at(&UNSUPPORTED_OPENSHIFT, location, format!("{version} would be offered on OpenShift {span}, but {reason}"))
            .severity(if is_new { Severity::Error } else { Severity::Warning })
            .help("in the hub's ci.yaml, map those OpenShift versions to a copy of the template, and leave them out of `openshiftVersions`");
    }
}
