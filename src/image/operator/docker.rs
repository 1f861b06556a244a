//! Where Docker differs from buildah and podman.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::image::layer;
use crate::image::oci::Draft;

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
    let compressed = |name: &String| {
        let mut file = BufReader::new(File::open(folder.join(name))?);
        // With containerd's store the layers come compressed already.
        let mut plain: Box<dyn io::Read> = if file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            Box::new(flate2::bufread::MultiGzDecoder::new(file))
        } else {
            Box::new(file)
        };
        anyhow::Ok(layer::on_disk(|out| Ok(io::copy(&mut plain, out).map(drop)?))?.0)
    };
    Draft::from_parts(
        &fs::read(folder.join(saved.config))?,
        saved.layers.iter().map(compressed).collect::<Result<_>>()?,
    )
}
