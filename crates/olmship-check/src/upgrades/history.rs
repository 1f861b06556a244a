//! Builds a package's upgrade graph, and runs the upgrade rules on every upgrade in it.

use std::collections::{BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};
use olmship_base::diagnostic::{Finding, Scope, Severity};
use olmship_olm::bundle::Bundle;
use olmship_olm::catalog::seen_by;
use olmship_olm::graph::{Catalog, Channel, Edge, Entry, Routes};
use olmship_olm::hub::{Gap, GapKind, Package};
use olmship_olm::profile::GraphMode;
use olmship_olm::settings::Olm;
use olmship_olm::version::{OpenShift, Version};
use rayon::prelude::*;

use crate::Checker;
use crate::rules::{BundlePair, check_upgrade};

/// An upgrade, as the positions of the old and the new bundle in `package.bundles`.
pub(super) type Upgrade = (usize, usize);

/// One finding about upgrades to one bundle, with the bundles that it affects as positions in `package.bundles`.
pub(super) struct UpgradeFault {
    pub finding: Finding,
    /// The bundles whose direct upgrade to `target` has the finding, oldest first.
    pub sources: Vec<usize>,
    /// For an error, the other bundles that it blocks because their upgrade path passes through one of `sources`.
    pub also_blocked: BTreeSet<usize>,
    pub target: usize,
}

/// A package's upgrade graph as one kind of OLM sees it, with the findings of the upgrade rules for each upgrade.
pub struct History<'a> {
    pub package: &'a Package,
    /// The kind of OLM, which decides both the upgrades that are taken and the rules that apply.
    pub olm: Olm,
    pub catalogs: Vec<Catalog<'a>>,
    /// The versions that no catalog offers any more, and that users may still run.
    pub withdrawn: Channel<'a>,
    /// The published versions whose files cannot be read in full.
    pub gaps: Vec<Gap<'a>>,
    /// The upgrade that OLM takes from each version, for each channel of each catalog, in the order of `catalogs`.
    routes: Vec<Routes>,
    /// The position of the next release in `package.bundles`. If set, only problems of that release are reported.
    pub next_release: Option<usize>,
    pub upgrade_findings: Vec<Finding>,
    /// For each bundle, the bundles that upgrade directly to it, or did so in the past.
    pub(super) sources: Vec<BTreeSet<usize>>,
    /// The failing upgrades, each with the rules that report an error which is not waived.
    pub(super) broken: HashMap<Upgrade, IndexSet<&'static str>>,
    checker: &'a Checker,
}

impl<'a> History<'a> {
    pub fn new(package: &'a Package, olm: Olm, checker: &'a Checker) -> Self {
        Self::of_catalogs(package, package.catalogs(), olm, checker)
    }

