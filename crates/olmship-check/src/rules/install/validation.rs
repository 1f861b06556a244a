//! Applies the API server's validation to a bundle's objects and to the CSV's permissions.

use std::collections::HashSet;

use olmship_base::yaml::Node;
use olmship_olm::bundle::{CRD_KIND, CSV_KIND, Csv, Object};

use crate::Findings;
use crate::kubernetes::api;
use crate::kubernetes::api::{RuleScope, Syntax, Validation, protocol};
use crate::rule::rules;

rules! {
    family: Install;

    /// The API server would reject a manifest or the CSV, so the InstallPlan fails.
    pub INVALID_OBJECT: Error "install/invalid-object", "correct the field";
    /// The API server would reject the ServiceAccount or the role that OLM creates from an entry of `permissions` or
    /// `clusterPermissions`. For example, only `clusterPermissions` can grant access to a URL such as `/metrics`.
    pub INVALID_PERMISSION: Error "install/invalid-permission", "correct the rule";
    /// A pod lists an environment variable, a port or a pull secret twice. Kubernetes allows that in a Deployment, but
    /// recent versions of OLM reject such a CSV.
    pub REPEATED_ENTRY: Warning "install/repeated-entry", "remove one of the two entries; of two variables, keep the later one, which takes effect";
}

pub fn check(object: Object, report: &mut Findings) {
    let mut validation = Validation::default();
    match object.kind() {
        CSV_KIND => {
            api::validate_metadata(object.0.get("metadata"), Syntax::DnsSubdomain, &mut validation);
            check_permissions(Csv(object.0), report);
            check_entries(Csv(object.0), report);
        }
        // Accept any name here, because `bundle/invalid-crd` checks a CRD's name.
        CRD_KIND => api::validate_metadata(object.0.get("metadata"), Syntax::Text, &mut validation),
        _ => api::validate_object(object, &mut validation),
    }
    if object.kind() == CSV_KIND {
        report.refused(&INVALID_OBJECT, "the CSV", validation);
    } else {
        report.refused(&INVALID_OBJECT, object, validation);
    }
}

fn check_permissions(csv: Csv, report: &mut Findings) {
    for (list, scope) in [("permissions", RuleScope::Namespace), ("clusterPermissions", RuleScope::Cluster)] {
        let mut validation = Validation::default();
        for entry in csv.strategy().get(list).items() {
            validation.required(entry, "serviceAccountName", Syntax::DnsSubdomain);
            validation.refuse_if(!entry.get("rules").is_set(), entry, "an entry needs `rules`, which may be `[]`");
            api::validate_rules(entry.get("rules"), scope, &mut validation);
        }
        report.refused(&INVALID_PERMISSION, format_args!("the CSV's `{list}`"), validation);
    }
}

fn check_entries(csv: Csv, report: &mut Findings) {
    let mut check_list = |list: Node, field: &str| {
        let mut seen = HashSet::new();
        for entry in list.items() {
            let key = entry.get(field);
            if !seen.insert((key.text(), protocol(entry))) {
                report.add(&REPEATED_ENTRY, key, format!("{key} stands twice in `{}`", list.key().text()));
            }
        }
    };
    for deployment in csv.deployments() {
        check_list(deployment.pod().get("imagePullSecrets"), "name");
        check_list(deployment.pod().get("hostAliases"), "ip");
        for container in deployment.containers() {
            check_list(container.get("env"), "name");
            check_list(container.get("ports"), "containerPort");
        }
    }
}
