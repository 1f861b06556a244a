//! Which of the APIs that a CSV lists under `nativeAPIs` a cluster has without any add-on.

use olmship_olm::built_in::{is_kubernetes_group, is_openshift_group};
use olmship_olm::bundle::Gvk;

/// The kinds in each version of the API groups whose name has no dot. No CRD can add to these groups.
const DOTLESS: [(&str, &str, &str); 6] = [
    (
        "",
        "v1",
        "Binding ComponentStatus ConfigMap Endpoints Event Eviction LimitRange Namespace Node PersistentVolume \
         PersistentVolumeClaim Pod PodExecOptions PodPortForwardOptions PodTemplate ReplicationController \
         ResourceQuota Scale Secret Service ServiceAccount TokenRequest",
    ),
    ("apps", "v1", "ControllerRevision DaemonSet Deployment ReplicaSet Scale StatefulSet"),
    ("autoscaling", "v1", "HorizontalPodAutoscaler"),
    ("autoscaling", "v2", "HorizontalPodAutoscaler"),
    ("batch", "v1", "CronJob Job"),
    ("policy", "v1", "PodDisruptionBudget"),
];

/// Whether the API's group has no dot, and today's Kubernetes does not have the API.
pub fn is_unknown_in_dotless_group(gvk: Gvk) -> bool {
    let has_it = |(group, version, kinds): &(&str, &str, &str)| {
        (*group, *version) == (gvk.group, gvk.version) && kinds.split(' ').any(|kind| kind == gvk.kind)
    };
    !gvk.group.contains('.') && !DOTLESS.iter().any(has_it)
}

/// Whether the API group is built into Kubernetes or OpenShift.
pub fn is_part_of_cluster(group: &str) -> bool {
    const WITHOUT_LISTED_RESOURCES: [&str; 4] =
        ["authentication.k8s.io", "authorization.k8s.io", "flowcontrol.apiserver.k8s.io", "node.k8s.io"];
    is_kubernetes_group(group) || is_openshift_group(group) || WITHOUT_LISTED_RESOURCES.contains(&group)
}
