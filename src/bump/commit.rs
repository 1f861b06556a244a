//! A commit and a tag for a bump. The `git` program makes them, so that the user's hooks and signing apply.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::{Bump, Request, Unfinished, history, version_files};
use crate::bundle::Bundle;
use crate::config::{Author, Project};
use crate::diagnostic::{Problem, listed};
use crate::program::Program;
use crate::render::{Rendering, Sources};
use crate::work_tree::WorkTree;
use crate::{files, progress, render, wait};

pub(super) const RELEASE_SUBJECT: &str = "chore: release ";
/// A hook may run a whole test suite without a word.
const HOOK_SILENCE: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct CommitStyle {
    /// In place of git's user.
    pub author: Option<Author>,
    /// Keep the commit from starting a pipeline.
    pub skips_ci: bool,
}

pub(super) struct ReleaseCommit {
    /// The work tree's root.
    root: PathBuf,
    message: String,
    style: CommitStyle,
    /// The config and the files of `bump.files`.
    version_files: Vec<PathBuf>,
    /// The rendered folders, but for those that git ignores.
    bundles: Vec<PathBuf>,
    is_committed: bool,
    /// The tag, unless it is not wanted or an earlier release has made it.
    pub tag: Option<String>,
    is_tagged: bool,
}

impl ReleaseCommit {
    /// Fails where the commit or the tag could not be made.
    pub fn prepare(bump: &Bump, request: &Request, wants_tag: bool, style: CommitStyle) -> Result<Self> {
        let project = &bump.project;
        let repository = history::open(project)?;
        let tag = project.config.bump.tag(&bump.to);
        let is_tagged = wants_tag && repository.find_reference(&format!("refs/tags/{tag}")).is_ok();
        let is_of_this_version = || {
            history::version_at(&format!("refs/tags/{tag}"), project, request).is_none_or(|version| version == bump.to)
        };
        if is_tagged && (!bump.edits.is_empty() || !is_of_this_version()) {
            bail!(Problem::input(format!("the tag {tag} exists already")));
        }
        if wants_tag && !git2::Reference::is_valid_name(&format!("refs/tags/{tag}")) {
            bail!(project.setting().at("bump.tagPrefix").problem(format!("git takes no tag named `{tag}`")));
        }
        if repository.state() == git2::RepositoryState::Merge {
            bail!(Problem::input("git is in the middle of a merge").help("commit or abort it first"));
        }
        let work_tree = WorkTree::around(project.root()).context("the project is in no git work tree")?;
        let mut version_files = vec![dunce::canonicalize(project.written.path())?];
        for path in version_files::named(project)?.into_keys() {
            version_files.push(dunce::canonicalize(&path)?);
        }
        version_files.retain(|path| !work_tree.ignores(path));
        let mut bundles = Vec::new();
        for (_, folder) in project.bundle_folders() {
            bundles.push(files::real_path(&folder)?);
        }
        bundles.retain(|folder| !work_tree.ignores(&folder.join(render::DOCKERFILE)));
        let commit = Self {
            root: work_tree.root().to_owned(),
            message: match request.operand {
                Some(name) => format!("chore: move {name} to {}", bump.to),
                None => format!("{RELEASE_SUBJECT}{} {}", project.config.package, bump.to),
            },
            style,
            version_files,
            bundles,
            is_committed: history::committed_version(project, request).as_ref() == Some(&bump.to),
            tag: if wants_tag && (!is_tagged || bump.from != bump.to) { Some(tag) } else { None },
            is_tagged,
        };
        if !wait::blocking(commit.git(&["var", "GIT_COMMITTER_IDENT"], &[]).output())?.status.success() {
            bail!(Problem::input("git does not know who commits").help("set git's user.name and user.email"));
        }
        Ok(commit)
    }

    /// Whether the commit or the tag is still to be made.
    pub fn is_due(&self) -> bool {
        !self.is_committed || self.tag.is_some()
    }

    /// The commit holds `bundle/` but not its sources, and each version file as a whole.
    pub fn require_agreeing_files(&self, bump: &Bump) -> Result<()> {
        let is_saved = bump.edits.is_empty() || bump.from == bump.to;
        let mut edited = Vec::new();
        for name in self.changed(&self.version_files)? {
            if !is_saved || self.has_other_lines(&name, bump) {
                edited.push(name);
            }
        }
        if !edited.is_empty() {
            progress::alert(format_args!("the commit will also hold your other changes to {}", listed(edited)));
        }
        let sources: Vec<_> = render::source_places(&bump.project).iter().flat_map(dunce::canonicalize).collect();
        let mut lacking = self.changed(&sources)?;
        lacking.retain(|name| render::may_be_source(name) || sources.contains(&self.root.join(name)));
        lacking.retain(|name| !self.version_files.contains(&self.root.join(name)));
        if lacking.is_empty() || self.bundles.is_empty() {
            return Ok(());
        }
        let message =
            format!("the commit would lack your changes to {}, although its bundle shows them", listed(lacking));
        if self.tag.is_some() {
            bail!(Problem::input(message).help("commit or stash them first, so that the tag's files agree"));
        }
        progress::alert(message);
        Ok(())
    }

