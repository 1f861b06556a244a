//! The types of `olmship.yaml`. Their doc comments become the JSON Schema that editors show.

mod bump;
mod check;
mod hubs;
mod images;
mod load;
mod project;
mod publish;
mod secrets;
mod sign;
mod test;
mod validate;
mod variables;

use std::path::PathBuf;

pub use bump::{BumpConfig, VersionFile};
pub use hubs::{HubConfig, UpdateGraph};
pub use images::{Builder, Images, OperatorImage, OwnImage, RegistryConfig};
use indexmap::IndexMap;
pub use load::{Override, as_typed};
use olmship_olm::settings::{Olm, Waiver};
use olmship_olm::version::Version;
pub(crate) use project::unsaved_text;
pub use project::{Folders, Project};
pub use publish::{ChartConfig, ForgeReleaseConfig, InstallManifestConfig, PublishConfig};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
pub use test::{Approval, Expectation, NodeImage, SecretVariable, TestConfig};

/// The configuration of one operator's releases.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(title = "olmship.yaml")]
pub struct Config {
    /// The version of this file's format. Default: 1, which is the only format.
    #[expect(dead_code, reason = "it is checked before the rest is read")]
    format: Option<u32>,
    /// The package's name in the hubs.
    pub package: String,
    /// The version to release. `olmship bump` changes it.
    #[serde(deserialize_with = "load::version")]
    #[schemars(with = "String")]
    pub version: Version,
    /// The CSV's `createdAt` date, which `olmship bump` sets. Default: the date in SOURCE_DATE_EPOCH.
    pub created_at: Option<String>,
    /// The channels that a release is published in.
    #[serde(default = "stable")]
    pub channels: Vec<String>,
    /// The package's default channel. Default: the first of `channels`. An empty string keeps the hub's current
    /// default.
    pub default_channel: Option<String>,
    /// The channels that a prerelease is published in, instead of `channels`.
    #[serde(default)]
    pub prerelease_channels: Vec<String>,
    /// The version or CSV name that this release replaces, or `none`. Default: the channel head in each hub.
    /// `olmship bump` removes this setting once it has been released.
    pub replaces: Option<String>,
    /// Versions or CSV names that upgrade directly to this release and are no longer offered. `olmship bump` removes
    /// this setting once it has been released.
    #[serde(default)]
    pub skips: Vec<String>,
    /// The range of versions that upgrade directly to this release, such as `>=1.0.0 <{{ version }}` or
    /// `>={{ previousMinor }}.0 <{{ version }}`.
    pub skip_range: Option<String>,
    /// The OLM generations on which a release must work. A problem that affects only an unlisted generation is reported
    /// as a note.
    #[serde(default = "classic")]
    pub olm: Vec<Olm>,
    /// The sources of the CRDs, RBAC, Deployments and webhooks that each render merges into the bundle.
    #[serde(default, deserialize_with = "yaml_serde::with::singleton_map_recursive::deserialize")]
    pub manifests: Vec<ManifestSource>,
    /// Files or folders of example custom resources. They become `alm-examples`, and `olmship test` creates them.
    #[serde(default)]
    pub samples: Vec<PathBuf>,
    /// More service accounts whose RBAC rules move into the CSV, such as an operand's. The accounts of the Deployments
    /// in `manifests` need not be listed.
    #[serde(default)]
    pub service_accounts: Vec<String>,
    /// Strings to replace everywhere in the bundle, such as `${IMG}`, with their replacements. A replacement may
    /// contain variables.
    #[serde(default)]
    pub placeholders: IndexMap<String, String>,
    /// Your own values, which templates read as `values.<name>`.
    #[serde(default)]
    pub values: Map<String, Value>,
    /// Files whose content templates read as `values.<name>`. An image file, such as the icon, is encoded as base64.
    #[serde(default)]
    pub value_files: IndexMap<String, PathBuf>,
    /// More entries for `metadata/annotations.yaml`, which are also the bundle image's labels.
    #[serde(default)]
    pub annotations: IndexMap<String, String>,
    /// Objects to leave out of the bundle. Each pattern matches a file name, a `Kind` or a `Kind/name`.
    #[serde(default)]
    pub exclude: Vec<String>,
    /// Objects of `manifests` to ship as files although olmship would leave them out, such as a NetworkPolicy or a
    /// webhook's Service. The patterns are like those of `exclude`.
    #[serde(default)]
    pub include: Vec<String>,
    /// Patches for the rendered objects. Their values may contain variables.
    #[serde(default)]
    pub patches: Vec<Patch>,
    #[serde(default)]
    pub folders: Folders,
    #[serde(default)]
    pub images: Images,
    /// Settings for registries, by host.
    #[serde(default)]
    pub registries: IndexMap<String, RegistryConfig>,
    /// The hubs to release to, by name. `operatorhub`, `openshift` and `certified` are built in; any other name needs
    /// `repo`.
    #[serde(default, deserialize_with = "load::hubs")]
    pub hubs: IndexMap<String, HubConfig>,
    #[serde(default)]
    pub bump: BumpConfig,
    #[serde(default)]
    pub check: CheckConfig,
    #[serde(default)]
    pub test: TestConfig,
    #[serde(default)]
    pub submit: SubmitConfig,
    /// The ways to install the operator without a hub, which `olmship publish` and `olmship release` publish.
    #[serde(default)]
    pub publish: PublishConfig,
}

