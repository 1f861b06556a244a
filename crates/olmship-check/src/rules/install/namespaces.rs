//! Rules about hard-coded namespaces. Users choose where an operator is installed and which namespaces it watches.

use olmship_base::diagnostic::{Severity, listed};
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv, Deployment};
use olmship_olm::grants::{GrantScope, Grants};
use olmship_olm::settings::InstallMode;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// The bundle hard-codes the operator's namespace: in a binding's subject, in the address of one of its Services,
    /// or in an environment variable or flag. That breaks if users install the operator into another namespace. This is
    /// only a note if the CSV suggests that namespace.
    pub FIXED_NAMESPACE: Warning "install/fixed-namespace", "read the namespace from the pod's `metadata.namespace`, and grant permissions through the CSV";
    /// The `WATCH_NAMESPACE` variable does not depend on the install mode. The operator then ignores resources in its
    /// target namespaces, or tries to watch all namespaces with permissions for only some.
    WATCHES_WRONG_NAMESPACE: Warning "install/watches-wrong-namespace", "set the variable from the field `metadata.annotations['olm.targetNamespaces']`, or support only the install modes that match its value; removing a published mode blocks its users' upgrade";
}

const OWN_NAMESPACE_VARIABLES: [&str; 6] = [
    "POD_NAMESPACE",
    "MY_POD_NAMESPACE",
    "OPERATOR_NAMESPACE",
    "NAMESPACE",
    "SYSTEM_NAMESPACE",
    "LEADER_ELECTION_NAMESPACE",
];
const OWN_NAMESPACE_FLAGS: [&str; 4] =
    ["namespace", "operator-namespace", "leader-election-namespace", "leader-elect-resource-namespace"];

pub fn check(bundle: &Bundle, csv: Csv, grants: &Grants, report: &mut Findings) {
    for (node, namespace) in fixed_namespaces(bundle, csv) {
        let is_name = olmship_base::names::is_dns_label(namespace);
        if is_name {
            let message = format!("`{}` holds only if the operator is installed in `{namespace}`", place(node));
            let finding = report.add(&FIXED_NAMESPACE, node, message).cause(namespace);
            if csv.suggests_namespace(namespace) {
                finding.severity(Severity::Note);
            }
        }
    }
    for variable in variables(csv).filter(|variable| is_watched(variable.get("name").text())) {
        check_watched(bundle, csv, grants, variable, report);
    }
}

fn variables(csv: Csv<'_>) -> impl Iterator<Item = Node<'_>> + Clone {
    csv.containers().flat_map(|container| container.get("env").items())
}

/// Describes a node for a message: a variable by its name, a binding's subject by its kind and name, and anything else
/// by its text.
fn place(node: Node) -> String {
    let holder = node.document().root().follow(&node.path().parent());
    match node.key().text() {
        "value" => holder.get("name").text().to_owned(),
        "namespace" => format!("{} {}", holder.get("kind").text(), holder.get("name").text()),
        _ => node.text().to_owned(),
    }
}

/// Returns each node that hard-codes the operator's namespace, with that namespace.
fn fixed_namespaces<'a>(bundle: &'a Bundle, csv: Csv<'a>) -> Vec<(Node<'a>, &'a str)> {
    let monitored = monitors(bundle).flat_map(|monitor| monitor.at("namespaceSelector.matchNames").items());
    let whole = of_accounts(bundle).chain(of_variables(csv)).chain(monitored).map(|node| (node, node.text()));
    whole.chain(of_flags(csv)).chain(of_addresses(bundle, csv)).collect()
}

fn monitors(bundle: &Bundle) -> impl Iterator<Item = Node<'_>> {
    bundle.objects().filter(|object| object.kind().ends_with("Monitor")).map(|monitor| monitor.0.get("spec"))
}

fn of_accounts(bundle: &Bundle) -> impl Iterator<Item = Node<'_>> {
    let is_own_account = |subject: &Node| {
        subject.get("kind").text() == "ServiceAccount"
            && bundle.accounts().any(|name| name == subject.get("name").text())
    };
    let subjects = bundle.objects().flat_map(|object| object.0.get("subjects").items());
    subjects.filter(is_own_account).map(|subject| subject.get("namespace"))
}

