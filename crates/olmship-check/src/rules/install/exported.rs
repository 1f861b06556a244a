//! The rule about metadata that an object got from a cluster, and that must not come back to one.

use olmship_base::diagnostic::Severity;
use olmship_base::yaml::Node;
use olmship_olm::built_in;
use olmship_olm::bundle::{Bundle, CSV_KIND, Csv, Gvk, Object};
use olmship_olm::settings::Olm;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// An object still has metadata from the cluster that it was exported from. The API server creates no object that
    /// has a `resourceVersion`. OLM ignores a CSV that looks like one of its copies, and fails on an owner that is
    /// another CSV. Kubernetes deletes an object whose owners do not exist, which is a warning unless it is the CSV.
    /// `olm.operatorNamespace` is only a warning if it names the namespace that the CSV suggests.
    pub EXPORTED_METADATA: Error "install/exported-metadata", "remove the field, and any other metadata that the cluster set, such as `uid`",
        only_on: Olm::Classic;
}

/// The kinds for which OLM looks up each owner that is a CSV, and adds no owner itself.
const UNOWNED_KINDS: [&str; 3] = ["Role", "RoleBinding", "ServiceAccount"];
/// The kinds that OLM makes the CSV an owner of, so that they outlive their other owners.
const OWNED_KINDS: [&str; 8] = [
    "ConfigMap",
    "Secret",
    "Service",
    "NetworkPolicy",
    "PodDisruptionBudget",
    "PrometheusRule",
    "ServiceMonitor",
    "VerticalPodAutoscaler",
];

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    check_copy_marks(csv, report);
    for object in bundle.objects() {
        let metadata = object.0.get("metadata");
        if has_resource_version(object) {
            let message = format!("the API server does not create {object}, because it has a `resourceVersion`");
            report.add(&EXPORTED_METADATA, metadata.get("resourceVersion"), message).cause("resourceVersion");
        }
        for owner in metadata.get("ownerReferences").items() {
            check_owner(csv, object, owner, report);
        }
    }
}

/// The API server ignores a `resourceVersion` that is zero or not a number.
pub fn has_resource_version(object: Object) -> bool {
    object.0.at("metadata.resourceVersion").text().parse::<u64>().is_ok_and(|version| version != 0)
}

fn check_copy_marks(csv: Csv, report: &mut Findings) {
    let label = csv.0.at("metadata.labels").get("olm.copiedFrom");
    let namespace = csv.annotation("olm.operatorNamespace");
    if label.exists() {
        report.add(&EXPORTED_METADATA, label.key(), "OLM never installs a CSV with the label `olm.copiedFrom`");
    } else if namespace.exists() {
        let message = format!("OLM takes the CSV for a copy, and never installs it, in any namespace but {namespace}");
        // No console reads `olm.suggested-namespace`, but it too shows that users are told to install there.
        let is_intended = csv.suggests_namespace(namespace.text())
            || csv.annotation("olm.suggested-namespace").text() == namespace.text();
        let severity = if is_intended { Severity::Warning } else { Severity::Error };
        report.add(&EXPORTED_METADATA, namespace.key(), message).severity(severity);
    }
}

fn check_owner(csv: Csv, object: Object, owner: Node, report: &mut Findings) {
    let name = owner.get("name");
    let gvk = Gvk::new(owner.get("apiVersion").text(), owner.get("kind").text());
    let is_unowned = UNOWNED_KINDS.contains(&object.kind());
    // The garbage collector leaves an object alone if it does not know the owner's API.
    let is_collected = built_in::is_kubernetes_group(gvk.group) || gvk.group == "operators.coreos.com";
    if gvk.kind == CSV_KIND && (is_unowned || OWNED_KINDS.contains(&object.kind())) {
        report.require(name.text() == csv.name(), &EXPORTED_METADATA, name, || {
            format!("OLM fails to create {object}, because it cannot find its owner, the CSV {name}")
        });
    } else if is_collected && (is_unowned || object.kind() == CSV_KIND) {
        let message = format!("Kubernetes deletes {object} at once, because its owner {name} does not exist");
        let severity = if is_unowned { Severity::Warning } else { Severity::Error };
        report.add(&EXPORTED_METADATA, name, message).severity(severity);
    }
}
