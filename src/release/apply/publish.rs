//! The publish step, and its part of the preflight. The chart goes first, because the forge's release refers to it.

use anyhow::{Context, Result};
use olmship_base::progress;
use olmship_olm::reference::Reference;
use olmship_project::config::Project;
use olmship_remote::image::{ChartArchive, Pushed, Registries};
use olmship_remote::submit::{Address, Asset, ForgeRelease, Releases};

use super::Access;
use crate::release::load::Inputs;
use crate::release::plan::{PublishPlan, release_address};
use crate::release::summary::{SkipReason, Summary};
use crate::release::uncommitted::released_commit;
use crate::release::{Artifact, ArtifactKind, ArtifactState, Options, Results, RunningStep, Step, StepResult};

/// The releases of the repository that `publish.release` names, with a login that may write them.
pub struct ReleaseAccess {
    address: Address,
    releases: Releases,
}

impl ReleaseAccess {
    /// Returns None without `publish.release`. Fails if the token lacks rights, or if the tag is missing or wrong.
    pub async fn connect(project: &Project, options: &Options) -> Result<Option<Self>> {
        let Some((settings, address)) = project.config.publish.release.as_ref().zip(release_address(&project.config)?)
        else {
            return Ok(None);
        };
        let releases = Releases::connect(address.clone(), settings.token_env.as_deref()).await?;
        let access = Self { address, releases };
        if options.pushes_git_tag {
            let preflight = async |release: &ForgeRelease| access.releases.preflight_before_tagging(release).await;
            access.with_release(project, "", &[], preflight).await?;
        } else {
            access.with_release(project, "", &[], async |release| access.releases.preflight(release).await).await?;
        }
        Ok(Some(access))
    }

    /// Fails if the release exists with other assets, or if its tag is missing or wrong.
    pub async fn check_plan(&self, project: &Project, plan: &PublishPlan) -> Result<()> {
        let notes = plan.notes.as_deref().unwrap_or_default();
        self.with_release(project, notes, &plan.assets, async |release| self.releases.preflight(release).await).await
    }

    async fn with_release<T>(
        &self,
        project: &Project,
        notes: &str,
        assets: &[Asset],
        work: impl AsyncFnOnce(&ForgeRelease) -> Result<T>,
    ) -> Result<T> {
        let config = &project.config;
        let commit = released_commit(project, &self.address)?;
        let title = format!("{} {}", config.package, config.version);
        let tag_prefix = config.bump.tag_prefix();
        let release = ForgeRelease {
            tag_prefix,
            version: &config.version,
            commit: commit.as_deref(),
            title: &title,
            notes,
            assets,
            adopts_draft: config.publish.release.as_ref().is_some_and(|release| release.adopt_draft),
        };
        work(&release).await
    }
}

/// Returns the digest of the chart if the registry has it already. Fails if that version has other content.
pub async fn published_chart(
    archive: &ChartArchive,
    name: &Reference,
    registries: &Registries,
) -> Result<Option<String>> {
    let found = registries.find_own(name).await.with_context(|| format!("cannot tell whether {name} is published"))?;
    let Some(found) = found else { return Ok(None) };
    archive.require_same_as(name, &found, registries).await?;
    Ok(Some(found.descriptor.digest))
}

/// Runs the publish step.
pub async fn run(inputs: &Inputs, plan: &PublishPlan, access: &Access<'_>, results: &mut Results) -> StepResult {
    let mut step = RunningStep::start(Step::Publish);
    let artifacts = results.artifacts.insert(plan.artifacts.clone());
    step.failures.ok(publish(inputs, plan, access, artifacts).await);
    step.finish(if artifacts.iter().all(|artifact| artifact.state == ArtifactState::Local) {
        Summary::Skipped(SkipReason::NoUpload)
    } else {
        Summary::Published { is_new: artifacts.iter().any(|artifact| artifact.state == ArtifactState::Published) }
    })
}

async fn publish(inputs: &Inputs, plan: &PublishPlan, access: &Access<'_>, artifacts: &mut [Artifact]) -> Result<()> {
    let state = |is_new| if is_new { ArtifactState::Published } else { ArtifactState::Unchanged };
    if let Some(chart) = inputs.chart.as_ref().filter(|chart| chart.target.is_some())
        && let Some(artifact) = artifacts.iter_mut().find(|artifact| artifact.kind == ArtifactKind::Chart)
    {
        let mut is_new = false;
        for name in chart.names() {
            let (digest, pushed) = push_chart(&chart.archive, name, access).await?;
            is_new |= pushed == Pushed::Now;
            artifact.digest = Some(digest);
        }
        artifact.state = state(is_new);
    }
    let Some((forge, notes)) = access.release.as_ref().zip(plan.notes.as_deref()) else { return Ok(()) };
    let publish = async |release: &ForgeRelease| forge.releases.publish(release).await;
    let published = forge.with_release(&inputs.project, notes, &plan.assets, publish).await;
    let published = published.with_context(|| format!("cannot publish the release in {}", forge.address.repository))?;
    for artifact in artifacts.iter_mut().filter(|artifact| artifact.is_due()) {
        artifact.state = state(published.has_changed);
        if artifact.kind == ArtifactKind::Release {
            artifact.name.clone_from(&published.url);
            artifact.note = published.kept_text.then(|| "its text, which a person has edited, is kept".to_owned());
        }
    }
    Ok(())
}

/// Pushes and signs the chart, and returns its digest. The version's tag is set last, so it never names an unsigned
/// chart.
async fn push_chart(archive: &ChartArchive, name: &Reference, access: &Access<'_>) -> Result<(String, Pushed)> {
    let pusher = &access.pusher;
    // The registry is asked again, because someone may have published this version during the test.
    let published = published_chart(archive, name, pusher.registries).await?;
    let digest = published.clone().unwrap_or_else(|| archive.artifact.digest().to_owned());
    let by_digest = name.with_digest(&digest);
    let mut pushed = Pushed::Before;
    if published.is_none() {
        progress::status("Pushing", name);
        pusher.push(&by_digest, &archive.artifact).await?;
    }
    if let Some(signer) = &access.signer
        && !signer.is_signed(&by_digest).await?
    {
        signer.sign(&by_digest).await.with_context(|| format!("cannot sign {name}"))?;
        progress::status("Signed", name);
        pushed = Pushed::Now;
    }
    if published.is_none() {
        pusher.publish(name, &archive.artifact).await?;
        pushed = Pushed::Now;
    }
    Ok((digest, pushed))
}
