//! Adds the next release to a package with file-based catalogs: builds its `release-config.yaml`, and edits the catalog
//! templates if needed.

use indexmap::{IndexMap, IndexSet};
use olmship_base::diagnostic::{Problem, did_you_mean, listed};
use olmship_base::yaml;
use olmship_base::yaml::Document;
use olmship_olm::catalog::{BasicEditor, ChannelSlot, Mapping, NewEntry};
use olmship_olm::graph::{EntryEdges, same_series};
use olmship_olm::hub::{Package, TEMPLATES};
use olmship_olm::version;
use serde_json::{Value, json};

use super::Hub;
use super::placement::Placement;
use super::unused::UnusedSetting;
use crate::config::{Config, HubConfig};

/// Returns the catalog entry of the next release, without its edges.
pub fn new_entry<'a>(package: &Package, hub: &'a HubConfig, config: &'a Config) -> NewEntry<'a> {
    let own = hub.release_config.channels.as_deref().filter(|_| config.release_channels() == config.channels);
    NewEntry {
        edges: EntryEdges { name: csv_name(package, config), ..EntryEdges::default() },
        version: &config.version,
        derives_replaces: !config.replaces_nothing(),
        channels: own.unwrap_or(config.release_channels()),
        are_channels_stated: own.is_some()
            || hub.channels.is_some()
            || config.release_channels() != config.channels
            || has_changed_channels(package, config),
        ignores_prereleases: !config.prerelease_channels.is_empty(),
    }
}

/// Whether the config shares no channel with the previous release's bundle. If so, the user changed `channels` on
/// purpose, and the setting is not left over from a scaffold.
fn has_changed_channels(package: &Package, config: &Config) -> bool {
    let is_earlier_release = |version: version::Version| version < config.version && version.pre.is_empty();
    let Some(previous) = package.bundles.iter().rfind(|bundle| bundle.version().is_some_and(is_earlier_release)) else {
        return false;
    };
    let is_kept = |old: &str| config.channels.iter().any(|new| new == old || same_series(new, old));
    previous.channels().next().is_some() && !previous.channels().any(is_kept)
}

/// Predicts the name of the new CSV from the last published name, because the CSV is not rendered yet. If the
/// prediction is wrong, `check` reports two channel heads.
fn csv_name(package: &Package, config: &Config) -> String {
    let like = |csv: olmship_olm::bundle::Csv| {
        version::replace_in(csv.name(), &csv.version()?.to_string(), &config.version.to_string())
    };
    let following = package.bundles.iter().rev().find_map(|bundle| like(bundle.csv()?));
    following.unwrap_or_else(|| format!("{}.v{}", config.package, config.version))
}

impl Placement {
    /// Adds the release to the catalog templates, starting from the edges in `self`, which come from the config.
    pub(super) fn in_catalogs(self, hub: &Hub, package: &Package, config: &Config) -> Result<Self, Problem> {
        let mut new_entry = new_entry(package, &hub.config, config);
        new_entry.edges.replaces = self.replaces;
        new_entry.edges.skips = self.skips;
        let range = hub.config.release_config.skip_range.as_ref().and_then(|range| config.expand_range(range));
        let mut placement = Self { catalog_range: range, ..Self::default() };
        let templates = placement.templates_for(hub, package, config)?;
        let states_edges = placement.catalog_range.is_some() || !hub.config.release_config.skips.is_empty();
        if states_edges && !templates.is_empty() && templates.iter().all(|mapping| mapping.is_semver()) {
            let message = format!(
                "`releaseConfig` sets upgrade edges, which the semver template of hub `{}` cannot express",
                hub.name
            );
            return Err(Problem::input(message)
                .help("remove its `skips` and `skipRange`, or run `olmship catalog migrate --template basic` first"));
        }
        for mapping in templates {
            let slots = package.channel_slots(mapping, &new_entry);
            placement.add_items(package, &slots, config);
            placement.relink_for_backport(package, &slots)?;
            placement.warn_of_unused_channels(&slots, &new_entry, hub);
        }
        Ok(placement)
    }

