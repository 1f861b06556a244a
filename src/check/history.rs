//! A package's graph, with every upgrade in it judged.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::Checker;
use super::rules::{BundlePair, check_upgrade};
use crate::bundle::Bundle;
use crate::diagnostic::{Finding, Severity, count, listed};
use crate::graph::{Catalog, Channel, ChannelView, Edge, EdgeView, GraphView, Reachability, Routes, VersionView};
use crate::hub::Package;

/// An upgrade, by the positions of its two bundles in the package.
type Upgrade = (usize, usize);

pub struct History<'a> {
    pub package: &'a Package,
    pub catalogs: Vec<Catalog<'a>>,
    /// One for each channel of each catalog.
    routes: Vec<Routes>,
    /// The position of the release being prepared. With one, only what it brings is reported.
    pub next_release: Option<usize>,
    pub upgrade_findings: Vec<Finding>,
    /// For each bundle, those that upgrade to it.
    sources: Vec<BTreeSet<usize>>,
    /// The rules whose errors stop an upgrade.
    broken: HashMap<Upgrade, Vec<&'static str>>,
    checker: Checker<'a>,
}

impl<'a> History<'a> {
    pub fn new(package: &'a Package, checker: Checker<'a>) -> Self {
        let next_release = package.bundles.iter().position(|bundle| bundle.is_next_release);
        let sources = vec![BTreeSet::new(); package.bundles.len()];
        let catalogs = package.catalogs();
        let routes = catalogs.iter().flat_map(|catalog| &catalog.channels).map(Routes::classic).collect();
        let mut history = Self {
            package,
            catalogs,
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
            .chain(history.catalogs.iter().flat_map(|catalog| history.switches(catalog)))
            .collect();
        upgrades.iter().for_each(|(from, to)| _ = history.sources[*to].insert(*from));
        let judged: Vec<(Upgrade, Vec<Finding>)> = upgrades
            .into_par_iter()
            .map(|(from, to)| ((from, to), history.judge(from, &package.bundles[to])))
            .collect();
        history.broken = judged
            .iter()
            .map(|(upgrade, findings)| (*upgrade, history.stopping(findings)))
            .filter(|(_, rules)| !rules.is_empty())
            .collect();
        history.upgrade_findings = history.joined(judged);
        history
    }

    pub fn channels(&self) -> impl Iterator<Item = (&Catalog<'a>, &Channel<'a>, &Routes)> {
        let channels =
            self.catalogs.iter().flat_map(|catalog| catalog.channels.iter().map(move |channel| (catalog, channel)));
        channels.zip(&self.routes).map(|((catalog, channel), routes)| (catalog, channel, routes))
    }

    pub fn is_judged(&self, bundle: usize) -> bool {
        self.next_release.is_none_or(|release| release == bundle)
    }

    pub fn next_release_in(&self, channel: &Channel) -> Option<usize> {
        channel.position(self.package.bundles[self.next_release?].csv()?.name())
    }

    /// None when a catalog names a bundle that the package's folder lacks.
    fn upgrade(&self, channel: &Channel, edge: Edge) -> Option<Upgrade> {
        self.package.position(channel.entries[edge.from].name).zip(self.package.position(channel.entries[edge.to].name))
    }

    /// The upgrades of those who move their Subscription from the head of one channel to another channel.
    fn switches(&self, catalog: &Catalog) -> Vec<Upgrade> {
        let heads = catalog.channels.iter().filter_map(|channel| channel.entries.get(channel.head()?));
        let ways = heads.flat_map(|head| {
            let others = catalog.channels.iter().filter(|channel| channel.position(head.name).is_none());
            // The first way in that there ever was, and the one that OLM takes today.
            others.flat_map(move |channel| {
                let mut offers =
                    channel.entries.iter().filter(|entry| entry.version > head.version && entry.upgrades(head));
                [offers.next(), offers.next_back()]
                    .into_iter()
                    .flatten()
                    .map(|entry| (head.name, entry.name))
                    .collect::<Vec<_>>()
            })
        });
        ways.filter_map(|(from, to)| self.package.position(from).zip(self.package.position(to))).collect()
    }

    pub fn broken_by(&self, channel: &Channel, edge: Edge) -> &[&'static str] {
        self.upgrade(channel, edge).and_then(|upgrade| self.broken.get(&upgrade)).map_or(&[], Vec::as_slice)
    }

    /// What is wrong with an upgrade from the bundle at `from` straight to `new`.
    pub fn judge(&self, from: usize, new: &Bundle) -> Vec<Finding> {
        let lineage = || {
            reachable(from, |at| self.sources[at].iter().rev().copied())
                .into_iter()
                .map(|at| &self.package.bundles[at])
                .collect()
        };
        check_upgrade(&BundlePair { old: &self.package.bundles[from], new, lineage: &lineage })
    }

    pub fn stopping(&self, findings: &[Finding]) -> Vec<&'static str> {
        let errors =
            findings.iter().filter(|finding| finding.severity == Severity::Error && !self.checker.is_waived(finding));
        errors.map(|finding| finding.rule).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// One finding for each fault, naming all the versions that it hits.
    fn joined(&self, judged: Vec<(Upgrade, Vec<Finding>)>) -> Vec<Finding> {
        let mut by_target: BTreeMap<usize, IndexMap<_, (Finding, Vec<usize>)>> = BTreeMap::new();
        for ((from, to), findings) in judged.into_iter().filter(|((_, to), _)| self.is_judged(*to)) {
            for finding in findings {
                let (kept, sources) = by_target
                    .entry(to)
                    .or_default()
                    .entry((finding.rule, finding.location.clone(), finding.message.clone()))
                    .or_insert_with(|| (finding.clone(), Vec::new()));
                // The nearest release makes the most telling other side.
                kept.related = finding.related;
                sources.push(from);
            }
        }
        let mut feeders = vec![BTreeSet::new(); self.package.bundles.len()];
        let taken = self
            .channels()
            .flat_map(|(_, channel, routes)| routes.taken().filter_map(|edge| self.upgrade(channel, edge)));
        taken.for_each(|(from, to)| _ = feeders[to].insert(from));
        let version = |position: &usize| {
            self.package.bundles[*position].version().map(|version| version.to_string()).unwrap_or_default()
        };
        let describe = |to: usize, (mut finding, sources): (Finding, Vec<usize>)| {
            finding.message = format!(
                "upgrading from {} to {}: {}",
                listed(sources.iter().map(version)),
                version(&to),
                finding.message
            );
            if finding.severity == Severity::Error {
                let behind: BTreeSet<usize> = sources
                    .iter()
                    .flat_map(|from| reachable(*from, |at| feeders[at].iter().copied()))
                    .filter(|at| !sources.contains(at))
                    .collect();
                if !behind.is_empty() {
                    finding.message += &format!(
                        ". It also stops the {} on the way there: {}",
                        count(behind.len(), "older version"),
                        listed(behind.iter().map(version))
                    );
                }
            }
            finding
        };
        by_target
            .into_iter()
            .flat_map(|(to, faults)| faults.into_values().map(move |fault| (to, fault)))
            .map(|(to, fault)| describe(to, fault))
            .collect()
    }

    pub fn view(&self, hub: Option<&str>) -> GraphView {
        let channels = self
            .channels()
            .filter(|(catalog, channel, _)| !self.repeats_whole(catalog, channel))
            .map(|(catalog, channel, routes)| self.channel_view(catalog, channel, routes));
        GraphView {
            package: self.package.name.clone(),
            hub: hub.map(str::to_owned),
            mode: self.package.mode().to_string(),
            channels: channels.collect(),
        }
    }

    /// Whether one OpenShift version sees a channel just as the package as a whole has it.
    fn repeats_whole(&self, catalog: &Catalog, channel: &Channel) -> bool {
        let whole = self.catalogs.first().filter(|whole| whole.openshift.is_empty() && !catalog.openshift.is_empty());
        whole.and_then(|whole| whole.channel(&channel.name)).is_some_and(|whole| whole.same_graph(channel))
    }

    fn channel_view(&self, catalog: &Catalog, channel: &Channel, routes: &Routes) -> ChannelView {
        let version = |position: usize| channel.entries[position].version.clone();
        let ends = routes.ends(|edge| !self.broken_by(channel, edge).is_empty());
        let versions = channel.entries.iter().zip(ends).enumerate().map(|(position, (entry, end))| {
            let standing = match routes.next(end) {
                Some(_) => Reachability::Blocked,
                None if Some(position) == channel.head() => Reachability::Head,
                None if Some(end) == channel.head() => Reachability::Reaches,
                None => Reachability::Stranded,
            };
            VersionView {
                name: entry.name.to_owned(),
                version: version(position),
                replaces: entry.replaces.map(str::to_owned),
                skips: entry.skips.iter().map(|name| (*name).to_owned()).collect(),
                skip_range: entry.skip_range.map(str::to_owned),
                standing,
                next: routes.next(position).map(|edge| version(edge.to)),
                stuck_at: (Some(end) != channel.head()).then(|| version(end)),
            }
        });
        let edge_view = |edge: Edge| EdgeView {
            from: version(edge.from),
            to: version(edge.to),
            via: edge.kind,
            taken: routes.next(edge.from).is_some_and(|next| next.to == edge.to),
            broken: self.broken_by(channel, edge).to_vec(),
        };
        ChannelView {
            name: channel.name.clone(),
            default: channel.name == catalog.default_channel,
            openshift: catalog.openshift.clone(),
            head: channel.head().map(version),
            versions: versions.collect(),
            edges: routes.ever_taken(channel).into_iter().map(edge_view).collect(),
        }
    }
}

/// `start` and all that can be reached from it, nearest first.
fn reachable<I: Iterator<Item = usize>>(start: usize, neighbours: impl Fn(usize) -> I) -> IndexSet<usize> {
    let mut found = IndexSet::from([start]);
    let mut visited = 0;
    while let Some(&at) = found.get_index(visited) {
        found.extend(neighbours(at));
        visited += 1;
    }
    found
}
