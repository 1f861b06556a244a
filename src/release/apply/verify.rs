//! Whether a hub's pipeline, and its users, will be able to pull each image.

use anyhow::{Result, bail};
use futures_util::future::try_join_all;

use super::plan::Target;
use crate::bundle::Csv;
use crate::diagnostic::{Problem, listed};
use crate::image::{Denied, Platform, Registries};
use crate::reference::Reference;
use crate::render::Pins;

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

/// Returns each image's digest. Images for which `is_unpushed` holds are passed over.
pub(super) async fn public_images(
    target: &Target<'_>,
    registries: &Registries,
    is_unpushed: impl Fn(&Reference) -> bool,
) -> Result<Pins> {
    let (stranger, claimed) = (registries.anonymous(), claimed_platforms(target.bundle.require_csv()?));
    let images = target.images()?.into_iter().filter(|(_, image)| {
        let is_known_to_hub = target.package.profile.registries_with_login.contains(&image.registry());
        !is_unpushed(image) && !is_known_to_hub
    });
    let judge = async |(text, image): (String, Reference)| {
        let found = match stranger.find(&image).await {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(Err(format!("{image} does not exist"))),
            Err(error) if error.is::<Denied>() => {
                return Ok(Err(format!("{image} cannot be pulled without a login, or does not exist")));
            }
            Err(error) => return Err(error),
        };
        let offered = if claimed.is_empty() { Vec::new() } else { stranger.platforms(&image, &found).await? };
        let lacking: Vec<_> =
            claimed.iter().filter(|wanted| !offered.iter().any(|platform| platform.satisfies(wanted))).collect();
        Ok(if lacking.is_empty() {
            Ok((text, image.with_digest(&found.descriptor.digest)))
        } else {
            Err(format!("{image} lacks {}, which the CSV's labels claim", listed(lacking)))
        })
    };
    let results = try_join_all(images.map(judge)).await?;
    let faults: Vec<_> = results.iter().filter_map(|result| result.clone().err()).collect();
    if !faults.is_empty() {
        bail!(Problem::operator(faults.join("\n")).help("the hubs install with no login of yours: make each repository public, and push each platform. For a private hub, pass --skip verify"));
    }
    Ok(results.into_iter().flatten().collect())
}
