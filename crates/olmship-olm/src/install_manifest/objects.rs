//! Builds the objects of `install.yaml`.

use std::collections::{BTreeSet, HashSet};

use json_patch::merge;
use olmship_base::yaml::{Kind, Node};
use serde_json::{Map, Value, json};

use super::shipped_objects;
use crate::bundle::{Bundle, CERTIFICATE_MOUNTS, CRD_KIND, Csv, Deployment, Object, Webhook};
use crate::settings::InstallMode;

pub const PACKAGE_LABEL: &str = "olmship/package";
pub const BUNDLE_LABEL: &str = "olmship/bundle";
/// The kinds that do harm if they outlive their version. They get the two labels, so that users can delete them.
pub const REPLACED_KINDS: [&str; 7] = [
    "Deployment",
    "Role",
    "RoleBinding",
    "ClusterRole",
    "ClusterRoleBinding",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

const RBAC: &str = "rbac.authorization.k8s.io";
const CERT_MANAGER: &str = "cert-manager.io/v1";
const INJECT_CA_FROM: &str = "cert-manager.io/inject-ca-from";
/// X.509's limit, which cert-manager enforces.
const MAX_COMMON_NAME: usize = 64;

pub struct Objects<'a> {
    pub bundle: &'a Bundle,
    pub csv: Csv<'a>,
    pub namespace: &'a str,
    pub mode: InstallMode,
    pub unknown_fields: &'a [Node<'a>],
}

/// Orders the objects so that each comes after those that it needs.
fn rank(kind: &str) -> u8 {
    match kind {
        "Namespace" => 0,
        CRD_KIND => 1,
        "ServiceAccount" => 2,
        "ClusterRole" | "Role" => 3,
        "ClusterRoleBinding" | "RoleBinding" => 4,
        "Deployment" => 6,
        // Until the operator runs, its webhooks reject the objects that they intercept.
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => 7,
        _ => 5,
    }
}

