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
use olmship_base::yaml::{Document, Node};
pub use templates::{require_understood, template};
pub(crate) use types::with_usual_keys;

use super::fbc;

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
