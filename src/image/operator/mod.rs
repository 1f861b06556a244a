//! The operator's own image: from a Dockerfile, or assembled in process.

mod assemble;
mod builder;
mod context;

use anyhow::Result;

use super::oci::{Annotations, Image, Platform};
use super::registry::Registries;
use crate::config::{Config, Project};
use crate::diagnostic::Problem;
use crate::reference::Reference;

/// Holds the hash of all that an image was made from, so that a rerun need not build it again.
pub const SOURCE_ANNOTATION: &str = "olmship.source";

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
        let operator = &config.images.operator;
        let is_built = (operator.dockerfile.is_some() || operator.base.is_some()) && config.current_image().is_none();
        let image = config
            .operator_image()
            .filter(|_| is_built)
            .map(|image| image.parse().map_err(Problem::input))
            .transpose()?;
        Ok(image.map(|image| Self { project, config, image }))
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

    /// Fails when the builder that it needs is not installed.
    pub fn check_tools(&self) -> Result<(), Problem> {
        if self.needs_builder() { builder::choose(self.config.images.operator.builder).map(drop) } else { Ok(()) }
    }

    pub fn source_hash(&self) -> Result<String> {
        if self.needs_builder() { context::hash(self) } else { assemble::hash(self) }
    }

    pub async fn build(&self, source_hash: &str, registries: &Registries) -> Result<Image> {
        let mut drafts =
            if self.needs_builder() { builder::build(self).await? } else { assemble::drafts(self, registries).await? };
        for draft in &mut drafts {
            self.config
                .images
                .operator
                .labels
                .iter()
                .for_each(|(name, value)| draft.label(name, &self.config.expand(value)));
        }
        Ok(Image::of_platforms(drafts, &Annotations::from([(SOURCE_ANNOTATION.to_owned(), source_hash.to_owned())])))
    }

    fn platforms(&self) -> impl Iterator<Item = Platform> {
        self.config.images.operator.platforms.iter().map(|name| Platform::named(name))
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
