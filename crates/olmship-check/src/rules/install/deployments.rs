//! Rules about the validity, selectors and ServiceAccounts of the CSV's Deployments.

use std::collections::HashSet;

use olmship_olm::bundle::{Bundle, Csv, Deployment};

use crate::Findings;
use crate::kubernetes::api;
use crate::kubernetes::api::Validation;
use crate::rule::rules;

rules! {
    family: Install;

    /// The API server would reject a Deployment of the CSV, or its pod template.
    pub INVALID_DEPLOYMENT: Error "install/invalid-deployment", "correct the field";
    /// A Deployment's selector is empty, or does not match the labels of its pod template.
    pub SELECTOR_MISSES_PODS: Error "install/selector-misses-pods", "give the pod template every label that the selector requires";
    /// A Deployment runs as a ServiceAccount that neither the CSV's permissions nor a manifest creates. No pod starts,
    /// and the status of the CSV and the InstallPlan does not say why.
    pub UNDECLARED_ACCOUNT: Error "install/undeclared-account", "list the ServiceAccount under `permissions`, with an empty `rules` if it needs none";
}

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let strategy = csv.spec().at("install.strategy");
    report.require(matches!(strategy.text(), "deployment" | ""), &INVALID_DEPLOYMENT, strategy, || {
        "the only install strategy is `deployment`".to_owned()
    });
    let declared: HashSet<_> = bundle.accounts().chain(["default"]).collect();
    let mut names = HashSet::new();
    for deployment in csv.deployments() {
        let name = deployment.0.get("name");
        let mut validation = Validation::default();
        validation.refuse_if(!names.insert(name.text()), name, "another Deployment has this name");
        api::validate_deployment(csv, deployment, &mut validation);
        report.refused(&INVALID_DEPLOYMENT, format_args!("Deployment {name}"), validation);
        check_selector(deployment, report);
        report.require(declared.contains(deployment.account_name()), &UNDECLARED_ACCOUNT, deployment.account(), || {
            format!("nothing creates the service account {}", deployment.account())
        });
    }
}

fn check_selector(deployment: Deployment, report: &mut Findings) {
    let selector = deployment.selector();
    let labels = deployment.pod_labels();
    let wanted = selector.get("matchLabels");
    let expressions = selector.get("matchExpressions");
    report.require(!wanted.is_empty() || !expressions.is_empty(), &SELECTOR_MISSES_PODS, selector, || {
        format!("Deployment `{}` has no selector", deployment.name())
    });
    for (key, value) in
        wanted.entries().filter(|(key, value)| !labels.get(key).exists() || labels.get(key).text() != value.text())
    {
        report
            .add(
                &SELECTOR_MISSES_PODS,
                value,
                format!("the selector asks for `{key}` to be {value}, but on the pods it is {}", labels.get(key)),
            )
            .related(labels.get(key).location(), "the pods' labels");
    }
    for expression in expressions.items().filter(|expression| !api::satisfies(*expression, labels)) {
        report.add(&SELECTOR_MISSES_PODS, expression, "the pods' labels do not satisfy this expression");
    }
}
