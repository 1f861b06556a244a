//! A channel's entries, and the upgrade edges that they declare.

use std::collections::{BTreeSet, HashMap};

use olmship_base::yaml::Node;
use serde::Serialize;

use crate::bundle::{Csv, SKIP_RANGE};
use crate::version::{Range, Version};

/// A version in a channel. Its edges point back, at the versions that may upgrade to it.
#[derive(Clone)]
pub struct Entry<'a> {
    pub name: &'a str,
    pub version: Version,
    pub replaces: Option<&'a str>,
    pub skips: Vec<&'a str>,
    pub skip_range: Option<&'a str>,
    /// Whether the catalog's `olm.deprecations` marks the bundle as deprecated.
    pub is_deprecated: bool,
    /// Whether the hub merged the bundle but `opm index add` left it out of the index.
    pub is_pruned: bool,
    /// The YAML that declares the edges: a CSV's `spec`, or a channel entry of a catalog.
    pub node: Node<'a>,
}

impl<'a> Entry<'a> {
    /// An entry without edges.
    pub fn unlinked(name: &'a str, version: Version, node: Node<'a>) -> Self {
        Self {
            name,
            version,
            replaces: None,
            skips: Vec::new(),
            skip_range: None,
            is_deprecated: false,
            is_pruned: false,
            node,
        }
    }

    /// Takes the edges from the `replaces`, `skips` and `skipRange` of `node`.
    pub fn linked(name: &'a str, version: Version, node: Node<'a>) -> Self {
        let text = |key| Some(node.get(key).text()).filter(|text| !text.is_empty());
        Self {
            replaces: text("replaces"),
            skips: node.get("skips").texts().collect(),
            skip_range: text("skipRange"),
            ..Self::unlinked(name, version, node)
        }
    }

    /// An entry with the edges that a CSV declares. None if the CSV has no valid version.
    pub fn of_csv(csv: Csv<'a>) -> Option<Self> {
        let entry = Self::linked(csv.name(), csv.version()?, csv.spec());
        Some(Self { skip_range: csv.annotation(SKIP_RANGE).as_str(), ..entry })
    }

    /// Whether a user who has `other` installed may upgrade to this entry.
    pub fn upgrades(&self, other: &Entry) -> bool {
        self.upgrades_from(other.name, &other.version)
    }

    /// Whether a user who has this CSV installed may upgrade to this entry. The CSV need not be in a channel.
    pub fn upgrades_from(&self, name: &str, version: &Version) -> bool {
        self.replaces == Some(name)
            || self.skips.contains(&name)
            || self.range().is_some_and(|range| range.contains(version))
    }

    /// The parsed `skipRange`. None if it is missing or invalid, since OLM ignores an invalid range.
    pub fn range(&self) -> Option<Range> {
        self.skip_range?.parse().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum EdgeKind {
    Replaces,
    Skips,
    SkipRange,
}

/// An upgrade between two entries, by their positions in the channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub kind: EdgeKind,
}

/// A channel's entries and their declared edges. [`super::Routes`] computes the upgrade that OLM takes from each
/// version.
///
/// An entry is referred to by its position in `entries`.
#[derive(Clone)]
pub struct Channel<'a> {
    pub name: String,
    /// Sorted by version.
    pub entries: Vec<Entry<'a>>,
    positions: HashMap<&'a str, usize>,
    /// For each entry, the position of the first entry that skips it.
    skipped_by: Vec<Option<usize>>,
    /// The positions of the entries that no entry replaces or skips. A valid channel has exactly one such head.
    pub heads: Vec<usize>,
    /// The `replaces` chain: the head, the entry that the head replaces, and so on.
    pub(super) chain: Vec<usize>,
}

impl<'a> Channel<'a> {
    pub fn new(name: impl Into<String>, mut entries: Vec<Entry<'a>>) -> Self {
        entries.sort_by(|a, b| a.version.cmp(&b.version));
        let positions = entries.iter().enumerate().map(|(position, entry)| (entry.name, position)).collect();
        let count = entries.len();
        let mut channel = Self {
            name: name.into(),
            entries,
            positions,
            skipped_by: vec![None; count],
            heads: Vec::new(),
            chain: Vec::new(),
        };
        let mut is_head = vec![true; count];
        for edge in (0..count).flat_map(|to| channel.named_edges(to)).collect::<Vec<_>>() {
            is_head[edge.from] = false;
            if edge.kind == EdgeKind::Skips {
                channel.skipped_by[edge.from].get_or_insert(edge.to);
            }
        }
        channel.heads = (0..count).filter(|position| is_head[*position]).collect();
        let mut seen = vec![false; count];
        channel.chain = std::iter::successors(channel.head(), |at| channel.replaced(*at))
            .take_while(|at| !std::mem::replace(&mut seen[*at], true))
            .collect();
        channel
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub fn entry(&self, name: &str) -> Option<&Entry<'a>> {
        self.position(name).map(|position| &self.entries[position])
    }

    pub fn find(&self, version: &Version) -> Option<usize> {
        self.entries.binary_search_by(|entry| entry.version.cmp(version)).ok()
    }

    /// The position of the head with the highest version. If a cycle leaves no head, the highest version is used.
    pub fn head(&self) -> Option<usize> {
        self.heads.last().copied().or(self.entries.len().checked_sub(1))
    }

    /// The position of the entry that the entry at `by` replaces. None if the channel does not have that entry.
    pub fn replaced(&self, by: usize) -> Option<usize> {
        self.position(self.entries[by].replaces?)
    }

    pub fn skipped_by(&self, position: usize) -> Option<usize> {
        self.skipped_by[position]
    }

