//! Inspects a chart's files for problems that Helm's output does not reveal.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use flate2::read::GzDecoder;
use globset::Glob;
use olmship_base::diagnostic::Problem;
use olmship_base::program::Program;
use olmship_base::yaml::{Document, Node};
use olmship_base::{files, wait, yaml};
use regex::Regex;

pub(super) struct Chart<'a> {
    folder: &'a Path,
    /// The chart's files, and the values files that are passed to it.
    files: &'a [PathBuf],
    /// The text of each template, including the templates of unpacked subcharts.
    templates: Vec<String>,
}

pub(super) struct Dependency {
    pub name: String,
    repository: String,
}

impl Dependency {
    pub fn is_remote(&self) -> bool {
        !self.repository.is_empty() && !self.repository.starts_with("file://")
    }

    /// Returns the folder of a `file://` dependency of the chart in `chart`, if that folder exists.
    pub fn local_folder(&self, chart: &Path) -> Result<Option<PathBuf>> {
        let Some(folder) = self.repository.strip_prefix("file://").map(|path| chart.join(path)) else {
            return Ok(None);
        };
        Ok(files::is_folder(&folder)?.then_some(folder))
    }
}

impl<'a> Chart<'a> {
    pub fn read(folder: &'a Path, files: &'a [PathBuf]) -> Result<Self, Problem> {
        let is_template = |file: &&PathBuf| files::relative(file, folder).split('/').any(|part| part == "templates");
        let text = |file: &PathBuf| Ok(String::from_utf8_lossy(&files::read_bytes(file)?).into_owned());
        let templates = files.iter().filter(is_template).map(text).collect::<Result<_, Problem>>()?;
        Ok(Self { folder, files, templates })
    }

    /// Fails if a repeated key in a values file overwrites a value. Syntax errors are left for Helm to report.
    pub fn require_every_value(&self, given: &[PathBuf]) -> Result<(), Problem> {
        let own = self.folder.join("values.yaml");
        for file in self.files.iter().filter(|file| **file == own || given.contains(file)) {
            if let Ok(values) = Document::parse(file, files::read_text(file)?) {
                // The line is not quoted, because a values file may contain passwords.
                values.require_every_value().map_err(|mut problem| {
                    problem.location = problem.location.map(|location| Box::new(location.without_excerpt()));
                    problem
                })?;
            }
        }
        Ok(())
    }

    pub fn dependencies(&self) -> Result<Vec<Dependency>, Problem> {
        let mut found = Vec::new();
        for list in ["Chart.yaml", "requirements.yaml"].map(|name| self.folder.join(name)) {
            if self.files.contains(&list) {
                for entry in Document::read(&list)?.root().get("dependencies").items() {
                    let [name, repository] = ["name", "repository"].map(|key| entry.get(key).text().to_owned());
                    found.push(Dependency { name, repository });
                }
            }
        }
        Ok(found)
    }

