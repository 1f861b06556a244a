//! The config and the files that `init` is about to write.

use indexmap::{IndexMap, IndexSet};
use olmship_base::diagnostic::Problem;
use olmship_base::files::FileSet;
use olmship_base::yaml::{Document, Path};
use olmship_base::{files, yaml};
use olmship_olm::bundle::{Bundle, FOLDERS};
use olmship_olm::profile::BUILT_IN;
use olmship_olm::reference::Reference;
use olmship_olm::version;
use olmship_project::config::{ManifestSource, Project};
use olmship_project::render::Generated;
use serde_json::{Value, json};

use super::{Adoption, OtherProject, Request, SCHEMA_FILE};

pub(super) const TODO: &str = "TODO";

/// The config's top-level keys in the order in which they are written, each with the comment above it.
const KEYS: [(&str, &str); 22] = [
    ("package", ""),
    ("version", "`olmship bump` updates `version` and `createdAt`."),
    ("createdAt", ""),
    ("channels", "The channels that a release joins. olmship computes `replaces` for each hub."),
    ("defaultChannel", ""),
    ("prereleaseChannels", "The channels that a prerelease joins instead."),
    ("skips", "Versions that this release skips. `bump` clears the list."),
    ("skipRange", "Versions that upgrade straight to this release."),
    ("manifests", "The sources from which `render` builds the bundle."),
    ("samples", "Custom resources for `alm-examples`, which `test` also creates."),
    ("serviceAccounts", "Extra service accounts whose RBAC rules move into the CSV."),
    ("placeholders", "Texts to replace throughout the bundle."),
    ("include", "Objects to keep as files, which `render` would otherwise leave out."),
    ("exclude", "Objects to leave out of the bundle."),
    ("patches", "Changes that are applied on top of the sources."),
    ("folders", "The folders that olmship reads and writes."),
    ("values", "Values that templates use as {{ values.name }}."),
    ("valueFiles", "Files whose text is available as {{ values.name }}."),
    ("annotations", "Extra entries for metadata/annotations.yaml."),
    ("images", "With `dockerfile`, or `base` and `files`, olmship builds the operator's image."),
    ("hubs", "The hubs that releases are submitted to."),
    ("bump", "Settings for `olmship bump`, such as other files that contain the version."),
];

#[derive(Clone, Default)]
pub(super) struct Draft {
    config: Value,
    /// The templates and copied manifests, keyed by their paths in the project.
    pub files: FileSet,
    /// The files that were copied unchanged from a bundle, each with its path in the project.
    pub copied: Vec<(String, Document)>,
    /// The YAML files of the overlays that single hubs build, each with its path in the project.
    pub hub_sources: Vec<(String, Document)>,
    /// Files from an earlier `init` that this run cannot recreate, and so keeps.
    pub kept_files: FileSet,
    templates: String,
    /// The channel names of the release that the project starts from, without variables.
    pub channels: Vec<String>,
    pub unread_hubs: Vec<String>,
    /// The value of `publish.chart` that the config offers in a comment.
    pub offered_chart: Option<String>,
    pub other_projects: Vec<OtherProject>,
    pub todo: Vec<String>,
    pub notes: Vec<String>,
    pub guesses: Vec<String>,
    /// The line of `guesses` for each guessed setting.
    guessed_settings: IndexMap<Path, String>,
    /// The output of kustomize and Helm, so that they need not run again.
    pub generated: Vec<(ManifestSource, Generated)>,
    pub compared_with: Option<String>,
    pub carried: Vec<String>,
    pub differences: Vec<String>,
}

