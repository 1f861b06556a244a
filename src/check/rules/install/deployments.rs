use std::collections::HashSet;

use crate::bundle::{Bundle, Csv, Deployment};
use crate::check::Findings;
use crate::check::rule::rules;
use crate::diagnostic::listed;
use crate::names::{is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name};
use crate::yaml::Node;

rules! {
    /// The API server refuses a Deployment of the CSV, for its name, labels, containers, ports or volumes.
    INVALID_DEPLOYMENT: Error "install/invalid-deployment", "correct the field";
    /// A Deployment's selector is empty, or does not match the labels of its own pods.
    SELECTOR_MISSES_PODS: Error "install/selector-misses-pods", "give the pod template every label that the selector asks for";
    /// A Deployment runs as a service account that neither the CSV's permissions nor a manifest
    /// creates. No pod starts, and OLM's own objects do not say why.
    UNDECLARED_ACCOUNT: Error "install/undeclared-account", "list the account under `permissions`, with an empty `rules` if it needs none";
    /// No account of the operator may list and watch an owned CRD. Such an operator runs, and never
    /// acts on a resource.
    CANNOT_WATCH_OWNED_CRD: Warning "install/cannot-watch-owned-crd", "grant `get`, `list` and `watch` on it";
}

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let strategy = csv.spec().at("install.strategy");
    report.require(matches!(strategy.text(), "deployment" | ""), &INVALID_DEPLOYMENT, strategy, || {
        "the only install strategy is `deployment`".to_owned()
    });
    let accounts = bundle.objects().filter(|object| object.kind() == "ServiceAccount").map(|account| account.name());
    let declared: HashSet<_> = csv
        .permissions()
        .map(|permission| permission.get("serviceAccountName").text())
        .chain(accounts)
        .chain(["default"])
        .collect();
    let mut names = HashSet::new();
    for deployment in csv.deployments() {
        let name = deployment.0.get("name");
        report.require(is_dns_subdomain(name.text()) && names.insert(name.text()), &INVALID_DEPLOYMENT, name, || {
            format!("{name} is not a valid name, or is a second Deployment's")
        });
        check_selector(deployment, report);
        check_pod(csv, deployment, report);
        report.require(declared.contains(deployment.account_name()), &UNDECLARED_ACCOUNT, deployment.account(), || {
            format!("nothing creates the service account {}", deployment.account())
        });
    }
    check_access(bundle, csv, report);
}

fn check_selector(deployment: Deployment, report: &mut Findings) {
    let (selector, labels) = (deployment.selector(), deployment.pod_labels());
    let (wanted, expressions) = (selector.get("matchLabels"), selector.get("matchExpressions"));
    report.require(!wanted.is_empty() || !expressions.is_empty(), &SELECTOR_MISSES_PODS, selector, || {
        format!("Deployment `{}` has no selector", deployment.name())
    });
    for (key, value) in
        wanted.entries().filter(|(key, value)| !labels.get(key).exists() || labels.get(key).text() != value.text())
    {
        report
            .add(
                &SELECTOR_MISSES_PODS,
                value,
                format!("the selector asks for `{key}` to be {value}, but on the pods it is {}", labels.get(key)),
            )
            .related(labels.get(key).location(), "the pods' labels");
    }
    for expression in expressions.items() {
        let label = labels.get(expression.get("key").text());
        let is_listed = label.exists() && expression.get("values").texts().any(|value| value == label.text());
        let holds = match expression.get("operator").text() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => label.exists(),
            operator => operator == "DoesNotExist" && !label.exists(),
        };
        report.require(holds, &SELECTOR_MISSES_PODS, expression, || {
            "the pods' labels do not satisfy this expression".to_owned()
        });
    }
}

