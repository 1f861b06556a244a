//! Creates an olmship project from an operator's existing files. A `Draft` holds the config and the files being
//! written.
//!
//! "The last bundle" is the newest bundle that the team made before olmship, from the repository or from a hub. Its
//! version is "the adopted version". Start reading at `draft_project`, which runs the steps in order.

mod builds;
mod bump_files;
mod carry;
mod check_errors;
mod checkout;
mod conventions;
mod copied_versions;
mod draft;
mod earlier_releases;
mod hub_images;
mod hubs;
mod identify;
mod identity;
mod images;
mod last_bundle;
mod makefile;
mod metadata;
mod other_project;
mod overlays;
mod own_chart;
mod pipeline;
mod published;
mod push_target;
mod release_config;
mod remote_bases;
mod repository;
mod rerun;
mod skeleton;
mod skip_range;
mod sources;
mod tags;
mod template;
mod text_files;
mod unread_sources;
mod variants;
mod versioned;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use draft::Draft;
use identity::Identity;
use olmship_base::diagnostic::{Problem, listed};
use olmship_base::files::{FileSet, Transaction};
use olmship_base::yaml::Document;
use olmship_base::{files, yaml};
use olmship_olm::bundle::Bundle;
use olmship_project::config::{Config, Override, Project};
use olmship_project::render;
use other_project::OtherProject;
pub use pipeline::{Event, Pipeline, Service, pipeline_misfits};
use published::PublishedPackage;
use repository::Repository;
use rerun::PreviousRun;
use serde::Serialize;
use sources::Found;
use versioned::Versioned;

const SCHEMA_FILE: &str = "olmship.schema.json";

/// The options of one `olmship init` run.
#[derive(Clone)]
pub struct Request<'a> {
    pub config_file: PathBuf,
    pub sources: &'a [PathBuf],
    /// The `--set` values, which are saved in the new config.
    pub overrides: &'a [Override],
    pub helm_values: &'a [PathBuf],
    pub helm_set: &'a [Override],
    /// Whether to read remote hubs too. Hubs that are local folders are always read.
    pub online: bool,
    pub pipeline: Option<Pipeline>,
}

/// The report of one `olmship init` run.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Adoption {
    pub written: Vec<PathBuf>,
    /// Files that an earlier `init` wrote and the project no longer needs.
    pub removed: Vec<PathBuf>,
    /// The open questions, which are printed under "Fill in".
    pub todo: Vec<String>,
    pub notes: Vec<String>,
    pub guesses: Vec<String>,
    /// The folder of the last bundle, which the new project's rendering was compared with.
    pub compared_with: Option<String>,
    /// The settings and files that were added to reproduce the last bundle.
    pub carried: Vec<String>,
    /// The remaining differences between the new project's rendering and the last bundle.
    pub differences: Vec<String>,
}

/// Creates or updates the project. Either all files are written or none, and no edit of the user is lost.
pub fn init(request: &Request) -> Result<Adoption> {
    // The project's folder is created first, because a path such as `../config` resolves only from an existing folder.
    let missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    let new_folders: Vec<&Path> = request.root().ancestors().take_while(missing).collect();
    fs::create_dir_all(request.root()).with_context(|| format!("cannot create {}", request.root().display()))?;
    let adoption = write_project(request);
    if adoption.is_err() {
        for folder in new_folders {
            // A failed cleanup must not hide the original error.
            let _ = fs::remove_dir(folder);
        }
    }
    adoption
}

fn write_project(request: &Request) -> Result<Adoption> {
    Transaction::recover(&request.config_file.with_file_name("."))?;
    let wants_only_pipeline = request.pipeline.is_some() && request.sources.is_empty() && request.config_file.exists();
    let drafts_project = request.online || !request.helm_values.is_empty() || !request.helm_set.is_empty();
    if wants_only_pipeline && drafts_project {
        bail!(
            Problem::input(
                "--online, --helm-values and --helm-set have no effect on an existing project without --from"
            )
            .help("remove these flags, since `init --ci` writes only the pipeline in an existing project")
        );
    }
    let mut adoption = Adoption::default();
    let mut written = Vec::new();
    let project = if wants_only_pipeline {
        Project::open(&request.config_file, request.overrides)?
    } else {
        match PreviousRun::read(&request.config_file)? {
            Some(previous) => update_project(request, &previous, &mut written, &mut adoption)?,
            None => new_project(request, &mut written, &mut adoption)?,
        }
    };
    if let Some(pipeline) = &request.pipeline {
        written.extend(pipeline.changed_file(&project, &mut adoption)?);
    }
    let mut transaction = Transaction::begin(project.root())?;
    for (path, bytes) in &written {
        transaction.write(files::real_path(path)?, bytes)?;
    }
    for path in &adoption.removed {
        transaction.delete(files::real_path(path)?)?;
    }
    transaction.commit()?;
    Ok(Adoption { written: written.into_iter().map(|(path, _)| path).collect(), ..adoption })
}

