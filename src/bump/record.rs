//! A commit and a tag for a bump. The `git` program makes them, so that the user's hooks and signing apply.

use std::process::Command;

use anyhow::{Result, bail};

use super::{Bump, history};
use crate::diagnostic::Problem;
use crate::program;
use crate::render::BUNDLE_FOLDER;

pub struct Record<'a> {
    bump: &'a Bump,
    message: String,
    pub tag: Option<String>,
}

impl<'a> Record<'a> {
    /// Fails before any file is written, where the commit or the tag could not be made.
    pub fn prepare(bump: &'a Bump, operand: Option<&str>, tags: bool) -> Result<Self> {
        let config = &bump.project.config;
        let message = operand.map_or_else(
            || format!("chore: release {} {}", config.package, bump.to),
            |name| format!("chore: move {name} to {}", bump.to),
        );
        let record = Self { bump, message, tag: tags.then(|| format!("{}{}", config.bump.tag_prefix(), bump.to)) };
        let repository = history::open(&bump.project)?;
        if let Some(tag) =
            record.tag.as_ref().filter(|tag| repository.find_reference(&format!("refs/tags/{tag}")).is_ok())
        {
            bail!(Problem::input(format!("the tag {tag} exists already")));
        }
        record
            .git(["var", "GIT_COMMITTER_IDENT"])
            .map_err(|_| Problem::input("git does not know who commits").help("set git's user.name and user.email"))?;
        Ok(record)
    }

    /// Commits the bump's files, and none of the user's other changes.
    pub fn make(&self) -> Result<()> {
        let project = &self.bump.project;
        let paths = self
            .bump
            .edits
            .iter()
            .map(|edit| edit.path.clone())
            .chain([project.path(BUNDLE_FOLDER)])
            .map(|path| Ok(path.canonicalize()?.to_string_lossy().into_owned()))
            .collect::<Result<Vec<_>>>()?;
        let is_tracked = |path: &&String| self.git(["check-ignore", "--quiet", path]).is_err();
        let paths: Vec<&str> = paths.iter().filter(is_tracked).map(String::as_str).collect();
        self.git(["--literal-pathspecs", "add", "--all", "--"].into_iter().chain(paths.clone()))?;
        self.git(
            ["--literal-pathspecs", "commit", "--quiet", "--message", &self.message, "--"].into_iter().chain(paths),
        )?;
        Ok(self
            .tag
            .iter()
            .try_for_each(|tag| self.git(["tag", "--annotate", "--message", &self.message, "--", tag]))?)
    }

    fn git<'s>(&self, arguments: impl IntoIterator<Item = &'s str>) -> Result<(), Problem> {
        program::run(Command::new("git").args(arguments).current_dir(self.bump.project.root()), b"").map(drop)
    }
}
