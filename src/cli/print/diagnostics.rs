//! Findings and errors as text, each with its source line.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};
use anstream::{AutoStream, ColorChoice};
use olmship_base::diagnostic::{Finding, Location, Problem, Severity, count, listed};
use olmship_base::output::one_line;
use olmship_base::progress;
use olmship_base::progress::Verbosity;
use olmship_check::CheckResult;
use olmship_olm::render_warning::RenderWarning;
use rayon::prelude::*;
use serde::Serialize;

use super::{bold, error_text};
use crate::cli::Exit;

/// The number of similar findings that are listed under a grouped finding without `-v`.
const ALIKE_SHOWN: usize = 3;

/// The parts of an error that are printed. This is also an item of `errors` in the JSON output.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ErrorOutput<'a> {
    message: String,
    #[serde(flatten)]
    location: Option<&'a Location>,
    help: Option<&'a str>,
    exit_code: u8,
}

impl<'a> From<&'a anyhow::Error> for ErrorOutput<'a> {
    fn from(error: &'a anyhow::Error) -> Self {
        let problem = Problem::within(error);
        Self {
            message: format!("{error:#}"),
            location: problem.and_then(|problem| problem.location.as_deref()),
            help: problem.and_then(|problem| problem.help.as_deref()),
            exit_code: Exit::of(error).code(),
        }
    }
}

pub fn errors<'a>(errors: impl IntoIterator<Item = &'a anyhow::Error>) {
    for ErrorOutput { message, location, help, .. } in errors.into_iter().map(ErrorOutput::from) {
        error_text(&message_at(Level::ERROR, &message, location, help));
    }
}

pub fn warnings(objects: &[RenderWarning]) {
    if progress::verbosity() == Verbosity::Quiet {
        return;
    }
    for object in objects {
        error_text(&message_at(Level::WARNING, &object.message, Some(&object.location), Some(&object.help)));
    }
}

/// Formats the findings, their counts, and the upgrade verdict for each hub.
pub fn findings(result: &CheckResult) -> String {
    let verdicts = result.each_verdict().map(|verdict| format!("{}: {verdict}\n", bold(verdict.title())));
    each_finding(&result.findings) + &count_summary(result) + "\n" + &verdicts.collect::<String>()
}

pub(super) fn each_finding(findings: &[Finding]) -> String {
    let verbosity = progress::verbosity();
    let mut sorted: Vec<_> = findings.iter().collect();
    // The most severe findings come last, so that they do not scroll out of view.
    sorted.sort_by_key(|finding| finding.severity);
    let (briefly, fully) = match verbosity {
        Verbosity::Quiet => (&[][..], &sorted[sorted.partition_point(|finding| finding.severity < Severity::Error)..]),
        Verbosity::Normal => sorted.split_at(sorted.partition_point(|finding| finding.severity == Severity::Note)),
        Verbosity::Verbose => (&[][..], &sorted[..]),
    };
    let mut text = inherited(briefly.iter().copied());
    for note in briefly.iter().filter(|note| note.inherited_from.is_none()) {
        text += &format!("note[{}]: {}: {}\n", note.rule, note.location, one_line(&note.headline()));
    }
    if !briefly.is_empty() {
        text.push('\n');
    }
    text.par_extend(fully.par_iter().with_min_len(64).map(|finding| in_full(finding) + "\n\n"));
    text
}

/// One line that counts the findings which the previous release also had. Empty if there are none.
pub(super) fn inherited<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let versions: Vec<_> = findings.filter_map(|finding| finding.inherited_from.as_ref()).collect();
    if versions.is_empty() {
        return String::new();
    }
    let published = listed(versions.iter().collect::<BTreeSet<_>>());
    format!("note: {} that {published} had too; -v shows all\n", count(versions.len(), "finding"))
}

pub(super) fn count_summary(result: &CheckResult) -> String {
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
    let related = finding
        .related
        .iter()
        .map(|related| source_snippet(&related.location, AnnotationKind::Context, Some(&related.message)));
    let hubs = (!finding.hubs.is_empty()).then(|| Level::NOTE.message(format!("in {}", listed(&finding.hubs))));
    let inherited = finding.inherited_from.iter().map(|version| Level::NOTE.message(format!("{version} had this too")));
    let shown = if progress::verbosity() == Verbosity::Verbose { usize::MAX } else { ALIKE_SHOWN };
    let alike = finding
        .alike
        .iter()
        .take(shown)
        .map(|other| Level::NOTE.message(format!("{}: {}", other.location, one_line(&other.message))));
    let primary = source_snippet(&finding.location, AnnotationKind::Primary, None);
    let group = level.primary_title(one_line(&finding.headline())).id(finding.rule).element(primary);
    // Plain text is rendered directly, because stripping the colors afterwards is slow for a whole hub's findings.
    static IS_PLAIN: LazyLock<bool> = LazyLock::new(|| AutoStream::choice(&std::io::stdout()) == ColorChoice::Never);
    let renderer = if *IS_PLAIN { Renderer::plain() } else { Renderer::styled() };
    let group = group.elements(related).elements(alike).elements(inherited).elements(hubs);
    renderer.render(&[group.element(Level::HELP.message(&finding.help))])
}

fn message_at(level: Level, message: &str, location: Option<&Location>, help: Option<&str>) -> String {
    let group = level
        .primary_title(message)
        .elements(location.map(|location| source_snippet(location, AnnotationKind::Primary, None)));
    Renderer::styled().render(&[group.elements(help.map(|help| Level::HELP.message(help)))]) + "\n"
}

fn source_snippet<'a>(location: &'a Location, kind: AnnotationKind, label: Option<&'a str>) -> Element<'a> {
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
