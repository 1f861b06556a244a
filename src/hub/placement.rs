//! Where the next release fits into what one hub holds.

use crate::diagnostic::listed;
use crate::version::OpenShift;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{CI_FILE, GraphMode, Hub, Mapping, Package};
use crate::bundle::Bundle;
use crate::config::{Config, OPENSHIFT_VERSIONS, TemplateKind, UpdateGraph};
use crate::diagnostic::Problem;
use crate::graph::{Channel, Entry, TIERS};
use crate::version::{self, OpenShiftRange, Version};
use crate::yaml::{self, Document};

/// What a hub's rendering needs beyond the config.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// The CSV's `spec.replaces`.
    pub replaces: Option<String>,
    /// The CSV's `spec.skips`.
    pub skips: Vec<String>,
    /// The items of `release-config.yaml`, for a file-based catalog. Null stands for what is left out.
    catalog_items: Vec<Value>,
    /// A new or changed `ci.yaml`.
    pub ci: Option<Document>,
    pub unused: Vec<UnusedSetting>,
}

/// A setting that this hub's state leaves without effect.
#[derive(Clone, Debug)]
pub struct UnusedSetting {
    pub setting: &'static str,
    pub reason: String,
    pub help: &'static str,
}

impl Placement {
    /// Only the edges that the config states, for the bundle that belongs to no hub.
    pub fn neutral(config: &Config) -> Self {
        Self { replaces: config.replaces.clone(), skips: config.skips.clone(), ..Self::default() }
    }

    pub fn in_hub(hub: &Hub, published: &Package, config: &Config) -> Result<Self, Problem> {
        if let Some(problem) = published.files.iter().find_map(|file| file.content.as_ref().err()) {
            return Err(problem.clone());
        }
        let ci = ci_file(hub, published, config)?;
        let package = published.with_ci(ci.clone());
        let csv_name = |stated: &String| {
            let bundle = version::parse(stated).ok().and_then(|version| package.bundle_of(&version));
            match (bundle.and_then(Bundle::csv), version::parse(stated)) {
                (Some(csv), _) => csv.name().to_owned(),
                // A catalog knows only names. In a CSV, a version is named like the CSV itself.
                (None, Ok(version)) if package.mode() == GraphMode::Catalog => format!("{}.v{version}", config.package),
                (None, _) => stated.clone(),
            }
        };
        let stated = Self {
            replaces: config.replaces.as_ref().map(csv_name),
            skips: config.skips.iter().map(csv_name).collect(),
            ..Self::default()
        };
        let placed = match package.mode() {
            GraphMode::Semver | GraphMode::SemverSkipPatch => Self::default(),
            GraphMode::Replaces => stated.after_heads(&package, config),
            GraphMode::Catalog => {
                Self { catalog_items: stated.catalog_items(hub, &package, config), ..Self::default() }
            }
        };
        Ok(Self { ci, unused: unused_settings(hub, &package, config), ..placed })
    }

    /// Replaces the head of the release's main channel. Its other channels may have run ahead of
    /// that head, as with prereleases; those versions are skipped, so that each channel keeps one head.
    fn after_heads(mut self, package: &Package, config: &Config) -> Self {
        let earlier = package.bundles.iter().filter_map(|bundle| {
            Some((bundle, bundle.version().filter(|version| *version < config.version)?, bundle.csv()?.name()))
        });
        let earlier: Vec<(&Bundle, Version, &str)> =
            earlier.filter(|(_, _, name)| !self.skips.iter().any(|skipped| skipped == name)).collect();
        let joins = |channel: &str| config.release_channels().iter().any(|joined| joined == channel);
        let newest = |test: &dyn Fn(&str) -> bool| earlier.iter().rfind(|(bundle, ..)| bundle.channels().any(test));
        let head = newest(&|channel| joins(channel) && channel == config.default_channel())
            .or_else(|| newest(&joins))
            .or(earlier.last());
        if let Some((_, head_version, head_name)) = head
            && self.replaces.is_none()
        {
            let ahead =
                earlier.iter().filter(|(bundle, version, _)| version > head_version && bundle.channels().any(joins));
            self.skips.extend(ahead.map(|(_, _, name)| (*name).to_owned()));
            self.replaces = Some((*head_name).to_owned());
        }
        self
    }

