use std::collections::HashSet;

use crate::bundle::{Bundle, Csv};
use crate::check::Findings;
use crate::check::rule::rules;
use crate::diagnostic::did_you_mean;
use crate::yaml::Node;

rules! {
    /// A webhook or an owned API service names a Deployment that the CSV does not have.
    WEBHOOK_WITHOUT_DEPLOYMENT: Error "install/webhook-without-deployment", "set `deploymentName` to a Deployment of the CSV";
    /// OLM or the API server refuses a webhook: it lacks a required field, repeats a name, intercepts
    /// all groups, OLM's own or webhook configurations, or converts a CRD that the CSV does not own.
    INVALID_WEBHOOK: Error "install/invalid-webhook", "correct the webhook's definition";
}

const TYPES: [&str; 3] = ["ValidatingAdmissionWebhook", "MutatingAdmissionWebhook", "ConversionWebhook"];

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let deployments = csv.deployments().map(|deployment| deployment.name());
    for name in csv
        .webhooks()
        .chain(csv.spec().at("apiservicedefinitions.owned").items())
        .map(|served| served.get("deploymentName"))
    {
        if deployments.clone().all(|deployment| deployment != name.text()) {
            report
                .add(
                    &WEBHOOK_WITHOUT_DEPLOYMENT,
                    name,
                    format!("`deploymentName` is {name}, which is no Deployment of the CSV"),
                )
                .help(did_you_mean(name.text(), deployments.clone()));
        }
    }
    let mut demand =
        |holds: bool, node: Node, message: &str| report.require(holds, &INVALID_WEBHOOK, node, || message.to_owned());
    let mut names = HashSet::new();
    for webhook in csv.webhooks() {
        let (name, kind) = (webhook.get("generateName"), webhook.get("type"));
        demand(TYPES.contains(&kind.text()), kind, &format!("a webhook's type is one of {}", TYPES.join(", ")));
        demand(!name.is_empty() && names.insert(name.text()), name, "a webhook needs a `generateName` of its own");
        for field in ["admissionReviewVersions", "sideEffects"] {
            demand(webhook.get(field).is_set(), webhook.get(field), &format!("a webhook needs `{field}`"));
        }
        for rule in webhook.get("rules").items() {
            let names = |key, wanted: &[&str]| rule.get(key).items().find(|word| wanted.contains(&word.text()));
            let intercepts_webhooks = names("apiGroups", &["admissionregistration.k8s.io"])
                .and(names("resources", &["*", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]));
            if let Some(word) = names("apiGroups", &["*", "operators.coreos.com"]).or(intercepts_webhooks) {
                demand(false, word, "OLM refuses a webhook that could intercept its own objects or other webhooks");
            }
        }
        for crd in webhook.get("conversionCRDs").items() {
            demand(bundle.crd(crd.text()).is_some(), crd, "a webhook can convert only a CRD that the CSV owns");
        }
    }
}
