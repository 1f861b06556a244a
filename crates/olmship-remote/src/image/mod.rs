//! Builds container images, in process or with an external builder, and talks to registries.

mod bundle;
mod catalog;
mod chart;
mod contents;
mod cosign_version;
mod layer;
mod layout;
mod oci;
mod operator;
mod pull;
mod registry;
mod rpm;
mod signer;
mod subscribed_catalog;

pub use bundle::bundle_image;
pub use catalog::{DEFAULT_OPM_IMAGE, catalog_files, catalog_image};
pub use chart::ChartArchive;
pub use layout::{built_before, layout};
pub use oci::Image;
pub(crate) use oci::digest;
pub use operator::{OperatorImageSpec, Source};
pub use pull::pull_bundle;
pub use registry::{ABSENT_TAG, Denied, Found, Pushed, Pusher, Registries, lacking, needed_platforms};
pub use signer::Signer;
pub use subscribed_catalog::{CatalogObjects, NewerHead};
