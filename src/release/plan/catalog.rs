//! Planning the project's catalog image, and deciding whether to move the tag that clusters subscribe to.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use olmship_base::progress;
use olmship_olm::bundle::Bundle;
use olmship_olm::graph::{Catalog, Channel, Entry};
use olmship_olm::reference::Reference;
use olmship_remote::image::{CatalogObjects, NewerHead, catalog_files, catalog_image};

use super::images::{Planner, tag};
use super::{DigestCaveat, HubBundle, ImageState, MissingFlag, PlannedImage, Role};

impl Planner<'_> {
    /// Plans one hub's catalog image. `bundles` maps each CSV name to its bundle and its bundle image.
    pub(super) async fn catalog(
        &self,
        rendering: &HubBundle,
        catalog: &Catalog<'_>,
        bundles: &BTreeMap<&str, (&Bundle, Reference)>,
    ) -> Result<PlannedImage> {
        let config = &rendering.config;
        let mut name = config.catalog_repository()?.with_tag(tag(rendering, &config.version));
        let subscribed = name.with_tag(rendering.hub_name().unwrap_or("latest"));
        let mut channels = catalog.channels.clone();
        if config.images.catalog.keeps_history() {
            channels = channels
                .iter()
                .map(|channel| without_missing_bundles(channel, |name| bundles.contains_key(name)))
                .collect();
        }
        let files =
            catalog_files(&config.package, &catalog.default_channel, &channels.iter().collect::<Vec<_>>(), bundles);
        let mut objects = CatalogObjects::of_files(&files, &config.package)?;
        let moves = self.continue_catalog(&subscribed, rendering, &mut objects).await;
        let moves = moves.with_context(|| format!("cannot read the catalog {subscribed}"))?;

        let base = config.catalog_base()?;
        let state = if base.is_some() && !self.options.reads_registries() {
            ImageState::NotBuilt(MissingFlag::Online)
        } else {
            let base = base.as_ref().map(|base| (base, self.registries));
            let image = catalog_image(objects.into_files(&config.package), base).await?;
            // A catalog also changes with its base image and with the hub's other versions, so a change is no error.
            name = self.unmoved_name(&name, &image).await?;
            ImageState::Built(image.into())
        };
        Ok(PlannedImage {
            tag_after_test: moves.then_some(subscribed),
            caveat: rendering.bundle.awaits_pins.then_some(DigestCaveat::NotPinned),
            ..PlannedImage::new(Role::Catalog, name, state)
        })
    }

    /// Adjusts the new catalog in `objects` so that clusters subscribed to `tag` can upgrade from the catalog now under
    /// that tag. Returns false if that is impossible, in which case the tag must not move.
    async fn continue_catalog(
        &self,
        tag: &Reference,
        rendering: &HubBundle,
        objects: &mut CatalogObjects,
    ) -> Result<bool> {
        let package = &rendering.config.package;
        let Some(found) = self.find_own(tag).await? else { return Ok(true) };
        let Some(current) = CatalogObjects::pull(tag, found, package, self.registries).await? else {
            progress::alert(format_args!(
                "{tag} is not a catalog of {package} that olmship built, so the tag is not moved; delete the tag to let releases update it"
            ));
            return Ok(false);
        };
        let withdrawn: Vec<_> = rendering.package.withdrawn().collect();
        match objects.succeed(&current, rendering.bundle.require_csv()?.name(), &withdrawn) {
            Ok(()) => Ok(true),
            Err(NewerHead { channel, version }) => {
                progress::status(
                    "Keeping",
                    format_args!("{tag}, which offers the newer {version} in channel `{channel}`"),
                );
                Ok(false)
            }
        }
    }
}

/// Returns the channel without the entries whose bundles are missing from the hub's folders. An entry that replaced a
/// missing entry skips it instead, and replaces the next older entry that has a bundle.
fn without_missing_bundles<'a>(channel: &Channel<'a>, has_bundle: impl Fn(&str) -> bool) -> Channel<'a> {
    let bridge = |entry: &Entry<'a>| {
        let mut entry = entry.clone();
        // The loop is bounded because a `replaces` chain may contain a cycle.
        for _ in &channel.entries {
            let lacking = entry.replaces.filter(|name| !has_bundle(name)).and_then(|name| channel.position(name));
            let Some(lacking) = lacking.map(|position| &channel.entries[position]) else { break };
            entry.skips.push(lacking.name);
            entry.skips.extend(&lacking.skips);
            entry.replaces = lacking.replaces;
        }
        entry
    };
    Channel::new(&channel.name, channel.entries.iter().filter(|entry| has_bundle(entry.name)).map(bridge).collect())
}
