use std::borrow::Cow;

use anyhow::Result;
use clap::Args;
use olmship_base::{files, progress};
use olmship_olm::version::{Level, Version};
use olmship_project::bump;
use olmship_project::bump::{Bumped, CommitStyle, InGit, Leftover, Request, Unfinished};
use serde::Serialize;

use super::{Exit, Format, Globals, print};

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
    /// Change this entry of `values` in olmship.yaml instead of the operator's version
    #[arg(long, value_name = "NAME")]
    operand: Option<String>,
    /// Allow a lower version, for a backport
    #[arg(long)]
    allow_backwards: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Output<'a> {
    from: &'a Version,
    to: &'a Version,
    changed: bool,
    dry_run: bool,
    files: Vec<Cow<'a, str>>,
    left_behind: &'a [Leftover],
    tag: Option<&'a str>,
    diff: String,
}

impl Bump {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let operand = self.operand.as_deref();
        let request = Request { operand, allow_backwards: self.allow_backwards, ..Request::of(&self.level) };
        let in_git = match (self.commit, self.tag) {
            (_, true) => InGit::CommitAndTag(CommitStyle::default()),
            (true, _) => InGit::Commit,
            _ => InGit::Nothing,
        };
        let unfinished = if self.dry_run { None } else { Some(Unfinished::lock(&globals.project()?)?) };
        // The config is read again, because another bump may have changed it while this one waited for the lock.
        let bumped = bump::run(&globals.project()?, &request, in_git, unfinished.as_ref())?;
        self.print(&bumped, globals.format)?;
        if let Some(unfinished) = unfinished {
            files::remove_scratch();
            unfinished.finish()?;
        }
        Ok(Exit::Success)
    }

    fn print(&self, Bumped { bump, tag, warnings }: &Bumped, format: Format) -> Result<()> {
        print::warnings(warnings);
        let files: Vec<_> = bump.edits.iter().map(|edit| edit.path.to_string_lossy()).collect();
        if !self.dry_run {
            for file in &files {
                progress::status("Updated", file);
            }
        }
        let from = &bump.from;
        let to = &bump.to;
        if format == Format::Json {
            return print::json(&Output {
                from,
                to,
                changed: from != to,
                dry_run: self.dry_run,
                files,
                left_behind: &bump.leftovers,
                tag: tag.as_deref(),
                diff: bump.diff(),
            });
        }
        let name = self.operand.as_ref().unwrap_or(&bump.project().config.package);
        let tagged = tag.as_ref().map(|tag| format!(", tagged {tag}")).unwrap_or_default();
        if self.dry_run {
            print::text(&print::diff(&bump.diff()))?;
        }
        if from == to {
            print::line(format_args!("{name} stays at {to}{tagged}"))
        } else if self.dry_run {
            print::line(format_args!("{name} would go from {from} to {to}{tagged}"))
        } else {
            print::line(format_args!("{name} {from} -> {to}{tagged}"))
        }
    }
}
