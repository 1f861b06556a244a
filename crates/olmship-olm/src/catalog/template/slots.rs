//! Which templates and channels of a package's file-based catalogs a version belongs in.

use indexmap::IndexSet;

use super::{Mapping, Template};
use crate::bundle::Bundle;
use crate::catalog::graphs::Members;
use crate::catalog::validate::{self, RefusalKind};
use crate::catalog::{KnownBundleImages, PulledBundles};
use crate::graph::{Channel, Entry, EntryEdges, TIERS, same_series, tier_of};
use crate::hub::Package;
use crate::version::{OpenShiftRange, Version};

/// A version that is to be added to the catalogs.
pub struct NewEntry<'a> {
    /// The CSV name, and the edges that the config or the bundle declares.
    pub edges: EntryEdges,
    pub version: &'a Version,
    /// Whether a missing `replaces` defaults to the next lower version in each channel.
    pub derives_replaces: bool,
    pub channels: &'a [String],
    /// Whether `channels` were chosen for these catalogs. If not, `channels` are used only if the catalogs already have
    /// one of those channels.
    pub are_channels_stated: bool,
    /// Whether to ignore prereleases when copying the previous version's channels. This is set if prereleases have
    /// separate channels.
    pub ignores_prereleases: bool,
}

/// The position of a new entry in one channel of one template. In a semver template, the channel is a tier.
pub struct ChannelSlot<'a> {
    pub mapping: Mapping<'a>,
    pub channel: String,
    pub edges: EntryEdges,
    /// For a backport, the changed edges of the newer entries that must now replace it.
    pub followers: Vec<EntryEdges>,
}

/// The templates that a version's OpenShift range selects.
#[derive(Default)]
pub struct TemplateSelection<'a> {
    pub selected: Vec<Mapping<'a>>,
    /// The templates that the previous release was left out of, although its range selected them. They get no new
    /// versions.
    pub discontinued: Vec<Mapping<'a>>,
    /// The newest earlier version in these templates that is not a prerelease.
    pub previous: Option<Version>,
}

