//! OCI layouts: images as files in a folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;
use tempfile::TempDir;

use super::oci::{Blob, Content, Descriptor, Draft, INDEX, Image, Manifest};
use super::registry::Registries;
use crate::files::{self, FileSet};
use crate::reference::Reference;

/// The files of a layout, by their paths in it.
pub struct Layout {
    pub small: FileSet,
    /// Layers that are on disk.
    pub large: BTreeMap<String, PathBuf>,
    _downloads: Option<TempDir>,
}

/// A layout of these images. A base image's layers come from the `earlier` layout, or else from its registry.
pub async fn layout(images: &[(&Reference, &Image)], earlier: &Path, registries: &Registries) -> Result<Layout> {
    let named = |(name, image): &(&Reference, &Image)| Descriptor {
        annotations: [("org.opencontainers.image.ref.name".to_owned(), name.to_string())].into(),
        platform: None,
        ..image.descriptor.clone()
    };
    let index =
        json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": images.iter().map(named).collect::<Vec<_>>()});
    let mut small = FileSet::from([
        ("oci-layout".to_owned(), br#"{"imageLayoutVersion":"1.0.0"}"#.to_vec()),
        ("index.json".to_owned(), format!("{index:#}\n").into()),
    ]);
    let (mut large, mut downloads) = (BTreeMap::new(), None);
    for image in images.iter().flat_map(|(_, image)| image.children.iter().chain([*image])) {
        small.insert(image.descriptor.layout_path(), image.manifest.to_vec());
        for Blob { descriptor, content } in &image.blobs {
            match content {
                Content::Bytes(bytes) => _ = small.insert(descriptor.layout_path(), bytes.to_vec()),
                Content::File { path, .. } => _ = large.insert(descriptor.layout_path(), path.clone()),
                Content::Remote(_) if large.contains_key(&descriptor.layout_path()) => {}
                Content::Remote(source) => {
                    let mut path = earlier.join(descriptor.layout_path());
                    if !path.is_file() {
                        let folder = match &downloads {
                            Some(folder) => folder,
                            None => &*downloads.insert(files::scratch_folder()?),
                        };
                        path = folder.path().join(large.len().to_string());
                        registries.download(source, descriptor, &path).await?;
                    }
                    large.insert(descriptor.layout_path(), path);
                }
            }
        }
    }
    Ok(Layout { small, large, _downloads: downloads })
}

/// The one image that a builder wrote into `folder`.
pub(super) fn read_layout(folder: TempDir) -> Result<Draft> {
    let folder = Arc::new(folder);
    let read = |name: &str| fs::read(folder.path().join(name));
    let index: Manifest = serde_json::from_slice(&read("index.json")?)?;
    let manifest: Manifest =
        serde_json::from_slice(&read(&index.manifests.first().context("the builder wrote no image")?.layout_path())?)?;
    let blob = |descriptor: Descriptor| Blob {
        content: Content::File { path: folder.path().join(descriptor.layout_path()), _folder: Arc::clone(&folder) },
        descriptor,
    };
    Draft::from_parts(
        &read(&manifest.config.context("the builder's image has no config")?.layout_path())?,
        manifest.layers.into_iter().map(blob).collect(),
    )
}
