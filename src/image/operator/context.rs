//! The hash of a Dockerfile and its context.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobMatcher};
use tempfile::TempDir;

use super::dockerfile::Dockerfile;
use super::{Copied, OperatorImageSpec};
use crate::config::Builder;
use crate::diagnostic::{Problem, listed};
use crate::image::layer::Hashing;
use crate::{files, render};

const IGNORE_FILES: [&str; 2] = [".containerignore", ".dockerignore"];

/// The Dockerfile, and its context.
pub(super) fn paths(spec: &OperatorImageSpec) -> Result<(PathBuf, PathBuf), Problem> {
    let operator = &spec.config.images.operator;
    let own = |path: &Option<PathBuf>| spec.project.own_path(path.as_deref().unwrap_or(Path::new(".")));
    Ok((own(&operator.dockerfile)?, own(&operator.context)?))
}

pub(super) fn hash(spec: &OperatorImageSpec) -> Result<String> {
    let (dockerfile, context) = paths(spec)?;
    let mut hashing = Hashing::new(io::sink());
    write!(hashing, "{}\0{}\0{}\0", spec.settings(), listed(spec.platforms()), files::read_text(&dockerfile)?)?;
    for name in inputs(spec, &context)? {
        let path = context.join(&name);
        let mut add = || match fs::symlink_metadata(&path)? {
            file if file.is_file() => write!(hashing, "{name}\0{}\0{}\0", file.len(), is_executable(&file))
                .and_then(|()| io::copy(&mut File::open(&path)?, &mut hashing).map(drop)),
            _ => write!(hashing, "{name}\0{}\0", fs::read_link(&path).unwrap_or_default().display()),
        };
        add().with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(hashing.finish().1)
}

/// The context's files that the builder sees. What olmship writes there changes from run to run, and is no input.
fn inputs(spec: &OperatorImageSpec, context: &Path) -> Result<Vec<String>> {
    let project = spec.project;
    let ignored = Ignored::read(context, super::builder::choose(spec.config.images.operator.builder).ok());
    let in_dist = project
        .config
        .hubs
        .keys()
        .map(String::as_str)
        .chain(["images", "test", files::STAGING_FOLDER])
        .chain(files::LIST_FILES);
    let mut output: Vec<_> = in_dist.map(|name| project.dist_folder().join(name)).collect();
    output.push(project.path(files::STAGING_FOLDER));
    for (_, folder) in project.bundle_folders() {
        output.extend([render::backup_folder(&folder), folder]);
    }
    let output: Vec<_> = output.iter().flat_map(|path| files::real_path(path)).collect();
    let root = dunce::canonicalize(context)?;
    let mut names = files::list(context)?;
    names.retain(|name| !output.iter().any(|own| root.join(name).starts_with(own)) && !ignored.covers(name));
    Ok(names)
}

/// What the stage which becomes the image copies from the context.
pub(super) fn copied(spec: &OperatorImageSpec) -> Result<Copied> {
    let (dockerfile, context) = paths(spec)?;
    let sources =
        Dockerfile::parse(&files::read_text(&dockerfile)?, spec.config.images.operator.target.as_deref()).sources();
    if sources.is_empty() {
        return Ok(Vec::new());
    }
    let inputs = inputs(spec, &context)?;
    let mut copied = Vec::new();
    for source in sources {
        let source = files::normalized(Path::new(source.trim_start_matches('/')));
        let Ok(glob) = GlobBuilder::new(&source.to_string_lossy()).literal_separator(true).build() else { continue };
        let glob = glob.compile_matcher();
        let is_taken =
            |name: &&String| source == Path::new(".") || Path::new(name).ancestors().any(|path| glob.is_match(path));
        let taken = inputs.iter().filter(is_taken).map(|name| files::normalized(&context.join(name)));
        copied.push((files::normalized(&context.join(&source)), taken.collect()));
    }
    Ok(copied)
}

#[cfg(unix)]
fn is_executable(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(file) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}

/// Only BuildKit follows a line such as kubebuilder's `!**/*.go` into an excluded folder.
/// For such a context, this makes a copy with just the files that are meant.
pub(super) fn filtered_copy(context: &Path, builder: Builder) -> Result<Option<TempDir>> {
    let ignored = Ignored::read(context, Some(builder));
    let is_wild = |glob: &str| glob.rsplit_once('/').is_some_and(|(folders, _)| folders.contains('*'));
    if !ignored.0.iter().any(|(glob, leaves_out)| !leaves_out && is_wild(glob.glob().glob())) {
        return Ok(None);
    }
    // An archive carries modes and links on every system.
    let mut archive = tar::Builder::new(tempfile::tempfile_in(files::scratch_root()?)?);
    archive.follow_symlinks(false);
    for name in files::list(context)? {
        if !ignored.covers(&name) && !IGNORE_FILES.contains(&name.as_str()) {
            archive.append_path_with_name(context.join(&name), &name)?;
        }
    }
    let (mut file, copy) = (archive.into_inner()?, files::scratch_folder()?);
    file.rewind()?;
    tar::Archive::new(file).unpack(&copy)?;
    Ok(Some(copy))
}

/// The patterns of `.containerignore` or `.dockerignore`, each with whether it leaves out or takes back in.
struct Ignored(Vec<(GlobMatcher, bool)>);

impl Ignored {
    fn read(context: &Path, builder: Option<Builder>) -> Self {
        let text = IGNORE_FILES
            .into_iter()
            .skip((builder == Some(Builder::Docker)).into())
            .find_map(|name| files::read_text(&context.join(name)).ok())
            .unwrap_or_default();
        let pattern = |line: &str| {
            let glob = line.trim_start_matches('!').trim_start_matches("./").trim_matches('/');
            Some((
                GlobBuilder::new(glob).literal_separator(true).build().ok()?.compile_matcher(),
                !line.starts_with('!'),
            ))
        };
        Self(
            text.lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .filter_map(pattern)
                .collect(),
        )
    }

    /// The last pattern that matches the file, or a folder above it, decides.
    fn covers(&self, name: &str) -> bool {
        self.0
            .iter()
            .rev()
            .find(|(glob, _)| Path::new(name).ancestors().any(|path| glob.is_match(path)))
            .is_some_and(|(_, leaves_out)| *leaves_out)
    }
}