impl Draft {
    pub fn new(request: &Request, previous: Option<&Project>) -> anyhow::Result<Self> {
        let mut draft = Self { config: json!({"hubs": super::hubs::first_hubs(request)?}), ..Self::default() };
        draft.other_projects = OtherProject::all(&request.config_file)?;
        if let Some(previous) = previous {
            for key in ["templates", "bundle", "dist"] {
                if let Some(folder) = previous.setting().get("folders").get(key).as_str() {
                    draft.set(&["folders", key], folder);
                }
            }
            if let Some(date) = &previous.config.created_at {
                draft.set(&["createdAt"], date.as_str());
            }
            let kept = previous.config.folders.templates.to_string_lossy();
            draft.templates = request.chosen(&["folders", "templates"]).unwrap_or(&kept).to_owned();
            if draft.templates != kept {
                super::require_absent(&request.root().join(&draft.templates))?;
            }
            return Ok(draft);
        }
        let mut templates = "templates".to_owned();
        if let Some(other) = draft.other_projects.iter().find(|other| other.shares_folder()) {
            let reason = format!("since {} is in the same folder", other.config);
            let suffix = folder_suffix(&request.config_file);
            for key in ["templates", "bundle", "dist"] {
                draft.guess(&["folders", key], format!("{key}-{suffix}"), &reason);
            }
            templates = format!("templates-{suffix}");
        }
        draft.templates = request.chosen(&["folders", "templates"]).unwrap_or(&templates).to_owned();
        let folder = request.root().join(&draft.templates);
        if files::is_folder(&folder)? && !files::list(&folder)?.is_empty() {
            // A `templates/` folder without `.tera` files belongs to a Helm chart or an Ansible role.
            let is_other_tools =
                draft.templates == "templates" && files::list(&folder)?.iter().all(|name| !name.ends_with(".tera"));
            if !is_other_tools {
                super::require_absent(&folder)?;
            }
            draft.templates = "olm-templates".to_owned();
            draft.guess(&["folders", "templates"], "olm-templates", "since templates/ contains other files");
        }
        Ok(draft)
    }

