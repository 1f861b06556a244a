use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use olmship_base::diagnostic::{Problem, Severity, count, did_you_mean};
use olmship_check::{CheckPath, CheckResult, Checker};
use olmship_olm::bundle::Bundle;
use olmship_olm::profile::{HubProfile, NO_RULES};
use olmship_project::config::{Config, Project};
use olmship_remote::cluster;
use olmship_remote::cluster::Cluster;
use olmship_remote::image::Registries;

use super::globals::{Disconnected, OlmChoice};
use super::{Exit, Format, Globals, block_on, operator_error_if, print, threads};
use crate::release::{self, NextRelease};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  olmship check\n  olmship check bundle --hub openshift\n  olmship check --context staging\n  olmship check operators/my-operator --format sarif"
)]
pub struct Check {
    /// The folder of a bundle, a package or a whole hub [default: the next release, against each hub]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Check against only this hub (repeatable); with a PATH, also apply this hub's rules
    #[arg(long = "hub", value_name = "NAME")]
    hubs: Vec<String>,
    /// Also submit the objects that OLM would create to this kubeconfig context, as a server-side dry run
    #[arg(long = "context", value_name = "NAME")]
    contexts: Vec<String>,
    /// Also check that each image exists in its registry, for each architecture that the CSV claims
    #[arg(long)]
    online: bool,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    olm: OlmChoice,
    #[command(flatten)]
    disconnected: Disconnected,
}

impl Check {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let globals = &self.disconnected.apply_to(self.olm.apply_to(globals));
        let (result, errors) = if self.paths.is_empty() { self.next_release(globals)? } else { self.on_disk(globals)? };
        let threshold = if self.strict { Severity::Warning } else { Severity::Error };
        let failing = result.findings.iter().filter(|finding| finding.severity >= threshold).count();
        let failure = operator_error_if(failing > 0, format!("the check fails on {}", count(failing, "finding")));
        match globals.format {
            Format::Json => print::json_with_errors(&result, errors.iter().chain(&failure))?,
            Format::Sarif => print::json(&print::sarif(&result, &errors))?,
            Format::Github => print::actions::print_annotations(&result.findings)?,
            _ => print::text(&print::findings(&result))?,
        }
        print::actions::publish(globals.format, &result.findings, || print::actions::check_summary(&result, &errors))?;
        print::errors(&errors);
        Ok(Exit::after(errors.iter().chain(&failure)))
    }

    fn next_release(&self, globals: &Globals) -> Result<(CheckResult, Vec<anyhow::Error>)> {
        let project = globals.project()?;
        let mut release = block_on(NextRelease::render(&project, &self.hubs))??.with_known_graphs();
        let mut result = release.check().join(release.checker.pipelines(olmship_init::pipeline_misfits(&project)?));
        result = result.join(release.check_chart(&project));
        let mut errors = release.errors;
        if self.online {
            let bundles = release.renderings.iter().map(|rendering| (&rendering.bundle, Some(&rendering.config)));
            result = result.join(check_in_registries(&release.checker, Some(&project), bundles, &mut errors)?);
        }
        let bundles = release.renderings.iter().map(|rendering| &rendering.bundle);
        Ok((result.join(self.dry_run_on_clusters(&release.checker, bundles, &mut errors)?), errors))
    }

    /// Runs the server-side dry run in each `--context`. A cluster that fails adds to `errors`, and the other clusters
    /// are still checked.
    fn dry_run_on_clusters<'a>(
        &self,
        checker: &Checker,
        bundles: impl Iterator<Item = &'a Bundle>,
        errors: &mut Vec<anyhow::Error>,
    ) -> Result<CheckResult> {
        let mut result = CheckResult::default();
        if self.contexts.is_empty() {
            return Ok(result);
        }
        let bundles: Vec<_> = bundles.map(olmship_check::as_decoded).collect();
        for context in &self.contexts {
            let asked = block_on(async {
                let cluster = Cluster::connect(context).await?;
                for bundle in &bundles {
                    let rehearsal = cluster::server_dry_run(&cluster, bundle).await;
                    result = std::mem::take(&mut result).join(checker.server_dry_run(&rehearsal));
                    rehearsal.failure.map_or(Ok(()), Err)?;
                }
                Ok(())
            })?;
            errors.extend(asked.err());
        }
        Ok(result.merge_hubs())
    }

    fn on_disk(&self, globals: &Globals) -> Result<(CheckResult, Vec<anyhow::Error>)> {
        let mut result = CheckResult::default();
        let mut errors = Vec::new();
        if let [path] = &self.paths[..] {
            threads::fit_to(path);
        }
        for path in &self.paths {
            let project = globals.project_for(path)?;
            let checker = Checker::new(project.as_ref().map(Project::check_settings))?;
            result = result.join(self.offline(path, &checker, project.as_ref())?);
            if self.contexts.is_empty() && !self.online {
                continue;
            }
            let newest = CheckPath::at(path)?.newest_bundles()?;
            result = result.join(self.dry_run_on_clusters(&checker, newest.iter(), &mut errors)?);
            if self.online {
                let bundles = newest.iter().map(|bundle| (bundle, None));
                result = result.join(check_in_registries(&checker, project.as_ref(), bundles, &mut errors)?);
            }
        }
        Ok((result, errors))
    }

    fn offline(&self, path: &Path, checker: &Checker, project: Option<&Project>) -> Result<CheckResult, Problem> {
        if self.hubs.is_empty() {
            return checker.path(path, &NO_RULES);
        }
        let results = self
            .hubs
            .iter()
            .map(|name| checker.path(path, hub_profile(name, project)?))
            .collect::<Result<Vec<_>, _>>()?;
        let bundles = results[0].bundles;
        let joined = results.into_iter().fold(CheckResult::default(), CheckResult::join);
        Ok(CheckResult { bundles, ..if self.hubs.len() > 1 { joined.merge_hubs() } else { joined } })
    }
}

/// Checks the bundles' images in their registries. Each distinct failure of a registry is added to `errors` once.
fn check_in_registries<'a>(
    checker: &Checker,
    project: Option<&Project>,
    bundles: impl Iterator<Item = (&'a Bundle, Option<&'a Config>)>,
    errors: &mut Vec<anyhow::Error>,
) -> Result<CheckResult> {
    let registries = Registries::new(project);
    let mut result = CheckResult::default();
    block_on(async {
        for (bundle, config) in bundles {
            let (sighted, failures) = release::check_images(bundle, config, &registries).await;
            result = result.join(checker.image_availability(sighted));
            for failure in failures {
                if errors.iter().all(|known| known.to_string() != failure.to_string()) {
                    errors.push(failure);
                }
            }
        }
        result.merge_hubs()
    })
}

/// The hub profile that `--hub NAME` selects. NAME is a hub in the config, or a built-in hub.
pub fn hub_profile(name: &str, project: Option<&Project>) -> Result<&'static HubProfile, Problem> {
    if let Some(hub) = project.and_then(|project| project.config.hubs.get(name)) {
        return Ok(hub.profile(name));
    }
    HubProfile::named(name).ok_or_else(|| {
        Problem::input(format!("there is no hub `{name}`")).help(did_you_mean(name, HubProfile::names()))
    })
}
