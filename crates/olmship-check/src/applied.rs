//! What classic OLM adds to a bundle's objects, or overwrites in them, before it sends them to the API server.
//!
//! The rules validate the result, and not only what the bundle says.

use olmship_base::yaml::{Document, Node};
use olmship_olm::bundle::{Csv, Deployment, Object, webhook_ports};
use serde_json::{Value, json};

/// The environment variable that OLM sets in each container, except in init containers.
pub const CONDITION_VARIABLE: &str = "OPERATOR_CONDITION_NAME";

const OWN_LABELS: [&str; 5] =
    ["olm.managed", "olm.owner", "olm.owner.kind", "olm.owner.namespace", "olm.deployment-spec-hash"];

/// Returns the labels of a Deployment that OLM does not overwrite.
pub fn deployment_labels(deployment: Deployment<'_>) -> impl Iterator<Item = (&str, Node<'_>)> {
    deployment.0.get("label").entries().filter(|(key, _)| !OWN_LABELS.contains(key))
}

/// Returns the annotations of a Deployment's pods. OLM copies all of the CSV's annotations over those of the template.
pub fn pod_annotations<'a>(
    csv: Csv<'a>,
    deployment: Deployment<'a>,
) -> impl Iterator<Item = (&'a str, Node<'a>)> + Clone {
    let copied = csv.0.at("metadata.annotations");
    let own = deployment.0.at("spec.template.metadata.annotations").entries();
    own.filter(move |(key, _)| !copied.get(key).exists()).chain(copied.entries())
}

/// Returns the Service that results if OLM applies its Service for a Deployment's webhooks over an existing one.
///
/// OLM uses server-side apply, which keeps the ports that have another number or protocol. Only the ports' names,
/// numbers and protocols are in the result. It is None if the existing Service has text that YAML cannot hold.
pub fn merged_service(csv: Csv, deployment: Deployment, existing: Object) -> Option<Document> {
    let mut numbers: Vec<_> = csv.endpoints_of(deployment).map(|endpoint| webhook_ports(endpoint).0).collect();
    numbers.sort_unstable();
    numbers.dedup();
    let is_kept =
        |port: &Node| !numbers.contains(&port.get("port").text()) || !matches!(port.get("protocol").text(), "" | "TCP");
    let identity = |port: Node| json!({"name": port.get("name").text(), "port": port.get("port").as_i64(), "protocol": port.get("protocol").text()});
    let kept = existing.0.at("spec.ports").items().filter(is_kept).map(identity);
    let added = numbers.iter().filter_map(|name| Some(json!({"name": name, "port": name.parse::<u16>().ok()?})));
    let ports: Value = kept.chain(added).collect();
    let service = json!({"kind": "Service", "metadata": {"name": existing.name()}, "spec": {"ports": ports}});
    Document::parse("service", service.to_string()).ok()
}
