//! A dry run. It holds no pusher, cluster or forge, so it cannot write to any of them.

use anyhow::Result;

use super::artifacts::{Artifact, operator_builds};
use super::report::{ImageReport, PullState, Role};
use super::{DryRun, Options, Outcome, Plan, PullRequest, Report, Step, dist, verify};
use crate::diagnostic::count;
use crate::image::Registries;
use crate::reference::Reference;
use crate::render::Pins;

pub(super) async fn run(
    plan: &mut Plan<'_>,
    registries: &Registries,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let allowed = options.dry_run.unwrap_or_default();
    if report.begin_if(options, Step::Push) {
        let detail = images(plan, registries, allowed, report).await?;
        report.end(Outcome::Skipped, detail);
    }
    if !options.runs(Step::Push) && plan.targets.iter().any(|target| target.is_pinned()) {
        crate::progress::warn(
            "this dry run shows tags where the real run has digests; `release --dry-run --online` pins them",
        );
    }
    if report.begin_if(options, Step::Test) {
        report.end(Outcome::Skipped, "a dry run uses no cluster");
    }
    if report.begin_if(options, Step::Verify) {
        if allowed.online {
            let own: Vec<Reference> = operator_builds(plan)?.into_iter().map(|build| build.spec.image).collect();
            for target in &plan.targets {
                verify::public_images(target, registries, |image| own.iter().any(|own| own.same_repository(image)))
                    .await?;
            }
            report.end(
                Outcome::Done,
                if own.is_empty() {
                    "each image is public"
                } else {
                    "each image is public, but for the operator's, which is not pushed yet"
                },
            );
        } else {
            report.end(Outcome::Skipped, "a dry run asks registries only with --online");
        }
    }
    dist::write_pull_requests(plan, report)?;
    if report.begin_if(options, Step::Submit) {
        // Without its digests, a pinned rendering cannot be compared with a published one.
        plan.drop_refused(
            |target| {
                if target.is_pinned() && target.pins.is_none() { Ok(()) } else { target.require_same_as_published() }
            },
            options,
            report,
        );
        for (target, hub) in plan.targets.iter().filter_map(|target| Some((target, target.hub_name()?.to_owned()))) {
            let (state, diff) = if target.published().is_some() {
                (PullState::Merged, None)
            } else {
                (PullState::Planned, Some(target.diff()?))
            };
            report.pull_requests.push(PullRequest { hub, state, url: None, diff });
        }
        let planned = report.pull_requests.iter().filter(|pull| pull.diff.is_some()).count();
        report.end(Outcome::Skipped, format!("a dry run; dist/ holds the files of {}", count(planned, "pull request")));
    }
    Ok(())
}

/// Builds what can be built, into `dist/images`.
async fn images(plan: &mut Plan<'_>, registries: &Registries, allowed: DryRun, report: &mut Report) -> Result<String> {
    let (mut artifacts, mut built) = (Vec::new(), Pins::new());
    let mut unbuilt = |role, name: Reference, reason: &str| {
        report.images.push(ImageReport {
            role,
            name,
            digest: None,
            outcome: Outcome::Skipped,
            reason: Some(reason.to_owned()),
        })
    };
    let mut can_pin = allowed.online;
    for build in operator_builds(plan)? {
        let spec = &build.spec;
        let obstacle = [
            (spec.needs_builder() && !allowed.build, "not built: a dry run runs a builder only with --build"),
            (spec.needs_registry() && !allowed.online, "not built: a dry run reads the base image only with --online"),
        ];
        if let Some((_, reason)) = obstacle.into_iter().find(|(applies, _)| *applies) {
            unbuilt(Role::Operator, spec.image.clone(), reason);
            can_pin = false;
        } else {
            let image = spec.build(&build.source, registries).await?;
            built.insert(spec.image.to_string(), spec.image.with_digest(image.digest()));
            artifacts.push(Artifact { role: Role::Operator, name: spec.image.clone(), image });
        }
    }
    if can_pin {
        plan.pin(&built, registries).await?;
    }
    for target in &plan.targets {
        artifacts.extend(target.artifacts(Some(registries).filter(|_| allowed.online)).await?);
        if target.config.catalog_base()?.is_some() && !allowed.online {
            unbuilt(
                Role::Catalog,
                target.catalog_name()?,
                "not built: a dry run reads the base image only with --online",
            );
        }
    }
    dist::write_images(
        plan.project,
        &artifacts.iter().map(|artifact| (&artifact.name, &artifact.image)).collect::<Vec<_>>(),
        registries,
    )
    .await?;
    let unpinned = if !can_pin && plan.targets.iter().any(|target| target.is_pinned()) {
        "; digests are not pinned without --online and the operator's image"
    } else {
        ""
    };
    let detail = format!("a dry run; dist/images holds {}{unpinned}", count(artifacts.len(), "image"));
    let planned = |Artifact { role, name, image }| ImageReport {
        role,
        name,
        digest: Some(image.descriptor.digest),
        outcome: Outcome::Skipped,
        reason: None,
    };
    report.images.extend(artifacts.into_iter().map(planned));
    Ok(detail)
}
