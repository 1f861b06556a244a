//! OLM's bundles, catalogs and upgrade graphs, as a hub stores them.
//!
//! `container`, `render_warning`, `server_dry_run` and `settings` are plain data that other crates produce and the
//! rules of `olmship check` read. They are defined here so that the rules do not depend on those crates.

pub mod built_in;
pub mod bundle;
pub mod catalog;
pub mod container;
pub mod diff;
pub mod follow_up;
pub mod grants;
pub mod graph;
pub mod hub;
pub mod install_manifest;
pub mod profile;
pub mod pruning;
pub mod reference;
pub mod render_warning;
pub mod server_dry_run;
pub mod settings;
pub mod version;
