//! Rules about upgrades that change a field which Kubernetes treats as immutable.

use olmship_base::yaml::Node;
use olmship_olm::bundle::{Crd, Csv, Object};

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Upgrade;

    /// A Deployment keeps its name but changes its selector, which is immutable. The new CSV alternates between Pending
    /// and Failed until someone deletes the Deployment.
    pub SELECTOR_CHANGED: Error "upgrade/selector-changed", "keep the old selector, or give the Deployment a new name",
        manual_step: "delete the Subscription and the CSV, which removes the old Deployment, and subscribe again; or rename the Deployment in the next release, and plan again";
    /// An object keeps its name but changes an immutable field, so the InstallPlan fails. Such fields are a CRD's scope
    /// or kind, a binding's `roleRef`, a Secret's type, the data of an immutable ConfigMap or Secret, a Service's
    /// cluster IP, and a PriorityClass's value.
    pub IMMUTABLE_FIELD_CHANGED: Error "upgrade/immutable-field-changed", "keep the old value, or give the object a new name; a renamed CRD, Secret or ConfigMap does not get the old one's data";
}

pub fn check(old: Csv, new: Csv, updated: &[(Object, Object)], report: &mut Findings) {
    for (before, after) in new
        .deployments()
        .filter_map(|after| Some((old.deployments().find(|before| before.name() == after.name())?, after)))
    {
        let parts =
            ["matchLabels", "matchExpressions"].map(|key| (before.selector().get(key), after.selector().get(key)));
        if let Some((was, now)) = parts.into_iter().find(|(was, now)| !is_same(*was, *now, "")) {
            let message =
                format!("Deployment `{}` changes its selector, which cannot change, from {was} to {now}", after.name());
            report.add(&SELECTOR_CHANGED, now, message).related(was.location(), "before");
        }
    }
    for &(before, after) in updated {
        for (path, default) in fixed_fields(before, after) {
            compare(before, after, path, default, report);
        }
    }
}

pub fn check_crd(old: Crd, new: Crd, report: &mut Findings) {
    compare(Object(old.0), Object(new.0), "spec.scope", "Namespaced", report);
    compare(Object(old.0), Object(new.0), "spec.names.kind", "", report);
}

/// Returns the paths of the object's immutable fields, each with its default value.
fn fixed_fields(before: Object, after: Object) -> Vec<(&'static str, &'static str)> {
    let mut frozen = Vec::new();
    if before.0.get("immutable").is_true() {
        frozen = vec![("immutable", "false"), ("data", ""), ("binaryData", ""), ("stringData", "")];
    }
    let set_in = |object: Object, path: &&str| !object.0.at(path).is_empty();
    match after.kind() {
        "RoleBinding" | "ClusterRoleBinding" => vec![("roleRef.kind", ""), ("roleRef.name", "")],
        "ConfigMap" => frozen,
        "Secret" => [frozen, vec![("type", "Opaque")]].concat(),
        "PriorityClass" => vec![("value", "0"), ("preemptionPolicy", "PreemptLowerPriority")],
        // An update that omits one of these fields keeps the Service's current value, so only fields that are set can
        // conflict.
        "Service" if [before, after].iter().all(|service| service.0.at("spec.type").text() != "ExternalName") => {
            let when_restated =
                ["spec.healthCheckNodePort", "spec.loadBalancerClass"].into_iter().filter(|path| set_in(before, path));
            // Only a Service of type ClusterIP can stay headless.
            let needs_address = matches!(after.0.at("spec.type").text(), "NodePort" | "LoadBalancer")
                && before.0.at("spec.clusterIP").text() == "None";
            let is_compared = |path: &&str| set_in(after, path) || (needs_address && *path == "spec.clusterIP");
            when_restated.chain(["spec.clusterIP"]).filter(is_compared).map(|path| (path, "")).collect()
        }
        _ => Vec::new(),
    }
}

fn is_same(was: Node, now: Node, default: &str) -> bool {
    let is_default = |node: Node| node.is_empty() || (!default.is_empty() && node.text() == default);
    was.same_as(now) || (is_default(was) && is_default(now))
}

fn compare(before: Object, after: Object, path: &str, default: &str, report: &mut Findings) {
    let was = before.0.at(path);
    let now = after.0.at(path);
    if !is_same(was, now, default) {
        let may_be_secret = matches!(path, "data" | "binaryData" | "stringData");
        let change = if may_be_secret {
            "although it is immutable".to_owned()
        } else {
            format!("which is immutable, from {was} to {now}")
        };
        report
            .add(&IMMUTABLE_FIELD_CHANGED, now, format!("{after} changes `{path}`, {change}"))
            .related(was.location(), "before");
    }
}
