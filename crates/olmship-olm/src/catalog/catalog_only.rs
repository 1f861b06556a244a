//! Content that is in a committed catalog but not in its template, such as a deprecation notice added by hand.

use std::collections::{HashMap, HashSet};

use olmship_base::yaml::{Document, Node};
use serde_json::{Value, json};

use super::fbc::{Key, describe, key_of, key_of_value};
use super::losses::Loss;
use super::{ParsedTemplate, fbc};
use crate::hub::Package;
use crate::settings::TemplateKind;
use crate::version::OpenShift;

/// The file that the hub renders a template into.
pub const CATALOG_FILE: &str = "catalog.yaml";

/// One piece of content that a committed catalog has and its template does not produce. Differences in the upgrade
/// graph and in bundles are found by [`super::losses`] instead.
#[derive(Clone)]
pub struct CatalogOnly<'a> {
    pub kind: ContentKind,
    pub node: Node<'a>,
    /// The name of the file that contains the content, if that file is not `catalog.yaml`.
    pub side_file: Option<&'a str>,
    pub in_template: InTemplate,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ContentKind {
    /// The package's icon or description.
    Field(&'static str),
    /// An item of the `properties` of the package or of a channel.
    Property(Key),
    /// An entry of `olm.deprecations`.
    Notice,
    /// An object of any other schema.
    Object,
}

/// What the template has in place of a piece of catalog content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InTemplate {
    /// The template has nothing in its place.
    Absent,
    /// The template has a different value for the same content.
    Different,
    /// The template lacks the channel or bundle that the content refers to.
    SubjectAbsent,
}

impl CatalogOnly<'_> {
    pub fn describe(&self) -> String {
        match &self.kind {
            ContentKind::Field(field) => format!("the package's {field}"),
            ContentKind::Property(owner) => format!("the property {} of {}", self.node.get("type"), describe(owner)),
            ContentKind::Notice => match key_of(self.node.get("reference")) {
                (_, name) if name.is_empty() => "the deprecation notice of the package".to_owned(),
                subject => format!("the deprecation notice of {}", describe(&subject)),
            },
            ContentKind::Object => describe(&key_of(self.node)),
        }
    }

    pub fn as_loss(&self) -> Loss {
        Loss { what: self.describe(), location: self.node.location() }
    }

    /// A key that is equal for equal content in the catalogs of different OpenShift versions.
    pub fn identity(&self) -> (ContentKind, Value) {
        (self.kind.clone(), self.node.to_json())
    }
}

/// The extra files in a catalog's folder, by name. The hub's bot does not touch them when it renders.
pub(crate) fn side_files(package: &Package, version: OpenShift) -> Vec<(&str, &Document)> {
    let prefix = format!("catalogs/{version}/");
    let files =
        package.catalog_files(version).filter_map(|name| Some((name.strip_prefix(&prefix)?, package.file(name)?)));
    let holds_package = |document: &Document| document.roots().any(|object| fbc::schema(object) == fbc::PACKAGE);
    files.filter(|(name, document)| *name != CATALOG_FILE && !holds_package(document)).collect()
}

/// Finds the content of one OpenShift version's committed catalog that the template does not produce. Returns nothing
/// if the template is empty.
pub fn find<'a>(
    package: &'a Package,
    version: OpenShift,
    kind: TemplateKind,
    parsed_template: &ParsedTemplate,
) -> Vec<CatalogOnly<'a>> {
    let Some(stated_package) = parsed_template.package_and_channels.first() else { return Vec::new() };
    let package_and_channels: HashMap<Key, &Value> =
        parsed_template.package_and_channels.iter().map(|object| (key_of_value(object), object)).collect();
    let side_files = side_files(package, version);
    let committed = package.catalog_objects(version);
    let others = OtherObjects::new(parsed_template, &committed);
    let mut found = Vec::new();
    for object in committed {
        let side_file = side_files.iter().find(|(_, document)| document.path() == object.document().path());
        let mut add = |kind, node, in_template: Option<InTemplate>| {
            let side_file = side_file.map(|(name, _)| *name);
            found.extend(in_template.map(|in_template| CatalogOnly { kind, node, side_file, in_template }));
        };
        match fbc::schema(object) {
            fbc::BUNDLE => {}
            schema @ (fbc::PACKAGE | fbc::CHANNEL) => {
                if schema == fbc::PACKAGE {
                    for field in ["icon", "description"] {
                        let node = object.get(field);
                        add(ContentKind::Field(field), node, compare_field(package, kind, field, node, stated_package));
                    }
                }
                let key = key_of(object);
                for property in object.get("properties").items() {
                    add(
                        ContentKind::Property(key.clone()),
                        property,
                        compare_property(property, package_and_channels.get(&key).copied()),
                    );
                }
            }
            fbc::DEPRECATIONS => {
                for notice in object.get("entries").items() {
                    add(ContentKind::Notice, notice, others.compare_notice(notice, parsed_template));
                }
            }
            _ => add(ContentKind::Object, object, others.compare(object)),
        }
    }
    found
}

