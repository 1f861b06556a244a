//! Renders a catalog from a template, and compares the result with the committed catalog.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use olmship_base::diagnostic::{Problem, joined};
use olmship_base::yaml;
use olmship_base::yaml::{Document, Node};
use rayon::prelude::*;
use serde_json::Value;

use super::catalog_only::{CATALOG_FILE, CatalogOnly, ContentKind};
use super::fbc::{Content, Key, describe, key_of, key_of_value};
use super::losses::{Loss, lost_properties};
use super::{KnownBundleImages, Object, ParsedTemplate, catalog_only, fbc, validate};
use crate::graph::openshift_span;
use crate::hub::{FACTS, Package, hub_root};
use crate::version::OpenShift;

/// A newly rendered catalog, shared by OpenShift versions whose committed catalogs are identical.
pub struct Rendering<'a> {
    pub versions: Vec<OpenShift>,
    /// The objects of each file. An object that has not changed is taken from the committed catalog, so that its text
    /// stays the same.
    objects: BTreeMap<&'a str, Vec<Object<'a>>>,
    /// How the committed catalog differs from this rendering.
    pub differences: Vec<Difference<'a>>,
    pub lost_properties: Vec<Loss>,
}

pub struct Difference<'a> {
    /// The rest of a sentence that starts with "the catalog", such as "lacks channel `stable`".
    pub text: String,
    /// Where the committed catalog differs. This is a node and not a location, because finding a line number reads the
    /// whole file.
    pub node: Option<Node<'a>>,
}

/// A committed catalog's objects, by schema and name. Objects of one schema that have no name share a key.
type Committed<'a> = HashMap<Key, Vec<Node<'a>>>;

/// Groups a template's OpenShift versions so that each group needs to be rendered only once.
pub fn groups(parsed_template: &ParsedTemplate, package: &Package) -> Vec<Vec<OpenShift>> {
    let mut groups = IndexMap::<_, Vec<OpenShift>>::new();
    for version in &parsed_template.graph.openshift {
        let existing = package.rendered_catalogs().filter(|(other, _)| other == version);
        let files: Vec<_> = existing.map(|(_, document)| (document.path().file_name(), document.identity())).collect();
        groups.entry((FACTS.content_for(*version), files)).or_default().push(*version);
    }
    groups.into_values().collect()
}

impl<'a> Rendering<'a> {
    /// Renders only what the template says, as the hub's `make catalogs` does.
    pub fn of_template(
        parsed_template: &ParsedTemplate<'a>,
        known_images: &KnownBundleImages<'a>,
        versions: Vec<OpenShift>,
    ) -> Result<Self, Problem> {
        Self::new(parsed_template, known_images, versions, &[], &Committed::new())
    }

