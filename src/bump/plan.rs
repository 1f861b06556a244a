//! A bump as a value: the new version, and each file's new text.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::Value;

use super::{history, version_files};
use crate::config::Project;
use crate::diagnostic::Problem;
use crate::files::{self, FileSet, Transaction};
use crate::progress;
use crate::render::Rendering;
use crate::render::{self, BundleUpdate, Sources};
use crate::version::{self, Level, Part, Version};
use crate::yaml::{self, Node};

pub struct Request<'a> {
    pub level: &'a Level,
    /// Move this entry of `values` instead of the operator's own version.
    pub operand: Option<&'a str>,
    pub allow_backwards: bool,
    /// Date the release by the commit rather than the clock, so that a CI job's retry renders the same bytes.
    pub dated_by_commit: bool,
}

pub struct Edit {
    pub path: PathBuf,
    pub(super) old: String,
    new: String,
    original: Vec<u8>,
}

/// A bump that is worked out, with nothing written yet.
pub struct Bump {
    pub from: Version,
    pub to: Version,
    pub edits: Vec<Edit>,
    /// The project as it will be.
    pub project: Project,
    before: Project,
}

impl Edit {
    /// None when `change` leaves the text as it is.
    pub(super) fn of(
        path: &Path,
        change: impl FnOnce(&str) -> Result<String, Problem>,
    ) -> Result<Option<Self>, Problem> {
        let original = files::read_bytes(path)?;
        let old = files::decode(path, &original)?;
        let new = change(&old)?;
        Ok((new != old).then(|| Self { path: path.to_owned(), old, new, original }))
    }
}

impl Request<'_> {
    /// Where a config keeps the version that this request moves.
    pub(super) fn field<'a>(&self, config: Node<'a>) -> Node<'a> {
        self.operand.map_or(config.get("version"), |name| config.get("values").get(name))
    }

    fn saved_version(&self, project: &Project) -> Result<Version, Problem> {
        let field = self.field(project.written.root());
        match self.operand {
            None => Ok(version::parse(field.as_typed()).unwrap_or_else(|_| project.config.version.clone())),
            Some(name) => version::parse_tolerant(field.as_typed())
                .ok_or_else(|| field.problem(format!("`values.{name}` is {field}, which is not a version"))),
        }
    }

    fn require_fitting_level(&self) -> Result<(), Problem> {
        match (self.operand, self.level) {
            (Some(_), Level::Auto | Level::Tag) => {
                Err(Problem::input("commits and tags tell of the operator's version, not of an operand's"))
            }
            (None, Level::Exact { version, numbers: ..3 }) => {
                Err(Problem::input("an operator's version has three numbers").help(format!("write {version}")))
            }
            _ => Ok(()),
        }
    }
}

impl Bump {
    pub fn plan(project: &Project, request: &Request) -> Result<Self> {
        let from = request.saved_version(project)?;
        request.require_fitting_level()?;
        if request.operand.is_none() && from != project.config.version {
            progress::warn(format_args!("a bump starts from the saved version, {from}, and ignores `--set version`"));
        }
        let to = next(project, &from, request.level)?;
        if to == from {
            return Ok(Self::without_edits(project, from, to));
        }
        if to < from && !request.allow_backwards {
            bail!(Problem::input(format!("{to} is lower than {from}")).help("for a backport, pass --allow-backwards"));
        }
        let root = project.written.root();
        let field = request.field(root);
        let mut wanted = root.to_json();
        match field.path().entry(&mut wanted) {
            Some(value) if field.exists() => *value = spelt_like(field.as_typed(), request.level, &to).into(),
            _ => bail!(root.problem("the config has no `version` to change")),
        }
        let mut edits = Vec::new();
        if request.operand.is_none() {
            if let Some(reason) = version::unreleasable(&project.config.package, &to) {
                bail!(Problem::input(reason));
            }
            forget_last_release(&mut wanted);
            wanted["createdAt"] = release_date(project, request).into();
            edits = version_files::edits(project, &from, &to)?;
        }
        let text = yaml::rewrite(root, &wanted)?;
        let bumped = with_edits(project.with_config_text(text.clone())?, &edits);
        edits.splice(..0, Edit::of(project.written.path(), |_| Ok(text))?);
        Ok(Self { from, to, edits, project: bumped, before: project.clone() })
    }