fn of_variables(csv: Csv<'_>) -> impl Iterator<Item = Node<'_>> {
    let own = variables(csv).filter(move |variable| {
        let name = variable.get("name").text();
        let value = variable.get("value").text();
        OWN_NAMESPACE_VARIABLES.contains(&name)
            || (name.ends_with("_NAMESPACE") && !is_watched(name) && is_scaffold_namespace(csv, value))
    });
    own.map(|variable| variable.get("value"))
}

fn of_flags(csv: Csv<'_>) -> impl Iterator<Item = (Node<'_>, &str)> {
    let flags = csv.containers().flat_map(Deployment::flags);
    let own = flags.filter(move |(flag, value, _)| {
        OWN_NAMESPACE_FLAGS.contains(flag) || (flag.ends_with("-namespace") && is_scaffold_namespace(csv, value))
    });
    own.map(|(_, namespace, word)| (word, namespace))
}

fn of_addresses<'a>(bundle: &'a Bundle, csv: Csv<'a>) -> impl Iterator<Item = (Node<'a>, &'a str)> {
    let shipped = bundle.objects().filter(|object| object.kind() == "Service").map(|service| service.name().to_owned());
    let services: Vec<_> = shipped.chain(csv.deployments().map(Deployment::service_name)).collect();
    let words = csv.containers().flat_map(Deployment::words);
    let values = variables(csv).map(|variable| variable.get("value"));
    let endpoints = monitors(bundle).flat_map(|monitor| monitor.get("endpoints").items());
    let server_names = endpoints.map(|endpoint| endpoint.at("tlsConfig.serverName"));
    words.chain(values).chain(server_names).filter_map(move |node| {
        let (service, namespace) = service_address(node.text())?;
        services.iter().any(|own| own == service).then_some((node, namespace))
    })
}

/// Whether this is the namespace that kubebuilder scaffolds, such as `shop-system` for `shop-controller-manager`.
fn is_scaffold_namespace(csv: Csv, namespace: &str) -> bool {
    let prefix = namespace.strip_suffix("-system");
    prefix.is_some_and(|prefix| {
        csv.deployments().any(|deployment| deployment.name().strip_suffix("-controller-manager") == Some(prefix))
    })
}

fn is_watched(variable: &str) -> bool {
    matches!(variable, "WATCH_NAMESPACE" | "WATCH_NAMESPACES")
}

/// Finds an address such as `web.shop.svc` in a text, and returns the Service's name and namespace.
fn service_address(text: &str) -> Option<(&str, &str)> {
    let (host, namespace) = text.split_once(".svc")?.0.rsplit_once('.')?;
    Some((host.rsplit(['/', '=', '@', '.', ' ']).next()?, namespace))
}

fn check_watched(bundle: &Bundle, csv: Csv, grants: &Grants, variable: Node, report: &mut Findings) {
    let name = variable.get("name");
    let value = variable.get("value");
    let field = variable.at("valueFrom.fieldRef.fieldPath");
    let modes = |fits: fn(InstallMode) -> bool| -> Vec<_> {
        csv.install_modes().filter(|mode| !fits(*mode)).map(InstallMode::name).collect()
    };
    let is_confined = || {
        bundle
            .owned_crds()
            .any(|(_, crd)| grants.scope("list", crd.group(), crd.plural()) == Some(GrantScope::TargetNamespaces))
    };
    let (node, watched, unfit) =
        if matches!(field.text(), "metadata.namespace" | "metadata.annotations['olm.operatorNamespace']") {
            (field, "the operator's own namespace".to_owned(), modes(|mode| mode == InstallMode::OwnNamespace))
        } else if !value.is_empty() && !value.text().contains("$(") && value.text() != "*" {
            (value, value.to_string(), modes(|_| false))
        } else if value.is_empty() && !variable.get("valueFrom").is_set() && is_confined() {
            (name, "empty, for all namespaces".to_owned(), modes(|mode| mode == InstallMode::AllNamespaces))
        } else {
            return;
        };
    if !unfit.is_empty() {
        let message = format!("{name} is always {watched}, although the CSV supports {}", listed(unfit));
        report.add(&WATCHES_WRONG_NAMESPACE, node, message).cause("variable");
    }
}
