//! The steps that write to the world.

use anyhow::{Context, Result, anyhow, bail};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::artifacts::{Artifact, OperatorBuild, operator_builds};
use super::plan::Target;
use super::preflight::Access;
use super::report::ImageReport;
use super::{Options, Outcome, Plan, PullRequest, Report, Step, dist, verify};
use crate::check::Checker;
use crate::diagnostic::{Problem, Severity, count};
use crate::image::{Pushed, Pusher, Registries, SOURCE_ANNOTATION};
use crate::progress;
use crate::reference::Reference;
use crate::render::Pins;
use crate::submit::{Submission, Submitted};

const PARALLEL_IMAGES: usize = 4;

/// A tag that is set only once the tests have passed.
struct LateTag {
    name: Reference,
    digest: String,
}

pub(super) async fn run(plan: &mut Plan<'_>, access: &Access<'_>, registries: &Registries, options: &Options, report: &mut Report) -> Result<()> {
    let pushes = report.begin_if(options, Step::Push);
    let (mut artifacts, mut built, mut late_tags) = (Vec::new(), Pins::new(), Vec::new());
    for build in operator_builds(plan)?.iter().filter(|build| pushes || build.first_name != build.recipe.image) {
        let (digest, is_tagged) = operator_image(build, &access.pusher, pushes, &mut artifacts, report).await?;
        built.insert(build.recipe.image.to_string(), build.recipe.image.with_digest(&digest));
        late_tags.extend((!is_tagged).then(|| LateTag { name: build.recipe.image.clone(), digest }));
    }
    plan.pin(&built, registries).await?;
    dist::write_pull_requests(plan, report)?;
    drop_refused_targets(plan, options, report);
    if pushes {
        push_bundles(plan, &access.pusher, artifacts, &mut late_tags, report).await?;
    }
    if let Some(bench) = access.bench.as_ref().filter(|_| report.begin_if(options, Step::Test)) {
        bench.test_release(plan, &access.pusher, &options.test, report).await?;
        for LateTag { name, digest } in late_tags.drain(..) {
            if access.pusher.tag(&name, &digest).await? == Pushed::Now {
                progress::status("Tagged", &name);
            }
        }
        report.end(Outcome::Done, format!("{} passed", count(report.tests.len(), "scenario")));
    } else {
        report.begin_if(options, Step::Test);
    }
    for tag in late_tags.iter().filter(|tag| built.contains_key(&tag.name.to_string())) {
        progress::warn(format_args!("{} is pinned, so it gets this tag only once `olmship test` has passed", tag.name));
    }
    submit_all(plan, access, registries, options, report).await
}

/// Builds and pushes unless the registry has the image of this source. Returns its digest, and whether the version's tag is settled.
async fn operator_image(build: &OperatorBuild<'_>, pusher: &Pusher<'_>, may_push: bool, artifacts: &mut Vec<Artifact>, report: &mut Report) -> Result<(String, bool)> {
    let (name, registries) = (&build.recipe.image, pusher.registries);
    let find = async |name| if may_push { pusher.find(name).await } else { registries.find(name).await };
    let is_current = |found: &crate::image::Found| found.manifest.annotations.get(SOURCE_ANNOTATION) == Some(&build.source);
    let tagged = find(name).await?.filter(|found| build.is_published || is_current(found));
    if tagged.as_ref().is_some_and(|found| !is_current(found)) {
        progress::warn(format_args!("a hub has published this version, so {name} stays as it is, although its source has changed"));
    }
    let is_tagged = tagged.is_some() || build.first_name == *name;
    let existing = if tagged.is_some() || build.first_name == *name { tagged } else { find(&build.first_name).await?.filter(is_current) };
    let (digest, outcome) = match existing {
        Some(found) => (found.descriptor.digest, Outcome::AlreadyDone),
        None if !may_push => bail!(Problem::input(format!("{name} is not pushed for this source, so it cannot be pinned")).help("run `olmship push` first")),
        None => {
            let image = build.recipe.build(&build.source, registries).await?;
            progress::status("Pushing", &build.first_name);
            pusher.push(&build.first_name, &image).await?;
            (artifacts.push_mut(Artifact { role: "operator", name: name.clone(), image }).image.digest().to_owned(), Outcome::Done)
        }
    };
    let name = if is_tagged { name } else { &build.first_name };
    report.images.extend(may_push.then(|| ImageReport { role: "operator", name: name.clone(), digest: Some(digest.clone()), outcome, reason: None }));
    Ok((digest, is_tagged))
}

/// A hub that rules the release out fails by itself; the others go on.
fn drop_refused_targets(plan: &mut Plan, options: &Options, report: &mut Report) {
    plan.targets.retain(|target| {
        let Err(problem) = target.require_submittable() else { return true };
        // A pending catalog update does not keep images from being pushed or tested.
        if target.published().is_none() && !options.runs(Step::Submit) {
            return true;
        }
        report.pull_requests.extend(target.hub_name().filter(|_| options.runs(Step::Submit)).map(|hub| PullRequest { hub: hub.to_owned(), state: "failed", url: None, diff: None }));
        report.errors.push(problem.into());
        false
    });
}

