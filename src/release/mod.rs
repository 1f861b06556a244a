//! Releasing an operator version. A release has four stages, each of which uses only the results of earlier stages:
//! load the inputs, plan the release, apply the plan, and report.

mod apply;
mod artifact;
mod auto;
mod changes;
mod check_images;
mod clean_up;
mod dist;
mod dry_run;
#[cfg(test)]
mod fixtures;
mod load;
mod log;
mod notify;
mod options;
mod plan;
mod pull_request;
mod report;
mod results;
mod retry;
mod status;
mod summary;
mod test_path;
mod uncommitted;

use anyhow::Result;
pub use artifact::{Artifact, ArtifactKind, ArtifactState};
pub use auto::{AutoOptions, AutoRelease, auto_release};
pub use changes::ReleaseChanges;
pub use check_images::check_images;
pub use clean_up::clean_up;
pub use dist::{hub_folder, write_pull_request};
use load::Inputs;
pub use load::{HubState, HubsRead, read_hubs};
use log::{Failures, Log, RunningStep, StepResult};
pub use log::{Outcome, Step};
use olmship_base::files::Undo;
use olmship_base::progress;
use olmship_project::bump::Unfinished;
use olmship_project::config::Project;
use olmship_remote::image::Registries;
pub use options::{DryRun, Options, Start, TestOptions};
pub use plan::NextRelease;
use plan::{Bundles, HubBundle, HubPlan, Plan, Planner};
pub use pull_request::{Delivery, ForgeAccess, PullRequest};
pub use report::Report;
use results::Results;
use retry::PendingVersion;
use status::PublishProgress;
pub use status::{artifacts, describe as describe_status, status};
pub use test_path::test_path;

/// The report and the errors of a finished run.
pub struct Finished {
    pub report: Report,
    pub errors: Vec<anyhow::Error>,
}

impl Finished {
    /// Returns the errors to print. An error that occurred several times, such as once per hub, is listed once.
    pub fn distinct_errors(&self) -> Vec<&anyhow::Error> {
        log::distinct(&self.errors)
    }
}

/// Runs the steps that `options` selects. Errors are returned with the report, because some hubs may still succeed.
pub async fn run(project: &Project, options: &Options) -> Finished {
    if options.bump.is_none() || options.dry_run.is_some() || options.only_tests() {
        return run_without_locking(project, options).await;
    }
    // Read the config again, because another bump may have changed it while this run waited for the lock.
    match Unfinished::lock(project).and_then(|lock| Ok((lock, project.reopen()?))) {
        Ok((_lock, project)) => run_without_locking(&project, options).await,
        Err(error) => {
            let report = Report::new(&project.config, options, Plan::default(), Results::default(), &Log::default());
            Finished { report, errors: vec![error] }
        }
    }
}

/// Like [`run`], for a caller that already holds the bump lock or does not need it.
async fn run_without_locking(project: &Project, options: &Options) -> Finished {
    let mut finished = run_with_save(project, options, async |inputs, _| inputs.save(options)).await;
    if options.is_full_release() && options.dry_run.is_none() && finished.errors.is_empty() {
        finished.errors.extend(PendingVersion::clear(project).err());
    }
    notify::send(project, options, &finished).await;
    finished
}

/// Runs the release, and calls `save` to write the version bump and `bundle/`.
///
/// `save` is the first write of a full release. It is called with the bundles that passed the preflight and the check,
/// if there are any. It may return an `Undo`, which is applied if planning then fails for every hub.
async fn run_with_save(
    project: &Project,
    options: &Options,
    save: impl AsyncFnOnce(&Inputs, &[HubBundle]) -> Result<Option<Undo>>,
) -> Finished {
    let mut log = Log::default();
    let report = match load::load(project, options, &mut log).await {
        Some(inputs) => {
            let (plan, results) = plan_and_apply(&inputs, options, save, &mut log).await;
            Report::new(&inputs.project.config, options, plan, results, &log)
        }
        None => Report::new(&project.config, options, Plan::default(), Results::default(), &log),
    };
    Finished { report, errors: log.failures.into_errors() }
}

