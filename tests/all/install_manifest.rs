//! `install.yaml`, made from a bundle. `services::install_manifest` applies it to an API server.

use std::path::Path;

use olmship_base::diagnostic::{ErrorKind, Problem};
use olmship_olm::bundle::{Bundle, Parsed};
use olmship_olm::install_manifest::{Apply, InstallManifest, Prerequisite};
use olmship_olm::settings::InstallMode;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Sandbox, repository, select, set};

pub const NAMESPACE: &str = "shop-system";
pub const CSV: &str = "manifests/csv.yaml";
pub const CRD: &str = "manifests/crd.yaml";
const POD: &str = "/spec/install/spec/deployments/0/spec/template/spec";

/// A copy of the bundle in `tests/data/plain-install`.
pub struct Shop(pub Sandbox);

impl Shop {
    pub fn new() -> Self {
        let sandbox = Sandbox::empty();
        sandbox.copy(&repository().join("tests/data/plain-install"), "");
        Self(sandbox)
    }

    /// Sets the value at a JSON pointer. With an empty pointer, it writes the whole file.
    pub fn with(self, file: &str, pointer: &str, value: Value) -> Self {
        let mut root = if pointer.is_empty() { Value::Null } else { self.0.yaml(file) };
        set(&mut root, pointer, value);
        self.0.write(file, format!("{root:#}"));
        self
    }

    pub fn own_namespace_only(self) -> Self {
        self.with(CSV, "/spec/installModes/1/supported", json!(false))
    }

    pub fn with_large_crd(self) -> Self {
        // This fits the limit only until Go escapes it.
        self.with(CRD, "/spec/versions/0/schema/openAPIV3Schema/description", json!("<".repeat(50_000)))
    }

    pub fn manifest(&self) -> InstallManifest {
        manifest_of(&self.0.path(""), NAMESPACE).unwrap()
    }
}

pub fn manifest_of(bundle: &Path, namespace: &str) -> Result<InstallManifest, Problem> {
    olmship_check::install_manifest(&Bundle::read(bundle, &Parsed::default())?, namespace)
}

pub fn objects(manifest: &InstallManifest) -> Vec<Value> {
    let documents = yaml_serde::Deserializer::from_str(&manifest.text);
    documents.map(|document| Value::deserialize(document).unwrap()).collect()
}

#[track_caller]
fn only(manifest: &InstallManifest, kind: &str) -> Value {
    let mut found: Vec<_> = objects(manifest).into_iter().filter(|object| object["kind"] == kind).collect();
    assert_eq!(found.len(), 1, "{kind} in {}", manifest.text);
    found.remove(0)
}

fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

#[test]
fn the_file_has_each_object_after_those_that_it_needs() {
    let shop = Shop::new().with("manifests/a.yaml", "", object("v1", "ConfigMap", "settings"));
    insta::assert_snapshot!(shop.manifest().text);
    assert_eq!(shop.manifest().text, shop.manifest().text);
}

#[test]
fn an_operator_for_its_own_namespace_gets_rights_and_webhooks_only_there() {
    let manifest = Shop::new().own_namespace_only().manifest();
    assert_eq!(manifest.mode, InstallMode::OwnNamespace);
    assert_eq!(select(&only(&manifest, "Role"), "rules.*.resources.*"), ["secrets"]);
    assert_eq!(select(&only(&manifest, "ClusterRole"), "rules.*.resources.*"), ["nodes"]);
    let pod = &only(&manifest, "Deployment")["spec"]["template"];
    assert_eq!(pod["metadata"]["annotations"]["olm.targetNamespaces"], NAMESPACE);
    let configuration = only(&manifest, "ValidatingWebhookConfiguration");
    assert_eq!(select(&configuration, "webhooks.*.namespaceSelector.matchExpressions.*.values.*"), [NAMESPACE]);
}

