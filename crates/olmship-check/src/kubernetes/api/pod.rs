//! Validates a Deployment's pod template.

use olmship_base::yaml::Node;

use super::Syntax::{Address, DnsLabel, DnsSubdomain, OneOf, QualifiedName, Text};
use super::metadata::{validate_finalizer_domains, validate_labels};
use super::syntax::{PORT, PREEMPTION};
use super::{Validation, affinity, container, resources, security, volumes};

/// The information about a pod that is needed to validate its containers.
#[derive(Clone, Copy)]
pub(super) struct Pod<'a> {
    pub spec: Node<'a>,
    /// Whether OLM adds volumes for a webhook's serving certificate to this pod.
    pub gets_certificate: bool,
}

impl<'a> Pod<'a> {
    pub fn containers(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.spec.get("containers").items().chain(self.spec.get("initContainers").items())
    }

    pub fn volume(self, name: &str) -> Option<Node<'a>> {
        self.spec.get("volumes").items().find(|volume| volume.get("name").text() == name)
    }

    /// Whether the named volume is an image volume. Up to Kubernetes 1.34, the API server drops such a volume and its
    /// mounts without validating them.
    pub fn drops_volume(self, name: Node) -> bool {
        self.volume(name.text()).is_some_and(|volume| volume.get("image").is_set())
    }
}

pub(super) fn validate<'a>(template: Node<'a>, gets_certificate: bool, v: &mut Validation<'a>) {
    let spec = template.get("spec");
    let pod = Pod { spec, gets_certificate };
    v.refuse_if(spec.get("containers").is_empty(), spec.get("containers"), "a pod needs a container");
    v.unique(pod.containers().map(|container| container.get("name")));
    container::validate_all(pod, v);
    volumes::validate(pod, v);
    security::validate_pod(pod, v);
    resources::validate_pod(pod, v);
    affinity::validate(spec, v);
    validate_network(pod, v);
    validate_dns(spec, v);

    v.optional(spec.get("restartPolicy"), OneOf(&["Always"]));
    v.forbidden_if_set(spec.get("activeDeadlineSeconds"), "in a Deployment");
    v.forbidden(spec.get("ephemeralContainers"), "in a Deployment");
    let account = spec.get("serviceAccountName");
    v.optional(if account.is_empty() { spec.get("serviceAccount") } else { account }, DnsSubdomain);
    v.optional(spec.get("nodeName"), DnsSubdomain);
    v.optional(spec.get("priorityClassName"), DnsSubdomain);
    v.if_set(spec.get("runtimeClassName"), DnsSubdomain);
    v.if_set(spec.get("preemptionPolicy"), PREEMPTION);
    validate_labels(spec.get("nodeSelector"), v);
    for gate in spec.get("readinessGates").items() {
        v.required(gate, "conditionType", QualifiedName);
    }
    for gate in spec.get("schedulingGates").items() {
        v.required(gate, "name", QualifiedName);
    }
    v.unique(spec.get("schedulingGates").items().map(|gate| gate.get("name")));
}

/// Validates a template's finalizers, which the API server does only when a pod is created from it.
pub fn validate_finalizers<'a>(template: Node<'a>, v: &mut Validation<'a>) {
    v.each(template.at("metadata.finalizers"), QualifiedName);
    if v.refusals.is_empty() {
        validate_finalizer_domains(template, v);
    }
}

fn validate_network<'a>(pod: Pod<'a>, v: &mut Validation<'a>) {
    v.optional(pod.spec.get("hostname"), DnsLabel);
    v.optional(pod.spec.get("subdomain"), DnsLabel);
    for alias in pod.spec.get("hostAliases").items() {
        v.required(alias, "ip", Address);
        v.each(alias.get("hostnames"), DnsSubdomain);
    }
    let ports = |container: Node<'a>| container.get("ports").items().filter(|port| port.get("hostPort").is_stated());
    let socket = |port: Node<'a>| (protocol(port), port.get("hostIP").text(), port.get("hostPort").text());
    let at_once = pod.spec.get("containers").items().flat_map(ports);
    v.unique_by(at_once.clone(), socket, "this host port is used twice");
    for container in pod.spec.get("initContainers").items() {
        v.unique_by(ports(container), socket, "this host port is used twice");
    }
    for port in pod.containers().flat_map(ports) {
        v.value(port.get("hostPort"), PORT);
    }
    for port in at_once.filter(|_| pod.spec.get("hostNetwork").is_true()) {
        v.refuse_if(
            !port.get("hostPort").same_as(port.get("containerPort")),
            port.get("hostPort"),
            "with `hostNetwork`, `hostPort` must equal `containerPort`",
        );
    }
}

pub fn protocol(port: Node<'_>) -> &str {
    if port.get("protocol").is_empty() { "TCP" } else { port.get("protocol").text() }
}

fn validate_dns<'a>(spec: Node<'a>, v: &mut Validation<'a>) {
    let policy = spec.get("dnsPolicy");
    let config = spec.get("dnsConfig");
    let servers = config.get("nameservers");
    let searches = config.get("searches");
    v.optional(policy, OneOf(&["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]));
    v.refuse_if(policy.text() == "None" && servers.is_empty(), policy, "this policy needs `dnsConfig.nameservers`");
    v.each(servers, Address);
    v.at_most_items(servers, 3);
    v.at_most_items(searches, 32);
    for domain in searches.items().filter(|domain| domain.text() != ".") {
        let plain = domain.text().strip_suffix('.').unwrap_or(domain.text());
        // In a DNS search domain, each label may start with an underscore and may contain more of them.
        let labels: Vec<_> = plain.split('.').map(|label| label.strip_prefix('_').unwrap_or(label)).collect();
        if !DnsSubdomain.allows_text(&labels.join(".").replace('_', "-")) {
            v.value(domain, DnsSubdomain);
        }
    }
    for option in config.get("options").items() {
        v.required(option, "name", Text);
    }
}
