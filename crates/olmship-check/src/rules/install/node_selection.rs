//! Rules about pods that run only on nodes which some clusters do not have.

use olmship_base::diagnostic::listed;
use olmship_base::yaml::Node;
use olmship_olm::bundle::Csv;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// A pod's `nodeSelector` or node affinity requires a control-plane node. A cluster with a hosted control plane,
    /// such as ROSA, EKS or GKE, has no such node, so the pod stays Pending.
    pub NEEDS_CONTROL_PLANE_NODE: Warning "install/needs-control-plane-node", "prefer those nodes with `preferredDuringSchedulingIgnoredDuringExecution`, or waive this if the operator works only there";
    /// The CSV's labels declare an architecture that the `nodeSelector` or node affinity of every Deployment rules out.
    /// The console offers the operator on such a cluster, and its pod stays Pending.
    pub ARCHITECTURE_NOT_SCHEDULED: Warning "install/architecture-not-scheduled", "allow the architecture in the pod if its images support it, and otherwise remove the CSV's label";
}

const CONTROL_PLANE_LABELS: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
const ARCHITECTURE_LABELS: [&str; 2] = ["kubernetes.io/arch", "beta.kubernetes.io/arch"];
const REQUIRED_TERMS: &str = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";

pub fn check(csv: Csv, report: &mut Findings) {
    check_control_plane(csv, report);
    check_architectures(csv, report);
}

fn check_control_plane(csv: Csv, report: &mut Findings) {
    for deployment in csv.deployments() {
        let pod = deployment.pod();
        let selected = pod.get("nodeSelector").entries().find(|(label, _)| CONTROL_PLANE_LABELS.contains(label));
        if let Some(label) = selected.map(|(_, value)| value.key()).or_else(|| label_in_affinity(pod)) {
            let message = format!("`{}` runs only on a control-plane node, which has {label}", deployment.name());
            report.add(&NEEDS_CONTROL_PLANE_NODE, label, message).cause("nodes");
        }
    }
}

/// Returns a control-plane label that the pod's node affinity requires. A node needs to match only one of the terms, so
/// every term must require such a label.
fn label_in_affinity(pod: Node<'_>) -> Option<Node<'_>> {
    let labels: Option<Vec<_>> = pod.at(REQUIRED_TERMS).items().map(label_in_term).collect();
    labels?.first().copied()
}

fn label_in_term(term: Node<'_>) -> Option<Node<'_>> {
    let expressions = term.get("matchExpressions").items();
    let required = expressions.filter(|expression| matches!(expression.get("operator").text(), "Exists" | "In"));
    required.map(|expression| expression.get("key")).find(|key| CONTROL_PLANE_LABELS.contains(&key.text()))
}

fn check_architectures(csv: Csv, report: &mut Findings) {
    let Some(first) = csv.deployments().next() else { return };
    let supported = csv.0.at("metadata.labels").entries().filter(|(_, value)| value.text() == "supported");
    let declared = supported.filter_map(|(label, _)| label.strip_prefix("operatorframework.io/arch."));
    let excluded: Vec<_> =
        declared.filter(|name| csv.deployments().all(|deployment| !runs_on(deployment.pod(), name))).collect();
    let place = first.pod().at(REQUIRED_TERMS).or(first.pod().get("nodeSelector"));
    report.require(excluded.is_empty(), &ARCHITECTURE_NOT_SCHEDULED, place, || {
        format!("the CSV's labels declare {}, where `{}` is never scheduled", listed(&excluded), first.name())
    });
}

fn runs_on(pod: Node, architecture: &str) -> bool {
    let allows = |expression: Node| {
        let is_listed = expression.get("values").texts().any(|value| value == architecture);
        match expression.get("operator").text() {
            _ if !ARCHITECTURE_LABELS.contains(&expression.get("key").text()) => true,
            "In" => is_listed,
            "NotIn" => !is_listed,
            _ => true,
        }
    };
    let terms = pod.at(REQUIRED_TERMS);
    pod.get("nodeSelector").each_set(&ARCHITECTURE_LABELS).all(|value| value.text() == architecture)
        && (terms.is_empty() || terms.items().any(|term| term.get("matchExpressions").items().all(allows)))
}
