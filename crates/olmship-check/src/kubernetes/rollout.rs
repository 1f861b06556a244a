//! How a Deployment replaces its pods, and what keeps two pods off the same node.

use olmship_base::yaml::Node;
use olmship_olm::bundle::Deployment;

use super::api::{percent, protocol, selects};

const DEFAULT_MAX_UNAVAILABLE_PERCENT: u64 = 25;

/// The setting that keeps two pods apart.
pub struct Exclusion<'a> {
    pub node: Node<'a>,
    /// The setting's name in a message.
    pub what: String,
}

pub fn replicas(deployment: Deployment) -> u64 {
    deployment.replicas().as_i64().map_or(1, |count| count.try_into().unwrap_or_default())
}

/// Whether a rollout ends no old pod before a new one is available.
pub fn starts_new_pod_first(deployment: Deployment) -> bool {
    let strategy = deployment.0.at("spec.strategy");
    let unavailable = strategy.at("rollingUpdate.maxUnavailable");
    let surge = strategy.at("rollingUpdate.maxSurge");
    let share = percent(unavailable).unwrap_or(DEFAULT_MAX_UNAVAILABLE_PERCENT);
    let keeps_all = unavailable.as_i64().map_or(replicas(deployment).saturating_mul(share) < 100, |count| count == 0);
    // If both bounds come to zero, Kubernetes lets one pod be unavailable.
    let has_surge = surge.as_i64() != Some(0) && percent(surge) != Some(0);
    strategy.get("type").text() != "Recreate" && replicas(deployment) > 0 && keeps_all && has_surge
}

/// Returns the required terms of `podAffinity` or `podAntiAffinity`.
pub fn required_terms<'a>(deployment: Deployment<'a>, kind: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    deployment.pod().get("affinity").get(kind).get("requiredDuringSchedulingIgnoredDuringExecution").items()
}

/// Whether an affinity term matches the Deployment's pods. Without a selector, a term matches no pod.
pub fn matches_pods(term: Node, deployment: Deployment) -> bool {
    let selector = term.get("labelSelector");
    let is_elsewhere = !term.get("namespaces").is_empty() && !term.get("namespaceSelector").is_set();
    selector.is_set() && !is_elsewhere && selects(selector, deployment.pod_labels())
}

/// Whether [`exclusion`] can return anything for these pods. It spares comparing each Deployment with every other.
pub fn may_exclude(pods: Deployment) -> bool {
    required_terms(pods, "podAntiAffinity").next().is_some() || host_ports(pods).next().is_some()
}

/// Returns the setting of `pods` that keeps them away from `others`, which come from another pod template.
pub fn exclusion<'a>(pods: Deployment<'a>, others: Deployment) -> Option<Exclusion<'a>> {
    let excludes_others = |term: &Node| {
        // A term that compares this label concerns only the pods of one template.
        let is_per_template = term.get("matchLabelKeys").texts().any(|key| key == "pod-template-hash");
        matches_pods(*term, others) && !is_per_template
    };
    if let Some(term) = required_terms(pods, "podAntiAffinity").find(excludes_others) {
        return Some(Exclusion { node: term.get("topologyKey"), what: "a required pod anti-affinity".to_owned() });
    }
    let (socket, node) = host_ports(pods).find(|(socket, _)| host_ports(others).any(|(other, _)| other == *socket))?;
    Some(Exclusion { node, what: format!("the host port {}", socket.1) })
}

/// Returns the protocol and number of each port that a pod takes on its node, with the field that sets the number.
fn host_ports(deployment: Deployment<'_>) -> impl Iterator<Item = ((&str, &str), Node<'_>)> {
    let key = if deployment.pod().get("hostNetwork").is_true() { "containerPort" } else { "hostPort" };
    let ports = deployment.pod().get("containers").items().flat_map(|container| container.get("ports").items());
    ports
        .filter(move |port| port.get(key).is_stated())
        .map(move |port| ((protocol(port), port.get(key).text()), port.get(key)))
}
