//! The operator's own image: from a Dockerfile, or assembled in process.

mod assemble;
mod builder;
mod context;
mod docker;
mod dockerfile;
mod emulation;
mod registries_conf;

use std::path::PathBuf;

use anyhow::{Context, Result};
use dockerfile::Dockerfile;

use super::oci::{Annotations, Image, Manifest, Platform};
use super::registry::Registries;
use crate::config::{Config, Project};
use crate::diagnostic::Problem;
use crate::reference::Reference;
use crate::work_tree::WorkTree;

/// Holds the hash of all that an image was made from, so that a rerun need not build it again.
const SOURCE_ANNOTATION: &str = "olmship.source";

/// Folders that an image takes whole, each with its files.
type Copied = Vec<(PathBuf, Vec<PathBuf>)>;

#[derive(Clone)]
pub struct Source {
    pub hash: String,
    /// By digest.
    pub base: Option<Reference>,
}

impl Source {
    /// Whether olmship made the image, from any source.
    pub fn is_recorded_in(manifest: &Manifest) -> bool {
        manifest.annotations.contains_key(SOURCE_ANNOTATION)
    }

    pub fn made(&self, manifest: &Manifest) -> bool {
        manifest.annotations.get(SOURCE_ANNOTATION) == Some(&self.hash)
    }
}

/// How to make one operator image.
pub struct OperatorImageSpec<'a> {
    project: &'a Project,
    config: &'a Config,
    /// Its name, with the version's tag.
    pub image: Reference,
}

impl<'a> OperatorImageSpec<'a> {
    /// None when the image is built elsewhere.
    pub fn new(project: &'a Project, config: &'a Config) -> Result<Option<Self>, Problem> {
        match config.operator_image() {
            Some(image) if config.builds_operator() => {
                Ok(Some(Self { project, config, image: image.parse().map_err(Problem::input)? }))
            }
            _ => Ok(None),
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        let sources = |spec: &Self| {
            let operator = &spec.config.images.operator;
            (spec.settings(), operator.dockerfile.clone(), operator.context.clone(), operator.files.clone())
        };
        sources(self) == sources(other)
    }

    pub fn needs_builder(&self) -> bool {
        self.config.images.operator.dockerfile.is_some()
    }

    /// Whether making it reads a base image from a registry.
    pub fn needs_registry(&self) -> bool {
        self.config.images.operator.base.as_ref().is_some_and(|base| base != "scratch")
    }

    /// Fails when a file or the builder that it needs is missing.
    pub fn require_inputs(&self) -> Result<(), Problem> {
        if self.needs_builder() {
            builder::choose(self.config.images.operator.builder)?;
            context::paths(self)?;
        }
        assemble::sources(self).map(drop)
    }

    /// Fails when the builder could not build for one of the platforms.
    pub async fn require_emulators(&self) -> Result<()> {
        emulation::require(self).await
    }

    fn runs_on_target(&self) -> Result<bool, Problem> {
        if !self.needs_builder() {
            return Ok(false);
        }
        let text = crate::files::read_text(&context::paths(self)?.0)?;
        Ok(Dockerfile::parse(&text, self.config.images.operator.target.as_deref()).runs_on_target())
    }

    /// Names the files that git ignores and the image would hold.
    pub fn alert_to_ignored_files(&self) -> Result<()> {
        let Some(git) = WorkTree::around(self.project.root()) else { return Ok(()) };
        let copied = if self.needs_builder() { context::copied(self)? } else { assemble::copied(self)? };
        for (folder, files) in copied {
            // A folder that is ignored as a whole holds a build's output, of which only hidden files surprise.
            let is_output = git.ignores(&folder);
            let is_surprise =
                |file: &std::path::PathBuf| !is_output || crate::files::folder_name(file).starts_with('.');
            git.alert_to_ignored(files.into_iter().filter(is_surprise), "the operator's image");
        }
        Ok(())
    }

    /// All that the image is made from. A base's tag may move, so its digest counts.
    pub async fn source(&self, registries: &Registries) -> Result<Source> {
        if self.needs_builder() {
            return Ok(Source { hash: context::hash(self)?, base: None });
        }
        let mut base = None;
        if let Some(name) = &self.config.images.operator.base
            && self.needs_registry()
        {
            let name: Reference = self.config.expand(name).parse().map_err(Problem::input)?;
            let found = registries.require(&name).await.context("cannot read the base image")?;
            base = Some(name.with_digest(&found.descriptor.digest));
        }
        Ok(Source { hash: assemble::hash(self, base.as_ref())?, base })
    }

    pub async fn build(&self, source: &Source, registries: &Registries) -> Result<Image> {
        let mut drafts = if self.needs_builder() {
            builder::build(self).await?
        } else {
            assemble::drafts(self, source.base.as_ref(), registries).await?
        };
        for draft in &mut drafts {
            for (name, value) in &self.config.images.operator.labels {
                draft.label(name, &self.config.expand(value));
            }
        }
        Ok(Image::of_platforms(drafts, &Annotations::from([(SOURCE_ANNOTATION.to_owned(), source.hash.clone())])))
    }

    fn platforms(&self) -> Vec<Platform> {
        Platform::all_or_default(&self.config.images.operator.platforms)
    }

    /// The settings that shape the image, as input for the source's hash.
    fn settings(&self) -> String {
        let operator = &self.config.images.operator;
        let expanded: Vec<_> = [&operator.build_args, &operator.labels, &operator.env]
            .map(|map| map.iter().map(|(name, value)| (name, self.config.expand(value))).collect::<Vec<_>>())
            .into();
        serde_json::json!([
            expanded,
            operator.platforms,
            operator.target,
            operator.base,
            operator.entrypoint,
            operator.user
        ])
        .to_string()
    }
}
