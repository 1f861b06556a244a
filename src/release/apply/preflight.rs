//! The preflight step: confirming credentials, tools and other prerequisites before anything is written.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use indexmap::IndexMap;
use olmship_base::diagnostic::Problem;
use olmship_base::progress;
use olmship_base::secret::Secret;
use olmship_olm::reference::Reference;
use olmship_project::config::{Config, Project};
use olmship_project::work_tree::Revisions;
use olmship_remote::image::{OperatorImageSpec, Pusher, Registries, Signer};
use olmship_remote::submit;
use olmship_remote::submit::{Address, Identity, Submitter};

use super::publish::{ReleaseAccess, published_chart};
use super::{TestClusters, retain_successful, verify};
use crate::release::load::{HubState, Inputs, LoadedChart, Publication};
use crate::release::plan::{self, HubPlan};
use crate::release::summary::Summary;
use crate::release::{Failures, ForgeAccess, Options, RunningStep, Step, StepResult, dist, log, uncommitted};

/// The clients with which a release writes to registries, clusters and forges. A dry run has no `Access`.
pub struct Access<'a> {
    pub pusher: Pusher<'a>,
    pub signer: Option<Signer<'a>>,
    pub clusters: Option<TestClusters<'a>>,
    pub release: Option<ReleaseAccess>,
    /// The hubs that passed the preflight.
    pub hubs: Vec<Rc<HubState>>,
    forges: BTreeMap<&'a str, ForgeAccess<'a>>,
}

impl Access<'_> {
    /// Returns None if the hub needs no pull request, the hub is not on a forge, or the submit step does not run.
    pub fn forge(&self, hub: &HubPlan) -> Option<&ForgeAccess<'_>> {
        hub.change.as_ref().and(self.forges.get(hub.name()))
    }
}

