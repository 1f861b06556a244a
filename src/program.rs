//! Running other programs. Arguments go to them as they are: no shell is involved.

use std::ffi::OsStr;
use std::io::{ErrorKind, Write};
use std::process::{Command, Output, Stdio};

use crate::diagnostic::Problem;
use crate::progress;

/// Lines of a failed program's stderr that its error shows.
const STDERR_LINES: usize = 15;

pub fn is_installed(name: &str) -> bool {
    which::which(name).is_ok()
}

/// Runs a program to its end, whatever its exit code.
pub fn output(command: &mut Command, input: &[u8]) -> Result<Output, Problem> {
    let name = command.get_program().to_string_lossy().into_owned();
    progress::detail(format_args!(
        "{name} {}",
        command.get_args().map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
    ));
    let failed = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound => {
            Problem::outside(format!("`{name}` is not installed")).help(format!("install {name}, and put it on PATH"))
        }
        _ => Problem::outside(format!("cannot run `{name}`: {error}")),
    };
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(failed)?;
    let stdin = child.stdin.take();
    std::thread::scope(|scope| {
        // A program that stops reading early says why through its exit code.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output().map_err(failed)
    })
}

/// Runs a program that must succeed, and returns what it printed.
pub fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, Problem> {
    let output = output(command, input)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let verb = command
        .get_args()
        .map(OsStr::to_string_lossy)
        .find(|argument| argument.chars().all(|c| c.is_ascii_lowercase() || c == '-') && !argument.starts_with('-'));
    let name = command.get_program().to_string_lossy();
    Err(Problem::outside(format!("`{name} {}` failed: {}", verb.unwrap_or_default(), complaint(&output))))
}

/// The last lines of what a failed program said.
pub fn complaint(output: &Output) -> String {
    let said =
        String::from_utf8_lossy(if output.stderr.trim_ascii().is_empty() { &output.stdout } else { &output.stderr });
    let lines: Vec<_> = said.lines().filter(|line| !line.trim().is_empty()).collect();
    if lines.is_empty() {
        output.status.to_string()
    } else {
        lines[lines.len().saturating_sub(STDERR_LINES)..].join("\n")
    }
}
