//! Prints results to stdout and errors to stderr, with secrets redacted.

pub mod actions;
mod catalog;
mod changes;
mod diagnostics;
mod report;
mod sarif;

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
pub use catalog::catalog;
pub use changes::{changes, drift};
pub use diagnostics::{ErrorOutput, errors, findings, warnings};
use olmship_base::output;
pub use report::report;
pub use sarif::sarif;
use serde::Serialize;

/// Prints to stdout. Colors are removed unless stdout is a terminal with colors enabled.
pub fn text(text: &str) -> Result<()> {
    to_stdout(&output::safe(text))
}

fn to_stdout(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // A reader such as `head` closed the pipe on purpose.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

pub fn line(line: impl Display) -> Result<()> {
    text(&format!("{line}\n"))
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value)?)
}

/// Prints `result` as a JSON object with an added `errors` field.
pub fn json_with_errors<'a>(
    result: &impl Serialize,
    errors: impl IntoIterator<Item = &'a anyhow::Error>,
) -> Result<()> {
    #[derive(Serialize)]
    struct WithErrors<'a, T> {
        #[serde(flatten)]
        result: &'a T,
        errors: Vec<ErrorOutput<'a>>,
    }
    json(&WithErrors { result, errors: errors.into_iter().map(ErrorOutput::from).collect() })
}

/// Prints the JSON of a command that failed before it had a result.
pub fn json_error(error: &anyhow::Error) -> Result<()> {
    json_with_errors(&(), [error])
}

pub fn error_text(text: &str) {
    to_stderr(&output::safe(text));
}

fn to_stderr(text: &str) {
    // If stderr is closed, there is nowhere to report that.
    _ = anstream::stderr().write_all(text.as_bytes());
}

fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn bold(text: impl Display) -> String {
    styled(Style::new().bold(), text)
}

pub fn diff(diff: &str) -> String {
    let style = |line: &str| match line.as_bytes() {
        [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => Style::new().bold(),
        [b'+', ..] => AnsiColor::Green.on_default(),
        [b'-', ..] => AnsiColor::Red.on_default(),
        [b'@', ..] => AnsiColor::Cyan.on_default(),
        _ => Style::new(),
    };
    diff.lines().map(|line| styled(style(line), line) + "\n").collect()
}
