//! Moves admission and conversion webhooks into the CSV.

use std::collections::HashMap;

use olmship_base::diagnostic::Problem;
use olmship_base::yaml::{Node, Path};
use olmship_olm::bundle::{CRD_KIND, Deployment, Object, WEBHOOK_FIELDS};
use serde_json::{Value, json};

use super::{CsvSource, Manifest, Patterns, RenderWarning, Unplaced, duplicates, left_out, merge_list};

/// Turns webhook configurations and CRD conversion webhooks into `webhookdefinitions`. OLM creates their Services and
/// certificates.
pub(super) fn fold(
    csv: &mut Manifest,
    pending: &mut Unplaced,
    deployments: &[Object],
    source: CsvSource,
    inclusions: &Patterns,
) -> Result<Vec<RenderWarning>, Problem> {
    let mut warnings = Vec::new();
    let mut definitions: Vec<(Value, Node)> = Vec::new();
    for configuration in pending.take(|object| object.kind().ends_with("WebhookConfiguration")) {
        let kind = configuration.kind().replace("WebhookConfiguration", "AdmissionWebhook");
        for webhook in configuration.0.get("webhooks").items() {
            let name = webhook.get("name").text();
            let Some(mut definition) = define(&kind, name, webhook, pending, deployments, source) else {
                warnings.push(left_out::unserved_webhook(webhook));
                continue;
            };
            for field in WEBHOOK_FIELDS.into_iter().filter(|field| webhook.get(field).is_set()) {
                definition[field] = webhook.get(field).to_json();
            }
            for field in ["namespaceSelector", "matchConditions"] {
                if !webhook.get(field).is_empty() {
                    warnings.push(left_out::webhook_field(webhook, field));
                }
            }
            definitions.push((definition, webhook));
        }
    }
    for crd in pending.of_kind(CRD_KIND).filter(|crd| crd.0.at("spec.conversion.strategy").text() == "Webhook") {
        let webhook = crd.0.at("spec.conversion.webhook");
        let name = format!("c{}", crd.name());
        let Some(mut definition) = define("ConversionWebhook", &name, webhook, pending, deployments, source) else {
            warnings.push(left_out::unserved_webhook(webhook));
            continue;
        };
        definition["admissionReviewVersions"] = webhook.get("conversionReviewVersions").to_json();
        definition["conversionCRDs"] = json!([crd.name()]);
        definitions.push((definition, webhook));
    }
    let mut services: HashMap<&str, Vec<i64>> = HashMap::new();
    for (_, webhook) in &definitions {
        let target = webhook.at("clientConfig.service");
        services.entry(target.get("name").text()).or_default().push(port_of(target));
    }
    let replaced = pending.take(|object| object.kind() == "Service" && services.contains_key(object.name()));
    duplicates::require_unique(replaced.iter().copied())?;
    for service in replaced.into_iter().filter(|service| !inclusions.matches(*service)) {
        let is_other = |port: &Node| port.as_i64().is_some_and(|port| !services[service.name()].contains(&port));
        let other_ports = service.0.at("spec.ports").items().map(|entry| entry.get("port")).filter(is_other);
        warnings.extend(other_ports.map(|port| left_out::service_port(service, port)));
    }
    let (values, nodes): (Vec<_>, Vec<_>) = definitions.into_iter().unzip();
    let paths = merge_list(csv, &Path::of(&["spec"]), "webhookdefinitions", "generateName", values);
    for (path, node) in paths.into_iter().zip(nodes) {
        csv.origin.graft(path, node);
    }
    Ok(warnings)
}

/// The port of the Service that a webhook calls.
fn port_of(target: Node) -> i64 {
    target.get("port").as_i64().unwrap_or(443)
}

/// Returns the name of the Deployment behind a webhook's Service, and the target port if the Service lists it.
fn backend<'a>(
    target: Node,
    port: i64,
    pending: &Unplaced,
    deployments: &[Object<'a>],
) -> Option<(&'a str, Option<Value>)> {
    let service = pending.of_kind("Service").find(|service| service.name() == target.get("name").text())?.0.get("spec");
    if service.get("selector").is_empty() {
        return None;
    }
    let selects = |deployment: &&Object| {
        service
            .get("selector")
            .entries()
            .all(|(key, value)| Deployment(deployment.0).pod_labels().get(key).text() == value.text())
    };
    let entry = service.get("ports").items().find(|entry| entry.get("port").as_i64() == Some(port));
    Some((
        deployments.iter().find(selects)?.name(),
        entry.map(|entry| entry.get("targetPort").or(entry.get("port")).to_json()),
    ))
}

/// Builds an entry of `webhookdefinitions`. Returns None if no Deployment serves the webhook.
fn define(
    kind: &str,
    name: &str,
    webhook: Node,
    pending: &Unplaced,
    deployments: &[Object],
    source: CsvSource,
) -> Option<Value> {
    let target = webhook.at("clientConfig.service");
    let port = port_of(target);
    // An operator-sdk project's manifests may lack the webhook's Service, because OLM creates one named
    // `<deployment>-service`. In that case, find the Deployment from the Service's name.
    let by_name = || {
        let name = target.get("name").text().strip_suffix("-service")?;
        let deployment = deployments.iter().find(|deployment| deployment.name() == name)?;
        (source == CsvSource::Base).then_some((deployment.name(), None))
    };
    let (deployment, target_port) = backend(target, port, pending, deployments).or_else(by_name)?;
    let mut definition = json!({
        "type": kind,
        "generateName": name,
        "deploymentName": deployment,
        "containerPort": port,
        "targetPort": target_port.unwrap_or(port.into()),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    });
    if let Some(path) = target.get("path").as_str() {
        definition["webhookPath"] = path.into();
    }
    Some(definition)
}
