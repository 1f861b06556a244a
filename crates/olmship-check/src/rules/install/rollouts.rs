//! Rules about Deployments that the API server accepts, but whose rollout does not end.

use olmship_base::diagnostic::Severity;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Csv, Deployment};

use crate::Findings;
use crate::kubernetes::api::selects;
use crate::kubernetes::rollout::{Exclusion, exclusion, replicas, starts_new_pod_first};
use crate::rule::rules;

rules! {
    family: Install;

    /// A Deployment is paused, so it starts no pod and OLM's install times out. This is only a warning for a pod that
    /// waits at a scheduling or readiness gate, which another controller may open, or that cannot become available in
    /// the five minutes after which OLM marks the CSV as Failed.
    pub ROLLOUT_HELD: Error "install/rollout-held", "remove the setting";
    /// A Deployment's pods cannot share a node, because of an anti-affinity, a host port or a spread constraint, and
    /// its strategy ends no old pod before a new one is available. On a cluster with no spare node, each upgrade stalls.
    pub ROLLOUT_NEEDS_SPARE_NODE: Warning "install/rollout-needs-spare-node", "set `strategy.rollingUpdate.maxUnavailable: 1`, so that an old pod goes first";
}

/// How long OLM lets a CSV stay in the phase Installing.
const INSTALL_TIMEOUT_SECONDS: i64 = 300;
/// The pod conditions that Kubernetes sets itself.
const POD_CONDITIONS: [&str; 4] = ["PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady"];

pub fn check(csv: Csv, report: &mut Findings) {
    for deployment in csv.deployments().filter(|deployment| replicas(*deployment) > 0) {
        let name = deployment.name();
        let paused = deployment.0.at("spec.paused");
        if paused.is_true() {
            report.add(&ROLLOUT_HELD, paused, format!("Deployment `{name}` is paused, so it starts no pod"));
        }
        check_waits(deployment, report);
        if let Some(Exclusion { node, what }) = blocks_itself(deployment) {
            let message =
                format!("{what} keeps a new pod of `{name}` away from the old ones, and no old one goes first");
            report.add(&ROLLOUT_NEEDS_SPARE_NODE, node, message);
        }
    }
}

/// Returns the setting that stalls each rollout of the Deployment on a cluster with no spare node.
pub fn blocks_itself(deployment: Deployment<'_>) -> Option<Exclusion<'_>> {
    let spread = || {
        // While there are fewer domains than `minDomains`, each domain takes at most `maxSkew` pods.
        let is_full = |constraint: &Node| {
            let selector = constraint.get("labelSelector");
            constraint.get("minDomains").as_i64() > Some(1)
                && constraint.get("maxSkew").as_i64() == Some(1)
                && constraint.get("matchLabelKeys").is_empty()
                && selector.is_set()
                && selects(selector, deployment.pod_labels())
        };
        let constraint = deployment.pod().get("topologySpreadConstraints").items().find(is_full)?;
        Some(Exclusion { node: constraint.get("minDomains"), what: "a topology spread constraint".to_owned() })
    };
    exclusion(deployment, deployment).or_else(spread).filter(|_| starts_new_pod_first(deployment))
}

fn check_waits(deployment: Deployment, report: &mut Findings) {
    let name = deployment.name();
    let pod = deployment.pod();
    let scheduling = pod.get("schedulingGates").items().map(|gate| gate.get("name"));
    let readiness = pod.get("readinessGates").items().map(|gate| gate.get("conditionType"));
    for gate in scheduling.chain(readiness.filter(|gate| !POD_CONDITIONS.contains(&gate.text()))) {
        let message = format!("the pods of `{name}` wait at the gate {gate}, which only another controller can open");
        report.add(&ROLLOUT_HELD, gate, message).severity(Severity::Warning);
    }
    let probes = deployment.containers().flat_map(|container| container.each_set(&["startupProbe", "readinessProbe"]));
    let delays = probes.map(|probe| probe.get("initialDelaySeconds")).chain([deployment.0.at("spec.minReadySeconds")]);
    for delay in delays.filter(|delay| delay.as_i64() >= Some(INSTALL_TIMEOUT_SECONDS)) {
        let message =
            format!("the pods of `{name}` wait {} seconds, and OLM waits only {INSTALL_TIMEOUT_SECONDS}", delay.text());
        report.add(&ROLLOUT_HELD, delay, message).severity(Severity::Warning).help("wait less, or use a startup probe");
    }
}
