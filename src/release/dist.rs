//! `dist/`. Other tools write there too, so olmship replaces only the folders that it made itself.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::plan::Target;
use super::{Plan, Report};
use crate::cluster::{TestResult, junit};
use crate::config::Project;
use crate::diagnostic::Problem;
use crate::files::{self, FileSet};
use crate::image::{Image, Registries, write_layout};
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

/// `marker` is a file that olmship always writes into this folder.
fn claim(folder: &Path, marker: &str) -> Result<()> {
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) && !folder.join(marker).is_file() {
        bail!(
            Problem::input(format!("{} was not written by olmship, so it is left alone", folder.display()))
                .help("move it away, and run again")
        );
    }
    match folder.parent().filter(|dist| dist.symlink_metadata().is_err()) {
        Some(dist) => files::write_together(&[(dist.join(".gitignore"), b"*\n".to_vec())]),
        None => Ok(()),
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
    claim(&folder(project, hub), PULL_REQUEST_FILE)?;
    files::replace_folder(&folder(project, hub), &files, |_| Ok(()))?;
    Ok(Some(text))
}

pub(super) async fn write_images(
    project: &Project,
    images: &[(&Reference, &Image)],
    registries: &Registries,
) -> Result<()> {
    claim(&folder(project, "images"), MARKER_FILE)?;
    write_layout(&folder(project, "images"), FileSet::from([(MARKER_FILE.to_owned(), Vec::new())]), images, registries)
        .await
}

/// Writes the JUnit report and each failure's evidence, and returns their folder.
pub(super) fn write_tests(project: Option<&Project>, results: &[TestResult]) -> Result<PathBuf> {
    let folder = project.map_or_else(|| Path::new(DIST).join("test"), |project| folder(project, "test"));
    let mut files =
        FileSet::from([(JUNIT_FILE.to_owned(), junit(results).into()), (MARKER_FILE.to_owned(), Vec::new())]);
    for result in results {
        let place = format!(
            "on-{}/{}",
            slug(&result.context),
            slug(&result.name()).split('-').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
        );
        files.extend(result.evidence.iter().map(|(name, bytes)| (format!("{place}/{name}"), bytes.clone())));
    }
    claim(&folder, MARKER_FILE)?;
    files::replace_folder(&folder, &files, |_| Ok(())).map(|()| folder)
}
