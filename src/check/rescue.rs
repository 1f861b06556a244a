//! The edges that lead the most users around a bad version, for the next release.

use rayon::prelude::*;
use serde::Serialize;

use super::{Checker, History};
use crate::config::Olm;
use crate::graph::{Channel, Edge, Entry, Routes};
use crate::hub::{GraphMode, Package};
use crate::version::{self, Part, Version};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rescue {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hub: Option<String>,
    pub channel: String,
    pub bad: Version,
    /// The release that would carry the edges.
    pub release: Version,
    pub replaces: Option<Version>,
    pub skips: Vec<Version>,
    pub skip_range: Option<String>,
    /// The versions that then reach the release without installing the bad one.
    pub rescued: Vec<Version>,
    pub manual: Vec<ManualStep>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ManualStep {
    pub version: Version,
    /// What fails on a direct upgrade from this version.
    pub rules: Vec<&'static str>,
    pub step: &'static str,
}

/// One plan for each channel that holds the bad version. Without a next release in `package`, the
/// plan is for a patch release with the content of the newest good version.
pub fn rescue(package: &Package, hub: Option<&str>, bad: &Version, checker: &Checker) -> Vec<Rescue> {
    let history = History::new(package, Olm::Classic, checker);
    let mut names = std::collections::HashSet::new();
    let holding = history
        .channels()
        .map(|(_, channel, _)| channel)
        .filter(|channel| channel.find(bad).is_some() && names.insert(&channel.name));
    holding.filter_map(|channel| plan(&history, channel, hub, bad)).collect()
}

fn plan(history: &History, with_release: &Channel, hub: Option<&str>, bad: &Version) -> Option<Rescue> {
    let package = history.package;
    let prepared = history.next_release.map(|position| &package.bundles[position]);
    let published = with_release
        .entries
        .iter()
        .filter(|entry| prepared.is_none_or(|release| release.version().as_ref() != Some(&entry.version)));
    let channel = Channel::new(&with_release.name, published.cloned().collect());
    let (bad_at, head) = (channel.find(bad)?, channel.head()?);
    let base = if head == bad_at { channel.replaced(head).or(head.checked_sub(1))? } else { head };
    let target = prepared.or(package.bundle(channel.entries[base].name))?;
    let release = prepared.and_then(|release| release.version()).unwrap_or_else(|| {
        version::increment(&channel.entries.last().map_or(bad.clone(), |entry| entry.version.clone()), Part::Patch)
    });

    let obstacles: Vec<Vec<&str>> = channel
        .entries
        .par_iter()
        .map(|entry| package.position(entry.name).map(|from| history.would_stop(from, target)).unwrap_or_default())
        .collect();
    let is_unsafe = |channel: &Channel, edge: Edge| {
        edge.to == bad_at
            || obstacles
                .get(edge.to)
                .map_or(!obstacles[edge.from].is_empty(), |_| !history.broken_by(channel, edge).is_empty())
    };
    let ends = Routes::classic(&channel).ends(|edge| is_unsafe(&channel, edge));
    // A range helps only where the jump works, and is needed only where today's path does not.
    let in_range: Vec<bool> = (0..channel.entries.len())
        .map(|at| obstacles[at].is_empty() && (ends[at] != base || !obstacles[base].is_empty()) && at != base)
        .collect();
    let skip_range = range_over(&channel.entries, &in_range, &release);
    let states_edges = !matches!(package.mode(), GraphMode::Semver | GraphMode::SemverSkipPatch);
    let (replaced, skips) = if states_edges { (base, vec![channel.entries[bad_at].name]) } else { (head, Vec::new()) };

    let entry = Entry {
        replaces: Some(channel.entries[replaced].name),
        skips,
        skip_range: skip_range.as_deref(),
        ..Entry::unlinked("", release.clone(), channel.entries[base].node)
    };
    let after = Channel::new(&channel.name, channel.entries.iter().cloned().chain([entry]).collect());
    let ends = Routes::classic(&after).ends(|edge| is_unsafe(&after, edge));
    let (rescued, stuck): (Vec<usize>, Vec<usize>) =
        (0..channel.entries.len()).partition(|at| ends[*at] == channel.entries.len());
    let version = |at: usize| channel.entries[at].version.clone();
    Some(Rescue {
        hub: hub.map(str::to_owned),
        channel: channel.name.clone(),
        bad: bad.clone(),
        release,
        replaces: states_edges.then(|| version(base)),
        skips: states_edges.then(|| bad.clone()).into_iter().collect(),
        skip_range: skip_range.clone(),
        rescued: rescued.into_iter().map(version).collect(),
        manual: stuck
            .into_iter()
            .map(|at| ManualStep {
                version: version(at),
                rules: obstacles[at].clone(),
                step: manual_step(&obstacles[at]),
            })
            .collect(),
    })
}

/// A range that holds exactly the chosen entries.
pub(super) fn range_over(entries: &[Entry], chosen: &[bool], release: &Version) -> Option<String> {
    let mut start = 0;
    let mut alternatives = Vec::new();
    for run in chosen.chunk_by(|a, b| a == b) {
        let end = start + run.len();
        alternatives.extend(run[0].then(|| {
            format!(">={} <{}", entries[start].version, entries.get(end).map_or(release, |entry| &entry.version))
        }));
        start = end;
    }
    (!alternatives.is_empty()).then(|| alternatives.join(" || "))
}

pub(super) fn manual_step(rules: &[&str]) -> &'static str {
    match rules {
        ["upgrade/selector-changed"] => {
            "delete the Subscription and the CSV, which removes the old Deployment, and subscribe again; or rename the Deployment in the next release, and plan again"
        }
        ["upgrade/stored-version-dropped"] => {
            "migrate the resources, take the version out of the CRD's status.storedVersions, and subscribe again"
        }
        _ => {
            "delete the Subscription and the CSV, resolve what the rules name, and subscribe again; CRDs and their resources stay"
        }
    }
}
