//! File system access: reads with size limits, and writes that change all files or none.

mod diff;
mod output_folder;
mod read;
mod scratch;
mod transaction;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

pub use diff::diff;
pub use output_folder::{LIST_FILES, OutputFolder};
pub use read::{
    MAX_FILE_BYTES, decode, encode_like, is_folder, is_present, list, list_subfolders, open_regular, read_bytes,
    read_stdin, read_text, read_text_if_present,
};
pub use scratch::{remove_scratch, scratch_folder, scratch_root};
pub use transaction::{Transaction, Undo};

/// File contents by relative path, with `/` as the separator.
pub type FileSet = BTreeMap<String, Vec<u8>>;

/// Returns the root of the git work tree that contains `folder`, or `folder` itself outside git. Returns `None` if
/// `folder` cannot be resolved.
pub fn boundary(folder: &Path) -> Option<PathBuf> {
    let real = dunce::canonicalize(folder).ok()?;
    Some(real.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&real).to_owned())
}

/// Removes `.` and `name/..` components from a path, without consulting the file system.
pub fn normalized(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match (part, parts.last()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { PathBuf::from(".") } else { parts.into_iter().collect() }
}

/// Returns the absolute path with symbolic links and `..` resolved. Trailing components that do not exist yet are kept
/// as they are.
pub fn real_path(path: &Path) -> std::io::Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    let existing = absolute.ancestors().find(|folder| folder.exists()).unwrap_or(&absolute);
    let mut real = dunce::canonicalize(existing)?;
    real.extend(absolute.components().skip(existing.components().count()));
    Ok(real)
}

/// Returns olmship's cache folder, or `None` if neither a variable nor a home folder gives one.
pub fn cache_folder() -> Option<PathBuf> {
    let from = |variable| std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = from("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    from("OLMSHIP_CACHE").or(shared.map(|shared| shared.join("olmship")))
}

/// Writes a file of the cache so that a reader never sees a part of it. Only the owner may read the file.
pub fn write_atomically(folder: &Path, name: &str, bytes: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(folder.join(name))?;
    Ok(())
}

/// Whether an untrusted relative path stays inside the folder that it is joined to, and outside `.git`.
pub fn stays_inside(name: &str) -> bool {
    name.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git"))
        && !name.contains(|c: char| c == '\\' || c.is_control())
}

/// Whether a file name has a YAML or JSON extension.
pub fn is_data_file(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, extension)| ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

pub fn is_hidden(name: &str) -> bool {
    name.split('/').any(|part| part.starts_with('.'))
}

/// Returns the last component of a folder's path, resolving the path first if it is `.` or `..`.
pub fn folder_name(folder: &Path) -> String {
    let name = folder
        .file_name()
        .map(ToOwned::to_owned)
        .or_else(|| Some(dunce::canonicalize(folder).ok()?.file_name()?.to_owned()));
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// Returns `path` relative to the folder `from`, with `/` as the separator. Both must be absolute, or relative to the
/// same folder.
pub fn relative(path: &Path, from: &Path) -> String {
    let shared = path.components().zip(from.components()).take_while(|(a, b)| a == b).count();
    let down = path.components().skip(shared).map(|part| part.as_os_str().to_string_lossy());
    let parts: Vec<_> = from.components().skip(shared).map(|_| "..".into()).chain(down).collect();
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}
