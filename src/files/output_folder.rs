//! A folder of output that other tools may write to as well.
//!
//! Its `.gitignore` names each file that olmship wrote. So git passes over these and no others, and
//! the next run knows what it may replace.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{FileSet, Transaction, list, stays_inside};
use crate::diagnostic::Problem;

const LIST_FILE: &str = ".gitignore";
const HEADER: &str = "# Written by olmship, which replaces these files and no others.";

pub struct OutputFolder {
    pub path: PathBuf,
    /// The names that olmship always uses here. One that ends in `/` or `-` is the start of many.
    pub names: &'static [&'static str],
    /// The file by which the first release, which kept no list, marked the folder as its own.
    pub old_marker: &'static str,
}

impl OutputFolder {
    /// Fails where writing would overwrite someone else's file.
    pub fn require_writable(&self) -> Result<()> {
        if let Some(link) = self.path.ancestors().take(2).find(|path| path.is_symlink()) {
            bail!(Problem::input(format!(
                "{} is a symbolic link, and olmship writes only into its own folders",
                link.display()
            )));
        }
        if let Some(file) = self.path.ancestors().find(|path| path.is_file()) {
            bail!(in_the_way(file));
        }
        let own = self.own_files()?;
        let mut fixed = self.names.iter().chain([&LIST_FILE]);
        match fixed.find(|name| !own.contains(**name) && self.path.join(name).is_file()) {
            Some(name) => bail!(in_the_way(&self.path.join(name))),
            None => Ok(()),
        }
    }

    /// Replaces olmship's files. `large` ones are given by the paths of files that never change.
    pub fn replace(&self, small: &FileSet, large: &BTreeMap<String, PathBuf>) -> Result<()> {
        Transaction::recover(&self.path)?;
        self.require_writable()?;
        let mut transaction = Transaction::begin(&self.path)?;
        let own = self.own_files()?;
        for name in
            own.iter().filter(|name| *name != LIST_FILE && !small.contains_key(*name) && !large.contains_key(*name))
        {
            transaction.delete(name)?;
        }
        let mut listed = format!("{HEADER}\n/{LIST_FILE}\n");
        for name in small.keys().chain(large.keys()) {
            listed += &format!("/{}\n", name.replace('[', "\\[").replace('*', "\\*").replace('?', "\\?"));
        }
        let small = small.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()));
        for (name, bytes) in small.chain([(LIST_FILE, listed.as_bytes())]) {
            match fs::read(self.path.join(name)) {
                Ok(existing) if existing == bytes => {}
                Ok(_) if !own.contains(name) => bail!(in_the_way(&self.path.join(name))),
                _ => transaction.write(name, bytes)?,
            }
        }
        for (name, source) in large {
            if !self.path.join(name).is_file() {
                transaction.link(name, source)?;
            }
        }
        transaction.commit()
    }

    fn own_files(&self) -> Result<BTreeSet<String>> {
        let listed = fs::read_to_string(self.path.join(LIST_FILE)).unwrap_or_default();
        let mut names = Vec::new();
        if listed.starts_with(HEADER) {
            names.extend(listed.lines().filter_map(|line| line.strip_prefix('/')).map(|name| name.replace('\\', "")));
        } else if self.path.join(self.old_marker).is_file() {
            names = list(&self.path)?;
            names.retain(|name| name == self.old_marker || self.names.iter().any(|start| name.starts_with(start)));
        }
        Ok(names.into_iter().filter(|name| stays_inside(name) && self.path.join(name).is_file()).collect())
    }
}

fn in_the_way(file: &Path) -> Problem {
    Problem::input(format!("{} was not written by olmship, so it is left alone", file.display()))
        .help("move it away, and run again")
}
