//! buildah, podman or docker. They only build: olmship takes the result and pushes it itself, so that
//! logins, retries and tags work the same for every image.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{OperatorImageSpec, context, docker};
use crate::config::Builder;
use crate::diagnostic::Problem;
use crate::image::layout;
use crate::image::oci::{Draft, Platform};
use crate::program::{self, Program};
use crate::reference::Reference;
use crate::{files, http_client, progress};

/// A compiler can work for long without a word.
const BUILD_SILENCE: Duration = Duration::from_secs(3600);

fn program_of(builder: Builder) -> &'static str {
    match builder {
        Builder::Buildah => "buildah",
        Builder::Podman => "podman",
        Builder::Docker => "docker",
    }
}

pub(super) fn choose(wanted: Option<Builder>) -> Result<Builder, Problem> {
    let candidates = wanted.map_or(vec![Builder::Buildah, Builder::Podman, Builder::Docker], |builder| vec![builder]);
    candidates.iter().copied().find(|builder| program::is_installed(program_of(*builder))).ok_or_else(|| {
        let names: Vec<_> = candidates.into_iter().map(program_of).collect();
        Problem::outside(format!("building a Dockerfile needs {}, which is not installed", names.join(" or ")))
            .help("install one, or use images.operator.base and `files`, which need none")
    })
}

pub(super) async fn build(spec: &OperatorImageSpec<'_>) -> Result<Vec<Draft>> {
    let builder = choose(spec.config.images.operator.builder)?;
    let mut drafts = Vec::new();
    for platform in spec.platforms() {
        drafts.push(build_one(spec, builder, Some(&platform)).await?);
    }
    if drafts.is_empty() {
        drafts.push(build_one(spec, builder, None).await?);
    }
    Ok(drafts)
}

async fn build_one(spec: &OperatorImageSpec<'_>, builder: Builder, platform: Option<&Platform>) -> Result<Draft> {
    let (operator, name) = (&spec.config.images.operator, program_of(builder));
    let (dockerfile, context) = context::paths(spec)?;
    let output = files::scratch_folder()?;
    let id_file = output.path().join("id");
    progress::status(
        "Building",
        format_args!(
            "{}{} with {name}",
            spec.image,
            platform.map(|platform| format!(" for {platform}")).unwrap_or_default()
        ),
    );
    let mut command = Command::new(name);
    command.args(["build", "--iidfile"]).arg(&id_file).arg("--file").arg(&dockerfile);
    if let Some(settings) = plain_http_settings(spec, &files::read_text(&dockerfile)?) {
        let path = output.path().join("registries.conf");
        fs::write(&path, settings)?;
        command.env("CONTAINERS_REGISTRIES_CONF", path);
    }
    command
        .args(platform.map(|platform| format!("--platform={platform}")))
        .args(operator.target.as_ref().map(|target| format!("--target={target}")));
    command.args(
        operator.build_args.iter().map(|(name, value)| format!("--build-arg={name}={}", spec.config.expand(value))),
    );
    // A buildx builder in a container keeps its result to itself unless asked.
    if builder == Builder::Docker {
        command.arg("--load");
    }
    command.arg(Path::new(".").join(context));
    Program::new(command).silent_for(BUILD_SILENCE).stdout().await?;
    let id = fs::read_to_string(&id_file).with_context(|| format!("{name} did not say which image it built"))?;
    let mut export = Command::new(name);
    if builder == Builder::Docker {
        export.args(["save", "--output"]).arg(output.path().join("image.tar")).arg(id.trim());
        Program::new(export).silent_for(BUILD_SILENCE).stdout().await?;
        return docker::read_archive(output.path());
    }
    export.args(["push", "--quiet", "--format=oci", id.trim()]).arg(format!("oci:{}", output.path().display()));
    Program::new(export).silent_for(BUILD_SILENCE).stdout().await?;
    layout::read_layout(output)
}

/// Docker speaks plain HTTP to loopback by itself, but buildah and podman must be told. This is the
/// user's `registries.conf` with the base images' plain registries added; none when it lacks nothing.
fn plain_http_settings(spec: &OperatorImageSpec, dockerfile: &str) -> Option<String> {
    let config = &spec.config;
    let home = std::env::home_dir().map(|home| home.join(".config/containers/registries.conf"));
    let places = [
        std::env::var_os("CONTAINERS_REGISTRIES_CONF").map(Into::into),
        home,
        Some("/etc/containers/registries.conf".into()),
    ];
    let existing = places.iter().flatten().find_map(|path| fs::read_to_string(path).ok()).unwrap_or_default();
    let is_plain = |host: &String| {
        config.registries.get(host).is_some_and(|settings| settings.plain_http)
            || format!("http://{host}").parse().is_ok_and(|url| http_client::is_loopback(&url))
    };
    let words = dockerfile
        .split([' ', '\t', '\r', '\n', '=', '"'])
        .chain(config.images.operator.build_args.values().map(String::as_str));
    let hosts = words.filter_map(|word| {
        Some(format!("{}/image", word.split_once('/')?.0).parse::<Reference>().ok()?.registry().to_owned())
    });
    let lacking: BTreeSet<_> = hosts.filter(|host| is_plain(host) && !existing.contains(host.as_str())).collect();
    let entries = lacking.iter().map(|host| format!("\n[[registry]]\nlocation = \"{host}\"\ninsecure = true\n"));
    (!lacking.is_empty()).then(|| existing.clone() + &entries.collect::<String>())
}
