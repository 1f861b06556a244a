//! Rules about pods for which an ordinary cluster has no node.

use olmship_base::names::quantity;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Csv, Deployment};

use crate::Findings;
use crate::kubernetes::rollout::{exclusion, matches_pods, may_exclude, replicas, required_terms};
use crate::rule::rules;

rules! {
    family: Install;

    /// A container requests more CPU, memory or disk than nearly any node has, so its pod stays Pending. A common cause
    /// is the unit: `cpu: 500` means 500 cores.
    pub REQUEST_TOO_LARGE: Warning "install/request-too-large", "check the unit, as in 500m of CPU and 512Mi of memory";
    /// A pod needs something that an ordinary cluster may lack: a node with a particular name, label, device, kernel
    /// setting, security profile or storage driver, another scheduler, a second node, or a pod to run beside. Without it
    /// the pod never starts, and the install times out.
    pub NEEDS_SPECIAL_NODE: Warning "install/needs-special-node", "remove the requirement or make it a preference, or waive this if your docs tell users to prepare their nodes";
}

const GIB: f64 = (1 << 30) as f64;
/// The request of each resource from which on a pod fits on hardly any node.
const TOO_MUCH: [(&str, f64); 3] = [("cpu", 32.0), ("memory", 128.0 * GIB), ("ephemeral-storage", 1024.0 * GIB)];
const HOSTNAME: &str = "kubernetes.io/hostname";
const ARCHITECTURES: &[&str] = &["amd64", "arm64", "ppc64le", "s390x"];
/// The sysctls that a kubelet allows by default.
const SAFE_SYSCTLS: [&str; 12] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];

/// A field of a pod, and what it needs of the cluster.
type Need<'a> = (Node<'a>, String);

pub fn check(csv: Csv, report: &mut Findings) {
    for deployment in csv.deployments().filter(|deployment| replicas(*deployment) > 0) {
        check_requests(deployment, report);
        let needs = [needed_labels(deployment.pod()), needed_features(deployment), needed_neighbours(csv, deployment)];
        for (node, what) in needs.into_iter().flatten() {
            let message = format!("no pod of `{}` starts without {what}", deployment.name());
            report.add(&NEEDS_SPECIAL_NODE, node, message).cause(what);
        }
    }
}

/// Returns a container's requests. A limit counts as a request where there is none.
fn requests(container: Node<'_>) -> impl Iterator<Item = (&str, Node<'_>)> {
    let stated = container.at("resources.requests");
    stated
        .entries()
        .chain(container.at("resources.limits").entries().filter(move |(name, _)| !stated.get(name).is_set()))
}

fn check_requests(deployment: Deployment, report: &mut Findings) {
    for (resource, amount) in deployment.containers().flat_map(requests) {
        if TOO_MUCH.iter().any(|(name, limit)| *name == resource && quantity(amount.text()) >= Some(*limit)) {
            let message =
                format!("`{}` requests {amount} of `{resource}`, which hardly any node has", deployment.name());
            report.add(&REQUEST_TOO_LARGE, amount, message);
        }
    }
}

/// The values that a label has on ordinary nodes.
enum NodeLabel {
    OneOf(&'static [&'static str]),
    /// Each node has its own value.
    Unique,
    /// `install/needs-control-plane-node` reports a role that clusters lack.
    Role,
    Absent,
}

impl NodeLabel {
    fn named(key: &str) -> Self {
        match key.strip_prefix("beta.").unwrap_or(key).strip_prefix("node-role.kubernetes.io/") {
            Some("control-plane" | "master" | "worker") => Self::Role,
            _ if key.ends_with("kubernetes.io/os") => Self::OneOf(&["linux"]),
            _ if key.ends_with("kubernetes.io/arch") => Self::OneOf(ARCHITECTURES),
            _ if key == HOSTNAME => Self::Unique,
            _ => Self::Absent,
        }
    }

