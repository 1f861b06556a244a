//! Orders the packages of a hub so that the cores stay busy and little memory is used.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use olmship_base::files;
use olmship_olm::bundle::Bundle;
use rayon::prelude::*;

/// A package with more bytes of manifests than this shares the memory with no other package.
const LARGE_PACKAGE_BYTES: u64 = 50 << 20;

/// Calls `check` on each package's folder, and returns the results in the order of `folders`.
///
/// Each package is checked on all cores. The large ones come first, before findings take up memory. The others are
/// checked two at a time, so that one fills the cores that the other leaves idle.
pub fn map_packages<R: Send>(folders: &[PathBuf], check: impl Fn(&Path) -> R + Sync) -> Vec<R> {
    let (large, small): (Vec<_>, Vec<_>) = (0..folders.len())
        .into_par_iter()
        .partition(|position| estimated_bytes(&folders[*position]) > Some(LARGE_PACKAGE_BYTES));
    let check_at = |position: &usize| (*position, check(&folders[*position]));
    let mut results: Vec<_> = large.iter().map(check_at).collect();

    let next = AtomicUsize::new(0);
    let take_small = || small.get(next.fetch_add(1, Ordering::Relaxed));
    let check_small = || std::iter::from_fn(take_small).map(check_at).collect::<Vec<_>>();
    let (first, second) = rayon::join(check_small, check_small);
    results.extend(first.into_iter().chain(second));
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Estimates a package's size from a few of its versions. None if it cannot be read, which the check itself reports.
fn estimated_bytes(package: &Path) -> Option<u64> {
    let versions = files::list_subfolders(package).ok()?;
    let sample = versions.iter().step_by(versions.len() / 3 + 1);
    let largest = sample.filter_map(|version| Bundle::manifest_bytes(version).ok()).max()?;
    Some(largest * versions.len() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_although_a_large_package_goes_first() {
        let hub = tempfile::tempdir().unwrap();
        let folders: Vec<_> = (0..20).map(|number| hub.path().join(number.to_string())).collect();
        let manifests = folders[7].join("1.0.0/manifests");
        std::fs::create_dir_all(&manifests).unwrap();
        std::fs::File::create(manifests.join("crd.yaml")).unwrap().set_len(LARGE_PACKAGE_BYTES + 1).unwrap();

        let calls = AtomicUsize::new(0);
        let results = map_packages(&folders, |folder| (folder.to_owned(), calls.fetch_add(1, Ordering::Relaxed)));
        assert!(results.iter().map(|(folder, _)| folder).eq(&folders));
        assert_eq!(results[7].1, 0);
    }
}