    fn archives_of(&self, name: &str) -> impl Iterator<Item = &PathBuf> {
        let start = format!("charts/{name}-");
        self.files.iter().filter(move |file| {
            let relative = files::relative(file, self.folder);
            let version = relative.strip_prefix(&start).map(|rest| rest.trim_start_matches('v'));
            version.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) && rest.ends_with(".tgz"))
        })
    }

    fn fetch_help(&self) -> String {
        format!("run `helm dependency update {}`", self.folder.display())
    }

    /// Returns the names of the dependencies that are missing from `charts/`.
    pub fn missing_dependencies(&self) -> Result<Vec<String>, Problem> {
        let mut missing = Vec::new();
        for Dependency { name, .. } in self.dependencies()? {
            if self.archives_of(&name).next().is_none() && !files::is_present(&self.folder.join("charts").join(&name))?
            {
                missing.push(name);
            }
        }
        Ok(missing)
    }

    /// Returns the error for the first dependency that is missing from `charts/`, or None if all are present.
    pub fn missing_dependency(&self) -> Result<Option<Problem>, Problem> {
        Ok(self.missing_dependencies()?.first().map(|name| {
            let message = format!("the dependency `{name}` of {} is not in its charts/ folder", self.folder.display());
            Problem::input(message).help(self.fetch_help())
        }))
    }

    /// Fails if an archive in `charts/` is out of date.
    pub fn require_current_dependencies(&self) -> Result<()> {
        self.require_packed_sources()?;
        self.require_wanted_versions()
    }

    /// Fails if the archive of a `file://` dependency is out of date. Helm renders the archive, and ignores changes in
    /// the source folder.
    fn require_packed_sources(&self) -> Result<()> {
        for dependency in self.dependencies()? {
            let Some(source) = dependency.local_folder(self.folder)? else { continue };
            for archive in self.archives_of(&dependency.name) {
                let changed = changed_since_packing(archive, &source);
                if let Some(changed) = changed.with_context(|| format!("cannot read {}", archive.display()))? {
                    let changed = files::normalized(&source.join(changed));
                    let message = format!("{} is out of date: {} has changed", archive.display(), changed.display());
                    bail!(Problem::input(message).help(self.fetch_help()));
                }
            }
        }
        Ok(())
    }

    /// Fails if `charts/` has another version of a dependency than Chart.yaml or Chart.lock asks for. Helm would
    /// render or package it all the same.
    fn require_wanted_versions(&self) -> Result<()> {
        let declared = self.dependencies()?;
        if declared.is_empty() {
            return Ok(());
        }
        let stale = |name: &str, list: &str| {
            let folder = files::normalized(self.folder);
            let message = format!(
                "the dependency `{name}` in {} is not the version that {list} asks for",
                folder.join("charts").display()
            );
            Problem::input(message).help(self.fetch_help())
        };
        // Only Helm knows its syntax for version ranges.
        let mut helm = Command::new("helm");
        helm.args(["dependency", "list"]).arg(self.folder);
        for row in wait::blocking(Program::new(helm).text())?.lines() {
            let columns: Vec<_> = row.split('\t').map(str::trim).collect();
            let [name, .., status] = columns[..] else { continue };
            let is_declared_once = declared.iter().filter(|dependency| dependency.name == name).count() == 1;
            if is_declared_once && matches!(status, "wrong version" | "too many matches") {
                bail!(stale(name, "Chart.yaml"));
            }
        }
        let lock = self.folder.join("Chart.lock");
        if self.files.contains(&lock) {
            for entry in Document::read(&lock)?.root().get("dependencies").items() {
                let (name, version) = (entry.get("name").text(), entry.get("version").as_typed());
                let names = ["", "v"].map(|v| format!("{name}-{v}{}.tgz", version.trim_start_matches('v')));
                let archives: Vec<_> = self.archives_of(name).map(|archive| files::folder_name(archive)).collect();
                if !archives.is_empty() && !names.iter().any(|wanted| archives.contains(wanted)) {
                    bail!(stale(name, "Chart.lock"));
                }
            }
        }
        Ok(())
    }

    /// Returns the non-Kubernetes APIs that the templates test for with `.Capabilities`. `helm template` reports them
    /// all as absent.
    pub fn optional_apis(&self) -> BTreeSet<&str> {
        let mut asking = self.templates.iter().filter(|text| text.contains("APIVersions.Has")).peekable();
        if asking.peek().is_none() {
            return BTreeSet::new();
        }
        let question = Regex::new(r#"APIVersions\.Has\s+"([^"/]+)(/[^"]+)""#).expect("the pattern is fixed");
        let mut apis = BTreeSet::new();
        for text in asking {
            for found in question.captures_iter(text) {
                let (Some(group), Some(rest)) = (found.get(1), found.get(2)) else { continue };
                if group.as_str().contains('.') && !group.as_str().ends_with(".k8s.io") {
                    apis.insert(&text[group.start()..rest.end()]);
                }
            }
        }
        apis
    }

    /// Returns the manifests in `templates/` and `crds/` that Helm skips, because they are hidden or listed in
    /// `.helmignore`.
    pub fn unread_manifests(&self) -> Result<Vec<PathBuf>, Problem> {
        let patterns = unread_patterns(self.folder)?;
        let mut unread = Vec::new();
        for file in self.files {
            let name = files::relative(file, self.folder);
            // Tests are never rendered, and many charts list them in .helmignore.
            if is_manifest(&name)
                && files::is_data_file(&name)
                && !name.contains("tests/")
                && is_unread(&name, &patterns)
            {
                unread.push(file.clone());
            }
        }
        Ok(unread)
    }

    /// Whether the chart may use the value: each of its keys is in values.yaml or in a template, or the chart has
    /// subcharts.
    pub fn may_know_value(&self, name: &str) -> Result<bool, Problem> {
        let (Some(path), Some(defaults)) = (yaml::Path::parse(name), self.all_defaults()?) else { return Ok(true) };
        let mut known = defaults.root();
        Ok(known.follow(&path).exists()
            || path.keys().all(|key| {
                known = known.get(key);
                known.exists() || self.mentions(key)
            }))
    }

    /// Returns the outermost entries of a values file whose keys are neither in values.yaml nor in a template.
    pub fn unknown_values<'v>(&self, values: Node<'v>) -> Result<Vec<Node<'v>>, Problem> {
        let Some(defaults) = self.all_defaults()? else { return Ok(Vec::new()) };
        let mut unknown = Vec::new();
        let mut pending = vec![(values, defaults.root())];
        while let Some((given, known)) = pending.pop() {
            for (key, value) in given.entries() {
                let default = known.get(key);
                if !default.exists() && !self.mentions(key) {
                    unknown.push(value);
                } else if !(default.exists() && default.is_empty()) {
                    // Below an empty default, such as `podLabels: {}`, users choose the keys.
                    pending.push((value, default));
                }
            }
        }
        Ok(unknown)
    }

    /// Returns values.yaml. None if it does not parse, or if subcharts may have further values.
    fn all_defaults(&self) -> Result<Option<Document>, Problem> {
        if files::is_present(&self.folder.join("charts"))? || !self.dependencies()?.is_empty() {
            return Ok(None);
        }
        let text = files::read_text_if_present(&self.folder.join("values.yaml"))?.unwrap_or_default();
        Ok(Document::parse("values.yaml", text).ok())
    }

    /// Whether a template has the key as a whole word.
    fn mentions(&self, key: &str) -> bool {
        self.templates.iter().any(|text| {
            text.match_indices(key).any(|(start, _)| {
                !text[..start].ends_with(char::is_alphanumeric)
                    && !text[start + key.len()..].starts_with(char::is_alphanumeric)
            })
        })
    }
}

