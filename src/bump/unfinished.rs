//! The note of a bump that has begun and not ended. Without it, `bump minor` run again after a kill
//! could not tell its own work from an earlier release, and would bump twice.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Bump, Request, history};
use crate::config::Project;
use crate::program::Program;
use crate::version::{self, Version};
use crate::{progress, wait};

const FILE_NAME: &str = ".olmship-bump";
/// How long after its git began a lock of git's still counts as this bump's.
const GIT_RUN: Duration = Duration::from_secs(60);

/// The note's file, locked so that bumps take turns.
pub struct Unfinished {
    path: PathBuf,
    file: File,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    /// Tells a rerun from another call.
    call: String,
    pub from: Version,
    pub to: Version,
    /// The commit that the bump started on.
    head: Option<String>,
}

fn call(project: &Project, request: &Request) -> String {
    let config = dunce::canonicalize(project.written.path()).unwrap_or_default();
    let config = crate::files::relative(&config, &crate::files::boundary(project.root()).unwrap_or_default());
    format!("{config} {:?} {:?}", request.level, request.operand)
}

/// Inside `.git` where that can be written, so that it is never committed.
fn path(project: &Project) -> PathBuf {
    let git_folder = history::open(project).ok().map(|repository| repository.path().to_owned());
    let is_writable = |folder: &PathBuf| tempfile::tempfile_in(folder).is_ok();
    let folder = git_folder.filter(is_writable).unwrap_or_else(|| project.root().to_owned());
    std::path::absolute(&folder).unwrap_or(folder).join(FILE_NAME)
}

impl Unfinished {
    pub fn lock(project: &Project) -> Result<Self> {
        let path = path(project);
        loop {
            let file = File::options().read(true).append(true).create(true).open(&path);
            let file = file.with_context(|| format!("cannot write {}", path.display()))?;
            wait::lock_blocking(&file, "this project")?;
            // The run that held the lock removes the file as it ends.
            if path.exists() {
                return Ok(Self { path, file });
            }
        }
    }

    /// The note of the same call, if its files were saved and the repository has not moved on since.
    pub(super) fn find(project: &Project, request: &Request) -> Option<Note> {
        let note: Note = serde_json::from_slice(&fs::read(path(project)).ok()?).ok()?;
        let saved = version::parse_tolerant(request.field(project.written.root()).as_typed())?;
        let [head, parent] = history::head_and_parent(project);
        let is_own_commit =
            note.head == parent && history::committed_version(project, request).as_ref() == Some(&note.to);
        if note.call != call(project, request) || saved != note.to || (note.head != head && !is_own_commit) {
            return None;
        }
        progress::status("Finishing", format_args!("the bump to {}, which was cut short", note.to));
        Some(note)
    }

    pub(super) fn note(&self, bump: &Bump, request: &Request) -> Result<()> {
        let [head, _] = history::head_and_parent(&bump.project);
        let note = Note { call: call(&bump.project, request), from: bump.from.clone(), to: bump.to.clone(), head };
        fs::write(&self.path, serde_json::to_vec(&note)?)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// git holds the lock too, so that a rerun waits for a git that has outlived its olmship.
    pub(super) fn run_git(&self, git: Program) -> Result<Vec<u8>> {
        fs::write(self.git_marker(), "")?;
        let output = wait::blocking(git.holding(self.file.try_clone()?).stdout());
        fs::remove_file(self.git_marker())?;
        output
    }

    /// Exists while the bump's git runs.
    fn git_marker(&self) -> PathBuf {
        self.path.with_added_extension("git")
    }

    /// A git that was killed along with the bump leaves its locks. None of the bump's still runs, or it would hold this one.
    pub(super) fn remove_stale_git_locks(&self, project: &Project, tag: Option<&str>) {
        let written = |path: &PathBuf| path.metadata().and_then(|file| file.modified()).ok();
        let Some(noted) = written(&self.git_marker()) else { return };
        for lock in history::lock_files(project, tag) {
            if written(&lock).is_some_and(|time| (noted..noted + GIT_RUN).contains(&time)) {
                _ = fs::remove_file(lock);
            }
        }
        _ = fs::remove_file(self.git_marker());
    }

    /// Must be the run's very last write: after it, the same call is a new bump.
    pub fn finish(self) -> Result<()> {
        fs::remove_file(&self.path).with_context(|| format!("cannot remove {}", self.path.display()))
    }
}

impl Drop for Unfinished {
    /// A bump that was refused has noted nothing.
    fn drop(&mut self) {
        if self.path.metadata().is_ok_and(|file| file.len() == 0) {
            _ = fs::remove_file(&self.path);
        }
    }
}
