//! The config and the files that `init` is about to write.

use serde_json::{Value, json};

use super::{Found, Identity, SCHEMA_FILE, Versioned};
use crate::bundle::{Bundle, FOLDERS, key, placeholders};
const TEMPLATES_FOLDER: &str = "templates";
use crate::config::{Override, Project};
use crate::diagnostic::Problem;
use crate::files::{self, FileSet};
use crate::render;
use crate::yaml::{self, Document, Path};

pub(super) const TODO: &str = "TODO";

/// The config's keys in the order that they are written, each with its comment.
const KEYS: [(&str, &str); 14] = [
    ("package", ""),
    ("version", "`olmship bump` changes these two."),
    ("createdAt", ""),
    ("channels", "The channels that a release joins. `replaces` comes from each hub."),
    ("defaultChannel", ""),
    ("skips", "True of this version only: `bump` clears it."),
    ("skipRange", "Versions that upgrade straight to this release."),
    ("manifests", "Folded into the bundle on each render."),
    ("samples", "These become alm-examples, and the test's resources."),
    ("values", "For templates, as {{ values.name }}."),
    ("annotations", "For metadata/annotations.yaml."),
    ("images", "With `dockerfile`, or `base` and `files`, olmship builds the operator's image."),
    ("hubs", "Where releases go."),
    ("bump", "Other places that hold the version."),
];

pub(super) struct Draft {
    config: Value,
    /// By their paths in the project.
    pub files: FileSet,
    /// The files of `templates/` that are copied as they are.
    copied: Vec<(String, Document)>,
    pub todo: Vec<String>,
    pub notes: Vec<String>,
}

impl Default for Draft {
    fn default() -> Self {
        Self {
            config: json!({"channels": ["stable"], "hubs": {"operatorhub": {}, "openshift": {}}}),
            files: FileSet::new(),
            copied: Vec::new(),
            todo: Vec::new(),
            notes: Vec::new(),
        }
    }
}