#[test]
fn the_top_of_the_file_says_what_the_cluster_needs() {
    let plain = Shop::new().with(CSV, "/spec/webhookdefinitions", Value::Null).manifest();
    assert!(plain.prerequisites.is_empty() && plain.apply == Apply::ClientSide && !plain.text.contains("cert-manager"));

    let api = |group: &str, kind: &str| json!({"group": group, "version": "v1", "kind": kind});
    let apis = [api("apps", "Deployment"), api("networking.k8s.io", "Ingress"), api("a.example", "B\nkind: C")];
    let mut service = object("v1", "Service", "metrics");
    service["metadata"]["annotations"] = json!({"service.beta.openshift.io/serving-cert-secret-name": "issued"});
    let manifest = Shop::new()
        .with("manifests/a.yaml", "", object("monitoring.coreos.com/v1", "ServiceMonitor", "metrics"))
        .with("manifests/b.yaml", "", service)
        .with(CSV, &format!("{POD}/volumes/-"), json!({"name": "metrics", "secret": {"secretName": "issued"}}))
        .with(CSV, "/spec/nativeAPIs", json!(apis))
        .with(CSV, "/spec/minKubeVersion", json!("1.29.0-0"))
        .with_large_crd()
        .manifest();
    assert_eq!((&manifest.prerequisites[0], manifest.apply), (&Prerequisite::CertManager, Apply::ServerSide));
    let header = manifest.text.split_once("---\n").unwrap().0;
    let listed: Vec<_> = header.lines().filter_map(|line| line.strip_prefix("# - ")).collect();
    let expected = [
        "cert-manager",
        "OpenShift's service CA",
        "the Prometheus operator",
        r"the API B\nkind: C (a.example/v1)",
        "Kubernetes 1.29.0 or newer",
    ];
    assert_eq!(listed, expected);
    assert!(header.lines().all(|line| line.starts_with('#')) && header.contains("apply --server-side"), "{header}");
}

#[test]
fn objects_of_the_bundle_and_generated_ones_do_not_collide() {
    let mut account = object("v1", "ServiceAccount", "manager");
    account["imagePullSecrets"] = json!([{"name": "pull"}]);
    let manifest = Shop::new()
        .with("manifests/a.yaml", "", account)
        .with("manifests/b.yaml", "", object("v1", "Service", "manager-service"))
        .manifest();
    assert_eq!(only(&manifest, "ServiceAccount")["imagePullSecrets"][0]["name"], "pull");
    assert_eq!(only(&manifest, "Service")["spec"]["ports"][0]["targetPort"], 9443);
}

#[test]
fn the_namespace_follows_the_csvs_template_for_it() {
    let labels = |name: &str| {
        let template = json!({"metadata": {"name": name, "labels": {"level": "privileged"}}}).to_string();
        let pointer = "/metadata/annotations/operatorframework.io~1suggested-namespace-template";
        only(&Shop::new().with(CSV, pointer, json!(template)).manifest(), "Namespace")["metadata"]["labels"].clone()
    };
    assert_eq!([labels(NAMESPACE), labels("other")], [json!({"level": "privileged"}), Value::Null]);
}

#[test]
fn a_long_name_still_fits_a_certificate() {
    let manifest = manifest_of(&Shop::new().0.path(""), &"a".repeat(63)).unwrap();
    assert_eq!(only(&manifest, "Certificate")["spec"]["commonName"], "manager-service");
}

#[test]
fn an_init_container_keeps_its_volume() {
    let setup = json!([{"name": "setup", "volumeMounts": [{"name": "cert", "mountPath": "/cert"}]}]);
    let manifest = Shop::new().with(CSV, &format!("{POD}/initContainers"), setup).manifest();
    let pod = &only(&manifest, "Deployment")["spec"]["template"]["spec"];
    assert_eq!(select(pod, "volumes.*.name"), ["cert", "apiservice-cert", "webhook-cert"]);
    assert_eq!(select(pod, "containers.*.volumeMounts.*.name"), ["apiservice-cert", "webhook-cert"]);
}

