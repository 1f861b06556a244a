//! Lookups in the rendered catalogs that are committed to a hub.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use olmship_base::yaml::{Document, Node};

use super::fbc;
use crate::bundle::Bundle;
use crate::hub::Package;
use crate::reference::Reference;
use crate::version::{self, OpenShift, Version};

/// An index of the `olm.bundle` objects in a package's catalogs. If several catalogs list a bundle, the first is used.
#[derive(Clone, Default)]
pub(crate) struct ListedBundles {
    by_csv_name: HashMap<String, ListedBundle>,
    csv_name_by_image: HashMap<String, String>,
}

#[derive(Clone)]
struct ListedBundle {
    image: String,
    version: Option<Version>,
}

impl Package {
    fn listed_index(&self) -> &ListedBundles {
        self.listed.get_or_init(|| {
            let mut index = ListedBundles::default();
            for object in self.listed_bundles() {
                let name = object.get("name").text();
                let image = object.get("image").text();
                let listed = || ListedBundle { image: image.to_owned(), version: fbc::version_of(object) };
                index.by_csv_name.entry(name.to_owned()).or_insert_with(listed);
                index.csv_name_by_image.entry(image.to_owned()).or_insert_with(|| name.to_owned());
            }
            index
        })
    }

    /// The OpenShift versions that have a rendered catalog.
    pub fn catalog_versions(&self) -> BTreeSet<OpenShift> {
        self.rendered_catalogs().map(|(version, _)| version).collect()
    }

    /// The files of each committed catalog. OpenShift versions whose files are identical share one item.
    pub fn distinct_catalogs(&self) -> Vec<(Vec<OpenShift>, Vec<&Document>)> {
        let mut distinct = IndexMap::new();
        for version in self.catalog_versions() {
            let files: Vec<_> = self.catalog_documents(version).collect();
            let identities: Vec<_> = files.iter().map(|file| file.identity()).collect();
            distinct.entry(identities).or_insert((Vec::new(), files)).0.push(version);
        }
        distinct.into_values().collect()
    }

    pub fn catalog_documents(&self, version: OpenShift) -> impl Iterator<Item = &Document> {
        self.rendered_catalogs().filter(move |(other, _)| *other == version).map(|(_, document)| document)
    }

    /// The objects in the committed catalog of one OpenShift version, without those of [`Self::other_packages`].
    pub fn catalog_objects(&self, version: OpenShift) -> Vec<Node<'_>> {
        let others: HashSet<_> = self.other_packages(version).into_iter().map(Node::text).collect();
        let is_own = |object: &Node| {
            let key = if fbc::schema(*object) == fbc::PACKAGE { "name" } else { "package" };
            !others.contains(object.get(key).text())
        };
        let objects = self.catalog_documents(version).flat_map(Document::roots);
        objects.filter(|object| others.is_empty() || is_own(object)).collect()
    }

    /// The names of the packages that a catalog's folder holds besides this one. opm allows any number in a folder.
    pub fn other_packages(&self, version: OpenShift) -> Vec<Node<'_>> {
        let objects = self.catalog_documents(version).flat_map(Document::roots);
        let packages = objects.filter(|object| fbc::schema(*object) == fbc::PACKAGE);
        let mut names: Vec<_> = packages.map(|package| package.get("name")).collect();
        let own = names.iter().find(|name| name.text() == self.name_in_catalogs()).or(names.first()).copied();
        names.retain(|name| own.is_some_and(|own| own.text() != name.text()));
        names
    }

    /// The `olm.bundle` objects of all rendered catalogs.
    pub fn listed_bundles(&self) -> impl Iterator<Item = Node<'_>> {
        let objects = self.catalog_versions().into_iter().flat_map(|version| self.catalog_objects(version));
        objects.filter(|object| fbc::schema(*object) == fbc::BUNDLE)
    }

    /// The version of a CSV, taken from its bundle, from a catalog, or as a last resort from its name.
    pub fn version_of(&self, csv_name: &str) -> Option<Version> {
        let listed = || self.listed_index().by_csv_name.get(csv_name)?.version.clone();
        self.bundle(csv_name).and_then(Bundle::version).or_else(listed).or_else(|| version::in_csv_name(csv_name))
    }

    /// The bundle that the hub built an image from. None unless the image is named after the package and its tag is the
    /// name of a bundle's folder.
    pub(crate) fn built_from(&self, image: &str) -> Option<&Bundle> {
        let image: Reference = image.parse().ok()?;
        let is_own = image.digest.is_none() && [&self.name, self.name_in_catalogs()].contains(&image.short_name());
        let tag = image.tag.filter(|_| is_own)?;
        self.bundle_in_folder(&tag).or_else(|| self.bundle_in_folder(tag.trim_start_matches('v')))
    }

    /// The icon of the newest bundle that has one, in the form that a catalog uses.
    pub fn newest_icon(&self) -> Option<serde_json::Value> {
        self.bundles.iter().rev().filter_map(Bundle::csv).find_map(fbc::icon)
    }

    /// The bundle image of a CSV, according to the catalogs. None if no catalog lists the CSV.
    pub fn published_image(&self, csv_name: &str) -> Option<Reference> {
        self.listed_index().by_csv_name.get(csv_name)?.image.parse().ok()
    }

    /// The name and version of the CSV in a bundle image, found through the image's tag or through a catalog.
    pub fn csv_in_image(&self, image: &str) -> Option<(&str, Version)> {
        let by_tag = self.built_from(image).and_then(Bundle::csv).map(|csv| csv.name());
        let name = by_tag.or_else(|| self.listed_index().csv_name_by_image.get(image).map(String::as_str))?;
        Some((name, self.version_of(name)?))
    }

    /// The OpenShift versions whose rendered catalog offers a CSV.
    pub fn offered_on(&self, csv_name: &str) -> Vec<OpenShift> {
        let offers = |object: Node| fbc::schema(object) == fbc::BUNDLE && object.get("name").text() == csv_name;
        let mut versions: Vec<_> = self
            .rendered_catalogs()
            .filter(|(_, document)| document.roots().any(offers))
            .map(|(version, _)| version)
            .collect();
        versions.sort();
        versions
    }
}
