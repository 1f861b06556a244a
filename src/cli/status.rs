use std::time::Duration;

use anyhow::Result;
use clap::Args;
use olmship_base::diagnostic::listed;
use olmship_base::output::one_line;
use olmship_remote::submit::{self, Restart};
use serde::Serialize;

use super::{Exit, Format, Globals, block_on, operator_error_if, print};
use crate::release::{self, Artifact};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  olmship status\n  olmship status --retry\n  olmship status --wait --retry --timeout 7200"
)]
pub struct Status {
    /// Show only this hub (repeatable)
    #[arg(long = "hub", value_name = "NAME")]
    hubs: Vec<String>,
    /// Wait until every hub has published the release; exit 1 as soon as you need to act
    #[arg(long)]
    wait: bool,
    /// Restart a hub's pipeline that failed through the hub's fault, at most twice for one commit; with --wait, also
    /// notify the webhook
    #[arg(long)]
    retry: bool,
    /// The longest time to wait with --wait
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, requires = "wait")]
    timeout: u64,
}

#[derive(Serialize)]
struct Output<'a> {
    package: &'a str,
    hubs: &'a [submit::Status],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    publish: &'a [Artifact],
}

impl Status {
    // If inlined, its large future would enlarge the stack that every command starts with.
    #[inline(never)]
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let project = globals.project()?;
        let timeout = self.wait.then(|| Duration::from_secs(self.timeout));
        let restart = if self.retry { Restart::HubFailures } else { Restart::Never };
        let (mut statuses, mut errors) = block_on(release::status(&project, &self.hubs, timeout, restart))??;
        errors.extend(statuses.iter_mut().filter_map(|status| status.forge_error.take()));
        let mut artifacts = Vec::new();
        if self.hubs.is_empty() {
            let (found, unasked) = block_on(release::artifacts(&project))?;
            artifacts = found;
            errors.extend(unasked);
        }
        let stuck: Vec<_> = statuses.iter().filter(|status| status.is_stuck).map(|status| &status.hub).collect();
        let failure = operator_error_if(
            self.wait && !stuck.is_empty(),
            format!("the release needs you in {}", listed(stuck.iter())),
        );
        let describe = |status: &submit::Status| release::describe_status(status, &print::bold(&status.hub));
        match globals.format {
            Format::Json => print::json_with_errors(
                &Output { package: &project.config.package, hubs: &statuses, publish: &artifacts },
                errors.iter().chain(&failure),
            )?,
            _ => print::text(
                &statuses.iter().map(describe).chain(artifacts.iter().map(artifact_line)).collect::<String>(),
            )?,
        }
        print::errors(&errors);
        Ok(Exit::after(errors.iter().chain(&failure)))
    }
}

fn artifact_line(Artifact { kind, state, name, note, next, .. }: &Artifact) -> String {
    let details = note.iter().cloned().chain(next.map(|step| format!("next, {step}")));
    let details: String = details.map(|line| format!("  {}\n", one_line(&line))).collect();
    format!("{}: {state} {}\n{details}", print::bold(kind), one_line(name))
}
