//! The last steps: confirming the images, and one pull request per hub.

use anyhow::{Context, Result, anyhow, bail};

use super::plan::Target;
use super::preflight::Access;
use super::report::PullState;
use super::{Options, Outcome, Plan, PullRequest, Report, Step, dist, verify};
use crate::diagnostic::{Problem, Severity, count};
use crate::image::Registries;
use crate::render::Pins;
use crate::submit::{Submission, Submitted};

pub(super) async fn run(
    plan: &Plan<'_>,
    access: &Access<'_>,
    registries: &Registries,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let has_forge = |target: &Target| {
        target.published().is_none() && access.submitters.iter().any(|(hub, _)| Some(*hub) == target.hub_name())
    };
    let mut verified = vec![None; plan.targets.len()];
    if report.begin_if(options, Step::Verify) {
        for (target, digests) in plan.targets.iter().zip(&mut verified).filter(|(target, _)| has_forge(target)) {
            *digests = Some(verify::public_images(target, registries, |_| false).await?);
        }
        match verified.iter().flatten().flatten().collect::<std::collections::BTreeSet<_>>().len() {
            0 => report.end(Outcome::Skipped, "there is nothing to submit"),
            images => report.end(Outcome::Done, format!("{} can be pulled without a login", count(images, "image"))),
        }
    }
    if !report.begin_if(options, Step::Submit) {
        return dist::write_pull_requests(plan, report);
    }
    for (target, verified) in plan.targets.iter().zip(verified) {
        let Some(hub) = target.hub_name() else { continue };
        let (state, url) =
            submit(plan, target, verified.as_ref(), access, options, report).await.unwrap_or_else(|error| {
                report.errors.push(error.context(format!("cannot submit to hub `{hub}`")));
                (PullState::Failed, None)
            });
        report.pull_requests.push(PullRequest { hub: hub.to_owned(), state, url, diff: None });
    }
    let any = |states: &[PullState]| report.pull_requests.iter().any(|pull| states.contains(&pull.state));
    let (outcome, detail) = match () {
        () if any(&[PullState::Failed]) => (Outcome::Failed, ""),
        () if any(&[PullState::Opened, PullState::Updated]) => (Outcome::Done, ""),
        () if any(&[PullState::Unchanged, PullState::Merged]) => (Outcome::AlreadyDone, ""),
        () if any(&[PullState::Skipped]) => (Outcome::Skipped, "no hub is on a forge; dist/ holds the files to copy"),
        () => (Outcome::Skipped, "the config names no hub"),
    };
    report.end(outcome, detail);
    Ok(())
}

async fn submit(
    plan: &Plan<'_>,
    tested: &Target<'_>,
    verified: Option<&Pins>,
    access: &Access<'_>,
    options: &Options,
    report: &Report,
) -> Result<(PullState, Option<String>)> {
    let (hub, before) = tested.hub.context("there is no hub")?;
    let text = dist::write_pull_request(plan.project, tested, report, verified)?.context("there is no hub")?;
    let Some((_, submitter)) =
        access.submitters.iter().find(|(name, _)| *name == hub.name).filter(|_| tested.published().is_none())
    else {
        return Ok((if tested.published().is_some() { PullState::Merged } else { PullState::Skipped }, None));
    };
    let submitter = submitter.as_ref().map_err(|reason| anyhow!("{reason}"))?;
    // The test took a while. What was tested may be submitted only if it still fits the hub.
    let now = hub.read(&tested.config.package).await?;
    let moved =
        (now.commit != before.commit).then(|| plan.target(Some((hub, &now)), tested.pins.clone())).transpose()?;
    if let Some(target) = &moved {
        target.require_same_as_published().and_then(|()| target.require_catalogs_caught_up())?;
        if target.published().is_some() {
            return Ok((PullState::Merged, None));
        }
        let checked = plan.checker.release(&target.bundle, &[], Some((&hub.name, &target.package)));
        let versions =
            |target: &Target| target.package.bundles.iter().map(crate::bundle::Bundle::version).collect::<Vec<_>>();
        if target.bundle.file_set()? != tested.bundle.file_set()?
            || versions(target) != versions(tested)
            || (options.runs(Step::Check) && checked.count(Severity::Error) > 0)
        {
            bail!(
                Problem::operator("the package changed in the hub while this release was being prepared")
                    .help("run again, so that the release is rendered and tested against what is there now")
            );
        }
    }
    let submission = Submission {
        package: &now.package,
        base: now.commit.as_deref().context("the hub is no git repository")?,
        version: &tested.config.version,
        files: &moved.as_ref().unwrap_or(tested).files()?,
        text: &text,
        identity: access.identity.as_ref().context("there is no author")?,
        draft: plan.project.config.submit.draft,
        force: options.force,
    };
    Ok(match submitter.submit(&submission).await? {
        Submitted::Opened(url) => (PullState::Opened, Some(url)),
        Submitted::Updated(url) => (PullState::Updated, Some(url)),
        Submitted::Unchanged(url) => (PullState::Unchanged, Some(url)),
    })
}
