//! Types for the OCI image format. Maps are sorted, so that the same input gives the same digest.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use olmship_olm::container::Platform;
use olmship_olm::reference::Reference;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
pub const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
pub const DOCKER_MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";
pub const DOCKER_INDEX: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
pub const ZSTD_LAYER: &str = "application/vnd.oci.image.layer.v1.tar+zstd";
const DOCKER_LAYER: &str = "application/vnd.docker.image.rootfs.diff.tar.gzip";

pub type Annotations = BTreeMap<String, String>;

pub fn finish_digest(hasher: Sha256) -> String {
    hasher.finalize().iter().fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}"))
}

pub fn digest(bytes: &[u8]) -> String {
    finish_digest(Sha256::new_with_prefix(bytes))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    #[serde(deserialize_with = "checked_digest")]
    pub digest: String,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: Annotations,
}

/// Deserialises a digest and validates it, because digests from registries end up in file paths and URLs.
fn checked_digest<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Some(String::deserialize(deserializer)?)
        .filter(|text| olmship_olm::reference::is_digest(text))
        .ok_or_else(|| serde::de::Error::custom("not a digest"))
}

impl Descriptor {
    pub fn new(media_type: &str, digest: String, size: u64) -> Self {
        Self { media_type: media_type.to_owned(), digest, size, platform: None, annotations: Annotations::new() }
    }

    /// Returns the blob's path inside an OCI layout.
    pub fn layout_path(&self) -> String {
        format!("blobs/{}", self.digest.replace(':', "/"))
    }
}

/// A manifest or an index, in OCI's or Docker's format.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub config: Option<Descriptor>,
    pub layers: Vec<Descriptor>,
    pub manifests: Vec<Descriptor>,
    pub annotations: Annotations,
}

#[derive(Clone, Debug)]
pub enum Content {
    Bytes(Bytes),
    File {
        path: PathBuf,
        /// Keeps the file's temporary folder from being deleted while the blob exists.
        _folder: Option<Arc<TempDir>>,
    },
    /// A layer that has not been downloaded from this base image's repository.
    Remote(Reference),
}

#[derive(Clone, Debug)]
pub struct Blob {
    pub descriptor: Descriptor,
    pub content: Content,
}

impl Blob {
    pub fn of_bytes(media_type: &str, bytes: Bytes) -> Self {
        Self {
            descriptor: Descriptor::new(media_type, digest(&bytes), bytes.len() as u64),
            content: Content::Bytes(bytes),
        }
    }
}

/// An image that can still be changed: a config and layers, without a manifest yet.
#[derive(Clone)]
pub struct Draft {
    pub config: Value,
    pub layers: Vec<Blob>,
}

impl Draft {
    pub fn scratch(platform: &Platform) -> Self {
        let mut config = json!(platform);
        config["config"] = json!({});
        config["rootfs"] = json!({"type": "layers", "diff_ids": []});
        Self { config, layers: Vec::new() }
    }

    pub fn from_parts(config: &[u8], mut layers: Vec<Blob>) -> Result<Self> {
        let config: Value = serde_json::from_slice(config)
            .ok()
            .filter(|config: &Value| config["rootfs"]["diff_ids"].is_array())
            .context("the image's config is not a container image config")?;
        for layer in layers.iter_mut().filter(|layer| layer.descriptor.media_type == DOCKER_LAYER) {
            LAYER.clone_into(&mut layer.descriptor.media_type);
        }
        Ok(Self { config, layers })
    }

    /// Adds a layer, given with the digest of its uncompressed form.
    pub fn add_layer(&mut self, (layer, diff_id): (Blob, String)) {
        if let Some(ids) = self.config["rootfs"]["diff_ids"].as_array_mut() {
            ids.push(diff_id.into());
        }
        if let Some(Value::Array(history)) = self.config.get_mut("history") {
            history.push(json!({"created_by": "olmship"}));
        }
        self.layers.push(layer);
    }

    /// Returns a field of the container's runtime config for editing, such as `Entrypoint`.
    pub fn setting(&mut self, name: &str) -> &mut Value {
        if !self.config["config"].is_object() {
            self.config["config"] = json!({});
        }
        &mut self.config["config"][name]
    }

    /// Removes the fields of the runtime config that are null. Docker writes them, and an old Quay refuses them in an
    /// OCI image.
    pub fn remove_null_settings(&mut self) {
        if let Some(Value::Object(settings)) = self.config.get_mut("config") {
            settings.retain(|_, value| !value.is_null());
        }
    }

    pub fn label(&mut self, name: &str, value: &str) {
        json_patch::merge(self.setting("Labels"), &json!({name: value}));
    }

    pub fn seal(mut self, annotations: &Annotations) -> Image {
        self.config.sort_all_objects();
        let config = Blob::of_bytes(CONFIG, self.config.to_string().into());
        let mut image = Image::of_blobs(config, self.layers, annotations);
        image.descriptor.platform = serde_json::from_value(self.config).ok();
        image
    }
}

/// A finished image: a manifest with its blobs, or an index with its images.
#[derive(Clone, Debug)]
pub struct Image {
    pub descriptor: Descriptor,
    pub manifest: Bytes,
    pub blobs: Vec<Blob>,
    pub children: Vec<Image>,
}

impl Image {
    fn of(media_type: &str, body: Value, annotations: &Annotations) -> Self {
        let mut manifest = json!({"schemaVersion": 2, "mediaType": media_type});
        json_patch::merge(&mut manifest, &body);
        if !annotations.is_empty() {
            manifest["annotations"] = json!(annotations);
        }
        let manifest = Bytes::from(manifest.to_string());
        Self {
            descriptor: Descriptor::new(media_type, digest(&manifest), manifest.len() as u64),
            manifest,
            blobs: Vec::new(),
            children: Vec::new(),
        }
    }

    pub(super) fn of_blobs(config: Blob, layers: Vec<Blob>, annotations: &Annotations) -> Self {
        let descriptors: Vec<_> = layers.iter().map(|layer| &layer.descriptor).collect();
        let image = Self::of(MANIFEST, json!({"config": config.descriptor, "layers": descriptors}), annotations);
        Self { blobs: layers.into_iter().chain([config]).collect(), ..image }
    }

    /// Returns a plain image if there is one draft, and a multi-platform index if there are several.
    pub fn of_platforms(drafts: Vec<Draft>, annotations: &Annotations) -> Self {
        let mut children: Vec<_> = drafts.into_iter().map(|draft| draft.seal(annotations)).collect();
        if children.len() == 1 {
            return children.remove(0);
        }
        let index = Self::of(
            INDEX,
            json!({"manifests": children.iter().map(|child| &child.descriptor).collect::<Vec<_>>()}),
            annotations,
        );
        Self { children, ..index }
    }

    pub fn digest(&self) -> &str {
        &self.descriptor.digest
    }
}
