//! One operator's bundles, `ci.yaml`, templates and catalogs in a hub.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use olmship_base::diagnostic::Problem;
use olmship_base::yaml::{Document, Node};
use olmship_base::{files, yaml};

use crate::bundle::{Bundle, BundleFile};
use crate::catalog::ListedBundles;
use crate::graph::Entry;
use crate::profile::{GraphMode, HubProfile};
use crate::version::{OpenShift, Version};

pub const CI_FILE: &str = "ci.yaml";
/// The key in `ci.yaml` under which olmship lists withdrawn CSVs. The hubs ignore keys that they do not know.
pub const WITHDRAWN: &str = "olmshipWithdrawn";
/// The key of `ci.yaml` that names a certification project.
pub const PROJECT_ID: &str = "cert_project_id";
pub const TEMPLATES: &str = "catalog-templates/";
pub(super) const CATALOGS: &str = "catalogs/";

/// The root folder of the hub that contains `operators/<package>`.
pub fn hub_root(package: &Path) -> PathBuf {
    let operators = package.parent().filter(|parent| parent.ends_with("operators"));
    operators.map_or_else(|| package.join("../.."), |operators| operators.with_file_name(""))
}

pub(super) fn path_in_hub(package: &str, name: &str) -> String {
    match name.strip_prefix(CATALOGS).and_then(|rest| rest.split_once('/')) {
        Some((version, file)) => match file.strip_prefix("../") {
            Some(beside) => format!("{CATALOGS}{version}/{beside}"),
            None => format!("{CATALOGS}{version}/{package}/{file}"),
        },
        None => format!("operators/{package}/{name}"),
    }
}

/// Whether a hub's `catalogs/` has a folder for each OpenShift version that the hub serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CatalogListing {
    /// Every served version has a folder, as in a built-in hub's own repository.
    Complete,
    /// A sparse checkout or a custom hub may have only the folders that its packages use.
    Partial,
}

/// Everything that a hub stores for one operator.
#[derive(Clone)]
pub struct Package {
    pub name: String,
    pub folder: PathBuf,
    pub profile: &'static HubProfile,
    /// The OpenShift versions for which the hub has a separate catalog, oldest first.
    pub openshift_catalogs: Vec<OpenShift>,
    /// The repository to which a custom hub publishes the bundle images. The setting applies regardless of the hub's
    /// profile.
    pub own_repository: Option<String>,
    /// The bundles, oldest first.
    pub bundles: Vec<Bundle>,
    /// `ci.yaml`, `catalog-templates/*`, and the package's files in the hub's `catalogs/<version>/`.
    pub files: Vec<BundleFile>,
    /// Where opm ignores text in a catalog's file, by the file's name. Only [`Self::without_ignored_text`] fills it.
    pub ignored_text: BTreeMap<String, Problem>,
    /// If the hub does not have this package yet, the newest bundle of each package with a similar name.
    pub similar: Vec<Bundle>,
    /// The folders of versions that have neither `manifests/` nor `metadata/` at their top.
    pub(super) other_layouts: Vec<PathBuf>,
    by_csv_name: HashMap<String, usize>,
    by_folder_name: HashMap<String, usize>,
    /// An index of the rendered catalogs, built on first use.
    pub(crate) listed: OnceLock<ListedBundles>,
}

impl Package {
    pub fn new(
        folder: PathBuf,
        profile: &'static HubProfile,
        mut bundles: Vec<Bundle>,
        files: Vec<BundleFile>,
    ) -> Self {
        bundles.sort_by_cached_key(|bundle| (bundle.version(), bundle.folder.clone()));
        let by_csv_name = bundles
            .iter()
            .enumerate()
            .filter_map(|(position, bundle)| Some((bundle.csv()?.name().to_owned(), position)))
            .collect();
        let by_folder_name = bundles
            .iter()
            .enumerate()
            .map(|(position, bundle)| (files::folder_name(&bundle.folder), position))
            .collect();
        Self {
            name: files::folder_name(&folder),
            folder,
            profile,
            openshift_catalogs: profile.openshift_catalogs.to_vec(),
            own_repository: None,
            bundles,
            files,
            ignored_text: BTreeMap::new(),
            similar: Vec::new(),
            other_layouts: Vec::new(),
            by_csv_name,
            by_folder_name,
            listed: OnceLock::new(),
        }
    }