/// The preflight step. It returns no `Access` if the run cannot continue for any hub.
pub async fn preflight<'a>(
    inputs: &'a Inputs,
    registries: &'a Registries,
    options: &Options,
) -> (Option<Access<'a>>, StepResult) {
    let mut step = RunningStep::start(Step::Preflight);
    let project = &inputs.project;
    // Any missing prerequisite stops every hub. They are collected, so that the user sees all of them at once.
    let mut missing = Failures::default();
    let pusher = Pusher::new(registries);
    let mut access =
        Access { pusher, signer: None, clusters: None, release: None, hubs: Vec::new(), forges: BTreeMap::new() };
    let repositories = repositories(inputs, options, &mut missing).await;
    let may_push = require_push_access(repositories.keys(), &access.pusher, &mut missing).await;
    if options.builds() {
        missing.ok(dist::images_folder(project).require_writable());
        if may_push
            && options.runs(Step::Push)
            && missing.is_empty()
            && matches!(inputs.publication, Publication::Unpublished | Publication::Unrecorded)
        {
            for config in configs(inputs) {
                missing.ok(require_buildable(project, &config, registries, options).await);
            }
        }
    }
    let chart = inputs.chart.as_ref().filter(|chart| chart.target.is_some());
    let will_sign = options.runs(Step::Push) || chart.is_some();
    if will_sign || options.runs(Step::Verify) {
        access.signer = missing.ok(Signer::new(project, registries, will_sign).await).flatten();
    }
    if options.publishes(&project.config) {
        missing.ok(dist::publish_folder(project).require_writable());
        if let Some(chart) = chart.filter(|_| may_push) {
            for name in chart.names() {
                missing.ok(published_chart(&chart.archive, name, registries).await);
            }
        }
        missing.ok(uncommitted::problem(inputs, options).and_then(|problem| Ok(problem.map_or(Ok(()), Err)?)));
        access.release = missing.ok(ReleaseAccess::connect(project, options).await).flatten();
    }
    if options.runs(Step::Test) {
        access.clusters = missing.ok(TestClusters::prepare(Some(project), &options.test).await);
    }
    if may_push && let Some(clusters) = &access.clusters {
        for (repository, _) in repositories.iter().filter(|(_, usage)| **usage == RepositoryUse::TestImages) {
            missing.ok(clusters.require_pullable(repository, registries).await);
        }
    }
    for state in &inputs.hubs {
        let hub = &state.hub;
        missing.ok(dist::hub_folder(project, &hub.name).require_writable());
        if options.runs(Step::Submit)
            && let Some(address) = Address::of(hub)
        {
            let identity = missing.ok(Identity::of(project).await);
            if may_push && options.runs(Step::Push) && options.runs(Step::Verify) && !is_published(inputs) {
                let config = project.config.for_hub(&hub.config);
                missing.ok(verify::require_public_repositories(&config, hub.profile, registries).await);
            }
            let connected = Submitter::connect(hub, address, options.force).await;
            // A forge outage or a conflicting pull request fails only this hub. A wrong or missing token stops every
            // hub.
            let submitter = match connected {
                Err(error) if Problem::within(&error).is_none() => Err(error),
                connected => match missing.ok(connected) {
                    Some(submitter) => {
                        require_no_conflicting_pull_request(&submitter, state, project).await.map(|()| submitter)
                    }
                    None => continue,
                },
            };
            match submitter {
                Ok(submitter) => {
                    let Some(identity) = identity else { continue };
                    let submitter = submitter.with_history(missing.ok(Revisions::around(project.root())).flatten());
                    access.forges.insert(&hub.name, ForgeAccess::new(project, submitter, identity));
                }
                Err(error) => {
                    step.failures.add_for_hubs(
                        [hub.name.as_str()],
                        error.context(format!("cannot submit to hub `{}`", hub.name)),
                    );
                    continue;
                }
            }
        }
        access.hubs.push(Rc::clone(state));
    }
    if let Some(variable) = options.webhook(&project.config).filter(|variable| Secret::from_env(variable).is_none()) {
        progress::warn(format_args!("{variable} is not set, so the webhook will not be notified"));
    }
    if !missing.is_empty() {
        let summary = Summary::Missing(log::distinct(missing.errors()).len());
        step.failures.append(missing);
        return (None, step.finish(summary));
    }
    let clusters = access.clusters.as_ref().map_or(0, TestClusters::named_count);
    let forges = access.forges.len() + usize::from(access.release.is_some());
    let summary = Summary::Reached { repositories: repositories.len(), clusters, forges };
    let can_continue = inputs.hubs.is_empty() || !access.hubs.is_empty();
    (can_continue.then_some(access), step.finish(summary))
}

fn is_published(inputs: &Inputs) -> bool {
    matches!(inputs.publication, Publication::Published)
}

/// Returns the config with each hub's overrides applied, or the plain config if there are no hubs.
fn configs(inputs: &Inputs) -> Vec<Config> {
    let config = &inputs.project.config;
    match inputs.hubs.as_slice() {
        [] => vec![config.clone()],
        hubs => hubs.iter().map(|state| config.for_hub(&state.hub.config)).collect(),
    }
}

/// With `--bump`, fails now if building the operator image would be refused later. By the time of the build, the bump
/// is already saved and may be tagged.
async fn require_buildable(
    project: &Project,
    config: &Config,
    registries: &Registries,
    options: &Options,
) -> Result<()> {
    for spec in OperatorImageSpec::all(project, config)?.iter().filter(|_| options.bump.is_some()) {
        if let Some(found) = registries.find_own(&spec.image).await? {
            plan::require_replaceable(spec, &found, options)?;
        }
        spec.source(&dist::output_paths(project)?, Some(registries)).await?;
    }
    Ok(())
}

