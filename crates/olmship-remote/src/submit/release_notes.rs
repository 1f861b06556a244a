//! Release notes, taken from the changelog or else from the commit messages.

use std::path::{Path, PathBuf};

use olmship_base::diagnostic::{ErrorKind, Problem, shortened};
use olmship_base::{files, progress};
use olmship_olm::version::Version;
use olmship_project::config::Project;
use olmship_project::{bump, work_tree};

use super::escape::with_code;
use super::{changelog, commit_notes};

const CHANGELOGS: [&str; 4] = ["CHANGELOG.md", "CHANGES.md", "changelog.md", "CHANGELOG"];
/// The limit for all notes together. GitHub allows 65,536 characters for the whole pull request description.
const MAX_NOTES_BYTES: usize = 24_000;
const MAX_ENTRY_BYTES: usize = 3_000;

/// Returns the release notes as lines of Markdown. `previous` is the preceding release.
pub fn release_notes(project: &Project, previous: Option<&Version>) -> Result<Vec<String>, Problem> {
    if let Some(path) = find_changelog(project)? {
        let entries = changelog_entries(project, &path, previous)?;
        if !entries.is_empty() {
            return Ok(within_limit(&entries, &format!("entries in {}", files::folder_name(&path))));
        }
        progress::warn_once(format_args!(
            "{} has no entries under a heading for {}, so the release notes come from the commits",
            path.display(),
            project.config.version
        ));
    }
    let Some(previous) = previous else { return Ok(Vec::new()) };
    match bump::messages_since(project, previous) {
        Ok(messages) => Ok(within_limit(&commit_notes::entries(&messages), "commits")),
        Err(error) => {
            progress::warn_once(format_args!("the pull request has no release notes: {error:#}"));
            Ok(Vec::new())
        }
    }
}

/// Returns the first changelog that git does not ignore, looking in the project's folder and then the repository root.
pub fn find_changelog(project: &Project) -> Result<Option<PathBuf>, Problem> {
    let folders = [Some(project.root().to_owned()), files::boundary(project.root())];
    for path in folders.iter().flatten().flat_map(|folder| CHANGELOGS.map(|name| folder.join(name))) {
        // Some projects keep a folder `CHANGELOG`, with a file for each release.
        if !files::is_present(&path)? || files::is_folder(&path)? {
            continue;
        }
        let is_ignored = || anyhow::Ok(!work_tree::ignored([path.clone(), files::real_path(&path)?])?.is_empty());
        if !is_ignored().map_err(|error| Problem::new(ErrorKind::of(&error), format!("{error:#}")))? {
            return Ok(Some(path));
        }
        progress::warn_once(format_args!("git ignores {}, so it is not used for the release notes", path.display()));
    }
    Ok(None)
}

fn changelog_entries(project: &Project, path: &Path, previous: Option<&Version>) -> Result<Vec<String>, Problem> {
    let entries_in = |text: &str| {
        changelog::entries(text, &project.config.package, &project.config.version, previous).unwrap_or_default()
    };
    project.require_own(path)?;
    let problem = match project.read_text(path) {
        Ok(text) => return Ok(entries_in(&text)),
        Err(problem) => problem,
    };
    // Invalid UTF-8 is an error only if it is in this release's entries.
    let entries = entries_in(&String::from_utf8_lossy(&files::read_bytes(path)?));
    let is_intact = !entries.is_empty() && entries.iter().all(|entry| !entry.contains(char::REPLACEMENT_CHARACTER));
    if is_intact { Ok(entries) } else { Err(problem) }
}

/// Escapes as many entries as fit the size limit. A last line counts the remaining ones, and calls them `rest`.
fn within_limit(entries: &[String], rest: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut bytes = 0;
    for entry in entries {
        // Redact before shortening, because a truncated secret would no longer be recognised.
        let line = with_code(&shortened(&olmship_base::secret::redact(entry), MAX_ENTRY_BYTES));
        bytes += "- \n".len() + line.len();
        if bytes > MAX_NOTES_BYTES {
            lines.push(format!("and {} more {rest}", entries.len() - lines.len()));
            break;
        }
        lines.push(line);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_that_do_not_fit_are_counted() {
        let lines = within_limit(&vec!["x".repeat(997); 30], "commits");
        assert_eq!(lines.len(), 25);
        assert_eq!(lines[24], "and 6 more commits");
    }
}
