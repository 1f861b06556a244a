//! Checks how a catalog's packages, channels, bundles and deprecations refer to each other.

use std::collections::{HashMap, HashSet};

use olmship_base::diagnostic::listed;
use olmship_base::files;
use olmship_base::names::is_dns_label;
use olmship_base::yaml::Node;
use semver::Prerelease;

use super::{Refusal, RefusalKind, Validated, images, require};
use crate::catalog::fbc;
use crate::graph::{Channel, Entry};
use crate::version::{self, Range, Version};

const MAX_RELEASE_BYTES: usize = 20;

/// The objects of a catalog. Their fields are known to have the right types.
#[derive(Default)]
pub(super) struct Model<'a> {
    packages: Vec<Node<'a>>,
    channels: Vec<Node<'a>>,
    deprecations: Vec<Node<'a>>,
    pub bundles: Vec<ListedBundle<'a>>,
    /// How many more bundles a template has, in images whose content is unknown.
    pub unknown_bundles: usize,
    /// The channels of a template that get another entry before it is rendered.
    pub growing_channels: &'a [&'a str],
}

/// A bundle of a catalog, or the bundle in an image of a template.
pub(super) struct ListedBundle<'a> {
    pub package: &'a str,
    pub name: &'a str,
    pub version: Version,
    /// Empty for a bundle without a release.
    pub release: &'a str,
    /// Where a fault of the bundle is reported.
    pub node: Node<'a>,
}

impl<'a> ListedBundle<'a> {
    pub fn of_object(object: Node<'a>) -> Validated<Self> {
        let node = object.get("name");
        let package = object.get("package").text();
        require(!node.is_empty(), node, || "a bundle has no `name`".to_owned())?;
        let identities: Vec<_> = fbc::values(object, fbc::PACKAGE).collect();
        let [identity] = identities[..] else {
            let reason = format!("bundle {node} needs one `olm.package` property, and has {}", identities.len());
            return Err(Refusal::at(object.get("properties"), reason).into());
        };
        let owner = identity.get("packageName");
        require(owner.text() == package, object.get("package"), || {
            format!("the package of bundle {node} is {}, but its `packageName` is {owner}", object.get("package"))
        })?;
        let image = object.get("image");
        let has_content = !image.is_empty() || fbc::values(object, fbc::OBJECT).next().is_some();
        require(has_content, image, || format!("bundle {node} has no `image`"))?;
        check_image(image)?;
        object.get("relatedImages").items().try_for_each(|related| check_image(related.get("image")))?;
        let stated = identity.get("version");
        let Ok(version) = stated.text().parse() else {
            return Err(Refusal::at(stated, format!("the version of bundle {node} is {stated}, not X.Y.Z")).into());
        };
        Ok(Self { package, name: node.text(), version, release: identity.get("release").text(), node })
    }

    /// The version with the release. No two bundles of a package may have the same.
    fn full_version(&self) -> String {
        if self.release.is_empty() { self.version.to_string() } else { format!("{}-{}", self.version, self.release) }
    }

    fn check_release(&self) -> Validated {
        let Self { package, name, version, release, node } = self;
        if release.is_empty() {
            return Ok(());
        }
        require(release.len() <= MAX_RELEASE_BYTES && Prerelease::new(release).is_ok(), *node, || {
            format!("the release of `{name}` must be like a prerelease, of up to {MAX_RELEASE_BYTES} characters")
        })?;
        require(version.build.is_empty(), *node, || format!("`{name}` has both a release and build metadata"))?;
        let wanted = format!("{package}-v{}", self.full_version());
        require(*name == wanted, *node, || format!("`{name}` has a release, so its name must be `{wanted}`"))
    }
}

/// Fails if an image is stated and is not a valid reference.
pub(super) fn check_image(image: Node) -> Validated {
    require(image.is_empty() || images::is_valid(image.text()), image, || format!("{image} is not an image name"))
}

/// The bundles by their package and name.
type Bundles<'m, 'a> = HashMap<(&'a str, &'a str), &'m ListedBundle<'a>>;

pub(super) fn index_bundles<'m, 'a>(bundles: &'m [ListedBundle<'a>]) -> Validated<Bundles<'m, 'a>> {
    let mut versions = HashSet::new();
    let mut by_name = Bundles::new();
    for bundle in bundles {
        bundle.check_release()?;
        let reason = if !versions.insert((bundle.package, bundle.full_version())) {
            format!("it has two bundles of version {}", bundle.full_version())
        } else if by_name.insert((bundle.package, bundle.name), bundle).is_some() {
            format!("it has two bundles named `{}`", bundle.name)
        } else {
            continue;
        };
        return Err(Refusal { kind: RefusalKind::DuplicateBundle, ..Refusal::at(bundle.node, reason) }.into());
    }
    Ok(by_name)
}

