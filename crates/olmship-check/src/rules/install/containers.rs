//! Rules about Deployments that the API server accepts, but in which the operator cannot work.

use olmship_base::diagnostic::did_you_mean;
use olmship_base::names::quantity;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv, Deployment};

use crate::rule::rules;
use crate::{Findings, applied};

rules! {
    family: Install;

    /// A container's memory limit is too small for any process to start. A common cause is the unit: `128m` means 0.128
    /// bytes.
    pub MEMORY_TOO_SMALL: Error "install/memory-too-small", "give the amount in `Mi`, as in 128Mi";
    /// The operator's container has a memory limit of 32Mi or less, such as the 30Mi of older scaffolds. Most operators
    /// exceed that while they fill their caches at start, and are killed.
    LOW_MEMORY_LIMIT: Note "install/low-memory-limit", "measure the operator's memory on a large cluster, and set the limit well above it";
    /// Every Deployment of the CSV has zero replicas. OLM reports a successful install, but the operator does not run.
    NO_REPLICAS: Warning "install/no-replicas", "set `replicas: 1`";
    /// No pod of the operator gets a ServiceAccount token, so the operator cannot authenticate to the API server.
    NO_ACCOUNT_TOKEN: Warning "install/no-account-token", "remove `automountServiceAccountToken`, or mount a token with a projected volume";
    /// An argument or an environment variable contains `$(NAME)`, but the container defines no earlier variable of that
    /// name. Kubernetes leaves the text unexpanded.
    UNDEFINED_VARIABLE: Warning "install/undefined-variable", "define the variable before its first use";
}

/// The memory limit, in bytes, below which container runtimes cannot start any process.
const LEAST_MEMORY: f64 = (1 << 20) as f64;
/// The memory limit, in bytes, that few operators can start with.
const LOW_MEMORY: f64 = (32 << 20) as f64;

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    for container in csv.containers() {
        let limit = container.at("resources.limits.memory");
        let bytes = quantity(limit.text()).filter(|bytes| *bytes > 0.0);
        if bytes.is_some_and(|bytes| bytes < LEAST_MEMORY) {
            let finding = report.add(&MEMORY_TOO_SMALL, limit, format!("a memory limit of {limit} is less than 1Mi"));
            let request = container.at("resources.requests.memory");
            if quantity(request.text()) > bytes {
                finding.related(request.location(), "the API server also refuses a limit below this request");
            }
        } else if bytes.is_some_and(|bytes| bytes <= LOW_MEMORY) && is_operator(csv, container) {
            report.add(&LOW_MEMORY_LIMIT, limit, format!("few operators can start with a memory limit of {limit}"));
        }
        check_variables(container, report);
    }
    let Some(first) = csv.deployments().next() else { return };
    if csv.deployments().all(|deployment| deployment.replicas().as_i64() == Some(0)) {
        report.add(&NO_REPLICAS, first.replicas(), "the operator has 0 replicas");
    }
    if csv.deployments().all(|deployment| lacks_token(bundle, deployment)) {
        let message = format!("the pods of `{}` get no token for `{}`", first.name(), first.account_name());
        report.add(&NO_ACCOUNT_TOKEN, automount(bundle, first), message);
    }
}

/// Whether the container is the operator itself. A sidecar or an init container may need very little memory.
fn is_operator(csv: Csv, container: Node) -> bool {
    let mut main_containers = csv.deployments().flat_map(|deployment| deployment.pod().get("containers").items());
    let runs_operator = csv.operator_image().is_some_and(|image| image.text() == container.get("image").text());
    (runs_operator || container.get("name").text() == "manager") && main_containers.any(|main| main.is(container))
}

/// Returns the effective `automountServiceAccountToken` field. The pod's setting overrides its ServiceAccount's.
fn automount<'a>(bundle: &'a Bundle, deployment: Deployment<'a>) -> Node<'a> {
    let setting = |holder: Node<'a>| holder.get("automountServiceAccountToken");
    let own = setting(deployment.pod());
    let account = bundle.object("ServiceAccount", deployment.account_name());
    account.map_or(own, |account| own.or(setting(account.0)))
}

fn lacks_token(bundle: &Bundle, deployment: Deployment) -> bool {
    let mut mounts = deployment.containers().flat_map(|container| container.get("volumeMounts").items());
    automount(bundle, deployment).as_bool() == Some(false)
        && !mounts.any(|mount| mount.get("mountPath").text().contains("kubernetes.io/serviceaccount"))
}

fn check_variables(container: Node, report: &mut Findings) {
    if !container.get("envFrom").is_empty() {
        return;
    }
    let mut defined = Vec::new();
    let mut check_text = |text: Node, defined: &[&str]| {
        for name in references(text.text()).filter(|name| !defined.contains(name)) {
            report
                .add(
                    &UNDEFINED_VARIABLE,
                    text,
                    format!("`$({name})` stays as it is, since no variable before it has that name"),
                )
                .help(did_you_mean(name, defined.iter().copied()))
                .cause(name);
        }
    };
    for variable in container.get("env").items() {
        check_text(variable.get("value"), &defined);
        defined.push(variable.get("name").text());
    }
    defined.push(applied::CONDITION_VARIABLE);
    for word in Deployment::words(container) {
        check_text(word, &defined);
    }
}

/// Returns the variable names in `$(NAME)` references. It skips lower-case names, such as the shell command
/// `$(hostname)`, and the variables that the kubelet defines for Services.
fn references(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.match_indices("$(").map(|(start, _)| start).filter(|start| !text[..*start].ends_with('$'));
    let names = starts.filter_map(|start| {
        let rest = &text[start + 2..];
        let (name, after) = rest.split_at(rest.find(|char| !matches!(char, 'A'..='Z' | '0'..='9' | '_'))?);
        after.starts_with(')').then_some(name)
    });
    names.filter(|name| !name.is_empty() && !name.contains("_SERVICE_"))
}
