//! Planning the images of a release: their names, their digests, and the tags that are set only after the test.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use olmship_base::diagnostic::Problem;
use olmship_base::progress;
use olmship_olm::bundle::Bundle;
use olmship_olm::graph::Catalog;
use olmship_olm::hub::Package;
use olmship_olm::reference::Reference;
use olmship_olm::version::Version;
use olmship_remote::image::{Denied, Found, Image, Registries, Signer, Source, bundle_image};
use rayon::prelude::*;
use serde::Serialize;

use super::HubBundle;
use super::scenarios::catalog_offering;
use crate::release::load::{Inputs, Publication};
use crate::release::{Options, PublishProgress, Step};

const PARALLEL_LOOKUPS: usize = 8;

/// One hub's images, in push order.
#[derive(Default)]
pub struct ImagePlan {
    /// The operator image and the images of `images.own`. Several hubs may share an image. An image is not listed if
    /// another pipeline builds it, or if this run does not need its digest.
    pub own: Vec<PlannedImage>,
    pub bundles: Vec<PlannedImage>,
    pub catalog: Option<PlannedImage>,
}

#[derive(Clone)]
pub struct PlannedImage {
    pub role: Role,
    pub name: Reference,
    pub state: ImageState,
    /// A tag that is moved to this image only after the test has passed.
    pub tag_after_test: Option<Reference>,
    pub caveat: Option<DigestCaveat>,
    /// The source files of a project image. Set only if this run built the image, or confirmed that it was built from
    /// them.
    pub source: Option<Source>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Operator,
    /// An image listed in `images.own`.
    Own,
    Bundle,
    /// A bundle that a hub has already published.
    History,
    Catalog,
}

impl Role {
    /// Whether this is an image that runs on the cluster as part of the operator, as opposed to a bundle or catalog
    /// image.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Operator | Self::Own)
    }
}

#[derive(Clone)]
pub enum ImageState {
    Built(Rc<Image>),
    /// The image is already in the registry, with this digest.
    InRegistry(String),
    NotBuilt(MissingFlag),
}

/// The flag that a dry run would have needed to build an image.
#[derive(Clone, Copy, strum::Display)]
pub enum MissingFlag {
    #[strum(serialize = "not built: a dry run reads the base image only with --online")]
    Online,
    #[strum(serialize = "not built: a dry run runs a builder only with --build")]
    Build,
}

/// Why the real run may push a different digest than the dry run shows.
#[derive(Clone, Copy, strum::Display)]
pub enum DigestCaveat {
    #[strum(
        serialize = "the digest may change: the real run rebuilds the image unless this build is still in dist/images and the source is unchanged"
    )]
    BuiltByBuilder,
    #[strum(serialize = "the digest will change: pinning needs --online and the operator's image")]
    NotPinned,
}

impl ImagePlan {
    pub fn all(&self) -> impl Iterator<Item = &PlannedImage> {
        self.own.iter().chain(&self.bundles).chain(&self.catalog)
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

    /// Whether olmship is known to have built this image. If not, the image may be someone else's, and is never signed.
    pub fn is_known_as_own(&self) -> bool {
        self.built().is_some() || self.source.is_some()
    }

    /// Returns the name that the bundle uses for this image, even if that tag is set only after the test.
    pub fn version_name(&self) -> &Reference {
        self.tag_after_test.as_ref().filter(|_| self.role.is_own()).unwrap_or(&self.name)
    }

    pub fn by_digest(&self) -> Option<Reference> {
        Some(self.name.with_digest(self.digest()?))
    }

    pub fn built(&self) -> Option<&Image> {
        if let ImageState::Built(image) = &self.state { Some(image) } else { None }
    }
}

/// Returns the CSV's images and those of `images.own`, keyed by their exact text. The operator may run an image of
/// `images.own` that the CSV never mentions.
pub fn needed_images(rendering: &HubBundle) -> Result<IndexMap<String, Reference>, Problem> {
    let mut images = rendering.images()?;
    for own in rendering.config.own_images().into_iter().filter(|own| !own.is_operator()) {
        images.insert(own.name.clone(), own.reference()?);
    }
    Ok(images)
}

/// Returns the first 16 hex digits of a digest, for use in a tag.
pub fn short_digest(digest: &str) -> &str {
    digest.split_once(':').and_then(|(_, hex)| hex.get(..16)).unwrap_or(digest)
}

fn with_digest_suffix(name: &Reference, image: &Image) -> Reference {
    name.with_tag(format!("{}-{}", name.selector(), short_digest(image.digest())))
}

pub(in crate::release) struct Planner<'a> {
    pub inputs: &'a Inputs,
    pub registries: &'a Registries,
    pub signer: Option<&'a Signer<'a>>,
    pub options: &'a Options,
}

