//! From templates and manifests to a bundle.

mod edges;
mod fold;
mod generator;
mod kustomization;
mod manifest;
mod metadata;
mod output;
mod pin;
mod sources;
mod template;

use std::path::PathBuf;

use anyhow::{Result, bail};
pub use fold::LeftOut;
pub use generator::Generator;
pub use kustomization::Kustomization;
use manifest::Manifest;
pub use metadata::DOCKERFILE;
pub use output::{BundleUpdate, backup_folder, drift, rendered_parts};
pub use pin::Pins;
use rayon::prelude::*;
pub use sources::{Sources, may_be_source, objects_only, read_objects, source_places};
pub use template::{created_at, render_text, source_date, variables};

use crate::bundle::{Bundle, BundleFile, CSV_KIND, SKIP_RANGE};
use crate::config::{Config, Project, TEMPLATES_FOLDER};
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
}

pub struct Rendering {
    pub bundle: Bundle,
    /// Objects of `manifests:` that a bundle cannot carry.
    pub left_out: Vec<LeftOut>,
}

impl Sources {
    /// The bundle that belongs to no hub: what `bundle/` holds.
    pub fn render_neutral(&self, project: &Project) -> Result<Rendering> {
        let placement = Placement::neutral(&project.config);
        self.render(&Request {
            config: &project.config,
            settings: project.setting(),
            hub: None,
            placement: &placement,
            pins: None,
            folder: project.bundle_folder(),
        })
    }

    pub fn render(&self, request: &Request) -> Result<Rendering> {
        let config = request.config;
        let exclusions = manifest::Exclusions::new(&config.exclude)?;
        let mut manifests = self.template_files(&variables(config, request.hub))?;
        let mut csv = take_csv(&mut manifests, config)?;
        manifests.retain(|manifest| !exclusions.cover(&manifest.name, manifest.object()));
        let objects = self.objects().filter(|object| !exclusions.cover("", *object)).collect();
        let left_out = fold::fold(&mut csv, &mut manifests, objects, self.samples().collect(), config)?;
        edges::set(&mut csv, request);
        for (number, patch) in config.patches.iter().enumerate() {
            manifest::patch(manifests.iter_mut().chain([&mut csv]), patch, number)?;
        }
        pin::apply(&mut csv, request.pins, config)?;
        metadata::add(&mut manifests, request, csv.value()["metadata"]["annotations"][SKIP_RANGE].as_str())?;
        manifests.insert(0, csv);
        manifest::name_apart(&mut manifests);
        let finish = |manifest: Manifest| {
            Ok(BundleFile { name: manifest.name.clone(), content: Ok(manifest.finish(&request.folder)?) })
        };
        let mut bundle =
            Bundle::new(request.folder.clone(), manifests.into_par_iter().map(finish).collect::<Result<_, Problem>>()?);
        bundle.is_next_release = true;
        Ok(Rendering { bundle, left_out })
    }
}

fn take_csv(manifests: &mut Vec<Manifest>, config: &Config) -> Result<Manifest> {
    let mut csvs = manifests
        .extract_if(.., |manifest| manifest.name.starts_with("manifests/") && manifest.object().kind() == CSV_KIND);
    let Some(mut csv) = csvs.next() else {
        bail!(
            Problem::input(format!("{TEMPLATES_FOLDER}/ holds no ClusterServiceVersion"))
                .help("`olmship init` writes a template for one")
        );
    };
    if let Some(second) = csvs.next() {
        bail!(second.object().0.get("kind").problem("a bundle holds one ClusterServiceVersion, and this is a second"));
    }
    let stated = csv.object().0.at("spec.version");
    if stated.text() != config.version.to_string() {
        bail!(
            stated
                .problem(format!("the CSV's version is {stated}, but the release is {}", config.version))
                .help("write `version: {{ version }}`, in a file whose name ends in .tera")
        );
    }
    csv.name = format!("manifests/{}.clusterserviceversion.yaml", config.package);
    Ok(csv)
}
