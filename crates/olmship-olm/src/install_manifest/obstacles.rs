//! The reasons why a bundle cannot be installed from `install.yaml`.

use std::collections::HashSet;

use olmship_base::diagnostic::Problem;
use olmship_base::names::{is_label_value, is_lettered_label};
use olmship_base::yaml::Node;

use super::shipped_objects;
use crate::bundle::{Bundle, CRD_KIND, Csv, Deployment, Webhook, key};
use crate::grants::Grants;
use crate::hub::FACTS;
use crate::settings::InstallMode;

const ONLY_WITH_OLM: &str = "remove `publish.manifest`, and let users install with OLM";
const RUN_CHECK: &str = "run `olmship check`, and fix the errors that it reports";
const CONDITION_VARIABLE: &str = "OPERATOR_CONDITION_NAME";

fn refuse<T>(node: Node, reason: impl AsRef<str>, help: impl Into<String>) -> Result<T, Problem> {
    let message = format!("cannot make install.yaml: {}", reason.as_ref());
    Err(Problem::operator(message).at(node.location()).help(help))
}

/// Chooses the install mode. The other two modes need target namespaces, which only each user could choose.
pub fn install_mode(csv: Csv) -> Result<InstallMode, Problem> {
    let usable = [InstallMode::AllNamespaces, InstallMode::OwnNamespace];
    match usable.into_iter().find(|mode| csv.install_mode(*mode).is_true()) {
        Some(mode) => Ok(mode),
        None => refuse(
            csv.spec().get("installModes"),
            "the operator supports neither AllNamespaces nor OwnNamespace",
            format!("support one of these install modes, or {ONLY_WITH_OLM}"),
        ),
    }
}

pub fn require_none(bundle: &Bundle, csv: Csv, namespace: &str) -> Result<(), Problem> {
    require_independence(bundle, csv)?;
    require_expected_namespace(bundle, csv, namespace)?;
    require_names(bundle, csv)?;
    require_creatable_objects(bundle)?;
    require_references(bundle, csv)
}

/// Fails if the operator relies on something that OLM does while it runs.
fn require_independence(bundle: &Bundle, csv: Csv) -> Result<(), Problem> {
    if let Some(service) = csv.spec().at("apiservicedefinitions.owned").items().next() {
        return refuse(service, "the operator owns an API service, which only classic OLM sets up", ONLY_WITH_OLM);
    }
    if let Some(requirement) = bundle.requirements().next() {
        let help = format!("if users can provide the API themselves, list it under `nativeAPIs`; or {ONLY_WITH_OLM}");
        return refuse(requirement, "the operator depends on another operator, which only OLM installs", help);
    }
    let grants = Grants::new(bundle, csv);
    let for_olm = grants.known.iter().filter(|grant| grant.groups.texts().any(|group| group == "operators.coreos.com"));
    let mut resources = for_olm.flat_map(|grant| grant.resources.items());
    if let Some(resource) = resources.find(|resource| resource.text().split('/').next() == Some("operatorconditions")) {
        let help = "if the operator also runs without one, remove this rule: OLM itself grants access to the operator's OperatorCondition";
        return refuse(resource, "the operator uses an OperatorCondition, which exists only with OLM", help);
    }
    match csv.containers().find_map(condition_reference) {
        Some(word) => refuse(word, format!("only OLM sets the variable {CONDITION_VARIABLE}"), ONLY_WITH_OLM),
        None => Ok(()),
    }
}