/// The package and the name of a channel.
fn channel_key<'a>(channel: Node<'a>) -> (&'a str, &'a str) {
    (channel.get("package").text(), channel.get("name").text())
}

impl<'a> Model<'a> {
    /// Adds any object but a bundle.
    pub fn add(&mut self, object: Node<'a>) {
        match fbc::schema(object) {
            fbc::PACKAGE => self.packages.push(object),
            fbc::CHANNEL => self.channels.push(object),
            fbc::DEPRECATIONS => self.deprecations.push(object),
            _ => {}
        }
    }

    pub fn check(&self) -> Validated {
        let packages = self.check_packages()?;
        let channels = self.check_channels(&packages)?;
        for bundle in &self.bundles {
            self.require_package(&packages, bundle.package, "bundle", bundle.node)?;
        }
        let bundles = index_bundles(&self.bundles)?;
        for package in &self.packages {
            let default = package.get("defaultChannel");
            let exists = channels.contains(&(package.get("name").text(), default.text()))
                || self.growing_channels.contains(&default.text());
            require(!default.is_empty(), default, || "the package has no `defaultChannel`".to_owned())?;
            require(exists, default, || format!("there is no channel {default}"))?;
        }
        self.check_membership(&bundles)?;
        self.check_deprecations(&packages, &channels, &bundles)?;
        self.channels.iter().try_for_each(|object| self.check_edges(*object, &bundles))
    }

    fn check_packages(&self) -> Validated<HashSet<&'a str>> {
        let mut names = HashMap::new();
        for name in self.packages.iter().map(|package| package.get("name")) {
            require(is_dns_label(name.text()), name, || {
                format!(
                    "the package's name is {name}, and must be up to 63 lower-case letters, digits and inner dashes"
                )
            })?;
            if let Some(first) = names.insert(name.text(), name) {
                let [one, other] = [first, name].map(|name| name.document().path());
                let mut reason = format!("it has two `olm.package` objects named {name}");
                if one != other {
                    reason = format!("{reason}, in {} and {}", files::folder_name(one), files::folder_name(other));
                }
                return Err(Refusal::at(name, reason).into());
            }
        }
        Ok(names.into_keys().collect())
    }

    /// Fails unless the catalog has the package that a `noun`, such as a channel, belongs to.
    fn require_package(&self, packages: &HashSet<&str>, name: &str, noun: &str, node: Node) -> Validated {
        require(packages.contains(name), node, || {
            let known = self.packages.iter().map(|package| package.get("name"));
            match name {
                _ if packages.is_empty() => "it needs one `olm.package`".to_owned(),
                "" => format!("the {noun}'s package is unset, not {}", listed(known)),
                _ => format!("the {noun}'s package is `{name}`, not {}", listed(known)),
            }
        })
    }

    fn check_channels(&self, packages: &HashSet<&str>) -> Validated<HashSet<(&'a str, &'a str)>> {
        let mut keys = HashSet::new();
        for &channel in &self.channels {
            let name = channel.get("name");
            let owner = channel.get("package");
            let entries = channel.get("entries");
            self.require_package(packages, owner.text(), "channel", owner)?;
            require(!name.is_empty(), name, || "a channel has no `name`".to_owned())?;
            require(keys.insert(channel_key(channel)), name, || format!("it has two channels {name}"))?;
            let has_entries = !entries.is_empty() || self.growing_channels.contains(&name.text());
            require(has_entries, name, || format!("channel {name} has no entries"))?;
            let mut names = HashSet::new();
            for csv in entries.items().map(|entry| entry.get("name")) {
                require(!csv.is_empty(), csv, || format!("an entry of channel {name} has no `name`"))?;
                require(names.insert(csv.text()), csv, || format!("channel {name} has two entries {csv}"))?;
            }
        }
        Ok(keys)
    }

    /// Checks that each entry has a bundle, and each bundle an entry.
    fn check_membership(&self, bundles: &Bundles) -> Validated {
        let mut listed = HashSet::new();
        let mut without_bundle = 0;
        for &channel in &self.channels {
            let (package, _) = channel_key(channel);
            for csv in channel.get("entries").items().map(|entry| entry.get("name")) {
                let key = (package, csv.text());
                without_bundle += usize::from(listed.insert(key) && !bundles.contains_key(&key));
                require(without_bundle <= self.unknown_bundles, csv, || format!("no bundle's image holds {csv}"))?;
            }
        }
        self.bundles.iter().try_for_each(|ListedBundle { package, name, node, .. }| {
            require(listed.contains(&(*package, *name)), *node, || format!("no channel has an entry for `{name}`"))
        })
    }

    fn check_deprecations(
        &self,
        packages: &HashSet<&str>,
        channels: &HashSet<(&str, &str)>,
        bundles: &Bundles,
    ) -> Validated {
        let mut owners = HashSet::new();
        for object in &self.deprecations {
            let owner = object.get("package");
            self.require_package(packages, owner.text(), "deprecation", owner)?;
            require(owners.insert(owner.text()), owner, || format!("it has two `olm.deprecations` for {owner}"))?;
            let mut subjects = HashSet::new();
            for notice in object.get("entries").items() {
                let reference = notice.get("reference");
                let message = notice.get("message");
                let name = reference.get("name").text();
                let exists = match fbc::schema(reference) {
                    fbc::PACKAGE => name.is_empty(),
                    fbc::CHANNEL => channels.contains(&(owner.text(), name)) || self.growing_channels.contains(&name),
                    fbc::BUNDLE => bundles.contains_key(&(owner.text(), name)) || self.unknown_bundles > 0,
                    _ => false,
                };
                let subject = || fbc::describe(&fbc::key_of(reference));
                require(exists, reference, || match fbc::schema(reference) {
                    fbc::PACKAGE => "a deprecation's reference to the package takes no `name`".to_owned(),
                    fbc::CHANNEL | fbc::BUNDLE => format!("it deprecates {}, which the catalog lacks", subject()),
                    _ => "a deprecation must refer to `olm.package`, `olm.channel` or `olm.bundle`".to_owned(),
                })?;
                require(subjects.insert(fbc::key_of(reference)), reference, || {
                    format!("it deprecates {} twice", subject())
                })?;
                require(!message.is_empty(), message, || "a deprecation needs a `message`".to_owned())?;
            }
        }
        Ok(())
    }

    fn check_edges(&self, object: Node<'a>, bundles: &Bundles) -> Validated {
        let (package, name) = channel_key(object);
        let mut entries = Vec::new();
        for node in object.get("entries").items() {
            let csv = node.get("name");
            for skipped in node.get("skips").items() {
                require(!skipped.is_empty(), skipped, || format!("{csv} has an empty name in `skips`"))?;
            }
            let range = node.get("skipRange");
            if !range.is_empty()
                && let Err(reason) = range.text().parse::<Range>()
            {
                let reason = format!("OLM cannot parse the range {range}: {reason}");
                return Err(in_channel(name, RefusalKind::InvalidRange, range, reason));
            }
            // The version is only for messages, so a guess will do for the bundle in an unknown image.
            let version = bundles.get(&(package, csv.text())).map(|bundle| bundle.version.clone());
            let version = version.or_else(|| version::in_csv_name(csv.text())).unwrap_or(Version::new(0, 0, 0));
            entries.push(Entry::linked(csv.text(), version, node));
        }
        if self.growing_channels.contains(&name) { Ok(()) } else { channel(&Channel::new(name, entries)) }
    }
}

