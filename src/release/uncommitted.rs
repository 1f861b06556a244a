//! Finds changes that the forge's release would publish under a git tag whose commit lacks them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use olmship_base::diagnostic::{Problem, listed};
use olmship_base::files;
use olmship_project::config::Project;
use olmship_project::work_tree::{Checkout, Revisions, WorkTree};
use olmship_project::{bump, render};
use olmship_remote::submit::{self, Address};

use super::load::Inputs;
use super::plan::release_address;
use super::{Options, dist};

/// Returns the commit that the forge's tag must point to. None if the project is not a checkout of that repository,
/// which shows in that it has neither the tag nor that origin.
pub(super) fn released_commit(project: &Project, address: &Address) -> Result<Option<String>> {
    let Some(revisions) = Revisions::around(project.root())? else { return Ok(None) };
    let origin = WorkTree::around(project.root()).and_then(|git| git.origin());
    let origin = origin.and_then(|url| Address::new(&url, None));
    let is_checkout = origin.is_some_and(|origin| origin.repository.eq_ignore_ascii_case(&address.repository))
        || revisions.all_tags()?.contains(&project.config.bump.tag(&project.config.version));
    is_checkout.then(|| revisions.head()).transpose()
}

/// Whether the forge's release is made on a tag that this checkout has on another commit than the current one.
pub(super) fn is_off_tag(project: &Project) -> Result<bool> {
    let config = &project.config;
    if config.publish.release.is_none() {
        return Ok(false);
    }
    let Some(revisions) = Revisions::around(project.root())? else { return Ok(false) };
    revisions.has_tag_elsewhere(&config.bump.tag(&config.version))
}

/// Returns the error for a run that would make the forge's release from files that are not committed.
pub(super) fn problem(inputs: &Inputs, options: &Options) -> Result<Option<Problem>> {
    let project = &inputs.project;
    let config = &project.config;
    let Some(address) = release_address(config)?.filter(|_| options.publishes(config)) else { return Ok(None) };
    if released_commit(project, &address)?.is_none() {
        return Ok(None);
    }
    let Some(checkout) = Checkout::around(project.root())? else { return Ok(None) };
    let of_bundle = real(render::source_places(project).into_iter().chain([project.written.path().to_owned()]))?;
    let of_chart = inputs.chart.iter().flat_map(|chart| chart.archive.content.sources.clone());
    let others = real(image_places(project).into_iter().chain(of_chart).chain(submit::find_changelog(project)?))?;
    let mut outputs = dist::output_paths(project)?;
    outputs.extend(real(project.bundle_folders().into_iter().map(|(_, folder)| folder))?);

    let root = files::real_path(project.root())?;
    let mut names = Vec::new();
    for file in checkout.changed.iter().filter(|file| outputs.iter().all(|output| !file.starts_with(output))) {
        let name = files::relative(file, &root);
        // The chart has its own rules for untracked files, and a pipeline may build an image's files.
        let is_published = if checkout.untracked.contains(file) {
            overlaps(file, &of_bundle) && render::may_be_source(&name)
        } else {
            (overlaps(file, &of_bundle) || overlaps(file, &others)) && !bump::has_only_bump(project, file)?
        };
        names.extend(is_published.then_some(name));
    }
    Ok((!names.is_empty()).then(|| {
        let tag = config.bump.tag(&config.version);
        Problem::input(format!("the release {tag} would be made from uncommitted changes in {}", listed(names)))
            .help("commit the changes before you tag, or undo them. --skip publish releases to the hubs anyway")
    }))
}

/// Returns the files and folders that the images of the chart and of `install.yaml` are built from.
fn image_places(project: &Project) -> Vec<PathBuf> {
    let mut places = Vec::new();
    for own in project.config.own_images().into_iter().filter(|own| own.is_built) {
        let settings = own.settings;
        if let Some(dockerfile) = &settings.dockerfile {
            places.extend([project.path(dockerfile), project.path(settings.context.unwrap_or_else(|| ".".into()))]);
        }
        for file in &settings.files {
            // A path may have a variable for the platform, so every file in the folder before the variable counts.
            let from = project.config.expand(&file.from);
            let fixed = from
                .split_once("{{")
                .map_or(from.as_str(), |(start, _)| start.rsplit_once('/').map_or(".", |(folder, _)| folder));
            places.push(project.path(Path::new(fixed)));
        }
    }
    places
}

fn real(paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<PathBuf>> {
    paths.into_iter().map(|path| Ok(files::real_path(&Path::new(".").join(path))?)).collect()
}

/// Whether `changed` is inside one of the places, or is a submodule that contains one.
fn overlaps(changed: &Path, places: &[PathBuf]) -> bool {
    places.iter().any(|place| changed.starts_with(place) || place.starts_with(changed))
}
