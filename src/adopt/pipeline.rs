//! A CI pipeline for the user's repository.

use std::path::PathBuf;

use crate::config::Project;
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
        let (name, text) = match self.service {
            Service::GitHub => (".github/workflows/olmship.yml", include_str!("files/github.yml")),
            Service::CircleCi => (".circleci/config.yml", include_str!("files/circleci.yml")),
        };
        let real =
            |path: &std::path::Path| path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        let (root, here) = (real(project.root()), real(".".as_ref()));
        let top = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&root);
        let config = files::relative(&root.join(files::folder_name(project.written.path())), top);
        let image = project.config.images.operator.name.as_ref().and_then(|name| name.parse::<Reference>().ok());
        let prefix = project.config.bump.tag_prefix();
        let settings = [
            ("@CRATE@", format!("olmship@{}", env!("CARGO_PKG_VERSION"))),
            ("@CONFIG@", config),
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

    pub(super) fn secrets(&self) -> &'static str {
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