    /// Renders the template, adds the `kept` content, and leaves each published bundle object as it is. A new catalog
    /// copies the bundle objects from the catalog of the nearest OpenShift version.
    pub fn keeping(
        parsed_template: &ParsedTemplate<'a>,
        known_images: &KnownBundleImages<'a>,
        versions: Vec<OpenShift>,
        kept: &[CatalogOnly<'a>],
    ) -> Result<Self, Problem> {
        let rendered = known_images.package.catalog_versions();
        let nearest = rendered.range(..=versions[0]).next_back().or(rendered.first());
        let published = nearest.map(|version| known_images.package.catalog_objects(*version)).unwrap_or_default();
        Self::new(parsed_template, known_images, versions, kept, &by_key(&published))
    }

    fn new(
        parsed_template: &ParsedTemplate<'a>,
        known_images: &KnownBundleImages<'a>,
        versions: Vec<OpenShift>,
        kept: &[CatalogOnly<'a>],
        published: &Committed<'a>,
    ) -> Result<Self, Problem> {
        let in_order = known_images.package.catalog_objects(versions[0]);
        let committed = by_key(&in_order);
        let content = FACTS.content_for(versions[0]);
        let gaps: HashMap<_, _> =
            known_images.package.gaps().iter().map(|gap| (gap.folder, gap.to_problem())).collect();
        let bundles = parsed_template.bundles.par_iter().map(|(name, bundle)| {
            let key = (fbc::BUNDLE.to_owned(), (*name).to_owned());
            let has_image = |object: &Node| object.get("image").text() == bundle.image.text();
            let existing = committed.get(&key).map(|objects| objects[0]);
            let object = match published.get(&key).map(|objects| objects[0]).filter(has_image) {
                Some(published) => converted(published, content, bundle.image, known_images)?,
                None => known_images.object(bundle.image, content, existing.filter(has_image))?,
            };
            // An object generated from a partly unreadable folder would silently lack a manifest.
            let source = || known_images.package.built_from(bundle.image.text());
            if let Object::Generated(_) = object
                && let Some(problem) = source().and_then(|bundle| gaps.get(bundle.folder.as_path()))
            {
                return Err(problem.clone());
            }
            Ok((existing.map(|existing| lost_properties(existing, &object)).unwrap_or_default(), object))
        });
        let (lost, bundles): (Vec<_>, Vec<_>) = bundles.collect::<Result<Vec<_>, Problem>>()?.into_iter().unzip();
        let placed = assemble(parsed_template, bundles, kept);

        let mut wanted: HashMap<Key, usize> = HashMap::new();
        for (_, object) in &placed {
            *wanted.entry(key_of_object(object)).or_default() += 1;
        }
        let compared: Vec<_> = placed
            .into_par_iter()
            .map(|(file, object)| (file, compare(object, &committed, &parsed_template.from_older_opm)))
            .collect();
        let mut objects: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut differences = Vec::new();
        for (file, (object, difference)) in compared {
            objects.entry(file).or_default().push(object);
            differences.extend(difference);
        }
        for object in in_order {
            match wanted.get_mut(&key_of(object)) {
                Some(count) if *count > 0 => *count -= 1,
                _ => differences.push(Difference {
                    text: format!("also has {}", describe(&key_of(object))),
                    node: Some(object.get("name")),
                }),
            }
        }
        if differences.is_empty()
            && let Err(refusal) = validate::catalog(known_images.package.catalog_documents(versions[0]))
        {
            let text = format!("is refused by opm at {}: {refusal}", refusal.location);
            differences.push(Difference { text, node: None });
        }
        if differences.is_empty()
            && let Some(problem) =
                known_images.package.catalog_documents(versions[0]).find_map(validate::skipped_object)
        {
            differences.push(Difference { text: format!("is not read in full: {problem}"), node: None });
        }
        Ok(Self { versions, objects, differences, lost_properties: lost.into_iter().flatten().collect() })
    }

    /// The catalog's files by name, each with its new text, or None if the file does not change. The map is empty if
    /// the template is empty. Fails if opm would refuse the files.
    pub fn files(&self, package: &Package) -> Result<BTreeMap<&'a str, Option<String>>, Problem> {
        let side_files = catalog_only::side_files(package, self.versions[0]);
        let file = |(name, objects): (&&'a str, &Vec<Object>)| {
            let is_unchanged = side_files.iter().any(|(other, document)| {
                let is_held = objects.iter().all(|object| matches!(object, Object::Existing(_)));
                let is_read_in_full = || validate::skipped_object(document).is_none();
                other == name && is_held && document.roots().count() == objects.len() && is_read_in_full()
            });
            (*name, (!is_unchanged).then(|| objects.par_iter().map(|object| document(object, name)).collect()))
        };
        let files: BTreeMap<_, Option<String>> = self.objects.iter().map(file).collect();
        let mut documents = Vec::new();
        for (name, text) in &files {
            let name = format!("catalogs/{}/{name}", self.versions[0]);
            let path = hub_root(&package.folder).join(package.path_in_hub(&name));
            match text {
                Some(text) => documents.push(Document::parse(path, text.clone())?),
                None => documents.extend(package.file(&name).cloned()),
            }
        }
        let subject = || format!("the catalog that would be rendered for {}", openshift_span(&self.versions));
        validate::catalog(&documents).map_err(|refusal| refusal.to_problem(&subject()))?;
        Ok(files)
    }
}

/// Converts a published bundle object to the form `content`, if it is not already in that form.
fn converted<'a>(
    published: Node<'a>,
    content: Content,
    image: Node<'a>,
    known_images: &KnownBundleImages<'a>,
) -> Result<Object<'a>, Problem> {
    if Content::of(published) == content {
        return Ok(Object::Existing(published));
    }
    match known_images.manifests(image.text()) {
        Some(bundle) => Ok(Object::Generated(fbc::with_content(published, &bundle, bundle.require_csv()?, content))),
        None => known_images.object(image, content, Some(published)),
    }
}

