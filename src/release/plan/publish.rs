//! Planning the publish step: the chart's archive, `install.yaml`, and the forge's release with its assets.

use anyhow::{Context, Result, bail};
use olmship_base::diagnostic::{Problem, listed};
use olmship_base::files::FileSet;
use olmship_olm::reference::Reference;
use olmship_project::config::{Config, Project};
use olmship_remote::submit::{Address, Asset};

use super::{HubBundle, HubPlan, Plan, Planner, by_digest, needed_images, notes};
use crate::release::load::Inputs;
use crate::release::summary::SkipReason;
use crate::release::{Artifact, ArtifactKind, ArtifactState, Log, Options, Step, StepResult, dist};

pub const INSTALL_FILE: &str = "install.yaml";
pub const NOTES_FILE: &str = "notes.md";
pub const CHECKSUMS_FILE: &str = "SHA256SUMS";

pub struct PublishPlan {
    /// The chart's archive, `install.yaml` and their checksums, as far as the config asks for them.
    pub assets: Vec<Asset>,
    /// The text of the forge's release. None without `publish.release`.
    pub notes: Option<String>,
    pub artifacts: Vec<Artifact>,
}

impl PublishPlan {
    /// Returns the files of `dist/publish`.
    pub fn files(&self) -> FileSet {
        let assets = self.assets.iter().map(|asset| (asset.name.clone(), asset.content.clone()));
        assets.chain(self.notes.clone().map(|notes| (NOTES_FILE.to_owned(), notes.into()))).collect()
    }
}

/// Returns the repository of `publish.release`, or None if that is not set.
pub fn release_address(config: &Config) -> Result<Option<Address>> {
    let Some(release) = &config.publish.release else { return Ok(None) };
    let address = Address::new(&release.git_url(), release.api.as_deref());
    Ok(Some(address.ok_or_else(|| Problem::input("`publish.release.repo` is not a repository on GitHub or Gitea"))?))
}

/// Whether a hub's bundle runs the images of the top-level config, which are those of the chart and `install.yaml`.
pub(super) fn has_published_images(hub: &Config, top_level: &Config) -> bool {
    let own = hub.own_images();
    top_level.own_images().iter().all(|wanted| own.iter().any(|image| image.name == wanted.name))
}

/// Whether any hub's bundle runs the images of the top-level config.
pub(super) fn is_in_a_hub(project: &Project) -> bool {
    project.config.hubs.values().any(|hub| has_published_images(&project.config.for_hub(hub), &project.config))
}

impl Plan {
    /// Returns what the publish step publishes, or records why the step is skipped. `passed` are the hubs that are
    /// still in the run. Publishing freezes the version, so it waits until no hub needs a fix.
    pub fn to_publish(
        &self,
        config: &Config,
        passed: &[&HubPlan],
        options: &Options,
        log: &mut Log,
    ) -> Option<&PublishPlan> {
        if config.publish.is_empty() || !options.steps.contains(&Step::Publish) {
            return None;
        }
        let failed = config.hubs.keys().filter(|name| passed.iter().all(|hub| hub.name() != *name));
        let mut failed: Vec<_> = failed.map(|name| format!("hub `{name}`")).collect();
        if failed.is_empty() && !passed.iter().any(|hub| has_published_images(&hub.rendering.config, config)) {
            failed.push("the top-level `images`".to_owned());
        }
        let reason = if !options.runs(Step::Publish) {
            SkipReason::Requested
        } else if !options.publishes(config) {
            SkipReason::SomeHubs
        } else if !failed.is_empty() {
            SkipReason::FailedHubs(failed)
        } else {
            return self.publishing.as_ref();
        };
        log.record(StepResult::skipped(Step::Publish, reason));
        None
    }
}

/// Renders the bundle that `install.yaml` is made from. Fails on everything that can be refused before the build.
pub(super) fn render(inputs: &Inputs, options: &Options) -> Result<HubBundle> {
    let project = &inputs.project;
    if !is_in_a_hub(project) && !inputs.hubs.is_empty() && !options.only_publishes() {
        let images = listed(project.config.own_images().into_iter().map(|own| own.name));
        bail!(Problem::input(format!("`publish` needs {images}, which this run tests for no hub")).help(
            "pass --skip publish. To test and publish the top-level `images` alone, run `olmship release --set hubs=null`"
        ));
    }
    let rendering = HubBundle::render(project, &inputs.sources, None, None)?;
    if let Some(manifest) = &project.config.publish.manifest {
        olmship_check::install_manifest(&rendering.bundle, &manifest.namespace)?;
    }
    Ok(rendering)
}

