//! The part of the check that compares the project's Helm chart with its bundle.

use anyhow::{Context, Result};
use olmship_check::{ChartRelease, CheckResult, Checker};
use olmship_project::config::Project;
use olmship_project::render::Sources;

/// Returns no findings if the project publishes no chart. Fails if the chart cannot be rendered.
pub(super) fn check(project: &Project, sources: &Sources, checker: &Checker) -> Result<CheckResult> {
    let compared = sources.compared_chart(project).context("cannot compare `publish.chart` with the bundle")?;
    let Some(compared) = compared else { return Ok(CheckResult::default()) };
    Ok(checker.chart(&ChartRelease {
        bundle: &compared.bundle,
        configured: &compared.configured,
        with_defaults: compared.with_defaults.as_ref(),
        operator_image: project.config.operator_image(),
    })?)
}
