//! The text of a release's pull request. It claims only what was done.

use std::path::Path;

use indexmap::IndexSet;
use serde::Serialize;

use super::evidence::{Checked, Evidence};
use crate::bundle::Bundle;
use crate::config::{Config, Project};
use crate::diagnostic::{Problem, count, listed};
use crate::render::{render_text, variables};

#[derive(Serialize)]
struct ChecklistItem {
    done: bool,
    text: String,
}

/// Text as inline code, which no content can break out of.
fn code(text: impl ToString) -> String {
    format!("`{}`", text.to_string().replace('`', "'").replace(char::is_control, " "))
}

/// Text that Markdown shows as it is, and that mentions nobody.
pub fn markdown(text: &str) -> String {
    let escape = |c: char| match c {
        '@' => "@\u{200b}".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '#' | '|' | '~' | '&' => format!("\\{c}"),
        _ if c.is_control() => " ".to_owned(),
        _ => c.to_string(),
    };
    // Once it is escaped, a secret would no longer be recognised.
    crate::secret::redact(text).chars().map(escape).collect()
}

/// `config` is the project's as `hub` sees it.
pub fn release_text(
    project: &Project,
    hub: &str,
    config: &Config,
    bundle: &Bundle,
    evidence: &Evidence,
) -> Result<String, Problem> {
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
    context.insert("olmshipVersion", env!("CARGO_PKG_VERSION"));
    match &config.submit.template {
        Some(file) => render_text(&project.path(file), &project.read_text(&project.path(file))?, &context),
        None => render_text(Path::new("pull-request.md.tera"), include_str!("pull-request.md.tera"), &context),
    }
}

fn channels(bundle: &Bundle) -> String {
    let channels = bundle.offered_channels();
    format!("{} {}", if channels.len() == 1 { "channel" } else { "channels" }, listed(channels.iter().map(code)))
}

fn upgrades(check: Option<&Checked>) -> Vec<String> {
    let Some(Checked { direct, verdict: Some(verdict), .. }) = check else { return vec!["Not checked.".to_owned()] };
    let mut lines = Vec::new();
    if !direct.is_empty() {
        lines.push(format!("In one step from {}.", listed(direct)));
    }
    lines.push(format!("By the graph and the bundles' contents, {verdict}."));
    lines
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
        let place = format!("Through OLM on Kubernetes {}, in {} mode", test.kubernetes, test.mode);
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
