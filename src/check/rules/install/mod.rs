//! What passes validation and then fails on a cluster.

mod crd;
mod deployments;
mod examples;
mod fields;
mod images;
mod next_release;
mod objects;
mod olm;
mod placeholders;
mod validation;
mod webhooks;

pub use examples::excuse_inherited;
pub use fields::check as check_fields;
use rayon::prelude::*;

use crate::bundle::{Bundle, CRD_KIND, Crd, Object};
use crate::check::{Findings, Rule};
use crate::diagnostic::Finding;

pub static RULES: &[&[&Rule]] = &[
    fields::RULES,
    validation::RULES,
    crd::RULES,
    deployments::RULES,
    webhooks::RULES,
    images::RULES,
    objects::RULES,
    olm::RULES,
    placeholders::RULES,
    examples::RULES,
    next_release::RULES,
];

pub fn check(bundle: &Bundle, report: &mut Findings) {
    objects::check(bundle, report);
    if let Some(csv) = bundle.csv() {
        deployments::check(bundle, csv, report);
        webhooks::check(bundle, csv, report);
        images::check(csv, report);
        olm::check(bundle, csv, report);
        placeholders::check(bundle, csv, report);
        examples::check(bundle, csv, report);
    }
}

pub fn check_release(release: &crate::check::Release, report: &mut Findings) {
    objects::check_left_out(release.remarks, report);
    placeholders::check_release(release.bundle, report);
    next_release::check(release, report);
}

/// The rules that walk every node of a file, a file to a thread.
pub fn check_objects(bundle: &Bundle) -> Vec<Finding> {
    let check_one = |object: Object| {
        let mut report = Findings::default();
        fields::check(object, &mut report);
        validation::check(object, &mut report);
        if object.kind() == CRD_KIND {
            crd::check(Crd(object.0), &mut report);
        }
        report.0
    };
    bundle.objects().collect::<Vec<_>>().into_par_iter().flat_map_iter(check_one).collect()
}
