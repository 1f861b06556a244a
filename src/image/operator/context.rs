//! The hash of a Dockerfile and its context.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobMatcher};

use super::OperatorImageSpec;
use crate::config::Builder;
use crate::diagnostic::Problem;
use crate::files;
use crate::image::layer::Hashing;

/// What olmship itself writes changes from run to run, and is no input of the operator.
const OWN_OUTPUT: [&str; 4] = ["bundle/", "dist/images/", "dist/test/", "dist/.gitignore"];

/// The Dockerfile, and its context.
pub(super) fn paths(spec: &OperatorImageSpec) -> Result<(PathBuf, PathBuf), Problem> {
    let operator = &spec.config.images.operator;
    let own = |path: &Option<PathBuf>| spec.project.own_path(path.as_deref().unwrap_or(Path::new(".")));
    Ok((own(&operator.dockerfile)?, own(&operator.context)?))
}

pub(super) fn hash(spec: &OperatorImageSpec) -> Result<String> {
    let (dockerfile, context) = paths(spec)?;
    let ignored = Ignored::read(&context, super::builder::choose(spec.config.images.operator.builder).ok());
    let is_root = context.canonicalize()? == spec.project.root().canonicalize()?;
    let hub_output: Vec<_> = spec.config.hubs.keys().map(|hub| format!("dist/{hub}/")).collect();
    let is_own_output = |name: &str| {
        is_root && OWN_OUTPUT.into_iter().chain(hub_output.iter().map(String::as_str)).any(|own| name.starts_with(own))
    };
    let mut hashing = Hashing::new(io::sink());
    write!(hashing, "{}\0{}\0", spec.settings(), files::read_text(&dockerfile)?)?;
    for name in files::list(&context)?.into_iter().filter(|name| !is_own_output(name) && !ignored.covers(name)) {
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

#[cfg(unix)]
fn is_executable(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(file) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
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
