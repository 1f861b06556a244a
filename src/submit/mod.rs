//! One pull request per hub: the fork, the branch, the text, and where it stands.

mod branch;
mod forge;
mod fork;
mod identity;
mod open;
mod pulls;
mod status;
mod text;
mod token;

pub use forge::Address;
pub use identity::Identity;
pub use open::{Submission, Submitted, Submitter};
pub use status::{Status, status};
pub use text::{PullRequestInputs, PullRequestText, markdown};

use crate::version::Version;

/// The same release always uses the same branch, which is how a rerun finds its pull request.
fn branch_name(package: &str, version: &Version) -> String {
    format!("olmship/{package}-{version}")
}
