//! Decides which published versions can upgrade to the next release.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use olmship_base::diagnostic::{Finding, count, listed};
use olmship_olm::graph::{ANY_CHANNEL, Catalog, Edge, Entry, openshift_span};
use olmship_olm::hub::FACTS;
use olmship_olm::settings::Olm;
use olmship_olm::version::{OpenShift, Version};
use serde::Serialize;

use super::left_behind::LeftBehind;
use super::{History, UpgradePaths};
use crate::rules::graph::stops_catalogs;
use crate::rules::{v1_first_openshift, v1_refusals};

/// Which of the versions published in one hub can upgrade to the next release, on one kind of OLM.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub hub: String,
    pub olm: Olm,
    /// Whether the project's `olm` setting includes this kind of OLM.
    pub targeted: bool,
    /// The version of the next release.
    pub version: Version,
    /// How many other versions the hub has published. Each is counted in one of `reaching`, `stuck`, `unknown`,
    /// `elsewhere` and `never_installed`.
    pub published: usize,
    /// The published versions that can reach the release in each channel and catalog that has both.
    pub reaching: Vec<Version>,
    /// The published versions that cannot reach the release, each with the version at which its path ends.
    pub stuck: BTreeMap<Version, Version>,
    /// The rules whose errors keep the hub from building catalogs with the release. If there is one, no version counts
    /// as reaching the release.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub catalog_errors: BTreeSet<&'static str>,
    /// The OpenShift versions whose catalogs get the release.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub openshift: Vec<OpenShift>,
    /// The users whose channel or OpenShift version does not get the release.
    pub left_behind: LeftBehind,
    /// The versions that upgrade to the release in one step.
    pub direct: BTreeSet<Version>,
    /// The versions in `direct` whose upgrade was not checked, because the hub has no readable bundle for them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unchecked: BTreeSet<Version>,
    /// The published versions that cannot be read, and the versions whose path may pass through one of them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unknown: BTreeSet<Version>,
    /// How many published versions are only in other channels or catalogs, or newer than the release.
    pub elsewhere: usize,
    /// How many published versions are newer than the release.
    pub newer: usize,
    /// The reasons why this kind of OLM refuses to install the release. Empty if it accepts the release.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refusals: Vec<&'static str>,
    /// The first OpenShift version whose OLM installs the release, if the release also targets older ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_openshift: Option<OpenShift>,
    /// How many published versions this kind of OLM refuses, and so never installed.
    #[serde(skip_serializing_if = "is_zero")]
    pub never_installed: usize,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl Verdict {
    pub fn title(&self) -> String {
        format!("{}{}", self.hub, self.olm.suffix())
    }

    /// Returns None if the package has no next release, or its CSV or version cannot be read. `findings` are those about
    /// the release and the package's files.
    pub(crate) fn new(hub: &str, history: &History, findings: &[Finding]) -> Option<Self> {
        let History { package, olm, .. } = *history;
        let bundle = &package.bundles[history.next_release?];
        let csv = bundle.csv()?;
        let version = bundle.version()?;
        let joined = history.channels().map(|(_, channel, _)| channel);
        let joined: Vec<_> = joined
            .filter(|channel| channel.name != ANY_CHANNEL && history.next_release_in(channel).is_some())
            .collect();
        let has_users = |entry: &Entry| {
            joined.iter().any(|channel| channel.position(entry.name).is_some()) && history.has_users(entry)
        };
        let mut reaching = BTreeSet::new();
        let mut stuck = BTreeMap::new();
        let mut direct = BTreeSet::new();
        let mut unknown: BTreeSet<_> =
            history.unreadable_versions().filter(|other| **other < version).cloned().collect();
        for (catalog, channel, routes) in history.channels() {
            let Some(release) = history.next_release_in(channel) else { continue };
            let has_subscribers = history.has_subscribers(channel);
            // Upgrades from the release to newer versions do not matter here.
            let is_blocked = |edge: Edge| edge.from == release || history.is_broken(channel, edge);
            let paths = UpgradePaths::ending_before(history, channel, routes, is_blocked);
            for (position, entry) in channel.entries[..release].iter().enumerate().filter(|(_, entry)| has_users(entry))
            {
                if routes.next(position).is_some_and(|edge| edge.to == release) {
                    direct.insert(entry.version.clone());
                }
                let end = paths.end(position);
                if end >= release {
                    if has_subscribers && shares_catalog(history, catalog, entry) {
                        reaching.insert(entry.version.clone());
                    }
                } else if paths.blocked_upgrade(position).is_none() && history.is_below_gap(channel, end) {
                    unknown.insert(entry.version.clone());
                } else {
                    stuck.entry(entry.version.clone()).or_insert_with(|| channel.entries[end].version.clone());
                }
            }
            let stranded = history.stranded_in(catalog);
            let withdrawn = history.withdrawn_into(catalog, &paths).into_iter();
            for (entry, target) in withdrawn.filter(|(entry, _)| entry.version < version && history.has_users(entry)) {
                if target == Some(release) {
                    direct.insert(entry.version.clone());
                }
                let end = match target {
                    Some(to) if history.blocking_rules(entry, &channel.entries[to]).is_empty() => {
                        (paths.end(to) < release).then(|| &channel.entries[paths.end(to)].version)
                    }
                    // This channel offers the withdrawn version no upgrade, but another channel does, so it is not
                    // stuck.
                    None if !stranded.contains(entry.name) => continue,
                    _ => Some(&entry.version),
                };
                if let Some(end) = end {
                    stuck.entry(entry.version.clone()).or_insert_with(|| end.clone());
                } else {
                    reaching.insert(entry.version.clone());
                }
            }
        }
        // A waiver does not make opm accept a catalog, so waived errors count too.
        let catalog_errors: BTreeSet<_> =
            findings.iter().filter(|finding| stops_catalogs(history, finding)).map(|finding| finding.rule).collect();
        if !catalog_errors.is_empty() {
            unknown.append(&mut reaching);
        }
        unknown.retain(|version| !stuck.contains_key(version) && !reaching.contains(version));
        let is_unchecked = |other: &&Version| {
            package.bundle_of(other).is_none()
                || history.gaps.iter().any(|gap| gap.bundle.is_some() && gap.version.as_ref() == Some(other))
        };
        let unchecked = direct.iter().filter(is_unchecked).cloned().collect();
        let reaching: Vec<_> = reaching.into_iter().filter(|version| !stuck.contains_key(version)).collect();
        let mut others = package.published_versions();
        others.remove(&version);
        others.retain(|other| {
            reaching.binary_search(other).is_err() && !stuck.contains_key(other) && !unknown.contains(other)
        });
        let published = others.len() + reaching.len() + stuck.len() + unknown.len();
        let is_installed = |other: &Version| package.bundle_of(other).is_none_or(|bundle| history.installs(bundle));
        let never_installed = others.iter().filter(|other| !is_installed(other)).count();
        others.retain(is_installed);
        let elsewhere = others.len();
        let newer = others.range(&version..).count();
        let mut refusals = Vec::new();
        let mut first_openshift = None;
        let mut openshift = Vec::from_iter(history.offered_on(bundle));
        if olm == Olm::V1 {
            openshift.retain(|version| *version >= FACTS.olm_v1.since);
            refusals.extend(v1_refusals(bundle, csv).into_iter().map(|(_, reason)| reason));
            if joined.is_empty() {
                refusals.push("is in no catalog of an OpenShift that has OLM v1");
            }
            first_openshift = v1_first_openshift(bundle, csv);
        }
        let hub = hub.to_owned();
        Some(Self {
            hub,
            olm,
            targeted: history.is_targeted(),
            left_behind: LeftBehind::new(history, csv.name(), &version),
            published,
            version,
            reaching,
            stuck,
            catalog_errors,
            openshift,
            direct,
            unchecked,
            unknown,
            elsewhere,
            newer,
            refusals,
            first_openshift,
            never_installed,
        })
    }
}

