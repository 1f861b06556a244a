//! Asks the registry and the forge whether the chart, `install.yaml` and the release are published.

use anyhow::{Context, Result};
use olmship_base::diagnostic::listed;
use olmship_olm::reference::Reference;
use olmship_project::bump::chart_name_and_version;
use olmship_project::config::Project;
use olmship_remote::image::{Denied, Registries};
use olmship_remote::submit::{Asset, ReleaseStage, Releases};

use crate::release::plan::{CHECKSUMS_FILE, INSTALL_FILE, release_address};
use crate::release::{Artifact, ArtifactKind, ArtifactState, Failures, dist, uncommitted};

/// A file that `publish` makes.
struct File {
    name: String,
    /// None for the archive of a chart that is reported by its name in the registry.
    kind: Option<ArtifactKind>,
}

/// Whether to download the release's assets, and compare them with its checksums.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Verify,
    Ignore,
}

/// Returns the state of each part of `publish`, and an error for each server that could not be asked.
pub async fn artifacts(project: &Project) -> (Vec<Artifact>, Vec<anyhow::Error>) {
    let (mut artifacts, mut errors) = read(project, Content::Verify).await;
    let is_off_tag = uncommitted::is_off_tag(project).unwrap_or_else(|error| {
        errors.push(error);
        false
    });
    for artifact in &mut artifacts {
        artifact.next = match artifact.state {
            _ if artifact.is_due() && is_off_tag => Some(
                "run `olmship publish` on the version's tag. If the tag lacks these settings or files, or a hub has merged a later fix, run `olmship bump`: they are published with the next version",
            ),
            _ if artifact.is_due() => Some("run `olmship publish`"),
            ArtifactState::Differs => {
                Some("find out who replaced the asset, delete it, and run `olmship publish` at the version's tag")
            }
            ArtifactState::Unverified if is_off_tag => {
                Some("run `olmship publish` on the version's tag, which compares it with the project")
            }
            ArtifactState::Unverified => Some("run `olmship publish`, which compares it with the project"),
            _ => None,
        };
    }
    (artifacts, errors)
}

async fn read(project: &Project, content: Content) -> (Vec<Artifact>, Vec<anyhow::Error>) {
    let publish = &project.config.publish;
    let mut failures = Failures::default();
    let mut artifacts = Vec::new();
    let mut files = Vec::new();
    if let Some(chart) = &publish.chart
        && let Some((name, version)) = failures.ok(chart_name_and_version(project, chart))
        && let Some(target) = failures.ok(chart.discoverable_reference(&name, &version))
    {
        if let Some(target) = &target {
            artifacts.extend(failures.ok(chart_at(project, target).await));
        }
        files.push(File {
            name: format!("{name}-{version}.tgz"),
            kind: target.is_none().then_some(ArtifactKind::Chart),
        });
    }
    if publish.manifest.is_some() {
        files.push(File { name: INSTALL_FILE.to_owned(), kind: Some(ArtifactKind::Manifest) });
    }
    artifacts.extend(failures.ok(release_with(project, &files, content).await).into_iter().flatten());
    (artifacts, failures.into_errors())
}

async fn chart_at(project: &Project, target: &Reference) -> Result<Artifact> {
    let found = Registries::new(Some(project)).find(target).await;
    let found = found.with_context(|| format!("cannot tell whether {target} is published"))?;
    let name = format!("oci://{target}");
    let Some(found) = found else { return Ok(Artifact::new(ArtifactKind::Chart, ArtifactState::Missing, name)) };
    Ok(Artifact {
        digest: Some(found.descriptor.digest),
        note: Some("its content is compared only by `olmship publish --dry-run --online`".to_owned()),
        ..Artifact::new(ArtifactKind::Chart, ArtifactState::Published, name)
    })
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
        let (artifacts, errors) = read(project, Content::Ignore).await;
        let is_out =
            |artifact: &Artifact| matches!(artifact.state, ArtifactState::Published | ArtifactState::Incomplete);
        let progress = Self {
            has_begun: artifacts.iter().any(is_out),
            is_finished: errors.is_empty() && !artifacts.iter().any(Artifact::is_due),
        };
        errors.into_iter().find(|error| !error.is::<Denied>()).map_or(Ok(progress), Err)
    }
}

