//! A catalog from its template's outline, and how the committed one differs from that.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;
use serde_json::Value;

use super::outline::Outline;
use super::shelf::{Object, Shelf};
use crate::diagnostic::{Location, Problem, listed};
use crate::fbc;
use crate::hub::FACTS;
use crate::version::OpenShift;
use crate::yaml::{self, Node};

/// The catalog of some OpenShift versions, which have the same one now too.
pub struct Rendering<'a> {
    pub versions: Vec<OpenShift>,
    /// Where the committed catalog has the same value, its own object, so that its bytes stay.
    objects: Vec<Object<'a>>,
    /// What the committed catalog has otherwise.
    pub differences: Vec<Difference>,
}

pub struct Difference {
    /// Completes "the catalog".
    pub text: String,
    pub location: Option<Location>,
}

/// An object's schema and name.
type Key = (String, String);

pub fn render<'a>(outline: &Outline<'a>, shelf: &Shelf<'a>) -> Result<Vec<Rendering<'a>>, Problem> {
    let mut alike = indexmap::IndexMap::<_, Vec<OpenShift>>::new();
    for version in &outline.graph.openshift {
        let own = shelf.package.rendered_catalogs().filter(|(other, _)| other == version);
        let files: Vec<_> = own.map(|(_, document)| document.identity()).collect();
        alike.entry((FACTS.content_for(*version), files)).or_default().push(*version);
    }
    alike.into_values().map(|versions| Rendering::new(outline, shelf, versions)).collect()
}

impl<'a> Rendering<'a> {
    fn new(outline: &Outline<'a>, shelf: &Shelf<'a>, versions: Vec<OpenShift>) -> Result<Self, Problem> {
        let committed = shelf.package.catalog_objects(versions[0]);
        let by_key: HashMap<Key, Node> = committed.iter().map(|object| (key_of(*object), *object)).collect();
        let content = FACTS.content_for(versions[0]);
        let bundles = outline.bundles.par_iter().map(|(name, listing)| {
            let own = by_key.get(&(fbc::BUNDLE.to_owned(), (*name).to_owned())).copied();
            let own = own.filter(|own| own.get("image").text() == listing.image.text());
            shelf.object(listing.image, content, own)
        });
        let made = |objects: &[Value]| Vec::from_iter(objects.iter().cloned().map(Object::Made));
        let all = made(&outline.heading)
            .into_par_iter()
            .map(Ok)
            .chain(bundles)
            .chain(made(&outline.trailing).into_par_iter().map(Ok));
        let compared = all.map(|object| object.map(|object| compare(object, &by_key, &outline.outdated)));
        let (objects, differences): (Vec<_>, Vec<_>) =
            compared.collect::<Result<Vec<_>, Problem>>()?.into_iter().unzip();
        let mut differences: Vec<_> = differences.into_iter().flatten().collect();
        let mut wanted: Vec<Key> = objects.iter().map(Object::key).collect();
        for object in committed {
            match wanted.iter().position(|key| *key == key_of(object)) {
                Some(position) => _ = wanted.swap_remove(position),
                None => differences.push(Difference {
                    text: format!("also has {}", describe(&key_of(object))),
                    location: Some(object.get("name").location()),
                }),
            }
        }
        Ok(Self { versions, objects, differences })
    }

    /// None where the template gives no catalog.
    pub fn text(&self) -> Option<String> {
        let document = |object: &Object| match object {
            Object::Held(node) => format!("---\n{}", yaml::extract(*node)),
            Object::Made(value) => {
                let mut value = value.clone();
                value.sort_all_objects();
                format!("---\n{}", yaml::emit(&value))
            }
        };
        (!self.objects.is_empty()).then(|| self.objects.par_iter().map(document).collect())
    }
}

impl Object<'_> {
    fn key(&self) -> Key {
        match self {
            Self::Held(node) => key_of(*node),
            Self::Made(value) => {
                let text = |key: &str| value[key].as_str().unwrap_or_default().to_owned();
                (text("schema"), text("name"))
            }
        }
    }
}

fn key_of(object: Node) -> Key {
    (fbc::schema(object).to_owned(), object.get("name").text().to_owned())
}

fn describe((schema, name): &Key) -> String {
    match schema.strip_prefix("olm.") {
        _ if name.is_empty() => format!("`{schema}`"),
        Some(noun) => format!("{noun} `{name}`"),
        None => format!("{schema} `{name}`"),
    }
}

fn compare<'a>(
    object: Object<'a>,
    committed: &HashMap<Key, Node<'a>>,
    outdated: &[Value],
) -> (Object<'a>, Option<Difference>) {
    let key = object.key();
    let Some(&old) = committed.get(&key) else {
        return (object, Some(Difference { text: format!("lacks {}", describe(&key)), location: None }));
    };
    let fields = match &object {
        Object::Held(node) if node.is(old) => Vec::new(),
        Object::Held(node) => differing_fields(&old.to_json(), &node.to_json()),
        Object::Made(value) => differing_fields(&old.to_json(), value),
    };
    let Some(first) = fields.first() else { return (Object::Held(old), None) };
    if outdated.iter().any(|earlier| earlier["name"] == key.1 && differing_fields(&old.to_json(), earlier).is_empty()) {
        return (object, None);
    }
    let text = format!("differs in {} of {}", listed(fields.iter().map(|field| format!("`{field}`"))), describe(&key));
    (object, Some(Difference { text, location: Some(old.get(first).key().location()) }))
}

fn differing_fields(old: &Value, new: &Value) -> Vec<String> {
    let keys: BTreeSet<_> = [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    keys.into_iter().filter(|key| !is_same(&old[key], &new[key])).cloned().collect()
}

/// An object's own lists are sets: of properties, of related images, of a channel's entries. opm leaves out an empty one.
fn is_same(old: &Value, new: &Value) -> bool {
    let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    let Some((old, new)) = old.as_array().zip(new.as_array()) else {
        return old == new || (is_empty(old) && is_empty(new));
    };
    old == new || (old.iter().all(|item| new.contains(item)) && new.iter().all(|item| old.contains(item)))
}