    /// The content of `release-config.yaml`. A catalog takes no edge from the CSV, so its range is restated.
    pub fn release_config(&self, skip_range: Option<&str>) -> Option<Value> {
        let mut items = self.catalog_items.clone();
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.entry("skipRange").and_modify(|range| *range = json!(skip_range));
            item.retain(|_, value| !value.is_null());
        }
        (!items.is_empty()).then(|| json!({"catalog_templates": items}))
    }

    fn catalog_items(&self, hub: &Hub, package: &Package, config: &Config) -> Vec<Value> {
        let range = openshift_range(config);
        let is_targeted = |mapping: &Mapping| mapping.catalogs().any(|catalog| range.contains(catalog));
        let any_targeted = package.mappings().any(|mapping| is_targeted(&mapping));
        let items = package
            .mappings()
            .filter(|mapping| is_targeted(mapping) || !any_targeted)
            .flat_map(|mapping| self.template_items(hub, package, mapping, config));
        items.collect()
    }

    /// One item for each group of channels that share a head.
    fn template_items(&self, hub: &Hub, package: &Package, mapping: Mapping, config: &Config) -> Vec<Value> {
        let mut members = package.template_members(mapping);
        members.values_mut().for_each(|entries| entries.retain(|entry| entry.version != config.version));
        let previous = members
            .values()
            .flatten()
            .filter(|entry| entry.version < config.version)
            .max_by_key(|entry| &entry.version);
        // After a prerelease in its own channel, the release belongs with the last real release.
        let is_stated = hub.config.channels.is_some()
            || config.release_channels() != config.channels
            || config.channels.iter().any(|channel| members.contains_key(channel.as_str()));
        let released = members
            .values()
            .flatten()
            .filter(|entry| entry.version < config.version && entry.version.pre.is_empty())
            .max_by_key(|entry| &entry.version);
        let followed = if config.prerelease_channels.is_empty() { previous } else { released };
        let holds = |entries: &[Entry], wanted: &Entry| entries.iter().any(|entry| entry.name == wanted.name);
        let channels: Vec<&str> = match followed {
            Some(followed) if !is_stated => {
                members.iter().filter(|(_, entries)| holds(entries, followed)).map(|(channel, _)| *channel).collect()
            }
            _ => config.release_channels().iter().map(String::as_str).collect(),
        };
        if mapping.is_semver() {
            let tier = |channel: &str| {
                TIERS
                    .into_iter()
                    .find(|tier| channel.to_lowercase().starts_with(&tier.to_lowercase()))
                    .unwrap_or(channel)
                    .to_owned()
            };
            let tiers: indexmap::IndexSet<_> = channels.into_iter().map(tier).collect();
            return vec![json!({"template_name": mapping.template_name(), "channels": tiers})];
        }
        let mut by_head: IndexMap<Option<String>, Vec<&str>> = IndexMap::new();
        for name in channels {
            let channel = Channel::new(name, members.get(name).cloned().unwrap_or_default());
            let mut chain = std::iter::successors(channel.head(), |at| channel.replaced(*at))
                .take(channel.entries.len())
                .map(|at| &channel.entries[at]);
            let head = chain
                .find(|entry| entry.version < config.version && !self.skips.iter().any(|skipped| skipped == entry.name))
                .or(previous);
            by_head.entry(self.replaces.clone().or(head.map(|entry| entry.name.to_owned()))).or_default().push(name);
        }
        let item = |(replaces, channels): (Option<String>, Vec<&str>)| {
            let default =
                members.is_empty().then(|| config.default_channel()).filter(|default| channels.contains(default));
            let skips = Some(&self.skips).filter(|skips| !skips.is_empty());

            json!({"template_name": mapping.template_name(), "channels": channels, "defaultChannel": default, "replaces": replaces, "skips": skips, "skipRange": null})
        };
        by_head.into_iter().map(item).collect()
    }
}

