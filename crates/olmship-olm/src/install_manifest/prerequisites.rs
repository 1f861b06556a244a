//! What a plain Kubernetes cluster lacks to run `install.yaml`.

use std::collections::BTreeSet;
use std::fmt;

use super::shipped_objects;
use crate::bundle::{Bundle, Csv, Gvk, Object};
use crate::hub::FACTS;
use crate::version::Version;

/// The groups `NAME.k8s.io` that are part of Kubernetes. Others, such as the Gateway API's, come from add-ons.
const BUILT_IN_GROUPS: [&str; 15] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "scheduling",
    "storage",
];
/// The annotations of a Service that make OpenShift create a Secret with a certificate for it.
const SERVING_CERTIFICATE: [&str; 2] =
    ["service.beta.openshift.io/serving-cert-secret-name", "service.alpha.openshift.io/serving-cert-secret-name"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prerequisite {
    /// It issues the webhooks' certificates, which OLM would otherwise do.
    CertManager,
    /// An add-on that an object needs, such as the Prometheus operator for a ServiceMonitor.
    AddOn(&'static str),
    /// An entry of the CSV's `nativeAPIs` that is not part of Kubernetes.
    Api(String),
    /// The CSV's `minKubeVersion`.
    Kubernetes(Version),
}

impl Prerequisite {
    pub(super) fn of(bundle: &Bundle, csv: Csv) -> Vec<Self> {
        let mut all = BTreeSet::new();
        all.extend(csv.webhooks().next().map(|_| Self::CertManager));
        for object in shipped_objects(bundle) {
            all.extend(FACTS.add_ons.get(object.gvk().group).map(|add_on| Self::AddOn(add_on.as_str())));
            if has_mounted_certificate(object, csv) {
                all.insert(Self::AddOn("OpenShift's service CA"));
            }
        }
        let apis = csv.spec().get("nativeAPIs").items().map(Gvk::of_entry).filter(|gvk| !is_built_in(gvk.group));
        // A line break would end the comment that lists the API.
        all.extend(apis.map(|gvk| Self::Api(gvk.to_string().escape_default().to_string())));
        all.extend(csv.min_kube_version().map(Self::Kubernetes));
        all.into_iter().collect()
    }
}

fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| BUILT_IN_GROUPS.contains(&name))
}

/// Whether a pod cannot start until OpenShift has issued a certificate for this Service.
fn has_mounted_certificate(service: Object, csv: Csv) -> bool {
    let volumes = csv.deployments().flat_map(|deployment| deployment.pod().get("volumes").items());
    let needed = volumes.map(|volume| volume.get("secret")).filter(|secret| !secret.get("optional").is_true());
    let mut issued = service.0.at("metadata.annotations").each_set(&SERVING_CERTIFICATE);
    issued.any(|name| needed.clone().any(|secret| secret.get("secretName").text() == name.text()))
}

impl fmt::Display for Prerequisite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CertManager => f.write_str("cert-manager"),
            Self::AddOn(name) => f.write_str(name),
            Self::Api(gvk) => write!(f, "the API {gvk}"),
            Self::Kubernetes(version) => {
                write!(f, "Kubernetes {}.{}.{} or newer", version.major, version.minor, version.patch)
            }
        }
    }
}
