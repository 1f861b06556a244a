//! `init`: a project from nothing, or from what an operator already has.

mod draft;
mod identity;
mod pipeline;
mod skeleton;
mod sources;
mod template;
mod versioned;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use draft::Draft;
use identity::Identity;
pub use pipeline::{Pipeline, Service};
use serde::Serialize;
use sources::Found;
use versioned::Versioned;

const TEMPLATES_FOLDER: &str = "templates";
use crate::config::{Config, Override, Project};
use crate::diagnostic::Problem;
use crate::files::{self, Transaction};
use crate::yaml::Document;

const SCHEMA_FILE: &str = "olmship.schema.json";

pub struct Request<'a> {
    pub config_file: PathBuf,
    pub sources: &'a [PathBuf],
    /// These become part of the written config.
    pub overrides: &'a [Override],
    pub pipeline: Option<Pipeline>,
}

#[derive(Default, Serialize)]
pub struct Adoption {
    pub written: Vec<PathBuf>,
    /// What the user must fill in.
    pub todo: Vec<String>,
    pub notes: Vec<String>,
}

/// Writes all of its files or none, and overwrites nothing.
pub fn init(request: &Request) -> Result<Adoption> {
    Transaction::recover(&request.config_file.with_file_name("."))?;
    let wants_only_pipeline = request.pipeline.is_some() && request.sources.is_empty() && request.config_file.exists();
    let (mut adoption, mut written) = (Adoption::default(), Vec::new());
    let project = if wants_only_pipeline {
        Project::open(&request.config_file, request.overrides)?
    } else {
        new_project(request, &mut written, &mut adoption)?
    };
    if let Some(pipeline) = &request.pipeline {
        written.push(pipeline.file(&project));
        adoption.todo.push(pipeline.secrets().to_owned());
    }
    written.iter().try_for_each(|(path, _)| require_free(path))?;
    let mut transaction = Transaction::begin(project.root())?;
    for (path, bytes) in &written {
        transaction.write(files::real_path(path)?, bytes)?;
    }
    transaction.commit()?;
    Ok(Adoption { written: written.into_iter().map(|(path, _)| path).collect(), ..adoption })
}

fn new_project(request: &Request, written: &mut Vec<(PathBuf, Vec<u8>)>, adoption: &mut Adoption) -> Result<Project> {
    let root = request.config_file.parent().unwrap_or(Path::new(""));
    require_free(&request.config_file)?;
    if root.join(TEMPLATES_FOLDER).read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        require_free(&root.join(TEMPLATES_FOLDER))?;
    }
    let mut draft = Draft::default();
    let found = Found::gather(request.sources, root, &mut draft)?;
    let identity = Identity::of(&found, root, request.overrides);
    draft.describe(&found, &identity, root);
    let versioned = Versioned::new(&found, &identity);
    match found.csv() {
        Some(csv) => template::from_csv(csv, &identity, &versioned, &mut draft),
        None => skeleton::write(&found, &identity, &mut draft),
    }
    draft.keep_in_step(&found, &versioned);
    let text = draft.config_text(request.overrides)?;
    let project = Project::from_document(Document::parse(&request.config_file, text.clone())?, &[])?;
    (adoption.todo, adoption.notes) = ([draft::unfilled(&project), draft.todo].concat(), draft.notes);
    written
        .extend([(request.config_file.clone(), text.into()), (root.join(SCHEMA_FILE), Config::json_schema().into())]);
    written.extend(draft.files.into_iter().map(|(name, bytes)| (root.join(name), bytes)));
    Ok(project)
}

fn require_free(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        bail!(
            Problem::input(format!("{} exists already, and `init` overwrites nothing", path.display()))
                .help("move it away, or start in another folder with --config FOLDER/olmship.yaml")
        );
    }
    Ok(())
}