impl Package {
    pub fn select_templates(&self, version: &Version, range: OpenShiftRange) -> TemplateSelection<'_> {
        let selects =
            |range: OpenShiftRange, mapping: &Mapping| mapping.catalogs().any(|catalog| range.contains(catalog));
        let mut selected: Vec<_> = self.mappings().filter(|mapping| selects(range, mapping)).collect();
        if selected.is_empty() {
            selected = self.mappings().collect();
        }
        let below = |mapping: &Mapping| {
            newest(&self.template_members(*mapping), |entry| entry.version < *version)
                .map(|entry| entry.version.clone())
        };
        // Prereleases are ignored, because they are often published to only a few catalogs.
        let is_release = |entry: &Entry| entry.version < *version && entry.version.pre.is_empty();
        let released =
            |mapping: &Mapping| newest(&self.template_members(*mapping), is_release).map(|entry| entry.version.clone());
        let previous = selected.iter().filter_map(released).max();
        let its_range = previous.as_ref().and_then(|previous| self.bundle_of(previous)).map(Bundle::openshift_range);
        let is_discontinued = |mapping: &Mapping| {
            below(mapping).is_some_and(|newest| Some(newest) < previous)
                && selects(its_range.unwrap_or_default(), mapping)
        };
        let (discontinued, selected) = selected.into_iter().partition(is_discontinued);
        TemplateSelection { selected, discontinued, previous }
    }

    /// The channels of a template that a new entry goes into, each with the entry's edges in that channel.
    pub fn channel_slots<'a>(&'a self, mapping: Mapping<'a>, new_entry: &NewEntry) -> Vec<ChannelSlot<'a>> {
        let members = self.members_without(mapping, new_entry.version);
        let channels = self.channels_for(mapping, new_entry);
        let previous = newest(&members, |entry| entry.version < *new_entry.version);
        let slot = |channel: String| {
            let mut edges = new_entry.edges.clone();
            if mapping.is_semver() {
                return ChannelSlot { mapping, channel, edges, followers: Vec::new() };
            }
            let joined = Channel::new(&channel, members.get(channel.as_str()).cloned().unwrap_or_default());
            if edges.replaces.is_none() && new_entry.derives_replaces {
                let is_skipped = |entry: &&Entry| edges.skips.iter().any(|name| name == entry.name);
                let below = joined.chain_below(new_entry.version).find(|entry| !is_skipped(entry));
                // In a new channel, replacing the previous version lets users switch over from the old channel.
                edges.replaces =
                    below.or(previous.filter(|entry| !is_skipped(entry))).map(|entry| entry.name.to_owned());
            }
            let (edges, followers) = joined.edges_with(edges, new_entry.version);
            ChannelSlot { mapping, channel, edges, followers }
        };
        channels.into_iter().map(slot).collect()
    }

    fn members_without<'a>(&'a self, mapping: Mapping<'a>, version: &Version) -> Members<'a> {
        let mut members = self.template_members(mapping);
        members.values_mut().for_each(|entries| entries.retain(|entry| entry.version != *version));
        members
    }

    /// The channels of a template that a new entry goes into. Unless they were chosen explicitly, they are the channels
    /// of the previous version.
    ///
    /// File-based catalogs ignore a bundle's channel annotation, so that annotation is often just the scaffolded
    /// `alpha`.
    pub fn channels_for(&self, mapping: Mapping, new_entry: &NewEntry) -> IndexSet<String> {
        let same_kind: Vec<_> = self.mappings().filter(|other| other.is_semver() == mapping.is_semver()).collect();
        let candidates = [mapping].into_iter().chain(same_kind.into_iter().rev());
        let mut examples = candidates.map(|example| self.members_without(example, new_entry.version));
        let is_earlier = |entry: &Entry| {
            entry.version < *new_entry.version && (entry.version.pre.is_empty() || !new_entry.ignores_prereleases)
        };
        // A template without an earlier version takes its channels from another template of the same kind (basic or
        // semver).
        let members = examples.find(|members| newest(members, is_earlier).is_some()).unwrap_or_default();
        let is_known = |channel: &String| members.keys().any(|known| known == channel || same_series(known, channel));
        let is_stated = new_entry.are_channels_stated || new_entry.channels.iter().any(is_known);
        let channels: Vec<&str> = match newest(&members, is_earlier) {
            Some(previous) if !is_stated => {
                let holding =
                    members.iter().filter(|(_, entries)| entries.iter().any(|entry| entry.name == previous.name));
                holding.map(|(channel, _)| *channel).collect()
            }
            _ => new_entry.channels.iter().map(String::as_str).collect(),
        };
        // A channel that is not named after a tier, such as `alpha`, goes into the least stable tier.
        let name = |channel| if mapping.is_semver() { tier_of(channel).unwrap_or(TIERS[0]) } else { channel };
        channels.into_iter().map(|channel| name(channel).to_owned()).collect()
    }

    /// Why opm cannot render a semver template in which two images contain the same CSV. None for any other template.
    pub fn unrenderable(&self, mapping: Mapping) -> Option<String> {
        // A template whose name is invalid is reported by `check`.
        let template = Template::mapped(self, mapping).ok().filter(|_| mapping.is_semver())?;
        let pulled = PulledBundles::new();
        let refusal = validate::template(&template, &KnownBundleImages::new(self, &pulled), &[]).err()?;
        (refusal.kind == RefusalKind::DuplicateBundle).then_some(refusal.reason)
    }
}

fn newest<'m, 'a>(members: &'m Members<'a>, test: impl Fn(&Entry) -> bool) -> Option<&'m Entry<'a>> {
    members.values().flatten().filter(|entry| test(entry)).max_by_key(|entry| &entry.version)
}
