//! Predicts the objects that OLM creates for a bundle, with the fields that the bundle determines.

use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, CERTIFICATE_MOUNTS, CSV_KIND, Csv, Deployment, Object, Webhook};
use serde_json::{Value, json};

use super::api::{DEPLOYMENT, POD, SERVICE_ACCOUNT, object};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub struct PlannedObject<'a> {
    pub object: Value,
    /// The part of the bundle that the object is built from.
    pub source: Node<'a>,
    /// The path in `object` that corresponds to `source`. Empty means the whole object.
    pub copied_to: &'static str,
}

impl<'a> PlannedObject<'a> {
    fn new(object: Value, source: Node<'a>) -> Self {
        Self { object, source, copied_to: "" }
    }
}

pub fn planned_objects<'a>(bundle: &'a Bundle, namespace: &str) -> Vec<PlannedObject<'a>> {
    // Skip manifests without an API version. They cannot be sent, and the offline rules report them.
    let manifests =
        bundle.objects().filter(|manifest| manifest.kind() == CSV_KIND || !manifest.gvk().version.is_empty());
    let mut all: Vec<_> = manifests.map(|manifest| of_manifest(manifest, namespace)).collect();
    let Some(csv) = bundle.csv() else { return all };
    for (list, kind) in [("permissions", "Role"), ("clusterPermissions", "ClusterRole")] {
        for (position, entry) in csv.strategy().get(list).items().enumerate() {
            let account = entry.get("serviceAccountName");
            let rules = json!({"rules": entry.get("rules").to_json()});
            all.push(PlannedObject::new(object(SERVICE_ACCOUNT, namespace, account.text(), json!({})), account));
            all.push(PlannedObject::new(
                object((RBAC, kind), namespace, &format!("{}-{position}", csv.name()), rules),
                entry,
            ));
        }
    }
    for deployment in csv.deployments().filter(|deployment| deployment.pod().is_set()) {
        all.extend(of_deployment(bundle, csv, deployment, namespace));
        if csv.gets_certificate(deployment) {
            all.push(service(csv, deployment, namespace));
        }
    }
    all.extend(csv.webhooks().filter_map(|webhook| configuration(webhook, namespace)));
    all
}

fn of_manifest<'a>(manifest: Object<'a>, namespace: &str) -> PlannedObject<'a> {
    let mut object = manifest.0.to_json();
    json_patch::merge(
        &mut object,
        &json!({"metadata": {"namespace": namespace, "resourceVersion": null}, "status": null}),
    );
    if manifest.kind() != CSV_KIND {
        return PlannedObject::new(object, manifest.0);
    }
    // OLM serialises the CSV from Go structs, which write an empty string for these fields when they are missing.
    let fill = |list: &mut Value, keys: &[&str]| {
        for entry in list.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            for key in keys {
                entry.entry(*key).or_insert("".into());
            }
        }
    };
    json_patch::merge(
        &mut object,
        &json!({"apiVersion": "operators.coreos.com/v1alpha1", "spec": {"customresourcedefinitions": null, "apiservicedefinitions": null}}),
    );
    for (list, keys) in
        [("relatedImages", &["name", "image"][..]), ("icon", &["base64data", "mediatype"]), ("nativeAPIs", &["group"])]
    {
        if let Some(list) = object["spec"].get_mut(list) {
            fill(list, keys);
        }
    }
    PlannedObject::new(object, manifest.0)
}

/// Returns the Deployment and a pod from its template, because most admission policies check only pods.
fn of_deployment<'a>(
    bundle: &Bundle,
    csv: Csv<'a>,
    deployment: Deployment<'a>,
    namespace: &str,
) -> [PlannedObject<'a>; 2] {
    let mut spec = deployment.0.get("spec").to_json();
    if csv.gets_certificate(deployment) {
        add_certificate(&mut spec, &deployment.certificate_secret());
    }
    let mut pod = object(POD, namespace, deployment.name(), spec["template"].clone());
    // Admission fails if the pod's service account or priority class does not exist, and a dry run creates neither.
    json_patch::merge(
        &mut pod,
        &json!({"metadata": {"name": deployment.name(), "namespace": namespace}, "spec": {"serviceAccountName": "default", "serviceAccount": null}}),
    );
    if bundle.object("PriorityClass", deployment.pod().get("priorityClassName").text()).is_some() {
        json_patch::merge(
            &mut pod,
            &json!({"spec": {"priorityClassName": null, "priority": null, "preemptionPolicy": null}}),
        );
    }
    let rest = json!({"metadata": {"labels": deployment.0.get("label").to_json()}, "spec": spec});
    let template = deployment.0.at("spec.template");
    [
        PlannedObject::new(object(DEPLOYMENT, namespace, deployment.name(), rest), deployment.0),
        PlannedObject::new(pod, template),
    ]
}

fn add_certificate(deployment: &mut Value, secret: &str) {
    let Some(pod) = deployment.pointer_mut("/template/spec").filter(|pod| pod.is_object()) else { return };
    for own in &CERTIFICATE_MOUNTS {
        replace_or_add(&mut pod["volumes"], json!({"name": own.volume, "secret": {"secretName": secret}}), &["name"]);
        for container in
            pod["containers"].as_array_mut().into_iter().flatten().filter(|container| container.is_object())
        {
            let mount = json!({"name": own.volume, "mountPath": own.path});
            replace_or_add(&mut container["volumeMounts"], mount, &["name", "mountPath"]);
        }
    }
}

fn replace_or_add(list: &mut Value, item: Value, keys: &[&str]) {
    let mut items = list.as_array().cloned().unwrap_or_default();
    match items.iter_mut().find(|known| keys.iter().any(|key| known[key] == item[key])) {
        Some(known) => *known = item,
        None => items.push(item),
    }
    *list = items.into();
}

fn service<'a>(csv: Csv<'a>, deployment: Deployment<'a>, namespace: &str) -> PlannedObject<'a> {
    let spec = json!({"spec": csv.service_spec(deployment)});
    PlannedObject::new(object(("v1", "Service"), namespace, &deployment.service_name(), spec), deployment.0.get("name"))
}

/// Returns the configuration object for an admission webhook. Returns None for a conversion webhook, which OLM writes
/// into the CRDs instead.
fn configuration<'a>(definition: Node<'a>, namespace: &str) -> Option<PlannedObject<'a>> {
    let kind = ("admissionregistration.k8s.io/v1", Webhook(definition).configuration_kind()?);
    let name = Webhook(definition).name();
    let webhook = Webhook(definition).admission_entry(namespace, Node::to_json);
    let rest = json!({"metadata": {"labels": {"olm.webhook-description-generate-name": name}}, "webhooks": [webhook]});
    Some(PlannedObject {
        copied_to: "webhooks[0]",
        ..PlannedObject::new(object(kind, namespace, name, rest), definition)
    })
}
