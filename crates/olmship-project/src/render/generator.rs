//! Runs kustomize or Helm, and lists the files that they read.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use olmship_base::diagnostic::{Location, Problem};
use olmship_base::program::Program;
use olmship_base::yaml::{Document, Origin, Trace};
use olmship_base::{files, program, wait};
use olmship_olm::render_warning::{RenderWarning, RenderWarningKind};
use olmship_olm::settings::HELM_NAMESPACE;
use serde_json::{Map, Value};
use walkdir::WalkDir;

use super::chart::Chart;
use super::checkout::repository_top;
use super::helm::{dependencies, nested_values, time_zone_with_other_date};
use super::ignored::{has_only_generated_kinds, ignored_files_problem, unnamed_ignored};
use super::kustomization::Kustomization;
use super::listing::require_objects;
use super::skipped::SkippedManifest;
use crate::config::unsaved_text;

/// The time limit for one run of Helm. The largest charts take a few seconds.
const HELM_TIME_LIMIT: Duration = Duration::from_secs(30);
/// The time limit for one run of kustomize, which may have to fetch remote bases.
const KUSTOMIZE_TIME_LIMIT: Duration = Duration::from_secs(120);

/// A program that generates manifests. Its paths are relative to the working directory.
#[derive(Clone)]
pub enum Generator {
    Kustomize { folder: PathBuf, args: Vec<String> },
    Helm { chart: PathBuf, values: Vec<PathBuf>, set: Map<String, Value>, release: String, args: Vec<String> },
}

/// A generator's output, and the output of the extra runs that detect random values and the use of git-ignored files.
#[derive(Clone)]
pub struct Generated {
    pub document: Document,
    /// The output of a second run, if it differs. A difference means that a value, such as a password, is generated.
    pub rerun: Option<Document>,
    /// The output without the `ignored` files, if it differs.
    pub without_ignored: Option<Document>,
    /// The git-ignored files that the generator may read, except files that the user has explicitly named.
    pub ignored: HashSet<PathBuf>,
    pub warnings: Vec<RenderWarning>,
    pub(super) skipped: Vec<SkippedManifest>,
}

impl Generator {
    pub fn folder(&self) -> &Path {
        match self {
            Self::Kustomize { folder, .. } | Self::Helm { chart: folder, .. } => folder,
        }
    }

    /// Returns the files that affect the generator's output.
    pub fn files_used(&self) -> Result<Vec<PathBuf>, Problem> {
        match self {
            Self::Kustomize { folder, .. } => {
                Ok(Kustomization::reached_from(folder)?.iter().flat_map(Kustomization::files).collect())
            }
            Self::Helm { chart, values, .. } => Ok([files_below(chart)?, values.clone()].concat()),
        }
    }

    /// The files that kustomizations read from outside their own folders.
    pub(super) fn files_outside(&self) -> Result<Vec<PathBuf>, Problem> {
        let Self::Kustomize { folder, .. } = self else { return Ok(Vec::new()) };
        Ok(Kustomization::reached_from(folder)?.iter().flat_map(Kustomization::files_outside).collect())
    }

    /// Fails if a kustomization reads a file outside its git repository. olmship lifts kustomize's load restriction,
    /// and applies this one instead.
    fn require_files_in_repository(&self) -> Result<()> {
        let Some(top) = repository_top(self.folder()) else { return Ok(()) };
        for file in self.files_outside()? {
            if !files::real_path(&file)?.starts_with(&top) {
                let message = format!(
                    "a kustomization reads {}, which lies outside its repository",
                    files::normalized(&file).display()
                );
                bail!(Problem::input(message).help("copy the file into the repository"));
            }
        }
        Ok(())
    }

