//! Rules about objects that work for the operator but can disrupt the rest of the cluster.

use std::ops::RangeInclusive;

use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv, Deployment, Object};

use crate::Findings;
use crate::kubernetes::api::selects;
use crate::rule::rules;

rules! {
    family: Install;

    /// A PodDisruptionBudget allows none of a Deployment's pods to be evicted. A node that runs such a pod cannot be
    /// drained, which blocks upgrades of the cluster.
    BLOCKS_DRAINS: Warning "install/blocks-drains", "use `maxUnavailable: 1`, or run more replicas";
    /// A PriorityClass sets `globalDefault: true`. That changes the default priority of all pods in the cluster, and
    /// the API server rejects it if the cluster already has a default.
    pub DEFAULT_PRIORITY_CLASS: Warning "install/default-priority-class", "remove `globalDefault`, and name the class in the pods that need it";
    /// A Service requests a node port outside the default range of 30000 to 32767. Only a cluster with a custom range
    /// accepts it.
    pub UNUSUAL_NODE_PORT: Warning "install/unusual-node-port", "remove the port number, so that the cluster picks a free one";
    /// A webhook with `failurePolicy: Fail` intercepts the creation of the pods that serve it. Once those pods are
    /// gone, neither their replacements nor any other pod that the webhook matches can be created.
    pub WEBHOOK_BLOCKS_OWN_PODS: Warning "install/webhook-blocks-own-pods", "exclude the operator's pods with `objectSelector`, or set `failurePolicy: Ignore` if pods may bypass the webhook while it is down";
}

const NODE_PORTS: RangeInclusive<i64> = 30000..=32767;

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    for object in bundle.objects() {
        match object.kind() {
            "PodDisruptionBudget" => check_budget(csv, object, report),
            "Service" => check_node_ports(object, report),
            "PriorityClass" if object.0.get("globalDefault").is_true() => {
                let message = format!("{object} becomes the default of every pod in the cluster");
                report.add(&DEFAULT_PRIORITY_CLASS, object.0.get("globalDefault"), message);
            }
            _ => {}
        }
    }
    for deployment in csv.deployments() {
        for webhook in csv.webhooks_of(deployment) {
            check_webhook(deployment, webhook, report);
        }
    }
}

fn check_node_ports(service: Object, report: &mut Findings) {
    let spec = service.0.get("spec");
    let ports = spec.get("ports").items().map(|port| port.get("nodePort"));
    for port in ports.chain([spec.get("healthCheckNodePort")]) {
        if port.as_i64().is_some_and(|number| number != 0 && !NODE_PORTS.contains(&number)) {
            let range = format!("{} to {}", NODE_PORTS.start(), NODE_PORTS.end());
            let message = format!("most clusters refuse {service}: its node port {port} is not from {range}");
            report.add(&UNUSUAL_NODE_PORT, port, message);
        }
    }
}

fn check_budget(csv: Csv, budget: Object, report: &mut Findings) {
    let spec = budget.0.get("spec");
    let selected = csv.deployments().filter(|deployment| selects(spec.get("selector"), deployment.pod_labels()));
    let pods: i64 = selected.map(|deployment| deployment.replicas().as_i64().unwrap_or(1).clamp(0, 1000)).sum();
    let least = spec.get("minAvailable");
    let most = spec.get("maxUnavailable");
    let keeps_all = count_of(least, pods).is_some_and(|least| least >= pods) || count_of(most, pods) == Some(0);
    if spec.get("selector").is_set() && pods > 0 && keeps_all {
        report.add(&BLOCKS_DRAINS, least.or(most), format!("{budget} lets no pod go, of the {pods} that it selects"));
    }
}

/// Converts a PodDisruptionBudget's number or percentage into a number of pods. Like Kubernetes, it rounds a percentage
/// up.
fn count_of(bound: Node, pods: i64) -> Option<i64> {
    let percent = bound.text().strip_suffix('%').and_then(|number| number.parse::<u8>().ok());
    percent.map(|percent| (i64::from(percent) * pods + 99) / 100).or(bound.as_i64())
}

fn check_webhook(deployment: Deployment, webhook: Node, report: &mut Findings) {
    let covers_new_pods = |rule: &Node| {
        let covers = |key: &str, wanted: &str| rule.get(key).texts().any(|named| named == wanted || named == "*");
        let covers_pods = covers("apiGroups", "") && covers("resources", "pods");
        let covers_replica_sets = covers("apiGroups", "apps") && covers("resources", "replicasets");
        (covers_pods || covers_replica_sets) && covers("operations", "CREATE")
    };
    if let Some(rule) = webhook.get("rules").items().find(covers_new_pods)
        && webhook.get("failurePolicy").text() != "Ignore"
        && selects(webhook.get("objectSelector"), deployment.pod_labels())
    {
        let message = format!("no pod of `{}` can be created unless one is running to admit it", deployment.name());
        report.add(&WEBHOOK_BLOCKS_OWN_PODS, rule.get("resources"), message).cause(deployment.name());
    }
}
