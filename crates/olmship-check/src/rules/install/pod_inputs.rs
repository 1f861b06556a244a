//! Rules about the objects and keys that a pod needs in order to start, but that nothing creates.

use olmship_base::diagnostic::{Severity, did_you_mean};
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, CERTIFICATE_MOUNTS, Csv, Deployment, Object};
use olmship_olm::profile::{Distribution, HubProfile};

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// A pod needs a Secret, ConfigMap, PersistentVolumeClaim, ResourceClaim, PriorityClass or RuntimeClass that neither
    /// the bundle nor OLM creates. Unless users create it first, the pod never starts and the install times out.
    pub POD_NEEDS_ABSENT_OBJECT: Warning "install/pod-needs-absent-object", "add the object to the bundle, mark the reference `optional: true` if the operator works without it, or waive this if your docs tell users to create it";
    /// A pod needs a key that is missing from a Secret or ConfigMap in the bundle, so the pod never starts. This is
    /// only a warning if that object is empty, because users may be expected to fill it.
    pub POD_NEEDS_ABSENT_KEY: Error "install/pod-needs-absent-key", "add the key, or mark the reference `optional: true` if the operator works without it";
}

/// The Service annotations that make OpenShift create a Secret with a serving certificate.
const SERVING_SECRET: [&str; 2] =
    ["service.beta.openshift.io/serving-cert-secret-name", "service.alpha.openshift.io/serving-cert-secret-name"];

/// The labels and annotations that make a cluster controller add keys to a ConfigMap or Secret.
const FILLED: [&str; 5] = [
    "config.openshift.io/inject-trusted-cabundle",
    "kubernetes.io/service-account.name",
    "service.alpha.openshift.io/inject-cabundle",
    "service.beta.openshift.io/inject-cabundle",
    "cert-manager.io/allow-direct-injection",
];

/// A pod's mandatory reference to an object, with the keys that the pod reads from it.
struct Need<'a> {
    kind: &'static str,
    name: Node<'a>,
    keys: Vec<Node<'a>>,
}

pub fn check(bundle: &Bundle, csv: Csv, hub: &HubProfile, report: &mut Findings) {
    for deployment in csv.deployments() {
        for Need { kind, name, keys } in needs(csv, deployment).into_iter().filter(|need| !need.name.is_empty()) {
            if is_provided(bundle, csv, hub, kind, name.text()) {
                continue;
            }
            if let Some(object) = bundle.object(kind, name.text()) {
                check_keys(object, &keys, report);
            } else {
                let message =
                    format!("no pod of `{}` starts without the {kind} {name}, which nothing makes", deployment.name());
                let finding =
                    report.add(&POD_NEEDS_ABSENT_OBJECT, name, message).cause(format!("{kind}/{}", name.text()));
                if kind == "Secret" && name.text().ends_with("server-cert") {
                    finding.help("OLM creates and mounts the certificate for the CSV's webhooks; remove cert-manager's volume and its mount");
                }
            }
        }
    }
}

fn needs<'a>(csv: Csv<'a>, deployment: Deployment<'a>) -> Vec<Need<'a>> {
    let mut needs = Vec::new();
    let mut need = |kind, holder: Node<'a>, name: &str| {
        let keys = holder.get("items").items().chain([holder]).map(|item| item.get("key")).filter(|key| key.is_set());
        if !holder.get("optional").is_true() {
            needs.push(Need { kind, name: holder.get(name), keys: keys.collect() });
        }
    };
    need("PriorityClass", deployment.pod(), "priorityClassName");
    need("RuntimeClass", deployment.pod(), "runtimeClassName");
    for claim in deployment.pod().get("resourceClaims").items() {
        need("ResourceClaim", claim, "resourceClaimName");
        need("ResourceClaimTemplate", claim, "resourceClaimTemplateName");
    }
    for container in deployment.containers() {
        for source in container.get("env").items().map(|variable| variable.get("valueFrom")) {
            need("Secret", source.get("secretKeyRef"), "name");
            need("ConfigMap", source.get("configMapKeyRef"), "name");
        }
        for source in container.get("envFrom").items() {
            need("Secret", source.get("secretRef"), "name");
            need("ConfigMap", source.get("configMapRef"), "name");
        }
    }
    for volume in deployment.pod().get("volumes").items() {
        need("PersistentVolumeClaim", volume.get("persistentVolumeClaim"), "claimName");
        if !is_mounted(csv, deployment, volume.get("name").text()) {
            continue;
        }
        need("Secret", volume.get("secret"), "secretName");
        need("ConfigMap", volume.get("configMap"), "name");
        for source in volume.at("projected.sources").items() {
            need("Secret", source.get("secret"), "name");
            need("ConfigMap", source.get("configMap"), "name");
        }
    }
    needs
}

/// Whether a container still mounts the volume after OLM has replaced the mounts that conflict with its webhook
/// certificate. The kubelet ignores a volume that nothing mounts.
fn is_mounted(csv: Csv, deployment: Deployment, volume: &str) -> bool {
    let olms = if csv.gets_certificate(deployment) { &CERTIFICATE_MOUNTS[..] } else { &[] };
    let mut mounts = deployment.containers().flat_map(|container| container.get("volumeMounts").items());
    let is_kept =
        |mount: Node| olms.iter().all(|own| own.volume != volume && own.path != mount.get("mountPath").text());
    mounts.any(|mount| mount.get("name").text() == volume && is_kept(mount))
}

/// Whether the cluster or OLM creates this object.
fn is_provided(bundle: &Bundle, csv: Csv, hub: &HubProfile, kind: &str, name: &str) -> bool {
    let may_be_openshift = hub.distribution != Some(Distribution::Kubernetes);
    match kind {
        "PriorityClass" => {
            matches!(name, "system-cluster-critical" | "system-node-critical")
                || (may_be_openshift && name == "openshift-user-critical")
        }
        "ConfigMap" => name == "kube-root-ca.crt" || (may_be_openshift && name == "openshift-service-ca.crt"),
        "Secret" => {
            let is_created_by_olm =
                |deployment: Deployment| csv.gets_certificate(deployment) && deployment.certificate_secret() == name;
            let mut serving =
                bundle.objects().flat_map(|object| object.0.at("metadata.annotations").each_set(&SERVING_SECRET));
            csv.deployments().any(is_created_by_olm)
                || (may_be_openshift && serving.any(|secret| secret.text() == name))
        }
        _ => false,
    }
}

fn check_keys(object: Object, keys: &[Node], report: &mut Findings) {
    let mut marks = object.0.get("metadata").each_set(&["labels", "annotations"]).flat_map(Node::keys);
    if marks.any(|mark| FILLED.contains(&mark)) {
        return;
    }
    let held = object.0.each_set(&["data", "binaryData", "stringData"]).flat_map(Node::keys);
    let severity = if held.clone().next().is_some() { Severity::Error } else { Severity::Warning };
    for key in keys.iter().filter(|key| held.clone().all(|held| held != key.text())) {
        report
            .add(&POD_NEEDS_ABSENT_KEY, *key, format!("{object} has no key {key}, and no pod starts without it"))
            .severity(severity)
            .help(did_you_mean(key.text(), held.clone()))
            .related(object.0.get("data").location(), "its keys");
    }
}
