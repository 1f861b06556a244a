//! `olmship bump`: updates the version in the config, in the files of `bump.files`, in the chart and in the rendered bundle.

pub mod build_args;
mod chart;
mod commit;
mod edges;
mod history;
pub mod inputs;
mod origin;
mod plan;
mod request;
mod uncommitted;
mod unfinished;
mod user_edits;
mod version_files;

use anyhow::{Result, bail};
pub use chart::{chart_name_and_version, require_chart_bumped};
pub use commit::CommitStyle;
use commit::ReleaseCommit;
pub use history::{ReleaseTag, messages_since, previous_tag};
pub use inputs::Leftover;
use olmship_base::diagnostic::Problem;
use olmship_olm::render_warning::RenderWarning;
use olmship_olm::version;
use olmship_olm::version::Version;
pub use origin::{Origin, Overtaken};
pub use plan::{Bump, require_same_config};
pub use request::Request;
pub use uncommitted::has_only_bump;
pub use unfinished::{Unfinished, git_folder};
use version_files::Edits;
pub use version_files::lines_moved;

use crate::config::Project;
use crate::render;

/// Whether the bump is also committed and tagged.
pub enum InGit {
    Nothing,
    Commit,
    CommitAndTag(CommitStyle),
}

pub struct Bumped {
    pub bump: Bump,
    pub tag: Option<String>,
    pub warnings: Vec<RenderWarning>,
}

/// Plans, saves, commits and tags a bump. `unfinished` is the lock that a bump must hold to write files. If it is None,
/// this is a dry run that saves nothing.
pub fn run(project: &Project, request: &Request, in_git: InGit, unfinished: Option<&Unfinished>) -> Result<Bumped> {
    let interrupted = Unfinished::find(project, request)?;
    let mut bump = match &interrupted {
        Some(note) => Bump::with_edits(project, request, note.from.clone(), note.to.clone(), Edits::new())?,
        None => Bump::plan(project, request)?,
    };
    let commit = match in_git {
        InGit::Nothing => None,
        InGit::Commit => Some(ReleaseCommit::prepare(&bump, request, false, CommitStyle::default())?),
        InGit::CommitAndTag(style) => Some(ReleaseCommit::prepare(&bump, request, true, style)?),
    };
    let has_work = bump.from != bump.to || commit.as_ref().map_or(request.names_version(), ReleaseCommit::is_due);
    let tag = commit.as_ref().and_then(|commit| commit.tag.clone());
    if !has_work {
        return Ok(Bumped { bump, tag, warnings: Vec::new() });
    }
    if bump.from == bump.to && request.operand.is_none() {
        let earlier = history::committed_version(project, request).unwrap_or(bump.to.clone());
        bump = bump.caught_up(request, &earlier)?;
    }
    let rendered = bump.render()?;
    if let Some(commit) = &commit {
        commit.require_no_user_edits(&bump, request)?;
        commit.require_reproducible(&rendered)?;
    }
    let Some(unfinished) = unfinished else {
        bump.updates(&rendered)?;
        return Ok(Bumped { bump, tag, warnings: Vec::new() });
    };
    if interrupted.is_some() {
        unfinished.remove_stale_git_locks(project, tag.as_deref());
    }
    if let Some(commit) = &commit {
        commit.require_unlocked(project)?;
    }
    if interrupted.is_none() {
        unfinished.note(&bump, request)?;
    }
    bump.save(&rendered)?;
    if let Some(commit) = &commit {
        commit.make(&rendered, unfinished)?;
    }
    let renderings = rendered.into_iter().flat_map(|rendered| rendered.renderings);
    let warnings = renderings.flat_map(|rendering| rendering.warnings).collect();
    Ok(Bumped { bump, tag, warnings })
}

/// Fails if other tools released `version` from another branch. The current commit is then not that release, even if
/// the config has its version.
pub fn require_not_released_elsewhere(project: &Project, version: &Version) -> Result<()> {
    match history::unmerged_tag(project, version)? {
        Some(tag) if !history::is_bump_to(project, &tag, version) => {
            let message = format!("a hub still lacks {version}, but its tag {tag} is on another commit");
            bail!(Problem::input(message).help("to release this commit as the next version, run `olmship bump` first"))
        }
        _ => Ok(()),
    }
}

/// Whether `createdAt` comes from `SOURCE_DATE_EPOCH` or from the commit, and so is the same on every run.
pub fn has_fixed_date(project: &Project) -> Result<bool> {
    Ok(render::source_date().is_some() || history::commit_time(project)?.is_some())
}

/// Returns the config's version, or the last release tag's version if that is higher. The tag is ahead when a pipeline
/// releases each tag without committing a bump.
pub fn latest_version(project: &Project) -> Result<Version> {
    let tagged = history::last_release(project)?.map(|(version, _)| version);
    Ok(tagged.filter(|tagged| *tagged > project.config.version).unwrap_or_else(|| project.config.version.clone()))
}

/// Returns the version that the commits since `latest` require, or None if they require no release. After a prerelease
/// comes the next prerelease, because a person must decide when to release the final version.
pub fn next_version(project: &Project, latest: &Version) -> Result<Option<Version>> {
    let next = match history::last_release(project)? {
        Some((version, commit)) if version == *latest => history::required_version_since(project, latest, commit)?,
        _ => history::required_version_without_tag(project, latest)?,
    };
    if next == *latest {
        return Ok(None);
    }
    Ok(Some(if latest.pre.is_empty() { next } else { version::next_prerelease(latest) }))
}
