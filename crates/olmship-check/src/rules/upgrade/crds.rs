//! Rules about CRDs and CRD versions that an upgrade removes.

use olmship_base::diagnostic::listed;
use olmship_olm::bundle::{BundleDiff, CRD_KIND, Crd, Csv};

use super::BundlePair;
use crate::Findings;
use crate::rule::rules;

rules! {
    family: Upgrade;

    /// A CRD drops a version that was the storage version in an earlier release, not necessarily the previous one. The
    /// cluster still lists that version in `status.storedVersions`, and OLM refuses the upgrade to avoid losing data.
    /// Waive this if the operator migrates the resources and removes the stored version itself.
    pub STORED_VERSION_DROPPED: Error "upgrade/stored-version-dropped", "keep the version in the CRD, with `served: false` and `storage: false`",
        manual_step: "migrate the resources, take the version out of the CRD's status.storedVersions, and subscribe again";
    /// A CRD stops serving a version, which breaks the manifests and clients that use that version.
    SERVED_VERSION_DROPPED: Warning "upgrade/served-version-dropped", "mark the version `deprecated` for a few releases first, and tell users";
    /// A CRD was removed from the bundle. OLM leaves the CRD and its resources on the cluster, but no controller
    /// reconciles them any more.
    CRD_DROPPED: Warning "upgrade/crd-dropped", "keep the CRD, or tell users how to remove its resources before they upgrade";
}

pub fn check_dropped(diff: &BundleDiff, csv: Csv, report: &mut Findings) {
    let is_required = |crd: &Crd| csv.required_crds().any(|entry| entry.get("name").text() == crd.name());
    let dropped = diff.removed.iter().filter(|object| object.kind() == CRD_KIND).map(|object| Crd(object.0));
    for crd in dropped.filter(|crd| !is_required(crd)) {
        report
            .add(
                &CRD_DROPPED,
                csv.spec().at("customresourcedefinitions.owned"),
                format!("`{}` is no longer in the bundle", crd.name()),
            )
            .related(crd.0.at("metadata.name").location(), "before");
    }
}

pub fn check_versions(pair: &BundlePair, old: Crd, new: Crd, report: &mut Findings) {
    for was in old.versions() {
        let name = was.name.text();
        let now = new.version(was.name.text());
        let storing = || {
            let holders = (pair.lineage)()
                .into_iter()
                .filter_map(|earlier| Some((earlier.version()?, earlier.crd(new.name())?.version(name))));
            let mut storing: Vec<_> = holders
                .filter_map(|(release, version)| Some((release, version.filter(|version| version.storage)?.name)))
                .collect();
            storing.sort_by(|a, b| a.0.cmp(&b.0));
            storing
        };
        let storing = if now.is_none() { storing() } else { Vec::new() };
        if let Some((last, stored)) = storing.last() {
            let message = format!(
                "`{}` drops version `{name}`, which is still a stored version for everyone who ever ran {}",
                new.name(),
                listed(storing.iter().map(|(release, _)| release))
            );
            report
                .add(&STORED_VERSION_DROPPED, new.spec().get("versions"), message)
                .related(stored.location(), format!("the storage version in {last}"));
        } else if was.served && now.is_none_or(|now| !now.served) {
            let place = now.map_or(new.spec().get("versions"), |now| now.name);
            report
                .add(&SERVED_VERSION_DROPPED, place, format!("`{}` no longer serves `{name}`", new.name()))
                .related(was.name.location(), "before");
        }
    }
}
