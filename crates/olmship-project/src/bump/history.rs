//! Reads release tags, earlier configs and commit messages from the user's git repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use git_conventional::{Commit, Type};
use git2::{Oid, Repository, Tree};
use olmship_base::diagnostic::Problem;
use olmship_base::environment::variable;
use olmship_base::files;
use olmship_base::yaml::Document;
use olmship_olm::bundle::{Bundle, BundleFile};
use olmship_olm::version;
use olmship_olm::version::{Level, Part, Version};

use super::Request;
use super::commit::RELEASE_SUBJECT;
use crate::config::Project;
use crate::work_tree::{Revision, Revisions};

pub(super) fn open(project: &Project) -> Result<Repository, Problem> {
    Repository::discover(project.root())
        .map_err(|error| Problem::input(format!("cannot read the project's git repository: {}", error.message())))
}

/// Returns the current commit's date. None outside git, and before the first commit.
pub(super) fn commit_time(project: &Project) -> Result<Option<jiff::Timestamp>> {
    Revisions::around(project.root())?.map(|revisions| revisions.commit_time()).transpose()
}

/// A git tag that names a released version.
pub struct ReleaseTag {
    pub name: String,
    pub version: Version,
}

impl ReleaseTag {
    /// Reads the rendered bundle at the tag. None unless a bundle of the tag's version is committed there.
    pub fn bundle(&self, project: &Project) -> Result<Option<Bundle>> {
        let Some(revisions) = Revisions::around(project.root())? else { return Ok(None) };
        let (revision, folder) = (format!("refs/tags/{}", self.name), project.bundle_folder());
        let mut files = Vec::new();
        for name in revisions.files_at(&revision, &folder)?.into_iter().filter(|name| Bundle::holds(name)) {
            let path = folder.join(&name);
            let text = revisions.text_at(&revision, &path)?;
            files.extend(text.map(|text| BundleFile { name, content: Document::parse(path, text) }));
        }
        let bundle = Bundle::new(folder, files);
        Ok((bundle.version().as_ref() == Some(&self.version) && bundle.require_comparable().is_ok()).then_some(bundle))
    }
}

/// Returns the tag of the release before the config's version, among the current commit and its ancestors. The release
/// before a final version is never a prerelease.
pub fn previous_tag(project: &Project) -> Result<Option<ReleaseTag>> {
    let Some(revisions) = Revisions::around(project.root())? else { return Ok(None) };
    let current = &project.config.version;
    let is_final = |version: &Version| !version::marks_prerelease(&version.pre);
    let mut tags = release_tags(&revisions, project)?.into_iter();
    Ok(tags.rfind(|tag| tag.version < *current && (is_final(&tag.version) || !is_final(current))))
}

/// Returns the release tags of the current commit and its ancestors, lowest version first.
pub(super) fn release_tags(revisions: &Revisions, project: &Project) -> Result<Vec<ReleaseTag>> {
    let release = |name: String| Some(ReleaseTag { version: version_of(&name, project)?, name });
    let mut tags: Vec<_> = revisions.tags()?.into_iter().filter_map(release).collect();
    tags.sort_by(|a, b| a.version.cmp(&b.version));
    Ok(tags)
}

/// Returns the name of the tag of `version`, if that tag is on neither the current commit nor an ancestor.
pub(super) fn unmerged_tag(project: &Project, version: &Version) -> Result<Option<String>> {
    let Some(revisions) = Revisions::around(project.root())? else { return Ok(None) };
    let is_of_version = |name: &String| version_of(name, project).as_ref() == Some(version);
    if revisions.tags()?.iter().any(is_of_version) {
        return Ok(None);
    }
    Ok(revisions.all_tags()?.into_iter().find(is_of_version))
}

/// Whether the config has `version` at the tag, as it does at every tag that `bump` creates.
pub(super) fn is_bump_to(project: &Project, tag: &str, version: &Version) -> bool {
    version_at(&format!("refs/tags/{tag}"), project, &Request::of(&Level::Tag)).as_ref() == Some(version)
}

/// Whether the tagged commit directly follows the current commit.
pub(super) fn follows_head(project: &Project, tag: &str) -> Result<bool> {
    let repository = open(project)?;
    let tagged = repository.revparse_single(&format!("refs/tags/{tag}"))?.peel_to_commit()?;
    let head = head_commit(&repository)?.id();
    Ok(tagged.parent_ids().eq([head]))
}

/// Reads the config at a commit. None if the config did not exist then.
pub(super) fn config_at(revisions: &Revisions, revision: &str, project: &Project) -> Result<Option<Document>> {
    let path = project.written.path();
    let Some(text) = revisions.text_at(revision, path)? else { return Ok(None) };
    Ok(Some(Document::parse(format!("{revision}:{}", path.display()), text)?))
}

