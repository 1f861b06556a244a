use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use olmship_base::diagnostic::listed;
use olmship_olm::version::Level;
use olmship_project::bump;
use olmship_project::config::Project;

use super::globals::{Disconnected, OlmChoice};
use super::test_flags::TestFlags;
use super::{Exit, Format, Globals, block_on, print};
use crate::release::{self, Options, Step};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  olmship test\n  olmship test --keep\n  olmship test operators/my-operator --context staging --registry quay.io/acme/test\n  olmship test --cleanup"
)]
pub struct Test {
    /// A bundle to install, or a package to upgrade from its oldest version to its newest [default: the next release]
    path: Option<PathBuf>,
    /// Test only the bundle for this hub (repeatable)
    #[arg(long = "hub", value_name = "NAME", conflicts_with = "path")]
    hubs: Vec<String>,
    /// If the version is already released, test the next one at this level; no file is changed
    #[arg(long, value_name = "LEVEL", conflicts_with = "path")]
    bump: Option<Level>,
    /// Run no test; remove what a killed test or --keep left behind
    #[arg(long, conflicts_with_all = ["keep", "bump", "hubs", "registry", "from", "modes", "install_olm"])]
    cleanup: bool,
    #[command(flatten)]
    olm: OlmChoice,
    #[command(flatten)]
    disconnected: Disconnected,
    #[command(flatten)]
    test_flags: TestFlags,
}

impl Test {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let globals = &self.disconnected.apply_to(self.olm.apply_to(globals));
        if self.cleanup {
            return self.clean_up(globals);
        }
        let test = self.test_flags.options();
        let Some(path) = self.path else {
            let project = globals.project()?;
            let bump = self.bump.map(|level| bump::Request::of(&level).level_after_tags(&project)).transpose()?;
            let options = Options { steps: vec![Step::Test], hubs: self.hubs, bump, test, ..Options::default() };
            return super::release::finish(&block_on(release::run(&project, &options))?, globals);
        };
        let finished = block_on(release::test_path(&path, globals.project_for(&path)?.as_ref(), &test))?;
        super::release::finish(&finished, globals)
    }

    fn clean_up(self, globals: &Globals) -> Result<Exit> {
        let project = match &self.path {
            Some(path) => globals.project_for(path)?,
            None => (globals.config.is_some() || Project::find().is_some()).then(|| globals.project()).transpose()?,
        };
        let removed = block_on(release::clean_up(self.path.as_deref(), project.as_ref(), &self.test_flags.contexts))??;
        if globals.format == Format::Json {
            print::json(&removed)?;
            return Ok(Exit::Success);
        }
        for (context, namespaces) in &removed.namespaces {
            print::line(format_args!("{context}: removed namespaces: {}", listed(namespaces)))?;
        }
        if !removed.clusters.is_empty() || removed.namespaces.is_empty() {
            print::line(format_args!("removed throwaway clusters: {}", listed(&removed.clusters)))?;
        }
        Ok(Exit::Success)
    }
}