    /// Runs the generator. `unsaved` has the edits that are not on disk yet. `named` lists the paths that the user
    /// gave, which may be read even if git ignores them.
    pub fn generate(&self, unsaved: &[(PathBuf, String)], named: &[PathBuf]) -> Result<Generated> {
        self.require_files_in_repository()?;
        let used = self.files_used()?;
        // The generator would block on a named pipe, so only regular files are accepted.
        for file in &used {
            files::open_regular(file)?;
        }
        let ignored = self.ignored_files(&used, named)?;
        let chart = self.checked_chart(&used)?;
        let run = |left_out: &HashSet<PathBuf>| self.run(&used, unsaved, left_out, None);
        let none = HashSet::new();
        let run_on_other_day = || self.run(&used, unsaved, &none, Some(time_zone_with_other_date()));
        // kustomize is deterministic, unless an argument lets it run charts or plugins.
        let may_vary = !matches!(self, Self::Kustomize { args, .. } if args.is_empty());
        let (document, (rerun, without_ignored)) = rayon::join(
            || run(&none),
            || rayon::join(|| may_vary.then(run_on_other_day), || (!ignored.is_empty()).then(|| run(&ignored))),
        );
        let document = match (document, &chart) {
            (Err(error), Some(chart)) => return Err(chart.missing_dependency()?.map_or(error, anyhow::Error::from)),
            (document, _) => document?,
        };
        let warnings = check_repeated_keys(&document)?;
        require_objects(&document)?;
        let differs = |other: &Document| other.text() != document.text();
        let rerun = rerun.transpose()?.filter(differs);
        // If the generator fails only without the ignored files, its output depends on them.
        let without_ignored = without_ignored.transpose().map_err(|_| ignored_files_problem(&ignored))?.filter(differs);
        let mut skipped = Vec::new();
        if let Some(chart) = &chart {
            let run = |variant: &Self| variant.run(&used, unsaved, &none, None);
            self.refuse_unknown_values(chart, &document, run)?;
            skipped.extend(self.render_with_optional_apis(chart, run));
            for file in chart.unread_manifests()?.iter().filter(|file| !ignored.contains(*file)) {
                skipped.extend(SkippedManifest::read_in_chart(file)?);
            }
        }
        Ok(Generated { document, rerun, without_ignored, ignored, warnings, skipped })
    }

    /// Runs the generator without the extra runs that protect a bundle, for output that is only compared.
    pub(super) fn run_once(&self, unsaved: &[(PathBuf, String)]) -> Result<Document> {
        let used = self.files_used()?;
        for file in &used {
            files::open_regular(file)?;
        }
        let document = match self.run(&used, unsaved, &HashSet::new(), None) {
            Ok(document) => document,
            Err(error) => {
                let missing = Chart::read(self.folder(), &used)?.missing_dependency()?;
                return Err(missing.map_or(error, anyhow::Error::from));
            }
        };
        require_objects(&document)?;
        Ok(document)
    }

    /// Returns the git-ignored files among `used` that must not affect the bundle. A chart's declared dependencies are
    /// allowed, and so are a kustomization's generated CRDs and roles.
    fn ignored_files(&self, used: &[PathBuf], named: &[PathBuf]) -> Result<HashSet<PathBuf>> {
        let mut named = named.to_vec();
        named.push(self.folder().to_owned());
        if let Self::Helm { values, .. } = self {
            named.extend_from_slice(values);
            named.extend(dependencies(used)?);
        }
        let mut ignored = HashSet::new();
        for file in unnamed_ignored(used, &named)? {
            if !(matches!(self, Self::Kustomize { .. }) && has_only_generated_kinds(&file)?) {
                ignored.insert(file);
            }
        }
        Ok(ignored)
    }

    /// Runs the generator once. It runs on a copy of its files if it must see an unsaved edit, or must not see the
    /// `left_out` files.
    fn run(
        &self,
        used: &[PathBuf],
        unsaved: &[(PathBuf, String)],
        left_out: &HashSet<PathBuf>,
        time_zone: Option<&str>,
    ) -> Result<Document> {
        let edit_of = |file: &Path| unsaved_text(unsaved, file);
        let readable = if unsaved.is_empty() && left_out.is_empty() { Vec::new() } else { self.files_readable()? };
        if left_out.is_empty() && !readable.iter().any(|file| edit_of(file).is_some()) {
            // `./` keeps a name from being read as a flag, a URL or a chart repository.
            return self.run_at(used, time_zone, |path| Path::new(".").join(path));
        }
        let copy = files::scratch_folder()?;
        let here = std::env::current_dir()?;
        let in_copy = |path: &Path| {
            let absolute = files::normalized(&here.join(path));
            copy.path()
                .join(absolute.components().filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>())
        };
        let left_out: HashSet<PathBuf> = left_out.iter().map(|file| in_copy(file)).collect();
        for file in readable.iter().filter(|file| file.is_file()) {
            let target = in_copy(file);
            let content = match edit_of(file) {
                _ if left_out.contains(&target) && matches!(self, Self::Helm { .. }) => continue,
                // kustomize fails on a missing file, so it gets an empty one.
                _ if left_out.contains(&target) => Some(""),
                edit => edit,
            };
            fs::create_dir_all(target.with_file_name(""))?;
            if let Some(text) = content {
                fs::write(target, text)?;
            } else {
                let (mut source, _) = files::open_regular(file)?;
                std::io::copy(&mut source, &mut fs::File::create(target)?)?;
            }
        }
        self.run_at(used, time_zone, in_copy)
    }

