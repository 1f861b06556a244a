//! The edges that a channel needs when a version comes, goes, or is to be avoided.

use serde::Serialize;

use super::{Channel, Entry};
use crate::version::{self, Range, Version};

/// A channel's entry as a catalog states it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Links {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skips: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_range: Option<String>,
}

impl Links {
    pub fn of(entry: &Entry) -> Self {
        Self {
            name: entry.name.to_owned(),
            replaces: entry.replaces.map(str::to_owned),
            skips: entry.skips.iter().map(|name| (*name).to_owned()).collect(),
            skip_range: entry.skip_range.map(str::to_owned),
        }
    }

    pub fn skip(&mut self, name: &str) {
        if self.replaces.as_deref() != Some(name) && self.skips.iter().all(|skipped| skipped != name) {
            self.skips.push(name.to_owned());
        }
    }

    pub fn widen(&mut self, range: &str) {
        self.skip_range = Some(self.skip_range.as_ref().map_or(range.to_owned(), |own| format!("{own} || {range}")));
    }

    pub fn covers(&self, version: &Version) -> bool {
        self.skip_range
            .as_ref()
            .and_then(|range| range.parse::<Range>().ok())
            .is_some_and(|range| range.contains(version))
    }

    /// Takes over the range of another entry, unless its own holds all that is known to be in that.
    pub fn inherit_range(&mut self, from: &Entry, channel: &Channel) {
        let Some((text, range)) = from.skip_range.zip(from.range()) else { return };
        let bounds = text.split([' ', '<', '>', '=', '!', '|']).filter_map(|bound| Version::parse(bound).ok());
        let listed = channel.entries.iter().map(|entry| entry.version.clone());
        let mut known = bounds.chain(listed).chain([Version::new(0, 0, 0)]);
        if known.any(|version| range.contains(&version) && !self.covers(&version)) {
            self.widen(text);
        }
    }
}

impl<'a> Channel<'a> {
    /// The channel with these entries' edges changed.
    pub fn relinked(&self, changed: &'a [Links]) -> Self {
        let mut entries = self.entries.clone();
        for links in changed {
            let Some(position) = self.position(&links.name) else { continue };
            entries[position].replaces = links.replaces.as_deref();
            entries[position].skips = links.skips.iter().map(String::as_str).collect();
            entries[position].skip_range = links.skip_range.as_deref();
        }
        Self::new(&self.name, entries)
    }

