//! The images of a release: their names, their digests, and the tags that wait for the test.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use futures_util::future::{join_all, try_join_all};
use rayon::prelude::*;
use serde::Serialize;

use super::HubBundle;
use super::scenarios::catalog_with;
use crate::bundle::Bundle;
use crate::image::{Image, Registries, Signer, Source, bundle_image, catalog_files, catalog_image};
use crate::reference::Reference;
use crate::release::load::Inputs;
use crate::release::{Options, Step};
use crate::render::Pins;
use crate::version::Version;
use crate::{check, progress};

/// One hub's images, in the order of the push.
#[derive(Default)]
pub struct ImagePlan {
    /// None when it is built elsewhere, or this run has no need to know it. Hubs may share one.
    pub operator: Option<PlannedImage>,
    pub bundles: Vec<PlannedImage>,
    pub catalog: Option<PlannedImage>,
}

#[derive(Clone)]
pub struct PlannedImage {
    pub role: Role,
    pub name: Reference,
    pub state: ImageState,
    pub tag_after_test: Option<Reference>,
    pub caveat: Option<Caveat>,
    /// What an operator's image was built from, where a build or a signature vouches for that.
    pub source: Option<Source>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Operator,
    Bundle,
    /// A bundle that a hub has already published.
    History,
    Catalog,
}

#[derive(Clone)]
pub enum ImageState {
    Built(Rc<Image>),
    /// With this digest.
    InRegistry(String),
    NotBuilt(Needs),
}

/// What a dry run was not allowed to do.
#[derive(Clone, Copy, strum::Display)]
pub enum Needs {
    #[strum(serialize = "not built: a dry run reads the base image only with --online")]
    Online,
    #[strum(serialize = "not built: a dry run runs a builder only with --build")]
    Build,
}

/// Why the real run may push another digest than a dry run shows.
#[derive(Clone, Copy, strum::Display)]
pub enum Caveat {
    #[strum(
        serialize = "the digest may change: the real run builds anew unless dist/images holds this build of the same source"
    )]
    BuiltByBuilder,
    #[strum(serialize = "the digest will change: pinning needs --online and the operator's image")]
    NotPinned,
}

impl ImagePlan {
    pub fn all(&self) -> impl Iterator<Item = &PlannedImage> {
        self.operator.iter().chain(&self.bundles).chain(&self.catalog)
    }
}

impl PlannedImage {
    pub fn new(role: Role, name: Reference, state: ImageState) -> Self {
        Self { role, name, state, tag_after_test: None, caveat: None, source: None }
    }

    pub fn digest(&self) -> Option<&str> {
        match &self.state {
            ImageState::Built(image) => Some(image.digest()),
            ImageState::InRegistry(digest) => Some(digest),
            ImageState::NotBuilt(_) => None,
        }
    }

    /// Anything else in the registry may be someone else's, and is never signed.
    pub fn is_known_as_own(&self) -> bool {
        self.built().is_some() || self.source.is_some()
    }

    pub fn by_digest(&self) -> Option<Reference> {
        Some(self.name.with_digest(self.digest()?))
    }

    pub fn built(&self) -> Option<&Image> {
        if let ImageState::Built(image) = &self.state { Some(image) } else { None }
    }
}

/// The start of a digest, for a tag.
pub fn short(digest: &str) -> &str {
    digest.split_once(':').and_then(|(_, hex)| hex.get(..16)).unwrap_or(digest)
}

pub(in crate::release) struct Planner<'a> {
    pub inputs: &'a Inputs,
    pub registries: &'a Registries,
    pub signer: Option<&'a Signer<'a>>,
    pub options: &'a Options,
}

