//! A catalog template, with the catalogs that are rendered from it.

mod edit;
mod mapping;
mod parsed;
mod slots;

pub use edit::{BasicEditor, SemverEditor};
pub use mapping::Mapping;
use olmship_base::diagnostic::Problem;
use olmship_base::yaml::{Document, Node};
use olmship_base::{files, yaml};
pub use parsed::ParsedTemplate;
use serde_json::{Value, json};
pub use slots::{ChannelSlot, NewEntry};

use super::fbc;
use crate::graph::{SemverTemplate, TIERS};
use crate::hub::{Package, TEMPLATES};
use crate::settings::TemplateKind;
use crate::version::OpenShift;

#[derive(Clone)]
pub struct Template {
    /// The file name in `catalog-templates/`. None for a stand-in for a missing template. A stand-in is derived from a
    /// catalog and is never written.
    pub name: Option<String>,
    pub kind: TemplateKind,
    pub catalogs: Vec<OpenShift>,
    pub document: Document,
}

impl Template {
    /// The templates that `ci.yaml` maps to catalogs, and for each catalog that has no template, a stand-in template
    /// derived from that catalog.
    pub fn all(package: &Package) -> Result<Vec<Self>, Problem> {
        package.require_readable()?;
        let mut templates: Vec<Self> = Vec::new();
        let rendered = package.catalog_versions();
        for mapping in package.mappings() {
            let mut template = Self::mapped(package, mapping)?;
            if package.template(mapping.template_name()).is_none() {
                template.catalogs.retain(|version| !rendered.contains(version));
            }
            match templates.iter_mut().find(|other| other.name == template.name) {
                Some(same) => same.catalogs.extend(template.catalogs),
                None => templates.push(template),
            }
        }
        for version in rendered {
            if templates.iter().all(|template| !template.catalogs.contains(&version)) {
                templates.push(Self::of_catalog(package, version)?);
            }
        }
        templates.retain(|template| !template.catalogs.is_empty());
        Ok(templates)
    }

    /// The template that an entry of `ci.yaml` names. It is empty if its file does not exist.
    pub fn mapped(package: &Package, mapping: Mapping) -> Result<Self, Problem> {
        let name = mapping.template_name();
        if !files::stays_inside(name) || !files::is_data_file(name) || name.contains(char::is_control) {
            let stated = mapping.0.get("template_name");
            return Err(stated.problem(format!("{stated} is not the name of a YAML or JSON file in {TEMPLATES}")));
        }
        let kind = if mapping.is_semver() { TemplateKind::Semver } else { TemplateKind::Basic };
        let Some(document) = package.template(name) else {
            return Self::empty(package, name, kind, mapping.catalogs().collect());
        };
        Ok(Self {
            name: Some(name.to_owned()),
            kind,
            catalogs: mapping.catalogs().collect(),
            document: document.clone(),
        })
    }

    /// An empty template, as the hub's bot creates it.
    pub fn empty(package: &Package, name: &str, kind: TemplateKind, catalogs: Vec<OpenShift>) -> Result<Self, Problem> {
        let value = match kind {
            TemplateKind::Basic => json!({"schema": kind.schema(), "entries": []}),
            TemplateKind::Semver => {
                json!({"Schema": kind.schema(), "GenerateMajorChannels": true, "GenerateMinorChannels": true})
            }
        };
        let path = package.folder.join(TEMPLATES).join(name);
        let document = Document::parse(path, format!("---\n{}", yaml::emit(&value)))?;
        Ok(Self { name: Some(name.to_owned()), kind, catalogs, document })
    }

    /// A stand-in for a missing template: the basic template that would render to the committed catalog of `version`.
    pub fn of_catalog(package: &Package, version: OpenShift) -> Result<Self, Problem> {
        let reduced = |object: &Node| match fbc::schema(*object) {
            fbc::BUNDLE => json!({"schema": fbc::BUNDLE, "image": object.get("image").text()}),
            _ => object.to_json(),
        };
        let kind = TemplateKind::Basic;
        let objects = package.catalog_objects(version);
        let value = json!({"schema": kind.schema(), "entries": objects.iter().map(reduced).collect::<Value>()});
        let document = Document::parse(format!("the {version} catalog, as a template"), yaml::emit(&value))?;
        Ok(Self { name: None, kind, catalogs: vec![version], document })
    }

    /// The objects of a basic template.
    pub fn objects(&self) -> Vec<Node<'_>> {
        self.document.root().get("entries").items().collect()
    }

    pub fn semver(&self) -> SemverTemplate<'_> {
        SemverTemplate(self.document.root())
    }

    pub fn images(&self) -> Vec<Node<'_>> {
        match self.kind {
            TemplateKind::Basic => {
                let bundles = self.objects().into_iter().filter(|object| fbc::schema(*object) == fbc::BUNDLE);
                bundles.map(|bundle| bundle.get("image")).collect()
            }
            TemplateKind::Semver => TIERS.into_iter().flat_map(|tier| self.semver().images(tier)).collect(),
        }
    }

    /// Changes the template's value, and keeps the comments and layout of its text.
    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) -> Result<(), Problem> {
        let mut wanted = self.document.root().to_json();
        change(&mut wanted);
        self.document = Document::parse(self.document.path(), yaml::rewrite(self.document.root(), &wanted)?)?;
        Ok(())
    }
}
