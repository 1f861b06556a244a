//! Findings and errors as text, each with its source line.

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};
use rayon::prelude::*;
use serde::Serialize;

use super::{aside, bold};
use crate::check::CheckResult;
use crate::diagnostic::{ErrorKind, Finding, Location, Problem, Severity, count, listed};
use crate::output::one_line;
use crate::progress::{self, Verbosity};
use crate::render::Remark;

/// An error, taken apart for printing.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explained<'a> {
    message: String,
    #[serde(flatten)]
    location: Option<&'a Location>,
    help: Option<&'a str>,
    exit_code: u8,
}

impl<'a> From<&'a anyhow::Error> for Explained<'a> {
    fn from(error: &'a anyhow::Error) -> Self {
        let problem = Problem::within(error);
        Self {
            message: format!("{error:#}"),
            location: problem.and_then(|problem| problem.location.as_deref()),
            help: problem.and_then(|problem| problem.help.as_deref()),
            exit_code: ErrorKind::of(error) as u8,
        }
    }
}

pub fn errors<'a>(errors: impl IntoIterator<Item = &'a anyhow::Error>) {
    for Explained { message, location, help, .. } in errors.into_iter().map(Explained::from) {
        aside(&message_at(Level::ERROR, &message, location, help));
    }
}

pub fn remarks(objects: &[Remark]) {
    if progress::verbosity() == Verbosity::Quiet {
        return;
    }
    for object in objects {
        aside(&message_at(Level::WARNING, &object.message, Some(&object.location), Some(&object.help)));
    }
}

/// Each finding, their number, and a verdict for each hub.
pub fn findings(result: &CheckResult) -> String {
    let verdicts = result.verdicts.iter().map(|verdict| format!("{}: {verdict}\n", bold(&verdict.hub)));
    format!("{}{}\n{}", each_finding(&result.findings), tally(result), verdicts.collect::<String>())
}

pub(super) fn each_finding(findings: &[Finding]) -> String {
    let least = match progress::verbosity() {
        Verbosity::Quiet => Severity::Error,
        Verbosity::Normal => Severity::Warning,
        Verbosity::Verbose => Severity::Note,
    };
    let brief = |finding: &Finding| {
        format!("note[{}]: {}: {}\n", finding.rule, finding.location, one_line(&finding.message.to_string()))
    };
    let mut sorted: Vec<_> =
        findings.iter().filter(|finding| finding.severity >= least || least == Severity::Warning).collect();
    // The gravest come last, where the terminal still shows them.
    sorted.sort_by_key(|finding| finding.severity);
    let notes = sorted.iter().take_while(|finding| finding.severity < least).count();
    let full: String = sorted[notes..].par_iter().with_min_len(64).map(|finding| in_full(finding) + "\n\n").collect();
    sorted[..notes].iter().map(|note| brief(note)).chain((notes > 0).then(|| "\n".to_owned())).chain([full]).collect()
}

pub(super) fn tally(result: &CheckResult) -> String {
    let counts = [Severity::Error, Severity::Warning, Severity::Note]
        .into_iter()
        .filter(|severity| *severity == Severity::Error || result.count(*severity) > 0);
    let waived = (!result.waived.is_empty()).then(|| format!("{} waived", result.waived.len()));
    let counts: Vec<_> = counts.map(|severity| count(result.count(severity), severity.into())).chain(waived).collect();
    format!("Checked {}: {}", count(result.bundles, "bundle"), counts.join(", "))
}

fn in_full(finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let related =
        finding.related.iter().map(|related| place(&related.location, AnnotationKind::Context, Some(&related.message)));
    let hubs = (!finding.hubs.is_empty()).then(|| Level::NOTE.message(format!("in {}", listed(&finding.hubs))));
    let group = level.primary_title(one_line(&finding.message.to_string())).id(finding.rule).element(place(
        &finding.location,
        AnnotationKind::Primary,
        None,
    ));
    Renderer::styled().render(&[group.elements(related).elements(hubs).element(Level::HELP.message(&finding.help))])
}

fn message_at(level: Level, message: &str, location: Option<&Location>, help: Option<&str>) -> String {
    let group =
        level.primary_title(message).elements(location.map(|location| place(location, AnnotationKind::Primary, None)));
    Renderer::styled().render(&[group.elements(help.map(|help| Level::HELP.message(help)))]) + "\n"
}

fn place<'a>(location: &'a Location, kind: AnnotationKind, label: Option<&'a str>) -> Element<'a> {
    let path = location.file.to_string_lossy();
    if location.excerpt.is_empty() {
        let origin = Origin::path(path);
        return if location.line > 1 { origin.line(location.line) } else { origin }.into();
    }
    Snippet::source(&location.excerpt)
        .line_start(location.line)
        .path(path)
        .annotation(kind.span(location.highlight.clone()).label(label))
        .into()
}
