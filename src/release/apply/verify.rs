//! Whether a hub's pipeline, and its users, will be able to pull each image.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use futures_util::future::try_join_all;

use super::keep_those;
use crate::bundle::Csv;
use crate::diagnostic::{Problem, listed};
use crate::image::{Denied, Platform, Registries};
use crate::reference::Reference;
use crate::release::Log;
use crate::release::plan::{HubBundle, HubPlan};
use crate::render::Pins;

/// Which of a bundle's images to ask for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    All,
    /// All but the operator's, where olmship builds it and so may not have pushed it yet.
    NotOwn,
}

enum Sighting {
    Public { digest: String },
    Missing,
    NeedsLogin,
    Lacks(Vec<Platform>),
}

/// By hub, the digest of each image. A hub for which `scope` gives none is passed over, and one with a fault drops out.
pub async fn hubs(
    hubs: &mut Vec<&HubPlan>,
    registries: &Registries,
    log: &mut Log,
    scope: impl Fn(&HubPlan) -> Option<Scope>,
) -> BTreeMap<String, Pins> {
    let (stranger, mut public) = (registries.anonymous(), BTreeMap::new());
    keep_those(hubs, log, async |hub| {
        if let Some(scope) = scope(hub) {
            public.insert(hub.name().to_owned(), public_images(&hub.rendering, &stranger, scope).await?);
        }
        Ok(())
    })
    .await;
    public
}

pub fn distinct(public: &BTreeMap<String, Pins>) -> usize {
    public.values().flatten().collect::<BTreeSet<_>>().len()
}

/// The platforms that the CSV's labels claim. OLM takes Linux for granted.
fn claimed_platforms(csv: Csv) -> Vec<Platform> {
    let claimed = |prefix: &str| {
        csv.0
            .at("metadata.labels")
            .entries()
            .filter(|(_, value)| value.text() == "supported")
            .filter_map(|(key, _)| key.strip_prefix(prefix))
            .collect::<Vec<_>>()
    };
    let systems =
        Some(claimed("operatorframework.io/os.")).filter(|systems| !systems.is_empty()).unwrap_or(vec!["linux"]);
    claimed("operatorframework.io/arch.")
        .into_iter()
        .flat_map(|architecture| systems.iter().map(move |system| Platform::named(&format!("{system}/{architecture}"))))
        .collect()
}

async fn public_images(rendering: &HubBundle, stranger: &Registries, scope: Scope) -> Result<Pins> {
    let config = &rendering.config;
    let mut images = rendering.images()?;
    images.retain(|_, image| !rendering.package.profile.registries_with_login.contains(&image.registry()));
    if scope == Scope::NotOwn
        && config.builds_operator()
        && let Some(own) = config.operator_image().and_then(|name| name.parse::<Reference>().ok())
    {
        images.retain(|_, image| !image.same_repository(&own));
    }
    let claimed = claimed_platforms(rendering.bundle.require_csv()?);
    let sightings = try_join_all(images.values().map(|image| look(image, &claimed, stranger))).await?;
    let (mut public, mut faults) = (Pins::new(), Vec::new());
    for ((text, image), sighting) in images.into_iter().zip(sightings) {
        match sighting {
            Sighting::Public { digest } => _ = public.insert(text, image.with_digest(&digest)),
            Sighting::Missing => faults.push(format!("{image} does not exist")),
            Sighting::NeedsLogin => faults.push(format!("{image} cannot be pulled without a login, or does not exist")),
            Sighting::Lacks(platforms) => {
                faults.push(format!("{image} lacks {}, which the CSV's labels claim", listed(platforms)))
            }
        }
    }
    if !faults.is_empty() {
        bail!(Problem::operator(faults.join("\n")).help(
            "the hubs install with no login of yours: make each repository public, and push each platform. \
             For a private hub, pass --skip verify"
        ));
    }
    Ok(public)
}

async fn look(image: &Reference, claimed: &[Platform], stranger: &Registries) -> Result<Sighting> {
    let found = match stranger.find(image).await {
        Ok(Some(found)) => found,
        Ok(None) => return Ok(Sighting::Missing),
        Err(error) if error.is::<Denied>() => return Ok(Sighting::NeedsLogin),
        Err(error) => return Err(error),
    };
    let mut lacking = claimed.to_vec();
    if !lacking.is_empty() {
        let offered = stranger.platforms(image, &found).await?;
        lacking.retain(|wanted| !offered.iter().any(|platform| platform.satisfies(wanted)));
    }
    Ok(if lacking.is_empty() { Sighting::Public { digest: found.descriptor.digest } } else { Sighting::Lacks(lacking) })
}
