//! Rules about webhook definitions that the API server or OLM rejects.

use std::collections::{HashMap, HashSet};

use olmship_base::diagnostic::did_you_mean;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv, Deployment, webhook_ports};

use crate::Findings;
use crate::kubernetes::api;
use crate::kubernetes::api::{Syntax, Validation};
use crate::rule::rules;

rules! {
    family: Install;

    /// A webhook or an owned API service refers to a Deployment that is not in the CSV.
    pub WEBHOOK_WITHOUT_DEPLOYMENT: Error "install/webhook-without-deployment", "set `deploymentName` to a Deployment of the CSV";
    /// The API server or OLM would reject a webhook, or the Service that OLM creates for it and names after its
    /// Deployment. OLM rejects a webhook that intercepts all API groups, OLM's API group or webhook configurations, and
    /// one that converts a CRD which the CSV does not own.
    pub INVALID_WEBHOOK: Error "install/invalid-webhook", "correct the webhook's definition";
}

const TYPES: Syntax = Syntax::OneOf(&["ValidatingAdmissionWebhook", "MutatingAdmissionWebhook", "ConversionWebhook"]);

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let deployments = csv.deployments().map(Deployment::name);
    for name in csv.endpoints().map(|endpoint| endpoint.get("deploymentName")) {
        if deployments.clone().all(|deployment| deployment != name.text()) {
            let message = format!("`deploymentName` is {name}, which is no Deployment of the CSV");
            report.add(&WEBHOOK_WITHOUT_DEPLOYMENT, name, message).help(did_you_mean(name.text(), deployments.clone()));
        }
    }
    for deployment in csv.deployments().filter(|deployment| csv.gets_certificate(*deployment)) {
        check_service(csv, deployment, report);
    }
    let mut names = HashSet::new();
    for webhook in csv.webhooks() {
        let name = webhook.get("generateName");
        let mut validation = Validation::default();
        validation.required(webhook, "type", TYPES);
        if webhook.get("type").text() == "ConversionWebhook" {
            // A conversion webhook does not use `sideEffects`, but the CSV's schema requires the field.
            validation.refuse_if(!webhook.get("sideEffects").is_set(), webhook, "it needs `sideEffects`");
        }
        api::validate_webhook(webhook, &mut validation);
        report.refused(&INVALID_WEBHOOK, format_args!("the webhook {name}"), validation);
        report.require(names.insert(name.text()), &INVALID_WEBHOOK, name, || {
            format!("OLM refuses a second webhook with the `generateName` {name}")
        });
        check_targets(bundle, webhook, report);
    }
}

fn check_service(csv: Csv, deployment: Deployment, report: &mut Findings) {
    let service = deployment.service_name();
    let syntax = Syntax::LetteredLabel;
    if !syntax.allows_text(&service) {
        let message = format!("the API server refuses OLM's Service `{service}`: its name must be {syntax}");
        report.add(&INVALID_WEBHOOK, deployment.0.get("name"), message).help("rename the Deployment");
    }
    let mut targets = HashMap::new();
    for webhook in csv.endpoints_of(deployment) {
        let (port, target) = webhook_ports(webhook);
        let first = *targets.entry(port).or_insert(target);
        if first != target {
            let message = format!(
                "the API server refuses OLM's Service `{service}`: port {port} leads to both {first} and {target}"
            );
            report
                .add(&INVALID_WEBHOOK, webhook.get("targetPort"), message)
                .help("give webhooks that share a `containerPort` the same `targetPort`");
        }
    }
}

fn check_targets(bundle: &Bundle, webhook: Node, report: &mut Findings) {
    for rule in webhook.get("rules").items() {
        let names = |key, wanted: &[&str]| rule.get(key).items().find(|word| wanted.contains(&word.text()));
        let intercepts_webhooks = names("apiGroups", &["admissionregistration.k8s.io"])
            .and(names("resources", &["*", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]));
        if let Some(word) = names("apiGroups", &["*", "operators.coreos.com"]).or(intercepts_webhooks) {
            let message = "OLM refuses a webhook that could intercept its own objects or other webhooks";
            report.add(&INVALID_WEBHOOK, word, message);
        }
    }
    if webhook.get("type").text() != "ConversionWebhook" {
        return;
    }
    let crds = webhook.get("conversionCRDs");
    report.require(!crds.is_empty(), &INVALID_WEBHOOK, crds, || {
        "OLM refuses a conversion webhook without `conversionCRDs`".to_owned()
    });
    for crd in crds.items().filter(|crd| bundle.crd(crd.text()).is_none()) {
        report.add(&INVALID_WEBHOOK, crd, "OLM lets a webhook convert only a CRD that the CSV owns");
    }
}
