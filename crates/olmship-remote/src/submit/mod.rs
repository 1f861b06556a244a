//! Submitting a change to a hub as a pull request: the fork, the branch, the description and the status. Also the
//! project's own release on its forge.

mod branch;
mod changelog;
mod commit_notes;
mod conflict;
mod escape;
mod evidence;
mod forge;
mod forge_release;
mod fork;
mod identity;
mod open;
mod pulls;
mod release_notes;
mod status;
mod text;
mod token;

pub use conflict::Purpose;
pub use escape::{markdown, with_code, without_references};
pub use evidence::{Checked, Evidence};
pub use forge::Address;
pub use forge_release::{Asset, ForgeRelease, MAX_NOTES, Published, ReleaseStage, ReleaseState, Releases};
pub use identity::Identity;
use olmship_olm::version::Version;
pub use open::{Action, Submission, Submitted, Submitter};
pub use release_notes::{find_changelog, release_notes};
pub use status::{Failure, Fault, PullRequestStatus, Restart, Stage, Status, status};
pub use text::{Release, capped, release_text};

pub fn release_branch(package: &str, version: &Version) -> String {
    format!("olmship/{package}-{version}")
}

/// Returns the branch name for a catalog change. Package names cannot contain `_`, so the package is unambiguous.
pub fn catalog_branch(package: &str, action: &str) -> String {
    format!("olmship/{package}_catalog-{action}")
}
