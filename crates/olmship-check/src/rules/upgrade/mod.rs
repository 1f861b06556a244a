//! Rules that compare the old and the new bundle of one upgrade.

mod conversion;
pub(super) mod crds;
pub(super) mod csv;
pub(super) mod immutable;
pub(super) mod leftovers;
mod objects;
mod olm_v1;
pub(super) mod schemas;

pub use csv::IMAGES_UNCHANGED;
pub use olm_v1::is_reported_without_v1;
use olmship_base::diagnostic::Finding;
use olmship_olm::bundle::{Bundle, BundleDiff, CRD_KIND, Crd, Object};
use olmship_olm::settings::Olm;

use crate::{Findings, Rule};

pub static RULES: &[&[&Rule]] = &[
    immutable::RULES,
    leftovers::RULES,
    crds::RULES,
    conversion::RULES,
    schemas::RULES,
    csv::RULES,
    objects::RULES,
    olm_v1::RULES,
];

/// The kinds of object that classic OLM leaves on the cluster when an upgrade removes them from the bundle.
const NEVER_DELETED: [&str; 4] = [CRD_KIND, "PriorityClass", "ClusterRoleBinding", "RoleBinding"];

/// The two bundles of one upgrade. A finding's message must not name the version of `old`, so that equal findings from
/// several old versions can be merged.
pub struct BundlePair<'a> {
    pub old: &'a Bundle,
    pub new: &'a Bundle,
    /// Returns `old`, followed by every version that a user may have run before it, nearest first.
    pub lineage: &'a dyn Fn() -> Vec<&'a Bundle>,
}

pub fn check_upgrade(pair: &BundlePair, olm: Olm) -> Vec<Finding> {
    let mut report = Findings::default();
    let diff = BundleDiff::new(pair.old, pair.new);
    // OLM v1 deletes every object that a new bundle no longer contains, so no object remains from versions before
    // `old`.
    let updated = if olm == Olm::V1 { diff.changed.clone() } else { pair.updated(&diff) };
    if let Some((old, new)) = pair.old.csv().zip(pair.new.csv()) {
        if olm == Olm::Classic {
            csv::check(pair, old, new, &mut report);
            leftovers::check(pair, old, new, &mut report);
        }
        csv::check_images(old, new, &mut report);
        immutable::check(old, new, &updated, &mut report);
        match olm {
            Olm::Classic => crds::check_dropped(&diff, new, &mut report),
            Olm::V1 => olm_v1::check(pair, &diff, new, &mut report),
        }
        objects::check_dropped(&diff, new, &mut report);
    }
    for (old, new) in updated.into_iter().filter(|(_, new)| new.kind() == CRD_KIND) {
        let old = Crd(old.0);
        let new = Crd(new.0);
        immutable::check_crd(old, new, &mut report);
        crds::check_versions(pair, old, new, &mut report);
        if olm == Olm::Classic {
            schemas::check(pair, old, new, &mut report);
            if let Some(csv) = pair.new.csv() {
                conversion::check(csv, old, new, &mut report);
            }
        }
    }
    report.0
}

impl<'a> BundlePair<'a> {
    /// Returns the objects that the upgrade changes on the cluster, each as its old and its new form. An object of a
    /// kind in [`NEVER_DELETED`] may remain from an earlier version, even if `old` does not have it.
    fn updated(&self, diff: &BundleDiff<'a>) -> Vec<(Object<'a>, Object<'a>)> {
        let mut updated = diff.changed.clone();
        for &added in diff.added.iter().filter(|added| NEVER_DELETED.contains(&added.kind())) {
            let mut earlier = (self.lineage)().into_iter().flat_map(Bundle::objects);
            updated.extend(earlier.find(|left| left.is_same_object(added)).map(|left| (left, added)));
        }
        updated.sort_by_key(|(_, new)| new.0.document().path());
        updated
    }
}
