//! Rules about Services, probes, monitors and webhooks whose selector or port matches nothing.

use olmship_base::diagnostic::{Finding, Severity, did_you_mean};
use olmship_base::yaml::{Kind, Node};
use olmship_olm::bundle::{Bundle, Csv, Deployment, Object, webhook_ports};

use crate::Findings;
use crate::kubernetes::api::{has_labels, selects};
use crate::rule::rules;

rules! {
    family: Install;

    /// A Service or PodDisruptionBudget selects no pod of the CSV, or a ServiceMonitor selects no Service of the
    /// bundle. Waive this if the operator creates the selected objects. It is an error for the Service that OLM creates
    /// for a webhook, whose selector copies only the Deployment's `matchLabels`.
    SELECTS_NOTHING: Warning "install/selects-nothing", "change the selector or the labels so that they match";
    /// The Service that OLM creates for a webhook also selects the pods of another Deployment, so some webhook calls
    /// fail.
    SELECTS_OTHER_PODS: Warning "install/selects-other-pods", "add a label that is unique to each Deployment to its selector and its pods; also rename a published Deployment, because its selector is immutable";
    /// A Service, ServiceMonitor, probe or webhook points to a port that does not exist. A port name must match a
    /// declared port. A webhook without `targetPort` is routed to its `containerPort`. An unknown port name in a
    /// readiness or startup probe is an error, because the pod never becomes ready.
    pub PORT_NOT_FOUND: Warning "install/port-not-found", "use a port that the container declares";
    /// A webhook's rule names a resource or version that does not exist in the bundle's API group, so the webhook is
    /// never called.
    WEBHOOK_MATCHES_NOTHING: Warning "install/webhook-matches-nothing", "use the CRD's plural name, and a version that the CRD serves";
}

/// The default port on which controller-runtime serves webhooks.
const WEBHOOK_PORT: &str = "9443";

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    for object in bundle.objects() {
        match object.kind() {
            "Service" => check_service(csv, object, report),
            "ServiceMonitor" => check_monitor(bundle, object, report),
            "PodDisruptionBudget" => check_budget(csv, object, report),
            _ => {}
        }
    }
    for deployment in csv.deployments() {
        for container in deployment.containers() {
            check_probes(container, report);
        }
        if csv.gets_certificate(deployment) {
            check_webhook_service(csv, deployment, report);
        }
        for webhook in csv.webhooks_of(deployment) {
            check_webhook_port(deployment, webhook, report);
        }
    }
    for rule in csv.webhooks().flat_map(|webhook| webhook.get("rules").items()) {
        check_webhook_rule(bundle, rule, report);
    }
}

/// Reports a port name that none of the `declared` ports has. `user` describes the object that refers to the port.
fn check_name<'a, 'r>(
    user: &str,
    port: Node,
    declared: impl Iterator<Item = Node<'a>> + Clone,
    report: &'r mut Findings,
) -> Option<&'r mut Finding> {
    let names = declared.map(|port| port.get("name").text()).filter(|name| !name.is_empty());
    let is_unknown = port.kind() == Kind::String && !port.is_empty() && names.clone().all(|name| name != port.text());
    is_unknown.then(|| {
        let message = format!("{user} leads to a port named {port}, and there is none");
        report.add(&PORT_NOT_FOUND, port, message).help(did_you_mean(port.text(), names)).cause(port.text())
    })
}

fn check_probes(container: Node, report: &mut Findings) {
    let mut flags = Deployment::flags(container);
    let served = flags
        .find(|(flag, ..)| *flag == "health-probe-bind-address")
        .and_then(|(_, address, _)| address.rsplit_once(':'));
    let probes = container.each_set(&["livenessProbe", "readinessProbe", "startupProbe"]);
    for probe in probes {
        let action = probe.get("httpGet").or(probe.get("tcpSocket"));
        let port = action.get("port");
        // The kubelet discards the result of a probe that it cannot run, so a liveness probe does no harm.
        if let Some(finding) = check_name("the probe", port, container.get("ports").items(), report)
            && probe.key().text() != "livenessProbe"
        {
            finding.severity(Severity::Error);
        }
        if let Some((_, served)) = served
            && matches!(action.get("path").text(), "/healthz" | "/readyz")
            && action.get("scheme").text() != "HTTPS"
            && port.as_i64().zip(served.parse::<i64>().ok()).is_some_and(|(asked, served)| asked != served)
        {
            let message =
                format!("the probe asks port {port}, but `--health-probe-bind-address` serves it on {served}");
            report.add(&PORT_NOT_FOUND, port, message).help(format!("set `port: {served}`")).cause(served);
        }
    }
}