fn check_pod(csv: Csv, deployment: Deployment, report: &mut Findings) {
    let mut demand = |holds: bool, node: Node, message: &str| {
        report.require(holds, &INVALID_DEPLOYMENT, node, || message.to_owned())
    };
    for (key, value) in deployment.pod_labels().entries().chain(deployment.0.get("label").entries()) {
        demand(
            is_qualified_name(key) && is_label_value(value.text()),
            value,
            "a label's key and value take up to 63 letters, digits and inner `-_.`",
        );
    }
    let (pod, strategy) = (deployment.pod(), deployment.0.at("spec.strategy"));
    demand(!pod.get("containers").is_empty(), pod.get("containers"), "a pod needs a container");
    demand(
        matches!(pod.get("restartPolicy").text(), "" | "Always"),
        pod.get("restartPolicy"),
        "a Deployment's pods must have `restartPolicy: Always`",
    );
    demand(
        strategy.get("type").text() != "Recreate" || !strategy.get("rollingUpdate").is_set(),
        strategy.get("rollingUpdate"),
        "`rollingUpdate` cannot be set when the strategy is Recreate",
    );
    // OLM adds these two to a Deployment that serves a webhook or an API.
    let serves = csv
        .webhooks()
        .chain(csv.spec().at("apiservicedefinitions.owned").items())
        .any(|served| served.get("deploymentName").text() == deployment.name());
    let volumes = pod.get("volumes").items().map(|volume| volume.get("name").text()).chain(if serves {
        vec!["apiservice-cert", "webhook-cert"]
    } else {
        Vec::new()
    });
    let mut names = HashSet::new();
    for container in deployment.containers() {
        let name = container.get("name");
        demand(
            is_dns_label(name.text()) && names.insert(name.text()),
            name,
            "a container needs a name of its own, of lower-case letters, digits and dashes",
        );
        demand(!container.get("image").is_empty(), container.get("image"), "this container has no image");
        demand(
            matches!(container.get("imagePullPolicy").text(), "" | "Always" | "IfNotPresent" | "Never"),
            container.get("imagePullPolicy"),
            "the pull policy is Always, IfNotPresent or Never",
        );
        for mount in container.get("volumeMounts").items().map(|mount| mount.get("name")) {
            demand(
                serves_certificate(container, mount, serves) || volumes.clone().any(|volume| volume == mount.text()),
                mount,
                "the pod has no volume of this name",
            );
        }
        for variable in container.get("env").items() {
            demand(!variable.get("name").is_empty(), variable, "an environment variable needs a name");
            demand(
                variable.get("value").is_empty() || !variable.get("valueFrom").is_set(),
                variable.get("valueFrom"),
                "a variable has `value` or `valueFrom`, not both",
            );
        }
        for port in container.get("ports").items() {
            demand(port.get("name").text().len() <= 15, port.get("name"), "a port's name takes at most 15 characters");
            demand(
                port.get("containerPort").as_i64().is_none_or(|number| (1..=65535).contains(&number)),
                port.get("containerPort"),
                "a port lies between 1 and 65535",
            );
        }
    }
}

/// OLM replaces whatever is mounted where it puts a webhook's certificate.
fn serves_certificate(container: Node, name: Node, serves: bool) -> bool {
    let is_certificate = |mount: Node| {
        mount.get("name").text() == name.text()
            && mount.get("mountPath").text().trim_end_matches('/').ends_with("/serving-certs")
    };
    serves && container.get("volumeMounts").items().any(is_certificate)
}

fn check_access(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let roles = bundle.objects().filter(|object| object.kind().ends_with("Role"));
    let bound = bundle
        .objects()
        .filter(|object| object.kind().ends_with("RoleBinding"))
        .map(|binding| binding.0.at("roleRef.name").text());
    // A role from outside the bundle may grant anything.
    if bound.clone().any(|name| {
        roles.clone().all(|role| role.name() != name)
            && !name.starts_with("system:")
            && !name.starts_with("extension-apiserver")
    }) {
        return;
    }
    let bound_roles = roles.filter(|role| bound.clone().any(|name| name == role.name())).map(|role| role.0);
    let rules: Vec<Node> =
        csv.permissions().chain(bound_roles).flat_map(|holder| holder.get("rules").items()).collect();
    let mut seen = HashSet::new();
    for name in csv.owned_crds().map(|entry| entry.get("name")).filter(|name| seen.insert(name.text())) {
        let Some((resource, group)) = name.text().split_once('.') else { continue };
        let covers =
            |rule: &Node, key: &str, wanted: &str| rule.get(key).texts().any(|named| named == wanted || named == "*");
        let is_granted = |verb: &&str| {
            rules.iter().any(|rule| {
                covers(rule, "apiGroups", group) && covers(rule, "resources", resource) && covers(rule, "verbs", verb)
            })
        };
        let lacking: Vec<_> = ["list", "watch"].into_iter().filter(|verb| !is_granted(verb)).collect();
        report.require(lacking.is_empty(), &CANNOT_WATCH_OWNED_CRD, name, || {
            format!("the operator lacks {} on {name}", listed(lacking.iter().map(|verb| format!("`{verb}`"))))
        });
    }
}
