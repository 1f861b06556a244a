//! Rules about pod security settings that the kubelet or OpenShift rejects.

use olmship_base::diagnostic::listed;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Csv, Deployment};
use olmship_olm::grants::Grants;
use olmship_olm::profile::{Distribution, HubProfile};

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// A container has both `runAsNonRoot: true` and `runAsUser: 0`. The kubelet never starts it.
    pub NON_ROOT_AS_ROOT: Error "install/non-root-as-root", "remove `runAsUser: 0`; remove `runAsNonRoot` instead only if the container needs root";
    /// A pod has a setting that OpenShift's restricted security context constraint (SCC) forbids, such as a fixed user
    /// ID, and its ServiceAccount may not use an SCC that allows it. No pod is created until an administrator grants
    /// one.
    pub REFUSED_BY_RESTRICTED_SCC: Warning "install/refused-by-restricted-scc", "remove the setting, or grant `use` on an SCC such as `nonroot-v2` in security.openshift.io";
}

pub fn check(csv: Csv, grants: &Grants, hub: &HubProfile, report: &mut Findings) {
    for deployment in csv.deployments() {
        for container in deployment.containers() {
            let setting =
                |key| container.get("securityContext").get(key).or(deployment.pod().get("securityContext").get(key));
            let user = setting("runAsUser");
            let non_root = setting("runAsNonRoot");
            if user.as_i64() == Some(0) && non_root.is_true() {
                let message =
                    format!("container {} has `runAsNonRoot: true` and `runAsUser: 0`", container.get("name"));
                report.add(&NON_ROOT_AS_ROOT, user, message).related(non_root.location(), "forbidden here");
            }
        }
        if hub.distribution == Some(Distribution::OpenShift) {
            check_constraint(deployment, &grants.of(&[deployment]), report);
        }
    }
}

fn check_constraint(deployment: Deployment, grants: &Grants, report: &mut Findings) {
    let refused = beyond_restricted(deployment);
    let Some(first) = refused.first() else { return };
    let Some(usable) = usable_constraints(grants) else { return };
    if usable.iter().any(|constraint| refused.iter().all(|setting| allows(constraint, *setting))) {
        return;
    }
    let names: indexmap::IndexSet<_> = refused.iter().map(|setting| format!("`{}`", setting.key().text())).collect();
    let mut message =
        format!("OpenShift's restricted SCC refuses the pods of `{}` for {}", deployment.name(), listed(names));
    if !usable.is_empty() {
        message += &format!(", and so does {}", listed(usable.iter().map(|constraint| format!("`{constraint}`"))));
    }
    report.add(&REFUSED_BY_RESTRICTED_SCC, *first, message);
}

/// Returns the names of the SCCs that the ServiceAccount may use. None if it may be able to use all of them.
fn usable_constraints<'a>(grants: &Grants<'a>) -> Option<Vec<&'a str>> {
    let rules =
        grants.known.iter().filter(|grant| grant.covers("use", "security.openshift.io", "securitycontextconstraints"));
    if grants.may_have("use") || rules.clone().any(|grant| grant.names.is_empty()) {
        return None;
    }
    let bound = grants.external_roles().filter_map(|role| role.strip_prefix("system:openshift:scc:"));
    Some(rules.flat_map(|grant| grant.names.texts()).chain(bound).collect())
}

/// Whether an SCC allows a setting that `restricted-v2` forbids. An SCC that is not built into OpenShift is assumed to
/// allow everything.
fn allows(constraint: &str, setting: Node) -> bool {
    let key = setting.key().text();
    let is_identity = matches!(key, "runAsUser" | "fsGroup");
    let family = constraint.trim_end_matches("-v2").trim_end_matches("-v3");
    let is_added = match family {
        "restricted" => false,
        "nonroot" => is_identity && (key == "fsGroup" || setting.is_stated()),
        "anyuid" => is_identity,
        "hostnetwork" => matches!(key, "hostNetwork" | "hostPort"),
        "hostmount-anyuid" => is_identity || matches!(key, "hostPath" | "nfs" | "seLinuxOptions"),
        "hostaccess" => key.starts_with("host"),
        _ => true,
    };
    is_added
        || (key == "allowPrivilegeEscalation"
            && !matches!(constraint, "restricted-v2" | "restricted-v3" | "nonroot-v2" | "hostnetwork-v2"))
}

/// Returns the pod's settings that `restricted-v2` forbids. They include any fixed user or group ID, because OpenShift
/// assigns a range of IDs to each namespace.
fn beyond_restricted(deployment: Deployment<'_>) -> Vec<Node<'_>> {
    let pod = deployment.pod();
    let mut refused = Vec::new();
    for context in deployment.containers().chain([pod]).map(|holder| holder.get("securityContext")) {
        refused.extend(context.each_set(&["runAsUser", "fsGroup"]));
        refused.extend(
            context
                .each_set(&["privileged", "allowPrivilegeEscalation", "seLinuxOptions"])
                .filter(|setting| setting.is_stated()),
        );
        let added = context.at("capabilities.add");
        let profile = context.get("seccompProfile");
        if added.texts().any(|capability| capability != "NET_BIND_SERVICE") {
            refused.push(context.get("capabilities"));
        }
        if !matches!(profile.get("type").text(), "" | "RuntimeDefault") {
            refused.push(profile);
        }
    }
    refused.extend(pod.each_set(&["hostNetwork", "hostPID", "hostIPC"]).filter(|setting| setting.is_true()));
    refused.extend(pod.get("volumes").items().flat_map(|volume| volume.each_set(&["hostPath", "nfs"])));
    refused.extend(deployment.ports().map(|port| port.get("hostPort")).filter(|port| port.is_stated()));
    refused
}
