//! A base image plus one layer of files, with no daemon and nothing run.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Copied, OperatorImageSpec};
use crate::diagnostic::Problem;
use crate::files;
use crate::image::layer::{self, Entries, Entry, Hashing};
use crate::image::oci::{Draft, Platform};
use crate::image::registry::Registries;
use crate::reference::Reference;
use crate::render;

pub(super) fn hash(spec: &OperatorImageSpec, base: Option<&Reference>) -> Result<String> {
    let mut hashing = Hashing::new(io::sink());
    write!(hashing, "{}{}", spec.settings(), base.map_or("", Reference::selector))?;
    for platform in spec.platforms() {
        layer::write_tar(&entries(spec, &platform)?, &mut hashing)?;
    }
    Ok(hashing.finish().1)
}

/// Each file or folder of `files`, for every platform.
pub(super) fn sources(spec: &OperatorImageSpec) -> Result<Vec<PathBuf>, Problem> {
    let mut paths = Vec::new();
    for platform in spec.platforms() {
        for file in &spec.config.images.operator.files {
            paths.push(source(spec, &file.from, &platform)?);
        }
    }
    Ok(paths)
}

pub(super) fn copied(spec: &OperatorImageSpec) -> Result<Copied> {
    let mut copied = Vec::new();
    for folder in sources(spec)?.into_iter().filter(|path| path.is_dir()) {
        let files = files::list(&folder)?.iter().map(|name| folder.join(name)).collect();
        copied.push((folder, files));
    }
    Ok(copied)
}

fn source(spec: &OperatorImageSpec, from: &str, platform: &Platform) -> Result<PathBuf, Problem> {
    let from = spec.config.expand(from).replace("{{ os }}", &platform.os).replace("{{ arch }}", &platform.architecture);
    spec.project.own_path(from)
}

pub(super) async fn drafts(
    spec: &OperatorImageSpec<'_>,
    base: Option<&Reference>,
    registries: &Registries,
) -> Result<Vec<Draft>> {
    let operator = &spec.config.images.operator;
    let bases = match base {
        Some(base) => registries.drafts(base).await.context("cannot read the base image")?,
        None => spec.platforms().iter().map(Draft::scratch).collect(),
    };
    let assemble = |platform: Platform| {
        let fits = |draft: &&Draft| {
            serde_json::from_value::<Platform>(draft.config.clone()).is_ok_and(|offered| offered.satisfies(&platform))
        };
        let mut draft = bases.iter().find(fits).cloned().ok_or_else(|| {
            Problem::input(format!("the base image has no {platform}"))
                .help("choose another `base`, or take the platform out of `platforms`")
        })?;
        let entries = entries(spec, &platform)?;
        draft.add_layer(layer::on_disk(|out| layer::write_tar(&entries, out))?);
        if !operator.entrypoint.is_empty() {
            *draft.setting("Entrypoint") = json!(operator.entrypoint);
            *draft.setting("Cmd") = Value::Null;
        }
        if let Some(user) = &operator.user {
            *draft.setting("User") = json!(user);
        }
        for (name, value) in &operator.env {
            let others = draft
                .setting("Env")
                .as_array()
                .into_iter()
                .flatten()
                .filter(|variable| !variable.as_str().is_some_and(|text| text.starts_with(&format!("{name}="))));
            *draft.setting("Env") = others
                .cloned()
                .chain([format!("{name}={}", spec.config.expand(value)).into()])
                .collect::<Vec<Value>>()
                .into();
        }
        anyhow::Ok(draft)
    };
    spec.platforms().into_iter().map(assemble).collect()
}

fn entries(spec: &OperatorImageSpec, platform: &Platform) -> Result<Entries> {
    let mut entries = Entries::new();
    for file in &spec.config.images.operator.files {
        let (from, to) = (source(spec, &file.from, platform)?, file.to.trim_matches('/'));
        let inside = |name: &str| format!("{to}/{}", name.trim_end_matches(".tera")).trim_start_matches('/').to_owned();
        if from.is_dir() {
            for name in files::list(&from)? {
                entries.insert(inside(&name), entry(spec, &from.join(&name))?);
            }
        } else {
            entries.insert(
                if file.to.ends_with('/') { inside(&files::folder_name(&from)) } else { to.to_owned() },
                entry(spec, &from)?,
            );
        }
    }
    Ok(entries)
}

fn entry(spec: &OperatorImageSpec, path: &Path) -> Result<Entry> {
    spec.project.require_own(path)?;
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(4).read_to_end(&mut start))
        .with_context(|| format!("cannot read {}", path.display()))?;
    // Told by content, since a checkout or a CI artifact often loses the permission bit.
    let executable = start.starts_with(b"#!") || start == b"\x7fELF";
    if path.extension().is_none_or(|extension| extension != "tera") {
        return Ok(match spec.project.unsaved_text(path) {
            Some(text) => Entry::Bytes { bytes: files::encode_like(&start, text), executable },
            None => Entry::File { path: path.to_owned(), executable },
        });
    }
    let text = render::render_text(path, &spec.project.read_text(path)?, &render::variables(spec.config, None))?;
    Ok(Entry::Bytes { bytes: text.into(), executable })
}
