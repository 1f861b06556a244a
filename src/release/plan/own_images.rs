//! Planning the operator image and the images of `images.own`. An image is reused if the registry already has a build
//! of the current source, and is built otherwise.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use olmship_base::diagnostic::{Problem, listed};
use olmship_base::progress;
use olmship_olm::reference::Reference;
use olmship_olm::version::Version;
use olmship_project::work_tree;
use olmship_remote::image;
use olmship_remote::image::{Found, Image, OperatorImageSpec, Source};

use super::images::Planner;
use super::{Bundles, DigestCaveat, HubBundle, ImageState, MissingFlag, PlannedImage, Role, short_digest};
use crate::release::load::Publication;
use crate::release::{Failures, PublishProgress, Step, dist};

const PUBLISHED_IMAGE_HELP: &str =
    "a published image cannot be changed: bump the version, or run this from the files that it was built from";

/// An image that the project builds, and the hubs whose bundles use it.
struct RequiredImage<'a> {
    spec: OperatorImageSpec<'a>,
    hubs: Vec<&'a HubBundle>,
}

impl RequiredImage<'_> {
    fn is_pinned(&self) -> bool {
        self.hubs.iter().any(|hub| hub.wants_pins())
    }

    /// Whether the image gets its version tag only after the test has passed. That requires every hub to pin the image.
    /// An image that the bundle never mentions cannot wait, because the operator pulls it by tag.
    fn tag_waits_for_test(&self) -> bool {
        let own = &self.spec.own;
        let is_named =
            |hub: &HubBundle| hub.bundle.documents("manifests/").any(|(_, file)| file.text().contains(&own.name));
        self.hubs.iter().all(|hub| hub.wants_pins() && (own.is_operator() || is_named(hub)))
    }

    /// Returns the digest reference with which an already published bundle of this version refers to the image.
    fn published_digest(&self) -> Option<Reference> {
        let csvs = self.hubs.iter().filter_map(|hub| hub.published()?.csv());
        let images = csvs.flat_map(|csv| csv.images()).filter_map(|image| image.text().parse::<Reference>().ok());
        let mut pinned = images.filter(|image| image.digest.is_some() && image.same_repository(&self.spec.image));
        let first = pinned.next()?;
        // If the bundle pins several images of this repository, there is no way to tell which of them is this image.
        pinned.all(|other| other.digest == first.digest).then_some(first)
    }

    /// Returns the elements of `command` for each container that runs the image.
    fn commands(&self) -> impl Iterator<Item = &str> {
        let containers = self.hubs.iter().filter_map(|hub| hub.bundle.csv()).flat_map(|csv| csv.containers());
        let own = containers.filter(|container| container.get("image").text() == self.spec.own.name);
        own.flat_map(|container| container.get("command").texts())
    }

    fn planned(&self, name: Reference, state: ImageState) -> PlannedImage {
        let tag_after_test = (name != self.spec.image).then(|| self.spec.image.clone());
        let role = if self.spec.own.is_operator() { Role::Operator } else { Role::Own };
        PlannedImage { tag_after_test, ..PlannedImage::new(role, name, state) }
    }
}

