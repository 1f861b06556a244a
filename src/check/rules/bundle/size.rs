use std::collections::HashMap;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

use flate2::Compression;
use flate2::write::GzEncoder;
use rayon::prelude::*;

use crate::bundle::Bundle;
use crate::check::Findings;
use crate::check::rule::rules;
use crate::diagnostic::Location;
use crate::yaml::Document;

rules! {
    /// The manifests, each compressed with gzip and encoded in base64, exceed 1 MiB. OLM unpacks a
    /// bundle into one ConfigMap, which holds no more.
    TOO_LARGE: Error "bundle/too-large", "shorten the CRDs' descriptions (controller-gen: `crd:maxDescLen=0`), or the icon";
    /// The manifests take more than 85% of the 1 MiB that `bundle/too-large` describes.
    NEARLY_TOO_LARGE: Warning "bundle/nearly-too-large", "shorten the CRDs' descriptions before the next release outgrows the limit";
}

const LIMIT: usize = 1 << 20;
const WARNING_LIMIT: usize = LIMIT * 85 / 100;
/// More than gzip adds to a file that does not compress.
const GZIP_OVERHEAD: usize = 64;

/// Encoded sizes by document and level, since a package's bundles share most files.
#[derive(Default)]
pub struct Sizes(Mutex<HashMap<(usize, u32), usize>>);

impl Sizes {
    fn of(&self, document: &Document, level: Compression) -> usize {
        let key = (document.identity(), level.level());
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().get(&key).copied();
        known.unwrap_or_else(|| {
            let mut encoder = GzEncoder::new(Vec::new(), level);
            let compressed = encoder.write_all(document.text().as_bytes()).and_then(|()| encoder.finish());
            let size = base64_length(compressed.map_or(document.text().len(), |bytes| bytes.len()));
            lock().insert(key, size);
            size
        })
    }
}

fn base64_length(bytes: usize) -> usize {
    bytes.div_ceil(3) * 4
}

fn upper_bound(document: &Document) -> usize {
    base64_length(document.text().len() * 1001 / 1000 + GZIP_OVERHEAD)
}

/// Compressing is the slowest thing that `check` does, so it stops as soon as a bound proves the
/// bundle small enough: first with no compression, then with the fastest.
pub fn check(bundle: &Bundle, sizes: &Sizes, report: &mut Findings) {
    let mut documents: Vec<&Document> = bundle.documents("manifests/").map(|(_, document)| document).collect();
    documents.sort_by_key(|document| std::cmp::Reverse(document.text().len()));
    let mut total: usize = documents.iter().map(|document| upper_bound(document)).sum();
    let mut counted: Vec<usize> = documents.iter().map(|document| upper_bound(document)).collect();
    let batch = rayon::current_num_threads();
    for level in [Compression::fast(), Compression::default()] {
        for (documents, counted) in documents.chunks(batch).zip(counted.chunks_mut(batch)) {
            if total <= WARNING_LIMIT {
                return;
            }
            total -= counted.iter().sum::<usize>();
            documents.par_iter().zip(&mut *counted).for_each(|(document, size)| *size = sizes.of(document, level));
            total += counted.iter().sum::<usize>();
        }
    }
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