/// Finds an argument or a variable that refers to OLM's variable, unless the container sets that variable itself.
fn condition_reference(container: Node<'_>) -> Option<Node<'_>> {
    let variables = container.get("env").items();
    if variables.clone().any(|variable| variable.get("name").text() == CONDITION_VARIABLE) {
        return None;
    }
    let mut words = Deployment::words(container).chain(variables.map(|variable| variable.get("value")));
    words.find(|word| word.text().contains(&format!("$({CONDITION_VARIABLE})")))
}

/// Fails if a binding gives the operator its rights only in the namespace that the CSV suggests, and that is another.
fn require_expected_namespace(bundle: &Bundle, csv: Csv, namespace: &str) -> Result<(), Problem> {
    for subject in shipped_objects(bundle).flat_map(|object| object.0.get("subjects").items()) {
        let expected = subject.get("namespace");
        let is_own = bundle.accounts().any(|account| account == subject.get("name").text());
        if is_own && !expected.is_empty() && expected.text() != namespace && csv.suggests_namespace(expected.text()) {
            let reason = format!("this binding works only if the operator is installed in {expected}");
            return refuse(expected, reason, format!("set `publish.manifest.namespace` to {expected}"));
        }
    }
    Ok(())
}

/// Fails unless the names that become labels, and appear in the file's comment, are valid.
fn require_names(bundle: &Bundle, csv: Csv) -> Result<(), Problem> {
    let Some(package) = bundle.annotation(key::PACKAGE) else {
        return refuse(csv.0, "the bundle's annotations name no package", RUN_CHECK);
    };
    for name in [package, csv.0.at("metadata.name")] {
        if name.is_empty() || !is_label_value(name.as_typed()) {
            return refuse(name, format!("the name {name} cannot be a label's value"), RUN_CHECK);
        }
    }
    let mut deployments = HashSet::new();
    for deployment in csv.deployments() {
        let name = deployment.0.get("name");
        if !deployments.insert(name.text()) {
            return refuse(name, format!("there is a second Deployment {name}"), RUN_CHECK);
        }
        if csv.gets_certificate(deployment) && !is_lettered_label(&deployment.service_name()) {
            return refuse(name, format!("a Service for the webhooks cannot be named after {name}"), RUN_CHECK);
        }
    }
    let mut webhooks = HashSet::new();
    let mut admission = csv.webhooks().map(Webhook).filter(|webhook| webhook.configuration_kind().is_some());
    match admission.find(|webhook| !webhooks.insert((webhook.configuration_kind(), webhook.name()))) {
        Some(second) => refuse(second.0, format!("there is a second webhook `{}`", second.name()), RUN_CHECK),
        None => Ok(()),
    }
}

fn require_creatable_objects(bundle: &Bundle) -> Result<(), Problem> {
    let mut seen = HashSet::new();
    for object in shipped_objects(bundle) {
        let version = object.0.get("apiVersion");
        if !FACTS.allows_kind(object.kind()) && !FACTS.newer_kinds.iter().any(|kind| kind == object.kind()) {
            return refuse(object.0.get("kind"), format!("a bundle cannot carry a {}", object.kind()), RUN_CHECK);
        }
        if version.is_empty() || object.name().is_empty() {
            return refuse(object.0, format!("this {} needs an `apiVersion` and a name", object.kind()), RUN_CHECK);
        }
        if let Some(release) = FACTS.removed_in(object.gvk()) {
            let reason = format!("Kubernetes {release} removed {}", object.gvk());
            return refuse(version, reason, "use the API's current version");
        }
        if !seen.insert((object.kind(), object.name())) {
            return refuse(object.0.at("metadata.name"), format!("there is a second {object}"), "remove one of them");
        }
    }
    Ok(())
}

/// Fails if the CSV names a CRD or a Deployment that the bundle lacks.
fn require_references(bundle: &Bundle, csv: Csv) -> Result<(), Problem> {
    let crds: HashSet<_> =
        shipped_objects(bundle).filter(|object| object.kind() == CRD_KIND).map(|crd| crd.name()).collect();
    let converted = csv.webhooks().flat_map(|webhook| webhook.get("conversionCRDs").items());
    let mut named = csv.owned_crds().map(|entry| entry.get("name")).chain(converted);
    if let Some(name) = named.find(|name| !crds.contains(name.text())) {
        return refuse(name, format!("the bundle lacks the CRD {name}"), RUN_CHECK);
    }
    let mut served_by = csv.webhooks().map(|webhook| webhook.get("deploymentName"));
    match served_by.find(|name| csv.deployments().all(|deployment| deployment.name() != name.text())) {
        Some(name) => refuse(name, format!("the CSV lacks the Deployment {name}"), RUN_CHECK),
        None => Ok(()),
    }
}
