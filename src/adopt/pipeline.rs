//! A CI pipeline for the user's repository.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::config::{CONFIG_FILE, Project};
use crate::reference::Reference;
use crate::{files, yaml};

#[derive(Clone, Copy)]
pub enum Service {
    GitHub,
    CircleCi,
}

pub struct Pipeline {
    pub service: Service,
    /// Release each merge to the default branch, rather than each tag.
    pub on_merge: bool,
}

impl Pipeline {
    /// The services look for it at the repository's root, which may lie above the project.
    pub(super) fn file(&self, project: &Project) -> (PathBuf, Vec<u8>) {
        let real =
            |path: &std::path::Path| path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        let (root, here) = (real(project.root()), real(".".as_ref()));
        let top = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&root);
        let config = files::relative(&root.join(files::folder_name(project.written.path())), top);
        let (name, text) = match self.service {
            Service::GitHub => (workflow_name(top, &config, &project.config.package), include_str!("files/github.yml")),
            Service::CircleCi => (".circleci/config.yml".to_owned(), include_str!("files/circleci.yml")),
        };
        let image = project.config.images.operator.name.as_ref().and_then(|name| name.parse::<Reference>().ok());
        let prefix = project.config.bump.tag_prefix();
        let settings = [
            ("@CRATE@", format!("olmship@{}", env!("CARGO_PKG_VERSION"))),
            ("@CONFIG@", config),
            ("@NAME@", format!("olmship-{}", project.config.package)),
            ("@REGISTRY@", image.as_ref().map_or("quay.io", Reference::registry).to_owned()),
            ("@TAG_GLOB@", format!("{prefix}[0-9]*")),
            ("@TAG_PATTERN@", format!("/^{}[0-9].*/", regex::escape(prefix))),
        ];
        let text = settings
            .into_iter()
            .fold(self.variant(text), |text, (mark, value)| text.replace(mark, &yaml::emit_flow(&value.into())));
        (files::relative(&top.join(name), &here).into(), text.into())
    }

    /// Lines that end in `#tag` or `#merge` belong to that trigger only.
    fn variant(&self, text: &str) -> String {
        let (wanted, other) = if self.on_merge { (" #merge", " #tag") } else { (" #tag", " #merge") };
        text.lines()
            .filter(|line| !line.ends_with(other))
            .flat_map(|line| [line.trim_end_matches(wanted), "\n"])
            .collect()
    }

    pub(super) fn todo(&self) -> [String; 2] {
        let install =
            "the pipeline's `cargo install` step: olmship is in no crate registry yet, so give it `--git URL`";
        [self.secrets().to_owned(), install.to_owned()]
    }

    fn secrets(&self) -> &'static str {
        match self.service {
            Service::GitHub => {
                "the repository's secrets OLMSHIP_TOKEN, REGISTRY_USER and REGISTRY_PASSWORD, and its variables RELEASE_NAME and RELEASE_EMAIL"
            }
            Service::CircleCi => {
                "a context `olmship` with OLMSHIP_TOKEN, REGISTRY_USER, REGISTRY_PASSWORD, RELEASE_NAME and RELEASE_EMAIL"
            }
        }
    }
}

/// Each further operator of a repository gets a workflow of its own.
fn workflow_name(top: &Path, config: &str, package: &str) -> String {
    let usual = ".github/workflows/olmship.yml";
    match yaml::Document::read(&top.join(usual)) {
        Ok(workflow) if workflow.root().at("env.OLMSHIP_CONFIG").as_str().is_some_and(|other| other != config) => {
            format!(".github/workflows/olmship-{package}.yml")
        }
        _ => usual.to_owned(),
    }
}

/// Tags of its own, for an operator whose repository holds another project already.
pub(super) fn tag_prefix(root: &Path, package: &str) -> Option<String> {
    let top = files::real_path(&Path::new(".").join(root))
        .ok()?
        .ancestors()
        .find(|folder| folder.join(".git").exists())?
        .to_owned();
    let is_searched = |entry: &DirEntry| entry.depth() == 0 || !files::is_hidden(&entry.file_name().to_string_lossy());
    let mut entries = WalkDir::new(top).max_depth(3).into_iter().filter_entry(is_searched).flatten();
    entries.any(|entry| entry.file_name() == CONFIG_FILE).then(|| format!("{package}-v"))
}