async fn push_bundles(plan: &Plan<'_>, pusher: &Pusher<'_>, mut written: Vec<Artifact>, late_tags: &mut Vec<LateTag>, report: &mut Report) -> Result<()> {
    for target in &plan.targets {
        let artifacts = target.artifacts(Some(pusher.registries)).await?;
        // A catalog names its bundles, so it goes after them.
        for batch in artifacts.chunk_by(|a, b| (a.role == "catalog") == (b.role == "catalog")) {
            let push = async |Artifact { role, name, image }: &Artifact| {
                let outcome = if pusher.push(name, image).await? == Pushed::Now { Outcome::Done } else { Outcome::AlreadyDone };
                anyhow::Ok(ImageReport { role, name: name.clone(), digest: Some(image.digest().to_owned()), outcome, reason: None })
            };
            report.images.extend(stream::iter(batch).map(push).buffered(PARALLEL_IMAGES).try_collect::<Vec<_>>().await?);
        }
        let catalog = artifacts.iter().filter(|artifact| artifact.role == "catalog");
        late_tags.extend(catalog.map(|catalog| LateTag { name: catalog.name.with_tag(target.moving_tag()), digest: catalog.image.digest().to_owned() }));
        written.extend(artifacts);
    }
    dist::write_images(plan.project, &written.iter().map(|artifact| (&artifact.name, &artifact.image)).collect::<Vec<_>>(), pusher.registries).await?;
    let new = report.images.iter().filter(|image| image.outcome == Outcome::Done).count();
    report.end(if new == 0 { Outcome::AlreadyDone } else { Outcome::Done }, format!("{} pushed, {} there before", count(new, "image"), report.images.len() - new));
    Ok(())
}

async fn submit_all(plan: &Plan<'_>, access: &Access<'_>, registries: &Registries, options: &Options, report: &mut Report) -> Result<()> {
    let has_forge = |target: &Target| target.published().is_none() && access.submitters.iter().any(|(hub, _)| Some(*hub) == target.hub_name());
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
        let (state, url) = submit(plan, target, verified.as_ref(), access, options, report).await.unwrap_or_else(|error| {
            report.errors.push(error.context(format!("cannot submit to hub `{hub}`")));
            ("failed", None)
        });
        report.pull_requests.push(PullRequest { hub: hub.to_owned(), state, url, diff: None });
    }
    let any = |states: &[&str]| report.pull_requests.iter().any(|pull| states.contains(&pull.state));
    let (outcome, detail) = match () {
        () if any(&["failed"]) => (Outcome::Failed, ""),
        () if any(&["opened", "updated"]) => (Outcome::Done, ""),
        () if any(&["unchanged", "merged"]) => (Outcome::AlreadyDone, ""),
        () if any(&["skipped"]) => (Outcome::Skipped, "no hub is on a forge; dist/ holds the files to copy"),
        () => (Outcome::Skipped, "the config names no hub"),
    };
    report.end(outcome, detail);
    Ok(())
}

async fn submit(plan: &Plan<'_>, tested: &Target<'_>, verified: Option<&Pins>, access: &Access<'_>, options: &Options, report: &Report) -> Result<(&'static str, Option<String>)> {
    let (hub, before) = tested.hub.context("there is no hub")?;
    let text = dist::write_pull_request(plan.project, tested, report, verified)?.context("there is no hub")?;
    let Some((_, submitter)) = access.submitters.iter().find(|(name, _)| *name == hub.name).filter(|_| tested.published().is_none()) else {
        return Ok((if tested.published().is_some() { "merged" } else { "skipped" }, None));
    };
    let submitter = submitter.as_ref().map_err(|reason| anyhow!("{reason}"))?;
    // The test took a while. What was tested may be submitted only if it still fits the hub.
    let now = hub.read(&tested.config.package).await?;
    let moved = (now.commit != before.commit).then(|| plan.target(Some((hub, &now)), tested.pins.clone())).transpose()?;
    if let Some(target) = &moved {
        target.require_submittable()?;
        if target.published().is_some() {
            return Ok(("merged", None));
        }
        let checked = Checker { waivers: &plan.project.config.check.waive }.release(&target.bundle, &[], Some((&hub.name, &target.package)));
        let versions = |target: &Target| target.package.bundles.iter().map(crate::bundle::Bundle::version).collect::<Vec<_>>();
        if target.bundle.file_set()? != tested.bundle.file_set()? || versions(target) != versions(tested) || (options.runs(Step::Check) && checked.count(Severity::Error) > 0) {
            bail!(Problem::operator("the package changed in the hub while this release was being prepared").help("run again, so that the release is rendered and tested against what is there now"));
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
        Submitted::Opened(url) => ("opened", Some(url)),
        Submitted::Updated(url) => ("updated", Some(url)),
        Submitted::Unchanged(url) => ("unchanged", Some(url)),
    })
}
