//! A commit and a tag for a bump. The `git` program makes them, so that the user's hooks and signing apply.

use std::process::Command;

use anyhow::{Context, Result, bail};

use super::{Bump, history, version_files};
use crate::config::TEMPLATES_FOLDER;
use crate::diagnostic::Problem;
use crate::program::Program;
use crate::{files, progress, wait};

pub struct Record<'a> {
    bump: &'a Bump,
    message: String,
    commits: bool,
    pub tag: Option<String>,
}

impl<'a> Record<'a> {
    /// Fails before any file is written, where the commit or the tag could not be made.
    /// When the version stays, this holds only what an earlier attempt has left undone.
    pub fn prepare(bump: &'a Bump, operand: Option<&str>, tags: bool) -> Result<Self> {
        let (project, changes) = (&bump.project, !bump.edits.is_empty());
        let message = operand.map_or_else(
            || format!("chore: release {} {}", project.config.package, bump.to),
            |name| format!("chore: move {name} to {}", bump.to),
        );
        let mut record = Self {
            bump,
            message,
            commits: changes,
            tag: tags.then(|| format!("{}{}", project.config.bump.tag_prefix(), bump.to)),
        };
        let repository = history::open(project)?;
        let existing = record.tag.take_if(|tag| repository.find_reference(&format!("refs/tags/{tag}")).is_ok());
        if let Some(tag) = existing.filter(|_| changes) {
            bail!(Problem::input(format!("the tag {tag} exists already")));
        }
        let committed = record.git(["show", &format!("HEAD:./{}", files::folder_name(project.written.path()))]);
        record.commits |= !committed.is_ok_and(|config| config.contains(&bump.to.to_string()));
        record
            .git(["var", "GIT_COMMITTER_IDENT"])
            .map_err(|_| Problem::input("git does not know who commits").help("set git's user.name and user.email"))?;
        if changes && !record.git(["status", "--porcelain", "--", TEMPLATES_FOLDER])?.is_empty() {
            progress::warn(format_args!(
                "{TEMPLATES_FOLDER}/ has changes that the commit will lack, although its bundle/ shows them"
            ));
        }
        Ok(record)
    }

    /// Commits the files that a bump changes, and no others.
    pub fn make(&self) -> Result<()> {
        if self.commits {
            self.commit().context(
                "the files are bumped, but not committed; to finish, run `olmship bump` again with the new version",
            )?;
        }
        self.tag
            .iter()
            .try_for_each(|tag| self.git(["tag", "--annotate", "--message", &self.message, "--", tag]).map(drop))?;
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        let project = &self.bump.project;
        let paths = version_files::named(project)?
            .into_keys()
            .chain([project.written.path().to_owned(), project.bundle_folder()]);
        let paths =
            paths.map(|path| Ok(path.canonicalize()?.to_string_lossy().into_owned())).collect::<Result<Vec<_>>>()?;
        let is_ignored = |path: &str| self.git(["check-ignore", "--quiet", path]).is_ok();
        let paths: Vec<_> = paths.iter().map(String::as_str).filter(|path| !is_ignored(path)).collect();
        self.git(["--literal-pathspecs", "add", "--all", "--"].into_iter().chain(paths.clone()))?;
        self.git(
            ["--literal-pathspecs", "commit", "--quiet", "--message", &self.message, "--"].into_iter().chain(paths),
        )?;
        Ok(())
    }

    fn git<'s>(&self, arguments: impl IntoIterator<Item = &'s str>) -> Result<String> {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(self.bump.project.root());
        wait::blocking(Program::new(command).text())
    }
}
