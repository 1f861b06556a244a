//! The steps that write to the world.

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::artifacts::{Artifact, OperatorBuild, operator_builds};
use super::preflight::Access;
use super::report::{ImageReport, Role};
use super::{Options, Outcome, Plan, Report, Step, dist};
use crate::diagnostic::{Problem, count};
use crate::image::{Found, Pushed, Pusher, Registries};
use crate::progress;
use crate::reference::Reference;
use crate::render::Pins;

const PARALLEL_IMAGES: usize = 4;

/// A tag that is set only once the tests have passed.
struct LateTag {
    name: Reference,
    digest: String,
}

pub(super) async fn run(
    plan: &mut Plan<'_>,
    access: &Access<'_>,
    registries: &Registries,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let pushes = report.begin_if(options, Step::Push);
    let (mut artifacts, mut built, mut late_tags) = (Vec::new(), Pins::new(), Vec::new());
    for build in &operator_builds(plan)? {
        if !pushes && build.first_name == build.spec.image {
            if options.runs(Step::Test)
                && registries.find(&build.first_name).await?.is_none_or(|found| !build.is_source_of(&found))
            {
                progress::warn(format_args!(
                    "{} is not pushed from the source as it is now; `olmship push` does that",
                    build.first_name
                ));
            }
            continue;
        }
        let (digest, is_tagged) = operator_image(build, &access.pusher, pushes, &mut artifacts, report).await?;
        built.insert(build.spec.image.to_string(), build.spec.image.with_digest(&digest));
        late_tags.extend((!is_tagged).then(|| LateTag { name: build.spec.image.clone(), digest }));
    }
    plan.pin(&built, registries).await?;
    dist::write_pull_requests(plan, report)?;
    plan.drop_refused(|target| target.require_same_as_published(), options, report);
    if plan.targets.is_empty() {
        report.end(Outcome::Failed, "no hub takes this release");
        return Ok(());
    }
    if pushes {
        push_bundles(plan, &access.pusher, artifacts, &mut late_tags, report).await?;
    }
    if report.begin_if(options, Step::Test)
        && let Some(bench) = &access.bench
    {
        bench.test_release(plan, &access.pusher, &options.test, report).await?;
        for LateTag { name, digest } in late_tags.drain(..) {
            if access.pusher.tag(&name, &digest).await? == Pushed::Now {
                progress::status("Tagged", &name);
            }
        }
        report.end(Outcome::Done, format!("{} passed", count(report.tests.len(), "scenario")));
    }
    for tag in late_tags.iter().filter(|tag| built.contains_key(&tag.name.to_string())) {
        progress::warn(format_args!("{} is pinned, so it gets this tag only once `olmship test` has passed", tag.name));
    }
    super::submission::run(plan, access, registries, options, report).await
}

/// Builds and pushes unless the registry has the image of this source. Returns its digest, and whether the version's tag is settled.
async fn operator_image(
    build: &OperatorBuild<'_>,
    pusher: &Pusher<'_>,
    may_push: bool,
    artifacts: &mut Vec<Artifact>,
    report: &mut Report,
) -> Result<(String, bool)> {
    let (name, registries) = (&build.spec.image, pusher.registries);
    let find = async |name| if may_push { pusher.find(name).await } else { registries.find(name).await };
    let is_current = |found: &Found| build.is_source_of(found);
    let tagged = find(name).await?.filter(|found| build.is_published || is_current(found));
    if tagged.as_ref().is_some_and(|found| !is_current(found)) {
        progress::warn(format_args!(
            "a hub has published this version, so {name} stays as it is, although its source has changed"
        ));
    }
    let is_tagged = tagged.is_some() || build.first_name == *name;
    let existing = if tagged.is_some() || build.first_name == *name {
        tagged
    } else {
        find(&build.first_name).await?.filter(is_current)
    };
    let (digest, outcome) = match existing {
        Some(found) => (found.descriptor.digest, Outcome::AlreadyDone),
        None if !may_push => bail!(
            Problem::input(format!("{name} is not pushed for this source, so it cannot be pinned"))
                .help("run `olmship push` first")
        ),
        None => {
            let image = build.spec.build(&build.source, registries).await?;
            progress::status("Pushing", &build.first_name);
            pusher.push(&build.first_name, &image).await?;
            (
                artifacts
                    .push_mut(Artifact { role: Role::Operator, name: name.clone(), image })
                    .image
                    .digest()
                    .to_owned(),
                Outcome::Done,
            )
        }
    };
    let name = if is_tagged { name } else { &build.first_name };
    report.images.extend(may_push.then(|| ImageReport {
        role: Role::Operator,
        name: name.clone(),
        digest: Some(digest.clone()),
        outcome,
        reason: None,
    }));
    Ok((digest, is_tagged))
}

async fn push_bundles(
    plan: &Plan<'_>,
    pusher: &Pusher<'_>,
    mut written: Vec<Artifact>,
    late_tags: &mut Vec<LateTag>,
    report: &mut Report,
) -> Result<()> {
    for target in &plan.targets {
        let artifacts = target.artifacts(Some(pusher.registries)).await?;
        let uploads = stream::iter(&artifacts).map(|artifact| pusher.upload(&artifact.name, &artifact.image));
        let pushed: Vec<_> = uploads.buffered(PARALLEL_IMAGES).try_collect().await?;
        // A catalog names its bundles, so it is published after them.
        for is_catalog in [false, true] {
            let due = artifacts
                .iter()
                .zip(&pushed)
                .filter(|(artifact, pushed)| **pushed == Pushed::Now && (artifact.role == Role::Catalog) == is_catalog);
            stream::iter(due)
                .map(|(artifact, _)| pusher.publish(&artifact.name, &artifact.image))
                .buffered(PARALLEL_IMAGES)
                .try_collect::<()>()
                .await?;
        }
        report.images.extend(artifacts.iter().zip(pushed).map(|(Artifact { role, name, image }, pushed)| {
            let outcome = if pushed == Pushed::Now { Outcome::Done } else { Outcome::AlreadyDone };
            ImageReport {
                role: *role,
                name: name.clone(),
                digest: Some(image.digest().to_owned()),
                outcome,
                reason: None,
            }
        }));
        let catalog = artifacts.iter().filter(|artifact| artifact.role == Role::Catalog);
        late_tags.extend(catalog.map(|catalog| LateTag {
            name: catalog.name.with_tag(target.moving_tag()),
            digest: catalog.image.digest().to_owned(),
        }));
        written.extend(artifacts);
    }
    dist::write_images(
        plan.project,
        &written.iter().map(|artifact| (&artifact.name, &artifact.image)).collect::<Vec<_>>(),
        pusher.registries,
    )
    .await?;
    let new = report.images.iter().filter(|image| image.outcome == Outcome::Done).count();
    report.end(
        if new == 0 { Outcome::AlreadyDone } else { Outcome::Done },
        format!("{} pushed, {} there before", count(new, "image"), report.images.len() - new),
    );
    Ok(())
}
