//! Rules about a CRD's schemas and CEL validation rules.

use olmship_olm::bundle::Crd;

use crate::Findings;
use crate::kubernetes::api::Validation;
use crate::kubernetes::schema;
use crate::rule::rules;

rules! {
    family: Install;

    /// The API server would reject a CRD's schema: it is missing or not structural, has a default that violates it, or
    /// uses a feature that Kubernetes does not support. operator-sdk does not report these errors.
    pub INVALID_SCHEMA: Error "install/invalid-schema", "correct the schema; a field that may contain arbitrary data needs `x-kubernetes-preserve-unknown-fields: true`";
    /// The API server would reject a CEL validation rule: it has a syntax or type error, uses a field that is not in
    /// the schema, or uses `oldSelf` where old and new values cannot be matched up.
    pub INVALID_CEL_RULE: Error "install/invalid-cel-rule", "correct the rule";
    /// The estimated cost of a CEL rule, or of all rules in a schema, exceeds the API server's limit. The estimate
    /// assumes that a list, map or string without a maximum size fills a whole 3 MiB request.
    pub CEL_RULE_TOO_COSTLY: Error "install/cel-rule-too-costly", "set `maxItems`, `maxProperties` or `maxLength` on the fields that the rule reads, and on the lists and maps that contain them; choose limits that existing resources meet";
    /// A CRD version enables the status subresource, but its schema has no `status`. The API server drops every status
    /// that the operator writes.
    STATUS_DROPPED: Warning "install/status-dropped", "add `status` to the schema";
}

pub fn check(crd: Crd, report: &mut Findings) {
    // The rules of this file do not apply to `v1beta1` CRDs, which `bundle/removed-api` reports anyway.
    if crd.is_beta() {
        return;
    }
    for version in crd.spec().get("versions").items() {
        let name = version.get("name");
        let schema = version.at("schema.openAPIV3Schema");
        if !schema.is_set() {
            report
                .add(&INVALID_SCHEMA, name, format!("version {name} of `{}` has no schema", crd.name()))
                .help("add `schema.openAPIV3Schema`");
            continue;
        }
        let mut structure = Validation::default();
        schema::validate_structure(schema, version.at("subresources.status").is_set(), &mut structure);
        report.refused(&INVALID_SCHEMA, format_args!("`{}`", crd.name()), structure);
        let rules = schema::rule_refusals(schema);
        report.refused(&INVALID_CEL_RULE, format_args!("`{}`", crd.name()), rules.invalid);
        report.refused(&CEL_RULE_TOO_COSTLY, format_args!("`{}`", crd.name()), rules.costly);
        let subresource = version.at("subresources.status");
        if subresource.is_set() && version.get("served").is_true() && !schema::describes(schema, "status") {
            let message = format!("version {name} of `{}` can store no status", crd.name());
            report.add(&STATUS_DROPPED, subresource, message).cause("status");
        }
        let status_path = version.at("subresources.scale.statusReplicasPath");
        if version.at("subresources.scale").is_set() && !status_path.text().starts_with(".status.") {
            report
                .add(&INVALID_SCHEMA, status_path, "`statusReplicasPath` must lie under .status")
                .help("set it to the status field that has the number of replicas");
        }
    }
}
