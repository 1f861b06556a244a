//! A release's notes: its section of the changelog, or else its commits.

use crate::bump;
use crate::config::Project;
use crate::files;
use crate::version::{self, Version};

const CHANGELOGS: [&str; 4] = ["CHANGELOG.md", "CHANGES.md", "changelog.md", "CHANGELOG"];

/// Lines of plain text. `previous` is the release that the hub has.
pub(super) fn lines(project: &Project, previous: Option<&Version>) -> Vec<String> {
    let folders = [Some(project.root().to_owned()), files::boundary(project.root())];
    let paths = folders.iter().flatten().flat_map(|folder| CHANGELOGS.map(|name| folder.join(name)));
    let changelog = paths.into_iter().find_map(|path| project.read_text(&path).ok()).unwrap_or_default();
    let stated = section(&changelog, &project.config.version);
    match previous {
        Some(previous) if stated.is_empty() => bump::subjects_since(project, previous).unwrap_or_default(),
        _ => stated,
    }
}

/// The entries below the heading that names the version.
fn section(changelog: &str, version: &Version) -> Vec<String> {
    let depth = |line: &str| line.len() - line.trim_start_matches('#').len();
    let names_version = |line: &&str| {
        let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && !".-+".contains(c));
        depth(line) > 0 && words.find_map(|word| version::parse(word).ok()).as_ref() == Some(version)
    };
    let mut lines = changelog.lines().skip_while(|line| !names_version(line));
    let level = lines.next().map_or(0, depth);
    let mut entries: Vec<String> = Vec::new();
    let mut is_open = false;
    for line in lines.take_while(|line| depth(line) == 0 || depth(line) > level).map(str::trim) {
        let is_text = !line.is_empty() && depth(line) == 0;
        match (line.strip_prefix("- ").or(line.strip_prefix("* ")), entries.last_mut()) {
            (None, Some(entry)) if is_text && is_open => *entry += &format!(" {line}"),
            (item, _) if is_text => entries.push(item.unwrap_or(line).to_owned()),
            _ => {}
        }
        is_open = is_text;
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_versions_own_section_counts() {
        let changelog = "# Log\n## [1.2.0-rc.1]\n- early\n## [v1.2.0](x/1.1.0) - 2026-01-02\n### Added\n- a long\n  line\n* b\n\n## 1.1.0\n- old\n";
        assert_eq!(section(changelog, &Version::new(1, 2, 0)), ["a long line", "b"]);
        assert_eq!(section(changelog, &Version::new(1, 3, 0)), [""; 0]);
    }
}
