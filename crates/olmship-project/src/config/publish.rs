//! The settings under `publish`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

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
}

impl ForgeReleaseConfig {
    pub fn git_url(&self) -> String {
        if self.repo.contains(':') { self.repo.clone() } else { format!("https://github.com/{}.git", self.repo) }
    }
}
