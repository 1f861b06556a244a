use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::diagnostic::{Location, Problem};

/// The largest real manifest is 2.5 MB.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::input(format!("cannot read {}: {error}", path.display()))
}

fn too_large(path: &Path) -> Problem {
    Problem::input(format!("{} is larger than the limit of {} MiB", path.display(), MAX_FILE_BYTES >> 20))
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Problem> {
    let file = File::open(path).map_err(|error| unreadable(path, &error))?;
    match file.metadata().map_err(|error| unreadable(path, &error))?.len() {
        size if size > MAX_FILE_BYTES => Err(too_large(path)),
        size => read_limited(path, file, size as usize),
    }
}

fn read_limited(path: &Path, source: impl Read, expected: usize) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::with_capacity(expected + 1);
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(too_large(path)) } else { Ok(bytes) }
}

pub fn read_text(path: &Path) -> Result<String, Problem> {
    decode(path, read_bytes(path)?)
}

pub fn read_stdin() -> Result<String, Problem> {
    let path = Path::new("standard input");
    // Pages are only touched as they fill, and reserving them avoids a copy at twice the limit.
    decode(path, read_limited(path, io::stdin().lock(), MAX_FILE_BYTES as usize + 1)?)
}

/// How a text file is stored. PowerShell's `>` writes UTF-16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xff, 0xfe, ..] | [1..0x80, 0, 1..0x80, 0, ..] => Self::Utf16Le,
            [0xfe, 0xff, ..] | [0, 1..0x80, 0, 1..0x80, ..] => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into(),
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// Decodes a text file. A byte order mark stays, so that an edit can put back every other byte.
pub fn decode(path: &Path, bytes: Vec<u8>) -> Result<String, Problem> {
    let unit = match Encoding::of(&bytes) {
        Encoding::Utf16Le => u16::from_le_bytes,
        Encoding::Utf16Be => u16::from_be_bytes,
        Encoding::Utf8 => {
            return String::from_utf8(bytes).map_err(|error| {
                let at = error.utf8_error().valid_up_to();
                let place = Location::new(path, &String::from_utf8_lossy(error.as_bytes()), at..at + 3);
                Problem::input("this is not UTF-8 text").at(place).help("save the file as UTF-8")
            });
        }
    };
    let (units, odd_byte) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(units.iter().copied().map(unit)).collect();
    text.ok().filter(|_| odd_byte.is_empty()).ok_or_else(|| {
        Problem::input("this is broken UTF-16 text").at(Location::file(path)).help("save the file as UTF-8")
    })
}

/// Every file below `folder`, by its relative name, sorted. A link is listed, never entered.
pub fn list(folder: &Path) -> Result<Vec<String>, Problem> {
    let mut names = Vec::new();
    let mut pending = vec![String::new()];
    while let Some(prefix) = pending.pop() {
        let path = folder.join(&prefix);
        let mut visit = || {
            for entry in fs::read_dir(&path)? {
                let entry = entry?;
                let name = prefix.clone() + &entry.file_name().to_string_lossy();
                if !entry.file_type()?.is_dir() {
                    names.push(name);
                } else if entry.file_name() != ".git" {
                    pending.push(name + "/");
                }
            }
            Ok(())
        };
        visit().map_err(|error| unreadable(&path, &error))?;
    }
    names.sort();
    Ok(names)
}

/// The visible folders directly in `folder`, sorted; none when it does not exist.
pub fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter(|entry| {
            entry.file_type().is_ok_and(|kind| kind.is_dir()) && !entry.file_name().to_string_lossy().starts_with('.')
        })
        .map(|entry| entry.path())
        .collect();
    found.sort();
    found
}
