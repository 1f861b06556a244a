//! A package as a hub stores it, and changes to its files.

mod change;
mod facts;
mod gaps;
mod index_ignore;
mod owners;
mod package;
mod read;

pub use change::{FileChange, HubChange};
pub use facts::FACTS;
pub use gaps::{Gap, GapKind};
pub use index_ignore::INDEX_IGNORE;
pub use owners::CrdOwners;
pub use package::{CI_FILE, CatalogListing, PROJECT_ID, Package, TEMPLATES, WITHDRAWN, hub_root};
pub use read::HubFiles;