    /// A package of the same hub, with the same `files` and these bundles.
    pub fn with_bundles(&self, bundles: Vec<Bundle>) -> Self {
        Self {
            openshift_catalogs: self.openshift_catalogs.clone(),
            ..Self::new(self.folder.clone(), self.profile, bundles, self.files.clone())
        }
    }

    /// Takes the hub's OpenShift versions from the names of the folders in its `catalogs/`.
    pub fn read_catalog_folders(&mut self, names: &[String], listing: CatalogListing) {
        let version_of = |name: &String| name.parse().ok().filter(|version: &OpenShift| version.to_string() == *name);
        let mut versions: BTreeSet<_> = names.iter().filter_map(version_of).collect();
        if versions.is_empty() || self.profile.openshift_catalogs.is_empty() {
            return;
        }
        if listing == CatalogListing::Partial {
            versions.extend(self.profile.openshift_catalogs);
        }
        self.openshift_catalogs = versions.into_iter().collect();
    }

    /// A copy of the package in which these files are added or replaced.
    pub fn with_files(&self, files: &BTreeMap<String, Document>) -> Self {
        let mut package = self.clone();
        for (name, document) in files {
            package.set_file(name, document.clone());
        }
        package
    }

    /// Returns `ci.yaml` rewritten to have the value `wanted`, with its comments kept.
    pub fn ci_rewritten_to(&self, wanted: &serde_json::Value) -> Result<Document, Problem> {
        let text = match self.ci().filter(|ci| ci.is_map()) {
            Some(ci) => yaml::rewrite(ci, wanted)?,
            None => format!("---\n{}", yaml::emit(wanted)),
        };
        Document::parse(self.folder.join(CI_FILE), text)
    }

    pub fn set_file(&mut self, name: &str, document: Document) {
        self.listed = OnceLock::new();
        self.files.retain(|file| file.name != name);
        self.files.push(BundleFile { name: name.to_owned(), content: Ok(document) });
    }

    /// Converts a name in `files`, or any path relative to `operators/<package>`, to a path from the hub's root.
    pub fn path_in_hub(&self, name: &str) -> String {
        path_in_hub(&self.name, name)
    }

    /// The files of one OpenShift version's catalog, by their names in `files`.
    pub fn catalog_files(&self, version: OpenShift) -> impl Iterator<Item = &str> {
        let prefix = format!("{CATALOGS}{version}/");
        self.files.iter().map(|file| file.name.as_str()).filter(move |name| name.starts_with(&prefix))
    }

    /// The package name that a Subscription uses. It may differ from the name of the package's folder.
    pub fn name_in_catalogs(&self) -> &str {
        self.bundles.iter().rev().map(Bundle::package).find(|name| !name.is_empty()).unwrap_or(&self.name)
    }

    /// The names of the CSVs that `olmship catalog withdraw` has recorded in `ci.yaml`.
    pub fn withdrawn(&self) -> impl Iterator<Item = &str> {
        self.ci().into_iter().flat_map(|ci| ci.get(WITHDRAWN).texts())
    }

