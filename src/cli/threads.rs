//! Fits the thread pool to the input of `check`.

use std::path::Path;

use olmship_olm::bundle::Bundle;

/// A bundle with fewer bytes of manifests is checked in less time than it takes to start threads.
const SMALL_BUNDLE_BYTES: u64 = 100_000;

/// Makes the main thread one of the pool's workers, and the only one if `path` is a small bundle.
pub fn fit_to(path: &Path) {
    // This only affects speed. If `path` cannot be read, the check reports that.
    let is_small = Bundle::manifest_bytes(path).is_ok_and(|bytes| bytes < SMALL_BUNDLE_BYTES);
    let pool = rayon::ThreadPoolBuilder::new().use_current_thread();
    // A pool that exists already works too.
    _ = if is_small { pool.num_threads(1) } else { pool }.build_global();
}
