//! `install.yaml` on a real API server, applied with the commands that the file names.

use olmship_olm::install_manifest::{Apply, InstallManifest};
use serde_json::{Value, json};

use super::api_server::{ApiServer, CRDS};
use super::eventually;
use crate::install_manifest::{CSV, NAMESPACE, Shop};
use crate::support::Sandbox;

/// The kinds of add-ons that a manifest may contain, each with its API group and its scope.
const ADD_ON_KINDS: [(&str, &str, &str); 11] = [
    ("Issuer", "cert-manager.io", "Namespaced"),
    ("Certificate", "cert-manager.io", "Namespaced"),
    ("ServiceMonitor", "monitoring.coreos.com", "Namespaced"),
    ("PodMonitor", "monitoring.coreos.com", "Namespaced"),
    ("PrometheusRule", "monitoring.coreos.com", "Namespaced"),
    ("ConsoleYAMLSample", "console.openshift.io", "Cluster"),
    ("ConsoleQuickStart", "console.openshift.io", "Cluster"),
    ("ConsoleCLIDownload", "console.openshift.io", "Cluster"),
    ("ConsoleLink", "console.openshift.io", "Cluster"),
    ("ConsolePlugin", "console.openshift.io", "Cluster"),
    ("VerticalPodAutoscaler", "autoscaling.k8s.io", "Namespaced"),
];

/// An API server with a CRD for each add-on's kind. Those CRDs accept any content.
pub struct PlainCluster {
    server: ApiServer,
    user: Sandbox,
}

impl PlainCluster {
    pub fn start() -> Self {
        let server = ApiServer::start();
        for (kind, group, scope) in ADD_ON_KINDS {
            let plural = kind.to_lowercase() + "s";
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
            let approval = json!({"api-approved.kubernetes.io": "unapproved"});
            let crd = json!({
                "metadata": {"name": format!("{plural}.{group}"), "annotations": approval},
                "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions},
            });
            server.send("POST", CRDS, &crd).unwrap();
            eventually(|| server.send("GET", &format!("/apis/{group}/v1/{plural}"), &Value::Null));
        }
        let user = Sandbox::empty();
        user.write("../home/.kube/config", server.kubeconfig().to_string());
        Self { server, user }
    }

    /// Runs a command in a shell. Returns its stdout, or its stderr if it fails.
    pub fn run(&self, command: &str) -> Result<String, String> {
        let output = self.user.program("sh").args(["-c", command]).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    pub fn apply(&self, manifest: &InstallManifest) -> Result<String, String> {
        self.user.write("install.yaml", &manifest.text);
        self.run(&format!("{} install.yaml", manifest.apply.command()))
    }

    pub fn delete_crds_of_operators(&self) {
        let names = || {
            let listed = self.run("kubectl get crds --no-headers").unwrap();
            let names = listed.lines().map(|line| line.split(' ').next().unwrap().to_owned());
            let is_add_on = |name: &str| {
                ADD_ON_KINDS.iter().any(|(kind, group, _)| name == format!("{}s.{group}", kind.to_lowercase()))
            };
            names.filter(|name| !is_add_on(name)).collect::<Vec<_>>()
        };
        for name in names() {
            self.server.send("DELETE", &format!("{CRDS}/{name}"), &Value::Null).unwrap();
        }
        eventually(|| names().is_empty().then_some(()));
    }

    fn allows(&self, verb: &str, resource: &str, namespace: &str) -> bool {
        let user = format!("system:serviceaccount:{NAMESPACE}:manager");
        let asked = json!({"verb": verb, "resource": resource, "namespace": namespace});
        let review = json!({"spec": {"user": user, "resourceAttributes": asked}});
        let answer = self.server.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
        answer.unwrap()["status"]["allowed"] == true
    }

    /// Waits until the operator may read exactly this: the nodes, all Secrets, and the Secrets of its namespace.
    #[track_caller]
    fn assert_rights(&self, expected: [bool; 3]) {
        let asked = [("list", "nodes", ""), ("get", "secrets", ""), ("get", "secrets", NAMESPACE)];
        let rights = || asked.map(|(verb, resource, namespace)| self.allows(verb, resource, namespace));
        eventually(|| (rights() == expected).then_some(()));
    }
}

#[test]
#[ignore = "needs etcd and the Kubernetes programs"]
fn one_apply_installs_and_each_upgrade_replaces_the_rights() {
    let cluster = PlainCluster::start();
    let version = |name: &str| Shop::new().with(CSV, "/metadata/name", json!(name));
    cluster.apply(&version("shop.v1").manifest()).unwrap();
    cluster.assert_rights([true, true, true]);

    let narrower =
        version("shop.v2").own_namespace_only().with(CSV, "/spec/install/spec/clusterPermissions", Value::Null);
    cluster.apply(&narrower.manifest()).unwrap();
    cluster.assert_rights([false, false, true]);

    // This version needs server-side apply, and has no admission webhook.
    let converter = Shop::new().0.yaml(CSV)["spec"]["webhookdefinitions"][1].clone();
    let large = version("shop.v3").with_large_crd().with(CSV, "/spec/webhookdefinitions", json!([converter]));
    let large = large.with(CSV, "/spec/install/spec/permissions", Value::Null);
    let refusal = cluster.apply(&InstallManifest { apply: Apply::ClientSide, ..large.manifest() }).unwrap_err();
    assert!(refusal.contains("Too long"), "{refusal}");
    cluster.apply(&large.manifest()).unwrap();
    cluster.assert_rights([true, false, false]);

    let deleted = cluster.run(&large.manifest().cleanup).unwrap();
    assert!(deleted.lines().count() == 1 && deleted.contains("vcart.shop.example.com"), "{deleted}");
}
