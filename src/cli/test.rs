use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::{Exit, Format, Globals, block_on, print};
use crate::config::{InstallMode, Project};
use crate::diagnostic::listed;
use crate::reference::Reference;
use crate::release::{self, Options, Start, Step, TestOptions};

const EVERY_MODE: &str = "all";

/// Install and upgrade through real OLM, and prove that the operator works
#[derive(Args)]
#[command(
    after_help = "Examples:\n  olmship test --context kind-ci\n  olmship test operators/my-operator --registry localhost:5000/test --context kind-ci\n  olmship test --cleanup --context kind-ci"
)]
pub struct Test {
    /// A bundle to install, or a package to walk from oldest to newest [default: the next release]
    path: Option<PathBuf>,
    /// Test this hub's rendering only
    #[arg(long = "hub", value_name = "NAME", conflicts_with = "path")]
    hubs: Vec<String>,
    /// Remove what killed or kept tests have left, and test nothing
    #[arg(long, conflicts_with = "keep")]
    cleanup: bool,
    #[command(flatten)]
    clusters: Clusters,
}

#[derive(Args)]
#[command(next_help_heading = "Options of the test")]
pub struct Clusters {
    /// A kubeconfig context to test on [default: test.contexts]
    #[arg(long = "context", value_name = "NAME")]
    contexts: Vec<String>,
    /// The repository for the test's own images, which the cluster must be able to pull from
    #[arg(long, value_name = "REPO")]
    registry: Option<Reference>,
    /// Start the upgrade at this version, or at `oldest`
    #[arg(long, value_name = "VERSION")]
    from: Option<Start>,
    /// Install in this mode [default: the narrowest that the starting version supports]
    #[arg(long = "install-mode", value_name = "MODE", value_parser = PossibleValuesParser::new(InstallMode::ALL.map(InstallMode::name).into_iter().chain([EVERY_MODE])))]
    modes: Vec<String>,
    /// How long to wait for each stage [default: test.timeout]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    /// Leave the last or the failed scenario on the cluster
    #[arg(long)]
    keep: bool,
}

impl Clusters {
    pub fn options(self) -> TestOptions {
        let Self { contexts, registry, from, modes, timeout, keep } = self;
        let is_named = |name: &str| modes.iter().any(|mode| mode == name);
        TestOptions {
            contexts,
            from,
            modes: InstallMode::ALL.into_iter().filter(|mode| is_named(mode.name())).collect(),
            every_mode: is_named(EVERY_MODE),
            registry,
            timeout,
            keep,
        }
    }
}

impl Test {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        if self.cleanup {
            return self.clean_up(globals);
        }
        let test = self.clusters.options();
        let Some(path) = self.path else {
            return super::release::run(
                &Options { steps: vec![Step::Test], hubs: self.hubs, test, ..Options::default() },
                globals,
            );
        };
        let report = block_on(release::test_path(&path, globals.project_for(&path)?.as_ref(), &test))?;
        print::report(&report, globals.format)?;
        Ok(Exit::after(&report.errors))
    }

    fn clean_up(self, globals: &Globals) -> Result<Exit> {
        let project = match &self.path {
            Some(path) => globals.project_for(path)?,
            None => (globals.config.is_some() || Project::find().is_some()).then(|| globals.project()).transpose()?,
        };
        let removed = block_on(release::clean_up(self.path.as_deref(), project.as_ref(), &self.clusters.contexts))??;
        match globals.format {
            Format::Json => print::json(&json!({"removed": removed}))?,
            _ => removed.iter().try_for_each(|(context, namespaces)| {
                print::line(format_args!("{context}: removed namespaces: {}", listed(namespaces)))
            })?,
        }
        Ok(Exit::Success)
    }
}