/// Returns the last commit that changed `version` in the config.
pub(super) fn version_commit(revisions: &Revisions, project: &Project) -> Result<Option<Revision>> {
    revisions.last_change(project.written.path(), r#"^(version|[[:space:]]*"version") *:"#)
}

/// Returns the config's committed version and the version before it. A file in `bump.files` may still contain one of
/// them after someone has edited `version` by hand.
pub(super) fn recent_versions(project: &Project) -> Result<Vec<Version>> {
    Ok(recent_configs(project)?.into_iter().map(|(_, version)| version).collect())
}

/// Like [`recent_versions`], but each version comes with a revision at which the config had it.
pub(super) fn recent_configs(project: &Project) -> Result<Vec<(String, Version)>> {
    let Some(revisions) = Revisions::around(project.root())? else { return Ok(Vec::new()) };
    let before = version_commit(&revisions, project)?.and_then(|commit| commit.parent);
    let mut versions = Vec::new();
    for revision in std::iter::once("HEAD").chain(before.as_deref()) {
        let config = config_at(&revisions, revision, project)?;
        let version = config.and_then(|config| version::parse(config.root().get("version").as_typed()).ok());
        versions.extend(version.map(|version| (revision.to_owned(), version)));
    }
    Ok(versions)
}

/// The ids of the current commit and of its parent.
pub(super) fn head_and_parent(project: &Project) -> [Option<String>; 2] {
    let repository = open(project).ok();
    ["HEAD", "HEAD^"].map(|name| Some(repository.as_ref()?.revparse_single(name).ok()?.id().to_string()))
}

/// Returns the value that the config has, in the current commit, for the version that `request` bumps.
pub(super) fn committed_version(project: &Project, request: &Request) -> Option<Version> {
    version_at("HEAD", project, request)
}

pub(super) fn version_at(revision: &str, project: &Project, request: &Request) -> Option<Version> {
    let repository = open(project).ok()?;
    let path = project.written.path();
    let name = config_name(&repository, project)?;
    let blob = repository.revparse_single(&format!("{revision}:{name}")).ok()?.peel_to_blob().ok()?;
    let config = Document::parse(path, files::decode(path, blob.content()).ok()?).ok()?;
    request.version_in(config.root())
}

fn config_name(repository: &Repository, project: &Project) -> Option<String> {
    let config = dunce::canonicalize(project.written.path()).ok()?;
    let top = dunce::canonicalize(repository.workdir()?).ok()?;
    Some(files::relative(&config, &top))
}

/// Whether the commit contains the config, but this partial clone has not downloaded its content.
fn lacks_config(repository: &Repository, project: &Project, commit: &git2::Commit) -> bool {
    let entry = config_name(repository, project).and_then(|name| commit.tree().ok()?.get_path(Path::new(&name)).ok());
    entry.is_some_and(|entry| repository.find_blob(entry.id()).is_err())
}

/// Returns the paths of the lock files that git creates while it commits and tags.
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

/// Returns the version and the commit of every release tag, lowest version first.
fn releases(repository: &Repository, project: &Project) -> Result<Vec<(Version, Oid)>> {
    let mut releases = Vec::new();
    for reference in repository.references_glob("refs/tags/*")? {
        let reference = reference?;
        if let Some(version) = version_of(&String::from_utf8_lossy(reference.shorthand_bytes()), project) {
            let commit = reference.peel_to_commit().with_context(|| format!("cannot read the tag of {version}"))?;
            releases.push((version, commit.id()));
        }
    }
    releases.sort();
    Ok(releases)
}

/// Returns the version of the tag that CI is building, or else of a tag on the current commit.
pub(super) fn tagged_version(project: &Project) -> Result<Version> {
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

/// Returns the version that the Conventional Commits since the last release require. It counts from that release's tag,
/// so running `bump auto` twice bumps only once.
pub(super) fn required_version(project: &Project, current: &Version) -> Result<Version> {
    match last_release(project)? {
        Some((version, commit)) => Ok(required_version_since(project, &version, commit)?.max(current.clone())),
        None => required_version_without_tag(project, current),
    }
}

/// Returns the version after `release`, judging by the commits that came after `commit`.
pub(super) fn required_version_since(project: &Project, release: &Version, commit: Oid) -> Result<Version> {
    let messages = messages(&open(project)?, project, commit)?;
    Ok(match messages.iter().filter_map(|message| required_increment(message)).max() {
        // Before 1.0 a breaking change moves the minor number, as it does for Cargo.
        Some(part) if release.major == 0 => version::increment(release, part.min(Part::Minor)),
        Some(part) => version::increment(release, part),
        None => release.clone(),
    })
}

/// Returns the highest version that is tagged on the current commit or an ancestor, and that tag's commit.
pub(super) fn last_release(project: &Project) -> Result<Option<(Version, Oid)>> {
    let repository = open(project)?;
    let head = head_commit(&repository)?.id();
    for (version, commit) in releases(&repository, project)?.into_iter().rev() {
        if commit == head || repository.graph_descendant_of(head, commit)? {
            return Ok(Some((version, commit)));
        }
    }
    Ok(None)
}

/// Returns the next version when the last release has no tag. It counts from the commit that set the current version.
pub(super) fn required_version_without_tag(project: &Project, current: &Version) -> Result<Version> {
    let repository = open(project)?;
    let request = Request::of(&Level::Auto);
    let has_version =
        |commit: &git2::Commit| version_at(&commit.id().to_string(), project, &request).as_ref() == Some(current);
    let history = std::iter::successors(Some(head_commit(&repository)?), |commit| commit.parent(0).ok());
    let Some(first) = history.take_while(has_version).last() else { return Ok(current.clone()) };
    if repository.is_shallow() && first.parent(0).is_err() {
        bail!(
            Problem::input("this clone is shallow, and lacks the last release's tag")
                .help("fetch the whole history: `fetch-depth: 0` on GitHub Actions")
        );
    }
    if first.parent(0).is_ok_and(|parent| lacks_config(&repository, project, &parent)) {
        let problem =
            Problem::input(format!("{current} has no tag, and this partial clone does not show when it was set"));
        bail!(problem.help("tag that release, or clone without `--filter`"));
    }
    required_version_since(project, current, first.id())
}

fn head_commit(repository: &Repository) -> Result<git2::Commit<'_>, Problem> {
    let commit = repository.head().and_then(|head| head.peel_to_commit());
    commit.map_err(|_| Problem::input("the git repository has no commit yet"))
}

/// The messages of the project's commits since a release's tag, oldest first. Empty outside git, and without that tag.
pub fn messages_since(project: &Project, release: &Version) -> Result<Vec<String>> {
    if Revisions::around(project.root())?.is_none() {
        return Ok(Vec::new());
    }
    let repository = open(project)?;
    let tag = releases(&repository, project)?.into_iter().find(|(version, _)| version == release);
    let Some((_, tagged)) = tag else { return Ok(Vec::new()) };
    let mut messages = messages(&repository, project, tagged)?;
    messages.retain(|message| !message.starts_with("Merge ") && !message.starts_with(RELEASE_SUBJECT));
    messages.reverse();
    Ok(messages)
}

/// The messages of the commits after `last` that touch the project, newest first.
fn messages(repository: &Repository, project: &Project, last: Oid) -> Result<Vec<String>> {
    let paths = own_paths(repository, project)?;
    let mut walk = repository.revwalk()?;
    walk.push_head()?;
    walk.hide(last)?;
    let mut messages = Vec::new();
    for id in walk {
        let commit = repository.find_commit(id?)?;
        let tree = commit.tree()?;
        let parent = commit.parent(0).and_then(|parent| parent.tree()).ok();
        let entry = |tree: &Tree, path: &Path| tree.get_path(path).ok().map(|entry| entry.id());
        let touches = |path: &PathBuf| {
            path == Path::new("") || entry(&tree, path) != parent.as_ref().and_then(|parent| entry(parent, path))
        };
        if paths.iter().any(touches) {
            messages.push(String::from_utf8_lossy(commit.message_bytes()).into_owned());
        }
    }
    Ok(messages)
}

/// Returns the paths whose commits count towards a release: `bump.paths`, or else the project's folder and its sources.
fn own_paths(repository: &Repository, project: &Project) -> Result<Vec<PathBuf>> {
    let config = &project.config;
    let mut paths = Vec::new();
    // A path must exist. With a mistyped path no commit would count, and nothing would ever be released.
    for (path, setting) in config.bump.paths.iter().zip(project.setting().at("bump.paths").items()) {
        paths.push(project.own_path(path).map_err(|problem| problem.at(setting.location()))?);
    }
    if paths.is_empty() {
        paths = project.source_paths();
        paths.push(project.root().to_owned());
        paths.extend(config.bump.projects.iter().map(|other| project.path(other).with_file_name(".")));
        for image in config.images.own.values().chain([&config.images.operator]) {
            paths.extend(image.context.iter().chain(&image.dockerfile).map(|path| project.path(path)));
        }
        paths.extend(config.bump.files.iter().map(|file| project.path(&file.path)));
        paths.extend(config.publish.chart.iter().map(|chart| project.path(&chart.path)));
    }
    let top = dunce::canonicalize(repository.workdir().context("the git repository has no work tree")?)?;
    let mut names = Vec::new();
    for path in paths {
        if let Ok(name) = files::real_path(&path)?.strip_prefix(&top) {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

fn required_increment(message: &str) -> Option<Part> {
    // The subject is parsed alone, because people often omit the blank lines that Conventional Commits require.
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
