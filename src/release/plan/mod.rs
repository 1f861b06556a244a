//! Planning a release: computing every file, image, test scenario and pull request, without writing to any server.
//!
//! Planning renders the bundles, checks them, builds the images, pins the digests, and then checks the images and
//! digests. A hub that fails is dropped from the plan, and the other hubs continue.

mod bundles;
mod by_digest;
mod catalog;
mod chart_drift;
mod images;
mod late_check;
mod next_release;
mod notes;
mod own_images;
mod pins;
mod publish;
mod scenarios;
mod test_images;

use std::rc::Rc;

use anyhow::Result;
pub use bundles::HubBundle;
pub(super) use by_digest::by_digest;
pub(super) use images::{
    DigestCaveat, ImagePlan, ImageState, MissingFlag, PlannedImage, Planner, Role, needed_images, short_digest,
};
use indexmap::IndexMap;
pub use next_release::NextRelease;
use olmship_base::diagnostic::{Finding, Problem, Severity, count};
use olmship_check::{CheckResult, Checker, Family, OPERATOR_IMAGE_NOT_RUN, Rule};
use olmship_olm::hub::HubChange;
use olmship_olm::reference::Reference;
use olmship_remote::image::{Found, OperatorImageSpec, Source};
use publish::has_published_images;
pub(super) use publish::{CHECKSUMS_FILE, INSTALL_FILE, NOTES_FILE, PublishPlan, release_address};
use scenarios::ReleaseTests;
pub(super) use scenarios::{BundleUnderTest, PlannedScenario};
pub(super) use test_images::{Digests, TestImages, is_for_releases};

use super::load::{HubState, Inputs};
use super::summary::Summary;
use super::{Failures, Log, Options, RunningStep, Step, StepResult, dist};

#[derive(Default)]
pub(super) struct Plan {
    pub check: Option<CheckResult>,
    /// The findings in the built images, if the check step did not run. Otherwise those findings are part of `check`.
    pub image_check: Option<CheckResult>,
    /// The number of errors that only the built images and their digests revealed.
    late_errors: usize,
    /// The hubs for which planning succeeded.
    pub hubs: Vec<HubPlan>,
    /// None if the publish step does not run, or if planning failed for the hubs that have its images.
    pub publishing: Option<PublishPlan>,
}

pub(super) struct HubPlan {
    pub rendering: HubBundle,
    pub images: ImagePlan,
    pub scenarios: Vec<PlannedScenario>,
    /// The tagged reference and the digest reference of each project image that this run builds, compares or tests.
    pub digests: Vec<(Reference, Reference)>,
    /// The content of the pull request. None if the project has no hubs, or if the hub has already merged this version.
    pub change: Option<HubChange>,
}

/// The rendered and checked bundle of each hub, before any image is built.
#[derive(Default)]
pub(super) struct Bundles {
    pub accepted: Vec<HubBundle>,
    /// The bundles that cannot be released. They are still written to `dist/`, so that the user can inspect them.
    refused: Vec<HubBundle>,
    /// The bundle without any hub's settings, if the publish step runs.
    to_publish: Option<HubBundle>,
    check: Option<CheckResult>,
}

impl Bundles {
    /// Runs the render and check steps, and confirms that the test scenarios can be planned.
    pub fn render_and_check(inputs: &Inputs, hubs: &[Rc<HubState>], options: &Options, log: &mut Log) -> Self {
        let mut bundles = Self::default();
        log.record(bundles.render(inputs, hubs, options));
        if bundles.accepted.is_empty() {
            return bundles;
        }
        log.record_if_skipped(Step::Check, options);
        if options.runs(Step::Check) {
            log.record(bundles.check(inputs));
        }
        if options.runs(Step::Test) {
            bundles.refuse_unless(&mut log.failures, |rendering| {
                if options.only_tests() {
                    require_operator_run(rendering, &inputs.checker)?;
                }
                ReleaseTests::new(rendering, &options.test).map(drop).map_err(|problem| match rendering.hub_name() {
                    Some(hub) => Problem { message: format!("in hub `{hub}`, {}", problem.message), ..problem },
                    None => problem,
                })
            });
        }
        bundles
    }

