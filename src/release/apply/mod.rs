//! The steps that write to registries, clusters and forges. They never modify the plan.

mod await_image;
mod preflight;
mod provenance;
mod publish;
mod push;
mod sign;
mod submit;
mod test;
pub(super) mod verify;

use anyhow::Result;
pub(super) use await_image::await_images;
pub(super) use preflight::{Access, check_plan, preflight};
pub(super) use test::{TestClusters, connect};

use super::load::Inputs;
use super::plan::HubPlan;
use super::{Failures, Log, Options, Plan, Results, Step};

/// Runs the test, push, verify, submit and publish steps for `hubs`. A hub that fails a step before the submit step is
/// left out of the later steps, and holds back the publish step.
pub(super) async fn apply(
    inputs: &Inputs,
    plan: &Plan,
    mut hubs: Vec<&HubPlan>,
    access: &Access<'_>,
    options: &Options,
    log: &mut Log,
) -> Results {
    let mut results = Results::default();
    log.record_if_skipped(Step::Test, options);
    // The preflight prepares the clusters only if the test step runs.
    if let Some(clusters) = &access.clusters {
        log.record(test::run(clusters, &mut hubs, access.pusher.registries, &mut results).await);
    }
    if hubs.is_empty() || options.only_tests() {
        return results;
    }
    log.record_if_skipped(Step::Push, options);
    if options.runs(Step::Push) {
        log.record(push::run(&inputs.project, &mut hubs, access, &mut results).await);
    }
    if options.runs(Step::Test) {
        retain_successful(&mut hubs, &mut log.failures, async |hub| push::tag_tested(hub, &access.pusher).await).await;
    } else {
        push::warn_of_untested_tags(&hubs);
    }
    if hubs.is_empty() {
        return results;
    }
    log.record_if_skipped(Step::Verify, options);
    if options.runs(Step::Verify) {
        log.record(verify::run(&mut hubs, access, options, &mut results).await);
    }
    if hubs.is_empty() {
        return results;
    }
    log.record_if_skipped(Step::Submit, options);
    if options.runs(Step::Submit) {
        log.record(submit::run(inputs, plan, &hubs, access, &mut results).await);
    }
    if let Some(publishing) = plan.to_publish(&inputs.project.config, &hubs, options, log) {
        log.record(publish::run(inputs, publishing, access, &mut results).await);
    }
    results
}

/// Runs `work` for one hub after another, and keeps only the hubs for which it succeeds.
async fn retain_successful<'a>(
    hubs: &mut Vec<&'a HubPlan>,
    failures: &mut Failures,
    mut work: impl AsyncFnMut(&'a HubPlan) -> Result<()>,
) {
    for hub in std::mem::take(hubs) {
        match work(hub).await {
            Ok(()) => hubs.push(hub),
            Err(error) => failures.add_for_hubs(hub.rendering.hub_name(), error),
        }
    }
}
