//! The command line: what is typed, and what is printed.

mod bump;
mod check;
mod explain;
mod globals;
mod graph;
mod init;
mod print;
mod release;
mod render;
mod status;
mod test;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use globals::{Format, Globals};

use crate::config::Config;
use crate::diagnostic::ErrorKind;
use crate::progress;

const OVERVIEW: &str = "\
Example:
  olmship init --from bundle
  olmship release --dry-run

Exit codes: 0 done, 1 the operator has a fault, 2 the call or the config is wrong, 3 an outside service or program failed.";

/// Release a Kubernetes operator to OperatorHub.io and OpenShift
#[derive(Parser)]
#[command(name = "olmship", version, after_help = OVERVIEW, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Bump(bump::Bump),
    Render(render::Render),
    Check(check::Check),
    Graph(graph::Graph),
    Push(release::Push),
    Test(test::Test),
    Submit(release::Submit),
    Status(status::Status),
    Release(release::Release),
    Explain(explain::Explain),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  olmship completions bash > /etc/bash_completion.d/olmship")]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of olmship.yaml
    #[command(after_help = "Example:\n  olmship schema > olmship.schema.json")]
    Schema,
}

/// How a command that has printed its result ends.
enum Exit {
    Success,
    Failure(ErrorKind),
}

impl Exit {
    /// Of several failures, the one that a rerun is least likely to cure decides.
    fn after(errors: &[anyhow::Error], has_fault: bool) -> Self {
        errors
            .iter()
            .map(ErrorKind::of)
            .chain(has_fault.then_some(ErrorKind::Operator))
            .min()
            .map_or(Self::Success, Self::Failure)
    }
}

/// Runs the command line of this process.
pub fn run() -> ExitCode {
    let Cli { command, globals } = Cli::parse();
    progress::set_verbosity(globals.verbosity());
    let exit = command.run(&globals).unwrap_or_else(|error| {
        let errors = [error];
        if globals.format == Format::Json {
            _ = print::json_with_errors(&serde_json::Map::new(), &errors);
        }
        print::errors(&errors);
        Exit::after(&errors, false)
    });
    crate::files::remove_scratch();
    match exit {
        Exit::Success => ExitCode::SUCCESS,
        Exit::Failure(kind) => ExitCode::from(kind as u8),
    }
}

impl Command {
    fn run(self, globals: &Globals) -> Result<Exit> {
        globals.require_format(match self {
            Self::Check(_) => &[Format::Github, Format::Sarif],
            Self::Graph(_) => &[Format::Mermaid, Format::Svg],
            _ => &[],
        })?;
        match self {
            Self::Init(command) => command.run(globals),
            Self::Bump(command) => command.run(globals),
            Self::Render(command) => command.run(globals),
            Self::Check(command) => command.run(globals),
            Self::Graph(command) => command.run(globals),
            Self::Push(command) => command.run(globals),
            Self::Test(command) => command.run(globals),
            Self::Submit(command) => command.run(globals),
            Self::Status(command) => command.run(globals),
            Self::Release(command) => command.run(globals),
            Self::Explain(command) => command.run(globals),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "olmship", &mut script);
                print::text(&String::from_utf8_lossy(&script)).map(|()| Exit::Success)
            }
            Self::Schema => print::text(&Config::json_schema()).map(|()| Exit::Success),
        }
    }
}

/// Only commands that wait on the outside start a runtime.
fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work))
}
