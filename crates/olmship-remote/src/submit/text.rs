//! The description of a release's pull request. It claims only the checks and tests that actually ran.

use std::path::Path;

use indexmap::IndexSet;
use olmship_base::diagnostic::{Problem, count, listed};
use olmship_olm::bundle::Bundle;
use olmship_olm::diff::Change;
use olmship_olm::settings::Olm;
use olmship_olm::version::Version;
use olmship_project::config::{Config, Project};
use olmship_project::render::{render_text, variables};
use serde::Serialize;

use super::escape::{code, markdown, with_code};
use super::evidence::{Checked, Evidence};
use super::release_notes::release_notes;

/// The most lines in a list of changes. GitHub allows 65,536 characters for the whole description.
const MAX_LIST_LINES: usize = 40;

#[derive(Serialize)]
struct ChecklistItem {
    done: bool,
    text: String,
}

/// The release that a pull request describes.
pub struct Release<'a> {
    pub hub: &'a str,
    /// The project's config with this hub's overrides applied.
    pub config: &'a Config,
    pub bundle: &'a Bundle,
    /// The version that `changes` compares the bundle with.
    pub previous: Option<Version>,
    pub changes: &'a [Change],
}

pub fn release_text(project: &Project, release: &Release, evidence: &Evidence) -> Result<String, Problem> {
    let Release { hub, config, bundle, previous, changes } = release;
    let images: IndexSet<_> = bundle.require_csv()?.images().map(|image| image.text()).collect();
    let with_digest = |image: &&str| match evidence.public.as_ref().and_then(|digests| digests.get(*image)) {
        Some(digest) if !image.contains('@') => format!("{} ({})", code(image), code(digest)),
        _ => code(image),
    };
    let waived = evidence.check.iter().flat_map(|check| &check.waived);
    let mut context = variables(config, Some(hub));
    context.insert("channels", &channels(bundle));
    context.insert("upgrades", &upgrades(evidence.check.as_ref()));
    context.insert("images", &images.iter().map(with_digest).collect::<Vec<_>>());
    context.insert("steps", &checklist(evidence, &images));
    context.insert(
        "waived",
        &waived.map(|(rule, reason)| format!("{}: {}", code(rule), markdown(reason))).collect::<Vec<_>>(),
    );
    context.insert("previous", &previous.as_ref().map(Version::to_string).unwrap_or_default());
    context.insert("changes", &capped(changes.iter().map(|change| with_code(&change.to_string())).collect()));
    context.insert("notes", &release_notes(project, previous.as_ref())?);
    context.insert("olmshipVersion", env!("CARGO_PKG_VERSION"));
    match &config.submit.template {
        Some(file) => render_text(&project.path(file), &project.read_text(&project.path(file))?, &context),
        None => render_text(Path::new("pull-request.md.tera"), include_str!("pull-request.md.tera"), &context),
    }
}

/// Shortens a long list, and adds a line that counts the omitted items.
pub fn capped(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MAX_LIST_LINES {
        let more = lines.split_off(MAX_LIST_LINES).len();
        lines.push(format!("and {more} more"));
    }
    lines
}

fn channels(bundle: &Bundle) -> String {
    let channels = bundle.offered_channels();
    format!("{} {}", if channels.len() == 1 { "channel" } else { "channels" }, listed(channels.iter().map(code)))
}

fn upgrades(check: Option<&Checked>) -> Vec<String> {
    let has_verdict = |check: &&Checked| check.verdict.is_some() || check.v1_verdict.is_some();
    let Some(Checked { direct, verdict, v1_verdict, .. }) = check.filter(has_verdict) else {
        return vec!["Not checked.".to_owned()];
    };
    let mut lines = Vec::new();
    if !direct.is_empty() {
        lines.push(format!("In one step from {}.", listed(direct)));
    }
    lines.extend(verdict.iter().map(|verdict| format!("By the graph and the bundles' contents, {verdict}.")));
    lines.extend(v1_verdict.iter().map(|verdict| format!("On OLM v1, {verdict}.")));
    lines.iter().map(|line| with_code(line)).collect()
}

fn checklist(evidence: &Evidence, images: &IndexSet<&str>) -> Vec<ChecklistItem> {
    let mut items = Vec::new();
    let mut add = |done, text: &str| items.push(ChecklistItem { done, text: text.to_owned() });
    match &evidence.check {
        Some(Checked { errors, warnings, .. }) => {
            let found = format!("{}, {}", count(*errors, "error"), count(*warnings, "warning"));
            add(*errors == 0, &format!("Static checks of the bundle, this hub's rules and the upgrade graph: {found}"));
        }
        None => add(false, "Static checks: not run"),
    }
    for test in &evidence.tests {
        let olm = if test.olm == Olm::V1 { "OLM v1" } else { "OLM" };
        let place = format!("Through {olm} on Kubernetes {}, in {} mode", test.kubernetes, test.mode);
        add(test.passed, &markdown(&format!("{place}: {}", test.proved.join("; "))));
    }
    if evidence.tests.is_empty() {
        add(false, "Install and upgrade through OLM: not run");
    }
    match &evidence.public {
        Some(public) => {
            let is_whole = images.iter().all(|image| public.contains_key(*image));
            let which = if is_whole { "Each image" } else { "Each image outside Red Hat's registries" };
            add(true, &format!("{which} can be pulled without a login, for each platform that the CSV claims"));
        }
        None => add(false, "Pulling each image without a login: not tried"),
    }
    items
}
