//! The output of `release`, `push`, `test`, `submit` and `publish`. The summary comes last, so that it does not
//! scroll out of view.

use anstyle::AnsiColor;
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use olmship_base::diagnostic::{Finding, Severity, count, listed};
use olmship_base::progress;
use olmship_base::progress::Verbosity;
use olmship_remote::cluster::{Permissions, TestResult, unused_rows};
use olmship_remote::submit::markdown;

use super::{actions, bold, diagnostics, diff, styled};
use crate::cli::Format;
use crate::release::{Finished, Outcome, Report};

/// The target length of the report. Together with the progress lines, a typical dry run then takes at most 60 lines.
const SCREEN_LINES: usize = 52;
const LEAST_FINDING_LINES: usize = 10;
/// The number of lines for bundle changes, shared between all hubs.
const CHANGE_LINES: usize = 10;
/// The number of rows for unused permissions.
const UNUSED_ROWS: usize = 5;

type Row = Vec<String>;

pub fn report(finished: &Finished, format: Format) -> Result<()> {
    let report = &finished.report;
    let errors = finished.distinct_errors();
    let findings = report.check.as_ref().map_or(&[][..], |outcome| &outcome.findings);
    if format == Format::Json {
        super::json_with_errors(report, errors.iter().copied())?;
    } else {
        let tables = tables(report).into_iter().map(|(title, rows)| format!("{}\n{}\n", bold(title), aligned(&rows)));
        let rest: String =
            [content(report)].into_iter().chain(report.tests.iter().map(test_details)).chain(tables).collect();
        let room = if progress::verbosity() == Verbosity::Normal {
            SCREEN_LINES.saturating_sub(rest.lines().count())
        } else {
            usize::MAX
        };
        let text = fit_findings(findings, room.max(LEAST_FINDING_LINES)) + &rest;
        super::text(text.strip_suffix('\n').unwrap_or(&text))?;
    }
    actions::publish(format, findings, || job_summary(report, &errors))?;
    super::errors(errors);
    Ok(())
}

/// Formats the findings to fit into `room` lines. Errors are always shown in full. If space is short, the other
/// findings get one line each, or one line per rule.
fn fit_findings(findings: &[Finding], room: usize) -> String {
    let full = diagnostics::each_finding(findings);
    if full.lines().count() <= room {
        return full;
    }
    let (errors, others): (Vec<_>, Vec<_>) =
        findings.iter().cloned().partition(|finding| finding.severity == Severity::Error);
    let others: Vec<_> = others.into_iter().filter(|finding| finding.inherited_from.is_none()).collect();
    let mut groups: IndexMap<_, Vec<&Finding>> = IndexMap::new();
    for (number, finding) in others.iter().enumerate() {
        let group = if others.len() < room - 1 { number } else { 0 };
        groups.entry((finding.rule, group)).or_default().push(finding);
    }
    let mut text = diagnostics::each_finding(&errors) + &diagnostics::inherited(findings.iter());
    for group in groups.values() {
        let Finding { severity, rule, location, message, help, .. } = group[0];
        let others = group.iter().map(|finding| 1 + finding.alike.len()).sum::<usize>() - 1;
        let more = if others > 0 { format!(" (and {others} more)") } else { String::new() };
        let line = format!("{}: {location}: {message}{more}; {help}", bold(format_args!("{severity}[{rule}]")));
        text += &(line.replace('\n', " ") + "\n");
    }
    if groups.is_empty() { text } else { text + "`olmship check` shows each in full\n\n" }
}

/// Summarizes the changes since the previous release. With `-v`, also shows each pull request's diff.
fn content(report: &Report) -> String {
    let mut text = String::new();
    let mut limit = CHANGE_LINES / report.changes.len().max(1);
    match progress::verbosity() {
        Verbosity::Quiet => return text,
        Verbosity::Normal => {}
        Verbosity::Verbose => {
            limit = usize::MAX;
            for pull in &report.pull_requests {
                let Some(lines) = &pull.diff else { continue };
                text += &format!("{}\n{}\n", bold(format_args!("Pull request to {}", pull.hub)), diff(lines));
            }
        }
    }
    for set in &report.changes {
        text += &(super::changes(set, limit.max(2)) + "\n");
    }
    text
}

/// Lists a pull request's files by folder. A folder with several files is shown with their count.
fn files(paths: &[String]) -> String {
    let mut folders: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for path in paths {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        folders.entry(folder).or_default().push(name);
    }
    let folder = |(folder, names): (&&str, &Vec<&str>)| {
        let short = folder.splitn(3, '/').nth(2).map(|below| format!("{below}/")).unwrap_or_default();
        match names.as_slice() {
            [only] => format!("{short}{only}"),
            _ => format!("{short} ({})", count(names.len(), "file")),
        }
    };
    listed(folders.iter().map(folder))
}

/// Without `-v`, the published bundles of one repository share a row.
fn image_rows(report: &Report) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut history: IndexMap<(&str, &str), usize> = IndexMap::new();
    for image in &report.images {
        let state = match image.outcome {
            Outcome::Done => "pushed",
            Outcome::AlreadyDone => "already there",
            Outcome::Skipped | Outcome::Failed => "to push",
        };
        if image.is_history() && progress::verbosity() != Verbosity::Verbose {
            *history.entry((state, &image.name.name)).or_default() += 1;
            continue;
        }
        let tag = image.tag_after_test.as_ref().map(|name| format!("`{}` after the test", name.selector()));
        let notes: Vec<_> = [image.digest.clone(), image.reason.clone(), tag].into_iter().flatten().collect();
        rows.push(vec![image.role.to_string(), state.to_owned(), image.name.to_string(), notes.join("; ")]);
    }
    for ((state, repository), bundles) in history {
        rows.push(vec![
            "history".to_owned(),
            state.to_owned(),
            repository.to_owned(),
            count(bundles, "published bundle"),
        ]);
    }
    rows
}

