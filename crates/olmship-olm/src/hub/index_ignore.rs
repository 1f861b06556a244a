//! Selects the files of a catalog's folder that opm reads: all that no `.indexignore` excludes, whatever their names.

use globset::{GlobBuilder, GlobMatcher};

pub const INDEX_IGNORE: &str = ".indexignore";

/// The patterns of `.indexignore` files, which have the syntax of `.gitignore`. All paths start at the hub's root.
#[derive(Default)]
pub(super) struct IndexIgnore(Vec<Pattern>);

struct Pattern {
    /// The folder of the `.indexignore`, with its final slash.
    folder: String,
    glob: GlobMatcher,
    is_exception: bool,
    is_for_folders: bool,
}

/// The folder that the file `name` applies to. None if the file is not an `.indexignore`.
pub(super) fn folder_of(name: &str) -> Option<&str> {
    name.strip_suffix(INDEX_IGNORE).filter(|folder| folder.ends_with('/'))
}

impl IndexIgnore {
    pub fn add(&mut self, folder: &str, text: &str) {
        for line in text.lines().map(str::trim_end).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let pattern = line.strip_prefix('!').unwrap_or(line).trim_end_matches('/');
            let anchor = if pattern.contains('/') { "" } else { "**/" };
            let glob = format!("{anchor}{}", pattern.trim_start_matches('/'));
            // For opm, a malformed pattern matches nothing.
            if let Ok(glob) = GlobBuilder::new(&glob).literal_separator(true).build() {
                self.0.push(Pattern {
                    folder: folder.to_owned(),
                    glob: glob.compile_matcher(),
                    is_exception: line.starts_with('!'),
                    is_for_folders: line.ends_with('/'),
                });
            }
        }
        // The last pattern that matches decides, and a deeper file overrides the files above it.
        self.0.sort_by_key(|pattern| pattern.folder.len());
    }

    pub fn excludes(&self, name: &str) -> bool {
        let matches = |pattern: &&Pattern| {
            let Some(path) = name.strip_prefix(&pattern.folder) else { return false };
            let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
            folders.chain((!pattern.is_for_folders).then_some(path)).any(|path| pattern.glob.is_match(path))
        };
        self.0.iter().rfind(matches).is_some_and(|pattern| !pattern.is_exception)
    }
}