/// Puts all objects in opm's order, each with the name of its file. Content from an extra file stays in that file,
/// because the hub's bot does not overwrite it there.
fn assemble<'a>(
    parsed_template: &ParsedTemplate,
    bundles: Vec<Object<'a>>,
    kept: &[CatalogOnly<'a>],
) -> Vec<(&'a str, Object<'a>)> {
    let mut stated = [parsed_template.package_and_channels.clone(), parsed_template.other_objects.clone()].concat();
    let stated_count = stated.len();
    catalog_only::add_to(&mut stated, kept.iter().filter(|found| found.kind != ContentKind::Object));
    let new_deprecations = stated.split_off(stated_count);
    let other_objects = stated.split_off(parsed_template.package_and_channels.len());
    let file_of = |found: &CatalogOnly<'a>| found.side_file.unwrap_or(CATALOG_FILE);

    let rendered = stated
        .into_iter()
        .map(Object::Generated)
        .chain(bundles)
        .chain(other_objects.into_iter().map(Object::Generated));
    let mut placed: Vec<_> = rendered.map(|object| (CATALOG_FILE, object)).collect();
    let others = kept.iter().filter(|found| found.kind == ContentKind::Object);
    placed.extend(others.map(|found| (file_of(found), Object::Existing(found.node))));
    let notices_file = kept.iter().find(|found| found.kind == ContentKind::Notice).map_or(CATALOG_FILE, file_of);
    placed.extend(new_deprecations.into_iter().map(|object| (notices_file, Object::Generated(object))));
    placed
}

fn document(object: &Object, file: &str) -> String {
    match object {
        Object::Existing(node) if file.ends_with(".json") => format!("{:#}\n", node.to_json()),
        Object::Generated(value) if file.ends_with(".json") => format!("{value:#}\n"),
        Object::Existing(node) => format!("---\n{}", yaml::extract(*node)),
        Object::Generated(value) => {
            let mut value = value.clone();
            value.sort_all_objects();
            format!("---\n{}", yaml::emit(&value))
        }
    }
}

fn by_key<'a>(objects: &[Node<'a>]) -> Committed<'a> {
    let mut by_key = Committed::new();
    for object in objects {
        by_key.entry(key_of(*object)).or_default().push(*object);
    }
    by_key
}

fn key_of_object(object: &Object) -> Key {
    match object {
        Object::Existing(node) => key_of(*node),
        Object::Generated(value) => key_of_value(value),
    }
}

/// Compares a rendered object with the committed one. If they are equal, returns the committed object in its place.
fn compare<'a>(
    object: Object<'a>,
    committed: &Committed<'a>,
    from_older_opm: &[Value],
) -> (Object<'a>, Option<Difference<'a>>) {
    let key = key_of_object(&object);
    let Some(same_key) = committed.get(&key) else {
        return (object, Some(Difference { text: format!("lacks {}", describe(&key)), node: None }));
    };
    let differing_from = |old: Node| match &object {
        Object::Existing(node) if node.is(old) => Vec::new(),
        Object::Existing(node) => differing_fields(&old.to_json(), &node.to_json()),
        Object::Generated(value) => differing_fields(&old.to_json(), value),
    };
    if let Some(same) = same_key.iter().find(|old| differing_from(**old).is_empty()) {
        return (Object::Existing(*same), None);
    }
    let old = same_key[0];
    if from_older_opm
        .iter()
        .any(|earlier| earlier["name"] == key.1 && differing_fields(&old.to_json(), earlier).is_empty())
    {
        return (object, None);
    }
    let fields = differing_from(old);
    let text = format!("differs in {} of {}", joined(fields.iter().map(|field| format!("`{field}`"))), describe(&key));
    (object, Some(Difference { text, node: Some(old.get(&fields[0]).key()) }))
}

fn differing_fields(old: &Value, new: &Value) -> Vec<String> {
    let keys: BTreeSet<_> = [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    keys.into_iter().filter(|key| !is_same(&old[key], &new[key])).cloned().collect()
}

/// Compares one field of two objects. Lists such as `properties` and `entries` are compared as sets. An empty list
/// equals a missing one, because opm leaves out empty lists.
fn is_same(old: &Value, new: &Value) -> bool {
    let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    let Some((old, new)) = old.as_array().zip(new.as_array()) else {
        return old == new || (is_empty(old) && is_empty(new));
    };
    old == new || old.iter().collect::<HashSet<_>>() == new.iter().collect::<HashSet<_>>()
}
