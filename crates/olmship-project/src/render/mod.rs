//! Renders a bundle from a project's templates and manifests.

mod chart;
mod chart_review;
mod checkout;
mod commands;
mod compared_chart;
mod csv;
mod duplicates;
mod edges;
mod floating_tags;
mod fold;
mod generator;
mod helm;
mod ignored;
mod kustomization;
mod listing;
mod manifest;
mod metadata;
mod output;
mod output_paths;
mod own_images;
mod package;
mod patch;
mod pin;
mod private;
mod repository_copy;
mod skipped;
mod source;
mod sources;
mod template;
mod unused;
mod value_files;

use std::path::PathBuf;

use anyhow::{Result, bail};
pub use compared_chart::{ChartOptions, ComparedChart};
pub use generator::{Generated, Generator};
pub use ignored::{ignored_files_problem, unnamed_ignored};
pub use kustomization::Kustomization;
pub use listing::{adoptable_objects, objects_only, read_objects};
use manifest::{Manifest, Patterns};
pub use metadata::DOCKERFILE;
use olmship_base::diagnostic::Problem;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, BundleFile, SKIP_RANGE};
use olmship_olm::render_warning::RenderWarning;
pub use output::{BundleUpdate, backup_folder, drift, rendered_parts};
pub use package::PackagedChart;
pub use patch::DIRECTIVE;
pub use pin::Pins;
use rayon::prelude::*;
use source::Run;
pub use sources::{Sources, may_be_source, source_places};
pub use template::{
    created_at, render_text, require_valid_source_date, run_as_template_worker, source_date, variables,
};

use crate::config::{Config, Project};
use crate::hub::Placement;

/// The inputs for rendering one bundle.
pub struct Request<'a> {
    /// The config, with the hub's settings merged in.
    pub config: &'a Config,
    /// The config's YAML, which gives findings their locations.
    pub settings: Node<'a>,
    pub hub: Option<&'a str>,
    pub placement: &'a Placement,
    /// Digests to put in place of tags.
    pub pins: Option<&'a Pins>,
    /// Where the bundle will be written.
    pub folder: PathBuf,
}

impl<'a> Request<'a> {
    /// Returns the hub's setting for `key`, or the top-level setting if the hub has none.
    fn setting(&self, key: &str) -> Node<'a> {
        self.settings.get("hubs").get(self.hub.unwrap_or_default()).get(key).or(self.settings.get(key))
    }

    /// Returns the top-level setting for `key`, followed by the hub's.
    fn top_level_and_hub(&self, key: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
        [self.settings.get(key), self.settings.get("hubs").get(self.hub.unwrap_or_default()).get(key)].into_iter()
    }
}

#[derive(Clone)]
pub struct Rendering {
    pub bundle: Bundle,
    pub warnings: Vec<RenderWarning>,
    /// The namespaces that kustomize or Helm rendered the manifests for. OLM installs the operator into whichever
    /// namespace the user chooses instead.
    pub build_namespaces: Vec<String>,
}

impl Sources {
    /// Renders the bundles that `olmship render` writes: the top-level bundle, then a variant for each hub that sets
    /// `bundle`.
    pub fn render_neutral(&self, project: &Project) -> Result<Vec<Rendering>> {
        let render = |(hub, folder)| with_neutral_request(project, hub, folder, |request| self.render(request));
        project.bundle_folders().into_iter().map(render).collect()
    }

    /// Renders the bundle of a project that `init` is still drafting. The bundle is not checked for secrets.
    pub fn render_draft(&self, project: &Project) -> Result<Bundle> {
        let assemble = |request: &Request| self.assemble(request, Run::First);
        Ok(with_neutral_request(project, None, project.bundle_folder(), assemble)?.bundle)
    }

    /// Fails if a bundle from [`Self::render_draft`] contains something that must not be published.
    pub fn require_publishable_draft(&self, project: &Project, bundle: &Bundle) -> Result<()> {
        with_neutral_request(project, None, project.bundle_folder(), |request| {
            self.require_publishable(request, bundle)
        })
    }

    pub fn render(&self, request: &Request) -> Result<Rendering> {
        let rendering = self.assemble(request, Run::First)?;
        self.require_publishable(request, &rendering.bundle)?;
        Ok(rendering)
    }

