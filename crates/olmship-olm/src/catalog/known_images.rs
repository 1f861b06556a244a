//! Finds out what a bundle image contains: from the hub's bundle folders, from its catalogs, or from a pulled image.

use std::collections::{BTreeMap, HashMap};

use olmship_base::diagnostic::Problem;
use olmship_base::yaml::Node;
use serde_json::Value;

use super::fbc;
use super::fbc::Content;
use crate::bundle::Bundle;
use crate::hub::Package;
use crate::version::Version;

/// The bundles whose content is known from another source than the hub's files, such as a pulled image, by image
/// reference.
pub type PulledBundles = BTreeMap<String, Bundle>;

pub struct KnownBundleImages<'a> {
    pub package: &'a Package,
    pulled: &'a PulledBundles,
    /// The `olm.bundle` objects of the committed catalogs, by image reference.
    listed: HashMap<&'a str, Vec<Node<'a>>>,
}

/// An object of a catalog.
pub enum Object<'a> {
    /// An object that a committed catalog already has. Its text is reused, so that its formatting stays.
    Existing(Node<'a>),
    Generated(Value),
}

impl<'a> KnownBundleImages<'a> {
    pub fn new(package: &'a Package, pulled: &'a PulledBundles) -> Self {
        let mut listed: HashMap<_, Vec<_>> = HashMap::new();
        for object in package.listed_bundles() {
            listed.entry(object.get("image").text()).or_default().push(object);
        }
        Self { package, pulled, listed }
    }

    /// The bundle that the image is certain to contain, because it was pulled or was built from a folder in the hub.
    fn source(&self, image: &str) -> Option<&'a Bundle> {
        self.pulled.get(image).or_else(|| self.package.built_from(image))
    }

    fn listed_objects(&self, image: &str) -> impl Iterator<Item = Node<'a>> {
        self.listed.get(image).into_iter().flatten().copied()
    }

    fn listed_object(&self, image: &str, content: Content) -> Option<Node<'a>> {
        self.listed_objects(image).find(|object| Content::of(*object) == content)
    }

    /// The name and the version of the CSV in an image.
    pub fn identify(&self, image: Node) -> Result<(&'a str, Version), Problem> {
        self.csv_in(image.text()).ok_or_else(|| unknown(image))
    }

    /// Like [`Self::identify`]. None if the image's content is unknown.
    pub(super) fn csv_in(&self, image: &str) -> Option<(&'a str, Version)> {
        let of_source = self.source(image).and_then(|bundle| Some((bundle.csv()?.name(), bundle.version()?)));
        let listed = self.listed_objects(image).next();
        of_source.or_else(|| Some((listed?.get("name").text(), fbc::version_of(listed?)?)))
    }

    /// The package and the release of the bundle in an image. The release is empty if the bundle has none.
    pub(super) fn package_and_release(&self, image: &str) -> (&'a str, &'a str) {
        let of_source = |bundle: &'a Bundle| Some((bundle.package(), bundle.csv()?.release().unwrap_or_default()));
        let of_listed = || {
            let identity = fbc::values(self.listed_objects(image).next()?, fbc::PACKAGE).next()?;
            Some((identity.get("packageName").text(), identity.get("release").text()))
        };
        let known = self.source(image).and_then(of_source).filter(|(package, _)| !package.is_empty());
        known.or_else(of_listed).unwrap_or((self.package.name_in_catalogs(), ""))
    }

    /// The manifests in an image. If they are unknown, returns those of the hub's bundle with the same CSV name.
    pub fn manifests(&self, image: &str) -> Option<Bundle> {
        let embedded = || self.listed_object(image, Content::Objects).map(fbc::embedded_bundle);
        let same_csv = || self.package.bundle(self.listed_objects(image).next()?.get("name").text()).cloned();
        self.source(image).cloned().or_else(embedded).or_else(same_csv)
    }

    /// Whether the image must be pulled before its bundle can be rendered in the form `content`.
    pub fn lacks(&self, image: &str, content: Content) -> bool {
        self.source(image).is_none() && self.listed_object(image, content).is_none() && self.manifests(image).is_none()
    }

    /// The `olm.bundle` object of an image.
    ///
    /// Only a catalog says what an image pinned by digest contains. For such an image, the preferred source is `in_catalog`,
    /// the image's object in the catalog that is being rendered.
    pub fn object(
        &self,
        image: Node<'a>,
        content: Content,
        in_catalog: Option<Node<'a>>,
    ) -> Result<Object<'a>, Problem> {
        let name = image.text();
        if let Some(bundle) = self.source(name) {
            let object = fbc::bundle_object(bundle.package(), bundle, bundle.require_csv()?, name, content);
            return Ok(Object::Generated(object));
        }
        if let Some(object) = in_catalog
            .filter(|in_catalog| Content::of(*in_catalog) == content)
            .or_else(|| self.listed_object(name, content))
        {
            return Ok(Object::Existing(object));
        }
        let (object, bundle) =
            self.listed_objects(name).next().zip(self.manifests(name)).ok_or_else(|| unknown(image))?;
        Ok(Object::Generated(fbc::with_content(object, &bundle, bundle.require_csv()?, content)))
    }
}

fn unknown(image: Node) -> Problem {
    image
        .problem(format!("neither a catalog nor a bundle's folder tells what is in {}", image.text()))
        .help("pass --online to `olmship catalog` to pull it, or take it out of the template")
}
