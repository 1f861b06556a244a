//! Rules that a particular hub's pipeline enforces in addition to operator-sdk's validation.

mod certification;
mod ci;
mod container;
mod digests;
mod fields;
mod files;
mod names;
mod packages;
mod release_config;
mod versions;

pub use ci::{INVALID_CATALOG, INVALID_CI_FILE};
pub use container::{InspectedImage, check as check_container};
pub use names::csv_prefix;
use olmship_base::diagnostic::Location;
use olmship_olm::bundle::Bundle;
use olmship_olm::hub::{CI_FILE, Package};
use olmship_olm::profile::{HubProfile, PipelineCheck};
pub use release_config::INVALID_RELEASE_CONFIG;
pub use versions::{OLD_OPENSHIFT_RANGE, check_test_cluster};

use crate::{Findings, Rule};

pub static RULES: &[&[&Rule]] = &[
    fields::RULES,
    names::RULES,
    files::RULES,
    versions::RULES,
    ci::RULES,
    release_config::RULES,
    certification::RULES,
    digests::RULES,
    container::RULES,
    packages::RULES,
];

pub fn check_bundle(bundle: &Bundle, hub: &HubProfile, package: Option<&Package>, report: &mut Findings) {
    if hub.runs(PipelineCheck::FileLayout) {
        files::check(bundle, hub, report);
    }
    if hub.runs(PipelineCheck::Catalogs) {
        release_config::check(bundle, package, report);
    }
    if let Some(csv) = bundle.csv() {
        fields::check(bundle, csv, hub, package, report);
        names::check(bundle, csv, hub, package, report);
        versions::check(bundle, csv, hub, package, report);
        if hub.runs(PipelineCheck::Certification) {
            certification::check_bundle(bundle, csv, package, report);
        }
        check_digests(bundle, hub, report);
    }
    if package.is_none() {
        certification::note_unchecked(hub, Location::file(&bundle.folder), report);
    }
}

pub fn check_digests(bundle: &Bundle, hub: &HubProfile, report: &mut Findings) {
    if let Some(csv) = bundle.csv().filter(|_| hub.runs(PipelineCheck::Digests)) {
        digests::check(bundle, csv, report);
    }
}

pub fn check_package(package: &Package, report: &mut Findings) {
    if package.profile.runs(PipelineCheck::CiFile) {
        ci::check(package, package.profile, report);
    }
    if package.profile.runs(PipelineCheck::Certification) {
        certification::check_project(package, report);
    }
    certification::note_unchecked(package.profile, Location::file(&package.folder.join(CI_FILE)), report);
}