    /// A clone of the tag must render the bundle that it holds.
    pub fn require_reproducible(&self, project: &Project, renderings: &[Rendering]) -> Result<()> {
        let Some(git) = WorkTree::around(&self.root) else { return Ok(()) };
        if self.tag.is_none() || self.bundles.is_empty() {
            return Ok(());
        }
        for bundle in self.committed(renderings) {
            if let Some(file) = bundle.files.iter().find(|file| git.ignores(&bundle.folder.join(&file.name))) {
                let problem =
                    Problem::input(format!("git ignores the bundle's {}, so the tag would lack it", file.name));
                bail!(problem.help("take it out of .gitignore"));
            }
        }
        let Some(plain) = project.without_overrides()? else { return Ok(()) };
        for (with, without) in renderings.iter().zip(Sources::read(&plain)?.render_neutral(&plain)?) {
            if with.bundle.file_set()? != without.bundle.file_set()? {
                let problem = Problem::input("`--set` changes the bundle, so the tag's files would not agree");
                bail!(problem.help("put the setting into the config"));
            }
        }
        Ok(())
    }

    fn committed<'a>(&self, renderings: &'a [Rendering]) -> impl Iterator<Item = &'a Bundle> {
        let is_committed =
            |bundle: &&Bundle| files::real_path(&bundle.folder).is_ok_and(|folder| self.bundles.contains(&folder));
        renderings.iter().map(|rendering| &rendering.bundle).filter(is_committed)
    }

    /// Commits the bump's files and no others, and tags the commit. Each part first asks whether it is done.
    pub fn make(&self, renderings: &[Rendering], unfinished: &Unfinished) -> Result<()> {
        let run = |arguments: &[&str], paths: &[PathBuf]| {
            unfinished.run_git(self.git(arguments, paths).silent_for(HOOK_SILENCE))
        };
        let mut paths = self.version_files.clone();
        paths.extend(self.bundle_paths()?);
        let message = if self.style.skips_ci { format!("{} [skip ci]", self.message) } else { self.message.clone() };
        let commit = || {
            run(&["add", "--all"], &paths)?;
            if !self.changed(&paths)?.is_empty() {
                run(&["commit", "--quiet", "--message", &message], &paths)?;
            }
            anyhow::Ok(())
        };
        commit().context("the files are bumped, but not committed; to finish, run the same command again")?;
        let Some(tag) = &self.tag else { return Ok(()) };
        if self.is_tagged {
            return Ok(());
        }
        let mut uncommitted = self.run(&["diff", "--name-only", "HEAD"], &paths)?;
        for bundle in self.committed(renderings) {
            if uncommitted.is_empty() && !render::drift(bundle)?.is_empty() {
                uncommitted = bundle.folder.display().to_string();
            }
        }
        if !uncommitted.is_empty() {
            let message =
                format!("a git hook has changed {}, so the commit is not tagged", listed(uncommitted.lines()));
            bail!(
                Problem::outside(message).help("keep the hook away from the files that olmship writes, and run again")
            );
        }
        run(&["tag", "--annotate", "--message", &self.message, "--", tag], &[])?;
        Ok(())
    }

    /// The parts of `bundle/` that are rendered now or were before. Anything else in it is the user's.
    fn bundle_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for part in self.bundles.iter().flat_map(|bundle| render::rendered_parts(bundle)) {
            if part.exists() || !self.run(&["ls-files"], std::slice::from_ref(&part))?.is_empty() {
                paths.push(part);
            }
        }
        Ok(paths)
    }

    /// Whether a file that is bumped already differs from the last commit in more than the version.
    fn has_other_lines(&self, name: &str, bump: &Bump) -> bool {
        let diff = self
            .run(&["diff", "--no-color", "--no-ext-diff", "--unified=0", "HEAD"], &[PathBuf::from(name)])
            .unwrap_or_default();
        let major_and_minor = format!("{}.{}", bump.to.major, bump.to.minor);
        let mut added = diff.lines().filter(|line| line.starts_with('+') && !line.starts_with("+++"));
        added.any(|line| !line.contains(&major_and_minor) && !line.contains("createdAt"))
    }

    /// The files at or below `paths` that differ from the last commit, by their names in the work tree.
    fn changed(&self, paths: &[PathBuf]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let status = self.run(
            &["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"],
            paths,
        )?;
        Ok(status.split_terminator('\0').filter_map(|entry| entry.get(3..)).map(str::to_owned).collect())
    }

    fn run(&self, arguments: &[&str], paths: &[PathBuf]) -> Result<String> {
        wait::blocking(self.git(arguments, paths).text())
    }

    fn git(&self, arguments: &[&str], paths: &[PathBuf]) -> Program<'static> {
        let mut command = Command::new("git");
        command.current_dir(&self.root).args(arguments);
        if let Some(Author { name, email }) = &self.style.author {
            command.envs([("GIT_AUTHOR_NAME", name), ("GIT_AUTHOR_EMAIL", email)]);
            command.envs([("GIT_COMMITTER_NAME", name), ("GIT_COMMITTER_EMAIL", email)]);
        }
        if !paths.is_empty() {
            command.arg("--").args(paths.iter().map(|path| literal(path)));
        }
        Program::new(command)
    }
}

/// git reads `*` and `[` in a path as a pattern. `--literal-pathspecs` would reach the user's hooks too.
fn literal(path: &Path) -> std::ffi::OsString {
    let mut spec = std::ffi::OsString::from(":(literal)");
    spec.push(path);
    spec
}