impl Planner<'_> {
    /// Plans the images that the project builds, keyed by their names in the CSV. If an image cannot be built or found,
    /// the hubs that use it are moved to the refused bundles.
    pub async fn own_images(&self, bundles: &mut Bundles, failures: &mut Failures) -> BTreeMap<String, PlannedImage> {
        let mut planned = BTreeMap::new();
        let mut failed = Vec::new();
        match self.required_images(&bundles.accepted) {
            Ok(images) => {
                for (name, required) in images {
                    match self.own_image(&required).await {
                        Ok(image) => planned.extend(image.map(|image| (name, image))),
                        Err(error) => {
                            failures.add_for_hubs(required.hubs.iter().filter_map(|hub| hub.hub_name()), error);
                            failed.push(name);
                        }
                    }
                }
            }
            Err(error) => bundles.refuse_all(error, failures),
        }
        let lacks_image = |hub: &mut HubBundle| hub.config.own_images().iter().any(|own| failed.contains(&own.name));
        bundles.refused.extend(bundles.accepted.extract_if(.., lacks_image));
        planned
    }

    fn required_images<'a>(&'a self, hubs: &'a [HubBundle]) -> Result<IndexMap<String, RequiredImage<'a>>> {
        let mut images: IndexMap<String, RequiredImage> = IndexMap::new();
        for hub in hubs {
            for spec in OperatorImageSpec::all(&self.inputs.project, &hub.config)? {
                match images.get_mut(&spec.own.name) {
                    Some(known) if known.spec.is_same_as(&spec) => known.hubs.push(hub),
                    Some(_) => {
                        let setting = spec.own.setting();
                        let help = format!(
                            "give one of the hubs a different `{setting}.tag`, such as \"{{{{ version }}}}-ubi\""
                        );
                        bail!(Problem::input(format!("two hubs build {} differently", spec.image)).help(help));
                    }
                    None => {
                        images.insert(spec.own.name.clone(), RequiredImage { spec, hubs: vec![hub] });
                    }
                }
            }
        }
        Ok(images)
    }

    /// Finds or builds one image. Returns None if this run does not push, test, pin or publish the image, and the
    /// registry has no image for this version to compare with the source.
    async fn own_image(&self, required: &RequiredImage<'_>) -> Result<Option<PlannedImage>> {
        let options = self.options;
        if options.only_tests() {
            return self.image_to_test(required).await;
        }
        let spec = &required.spec;
        let pushes = options.runs(Step::Push);
        let config = &self.inputs.project.config;
        let is_to_publish =
            options.publishes(config) && config.own_images().iter().any(|own| own.name == spec.own.name);
        let needs_digest = pushes || required.is_pinned() || options.runs(Step::Test) || is_to_publish;
        let not_built = |needs| Some(required.planned(spec.image.clone(), ImageState::NotBuilt(needs)));
        if !pushes && !options.reads_registries() {
            return Ok(not_built(MissingFlag::Online).filter(|_| required.is_pinned()));
        }
        // With `--skip verify`, submitting must work even if the registry is unreachable.
        if !needs_digest && !options.runs(Step::Verify) {
            let obstacle = match self.registries.is_reachable(&spec.image).await {
                Ok(true) => None,
                Ok(false) => Some(format!("cannot reach {}", spec.image.registry())),
                Err(error) => Some(format!("{error:#}")),
            };
            if let Some(obstacle) = obstacle {
                progress::alert(format_args!(
                    "{} was not compared with the current source, so it may be outdated: {obstacle}",
                    spec.image
                ));
                return Ok(None);
            }
        }
        let released = self.find_released(required).await?;
        if released.is_none() && !needs_digest {
            return Ok(None);
        }
        if released.is_none() && !pushes && !required.tag_waits_for_test() {
            bail!(not_pushed(&spec.image));
        }

        // With `--build`, the builder pulls the base images anyway, so even an offline dry run may read them.
        let may_read_registry = options.reads_registries() || (spec.needs_builder() && options.runs_builders());
        let outputs = dist::output_paths(&self.inputs.project)?;
        let Some(source) = spec.source(&outputs, may_read_registry.then_some(self.registries)).await? else {
            return Ok(not_built(if spec.needs_builder() { MissingFlag::Build } else { MissingFlag::Online }));
        };
        if let Some((name, found)) = released {
            let planned = required.planned(name, ImageState::InRegistry(found.descriptor.digest.clone()));
            if self.is_built_from(&source, &spec.image, &found).await? {
                return Ok(Some(PlannedImage { source: Some(source), ..planned }));
            }
            let files_changed = source.has_other_files_than(&found.manifest);
            if must_keep(&spec.image, &self.inputs.project.config.version, &self.inputs.publication, files_changed)? {
                return Ok(Some(planned));
            }
            if self.is_published_without_hub(spec, files_changed).await? {
                return Ok(Some(planned));
            }
            if pushes || !required.tag_waits_for_test() {
                super::require_replaceable(spec, &found, options)?;
            }
        }

        let mut name = spec.image.clone();
        if required.tag_waits_for_test() {
            name = name.with_tag(format!("source-{}", short_digest(&source.hash)));
            if let Some(found) = self.find_own(&name).await?
                && self.is_built_from(&source, &name, &found).await?
            {
                let planned = required.planned(name, ImageState::InRegistry(found.descriptor.digest));
                return Ok(Some(PlannedImage { source: Some(source), ..planned }));
            }
        }
        if !pushes {
            bail!(not_pushed(&spec.image));
        }
        source.require_runnable(required.commands())?;
        let Some(image) = self.build(spec, &source).await? else { return Ok(not_built(MissingFlag::Build)) };
        let caveat = (options.dry_run.is_some() && spec.needs_builder()).then_some(DigestCaveat::BuiltByBuilder);
        let planned = required.planned(name, ImageState::Built(image.into()));
        Ok(Some(PlannedImage { caveat, source: Some(source), ..planned }))
    }

    /// Whether the chart or the forge's release of this version is out, so that clusters may run the image although no
    /// hub has it. Fails if the image's files have changed since.
    async fn is_published_without_hub(&self, spec: &OperatorImageSpec<'_>, files_changed: bool) -> Result<bool> {
        let project = &self.inputs.project;
        let (name, version) = (&spec.image, &project.config.version);
        if project.config.own_images().iter().all(|own| own.name != spec.own.name) {
            return Ok(false);
        }
        let unknown = || format!("{name} is outdated, and olmship cannot tell whether {version} is published");
        if !PublishProgress::of(project).await.with_context(unknown)?.has_begun {
            return Ok(false);
        }
        if files_changed {
            let message = format!("{version} is published, and the files or settings of {name} have changed since");
            bail!(Problem::operator(message).help(PUBLISHED_IMAGE_HELP));
        }
        progress::status("Keeping", format_args!("{name}, because {version} is published"));
        Ok(true)
    }

    /// Finds or builds one image for a run that only tests. Such a run replaces nothing in the registry, so it builds
    /// the image unless it finds a build of the current source there, and then needs neither the registry nor a login.
    async fn image_to_test(&self, required: &RequiredImage<'_>) -> Result<Option<PlannedImage>> {
        let spec = &required.spec;
        let outputs = dist::output_paths(&self.inputs.project)?;
        let Some(source) = spec.source(&outputs, Some(self.registries)).await? else { return Ok(None) };
        let mut released = None;
        if self.registries.is_reachable(&spec.image).await? {
            match self.find_released(required).await {
                Ok(found) => released = found,
                Err(error) => progress::detail(format_args!("{error:#}; building it instead")),
            }
        }
        let is_published = matches!(self.inputs.publication, Publication::Published);
        let is_current = |found: &Found| {
            source.made(&found.manifest)
                || (is_published
                    && Source::is_recorded_in(&found.manifest)
                    && !source.has_other_files_than(&found.manifest))
        };
        let state = match released.filter(|(_, found)| is_current(found)) {
            Some((_, found)) => ImageState::InRegistry(found.descriptor.digest),
            None => {
                source.require_runnable(required.commands())?;
                let Some(image) = self.build(spec, &source).await? else { return Ok(None) };
                ImageState::Built(image.into())
            }
        };
        Ok(Some(required.planned(spec.image.clone(), state)))
    }

    /// Looks up this version's image in the registry, first by tag and then by the digest in a published bundle.
    /// Returns the reference that was found and the image.
    async fn find_released(&self, required: &RequiredImage<'_>) -> Result<Option<(Reference, Found)>> {
        for name in std::iter::once(required.spec.image.clone()).chain(required.published_digest()) {
            if let Some(found) = self.find_own(&name).await? {
                return Ok(Some((name, found)));
            }
        }
        Ok(None)
    }

    /// Whether the image `found` was built from `source`, according to its annotation. Anyone with push access can
    /// forge that annotation, so if the project signs its images, the image must also be signed.
    async fn is_built_from(&self, source: &Source, name: &Reference, found: &Found) -> Result<bool> {
        if !source.made(&found.manifest) {
            return Ok(false);
        }
        match self.signer.filter(|_| self.options.runs(Step::Push)) {
            Some(signer) => signer.is_signed(&name.with_digest(&found.descriptor.digest)).await,
            None => Ok(true),
        }
    }

    /// Builds the image. Returns None if that needs a builder and this is a dry run without `--build`.
    async fn build(&self, spec: &OperatorImageSpec<'_>, source: &Source) -> Result<Option<Image>> {
        if !source.left_out.is_empty() {
            let names = listed(&source.left_out);
            progress::status(
                "Omitting",
                format_args!("{names} from {}: not tracked by git, and not listed explicitly", spec.image),
            );
        }
        if spec.needs_builder() {
            // A builder produces a different digest each time, so reuse an earlier build to push what the dry run
            // showed.
            let layout = dist::images_folder(&self.inputs.project).path();
            if let Some(image) = image::built_before(&layout, source)
                && !is_committed(&layout.join("index.json"))?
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

    /// Returns the tagged reference and the digest reference of each project image whose digest this run knows. Before
    /// a test, unknown digests are looked up, so that no node runs an older cached image with the same tag.
    pub async fn own_digests(
        &self,
        rendering: &HubBundle,
        planned: &[PlannedImage],
    ) -> Result<Vec<(Reference, Reference)>> {
        let will_test = self.options.runs(Step::Test) && self.options.dry_run.is_none();
        let mut digests = Vec::new();
        for own in rendering.config.own_images() {
            let name = own.reference()?;
            let built = planned.iter().find(|image| *image.version_name() == name).and_then(PlannedImage::digest);
            let pinned = rendering.pins.as_ref().and_then(|pins| pins.get(&own.name)?.digest.as_deref());
            let by_digest = match built.or(pinned) {
                Some(digest) => name.with_digest(digest),
                None if will_test && name.digest.is_none() => self.current_digest(&name).await?,
                None => continue,
            };
            digests.push((name, by_digest));
        }
        Ok(digests)
    }

    async fn current_digest(&self, name: &Reference) -> Result<Reference> {
        let found = self.registries.find(name).await.with_context(|| format!("cannot look up the digest of {name}"))?;
        let found = found.ok_or_else(|| {
            Problem::input(format!("{name} does not exist, so it cannot be tested"))
                .help("push it first; `release --wait-for-image` waits for another pipeline to do that")
        })?;
        Ok(name.with_digest(&found.descriptor.digest))
    }
}

/// Decides what to do with an image in the registry that was not built from the current source. Returns true to keep
/// it, because clusters may be running it, and false to rebuild it. Fails if neither is safe.
fn must_keep(
    name: &Reference,
    version: &Version,
    publication: &Publication,
    files_changed: bool,
) -> Result<bool, Problem> {
    match publication {
        Publication::Unpublished => Ok(false),
        Publication::Published if files_changed => Err(Problem::operator(format!(
            "a hub has published {version}, and the files or settings of {name} have changed since it was built"
        ))
        .help(PUBLISHED_IMAGE_HELP)),
        Publication::Unrecorded => Err(Problem::operator(format!(
            "the bump leads to {version}, and {name} exists already, built from other source"
        ))
        .help(format!(
            "if {version} is released, commit its bump first; if not, run `olmship release --bump {version}`"
        ))),
        Publication::Published => {
            progress::status("Keeping", format_args!("{name}, because a hub has published {version}"));
            Ok(true)
        }
        Publication::Unknown { unread } => Err(Problem::outside(format!(
            "{name} is outdated, and olmship cannot tell whether {version} is published: it cannot read hub {}",
            listed(unread.iter().map(|hub| format!("`{hub}`")))
        ))
        .help("a published image must never be replaced, so run this again when every hub can be read")),
    }
}

fn not_pushed(image: &Reference) -> Problem {
    Problem::input(format!("{image} is not pushed from the current source")).help("run `olmship push` first")
}

/// Whether `file` is committed to git. A committed image is never reused, because anybody could have built it, whatever
/// source it claims.
fn is_committed(file: &std::path::Path) -> Result<bool> {
    let Some(checkout) = work_tree::Checkout::around(file)? else { return Ok(false) };
    Ok(!work_tree::is_ignored(file)? && !checkout.changed.contains(&olmship_base::files::real_path(file)?))
}

#[cfg(test)]
mod tests {
    use olmship_base::diagnostic::ErrorKind;

    use super::*;

    #[test]
    fn an_outdated_image_is_rebuilt_only_if_its_version_is_known_to_be_unpublished() {
        let name = "localhost:1/gear:1.2.0".parse().unwrap();
        let stays = |publication, files_changed| {
            must_keep(&name, &Version::new(1, 2, 0), &publication, files_changed).map_err(|problem| problem.kind)
        };
        assert_eq!(stays(Publication::Unpublished, true), Ok(false));
        assert_eq!(stays(Publication::Published, false), Ok(true));
        assert_eq!(stays(Publication::Published, true), Err(ErrorKind::Operator));
        assert_eq!(stays(Publication::Unrecorded, false), Err(ErrorKind::Operator));
        assert_eq!(
            stays(Publication::Unknown { unread: vec!["openshift".to_owned()] }, false),
            Err(ErrorKind::Outside)
        );
    }
}