    /// Returns the files that a copy needs: the chart, or the kustomizations' folders and the outside files that they
    /// refer to.
    fn files_readable(&self) -> Result<Vec<PathBuf>, Problem> {
        let Self::Kustomize { folder, .. } = self else { return self.files_used() };
        let mut readable = self.files_outside()?;
        for kustomization in Kustomization::reached_from(folder)? {
            readable.extend(files_below(&kustomization.folder)?);
        }
        Ok(readable)
    }

    fn run_at(&self, used: &[PathBuf], time_zone: Option<&str>, place: impl Fn(&Path) -> PathBuf) -> Result<Document> {
        let mut command = Command::new(self.program());
        command.envs(time_zone.map(|zone| ("TZ", zone)));
        let mut scratch = None;
        match self {
            Self::Kustomize { folder, args } => {
                let verb = if command.get_program() == "kubectl" { "kustomize" } else { "build" };
                command.arg(verb);
                if !self.files_outside()?.is_empty() {
                    command.arg("--load-restrictor=LoadRestrictionsNone");
                }
                command.args(args).arg(place(folder));
            }
            Self::Helm { chart, values, set, release, args } => {
                command.args(["template", "--include-crds", "--skip-tests", "--namespace", HELM_NAMESPACE]);
                for file in values {
                    command.arg("--values").arg(place(file));
                }
                if !set.is_empty() {
                    // Unlike `--set`, a values file keeps each value's type and needs no escaping.
                    let file = scratch.insert(files::scratch_folder()?).path().join("values.yaml");
                    fs::write(&file, nested_values(set)?.to_string())?;
                    command.arg("--values").arg(file);
                }
                command.args(args).arg("--").arg(release).arg(place(chart));
            }
        }
        let folder = self.folder().display();
        let label = PathBuf::from(format!("{folder} ({} output)", command.get_program().display()));
        let output = self.output_of(command).with_context(|| format!("cannot render {folder}"))?;
        let trace = match self {
            Self::Kustomize { .. } => Trace::kustomize(used.to_vec()),
            Self::Helm { chart, .. } => Trace::Helm { chart: chart.clone() },
        };
        Ok(Document::generated(&label, files::decode(&label, &output)?, Origin::traced(trace))?)
    }

    fn output_of(&self, command: Command) -> Result<Vec<u8>> {
        let limit = if matches!(self, Self::Helm { .. }) { HELM_TIME_LIMIT } else { KUSTOMIZE_TIME_LIMIT };
        let program = Program::new(command).printing_at_most(files::MAX_FILE_BYTES as usize);
        wait::blocking(async {
            let Ok(output) = tokio::time::timeout(limit, program.stdout()).await else {
                let message = format!("`{}` is still running after the limit of {} s", self.program(), limit.as_secs());
                bail!(
                    Problem::input(message).help("look for a loop that does not end, or a base that cannot be fetched")
                );
            };
            output
        })
    }

    fn program(&self) -> &'static str {
        match self {
            Self::Helm { .. } => "helm",
            Self::Kustomize { .. } if !program::is_installed("kustomize") && program::is_installed("kubectl") => {
                "kubectl"
            }
            Self::Kustomize { .. } => "kustomize",
        }
    }
}

/// Fails if a repeated YAML key overwrites a value. In a subchart this is only a warning, because the user cannot edit
/// it and Helm installs it the same way.
pub(super) fn check_repeated_keys(output: &Document) -> Result<Vec<RenderWarning>, Problem> {
    let mut warnings = Vec::new();
    for (offset, problem) in output.overwritten_values() {
        let source = output.text()[..offset].rsplit_once("# Source: ").and_then(|(_, rest)| rest.lines().next());
        let Some(template) = source.filter(|source| source.split('/').nth(1) == Some("charts")) else {
            return Err(problem);
        };
        warnings.push(RenderWarning {
            kind: RenderWarningKind::NoEffect,
            location: problem.location.map_or_else(|| Location::file(output.path()), |location| *location),
            message: format!("in {template}, {}", problem.message),
            help: "Helm keeps the last value too; if the first is meant, set it with `patches`".to_owned(),
        });
    }
    Ok(warnings)
}

/// Lists all files below a folder. It follows symlinks, as kustomize and Helm do. A broken link is skipped, since they
/// report it if they need it.
pub(super) fn files_below(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let mut found = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => found.push(entry.into_path()),
            Err(error) if error.path().is_some_and(|path| path.is_symlink() && !path.exists()) => {}
            Err(error) => return Err(Problem::input(format!("cannot read {}: {error}", folder.display()))),
        }
    }
    Ok(found)
}
