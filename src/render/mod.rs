//! From templates and manifests to a bundle.

mod csv;
mod edges;
mod fold;
mod generator;
mod kustomization;
mod manifest;
mod metadata;
mod output;
mod patch;
mod pin;
mod remark;
mod sources;
mod template;
mod unused;

use std::path::PathBuf;

use anyhow::Result;
pub use generator::{Generator, HELM_NAMESPACE};
pub use kustomization::Kustomization;
use manifest::{Manifest, Patterns};
pub use metadata::DOCKERFILE;
pub use output::{BundleUpdate, backup_folder, drift, rendered_parts};
pub use patch::DIRECTIVE;
pub use pin::Pins;
use rayon::prelude::*;
pub use remark::{Remark, RemarkKind};
pub use sources::{Sources, may_be_source, objects_only, read_objects, source_places};
pub use template::{created_at, render_text, source_date, variables};

use crate::bundle::{Bundle, BundleFile, SKIP_RANGE};
use crate::config::{Config, Project};
use crate::diagnostic::Problem;
use crate::hub::Placement;
use crate::yaml::Node;

/// Which rendering is wanted.
pub struct Request<'a> {
    /// The config as the hub sees it.
    pub config: &'a Config,
    /// The config's text, for findings to point at.
    pub settings: Node<'a>,
    pub hub: Option<&'a str>,
    pub placement: &'a Placement,
    /// Digests to put in place of tags.
    pub pins: Option<&'a Pins>,
    /// Where the bundle will be written.
    pub folder: PathBuf,
}

impl<'a> Request<'a> {
    /// Where a key is set for this rendering: under its hub, or else at the top.
    fn setting(&self, key: &str) -> Node<'a> {
        self.settings.get("hubs").get(self.hub.unwrap_or_default()).get(key).or(self.settings.get(key))
    }

    /// For a key to which a hub adds: the top level's, then the hub's.
    fn both(&self, key: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
        [self.settings.get(key), self.settings.get("hubs").get(self.hub.unwrap_or_default()).get(key)].into_iter()
    }
}

#[derive(Clone)]
pub struct Rendering {
    pub bundle: Bundle,
    pub remarks: Vec<Remark>,
    /// The namespaces that the manifests were built for. OLM installs into another.
    pub build_namespaces: Vec<String>,
}

impl Sources {
    /// What `render` writes: the bundle that belongs to no hub, then each hub's variant that has a folder.
    pub fn render_neutral(&self, project: &Project) -> Result<Vec<Rendering>> {
        let render = |(hub, folder): (Option<&str>, PathBuf)| {
            let config =
                hub.map_or_else(|| project.config.clone(), |name| project.config.for_hub(&project.config.hubs[name]));
            let placement = Placement::neutral(&config);
            self.render(&Request {
                config: &config,
                settings: project.setting(),
                hub,
                placement: &placement,
                pins: None,
                folder,
            })
        };
        project.bundle_folders().into_iter().map(render).collect()
    }

    pub fn render(&self, request: &Request) -> Result<Rendering> {
        let config = request.config;
        let mut manifests = self.template_files(&variables(config, request.hub))?;
        let all = self.objects(config);
        let mut remarks = unused::settings(request, &manifests, &all);
        let exclusions = Patterns::new(&config.exclude)?;
        let (excluded, objects): (Vec<_>, Vec<_>) = all.into_iter().partition(|object| exclusions.cover("", *object));
        let (mut csv, csv_source) = csv::take(&mut manifests, &objects, config, &mut remarks)?;
        manifests.retain(|manifest| !exclusions.cover(&manifest.name, manifest.object()));
        let input = fold::Input { objects, excluded, samples: self.samples().collect(), csv_source, config };
        let folded = fold::fold(&mut csv, &mut manifests, input)?;
        remarks.extend(folded.remarks);
        edges::set(&mut csv, request);
        for manifest in manifests.iter_mut().chain([&mut csv]) {
            manifest.fill(config);
        }
        let written = request.both("patches").flat_map(Node::items);
        for (number, (patch, node)) in config.patches.iter().zip(written).enumerate() {
            if !patch::apply(manifests.iter_mut().chain([&mut csv]), patch, number, config)? {
                remarks.push(Remark::no_effect(
                    node.get("kind"),
                    "this patch changes nothing",
                    "remove it: the sources say the same",
                ));
            }
        }
        pin::apply(&mut csv, &mut manifests, request.pins, config)?;
        let skip_range = csv.value()["metadata"]["annotations"][SKIP_RANGE].as_str();
        metadata::add(&mut manifests, request, skip_range, folded.has_scorecard)?;
        manifests.insert(0, csv);
        manifest::name_apart(&mut manifests);
        let finish = |manifest: Manifest| {
            Ok(BundleFile { name: manifest.name.clone(), content: Ok(manifest.finish(&request.folder)?) })
        };
        let mut bundle =
            Bundle::new(request.folder.clone(), manifests.into_par_iter().map(finish).collect::<Result<_, Problem>>()?);
        bundle.is_next_release = true;
        bundle.awaits_pins = config.images.pin == Some(true) && request.pins.is_none();
        Ok(Rendering { bundle, remarks, build_namespaces: folded.namespaces })
    }
}