impl Planner<'_> {
    /// Plans the publish step with the images that were planned for `hub`.
    pub(super) async fn publishing(&self, unpinned: &HubBundle, hub: &HubPlan) -> Result<PublishPlan> {
        let Inputs { project, chart, .. } = self.inputs;
        let config = &project.config;
        self.require_version_tags(hub)?;
        let rendering = self.pinned(unpinned, &hub.images.own).await?;
        let (digests, mut by_tag) = self.published_digests(&rendering, hub).await?;
        if rendering.bundle.awaits_pins {
            by_tag = needed_images(&rendering)?.into_values().filter(|image| image.digest.is_none()).collect();
            by_tag.retain(|image| digests.iter().all(|(name, _)| name != image));
        }
        let address = release_address(config)?;
        let tag = config.bump.tag(&config.version);
        let as_file = |kind, name: &str| match &address {
            Some(address) => Artifact::new(kind, ArtifactState::Planned, address.asset_url(&tag, name)),
            None => {
                let file = dist::publish_folder(project).path().join(name);
                Artifact::new(kind, ArtifactState::Local, file.display().to_string())
            }
        };
        let mut plan = PublishPlan { assets: Vec::new(), notes: None, artifacts: Vec::new() };
        if let Some(chart) = chart {
            let name = chart.archive.file_name();
            plan.artifacts.push(match &chart.target {
                Some(target) => Artifact {
                    digest: Some(chart.archive.artifact.digest().to_owned()),
                    ..Artifact::new(ArtifactKind::Chart, ArtifactState::Planned, format!("oci://{target}"))
                },
                None => as_file(ArtifactKind::Chart, &name),
            });
            plan.assets.push(Asset { name, content: chart.archive.bytes.to_vec() });
        }
        let mut manifest = None;
        if let Some(settings) = &config.publish.manifest {
            let bundle = by_digest(&rendering.bundle, &digests)?;
            let made = manifest.insert(olmship_check::install_manifest(&bundle, &settings.namespace)?);
            let note = (!by_tag.is_empty()).then(|| {
                format!("not pinned: {}; a dry run needs --online and the built image for that", listed(&by_tag))
            });
            plan.artifacts.push(Artifact { note, ..as_file(ArtifactKind::Manifest, INSTALL_FILE) });
            plan.assets.push(Asset { name: INSTALL_FILE.to_owned(), content: made.text.clone().into() });
        }
        if let Some(address) = &address {
            let checksums: String =
                plan.assets.iter().map(|asset| format!("{}  {}\n", asset.sha256(), asset.name)).collect();
            if !checksums.is_empty() {
                plan.assets.push(Asset { name: CHECKSUMS_FILE.to_owned(), content: checksums.into() });
            }
            plan.notes = Some(notes::notes(self, unpinned, manifest.as_ref(), address)?);
            plan.artifacts.push(Artifact::new(
                ArtifactKind::Release,
                ArtifactState::Planned,
                address.release_url(&tag),
            ));
        }
        Ok(plan)
    }

    /// Fails if the chart would run an image by a tag that only a passed test sets, and this run has no test.
    fn require_version_tags(&self, hub: &HubPlan) -> Result<(), Problem> {
        let own = self.inputs.project.config.own_images();
        let mut held_back = hub.images.own.iter().filter_map(|image| image.tag_after_test.as_ref());
        match held_back.find(|tag| own.iter().any(|own| own.name == tag.to_string())) {
            Some(tag) if self.inputs.chart.is_some() && !self.options.runs(Step::Test) => Err(Problem::input(format!(
                "the chart needs the tag {tag}, which a pinned image gets only when its test has passed"
            ))
            .help("run `olmship release` with its test, or pass --skip publish")),
            _ => Ok(()),
        }
    }

    /// Returns each project image with its digest reference, and then the images whose digest a dry run cannot know.
    /// Fails if an image of the bundle does not exist.
    async fn published_digests(
        &self,
        rendering: &HubBundle,
        hub: &HubPlan,
    ) -> Result<(Vec<(Reference, Reference)>, Vec<Reference>)> {
        let mut digests = Vec::new();
        let mut unknown = Vec::new();
        for own in rendering.config.own_images() {
            let name = own.reference()?;
            match hub.digests.iter().find(|(tagged, _)| *tagged == name) {
                Some(known) => digests.push(known.clone()),
                None if name.digest.is_some() => {}
                None if own.is_built || !self.options.reads_registries() => unknown.push(name),
                None => digests.push((name.clone(), self.existing(&name).await?)),
            }
        }
        if self.options.runs(Step::Verify) && self.options.reads_registries() {
            let is_own = |image: &Reference| {
                unknown.contains(image) || digests.iter().any(|(name, pinned)| name == image || pinned == image)
            };
            for image in needed_images(rendering)?.values().filter(|image| !is_own(image)) {
                // Only OpenShift has a login for these registries.
                if !hub.rendering.package.profile.registries_with_login.contains(&image.registry()) {
                    self.existing(image).await?;
                }
            }
        }
        Ok((digests, unknown))
    }

    async fn existing(&self, image: &Reference) -> Result<Reference> {
        let found = self.registries.find(image).await.with_context(|| format!("cannot tell whether {image} exists"))?;
        let missing = || Problem::operator(format!("{image} does not exist")).help("push it, or correct its name");
        Ok(image.with_digest(&found.ok_or_else(missing)?.descriptor.digest))
    }
}
