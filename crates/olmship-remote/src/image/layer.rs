//! Builds reproducible layers. Timestamps, owners and the order in which files are read do not affect the digest.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use olmship_base::files::FileSet;
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

use super::oci::{Blob, Content, Descriptor, LAYER, ZSTD_LAYER, finish_digest};

/// Higher gzip levels take twice as long and save only a few percent.
const LEVEL: Compression = Compression::new(2);

pub enum Entry {
    Bytes {
        bytes: Vec<u8>,
        executable: bool,
    },
    /// A file that is streamed from disk, since it may be a large binary.
    File {
        path: PathBuf,
        executable: bool,
    },
}

/// A layer's files, by their path in the image without the leading slash.
pub type Entries = BTreeMap<String, Entry>;

/// A writer that computes the SHA-256 digest and the length of the bytes written through it.
pub struct Hashing<W> {
    inner: W,
    hasher: Sha256,
    length: u64,
}

impl<W: Write> Hashing<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hasher: Sha256::new(), length: 0 }
    }

    /// Returns the inner writer, the digest and the length.
    pub fn finish(self) -> (W, String, u64) {
        (self.inner, finish_digest(self.hasher), self.length)
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        self.length += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Builds a small layer in memory. Returns the layer and its diff ID, the digest of the uncompressed archive.
pub fn of_files(files: FileSet) -> Result<(Blob, String)> {
    let entries = files.into_iter().map(|(name, bytes)| (name, Entry::Bytes { bytes, executable: false })).collect();
    let (bytes, descriptor, diff_id) = compress(Vec::new(), |out| write_tar(&entries, out))?;
    Ok((Blob { descriptor, content: Content::Bytes(bytes.into()) }, diff_id))
}

/// Builds a layer of any size in a temporary file. Returns the layer and its diff ID.
pub fn on_disk(write_tar: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<(Blob, String)> {
    let folder = Arc::new(olmship_base::files::scratch_folder()?);
    let path = folder.path().join("layer");
    let (mut file, descriptor, diff_id) = compress(BufWriter::new(File::create(&path)?), write_tar)?;
    file.flush()?;
    Ok((Blob { descriptor, content: Content::File { path, _folder: Some(folder) } }, diff_id))
}

/// Copies a layer that is already compressed with zstd to a temporary file.
pub fn of_zstd(mut compressed: impl Read) -> Result<Blob> {
    let folder = Arc::new(olmship_base::files::scratch_folder()?);
    let path = folder.path().join("layer");
    let mut file = Hashing::new(File::create(&path)?);
    io::copy(&mut compressed, &mut file)?;
    let (_, digest, size) = file.finish();
    let content = Content::File { path, _folder: Some(folder) };
    Ok(Blob { descriptor: Descriptor::new(ZSTD_LAYER, digest, size), content })
}

fn compress<W: Write>(out: W, write_tar: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<(W, Descriptor, String)> {
    let mut plain = BufWriter::with_capacity(1 << 16, Hashing::new(GzEncoder::new(Hashing::new(out), LEVEL)));
    write_tar(&mut plain)?;
    let (encoder, diff_id, _) = plain.into_inner().map_err(io::IntoInnerError::into_error)?.finish();
    let (out, digest, size) = encoder.finish()?.finish();
    Ok((out, Descriptor::new(LAYER, digest, size), diff_id))
}

/// Folders that get no tar entry. In a base image they may be symlinks or have special permissions, which an entry
/// would overwrite.
const SYSTEM_FOLDERS: [&str; 7] = ["bin/", "sbin/", "lib/", "lib64/", "tmp/", "var/run/", "var/tmp/"];

pub fn write_tar(entries: &Entries, out: &mut dyn Write) -> Result<()> {
    let mut archive = tar::Builder::new(out);
    let mut append = |name: &str, kind, mode, size, data: &mut dyn Read| {
        archive.append_data(&mut header(kind, mode, size), name, data)
    };
    let mode = |executable: &bool| if *executable { 0o755 } else { 0o644 };
    let folders: BTreeSet<&str> =
        entries.keys().flat_map(|name| name.match_indices('/').map(|(at, _)| &name[..=at])).collect();
    for folder in folders.into_iter().filter(|folder| !SYSTEM_FOLDERS.contains(folder)) {
        append(folder, EntryType::Directory, 0o755, 0, &mut io::empty())?;
    }
    for (name, entry) in entries {
        match entry {
            Entry::Bytes { bytes, executable } => {
                append(name, EntryType::Regular, mode(executable), bytes.len() as u64, &mut bytes.as_slice())?
            }
            Entry::File { path, executable } => {
                let (file, size) = olmship_base::files::open_regular(path)?;
                append(name, EntryType::Regular, mode(executable), size, &mut file.take(size))?;
            }
        }
    }
    Ok(archive.finish()?)
}

/// Builds a gzipped archive that has these files in this order, and no entries for their folders.
pub fn archive<'a>(files: impl IntoIterator<Item = (String, &'a [u8])>) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (name, bytes) in files {
        archive.append_data(&mut header(EntryType::Regular, 0o644, bytes.len() as u64), name, bytes)?;
    }
    Ok(archive.into_inner()?.finish()?)
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}
