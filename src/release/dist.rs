//! Writing a run's output to `dist/`. Other tools may keep files in that folder too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use olmship_base::files;
use olmship_base::files::{FileSet, OutputFolder};
use olmship_base::names::slug;
use olmship_olm::hub::HubChange;
use olmship_project::config::Project;
use olmship_project::render;
use olmship_remote::cluster::{TestResult, junit};
use olmship_remote::image;
use olmship_remote::image::Registries;
use olmship_remote::submit::Evidence;

use super::plan::{CHECKSUMS_FILE, HubBundle, INSTALL_FILE, NOTES_FILE, PublishPlan};
use super::{Options, Plan, Results, Step};

const PULL_REQUEST_FILE: &str = "pull-request.md";
const JUNIT_FILE: &str = "junit.xml";

pub fn hub_folder(project: &Project, hub: &str) -> OutputFolder {
    OutputFolder {
        dist: project.dist_folder(),
        name: hub.to_owned(),
        names: &[PULL_REQUEST_FILE, "operators/", "catalogs/"],
    }
}

pub(super) fn images_folder(project: &Project) -> OutputFolder {
    OutputFolder {
        dist: project.dist_folder(),
        name: "images".to_owned(),
        names: &["oci-layout", "index.json", "blobs/"],
    }
}

pub(super) fn publish_folder(project: &Project) -> OutputFolder {
    OutputFolder {
        dist: project.dist_folder(),
        name: "publish".to_owned(),
        names: &[INSTALL_FILE, NOTES_FILE, CHECKSUMS_FILE],
    }
}

pub(super) fn test_folder(project: Option<&Project>) -> OutputFolder {
    let dist = project.map_or_else(|| Path::new("dist").to_owned(), Project::dist_folder);
    OutputFolder { dist, name: "test".to_owned(), names: &[JUNIT_FILE, "on-"] }
}

/// Returns the absolute paths of olmship's output, which must not be copied into an image. Files that other tools keep
/// in the same folders are not included.
pub(super) fn output_paths(project: &Project) -> Result<Vec<PathBuf>> {
    let dist = project.dist_folder();
    let mut paths: Vec<_> = files::LIST_FILES.iter().map(|name| dist.join(name)).collect();
    let hubs = project.config.hubs.keys().map(|hub| hub_folder(project, hub));
    for folder in hubs.chain([images_folder(project), test_folder(Some(project))]) {
        for name in folder.names {
            if name.ends_with('-') {
                let subfolders = files::list_subfolders(&folder.path())?;
                paths.extend(subfolders.into_iter().filter(|path| files::folder_name(path).starts_with(name)));
            } else {
                paths.push(folder.path().join(name.trim_end_matches('/')));
            }
        }
    }
    if !project.config.publish.is_empty() {
        paths.push(publish_folder(project).path());
    }
    paths.extend(project.bundle_folders().iter().map(|(_, folder)| render::backup_folder(folder)));
    Ok(paths.iter().map(|path| files::real_path(path)).collect::<Result<_, _>>()?)
}

/// Writes the planned pull requests, images and assets. The files of the `refused` hubs are written too, for
/// inspection.
pub(super) async fn write_planned(
    project: &Project,
    plan: &Plan,
    refused: &[HubBundle],
    registries: &Registries,
    options: &Options,
) -> Result<()> {
    // `publish` keeps the pull requests of an earlier run, which have that run's test results.
    for rendering in plan.hubs.iter().map(|hub| &hub.rendering).chain(refused).filter(|_| !options.only_publishes()) {
        write_release(project, rendering, &Results::default().evidence(plan, rendering))?;
    }
    if options.publishes(&project.config) {
        let files = plan.publishing.as_ref().map(PublishPlan::files).unwrap_or_default();
        publish_folder(project).replace(&files, &BTreeMap::new())?;
    }
    // A lone test keeps its build too, so that a later push publishes the very image that was tested.
    let has_built = plan.images().any(|planned| planned.built().is_some());
    if has_built || (options.runs(Step::Push) && !plan.hubs.is_empty()) {
        let folder = images_folder(project);
        let images: Vec<_> =
            plan.images().filter_map(|planned| Some((planned.version_name(), planned.built()?))).collect();
        let layout = image::layout(&images, &folder.path(), registries).await?;
        folder.replace(&layout.small, &layout.large)?;
    }
    Ok(())
}

/// Updates the text of each pull request in `dist/` with the results of the test and verify steps.
pub(super) fn write_evidence(project: &Project, plan: &Plan, results: &Results) -> Result<()> {
    for hub in &plan.hubs {
        let evidence = results.evidence(plan, &hub.rendering);
        if evidence != Results::default().evidence(plan, &hub.rendering) {
            write_release(project, &hub.rendering, &evidence)?;
        }
    }
    Ok(())
}

fn write_release(project: &Project, rendering: &HubBundle, evidence: &Evidence) -> Result<()> {
    let Some((hub, change)) = rendering.hub_name().zip(rendering.change()?) else { return Ok(()) };
    write_pull_request(project, hub, &change, &rendering.text(project, evidence)?)
}

/// Replaces olmship's files in `dist/<hub>` with the files that `change` writes and with the pull request's text.
pub fn write_pull_request(project: &Project, hub: &str, change: &HubChange, text: &str) -> Result<()> {
    let mut files = change.applied_to(FileSet::new());
    files.insert(PULL_REQUEST_FILE.to_owned(), format!("# {}\n\n{text}", change.title).into());
    hub_folder(project, hub).replace(&files, &BTreeMap::new())
}

/// Writes the JUnit report, and the cluster objects and logs that were collected for each failed scenario.
pub(super) fn write_tests(folder: &OutputFolder, results: &[TestResult]) -> Result<()> {
    let mut files = FileSet::from([(JUNIT_FILE.to_owned(), junit(results).into())]);
    for result in results {
        let name = slug(&result.name());
        let words: Vec<_> = name.split('-').filter(|word| !word.is_empty()).collect();
        let place = format!("on-{}/{}", slug(&result.context), words.join("-"));
        files.extend(result.evidence.iter().map(|(name, bytes)| (format!("{place}/{name}"), bytes.clone())));
    }
    folder.replace(&files, &BTreeMap::new())
}
