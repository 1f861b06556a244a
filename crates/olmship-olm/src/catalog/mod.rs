//! A package's catalogs: their upgrade graphs, their templates and their rendering.
//!
//! A hub builds a package's catalog in one of two ways. `opm index add` builds an index from the edges in the
//! bundles' CSVs. A file-based catalog (FBC) is rendered from a template, once for each OpenShift version, and is
//! committed to the hub. In reading order:
//!
//! - [`fbc`] builds the objects of a file-based catalog, as opm writes them.
//! - `committed` looks things up in the catalogs that are committed to the hub.
//! - `graphs` builds a package's upgrade graphs, for both kinds of catalog.
//! - `template` reads and edits templates, and finds the channels that a new version belongs in.
//! - `known_images` finds the bundle in each image that a template lists.
//! - [`validate`] decides whether opm accepts a catalog or a template.
//! - [`render`] renders a template, and compares the result with the committed catalog.
//! - [`catalog_only`] and [`losses`] find manual edits to a committed catalog that rendering would overwrite.

pub mod catalog_only;
mod committed;
pub mod fbc;
mod graphs;
mod known_images;
pub mod losses;
pub mod render;
mod template;
pub mod validate;

pub(crate) use committed::ListedBundles;
pub use graphs::{merged, seen_by};
pub use known_images::{KnownBundleImages, Object, PulledBundles};
pub use template::{BasicEditor, ChannelSlot, Mapping, NewEntry, ParsedTemplate, SemverEditor, Template};
