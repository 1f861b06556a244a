use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{Exit, Format, Globals, print};
use crate::bump::{self, Record, Request};
use crate::progress;
use crate::version::Level;

/// Change the version everywhere it is kept, and render bundle/ again
#[derive(Args)]
#[command(
    after_help = "Examples:\n  olmship bump minor\n  olmship bump auto --commit --tag\n  olmship bump 1.6.40 --operand memcachedTag"
)]
pub struct Bump {
    /// major, minor, patch, pre, auto (from Conventional Commits), tag (from the commit's git tag), or a version
    level: Level,
    /// Show the diff, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Commit the files that changed
    #[arg(long)]
    commit: bool,
    /// Commit, and tag the commit
    #[arg(long, conflicts_with = "operand")]
    tag: bool,
    /// Move this entry of `values` instead of the operator's version
    #[arg(long, value_name = "NAME")]
    operand: Option<String>,
    /// Allow a lower version, for a backport
    #[arg(long)]
    allow_backwards: bool,
}

impl Bump {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let operand = self.operand.as_deref();
        let request =
            Request { level: &self.level, operand, allow_backwards: self.allow_backwards, dated_by_commit: false };
        let bump = bump::Bump::plan(&globals.project()?, &request)?;
        let changes = !bump.edits.is_empty();
        let record = (self.commit || self.tag).then(|| Record::prepare(&bump, operand, self.tag)).transpose()?;
        if changes && !self.dry_run {
            print::left_out(&bump.apply()?.left_out);
            bump.edits.iter().for_each(|edit| progress::status("Updated", edit.path.display()));
        }
        record.iter().filter(|_| !self.dry_run).try_for_each(Record::make)?;
        let (name, tag) = (operand.unwrap_or(&bump.project.config.package), record.and_then(|record| record.tag));
        if globals.format == Format::Json {
            let files: Vec<_> = bump.edits.iter().map(|edit| edit.path.to_string_lossy()).collect();
            print::json(
                &json!({"from": bump.from, "to": bump.to, "changed": changes, "dryRun": self.dry_run, "files": files, "tag": tag, "diff": bump.diff()}),
            )?;
        } else {
            let tagged = tag.map(|tag| format!(", tagged {tag}")).unwrap_or_default();
            print::line(match (changes, self.dry_run) {
                (false, _) => format!("{name} stays at {}{tagged}", bump.to),
                (true, true) => {
                    format!("{}{name} would go from {} to {}{tagged}", print::diff(&bump.diff()), bump.from, bump.to)
                }
                (true, false) => format!("{name} {} -> {}{tagged}", bump.from, bump.to),
            })?;
        }
        Ok(Exit::Success)
    }
}