    /// The edges into the entry at `to` that come from its `replaces` and `skips`.
    pub(crate) fn named_edges(&self, to: usize) -> impl Iterator<Item = Edge> {
        self.edges_named_by(&self.entries[to], to)
    }

    /// Like [`Self::named_edges`], but reads the edges from `entry`, which may belong to another channel.
    pub(super) fn edges_named_by(&self, entry: &Entry, to: usize) -> impl Iterator<Item = Edge> {
        let replaced = entry.replaces.and_then(|name| self.position(name)).map(|from| (from, EdgeKind::Replaces));
        let skipped = entry.skips.iter().filter_map(|name| self.position(name)).map(|from| (from, EdgeKind::Skips));
        replaced.into_iter().chain(skipped).map(move |(from, kind)| Edge { from, to, kind })
    }

    /// The upgrades that each version offered while it was the newest. Only the edge from the newest version in a
    /// `skipRange` is kept, because users of the older ones now get a newer target.
    pub(super) fn past_offers(&self) -> impl Iterator<Item = Edge> {
        let newest_in_range = |to: usize| {
            let range = self.entries[to].range()?;
            let last_of = |stretch: std::ops::Range<usize>| {
                (stretch.start..stretch.end.min(to)).rfind(|from| range.contains(&self.entries[*from].version))
            };
            let from = range.stretches(&self.entries, |entry| &entry.version).filter_map(last_of).max()?;
            Some(Edge { from, to, kind: EdgeKind::SkipRange })
        };
        (0..self.entries.len()).flat_map(move |to| self.named_edges(to).chain(newest_in_range(to)))
    }

    /// Whether any entry replaces or skips the entry at `from` or has it in its `skipRange`, even if OLM does not take
    /// that edge today.
    pub fn has_successor(&self, from: usize) -> bool {
        let covers = |(to, entry): (usize, &Entry)| {
            to != from && entry.range().is_some_and(|range| range.contains(&self.entries[from].version))
        };
        self.heads.binary_search(&from).is_err() || self.entries.iter().enumerate().rev().any(covers)
    }

    /// The entries that `opm validate` calls stranded: those that are neither skipped nor on the `replaces` chain. For
    /// opm, the chain ends at its first skipped entry.
    pub fn off_chain(&self) -> Vec<usize> {
        let reached: BTreeSet<usize> =
            self.chain.iter().copied().take_while(|at| self.skipped_by[*at].is_none()).collect();
        (0..self.entries.len()).filter(|at| self.skipped_by[*at].is_none() && !reached.contains(at)).collect()
    }

    /// The positions of the entries that no cluster gets because they are pruned or stranded, in ascending order.
    pub fn unserved(&self) -> Vec<usize> {
        let off_chain = self.off_chain();
        (0..self.entries.len())
            .filter(|at| self.entries[*at].is_pruned || off_chain.binary_search(at).is_ok())
            .collect()
    }

    /// Marks the entries that `opm index add` prunes. It keeps only the head's `replaces` chain and the entries that an
    /// entry on this chain skips.
    pub(crate) fn indexed(mut self) -> Self {
        let skipped = self.chain.iter().flat_map(|at| &self.entries[*at].skips).filter_map(|name| self.position(name));
        let kept: BTreeSet<usize> = self.chain.iter().copied().chain(skipped).collect();
        for (position, entry) in self.entries.iter_mut().enumerate() {
            entry.is_pruned = !kept.contains(&position);
        }
        self
    }

    /// The channel as an index serves it, without the entries that `opm index add` prunes or that `opm validate` calls
    /// stranded.
    pub fn served(self) -> Self {
        let refused = self.unserved();
        if refused.is_empty() {
            return self;
        }
        let kept = self.entries.into_iter().enumerate().filter(|(position, _)| !refused.contains(position));
        Self::new(self.name, kept.map(|(_, entry)| entry).collect()).served()
    }

    /// The positions of entries that replace or skip each other in a cycle. None if there is no cycle.
    pub fn cycle(&self) -> Option<Vec<usize>> {
        // Starting at the heads, remove each entry that has no successor left. Every remaining entry then has a
        // remaining successor, so following successors must reach a cycle.
        let edges: Vec<Edge> = (0..self.entries.len()).flat_map(|to| self.named_edges(to)).collect();
        let mut successors = vec![0_usize; self.entries.len()];
        edges.iter().for_each(|edge| successors[edge.from] += 1);
        let mut free = self.heads.clone();
        while let Some(to) = free.pop() {
            for edge in self.named_edges(to) {
                successors[edge.from] -= 1;
                if successors[edge.from] == 0 {
                    free.push(edge.from);
                }
            }
        }
        let step =
            |from: &usize| edges.iter().find(|edge| edge.from == *from && successors[edge.to] > 0).map(|edge| edge.to);
        let mut walked = Vec::new();
        for at in std::iter::successors(successors.iter().rposition(|count| *count > 0), step) {
            if let Some(first) = walked.iter().position(|seen| *seen == at) {
                return Some(walked.split_off(first));
            }
            walked.push(at);
        }
        None
    }

    /// Describes a result of [`Self::cycle`].
    pub fn describe_cycle(&self, ring: &[usize]) -> String {
        let order: Vec<_> = ring.iter().chain(ring.first()).map(|at| self.entries[*at].version.to_string()).collect();
        format!("upgrades run in a ring: {}", order.join(" -> "))
    }

    pub fn same_graph(&self, other: &Self) -> bool {
        let same = |(a, b): (&Entry, &Entry)| {
            (a.name, a.replaces, &a.skips, a.skip_range) == (b.name, b.replaces, &b.skips, b.skip_range)
                && a.is_deprecated == b.is_deprecated
        };
        self.name == other.name
            && self.entries.len() == other.entries.len()
            && self.entries.iter().zip(&other.entries).all(same)
    }
}