/// Lists the permissions that no scenario used. After a failure there are none, since the operator did not get far.
fn unused_permission_rows(tests: &[TestResult]) -> Vec<Row> {
    if progress::verbosity() == Verbosity::Quiet || tests.iter().any(|test| !test.passed) {
        return Vec::new();
    }
    let is_full = progress::verbosity() == Verbosity::Verbose;
    let measured: Vec<_> = tests.iter().filter_map(|test| test.permissions.as_ref()).collect();
    let mut rows: Vec<Row> = unused_rows(&measured, is_full).into_iter().map(Row::from).collect();
    if !is_full && rows.len() > UNUSED_ROWS {
        let hidden = rows.split_off(UNUSED_ROWS - 1).len();
        rows.push(vec![format!("{hidden} more"), String::new(), "-v lists all".to_owned()]);
    }
    rows
}

fn tables(report: &Report) -> Vec<(String, Vec<Row>)> {
    let verdicts = report
        .check
        .iter()
        .flat_map(|outcome| outcome.each_verdict())
        .map(|verdict| vec![verdict.title(), verdict.to_string()]);
    let tests = report.tests.iter().map(|test| {
        vec![
            test.context.clone(),
            test.cluster.clone(),
            test.name(),
            if test.passed { "passed" } else { "FAILED" }.to_owned(),
            progress::seconds(test.duration),
        ]
    });
    let planned = if report.dry_run { report.planned_tests.as_slice() } else { &[] };
    let steps = report.steps.iter().map(|step| {
        vec![step.step.to_string(), step.outcome.to_string(), progress::seconds(step.duration), step.detail.clone()]
    });
    let pulls = report.pull_requests.iter().map(|pull| {
        vec![pull.hub.clone(), pull.state.to_string(), pull.url.clone().unwrap_or_else(|| files(&pull.files))]
    });
    let artifacts = report.publish.iter().map(|artifact| {
        let notes: Vec<_> = [artifact.digest.as_deref(), artifact.note.as_deref()].into_iter().flatten().collect();
        vec![artifact.kind.to_string(), artifact.state.to_string(), artifact.name.clone(), notes.join("; ")]
    });
    let version = report.version.as_ref().map(ToString::to_string).unwrap_or_default();
    let tables: [(String, Vec<Row>); 8] = [
        ("Upgrades".to_owned(), verdicts.collect()),
        ("Images".to_owned(), image_rows(report)),
        ("Tests to run".to_owned(), planned.iter().map(|name| vec![name.clone()]).collect()),
        ("Permissions not used in this test".to_owned(), unused_permission_rows(&report.tests)),
        ("Tests".to_owned(), tests.collect()),
        (format!("{} {version}{}", report.package, if report.dry_run { " (dry run)" } else { "" }), steps.collect()),
        ("Pull requests".to_owned(), pulls.collect()),
        ("Publish".to_owned(), artifacts.collect()),
    ];
    tables.into_iter().filter(|(_, rows)| !rows.is_empty()).collect()
}

/// Lists what one test verified, and its failure and warnings.
fn test_details(test: &TestResult) -> String {
    let mark = |color: AnsiColor, word: &str, text: &dyn std::fmt::Display| {
        format!("  {} {text}\n", styled(color.on_default().bold(), format_args!("{word:<7}")))
    };
    let proved = test.proved.iter().map(|fact| mark(AnsiColor::Green, "ok", fact));

    // The `|` prefix stops a CI runner from reading a line of a pod's log as a workflow command.
    let with_prefix = |text: &str| text.replace('\r', "").replace('\n', "\n          | ");
    let failure = test.failure.iter().map(|failure| {
        mark(
            AnsiColor::Red,
            "FAILED",
            &with_prefix(&[&[failure.to_string()], &failure.details[..]].concat().join("\n")),
        )
    });
    let warnings = test.warnings.iter().map(|warning| mark(AnsiColor::Yellow, "warning", &with_prefix(warning)));
    format!(
        "{}\n{}\n",
        bold(format_args!("{} on {}", test.name(), test.context)),
        proved.chain(failure).chain(warnings).collect::<String>()
    )
}

fn aligned(rows: &[Row]) -> String {
    let widths: Vec<_> = (0..rows[0].len())
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default())
        .collect();
    let mut text = String::new();
    for row in rows {
        let line: String = row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        text += &format!("{}\n", line.trim_end());
    }
    text
}

fn job_summary(report: &Report, errors: &[&anyhow::Error]) -> String {
    let cell = |text: &String| {
        if text.starts_with("https://") && !text.contains([' ', '<', '>', '|']) {
            format!("<{text}>")
        } else {
            markdown(text)
        }
    };
    let mut text = String::new();
    for (title, rows) in tables(report) {
        let columns = rows[0].len();
        text += &format!("### {}\n\n|{}\n|{}\n", markdown(&title), " |".repeat(columns), "-|".repeat(columns));
        for row in rows {
            let cells: Vec<_> = row.iter().map(cell).collect();
            text += &format!("| {} |\n", cells.join(" | "));
        }
        text.push('\n');
    }
    let measured = report.tests.iter().filter_map(|test| test.permissions.as_ref());
    for warning in measured.flat_map(Permissions::warnings).collect::<IndexSet<_>>() {
        text += &format!("**Warning:** {}\n\n", markdown(&warning));
    }
    let failed_tests = report.tests.iter().filter_map(|test| test.failure.as_ref()).map(ToString::to_string);
    for failure in failed_tests.chain(errors.iter().map(|error| format!("{error:#}"))) {
        text += &format!("**Failed:** {}\n\n", markdown(&failure));
    }
    text
}