    /// A bump whose config is saved already, or need not change.
    pub(super) fn without_edits(project: &Project, from: Version, to: Version) -> Self {
        Self { from, to, edits: Vec::new(), project: project.clone(), before: project.clone() }
    }

    /// For a config that has the version already: brings the files of `bump.files` from `earlier` in step with it.
    pub(super) fn catch_up(&mut self, earlier: &Version) -> Result<()> {
        self.edits = version_files::edits(&self.before, earlier, &self.to)?;
        self.project = with_edits(self.before.with_config_text(self.before.written.text().to_owned())?, &self.edits);
        Ok(())
    }

    pub fn diff(&self) -> String {
        let side = |text: fn(&Edit) -> &String| {
            self.edits
                .iter()
                .map(|edit| (edit.path.display().to_string(), text(edit).clone().into_bytes()))
                .collect::<FileSet>()
        };
        files::diff(Path::new(""), &side(|edit| &edit.old), &side(|edit| &edit.new))
    }

    /// Saves the edits together with `bundle/`: all of them or none.
    pub fn save(&self, renderings: &[Rendering]) -> Result<()> {
        let mut transaction = Transaction::begin(self.project.root())?;
        for edit in &self.edits {
            transaction.write(dunce::canonicalize(&edit.path)?, &files::encode_like(&edit.original, &edit.new))?;
        }
        let mut updates = BundleUpdate::of_all(&self.project, renderings)?;
        if updates.iter().any(BundleUpdate::has_unknown_files)
            && let Ok(earlier) = Sources::read(&self.before).and_then(|sources| sources.render_neutral(&self.before))
        {
            for (update, earlier) in updates.iter_mut().zip(earlier) {
                update.recognise(&earlier.bundle)?;
            }
        }
        BundleUpdate::commit(&updates, transaction)
    }
}

fn with_edits(mut project: Project, edits: &[Edit]) -> Project {
    project.unsaved =
        edits.iter().filter_map(|edit| Some((dunce::canonicalize(&edit.path).ok()?, edit.new.clone()))).collect();
    project
}

fn next(project: &Project, from: &Version, level: &Level) -> Result<Version> {
    Ok(match level {
        Level::Major => version::increment(from, Part::Major),
        Level::Minor => version::increment(from, Part::Minor),
        Level::Patch => version::increment(from, Part::Patch),
        Level::Pre => version::next_prerelease(from),
        Level::Auto => history::called_for(project, from)?,
        Level::Tag => history::tagged_version(project)?,
        Level::Exact { version, .. } => version.clone(),
    })
}

/// An image's tag `1.7` is not the tag `1.7.0`, so a version is as long as it was typed or saved. A `v` stays.
fn spelt_like(written: &str, level: &Level, version: &Version) -> String {
    let numbers = match level {
        Level::Exact { numbers, .. } => *numbers,
        _ => written.split('.').count(),
    };
    let mut text = version.to_string();
    for _ in numbers..3 {
        text.truncate(text.strip_suffix(".0").map_or(text.len(), str::len));
    }
    if written.starts_with('v') { format!("v{text}") } else { text }
}

/// Settings that were true of one release only.
fn forget_last_release(config: &mut Value) {
    let forget = |scope: &mut Value| {
        for keys in [&["skips"][..], &["replaces"], &["releaseConfig", "skips"], &["images", "operator", "current"]] {
            let path = yaml::Path::of(keys);
            if path.find(scope).is_some() {
                path.remove(scope);
            }
        }
    };
    forget(config);
    if let Some(Value::Object(hubs)) = config.get_mut("hubs") {
        hubs.values_mut().for_each(forget);
    }
}

fn release_date(project: &Project, request: &Request) -> String {
    let is_dated_by_commit = request.dated_by_commit || *request.level == Level::Tag;
    render::created_at(if is_dated_by_commit { history::commit_time(project) } else { None })
}
