//! The record of a project's throwaway clusters. It is written before anything is started, so that a later run can
//! remove whatever a killed run left.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use olmship_base::diagnostic::Problem;
use olmship_base::{files, wait};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::engine::Engine;

const STATE_FILE: &str = "state.json";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// The start of each container's name. It is unique, because several checkouts may share one container engine.
    pub prefix: String,
    /// The project's folder. None for a test outside a project.
    pub project: Option<PathBuf>,
    pub engine: Engine,
    /// The node image of each cluster. None stands for kind's default.
    pub node_images: Vec<Option<String>>,
    /// Whether the clusters were set up completely, so that they can be reused.
    pub is_ready: bool,
    /// The images that the nodes may have cached from the local registry.
    pub images: Vec<String>,
}

impl State {
    pub fn new(project: Option<PathBuf>, engine: Engine, node_images: Vec<Option<String>>) -> Self {
        let unique = xxh3_64(format!("{} {}", jiff::Timestamp::now(), std::process::id()).as_bytes());
        let prefix = format!("olmship-{:08x}", unique >> 32);
        Self { prefix, project, engine, node_images, is_ready: false, images: Vec::new() }
    }

    pub fn registry_name(&self) -> String {
        format!("{}-registry", self.prefix)
    }
}

/// A project's folder under `clusters/` in the cache, locked for this run.
pub struct StateFolder {
    pub path: PathBuf,
    lock: File,
}

fn clusters_folder() -> Result<PathBuf> {
    let cache = files::cache_folder()
        .ok_or_else(|| Problem::input("there is no folder for the throwaway cluster's files; set OLMSHIP_CACHE"))?;
    Ok(std::path::absolute(cache)?.join("clusters"))
}

impl StateFolder {
    /// Locks the folder of the project at the real path `project`.
    pub async fn lock(project: Option<&Path>) -> Result<Self> {
        let name = match project {
            Some(root) => format!("{:016x}", xxh3_64(root.as_os_str().as_encoded_bytes())),
            None => "no-project".to_owned(),
        };
        let parent = clusters_folder()?;
        let path = parent.join(name);
        let open = || {
            fs::create_dir_all(&parent)?;
            File::options().read(true).append(true).create(true).open(path.with_extension("lock"))
        };
        let lock = open()
            .with_context(|| format!("cannot write to {}; set OLMSHIP_CACHE to a writable folder", parent.display()))?;
        wait::lock(&lock, "the throwaway cluster").await?;
        Ok(Self { path, lock })
    }

    /// Returns the projects that have left a cluster behind, and have since been moved or deleted.
    pub fn vanished_projects() -> Result<Vec<PathBuf>> {
        let mut vanished = Vec::new();
        for folder in files::list_subfolders(&clusters_folder()?)? {
            if let Some(project) = read_state(&folder)?.and_then(|state| state.project)
                && !files::is_present(&project)?
            {
                vanished.push(project);
            }
        }
        Ok(vanished)
    }

    /// Returns a handle that keeps the folder locked for as long as a child process holds it.
    pub fn share_lock(&self) -> Result<File> {
        Ok(self.lock.try_clone()?)
    }

    pub fn read(&self) -> Result<Option<State>, Problem> {
        read_state(&self.path)
    }

    pub fn write(&self, state: &State) -> Result<()> {
        files::write_atomically(&self.path, STATE_FILE, &serde_json::to_vec_pretty(state)?)
            .with_context(|| format!("cannot write to {}", self.path.display()))
    }

    pub fn clear(&self) -> Result<()> {
        fs::remove_dir_all(&self.path).with_context(|| format!("cannot delete {}", self.path.display()))
    }
}

fn read_state(folder: &Path) -> Result<Option<State>, Problem> {
    let file = folder.join(STATE_FILE);
    let Some(text) = files::read_text_if_present(&file)? else { return Ok(None) };
    serde_json::from_str(&text).map(Some).map_err(|error| {
        Problem::input(format!("cannot read {}: {error}", file.display()))
            .help("delete that file, and any cluster named olmship-… that `kind get clusters` lists")
    })
}