    /// Fails if the bundle contains a generated value or a private key, or depends on a git-ignored file.
    ///
    /// It compares whole bundles rather than generator output, because an object that is left out of the bundle does no
    /// harm.
    fn require_publishable(&self, request: &Request, bundle: &Bundle) -> Result<()> {
        let generated: Vec<&Generated> = self.generated(request.config).collect();
        if generated.iter().any(|generated| generated.rerun.is_some()) {
            let second = self.assemble(request, Run::Second)?;
            if let Some(node) = private::first_difference(bundle, &second.bundle) {
                bail!(private::generated_value_problem(node));
            }
        }
        let shaped_by_ignored = generated.iter().filter(|generated| generated.without_ignored.is_some());
        let ignored: Vec<&PathBuf> = shaped_by_ignored.flat_map(|generated| &generated.ignored).collect();
        if !ignored.is_empty() {
            let without = self.assemble(request, Run::WithoutIgnoredFiles);
            if !without.is_ok_and(|without| private::first_difference(bundle, &without.bundle).is_none()) {
                bail!(ignored_files_problem(ignored));
            }
        }
        Ok(private::refuse_private_keys(bundle)?)
    }

    fn assemble(&self, request: &Request, run: Run) -> Result<Rendering> {
        let config: &Config = &self.file_values.add_to(request.config);
        let request = &Request { config, folder: request.folder.clone(), ..*request };
        let mut manifests = self.template_files(&variables(config, request.hub))?;
        let all = self.objects(config, run);
        let exclusions = Patterns::new(&config.exclude)?;
        let mut warnings = unused::patterns(request, self, &manifests, &all)?;
        warnings.extend(unused::settings(request, &manifests, &all));
        let provided = all.iter().copied().chain(manifests.iter().map(Manifest::object));
        warnings.extend(self.warnings(config, provided, &exclusions));
        let (excluded, objects): (Vec<_>, Vec<_>) = all.into_iter().partition(|object| exclusions.matches(*object));
        let (mut csv, csv_source) = csv::take(&mut manifests, &objects, request, &mut warnings)?;
        manifests.retain(|manifest| !exclusions.matches_in_bundle(&manifest.name, manifest.object()));
        let input = fold::Input { objects, excluded, samples: self.samples().collect(), csv_source, config };
        let folded = fold::fold(&mut csv, &mut manifests, input)?;
        warnings.extend(folded.warnings);
        edges::set(&mut csv, request);
        for manifest in manifests.iter_mut().chain([&mut csv]) {
            manifest.fill(config)?;
        }
        own_images::apply(&mut csv, &mut manifests, config)?;
        floating_tags::replace(&mut csv, config)?;
        let written = request.top_level_and_hub("patches").flat_map(Node::items);
        for (number, (patch, node)) in config.patches.iter().zip(written).enumerate() {
            if !patch::apply(manifests.iter_mut().chain([&mut csv]), patch, number, config)? {
                warnings.push(RenderWarning::no_effect(
                    node.get("kind"),
                    "this patch changes nothing",
                    "remove the patch: the sources already have these values",
                ));
            }
        }
        let mut manifests = duplicates::merge_files(manifests, &mut warnings)?;
        pin::apply(&mut csv, &mut manifests, request.pins, config)?;
        let skip_range = csv.value()["metadata"]["annotations"][SKIP_RANGE].as_str();
        warnings.extend(metadata::add(&mut manifests, request, skip_range, folded.has_scorecard)?);
        manifests.insert(0, csv);
        manifest::make_names_unique(&mut manifests)?;
        let finish = |manifest: Manifest| {
            Ok(BundleFile { name: manifest.name.clone(), content: Ok(manifest.finish(&request.folder)?) })
        };
        let mut bundle =
            Bundle::new(request.folder.clone(), manifests.into_par_iter().map(finish).collect::<Result<_, Problem>>()?);
        bundle.is_next_release = true;
        bundle.awaits_pins = config.images.pin == Some(true) && request.pins.is_none();
        Ok(Rendering { bundle, warnings, build_namespaces: folded.namespaces })
    }
}

/// Calls `work` with a request that takes no upgrade edges from a hub. If `hub` is given, that hub's settings apply.
fn with_neutral_request<T>(
    project: &Project,
    hub: Option<&str>,
    folder: PathBuf,
    work: impl FnOnce(&Request) -> T,
) -> T {
    let config = hub.map_or_else(|| project.config.clone(), |name| project.config.for_hub(&project.config.hubs[name]));
    let placement = Placement::neutral(&config);
    work(&Request { config: &config, settings: project.setting(), hub, placement: &placement, pins: None, folder })
}