/// Whether a real catalog has both the entry and the next release. The graph of a whole package also has versions whose
/// range of OpenShift versions ends before that of the release starts.
fn shares_catalog(history: &History, catalog: &Catalog, entry: &Entry) -> bool {
    let package = history.package;
    let bundles = package.bundle(entry.name).zip(history.next_release.map(|position| &package.bundles[position]));
    let Some((old, new)) = bundles.filter(|_| catalog.openshift.is_empty() && !package.openshift_catalogs.is_empty())
    else {
        return true;
    };
    let ranges = [old.openshift_range(), new.openshift_range()];
    let has_this_olm = |version: &&OpenShift| history.olm == Olm::Classic || **version >= FACTS.olm_v1.since;
    let mut served = package.openshift_catalogs.iter().filter(has_this_olm);
    served.any(|version| ranges.iter().all(|range| range.contains(*version)))
}

/// Formats a number with the verb that agrees with it.
fn with_verb(number: usize, singular: &str, plural: &str) -> String {
    format!("{number} {}", if number == 1 { singular } else { plural })
}

impl Verdict {
    fn headline(&self) -> String {
        let Self { version, published, .. } = self;
        let is_in_graph = !self.reaching.is_empty() || !self.stuck.is_empty() || !self.unknown.is_empty();
        let do_all_reach = self.reaching.len() == *published && self.left_behind.is_empty();
        let scope = if self.left_behind.openshift.is_empty() || self.openshift.is_empty() {
            String::new()
        } else {
            format!(" on OpenShift {}", openshift_span(&self.openshift))
        };
        match published {
            0 => format!("{version} is the first release"),
            _ if self.never_installed == *published => format!("{version} is the first release that it installs"),
            _ if !is_in_graph => format!("{version} is the first release in its channels"),
            1 if do_all_reach => format!("the 1 published version can reach {version}"),
            _ if do_all_reach => format!("all {published} published versions can reach {version}"),
            _ => format!(
                "{} of {} can reach {version}{scope}",
                self.reaching.len(),
                count(*published, "published version")
            ),
        }
    }

