//! Rules that report the same problems as `operator-sdk bundle validate --select-optional suite=operatorframework`
//! v1.38.0.

pub(super) mod apis;
pub(super) mod crd;
pub(super) mod csv;
pub(super) mod layout;
mod listing;
pub(super) mod metadata;
pub(super) mod objects;
pub(super) mod removed_apis;
pub(super) mod size;

pub use csv::INVALID_CSV_NAME;
pub use layout::check as check_layout;
pub use objects::{INVALID_METADATA, UNDECODABLE_FIELD, check_decoded};
use olmship_olm::bundle::Bundle;
use olmship_olm::profile::HubProfile;
pub use size::{Sizes, check as check_size};

use crate::{Findings, Rule};

pub static RULES: &[&[&Rule]] = &[
    layout::RULES,
    metadata::RULES,
    objects::RULES,
    csv::RULES,
    listing::RULES,
    apis::RULES,
    crd::RULES,
    removed_apis::RULES,
    size::RULES,
];

pub fn check(bundle: &Bundle, hub: &HubProfile, report: &mut Findings) {
    layout::check(bundle, report);
    metadata::check(bundle, report);
    objects::check(bundle, hub, report);
    for crd in bundle.crds() {
        crd::check(crd, report);
    }
    if let Some(view) = bundle.csv() {
        csv::check(view, report);
        listing::check(view, hub, report);
        apis::check(bundle, view, report);
        removed_apis::check(bundle, view, report);
    }
}