/// Returns whether every repository accepts pushes, and adds an error to `missing` for those that do not.
async fn require_push_access(
    repositories: impl Iterator<Item = &Reference>,
    pusher: &Pusher<'_>,
    missing: &mut Failures,
) -> bool {
    let mut refusing = Vec::new();
    for repository in repositories {
        // Report a failed login or an outage once per registry. On ECR, each repository has to be created beforehand,
        // so report every repository.
        let is_reported = refusing.contains(&repository.registry()) && !repository.is_on_ecr();
        if !is_reported && missing.ok(pusher.check_access(repository).await).is_none() {
            refusing.push(repository.registry());
        }
    }
    refusing.is_empty()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RepositoryUse {
    ReleaseImages,
    /// The test pushes images that the cluster has to pull. The repository may receive release images as well.
    TestImages,
}

/// Returns the repositories that the run will push to, and what each is used for.
async fn repositories(
    inputs: &Inputs,
    options: &Options,
    missing: &mut Failures,
) -> IndexMap<Reference, RepositoryUse> {
    let project = &inputs.project;
    let pushes = options.runs(Step::Push);
    let has_named_cluster = options.runs(Step::Test) && !options.test.applied_to(&project.config.test).is_throwaway();
    let tests_there = has_named_cluster && options.test.registry.is_none();
    let usage = if tests_there { RepositoryUse::TestImages } else { RepositoryUse::ReleaseImages };
    let mut repositories = IndexMap::new();
    for config in &configs(inputs) {
        let mut own = Vec::new();
        let specs = if options.builds() { missing.ok(OperatorImageSpec::all(project, config)) } else { None };
        for spec in specs.into_iter().flatten() {
            if missing.ok(spec.require_inputs()).is_some() && !is_published(inputs) {
                missing.ok(spec.require_emulators().await);
            }
            own.push(Ok(spec.image.with_tag("latest")));
        }
        if pushes || tests_there {
            for repository in own.into_iter().chain([config.bundle_repository(), config.catalog_repository()]) {
                repositories.extend(missing.ok(repository).map(|repository| (repository, usage)));
            }
        }
    }
    if let Some(LoadedChart { target: Some(chart), .. }) = &inputs.chart {
        repositories.insert(chart.clone(), RepositoryUse::ReleaseImages);
    }
    if has_named_cluster && let Some(repository) = &options.test.registry {
        repositories.insert(repository.clone(), RepositoryUse::TestImages);
    }
    repositories
}

async fn require_no_conflicting_pull_request(
    submitter: &Submitter<'_>,
    state: &HubState,
    project: &Project,
) -> Result<()> {
    let package = &state.snapshot.package;
    let version = &project.config.version;
    if package.bundle_of(version).is_none() {
        submitter.refuse_while_earlier_is_open(package, version).await?;
        submitter.refuse_while_earlier_is_unpublished(package, version).await?;
        submitter.refuse_if_closed(&submit::release_branch(&package.name, version)).await?;
        submitter.warn_of_review(package);
    }
    Ok(())
}

/// The part of the preflight that needs the finished plan. It finds errors that would otherwise stop the release
/// halfway through the test, or after the push. Hubs that fail are removed from `hubs`.
pub async fn check_plan(hubs: &mut Vec<&HubPlan>, access: &Access<'_>, options: &Options, failures: &mut Failures) {
    if hubs.is_empty() || !(options.runs(Step::Push) || options.runs(Step::Test)) {
        return;
    }
    if options.runs(Step::Verify) {
        verify::require_public(hubs, access.pusher.registries, failures, |hub| {
            access.forge(hub).map(|_| verify::Scope::NotOwn)
        })
        .await;
    }
    retain_successful(hubs, failures, async |hub| match access.forge(hub).zip(hub.change.as_ref()) {
        Some((forge, change)) => forge.submitter.require_own_branch(change).await,
        None => Ok(()),
    })
    .await;
    if let Some(clusters) = &access.clusters
        && let Err(error) = clusters.require_ready(&plan::scenarios_of(hubs.clone()), access.pusher.registries).await
    {
        failures.add(error);
        hubs.clear();
    }
}
