//! The hash of a Dockerfile and its context.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobMatcher};

use super::{Copied, OperatorImageSpec};
use crate::config::Builder;
use crate::diagnostic::{Problem, listed};
use crate::image::layer::Hashing;
use crate::{files, render};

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
    let root = context.canonicalize()?;
    let mut names = files::list(context)?;
    names.retain(|name| !output.iter().any(|own| root.join(name).starts_with(own)) && !ignored.covers(name));
    Ok(names)
}

/// What the stage which becomes the image copies from the context.
pub(super) fn copied(spec: &OperatorImageSpec) -> Result<Copied> {
    let (dockerfile, context) = paths(spec)?;
    let sources = copy_sources(&files::read_text(&dockerfile)?, spec.config.images.operator.target.as_deref());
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

/// What `COPY` and `ADD` take from the context, in the stage `target` or else in the last, and in those that it starts from.
fn copy_sources(dockerfile: &str, target: Option<&str>) -> Vec<String> {
    let mut stages: Vec<(String, Vec<String>)> = Vec::new();
    let sources_of = |stages: &[(String, Vec<String>)], name: &str| {
        stages.iter().find(|(stage, _)| stage == name).map(|(_, sources)| sources.clone())
    };
    for line in dockerfile.replace("\r\n", "\n").replace("\\\n", " ").lines() {
        let words: Vec<_> = line.split([' ', '\t', '[', ']', '"', ',']).filter(|word| !word.is_empty()).collect();
        let [instruction, arguments @ .., last] = words.as_slice() else { continue };
        let mut operands = arguments.iter().filter(|word| !word.starts_with("--"));
        match (instruction.to_uppercase().as_str(), stages.last_mut()) {
            ("FROM", _) => {
                let inherited = sources_of(&stages, operands.next().unwrap_or(last));
                stages.push(((*last).to_owned(), inherited.unwrap_or_default()));
            }
            ("COPY" | "ADD", Some((_, sources))) if !arguments.iter().any(|word| word.starts_with("--from")) => {
                sources.extend(operands.map(|word| (*word).to_owned()));
            }
            _ => {}
        }
    }
    match target {
        Some(name) => sources_of(&stages, name).unwrap_or_default(),
        None => stages.pop().map(|(_, sources)| sources).unwrap_or_default(),
    }
}

#[cfg(unix)]
fn is_executable(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(file) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}

/// Whether the ignore file takes back files of folders that it cannot name.
pub(super) fn takes_back_by_wildcard(context: &Path, builder: Builder) -> bool {
    let is_wild = |glob: &str| glob.rsplit_once('/').is_some_and(|(folders, _)| folders.contains('*'));
    Ignored::read(context, Some(builder)).0.iter().any(|(glob, leaves_out)| !leaves_out && is_wild(glob.glob().glob()))
}

/// The patterns of `.containerignore` or `.dockerignore`, each with whether it leaves out or takes back in.
struct Ignored(Vec<(GlobMatcher, bool)>);

impl Ignored {
    fn read(context: &Path, builder: Option<Builder>) -> Self {
        let text = [".containerignore", ".dockerignore"]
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

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_images_own_stage_counts() {
        let dockerfile = "FROM go AS build\nCOPY . .\nFROM base\nCOPY --from=build /a /a\ncopy --chown=1 roles \\\n  [\"x\"] /opt/\n";
        assert_eq!(super::copy_sources(dockerfile, None), ["roles", "x"]);
        assert_eq!(super::copy_sources(dockerfile, Some("build")), ["."]);
        assert_eq!(super::copy_sources(&format!("{dockerfile}FROM build\n"), None), ["."]);
    }
}
