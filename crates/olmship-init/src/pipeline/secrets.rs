//! The secrets that a release reads from its environment.

use anyhow::Result;
use indexmap::IndexSet;
use olmship_base::diagnostic::Problem;
use olmship_base::files;
use olmship_base::secret::redact;
use olmship_base::yaml::Document;
use olmship_project::config::{Config, Project, SecretVariable};
use olmship_project::hub::{Hub, Repository};
use olmship_project::render::read_objects;

use super::{Event, Plan, Service};

pub const SETUP: &str = "test.setup";
pub const SIGNING_KEY: &str = "images.sign.key";
pub const RELEASE_TOKEN: &str = "OLMSHIP_RELEASE_TOKEN";

/// An environment variable that the config needs.
pub struct NamedSecret {
    pub variable: String,
    /// The setting that needs it, such as `hubs.openshift.tokenEnv`.
    pub setting: String,
}

/// Returns the secrets that the config and the files of `test.setup` name.
pub fn named_in(project: &Project) -> Result<Vec<NamedSecret>> {
    let config = &project.config;
    let mut named: Vec<(Option<&str>, String)> = Vec::new();
    for (name, hub) in &config.hubs {
        named.push((hub.token_env.as_deref(), format!("hubs.{name}.tokenEnv")));
    }
    for (host, registry) in &config.registries {
        named.push((registry.username_env.as_deref(), format!("registries.{host}.usernameEnv")));
        named.push((registry.password_env.as_deref(), format!("registries.{host}.passwordEnv")));
    }
    if let Some(key) = config.images.sign.as_ref().and_then(|sign| sign.key.as_deref()) {
        named.push((key.strip_prefix("env://"), SIGNING_KEY.to_owned()));
        named.push(((!is_remote_key(key)).then_some("COSIGN_PASSWORD"), "images.sign".to_owned()));
    }
    named.push((config.submit.webhook_env.as_deref(), "submit.webhookEnv".to_owned()));
    if let Some(release) = &config.publish.release {
        named.push((release.token_env.as_deref(), "publish.release.tokenEnv".to_owned()));
    }
    let mut setup = Vec::new();
    for path in &config.test.setup {
        setup.extend(read_objects(&project.path(path), files::read_text)?);
    }
    let in_setup =
        setup.iter().flat_map(Document::objects).flat_map(SecretVariable::all_in).map(|variable| variable.name);
    named.extend(in_setup.map(|variable| (Some(variable), SETUP.to_owned())));
    let named = named.into_iter().filter_map(|(variable, setting)| Some(NamedSecret::new(variable?, setting)));
    Ok(named.collect::<Result<_, _>>()?)
}

/// Returns the first hub that needs `OLMSHIP_TOKEN`. A hub whose `repo` is wrong is left to the commands that read it.
pub fn hub_with_shared_token(project: &Project) -> Option<String> {
    let sharing = project.config.hubs.iter().filter(|(_, config)| config.token_env.is_none());
    let mut hubs = sharing.filter_map(|(name, config)| Hub::new(project, name, config).ok());
    hubs.find(|hub| !matches!(hub.repository, Repository::Folder(_))).map(|hub| hub.name)
}

/// Whether the forge's release is published with the token in `OLMSHIP_RELEASE_TOKEN`.
pub fn needs_release_token(config: &Config) -> bool {
    config.publish.release.as_ref().is_some_and(|release| release.token_env.is_none())
}

/// Whether the release job can publish the forge's release with its own token. That token must go only to GitHub.
pub fn releases_with_job_token(config: &Config, service: Service) -> bool {
    let is_on_github = |url: String| url.starts_with("https://github.com/") || url.starts_with("git@github.com:");
    service == Service::GitHub
        && needs_release_token(config)
        && config.publish.release.iter().any(|release| is_on_github(release.git_url()))
}

/// Whether a signing key is held by a service, such as a KMS, instead of a file or a variable.
pub fn is_remote_key(key: &str) -> bool {
    key.contains(':') && !key.starts_with("env://")
}

impl NamedSecret {
    /// Fails unless `variable` is a plain variable name, since other characters could be read as code in a pipeline.
    /// The error does not quote `variable`, which may be the secret itself.
    fn new(variable: &str, setting: String) -> Result<Self, Problem> {
        let is_name = variable.starts_with(|first: char| !first.is_ascii_digit())
            && variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_name || redact(variable) != variable {
            return Err(Problem::input(format!("`{setting}` does not name a variable that a pipeline can pass"))
                .help("use a name of capital letters, digits and underscores, such as HUB_TOKEN"));
        }
        Ok(Self { variable: variable.to_owned(), setting })
    }
}

/// Returns the name of the repository secret for a variable. GitHub reserves the names that start with `GITHUB_`, and
/// its own `GITHUB_TOKEN` cannot fork a hub.
pub fn name_on_github(variable: &str) -> String {
    if variable.to_uppercase().starts_with("GITHUB_") { format!("OLMSHIP_{variable}") } else { variable.to_owned() }
}

impl Plan<'_> {
    /// Returns the team's own hubs that are read with a token.
    pub(super) fn maybe_private_hubs(&self) -> impl Iterator<Item = &String> {
        self.config.hubs.iter().filter(|(_, hub)| hub.token_env.is_some() && hub.repo.is_some()).map(|(name, _)| name)
    }

    /// Returns the variables without which the release command fails.
    pub(super) fn required_secrets(&self) -> IndexSet<&str> {
        let hubs = &self.config.hubs;
        let mut secrets = IndexSet::new();
        if hubs.is_empty() || hubs.values().any(|hub| hub.token_env.is_none()) {
            secrets.insert("OLMSHIP_TOKEN");
        }
        if self.needs.main_registry().is_some() {
            secrets.extend(["OLMSHIP_REGISTRY_USERNAME", "OLMSHIP_REGISTRY_PASSWORD"]);
        }
        if needs_release_token(self.config) && !releases_with_job_token(self.config, self.service) {
            secrets.insert(RELEASE_TOKEN);
        }
        secrets.extend(self.needs.secrets.iter().map(|secret| secret.variable.as_str()));
        secrets
    }

    /// Returns every variable that the release command may read a secret from.
    pub(super) fn passed_secrets(&self) -> IndexSet<&str> {
        let mut secrets = self.required_secrets();
        if self.event == Event::Merge {
            secrets.insert("OLMSHIP_PUSH_TOKEN");
        }
        // A GitHub App can log in only to a hub whose `fork` names the App's account.
        if self.config.hubs.values().any(|hub| hub.token_env.is_none() && hub.fork.is_some()) {
            secrets.extend(["OLMSHIP_APP_ID", "OLMSHIP_APP_PRIVATE_KEY"]);
        }
        secrets
    }
}
