//! The verify step: confirming that a hub's pipeline and its users can pull each image, and that signatures are in
//! place.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use olmship_base::diagnostic::{Problem, listed};
use olmship_olm::container::{ImageAvailability, Platform};
use olmship_olm::profile::HubProfile;
use olmship_project::config::{Config, OwnImage};
use olmship_project::render::Pins;
use olmship_remote::image::{Registries, lacking, needed_platforms};

use super::{Access, retain_successful, sign};
use crate::release::plan::{HubBundle, HubPlan, needed_images};
use crate::release::summary::{SkipReason, Summary};
use crate::release::{Failures, Options, Results, RunningStep, Step, StepResult};

const OFFERED: &str = "on which OLM offers the operator";

/// Which of a bundle's images to verify.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    All,
    /// Only the images that olmship does not build. The images that it builds may not be pushed yet.
    NotOwn,
}

/// Runs the verify step. Images must be public only for the hubs that will get a pull request.
pub async fn run(
    hubs: &mut Vec<&HubPlan>,
    access: &Access<'_>,
    options: &Options,
    results: &mut Results,
) -> StepResult {
    let mut step = RunningStep::start(Step::Verify);
    let scope = |hub: &HubPlan| access.forge(hub).map(|_| Scope::All);
    results.public = require_public(hubs, access.pusher.registries, &mut step.failures, scope).await;
    let signed = signatures(hubs, access, options, &mut step.failures).await;
    step.finish(match count_images(&results.public) {
        0 if signed == 0 && options.only_publishes() => Summary::Skipped(SkipReason::NotSigned),
        0 if signed == 0 => Summary::Skipped(SkipReason::NothingToSubmit),
        images => Summary::Public { images, signed, excludes_operator: false },
    })
}

/// Looks up each hub's images without a login, and returns their digests by hub name. A hub is not verified if `scope`
/// returns None for it. A hub with an unavailable image is removed from `hubs`.
pub async fn require_public(
    hubs: &mut Vec<&HubPlan>,
    registries: &Registries,
    failures: &mut Failures,
    scope: impl Fn(&HubPlan) -> Option<Scope>,
) -> BTreeMap<String, Pins> {
    let anonymous = registries.anonymous();
    let mut public = BTreeMap::new();
    retain_successful(hubs, failures, async |hub| {
        if let Some(scope) = scope(hub) {
            let images = public_digests(&hub.rendering, &anonymous, scope).await?;
            require_unmoved(hub, &images)?;
            public.insert(hub.name().to_owned(), images);
        }
        Ok(())
    })
    .await;
    public
}

/// Fails if a tag no longer points to the image that this run built or tested.
fn require_unmoved(hub: &HubPlan, public: &Pins) -> Result<(), Problem> {
    for (name, expected) in &hub.digests {
        if let Some(now) = public.get(&name.to_string()).filter(|now| now.digest != expected.digest) {
            let message =
                format!("{name} was moved during this run, from {} to {}", expected.selector(), now.selector());
            return Err(
                Problem::outside(message).help("make sure that nothing else pushes this tag, and run this again")
            );
        }
    }
    Ok(())
}

/// Verifies the signature and provenance of the project's images, and returns the number of verified images. A hub with
/// an image that lacks either is removed from `hubs`.
async fn signatures(
    hubs: &mut Vec<&HubPlan>,
    access: &Access<'_>,
    options: &Options,
    failures: &mut Failures,
) -> usize {
    let Some(signer) = &access.signer else { return 0 };
    let mut verified = BTreeSet::new();
    retain_successful(hubs, failures, async |hub| {
        // The hub has already merged this version, so a missing signature can no longer stop its release.
        if hub.rendering.published().is_some() && !options.only_publishes() {
            return Ok(());
        }
        let mut images = sign::own_images(hub, options.runs(Step::Push))?;
        images.retain(|image| !verified.contains(image));
        let version = &hub.rendering.config.version;
        let registries = access.pusher.registries;
        try_join_all(images.iter().map(|image| sign::require_signed(image, version, signer, registries))).await?;
        verified.extend(images);
        Ok(())
    })
    .await;
    verified.len()
}

/// Fails if olmship is about to push an image to a private repository, from which the hub could not pull it.
pub async fn require_public_repositories(config: &Config, hub: &HubProfile, registries: &Registries) -> Result<()> {
    for own in config.own_images().into_iter().filter(|own| own.is_built) {
        let image = own.reference()?;
        if !hub.registries_with_login.contains(&image.registry()) && registries.is_private(&image).await? {
            bail!(
                Problem::operator(format!("{} is private, but the hubs pull images without a login", image.name))
                    .help("make the repository public. For a private hub, pass --skip verify")
            );
        }
    }
    Ok(())
}

/// Counts the distinct images across all hubs.
pub fn count_images(public: &BTreeMap<String, Pins>) -> usize {
    public.values().flatten().collect::<BTreeSet<_>>().len()
}

/// Fails if the config does not build the image `own` for every `needed` platform.
fn require_built_for(needed: &[Platform], own: &OwnImage) -> Result<(), Problem> {
    let lacking = lacking(needed, &Platform::all_or_default(&own.settings.platforms));
    if lacking.is_empty() {
        return Ok(());
    }
    let subject = if own.is_operator() { "the operator's image" } else { &own.name };
    Err(Problem::operator(format!("{subject} would lack {}, {OFFERED}", listed(lacking))).help(format!(
        "add the platform to {}.platforms, or change the CSV's `operatorframework.io/arch.` labels",
        own.setting()
    )))
}

async fn public_digests(rendering: &HubBundle, anonymous: &Registries, scope: Scope) -> Result<Pins> {
    let mut images = needed_images(rendering)?;
    images.retain(|_, image| !rendering.package.profile.registries_with_login.contains(&image.registry()));
    let csv = rendering.bundle.require_csv()?;
    for own in rendering.config.own_images().iter().filter(|own| own.is_built && scope == Scope::NotOwn) {
        let repository = own.reference()?;
        for (text, _) in images.iter().filter(|(_, image)| image.same_repository(&repository)) {
            require_built_for(&needed_platforms(csv, text), own)?;
        }
        images.retain(|_, image| !image.same_repository(&repository));
    }
    let availabilities =
        try_join_all(images.iter().map(|(text, image)| anonymous.look(image, needed_platforms(csv, text)))).await?;
    let mut public = Pins::new();
    let mut faults = Vec::new();
    for ((text, image), availability) in images.into_iter().zip(availabilities) {
        match availability {
            ImageAvailability::Pullable { digest } => {
                public.insert(text, image.with_digest(&digest));
            }
            ImageAvailability::Missing => faults.push(format!("{image} does not exist")),
            ImageAvailability::NeedsLogin => {
                faults.push(format!("{image} cannot be pulled without a login, or does not exist"))
            }
            ImageAvailability::Lacks(platforms) => {
                faults.push(format!("{image} lacks {}, {OFFERED}", listed(platforms)))
            }
        }
    }
    if !faults.is_empty() {
        bail!(Problem::operator(faults.join("\n")).help(
            "the hubs pull images without a login: make each repository public, and push the image for each platform. \
             For a private hub, pass --skip verify"
        ));
    }
    Ok(public)
}
