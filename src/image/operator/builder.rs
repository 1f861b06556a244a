//! buildah, podman or docker. They only build: olmship takes the result and pushes it itself, so that
//! logins, retries and tags work the same for every image.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{OperatorImageSpec, context, docker, emulation, registries_conf};
use crate::config::Builder;
use crate::diagnostic::Problem;
use crate::image::layout;
use crate::image::oci::{Draft, Platform};
use crate::program::{self, Program};
use crate::{files, progress};

/// A compiler can work for long without a word.
pub(super) const BUILD_SILENCE: Duration = Duration::from_secs(3600);
const ID_FILE: &str = "id";

fn program_of(builder: Builder) -> &'static str {
    match builder {
        Builder::Buildah => "buildah",
        Builder::Podman => "podman",
        Builder::Docker => "docker",
    }
}

/// BuildKit comes first, since Dockerfiles are written against it.
pub(super) fn choose(wanted: Option<Builder>) -> Result<Builder, Problem> {
    if wanted.is_none() && *docker::HAS_BUILDKIT {
        return Ok(Builder::Docker);
    }
    let candidates = wanted.map_or(vec![Builder::Buildah, Builder::Podman, Builder::Docker], |builder| vec![builder]);
    candidates.iter().copied().find(|builder| program::is_installed(program_of(*builder))).ok_or_else(|| {
        let names: Vec<_> = candidates.into_iter().map(program_of).collect();
        Problem::outside(format!("building a Dockerfile needs {}, which is not installed", names.join(" or ")))
            .help("install one, or use images.operator.base and `files`, which need none")
    })
}

pub(super) async fn build(spec: &OperatorImageSpec<'_>) -> Result<Vec<Draft>> {
    let builder = choose(spec.config.images.operator.builder)?;
    let (dockerfile, context) = context::paths(spec)?;
    let is_buildkit = builder == Builder::Docker && *docker::HAS_BUILDKIT;
    let copy = if is_buildkit { None } else { context::filtered_copy(&context, builder)? };
    let context = copy.as_ref().map_or(context.as_path(), TempDir::path);
    let mut drafts = Vec::new();
    for platform in spec.platforms() {
        drafts.push(build_one(spec, builder, &dockerfile, context, &platform).await?);
    }
    Ok(drafts)
}

async fn build_one(
    spec: &OperatorImageSpec<'_>,
    builder: Builder,
    dockerfile: &Path,
    context: &Path,
    platform: &Platform,
) -> Result<Draft> {
    let (operator, name) = (&spec.config.images.operator, program_of(builder));
    let output = files::scratch_folder()?;
    progress::status("Building", format_args!("{} for {platform} with {name}", spec.image));
    let mut command = build_command(builder, output.path());
    command.arg("--file").arg(dockerfile);
    if let Some(settings) = registries_conf::for_build(spec.config, &files::read_text(dockerfile)?) {
        let path = output.path().join("registries.conf");
        fs::write(&path, settings)?;
        command.env("CONTAINERS_REGISTRIES_CONF", path);
    }
    command
        .arg(format!("--platform={platform}"))
        .args(operator.target.as_ref().map(|target| format!("--target={target}")));
    command.args(
        operator.build_args.iter().map(|(name, value)| format!("--build-arg={name}={}", spec.config.expand(value))),
    );
    command.arg(Path::new(".").join(context));
    let built = Program::new(command).silent_for(BUILD_SILENCE).stdout().await;
    built.map_err(with_cure)?;
    export(builder, output).await
}

fn build_command(builder: Builder, output: &Path) -> Command {
    if builder == Builder::Docker {
        return docker::build_command(output);
    }
    let mut command = Command::new(program_of(builder));
    command.args(["build", "--iidfile"]).arg(output.join(ID_FILE));
    command
}

async fn export(builder: Builder, output: TempDir) -> Result<Draft> {
    if builder == Builder::Docker {
        return docker::export(output.path()).await;
    }
    let name = program_of(builder);
    let id = fs::read_to_string(output.path().join(ID_FILE));
    let id = id.with_context(|| format!("{name} did not say which image it built"))?;
    let mut push = Command::new(name);
    push.args(["push", "--quiet", "--format=oci", id.trim()]).arg(format!("oci:{}", output.path().display()));
    Program::new(push).silent_for(BUILD_SILENCE).stdout().await?;
    layout::read_layout(output)
}

fn with_cure(error: anyhow::Error) -> anyhow::Error {
    let message = format!("{error:#}");
    let cure = if message.to_lowercase().contains("exec format error") {
        emulation::CURE
    } else if message.contains("short-name") {
        "name the base image with its registry, as in `FROM docker.io/library/golang`"
    } else {
        return error;
    };
    Problem::outside(message).help(cure).into()
}
