//! What opm requires of a template, in order to render a valid catalog from it.

use std::collections::{HashMap, HashSet};

use olmship_base::diagnostic::{Problem, did_you_mean};
use olmship_base::yaml::{Kind, Node};

use super::model::{ListedBundle, Model, check_image, index_bundles};
use super::types::{check_object, expect};
use super::{Refusal, RefusalKind, Validated, require, stream};
use crate::catalog::{KnownBundleImages, Template, fbc};
use crate::graph::TIERS;
use crate::settings::TemplateKind;

const MAJOR_CHANNELS: &str = "GenerateMajorChannels";
const MINOR_CHANNELS: &str = "GenerateMinorChannels";
const PREFERENCE: &str = "DefaultChannelTypePreference";

/// Validates a template as `opm alpha render-template` does, and the result as `opm validate` does. What depends on an
/// image whose content is unknown is assumed to be right.
///
/// `growing_channels` get another entry before the template is rendered, so their heads are not checked.
pub fn template<'a>(
    template: &'a Template,
    known_images: &KnownBundleImages<'a>,
    growing_channels: &'a [&'a str],
) -> Validated {
    let root = template.document.root();
    let schema = root.get_in_any_case("schema");
    let mapped = template.kind.schema();
    require(schema.text() == mapped, schema, || {
        format!("the schema is {schema}, but ci.yaml maps this template as `{mapped}`")
    })?;
    match template.kind {
        TemplateKind::Basic => check_basic(template, known_images, growing_channels),
        TemplateKind::Semver => check_semver(template, known_images),
    }
}

/// Fails if opm would silently leave out a part of the template, or if the content of an image is unknown.
pub fn require_understood(template: &Template, known_images: &KnownBundleImages) -> Result<(), Problem> {
    template.document.only_root()?;
    if let Some(owner) = template.objects().into_iter().find_map(missing_owner) {
        return Err(owner.problem("opm leaves out this object, because it names no package").help("name the package"));
    }
    template.images().into_iter().try_for_each(|image| known_images.identify(image).map(drop))
}

/// The field that should name an object's package, if it is empty. opm does not write such an object to the catalog.
fn missing_owner(object: Node) -> Option<Node> {
    let key = match fbc::schema(object) {
        fbc::PACKAGE => "name",
        fbc::CHANNEL | fbc::DEPRECATIONS => "package",
        _ => return None,
    };
    Some(object.get(key)).filter(|owner| owner.is_empty())
}

/// The bundle in an image. None if the image's content is unknown.
fn bundle_in<'a>(image: Node<'a>, known_images: &KnownBundleImages<'a>) -> Validated<Option<ListedBundle<'a>>> {
    require(!image.is_empty(), image, || "a bundle has no `image`".to_owned())?;
    let Some((name, version)) = known_images.csv_in(image.text()) else {
        return check_image(image).map(|()| None);
    };
    let (package, release) = known_images.package_and_release(image.text());
    Ok(Some(ListedBundle { package, name, version, release, node: image }))
}

fn check_basic<'a>(
    template: &'a Template,
    known_images: &KnownBundleImages<'a>,
    growing_channels: &'a [&'a str],
) -> Validated {
    stream::first_objects(&template.document, 1)?;
    expect(template.document.root().get("entries"), Kind::List)?;
    let mut model = Model::default();
    model.growing_channels = growing_channels;
    let mut left_out = None;
    for object in template.objects() {
        check_object(object)?;
        if fbc::schema(object) == fbc::BUNDLE {
            let is_bare = ["package", "properties", "relatedImages"].iter().all(|key| object.get(key).is_empty());
            require(is_bare, object, || "a bundle may state only its `image`".to_owned())?;
            match bundle_in(object.get("image"), known_images)? {
                Some(bundle) => model.bundles.push(bundle),
                None => model.unknown_bundles += 1,
            }
        } else if let Some(owner) = missing_owner(object) {
            left_out.get_or_insert(owner);
        } else {
            model.add(object);
        }
    }
    // An object that is left out is the likely cause of any other fault.
    model.check().map_err(|refusal| match left_out {
        Some(owner) => Refusal::at(owner, format!("this object names no package, so {refusal}")).into(),
        None => refusal,
    })
}

