use serde_json::{Value, json};

use super::{Manifest, Pending, install_spec, merge_list};
use crate::bundle::Object;
use crate::config::Config;
use crate::reference::Reference;
use crate::yaml::Path;

/// The Secrets that cert-manager would have filled. OLM mounts its own certificate instead.
pub(super) fn certificate_secrets<'a>(pending: &Pending<'a>) -> Vec<&'a str> {
    pending.of_kind("Certificate").map(|certificate| certificate.0.at("spec.secretName").text()).collect()
}

pub(super) fn fold(csv: &mut Manifest, deployments: &[Object], certificates: &[&str], config: &Config) {
    let entry = |deployment: &Object| {
        let mut spec = deployment.0.get("spec").to_json();
        spec.pointer_mut("/template/metadata")
            .and_then(Value::as_object_mut)
            .map(|metadata| metadata.shift_remove("namespace"));
        if let Some(pod) = spec.pointer_mut("/template/spec") {
            adapt_pod(pod, certificates, config);
        }
        let labels = deployment.0.at("metadata.labels");
        if labels.is_empty() {
            json!({"name": deployment.name(), "spec": spec})
        } else {
            json!({"name": deployment.name(), "label": labels.to_json(), "spec": spec})
        }
    };
    for (path, deployment) in
        merge_list(csv, &install_spec(), "deployments", "name", deployments.iter().map(entry).collect())
            .into_iter()
            .zip(deployments)
    {
        csv.origin.graft(path.clone().key("label"), deployment.0.at("metadata.labels"));
        csv.origin.graft(path.clone().key("name"), deployment.0.at("metadata.name"));
        csv.origin.graft(path, deployment.0);
    }
    if !deployments.is_empty() {
        csv.set(&Path::of(&["spec", "install"]), "strategy", "deployment".into());
    }
}

fn list_mut<'a>(value: &'a mut Value, key: &str) -> Option<&'a mut Vec<Value>> {
    value.get_mut(key)?.as_array_mut()
}

fn adapt_pod(pod: &mut Value, certificates: &[&str], config: &Config) {
    let is_certificate = |volume: &mut Value| {
        volume["secret"]["secretName"].as_str().is_some_and(|secret| certificates.contains(&secret))
    };
    let dropped: Vec<Value> =
        list_mut(pod, "volumes").map(|volumes| volumes.extract_if(.., is_certificate).collect()).unwrap_or_default();
    for key in ["containers", "initContainers"] {
        for container in list_mut(pod, key).into_iter().flatten() {
            list_mut(container, "volumeMounts")
                .into_iter()
                .for_each(|mounts| mounts.retain(|mount| dropped.iter().all(|volume| volume["name"] != mount["name"])));
            container.get_mut("image").into_iter().for_each(|image| point_at_release(image, config));
            list_mut(container, "env").into_iter().flatten().for_each(|variable| adapt_variable(variable, config));
        }
    }
}

fn adapt_variable(variable: &mut Value, config: &Config) {
    if variable["name"] == "WATCH_NAMESPACE" {
        // OLM tells an operator its namespaces through this annotation.
        *variable = json!({"name": "WATCH_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.annotations['olm.targetNamespaces']"}}});
    } else if let Some(value) = variable
        .get_mut("value")
        .filter(|value| value.as_str().is_some_and(|text| text.contains('/') && text.contains([':', '@'])))
    {
        point_at_release(value, config);
    }
}

/// Manifests name the operator's image with a placeholder or an old tag.
fn point_at_release(image: &mut Value, config: &Config) {
    let operator = &config.images.operator;
    let Some((written, release)) = image.as_str().zip(config.operator_image()) else { return };
    let is_named = |name: &String| {
        name == written
            || name
                .parse::<Reference>()
                .ok()
                .zip(written.parse().ok())
                .is_some_and(|(name, written)| name.same_repository(&written))
    };
    if operator.name.iter().chain(&operator.placeholder).any(is_named) {
        *image = release.into();
    }
}
