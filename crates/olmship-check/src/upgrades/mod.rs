//! The upgrade graph of a package: which upgrades fail, who can reach a release, and which edges would help.

mod catalog_change;
mod history;
mod inherited;
mod left_behind;
mod offers;
mod paths;
mod repair;
mod rescue;
mod verdict;
mod view;
mod withdrawn;

pub use catalog_change::{CatalogVerdict, Catalogs};
pub use history::History;
use paths::UpgradePaths;
pub use repair::{Repair, repairs};
pub use rescue::{Rescue, rescue};
pub use verdict::Verdict;
