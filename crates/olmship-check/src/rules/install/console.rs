//! Rules about the annotations that OpenShift's web console reads from a CSV.

use olmship_base::diagnostic::{Severity, did_you_mean};
use olmship_base::names::is_dns_label;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv, Gvk};
use olmship_olm::profile::{HubProfile, PipelineCheck};
use serde_json::Value;

use crate::Findings;
use crate::kubernetes::schema::{self, Defaults};
use crate::rule::rules;

rules! {
    family: Install;

    /// An annotation that OpenShift's web console reads is not the JSON or the word that the console expects, names an
    /// API that is not in the bundle, or suggests an invalid namespace or resource. This is only a note for
    /// `infrastructure-features` that is not JSON.
    BROKEN_CONSOLE_ANNOTATION: Warning "install/broken-console-annotation", "correct the annotation";
    /// The annotation `operators.openshift.io/valid-subscription` or `infrastructure-features` is JSON, but not a list.
    /// On OpenShift 4.12 to 4.17, one such operator crashes the console's catalog page for all operators.
    ANNOTATION_CRASHES_CONSOLE: Warning "install/annotation-crashes-console", "write a JSON list of strings, such as '[\"Name\"]', or remove the annotation";
}

const INTERNAL_OBJECTS: &str = "operators.operatorframework.io/internal-objects";
const PLUGINS: &str = "console.openshift.io/plugins";
const FIRST_RESOURCE: &str = "operatorframework.io/initialization-resource";
const NAMESPACE: &str = "operatorframework.io/suggested-namespace";
const NAMESPACE_TEMPLATE: &str = "operatorframework.io/suggested-namespace-template";
const SUBSCRIPTIONS: &str = "operators.openshift.io/valid-subscription";
const FEATURE_LIST: &str = "operators.openshift.io/infrastructure-features";
const FEATURE_PREFIX: &str = "features.operators.openshift.io/";
/// The features that the console compares with "true" and "false".
const FEATURES: [&str; 10] = [
    "disconnected",
    "fips-compliant",
    "proxy-aware",
    "tls-profiles",
    "token-auth-aws",
    "token-auth-azure",
    "token-auth-gcp",
    "cnf",
    "cni",
    "csi",
];

pub fn check(bundle: &Bundle, csv: Csv, hub: &HubProfile, report: &mut Findings) {
    // An annotation that is not a string is reported as a field of the wrong type.
    let annotations = csv.0.at("metadata.annotations").entries();
    for (key, value) in annotations.filter(|(_, value)| value.as_str().is_some_and(|text| !text.is_empty())) {
        match key {
            NAMESPACE => check_namespace(value, value.text(), report),
            SUBSCRIPTIONS | FEATURE_LIST => check_catalog_filter(key, value, report),
            INTERNAL_OBJECTS | PLUGINS | FIRST_RESOURCE | NAMESPACE_TEMPLATE => {
                check_json(bundle, csv, key, value, report);
            }
            // `hub/missing-feature-annotation` reports the features for a hub that requires them.
            _ if hub.runs(PipelineCheck::Certification) => {}
            _ if key.strip_prefix(FEATURE_PREFIX).is_some_and(|feature| FEATURES.contains(&feature)) => {
                check_feature(key, value, report);
            }
            _ => {}
        }
    }
}

fn check_namespace(annotation: Node, name: &str, report: &mut Findings) {
    report.require(is_dns_label(name), &BROKEN_CONSOLE_ANNOTATION, annotation, || {
        format!("no namespace can have the name `{name}`")
    });
}

fn check_feature(key: &str, value: Node, report: &mut Findings) {
    if !matches!(value.text(), "true" | "false") {
        report
            .add(&BROKEN_CONSOLE_ANNOTATION, value, format!("the console ignores `{key}`, because it is {value}"))
            .help("write \"true\" or \"false\"")
            .cause(FEATURE_PREFIX);
    }
}

