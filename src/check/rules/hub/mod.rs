//! What one hub's own pipeline adds.

mod ci;
mod fields;
mod files;
mod names;
mod release_config;
mod versions;

use crate::bundle::Bundle;
use crate::check::{Findings, Rule};
use crate::hub::Package;
use crate::profile::{HubProfile, PipelineCheck};

pub static RULES: &[&[&Rule]] =
    &[fields::RULES, names::RULES, files::RULES, versions::RULES, ci::RULES, release_config::RULES];

pub fn check_bundle(bundle: &Bundle, hub: &HubProfile, package: Option<&Package>, report: &mut Findings) {
    if hub.runs(PipelineCheck::FileLayout) {
        files::check(bundle, report);
    }
    if hub.runs(PipelineCheck::Catalogs) {
        release_config::check(bundle, package, report);
    }
    if let Some(csv) = bundle.csv() {
        fields::check(bundle, csv, hub, package, report);
        names::check(bundle, csv, hub, package, report);
        versions::check(bundle, csv, hub, package, report);
    }
}

pub fn check_package(package: &Package, report: &mut Findings) {
    if package.profile.runs(PipelineCheck::CiFile) {
        ci::check(package, package.profile, report);
    }
}
