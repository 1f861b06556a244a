//! Reading a project's templates, manifests and samples, once for all its renderings.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::manifest::Manifest;
use super::template::Templates;
use super::{Generator, Kustomization};
use crate::bundle::Object;
use crate::config::{ManifestSource, Project};
use crate::diagnostic::Problem;
use crate::work_tree::WorkTree;
use crate::yaml::{Document, Origin};
use crate::{files, progress};

/// What editors and merges leave beside a file.
const BACKUP_ENDINGS: [&str; 5] = ["~", "#", ".bak", ".orig", ".rej"];

pub struct Sources {
    templates: Templates,
    files: Vec<TemplateFile>,
    manifests: Vec<Document>,
    samples: Vec<Document>,
}

struct TemplateFile {
    /// The path below `templates/`.
    name: String,
    origin: Origin,
    /// Parsed at once when the file is only copied.
    copied: Option<Document>,
}

impl Sources {
    pub fn read(project: &Project) -> Result<Self> {
        let folder = project.templates_folder();
        if !folder.is_dir() {
            bail!(
                Problem::input(format!("there is no folder {}", folder.display()))
                    .help("it holds the CSV's template; `olmship init` in an empty folder writes one to copy")
            );
        }
        let names = files::list(&folder)?.into_iter().filter(|name| !is_litter(name));
        let texts: Vec<_> =
            names.map(|name| Ok((project.read_text(&folder.join(&name))?, name))).collect::<Result<_, Problem>>()?;
        let git = WorkTree::around(project.root());
        if let Some(git) = &git {
            git.alert_to_ignored(texts.iter().map(|(_, name)| folder.join(name)), "the bundle");
        }
        let is_part = |name: &str| name.split('/').any(|part| part.starts_with('_'));
        let templates = Templates::new(
            &folder,
            texts.iter().filter(|(_, name)| name.ends_with(".tera")).map(|(text, name)| (name.as_str(), text.as_str())),
        )?;
        let file = |(text, name): (String, String)| {
            let origin = Origin::lines_of(&folder.join(&name), &text);
            let copied = (!name.ends_with(".tera")).then(|| Document::parse(folder.join(&name), text)).transpose()?;
            Ok(TemplateFile { name, origin, copied })
        };
        let files =
            texts.into_par_iter().filter(|(_, name)| !is_part(name)).map(file).collect::<Result<_, Problem>>()?;
        let manifests = project
            .config
            .manifests
            .iter()
            .map(|source| read_source(project, source, git.as_ref()))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let samples = project
            .config
            .samples
            .iter()
            .map(|path| read_own(project, path, git.as_ref()))
            .collect::<Result<Vec<_>>>()?
            .concat();
        Ok(Self { templates, files, manifests, samples })
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        self.manifests.iter().flat_map(Document::objects).map(Object)
    }

    pub(super) fn samples(&self) -> impl Iterator<Item = Object<'_>> {
        self.samples.iter().flat_map(Document::objects).map(Object)
    }

    /// Each file of `templates/`, rendered if it asks to be, and split to one object a file.
    pub(super) fn template_files(&self, variables: &tera::Context) -> Result<Vec<Manifest>, Problem> {
        let mut manifests = Vec::new();
        for file in &self.files {
            let document = file
                .copied
                .clone()
                .map_or_else(|| self.templates.render_yaml(&file.name, variables, &file.origin), Ok)?;
            if let Some((key, location)) = document.repeated_keys().next() {
                progress::warn(format_args!(
                    "{location}: `{key}` stands twice in its mapping; only this value is kept"
                ));
            }
            let name = bundle_name(&file.name);
            match document.objects().as_slice() {
                [] => {}
                [only] if !only.is_map() => {
                    return Err(only
                        .problem("a bundle holds only YAML objects, and this file is not one")
                        .help("move it out of templates/, or start its name with `_`"));
                }
                [only] if only.span() == document.root().span() && !only.source().starts_with('{') => {
                    manifests.push(Manifest::new(name, document.clone(), file.origin.clone()))
                }
                [only] => manifests.push(Manifest::generated(&name, &only.to_json(), Origin::copy_of(*only))?),
                objects => manifests.extend(
                    objects.iter().map(|object| Manifest::of_object(Object(*object))).collect::<Result<Vec<_>, _>>()?,
                ),
            }
        }
        Ok(manifests)
    }
}