fn new_project(request: &Request, written: &mut Vec<(PathBuf, Vec<u8>)>, adoption: &mut Adoption) -> Result<Project> {
    require_absent(&request.config_file)?;
    let mut draft = draft_project(request, None)?;
    let text = draft.project(request)?.written.text().to_owned() + &rerun::record(request, &draft)?;
    let project = Project::from_document(Document::parse(&request.config_file, text)?, &[])?;
    written.extend(project_files(request, &project, &draft.files));
    // Projects in the same folder share one schema file, so that file may exist already.
    let has_neighbour = draft.other_projects.iter().any(OtherProject::shares_folder);
    let is_shared = |path: &Path| has_neighbour && path.ends_with(SCHEMA_FILE);
    for (path, _) in written.iter().filter(|(path, _)| !is_shared(path)) {
        require_absent(path)?;
    }
    draft.todo.extend(check_errors::todo(&project, &draft.files, &draft.generated));
    *adoption = draft.into_report(&project);
    Ok(project)
}

fn update_project(
    request: &Request,
    previous: &PreviousRun,
    written: &mut Vec<(PathBuf, Vec<u8>)>,
    adoption: &mut Adoption,
) -> Result<Project> {
    if request.sources.is_empty() {
        bail!(
            Problem::input(format!("{} exists already, and no --from is given", request.config_file.display()))
                .help("to run `init` again, name the sources with --from; your edits are kept")
        );
    }
    let answers = [&previous.user_settings(), request.overrides].concat();
    let answered = Request { overrides: &answers, ..request.clone() };
    let mut draft = draft_project(&answered, Some(previous))?;
    let record = rerun::record(&answered, &draft)? + &previous.record_of(&draft.kept_files);
    let text = previous.merged_config(&draft.project(&answered)?, request.overrides, &mut draft.notes)? + &record;
    let text = previous.with_line_endings(text);
    let project = Project::from_document(Document::parse(&request.config_file, text)?, &[])?;
    let removed = previous.merge_files(&mut draft.files, &draft.kept_files, &mut draft.notes)?;
    written.extend(project_files(request, &project, &draft.files));
    let mut files = previous.files()?;
    files.retain(|name, _| !removed.contains(&project.path(name)));
    files.extend(draft.files.clone());
    draft.todo.extend(check_errors::todo(&project, &files, &draft.generated));
    *adoption = Adoption { removed, ..draft.into_report(&project) };
    Ok(project)
}

fn project_files(request: &Request, project: &Project, drafted: &FileSet) -> Vec<(PathBuf, Vec<u8>)> {
    let mut files = vec![
        (request.config_file.clone(), project.written.text().into()),
        (request.root().join(SCHEMA_FILE), Config::json_schema().into()),
    ];
    files.extend(drafted.iter().map(|(name, bytes)| (request.root().join(name), bytes.clone())));
    files
}