    /// Returns the name of the hub in the config being written that uses file-based catalogs, or an empty string if
    /// there is none.
    pub fn catalog_hub(&self) -> &'static str {
        let mut with_catalogs = BUILT_IN.into_iter().filter(|hub| hub.file_based_catalogs).map(|hub| hub.name);
        with_catalogs.find(|name| self.has(&["hubs", name])).unwrap_or_default()
    }

    pub fn has(&self, path: &[&str]) -> bool {
        self.get(path).is_some()
    }

    pub fn get(&self, path: &[&str]) -> Option<&Value> {
        Path::of(path).find(&self.config)
    }

    pub fn items(&self, key: &str) -> &[Value] {
        self.config[key].as_array().map_or(&[], Vec::as_slice)
    }

    /// Returns a copy with the same settings and files, and an empty report.
    pub fn without_report(&self) -> Self {
        let Self { config, files, copied, templates, .. } = self.clone();
        Self { config, files, copied, templates, ..Self::default() }
    }

    /// Builds the report for the final config, without the guesses that `--set` or the user's edits override.
    pub fn into_report(mut self, project: &Project) -> Adoption {
        let written = project.written.root().to_json();
        for (path, line) in &self.guessed_settings {
            if path.find(&written) != path.find(&self.config) {
                self.guesses.retain(|guess| guess != line);
            }
        }
        let Self { todo, notes, guesses, compared_with, carried, differences, .. } = self;
        let todo: IndexSet<String> = todo_settings(project).into_iter().chain(todo).collect();
        let todo = todo.into_iter().collect();
        Adoption { todo, notes, guesses, compared_with, carried, differences, ..Adoption::default() }
    }

    /// Sets an inferred value, and lists it with the reason under "Guessed" in the report that `init` prints.
    pub fn guess(&mut self, path: &[&str], value: impl Into<Value>, reason: &str) {
        let value = value.into();
        let line = format!("{}: {}, {reason}", Path::of(path), yaml::emit_flow(&value));
        if let Some(replaced) = self.guessed_settings.insert(Path::of(path), line.clone()) {
            self.guesses.retain(|guess| *guess != replaced);
        }
        self.guesses.push(line);
        self.set(path, value);
    }

    /// Returns the key and the repository of each entry of `images.own`.
    pub fn own_images(&self) -> Vec<(String, Reference)> {
        let entries = self.config["images"]["own"].as_object().into_iter().flatten();
        entries.filter_map(|(key, image)| Some((key.clone(), image["name"].as_str()?.parse().ok()?))).collect()
    }

    /// Returns `{{ images.<key> }}` if `text` is an image of `images.own` or `images.related`, or its placeholder.
    pub fn image_variable(&self, text: &str) -> Option<String> {
        let written = text.parse::<Reference>().ok().filter(|image| image.tag.is_some() || image.digest.is_some());
        let is_own = |image: &Value| {
            let is_placeholder = image["placeholder"] == text && (written.is_some() || text.starts_with('$'));
            is_placeholder || written.as_ref().is_some_and(|written| image["name"] == written.name)
        };
        // Any other tag of a related image names one particular version on purpose.
        let is_related = |image: &Value| {
            let listed = image.as_str().and_then(|image| image.parse::<Reference>().ok());
            listed.zip(written.as_ref()).is_some_and(|(listed, written)| {
                listed == *written || (listed.same_repository(written) && written.has_floating_tag())
            })
        };
        let entries = |group: &str| self.config["images"][group].as_object().into_iter().flatten();
        let own = entries("own").find(|(_, image)| is_own(image));
        let (key, _) = own.or_else(|| entries("related").find(|(_, image)| is_related(image)))?;
        Some(format!("{{{{ images.{key} }}}}"))
    }

    /// Sets `folders.bundle` to the folder of the team's bundle, unless that folder is named after a version.
    pub fn render_into(&mut self, folder: &std::path::Path, root: &std::path::Path) {
        let name = folder.strip_prefix(files::normalized(root)).unwrap_or(folder).to_string_lossy();
        let is_set = self.get(&["folders", "bundle"]).is_some_and(|set| *set == *name);
        if name != "bundle"
            && !is_set
            && files::stays_inside(&name)
            && version::parse(&files::folder_name(folder)).is_err()
        {
            self.guess(&["folders", "bundle"], name.as_ref(), "where the repository keeps its bundle");
        }
    }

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

    /// Adds a file and returns its path. The name gets a number if it is taken.
    pub fn add_file(&mut self, folder: &str, name: &str, text: &str) -> String {
        let mut path = format!("{folder}/{name}");
        let mut number = 1;
        while self.files.contains_key(&path) {
            number += 1;
            path = format!("{folder}/{number}-{name}");
        }
        self.files.insert(path.clone(), text.into());
        path
    }

    pub fn add_csv_template(&mut self, package: &str, text: String) {
        self.add_file(&self.templates.clone(), &format!("{package}.clusterserviceversion.yaml.tera"), &text);
    }

    /// Copies a file of a bundle into the templates folder and returns its new path. `name` is its path in the bundle.
    pub fn copy_into_templates(&mut self, name: &str, document: &Document) -> String {
        // `render` skips templates whose names start with `_` or `.`.
        let name = name.trim_start_matches("manifests/").trim_start_matches(['_', '.']);
        let text = if self.note_repeated_keys(document) {
            document.roots().map(|root| yaml::emit(&root.to_json())).collect::<Vec<_>>().join("---\n")
        } else {
            document.text().to_owned()
        };
        let path = self.add_file(&self.templates.clone(), name, &text);
        self.copied.push((path.clone(), document.clone()));
        path
    }

    /// Adds a note to the report for each YAML key that is set twice, and returns whether there is such a key. A copy
    /// of such a file must keep only the key's last value, which is the one that the hub reads.
    pub fn note_repeated_keys(&mut self, document: &Document) -> bool {
        let notes = self.notes.len();
        for (_, problem) in document.overwritten_values() {
            let place = problem.location.as_ref().map(ToString::to_string).unwrap_or_default();
            self.notes.push(format!("{place}: {problem}. The project has only the last value, which Kubernetes reads"));
        }
        self.notes.len() > notes
    }

    /// Adds a `.gitkeep` if the config names a templates folder that would be empty, because that folder must exist.
    pub fn keep_templates_folder(&mut self, request: &Request) {
        let is_named = self.has(&["folders", "templates"]) || request.chosen(&["folders", "templates"]).is_some();
        let prefix = format!("{}/", self.templates);
        if is_named && !self.files.keys().chain(self.kept_files.keys()).any(|name| name.starts_with(&prefix)) {
            self.add_file(&self.templates.clone(), ".gitkeep", "");
        }
    }

    /// Copies a bundle's files into the templates folder, except the CSV and `annotations.yaml`, which are rendered.
    pub fn copy_bundle(&mut self, bundle: &Bundle) -> Result<(), Problem> {
        let rendered = bundle.csv().map(|csv| csv.0).into_iter().chain(bundle.annotations());
        let rendered: Vec<_> = rendered.map(|node| node.document().path()).collect();
        for file in bundle.files.iter().filter(|file| FOLDERS.iter().any(|folder| file.name.starts_with(folder))) {
            let document = match &file.content {
                // Some bundles have a metadata file that is not a mapping, such as a bare date.
                Ok(document)
                    if file.name.starts_with("metadata/") && document.root().is_set() && !document.root().is_map() =>
                {
                    let path =
                        self.add_file(&self.templates.clone(), &file.name.replacen('/', "/_", 1), document.text());
                    self.notes.push(format!(
                        "{path} is left out of the bundle, because OLM ignores metadata that is not a YAML mapping"
                    ));
                    continue;
                }
                Ok(document) => document,
                // OLM ignores a metadata file that it cannot parse, so published bundles contain such files.
                Err(problem) if file.name.starts_with("metadata/") && !bundle.folder.join(&file.name).is_symlink() => {
                    let text = files::read_text(&bundle.folder.join(&file.name))?;
                    let path = self.add_file(&self.templates.clone(), &file.name.replacen('/', "/_", 1), &text);
                    self.todo.push(format!(
                        "{path}:{}: {problem}; to add the file to the bundle, fix it and remove the `_` from its name",
                        bundle.location(file).line
                    ));
                    continue;
                }
                Err(problem) => return Err(problem.clone()),
            };
            if !rendered.contains(&document.path()) {
                self.copy_into_templates(&file.name, document);
            }
        }
        Ok(())
    }

    pub fn project(&self, request: &Request) -> Result<Project, Problem> {
        Project::from_document(Document::parse(&request.config_file, self.config_text(request)?)?, &[])
    }

    fn config_text(&self, request: &Request) -> Result<String, Problem> {
        let mut config = self.config.clone();
        for set in request.overrides {
            set.apply(&mut config)?;
        }
        let position = |key: &str| KEYS.iter().position(|(known, _)| *known == key);
        let mut entries: Vec<_> = config.as_object().into_iter().flatten().collect();
        entries.retain(|(_, value)| !value.is_null() && **value != json!([]));
        entries.sort_by_key(|(key, _)| position(key).unwrap_or(KEYS.len()));
        let mut text = format!("# yaml-language-server: $schema={SCHEMA_FILE}\n");
        for (key, value) in entries {
            let comment = position(key).map_or("", |position| KEYS[position].1);
            if !comment.is_empty() {
                text += &format!("\n# {comment}\n");
            }
            text += &yaml::emit(&json!({key: value}));
        }
        if let Some(chart) = self.offered_chart.as_ref().filter(|_| config["publish"].is_null()) {
            text += "\n# To compare the Helm chart with the bundle in each release, uncomment the next two lines.\n";
            text += &format!("# publish:\n#   chart: {chart}\n");
        }
        Ok(text)
    }
}

/// Returns the suffix for a second project's folders, such as `hub` for `olmship-hub.yaml`.
fn folder_suffix(config_file: &std::path::Path) -> String {
    let stem = config_file.file_stem().unwrap_or_default().to_string_lossy();
    let suffix = stem.trim_start_matches("olmship").trim_start_matches(['-', '.', '_']);
    if suffix.is_empty() { stem.to_string() } else { suffix.to_owned() }
}

/// Returns the location and path of each setting whose value is still a `TODO`.
pub(super) fn todo_settings(project: &Project) -> Vec<String> {
    let todos = project.written.root().descendants().filter(|node| olmship_olm::bundle::is_todo(node.text()));
    todos
        .map(|node| format!("{}:{}: {}", project.written.path().display(), node.location().line, node.path()))
        .collect()
}
