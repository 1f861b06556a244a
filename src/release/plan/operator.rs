//! The operator's image: found in the registry where it is there for this source, and else built.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::images::Planner;
use super::{Bundles, Caveat, HubBundle, ImageState, Needs, PlannedImage, Role, short};
use crate::diagnostic::Problem;
use crate::image::{self, Found, Image, OperatorImageSpec, Source};
use crate::progress;
use crate::reference::Reference;
use crate::release::{Log, Step, dist};
use crate::work_tree::WorkTree;

/// One image that the project builds, with the hubs that name it.
struct Wanted<'a> {
    spec: OperatorImageSpec<'a>,
    hubs: Vec<&'a HubBundle>,
}

impl Planner<'_> {
    /// Each image by its name in the CSV. The hubs whose image cannot be had are refused.
    pub async fn operators(&self, bundles: &mut Bundles, log: &mut Log) -> BTreeMap<String, PlannedImage> {
        let mut planned = BTreeMap::new();
        let mut failed = Vec::new();
        match self.wanted(&bundles.accepted) {
            Ok(images) => {
                for (name, wanted) in images {
                    match self.operator(&wanted).await {
                        Ok(image) => planned.extend(image.map(|image| (name, image))),
                        Err(error) => {
                            log.fail_hubs(wanted.hubs.iter().filter_map(|hub| hub.hub_name()), error);
                            failed.push(Some(name));
                        }
                    }
                }
            }
            Err(error) => bundles.refuse_all(error, log),
        }
        bundles.refused.extend(bundles.accepted.extract_if(.., |hub| failed.contains(&hub.config.operator_image())));
        planned
    }

    fn wanted<'a>(&'a self, hubs: &'a [HubBundle]) -> Result<IndexMap<String, Wanted<'a>>> {
        let mut images: IndexMap<String, Wanted> = IndexMap::new();
        for hub in hubs {
            let Some(spec) = OperatorImageSpec::new(&self.inputs.project, &hub.config)? else { continue };
            match images.get_mut(&spec.image.to_string()) {
                Some(known) if known.spec.is_same_as(&spec) => known.hubs.push(hub),
                Some(_) => {
                    let problem = Problem::input(format!("two hubs build {} differently", spec.image));
                    bail!(
                        problem.help("give one of them its own `images.operator.tag`, such as \"{{ version }}-ubi\"")
                    );
                }
                None => _ = images.insert(spec.image.to_string(), Wanted { spec, hubs: vec![hub] }),
            }
        }
        Ok(images)
    }

    /// None when this run neither pushes nor pins it.
    async fn operator(&self, Wanted { spec, hubs }: &Wanted<'_>) -> Result<Option<PlannedImage>> {
        let options = self.options;
        let (pushes, is_pinned) = (options.runs(Step::Push), hubs.iter().any(|hub| hub.wants_pins()));
        let is_tested = options.runs(Step::Test) && options.reads_registries();
        if !pushes && !is_pinned && !is_tested {
            return Ok(None);
        }
        let by_version = |state| Some(PlannedImage::new(Role::Operator, spec.image.clone(), state));
        if pushes {
            spec.alert_to_ignored_files()?;
        }
        if !options.reads_registries() && (spec.needs_registry() || !pushes) {
            return Ok(by_version(ImageState::NotBuilt(Needs::Online)));
        }
        let source = spec.source(self.registries).await?;
        if let Some(tagged) = self.tagged(spec, &source).await? {
            return Ok(Some(tagged));
        }
        // A pinned image gets the version's tag only once it is tested, unless another hub's test needs that tag.
        let waits_for_test = hubs.iter().all(|hub| hub.wants_pins());
        let by_source = spec.image.with_tag(format!("source-{}", short(&source.hash)));
        let name = if waits_for_test { &by_source } else { &spec.image };
        let tag_after_test = waits_for_test.then(|| spec.image.clone());
        let planned = |state| PlannedImage { tag_after_test, ..PlannedImage::new(Role::Operator, name.clone(), state) };
        if waits_for_test
            && let Some(found) = self.find(&by_source).await?
            && self.is_made_from(&source, &by_source, &found).await?
        {
            let state = ImageState::InRegistry(found.descriptor.digest);
            return Ok(Some(PlannedImage { source: Some(source), ..planned(state) }));
        }
        if !pushes {
            let message = format!("{} is not pushed from the source as it is now", spec.image);
            if is_pinned {
                bail!(Problem::input(format!("{message}, so it cannot be pinned")).help("run `olmship push` first"));
            }
            progress::warn(format_args!("{message}; `olmship push` does that"));
            return Ok(None);
        }
        let Some(image) = self.build(spec, &source).await? else {
            return Ok(by_version(ImageState::NotBuilt(Needs::Build)));
        };
        let caveat = (options.dry_run.is_some() && spec.needs_builder()).then_some(Caveat::BuiltByBuilder);
        Ok(Some(PlannedImage { caveat, source: Some(source), ..planned(ImageState::Built(image.into())) }))
    }

    /// The image under the version's tag, if that is to stay.
    async fn tagged(&self, spec: &OperatorImageSpec<'_>, source: &Source) -> Result<Option<PlannedImage>> {
        let Some(found) = self.find(&spec.image).await? else { return Ok(None) };
        let state = ImageState::InRegistry(found.descriptor.digest.clone());
        let tagged = PlannedImage::new(Role::Operator, spec.image.clone(), state);
        if self.is_made_from(source, &spec.image, &found).await? {
            return Ok(Some(PlannedImage { source: Some(source.clone()), ..tagged }));
        }
        if !self.inputs.may_be_published {
            self.require_replaceable(&spec.image, &found)?;
            return Ok(None);
        }
        let flaw = if source.made(&found.manifest) { "it is not signed" } else { "its source has changed" };
        progress::warn(format_args!(
            "a hub has published this version, so {} stays as it is, although {flaw}",
            spec.image
        ));
        Ok(Some(tagged))
    }

    /// Anyone who can push can copy the annotation that names a source, so where images are signed that must be too.
    async fn is_made_from(&self, source: &Source, name: &Reference, found: &Found) -> Result<bool> {
        if !source.made(&found.manifest) {
            return Ok(false);
        }
        match self.signer.filter(|_| self.options.runs(Step::Push)) {
            Some(signer) => signer.is_signed(&name.with_digest(&found.descriptor.digest)).await,
            None => Ok(true),
        }
    }

    /// A team's own pipeline may have pushed the tag, often for more platforms than olmship is set to build.
    fn require_replaceable(&self, name: &Reference, found: &Found) -> Result<(), Problem> {
        if Source::is_recorded_in(&found.manifest) || self.options.force || !self.options.runs(Step::Push) {
            return Ok(());
        }
        Err(Problem::input(format!("{name} exists, and olmship did not build it")).help(
            "to release that image, remove `dockerfile` or `base` from images.operator; to replace it, pass --force",
        ))
    }

    async fn find(&self, name: &Reference) -> Result<Option<Found>> {
        match self.options.dry_run {
            None if self.options.runs(Step::Push) => self.registries.find_own(name).await,
            None => self.registries.find(name).await,
            // It needs no login, and without one a registry may refuse to say.
            Some(allowed) if allowed.online => self.registries.find(name).await.or_else(|error| {
                progress::warn(format_args!("cannot tell whether {name} is pushed: {error:#}"));
                Ok(None)
            }),
            Some(_) => Ok(None),
        }
    }

    /// None when a dry run may not.
    async fn build(&self, spec: &OperatorImageSpec<'_>, source: &Source) -> Result<Option<Image>> {
        if spec.needs_builder() {
            // No two runs of a builder give the same digest, so what a dry run has shown is what gets pushed.
            let layout = dist::images_folder(&self.inputs.project).path();
            if let Some(image) = image::built_before(&layout, source)
                && !WorkTree::around(&layout).is_some_and(|git| git.tracks(&layout.join("index.json")))
            {
                progress::status("Reusing", format_args!("the build of {} in {}", spec.image, layout.display()));
                return Ok(Some(image));
            }
            if !self.options.runs_builders() {
                return Ok(None);
            }
        }
        spec.build(source, self.registries).await.map(Some)
    }
}
