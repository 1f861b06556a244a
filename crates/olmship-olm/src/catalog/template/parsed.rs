//! Parses a template, without rendering its bundles. A template that opm would reject is an error.

use std::collections::BTreeMap;

use olmship_base::diagnostic::Problem;
use olmship_base::yaml::Node;
use serde_json::{Value, json};

use super::Template;
use crate::bundle::Bundle;
use crate::catalog::validate::{self, RefusalKind};
use crate::catalog::{KnownBundleImages, fbc};
use crate::graph::{Catalog, Channel, Entry, EntryEdges, TIERS};
use crate::settings::TemplateKind;
use crate::version::Version;

pub struct ParsedTemplate<'a> {
    pub graph: Catalog<'a>,
    /// The `olm.package` object, followed by the `olm.channel` objects.
    pub package_and_channels: Vec<Value>,
    /// The objects that older versions of opm rendered from this template. A catalog that has them does not count as
    /// differing from its template, because the hub has never rendered its old catalogs again.
    pub from_older_opm: Vec<Value>,
    /// The template's bundles, by CSV name.
    pub bundles: BTreeMap<&'a str, TemplateBundle<'a>>,
    /// The objects of all other schemas, with the deprecations last.
    pub other_objects: Vec<Value>,
}

pub struct TemplateBundle<'a> {
    pub image: Node<'a>,
    version: Version,
}

impl<'a> ParsedTemplate<'a> {
    /// Parses a template. One without bundles renders to no catalog, so its result has no channels.
    pub fn of(template: &'a Template, known_images: &KnownBundleImages<'a>) -> Result<Self, Problem> {
        Self::before_growing(template, known_images, &[])
    }

    /// Like [`Self::of`], for a template whose `growing_channels` get another entry before it is rendered.
    pub fn before_growing(
        template: &'a Template,
        known_images: &KnownBundleImages<'a>,
        growing_channels: &[&str],
    ) -> Result<Self, Problem> {
        if let Err(refusal) = validate::template(template, known_images, growing_channels)
            && refusal.kind != RefusalKind::NoBundles
        {
            return Err(refusal.to_problem("this template"));
        }
        validate::require_understood(template, known_images)?;
        let graph =
            Catalog { openshift: template.catalogs.clone(), default_channel: String::new(), channels: Vec::new() };
        let mut parsed_template = Self {
            graph,
            package_and_channels: Vec::new(),
            from_older_opm: Vec::new(),
            bundles: BTreeMap::new(),
            other_objects: Vec::new(),
        };
        for image in template.images() {
            let (name, version) = known_images.identify(image)?;
            parsed_template.bundles.insert(name, TemplateBundle { image, version });
        }
        match template.kind {
            TemplateKind::Basic => parsed_template.read_basic(template),
            TemplateKind::Semver if parsed_template.bundles.is_empty() => {}
            TemplateKind::Semver => parsed_template.read_semver(template, known_images)?,
        }
        Ok(parsed_template)
    }

    fn read_basic(&mut self, template: &'a Template) {
        let mut objects = template.objects();
        let of_schema = |schema| objects.iter().copied().filter(move |object| fbc::schema(*object) == schema);
        for package in of_schema(fbc::PACKAGE) {
            self.graph.default_channel = package.get("defaultChannel").text().to_owned();
            self.package_and_channels.push(package_object(package));
        }
        let mut channels: Vec<_> = of_schema(fbc::CHANNEL).collect();
        channels.sort_by_key(|channel| channel.get("name").text());
        for channel in channels {
            self.read_channel(channel);
        }
        objects.retain(|object| ![fbc::PACKAGE, fbc::CHANNEL, fbc::BUNDLE].contains(&fbc::schema(*object)));
        objects.sort_by_key(|object| (fbc::schema(*object) == fbc::DEPRECATIONS, fbc::schema(*object)));
        self.other_objects = objects.into_iter().map(Node::to_json).collect();
    }

    fn read_channel(&mut self, channel: Node<'a>) {
        let name = channel.get("name").text();
        let entry = |node: Node<'a>| {
            let csv = node.get("name").text();
            Some(Entry::linked(csv, self.bundles.get(csv)?.version.clone(), node))
        };
        let entries: Vec<_> = channel.get("entries").items().filter_map(entry).collect();
        let mut object = fbc::channel_object(channel.get("package").text(), name, entries.iter().map(EntryEdges::of));
        copy_stated(channel, &["properties"], &mut object);
        self.package_and_channels.push(object);
        self.graph.channels.push(Channel::new(name, entries));
    }

    fn read_semver(&mut self, template: &'a Template, known_images: &KnownBundleImages<'a>) -> Result<(), Problem> {
        let mut tiers = TIERS.map(|_| Vec::<Entry>::new());
        for (tier, entries) in TIERS.into_iter().zip(&mut tiers) {
            for image in template.semver().images(tier) {
                let (name, version) = known_images.identify(image)?;
                entries.push(Entry::unlinked(name, version, image));
            }
        }
        self.graph = Catalog { openshift: template.catalogs.clone(), ..template.semver().render(tiers) };
        self.graph.channels.sort_by(|a, b| a.name.cmp(&b.name));
        let name = known_images.package.name_in_catalogs();
        let default = &self.graph.default_channel;
        let head =
            self.graph.channel(default).and_then(|channel| known_images.manifests(channel.entries.last()?.node.text()));
        let csv = head.as_ref().and_then(Bundle::csv);
        let mut package = fbc::package_object(name, default, csv);
        self.from_older_opm.extend([fbc::package_object(name, default, None), package.clone()]);
        if let Some(csv) = csv {
            copy_stated(csv.spec(), &["description"], &mut package);
        }
        self.package_and_channels.push(package);
        for channel in &self.graph.channels {
            self.package_and_channels.push(fbc::channel_object(
                name,
                &channel.name,
                channel.entries.iter().map(EntryEdges::of),
            ));
            let earlier = channel.entries.iter().map(|entry| edges_of_older_opm(entry, channel));
            self.from_older_opm.push(fbc::channel_object(name, &channel.name, earlier));
        }
        Ok(())
    }
}

/// The edges that older versions of opm gave an entry of a semver template. The highest patch of a minor version
/// skipped the other patches of that minor version, and also the entry that it replaces.
fn edges_of_older_opm(entry: &Entry, channel: &Channel) -> EntryEdges {
    let minor = |entry: &Entry| (entry.version.major, entry.version.minor);
    let is_patch = |name: &&str| channel.entry(name).is_some_and(|other| minor(other) == minor(entry));
    let mut skips: Vec<_> = entry.skips.iter().copied().filter(is_patch).chain(entry.replaces).collect();
    skips.sort_unstable();
    EntryEdges::of(&Entry { skips, ..entry.clone() })
}

/// The template's `olm.package` object, without the keys that opm drops.
fn package_object(stated: Node) -> Value {
    let mut object = fbc::package_object(stated.get("name").text(), stated.get("defaultChannel").text(), None);
    let icon = stated.get("icon");
    if icon.is_set() {
        let data: String = icon.get("base64data").text().split_whitespace().collect();
        object["icon"] = json!({"base64data": data, "mediatype": icon.get("mediatype").text()});
    }
    copy_stated(stated, &["description", "properties"], &mut object);
    object
}

fn copy_stated(from: Node, keys: &[&str], object: &mut Value) {
    for key in keys.iter().filter(|key| !from.get(key).is_empty()) {
        object[key] = from.get(key).to_json();
    }
}