    fn replacers(&self, at: usize) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter().filter(move |entry| entry.replaces == Some(self.entries[at].name))
    }

    /// What replaces the entry at `at` takes over its edges and skips it, so that nobody upgrades to it.
    pub fn links_around(&self, at: usize) -> Vec<Links> {
        let avoided = &self.entries[at];
        let inherit = |heir: &Entry| {
            let mut links = Links { replaces: avoided.replaces.map(str::to_owned), ..Links::of(heir) };
            links.skips.retain(|name| Some(name.as_str()) != avoided.replaces);
            for name in avoided.skips.iter().chain([&avoided.name]) {
                links.skip(name);
            }
            links.inherit_range(avoided, self);
            links
        };
        self.replacers(at).map(inherit).collect()
    }

    /// The entries that must change when the one at `at` goes, so that all who led to it are led on.
    pub fn links_without(&self, at: usize) -> Vec<Links> {
        let gone = &self.entries[at];
        if self.heads.contains(&at) {
            return Vec::from_iter(self.next_head(at));
        }
        if self.named_edges(at).next().is_some() {
            return self.links_around(at);
        }
        // The chain's end may replace what the catalog lacks, and that edge still serves.
        let inherit = |heir: &Entry| {
            let mut links = Links::of(heir);
            links.inherit_range(gone, self);
            for name in gone.replaces.iter().chain(&gone.skips) {
                if !version::in_csv_name(name).is_some_and(|version| links.covers(&version)) {
                    links.skip(name);
                }
            }
            links
        };
        self.replacers(at).map(inherit).collect()
    }

    /// Of those that only the head at `at` has named, the newest names the others.
    fn next_head(&self, at: usize) -> Option<Links> {
        let rest = self.without(at);
        let was_head = |entry: &&Entry| self.heads.iter().any(|head| self.entries[*head].name == entry.name);
        let mut orphans = rest.heads.iter().map(|head| &rest.entries[*head]).filter(|entry| !was_head(entry));
        let mut links = Links::of(orphans.next_back()?);
        for orphan in orphans {
            if links.replaces.is_none() && self.entries[at].replaces == Some(orphan.name) {
                links.replaces = Some(orphan.name.to_owned());
            }
            links.skip(orphan.name);
        }
        Some(links)
    }

    pub fn without(&self, at: usize) -> Self {
        let mut entries = self.entries.clone();
        entries.remove(at);
        Self::new(&self.name, entries)
    }

    /// The versions on the head's chain that are lower than `version`, nearest first.
    pub fn chain_below(&self, version: &Version) -> impl Iterator<Item = &Entry<'a>> {
        self.chain.iter().map(|at| &self.entries[*at]).filter(move |entry| entry.version < *version)
    }

    /// A new entry, and for a backport the newer ones that then replace it instead of the version below.
    pub fn links_with(&self, mut new: Links, version: &Version) -> (Links, Vec<Links>) {
        let Some(above) = self.chain.iter().map(|at| &self.entries[*at]).rfind(|entry| entry.version > *version) else {
            return (new, Vec::new());
        };
        let is_beside = |entry: &Entry| {
            entry.name == above.name
                || (entry.version > *version && entry.replaces.is_some() && entry.replaces == above.replaces)
        };
        // opm ends the chain at a skipped entry, so one that others skip stays off it.
        if self.entries.iter().any(|entry| !is_beside(entry) && entry.skips.contains(&new.name.as_str())) {
            return (new, Vec::new());
        }
        if let Some(displaced) = above.replaces.filter(|name| *name != new.name) {
            let is_kept = new.replaces.is_some() || new.skips.iter().any(|name| name == displaced);
            if is_kept { new.skip(displaced) } else { new.replaces = Some(displaced.to_owned()) }
        }
        let follow = |entry: &Entry| {
            let mut links = Links { replaces: Some(new.name.clone()), ..Links::of(entry) };
            links.skips.retain(|name| *name != new.name);
            links
        };
        let followers: Vec<_> = self.entries.iter().filter(|entry| is_beside(entry)).map(follow).collect();
        (new, followers)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::graph::Routes;
    use crate::testing::seeded;
    use crate::yaml::Document;

    /// Each version after the first replaces the one before, or else skips it and replaces what that replaced.
    fn entries(skipping: &[bool]) -> String {
        let (mut text, mut on_chain) = ("1.0.0: {}\n1.1.0: {replaces: 1.0.0}\n".to_owned(), 0);
        for (minor, skips) in (2..).zip(skipping) {
            on_chain = if *skips { on_chain } else { minor - 1 };
            let skipped: Vec<_> = (on_chain + 1..minor).map(|minor| format!("1.{minor}.0")).collect();
            text += &format!("1.{minor}.0: {{replaces: 1.{on_chain}.0, skips: {skipped:?}}}\n");
        }
        text
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn taking_a_version_out_strands_nobody(skipping in prop::collection::vec(any::<bool>(), 0..8), at: prop::sample::Index) {
            let document = Document::parse("channel", entries(&skipping)).unwrap();
            let entries = document.root().entries().map(|(name, node)| Entry::linked(name, name.parse().unwrap(), node));
            let before = Channel::new("stable", entries.collect());
            let at = at.index(before.entries.len());
            let links = before.links_without(at);
            let after = before.relinked(&links).without(at);
            let (routes, head) = (Routes::classic(&after), after.entries.len() - 1);
            prop_assert_eq!(&after.heads, &[head]);
            prop_assert!(routes.ends(|_| false).iter().all(|end| *end == head));
            let way_in = routes.way_in(&after, std::slice::from_ref(&after), &before.entries[at]);
            prop_assert!(before.heads == [at] || way_in.is_some());
        }
    }
}