/// Compares the package's icon or description with the template's. Like the other comparisons in this file, it returns
/// None if they match.
fn compare_field(package: &Package, kind: TemplateKind, field: &str, node: Node, stated: &Value) -> Option<InTemplate> {
    let value = node.to_json();
    let is_blank = |value: &Value| value.get("base64data").unwrap_or(value).as_str().is_none_or(str::is_empty);
    if is_blank(&value) || value == stated[field] {
        return None;
    }
    if is_blank(&stated[field]) {
        return Some(InTemplate::Absent);
    }
    // A semver template copies both fields from the channel head. A value that matches any bundle was therefore copied
    // from an earlier head, and was not written by hand.
    let is_of_a_bundle = || {
        let mut csvs = package.bundles.iter().filter_map(|bundle| bundle.csv());
        csvs.any(|csv| fbc::package_object("", "", Some(csv))[field] == value || csv.spec().get(field).same_as(node))
    };
    (kind != TemplateKind::Semver || !is_of_a_bundle()).then_some(InTemplate::Different)
}

fn compare_property(property: Node, owner: Option<&Value>) -> Option<InTemplate> {
    let Some(owner) = owner else { return Some(InTemplate::SubjectAbsent) };
    let value = property.to_json();
    let stated = owner["properties"].as_array().map_or(&[][..], Vec::as_slice);
    let has_type = stated.iter().any(|other| other["type"] == value["type"]);
    (!stated.contains(&value)).then_some(if has_type { InTemplate::Different } else { InTemplate::Absent })
}

/// A template's deprecation notices, and its objects of other schemas.
struct OtherObjects<'t> {
    /// The message of each notice, by the package, channel or bundle that it deprecates.
    messages: HashMap<Key, &'t Value>,
    objects: HashSet<&'t Value>,
    /// The keys of the template's objects that are missing from the catalog or have a different value there.
    changed: HashSet<Key>,
}

impl<'t> OtherObjects<'t> {
    fn new(parsed_template: &'t ParsedTemplate, committed: &[Node]) -> Self {
        let deprecations = parsed_template.other_objects.iter().filter(|object| object["schema"] == fbc::DEPRECATIONS);
        let notices = deprecations.filter_map(|object| object["entries"].as_array()).flatten();
        let others = committed.iter().filter(|object| ![fbc::BUNDLE, fbc::CHANNEL].contains(&fbc::schema(**object)));
        let committed: HashSet<Value> = others.map(|object| object.to_json()).collect();
        let changed = parsed_template.other_objects.iter().filter(|object| !committed.contains(object));
        Self {
            messages: notices.map(|notice| (key_of_value(&notice["reference"]), &notice["message"])).collect(),
            objects: parsed_template.other_objects.iter().collect(),
            changed: changed.map(key_of_value).collect(),
        }
    }

    fn compare_notice(&self, notice: Node, parsed_template: &ParsedTemplate) -> Option<InTemplate> {
        let subject = key_of(notice.get("reference"));
        let has_subject = match subject.0.as_str() {
            fbc::CHANNEL => parsed_template.graph.channel(&subject.1).is_some(),
            fbc::BUNDLE => parsed_template.bundles.contains_key(subject.1.as_str()),
            _ => true,
        };
        match self.messages.get(&subject) {
            Some(message) => (**message != notice.get("message").to_json()).then_some(InTemplate::Different),
            None if has_subject => Some(InTemplate::Absent),
            None => Some(InTemplate::SubjectAbsent),
        }
    }

    fn compare(&self, object: Node) -> Option<InTemplate> {
        let in_template =
            if self.changed.contains(&key_of(object)) { InTemplate::Different } else { InTemplate::Absent };
        (!self.objects.contains(&object.to_json())).then_some(in_template)
    }
}

/// Adds catalog-only content to the objects of a catalog or of a basic template.
pub fn add_to<'c, 'a: 'c>(objects: &mut Vec<Value>, additions: impl IntoIterator<Item = &'c CatalogOnly<'a>>) {
    let positions: HashMap<Key, usize> = objects.iter().map(key_of_value).zip(0..).collect();
    let Some(package) = objects.iter().position(|object| object["schema"] == fbc::PACKAGE) else { return };
    let mut notices = Vec::new();
    for addition in additions {
        let value = addition.node.to_json();
        match &addition.kind {
            ContentKind::Field(field) => objects[package][field] = value,
            ContentKind::Property(owner) => {
                if let Some(&owner) = positions.get(owner) {
                    fbc::list(&mut objects[owner]["properties"]).push(value);
                }
            }
            ContentKind::Notice => notices.push(value),
            ContentKind::Object => objects.push(value),
        }
    }
    match objects.iter_mut().find(|object| object["schema"] == fbc::DEPRECATIONS) {
        _ if notices.is_empty() => {}
        Some(deprecations) => fbc::list(&mut deprecations["entries"]).extend(notices),
        None => {
            objects.push(json!({"schema": fbc::DEPRECATIONS, "package": objects[package]["name"], "entries": notices}))
        }
    }
}