impl Planner<'_> {
    /// The rendering with digests in place of tags, if it wants them and they can be known.
    pub async fn pinned(&self, rendering: &HubBundle, operator: Option<&PlannedImage>) -> Result<HubBundle> {
        if !rendering.wants_pins() {
            return Ok(rendering.clone());
        }
        if !self.options.reads_registries() || operator.is_some_and(|operator| operator.digest().is_none()) {
            progress::warn_once(
                "this dry run shows tags where the real run has digests; pinning needs --online and the operator's image",
            );
            return Ok(rendering.clone());
        }
        let own = rendering.config.operator_image().zip(operator.and_then(PlannedImage::digest));
        let pin = async |(text, image): (String, Reference)| {
            let pinned = match &own {
                // Its tag may not exist yet.
                Some((name, digest)) if *name == text => image.with_digest(digest),
                _ if image.digest.is_some() => image,
                _ => {
                    let found = self.registries.require(&image).await.with_context(|| format!("cannot pin {image}"))?;
                    image.with_digest(&found.descriptor.digest)
                }
            };
            anyhow::Ok((text, pinned))
        };
        let mut pins: Pins = try_join_all(rendering.images()?.into_iter().map(&pin)).await?.into_iter().collect();
        let mentioned = rendering.mentioned_images().into_iter().filter(|(text, _)| !pins.contains_key(text));
        // Text may only look like an image, so the check decides what comes of one that is not found.
        for pinned in join_all(mentioned.map(&pin)).await {
            match pinned {
                Ok((text, image)) => _ = pins.insert(text, image),
                Err(error) => progress::warn_once(format_args!("{error:#}")),
            }
        }
        HubBundle::render(&self.inputs.project, &self.inputs.sources, rendering.hub.clone(), Some(pins))
    }

    pub async fn images(&self, rendering: &HubBundle, operator: Option<PlannedImage>) -> Result<ImagePlan> {
        let mut plan = ImagePlan::default();
        if self.options.runs(Step::Push) {
            plan = self.bundles_and_catalog(rendering).await?;
        } else if self.options.runs(Step::Test) {
            // A test alone needs the catalog's digest only to tag one that was pushed before.
            plan.catalog = self.bundles_and_catalog(rendering).await.ok().and_then(|pushed| pushed.catalog);
        }
        Ok(ImagePlan { operator, ..plan })
    }

    /// The release's bundle and its catalog, which holds the package's history only if it has users of its own.
    async fn bundles_and_catalog(&self, rendering: &HubBundle) -> Result<ImagePlan> {
        let config = &rendering.config;
        let repository = config.bundle_repository()?;
        let catalogs = rendering.package.catalogs();
        let catalog = catalog_with(&catalogs, rendering.bundle.require_csv()?.name());
        let is_offered =
            |bundle: &Bundle| catalog.zip(bundle.csv()).is_some_and(|(catalog, csv)| catalog.offers(csv.name()));
        let mut members: Vec<&Bundle> = rendering.package.bundles.iter().collect();
        let is_wanted = |bundle: &Bundle| {
            config.images.catalog.keeps_history() && is_offered(bundle) && check::undecodable(bundle).is_empty()
        };
        members.retain(|bundle| bundle.is_next_release || is_wanted(bundle));
        let mut by_csv = BTreeMap::new();
        for bundle in std::mem::take(&mut members) {
            let name = bundle.require_csv()?.name();
            match rendering.package.published_image(name) {
                Some(image) if !bundle.is_next_release => _ = by_csv.insert(name, (bundle, image)),
                _ => members.push(bundle),
            }
        }
        let built: Vec<Image> = members.par_iter().map(|bundle| bundle_image(bundle)).collect::<Result<_>>()?;
        let caveat = rendering.bundle.awaits_pins.then_some(Caveat::NotPinned);
        let mut plan = ImagePlan::default();
        for (bundle, image) in members.into_iter().zip(built) {
            by_csv.insert(bundle.require_csv()?.name(), (bundle, repository.with_digest(image.digest())));
            let name = repository.with_tag(tag(rendering, &bundle.version().context("the bundle has no version")?));
            plan.bundles.push(if bundle.is_next_release {
                PlannedImage { caveat, ..PlannedImage::new(Role::Bundle, name, ImageState::Built(image.into())) }
            } else {
                PlannedImage::new(Role::History, name, ImageState::Built(image.into()))
            });
        }
        let Some(catalog) = catalog else { return Ok(plan) };
        let base = config.catalog_base()?;
        let state = if base.is_some() && !self.options.reads_registries() {
            ImageState::NotBuilt(Needs::Online)
        } else {
            let files =
                catalog_files(&config.package, &catalog.default_channel, &Vec::from_iter(&catalog.channels), &by_csv);
            ImageState::Built(catalog_image(files, base.as_ref().map(|base| (base, self.registries))).await?.into())
        };
        let name = config.catalog_repository()?.with_tag(tag(rendering, &config.version));
        // The tag to subscribe to, which moves with each tested release.
        let tag_after_test = Some(name.with_tag(rendering.hub_name().unwrap_or("latest")));
        plan.catalog = Some(PlannedImage { tag_after_test, caveat, ..PlannedImage::new(Role::Catalog, name, state) });
        Ok(plan)
    }
}

/// `v1.2.0-openshift`: each hub has its own rendering of a version.
fn tag(rendering: &HubBundle, version: &Version) -> String {
    let version = format!("v{version}").replace('+', "_");
    match rendering.hub_name() {
        Some(hub) => format!("{version}-{hub}"),
        None => version,
    }
}
