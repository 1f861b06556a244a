//! Requests to the cluster, through one `kubectl proxy`, which is far cheaper than one kubectl for each request.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::package::Package;
use crate::real_olm::context;
use crate::services::{Server, eventually};
use crate::support::http::{call, free_port};
use crate::support::{required_variable, succeed};

pub const OLM: &str = "/apis/operators.coreos.com/v1alpha1";
/// Every namespace can use the catalogs in this one.
const CATALOG_NAMESPACE: &str = "olm";
const PODS: &str = "/api/v1/namespaces/default/pods";
const GRPC_PORT: u16 = 50051;
/// The cluster-scoped objects that a package leaves behind when its namespace is deleted.
const LEFT_BEHIND: [&str; 6] = [
    "/apis/apiregistration.k8s.io/v1/apiservices",
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
    "/apis/rbac.authorization.k8s.io/v1/clusterroles",
    "/apis/scheduling.k8s.io/v1/priorityclasses",
    "/apis/operators.coreos.com/v1/operators",
];

pub struct Cluster {
    _proxy: Server,
    port: u16,
    catalog: String,
}

impl Cluster {
    /// Connects to the cluster, and serves the `configs` folder in `parent` as a catalog.
    pub fn with_catalog(parent: &Path, catalog: String) -> Self {
        let port = free_port();
        let mut kubectl = Command::new("kubectl");
        let proxy =
            Server::listening(kubectl.args(["proxy", "--context", &context(), &format!("--port={port}")]), port);
        let registry = required_variable("OLMSHIP_TEST_REGISTRY");
        let image = format!("{registry}/test/generated:{}", jiff::Timestamp::now().as_second());
        succeed(Command::new("tar").current_dir(parent).args(["-cf", "configs.tar", "configs"]));
        let base = required_variable("OLMSHIP_TEST_OPM");
        succeed(Command::new("crane").current_dir(parent).args([
            "append",
            "-b",
            &base,
            "-f",
            "configs.tar",
            "-t",
            &image,
        ]));
        let cluster = Self { _proxy: proxy, port, catalog };
        cluster.serve(&image);
        cluster
    }

    /// Runs the catalog's pod itself, because the one that OLM would create needs a health probe in the opm image.
    fn serve(&self, image: &str) {
        let arguments = ["serve", "/configs", "--termination-log=/tmp/termination-log"];
        let probe = json!({"tcpSocket": {"port": GRPC_PORT}, "periodSeconds": 2});
        let container = json!({"name": "opm", "image": image, "args": arguments, "readinessProbe": probe});
        self.succeed("POST", PODS, &json!({"metadata": {"name": self.catalog}, "spec": {"containers": [container]}}));
        let address = eventually(|| {
            let status = self.succeed("GET", &format!("{PODS}/{}", self.catalog), &Value::Null)["status"].take();
            let address = status["podIP"].as_str().filter(|_| status["containerStatuses"][0]["ready"] == true)?;
            Some(format!("{address}:{GRPC_PORT}"))
        });
        let spec = json!({"sourceType": "grpc", "address": address});
        self.create(OLM, CATALOG_NAMESPACE, "CatalogSource", &self.catalog, spec);
    }

    pub fn is_catalog_ready(&self) -> bool {
        let (_, source) = self.send("GET", &self.catalog_path(), &Value::Null);
        source["status"]["connectionState"]["lastObservedState"] == "READY"
    }

    fn catalog_path(&self) -> String {
        format!("{OLM}/namespaces/{CATALOG_NAMESPACE}/catalogsources/{}", self.catalog)
    }

    fn send(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        call(self.port, method, path, &[], body)
    }

    #[track_caller]
    fn succeed(&self, method: &str, path: &str, body: &Value) -> Value {
        let (status, answer) = self.send(method, path, body);
        assert!(status < 300, "{method} {path}: {answer}");
        answer
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.succeed("GET", path, &Value::Null)["items"].take()).unwrap()
    }

    fn create(&self, api: &str, namespace: &str, kind: &str, name: &str, spec: Value) {
        let version = api.strip_prefix("/apis/");
        let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.succeed("POST", &format!("{api}/namespaces/{namespace}/{}s", kind.to_lowercase()), &object);
    }

    pub fn subscribe(&self, package: &Package, version: &str) {
        let name = &package.name;
        self.succeed("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        let targets = match package.install_mode.as_str() {
            "OwnNamespace" => json!([name]),
            "SingleNamespace" => json!(["default"]),
            _ => Value::Null,
        };
        self.create("/apis/operators.coreos.com/v1", name, "OperatorGroup", name, json!({"targetNamespaces": targets}));
        let subscription = json!({
            "name": name, "channel": "stable", "source": self.catalog, "sourceNamespace": CATALOG_NAMESPACE,
            "startingCSV": format!("{name}.v{version}"), "installPlanApproval": "Manual",
        });
        self.create(OLM, name, "Subscription", name, subscription);
    }

    pub fn approve(&self, package: &Package, plan: &str) {
        let path = format!("{OLM}/namespaces/{}/installplans/{plan}", package.name);
        self.succeed("PATCH", &path, &json!({"spec": {"approved": true}}));
    }

    pub fn create_example(&self, package: &Package) {
        let path = format!("/apis/{0}.example.com/v1/namespaces/{0}/widgets", package.name);
        self.succeed("POST", &path, &package.example);
    }

    /// Deletes the packages' namespaces, and the cluster-scoped objects that are named after them or that OLM labelled
    /// as theirs.
    pub fn remove(&self, names: &[String]) {
        for name in names {
            // OLM stops working on these at once, while a namespace takes a while to empty.
            for kind in ["subscriptions", "installplans", "clusterserviceversions"] {
                self.send("DELETE", &format!("{OLM}/namespaces/{name}/{kind}"), &Value::Null);
            }
            self.send("DELETE", &format!("/api/v1/namespaces/{name}"), &Value::Null);
        }
        let metadata_only = [("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")];
        for path in LEFT_BEHIND {
            let (_, list) = call(self.port, "GET", path, &metadata_only, &Value::Null);
            for metadata in list["items"].as_array().unwrap().iter().map(|object| &object["metadata"]) {
                let object = metadata["name"].as_str().unwrap();
                let owner = &metadata["labels"]["olm.owner.namespace"];
                if names.iter().any(|name| object.contains(name) || owner == name) {
                    self.send("DELETE", &format!("{path}/{object}"), &Value::Null);
                }
            }
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.send("DELETE", &self.catalog_path(), &Value::Null);
        self.send("DELETE", &format!("{PODS}/{}", self.catalog), &Value::Null);
    }
}
