//! An offline copy of the API server's validation of built-in kinds. It follows Kubernetes 1.34 with default feature
//! gates.
//!
//! The `services::mutations` tests compare it with a real API server.

mod affinity;
mod api_service;
mod container;
mod crd;
mod data;
mod deployment;
mod environment;
mod metadata;
mod network_policy;
mod pod;
mod pod_annotations;
mod policy;
mod probes;
mod rbac;
mod resources;
mod security;
mod service;
mod storage;
mod syntax;
mod validation;
mod volumes;
mod webhook;

pub use api_service::validate as validate_api_service;
pub use crd::validate as validate_crd;
pub use deployment::validate as validate_deployment;
pub use metadata::{has_labels, satisfies, selects, validate_metadata};
use olmship_olm::bundle::Object;
use olmship_olm::hub::FACTS;
pub use pod::{protocol, validate_finalizers as validate_pod_finalizers};
pub use rbac::{RuleScope, validate_rules};
pub use syntax::{Syntax, address, percent};
pub use validation::{Refusal, Validation};
pub use webhook::validate as validate_webhook;

/// Validates a manifest as OLM would send it to the API server. For kinds that are not built in, only the metadata is
/// validated.
pub fn validate_object<'a>(object: Object<'a>, v: &mut Validation<'a>) {
    let spec = object.0.get("spec");
    let name = match object.kind() {
        "Service" => Syntax::LetteredLabel,
        "Role" | "ClusterRole" | "RoleBinding" | "ClusterRoleBinding" | "PodDisruptionBudget" => Syntax::PathSegment,
        _ => Syntax::DnsSubdomain,
    };
    validate_metadata(object.0.get("metadata"), name, v);
    validate_api_version(object, v);
    // The API server resets the generation of the other kinds.
    if matches!(object.gvk().group, "" | "rbac.authorization.k8s.io") {
        v.optional(object.0.at("metadata.generation"), syntax::NOT_NEGATIVE);
    }
    match object.kind() {
        "ConfigMap" => data::validate_config_map(object.0, v),
        "Secret" => data::validate_secret(object.0, v),
        "Service" => service::validate(spec, v),
        "ServiceAccount" => {}
        "Role" => validate_rules(object.0.get("rules"), RuleScope::Namespace, v),
        "ClusterRole" => rbac::validate_cluster_role(object.0, v),
        "RoleBinding" => rbac::validate_binding(object.0, RuleScope::Namespace, v),
        "ClusterRoleBinding" => rbac::validate_binding(object.0, RuleScope::Cluster, v),
        "PodDisruptionBudget" => return policy::validate_budget(spec, v),
        "PriorityClass" => policy::validate_priority_class(object, v),
        "NetworkPolicy" => network_policy::validate(spec, v),
        _ => return,
    }
    metadata::validate_finalizer_domains(object.0, v);
}

/// OLM sends these kinds with the `apiVersion` that they have. It decodes the other built-in kinds into Go types,
/// whatever their `apiVersion`.
fn validate_api_version<'a>(object: Object<'a>, v: &mut Validation<'a>) {
    let served: &[&str] = match object.kind() {
        "PodDisruptionBudget" => &["policy/v1"],
        "PriorityClass" => &["scheduling.k8s.io/v1"],
        "NetworkPolicy" => &["networking.k8s.io/v1"],
        _ => return,
    };
    // `bundle/removed-api` reports a version that older clusters still serve.
    if FACTS.removed_in(object.gvk()).is_none() {
        v.required(object.0, "apiVersion", Syntax::OneOf(served));
    }
}
