//! Changing what a hub offers, with no new bundle: propose an edit, render and judge it, then deliver it.

mod action;
mod deliver;
mod drift;
mod edit;
mod outline;
mod plan;
mod render;
mod report;
mod shelf;
mod steps;
mod template;
mod text;

pub use action::Action;
use anyhow::{Result, bail};
use edit::{Proposal, Subject};
use plan::Plan;
pub use report::{HubReport, Report};

use crate::check::Checker;
use crate::config::Project;
use crate::diagnostic::{Problem, Severity, count};
use crate::hub::{GraphMode, Package};
use crate::image::Registries;
use crate::release::{HubsRead, Outcome, read_hubs};

pub struct Request {
    pub action: Action,
    /// All hubs when empty.
    pub hubs: Vec<String>,
    /// Rules whose findings are accepted this once.
    pub waived: Vec<String>,
    /// Only compare the catalogs with their templates.
    pub check: bool,
    pub dry_run: bool,
    pub online: bool,
    pub force: bool,
}

/// What all hubs of one run share.
struct Run<'a> {
    request: &'a Request,
    checker: Checker,
    registries: Option<Registries>,
}

/// One pull request for each hub. One hub's failure stops no other.
pub async fn in_hubs(project: &Project, request: &Request) -> Result<Report> {
    let (run, mut report) = Run::new(Some(project), request)?;
    let HubsRead { hubs, unread } = read_hubs(project, &request.hubs).await?;
    for (name, error) in unread {
        report.add(HubReport::new(Some(&name), &project.config.package), Err(error));
    }
    for state in hubs {
        let (hub, package) = (&state.hub, &state.snapshot.package);
        let mut entry = HubReport::new(Some(&hub.name), &package.name);
        let mut result = run.plan(package, hub.config.bundle_repository.as_deref(), &mut entry).await;
        if result.is_ok() && entry.outcome == Outcome::Done {
            let delivery = deliver::to_hub(project, &state, &run, &mut entry).await;
            result = delivery.map(|pull| report.pull_requests.push(pull));
        } else if !request.check {
            result = result.and(deliver::clear_dist(project, &hub.name));
        }
        report.add(entry, result);
    }
    Ok(concluded(report))
}

/// Writes into a hub's checkout. Packages are read one at a time.
pub async fn in_checkout(
    project: Option<&Project>,
    packages: impl Iterator<Item = Result<Package, Problem>>,
    request: &Request,
) -> Result<Report> {
    let (run, mut report) = Run::new(project, request)?;
    for package in packages {
        let package = package?;
        let mut entry = HubReport::new(None, &package.name);
        let mut result = run.plan(&package, None, &mut entry).await;
        if result.is_ok() && entry.outcome == Outcome::Done {
            result = deliver::to_checkout(&package, request, &mut entry);
        }
        report.add(entry, result);
    }
    Ok(concluded(report))
}

/// A run that could do nothing anywhere is no success.
fn concluded(mut report: Report) -> Report {
    if report.hubs.iter().all(|hub| hub.outcome == Outcome::Skipped) {
        let reasons: Vec<_> = report
            .hubs
            .iter()
            .map(|hub| format!("{}: {}", hub.hub.as_ref().unwrap_or(&hub.package), hub.detail))
            .collect();
        let reason = if reasons.is_empty() { "the config names no hub".to_owned() } else { reasons.join("; ") };
        report.errors.push(Problem::input(format!("there is nowhere to {}: {reason}", report.action)).into());
    }
    report
}

impl<'a> Run<'a> {
    fn new(project: Option<&Project>, request: &'a Request) -> Result<(Self, Report), Problem> {
        let checker = Checker::new(project)?.waiving(&request.waived)?;
        let run = Self { request, checker, registries: request.online.then(|| Registries::new(project)) };
        Ok((run, Report { action: request.action.to_string(), dry_run: request.dry_run, ..Report::default() }))
    }

    /// The outcome is `Done` where there is a change to deliver.
    async fn plan(&self, package: &Package, bundle_repository: Option<&str>, entry: &mut HubReport) -> Result<()> {
        let subject =
            Subject { package, checker: &self.checker, bundle_repository, registries: self.registries.as_ref() };
        if self.request.check && package.mode() == GraphMode::Catalog {
            entry.plan.compare_all(subject).await?;
            let drifted = entry.plan.drift.iter().map(|drift| drift.catalogs.len()).sum();
            if drifted > 0 {
                let problem = Problem::operator(format!("rendering would change {}", count(drifted, "catalog")));
                bail!(problem.help("`olmship catalog render` does that; to keep a catalog, mend its template"));
            }
            entry.end(Outcome::AlreadyDone, "each catalog is what its template gives");
            return Ok(());
        }
        match edit::propose(&self.request.action, subject).await? {
            Proposal::Inapplicable(reason) => entry.end(Outcome::Skipped, reason),
            Proposal::AlreadyDone(reason) => entry.end(Outcome::AlreadyDone, reason),
            Proposal::Edit(edit) => {
                entry.plan = Plan::new(&self.request.action, subject, *edit).await?;
                let errors = entry.plan.check.count(Severity::Error);
                if errors > 0 {
                    bail!(Problem::operator(format!("the change has {}, so it was not made", count(errors, "error"))));
                }
                if entry.plan.files.is_empty() {
                    entry.end(Outcome::AlreadyDone, "the catalogs need no change");
                } else {
                    entry.outcome = Outcome::Done;
                }
            }
        }
        Ok(())
    }
}
