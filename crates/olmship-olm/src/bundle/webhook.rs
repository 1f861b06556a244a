//! The Service and the admission webhooks that OLM derives from a CSV's `webhookdefinitions`.

use indexmap::IndexSet;
use olmship_base::yaml::Node;
use serde_json::{Value, json};

use super::{Csv, Deployment, webhook_ports};

/// The fields that are the same in an admission webhook and in its entry of `webhookdefinitions`.
pub const WEBHOOK_FIELDS: [&str; 8] = [
    "admissionReviewVersions",
    "failurePolicy",
    "matchPolicy",
    "objectSelector",
    "reinvocationPolicy",
    "rules",
    "sideEffects",
    "timeoutSeconds",
];

/// An entry of `spec.webhookdefinitions`.
#[derive(Clone, Copy)]
pub struct Webhook<'a>(pub Node<'a>);

impl<'a> Webhook<'a> {
    pub fn name(self) -> &'a str {
        self.0.get("generateName").text()
    }

    /// Returns the kind of the object that configures an admission webhook. Returns None for a conversion webhook,
    /// which OLM writes into the CRDs instead.
    pub fn configuration_kind(self) -> Option<&'static str> {
        match self.0.get("type").text() {
            "ValidatingAdmissionWebhook" => Some("ValidatingWebhookConfiguration"),
            "MutatingAdmissionWebhook" => Some("MutatingWebhookConfiguration"),
            _ => None,
        }
    }

    /// Returns the `clientConfig` with which the API server calls the webhook.
    pub fn client_config(self, namespace: &str) -> Value {
        let name = format!("{}-service", self.0.get("deploymentName").text());
        let mut service = json!({"name": name, "namespace": namespace, "port": port(webhook_ports(self.0).0)});
        if let Some(path) = self.0.get("webhookPath").as_str() {
            service["path"] = path.into();
        }
        json!({"service": service})
    }

    /// Returns the entry for the `webhooks` of a configuration. `copy` converts each field that is taken unchanged.
    pub fn admission_entry(self, namespace: &str, copy: impl Fn(Node<'a>) -> Value) -> Value {
        let mut entry = json!({"name": self.name(), "clientConfig": self.client_config(namespace)});
        let is_mutating = self.0.get("type").text() == "MutatingAdmissionWebhook";
        for field in self.0.each_set(&WEBHOOK_FIELDS) {
            let key = field.key().text();
            if is_mutating || key != "reinvocationPolicy" {
                entry[key] = copy(field);
            }
        }
        entry
    }
}

impl<'a> Csv<'a> {
    /// Returns the `spec` of the Service for a Deployment's webhooks and API services.
    pub fn service_spec(self, deployment: Deployment<'a>) -> Value {
        let unique: IndexSet<_> = self.endpoints_of(deployment).map(webhook_ports).collect();
        let entry = |(own, target)| json!({"name": own, "port": port(own), "targetPort": port(target)});
        let ports: Vec<_> = unique.into_iter().map(entry).collect();
        json!({"selector": deployment.selector().get("matchLabels").to_json(), "ports": ports})
    }
}

/// Converts a port's number or name.
fn port(text: &str) -> Value {
    text.parse::<i64>().map_or_else(|_| text.into(), Value::from)
}
