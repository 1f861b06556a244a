//! The rule about CRDs that two packages of a hub both own.

use olmship_base::diagnostic::listed;
use olmship_olm::bundle::Bundle;
use olmship_olm::hub::CrdOwners;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// The newest release of another package in the hub owns the same CRD. OLM does not install both operators for the
    /// same namespaces, and in different namespaces each overwrites the other's schema. olmship detects this only if
    /// the hub is a local folder, because it fetches no other packages.
    pub CRD_OWNED_BY_ANOTHER_PACKAGE: Warning "install/crd-owned-by-another-package", "list the CRD under `required` and remove it from the bundle, or move it to an API group that you own; if it is published, users' resources stay in the old group, and OLM v1 deletes them with the CRD";
}

pub fn check(bundle: &Bundle, package: &str, owners: &CrdOwners, report: &mut Findings) {
    for (name, crd) in bundle.owned_crds() {
        let others: Vec<_> =
            owners.of(crd.name()).filter(|other| *other != package).map(|other| format!("`{other}`")).collect();
        if !others.is_empty() {
            let others = listed(others);
            report.add(&CRD_OWNED_BY_ANOTHER_PACKAGE, name, format!("{name} is owned by {others} too")).cause(others);
        }
    }
}