fn check_webhook_service(csv: Csv, deployment: Deployment, report: &mut Findings) {
    let service = deployment.service_name();
    let labels = deployment.selector().get("matchLabels");
    let is_selected = |other: &Deployment| other.name() != deployment.name() && has_labels(other.pod_labels(), labels);
    if labels.is_empty() {
        let expressions = deployment.selector().get("matchExpressions");
        if !expressions.is_empty() {
            report
                .add(
                    &SELECTS_NOTHING,
                    expressions,
                    format!("OLM's Service `{service}` selects no pod, since it takes only `matchLabels`"),
                )
                .severity(Severity::Error)
                .help("select the pods by `matchLabels`");
        }
    } else if let Some(other) = csv.deployments().find(is_selected) {
        let message =
            format!("OLM's Service `{service}` selects {labels}, which the pods of `{}` have too", other.name());
        report.add(&SELECTS_OTHER_PODS, labels, message).related(other.pod_labels().location(), "those pods");
    }
}

fn check_budget(csv: Csv, budget: Object, report: &mut Findings) {
    let selector = budget.0.at("spec.selector");
    if !csv.deployments().any(|deployment| selects(selector, deployment.pod_labels())) {
        report.add(&SELECTS_NOTHING, selector, format!("{budget} selects {selector}, which no pod of the CSV has"));
    }
}

fn check_service(csv: Csv, service: Object, report: &mut Findings) {
    let selector = service.0.at("spec.selector");
    if selector.is_empty() {
        return;
    }
    let selected = csv.deployments().filter(|deployment| has_labels(deployment.pod_labels(), selector));
    if selected.clone().next().is_none() {
        report.add(&SELECTS_NOTHING, selector, format!("{service} selects {selector}, which no pod of the CSV has"));
        return;
    }
    for port in service.0.at("spec.ports").items() {
        check_name(&service.to_string(), port.get("targetPort"), selected.clone().flat_map(Deployment::ports), report);
    }
}

fn check_monitor(bundle: &Bundle, monitor: Object, report: &mut Findings) {
    let selector = monitor.0.at("spec.selector");
    let services = bundle.objects().filter(|object| object.kind() == "Service");
    let selected = services.clone().filter(|service| selects(selector, service.0.at("metadata.labels")));
    if selected.clone().next().is_none() {
        // If the bundle has no Services at all, the operator presumably creates them at run time.
        report.require(services.count() == 0, &SELECTS_NOTHING, selector, || {
            format!("{monitor} selects no Service of the bundle")
        });
        return;
    }
    for endpoint in monitor.0.at("spec.endpoints").items() {
        let ports = selected.clone().flat_map(|service| service.0.at("spec.ports").items());
        check_name(&monitor.to_string(), endpoint.get("port"), ports, report);
    }
}

fn check_webhook_port(deployment: Deployment, webhook: Node, report: &mut Findings) {
    let stated = webhook.get("targetPort");
    let (_, target) = webhook_ports(webhook);
    check_name("the webhook", stated, deployment.ports(), report);
    let mut numbers = deployment.ports().map(|port| port.get("containerPort").text());
    let is_for_webhooks =
        |port: &Node| port.get("name").text().contains("webhook") || port.get("containerPort").text() == WEBHOOK_PORT;
    if let Some(port) = deployment.ports().find(is_for_webhooks).map(|port| port.get("containerPort"))
        && stated.kind() != Kind::String
        && numbers.all(|number| number != target)
    {
        let message = format!("the webhook is sent to port {target}, but the container declares {port} for webhooks");
        report
            .add(&PORT_NOT_FOUND, stated.or(webhook.get("containerPort")), message)
            .help(format!("set `targetPort: {}`", port.text()))
            .cause(target);
    }
}

fn check_webhook_rule(bundle: &Bundle, rule: Node, report: &mut Findings) {
    let groups = rule.get("apiGroups").texts();
    if !groups.clone().all(|group| bundle.crds().any(|crd| crd.group() == group)) {
        return;
    }
    let crds = bundle.crds().filter(|crd| groups.clone().any(|group| group == crd.group()));
    let versions = rule.get("apiVersions");
    for resource in rule.get("resources").items().filter(|resource| !resource.text().starts_with('*')) {
        let plural = resource.text().split('/').next().unwrap_or_default();
        let Some(crd) = crds.clone().find(|crd| crd.plural() == plural) else {
            report
                .add(
                    &WEBHOOK_MATCHES_NOTHING,
                    resource,
                    format!("the bundle has no resource {resource} in {}", rule.get("apiGroups")),
                )
                .help(did_you_mean(plural, crds.clone().map(|crd| crd.plural())));
            continue;
        };
        let is_served = |name: &str| name == "*" || crd.version(name).is_some_and(|version| version.served);
        report.require(
            versions.is_empty() || versions.texts().any(is_served),
            &WEBHOOK_MATCHES_NOTHING,
            versions,
            || format!("`{}` serves none of {versions}", crd.name()),
        );
    }
}
