//! The images of a release, and their names. Nothing here writes to a registry.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use futures_util::future::try_join_all;
use rayon::prelude::*;

use super::Plan;
use super::plan::Target;
use super::report::Role;
use crate::bundle::Bundle;
use crate::diagnostic::Problem;
use crate::image::{
    Found, Image, OperatorImageSpec, Registries, SOURCE_ANNOTATION, bundle_image, catalog_files, catalog_image,
};
use crate::reference::Reference;
use crate::render::Pins;

pub(super) struct Artifact {
    pub role: Role,
    pub name: Reference,
    pub image: Image,
}

/// An operator image that this project builds.
pub(super) struct OperatorBuild<'a> {
    pub spec: OperatorImageSpec<'a>,
    pub source: String,
    /// Where it is pushed: the version's tag or, when it is pinned and so not tested yet, a tag of its source.
    pub first_name: Reference,
    /// Whether a hub has published this version, so that its tag must stay.
    pub is_published: bool,
}

impl OperatorBuild<'_> {
    pub fn is_source_of(&self, image: &Found) -> bool {
        image.manifest.annotations.get(SOURCE_ANNOTATION) == Some(&self.source)
    }
}

pub(super) fn operator_builds<'a>(plan: &'a Plan) -> Result<Vec<OperatorBuild<'a>>> {
    let mut builds: Vec<OperatorBuild> = Vec::new();
    for (target, spec) in plan
        .targets
        .iter()
        .filter_map(|target| Some((target, OperatorImageSpec::new(plan.project, &target.config).transpose()?)))
    {
        let spec = spec?;
        match builds.iter().find(|known| known.spec.image == spec.image) {
            Some(known) if known.spec.is_same_as(&spec) => {}
            Some(_) => bail!(
                Problem::input(format!("two hubs build {} differently", spec.image))
                    .help("give one of them its own `images.operator.tag`, such as \"{{ version }}-ubi\"")
            ),
            None => {
                let source = spec.source_hash()?;
                let first_name = if target.is_pinned() {
                    spec.image.with_tag(format!("source-{}", short(&source)))
                } else {
                    spec.image.clone()
                };

                builds.push(OperatorBuild { spec, source, first_name, is_published: plan.may_be_published });
            }
        }
    }
    Ok(builds)
}

/// The start of a digest, for a tag.
pub(super) fn short(digest: &str) -> &str {
    digest.split_once(':').and_then(|(_, hex)| hex.get(..16)).unwrap_or(digest)
}

impl Target<'_> {
    pub(super) fn is_pinned(&self) -> bool {
        self.config.images.pin == Some(true)
    }

    /// Each image that the CSV names.
    pub(super) fn images(&self) -> Result<Vec<(String, Reference)>, Problem> {
        let named: indexmap::IndexMap<_, _> =
            self.bundle.require_csv()?.images().map(|image| (image.text(), image)).collect();
        let parse = |(text, node): (&str, crate::yaml::Node)| {
            Ok((text.to_owned(), text.parse().map_err(|reason: String| Problem::operator(reason).at(node.location()))?))
        };
        named.into_iter().map(parse).collect()
    }

    /// `v1.2.0-openshift`: each hub has its own rendering of a version.
    fn tag(&self, version: impl std::fmt::Display) -> String {
        [Some(format!("v{version}").replace('+', "_")), self.hub_name().map(str::to_owned)]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("-")
    }

    /// The tag to subscribe to, which moves with each tested release.
    pub(super) fn moving_tag(&self) -> &str {
        self.hub_name().unwrap_or("latest")
    }

    /// The release's bundle image, those of the package's history, and last the catalog of them all.
    /// Without `registries`, a catalog that needs a base image is left out.
    pub(super) async fn artifacts(&self, registries: Option<&Registries>) -> Result<Vec<Artifact>> {
        let repository = self.config.bundle_repository()?;
        let catalogs = self.package.catalogs();
        let catalog = super::scenarios::catalog_with(&catalogs, self.bundle.require_csv()?.name());
        let is_offered = |bundle: &Bundle| {
            bundle.csv().is_some_and(|csv| {
                catalog.is_some_and(|catalog| {
                    catalog.channels.iter().any(|channel| channel.position(csv.name()).is_some())
                })
            })
        };
        let build = |bundle: &Bundle| {
            let name = repository.with_tag(self.tag(bundle.version().context("the bundle has no version")?));
            anyhow::Ok(Artifact {
                role: if bundle.is_next_release { Role::Bundle } else { Role::History },
                name,
                image: bundle_image(bundle)?,
            })
        };
        let bundles: Vec<&Bundle> = self
            .package
            .bundles
            .iter()
            .filter(|bundle| {
                bundle.is_next_release || (is_offered(bundle) && crate::check::undecodable(bundle).is_empty())
            })
            .collect();
        let mut artifacts: Vec<Artifact> = bundles.par_iter().map(|bundle| build(bundle)).collect::<Result<_>>()?;
        let images: BTreeMap<_, _> = bundles
            .iter()
            .zip(&artifacts)
            .filter_map(|(bundle, artifact)| {
                Some((bundle.csv()?.name(), (*bundle, repository.with_digest(artifact.image.digest()))))
            })
            .collect();
        let base = self.config.catalog_base()?;
        if let Some(catalog) = catalog.filter(|_| base.is_none() || registries.is_some()) {
            let files = catalog_files(
                &self.config.package,
                &catalog.default_channel,
                &catalog.channels.iter().collect::<Vec<_>>(),
                &images,
            );
            artifacts.push(Artifact {
                role: Role::Catalog,
                name: self.catalog_name()?,
                image: catalog_image(files, base.as_ref().zip(registries)).await?,
            });
        }
        Ok(artifacts)
    }

    pub(super) fn catalog_name(&self) -> Result<Reference, Problem> {
        Ok(self.config.catalog_repository()?.with_tag(self.tag(&self.config.version)))
    }
}

impl Plan<'_> {
    /// Renders each pinned target again with digests. `built` holds those of images whose tag may not exist yet.
    pub(super) async fn pin(&mut self, built: &Pins, registries: &Registries) -> Result<()> {
        for position in
            (0..self.targets.len()).filter(|position| self.targets[*position].is_pinned()).collect::<Vec<_>>()
        {
            let resolve = async |(text, image): (String, Reference)| match built.get(&text) {
                Some(known) => Ok((text, known.clone())),
                None if image.digest.is_some() => Ok((text, image)),
                None => anyhow::Ok((
                    text,
                    image.with_digest(
                        &registries
                            .require(&image)
                            .await
                            .with_context(|| format!("cannot pin {image}"))?
                            .descriptor
                            .digest,
                    ),
                )),
            };
            let pins = try_join_all(self.targets[position].images()?.into_iter().map(resolve)).await?;
            self.targets[position] = self.target(self.targets[position].hub, Some(pins.into_iter().collect()))?;
        }
        Ok(())
    }
}