    /// The withdrawn CSVs as entries without edges. The node of each entry is its name in `ci.yaml`.
    pub fn withdrawn_entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let names = self.ci().into_iter().flat_map(|ci| ci.get(WITHDRAWN).items());
        names.filter_map(|name| Some(Entry::unlinked(name.text(), self.version_of(name.text())?, name)))
    }

    pub fn withdrawn_versions(&self) -> BTreeSet<Version> {
        self.withdrawn().filter_map(|name| self.version_of(name)).collect()
    }

    /// The package as it will be after `bundle` is merged.
    pub fn with_release(mut self, bundle: Bundle) -> Self {
        self.bundles.retain(|other| other.version().is_none() || other.version() != bundle.version());
        self.bundles.push(bundle);
        Self {
            openshift_catalogs: self.openshift_catalogs,
            own_repository: self.own_repository,
            similar: self.similar,
            other_layouts: self.other_layouts,
            ..Self::new(self.folder, self.profile, self.bundles, self.files)
        }
    }

    pub fn without_next_release(&self) -> Self {
        let published = self.bundles.iter().filter(|bundle| !bundle.is_next_release).cloned().collect();
        Self {
            own_repository: self.own_repository.clone(),
            other_layouts: self.other_layouts.clone(),
            ..self.with_bundles(published)
        }
    }

    /// A bundle's position in `bundles`.
    pub fn position(&self, csv_name: &str) -> Option<usize> {
        self.by_csv_name.get(csv_name).copied()
    }

    pub fn bundle(&self, csv_name: &str) -> Option<&Bundle> {
        self.position(csv_name).map(|position| &self.bundles[position])
    }

    pub(crate) fn bundle_in_folder(&self, name: &str) -> Option<&Bundle> {
        self.by_folder_name.get(name).map(|position| &self.bundles[*position])
    }

    pub fn bundle_of(&self, version: &Version) -> Option<&Bundle> {
        let found = self.bundles.binary_search_by(|bundle| bundle.version().as_ref().cmp(&Some(version)));
        found.ok().map(|position| &self.bundles[position])
    }

    pub fn file(&self, name: &str) -> Option<&Document> {
        self.files.iter().find(|file| file.name == name)?.content.as_ref().ok()
    }

    fn documents(&self, prefix: &'static str) -> impl Iterator<Item = (&str, &Document)> {
        self.files.iter().filter_map(move |file| Some((file.name.strip_prefix(prefix)?, file.content.as_ref().ok()?)))
    }

    pub fn ci(&self) -> Option<Node<'_>> {
        self.documents(CI_FILE).next().map(|(_, document)| document.root())
    }

    /// The users whose pull requests the hub merges without a maintainer's approval.
    pub fn reviewers(&self) -> impl Iterator<Item = &str> {
        self.ci().into_iter().flat_map(|ci| ci.get("reviewers").texts())
    }

    /// Whether `ci.yaml` has `merge: false`, which stops the hub from merging a passing pull request automatically.
    pub fn disables_auto_merge(&self) -> bool {
        self.ci().is_some_and(|ci| ci.get("merge").as_bool() == Some(false))
    }

    pub fn templates(&self) -> impl Iterator<Item = (&str, &Document)> {
        self.documents(TEMPLATES)
    }

    /// A file in `catalog-templates/`. None if it does not exist or cannot be read.
    pub fn template(&self, name: &str) -> Option<&Document> {
        self.file(&format!("{TEMPLATES}{name}"))
    }

    pub fn rendered_catalogs(&self) -> impl Iterator<Item = (OpenShift, &Document)> {
        self.documents(CATALOGS).filter_map(|(name, document)| Some((name.split('/').next()?.parse().ok()?, document)))
    }

    pub fn mode(&self) -> GraphMode {
        let setting = |path| self.ci().map(|ci| ci.at(path));
        if self.profile.file_based_catalogs && setting("fbc.enabled").is_some_and(Node::is_true) {
            return GraphMode::Catalog;
        }
        let states_edges = |bundle: &Bundle| {
            bundle
                .csv()
                .is_some_and(|csv| !csv.spec().get("replaces").is_empty() || !csv.spec().get("skips").is_empty())
        };
        let stated = setting("updateGraph").and_then(|mode| GraphMode::of_update_graph(mode.text()));
        match stated.or(self.profile.default_mode) {
            Some(mode) => mode,
            // The hub's default mode is unknown. Several bundles that declare no edges only make sense in semver mode.
            None if self.bundles.len() > 1 && !self.bundles.iter().any(states_edges) => GraphMode::Semver,
            None => GraphMode::Replaces,
        }
    }
}
