//! Checks that a bundle fits into the ConfigMap that OLM unpacks it into.

use std::collections::HashMap;
use std::io::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use flate2::Compression;
use flate2::write::GzEncoder;
use olmship_base::diagnostic::Location;
use olmship_base::yaml::Document;
use olmship_olm::bundle::Bundle;
use rayon::prelude::*;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Bundle;

    /// The manifests exceed 1 MiB after each is compressed with gzip and encoded in base64. OLM unpacks a bundle into
    /// one ConfigMap, which is limited to that size.
    pub TOO_LARGE: Error "bundle/too-large", "shorten the descriptions in the CRDs (controller-gen: `crd:maxDescLen=0`), or use a smaller icon";
    /// The manifests use more than 85% of the 1 MiB limit that `bundle/too-large` describes.
    NEARLY_TOO_LARGE: Warning "bundle/nearly-too-large", "shorten the descriptions in the CRDs before a later release exceeds the limit";
}

const LIMIT: usize = 1 << 20;
const WARNING_LIMIT: usize = LIMIT * 85 / 100;
/// An upper bound on the bytes that gzip adds to a file that does not compress.
const GZIP_OVERHEAD: usize = 64;
/// On CRDs, this level takes 40% of the default level's time for a fifth more bytes. Level 1 gives 60% more.
const FAST_LEVEL: u32 = 2;
/// How many bytes gzip looks back for repeated text.
const WINDOW: usize = 32_000;

/// Ways to estimate a file's compressed size, from the fastest to the exact one. No way gives a smaller size than the
/// way after it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Measure {
    Uncompressed,
    RepeatedLines,
    Fast,
    Exact,
}

/// A cache of encoded sizes by document identity, because a package's bundles share most of their files.
#[derive(Default)]
pub struct Sizes(Mutex<HashMap<(usize, Measure), usize>>);

impl Sizes {
    fn of(&self, document: &Document, measure: Measure) -> usize {
        let key = (document.identity(), measure);
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().get(&key).copied();
        known.unwrap_or_else(|| {
            let size = measure.encoded_size(document.text().as_bytes());
            lock().insert(key, size);
            size
        })
    }
}

impl Measure {
    fn encoded_size(self, text: &[u8]) -> usize {
        let gzip = |level| {
            let mut encoder = GzEncoder::new(Vec::new(), level);
            encoder.write_all(text).and_then(|()| encoder.finish()).map_or(text.len(), |bytes| bytes.len())
        };
        let compressed = match self {
            Self::Uncompressed => text.len() * 1001 / 1000 + GZIP_OVERHEAD,
            Self::RepeatedLines => without_repeated_lines(text) * 1001 / 1000 + GZIP_OVERHEAD,
            Self::Fast => gzip(Compression::new(FAST_LEVEL)),
            Self::Exact => gzip(Compression::default()),
        };
        compressed.div_ceil(3) * 4
    }
}

/// Estimates the compressed size, assuming that only indentation and recently repeated lines compress, to about four
/// bytes each. For real CRDs, the estimate is about three times the size that gzip reaches.
fn without_repeated_lines(text: &[u8]) -> usize {
    let mut recent: Vec<(&[u8], usize)> = vec![(&[], 0); 2048];
    let mut size = 0;
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
        let line = text[start..end].trim_ascii_start();
        let slot = xxhash_rust::xxh3::xxh3_64(line) as usize % recent.len();
        let (seen, seen_at) = std::mem::replace(&mut recent[slot], (line, start));
        size += if seen == line && start - seen_at < WINDOW { 4 + line.len() / 64 } else { 4 + line.len() };
        start = end + 1;
    }
    size
}

/// Reports a bundle near or over the size limit. Compression is the slowest step of `check`, so this refines cheap
/// estimates only until they prove that the bundle is small enough.
pub fn check(bundle: &Bundle, sizes: &Sizes, report: &mut Findings) {
    let mut documents: Vec<&Document> = bundle.documents("manifests/").map(|(_, document)| document).collect();
    documents.sort_by_key(|document| std::cmp::Reverse(document.text().len()));
    let mut counted: Vec<usize> =
        documents.iter().map(|document| Measure::Uncompressed.encoded_size(document.text().as_bytes())).collect();
    for measure in [Measure::RepeatedLines, Measure::Fast, Measure::Exact] {
        let total = AtomicUsize::new(counted.iter().sum());
        // Stop refining once the bundle fits. Also skip gzip's fast level if the estimate is too far over the limit
        // for it to help.
        if total.load(Relaxed) <= WARNING_LIMIT || (measure == Measure::Fast && total.load(Relaxed) > WARNING_LIMIT * 3)
        {
            continue;
        }
        documents.iter().zip(&mut counted).par_bridge().filter(|_| total.load(Relaxed) > WARNING_LIMIT).for_each(
            |(document, size)| {
                let better = sizes.of(document, measure);
                total.fetch_add(better, Relaxed);
                total.fetch_sub(std::mem::replace(size, better), Relaxed);
            },
        );
    }
    let total: usize = counted.iter().sum();
    if let Some((largest, size)) = documents.iter().zip(counted).max_by_key(|(_, size)| *size)
        && total > WARNING_LIMIT
    {
        let message = format!(
            "the bundle takes {} KiB of the 1024 KiB that OLM can unpack; this file is the largest, with {} KiB",
            total >> 10,
            size >> 10
        );
        report.add_at(
            if total > LIMIT { &TOO_LARGE } else { &NEARLY_TOO_LARGE },
            Location { excerpt: String::new(), highlight: 0..0, ..largest.root().location() },
            message,
        );
    }
}

#[cfg(test)]
mod tests {
    use olmship_testing::seeded;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn the_count_of_lines_is_no_less_than_gzip_gives(
            lines in prop::collection::vec(" {0,12}[!-~]{0,80}", 1..300),
            picks in prop::collection::vec(any::<prop::sample::Index>(), 0..3000),
        ) {
            let text: String = picks.iter().map(|pick| format!("{}\n", pick.get(&lines))).collect();
            prop_assert!(Measure::RepeatedLines.encoded_size(text.as_bytes()) >= Measure::Exact.encoded_size(text.as_bytes()));
        }
    }
}
