//! Rules about the structure of a package's upgrade graph.

mod edges;
mod icon;
mod identity;
mod lost_content;
mod openshift;
mod prerelease;
mod refusals;
mod shape;
mod unreadable;
mod withdrawn;

use std::collections::BTreeSet;

pub use edges::check_own_range;
pub use identity::check_package_name;
use indexmap::{IndexMap, IndexSet};
pub use lost_content::CATALOG_CONTENT_LOST;
use olmship_base::diagnostic::{Finding, Scope};
use olmship_olm::graph::openshift_span;
use olmship_olm::version::OpenShift;
pub use openshift::NEWER_OPENSHIFT_LEFT;
pub use prerelease::{PRERELEASE_AMONG_RELEASES, is_unexpected_prerelease};
pub use refusals::stops_catalogs;
pub use shape::STRANDED_VERSION;
pub use unreadable::UNREADABLE_HUB_FILE;

use crate::{Findings, History, Release, Rule};

pub static RULES: &[&[&Rule]] = &[
    shape::RULES,
    edges::RULES,
    openshift::RULES,
    prerelease::RULES,
    identity::RULES,
    withdrawn::RULES,
    unreadable::RULES,
    refusals::RULES,
    icon::RULES,
    lost_content::RULES,
];

/// The channels and catalogs in which one finding occurs. The finding is reported once, and lists them all.
#[derive(Default)]
struct Occurrences {
    channels: IndexSet<String>,
    openshift: BTreeSet<OpenShift>,
    /// Whether the finding also occurs in the graph of the whole package, regardless of OpenShift version.
    in_whole_package: bool,
}

/// Adds the package's unreadable files, and the templates and catalogs that opm refuses, to its `findings` so far.
pub fn check_files(history: &History, findings: &mut Vec<Finding>) {
    let mut report = Findings::default();
    // Without a next release every bundle is checked, so the `bundle/` rules already report its unreadable files.
    let gaps = history.gaps.iter().filter(|gap| history.next_release.is_some() || gap.bundle.is_none());
    unreadable::check_gaps(history, gaps, &mut report);
    unreadable::check_package_files(history, findings, &mut report);
    icon::check(history, &mut report);
    openshift::check_newest_versions(history, &mut report);
    findings.extend(report.0);
    refusals::check(history, findings);
}

pub fn check_readable(history: &History, report: &mut Findings) {
    unreadable::check_gaps(history, history.gaps.iter(), report);
    unreadable::check_package_files(history, &[], report);
}

/// Runs the graph rules that need the next release's config.
pub fn check_release(release: &Release, history: &History, report: &mut Findings) {
    identity::check_channels(release, history, report);
    openshift::check(release, history, report);
    prerelease::check(release, history, report);
    withdrawn::check_release(release, history, report);
}

pub fn check(history: &History, report: &mut Findings) {
    withdrawn::check_still_offered(history, report);
    edges::check_bundles(history, report);
    edges::check_next_release(history, report);
    let mut joined: IndexMap<_, (Finding, Occurrences)> = IndexMap::new();
    for (catalog, channel, routes) in history.channels() {
        let mut found = Findings::default();
        shape::check(history, catalog, channel, routes, &mut found);
        edges::check_channel(history, channel, &mut found);
        for finding in found.0 {
            let (_, seen) = joined
                .entry((finding.rule, finding.severity, finding.location.clone()))
                .or_insert((finding, Occurrences::default()));
            seen.channels.insert(channel.name.clone());
            seen.openshift.extend(&catalog.openshift);
            seen.in_whole_package |= catalog.openshift.is_empty();
        }
    }
    for (mut finding, seen) in joined.into_values() {
        let versions: Vec<_> = seen.openshift.into_iter().collect();
        let openshift = (!seen.in_whole_package).then(|| openshift_span(&versions));
        finding.message.scope = Scope::Channels { names: seen.channels.into_iter().collect(), openshift };
        report.0.push(finding);
    }
}
