//! Where Docker differs from buildah and podman.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;

use crate::image::layer;
use crate::image::oci::{Blob, Draft};

pub(super) fn read_archive(folder: &Path) -> Result<Draft> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Saved {
        config: String,
        layers: Vec<String>,
    }

    tar::Archive::new(File::open(folder.join("image.tar"))?).unpack(folder)?;
    let [saved]: [Saved; 1] = serde_json::from_slice(&fs::read(folder.join("manifest.json"))?)
        .context("`docker save` wrote no single image")?;
    let layers = saved.layers.iter().map(|name| read_layer(&folder.join(name))).collect::<Result<_>>()?;
    Draft::from_parts(&fs::read(folder.join(saved.config))?, layers)
}

/// The archive names no media types, and containerd's store keeps a layer as it was pulled.
fn read_layer(path: &Path) -> Result<Blob> {
    let mut file = BufReader::new(File::open(path)?);
    let mut plain: Box<dyn io::Read> = match file.fill_buf()? {
        [0x28, 0xb5, 0x2f, 0xfd, ..] => return layer::of_zstd(file),
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(file)),
        _ => Box::new(file),
    };
    Ok(layer::on_disk(|out| Ok(io::copy(&mut plain, out).map(drop)?))?.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::oci::{ZSTD_LAYER, digest};

    #[test]
    fn a_zstd_layer_keeps_its_bytes() {
        let empty_frame = b"\x28\xb5\x2f\xfd\x20\x00\x01\x00\x00";
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, empty_frame).unwrap();
        let layer = read_layer(file.path()).unwrap().descriptor;
        assert_eq!((layer.media_type.as_str(), layer.digest), (ZSTD_LAYER, digest(empty_frame)));
    }
}