    fn render(&mut self, inputs: &Inputs, hubs: &[Rc<HubState>], options: &Options) -> StepResult {
        let mut step = RunningStep::start(Step::Render);
        for (hub, rendering) in bundles::render_each(&inputs.project, &inputs.sources, hubs) {
            match rendering {
                Ok(rendering) => self.accepted.push(rendering),
                Err(error) => step.failures.add_for_hubs(hub, error),
            }
        }
        if options.publishes(&inputs.project.config) && !self.accepted.is_empty() {
            match publish::render(inputs, options) {
                Ok(rendering) => self.to_publish = Some(rendering),
                Err(error) => self.refuse_all(error, &mut step.failures),
            }
        }
        if options.runs(Step::Submit) {
            self.refuse_unless(&mut step.failures, HubBundle::require_catalogs_caught_up);
        }
        self.refuse_unless(&mut step.failures, HubBundle::require_same_as_published);
        if !options.runs(Step::Check) {
            self.refuse_unless(&mut step.failures, |rendering| rendering.require_readable_history(&inputs.checker));
        }
        let summary = Summary::Rendered(self.accepted.iter().map(HubBundle::summary).collect());
        // If every hub has images of its own, `publish` needs the top-level images as well.
        if options.only_publishes() && !hubs.is_empty() && !publish::is_in_a_hub(&inputs.project) {
            self.accepted.extend(self.to_publish.clone());
        }
        step.finish(summary)
    }

    pub fn refuse_all(&mut self, error: impl Into<anyhow::Error>, failures: &mut Failures) {
        failures.add(error);
        self.refused.append(&mut self.accepted);
    }

    fn refuse_unless(&mut self, failures: &mut Failures, requirement: impl Fn(&HubBundle) -> Result<(), Problem>) {
        for rendering in std::mem::take(&mut self.accepted) {
            match requirement(&rendering) {
                Ok(()) => self.accepted.push(rendering),
                Err(problem) => {
                    failures.add_for_hubs(rendering.hub_name(), problem);
                    self.refused.push(rendering);
                }
            }
        }
    }

    fn check(&mut self, inputs: &Inputs) -> StepResult {
        let mut step = RunningStep::start(Step::Check);
        let mut check = bundles::check(&inputs.checker, &self.accepted);
        match chart_drift::check(&inputs.project, &inputs.sources, &inputs.checker) {
            Ok(drift) => check = check.join(drift),
            Err(error) => self.refuse_all(error, &mut step.failures),
        }
        let errors: Vec<&Finding> = check.findings.iter().filter(|finding| finding.is_blocking()).collect();
        // An error from a hub-specific rule stops only that hub. Any other error stops all hubs, because its fix may
        // change every hub's bundle.
        if errors.iter().any(|error| Rule::of(error).is_none_or(|rule| rule.family != Family::Hub)) {
            let message = format!("the release has {}; nothing was pushed", count(errors.len(), "error"));
            self.refuse_all(Problem::operator(message), &mut step.failures);
        }
        self.refuse_unless(&mut step.failures, |rendering| {
            let hub = rendering.hub_name().unwrap_or_default();
            require_no_errors(
                rendering,
                errors.iter().filter(|error| error.hubs.iter().any(|name| name == hub)).count(),
            )
        });
        let warnings = check.count(Severity::Warning);
        self.check = Some(check);
        step.finish(Summary::Checked { warnings })
    }
}

/// Fails if no container runs the operator image. A run that only tests skips the check step, which reports this, and
/// would otherwise pass without ever running that image.
fn require_operator_run(rendering: &HubBundle, checker: &Checker) -> Result<(), Problem> {
    let is_unused = |finding: &Finding| finding.rule == OPERATOR_IMAGE_NOT_RUN.name && finding.is_blocking();
    let unused = rendering.check(checker).findings.into_iter().find(is_unused);
    unused.map(olmship_check::as_problem).map_or(Ok(()), Err)
}

fn require_no_errors(rendering: &HubBundle, errors: usize) -> Result<(), Problem> {
    let found = count(errors, "error");
    match rendering.hub_name() {
        _ if errors == 0 => Ok(()),
        Some(hub) => Err(Problem::operator(format!(
            "hub `{hub}` would refuse the release for {found}; nothing was pushed for it"
        ))),
        None => Err(Problem::operator(format!("the release has {found}; nothing was pushed"))),
    }
}

