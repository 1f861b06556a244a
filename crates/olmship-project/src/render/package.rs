//! Packages the chart of `publish.chart` with Helm, and reads the files in a chart's archive.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use flate2::read::GzDecoder;
use olmship_base::diagnostic::Problem;
use olmship_base::files::FileSet;
use olmship_base::program::Program;
use olmship_base::yaml::Document;
use olmship_base::{files, wait};
use serde_json::Value;

use super::chart::Chart;
use super::chart_review;
use super::generator::files_below;
use crate::config::{ChartConfig, Project};

pub(super) const CHART_FILE: &str = "Chart.yaml";
pub(super) const LOCK_FILE: &str = "Chart.lock";
/// The most that Helm unpacks from one chart.
const MAX_CHART_BYTES: u64 = 100 << 20;

/// The content of a chart's archive.
pub struct PackagedChart {
    /// The files, by their paths below the chart's folder.
    pub files: FileSet,
    /// The content of Chart.yaml.
    pub metadata: Value,
    /// The folders and files that the chart was packaged from. Empty if it was read from an archive.
    pub sources: Vec<PathBuf>,
}

impl PackagedChart {
    /// Runs `helm package` on a copy of the chart that has the edits of an unsaved bump.
    pub fn of(project: &Project, config: &ChartConfig) -> Result<Self> {
        let folder = project.chart_file(config)?.with_file_name("");
        let sources = files_below(&folder)?;
        let chart = Chart::read(&folder, &sources)?;
        chart.require_current_dependencies()?;
        if let Some(problem) = chart.missing_dependency()? {
            bail!(problem);
        }
        let mut packaged = run_helm(project, &folder, &sources)
            .with_context(|| format!("cannot package the chart {}", config.path.display()))?;
        packaged.sources = chart_review::review(project, &folder, &mut packaged.files)?;
        Ok(packaged)
    }

    /// Reads a gzipped chart archive.
    pub fn read(archive: &Path) -> Result<Self> {
        let mut files = FileSet::new();
        let unpacked = GzDecoder::new(files::open_regular(archive)?.0).take(MAX_CHART_BYTES);
        for entry in tar::Archive::new(unpacked).entries()? {
            let mut entry = entry?;
            let path = String::from_utf8(entry.path_bytes().into_owned())?;
            // Every path starts with the chart's name.
            if let Some((_, name)) = path.split_once('/').filter(|_| entry.header().entry_type().is_file()) {
                entry.read_to_end(files.entry(name.to_owned()).or_default())?;
            }
        }
        let metadata = parse(CHART_FILE, files.get(CHART_FILE).context("the archive has no Chart.yaml")?)?;
        Ok(Self { files, metadata, sources: Vec::new() })
    }

    pub fn name(&self) -> &str {
        self.metadata["name"].as_str().unwrap_or_default()
    }

    pub fn version(&self) -> &str {
        self.metadata["version"].as_str().unwrap_or_default()
    }

    /// Returns the names of the files that differ, or that only one of the charts has. Helm rewrites each Chart.yaml,
    /// so those are compared as data. Chart.lock is not compared, because it has a time and no install reads it.
    pub fn differing_files<'a>(&'a self, other: &'a Self) -> Result<Vec<&'a str>> {
        let mut differing = Vec::new();
        for name in self.files.keys().chain(other.files.keys()).collect::<BTreeSet<_>>() {
            let is_same = match (name.rsplit('/').next(), self.files.get(name), other.files.get(name)) {
                (Some(LOCK_FILE), ..) => true,
                (Some(CHART_FILE), Some(own), Some(other)) => parse(name, own)? == parse(name, other)?,
                (_, own, other) => own == other,
            };
            differing.extend((!is_same).then_some(name.as_str()));
        }
        Ok(differing)
    }
}

fn parse(name: &str, bytes: &[u8]) -> Result<Value, Problem> {
    Ok(Document::parse(name, files::decode(Path::new(name), bytes)?)?.root().to_json())
}

fn run_helm(project: &Project, folder: &Path, sources: &[PathBuf]) -> Result<PackagedChart> {
    let scratch = files::scratch_folder()?;
    let [copy, output] = ["chart", "output"].map(|name| scratch.path().join(name));
    for source in sources {
        let target = copy.join(files::relative(source, folder));
        let mut bytes = files::read_bytes(source)?;
        if let Some(text) = project.unsaved_text(source) {
            bytes = files::encode_like(&bytes, text);
        }
        fs::create_dir_all(target.with_file_name(""))?;
        fs::write(target, bytes)?;
    }
    let mut helm = Command::new("helm");
    helm.arg("package").arg("--destination").arg(&output).arg(copy);
    wait::blocking(Program::new(helm).stdout())?;
    let archive = files::list(&output)?.pop().context("`helm package` wrote no archive")?;
    PackagedChart::read(&output.join(archive))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(files: &[(&str, &str)]) -> PackagedChart {
        let files = files.iter().map(|(name, text)| ((*name).to_owned(), text.as_bytes().to_vec())).collect();
        PackagedChart { files, metadata: Value::Null, sources: Vec::new() }
    }

    #[test]
    fn charts_differ_only_in_what_an_install_reads() {
        let own = chart(&[(CHART_FILE, "name: a\nversion: 1.0.0\n"), ("values.yaml", "a: 1")]);
        let repacked = chart(&[(CHART_FILE, "{version: 1.0.0, name: a}"), ("values.yaml", "a: 1"), (LOCK_FILE, "")]);
        assert_eq!(own.differing_files(&repacked).unwrap(), [""; 0]);
        let other = chart(&[(CHART_FILE, "{version: 1.0.0, name: b}"), ("crds/a.yaml", "")]);
        assert_eq!(own.differing_files(&other).unwrap(), [CHART_FILE, "crds/a.yaml", "values.yaml"]);
    }
}
