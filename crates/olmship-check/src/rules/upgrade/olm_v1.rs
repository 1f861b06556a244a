//! Rules about upgrades that only OLM v1 blocks or handles differently.

use std::cmp::Reverse;

use olmship_base::diagnostic::Finding;
use olmship_olm::bundle::{BundleDiff, CRD_KIND, Crd, CrdVersion, Csv};
use olmship_olm::hub::FACTS;

use super::BundlePair;
use crate::Findings;
use crate::kubernetes::schema::{Hazard, UnsafeChange, unsafe_changes};
use crate::rule::rules;
use crate::rules::install::v1_refusals;

rules! {
    family: Upgrade;

    /// OLM v1 compares each CRD with the one on the cluster, and rejects any change that it cannot prove safe, even if
    /// no resource is affected. That includes any change to a default, a pattern or a CEL rule, a new required field, a
    /// tighter bound, and any change inside a map's values. Without a conversion webhook, it also compares the served
    /// versions with each other. Only a cluster administrator can disable the check, with
    /// `spec.install.preflight.crdUpgradeSafety.enforcement: None`. This is only a note unless the `olm` setting
    /// includes `v1`.
    UNSAFE_CRD_CHANGE: Error "upgrade/unsafe-crd-change", "leave the schema of this API version unchanged";
    /// Early versions of OLM v1 reject more CRD changes. Up to v1.3, as in OpenShift 4.18, they reject a changed
    /// description, and v1.4 rejects a value added to an enum. This is reported only if the `olm` setting includes `v1`
    /// and the bundle targets that OpenShift version.
    REFUSED_BY_EARLY_OLM_V1: Warning "upgrade/refused-by-early-olm-v1", "tell users of that OpenShift version to update OpenShift first, or to turn `crdUpgradeSafety` off for this one upgrade";
    /// OLM v1 cannot install the version that it would upgrade to. It picks one successor and does not try another, so
    /// that release blocks every upgrade path through it. This is only a note unless the `olm` setting includes `v1`.
    TARGET_REFUSED: Error "upgrade/target-refused-by-olm-v1", "fix the release, or publish a later one whose `skipRange` covers the blocked versions";
    /// A CRD was removed from the bundle. On an upgrade, OLM v1 deletes the CRD, and with it all of its resources. This
    /// is only a note unless the `olm` setting includes `v1`.
    CRD_DELETED: Warning "upgrade/crd-deleted-by-olm-v1", "keep the CRD until users no longer need its resources";
}

pub fn check(pair: &BundlePair, diff: &BundleDiff, csv: Csv, report: &mut Findings) {
    if let Some((node, reason)) = v1_refusals(pair.new, csv).first() {
        report.add(&TARGET_REFUSED, *node, format!("OLM v1 refuses that version, which {reason}"));
    }
    for crd in diff.removed.iter().filter(|object| object.kind() == CRD_KIND) {
        let message =
            format!("OLM v1 deletes `{}`, which is no longer in the bundle, and all its resources", crd.name());
        report
            .add(&CRD_DELETED, csv.spec().at("customresourcedefinitions.owned"), message)
            .related(crd.0.at("metadata.name").location(), "before");
    }
    let crds = diff.changed.iter().filter(|(_, new)| new.kind() == CRD_KIND).map(|(old, new)| (Crd(old.0), Crd(new.0)));
    let mut refused_earlier = None;
    for (old, new) in crds.filter(|(old, new)| !old.is_beta() && !new.is_beta()) {
        for (was, now) in old.versions().filter_map(|was| Some((was, new.version(was.name.text())?))) {
            let (tolerated, refused): (Vec<_>, _) =
                unsafe_changes(was.schema, now.schema).into_iter().partition(|change| change.hazard.is_tolerated());
            refused_earlier =
                refused_earlier.or(tolerated.into_iter().find(|change| change.hazard == Hazard::Description));
            report_refusals(&format!("in {}", new.gvk(now)), refused, report);
        }
        if !has_conversion_webhook(new, csv) {
            check_served_versions(old, new, report);
        }
    }
    let strict = FACTS.olm_v1.strict_until;
    if let Some(change) = refused_earlier.filter(|_| pair.new.openshift_range().contains(strict)) {
        let message = format!("`{}` {}, which OLM v1 refuses in OpenShift {strict}", change.field, change.what);
        report.add(&REFUSED_BY_EARLY_OLM_V1, change.new, message).related(change.old.location(), "before");
    }
}