    /// Builds the graph from the given catalogs instead of those that the package has now.
    pub fn of_catalogs(package: &'a Package, catalogs: Vec<Catalog<'a>>, olm: Olm, checker: &'a Checker) -> Self {
        let withdrawn = super::withdrawn::withdrawn_entries(package, &catalogs);
        let catalogs = seen_by(olm, catalogs);
        let next_release = package.bundles.iter().position(|bundle| bundle.is_next_release);
        let sources = vec![BTreeSet::new(); package.bundles.len()];
        let mut routes = Vec::new();
        for catalog in &catalogs {
            routes.extend(catalog.channels.iter().map(|channel| Routes::of(olm, catalog, channel)));
        }
        let mut history = Self {
            package,
            olm,
            catalogs,
            withdrawn,
            gaps: package.gaps(),
            routes,
            next_release,
            upgrade_findings: Vec::new(),
            sources,
            broken: HashMap::new(),
            checker,
        };
        let upgrades: BTreeSet<Upgrade> = history
            .channels()
            .flat_map(|(_, channel, routes)| {
                routes.ever_taken(channel).into_iter().filter_map(|edge| history.upgrade(channel, edge))
            })
            .chain(history.catalogs.iter().flat_map(|catalog| history.channel_switches(catalog)))
            .chain(history.upgrades_of_withdrawn())
            .collect();
        for (from, to) in &upgrades {
            history.sources[*to].insert(*from);
        }
        // To save time, if the project does not require OLM v1, OLM v1's rules run only on upgrades to the package's
        // newest version.
        let is_wanted = |to: usize| {
            checker.requires(olm) || olm == Olm::Classic || next_release.is_some() || to + 1 == package.bundles.len()
        };
        let findings_by_upgrade = upgrades
            .into_par_iter()
            .filter(|(from, to)| is_wanted(*to) && history.installs(&package.bundles[*from]))
            .map(|(from, to)| ((from, to), history.check_direct_upgrade(from, &package.bundles[to])))
            .collect();
        let faults = history.merge_into_faults(findings_by_upgrade);
        for fault in &faults {
            if fault.finding.is_blocking() {
                for from in &fault.sources {
                    history.broken.entry((*from, fault.target)).or_default().insert(fault.finding.rule);
                }
            }
        }
        history.upgrade_findings = match next_release {
            None => faults.into_iter().map(|fault| fault.finding).collect(),
            Some(release) => history.findings_of_release(release, &faults),
        };
        history
    }

    /// Returns every channel of every catalog, with the upgrade that OLM takes from each of the channel's versions.
    pub fn channels(&self) -> impl Iterator<Item = (&Catalog<'a>, &Channel<'a>, &Routes)> {
        let channels =
            self.catalogs.iter().flat_map(|catalog| catalog.channels.iter().map(move |channel| (catalog, channel)));
        channels.zip(&self.routes).map(|((catalog, channel), routes)| (catalog, channel, routes))
    }

    /// Whether the operator must work on this kind of OLM.
    pub fn is_targeted(&self) -> bool {
        self.checker.requires(self.olm)
    }

    /// Whether this kind of OLM accepts the bundle.
    pub fn installs(&self, bundle: &Bundle) -> bool {
        crate::installs(self.olm, bundle)
    }

    /// Whether this kind of OLM can have installed the entry. An entry whose bundle is not available is assumed to be
    /// installed somewhere.
    pub fn has_users(&self, entry: &Entry) -> bool {
        self.package.bundle(entry.name).is_none_or(|bundle| self.installs(bundle))
    }

    /// Whether findings about the bundle at this position are reported: only the next release if there is one, else all.
    pub fn is_reported(&self, bundle: usize) -> bool {
        self.next_release.is_none_or(|release| release == bundle)
    }

    /// Whether the channel existed before the next release, so that users can have subscribed to it.
    pub fn has_subscribers(&self, channel: &Channel) -> bool {
        if self.package.mode() == GraphMode::Catalog {
            return channel.entries.len() > 1;
        }
        // A new channel inherits the versions that its first release replaces, but nobody has subscribed to it yet.
        let mut published = self.package.bundles.iter().filter(|bundle| !bundle.is_next_release);
        published.any(|bundle| bundle.channels().any(|name| name == channel.name))
    }

    /// Returns the position of the next release in the channel. None if there is no next release or it is not in the channel.
    pub fn next_release_in(&self, channel: &Channel) -> Option<usize> {
        channel.position(self.package.bundles[self.next_release?].csv()?.name())
    }

    /// Returns the versions that upgrade directly to the next release, and the versions that it upgrades directly to.
    pub fn neighbours_of_release(&self) -> BTreeSet<Version> {
        let mut neighbours = BTreeSet::new();
        neighbours.extend(self.versions(self.next_release.iter().flat_map(|release| &self.sources[*release]).copied()));
        for (_, channel, routes) in self.channels() {
            let Some(release) = self.next_release_in(channel) else { continue };
            let edges =
                routes.ever_taken(channel).into_iter().filter(|edge| edge.from == release || edge.to == release);
            let others = edges.map(|edge| if edge.to == release { edge.from } else { edge.to });
            neighbours.extend(others.map(|other| channel.entries[other].version.clone()));
        }
        neighbours
    }

