//! The built-in APIs of Kubernetes and OpenShift that operators commonly request permissions for.

/// Each API group, with its namespaced resources and its cluster-scoped resources.
const KUBERNETES: [(&str, &[&str], &[&str]); 16] = [
    (
        "",
        &[
            "configmaps",
            "endpoints",
            "events",
            "persistentvolumeclaims",
            "pods",
            "secrets",
            "serviceaccounts",
            "services",
        ],
        &["namespaces", "nodes", "persistentvolumes"],
    ),
    ("admissionregistration.k8s.io", &[], &["mutatingwebhookconfigurations", "validatingwebhookconfigurations"]),
    ("apiextensions.k8s.io", &[], &["customresourcedefinitions"]),
    ("apiregistration.k8s.io", &[], &["apiservices"]),
    ("apps", &["daemonsets", "deployments", "replicasets", "statefulsets"], &[]),
    ("autoscaling", &["horizontalpodautoscalers"], &[]),
    ("batch", &["cronjobs", "jobs"], &[]),
    ("certificates.k8s.io", &[], &["certificatesigningrequests"]),
    ("coordination.k8s.io", &["leases"], &[]),
    ("discovery.k8s.io", &["endpointslices"], &[]),
    ("events.k8s.io", &["events"], &[]),
    ("networking.k8s.io", &["ingresses", "networkpolicies"], &["ingressclasses"]),
    ("policy", &["poddisruptionbudgets"], &[]),
    ("rbac.authorization.k8s.io", &["rolebindings", "roles"], &["clusterrolebindings", "clusterroles"]),
    ("scheduling.k8s.io", &[], &["priorityclasses"]),
    ("storage.k8s.io", &[], &["csidrivers", "csinodes", "storageclasses", "volumeattachments"]),
];

/// The API groups that are built into OpenShift rather than added by an operator, without `.openshift.io`.
const OPENSHIFT: [&str; 11] = [
    "apps",
    "authorization",
    "build",
    "config",
    "console",
    "image",
    "oauth",
    "project",
    "route",
    "security",
    "template",
];

/// Returns the API group and plural name of each built-in Kubernetes resource.
pub fn resources<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    KUBERNETES
        .iter()
        .flat_map(|(group, namespaced, global)| namespaced.iter().chain(*global).map(|plural| (*group, *plural)))
}

pub fn is_cluster_wide(group: &str, resource: &str) -> bool {
    KUBERNETES.iter().any(|(known, _, global)| *known == group && global.contains(&resource))
        || (group == "config.openshift.io"
            && ["apiservers", "clusteroperators", "clusterversions", "infrastructures", "proxies"].contains(&resource))
}

/// Whether the API group belongs to Kubernetes. That includes any name without a dot, because a CRD's group must
/// contain one.
pub fn is_kubernetes_group(group: &str) -> bool {
    (group != "*" && !group.contains('.')) || KUBERNETES.iter().any(|(known, ..)| *known == group)
}

pub fn is_openshift_group(group: &str) -> bool {
    group.strip_suffix(".openshift.io").is_some_and(|name| OPENSHIFT.contains(&name))
}
