//! The settings under `publish`.

use std::path::PathBuf;

use olmship_base::diagnostic::Problem;
use olmship_olm::reference::Reference;
use olmship_olm::version;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Project;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PublishConfig {
    /// The project's own Helm chart. `check` compares it with the bundle, and `bump` updates its versions.
    pub chart: Option<ChartConfig>,
    /// The file `install.yaml`, which is made from the bundle and installs the operator without OLM.
    pub manifest: Option<InstallManifestConfig>,
    /// The release on GitHub or Gitea, which has the chart and `install.yaml` as its assets.
    pub release: Option<ForgeReleaseConfig>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ChartConfig {
    /// The chart's folder.
    pub path: PathBuf,
    /// Where to push the chart, written as for `helm push`: `oci://quay.io/acme/charts`. Without it, the chart is
    /// published only as an asset of the release.
    pub repository: Option<String>,
    /// Values files with which the chart is rendered for the comparison with the bundle.
    #[serde(default)]
    pub values: Vec<PathBuf>,
    /// The APIs that `.Capabilities` reports during the comparison, such as `monitoring.coreos.com/v1`.
    #[serde(default)]
    pub api_versions: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InstallManifestConfig {
    /// The namespace that `install.yaml` creates and installs the operator in.
    pub namespace: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ForgeReleaseConfig {
    /// The project's repository: a GitHub `owner/name`, or a git URL on GitHub Enterprise or Gitea.
    pub repo: String,
    /// The API URL of the git host. Needed only if the host is not github.com, and its API is not at `/api/v3` or
    /// `/api/v1`.
    pub api: Option<String>,
    /// The environment variable that contains the token for this repository.
    pub token_env: Option<String>,
    /// Whether to complete and publish a draft that a person or another tool, such as Release Drafter, made for the tag.
    #[serde(default)]
    pub adopt_draft: bool,
}

impl PublishConfig {
    pub fn is_empty(&self) -> bool {
        self.chart.is_none() && self.manifest.is_none() && self.release.is_none()
    }
}

impl ChartConfig {
    /// Returns `repository` without its scheme, such as `quay.io/acme/charts`.
    pub fn registry_path(&self) -> Option<&str> {
        Some(self.repository.as_deref()?.strip_prefix("oci://")?.trim_end_matches('/'))
    }

    /// Returns the host of `repository`.
    pub fn registry(&self) -> Option<&str> {
        self.registry_path()?.split('/').next()
    }

    /// Returns the reference that `helm push` would give a chart, or None without `repository`.
    pub fn reference(&self, name: &str, version: &str) -> Result<Option<Reference>, Problem> {
        let reference = self.registry_path().map(|path| format!("{path}/{name}:{}", version.replace('+', "_")).parse());
        reference.transpose().map_err(|reason: String| Problem::input(reason).help("correct the name in Chart.yaml"))
    }

    /// Returns the reference by which Helm finds the chart for a range of versions, or as the newest. Helm skips a tag
    /// that is not a strict semantic version, such as `v1.2.0` or `1.2`.
    pub fn discoverable_reference(&self, name: &str, version: &str) -> Result<Option<Reference>, Problem> {
        let strict = version::parse_tolerant(version).map(|strict| strict.to_string());
        self.reference(name, strict.as_deref().unwrap_or(version))
    }
}

impl ForgeReleaseConfig {
    pub fn git_url(&self) -> String {
        if self.repo.contains(':') { self.repo.clone() } else { format!("https://github.com/{}.git", self.repo) }
    }
}

impl Project {
    /// Returns the path of the chart's Chart.yaml. Fails unless that file exists inside the project.
    pub fn chart_file(&self, chart: &ChartConfig) -> Result<PathBuf, Problem> {
        let setting = self.setting().at("publish.chart.path");
        self.own_path(chart.path.join("Chart.yaml")).map_err(|problem| problem.at(setting.location()))
    }
}