/// Whether an OLM v1 finding is shown, as a note, to projects that do not require OLM v1.
pub fn is_reported_without_v1(finding: &Finding) -> bool {
    [UNSAFE_CRD_CHANGE.name, CRD_DELETED.name].contains(&finding.rule)
}

fn has_conversion_webhook(crd: Crd, csv: Csv) -> bool {
    crd.spec().at("conversion.strategy").text() == "Webhook"
        || csv.webhooks().any(|webhook| webhook.get("conversionCRDs").texts().any(|name| name == crd.name()))
}

/// Compares each pair of the new CRD's served versions. Like OLM v1, it ignores differences that the old CRD already
/// had between the same two versions.
fn check_served_versions(old: Crd, new: Crd, report: &mut Findings) {
    let mut served: Vec<_> = new.versions().filter(|version| version.served).collect();
    served.sort_by_key(|version| maturity(version.name.text()));
    let before = |version: &CrdVersion| old.version(version.name.text()).filter(|version| version.served);
    for (position, later) in served.iter().enumerate() {
        for earlier in &served[..position] {
            let known = before(earlier).zip(before(later)).map(|(a, b)| unsafe_changes(a.schema, b.schema));
            let mut changes = unsafe_changes(earlier.schema, later.schema);
            changes.retain(|change| {
                !change.hazard.is_tolerated() && !known.iter().flatten().any(|known| known.repeats(change))
            });
            let place = format!("between the served versions {} and {} of {}", earlier.name, later.name, new.kind());
            report_refusals(&place, changes, report);
        }
    }
}

/// Returns a sort key that orders API versions as Kubernetes does: alpha, then beta, then stable.
fn maturity(name: &str) -> (Option<(usize, u64, u64)>, Reverse<&str>) {
    let parse = || {
        let rest = name.strip_prefix('v')?;
        let staged =
            ["alpha", "beta"].iter().enumerate().find_map(|(stage, word)| Some((stage, rest.split_once(word)?)));
        let (stage, (major, minor)) = staged.unwrap_or((2, (rest, "0")));
        Some((stage, major.parse().ok()?, minor.parse().ok()?))
    };
    (parse(), Reverse(name))
}

fn report_refusals(place: &str, changes: Vec<UnsafeChange>, report: &mut Findings) {
    let mut removed: Option<&UnsafeChange> = None;
    for change in &changes {
        // Report each cause once: a removed field without its children, and a change inside a map only at the innermost
        // field.
        let is_redundant = removed.is_some_and(|removed| change.is_inside(removed))
            || (change.hazard == Hazard::InsideMap && changes.iter().any(|other| other.is_inside(change)));
        if is_redundant {
            continue;
        }
        if change.hazard == Hazard::FieldRemoved {
            removed = Some(change);
        }
        let leaf = change.field.rsplit('.').next().unwrap_or_default();
        report
            .add(
                &UNSAFE_CRD_CHANGE,
                change.new,
                format!("{place}, `{}` {}, which OLM v1 refuses", change.field, change.what),
            )
            .related(change.old.location(), "before")
            .cause(format!("{leaf} {}", change.what))
            .help(workaround(change.hazard));
    }
}

fn workaround(hazard: Hazard) -> &'static str {
    match hazard {
        Hazard::FieldRemoved => "keep the field, and say in its description that it is ignored",
        Hazard::Type => "keep the field, and add a second field with the new type",
        Hazard::Default => "keep the schema's `default` as it was, and have the operator apply the new one",
        Hazard::Required => "leave the field optional, and have the operator report a missing value in the status",
        Hazard::Narrowed => "keep the wider schema, and reject the values in a webhook or in the operator",
        Hazard::InsideMap => {
            "leave the schema of the map's values unchanged, including descriptions; add a field next to the map instead"
        }
        Hazard::Frozen | Hazard::Description | Hazard::EnumWidened => {
            "leave this part of the schema unchanged, because OLM v1 rejects even a looser one; or change it in a new version of the API, with a conversion webhook"
        }
    }
}
