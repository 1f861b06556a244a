//! What a change to the catalogs did in each hub.

use anyhow::Result;

use super::{bold, diagnostics};
use crate::catalog::{HubReport, Report};
use crate::cli::Format;
use crate::diagnostic::Finding;
use crate::output::one_line;
use crate::progress::{self, Verbosity};
use crate::release::Outcome;

/// For each hub, without `-v`.
const CHANGE_LINES: usize = 12;

pub fn catalog(report: &Report, format: Format) -> Result<()> {
    if format == Format::Json {
        super::json_with_errors(report, &report.errors)?;
    } else {
        let hubs: String = report.hubs.iter().map(|hub| describe(hub, &report.check.waived)).collect();
        super::text(&(diagnostics::each_finding(&report.check.findings) + &hubs))?;
    }
    super::errors(&report.errors);
    Ok(())
}

fn describe(hub: &HubReport, waived: &[Finding]) -> String {
    let plan = &hub.plan;
    let mut lines = Vec::new();
    for drift in &plan.drift {
        let place = drift.location.as_ref().map(|location| format!(" ({location})")).unwrap_or_default();
        lines.push(format!("warning: {drift}{place}"));
    }
    let mut changes = plan.changes.clone();
    changes.extend(plan.deleted().map(|path| format!("deletes {path}")));
    if changes.len() > CHANGE_LINES && progress::verbosity() != Verbosity::Verbose {
        let more = changes.split_off(CHANGE_LINES).len();
        changes.push(format!("and {more} more; -v shows all"));
    }
    lines.extend(changes);
    lines.extend(plan.verdicts.iter().map(ToString::to_string));
    let is_here = |finding: &&Finding| hub.hub.as_ref().is_none_or(|name| finding.hubs.contains(name));
    lines.extend(waived.iter().filter(is_here).map(|finding| format!("waived: {}", finding.message)));
    lines.extend(plan.notes.iter().map(|note| format!("note: {note}")));
    let mut headline = format!("{}: {}", bold(hub.hub.as_ref().unwrap_or(&hub.package)), hub.outcome);
    // The error itself follows, on stderr.
    if hub.outcome != Outcome::Failed {
        headline += &format!("; {}", hub.detail);
        lines.extend(plan.steps.iter().cloned());
    }
    lines.iter().fold(headline + "\n", |text, line| format!("{text}  {}\n", one_line(line)))
}