    fn templates_for<'a>(
        &mut self,
        hub: &Hub,
        package: &'a Package,
        config: &Config,
    ) -> Result<Vec<Mapping<'a>>, Problem> {
        let selection = package.select_templates(&config.version, config.openshift_range());
        let names = |mappings: &[Mapping]| listed(mappings.iter().map(|mapping| mapping.template_name()));
        let mut chosen = selection.selected;
        if let Some(stated) = &hub.config.release_config.templates {
            let mapped = || package.mappings().map(Mapping::template_name);
            if let Some(unknown) = stated.iter().find(|name| mapped().all(|known| known != *name)) {
                let message = format!(
                    "`releaseConfig.templates` names {unknown}, which ci.yaml in hub `{}` does not map",
                    hub.name
                );
                return Err(Problem::input(message).help(did_you_mean(unknown, mapped())));
            }
            let is_stated = |mapping: &Mapping| stated.iter().any(|name| name == mapping.template_name());
            chosen = package.mappings().filter(is_stated).collect();
        } else if let Some(previous) = selection.previous.filter(|_| !selection.discontinued.is_empty()) {
            self.unused.push(UnusedSetting {
                setting: "openshiftVersions",
                reason: format!(
                    "the release stays out of {}, as {previous} did, although its OpenShift range selects them",
                    names(&selection.discontinued)
                ),
                help: "narrow that hub's `openshiftVersions`, or name the templates in its `releaseConfig.templates`",
            });
        }
        // The hub renders each template that a release names, and refuses the release if that fails.
        chosen.retain(|mapping| {
            let Some(reason) = package.unrenderable(*mapping) else { return true };
            self.unused.push(UnusedSetting {
                setting: "channels",
                reason: format!("the release will merge, but enter no catalog of {}, which opm cannot render: {reason}", mapping.template_name()),
                help: "remove one of the two conflicting versions with `olmship catalog withdraw`; after the merge, run `olmship catalog add`",
            });
            false
        });
        Ok(chosen)
    }

    /// Adds one entry of `release-config.yaml` for each group of channels that have the same edges.
    fn add_items(&mut self, package: &Package, slots: &[ChannelSlot], config: &Config) {
        let Some(mapping) = slots.first().map(|slot| slot.mapping) else { return };
        let mut by_edges: IndexMap<_, Vec<&str>> = IndexMap::new();
        for ChannelSlot { channel, edges, .. } in slots {
            by_edges.entry((&edges.replaces, &edges.skips)).or_default().push(channel);
        }
        let is_new = package.template_members(mapping).is_empty();
        for ((replaces, skips), channels) in by_edges {
            let mut item = json!({"template_name": mapping.template_name(), "channels": channels});
            if !mapping.is_semver() {
                item["defaultChannel"] =
                    json!(Some(config.default_channel()).filter(|default| is_new && channels.contains(default)));
                item["replaces"] = json!(replaces);
                item["skips"] = json!(Some(skips).filter(|skips| !skips.is_empty()));
                item["skipRange"] = Value::Null;
            }
            self.catalog_items.push(item);
        }
    }

    /// Edits the template so that the next newer version replaces a backport. The hub's bot only appends the new entry,
    /// so the backport would otherwise become a second channel head.
    fn relink_for_backport(&mut self, package: &Package, slots: &[ChannelSlot]) -> Result<(), Problem> {
        let Some(slot) = slots.iter().find(|slot| !slot.followers.is_empty()) else { return Ok(()) };
        let name = slot.mapping.template_name();
        let Some((_, template)) = package.templates().find(|(other, _)| *other == name) else { return Ok(()) };
        let mut wanted = template.root().to_json();
        for ChannelSlot { channel, followers, .. } in slots {
            for edges in followers {
                BasicEditor(&mut wanted).link(channel, edges);
            }
        }
        let document = Document::parse(template.path(), yaml::rewrite(template.root(), &wanted)?)?;
        self.files.insert(format!("{TEMPLATES}{name}"), document);
        Ok(())
    }

    fn warn_of_unused_channels(&mut self, slots: &[ChannelSlot], new_entry: &NewEntry, hub: &Hub) {
        let joined: IndexSet<_> = slots.iter().map(|slot| &slot.channel).collect();
        let is_basic = slots.iter().all(|slot| !slot.mapping.is_semver());
        let reason = format!(
            "the catalogs of hub `{}` have none of these channels, so the release joins those of the one before",
            hub.name
        );
        if is_basic
            && !joined.iter().any(|channel| new_entry.channels.contains(channel))
            && self.unused.iter().all(|unused| unused.reason != reason)
        {
            let help = "name the catalogs' channels in that hub's `releaseConfig.channels`; a new name there creates a channel";
            self.unused.push(UnusedSetting { setting: "channels", reason, help });
        }
    }

    /// Returns the content of `release-config.yaml`, or None if the release needs none. It repeats the CSV's
    /// `skip_range`, because a catalog takes no edges from the CSV.
    pub fn release_config(&self, skip_range: Option<&str>) -> Option<Value> {
        let mut items = self.catalog_items.clone();
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.entry("skipRange").and_modify(|range| *range = json!(self.catalog_range.as_deref().or(skip_range)));
            item.retain(|_, value| !value.is_null());
        }
        (!items.is_empty()).then(|| json!({"catalog_templates": items}))
    }
}
