//! A Helm chart as an archive, and as the OCI artifact that `helm push` would make of it.
//!
//! Helm writes times into both. They are left out here, so that the same chart always has the same digest.

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use olmship_base::diagnostic::{Problem, listed};
use olmship_base::files;
use olmship_olm::reference::Reference;
use olmship_project::render::PackagedChart;

use super::oci::{Annotations, Blob, Image};
use super::{Found, Registries, layer};

const CONFIG: &str = "application/vnd.cncf.helm.config.v1+json";
const CONTENT: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

pub struct ChartArchive {
    pub content: PackagedChart,
    pub bytes: Bytes,
    pub artifact: Image,
}

impl ChartArchive {
    pub fn new(content: PackagedChart) -> Result<Self> {
        let mut entries: Vec<_> = content.files.iter().collect();
        entries.sort_by_key(|(name, _)| *name != "Chart.yaml");
        let entries = entries.into_iter().map(|(name, bytes)| (format!("{}/{name}", content.name()), bytes.as_slice()));
        let bytes = Bytes::from(layer::archive(entries)?);
        let config = Blob::of_bytes(CONFIG, content.metadata.to_string().into());
        let artifact = Image::of_blobs(config, vec![Blob::of_bytes(CONTENT, bytes.clone())], &annotations(&content));
        Ok(Self { content, bytes, artifact })
    }

    pub fn file_name(&self) -> String {
        format!("{}-{}.tgz", self.content.name(), self.content.version())
    }

    /// Fails unless `found`, which the registry has under `name`, is a chart with the same files.
    pub async fn require_same_as(&self, name: &Reference, found: &Found, registries: &Registries) -> Result<()> {
        if found.descriptor.digest == self.artifact.digest() {
            return Ok(());
        }
        let Some(layer) = found.manifest.layers.iter().find(|layer| layer.media_type == CONTENT) else {
            let problem = Problem::input(format!("{name} exists, and is not a Helm chart"));
            bail!(problem.help("give the charts a repository of their own in `publish.chart.repository`"));
        };
        let scratch = files::scratch_folder()?;
        let file = scratch.path().join("chart.tgz");
        registries.download(name, layer, &file).await?;
        let published = PackagedChart::read(&file).with_context(|| format!("cannot read the chart {name}"))?;
        let differing = self.content.differing_files(&published)?;
        if differing.is_empty() {
            return Ok(());
        }
        let message = format!("the chart {name} is already published, with other content in {}", listed(differing));
        bail!(Problem::operator(message).help(
            "a published chart is never replaced: raise `version` in Chart.yaml, as `olmship bump` does, or run this from the files that it was published from. With `publish.release`, a fix to the chart alone needs a bump of the operator too"
        ))
    }
}

/// Returns the chart's own annotations, and the standard ones that Helm derives from Chart.yaml.
fn annotations(chart: &PackagedChart) -> Annotations {
    let fields = [
        ("title", "/name"),
        ("version", "/version"),
        ("description", "/description"),
        ("url", "/home"),
        ("source", "/sources/0"),
    ];
    let standard = fields
        .into_iter()
        .filter_map(|(name, field)| Some((format!("org.opencontainers.image.{name}"), chart.metadata.pointer(field)?)));
    // As with Helm, the chart's annotations replace the standard ones, except the title and the version.
    let own =
        chart.metadata["annotations"].as_object().into_iter().flatten().map(|(name, value)| (name.clone(), value));
    let all = standard.clone().chain(own).chain(standard.take(2));
    all.filter_map(|(name, value)| Some((name, value.as_str()?.to_owned()))).collect()
}
