//! The command-line options of a release.

use std::str::FromStr;
use std::time::Duration;

use olmship_olm::reference::Reference;
use olmship_olm::settings::InstallMode;
use olmship_olm::version;
use olmship_olm::version::{Level, Version};
use olmship_project::config::{Config, TestConfig};
use olmship_remote::cluster::OlmRelease;

use super::Step;

#[derive(Clone, Default)]
pub struct Options {
    /// The steps that the command consists of. The render and build steps run when needed, even if they are not listed.
    pub steps: Vec<Step>,
    /// The steps that the user turned off with `--skip`.
    pub skipped: Vec<Step>,
    /// The names of the hubs to release to. An empty list means all hubs.
    pub hubs: Vec<String>,
    pub bump: Option<Level>,
    pub dry_run: Option<DryRun>,
    pub force: bool,
    /// How long to wait for an operator image that another pipeline builds.
    pub wait_for_image: Option<Duration>,
    pub test: TestOptions,
    /// Whether the run pushes the version's git tag after the preflight, as `auto-release` does.
    pub pushes_git_tag: bool,
}

/// What a dry run is allowed to do besides reading the hubs.
#[derive(Clone, Copy, Default)]
pub struct DryRun {
    /// Whether the dry run may read from registries.
    pub online: bool,
    /// Whether the dry run may build images from a Dockerfile.
    pub build: bool,
}

/// The command-line options of the test step. Options that are not set fall back to the config's `test` section.
#[derive(Clone, Default)]
pub struct TestOptions {
    pub contexts: Vec<String>,
    pub from: Option<Start>,
    pub modes: Vec<InstallMode>,
    pub every_mode: bool,
    /// The repository from which a named cluster pulls the images under test.
    pub registry: Option<Reference>,
    pub timeout: Option<u64>,
    /// The OLM release to install on a throwaway cluster, or on one that has no OLM. The config's `test.olm` takes precedence.
    pub install_olm: Option<OlmRelease>,
    pub keep: bool,
}

/// The version that an upgrade test starts from.
#[derive(Clone, Debug, PartialEq)]
pub enum Start {
    /// The newest version that upgrades directly to the version under test.
    Previous,
    Oldest,
    Version(Version),
}

impl Options {
    pub(super) fn runs(&self, step: Step) -> bool {
        self.steps.contains(&step) && !self.skipped.contains(&step)
    }

    /// Whether the command is `release` or `auto-release`, as opposed to `push`, `test`, `submit` or `publish`.
    pub(super) fn is_full_release(&self) -> bool {
        self.steps == Step::ALL
    }

    /// Whether the command is `test`, which publishes nothing.
    pub(super) fn only_tests(&self) -> bool {
        self.steps == [Step::Test]
    }

    /// Whether the command is `publish`.
    pub(super) fn only_publishes(&self) -> bool {
        self.steps.contains(&Step::Publish) && !self.is_full_release()
    }

    /// Whether the publish step runs, and the config gives it something to do. A run that leaves out a hub does not
    /// publish, because the check and the notes need every hub.
    pub(super) fn publishes(&self, config: &Config) -> bool {
        let has_every_hub = self.hubs.is_empty() || config.hubs.keys().all(|hub| self.hubs.contains(hub));
        self.runs(Step::Publish) && !config.publish.is_empty() && has_every_hub
    }

    /// Whether the run builds the project's images. Any other run needs them to be pushed already.
    pub(super) fn builds(&self) -> bool {
        self.runs(Step::Push) || self.only_tests()
    }

    pub(super) fn reads_registries(&self) -> bool {
        self.dry_run.is_none_or(|allowed| allowed.online)
    }

    pub(super) fn runs_builders(&self) -> bool {
        self.dry_run.is_none_or(|allowed| allowed.build)
    }

    /// Returns the name of the environment variable with the webhook URL. Returns None if no webhook is configured, or
    /// if this run sends no notification because it is a dry run or not a full release.
    pub(super) fn webhook<'a>(&self, config: &'a Config) -> Option<&'a str> {
        if self.is_full_release() && self.dry_run.is_none() { config.submit.webhook_env.as_deref() } else { None }
    }
}

impl TestOptions {
    /// Returns the test config with these options overriding it.
    pub(super) fn applied_to(&self, config: &TestConfig) -> TestConfig {
        let mut config = config.clone();
        config.timeout = self.timeout.unwrap_or(config.timeout);
        if !self.contexts.is_empty() {
            config.contexts.clone_from(&self.contexts);
        }
        if !self.modes.is_empty() {
            config.install_modes.clone_from(&self.modes);
        }
        config
    }
}

impl FromStr for Start {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "oldest" {
            return Ok(Self::Oldest);
        }
        version::parse(text).map(Self::Version).map_err(|_| "expected `oldest` or a version".to_owned())
    }
}
