//! A registry+v1 bundle in memory, with typed views of its CSV, CRDs and metadata.

mod cache;
mod crd;
mod csv;
mod lists;
mod matching;
mod mentions;
mod object;
mod pairing;
mod split_images;
mod webhook;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use cache::Parsed;
pub use crd::{Crd, CrdVersion};
use csv::Examples;
pub use csv::{
    CERTIFICATE_MOUNTS, Csv, Deployment, RELATED_IMAGE, SKIP_RANGE, is_icon_data, is_image_setting, is_todo,
    placeholders, shell_placeholders, webhook_ports,
};
use indexmap::IndexSet;
pub(crate) use lists::keyed_items;
pub use lists::{ItemKey, item_key};
pub(crate) use matching::Unmatched;
pub(crate) use mentions::mentions_in_container;
pub use mentions::{Mention, Place, words};
pub use object::{Gvk, Object};
use olmship_base::diagnostic::{Location, Problem};
use olmship_base::files;
use olmship_base::files::FileSet;
use olmship_base::yaml::{Document, Node};
pub use pairing::BundleDiff;
use rayon::prelude::*;
pub use split_images::SplitImage;
pub use webhook::{WEBHOOK_FIELDS, Webhook};

use crate::version::{OpenShiftRange, Version};

pub const CSV_KIND: &str = "ClusterServiceVersion";
pub const CRD_KIND: &str = "CustomResourceDefinition";
/// The folders that go into a bundle image.
pub const FOLDERS: [&str; 3] = ["manifests/", "metadata/", "tests/"];
pub const OPENSHIFT_VERSIONS: &str = "com.redhat.openshift.versions";
pub const ANNOTATIONS_FILE: &str = "metadata/annotations.yaml";
pub const RELEASE_CONFIG_FILE: &str = "release-config.yaml";

/// Keys of `metadata/annotations.yaml`.
pub mod key {
    pub const MEDIA_TYPE: &str = "operators.operatorframework.io.bundle.mediatype.v1";
    pub const MANIFESTS: &str = "operators.operatorframework.io.bundle.manifests.v1";
    pub const METADATA: &str = "operators.operatorframework.io.bundle.metadata.v1";
    pub const PACKAGE: &str = "operators.operatorframework.io.bundle.package.v1";
    pub const CHANNELS: &str = "operators.operatorframework.io.bundle.channels.v1";
    pub const DEFAULT_CHANNEL: &str = "operators.operatorframework.io.bundle.channel.default.v1";
}

#[derive(Clone, Debug)]
pub struct BundleFile {
    /// The path inside the bundle, such as `manifests/widgets.yaml`.
    pub name: String,
    pub content: Result<Document, Problem>,
}

#[derive(Clone, Debug)]
pub struct Bundle {
    pub folder: PathBuf,
    /// The files of `manifests/`, `metadata/` and `tests/`, and the YAML files beside them.
    pub files: Vec<BundleFile>,
    /// Whether this is the release being prepared, rather than one that is published.
    pub is_next_release: bool,
    /// Whether the bundle still has image tags that `images.pin` will replace with digests.
    pub awaits_pins: bool,
    /// The indexes in `files` of the CSV and the annotations file. They are cached because every rule of `olmship
    /// check` needs them.
    csv: Option<usize>,
    annotations: Option<usize>,
    examples: OnceLock<Examples>,
    /// The indexes in `files` of the manifests that hold an object.
    object_files: OnceLock<Vec<usize>>,
    /// The index in `files` of each object, by kind and then by name. If there are duplicates, the first is used.
    objects_by_kind: OnceLock<HashMap<String, HashMap<String, usize>>>,
}

impl Bundle {
    pub fn new(folder: PathBuf, mut files: Vec<BundleFile>) -> Self {
        files.sort_by(|a, b| a.name.cmp(&b.name));
        let find = |prefix: &str, test: fn(Node) -> bool| {
            files.iter().position(|file| {
                file.name.starts_with(prefix) && file.content.as_ref().is_ok_and(|document| test(document.root()))
            })
        };
        let has_annotations = |root: Node| root.get("annotations").is_map();
        let csv = find("manifests/", |root| root.get("kind").text() == CSV_KIND);
        let annotations = find(ANNOTATIONS_FILE, has_annotations).or_else(|| find("metadata/", has_annotations));
        Self {
            folder,
            files,
            is_next_release: false,
            awaits_pins: false,
            csv,
            annotations,
            examples: OnceLock::new(),
            object_files: OnceLock::new(),
            objects_by_kind: OnceLock::new(),
        }
    }