/// Fails unless the node is null, or a mapping with only these keys in any case.
fn require_keys(node: Node, known: &[&str]) -> Validated {
    expect(node, Kind::Map)?;
    let unknown = node.entries().find(|(key, _)| !known.iter().any(|name| name.eq_ignore_ascii_case(key)));
    let Some((key, value)) = unknown else { return Ok(()) };
    let help = Some(did_you_mean(key, known.iter().copied()));
    Err(Refusal { help, ..Refusal::at(value.key(), format!("there is no key `{key}`")) }.into())
}

fn check_semver<'a>(template: &'a Template, known_images: &KnownBundleImages<'a>) -> Validated {
    let root = template.document.root();
    if let Some((key, location)) = template.document.repeated_keys().next() {
        return Err(Refusal::new(location, format!("`{key}` is set twice")).into());
    }
    require_keys(root, &[["Schema", MAJOR_CHANNELS, MINOR_CHANNELS, PREFERENCE].as_slice(), &TIERS].concat())?;
    check_channel_types(root)?;
    let mut images = HashSet::new();
    let mut bundles: Vec<ListedBundle> = Vec::new();
    for tier in TIERS {
        require_keys(root.get_in_any_case(tier), &["Bundles"])?;
        let items = root.get_in_any_case(tier).get_in_any_case("Bundles");
        expect(items, Kind::List)?;
        let mut names = HashSet::new();
        let mut versions = HashMap::new();
        for item in items.items() {
            require_keys(item, &["Image"])?;
            let image = item.get_in_any_case("Image");
            expect(image, Kind::String)?;
            // Several tiers may list the same image.
            let is_new = images.insert(image.text());
            let Some(bundle) = bundle_in(image, known_images)? else { continue };
            let ListedBundle { package, name, version, .. } = &bundle;
            let first = bundles.first().map_or(*package, |first| first.package);
            require(first == *package, image, || format!("the bundle's package is `{package}`, not `{first}`"))?;
            if !names.insert(*name) {
                let refusal = Refusal::at(image, format!("{tier} has two images whose CSV is named `{name}`"));
                return Err(Refusal { kind: RefusalKind::DuplicateBundle, ..refusal }.into());
            }
            let precedence = (version.major, version.minor, version.patch, version.pre.clone());
            if let Some(other) = versions.insert(precedence, *name) {
                return Err(Refusal::at(image, format!("the versions of `{other}` and `{name}` have no order")).into());
            }
            bundles.extend(is_new.then_some(bundle));
        }
    }
    if images.is_empty() {
        return Err(Refusal { kind: RefusalKind::NoBundles, ..Refusal::at(root, "it lists no bundle") }.into());
    }
    index_bundles(&bundles).map(drop)
}

fn check_channel_types(root: Node) -> Validated {
    let [majors, minors, preference] =
        [MAJOR_CHANNELS, MINOR_CHANNELS, PREFERENCE].map(|key| root.get_in_any_case(key));
    expect(majors, Kind::Bool)?;
    expect(minors, Kind::Bool)?;
    expect(preference, Kind::String)?;
    let (is_generated, setting) = match preference.text() {
        "" => return Ok(()),
        "major" => (majors.is_true(), MAJOR_CHANNELS),
        "minor" => (minors.is_true() || !majors.is_true(), MINOR_CHANNELS),
        _ => return Err(Refusal::at(preference, format!("{preference} is neither `major` nor `minor`")).into()),
    };
    require(is_generated, preference, || format!("the preference for {preference} channels needs `{setting}: true`"))
}
