//! Asks the registry and the forge whether the chart, `install.yaml` and the release are published.

use anyhow::{Context, Result};
use olmship_project::bump::chart_name_and_version;
use olmship_project::config::Project;
use olmship_remote::image::{Denied, Registries};
use olmship_remote::submit::{ReleaseStage, Releases};

use crate::release::plan::{INSTALL_FILE, release_address};
use crate::release::{Artifact, ArtifactKind, ArtifactState, Failures, dist};

/// Returns the state of each part of `publish`, and an error for each server that could not be asked.
pub async fn artifacts(project: &Project) -> (Vec<Artifact>, Vec<anyhow::Error>) {
    let publish = &project.config.publish;
    let mut failures = Failures::default();
    let mut artifacts = Vec::new();
    let mut files = Vec::new();
    if let Some(chart) = &publish.chart
        && let Some((name, version)) = failures.ok(chart_name_and_version(project, chart))
    {
        match failures.ok(chart.reference(&name, &version)) {
            Some(Some(target)) => {
                let found = Registries::new(Some(project)).find(&target).await;
                let found = found.with_context(|| format!("cannot tell whether {target} is published"));
                artifacts.extend(failures.ok(found).map(|found| {
                    let state = if found.is_some() { ArtifactState::Published } else { ArtifactState::Missing };
                    let digest = found.map(|found| found.descriptor.digest);
                    Artifact { digest, ..Artifact::new(ArtifactKind::Chart, state, format!("oci://{target}")) }
                }));
            }
            Some(None) => files.push((ArtifactKind::Chart, format!("{name}-{version}.tgz"))),
            None => {}
        }
    }
    if publish.manifest.is_some() {
        files.push((ArtifactKind::Manifest, INSTALL_FILE.to_owned()));
    }
    artifacts.extend(failures.ok(release_with(project, files).await).into_iter().flatten());
    (artifacts, failures.into_errors())
}

/// How much of `publish` is done for the project's version.
pub(in crate::release) struct PublishProgress {
    pub has_begun: bool,
    pub is_finished: bool,
}

impl PublishProgress {
    /// A chart that may not be read counts as missing, because many registries give that answer for a repository that
    /// does not exist yet. Any other error is returned.
    pub async fn of(project: &Project) -> Result<Self> {
        let (artifacts, errors) = artifacts(project).await;
        let progress = Self {
            has_begun: artifacts.iter().any(|artifact| artifact.state == ArtifactState::Published),
            is_finished: errors.is_empty() && !artifacts.iter().any(Artifact::is_due),
        };
        errors.into_iter().find(|error| !error.is::<Denied>()).map_or(Ok(progress), Err)
    }
}

/// Returns the state of `files`, which are assets of the forge's release, and of the release itself.
async fn release_with(project: &Project, files: Vec<(ArtifactKind, String)>) -> Result<Vec<Artifact>> {
    let config = &project.config;
    let Some((settings, address)) = config.publish.release.as_ref().zip(release_address(config)?) else {
        let folder = dist::publish_folder(project).path();
        let local = |(kind, name)| Artifact::new(kind, ArtifactState::Local, folder.join(name).display().to_string());
        return Ok(files.into_iter().map(local).collect());
    };
    let tag = config.bump.tag(&config.version);
    let read = async { Releases::connect(address.clone(), settings.token_env.as_deref()).await?.state(&tag).await };
    let release = read.await.with_context(|| format!("cannot read the release {tag} of {}", address.repository))?;
    let state = match release.as_ref().map(|release| &release.stage) {
        None => ArtifactState::Missing,
        Some(ReleaseStage::Draft) => ArtifactState::Draft,
        Some(ReleaseStage::Prerelease | ReleaseStage::Published) => ArtifactState::Published,
    };
    let asset = |(kind, name): (ArtifactKind, String)| {
        let is_attached = release.as_ref().is_some_and(|release| release.assets.contains(&name));
        Artifact::new(kind, if is_attached { state } else { ArtifactState::Missing }, address.asset_url(&tag, &name))
    };
    let mut artifacts: Vec<_> = files.into_iter().map(asset).collect();
    let url = release.map_or_else(|| address.release_url(&tag), |release| release.url);
    artifacts.push(Artifact::new(ArtifactKind::Release, state, url));
    Ok(artifacts)
}