impl Planner<'_> {
    pub async fn images(&self, rendering: &HubBundle, own: Vec<PlannedImage>) -> Result<ImagePlan> {
        let mut plan = ImagePlan::default();
        if self.options.runs(Step::Push) {
            plan = self.bundles_and_catalog(rendering).await?;
        } else if self.options.runs(Step::Test) && self.options.is_full_release() {
            // With `--skip push`, only an already pushed catalog matters, because it gets its tag after the test.
            plan.catalog = self.pushed_catalog(rendering).await?;
        }
        Ok(ImagePlan { own, ..plan })
    }

    /// Returns the release's catalog image if an earlier `olmship push` has pushed exactly that image.
    async fn pushed_catalog(&self, rendering: &HubBundle) -> Result<Option<PlannedImage>> {
        let Ok(repository) = rendering.config.catalog_repository() else { return Ok(None) };
        if !self.options.reads_registries() {
            return Ok(None);
        }
        let name = repository.with_tag(tag(rendering, &rendering.config.version));
        let pushed = match self.registries.find(&name).await {
            Ok(found) => found.map(|found| found.descriptor.digest),
            // With `--registry`, the test must work without access to the project's repositories.
            Err(error) if self.options.test.registry.is_some() => {
                progress::warn_once(format_args!(
                    "this test will not update any tag in {}: {error:#}",
                    repository.name
                ));
                None
            }
            // Many registries answer "denied" instead of "not found" for a repository that does not exist yet.
            Err(error) if error.is::<Denied>() => None,
            Err(error) => return Err(error),
        };
        let Some(pushed) = pushed else { return Ok(None) };
        let Some(catalog) = self.bundles_and_catalog(rendering).await?.catalog else { return Ok(None) };
        let is_pushed = if catalog.name == name {
            catalog.digest() == Some(&pushed)
        } else {
            self.registries.find(&catalog.name).await?.is_some()
        };
        Ok(is_pushed.then_some(catalog))
    }

    /// Looks up an image in one of the project's repositories. Returns None if it does not exist, and always in a dry
    /// run without `--online`.
    pub(super) async fn find_own(&self, name: &Reference) -> Result<Option<Found>> {
        let pushes = self.options.runs(Step::Push);
        match self.options.dry_run {
            None if pushes => self.registries.find_own(name).await,
            Some(allowed) if !allowed.online => Ok(None),
            _ => match self.registries.find(name).await {
                // A dry run must work without a login. The version is unpublished, so the real run may overwrite the
                // tag whatever it points to.
                Err(error)
                    if error.is::<Denied>()
                        && pushes
                        && matches!(self.inputs.publication, Publication::Unpublished | Publication::Unrecorded) =>
                {
                    progress::warn(format_args!("cannot tell whether {name} is pushed: {error:#}"));
                    Ok(None)
                }
                found => found.with_context(|| format!("cannot tell whether {name} is pushed")),
            },
        }
    }

    /// Chooses the tag for the image of a published bundle. An existing tag never moves, because older catalogs need
    /// its image. If the bundle has changed, for example after an edit in the hub, the tag gets a digest suffix.
    async fn published_bundle_name(&self, name: Reference, image: &Image) -> Result<Reference> {
        Ok(if self.has_other_image(&name, image).await? { with_digest_suffix(&name, image) } else { name })
    }

    /// Chooses the tag for the release's own bundle or catalog image. Once the chart or the forge's release is out, the
    /// version's tag never moves, and another image gets a tag with a digest suffix.
    pub(super) async fn unmoved_name(&self, name: &Reference, image: &Image) -> Result<Reference> {
        let project = &self.inputs.project;
        if project.config.publish.is_empty() || !self.has_other_image(name, image).await? {
            return Ok(name.clone());
        }
        let unknown = || format!("{name} is outdated, and olmship cannot tell whether its version is published");
        let is_published = PublishProgress::of(project).await.with_context(unknown)?.has_begun;
        Ok(if is_published { with_digest_suffix(name, image) } else { name.clone() })
    }

    /// Like [`Self::unmoved_name`], but fails if the bundle has changed, unless the user releases it to the hubs alone.
    /// A hub's reviewer may ask for such a change.
    async fn new_bundle_name(&self, name: &Reference, image: &Image) -> Result<Reference> {
        let chosen = self.unmoved_name(name, image).await?;
        let needs_consent = self.options.runs(Step::Push) && !self.options.skipped.contains(&Step::Publish);
        if chosen != *name && needs_consent && self.find_own(&chosen).await?.is_none() {
            let version = &self.inputs.project.config.version;
            bail!(Problem::operator(format!("{version} is published, and the bundle of {name} has changed since")).help(
                "bump the version. To change only a hub's pull request, run `olmship release --skip publish`, which gives the changed images tags of their own"
            ));
        }
        Ok(chosen)
    }

    async fn has_other_image(&self, name: &Reference, image: &Image) -> Result<bool> {
        let existing = if self.options.dry_run.is_none() && self.options.runs(Step::Push) {
            self.registries.own_digest(name).await?
        } else {
            self.find_own(name).await?.map(|found| found.descriptor.digest)
        };
        Ok(existing.is_some_and(|digest| digest != image.digest()))
    }

    /// Plans the images of the new bundle, of the published bundles, and of the catalog that contains them.
    async fn bundles_and_catalog(&self, rendering: &HubBundle) -> Result<ImagePlan> {
        let config = &rendering.config;
        let repository = config.bundle_repository()?;
        let catalogs = rendering.package.catalogs();
        let catalog = catalog_offering(&catalogs, rendering.bundle.require_csv()?.name());
        let mut by_csv = BTreeMap::new();
        let mut members = Vec::new();
        for bundle in catalog_bundles(&rendering.package, catalog, config.images.catalog.keeps_history()) {
            let name = bundle.require_csv()?.name();
            match rendering.package.published_image(name) {
                Some(image) if !bundle.is_next_release => {
                    by_csv.insert(name, (bundle, image));
                }
                _ => members.push(bundle),
            }
        }
        let built: Vec<Image> = members.par_iter().map(|bundle| bundle_image(bundle)).collect::<Result<_>>()?;
        let is_published =
            rendering.hub.as_ref().is_some_and(|state| state.snapshot.package.has_published(&config.version));
        let plan_bundle = async |(bundle, image): (&&Bundle, Image)| {
            let mut name = repository.with_tag(tag(rendering, &bundle.version().context("the bundle has no version")?));
            if is_published || !bundle.is_next_release {
                name = self.published_bundle_name(name, &image).await?;
            } else if !bundle.awaits_pins {
                name = self.new_bundle_name(&name, &image).await?;
            }
            let role = if bundle.is_next_release { Role::Bundle } else { Role::History };
            let caveat = (bundle.is_next_release && bundle.awaits_pins).then_some(DigestCaveat::NotPinned);
            anyhow::Ok(PlannedImage { caveat, ..PlannedImage::new(role, name, ImageState::Built(image.into())) })
        };
        for (bundle, image) in members.iter().zip(&built) {
            by_csv.insert(bundle.require_csv()?.name(), (*bundle, repository.with_digest(image.digest())));
        }
        let bundles = stream::iter(members.iter().zip(built)).map(plan_bundle).buffered(PARALLEL_LOOKUPS);
        let mut plan = ImagePlan { bundles: bundles.try_collect().await?, ..ImagePlan::default() };
        if let Some(catalog) = catalog {
            plan.catalog = Some(self.catalog(rendering, catalog, &by_csv).await?);
        }
        Ok(plan)
    }
}

