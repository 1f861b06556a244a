//! `dist/`. Other tools write there too, so olmship replaces only the folders that it made itself.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::plan::Target;
use super::{Plan, Report};
use crate::cluster::{TestResult, junit};
use crate::config::Project;
use crate::files::{FileSet, OutputFolder};
use crate::image::{Image, Registries, layout};
use crate::names::slug;
use crate::reference::Reference;
use crate::render::Pins;
use crate::submit::{PullRequestInputs, PullRequestText};

const DIST: &str = "dist";
const PULL_REQUEST_FILE: &str = "pull-request.md";
/// For folders whose other files any tool might have written.
const MARKER_FILE: &str = ".olmship";
const JUNIT_FILE: &str = "junit.xml";

pub(super) fn folder(project: &Project, name: &str) -> PathBuf {
    project.path(DIST).join(name)
}

fn hub_folder(project: &Project, hub: &str) -> OutputFolder {
    OutputFolder {
        path: folder(project, hub),
        names: &[PULL_REQUEST_FILE, "operators/"],
        old_marker: PULL_REQUEST_FILE,
    }
}

pub(super) fn write_pull_requests(plan: &Plan, report: &Report) -> Result<()> {
    plan.targets.iter().try_for_each(|target| write_pull_request(plan.project, target, report, None).map(drop))
}

/// Writes a hub's files and text as they stand now, and returns the text.
pub(super) fn write_pull_request(
    project: &Project,
    target: &Target,
    report: &Report,
    verified: Option<&Pins>,
) -> Result<Option<PullRequestText>> {
    let Some(hub) = target.hub_name() else { return Ok(None) };
    let tests = report.tests.iter().filter(|test| test.hubs.iter().any(|tested| tested == hub)).collect();
    let text = PullRequestText::new(
        project,
        &PullRequestInputs {
            hub,
            config: &target.config,
            bundle: &target.bundle,
            check: report.check.as_ref(),
            tests,
            verified,
        },
    )?;
    let mut files = target.files()?;
    files.insert(PULL_REQUEST_FILE.to_owned(), format!("# {}\n\n{}", text.title, text.body).into());
    hub_folder(project, hub).replace(&files, &Default::default())?;
    Ok(Some(text))
}

pub(super) async fn write_images(
    project: &Project,
    images: &[(&Reference, &Image)],
    registries: &Registries,
) -> Result<()> {
    let folder = OutputFolder {
        path: folder(project, "images"),
        names: &["oci-layout", "index.json", "blobs/"],
        old_marker: MARKER_FILE,
    };
    let layout = layout(images, &folder.path, registries).await?;
    folder.replace(&layout.small, &layout.large)
}

/// Writes the JUnit report and each failure's evidence, and returns their folder.
pub(super) fn write_tests(project: Option<&Project>, results: &[TestResult]) -> Result<PathBuf> {
    let folder = project.map_or_else(|| Path::new(DIST).join("test"), |project| folder(project, "test"));
    let mut files = FileSet::from([(JUNIT_FILE.to_owned(), junit(results).into())]);
    for result in results {
        let place = format!(
            "on-{}/{}",
            slug(&result.context),
            slug(&result.name()).split('-').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
        );
        files.extend(result.evidence.iter().map(|(name, bytes)| (format!("{place}/{name}"), bytes.clone())));
    }
    OutputFolder { path: folder.clone(), names: &[JUNIT_FILE, "on-"], old_marker: MARKER_FILE }
        .replace(&files, &Default::default())?;
    Ok(folder)
}