#[test]
fn what_cannot_work_is_refused_at_its_line() {
    let rule = json!({"apiGroups": ["operators.coreos.com"], "resources": ["operatorconditions"], "verbs": ["get"]});
    let dependencies = json!({"dependencies": [{"type": "olm.package", "value": {"packageName": "other"}}]});
    let mut binding = object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "viewer");
    binding["subjects"] = json!([{"kind": "ServiceAccount", "name": "manager", "namespace": "suggested"}]);
    let arguments = format!("{POD}/containers/0/args");
    let added = "manifests/z.yaml";
    for (file, pointer, value, reason) in [
        (CSV, "/spec/apiservicedefinitions/owned/-", json!({"name": "metrics"}), "owns an API service"),
        (CSV, "/spec/customresourcedefinitions/required/-", json!({"name": "a.b.c"}), "depends on another operator"),
        ("metadata/dependencies.yaml", "", dependencies, "depends on another operator"),
        (CSV, "/spec/install/spec/permissions/0/rules/-", rule, "uses an OperatorCondition"),
        (CSV, arguments.as_str(), json!(["--name=$(OPERATOR_CONDITION_NAME)"]), "only OLM sets the variable"),
        (CSV, "/spec/installModes", json!([{"type": "SingleNamespace", "supported": true}]), "supports neither"),
        (CSV, "/spec/webhookdefinitions/0/deploymentName", json!("gone"), "lacks the Deployment `gone`"),
        (CSV, "/spec/webhookdefinitions/1/conversionCRDs/0", json!("gone"), "lacks the CRD `gone`"),
        (CSV, "/metadata/name", json!("a\nb"), "cannot be a label's value"),
        (CRD, "/apiVersion", json!("apiextensions.k8s.io/v1beta1"), "Kubernetes 1.22.0 removed"),
        (added, "", binding, "only if the operator is installed in `suggested`"),
        (added, "", object("batch/v1", "Job", "a"), "cannot carry a Job"),
        (added, "", Shop::new().0.yaml(CRD), "a second CustomResourceDefinition"),
    ] {
        let suggestion = "/metadata/annotations/operatorframework.io~1suggested-namespace";
        let shop = Shop::new().with(CSV, suggestion, json!("suggested")).with(file, pointer, value);
        let problem = manifest_of(&shop.0.path(""), NAMESPACE).unwrap_err();
        assert!(problem.message.contains(reason) && problem.kind == ErrorKind::Operator, "{reason}: {problem}");
        let location = problem.location.unwrap();
        assert!(location.file.ends_with(file) && location.line > 1, "{reason}: {location:?}");
    }
    assert_eq!(manifest_of(&Shop::new().0.path(""), "Shop").unwrap_err().kind, ErrorKind::Input);
}

#[test]
fn no_field_of_the_wrong_type_causes_a_panic() {
    fn pointers(value: &Value, pointer: String, found: &mut Vec<String>) {
        let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
        for (step, child) in
            value.as_object().into_iter().flatten().map(|(key, child)| (key.clone(), child)).chain(items)
        {
            pointers(child, format!("{pointer}/{step}"), found);
            found.push(format!("{pointer}/{step}"));
        }
    }
    for file in [CSV, CRD] {
        let mut all = Vec::new();
        pointers(&Shop::new().0.yaml(file), String::new(), &mut all);
        for (pointer, wrong) in all.iter().flat_map(|pointer| [(pointer, json!("text")), (pointer, json!([7]))]) {
            match manifest_of(&Shop::new().with(file, pointer, wrong).0.path(""), NAMESPACE) {
                Ok(manifest) => assert_eq!(objects(&manifest)[0]["kind"], "Namespace"),
                Err(problem) => assert_ne!(problem.kind, ErrorKind::Outside, "{pointer}: {problem}"),
            }
        }
    }
}
