//! Reading a project's templates, manifests and samples, once for all its renderings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

use super::manifest::Manifest;
use super::template::Templates;
use super::{Generator, Kustomization};
use crate::bundle::Object;
use crate::config::{Config, ManifestSource, Project};
use crate::diagnostic::Problem;
use crate::files::FileSet;
use crate::work_tree::WorkTree;
use crate::yaml::{Document, Origin};
use crate::{files, progress};

/// What editors and merges leave beside a file.
const BACKUP_ENDINGS: [&str; 5] = ["~", "#", ".bak", ".orig", ".rej"];

pub struct Sources {
    templates: Templates,
    files: Vec<TemplateFile>,
    /// For the top level and each hub, with their variables filled in.
    manifests: Vec<(ManifestSource, Vec<Document>)>,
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
        let (config, folder) = (&project.config, project.templates_folder());
        let mut texts = Vec::new();
        if folder.is_dir() {
            for name in files::list(&folder)?.into_iter().filter(|name| !is_litter(name)) {
                texts.push((project.read_text(&folder.join(&name))?, name));
            }
        }
        let git = WorkTree::around(project.root());
        if let Some(git) = &git {
            git.alert_to_ignored(texts.iter().map(|(_, name)| folder.join(name)), "the bundle");
        }
        let mut sources = Self::of_templates(&folder, texts)?;
        let of_hubs = config.hubs.values().flat_map(|hub| config.for_hub(hub).manifest_sources());
        for source in config.manifest_sources().into_iter().chain(of_hubs) {
            if sources.manifests.iter().all(|(known, _)| *known != source) {
                let documents = read_source(project, &source, git.as_ref())?;
                sources.manifests.push((source, documents));
            }
        }
        for path in &config.samples {
            sources.samples.extend(read_samples(project, path, git.as_ref())?);
        }
        Ok(sources)
    }

    /// For a project whose `drafted` files, by their paths in it, are not written yet.
    pub fn drafted(project: &Project, drafted: &FileSet, generated: &[(ManifestSource, Document)]) -> Result<Self> {
        let config = &project.config;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let in_templates = |(name, bytes): (&String, &Vec<u8>)| {
            Some((text(bytes), Path::new(name).strip_prefix(&config.folders.templates).ok()?.to_str()?.to_owned()))
        };
        let mut sources =
            Self::of_templates(&project.templates_folder(), drafted.iter().filter_map(in_templates).collect())?;
        let in_draft = |path: &Path| Some(Document::parse(path, text(drafted.get(path.to_str()?)?)));
        for source in config.manifest_sources() {
            let known = match &source {
                ManifestSource::Path(path) => in_draft(path).transpose()?,
                _ => generated.iter().find(|(known, _)| *known == source).map(|(_, document)| document.clone()),
            };
            let documents = match known {
                Some(document) => vec![document],
                None => read_source(project, &source, None)?,
            };
            sources.manifests.push((source, documents));
        }
        for path in &config.samples {
            match in_draft(path) {
                Some(document) => sources.samples.push(document?),
                None => sources.samples.extend(read_samples(project, path, None)?),
            }
        }
        Ok(sources)
    }

    /// `texts` holds each file's content and its name below `folder`.
    fn of_templates(folder: &Path, texts: Vec<(String, String)>) -> Result<Self> {
        let is_part = |name: &str| name.split('/').any(|part| part.starts_with('_'));
        let templates = Templates::new(
            folder,
            texts.iter().filter(|(_, name)| name.ends_with(".tera")).map(|(text, name)| (name.as_str(), text.as_str())),
        )?;
        let file = |(text, name): (String, String)| {
            let origin = Origin::lines_of(&folder.join(&name), &text);
            let copied = (!name.ends_with(".tera")).then(|| Document::parse(folder.join(&name), text)).transpose()?;
            Ok(TemplateFile { name, origin, copied })
        };
        let files =
            texts.into_par_iter().filter(|(_, name)| !is_part(name)).map(file).collect::<Result<_, Problem>>()?;
        Ok(Self { templates, files, manifests: Vec::new(), samples: Vec::new() })
    }

    pub(super) fn objects(&self, config: &Config) -> Vec<Object<'_>> {
        let read = |source| self.manifests.iter().find(|(known, _)| *known == source);
        let documents = config.manifest_sources().into_iter().filter_map(read).flat_map(|(_, documents)| documents);
        documents.flat_map(Document::objects).map(Object).collect()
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
    if let ManifestSource::Path(path) = source {
        return read_own(project, path, git);
    }
    let Some(generator) = Generator::of(source, |path| project.own_path(path))? else { return Ok(Vec::new()) };
    if let Some(git) = git {
        git.alert_to_ignored(generator.files_used(), "the bundle");
    }
    Ok(vec![generator.run(&project.unsaved)?])
}

/// A folder's kustomization says which of its files count.
fn read_samples(project: &Project, path: &Path, git: Option<&WorkTree>) -> Result<Vec<Document>> {
    let kustomizations = Kustomization::reached_from(&project.path(path));
    if kustomizations.is_empty() {
        return read_own(project, path, git);
    }
    let mut files: Vec<_> = kustomizations.iter().flat_map(Kustomization::resources).collect();
    files.sort();
    if let Some(git) = git {
        git.alert_to_ignored(files.clone(), "the bundle");
    }
    files.iter().map(|file| Ok(objects_only(Document::parse(file, project.read_text(file)?)?)?)).collect()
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
