use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::release::{ReleaseFlags, finish};
use super::{Exit, Format, Globals, block_on, print};
use crate::release::{self, AutoOptions};

#[derive(Args)]
#[command(after_help = "Example:\n  olmship auto-release --context kind-ci --install-olm v0.46.0")]
pub struct AutoRelease {
    /// Release only from this branch [default: origin's default branch]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Add [skip ci] to the release commit, so that it does not start another pipeline
    #[arg(long)]
    skip_ci: bool,
    #[command(flatten)]
    flags: ReleaseFlags,
}

#[derive(Serialize)]
struct SkippedOutput {
    skipped: String,
}

impl AutoRelease {
    // If inlined, its large future would enlarge the stack that every command starts with.
    #[inline(never)]
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let globals = &self.flags.olm.apply_to(globals);
        let options = AutoOptions { branch: self.branch, skips_ci: self.skip_ci, release: self.flags.options() };
        match block_on(release::auto_release(&globals.project()?, &options))?? {
            release::AutoRelease::Ran(finished) => return finish(&finished, globals),
            release::AutoRelease::Skipped(reason) if globals.format == Format::Json => {
                print::json(&SkippedOutput { skipped: reason.to_string() })?
            }
            release::AutoRelease::Skipped(reason) => print::line(format_args!("Nothing was released: {reason}"))?,
        }
        Ok(Exit::Success)
    }
}
