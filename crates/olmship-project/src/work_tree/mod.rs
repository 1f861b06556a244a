//! Asks the user's git repository which files are ignored, changed or committed.

mod ignored;
mod revisions;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{Commit, Repository, Status};
pub use ignored::{ignored, is_ignored};
use olmship_base::program::Program;
use olmship_base::{files, wait};
use reqwest::Url;
pub use revisions::{Hunk, Revision, Revisions};

use crate::git_settings::git_with;

/// Returns the top of the git work tree that contains `folder`, which must be a path without symbolic links.
fn root_of(folder: &Path) -> Result<Option<PathBuf>> {
    for ancestor in folder.ancestors() {
        if files::is_present(&ancestor.join(".git"))? {
            return Ok(Some(ancestor.to_owned()));
        }
    }
    Ok(None)
}

fn git_in<'a, S: AsRef<OsStr>>(root: &Path, arguments: impl IntoIterator<Item = S>) -> Program<'a> {
    let mut command = git_with(&[]);
    command.current_dir(root).args(arguments);
    Program::new(command)
}

/// Parses a git remote's address, which may have scp's form `host:path`. None for a local folder.
pub(crate) fn remote_url(address: &str) -> Option<Url> {
    match address.split_once(':') {
        Some((host, path)) if !path.starts_with("//") => Url::parse(&format!("ssh://{host}/{path}")).ok(),
        _ => Url::parse(address).ok(),
    }
}

/// Lists the files below `folder` that git does not ignore, relative to `folder`. It includes tracked files that were
/// deleted.
pub fn visible_files(folder: &Path) -> Result<Vec<String>> {
    if root_of(&files::real_path(folder)?)?.is_none() {
        return Ok(if files::is_folder(folder)? { files::list(folder)? } else { Vec::new() });
    }
    list_files(folder, &["--cached", "--others"])
}

/// Lists the files below `folder` that git neither tracks nor ignores, relative to `folder`. Empty outside git.
pub fn untracked_files(folder: &Path) -> Result<Vec<String>> {
    if root_of(&files::real_path(folder)?)?.is_none() { Ok(Vec::new()) } else { list_files(folder, &["--others"]) }
}

fn list_files(folder: &Path, kinds: &[&str]) -> Result<Vec<String>> {
    let names = wait::blocking(git_in(folder, [&["ls-files", "-z", "--exclude-standard"], kinds].concat()).stdout())?;
    Ok(String::from_utf8_lossy(&names).split_terminator('\0').map(str::to_owned).collect())
}

/// The commit that is checked out, and the files that differ from it.
pub struct Checkout {
    pub commit: String,
    /// The files that are changed, or are neither tracked nor ignored.
    pub changed: Vec<PathBuf>,
    /// Those of `changed` that git does not track.
    pub untracked: HashSet<PathBuf>,
}

impl Checkout {
    /// Reads the state of the repository that contains `folder`. None outside git, and before the first commit.
    pub fn around(folder: &Path) -> Result<Option<Self>> {
        let Some(root) = root_of(&files::real_path(folder)?)? else { return Ok(None) };
        let status = "--no-optional-locks status --porcelain=v2 -z --branch --no-renames --untracked-files=all \
                      --ignore-submodules=none";
        let status = wait::blocking(git_in(&root, status.split(' ')).stdout())?;
        let mut commit = None;
        let mut changed = Vec::new();
        let mut untracked = HashSet::new();
        for entry in String::from_utf8_lossy(&status).split_terminator('\0') {
            // The first character of a status entry determines how many fields come before its path.
            let fields = match entry.as_bytes().first() {
                Some(b'1') => 8,
                Some(b'u') => 10,
                Some(b'?') => 1,
                _ => {
                    let id = entry.strip_prefix("# branch.oid ").filter(|id| *id != "(initial)");
                    commit = commit.or(id.map(str::to_owned));
                    continue;
                }
            };
            untracked.extend(entry.strip_prefix("? ").map(|name| root.join(name)));
            changed.extend(entry.splitn(fields + 1, ' ').last().map(|name| root.join(name)));
        }
        Ok(commit.map(|commit| Self { commit, changed, untracked }))
    }
}

pub struct WorkTree {
    repository: Repository,
    root: PathBuf,
}

impl WorkTree {
    /// Opens the repository that contains `folder`. None outside git, and for the rare formats that libgit2 cannot
    /// open.
    pub fn around(folder: &Path) -> Option<Self> {
        let root = files::boundary(folder).filter(|root| root.join(".git").exists())?;
        Some(Self { repository: Repository::open(&root).ok()?, root })
    }

    /// Returns origin's default branch, as recorded when the repository was cloned.
    pub fn default_branch(&self) -> Option<String> {
        let branch = self.repository.find_reference("refs/remotes/origin/HEAD").ok()?.resolve().ok()?;
        Some(branch.name().ok()?.strip_prefix("refs/remotes/origin/")?.to_owned())
    }

    /// The address of `origin`, without the login that CI services put into it.
    pub fn origin(&self) -> Option<String> {
        let remote = self.repository.find_remote("origin").ok()?;
        let mut url = remote_url(remote.url().ok()?)?;
        // `set_password` and `set_username` fail for a `file:` URL. Returning None is right then, since a local path is
        // of no use to anyone else.
        url.set_password(None).ok()?;
        url.set_username("").ok()?;
        url.set_query(None);
        Some(url.into())
    }

    fn name(&self, path: &Path) -> Option<PathBuf> {
        Some(files::real_path(path).ok()?.strip_prefix(&self.root).ok()?.to_owned())
    }

    /// Whether the file is committed and unchanged.
    pub fn holds(&self, file: &Path) -> bool {
        self.name(file).is_some_and(|name| self.repository.status_file(&name) == Ok(Status::CURRENT))
    }

    /// Whether all `sources` are unchanged since the commit that last changed `output`. None if the history does not
    /// show it.
    pub fn is_made_from(&self, output: &Path, sources: &[PathBuf]) -> Option<bool> {
        let id = |commit: &Commit, path: &Path| Some(commit.tree().ok()?.get_path(&self.name(path)?).ok()?.id());
        let head = self.repository.head().and_then(|head| head.peel_to_commit()).ok()?;
        let current = id(&head, output)?;
        let history = std::iter::successors(Some(head.clone()), |commit| commit.parent(0).ok());
        let made = history.take_while(|commit| id(commit, output) == Some(current)).last()?;
        let is_unchanged =
            |source: &PathBuf| id(&made, source) == id(&head, source) && (source.is_dir() || self.holds(source));
        // In a shallow clone, the oldest commit may only appear to be the one that changed `output`.
        let is_cut_off = self.repository.is_shallow() && made.parent(0).is_err();
        (!is_cut_off).then(|| sources.iter().filter(|source| source.exists()).all(is_unchanged))
    }
}