    /// Returns a copy of the bundle in which each of `documents` replaces the document that has the same path and
    /// source text.
    pub fn with_documents(&self, documents: Vec<Document>) -> Self {
        let mut bundle = Self {
            examples: OnceLock::new(),
            object_files: OnceLock::new(),
            objects_by_kind: OnceLock::new(),
            ..self.clone()
        };
        for document in documents {
            let mut known = bundle.files.iter_mut().filter_map(|file| file.content.as_mut().ok());
            if let Some(known) = known.find(|known| known.path() == document.path() && known.text() == document.text())
            {
                *known = document;
            }
        }
        bundle
    }

    pub fn is_bundle_folder(folder: &Path) -> bool {
        folder.join("manifests").is_dir() || folder.join("metadata").is_dir()
    }

    /// Returns the size of the manifests of the bundle in `folder`, without reading them.
    pub fn manifest_bytes(folder: &Path) -> std::io::Result<u64> {
        folder.join("manifests").read_dir()?.map(|entry| Ok(entry?.metadata()?.len())).sum()
    }

    /// Whether a file in a bundle's folder belongs to the bundle. A Dockerfile or a README does not.
    pub fn holds(name: &str) -> bool {
        // If `manifests` or `metadata` is a symbolic link, it is listed as a file with exactly that name.
        matches!(name.split('/').next(), Some("manifests" | "metadata"))
            || (files::is_data_file(name) && !files::is_hidden(name))
    }

    /// Reads a bundle from a folder. For a file that cannot be read or parsed, the error is stored as the file's
    /// content.
    pub fn read(folder: &Path, parsed: &Parsed) -> Result<Self, Problem> {
        Ok(Self::read_files(folder, files::list(folder)?, parsed))
    }

    /// Like [`Self::read`], for a folder whose file names have already been listed.
    pub fn read_files(folder: &Path, names: Vec<String>, parsed: &Parsed) -> Self {
        let read = |name: String| {
            let path = folder.join(&name);
            let content = if links_outside(&path, folder) {
                Err(Problem::input("this is a link to something outside the bundle")
                    .help("replace the link with a copy of the file"))
            } else {
                files::read_bytes(&path).and_then(|bytes| parsed.document(&path, bytes))
            };
            BundleFile { name, content }
        };
        let files = names.into_par_iter().filter(|name| Self::holds(name)).map(read).collect();
        Self::new(folder.to_owned(), files)
    }

    /// Returns a placeholder bundle that carries the error for a folder that cannot be listed.
    pub fn unreadable(folder: PathBuf, problem: Problem) -> Self {
        Self::new(folder, vec![BundleFile { name: "manifests/".to_owned(), content: Err(problem) }])
    }

    /// Returns the name and error of each YAML or JSON file that cannot be read or parsed.
    pub(crate) fn unreadable_files(&self) -> impl Iterator<Item = (&str, Problem)> {
        let is_data = |file: &&BundleFile| {
            matches!(file.name.trim_end_matches('/'), "manifests" | "metadata")
                || (files::is_data_file(&file.name) && !files::is_hidden(&file.name))
        };
        self.files.iter().filter(is_data).filter_map(|file| {
            let problem = match &file.content {
                Err(problem) => problem.clone(),
                // A manifest that is not a mapping. For example, a Git LFS pointer parses as one long string.
                Ok(document)
                    if file.name.starts_with("manifests/") && document.root().is_set() && !document.root().is_map() =>
                {
                    Problem::input("this file holds no Kubernetes object")
                }
                Ok(_) => return None,
            };
            Some((file.name.as_str(), problem.at(self.location(file))))
        })
    }

    /// Fails if the bundle has an unreadable file, because a diff would wrongly report that file as absent.
    pub fn require_comparable(&self) -> Result<(), Problem> {
        self.require_csv()?;
        let mut unreadable =
            self.unreadable_files().filter(|(name, _)| name.contains('/') || !files::is_data_file(name));
        unreadable.next().map_or(Ok(()), |(_, problem)| Err(problem))
    }

    /// Returns the contents of the bundle's files for publishing. Fails if any file could not be read or parsed.
    pub fn file_set(&self) -> Result<FileSet, Problem> {
        self.files
            .iter()
            .map(|file| Ok((file.name.clone(), file.content.as_ref().map_err(Problem::clone)?.text().into())))
            .collect()
    }

