//! Applies the API server's validation of a CRD, except for its schemas. operator-sdk discards schema errors, so
//! `install/invalid-schema` reports those.

use olmship_olm::bundle::Crd;

use crate::Findings;
use crate::kubernetes::api;
use crate::kubernetes::api::Validation;
use crate::rule::rules;

rules! {
    family: Bundle;

    /// The API server would reject the CRD because of its names, versions, printer columns, subresources or conversion
    /// settings.
    pub INVALID_CRD: Error "bundle/invalid-crd", "correct the field, or generate the CRD again";
    /// The CRD sets `spec.preserveUnknownFields: true`, or is a `v1beta1` CRD, where that setting is the default.
    pub CRD_PRESERVES_UNKNOWN_FIELDS: Error "bundle/crd-preserves-unknown-fields", "use apiextensions.k8s.io/v1, with `x-kubernetes-preserve-unknown-fields` in the schema where it is needed";
    /// The CRD is in a `k8s.io` or `kubernetes.io` group and lacks the `api-approved.kubernetes.io` annotation.
    pub PROTECTED_GROUP: Error "bundle/protected-group", "use a group of your own domain, or add the annotation with the URL of the API's review";
}

pub fn check(crd: Crd, report: &mut Findings) {
    let spec = crd.spec();
    let api_version = crd.0.get("apiVersion");
    let mut validation = Validation::default();
    api::validate_crd(crd, &mut validation);
    report.refused(&INVALID_CRD, format_args!("`{}`", crd.name()), validation);
    report.require(
        crd.prunes(),
        &CRD_PRESERVES_UNKNOWN_FIELDS,
        spec.get("preserveUnknownFields").or(api_version),
        || format!("`{}` keeps unknown fields everywhere", crd.name()),
    );
    let is_protected =
        ["k8s.io", "kubernetes.io"].iter().any(|domain| format!(".{}", crd.group()).ends_with(&format!(".{domain}")));
    let approval = crd.0.at("metadata.annotations").get("api-approved.kubernetes.io").text();
    report.require(
        !is_protected || approval.starts_with("unapproved") || approval.contains("://"),
        &PROTECTED_GROUP,
        spec.get("group"),
        || format!("group `{}` is reserved for approved APIs", crd.group()),
    );
}