/// Builds and pins the images, plans the tests and the pull requests, and writes all of it into `dist/`.
pub(super) async fn plan(planner: &Planner<'_>, mut bundles: Bundles, failures: &mut Failures) -> Plan {
    let Planner { inputs, registries, options, .. } = *planner;
    let own_images = planner.own_images(&mut bundles, failures).await;
    let mut plan = Plan { check: bundles.check, ..Plan::default() };
    let mut late = CheckResult::default();
    for rendering in bundles.accepted {
        let own = rendering.config.own_images().iter().filter_map(|own| own_images.get(&own.name)).cloned().collect();
        let checked = async {
            let hub = plan_hub(planner, &rendering, own).await?;
            let found = planner.check_built(&hub, plan.check.as_ref()).await?;
            let errors = found.findings.iter().filter(|finding| finding.is_blocking()).count();
            late = std::mem::take(&mut late).join(found);
            require_no_errors(&rendering, errors)?;
            anyhow::Ok(hub)
        };
        match checked.await {
            Ok(hub) => plan.hubs.push(hub),
            Err(error) => {
                failures.add_for_hubs(rendering.hub_name(), error);
                bundles.refused.push(rendering);
            }
        }
    }
    plan.add_findings(late.merge_hubs());
    if let Some(rendering) = &bundles.to_publish
        && let Some(hub) =
            plan.hubs.iter().find(|hub| has_published_images(&hub.rendering.config, &inputs.project.config))
    {
        plan.publishing = failures.ok(planner.publishing(rendering, hub).await);
        if plan.publishing.is_none() {
            bundles.refused.extend(plan.hubs.drain(..).map(|hub| hub.rendering));
        }
    }
    if let Err(error) = dist::write_planned(&inputs.project, &plan, &bundles.refused, registries, options).await {
        failures.add(error);
        plan.hubs.clear();
    }
    plan
}

async fn plan_hub(planner: &Planner<'_>, unpinned: &HubBundle, own: Vec<PlannedImage>) -> Result<HubPlan> {
    let rendering = planner.pinned(unpinned, &own).await?;
    rendering.require_same_as_published()?;
    let options = planner.options;
    let digests = planner.own_digests(&rendering, &own).await?;
    let mut scenarios = Vec::new();
    if options.runs(Step::Test) {
        let (images, digests) = TestImages::plan(&rendering, &own, digests.clone(), options)?;
        scenarios = ReleaseTests::new(&rendering, &options.test)?.plan(&images, &digests)?;
    }
    Ok(HubPlan {
        images: planner.images(&rendering, own).await?,
        scenarios,
        digests,
        change: if rendering.published().is_some() { None } else { rendering.change()? },
        rendering,
    })
}

/// Fails if the image tag exists and olmship did not build that image, unless `--force` is given. The team's own
/// pipeline may have pushed it, often for more platforms than olmship is configured to build.
pub(super) fn require_replaceable(spec: &OperatorImageSpec, found: &Found, options: &Options) -> Result<(), Problem> {
    if Source::is_recorded_in(&found.manifest) || (options.force && options.runs(Step::Push)) {
        return Ok(());
    }
    Err(Problem::input(format!("{} exists, and olmship did not build it", spec.image)).help(format!(
        "to release that image, remove `dockerfile` or `base` from {}; to replace it, pass --force to `push` or `release`",
        spec.own.setting()
    )))
}

impl HubPlan {
    /// Returns the hub's name, or an empty string for a project without hubs.
    pub fn name(&self) -> &str {
        self.rendering.hub_name().unwrap_or_default()
    }
}

impl Plan {
    fn add_findings(&mut self, late: CheckResult) {
        self.late_errors = late.count(Severity::Error);
        match self.check.take() {
            Some(earlier) => self.check = Some(earlier.join(late)),
            None => self.image_check = (!late.findings.is_empty()).then_some(late),
        }
    }

    /// The summary of the check step, including the findings in the built images. None if the check step did not run.
    pub fn check_summary(&self) -> Option<Summary> {
        let check = self.check.as_ref()?;
        Some(match self.late_errors {
            0 => Summary::Checked { warnings: check.count(Severity::Warning) },
            errors => {
                Summary::Failed(format!("checking the built images and their digests found {}", count(errors, "error")))
            }
        })
    }

    pub fn build_summary(&self) -> Summary {
        let images = self.images().filter(|image| image.built().is_some()).count();
        Summary::Built { images, unbuilt: self.images().filter(|image| image.digest().is_none()).count() }
    }

    /// Returns the images of all hubs in push order, without duplicates.
    pub fn images(&self) -> impl Iterator<Item = &PlannedImage> {
        let mut images: Vec<_> = self.hubs.iter().flat_map(|hub| hub.images.all()).collect();
        images.sort_by_key(|image| !image.role.is_own());
        images.into_iter().map(|image| (&image.name, image)).collect::<IndexMap<_, _>>().into_values()
    }
}

/// Returns the test scenarios of these hubs, with each shared scenario once.
pub(super) fn scenarios_of<'a>(hubs: impl IntoIterator<Item = &'a HubPlan>) -> Vec<PlannedScenario> {
    scenarios::without_repeats(hubs.into_iter().map(|hub| hub.scenarios.as_slice()))
}
