//! The command line: one module for each command's arguments, and `print` for the output.

mod auto_release;
mod bump;
mod catalog;
mod check;
mod diff;
mod exit;
mod explain;
mod globals;
mod graph;
mod init;
mod print;
mod release;
mod render;
mod status;
mod test;
mod test_flags;
mod threads;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use exit::{Exit, catch_panic, operator_error_if};
use globals::{Format, Globals};
use olmship_base::diagnostic::{ErrorKind, Problem};
use olmship_base::wait::block_on;
use olmship_base::{files, progress};
use olmship_project::config::Config;

const OVERVIEW: &str = "\
Example:
  olmship init --from bundle
  olmship release --dry-run

Exit codes:
  0    Done, or already done
  1    The operator has a problem, such as an error finding or a failed test
  2    The arguments or the config are invalid
  3    An external service or program failed
  101  A bug in olmship";

/// Release a Kubernetes operator to OperatorHub.io and OpenShift
#[derive(Parser)]
#[command(name = "olmship", version, after_help = OVERVIEW, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

// Only the chosen command's arguments are built, which shortens the start. A doc comment on one of their structs
// would replace the command's description.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Create olmship.yaml and templates/, from scratch or from an existing project
    Init(init::Init),
    /// Change the version in every file that has it, and render bundle/ again
    Bump(bump::Bump),
    /// Render olmship.yaml and templates/ into bundle/, without any hub's settings
    Render(render::Render),
    /// Find what a hub would reject and what would fail to install or upgrade, without a cluster
    Check(check::Check),
    /// Summarize the changes from each hub's previous release to the next one, or between two bundles or Helm charts
    Diff(diff::Diff),
    /// Show the upgrade graph, and which versions cannot reach the channel head
    Graph(graph::Graph),
    /// Build and push the operator, bundle and catalog images
    Push(release::Push),
    /// Build the operator, install and upgrade it with OLM on a throwaway or named cluster, and check that it works
    Test(test::Test),
    /// Check the release, verify its images, and open or update a pull request in each hub
    Submit(release::Submit),
    /// Publish the Helm chart, install.yaml, and the release on GitHub or Gitea
    Publish(release::Publish),
    /// Show the state of the release and of catalog changes in each hub, why a pipeline failed, and who must act next
    Status(status::Status),
    /// Run the whole release: preflight, render, check, build, test, push, verify, submit and publish
    Release(release::Release),
    /// Release from CI after a merge: bump the version from the commits, push the commit and tag, and release
    AutoRelease(auto_release::AutoRelease),
    /// Change a hub's catalogs without releasing a new bundle
    Catalog(catalog::Catalog),
    /// Explain what a rule of `check` finds, and how to fix it
    Explain(explain::Explain),
    /// Print the completion script for a shell
    #[command(after_help = "Example:\n  olmship completions bash > /etc/bash_completion.d/olmship")]
    Completions {
        /// The shell to print the script for
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of olmship.yaml
    #[command(after_help = "Example:\n  olmship schema > olmship.schema.json")]
    Schema,
}

/// Parses the process's arguments, runs the command, and returns its exit code.
pub fn run() -> ExitCode {
    if let Some(code) = olmship_project::render::run_as_template_worker() {
        return code;
    }
    let exit = match Cli::try_parse() {
        Ok(cli) => cli.run(),
        Err(error) if error.use_stderr() => report_invalid_arguments(&error),
        Err(help) => help.exit(),
    };
    files::remove_scratch();
    ExitCode::from(exit.code())
}

/// Prints clap's error. Parsing has failed, so `--format json` is looked for in the raw arguments.
fn report_invalid_arguments(error: &clap::Error) -> Exit {
    let arguments: Vec<_> = std::env::args_os().collect();
    let wants_json = arguments.iter().any(|word| word == "--format=json")
        || arguments.windows(2).any(|pair| pair == ["--format", "json"]);
    if wants_json {
        let text = error.render().to_string();
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let problem = Problem::input(message).help("`olmship --help` lists the commands and their options");
        _ = print::json_error(&problem.into());
    }
    print::error_text(&error.render().ansi().to_string());
    Exit::Failure(ErrorKind::Input)
}

impl Cli {
    fn run(self) -> Exit {
        let Self { command, globals } = self;
        progress::set_verbosity(globals.verbosity());
        catch_panic(|| command.run(&globals)).unwrap_or_else(|error| {
            if globals.format == Format::Json {
                _ = print::json_error(&error);
            }
            print::errors([&error]);
            Exit::of(&error)
        })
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
            Self::Diff(command) => command.run(globals),
            Self::Graph(command) => command.run(globals),
            Self::Push(command) => command.run(globals),
            Self::Test(command) => command.run(globals),
            Self::Submit(command) => command.run(globals),
            Self::Publish(command) => command.run(globals),
            Self::Status(command) => command.run(globals),
            Self::Release(command) => command.run(globals),
            Self::AutoRelease(command) => command.run(globals),
            Self::Catalog(command) => command.run(globals),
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