fn stable() -> Vec<String> {
    vec!["stable".to_owned()]
}

fn classic() -> Vec<Olm> {
    vec![Olm::Classic]
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ManifestSource {
    /// A file, or a folder of YAML and JSON files.
    Path(PathBuf),
    /// A folder for `kustomize build`, alone or with arguments.
    Kustomize(KustomizeSource),
    /// A chart for `helm template`.
    Helm(HelmSource),
    /// Commands, each a program with its arguments, which may contain variables. They run in order, without a shell, in
    /// a copy of the repository. The last command must print the objects.
    Commands(Vec<Vec<String>>),
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a folder, or a mapping with `path` and `args`")]
pub enum KustomizeSource {
    Folder(PathBuf),
    WithArguments {
        path: PathBuf,
        /// More arguments for kustomize, such as `--enable-helm`. They may contain variables.
        #[serde(default)]
        args: Vec<String>,
    },
}

impl KustomizeSource {
    pub fn folder(&self) -> &PathBuf {
        match self {
            Self::Folder(path) | Self::WithArguments { path, .. } => path,
        }
    }

    pub fn arguments(&self) -> &[String] {
        match self {
            Self::Folder(_) => &[],
            Self::WithArguments { args, .. } => args,
        }
    }
}

impl From<String> for KustomizeSource {
    fn from(folder: String) -> Self {
        Self::Folder(folder.into())
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HelmSource {
    /// The chart's folder.
    pub chart: PathBuf,
    /// Helm values files.
    #[serde(default)]
    pub values: Vec<PathBuf>,
    /// Helm values by dotted name, which override the values files. They may contain variables.
    #[serde(default)]
    pub set: Map<String, Value>,
    /// The Helm release name. Default: the package's name.
    pub release_name: Option<String>,
    /// More arguments for `helm template`, such as `--kube-version`. They may contain variables.
    #[serde(default)]
    pub args: Vec<String>,
}

/// A patch for all rendered objects of one `kind`, or only for the object with the given `name`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Patch {
    pub kind: String,
    pub name: Option<String>,
    /// A JSON merge patch (RFC 7386): mappings merge, and null removes.
    pub merge: Option<Value>,
    /// Like `merge`, but containers, variables and other named items merge by name. `$patch: delete` removes one.
    pub strategic: Option<Value>,
    /// JSON patch operations (RFC 6902).
    #[serde(default)]
    #[schemars(with = "Vec<Value>", skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<json_patch::PatchOperation>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct CheckConfig {
    /// Waivers, each of which accepts findings of one rule.
    pub waive: Vec<Waiver>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct SubmitConfig {
    /// The commit's author and sign-off. Default: git's `user.name` and `user.email`.
    pub author: Option<Author>,
    /// A Tera template for the pull request's text.
    pub template: Option<PathBuf>,
    /// Open pull requests as drafts.
    pub draft: bool,
    /// The environment variable that contains a Slack-compatible webhook URL. olmship posts the outcome of each release
    /// to it.
    pub webhook_env: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Author {
    pub name: String,
    pub email: String,
}

impl Config {
    /// The channels that this version is published in: `prereleaseChannels` for a prerelease, if set, and otherwise
    /// `channels`.
    pub fn release_channels(&self) -> &[String] {
        if self.version.pre.is_empty() || self.prerelease_channels.is_empty() {
            &self.channels
        } else {
            &self.prerelease_channels
        }
    }

    /// The OLM generations that `olm` lists, without duplicates.
    pub fn olms(&self) -> Vec<Olm> {
        Olm::ALL.into_iter().filter(|olm| self.olm.contains(olm)).collect()
    }

    pub fn default_channel(&self) -> &str {
        self.default_channel.as_ref().or(self.channels.first()).map_or("", String::as_str)
    }

    /// The entries of the top-level `manifests`, followed by those of each hub. Variables are not expanded.
    pub fn all_manifests(&self) -> impl Iterator<Item = &ManifestSource> {
        self.manifests.iter().chain(self.hubs.values().flat_map(|hub| hub.manifests.iter().flatten()))
    }

    /// The entries of `manifests`, with their variables expanded.
    pub fn manifest_sources(&self) -> Vec<ManifestSource> {
        let mut sources = self.manifests.clone();
        for source in &mut sources {
            let words: Vec<&mut String> = match source {
                ManifestSource::Helm(helm) => {
                    helm.release_name.get_or_insert_with(|| self.package.clone());
                    helm.set.values_mut().for_each(|value| self.expand_all(value));
                    helm.args.iter_mut().collect()
                }
                ManifestSource::Kustomize(KustomizeSource::WithArguments { args, .. }) => args.iter_mut().collect(),
                ManifestSource::Commands(commands) => commands.iter_mut().flatten().collect(),
                ManifestSource::Path(_) | ManifestSource::Kustomize(_) => Vec::new(),
            };
            for word in words {
                *word = self.expand(word);
            }
        }
        sources
    }

    pub fn json_schema() -> String {
        format!(
            "{:#}\n",
            schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Self>().to_value()
        )
    }
}