async fn plan_and_apply(
    inputs: &Inputs,
    options: &Options,
    save: impl AsyncFnOnce(&Inputs, &[HubBundle]) -> Result<Option<Undo>>,
    log: &mut Log,
) -> (Plan, Results) {
    let registries = Registries::new(Some(&inputs.project));
    // A dry run has no `Access`, so it cannot write to a server.
    let mut access = None;
    if options.dry_run.is_none() {
        let (granted, result) = apply::preflight(inputs, &registries, options).await;
        log.record(result);
        if granted.is_none() {
            return Default::default();
        }
        access = granted;
    } else {
        log.failures.ok(warn_of_unpublishable(inputs, options));
    }
    let hubs = access.as_ref().map_or(&inputs.hubs, |access| &access.hubs);
    let mut bundles = Bundles::render_and_check(inputs, hubs, options, log);
    // The bump is saved before the build, because the build reads the bumped files.
    let mut saved_bump = None;
    if options.is_full_release() && !bundles.accepted.is_empty() {
        match save(inputs, &bundles.accepted).await {
            Ok(undo) => saved_bump = undo,
            Err(error) => bundles.refuse_all(error, &mut log.failures),
        }
    }
    if access.is_some()
        && let Some(limit) = options.wait_for_image
        && let Err(error) = apply::await_images(&bundles.accepted, &registries, limit).await
    {
        bundles.refuse_all(error, &mut log.failures);
    }

    let mut build = RunningStep::start(Step::Build);
    let will_build = options.builds() && !bundles.accepted.is_empty();
    let failures = if will_build { &mut build.failures } else { &mut log.failures };
    let signer = access.as_ref().and_then(|access| access.signer.as_ref());
    let plan = plan::plan(&Planner { inputs, registries: &registries, signer, options }, bundles, failures).await;
    let mut hubs: Vec<&HubPlan> = plan.hubs.iter().collect();
    if let Some(summary) = plan.check_summary() {
        log.amend(Step::Check, summary);
    }
    if will_build {
        log.record(build.finish(plan.build_summary()));
    }
    if let Some(access) = &access {
        apply::check_plan(&mut hubs, access, options, &mut log.failures).await;
        if let Some((forge, publishing)) = access.release.as_ref().zip(plan.publishing.as_ref())
            && log.failures.ok(forge.check_plan(&inputs.project, publishing).await).is_none()
        {
            hubs.clear();
        }
    }

    let mut results = Results::default();
    if !hubs.is_empty() {
        results = match &access {
            Some(access) => apply::apply(inputs, &plan, hubs, access, options, log).await,
            None => dry_run::dry_run(inputs, &plan, &registries, options, log).await,
        };
    }
    if plan.hubs.is_empty()
        && let Some(undo) = saved_bump
    {
        log.failures.ok(revert_bump(undo));
    }
    log.failures.ok(dist::write_evidence(&inputs.project, &plan, &results));
    (plan, results)
}

/// Warns in a dry run of what the preflight of a real run would refuse in this checkout.
fn warn_of_unpublishable(inputs: &Inputs, options: &Options) -> Result<()> {
    let config = &inputs.project.config;
    if options.publishes(config) && uncommitted::is_off_tag(&inputs.project)? {
        let tag = config.bump.tag(&config.version);
        progress::warn(format_args!("a real run would stop: the tag {tag} is not on the current commit"));
    }
    if let Some(problem) = uncommitted::problem(inputs, options)? {
        progress::warn(format_args!("a real run would stop: {}", problem.message));
    }
    Ok(())
}

fn revert_bump(undo: Undo) -> Result<()> {
    if undo.apply()? {
        progress::status("Reverted", "the bump, because nothing was released");
    } else {
        progress::warn("the version bump was not reverted, because one of its files was edited during this run");
    }
    Ok(())
}
