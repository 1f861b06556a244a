//! Reads earlier commits. It runs the `git` program, which unlike libgit2 supports partial clones and every repository
//! format.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use olmship_base::diagnostic::Problem;
use olmship_base::program::Program;
use olmship_base::{files, program, wait};

use super::{git_in, root_of};
use crate::git_settings::git_with;

/// The history of the commit that is checked out.
pub struct Revisions {
    root: PathBuf,
}

pub struct Revision {
    pub id: String,
    pub parent: Option<String>,
}

/// One hunk of a commit's diff.
pub struct Hunk {
    pub commit: String,
    /// The file's real path.
    pub file: PathBuf,
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

impl Hunk {
    /// Parses one entry of `git log --patch --unified=0`: a commit id, followed by its diff.
    fn of_commit(log: &str, root: &Path) -> Vec<Self> {
        let commit = log.lines().next().unwrap_or_default();
        let mut hunks = Vec::new();
        for diff in log.split("\ndiff --git ").skip(1) {
            let mut parts = diff.split("\n@@ ");
            let name = parts.next().and_then(|head| head.lines().find_map(|line| line.strip_prefix("+++ ")));
            let Some(file) = name.map(|name| root.join(name.trim_end_matches('\t'))) else { continue };
            for part in parts {
                let side =
                    |sign| part.lines().skip(1).filter_map(|line| line.strip_prefix(sign)).map(str::to_owned).collect();
                hunks.push(Self {
                    commit: commit.to_owned(),
                    file: file.clone(),
                    removed: side('-'),
                    added: side('+'),
                });
            }
        }
        hunks
    }
}

impl Revisions {
    /// Opens the history of the repository that contains `folder`. None outside git, and before the first commit.
    pub fn around(folder: &Path) -> Result<Option<Self>> {
        let Some(root) = root_of(&files::real_path(folder)?)? else { return Ok(None) };
        let head = wait::blocking(git_in(&root, ["rev-parse", "--quiet", "--verify", "HEAD"]).output())?;
        match head.status.code() {
            Some(0) => Ok(Some(Self { root })),
            Some(1) => Ok(None),
            _ => {
                let complaint = program::complaint(&head);
                bail!(Problem::outside(format!("cannot read the git repository {}: {complaint}", root.display())))
            }
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The id of the current commit.
    pub fn head(&self) -> Result<String> {
        self.text(&["rev-parse", "HEAD"])
    }

    /// When the current commit was made.
    pub fn commit_time(&self) -> Result<jiff::Timestamp> {
        let seconds = self.text(&["log", "--max-count=1", "--no-show-signature", "--format=%ct"])?;
        Ok(jiff::Timestamp::from_second(seconds.parse().context("git printed no date for the current commit")?)?)
    }

    /// Whether the current commit comes before `commit`, which was made at `time`. The times decide if neither is known
    /// to be the other's ancestor, as in a shallow clone.
    pub fn is_before(&self, commit: &str, time: jiff::Timestamp) -> Result<bool> {
        Ok(!self.is_ancestor(commit, "HEAD")? && (self.is_ancestor("HEAD", commit)? || self.commit_time()? < time))
    }

    /// A commit counts as its own ancestor. False if the clone lacks one of the commits.
    fn is_ancestor(&self, ancestor: &str, commit: &str) -> Result<bool> {
        let mut command = git_with(&[]);
        command.current_dir(&self.root).env("GIT_NO_LAZY_FETCH", "1");
        command.args(["merge-base", "--is-ancestor", ancestor, commit]);
        Ok(wait::blocking(Program::new(command).output())?.status.success())
    }

    /// Whether the tag exists, and is on another commit than the current one.
    pub fn has_tag_elsewhere(&self, tag: &str) -> Result<bool> {
        let has_tag = |tags: Vec<String>| tags.iter().any(|name| name == tag);
        Ok(has_tag(self.all_tags()?) && !has_tag(self.list_tags(&["--points-at=HEAD"])?))
    }

    /// The tags of the current commit and of its ancestors.
    pub fn tags(&self) -> Result<Vec<String>> {
        self.list_tags(&["--merged=HEAD"])
    }

    /// Returns every tag, including those on other branches.
    pub fn all_tags(&self) -> Result<Vec<String>> {
        self.list_tags(&[])
    }

    fn list_tags(&self, filter: &[&str]) -> Result<Vec<String>> {
        let names = self.text(&[&["for-each-ref", "--format=%(refname:lstrip=2)"], filter, &["refs/tags"]].concat())?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    /// The newest commit that changed a line of `file` that matches `pattern`, a POSIX regular expression.
    pub fn last_change(&self, file: &Path, pattern: &str) -> Result<Option<Revision>> {
        let pathspec = format!(":(literal){}", self.name(file)?);
        let options = ["log", "--max-count=1", "--no-show-signature", "--no-patch", "--first-parent", "--format=%H %P"];
        let ids = self.text(&[&options[..], &["-G", pattern, "--", &pathspec]].concat())?;
        let mut ids = ids.split_whitespace().map(str::to_owned);
        Ok(ids.next().map(|id| Revision { id, parent: ids.next() }))
    }

    /// Returns the hunks that the newest matching commits made in `files`. A commit matches if it added or removed a
    /// line that matches `pattern`, a POSIX regular expression.
    ///
    /// In a partial clone, git does not download missing history for this.
    pub fn hunks_with(&self, pattern: &str, files: &[PathBuf]) -> Result<Vec<Hunk>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let options = "-c core.quotePath=false log --patch --unified=0 --no-renames --no-color --no-ext-diff --no-textconv \
                       --no-show-signature --no-prefix --max-count=100 --format=%x00%H -G";
        let mut log = git_with(&[]);
        log.current_dir(&self.root).env("GIT_NO_LAZY_FETCH", "1").args(options.split(' '));
        log.args([pattern, "--"]);
        for file in files {
            log.arg(format!(":(literal){}", self.name(file)?));
        }
        let log = wait::blocking(Program::new(log).text())?;
        Ok(log.split('\0').flat_map(|commit| Hunk::of_commit(commit, &self.root)).collect())
    }

    /// Whether the clone lacks the older commits.
    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.text(&["rev-parse", "--is-shallow-repository"])? == "true")
    }

    /// Lists the files below `folder` at a commit, relative to `folder`.
    pub fn files_at(&self, revision: &str, folder: &Path) -> Result<Vec<String>> {
        let prefix = format!("{}/", self.name(folder)?);
        let names =
            self.text(&["ls-tree", "-r", "-z", "--name-only", revision, "--", &format!(":(literal){prefix}")])?;
        Ok(names.split('\0').filter_map(|name| name.strip_prefix(&prefix)).map(str::to_owned).collect())
    }

    /// Reads a file at a commit. None if the commit has no such file.
    pub fn text_at(&self, revision: &str, file: &Path) -> Result<Option<String>> {
        let name = self.name(file)?;
        let entry = self.text(&["ls-tree", revision, "--", &format!(":(literal){name}")])?;
        if entry.is_empty() {
            return Ok(None);
        }
        let blob = wait::blocking(git_in(&self.root, ["cat-file", "blob", &format!("{revision}:{name}")]).stdout())?;
        Ok(Some(files::decode(file, &blob)?))
    }

    fn name(&self, file: &Path) -> Result<String> {
        Ok(files::relative(&files::real_path(file)?, &self.root))
    }

    fn text(&self, arguments: &[&str]) -> Result<String> {
        wait::blocking(git_in(&self.root, arguments).text())
    }
}
