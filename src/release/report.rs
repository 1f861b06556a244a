//! The report of `release`, `push`, `test`, `submit` and `publish`. It is their JSON output, and the source of their
//! text output.

use std::time::Duration;

use olmship_check::CheckResult;
use olmship_olm::reference::Reference;
use olmship_olm::version::Version;
use olmship_project::config::Config;
use olmship_remote::cluster::{TestResult, seconds};
use olmship_remote::image::Pushed;
use serde::Serialize;

use super::plan::{self, ImageState, PlannedImage, Role};
use super::{Artifact, Delivery, Log, Options, Outcome, Plan, PullRequest, ReleaseChanges, Results, Step};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub package: String,
    pub version: Option<Version>,
    pub dry_run: bool,
    pub steps: Vec<StepReport>,
    #[serde(flatten)]
    pub check: Option<CheckResult>,
    pub changes: Vec<ReleaseChanges>,
    pub images: Vec<ImageReport>,
    /// The names of all planned test scenarios, including those that did not run.
    pub planned_tests: Vec<String>,
    pub tests: Vec<TestResult>,
    pub pull_requests: Vec<PullRequest>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub publish: Vec<Artifact>,
}

#[derive(Serialize)]
pub struct StepReport {
    pub step: Step,
    pub outcome: Outcome,
    pub detail: String,
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub duration: Duration,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImageReport {
    pub role: Role,
    pub name: Reference,
    pub digest: Option<String>,
    pub outcome: Outcome,
    /// Why a dry run did not build the image, or why the real run may push a different digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag_after_test: Option<Reference>,
    /// The git-ignored files and folders inside the image's sources that were left out of the image.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<String>,
    /// Whether this run signed the image. None if `images.sign` is not set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signed_now: Option<bool>,
}

impl Report {
    pub(super) fn new(config: &Config, options: &Options, plan: Plan, results: Results, log: &Log) -> Self {
        let mut report = Self {
            package: config.package.clone(),
            version: Some(config.version.clone()),
            dry_run: options.dry_run.is_some(),
            steps: StepReport::all(log),
            planned_tests: plan::scenarios_of(&plan.hubs).iter().map(|planned| planned.scenario.name()).collect(),
            ..Self::default()
        };
        if options.runs(Step::Push) {
            report.images = plan.images().map(|image| ImageReport::new(image, &results, config)).collect();
        }
        if options.runs(Step::Submit) {
            report.changes = ReleaseChanges::of(plan.hubs.iter().map(|hub| &hub.rendering));
        }
        for hub in config.hubs.keys() {
            let delivery = match results.pull_requests.get(hub) {
                Some(delivery) => delivery,
                None if options.runs(Step::Submit) && log.failures.include_hub(hub) => &Delivery::Failed,
                None => continue,
            };
            let planned = plan.hubs.iter().find(|planned| planned.name() == hub);
            let change = planned.and_then(|planned| planned.change.as_ref());
            let mut pull = PullRequest::new(hub, change, delivery);
            if let (Delivery::Planned, Some(planned), Some(change)) = (delivery, planned, change) {
                pull.diff = Some(planned.rendering.text_diff(change));
            }
            report.pull_requests.push(pull);
        }
        report.publish = results.artifacts.or(plan.publishing.map(|planned| planned.artifacts)).unwrap_or_default();
        Self { check: plan.check.or(plan.image_check), tests: results.tests, ..report }
    }
}

impl StepReport {
    pub(super) fn all(log: &Log) -> Vec<Self> {
        let steps = log.steps.iter().map(|result| Self {
            step: result.step,
            outcome: result.summary.outcome(),
            detail: result.summary.to_string(),
            duration: result.duration,
        });
        steps.collect()
    }
}

impl ImageReport {
    pub fn is_history(&self) -> bool {
        self.role == Role::History
    }

    fn new(image: &PlannedImage, results: &Results, config: &Config) -> Self {
        Self {
            role: image.role,
            name: image.name.clone(),
            digest: image.digest().map(str::to_owned),
            outcome: match (results.pushed.get(&image.name), &image.state) {
                (Some(Pushed::Now), _) => Outcome::Done,
                (Some(Pushed::Before), _) | (None, ImageState::InRegistry(_)) => Outcome::AlreadyDone,
                (None, _) => Outcome::Skipped,
            },
            reason: match &image.state {
                ImageState::NotBuilt(needs) => Some(needs.to_string()),
                _ => image.caveat.map(|caveat| caveat.to_string()),
            },
            tag_after_test: image.tag_after_test.clone(),
            omitted: image.source.iter().flat_map(|source| source.left_out.clone()).collect(),
            signed_now: config.images.sign.is_some().then(|| results.signed.get(&image.name) == Some(&Pushed::Now)),
        }
    }
}