fn is_cluster_wide(kind: &str) -> bool {
    matches!(kind, "Namespace" | CRD_KIND | "ClusterRole" | "ClusterRoleBinding" | "PriorityClass")
        || kind.starts_with("Console")
        || kind.ends_with("WebhookConfiguration")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the ServiceAccount of an entry of `permissions` or `clusterPermissions`.
fn account_of(entry: Node<'_>) -> &str {
    Some(entry.get("serviceAccountName").text()).filter(|name| !name.is_empty()).unwrap_or("default")
}

/// Converts labels or annotations, whose values must be strings.
fn strings(map: Node) -> Map<String, Value> {
    map.entries().map(|(key, value)| (key.to_owned(), value.text().into())).collect()
}

impl<'a> Objects<'a> {
    pub fn in_order(&self) -> Vec<Value> {
        let accounts: BTreeSet<_> = self.csv.permissions().map(account_of).collect();
        let serving = self.csv.deployments().filter(|deployment| self.csv.gets_certificate(*deployment));

        // Of two objects with one name, the first is kept. As with classic OLM, the webhooks' Service replaces one of
        // the bundle, while a ServiceAccount of the bundle keeps its pull secrets and annotations.
        let mut all = vec![self.own_namespace()];
        all.extend(serving.flat_map(|deployment| self.service_and_certificate(deployment)));
        all.extend(accounts.iter().flat_map(|account| self.roles_and_bindings(account)));
        all.extend(shipped_objects(self.bundle).map(|object| self.shipped(object)));
        let created = accounts.iter().filter(|account| **account != "default");
        all.extend(created.map(|account| self.object("v1", "ServiceAccount", account, json!({}))));
        all.extend(self.csv.deployments().map(|deployment| self.deployment(deployment)));
        all.extend(self.csv.webhooks().filter_map(|webhook| self.configuration(Webhook(webhook))));
        let mut seen = HashSet::new();
        all.retain(|object| seen.insert((object["kind"].clone(), object["metadata"]["name"].clone())));

        let labels =
            json!({"metadata": {"labels": {PACKAGE_LABEL: self.bundle.package(), BUNDLE_LABEL: self.csv.name()}}});
        for object in all.iter_mut().filter(|object| REPLACED_KINDS.contains(&text(&object["kind"]))) {
            merge(object, &labels);
        }
        all.sort_by_key(|object| rank(text(&object["kind"])));
        all
    }

    fn object(&self, api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
        let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
        if !is_cluster_wide(kind) {
            object["metadata"]["namespace"] = self.namespace.into();
        }
        merge(&mut object, &rest);
        object
    }

    /// Converts a part of the bundle, without its unknown fields.
    fn copy(&self, node: Node) -> Value {
        match node.kind() {
            Kind::List => node.items().map(|item| self.copy(item)).collect(),
            Kind::Map => {
                let known =
                    node.entries().filter(|(_, value)| !self.unknown_fields.iter().any(|other| other.is(*value)));
                known.map(|(key, value)| (key, self.copy(value))).collect()
            }
            _ => node.to_json(),
        }
    }

    /// Returns the Namespace. Like OpenShift's console, it takes labels, such as a Pod Security level, and annotations
    /// from the CSV's template for a namespace of this name.
    fn own_namespace(&self) -> Value {
        let mut namespace = self.object("v1", "Namespace", self.namespace, json!({}));
        if let Ok(template) = self.csv.annotation("operatorframework.io/suggested-namespace-template").parse_embedded()
            && Object(template.root()).name() == self.namespace
        {
            for map in template.root().get("metadata").each_set(&["labels", "annotations"]) {
                namespace["metadata"][map.key().text()] = strings(map).into();
            }
        }
        namespace
    }

    fn shipped(&self, shipped: Object) -> Value {
        let mut object = self.copy(shipped.0);
        // Null removes a field. These are the fields that only the API server sets.
        let metadata = json!({
            "namespace": (!is_cluster_wide(shipped.kind())).then_some(self.namespace),
            "creationTimestamp": null, "generation": null, "managedFields": null, "resourceVersion": null,
            "selfLink": null, "uid": null,
        });
        merge(&mut object, &json!({"metadata": metadata, "status": null}));
        if shipped.kind() == CRD_KIND
            && let Some(webhook) = self.conversion_webhook(shipped.name())
        {
            let mut client = webhook.client_config(self.namespace);
            client["service"]["path"] = webhook.0.get("webhookPath").as_str().unwrap_or("/").into();
            let versions = webhook.0.get("admissionReviewVersions").to_json();
            let webhook_settings = json!({"clientConfig": client, "conversionReviewVersions": versions});
            merge(&mut object, &json!({"metadata": self.ca_injection(webhook), "spec": {"conversion": null}}));
            object["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook_settings});
        }
        object
    }

    fn conversion_webhook(&self, crd: &str) -> Option<Webhook<'a>> {
        let mut converters = self.csv.webhooks().filter(|webhook| webhook.get("type").text() == "ConversionWebhook");
        converters.find(|webhook| webhook.get("conversionCRDs").texts().any(|name| name == crd)).map(Webhook)
    }

    /// Returns a ClusterRole and a Role with all of the account's rules, and their bindings.
    ///
    /// OLM names a role after the version and the rules, and deletes the old one. `kubectl apply` deletes nothing. So
    /// the names here never change, and a role without rules is kept, because it revokes an earlier version's rules.
    fn roles_and_bindings(&self, account: &str) -> Vec<Value> {
        let entries = |list| self.csv.strategy().get(list).items().filter(|entry| account_of(*entry) == account);
        let rules = |list| -> Vec<_> {
            entries(list).flat_map(|entry| entry.get("rules").items()).map(|rule| self.copy(rule)).collect()
        };
        let mut cluster_wide = rules("clusterPermissions");
        let mut namespaced = rules("permissions");
        if self.mode == InstallMode::AllNamespaces && entries("permissions").next().is_some() {
            cluster_wide.append(&mut namespaced);
            cluster_wide
                .push(json!({"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list", "watch"]}));
        }
        let name = format!("{}:{account}", self.bundle.package());
        let api_version = format!("{RBAC}/v1");
        let subject = json!({"kind": "ServiceAccount", "name": account, "namespace": self.namespace});
        let mut objects = Vec::new();
        for (kind, rules) in [("ClusterRole", cluster_wide), ("Role", namespaced)] {
            let binding = json!({"roleRef": {"apiGroup": RBAC, "kind": kind, "name": name}, "subjects": [subject]});
            objects.push(self.object(&api_version, kind, &name, json!({"rules": rules})));
            objects.push(self.object(&api_version, &format!("{kind}Binding"), &name, binding));
        }
        objects
    }

    fn deployment(&self, deployment: Deployment<'a>) -> Value {
        let mut annotations = strings(self.csv.0.at("metadata.annotations"));
        annotations.extend(strings(deployment.0.at("spec.template.metadata.annotations")));
        let watched = if self.mode == InstallMode::AllNamespaces { "" } else { self.namespace };
        annotations.insert("olm.targetNamespaces".to_owned(), watched.into());
        annotations.insert("olm.operatorNamespace".to_owned(), self.namespace.into());

        let mut spec = self.copy(deployment.0.get("spec"));
        merge(&mut spec, &json!({"revisionHistoryLimit": 1, "template": {"metadata": {"annotations": annotations}}}));
        if self.csv.gets_certificate(deployment) && deployment.pod().is_map() {
            mount_certificate(&mut spec["template"]["spec"], deployment);
        }
        let rest = json!({"metadata": {"labels": strings(deployment.0.get("label"))}, "spec": spec});
        self.object("apps/v1", "Deployment", deployment.name(), rest)
    }

    /// Returns the Service of a Deployment's webhooks, and cert-manager's objects for its self-signed certificate.
    fn service_and_certificate(&self, deployment: Deployment<'a>) -> [Value; 3] {
        let service = deployment.service_name();
        let secret = deployment.certificate_secret();
        let issuer = format!("{secret}-selfsigned-issuer");
        let host = format!("{service}.{}", self.namespace);
        let certificate = json!({
            "secretName": secret,
            "commonName": if host.len() <= MAX_COMMON_NAME { &host } else { &service },
            "dnsNames": [host, format!("{host}.svc"), format!("{host}.svc.cluster.local")],
            "usages": ["server auth"],
            "issuerRef": {"name": issuer},
            // Two years, as with OLM.
            "duration": "17520h0m0s",
            "renewBefore": "24h0m0s",
        });
        [
            self.object("v1", "Service", &service, json!({"spec": self.csv.service_spec(deployment)})),
            self.object(CERT_MANAGER, "Issuer", &issuer, json!({"spec": {"selfSigned": {}}})),
            self.object(CERT_MANAGER, "Certificate", &secret, json!({"spec": certificate})),
        ]
    }

    fn configuration(&self, webhook: Webhook<'a>) -> Option<Value> {
        let kind = webhook.configuration_kind()?;
        let mut entry = webhook.admission_entry(self.namespace, |field| self.copy(field));
        if self.mode == InstallMode::OwnNamespace {
            let is_own = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": [self.namespace]});
            entry["namespaceSelector"] = json!({"matchExpressions": [is_own]});
        }
        let rest = json!({"metadata": self.ca_injection(webhook), "webhooks": [entry]});
        Some(self.object("admissionregistration.k8s.io/v1", kind, webhook.name(), rest))
    }

    /// Returns the metadata that makes cert-manager fill in the `caBundle` for a webhook.
    fn ca_injection(&self, webhook: Webhook) -> Value {
        let name = webhook.0.get("deploymentName").text();
        let deployment = self.csv.deployments().find(|deployment| deployment.name() == name);
        let certificate =
            deployment.map(|deployment| format!("{}/{}", self.namespace, deployment.certificate_secret()));
        json!({"annotations": {INJECT_CA_FROM: certificate}})
    }
}

