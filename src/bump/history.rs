//! What the user's git repository says about the next version.

use std::path::PathBuf;

use anyhow::{Result, bail};
use git_conventional::{Commit, Type};
use git2::{Oid, Repository};

use super::Request;
use crate::config::Project;
use crate::diagnostic::Problem;
use crate::files;
use crate::version::{self, Part, Version};
use crate::yaml::Document;

pub(super) fn open(project: &Project) -> Result<Repository, Problem> {
    Repository::discover(project.root())
        .map_err(|error| Problem::input(format!("cannot read the project's git repository: {}", error.message())))
}

pub(super) fn commit_time(project: &Project) -> Option<jiff::Timestamp> {
    let seconds = open(project).ok()?.head().ok()?.peel_to_commit().ok()?.time().seconds();
    jiff::Timestamp::from_second(seconds).ok()
}

/// The ids of the current commit and of its parent.
pub(super) fn head_and_parent(project: &Project) -> [Option<String>; 2] {
    let repository = open(project).ok();
    ["HEAD", "HEAD^"].map(|name| Some(repository.as_ref()?.revparse_single(name).ok()?.id().to_string()))
}

/// The version that the request's field has in the current commit.
pub(super) fn committed_version(project: &Project, request: &Request) -> Option<Version> {
    version_at("HEAD", project, request)
}

pub(super) fn version_at(revision: &str, project: &Project, request: &Request) -> Option<Version> {
    let (repository, path) = (open(project).ok()?, project.written.path());
    let name = files::relative(&path.canonicalize().ok()?, &repository.workdir()?.canonicalize().ok()?);
    let blob = repository.revparse_single(&format!("{revision}:{name}")).ok()?.peel_to_blob().ok()?;
    let config = Document::parse(path, files::decode(path, blob.content()).ok()?).ok()?;
    version::parse_tolerant(request.field(config.root()).as_typed())
}

/// The files by which git locks what a commit and a tag change.
pub(super) fn lock_files(project: &Project, tag: Option<&str>) -> Vec<PathBuf> {
    let Ok(repository) = open(project) else { return Vec::new() };
    let branch = repository.head().ok().and_then(|head| Some(head.name().ok()?.to_owned()));
    let references = branch.into_iter().chain(tag.map(|tag| format!("refs/tags/{tag}")));
    let own = ["index", "HEAD"].map(|name| repository.path().join(name));
    own.into_iter()
        .chain(references.map(|name| repository.commondir().join(name)))
        .map(|path| path.with_added_extension("lock"))
        .collect()
}

fn version_of(tag: &str, project: &Project) -> Option<Version> {
    let prefix = project.config.bump.tag_prefix();
    version::parse(tag.strip_prefix(prefix).or((prefix == "v").then_some(tag))?).ok()
}

/// Each release's tag with its commit, lowest version first.
fn releases(repository: &Repository, project: &Project) -> Result<Vec<(Version, Oid)>> {
    let release = |reference: git2::Reference| {
        Some((version_of(reference.shorthand().ok()?, project)?, reference.peel_to_commit().ok()?.id()))
    };
    let mut releases: Vec<_> = repository.references_glob("refs/tags/*")?.flatten().filter_map(release).collect();
    releases.sort();
    Ok(releases)
}

/// The version of the tag that CI is building, or else of one on the current commit.
pub(super) fn tagged_version(project: &Project) -> Result<Version> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let in_ci = variable("GITHUB_REF")
        .and_then(|reference| Some(reference.strip_prefix("refs/tags/")?.to_owned()))
        .or_else(|| variable("CIRCLE_TAG"))
        .or_else(|| variable("CI_COMMIT_TAG"));
    if let Some(tag) = in_ci {
        return Ok(version_of(&tag, project).ok_or_else(|| {
            Problem::input(format!("the tag `{tag}` does not name a version"))
                .help("`bump.tagPrefix` says what stands before the version")
        })?);
    }
    let repository = open(project)?;
    let head = repository.head().ok().and_then(|head| head.target());
    let tagged = releases(&repository, project)?.into_iter().rfind(|(_, commit)| Some(*commit) == head);
    Ok(tagged.ok_or_else(|| Problem::input("no tag on the current commit names a version"))?.0)
}

/// The version that the Conventional Commits since the last release call for. It counts from that
/// release's tag, so once there is one, asking twice gives one bump.
pub(super) fn called_for(project: &Project, current: &Version) -> Result<Version> {
    let repository = open(project)?;
    let head = repository
        .head()
        .and_then(|head| head.peel_to_commit())
        .map_err(|_| Problem::input("the git repository has no commit yet"))?
        .id();
    let is_behind = |commit: Oid| commit == head || repository.graph_descendant_of(head, commit).unwrap_or(false);
    let last = releases(&repository, project)?.into_iter().rfind(|(_, commit)| is_behind(*commit));
    if last.is_none() && repository.is_shallow() {
        bail!(
            Problem::input("this clone is shallow, and lacks the last release's tag")
                .help("fetch the whole history: `fetch-depth: 0` on GitHub Actions")
        );
    }
    let mut walk = repository.revwalk()?;
    walk.push(head)?;
    if let Some((_, commit)) = &last {
        walk.hide(*commit)?;
    }
    let messages = walk
        .map(|id| Ok(String::from_utf8_lossy(repository.find_commit(id?)?.message_bytes()).into_owned()))
        .collect::<Result<Vec<_>>>()?;
    let base = last.map_or_else(|| current.clone(), |(version, _)| version);
    // Before 1.0 a breaking change moves the minor number, as it does for Cargo.
    let part = messages
        .iter()
        .filter_map(|message| part_called_for(message))
        .max()
        .map(|part| if base.major == 0 { part.min(Part::Minor) } else { part });
    Ok(part.map_or(base.clone(), |part| version::increment(&base, part)).max(current.clone()))
}

fn part_called_for(message: &str) -> Option<Part> {
    // Line by line, because people leave out the blank lines that the convention asks for.
    let subject = Commit::parse(message.lines().next()?).ok()?;
    let is_breaking = |line: &str| line.starts_with("BREAKING CHANGE: ") || line.starts_with("BREAKING-CHANGE: ");
    if subject.breaking() || message.lines().any(is_breaking) {
        Some(Part::Major)
    } else if subject.type_() == Type::FEAT {
        Some(Part::Minor)
    } else if subject.type_() == Type::FIX || subject.type_() == Type::PERF {
        Some(Part::Patch)
    } else {
        None
    }
}