    /// One clause for each group of the published versions that are not in `reaching`.
    fn other_counts(&self) -> Vec<String> {
        let mut clauses = Vec::new();
        let mut add = |number: usize, singular: &str, plural: &str, rest: &str| {
            if number > 0 {
                clauses.push(format!("{} {rest}", with_verb(number, singular, plural)));
            }
        };
        let ends: BTreeSet<_> = self.stuck.values().collect();
        add(self.stuck.len(), "gets", "get", &format!("no further than {} (`olmship graph` shows why)", listed(ends)));
        let unknown = format!("unknown ({}), because the hub has files that cannot be read", listed(&self.unknown));
        add(self.unknown.len(), "is", "are", &unknown);
        add(self.elsewhere - self.newer, "is", "are", "not in its channels or catalogs");
        add(self.newer, "is", "are", "newer");
        if self.never_installed < self.published {
            add(self.never_installed, "was", "were", "never installable");
        }
        clauses
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { version, left_behind, .. } = self;
        if !self.catalog_errors.is_empty() {
            let rules = listed(&self.catalog_errors);
            return write!(
                f,
                "who can reach {version} is unknown, because the hub cannot build its catalogs ({rules})"
            );
        }
        if !self.refusals.is_empty() {
            return write!(f, "{version} cannot be installed: it {}", listed(&self.refusals));
        }
        if !self.targeted && (!self.stuck.is_empty() || !self.unknown.is_empty()) {
            // The title names only OLM v1.
            let (subject, olm) = if self.olm == Olm::Classic { ("classic OLM is ", "classic") } else { ("", "v1") };
            return write!(
                f,
                "{subject}not a target of this project, and some upgrades may fail; `--olm {olm}` shows which"
            );
        }
        let mut clauses = vec![self.headline()];
        clauses.extend(self.other_counts());
        let LeftBehind { openshift, on_openshift, channels, in_channels } = left_behind;
        if !openshift.is_empty() {
            let span = openshift_span(&Vec::from_iter(openshift.iter().copied()));
            clauses.push(format!("users of {} stay behind on OpenShift {span}", listed(on_openshift)));
        }
        if !channels.is_empty() {
            let noun = if channels.len() == 1 { "channel" } else { "channels" };
            clauses.push(format!("users of {} stay behind in {noun} {}", listed(in_channels), listed(channels)));
        }
        if !self.unchecked.is_empty() {
            let unchecked = listed(&self.unchecked);
            clauses.push(format!(
                "the hub has no readable bundle of {unchecked}, so only the graph is checked from there"
            ));
        }
        if let Some(first) = self.first_openshift {
            clauses.push(format!("its webhooks need OLM v1.6, or OpenShift {first}"));
        }
        f.write_str(&clauses.join("; "))
    }
}
