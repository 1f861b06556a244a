//! `relatedImages`, and digests in place of tags.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::manifest::Manifest;
use crate::bundle::Csv;
use crate::config::Config;
use crate::diagnostic::Problem;
use crate::names::slug;
use crate::reference::Reference;
use crate::yaml::Path;

/// Each image as the CSV names it, and the same by digest.
pub type Pins = BTreeMap<String, Reference>;

/// Lists the config's related images and, when pinning, every other image too. No entry is lost.
pub(super) fn apply(csv: &mut Manifest, pins: Option<&Pins>, config: &Config) -> Result<(), Problem> {
    let lists_variables = config.images.related_from_env == Some(true);
    if pins.is_none() && config.images.related.is_empty() && !lists_variables {
        return Ok(());
    }
    let current = csv.current()?;
    let view = Csv(current.root());
    let pinned =
        |image: &str| pins.and_then(|pins| pins.get(image)).map_or_else(|| image.to_owned(), Reference::to_string);
    let mut related: Vec<(String, String)> =
        config.images.related.iter().map(|(name, image)| (name.clone(), pinned(&config.expand(image)))).collect();
    if lists_variables {
        related.extend(
            view.related_variables().map(|(name, image)| (name.to_lowercase().replace('_', "-"), pinned(image.text()))),
        );
    }
    let to_pin: Vec<_> = if pins.is_some() { view.images().collect() } else { Vec::new() };
    for image in to_pin {
        if let Some(field) = image.path().entry(csv.value()) {
            *field = pinned(image.text()).into();
        }
        let name = image
            .text()
            .parse::<Reference>()
            .map_or_else(|_| slug(image.text()), |reference| reference.short_name().to_owned());
        related.push((name, pinned(image.text())));
    }
    let mut entries = csv.value()["spec"]["relatedImages"].as_array().cloned().unwrap_or_default();
    for (name, image) in related {
        if entries.iter().all(|entry| entry["image"] != image) {
            let mut names = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}")));
            let free = names.find(|name| entries.iter().all(|entry| entry["name"] != *name));
            entries.push(json!({"name": free, "image": image}));
        }
    }
    if !entries.is_empty() {
        csv.set(&Path::of(&["spec"]), "relatedImages", Value::Array(entries));
    }
    Ok(())
}