    pub fn location(&self, file: &BundleFile) -> Location {
        match &file.content {
            Ok(document) => document.root().location(),
            Err(problem) => {
                problem.location.as_deref().cloned().unwrap_or_else(|| Location::file(&self.folder.join(&file.name)))
            }
        }
    }

    /// Returns the successfully parsed files whose path starts with `prefix`, such as `manifests/`.
    pub fn documents<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Document)> + Clone {
        self.files
            .iter()
            .filter(move |file| file.name.starts_with(prefix))
            .filter_map(|file| Some((file.name.as_str(), file.content.as_ref().ok()?)))
    }

    /// Returns the object in each file of `manifests/`. Like OLM, this reads only a file's first YAML document.
    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> + Clone {
        self.object_files().iter().filter_map(|position| self.root_of(Some(*position)).map(Object))
    }

    fn object_files(&self) -> &[usize] {
        let has_object = |position: &usize| {
            self.files[*position].name.starts_with("manifests/")
                && self.root_of(Some(*position)).is_some_and(|root| !Object(root).kind().is_empty())
        };
        self.object_files.get_or_init(|| (0..self.files.len()).filter(has_object).collect())
    }

    pub fn crds(&self) -> impl Iterator<Item = Crd<'_>> + Clone {
        self.objects().filter(|object| object.kind() == CRD_KIND).map(|object| Crd(object.0))
    }

    pub fn crd(&self, name: &str) -> Option<Crd<'_>> {
        self.object(CRD_KIND, name).map(|object| Crd(object.0))
    }

    /// Whether the bundle must work on a disconnected cluster. `asked` is the `images.disconnected` setting. If that is
    /// unset, the CSV's annotations decide.
    pub fn is_for_mirrors(&self, asked: Option<bool>) -> bool {
        asked.unwrap_or_else(|| self.csv().is_some_and(Csv::claims_disconnected))
    }

    pub fn mentions(&self) -> impl Iterator<Item = Mention<'_>> {
        self.objects().flat_map(Object::mentions)
    }

    pub fn split_images(&self) -> impl Iterator<Item = SplitImage<'_>> {
        self.objects().flat_map(Object::split_images)
    }

    pub fn object(&self, kind: &str, name: &str) -> Option<Object<'_>> {
        let index = self.objects_by_kind.get_or_init(|| {
            let mut index: HashMap<String, HashMap<String, usize>> = HashMap::new();
            for (&position, object) in self.object_files().iter().zip(self.objects()) {
                index.entry(object.kind().to_owned()).or_default().entry(object.name().to_owned()).or_insert(position);
            }
            index
        });
        self.root_of(index.get(kind)?.get(name).copied()).map(Object)
    }

    /// Returns each CRD in the bundle that the CSV owns, with the `name` node of its first entry under `owned`.
    pub fn owned_crds(&self) -> impl Iterator<Item = (Node<'_>, Crd<'_>)> {
        let mut names = HashMap::new();
        for name in self.csv().into_iter().flat_map(Csv::owned_crds).map(|entry| entry.get("name")) {
            names.entry(name.text()).or_insert(name);
        }
        self.crds().filter_map(move |crd| Some((*names.get(crd.name())?, crd)))
    }

    /// Returns the names of the service accounts that OLM creates for the bundle.
    pub fn accounts(&self) -> impl Iterator<Item = &str> {
        let declared =
            self.csv().into_iter().flat_map(Csv::permissions).map(|entry| entry.get("serviceAccountName").text());
        declared.chain(self.objects().filter(|object| object.kind() == "ServiceAccount").map(Object::name))
    }

    fn root_of(&self, file: Option<usize>) -> Option<Node<'_>> {
        Some(self.files[file?].content.as_ref().ok()?.root())
    }

    pub fn csv(&self) -> Option<Csv<'_>> {
        self.root_of(self.csv).map(Csv)
    }

    /// Returns the CSV, or an error that explains why there is none. The rules of `olmship check` use [`Self::csv`]
    /// instead.
    pub fn require_csv(&self) -> Result<Csv<'_>, Problem> {
        let manifests = || self.files.iter().filter(|file| file.name.starts_with("manifests"));
        let broken = || manifests().find_map(|file| file.content.clone().err());
        self.csv().ok_or_else(|| {
            broken()
                .unwrap_or_else(|| Problem::input(format!("{} holds no ClusterServiceVersion", self.folder.display())))
        })
    }

    /// Returns the objects in the CSV's `alm-examples` annotation, which is parsed only once.
    pub fn examples(&self) -> impl Iterator<Item = Object<'_>> + Clone {
        self.examples.get_or_init(|| self.csv().map(Csv::examples).unwrap_or_default()).objects()
    }

    pub fn version(&self) -> Option<Version> {
        self.csv()?.version()
    }

    /// The mapping under `annotations` in the bundle's metadata.
    pub fn annotations(&self) -> Option<Node<'_>> {
        Some(self.root_of(self.annotations)?.get("annotations"))
    }

    pub fn annotation(&self, key: &str) -> Option<Node<'_>> {
        Some(self.annotations()?.get(key)).filter(|value| value.is_set())
    }

    pub fn package(&self) -> &str {
        self.annotation(key::PACKAGE).map_or("", Node::as_typed)
    }

    pub fn channels(&self) -> impl Iterator<Item = &str> + Clone {
        self.annotation(key::CHANNELS)
            .map_or("", Node::as_typed)
            .split(',')
            .map(str::trim)
            .filter(|channel| !channel.is_empty())
    }

    /// Returns the channels that the bundle is published in: those of `release-config.yaml` if it lists any, or else
    /// those of the bundle's annotations.
    pub fn offered_channels(&self) -> IndexSet<&str> {
        let items = self.release_config().into_iter().flat_map(|config| config.get("catalog_templates").items());
        let in_catalogs: IndexSet<_> = items.flat_map(|item| item.get("channels").texts()).collect();
        if in_catalogs.is_empty() { self.channels().collect() } else { in_catalogs }
    }

    pub fn default_channel(&self) -> Option<&str> {
        self.annotation(key::DEFAULT_CHANNEL).map(Node::as_typed).filter(|channel| !channel.is_empty())
    }

    /// Returns the OpenShift versions that the bundle supports. If the annotation is missing or invalid, the range
    /// includes every version.
    pub fn openshift_range(&self) -> OpenShiftRange {
        self.annotation(OPENSHIFT_VERSIONS).and_then(|range| range.as_typed().parse().ok()).unwrap_or_default()
    }

    /// The entries of a list such as `dependencies` or `properties`, from any file of `metadata/`.
    pub fn metadata_list(&self, key: &'static str) -> impl Iterator<Item = Node<'_>> + Clone {
        self.documents("metadata/").flat_map(move |(_, document)| document.root().get(key).items())
    }

    /// Returns the API groups that the bundle requires other operators to provide.
    pub fn required_groups(&self) -> impl Iterator<Item = &str> {
        let of_csv = self.csv().into_iter().flat_map(|csv| csv.apis("required")).map(|(gvk, _)| gvk.group);
        of_csv.chain(self.dependencies("olm.gvk").map(|gvk| gvk.get("group").text()))
    }

    /// Returns the `value` of each dependency of a type such as `olm.gvk`. It reads both the `dependencies` list and
    /// the `.required` entries of the `properties` list.
    pub fn dependencies(&self, kind: &'static str) -> impl Iterator<Item = Node<'_>> {
        let declared = self.metadata_list("dependencies").filter(move |entry| entry.get("type").text() == kind);
        let properties = self
            .metadata_list("properties")
            .filter(move |entry| entry.get("type").text().strip_suffix(".required") == Some(kind));
        declared.chain(properties).map(|entry| entry.get("value"))
    }

    /// Returns each place where the bundle requires another operator: by API, package, label or constraint.
    pub fn requirements(&self) -> impl Iterator<Item = Node<'_>> {
        fn is_requirement(property: &Node) -> bool {
            matches!(property.get("type").text(), "olm.package.required" | "olm.gvk.required" | "olm.constraint")
        }
        let required = self.csv().into_iter().flat_map(|csv| csv.apis("required")).map(|(_, entry)| entry);
        let properties = self.metadata_list("properties").filter(is_requirement);
        let annotation = self.csv().map(|csv| csv.annotation("olm.properties")).filter(|annotation| {
            annotation.is_set()
                && annotation.parse_embedded().is_ok_and(|list| list.root().items().any(|item| is_requirement(&item)))
        });
        required.chain(self.metadata_list("dependencies")).chain(properties).chain(annotation)
    }

    pub fn release_config(&self) -> Option<Node<'_>> {
        self.documents("release-config.y").next().map(|(_, document)| document.root())
    }
}

/// Whether `path` is a symbolic link that is broken or points outside `folder`.
fn links_outside(path: &Path, folder: &Path) -> bool {
    if !path.is_symlink() {
        return false;
    }
    match (dunce::canonicalize(path), dunce::canonicalize(folder)) {
        (Ok(target), Ok(folder)) => !target.starts_with(folder),
        _ => true,
    }
}