/// Checks an annotation that the catalog page parses for every operator at once.
fn check_catalog_filter(key: &str, value: Node, report: &mut Findings) {
    match serde_json::from_str(value.text()) {
        // Many vendors describe their subscription in a sentence, which the console ignores.
        Err(_) if key == SUBSCRIPTIONS => {}
        Err(error) => {
            report
                .add(&BROKEN_CONSOLE_ANNOTATION, value, format!("`{key}` is not JSON: {error}"))
                .severity(Severity::Note);
        }
        Ok(Value::Null) => {}
        Ok(list @ Value::Array(_)) => check_names(key, value, &list, report),
        Ok(_) => {
            report.add(&ANNOTATION_CRASHES_CONSOLE, value, format!("`{key}` is JSON, but not a list"));
        }
    }
}

fn check_names(key: &str, value: Node, json: &Value, report: &mut Findings) {
    let is_list_of_strings = json.as_array().is_some_and(|items| items.iter().all(Value::is_string));
    report.require(is_list_of_strings, &BROKEN_CONSOLE_ANNOTATION, value, || {
        format!("`{key}` is not a JSON list of strings")
    });
}

fn check_json(bundle: &Bundle, csv: Csv, key: &str, value: Node, report: &mut Findings) {
    let json: Value = match serde_json::from_str(value.text()) {
        Ok(json) => json,
        Err(error) => {
            report.add(&BROKEN_CONSOLE_ANNOTATION, value, format!("`{key}` is not JSON: {error}"));
            return;
        }
    };
    let fault = match (key, json["metadata"]["name"].as_str()) {
        (PLUGINS, _) => return check_names(key, value, &json, report),
        (INTERNAL_OBJECTS, _) => {
            check_names(key, value, &json, report);
            return check_internal_objects(bundle, csv, value, &json, report);
        }
        (NAMESPACE_TEMPLATE, Some(name)) => return check_namespace(value, name, report),
        (FIRST_RESOURCE, Some(_)) => first_resource_fault(bundle, csv, value, &json),
        _ => Some("is not an object with `metadata.name`, so the console ignores it".to_owned()),
    };
    if let Some(fault) = fault {
        report.add(&BROKEN_CONSOLE_ANNOTATION, value, format!("`{key}` {fault}"));
    }
}

fn check_internal_objects(bundle: &Bundle, csv: Csv, value: Node, names: &Value, report: &mut Findings) {
    let known = csv.owned_crds().chain(csv.required_crds()).map(|entry| entry.get("name").text());
    for name in names.as_array().into_iter().flatten().filter_map(Value::as_str) {
        if known.clone().all(|known| known != name) {
            let message = format!("`{INTERNAL_OBJECTS}` hides `{name}`, which is no CRD of the CSV");
            report
                .add(&BROKEN_CONSOLE_ANNOTATION, value, message)
                .help(did_you_mean(name, bundle.crds().map(|crd| crd.name())))
                .cause(INTERNAL_OBJECTS);
        }
    }
}

/// Returns why the API server would refuse the resource that the console offers to create after the install.
fn first_resource_fault(bundle: &Bundle, csv: Csv, value: Node, resource: &Value) -> Option<String> {
    let text = |field: &str| resource[field].as_str().unwrap_or_default();
    let gvk = Gvk::new(text("apiVersion"), text("kind"));
    if bundle.crds().any(|crd| crd.group() == gvk.group) && csv.apis("owned").all(|(owned, _)| owned != gvk) {
        return Some(format!("is a {gvk}, which the CSV does not own"));
    }
    let version = bundle.crds().find(|crd| crd.defines(gvk))?.version(gvk.version)?;
    let document = value.parse_embedded().ok()?;
    let violations = schema::violations(version.schema, document.root(), Defaults::Applied);
    // The console opens the resource in a form, where the user fills in the required fields that it lacks.
    let refused = violations.iter().find(|violation| !violation.value.is_map())?;
    Some(format!("is refused by the CRD: `{}` must {}", refused.value.path(), refused.demand))
}