fn unused_settings(hub: &Hub, package: &Package, config: &Config) -> Vec<UnusedSetting> {
    let (name, mode) = (&hub.name, package.mode());
    let mut unused = Vec::new();
    let mut add = |setting, reason: String, help| unused.push(UnusedSetting { setting, reason, help });
    if matches!(mode, GraphMode::Semver | GraphMode::SemverSkipPatch) {
        for (setting, is_set) in [("replaces", config.replaces.is_some()), ("skips", !config.skips.is_empty())] {
            if is_set {
                add(
                    setting,
                    format!("hub `{name}` takes no `{setting}` in {mode}"),
                    "use `skipRange`, or set `updateGraph: replaces-mode` for that hub",
                );
            }
        }
    }
    if mode == GraphMode::Catalog && hub.config.update_graph.is_some() {
        add("updateGraph", format!("the package has file-based catalogs in hub `{name}`"), "remove it");
    }
    if let Some(catalog) = &hub.config.catalog {
        let is_mapped = |version: &&OpenShift| {
            package.mappings().any(|mapping| mapping.catalogs().any(|mapped| mapped == **version))
        };
        let unmapped: Vec<_> = catalog.versions.iter().filter(|version| !is_mapped(version)).collect();
        if mode != GraphMode::Catalog {
            add(
                "catalog",
                format!("`catalog` applies only to a new package, and hub `{name}` has this one without catalogs"),
                "convert the package with the hub's `make fbc-onboarding`, or remove the setting",
            );
        } else if !unmapped.is_empty() {
            add(
                "catalog",
                format!(
                    "`catalog` applies only to a new package, so hub `{name}` gets no catalog for {}",
                    listed(unmapped)
                ),
                "add it to `catalog_mapping` in the package's ci.yaml, in a pull request of its own",
            );
        }
    }
    let known: IndexSet<&str> = package
        .mappings()
        .filter(|mapping| !mapping.is_semver())
        .flat_map(|mapping| package.template_members(mapping).into_keys())
        .collect();
    let is_followed = hub.config.channels.is_some()
        || config.release_channels() != config.channels
        || config.channels.iter().any(|channel| known.contains(channel.as_str()));
    if mode == GraphMode::Catalog && !known.is_empty() && !is_followed {
        add(
            "channels",
            format!(
                "the catalogs of hub `{name}` have none of these channels, so the release joins those of the one before"
            ),
            "name the catalogs' channels, or open a new one with that hub's own `channels`",
        );
    }
    unused
}

fn openshift_range(config: &Config) -> OpenShiftRange {
    config.annotations.get(OPENSHIFT_VERSIONS).and_then(|range| range.parse().ok()).unwrap_or_default()
}

/// A first submission gets a `ci.yaml`. An existing one changes only where the config asks.
fn ci_file(hub: &Hub, published: &Package, config: &Config) -> Result<Option<Document>, Problem> {
    let existing = published.ci().filter(|ci| ci.is_map());
    let before = existing.map_or(json!({}), yaml::Node::to_json);
    let mut wanted = before.clone();
    let is_new = existing.is_none() && published.bundles.is_empty();
    match (&hub.config.catalog, hub.config.update_graph) {
        (Some(catalog), _) if is_new => {
            let selected = hub
                .profile
                .openshift_catalogs
                .iter()
                .copied()
                .filter(|version| openshift_range(config).contains(*version))
                .collect();
            let versions = if catalog.versions.is_empty() { &selected } else { &catalog.versions };
            let (name, schema) = if catalog.template == TemplateKind::Semver {
                ("semver.yaml", "olm.semver")
            } else {
                ("basic.yaml", "olm.template.basic")
            };
            wanted["fbc"] = json!({"enabled": true, "catalog_mapping": [{"template_name": name, "type": schema, "catalog_names": versions}]});
        }
        _ if published.mode() == GraphMode::Catalog => {}
        (_, Some(UpdateGraph::ReplacesMode)) => wanted["updateGraph"] = GraphMode::Replaces.to_string().into(),
        (_, Some(UpdateGraph::SemverMode)) => wanted["updateGraph"] = GraphMode::Semver.to_string().into(),
        // The hubs' defaults differ, so the first file states its hub's.
        (_, None) if is_new => wanted["updateGraph"] = published.mode().to_string().into(),
        (_, None) => {}
    }
    let listed: Vec<&str> = published.reviewers().collect();
    let added = hub
        .config
        .reviewers
        .iter()
        .map(String::as_str)
        .filter(|login| !listed.iter().any(|known| known.eq_ignore_ascii_case(login)));
    if added.clone().next().is_some() {
        wanted["reviewers"] = listed.iter().copied().chain(added).collect();
    }
    if wanted == before {
        return Ok(None);
    }
    let text = existing.map_or_else(|| Ok(format!("---\n{}", yaml::emit(&wanted))), |ci| yaml::rewrite(ci, &wanted))?;
    Document::parse(published.folder.join(CI_FILE), text).map(Some)
}
