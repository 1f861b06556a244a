use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::{Exit, Format, Globals, block_on, fault_if, print};
use crate::check::{CheckResult, Checker};
use crate::config::Project;
use crate::diagnostic::{Problem, Severity, count, did_you_mean};
use crate::profile::{HubProfile, NO_RULES};
use crate::release::NextRelease;

/// Find what a hub would refuse, and what would fail to install or upgrade, with no cluster
#[derive(Args)]
#[command(
    after_help = "Examples:\n  olmship check\n  olmship check bundle --hub openshift\n  olmship check operators/my-operator --format sarif"
)]
pub struct Check {
    /// A bundle, a package or a whole hub [default: the next release, against each hub]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Check against this hub only; for a PATH, add this hub's own rules
    #[arg(long = "hub", value_name = "NAME")]
    hubs: Vec<String>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

impl Check {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let (result, errors) =
            if self.paths.is_empty() { self.next_release(globals)? } else { (self.on_disk(globals)?, Vec::new()) };
        let threshold = if self.strict { Severity::Warning } else { Severity::Error };
        let failing = result.findings.iter().filter(|finding| finding.severity >= threshold).count();
        let fault = fault_if(failing > 0, format!("the check fails on {}", count(failing, "finding")));
        match globals.format {
            Format::Json => print::json_with_errors(&result, errors.iter().chain(&fault))?,
            Format::Sarif => print::json(&print::sarif(&result))?,
            Format::Github => print::actions::print_annotations(&result.findings)?,
            _ => print::text(&print::findings(&result))?,
        }
        print::actions::publish(globals.format, &result.findings, || print::actions::check_summary(&result))?;
        print::errors(&errors);
        Ok(Exit::after(errors.iter().chain(&fault)))
    }

    fn next_release(&self, globals: &Globals) -> Result<(CheckResult, Vec<anyhow::Error>)> {
        let release = block_on(NextRelease::render(&globals.project()?, &self.hubs))??;
        Ok((release.check(), release.errors))
    }

    fn on_disk(&self, globals: &Globals) -> Result<CheckResult> {
        let check = |path: &Path| {
            let project = globals.project_for(path)?;
            let checker = Checker::new(project.as_ref())?;
            if self.hubs.is_empty() {
                return anyhow::Ok(checker.path(path, &NO_RULES)?);
            }
            let results = self
                .hubs
                .iter()
                .map(|name| checker.path(path, hub_profile(name, project.as_ref())?))
                .collect::<Result<Vec<_>, _>>()?;
            Ok(CheckResult {
                bundles: results[0].bundles,
                ..results.into_iter().fold(CheckResult::default(), CheckResult::join).merge_hubs()
            })
        };
        self.paths.iter().try_fold(CheckResult::default(), |all, path| Ok(all.join(check(path)?)))
    }
}

/// Whose rules `--hub NAME` stands for.
pub fn hub_profile(name: &str, project: Option<&Project>) -> Result<&'static HubProfile, Problem> {
    if let Some(hub) = project.and_then(|project| project.config.hubs.get(name)) {
        return Ok(hub.profile(name));
    }
    HubProfile::named(name).ok_or_else(|| {
        Problem::input(format!("there is no hub `{name}`")).help(did_you_mean(name, HubProfile::names()))
    })
}
