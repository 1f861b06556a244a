//! A pull request's title and text. It claims only what this run did.

use std::path::Path;

use serde::Serialize;
use serde_json::json;

use crate::bundle::Bundle;
use crate::check::CheckResult;
use crate::cluster::TestResult;
use crate::config::{Config, Project};
use crate::diagnostic::{Problem, Severity, count, listed};
use crate::render::{Pins, render_text, variables};

pub struct PullRequestText {
    pub title: String,
    pub body: String,
}

/// What a run knows about one hub's release.
pub struct PullRequestInputs<'a> {
    pub hub: &'a str,
    pub config: &'a Config,
    pub bundle: &'a Bundle,
    /// None when the step did not run.
    pub check: Option<&'a CheckResult>,
    pub tests: Vec<&'a TestResult>,
    /// The images that were seen to be public, by digest.
    pub verified: Option<&'a Pins>,
}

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

impl PullRequestText {
    pub fn new(project: &Project, inputs: &PullRequestInputs) -> Result<Self, Problem> {
        let (config, csv) = (inputs.config, inputs.bundle.require_csv()?);
        let images: indexmap::IndexSet<_> = csv.images().map(|image| image.text()).collect();
        let image = |image: &&str| match inputs
            .verified
            .and_then(|pins| pins.get(*image)?.digest.as_ref())
            .filter(|_| !image.contains('@'))
        {
            Some(digest) => format!("{} ({})", code(image), code(digest)),
            None => code(image),
        };
        let items =
            inputs.bundle.release_config().into_iter().flat_map(|config| config.get("catalog_templates").items());
        let in_catalogs: indexmap::IndexSet<_> = items.flat_map(|item| item.get("channels").texts()).collect();
        let channels: Vec<_> = if in_catalogs.is_empty() {
            inputs.bundle.channels().map(code).collect()
        } else {
            in_catalogs.iter().map(code).collect()
        };
        let is_used =
            |rule: &str| inputs.check.is_some_and(|check| check.waived.iter().any(|finding| finding.rule == rule));
        let waived = config
            .check
            .waive
            .iter()
            .filter(|waiver| is_used(&waiver.rule))
            .map(|waiver| format!("{}: {}", code(&waiver.rule), markdown(&waiver.reason)));
        let values = json!({
            "channels": format!("{} {}", if channels.len() == 1 { "channel" } else { "channels" }, listed(channels)),
            "upgrades": upgrades(inputs),
            "images": images.iter().map(image).collect::<Vec<_>>(),
            "steps": steps(inputs),
            "waived": waived.collect::<Vec<_>>(),
            "olmshipVersion": env!("CARGO_PKG_VERSION"),
        });
        let mut context = variables(config, Some(inputs.hub));
        values.as_object().into_iter().flatten().for_each(|(name, value)| context.insert(name.clone(), value));
        let body = match &config.submit.template {
            Some(file) => render_text(&project.path(file), &project.read_text(&project.path(file))?, &context)?,
            None => render_text(Path::new("pull-request.md.tera"), include_str!("pull-request.md.tera"), &context)?,
        };
        Ok(Self { title: format!("operator {} ({})", config.package, config.version), body })
    }
}

fn upgrades(inputs: &PullRequestInputs) -> Vec<String> {
    let Some(verdict) = inputs.check.and_then(|check| check.verdicts.iter().find(|verdict| verdict.hub == inputs.hub))
    else {
        return vec!["Not checked.".to_owned()];
    };
    let direct = (!verdict.direct.is_empty()).then(|| format!("In one step from {}.", listed(&verdict.direct)));
    direct.into_iter().chain([format!("By the graph and the bundles' contents, {verdict}.")]).collect()
}

fn steps(inputs: &PullRequestInputs) -> Vec<ChecklistItem> {
    let step = |done, text: &str| ChecklistItem { done, text: text.to_owned() };
    let findings = |check: &CheckResult, severity| {
        check
            .findings
            .iter()
            .filter(|finding| finding.severity == severity && finding.hubs.iter().any(|hub| hub == inputs.hub))
            .count()
    };
    let checked = inputs.check.map_or(step(false, "Static checks: not run"), |check| {
        let (errors, warnings) = (findings(check, Severity::Error), findings(check, Severity::Warning));
        step(
            errors == 0,
            &format!(
                "Static checks of the bundle, this hub's rules and the upgrade graph: {}, {}",
                count(errors, "error"),
                count(warnings, "warning")
            ),
        )
    });
    let tested = inputs.tests.iter().map(|test| {
        step(
            test.passed,
            &markdown(&format!(
                "Through OLM on Kubernetes {}, in {} mode: {}",
                test.cluster,
                test.install_mode.name(),
                test.proved.join("; ")
            )),
        )
    });
    let untested = inputs.tests.is_empty().then(|| step(false, "Install and upgrade through OLM: not run"));
    let passed_over = |verified: &Pins| {
        inputs
            .bundle
            .csv()
            .into_iter()
            .flat_map(|csv| csv.images())
            .any(|image| !image.is_empty() && !verified.contains_key(image.text()))
    };
    let public = inputs.verified.map_or(step(false, "Pulling each image without a login: not tried"), |verified| {
        let which = if passed_over(verified) { "Each image outside Red Hat's registries" } else { "Each image" };
        step(true, &format!("{which} can be pulled without a login, for each platform that the CSV claims"))
    });
    [checked].into_iter().chain(tested).chain(untested).chain([public]).collect()
}
