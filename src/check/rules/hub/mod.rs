//! What one hub's own pipeline adds.

mod ci;
mod fields;
mod files;
mod names;
mod release_config;
mod versions;

use crate::bundle::Bundle;
use crate::check::{Findings, Rule};
use crate::config::HubKind;
use crate::hub::Package;

pub static RULES: &[&[&Rule]] =
    &[fields::RULES, names::RULES, files::RULES, versions::RULES, ci::RULES, release_config::RULES];

pub fn check_bundle(bundle: &Bundle, hub: HubKind, package: Option<&Package>, report: &mut Findings) {
    if hub == HubKind::OpenShift {
        files::check(bundle, report);
        release_config::check(bundle, package, report);
    }
    if let Some(csv) = bundle.csv() {
        fields::check(bundle, csv, hub, package, report);
        names::check(bundle, csv, hub, package, report);
        versions::check(bundle, csv, hub, package, report);
    }
}

pub fn check_package(package: &Package, report: &mut Findings) {
    package.kind.into_iter().for_each(|hub| ci::check(package, hub, report));
}
