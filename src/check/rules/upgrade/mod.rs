//! What stops or harms an upgrade along one edge of the graph.

mod crds;
mod csv;
mod immutable;
mod schemas;

use crate::bundle::{Bundle, CRD_KIND, Crd, Object};
use crate::check::{Findings, Rule};
use crate::diagnostic::Finding;

pub static RULES: &[&[&Rule]] = &[immutable::RULES, crds::RULES, schemas::RULES, csv::RULES];

/// One upgrade. A finding's message does not name `old`, so that it reads the same from every
/// version that it hits, and those findings can be joined.
pub struct BundlePair<'a> {
    pub old: &'a Bundle,
    pub new: &'a Bundle,
    /// `old`, then every version that a user may have come through before it, nearest first.
    pub lineage: &'a dyn Fn() -> Vec<&'a Bundle>,
}

pub fn check_upgrade(pair: &BundlePair) -> Vec<Finding> {
    let mut report = Findings::default();
    if let Some((old, new)) = pair.old.csv().zip(pair.new.csv()) {
        csv::check(pair, old, new, &mut report);
        immutable::check(pair, old, new, &mut report);
        crds::check_dropped(pair, new, &mut report);
    }
    for (old, new) in pair
        .new
        .crds()
        .filter_map(|new| Some((Crd(pair.on_cluster(Object(new.0))?.0), new)))
        .filter(|(old, new)| !old.0.is_written_like(new.0))
    {
        immutable::check_crd(old, new, &mut report);
        crds::check_versions(pair, old, new, &mut report);
        schemas::check(pair, old, new, &mut report);
    }
    report.0
}

impl<'a> BundlePair<'a> {
    /// What the cluster holds under an object's name. Most objects go with the CSV that brought them, but
    /// cluster-wide ones and bindings stay, so one that `old` lacks may be left from an earlier version.
    fn on_cluster(&self, object: Object) -> Option<Object<'a>> {
        let within = |bundle: &'a Bundle| {
            bundle.objects().find(|other| other.kind() == object.kind() && other.name() == object.name())
        };
        let is_never_deleted =
            [CRD_KIND, "PriorityClass", "ClusterRoleBinding", "RoleBinding"].contains(&object.kind());
        within(self.old).or_else(|| is_never_deleted.then(self.lineage)?.into_iter().find_map(within))
    }
}
