//! A release: first a plan, then the steps that carry it out.

#[path = "apply/push.rs"]
mod apply;
#[path = "plan/images.rs"]
mod artifacts;
mod dist;
mod leftovers;
mod notify;
#[path = "plan/bundles.rs"]
mod plan;
#[path = "apply/preflight.rs"]
mod preflight;
#[path = "dry_run.rs"]
mod preview;
#[path = "apply/test.rs"]
mod rehearsal;
mod report;
#[path = "plan/scenarios.rs"]
mod scenarios;
#[path = "status.rs"]
mod standing;
#[path = "apply/submit.rs"]
mod submission;
#[path = "apply/verify.rs"]
mod verify;
#[path = "test_path.rs"]
mod walk;

use anyhow::{Result, bail};
pub use leftovers::clean_up;
pub use plan::{Plan, read_hubs};
pub use rehearsal::TestOptions;
use report::PullRequest;
pub use report::{Outcome, Report, Step};
pub use scenarios::Start;
pub use standing::standing;
pub use walk::test_path;

use crate::bump::{self, Bump};
use crate::config::Project;
use crate::diagnostic::{Problem, Severity, count, listed};
use crate::hub::{Hub, Snapshot};
use crate::image::Registries;
use crate::version::Level;
use crate::{progress, render};

#[derive(Default)]
pub struct Options {
    /// The steps that the command covers. Rendering is always done.
    pub steps: Vec<Step>,
    /// Those of them that the user has turned off.
    pub skipped: Vec<Step>,
    /// All hubs when empty.
    pub hubs: Vec<String>,
    pub bump: Option<Level>,
    pub dry_run: Option<DryRun>,
    pub force: bool,
    pub test: TestOptions,
}

/// What a dry run may do beyond reading the hubs.
#[derive(Clone, Copy, Default)]
pub struct DryRun {
    pub online: bool,
    pub build: bool,
}

impl Options {
    fn runs(&self, step: Step) -> bool {
        self.steps.contains(&step) && !self.skipped.contains(&step)
    }

    /// Whether this is `release` itself, rather than one of its steps alone.
    fn is_whole(&self) -> bool {
        self.steps == Step::ALL
    }
}

/// Runs as far as it can. The report tells what was done, and what stopped it.
pub async fn run(project: Project, options: &Options) -> Report {
    let mut report = Report::new(&project.config, options);
    let webhook = project.config.submit.webhook_env.clone().filter(|_| options.is_whole() && options.dry_run.is_none());
    if let Err(error) = steps(project, options, &mut report).await {
        report.fail(error);
    }
    if let Some(variable) = webhook {
        notify::send(&variable, &report).await;
    }
    report
}

async fn steps(project: Project, options: &Options, report: &mut Report) -> Result<()> {
    let (hubs, unread) = read_hubs(&project, &options.hubs).await?;
    report.errors.extend(unread);
    // A hub that was not read may lack this version, and then a bump would be the second.
    if !report.errors.is_empty() && (hubs.is_empty() || options.bump.is_some()) {
        return Ok(());
    }
    let bump = options.bump.as_ref().map(|level| plan_bump(&project, level, &hubs)).transpose()?.flatten();
    let project = bump.as_ref().map_or(&project, |bump| &bump.project);
    report.version = Some(project.config.version.clone());
    let registries = Registries::new(Some(project));
    let access = match options.dry_run {
        None => Some(preflight::run(project, &hubs, &registries, options, report).await?),
        Some(_) => None,
    };

    report.begin(Step::Render);
    if access.is_some()
        && let Some(bump) = &bump
    {
        bump.save(&render::Sources::read(project)?.render_neutral(project)?.bundle)?;
    }
    let mut plan = Plan::new(project, &hubs)?;
    plan.may_be_published |= !report.errors.is_empty()
        || (options.runs(Step::Push) && is_published_elsewhere(project, &options.hubs).await?);
    if options.is_whole() && access.is_some() {
        render::BundleUpdate::new(project, &plan.sources.render_neutral(project)?.bundle)?
            .commit(crate::files::Transaction::begin(project.root())?)?;
    }
    dist::write_pull_requests(&plan, report)?;
    report.end(Outcome::Done, listed(plan.targets.iter().map(|target| target.describe())));

    if options.runs(Step::Submit) {
        plan.drop_refused(|target| target.require_catalogs_caught_up(), options, report);
    }
    if plan.targets.is_empty() {
        return Ok(());
    }
    if report.begin_if(options, Step::Check) {
        let outcome = report.check.insert(plan.check());
        let (errors, warnings) = (outcome.count(Severity::Error), outcome.count(Severity::Warning));
        dist::write_pull_requests(&plan, report)?;
        if errors > 0 {
            bail!(Problem::operator(format!("the release has {}; nothing was pushed", count(errors, "error"))));
        }
        report.end(Outcome::Done, format!("no errors, {}", count(warnings, "warning")));
    }
    match access {
        Some(access) => apply::run(&mut plan, &access, &registries, options, report).await,
        None => preview::run(&mut plan, &registries, options, report).await,
    }
}

/// Whether a hub that `--hub` leaves out has this version, or cannot say.
async fn is_published_elsewhere(project: &Project, covered: &[String]) -> Result<bool> {
    let others: Vec<_> =
        project.config.hubs.keys().filter(|name| !covered.is_empty() && !covered.contains(name)).cloned().collect();
    if others.is_empty() {
        return Ok(false);
    }
    let (hubs, unread) = read_hubs(project, &others).await?;
    Ok(!unread.is_empty()
        || hubs.iter().any(|(_, snapshot)| snapshot.package.bundle_of(&project.config.version).is_some()))
}

/// A version that some hub still lacks is a release that has not finished, so a retry keeps it.
fn plan_bump(project: &Project, level: &Level, hubs: &[(Hub, Snapshot)]) -> Result<Option<Bump>> {
    let version = &project.config.version;
    let is_behind = |(_, snapshot): &&(Hub, Snapshot)| {
        snapshot.package.bundles.iter().all(|bundle| bundle.version().as_ref() < Some(version))
    };
    let behind: Vec<_> = hubs.iter().filter(is_behind).map(|(hub, _)| &hub.name).collect();
    if !behind.is_empty() && !matches!(level, Level::Exact { .. } | Level::Tag) {
        progress::status("Keeping", format_args!("{version}, which is not in {} yet", listed(behind)));
        return Ok(None);
    }
    let bump =
        Bump::plan(project, &bump::Request { level, operand: None, allow_backwards: false, dated_by_commit: true })?;
    if bump.edits.is_empty() {
        return Ok(None);
    }
    progress::status("Bumping", format_args!("{} to {}", bump.from, bump.to));
    Ok(Some(bump))
}