/// The files and folders that a rendering reads.
pub fn source_places(project: &Project) -> Vec<PathBuf> {
    let files_of = |folder: &Path| Kustomization::reached_from(folder).iter().flat_map(Kustomization::files).collect();
    let places = project.source_paths().into_iter();
    places.flat_map(|place| if Kustomization::is_in(&place) { files_of(&place) } else { vec![place] }).collect()
}

/// Whether a file in one of those folders is more than litter or a note.
pub fn may_be_source(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or(name);
    !is_litter(file) && !file.ends_with(".md")
}

fn is_litter(name: &str) -> bool {
    files::is_hidden(name) || BACKUP_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// `metadata/` and `tests/` keep their place. All else lands in `manifests/`, which must be flat.
fn bundle_name(template: &str) -> String {
    let name = template.trim_end_matches(".tera");
    let stem = match name.rsplit_once('.') {
        Some((stem, _)) if files::is_data_file(name) => stem,
        _ => name,
    };
    if name.starts_with("metadata/") || name.starts_with("tests/") {
        format!("{stem}.yaml")
    } else {
        format!("manifests/{}.yaml", stem.rsplit('/').next().unwrap_or(stem))
    }
}

fn read_source(project: &Project, source: &ManifestSource, git: Option<&WorkTree>) -> Result<Vec<Document>> {
    let generator = match source {
        ManifestSource::Path(path) => return read_own(project, path, git),
        ManifestSource::Kustomize(folder) => Generator::Kustomize(project.own_path(folder)?),
        ManifestSource::Helm(helm) => Generator::Helm {
            chart: project.own_path(&helm.chart)?,
            values: helm.values.iter().map(|file| project.own_path(file)).collect::<Result<_, _>>()?,
            release: helm.release_name.clone().unwrap_or_else(|| project.config.package.clone()),
        },
    };
    if let Some(git) = git {
        git.alert_to_ignored(generator.files_used(), "the bundle");
    }
    Ok(vec![generator.run(&project.unsaved)?])
}

fn read_own(project: &Project, path: &Path, git: Option<&WorkTree>) -> Result<Vec<Document>> {
    let path = project.own_path(path)?;
    let documents = read_objects(&path, |file| project.read_text(file))?;
    if let Some(git) = git {
        git.alert_to_ignored(documents.iter().map(|document| document.path().to_owned()), "the bundle");
    }
    Ok(documents)
}

/// A file, or each YAML and JSON file below a folder. kustomize's own files are passed over.
pub fn read_objects(
    path: &Path,
    read: impl Fn(&Path) -> Result<String, Problem> + Sync,
) -> Result<Vec<Document>, Problem> {
    let is_manifest = |name: &String| {
        files::is_data_file(name)
            && !files::is_hidden(name)
            && !name.rsplit('/').next().is_some_and(|file| file.starts_with("kustomiz"))
    };
    let paths = if path.is_dir() {
        files::list(path)?.into_iter().filter(is_manifest).map(|name| path.join(name)).collect()
    } else {
        vec![path.to_owned()]
    };
    paths.par_iter().map(|path| objects_only(Document::parse(path, read(path)?)?)).collect()
}

pub fn objects_only(document: Document) -> Result<Document, Problem> {
    match document
        .objects()
        .into_iter()
        .find(|object| object.get("kind").is_empty() || object.get("apiVersion").is_empty())
    {
        Some(stray) => Err(stray.problem("this is not a Kubernetes object: it lacks `apiVersion` or `kind`")),
        None => Ok(document.clone()),
    }
}
