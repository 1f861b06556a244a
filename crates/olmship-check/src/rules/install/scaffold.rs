//! Rules about the default names and labels that scaffolding tools give to every operator.

use olmship_base::diagnostic::Severity;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv};

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// A selector has only labels that scaffolding tools give to every operator, such as
    /// `control-plane: controller-manager`. Operators often share a namespace, so a Service, including the one that OLM
    /// creates for a webhook, also sends traffic to other operators' pods. This is only a note for a Deployment without
    /// webhooks.
    GENERIC_SELECTOR: Warning "install/generic-selector", "add a label that is specific to your operator; also rename a Deployment, because its selector is immutable";
    /// An object has a scaffolded name without the project's prefix, such as `metrics-reader`. If another operator uses
    /// the same name, the two overwrite each other's object.
    pub GENERIC_NAME: Warning "install/generic-name", "prefix the name with the operator's name, as kustomize's `namePrefix` does";
}

const LABELS: [(&str, &str); 7] = [
    ("control-plane", "controller-manager"),
    ("app.kubernetes.io/component", "manager"),
    ("app.kubernetes.io/instance", "controller-manager"),
    ("app.kubernetes.io/managed-by", "kustomize"),
    ("app.kubernetes.io/name", "deployment"),
    ("controller-tools.k8s.io", "1.0"),
    ("app", "operator"),
];
const NAMES: [&str; 19] = [
    "controller-manager",
    "controller-manager-metrics-monitor",
    "controller-manager-metrics-service",
    "leader-election-role",
    "leader-election-rolebinding",
    "manager",
    "manager-config",
    "manager-role",
    "manager-rolebinding",
    "metrics-auth-role",
    "metrics-auth-rolebinding",
    "metrics-reader",
    "metrics-service",
    "operator",
    "prometheus-k8s",
    "proxy-role",
    "proxy-rolebinding",
    "webhook-server-cert",
    "webhook-service",
];

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let mut check_name = |kind: &str, name: Node| {
        if NAMES.contains(&name.text()) {
            report.add(&GENERIC_NAME, name, format!("other operators have a {kind} named {name} too")).cause("prefix");
        }
    };
    for deployment in csv.deployments() {
        check_name("Deployment", deployment.0.get("name"));
    }
    for object in bundle.objects() {
        check_name(object.kind(), object.0.at("metadata.name"));
    }
    for deployment in csv.deployments() {
        check_name("ServiceAccount", deployment.account());
    }

    let mut check_labels = |owner: String, labels: Node, severity: Severity| {
        if !labels.is_empty() && labels.entries().all(|(key, value)| LABELS.contains(&(key, value.text()))) {
            let message = format!("{owner} selects only by {labels}, which other operators have too");
            report.add(&GENERIC_SELECTOR, labels, message).severity(severity).cause("labels");
        }
    };
    for deployment in csv.deployments() {
        let labels = deployment.selector().get("matchLabels");
        if csv.gets_certificate(deployment) {
            check_labels(format!("OLM's Service `{}`", deployment.service_name()), labels, Severity::Warning);
        } else {
            check_labels(format!("Deployment `{}`", deployment.name()), labels, Severity::Note);
        }
    }
    for object in bundle.objects() {
        let labels = match object.kind() {
            "Service" => "spec.selector",
            "PodDisruptionBudget" | "ServiceMonitor" | "PodMonitor" => "spec.selector.matchLabels",
            "NetworkPolicy" => "spec.podSelector.matchLabels",
            _ => continue,
        };
        check_labels(object.to_string(), object.0.at(labels), Severity::Warning);
    }
}