/// Returns the state of `files`, which are assets of the forge's release, and of the release itself.
async fn release_with(project: &Project, files: &[File], content: Content) -> Result<Vec<Artifact>> {
    let config = &project.config;
    let reported = files.iter().filter_map(|file| Some((file.kind?, file.name.as_str())));
    let Some((settings, address)) = config.publish.release.as_ref().zip(release_address(config)?) else {
        let folder = dist::publish_folder(project).path();
        let local = |(kind, name)| Artifact::new(kind, ArtifactState::Local, folder.join(name).display().to_string());
        return Ok(reported.map(local).collect());
    };
    let tag = config.bump.tag(&config.version);
    let unreadable = || format!("cannot read the release {tag} of {}", address.repository);
    let releases = Releases::connect(address.clone(), settings.token_env.as_deref()).await.with_context(unreadable)?;
    let release = releases.state(&tag).await.with_context(unreadable)?;
    let stage = match release.as_ref().map(|release| &release.stage) {
        None => ArtifactState::Missing,
        Some(ReleaseStage::Draft) => ArtifactState::Draft,
        Some(ReleaseStage::Prerelease | ReleaseStage::Published) => ArtifactState::Published,
    };
    let mut names: Vec<&str> = files.iter().map(|file| file.name.as_str()).collect();
    names.extend((!files.is_empty()).then_some(CHECKSUMS_FILE));
    let mut downloaded = None;
    if content == Content::Verify && stage == ArtifactState::Published {
        downloaded = Some(releases.download(&tag, &names).await.with_context(unreadable)?);
    }
    let state_of = |name: &str| match &downloaded {
        _ if release.as_ref().is_none_or(|release| release.assets.iter().all(|asset| asset != name)) => {
            ArtifactState::Missing
        }
        Some(assets) if name != CHECKSUMS_FILE => verified(name, assets),
        _ => stage,
    };
    let asset = |(kind, name)| Artifact::new(kind, state_of(name), address.asset_url(&tag, name));
    let mut artifacts: Vec<_> = reported.map(asset).collect();

    let url = release.as_ref().map_or_else(|| address.release_url(&tag), |release| release.url.clone());
    let mut whole = Artifact::new(ArtifactKind::Release, stage, url);
    let faults = [
        (ArtifactState::Differs, ArtifactState::Differs, "its checksums do not match"),
        (ArtifactState::Missing, ArtifactState::Incomplete, "it lacks"),
        (ArtifactState::Unverified, ArtifactState::Unverified, "it has no checksum for"),
    ];
    for (of_asset, of_release, wording) in faults {
        let faulty: Vec<_> = names.iter().filter(|name| state_of(name) == of_asset).collect();
        if whole.state == ArtifactState::Published && !faulty.is_empty() {
            whole.state = of_release;
            whole.note = Some(format!("{wording} {}", listed(faulty)));
        }
    }
    artifacts.push(whole);
    Ok(artifacts)
}

/// Compares each of the `assets` that has this name with the checksums among them.
fn verified(name: &str, assets: &[Asset]) -> ArtifactState {
    let lists = assets.iter().filter(|asset| asset.name == CHECKSUMS_FILE);
    let lists: Vec<_> = lists.map(|list| String::from_utf8_lossy(&list.content)).collect();
    let lines = lists.iter().flat_map(|list| list.lines()).filter_map(|line| line.split_once(' '));
    // `sha256sum` puts a space or a `*` before the name.
    let sums: Vec<_> = lines.filter(|(_, file)| file.get(1..) == Some(name)).map(|(sum, _)| sum).collect();
    let mut copies = assets.iter().filter(|asset| asset.name == name).map(Asset::sha256);
    if sums.is_empty() {
        ArtifactState::Unverified
    } else if copies.all(|copy| sums.iter().all(|sum| *sum == copy)) {
        ArtifactState::Published
    } else {
        ArtifactState::Differs
    }
}
