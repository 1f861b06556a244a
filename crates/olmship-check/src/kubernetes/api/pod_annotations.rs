//! Validates the annotations of a Deployment's pods, among which are the CSV's own.

use olmship_base::yaml::Node;
use olmship_olm::bundle::{Csv, Deployment};

use super::Validation;
use super::metadata::{MAX_ANNOTATION_BYTES, annotation_bytes, validate_annotations};
use crate::applied;

pub(super) fn validate<'a>(csv: Csv<'a>, deployment: Deployment<'a>, v: &mut Validation<'a>) {
    let own = deployment.0.at("spec.template.metadata.annotations");
    validate_annotations(own, v);
    let all = applied::pod_annotations(csv, deployment);
    let fits = |annotations: Node| annotation_bytes(annotations.entries()) <= MAX_ANNOTATION_BYTES;
    v.refuse_if(
        annotation_bytes(all.clone()) > MAX_ANNOTATION_BYTES && fits(own) && fits(csv.0.at("metadata.annotations")),
        own,
        "with the CSV's annotations, which OLM copies to the pod, the annotations are larger than 256 KiB",
    );
    for (key, value) in all {
        let first_new = v.refusals.len();
        validate_known(deployment, key, value, v);
        if csv.annotation(key).exists() {
            for refusal in &mut v.refusals[first_new..] {
                refusal.reason.insert_str(0, "OLM copies the CSV's annotations to the pod, and ");
            }
        }
    }
}

/// Validates the annotations that mean something to the API server. Most of them predate a field of the pod.
fn validate_known<'a>(deployment: Deployment<'a>, key: &str, value: Node<'a>, v: &mut Validation<'a>) {
    let text = value.text();
    let is_profile = matches!(text, "runtime/default" | "unconfined") || text.starts_with("localhost/");
    if let Some(name) = key.strip_prefix("container.apparmor.security.beta.kubernetes.io/") {
        let is_container = deployment.containers().any(|container| container.get("name").text() == name);
        v.refuse_if(!is_container, value.key(), "this annotation names no container of the pod");
        v.refuse_if(!is_profile && !value.is_empty(), value, "this is not an AppArmor profile");
    } else if key == "seccomp.security.alpha.kubernetes.io/pod"
        || key.starts_with("container.seccomp.security.alpha.kubernetes.io/")
    {
        v.refuse_if(!is_profile && text != "docker/default", value, "this is not a seccomp profile");
    } else if key == "controller.kubernetes.io/pod-deletion-cost" {
        let is_plain = !text.starts_with('+') && (text == "0" || !text.starts_with('0'));
        v.refuse_if(!is_plain || text.parse::<i32>().is_err(), value, "a deletion cost is a whole number");
    } else if key == "scheduler.alpha.kubernetes.io/tolerations" {
        let is_list = serde_json::from_str::<Option<Vec<serde_json::Map<_, _>>>>(text).is_ok();
        v.refuse_if(!is_list && !text.is_empty(), value, "this is not a JSON list of tolerations");
    } else if key == "kubernetes.io/config.mirror" {
        v.refuse_if(deployment.pod().get("nodeName").is_empty(), value.key(), "this annotation needs a `nodeName`");
    }
}
