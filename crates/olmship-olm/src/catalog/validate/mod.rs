//! Decides whether opm accepts a catalog, or a template and what is rendered from it.
//!
//! Like opm, the validation stops at the first fault, because most faults cause others. It has three steps:
//!
//! - `stream` splits a file into objects.
//! - `types` checks that each field has the type that opm decodes it into.
//! - `model` checks how the packages, channels, bundles and deprecations refer to each other.
//!
//! `templates` adds what opm requires while it renders, and `images` is opm's syntax of an image reference.

mod images;
mod model;
mod stream;
mod templates;
mod types;

use std::fmt;

pub use model::channel;
use model::{ListedBundle, Model};
use olmship_base::diagnostic::{Location, Problem};
use olmship_base::files;
use olmship_base::yaml::{Document, Node};
pub use stream::skipped_object;
pub(crate) use stream::{BYTE_ORDER_MARK, without_ignored_text};
pub use templates::{require_understood, template};
pub(crate) use types::with_usual_keys;

use super::fbc;

/// The help for a file that seems to be in a catalog's folder by mistake.
const MOVE_STRAY_FILE: &str =
    "opm reads every file in a catalog's folder: move this file elsewhere, or list it in `.indexignore`";

/// Why opm refuses a catalog or a template.
pub struct Refusal {
    pub kind: RefusalKind,
    /// The text is the same for a template and for the catalogs that are rendered from it.
    pub reason: String,
    pub location: Location,
    /// The channel whose upgrade edges are at fault.
    pub channel: Option<String>,
    pub help: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum RefusalKind {
    MultipleHeads,
    Cycle,
    /// An entry is neither skipped nor on the head's `replaces` chain.
    OffChain,
    InvalidRange,
    /// Two bundles have the same version or the same name.
    DuplicateBundle,
    /// A semver template lists no bundle.
    NoBundles,
    Other,
}

pub type Validated<T = ()> = Result<T, Box<Refusal>>;

impl Refusal {
    fn new(location: Location, reason: impl Into<String>) -> Self {
        Self { kind: RefusalKind::Other, reason: reason.into(), location, channel: None, help: None }
    }

    fn at(node: Node, reason: impl Into<String>) -> Self {
        Self::new(node.location(), reason)
    }

    /// Replaces the refusal with the fault in a file's layout that caused it.
    pub fn caused_by(self, cause: Problem) -> Self {
        let location = cause.location.map_or(self.location, |location| *location);
        Self { help: cause.help, ..Self::new(location, cause.message) }
    }

    /// The error of a command that cannot go on. `subject` is what opm refuses, such as "this template".
    pub fn to_problem(&self, subject: &str) -> Problem {
        let problem = Problem::operator(format!("opm refuses {subject}: {self}")).at(self.location.clone());
        Problem { help: self.help.clone(), ..problem }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(channel) = &self.channel {
            write!(f, "in channel {channel}, ")?;
        }
        f.write_str(&self.reason)
    }
}

fn require(holds: bool, node: Node, reason: impl FnOnce() -> String) -> Validated {
    if holds { Ok(()) } else { Err(Refusal::at(node, reason()).into()) }
}

/// Validates the files of one catalog's folder, as `opm validate` does.
pub fn catalog<'a>(files: impl IntoIterator<Item = &'a Document>) -> Validated {
    let files: Vec<_> = files.into_iter().collect();
    let Err(mut refusal) = check_files(&files) else { return Ok(()) };
    // An object that opm does not see is the likely cause of any other fault.
    if let Some(cause) = files.iter().find_map(|file| skipped_object(file).or_else(|| stream::merged_objects(file))) {
        return Err(refusal.caused_by(cause).into());
    }
    if is_stray(&refusal.location) {
        refusal.help = Some(MOVE_STRAY_FILE.to_owned());
    }
    Err(refusal)
}

/// Whether a file is not named like YAML or JSON, and so was probably not meant to be part of a catalog.
fn is_stray(location: &Location) -> bool {
    !files::is_data_file(&files::folder_name(&location.file))
}

pub(crate) fn with_help_for_stray_file(problem: Problem) -> Problem {
    if problem.location.as_deref().is_some_and(is_stray) { problem.help(MOVE_STRAY_FILE) } else { problem }
}

fn check_files(files: &[&Document]) -> Validated {
    let mut model = Model::default();
    for file in files {
        for object in stream::objects(file)? {
            types::check_object(object)?;
            match fbc::schema(object) {
                fbc::BUNDLE => model.bundles.push(ListedBundle::of_object(object)?),
                _ => model.add(object),
            }
        }
    }
    model.check()
}
