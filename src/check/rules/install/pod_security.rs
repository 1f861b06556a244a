use super::grants::Grants;
use crate::bundle::{Csv, Deployment};
use crate::check::Findings;
use crate::check::rule::rules;
use crate::diagnostic::listed;
use crate::profile::{HubProfile, Platform};
use crate::yaml::Node;

rules! {
    /// A container must not run as root, and is told to run as user 0. The kubelet never starts it.
    NON_ROOT_AS_ROOT: Error "install/non-root-as-root", "remove `runAsUser`, or drop `runAsNonRoot`";
    /// A pod asks for what OpenShift's restricted security context constraint refuses, such as a fixed
    /// user, and its account may use no other constraint. No pod is created, unless an administrator steps in.
    REFUSED_BY_RESTRICTED_SCC: Warning "install/refused-by-restricted-scc", "remove the setting, or grant `use` on a constraint such as `nonroot-v2` in security.openshift.io";
}

pub fn check(csv: Csv, grants: &Grants, hub: &HubProfile, report: &mut Findings) {
    for deployment in csv.deployments() {
        for container in deployment.containers() {
            let setting =
                |key| container.get("securityContext").get(key).or(deployment.pod().get("securityContext").get(key));
            let (user, non_root) = (setting("runAsUser"), setting("runAsNonRoot"));
            if user.as_i64() == Some(0) && non_root.is_true() {
                let message =
                    format!("container {} has `runAsNonRoot: true` and `runAsUser: 0`", container.get("name"));
                report.add(&NON_ROOT_AS_ROOT, user, message).related(non_root.location(), "forbidden here");
            }
        }
        if hub.platform == Some(Platform::OpenShift) {
            check_constraint(deployment, &grants.of(&[deployment]), report);
        }
    }
}

fn check_constraint(deployment: Deployment, grants: &Grants, report: &mut Findings) {
    let has_another = grants.allow("use", "security.openshift.io", "securitycontextconstraints")
        || grants.is_bound_to(|role| role.starts_with("system:openshift:scc:"));
    let refused = beyond_restricted(deployment);
    if let Some(first) = refused.first().filter(|_| !has_another) {
        let names: indexmap::IndexSet<_> =
            refused.iter().map(|setting| format!("`{}`", setting.key().text())).collect();
        let message =
            format!("OpenShift's restricted SCC refuses the pods of `{}` for {}", deployment.name(), listed(names));
        report.add(&REFUSED_BY_RESTRICTED_SCC, *first, message);
    }
}

/// The settings that `restricted-v2` does not allow. It gives each namespace user IDs of its own.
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
        let (added, profile) = (context.at("capabilities.add"), context.get("seccompProfile"));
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
