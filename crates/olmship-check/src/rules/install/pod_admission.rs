//! The rule about pod templates that are valid in a Deployment, but not in a pod.

use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv, Deployment};

use crate::Findings;
use crate::kubernetes::api::{self, Validation};
use crate::rule::rules;

rules! {
    family: Install;

    /// The API server accepts a Deployment, but then it or the kubelet refuses each of its pods. For example, a pod may
    /// not set a `priority` other than that of its PriorityClass, or read the resources of a container that it lacks.
    pub POD_REFUSED: Error "install/pod-refused", "correct or remove the field";
}

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    for deployment in csv.deployments() {
        let mut validation = Validation::default();
        api::validate_pod_finalizers(deployment.0.at("spec.template"), &mut validation);
        validate_priority(bundle, deployment.pod(), &mut validation);
        if deployment.pod().get("runtimeClassName").is_empty() {
            validation.forbidden(deployment.pod().get("overhead"), "without a RuntimeClass");
        }
        report.refused(&POD_REFUSED, format_args!("the pods of `{}`", deployment.name()), validation);
        check_container_references(deployment, report);
    }
}

/// The admission controller derives both fields from the PriorityClass, and refuses a pod that states other values.
fn validate_priority<'a>(bundle: &Bundle, pod: Node<'a>, v: &mut Validation<'a>) {
    let name = pod.get("priorityClassName");
    let (value, policy) = match bundle.object("PriorityClass", name.text()) {
        Some(class) => (class.0.get("value").as_i64().unwrap_or_default(), class.0.get("preemptionPolicy").text()),
        None if name.text() == "system-cluster-critical" => (2_000_000_000, ""),
        None if name.text() == "system-node-critical" => (2_000_001_000, ""),
        None if name.is_empty() => (0, ""),
        None => return,
    };
    let policy = if policy.is_empty() { "PreemptLowerPriority" } else { policy };
    let priority = pod.get("priority");
    if priority.as_i64().is_some_and(|stated| stated != value) {
        v.refuse(priority, format!("`priority` comes from the PriorityClass, and must be {value}"));
    }
    let preemption = pod.get("preemptionPolicy");
    if preemption.is_set() && preemption.text() != policy {
        v.refuse(preemption, format!("`preemptionPolicy` comes from the PriorityClass, and must be {policy}"));
    }
}

fn check_container_references(deployment: Deployment, report: &mut Findings) {
    let variables = deployment.containers().flat_map(|container| container.get("env").items());
    for name in variables.map(|variable| variable.at("valueFrom.resourceFieldRef.containerName")) {
        if !name.is_empty() && deployment.containers().all(|container| container.get("name").text() != name.text()) {
            let message = format!("the kubelet cannot read the resources of {name}, which is no container of the pod");
            report.add(&POD_REFUSED, name, message);
        }
    }
}
