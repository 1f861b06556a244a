//! What the user's git repository knows of the files in it.

use std::path::{Path, PathBuf};

use git2::{Repository, Status};

use crate::diagnostic::listed;
use crate::progress;

pub struct WorkTree {
    repository: Repository,
    root: PathBuf,
}

impl WorkTree {
    /// None outside git, and in the few repositories that libgit2 cannot open.
    pub fn around(folder: &Path) -> Option<Self> {
        let root = crate::files::boundary(folder).filter(|root| root.join(".git").exists())?;
        Some(Self { repository: Repository::open(&root).ok()?, root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn name(&self, path: &Path) -> Option<PathBuf> {
        Some(crate::files::real_path(path).ok()?.strip_prefix(&self.root).ok()?.to_owned())
    }

    /// Whether git can give the file back as it is now.
    pub fn holds(&self, file: &Path) -> bool {
        let lost = Status::WT_NEW | Status::WT_MODIFIED | Status::WT_TYPECHANGE | Status::IGNORED | Status::CONFLICTED;
        let status = self.name(file).and_then(|name| self.repository.status_file(&name).ok());
        status.is_some_and(|status| !status.intersects(lost))
    }

    pub fn ignores(&self, path: &Path) -> bool {
        let Some(name) = self.name(path) else { return false };
        let is_tracked = || self.repository.index().is_ok_and(|index| index.get_path(&name, 0).is_some());
        self.repository.is_path_ignored(&name).unwrap_or(false) && !is_tracked()
    }

    /// Names those of `files` that git ignores. Nobody has reviewed them, and they often hold secrets.
    /// A `folder` that is ignored as a whole holds a build's output, of which only hidden files surprise.
    pub fn alert_to_ignored(&self, folder: &Path, files: impl IntoIterator<Item = PathBuf>, destination: &str) {
        let is_output = self.ignores(folder);
        let is_surprise = |file: &PathBuf| !is_output || crate::files::folder_name(file).starts_with('.');
        let ignored: Vec<_> = files.into_iter().filter(|file| is_surprise(file) && self.ignores(file)).collect();
        if !ignored.is_empty() {
            let names = listed(ignored.iter().map(|file| file.display()));
            progress::alert(format_args!("git ignores {names}, which {destination} will hold all the same"));
        }
    }
}
