use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::History;
use crate::diagnostic::{count, listed};
use crate::version::Version;

/// Whether everyone who installed from one hub can reach the next release.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub hub: String,
    pub version: Version,
    /// The published versions in the release's channels that can reach it.
    pub reaching: Vec<Version>,
    /// Those that cannot, each with the version where its path ends.
    pub stuck: BTreeMap<Version, Version>,
    /// The versions that upgrade to the release in one step.
    pub direct: BTreeSet<Version>,
    /// How many published versions are only in other channels or catalogs, or newer than the release.
    pub elsewhere: usize,
    /// How many of those are newer.
    pub newer: usize,
}

impl Verdict {
    pub(super) fn new(hub: &str, history: &History) -> Option<Self> {
        let version = history.package.bundles[history.next_release?].version()?;
        let (mut reaching, mut stuck, mut direct) = (BTreeSet::new(), BTreeMap::new(), BTreeSet::new());
        for (_, channel, routes) in history.channels() {
            let Some(release) = history.next_release_in(channel) else { continue };
            let has_subscribers = history.has_subscribers(channel);
            let ends = routes.ends(|edge| edge.from == release || !history.broken_by(channel, edge).is_empty());
            for (position, entry) in channel.entries[..release].iter().enumerate() {
                if routes.next(position).is_some_and(|edge| edge.to == release) {
                    direct.insert(entry.version.clone());
                }
                if ends[position] >= release {
                    if has_subscribers {
                        reaching.insert(entry.version.clone());
                    }
                } else {
                    stuck
                        .entry(entry.version.clone())
                        .or_insert_with(|| channel.entries[ends[position]].version.clone());
                }
            }
        }
        let reaching: Vec<_> = reaching.into_iter().filter(|version| !stuck.contains_key(version)).collect();
        let elsewhere = (history.package.bundles.len() - 1).saturating_sub(reaching.len() + stuck.len());
        let newer = history
            .package
            .bundles
            .iter()
            .filter_map(|bundle| bundle.version())
            .filter(|other| *other > version)
            .count();
        Some(Self { hub: hub.to_owned(), version, reaching, stuck, direct, elsewhere, newer })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (version, total) = (&self.version, self.reaching.len() + self.stuck.len());
        match (total, self.stuck.len()) {
            (0, _) if self.elsewhere == 0 => write!(f, "{version} is the first release")?,
            (0, _) => write!(f, "{version} is the first release in its channels")?,
            (1, 0) => write!(f, "the 1 published version can reach {version}")?,
            (_, 0) => write!(f, "all {total} published versions can reach {version}")?,
            (_, stuck) => {
                let ends: BTreeSet<_> = self.stuck.values().collect();
                write!(
                    f,
                    "{} of {} can reach {version}; {stuck} get no further than {}",
                    self.reaching.len(),
                    count(total, "published version"),
                    listed(ends)
                )?;
            }
        }
        let newer = format!("{} {} newer", self.newer, if self.newer == 1 { "is" } else { "are" });
        match (self.newer, self.elsewhere.saturating_sub(self.newer)) {
            (0, 0) => Ok(()),
            (0, apart) => write!(f, " ({apart} not in its channels)"),
            (_, 0) => write!(f, " ({newer})"),
            (_, apart) => write!(f, " ({newer}, {apart} not in its channels)"),
        }
    }
}