impl Draft {
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        if let Some(entry) = Path::of(path).entry(&mut self.config) {
            *entry = value.into();
        }
    }

    pub fn list(&mut self, key: &str) -> &mut Vec<Value> {
        if !self.config[key].is_array() {
            self.config[key] = json!([]);
        }
        self.config[key].as_array_mut().expect("it was just made a list")
    }

    /// Returns the file's path, which is numbered if the name is taken.
    pub fn add_file(&mut self, folder: &str, name: &str, text: &str) -> String {
        let numbered = (2..).map(|number| format!("{folder}/{number}-{name}"));
        let path = std::iter::once(format!("{folder}/{name}"))
            .chain(numbered)
            .find(|path| !self.files.contains_key(path))
            .unwrap_or_default();
        self.files.insert(path.clone(), text.into());
        path
    }

    pub fn add_csv_template(&mut self, package: &str, text: String) {
        self.add_file(TEMPLATES_FOLDER, &format!("{package}.clusterserviceversion.yaml.tera"), &text);
    }

    /// All of a bundle's files but the two that are rendered.
    pub fn copy_bundle(&mut self, bundle: &Bundle) -> Result<(), Problem> {
        let rendered: Vec<_> = bundle
            .csv()
            .map(|csv| csv.0)
            .into_iter()
            .chain(bundle.annotations())
            .map(|node| node.document().path())
            .collect();
        for file in bundle.files.iter().filter(|file| FOLDERS.iter().any(|folder| file.name.starts_with(folder))) {
            let document = match &file.content {
                Ok(document) => document,
                // OLM passes over a file of metadata that it cannot read, so published bundles have such.
                Err(problem) if file.name.starts_with("metadata/") && !bundle.folder.join(&file.name).is_symlink() => {
                    let text = files::read_text(&bundle.folder.join(&file.name))?;
                    let path = self.add_file(TEMPLATES_FOLDER, &file.name.replacen('/', "/_", 1), &text);
                    self.todo.push(format!(
                        "{path}:{}: {problem}; mend it and drop the `_` from its name, or the bundle lacks it",
                        bundle.location(file).line
                    ));
                    continue;
                }
                Err(problem) => return Err(problem.clone()),
            };
            if !rendered.contains(&document.path()) {
                // A name that starts with one of these would not be copied into the bundle.
                let name = file.name.trim_start_matches("manifests/").trim_start_matches(['_', '.']);
                let path = self.add_file(TEMPLATES_FOLDER, name, document.text());
                self.copied.push((path, document.clone()));
            }
        }
        Ok(())
    }

    pub fn describe(&mut self, found: &Found, identity: &Identity, root: &std::path::Path) {
        self.set(&["package"], identity.package.as_str());
        self.set(&["version"], identity.version.to_string());
        let written = found.bundle.as_ref().and_then(Bundle::csv).map(|csv| csv.annotation("createdAt").as_typed());
        let date = written.filter(|date| !date.is_empty() && placeholders(date).next().is_none());
        self.set(&["createdAt"], date.map_or_else(|| render::created_at(None), str::to_owned));
        if !identity.is_released() {
            self.notes.push(format!("no source states a version, so this one is {}", identity.version));
        }
        if !identity.version.pre.is_empty() {
            self.notes.push(format!(
                "{} counts as a prerelease; if the suffix only belongs to the image, move it to `images.operator.tag`",
                identity.version
            ));
        }
        self.describe_image(identity, root);
        if let Some(bundle) = &found.bundle {
            self.describe_metadata(bundle, identity);
        }
    }

    fn describe_image(&mut self, identity: &Identity, root: &std::path::Path) {
        let stand_in = identity
            .written_image
            .as_deref()
            .filter(|_| identity.image.is_none() && self.config["manifests"].is_array());
        let settings = [
            (
                "name",
                Some(
                    identity
                        .image
                        .as_ref()
                        .map_or_else(|| format!("example.com/todo/{}", identity.package), |image| image.name.clone())
                        .into(),
                ),
            ),
            ("tag", identity.tag_pattern().filter(|pattern| pattern != "{{ version }}").map(Value::from)),
            ("current", identity.unrelated_image().map(|image| json!({"version": identity.version, "image": image}))),
            ("placeholder", stand_in.map(Value::from)),
            (
                "dockerfile",
                ["Dockerfile", "Containerfile"].into_iter().find(|name| root.join(name).is_file()).map(Value::from),
            ),
        ];
        settings
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .for_each(|(key, value)| self.set(&["images", "operator", key], value));
        if let Some(image) = identity.unrelated_image() {
            self.notes.push(format!(
                "{image} is recorded as the image of {}; after `bump`, the image is tagged with the version",
                identity.version
            ));
        }
    }

    fn describe_metadata(&mut self, bundle: &Bundle, identity: &Identity) {
        if let Some(first) = bundle.channels().next() {
            self.set(&["channels"], bundle.channels().collect::<Vec<_>>());
            if bundle.default_channel() != Some(first) {
                self.set(&["defaultChannel"], bundle.default_channel().unwrap_or_default());
            }
        }
        let derived =
            [key::MEDIA_TYPE, key::MANIFESTS, key::METADATA, key::PACKAGE, key::CHANNELS, key::DEFAULT_CHANNEL];
        for (name, value) in bundle
            .annotations()
            .iter()
            .flat_map(|annotations| annotations.entries())
            .filter(|(name, _)| !derived.contains(name))
        {
            let follows =
                !name.starts_with("operators.operatorframework.io") && !name.starts_with("com.redhat.openshift");
            let following =
                crate::version::replace_in(value.as_typed(), &identity.version.to_string(), "{{ version }}")
                    .filter(|_| follows);
            self.set(&["annotations", name], following.as_deref().unwrap_or(value.as_typed()));
        }
    }

    /// Lists the fields of copied files and manifests that hold the version, for `bump` to edit.
    pub fn keep_in_step(&mut self, found: &Found, versioned: &Versioned) {
        let is_template = |document: &Document| {
            found.csv().is_some_and(|csv| csv.0.document().path() == document.path() && document.is_single())
        };
        let entry = |(path, document): &(String, Document)| {
            let fields: indexmap::IndexSet<_> =
                document.roots().flat_map(|root| versioned.fields(root)).map(|field| field.to_string()).collect();
            (!fields.is_empty() && !is_template(document)).then(|| json!({"path": path, "fields": fields}))
        };
        let files: Vec<_> = self.copied.iter().chain(&found.own_files).filter_map(entry).collect();
        if !files.is_empty() {
            self.set(&["bump", "files"], files);
        }
    }

    pub fn config_text(&self, overrides: &[Override]) -> Result<String, Problem> {
        let mut config = self.config.clone();
        overrides.iter().try_for_each(|set| set.apply(&mut config))?;
        let mut entries: Vec<_> = config
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null() && **value != json!([]))
            .collect();
        entries.sort_by_key(|(key, _)| KEYS.iter().position(|(known, _)| known == key).unwrap_or(KEYS.len()));
        let section = |(key, value): (&String, &Value)| {
            let comment = KEYS
                .iter()
                .find(|(known, comment)| known == key && !comment.is_empty())
                .map(|(_, comment)| format!("\n# {comment}\n"));
            comment.unwrap_or_default() + &yaml::emit(&json!({key: value}))
        };
        Ok(format!(
            "# yaml-language-server: $schema={SCHEMA_FILE}\n{}",
            entries.into_iter().map(section).collect::<String>()
        ))
    }
}

/// The settings that still hold a stand-in.
pub(super) fn unfilled(project: &Project) -> Vec<String> {
    let stand_ins = project.written.root().descendants().filter(|node| crate::bundle::is_todo(node.text()));
    stand_ins
        .map(|node| format!("{}:{}: {}", project.written.path().display(), node.location().line, node.path()))
        .collect()
}
