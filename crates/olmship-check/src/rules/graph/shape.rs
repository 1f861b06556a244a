//! Rules about the shape of one channel: cycles, several heads, and versions without a path to the head.

use std::collections::BTreeMap;

use olmship_base::diagnostic::{Severity, listed};
use olmship_base::names::is_dns_subdomain;
use olmship_olm::catalog::validate;
use olmship_olm::graph::{Catalog, Channel, Routes};
use olmship_olm::profile::{GraphMode, PipelineCheck};
use olmship_olm::settings::Olm;

use super::refusals::rule_of_edges;
use crate::rule::rules;
use crate::{Findings, History};

rules! {
    family: Graph;

    /// Some versions have no upgrade path to the head of their channel. Usually a later release skips the only version
    /// that they could upgrade to, and OLM never offers a skipped version. `olmship catalog` reports this for each
    /// version that loses its upgrade path through the change. For a published file-based catalog that opm accepts, this
    /// is a warning.
    pub STRANDED_VERSION: Error "graph/stranded-version", "cover these versions with `skipRange` in the next release; `olmship graph --rescue` computes the range",
        only_on: Olm::Classic;
    /// A bundle is not the head of its channel, and nothing in the channel upgrades it. The OpenShift hub rejects every
    /// later release in that channel until one provides an upgrade from the bundle. In a file-based catalog, `opm
    /// validate` refuses each entry that is neither skipped nor on the head's `replaces` chain.
    pub DANGLING_BUNDLE: Error "graph/dangling-bundle", "name the bundle in the next release's `replaces` or `skips`, or cover it with `skipRange`";
    /// A channel has more than one head, that is, more than one entry that no other entry replaces or skips.
    /// `skipRange` does not count. `opm validate` rejects such a catalog. Without file-based catalogs, this is only a
    /// warning if skip ranges cover the lower heads, which then drop out of the catalog.
    pub MULTIPLE_HEADS: Error "graph/multiple-heads", "have the newest version replace or skip the other heads";
    /// The `replaces` and `skips` edges form a cycle, or a version replaces itself. In a file-based catalog, this is
    /// only a warning if opm accepts the cycle, because its versions are skipped.
    pub CYCLE: Error "graph/cycle", "let each version replace only a lower one";
    /// A channel's name contains capitals or underscores, so an OLM v1 ClusterExtension cannot select it. Users must
    /// omit `channels`, and then get upgrades from every channel. This is only a note unless the `olm` setting includes
    /// `v1`.
    CHANNEL_REFUSED_BY_OLM_V1: Warning "graph/channel-refused-by-olm-v1", "also offer the release in a channel whose name has only lower-case letters, digits, dots and dashes",
        only_on: Olm::V1;
}

pub fn check(history: &History, catalog: &Catalog, channel: &Channel, routes: &Routes, report: &mut Findings) {
    let version = |position: usize| &channel.entries[position].version;
    let node = |position: usize| channel.entries[position].node;
    let is_file_based = history.package.mode() == GraphMode::Catalog;
    let release = history.next_release_in(channel);
    let is_reported = release.is_some() || history.next_release.is_none();
    if is_file_based && let Err(refusal) = validate::channel(channel) {
        if let Some(rule) = rule_of_edges(refusal.kind).filter(|_| is_reported) {
            report.add_at(rule, refusal.location, refusal.reason);
        }
        return;
    }
    if let Some(ring) = channel.cycle() {
        let finding = report.add(&CYCLE, node(ring[0]).get("replaces"), channel.describe_cycle(&ring));
        finding.severity(if is_file_based { Severity::Warning } else { Severity::Error });
        return;
    }
    let Some(head) = channel.head().filter(|_| is_reported) else { return };
    report.require(is_dns_subdomain(&channel.name), &CHANNEL_REFUSED_BY_OLM_V1, node(head), || {
        "a ClusterExtension cannot name the channel".to_owned()
    });
    let hub_judges_all = history.package.profile.runs(PipelineCheck::WholeChannel);
    let is_new = |position: usize| release.is_none_or(|release| position == release || position + 1 == release);
    // An OpenShift version's catalog may lack an edge that the whole package has. `graph/replaces-missing` reports
    // that.
    let is_whole = is_file_based || catalog.openshift.is_empty();

    let mut other_heads = channel.heads.clone();
    other_heads.retain(|other| *other != head && !history.is_below_gap(channel, *other));
    if is_whole && other_heads.iter().any(|other| is_new(*other)) {
        let finding = report.add(
            &MULTIPLE_HEADS,
            node(head).get("replaces"),
            format!("there is more than one head: {}", listed(channel.heads.iter().map(|head| version(*head)))),
        );
        if other_heads.iter().all(|other| channel.has_successor(*other)) {
            finding.severity(Severity::Warning);
        }
    }
    let mut stuck: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (from, end) in routes.ends(|_| false).into_iter().enumerate() {
        if end != head && !history.is_below_gap(channel, end) {
            stuck.entry(end).or_default().push(from);
        }
    }
    let (dangling, stranded): (Vec<usize>, Vec<usize>) = stuck.keys().partition(|end| !channel.has_successor(**end));
    for end in dangling.into_iter().filter(|end| is_whole && (hub_judges_all || is_new(*end))) {
        report.add(
            &DANGLING_BUNDLE,
            node(end).get("version").or(node(end).get("name")),
            format!("nothing upgrades {}, although the head is {}", version(end), version(head)),
        );
    }
    // Group the versions that have no path to the head by the skipped version that their path would have to pass
    // through, so that each cause is one finding.
    let mut by_cause: BTreeMap<Option<usize>, Vec<usize>> = BTreeMap::new();
    let replacer: BTreeMap<usize, usize> =
        (0..channel.entries.len()).filter_map(|to| Some((channel.replaced(to)?, to))).collect();
    for end in stranded {
        by_cause
            .entry(replacer.get(&end).copied().filter(|next| channel.skipped_by(*next).is_some()))
            .or_default()
            .extend(&stuck[&end]);
    }
    let severity = if is_file_based && release.is_none() { Severity::Warning } else { Severity::Error };
    for (skipped, mut versions) in by_cause {
        versions.sort_unstable();
        let skipper = skipped.and_then(|skipped| channel.skipped_by(skipped));
        let stranded =
            format!("{} cannot reach {}", listed(versions.iter().map(|position| version(*position))), version(head));
        match skipped.zip(skipper) {
            Some((skipped, skipper)) if release.is_none_or(|release| release == skipper) => {
                let finding = report.add(
                    &STRANDED_VERSION,
                    node(skipper).get("skips"),
                    format!(
                        "{stranded}: their way leads through {}, which {} skips",
                        version(skipped),
                        version(skipper)
                    ),
                );
                finding
                    .severity(severity)
                    .related(node(skipped).get("replaces").location(), "the only edge out, which OLM no longer offers");
            }
            None if is_whole && release.is_none_or(|release| versions.iter().any(|stuck| stuck + 2 >= release)) => {
                let last = versions[versions.len() - 1];
                report
                    .add(
                        &STRANDED_VERSION,
                        node(last).get("version").or(node(last).get("name")),
                        format!("{stranded}: no version on the head's chain of `replaces` leads on from them"),
                    )
                    .severity(severity);
            }
            _ => {}
        }
    }
}