    /// Returns the published versions that are missing from the graph because their files cannot be read.
    pub fn unreadable_versions(&self) -> impl Iterator<Item = &Version> {
        self.gaps.iter().filter(|gap| gap.kind == GapKind::Position).filter_map(|gap| gap.version.as_ref())
    }

    /// Whether an unreadable version lies between this entry and the newest one. The entry may then look like a
    /// dead end although it has a successor.
    pub fn is_below_gap(&self, channel: &Channel, position: usize) -> bool {
        let [entry, .., newest] = &channel.entries[position..] else { return false };
        self.next_release.is_some()
            && self.package.mode() == GraphMode::Replaces
            && self.unreadable_versions().any(|version| entry.version < *version && *version < newest.version)
    }

    /// Maps a channel's edge to the package's bundles. None if either bundle is not in the package's folder.
    fn upgrade(&self, channel: &Channel, edge: Edge) -> Option<Upgrade> {
        self.package.position(channel.entries[edge.from].name).zip(self.package.position(channel.entries[edge.to].name))
    }

    /// Returns the upgrades of users who are on the head of one channel and move their Subscription to another.
    fn channel_switches(&self, catalog: &Catalog) -> Vec<Upgrade> {
        let mut upgrades = Vec::new();
        for head in catalog.channels.iter().filter_map(|channel| channel.entries.get(channel.head()?)) {
            for other in catalog.channels.iter().filter(|other| other.position(head.name).is_none()) {
                let mut offers =
                    other.entries.iter().filter(|entry| entry.version > head.version && entry.upgrades(head));
                // `offers` are the other channel's entries that upgrade `head`. The oldest is the first upgrade that
                // users who switched ever got, and the newest is the one that OLM takes today.
                for offer in [offers.next(), offers.next_back()].into_iter().flatten() {
                    upgrades.extend(self.package.position(head.name).zip(self.package.position(offer.name)));
                }
            }
        }
        upgrades
    }

    /// Whether an upgrade of the graph fails.
    pub fn is_broken(&self, channel: &Channel, edge: Edge) -> bool {
        self.upgrade(channel, edge).is_some_and(|upgrade| self.broken.contains_key(&upgrade))
    }

    /// The OpenShift versions whose catalogs offer a bundle.
    pub fn offered_on(&self, bundle: &Bundle) -> BTreeSet<OpenShift> {
        if self.package.mode() != GraphMode::Catalog {
            let range = bundle.openshift_range();
            return self
                .package
                .openshift_catalogs
                .iter()
                .copied()
                .filter(|version| range.contains(*version))
                .collect();
        }
        let offering =
            self.catalogs.iter().filter(|catalog| bundle.csv().is_some_and(|csv| catalog.offers(csv.name())));
        offering.flat_map(|catalog| catalog.openshift.iter().copied()).collect()
    }

