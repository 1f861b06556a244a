//! Rules about bundles that pass operator-sdk's validation but fail on a cluster.

pub(super) mod api_names;
pub(super) mod api_versions;
mod cluster;
pub(super) mod cluster_harm;
pub(super) mod collisions;
mod console;
pub(super) mod containers;
pub(super) mod crd;
pub(super) mod deployments;
pub(super) mod descriptors;
mod disconnected;
mod examples;
pub(super) mod exported;
pub(super) mod fields;
mod icon;
pub(super) mod image_names;
pub(super) mod images;
mod markdown;
mod monitors;
mod namespaces;
mod native_apis;
mod next_release;
pub(super) mod node_selection;
pub(super) mod objects;
pub(super) mod olm;
mod olm_v1;
mod openshift_limits;
mod own_images;
mod permissions;
mod placeholders;
pub(super) mod pod_admission;
pub(super) mod pod_inputs;
pub(super) mod pod_security;
pub(super) mod properties;
pub(super) mod providers;
pub(super) mod registries;
pub(super) mod requirements;
pub(super) mod rollouts;
pub(super) mod scaffold;
pub(super) mod scheduling;
mod scopes;
pub(super) mod service_addresses;
pub(super) mod shared_crds;
mod svg;
pub(super) mod traffic;
pub(super) mod validation;
pub(super) mod webhooks;

pub use api_names::serves;
pub use cluster::check as check_server_dry_run;
pub use cluster_harm::UNUSUAL_NODE_PORT;
pub use collisions::{Collision, collisions};
pub use containers::MEMORY_TOO_SMALL;
pub use crd::INVALID_SCHEMA;
pub use deployments::INVALID_DEPLOYMENT;
pub use disconnected::check as check_disconnected;
pub use examples::is_inheritable_error;
pub use exported::has_resource_version;
pub use fields::{WRONG_TYPE, check as check_fields};
pub use image_names::{IMAGE_WITHOUT_REGISTRY, MOVING_TAG};
pub use images::CONTAINER_IMAGE_NOT_RUN;
pub use namespaces::FIXED_NAMESPACE;
pub use native_apis::is_part_of_cluster;
pub use next_release::{BUILD_NAMESPACE, OPERATOR_IMAGE_NOT_RUN};
pub use olm_v1::{v1_first_openshift, v1_refusals};
use olmship_olm::bundle::{Bundle, CRD_KIND, Crd, Object};
use olmship_olm::grants::Grants;
use olmship_olm::profile::HubProfile;
pub use openshift_limits::{OpenShiftLimits, UNSUPPORTED_OPENSHIFT, unsupported_on};
pub use own_images::{FLOATING_OWN_IMAGE, FROZEN_CONTAINER_IMAGE};
pub use placeholders::LEFTOVER_PLACEHOLDER;
pub use properties::{INVALID_PROPERTY, annotated_properties};
pub use providers::check as check_providers;
pub use registries::{CheckedImage, check as check_image_availability};
pub use rollouts::blocks_itself;
pub use shared_crds::check as check_shared_crds;
pub use traffic::PORT_NOT_FOUND;
pub use validation::INVALID_OBJECT;
pub use webhooks::INVALID_WEBHOOK;

use crate::{Findings, Release, Rule};

pub static RULES: &[&[&Rule]] = &[
    fields::RULES,
    validation::RULES,
    exported::RULES,
    collisions::RULES,
    cluster::RULES,
    crd::RULES,
    api_names::RULES,
    api_versions::RULES,
    deployments::RULES,
    pod_admission::RULES,
    scheduling::RULES,
    rollouts::RULES,
    containers::RULES,
    pod_inputs::RULES,
    pod_security::RULES,
    node_selection::RULES,
    permissions::RULES,
    scopes::RULES,
    webhooks::RULES,
    service_addresses::RULES,
    traffic::RULES,
    cluster_harm::RULES,
    namespaces::RULES,
    scaffold::RULES,
    images::RULES,
    image_names::RULES,
    disconnected::RULES,
    registries::RULES,
    objects::RULES,
    olm::RULES,
    olm_v1::RULES,
    requirements::RULES,
    providers::RULES,
    monitors::RULES,
    icon::RULES,
    markdown::RULES,
    descriptors::RULES,
    console::RULES,
    properties::RULES,
    shared_crds::RULES,
    placeholders::RULES,
    examples::RULES,
    next_release::RULES,
    own_images::RULES,
    openshift_limits::RULES,
];

pub fn check(bundle: &Bundle, hub: &HubProfile, report: &mut Findings) {
    objects::check(bundle, report);
    let Some(csv) = bundle.csv() else { return };
    let grants = Grants::new(bundle, csv);
    exported::check(bundle, csv, report);
    collisions::check(bundle, csv, report);
    api_names::check(bundle, csv, report);
    api_versions::check(bundle, csv, report);
    deployments::check(bundle, csv, report);
    pod_admission::check(bundle, csv, report);
    scheduling::check(csv, report);
    rollouts::check(csv, report);
    containers::check(bundle, csv, report);
    pod_inputs::check(bundle, csv, hub, report);
    pod_security::check(csv, &grants, hub, report);
    node_selection::check(csv, report);
    permissions::check(bundle, csv, &grants, hub, report);
    scopes::check(bundle, csv, &grants, report);
    webhooks::check(bundle, csv, report);
    service_addresses::check(bundle, report);
    traffic::check(bundle, csv, report);
    cluster_harm::check(bundle, csv, report);
    namespaces::check(bundle, csv, &grants, report);
    scaffold::check(bundle, csv, report);
    next_release::check_published_name(bundle, csv, report);
    images::check(csv, report);
    image_names::check(bundle, csv, report);
    olm::check(bundle, csv, report);
    olm_v1::check(bundle, csv, report);
    requirements::check(bundle, csv, hub, report);
    monitors::check(bundle, csv, hub, report);
    icon::check(csv, hub, report);
    markdown::check(csv, report);
    descriptors::check(bundle, csv, report);
    console::check(bundle, csv, hub, report);
    properties::check(bundle, csv, report);
    placeholders::check(bundle, csv, report);
    examples::check(bundle, report);
}

pub fn check_release(release: &Release, report: &mut Findings) {
    objects::check_left_out(release.warnings, report);
    placeholders::check_release(release.bundle, report);
    next_release::check(release, report);
    own_images::check(release, report);
}

/// Runs the rules that depend on only one object, so that their result can be cached for its document.
pub fn check_object(object: Object, report: &mut Findings) {
    validation::check(object, report);
    if object.kind() == CRD_KIND {
        crd::check(Crd(object.0), report);
    }
}
