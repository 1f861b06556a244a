//! Tells an uncommitted bump from other uncommitted edits. A pipeline that takes its version from a tag never commits
//! its bump.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use olmship_base::files;
use olmship_olm::version::{self, Level};

use super::{Request, history};
use crate::config::Project;
use crate::work_tree::Revisions;

/// Whether the project's version is not committed, and `file` differs from the current commit only in lines that a bump
/// to that version writes.
pub fn has_only_bump(project: &Project, file: &Path) -> Result<bool> {
    let version = &project.config.version;
    let Some(revisions) = Revisions::around(project.root())? else { return Ok(false) };
    let committed = history::committed_version(project, &Request::of(&Level::Tag));
    if committed.is_none_or(|committed| committed == *version) || !files::is_present(file)? || files::is_folder(file)? {
        return Ok(false);
    }
    let Ok(new) = files::decode(file, &files::read_bytes(file)?) else { return Ok(false) };
    let Some(old) = revisions.text_at("HEAD", file)? else { return Ok(false) };
    let is_config = files::real_path(project.written.path())? == file;
    let own_key = if is_config { "createdAt:" } else { "version:" };
    let has_own_key = is_config || file.ends_with("Chart.yaml");
    let old_lines: HashSet<&str> = old.lines().collect();
    let is_bumped = |line: &str| {
        version::replace_in(line, &version.to_string(), "").is_some() || (has_own_key && line.starts_with(own_key))
    };
    let added: Vec<_> = new.lines().filter(|line| !old_lines.contains(line)).collect();
    // In the config, a bump may also add `createdAt`, and remove the last release's upgrade edges.
    let has_same_length = is_config || old.lines().count() == new.lines().count();
    Ok(has_same_length && !added.is_empty() && added.into_iter().all(is_bumped))
}
