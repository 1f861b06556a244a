//! kustomize and Helm: the files that they read, and the objects that they make.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};
use walkdir::WalkDir;

use super::kustomization::Kustomization;
use super::objects_only;
use crate::config::ManifestSource;
use crate::diagnostic::{Location, Problem};
use crate::program::{self, Program};
use crate::yaml::{self, Document, Origin, Trace};
use crate::{files, wait};

/// The namespace that Helm renders into. OLM chooses the real one.
pub const HELM_NAMESPACE: &str = "placeholder";

/// A program that makes manifests. Its paths are as the working directory sees them.
pub enum Generator {
    Kustomize(PathBuf),
    Helm { chart: PathBuf, values: Vec<PathBuf>, set: Map<String, Value>, release: String },
}

impl Generator {
    /// None for plain files. `place` gives a path of the config as the working directory sees it.
    pub fn of(
        source: &ManifestSource,
        place: impl Fn(&Path) -> Result<PathBuf, Problem>,
    ) -> Result<Option<Self>, Problem> {
        Ok(match source {
            ManifestSource::Path(_) => None,
            ManifestSource::Kustomize(folder) => Some(Self::Kustomize(place(folder)?)),
            ManifestSource::Helm(helm) => Some(Self::Helm {
                chart: place(&helm.chart)?,
                values: helm.values.iter().map(|file| place(file)).collect::<Result<_, _>>()?,
                set: helm.set.clone(),
                release: helm.release_name.clone().unwrap_or_default(),
            }),
        })
    }

    pub fn folder(&self) -> &Path {
        match self {
            Self::Kustomize(folder) | Self::Helm { chart: folder, .. } => folder,
        }
    }

    /// The files that shape its output, but for a chart's downloaded dependencies.
    pub fn files_used(&self) -> Vec<PathBuf> {
        match self {
            Self::Kustomize(folder) => {
                Kustomization::reached_from(folder).iter().flat_map(Kustomization::files).collect()
            }
            Self::Helm { chart, values, .. } => {
                let own = files_at(chart).filter(|file| !file.starts_with(chart.join("charts")));
                own.chain(values.iter().cloned()).collect()
            }
        }
    }

    /// The programs read the disk, so where they would miss one of the `unsaved` edits, they run on a copy.
    pub fn run(&self, unsaved: &[(PathBuf, String)]) -> Result<Document> {
        let edit_of = |file: &Path| {
            let real = dunce::canonicalize(file).ok()?;
            unsaved.iter().find(|(edited, _)| *edited == real).map(|(_, text)| text)
        };
        let readable = if unsaved.is_empty() { Vec::new() } else { self.files_readable() };
        if !readable.iter().any(|file| edit_of(file).is_some()) {
            // `./` keeps a name from being read as a flag, a URL or a chart repository.
            return self.run_at(|path| Path::new(".").join(path));
        }
        let (copy, here) = (files::scratch_folder()?, std::env::current_dir()?);
        let in_copy = |path: &Path| {
            let absolute = files::normalized(&here.join(path));
            copy.path()
                .join(absolute.components().filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>())
        };
        for file in &readable {
            let target = in_copy(file);
            fs::create_dir_all(target.with_file_name(""))?;
            match edit_of(file) {
                Some(text) => fs::write(target, text)?,
                None => _ = fs::copy(file, target).with_context(|| format!("cannot read {}", file.display()))?,
            }
        }
        self.run_at(in_copy)
    }

    /// kustomize reads no file outside the folders of its kustomizations, and Helm none outside the chart.
    fn files_readable(&self) -> Vec<PathBuf> {
        let places: Vec<PathBuf> = match self {
            Self::Kustomize(folder) => {
                Kustomization::reached_from(folder).into_iter().map(|found| found.folder).collect()
            }
            Self::Helm { chart, values, .. } => values.iter().chain([chart]).cloned().collect(),
        };
        places.iter().flat_map(|place| files_at(place)).collect()
    }

    fn run_at(&self, place: impl Fn(&Path) -> PathBuf) -> Result<Document> {
        let mut command = Command::new(self.program());
        let mut scratch = None;
        match self {
            Self::Kustomize(folder) => {
                let verb = if command.get_program() == "kubectl" { "kustomize" } else { "build" };
                command.arg(verb).arg(place(folder));
            }
            Self::Helm { chart, values, set, release } => {
                command.args(["template", "--include-crds", "--skip-tests", "--namespace", HELM_NAMESPACE]);
                for file in values {
                    command.arg("--values").arg(place(file));
                }
                if !set.is_empty() {
                    // A file keeps each value's type, and needs none of `--set`'s escapes.
                    let file = scratch.insert(files::scratch_folder()?).path().join("values.yaml");
                    fs::write(&file, nested(set).to_string())?;
                    command.arg("--values").arg(file);
                }
                command.arg("--").arg(release).arg(place(chart));
            }
        }
        let folder = self.folder().display();
        let label = PathBuf::from(format!("{folder} ({} output)", command.get_program().display()));
        let output =
            wait::blocking(Program::new(command).stdout()).with_context(|| format!("cannot render {folder}"))?;
        if output.len() as u64 > files::MAX_FILE_BYTES {
            let message = format!("the output is larger than the limit of {} MiB", files::MAX_FILE_BYTES >> 20);
            bail!(Problem::input(message).at(Location::file(&label)));
        }
        let trace = match self {
            Self::Kustomize(_) => Trace::kustomize(self.files_used()),
            Self::Helm { chart, .. } => Trace::Helm { chart: chart.clone() },
        };
        Ok(objects_only(Document::generated(&label, files::decode(&label, &output)?, Origin::traced(trace))?)?)
    }

    fn program(&self) -> &'static str {
        match self {
            Self::Helm { .. } => "helm",
            Self::Kustomize(_) if !program::is_installed("kustomize") && program::is_installed("kubectl") => "kubectl",
            Self::Kustomize(_) => "kustomize",
        }
    }
}

fn nested(set: &Map<String, Value>) -> Value {
    let mut values = json!({});
    for (name, value) in set {
        let path = yaml::Path::parse(name).unwrap_or_else(|| yaml::Path::of(&[name]));
        if let Some(entry) = path.entry(&mut values) {
            entry.clone_from(value);
        }
    }
    values
}

/// A file, or all that are below a folder. Both programs follow links.
fn files_at(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(path).follow_links(true).into_iter().filter_entry(|entry| entry.file_name() != ".git");
    entries.flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}