/// Returns the bundles for the catalog image: the new bundle and, with `keeps_history`, each published bundle that
/// `catalog` offers and OLM can decode.
fn catalog_bundles<'a>(package: &'a Package, catalog: Option<&Catalog>, keeps_history: bool) -> Vec<&'a Bundle> {
    let is_offered =
        |bundle: &Bundle| catalog.zip(bundle.csv()).is_some_and(|(catalog, csv)| catalog.offers(csv.name()));
    let is_history =
        |bundle: &Bundle| keeps_history && is_offered(bundle) && olmship_check::undecodable(bundle).is_empty();
    package.bundles.iter().filter(|bundle| bundle.is_next_release || is_history(bundle)).collect()
}

/// Returns the tag of a bundle or catalog image, such as `v1.2.0-openshift`. The tag includes the hub's name, because
/// each hub gets a different bundle for the same version.
pub(super) fn tag(rendering: &HubBundle, version: &Version) -> String {
    let version = format!("v{version}").replace('+', "_");
    match rendering.hub_name() {
        Some(hub) => format!("{version}-{hub}"),
        None => version,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::release::fixtures::{bundle, package, versions};

    #[test]
    fn the_catalog_image_has_the_release_and_optionally_the_decodable_history() {
        let mut release = bundle("1.2.0", json!({"replaces": "gear.v1.1.0"}));
        release.is_next_release = true;
        let undecodable = bundle("1.0.0", json!({"keywords": "not a list"}));
        let package = package(vec![undecodable, bundle("1.1.0", json!({"replaces": "gear.v1.0.0"})), release]);
        let catalogs = package.catalogs();
        let catalog = catalog_offering(&catalogs, "gear.v1.2.0");
        assert_eq!(versions(catalog_bundles(&package, catalog, true)), ["1.1.0", "1.2.0"]);
        assert_eq!(versions(catalog_bundles(&package, catalog, false)), ["1.2.0"]);
    }
}
