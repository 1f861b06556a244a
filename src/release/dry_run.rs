//! The steps that a dry run performs instead of applying the plan. They get no client that can write to a server.

use anyhow::{Context, Result};
use olmship_base::progress;
use olmship_olm::reference::Reference;
use olmship_remote::image::{ChartArchive, Denied, Registries};

use super::apply::verify;
use super::load::Inputs;
use super::plan::{self, HubPlan};
use super::summary::{SkipReason, Summary};
use super::{Delivery, Log, Options, Plan, Results, RunningStep, Step, StepResult};

/// Reports what the remaining steps would do.
pub(super) async fn dry_run(
    inputs: &Inputs,
    plan: &Plan,
    registries: &Registries,
    options: &Options,
    log: &mut Log,
) -> Results {
    let mut hubs: Vec<&HubPlan> = plan.hubs.iter().collect();
    let mut results = Results::default();
    log.record_if_skipped(Step::Test, options);
    if options.runs(Step::Test) {
        let scenarios = plan::scenarios_of(&plan.hubs).len();
        log.record(StepResult::skipped(Step::Test, SkipReason::DryTest { scenarios }));
    }
    log.record_if_skipped(Step::Push, options);
    if options.runs(Step::Push) {
        log.record(StepResult::skipped(Step::Push, SkipReason::DryPush));
    }
    log.record_if_skipped(Step::Verify, options);
    if options.runs(Step::Verify) {
        log.record(verify_other_images(&mut hubs, registries, options).await);
    }
    if hubs.is_empty() {
        return results;
    }
    log.record_if_skipped(Step::Submit, options);
    if options.runs(Step::Submit) {
        for hub in hubs.iter().filter(|hub| hub.rendering.hub.is_some()) {
            let delivery = if hub.change.is_some() { Delivery::Planned } else { Delivery::Merged };
            results.pull_requests.insert(hub.name().to_owned(), delivery);
        }
        let pull_requests = hubs.iter().filter(|hub| hub.change.is_some()).count();
        log.record(StepResult::skipped(Step::Submit, SkipReason::DrySubmit { pull_requests }));
    }
    if let Some(publishing) = plan.to_publish(&inputs.project.config, &hubs, options, log) {
        let mut step = RunningStep::start(Step::Publish);
        if let Some(chart) = inputs.chart.as_ref().filter(|_| options.reads_registries()) {
            for name in chart.names() {
                step.failures.ok(require_no_other_chart(&chart.archive, name, registries).await);
            }
        }
        log.record(step.finish(Summary::Skipped(SkipReason::DryPublish { files: publishing.files().len() })));
    }
    results
}

/// Fails if the registry has the chart's version with other content.
async fn require_no_other_chart(archive: &ChartArchive, name: &Reference, registries: &Registries) -> Result<()> {
    match registries.find(name).await.with_context(|| format!("cannot tell whether {name} is published")) {
        Ok(Some(found)) => archive.require_same_as(name, &found, registries).await,
        // A dry run must work without a login.
        Err(error) if error.is::<Denied>() => {
            progress::warn(format_args!("{error:#}"));
            Ok(())
        }
        absent_or_failed => absent_or_failed.map(drop),
    }
}

/// With `--online`, verifies the images that olmship does not build. The images that it builds are not pushed yet.
async fn verify_other_images(hubs: &mut Vec<&HubPlan>, registries: &Registries, options: &Options) -> StepResult {
    if !options.reads_registries() {
        return StepResult::skipped(Step::Verify, SkipReason::DryVerify);
    }
    if options.only_publishes() {
        return StepResult::skipped(Step::Verify, SkipReason::DryPush);
    }
    let mut step = RunningStep::start(Step::Verify);
    let excludes_operator = hubs.iter().any(|hub| hub.rendering.config.builds_images());
    let public = verify::require_public(hubs, registries, &mut step.failures, |_| Some(verify::Scope::NotOwn)).await;
    step.finish(Summary::Public { images: verify::count_images(&public), signed: 0, excludes_operator })
}
