//! Changing the version everywhere it is kept.

mod history;
mod record;
mod version_files;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
pub use record::Record;
use serde_json::Value;

use crate::config::Project;
use crate::diagnostic::Problem;
use crate::files::{self, FileSet};
use crate::render::{self, Rendering, Sources};
use crate::version::{self, Level, Part, Version};
use crate::{progress, yaml};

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
    old: String,
    new: String,
    original: Vec<u8>,
}

/// A bump that is worked out, with nothing written yet.
pub struct Bump {
    pub from: Version,
    pub to: Version,
    /// Empty when the version stays.
    pub edits: Vec<Edit>,
    /// The project as it will be.
    pub project: Project,
}

impl Edit {
    /// None when `change` leaves the text as it is.
    fn of(path: &Path, change: impl FnOnce(&str) -> Result<String, Problem>) -> Result<Option<Self>, Problem> {
        let original = files::read_bytes(path)?;
        let old = files::decode(path, &original)?;
        let new = change(&old)?;
        Ok((new != old).then(|| Self { path: path.to_owned(), old, new, original }))
    }
}

impl Bump {
    pub fn plan(project: &Project, request: &Request) -> Result<Self> {
        let root = project.written.root();
        let field = request.operand.map_or(root.get("version"), |name| root.get("values").get(name));
        let from = match request.operand {
            None => version::parse(field.as_typed()).unwrap_or_else(|_| project.config.version.clone()),
            Some(name) => version::parse_tolerant(field.as_typed())
                .ok_or_else(|| field.problem(format!("`values.{name}` is {field}, which is not a version")))?,
        };
        if request.operand.is_some() && matches!(request.level, Level::Auto | Level::Tag) {
            bail!(Problem::input("commits and tags tell of the operator's version, not of an operand's"));
        }
        if let (None, Level::Exact { version, numbers: ..3 }) = (request.operand, request.level) {
            bail!(Problem::input("an operator's version has three numbers").help(format!("write {version}")));
        }
        if request.operand.is_none() && from != project.config.version {
            progress::warn(format_args!("a bump starts from the saved version, {from}, and ignores `--set version`"));
        }
        let to = next(project, &from, request.level)?;
        if to == from {
            return Ok(Self { from, to, edits: Vec::new(), project: project.clone() });
        }
        if to < from && !request.allow_backwards {
            bail!(Problem::input(format!("{to} is lower than {from}")).help("for a backport, pass --allow-backwards"));
        }
        let mut wanted = root.to_json();
        let mut edits = Vec::new();

        field
            .path()
            .entry(&mut wanted)
            .filter(|_| field.exists())
            .ok_or_else(|| root.problem("the config has no `version` to change"))?
            .clone_from(&spelt_like(field.as_typed(), request.level, &to).into());
        if request.operand.is_none() {
            version::unreleasable(&project.config.package, &to).map_or(Ok(()), |reason| Err(Problem::input(reason)))?;
            forget_last_release(&mut wanted);
            wanted["createdAt"] = release_date(project, request).into();
            edits = version_files::edits(project, &from, &to)?;
        }
        let text = yaml::rewrite(root, &wanted)?;
        let mut bumped = project.with_config_text(text.clone())?;
        bumped.unsaved =
            edits.iter().filter_map(|edit| Some((edit.path.canonicalize().ok()?, edit.new.clone()))).collect();
        edits.splice(..0, Edit::of(project.written.path(), |_| Ok(text))?);
        Ok(Self { from, to, edits, project: bumped })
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

    /// Saves the edits and renders `bundle/` again, or leaves every file as it was.
    pub fn apply(&self) -> Result<Rendering> {
        let rendering = Sources::read(&self.project)?.render_neutral(&self.project)?;
        let mut transaction = files::Transaction::begin(self.project.root())?;
        for edit in &self.edits {
            transaction.write(edit.path.canonicalize()?, &files::encode_like(&edit.original, &edit.new))?;
        }
        render::BundleUpdate::new(&self.project, &rendering.bundle)?.commit(transaction)?;
        Ok(rendering)
    }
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
        for (parent, key) in [("", "skips"), ("", "replaces"), ("/images/operator", "current")] {
            scope.pointer_mut(parent).and_then(Value::as_object_mut).map(|map| map.shift_remove(key));
        }
    };
    forget(config);
    config
        .get_mut("hubs")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|hubs| hubs.values_mut())
        .for_each(forget);
}

fn release_date(project: &Project, request: &Request) -> String {
    render::created_at(
        history::commit_time(project).filter(|_| request.dated_by_commit || *request.level == Level::Tag),
    )
}
