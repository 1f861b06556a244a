//! `relatedImages`, and digests in place of tags.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::manifest::Manifest;
use crate::bundle::{Csv, Object};
use crate::config::Config;
use crate::diagnostic::Problem;
use crate::names::slug;
use crate::reference::Reference;
use crate::yaml::Path;

/// Each image as the bundle names it, and the same by digest.
pub type Pins = BTreeMap<String, Reference>;

/// An entry of `relatedImages`, with the name that it would like.
struct Related {
    name: String,
    image: String,
}

/// Lists the config's related images and, when pinning, every other image too. No entry is lost.
pub(super) fn apply(
    csv: &mut Manifest,
    others: &mut [Manifest],
    pins: Option<&Pins>,
    config: &Config,
) -> Result<(), Problem> {
    let lists_variables = config.images.related_from_env == Some(true);
    if pins.is_none() && config.images.related.is_empty() && !lists_variables {
        return Ok(());
    }
    let current = csv.current()?;
    let view = Csv(current.root());
    let pinned =
        |image: &str| pins.and_then(|pins| pins.get(image)).map_or_else(|| image.to_owned(), Reference::to_string);
    let mut related = Vec::new();
    for (name, image) in &config.images.related {
        related.push(Related { name: name.clone(), image: pinned(&config.expand(image)) });
    }
    for (name, image) in view.related_variables().filter(|_| lists_variables) {
        related.push(Related { name: name.to_lowercase().replace('_', "-"), image: pinned(image.text()) });
    }
    let mut found = Vec::new();
    if let Some(pins) = pins {
        for image in view.images() {
            if let Some(field) = image.path().entry(csv.value()) {
                *field = pinned(image.text()).into();
            }
            let name = match image.text().parse::<Reference>() {
                Ok(reference) => reference.short_name().to_owned(),
                Err(_) => slug(image.text()),
            };
            found.push(Related { name, image: pinned(image.text()) });
        }
        found.extend(pin_mentions(csv, pins)?);
        for manifest in others {
            found.extend(pin_mentions(manifest, pins)?);
        }
    }
    let taken: Vec<_> = view.image_names().map(|(name, image)| Related { name, image: pinned(image.text()) }).collect();
    list(csv, related, &[]);
    list(csv, found, &taken);
    Ok(())
}

fn pin_mentions(manifest: &mut Manifest, pins: &Pins) -> Result<Vec<Related>, Problem> {
    let current = manifest.current()?;
    let mut related = Vec::new();
    // From the end, so that the offsets before stay true.
    for mention in Object(current.root()).mentions().iter().rev().filter(|mention| mention.can_be_pinned()) {
        let Some(pinned) = pins.get(mention.text) else { continue };
        let image = pinned.to_string();
        if image != mention.text
            && let Some(Value::String(text)) = mention.node.path().entry(manifest.value())
        {
            text.replace_range(mention.offset..mention.offset + mention.text.len(), &image);
        }
        related.push(Related { name: pinned.short_name().to_owned(), image });
    }
    related.reverse();
    Ok(related)
}

/// The certified hub refuses a name that stands for another image in `taken`.
fn list(csv: &mut Manifest, related: Vec<Related>, taken: &[Related]) {
    let mut entries = csv.value()["spec"]["relatedImages"].as_array().cloned().unwrap_or_default();
    for Related { name, image } in related {
        if entries.iter().all(|entry| entry["image"] != image) {
            let mut names = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}")));
            let is_taken = |name: &str| taken.iter().any(|other| other.name == name && other.image != image);
            let free = names.find(|name| !is_taken(name) && entries.iter().all(|entry| entry["name"] != *name));
            entries.push(json!({"name": free, "image": image}));
        }
    }
    if !entries.is_empty() {
        csv.set(&Path::of(&["spec"]), "relatedImages", Value::Array(entries));
    }
}
