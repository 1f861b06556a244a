//! The upgrade graphs of a package with file-based catalogs, including the bundles that the hub has yet to add.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use olmship_base::yaml::Node;

use crate::bundle::{Bundle, Csv};
use crate::catalog::{Mapping, fbc};
use crate::graph::{Catalog, Channel, Entry, SemverTemplate, TIERS};
use crate::hub::Package;
use crate::version::{OpenShift, Version};

/// A template's entries by channel, or by tier (`Candidate`, `Fast` or `Stable`) for a semver template.
pub type Members<'a> = BTreeMap<&'a str, Vec<Entry<'a>>>;

impl Package {
    /// The graph that each OpenShift version will have: that of its template if the hub is about to render the
    /// template, and otherwise that of its committed catalog.
    pub(super) fn file_based_catalogs<'a>(&'a self) -> Vec<Catalog<'a>> {
        // Clusters keep getting the committed catalog until a new bundle makes the hub render the template again.
        let rendered = self.catalog_versions();
        let mut catalogs = Vec::new();
        for mapping in self.mappings() {
            let Some(mut catalog) = self.template_catalog(mapping) else { continue };
            if self.pending_bundles(mapping).is_empty() {
                catalog.openshift.retain(|version| !rendered.contains(version));
            }
            if !catalog.openshift.is_empty() {
                catalogs.push(catalog);
            }
        }
        for version in rendered {
            if !catalogs.iter().any(|catalog| catalog.openshift.contains(&version)) {
                catalogs.push(self.catalog_of(vec![version], &self.catalog_objects(version)));
            }
        }
        catalogs
    }

    /// Builds the upgrade graph from the objects of a catalog or of a basic template.
    pub fn catalog_of<'a>(&'a self, openshift: Vec<OpenShift>, objects: &[Node<'a>]) -> Catalog<'a> {
        basic_catalog(openshift, objects, self.members(objects))
    }

    /// The graph of a template after the hub has added the bundles that its bot has yet to add. None if the template
    /// would be empty.
    fn template_catalog<'a>(&'a self, mapping: Mapping<'a>) -> Option<Catalog<'a>> {
        let mut members = self.template_members(mapping);
        for (bundle, item) in self.pending_bundles(mapping) {
            let name = bundle.csv()?.name();
            let version = bundle.version()?;
            let entry = if mapping.is_semver() {
                Entry::unlinked(name, version, item)
            } else {
                Entry::linked(name, version, item)
            };
            item.get("channels").texts().for_each(|channel| members.entry(channel).or_default().push(entry.clone()));
        }
        let openshift = mapping.catalogs().collect();
        if members.values().all(Vec::is_empty) {
            None
        } else if mapping.is_semver() {
            // If two images contain a CSV of the same name, the graph keeps only the first.
            let mut distinct = |tier| {
                let entries = members.remove(tier).unwrap_or_default();
                let mut names = BTreeSet::new();
                entries.into_iter().filter(|entry| names.insert(entry.name)).collect()
            };
            let tiers = TIERS.map(&mut distinct);
            Some(Catalog { openshift, ..SemverTemplate(self.template_root(mapping)).render(tiers) })
        } else {
            Some(basic_catalog(openshift, &self.template_objects(mapping), members))
        }
    }

    /// The root node of a template. If the template does not exist yet, the node does not exist either.
    fn template_root<'a>(&'a self, mapping: Mapping<'a>) -> Node<'a> {
        self.template(mapping.template_name()).map_or(mapping.0.get("template"), |document| document.root())
    }

    /// The objects of a basic template. If the template does not exist, they come from the newest catalog mapped to it.
    fn template_objects<'a>(&'a self, mapping: Mapping<'a>) -> Vec<Node<'a>> {
        let root = self.template_root(mapping);
        if root.get("entries").is_list() && fbc::schema(root) != fbc::CHANNEL {
            // opm leaves a channel out of the catalog if it names no package.
            let is_rendered = |object: &Node| fbc::schema(*object) != fbc::CHANNEL || !object.get("package").is_empty();
            return root.get("entries").items().filter(is_rendered).collect();
        }
        if root.exists() {
            return root.document().roots().collect();
        }
        let rendered = self.catalog_versions();
        let newest = mapping.catalogs().filter(|version| rendered.contains(version)).max();
        newest.map(|version| self.catalog_objects(version)).unwrap_or_default()
    }

    /// The entries that a template has now, without the bundles that the hub's bot has yet to add.
    pub fn template_members<'a>(&'a self, mapping: Mapping<'a>) -> Members<'a> {
        if !mapping.is_semver() {
            return self.members(&self.template_objects(mapping));
        }
        let template = SemverTemplate(self.template_root(mapping));
        let entry = |image: Node<'a>| {
            self.csv_in_image(image.text()).map(|(name, version)| Entry::unlinked(name, version, image))
        };
        TIERS.into_iter().map(|tier| (tier, template.images(tier).filter_map(entry).collect())).collect()
    }

    /// The bundles that the hub's bot has yet to add to a template, each with the item of its `release-config.yaml`
    /// that requests the addition.
    ///
    /// If the template lacks a bundle that is withdrawn, or older than the template's newest entry, that bundle was
    /// removed on purpose.
    fn pending_bundles<'a>(&'a self, mapping: Mapping<'a>) -> Vec<(&'a Bundle, Node<'a>)> {
        let members = self.template_members(mapping);
        let listed: BTreeSet<&Version> = members.values().flatten().map(|entry| &entry.version).collect();
        let entries = || members.values().flatten();
        let withdrawn: HashSet<&str> = self.withdrawn().collect();
        let is_pending = |bundle: &Bundle, item: Node| {
            let Some((name, version)) = bundle.csv().map(Csv::name).zip(bundle.version()) else { return false };
            // A backport is older than the newest entry, but its pull request left a gap for it in the `replaces`
            // chain.
            let fills_gap = || {
                entries().any(|entry| entry.replaces == Some(name))
                    && entries().any(|entry| entry.name == item.get("replaces").text())
            };
            !listed.contains(&version)
                && !withdrawn.contains(name)
                && (bundle.is_next_release || Some(&&version) > listed.last() || fills_gap())
        };
        let mut pending = Vec::new();
        for bundle in &self.bundles {
            let items = mapping.release_config_items(bundle).filter(|item| is_pending(bundle, *item));
            pending.extend(items.map(|item| (bundle, item)));
        }
        pending
    }

    /// The channels of a template, or its tiers, to which the hub's bot has yet to add a bundle.
    pub fn growing_channels<'a>(&'a self, mapping: Mapping<'a>) -> Vec<&'a str> {
        self.pending_bundles(mapping).into_iter().flat_map(|(_, item)| item.get("channels").texts()).collect()
    }

    /// The merged versions that the hub's bot has yet to add to a catalog template.
    pub fn awaiting_catalog(&self) -> BTreeSet<Version> {
        self.mappings()
            .flat_map(|mapping| self.pending_bundles(mapping))
            .filter_map(|(bundle, _)| bundle.version())
            .collect()
    }

    fn members<'a>(&'a self, objects: &[Node<'a>]) -> Members<'a> {
        let entry = |node: Node<'a>| {
            let name = node.get("name").text();
            Some(Entry::linked(name, self.version_of(name)?, node))
        };
        let channels = objects.iter().filter(|object| fbc::schema(**object) == fbc::CHANNEL);
        channels
            .map(|channel| (channel.get("name").as_typed(), channel.get("entries").items().filter_map(entry).collect()))
            .collect()
    }
}

fn basic_catalog<'a>(openshift: Vec<OpenShift>, objects: &[Node<'a>], mut members: Members<'a>) -> Catalog<'a> {
    let deprecations = objects.iter().filter(|object| fbc::schema(**object) == fbc::DEPRECATIONS);
    for reference in deprecations.flat_map(|object| object.get("entries").items()).map(|item| item.get("reference")) {
        for entry in members.values_mut().flatten() {
            entry.is_deprecated |= fbc::schema(reference) == fbc::BUNDLE && entry.name == reference.get("name").text();
        }
    }
    let stated = objects
        .iter()
        .find(|object| fbc::schema(**object) == fbc::PACKAGE)
        .map(|package| package.get("defaultChannel").as_typed());
    // A new template takes its default channel from the release that creates it.
    let asked = members
        .values()
        .flatten()
        .map(|entry| entry.node.get("defaultChannel").text())
        .find(|channel| !channel.is_empty());
    let default_channel = stated.or(asked).or(members.keys().next().copied()).unwrap_or_default().to_owned();
    Catalog {
        openshift,
        default_channel,
        channels: members.into_iter().map(|(name, entries)| Channel::new(name, entries)).collect(),
    }
}