fn in_channel(channel: &str, kind: RefusalKind, node: Node, reason: String) -> Box<Refusal> {
    Refusal { kind, channel: Some(channel.to_owned()), ..Refusal::at(node, reason) }.into()
}

/// Validates a channel's edges: it needs one head, whose `replaces` chain leads to every entry that is not skipped.
pub fn channel(channel: &Channel) -> Validated {
    let versions = |positions: &[usize]| listed(positions.iter().map(|position| &channel.entries[*position].version));
    let refused = |kind, position: usize, key, reason| {
        Err(in_channel(&channel.name, kind, channel.entries[position].node.get(key), reason))
    };
    if let [_, .., head] = channel.heads[..] {
        let reason = format!("there is more than one head: {}", versions(&channel.heads));
        return refused(RefusalKind::MultipleHeads, head, "replaces", reason);
    }
    let chain = std::iter::successors(channel.heads.first().copied(), |at| channel.replaced(*at));
    let is_endless = chain.take_while(|at| channel.skipped_by(*at).is_none()).nth(channel.entries.len()).is_some();
    if (channel.heads.is_empty() || is_endless)
        && let Some(ring) = channel.cycle()
    {
        return refused(RefusalKind::Cycle, ring[0], "replaces", channel.describe_cycle(&ring));
    }
    let off_chain = channel.off_chain();
    let Some(&last) = off_chain.last() else { return Ok(()) };
    let reason = format!(
        "`opm validate` refuses {}: neither skipped nor on the head's chain above its first skipped version",
        versions(&off_chain)
    );
    refused(RefusalKind::OffChain, last, "name", reason)
}