    /// Whether some ordinary node satisfies a node selector's requirement.
    fn satisfies(self, operator: &str, is_listed: impl Fn(&str) -> bool) -> bool {
        match (self, operator) {
            (Self::Role, _) => true,
            (Self::OneOf(values), "In") => values.iter().any(|value| is_listed(value)),
            (Self::OneOf(values), "NotIn") => !values.iter().all(|value| is_listed(value)),
            (Self::OneOf(_) | Self::Unique, _) => matches!(operator, "Exists" | "NotIn"),
            (Self::Absent, _) => matches!(operator, "DoesNotExist" | "NotIn"),
        }
    }
}

fn needed_labels(pod: Node<'_>) -> Vec<Need<'_>> {
    let mut needs = Vec::new();
    for (key, value) in pod.get("nodeSelector").entries() {
        if !NodeLabel::named(key).satisfies("In", |usual| usual == value.text()) {
            needs.push((value, format!("a node whose label `{key}` is {value}")));
        }
    }
    let terms = pod.at("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms");
    if !terms.is_empty() && !terms.items().any(matches_ordinary_node) {
        needs.push((terms, "a node that matches its node affinity".to_owned()));
    }
    let spread = pod.get("topologySpreadConstraints").items();
    let strict = spread.filter(|constraint| constraint.get("whenUnsatisfiable").text() == "DoNotSchedule");
    let together = pod.at("affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution").items();
    for key in strict.chain(together).map(|term| term.get("topologyKey")) {
        if matches!(NodeLabel::named(key.text()), NodeLabel::Absent) {
            needs.push((key, format!("a node with the label {key}")));
        }
    }
    needs
}

/// An empty term matches no node.
fn matches_ordinary_node(term: Node) -> bool {
    let holds = |requirement: Node, label: NodeLabel| {
        let is_listed = |usual: &str| requirement.get("values").texts().any(|value| value == usual);
        label.satisfies(requirement.get("operator").text(), is_listed)
    };
    let expressions = term.get("matchExpressions");
    let fields = term.get("matchFields");
    !(expressions.is_empty() && fields.is_empty())
        && expressions.items().all(|expression| holds(expression, NodeLabel::named(expression.get("key").text())))
        && fields.items().all(|field| holds(field, NodeLabel::Unique))
}

fn needed_features(deployment: Deployment<'_>) -> Vec<Need<'_>> {
    let pod = deployment.pod();
    let mut needs = Vec::new();
    let mut need = |node, is_usual: bool, what: &str| {
        if !is_usual && !Node::is_empty(node) {
            needs.push((node, format!("{what} {node}")));
        }
    };
    let scheduler = pod.get("schedulerName");
    need(scheduler, scheduler.text() == "default-scheduler", "the scheduler");
    need(pod.get("nodeName"), false, "the node");
    need(pod.at("os.name"), pod.at("os.name").text() != "windows", "a node that runs");
    for name in pod.at("securityContext.sysctls").items().map(|sysctl| sysctl.get("name")) {
        need(name, SAFE_SYSCTLS.contains(&name.text().replace('/', ".").as_str()), "a kubelet that allows the sysctl");
    }
    for volume in pod.get("volumes").items() {
        need(volume.at("csi.driver"), false, "the CSI driver");
    }
    for holder in deployment.containers().chain([pod]) {
        for profile in holder.get("securityContext").each_set(&["seccompProfile", "appArmorProfile"]) {
            need(profile.get("localhostProfile"), false, "a node with the security profile");
        }
    }
    for (resource, amount) in deployment.containers().flat_map(requests) {
        if (resource.contains('/') || resource.starts_with("hugepages-")) && quantity(amount.text()) > Some(0.0) {
            need(amount.key(), false, "a node that offers");
        }
    }
    needs
}

fn needed_neighbours<'a>(csv: Csv<'a>, deployment: Deployment<'a>) -> Vec<Need<'a>> {
    let mut needs = Vec::new();
    for term in required_terms(deployment, "podAffinity") {
        if !csv.deployments().any(|other| matches_pods(term, other)) {
            needs.push((term, "a pod that matches its pod affinity, which the CSV does not create".to_owned()));
        }
    }
    let mut others = csv.deployments().filter(|other| !other.0.is(deployment.0) && replicas(*other) > 0);
    if may_exclude(deployment)
        && let Some(apart) = others.find_map(|other| exclusion(deployment, other))
    {
        needs.push((apart.node, format!("a second node, because of {}", apart.what)));
    }
    needs
}