    /// Returns the rules whose errors make an upgrade of the graph fail.
    pub fn broken_by(&self, channel: &Channel, edge: Edge) -> Vec<&'static str> {
        let rules = self.upgrade(channel, edge).and_then(|upgrade| self.broken.get(&upgrade));
        rules.into_iter().flatten().copied().collect()
    }

    /// Runs the upgrade rules on a direct upgrade from the bundle at position `from` to `new`.
    pub(super) fn check_direct_upgrade(&self, from: usize, new: &Bundle) -> Vec<Finding> {
        let lineage = || {
            reachable(&[from], |at| self.sources[at].iter().rev().copied())
                .into_iter()
                .map(|at| &self.package.bundles[at])
                .collect()
        };
        check_upgrade(&BundlePair { old: &self.package.bundles[from], new, lineage: &lineage }, self.olm)
    }

    /// Returns the rules whose errors would block a direct upgrade from the bundle at position `from` to `new`.
    /// The graph need not have that edge.
    pub fn blocking_rules_from(&self, from: usize, new: &Bundle) -> Vec<&'static str> {
        let mut rules = IndexSet::new();
        for mut finding in self.check_direct_upgrade(from, new) {
            if let Some(to) = new.version() {
                finding.message.scope = Scope::Upgrade { from: self.versions([from]), to, also_blocks: Vec::new() };
            }
            self.checker.waive(&mut finding);
            if finding.is_blocking() {
                rules.insert(finding.rule);
            }
        }
        rules.into_iter().collect()
    }

    /// Returns the rules whose errors would block a direct upgrade between two entries. The list is empty if
    /// either bundle is not in the package's folder, because the upgrade then cannot be checked.
    pub fn blocking_rules(&self, from: &Entry, to: &Entry) -> Vec<&'static str> {
        let bundles = self.package.position(from.name).zip(self.package.bundle(to.name));
        bundles.map(|(from, to)| self.blocking_rules_from(from, to)).unwrap_or_default()
    }

    fn versions(&self, positions: impl IntoIterator<Item = usize>) -> Vec<Version> {
        positions.into_iter().filter_map(|position| self.package.bundles[position].version()).collect()
    }

    /// Merges equal findings about upgrades to the same bundle into one that names every affected version.
    /// Waivers are applied after that, because they match the complete message.
    fn merge_into_faults(&self, findings_by_upgrade: Vec<(Upgrade, Vec<Finding>)>) -> Vec<UpgradeFault> {
        let mut faults: IndexMap<_, UpgradeFault> = IndexMap::new();
        for ((from, target), findings) in findings_by_upgrade {
            for finding in findings {
                let related = finding.related.clone();
                let key = (target, finding.rule, finding.subject.clone(), finding.message.clone());
                let fault = faults.entry(key).or_insert(UpgradeFault {
                    finding,
                    sources: Vec::new(),
                    also_blocked: BTreeSet::new(),
                    target,
                });
                // The bundles that are upgraded from come oldest first, so the related location ends up pointing into
                // the newest of them, which is the most useful.
                fault.finding.related = related;
                fault.sources.push(from);
            }
        }
        let mut faults: Vec<UpgradeFault> = faults.into_values().collect();
        faults.sort_by_key(|fault| fault.target);
        let current_sources = self.current_sources();
        for UpgradeFault { finding, sources, also_blocked, target } in &mut faults {
            if finding.severity == Severity::Error {
                also_blocked.extend(reachable(sources, |at| current_sources[at].iter().copied()));
                also_blocked.retain(|at| !sources.contains(at));
            }
            if let Some(to) = self.package.bundles[*target].version() {
                finding.message.scope = Scope::Upgrade {
                    from: self.versions(sources.clone()),
                    to,
                    also_blocks: self.versions(also_blocked.clone()),
                };
            }
            self.checker.waive(finding);
        }
        faults
    }

    /// For each bundle, returns the bundles that OLM upgrades directly to it today.
    fn current_sources(&self) -> Vec<BTreeSet<usize>> {
        let mut sources = vec![BTreeSet::new(); self.package.bundles.len()];
        for (_, channel, routes) in self.channels() {
            for (from, to) in routes.taken().filter_map(|edge| self.upgrade(channel, edge)) {
                sources[to].insert(from);
            }
        }
        sources
    }
}

/// Returns `start` and every position that can be reached from it, in breadth-first order.
pub(super) fn reachable<I: Iterator<Item = usize>>(
    start: &[usize],
    neighbours: impl Fn(usize) -> I,
) -> IndexSet<usize> {
    let mut found: IndexSet<usize> = start.iter().copied().collect();
    let mut visited = 0;
    while let Some(&at) = found.get_index(visited) {
        found.extend(neighbours(at));
        visited += 1;
    }
    found
}
