//! Signing what a run has pushed, and confirming the signatures before a pull request names an image.

use anyhow::{Context, Result, bail};
use futures_util::future::{try_join, try_join_all};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::provenance::provenance;
use crate::config::Project;
use crate::diagnostic::Problem;
use crate::image::{Registries, Signer};
use crate::progress;
use crate::reference::Reference;
use crate::release::plan::{HubPlan, PlannedImage, Role};

const PARALLEL_SIGNATURES: usize = 4;

/// Signs only what was built here: anything else in the registry may be someone else's. Gives the names signed now.
pub async fn sign_hub(project: &Project, hub: &HubPlan, signer: &Signer<'_>) -> Result<Vec<Reference>> {
    let sign = async |planned: &PlannedImage| {
        let Some(image) = planned.built() else { return Ok(None) };
        let statement = provenance(project, hub, planned);
        let mut is_new = false;
        // A node verifies its own platform's image, not the index.
        for part in image.children.iter().chain([image]) {
            let signed = signer.sign(&planned.name.with_digest(part.digest()), &statement).await;
            is_new |= signed.with_context(|| format!("cannot sign {}", planned.name))?;
        }
        if is_new {
            progress::status("Signed", &planned.name);
        }
        anyhow::Ok(is_new.then(|| planned.name.clone()))
    };
    let signed: Vec<_> = stream::iter(hub.images.all()).map(sign).buffered(PARALLEL_SIGNATURES).try_collect().await?;
    Ok(signed.into_iter().flatten().collect())
}

/// The images that must be signed, each by the digest that its name has now: a tag may have moved since the push.
pub async fn own_images(hub: &HubPlan, pushed: bool, registries: &Registries) -> Result<Vec<Reference>> {
    let config = &hub.rendering.config;
    let mut names = Vec::new();
    if let Some(own) = config.operator_image().filter(|_| config.builds_operator()) {
        match hub.rendering.pins.as_ref().and_then(|pins| pins.get(&own)) {
            Some(pinned) => names.push(pinned.clone()),
            None => names.push(own.parse().map_err(Problem::input)?),
        }
    }
    if pushed {
        let own = hub.images.bundles.iter().chain(&hub.images.catalog).filter(|image| image.role != Role::History);
        names.extend(own.map(|image| image.name.clone()));
    }
    let resolve =
        async |name: &Reference| anyhow::Ok(name.with_digest(&registries.require(name).await?.descriptor.digest));
    try_join_all(names.iter().map(resolve)).await
}

pub async fn require_signed(image: &Reference, signer: &Signer<'_>) -> Result<()> {
    let lacking = match try_join(signer.is_signed(image), signer.has_provenance(image)).await? {
        (true, true) => return Ok(()),
        (true, false) => "provenance",
        (false, _) => "signature",
    };
    let problem = Problem::operator(format!("{image} has no {lacking} by `images.sign`"));
    bail!(
        problem.help(
            "olmship signs only what it builds, with `push`; if that has run, someone else has changed the image"
        )
    )
}