fn draft_project(request: &Request, previous: Option<&PreviousRun>) -> Result<Draft> {
    render::require_valid_source_date()?;
    let mut draft = Draft::new(request, previous.map(|previous| &previous.project))?;
    let mut found = Found::gather(request, &mut draft)?;
    let (identity, published) = identify::identify(request, &mut found, &mut draft)?;
    found.refuse_rendered_sources(request, &draft)?;
    draft.describe(&found, &identity);
    if !request.sets(&["channels"]) {
        draft.describe_final_channels(&published, &found, &identity);
        draft.ask_about_makefile_channels(&found, &identity);
    }
    images::describe(&found, &identity, request.root(), &mut draft)?;
    push_target::ask_about_platforms(request, &found, &mut draft)?;
    for hub in &published {
        hub.describe(&found, &identity, &mut draft);
    }
    PublishedPackage::describe_pinning(&published, &found, &mut draft);
    let versioned = Versioned::new(&found, &identity);
    if let Some(bundle) = &found.bundle {
        release_config::adopt(bundle, &published, &identity, request, &mut draft)?;
    }
    match found.csv() {
        _ if found.base_csv().is_some() => {}
        Some(csv) => template::from_csv(csv, &found, &identity, &versioned, &mut draft),
        None => skeleton::write(&found, &identity, &mut draft),
    }
    if found.has_manifests() {
        conventions::describe(&found, &identity, &mut draft);
    } else if let Some(bundle) = &found.bundle {
        draft.copy_bundle(bundle)?;
        unread_sources::ask(bundle, &identity, request.root(), &mut draft)?;
    }
    match previous.filter(|previous| previous.has_rendered(&found)) {
        Some(previous) => previous.keep_carried(&mut draft)?,
        None => {
            let comparison = carry::Comparison { request, found: &found, identity: &identity, hub: None };
            learn_from_bundles(&comparison, &published, &mut draft)?;
        }
    }
    draft.keep_templates_folder(request);
    overlays::report_unused(request, &found, &mut draft)?;
    own_chart::offer(request, &found, &identity, &mut draft)?;
    copied_versions::ask(request, &found, &mut draft)?;
    bump_files::learn(request, &found, &identity, previous.map(|previous| &previous.project), &mut draft)?;
    if !draft.unread_hubs.is_empty() && !request.sources.is_empty() {
        draft.notes.push(format!(
            "with --online, `init` also learns the package's name, its channels and the last release from {}",
            listed(&draft.unread_hubs)
        ));
    }
    draft.generated = found.generated;
    Ok(draft)
}

/// Adds settings to the config being written, so that it renders bundles like those that the team last shipped to each
/// hub.
fn learn_from_bundles(comparison: &carry::Comparison, published: &[PublishedPackage], draft: &mut Draft) -> Result<()> {
    let carry::Comparison { request, found, identity, .. } = comparison;
    let mut csv_name = found.csv().map(|csv| csv.name().to_owned());
    let mut has_container_image = found.csv().is_some_and(|csv| csv.annotation("containerImage").is_set());
    if found.has_manifests() {
        match render_and_compare(comparison, draft) {
            Ok(rendered) => {
                csv_name = rendered.csv().map(|csv| csv.name().to_owned());
                has_container_image = rendered.csv().is_some_and(|csv| csv.annotation("containerImage").is_set());
            }
            Err(error) => {
                draft.todo.push(check_errors::render_failure(&error));
                return Ok(());
            }
        }
        comparison.require_publishable(draft)?;
        draft.compared_with = found.bundle.as_ref().map(|bundle| bundle.folder.display().to_string());
    }
    for variant in &found.variants {
        variant.adopt(request, found, identity, published, draft);
    }
    hub_images::keep_image_tags(published, request, found, identity, draft)?;
    variants::keep_csv_names(&csv_name.unwrap_or_default(), published, identity, draft);
    if !has_container_image {
        variants::keep_container_image(published, draft);
    }
    if let Some(bundle) = &found.bundle {
        variants::ask_about_published_differences(bundle, published, draft);
    }
    Ok(())
}

/// Completes the config being written from the last bundle, if there is one, and returns the bundle that this config
/// renders.
fn render_and_compare(comparison: &carry::Comparison, draft: &mut Draft) -> Result<Bundle> {
    let carry::Comparison { found, identity, .. } = comparison;
    match &found.bundle {
        Some(shipped) => comparison.carry_over(shipped, draft)?,
        None => conventions::guess(found, draft),
    }
    let rendered = comparison.render(draft)?;
    conventions::fill_placeholders(&rendered, found, identity, draft);
    Ok(rendered)
}

impl Request<'_> {
    fn root(&self) -> &Path {
        self.config_file.parent().unwrap_or(Path::new(""))
    }

    /// Whether `--set`, or the user's edit of an earlier config, gives this setting.
    fn sets(&self, path: &[&str]) -> bool {
        self.overrides.iter().any(|set| set.path.starts_with(&yaml::Path::of(path)))
    }

    /// Returns the string that `--set` gives a setting, or None if it gives none.
    fn chosen(&self, path: &[&str]) -> Option<&str> {
        self.overrides.iter().rfind(|set| set.path == yaml::Path::of(path))?.value.as_str()
    }
}

fn require_absent(path: &Path) -> Result<()> {
    if files::is_present(path)? {
        bail!(
            Problem::input(format!(
                "{} exists already, and `init` overwrites nothing that it did not write",
                path.display()
            ))
            .help("move it elsewhere, or create the project in another folder with --config FOLDER/olmship.yaml")
        );
    }
    Ok(())
}