fn is_manifest(name: &str) -> bool {
    name.starts_with("templates/") || name.starts_with("crds/")
}

fn unread_patterns(chart: &Path) -> Result<Vec<globset::GlobMatcher>, Problem> {
    let text = files::read_text_if_present(&chart.join(".helmignore"))?.unwrap_or_default();
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '!']));
    // An invalid pattern is skipped here, because Helm reports it.
    Ok(lines.filter_map(|line| Glob::new(line.trim_matches('/')).ok()).map(|glob| glob.compile_matcher()).collect())
}

/// Whether Helm skips the file. A pattern in .helmignore may match the file or a parent folder, by name or by path.
fn is_unread(name: &str, patterns: &[globset::GlobMatcher]) -> bool {
    let is_listed = |path: &Path| {
        patterns
            .iter()
            .any(|pattern| pattern.is_match(path) || path.file_name().is_some_and(|own| pattern.is_match(own)))
    };
    name.starts_with("templates/.")
        || Path::new(name).ancestors().filter(|path| path.file_name().is_some()).any(is_listed)
}

/// Returns the first template, CRD or values file that differs between a chart's archive and its source folder.
fn changed_since_packing(archive: &Path, source: &Path) -> Result<Option<String>> {
    let counts = |name: &str| is_manifest(name) || name == "values.yaml";
    let mut packed = HashSet::new();
    for entry in tar::Archive::new(GzDecoder::new(files::open_regular(archive)?.0)).entries()? {
        let entry = entry?;
        let path = entry.path()?.to_string_lossy().replace('\\', "/");
        // Every path starts with the chart's name.
        let Some((_, name)) = path.split_once('/').filter(|(_, name)| counts(name) && files::stays_inside(name)) else {
            continue;
        };
        let mut bytes = Vec::new();
        entry.take(files::MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        let file = source.join(name);
        // Helm drops a byte order mark when it packs a file.
        let is_same = |current: Vec<u8>| current.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&current) == bytes;
        if !files::is_present(&file)? || !is_same(files::read_bytes(&file)?) {
            return Ok(Some(name.to_owned()));
        }
        packed.insert(name.to_owned());
    }
    let patterns = unread_patterns(source)?;
    let is_new = |name: &String| {
        counts(name) && !files::is_hidden(name) && !is_unread(name, &patterns) && !packed.contains(name)
    };
    Ok(files::list(source)?.into_iter().find(is_new))
}