/// Mounts the serving certificate in each container, in place of the volumes that the Deployment has at those paths.
fn mount_certificate(pod: &mut Value, deployment: Deployment) {
    let mounts = |list| deployment.pod().get(list).items().flat_map(|container| container.get("volumeMounts").items());
    let displaced = mounts("containers")
        .filter(|mount| CERTIFICATE_MOUNTS.iter().any(|own| own.path == mount.get("mountPath").text()))
        .map(|mount| mount.get("name").text());
    let own_names = CERTIFICATE_MOUNTS.map(|own| own.volume);
    let unmounted: Vec<_> = displaced.chain(own_names).collect();
    // An init container keeps its mounts, so their volumes must stay.
    let is_needed =
        |name| !own_names.contains(&name) && mounts("initContainers").any(|mount| mount.get("name").text() == name);
    let removed: Vec<_> = unmounted.iter().copied().filter(|name| !is_needed(*name)).collect();

    let volumes = CERTIFICATE_MOUNTS.map(|own| {
        let items =
            ["crt", "key"].map(|end| json!({"key": format!("tls.{end}"), "path": format!("{}.{end}", own.stem)}));
        json!({"name": own.volume, "secret": {"secretName": deployment.certificate_secret(), "items": items}})
    });
    replace_named(&mut pod["volumes"], &removed, volumes);
    for container in pod["containers"].as_array_mut().into_iter().flatten().filter(|container| container.is_object()) {
        let mounts = CERTIFICATE_MOUNTS.map(|own| json!({"name": own.volume, "mountPath": own.path}));
        replace_named(&mut container["volumeMounts"], &unmounted, mounts);
    }
}

/// Removes the list's items that have one of the names, and appends `added`.
fn replace_named(list: &mut Value, names: &[&str], added: [Value; 2]) {
    let kept = list.as_array().into_iter().flatten().filter(|item| !names.contains(&text(&item["name"])));
    *list = kept.cloned().chain(added).collect();
}
