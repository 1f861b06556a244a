//! `bundle/` on disk: comparing with it, and replacing it.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use similar::TextDiff;

use super::metadata::{DOCKERFILE, SIGNATURE, dockerfile};
use crate::bundle::{Bundle, Parsed};
use crate::diagnostic::Problem;
use crate::files::{self, FileSet};
use crate::progress;

/// What `bundle/` should hold.
fn bundle_files(bundle: &Bundle) -> Result<FileSet, Problem> {
    let mut files = bundle.file_set()?;
    files.insert(DOCKERFILE.to_owned(), dockerfile(bundle).into());
    Ok(files)
}

/// How the bundle's folder differs from the bundle, as a diff.
pub fn drift(bundle: &Bundle) -> Result<String> {
    Ok(diff(&bundle.folder, &files::read_folder(&bundle.folder)?, &bundle_files(bundle)?))
}

/// Replaces the bundle's folder, and tells whether that changed anything.
pub fn write_bundle(bundle: &Bundle) -> Result<bool> {
    let (folder, wanted) = (&bundle.folder, bundle_files(bundle)?);
    let existing = files::read_folder(folder)?;
    if existing == wanted {
        return Ok(false);
    }
    let is_ours =
        existing.is_empty() || existing.get(DOCKERFILE).is_some_and(|text| text.starts_with(SIGNATURE.as_bytes()));
    let aside = folder.with_extension("orig");
    if !is_ours && (aside.exists() || Bundle::read(folder, &Parsed::default())?.package() != bundle.package()) {
        bail!(
            Problem::input(format!("{} was not rendered by olmship, so it is left alone", folder.display()))
                .help("move it away, and render again")
        );
    }
    files::replace_folder(folder, &wanted, |_| {
        if !is_ours {
            // The bundle that `init` adopted: kept, since only the user knows whether all of it is in git.
            std::fs::rename(folder, &aside)?;
            progress::warn(format_args!(
                "another tool wrote {}; it is now {}, for you to compare and delete",
                folder.display(),
                aside.display()
            ));
        }
        Ok(())
    })?;
    for stale in existing.keys().filter(|name| is_ours && !wanted.contains_key(*name)) {
        progress::status("Removed", format_args!("{}, which nothing renders", folder.join(stale).display()));
    }
    Ok(true)
}

/// A unified diff of two sets of files below `root`; empty when they are the same.
/// Line endings alone are no difference, since git may have changed them on checkout.
pub fn diff(root: &Path, old: &FileSet, new: &FileSet) -> String {
    let one = |name: &String| {
        let text = |set: &FileSet| set.get(name).map(|bytes| String::from_utf8_lossy(bytes).replace("\r\n", "\n"));
        let (before, after) = (text(old), text(new));
        let header = |side: &str, text: &Option<String>| {
            if text.is_some() { format!("{side}/{}", root.join(name).display()) } else { "/dev/null".to_owned() }
        };
        let diff = TextDiff::configure()
            .timeout(Duration::from_secs(2))
            .diff_lines(before.as_deref().unwrap_or_default(), after.as_deref().unwrap_or_default());
        diff.unified_diff().header(&header("a", &before), &header("b", &after)).to_string()
    };
    old.keys()
        .chain(new.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter(|name| old.get(*name) != new.get(*name))
        .map(one)
        .collect()
}
