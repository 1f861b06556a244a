//! Rules about permissions that the operator evidently needs but is not granted.

use olmship_base::diagnostic::listed;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Crd, Csv, Deployment};
use olmship_olm::grants::{GrantScope, Grants};
use olmship_olm::profile::{Distribution, HubProfile};

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// The operator has no permission to list and watch an owned CRD's resources, or the permission goes to a
    /// ServiceAccount that no Deployment uses. The operator starts, but never reconciles those resources.
    CANNOT_WATCH_OWNED_CRD: Warning "install/cannot-watch-owned-crd", "grant `get`, `list` and `watch` on the CRD's resources";
    /// An owned CRD has the status subresource, and the operator has no permission to write it. Permissions on a
    /// resource do not include its status.
    CANNOT_UPDATE_STATUS: Warning "install/cannot-update-status", "grant `update` and `patch` on RESOURCE/status";
    /// The operator may create objects, but may not update the `finalizers` subresource of any owned CRD. OpenShift
    /// requires that permission to make a custom resource the controlling owner of an object. This is checked only for
    /// an OpenShift hub, such as with `--hub openshift`.
    CANNOT_SET_OWNER: Warning "install/cannot-set-owner", "grant `update` on RESOURCE/finalizers";
    /// A container enables leader election, but its ServiceAccount has no permission to use Leases. It never becomes
    /// the leader, and so does nothing.
    LEADER_WITHOUT_LEASES: Warning "install/leader-without-leases", "grant `get`, `create` and `update` on `leases` in coordination.k8s.io";
    /// A container enables leader election, but its ServiceAccount may not create Events. The operator works, and logs
    /// an error each time it becomes the leader.
    LEADER_WITHOUT_EVENTS: Note "install/leader-without-events", "grant `create` and `patch` on `events` in the core group \"\"";
    /// A container protects its metrics with kube-rbac-proxy or `--metrics-secure`, but its ServiceAccount may not
    /// create the reviews that authenticate and authorize callers. Every scrape is rejected.
    CANNOT_AUTHORIZE_METRICS: Warning "install/cannot-authorize-metrics", "grant `create` on `tokenreviews` and `subjectaccessreviews` under `clusterPermissions`";
}

const LEADER_FLAGS: [&str; 4] = ["leader-elect", "enable-leader-election", "leader-election", "enable-leader-elect"];
const LEADER_VARIABLES: [&str; 3] = ["ENABLE_LEADER_ELECTION", "LEADER_ELECT", "LEADER_ELECTION"];

/// The resources that operators usually create with a custom resource as their owner.
const OPERANDS: [(&str, &str); 14] = [
    ("apps", "deployments"),
    ("apps", "statefulsets"),
    ("", "pods"),
    ("", "services"),
    ("", "configmaps"),
    ("apps", "daemonsets"),
    ("apps", "replicasets"),
    ("batch", "jobs"),
    ("batch", "cronjobs"),
    ("apps.openshift.io", "deploymentconfigs"),
    ("", "secrets"),
    ("", "persistentvolumeclaims"),
    ("networking.k8s.io", "ingresses"),
    ("route.openshift.io", "routes"),
];

pub fn check(bundle: &Bundle, csv: Csv, grants: &Grants, hub: &HubProfile, report: &mut Findings) {
    let owned: Vec<_> = bundle.owned_crds().collect();
    check_watches(csv, &owned, grants, report);
    check_status(&owned, grants, report);
    if hub.distribution == Some(Distribution::OpenShift) {
        check_finalizers(&owned, grants, report);
    }
    for deployment in csv.deployments() {
        let grants = grants.of(&[deployment]);
        check_leader_election(deployment, &grants, report);
        // OLM itself grants the permissions that `check_metrics` looks for to a Deployment that serves a webhook or an
        // API service.
        if !csv.gets_certificate(deployment) {
            check_metrics(deployment, &grants, report);
        }
    }
}

fn check_watches(csv: Csv, owned: &[(Node, Crd)], grants: &Grants, report: &mut Findings) {
    let lacking = |grants: &Grants, crd: Crd| -> Vec<_> {
        ["list", "watch"].into_iter().filter(|verb| !grants.allow(verb, crd.group(), crd.plural())).collect()
    };
    for (name, crd) in owned {
        let verbs = lacking(grants, *crd);
        if !verbs.is_empty() {
            let verbs = listed(verbs.iter().map(|verb| format!("`{verb}`")));
            report.add(&CANNOT_WATCH_OWNED_CRD, *name, format!("the operator lacks {verbs} on {name}")).cause("rules");
        }
    }
    let deployments: Vec<_> = csv.deployments().collect();
    let watches_any = |grants: &Grants| owned.iter().any(|(_, crd)| grants.allow("list", crd.group(), crd.plural()));
    if let Some(first) = deployments.first()
        && watches_any(grants)
        && !watches_any(&grants.of(&deployments))
    {
        let message =
            format!("the operator runs as `{}`, and only another account may list its CRDs", first.account_name());
        report
            .add(&CANNOT_WATCH_OWNED_CRD, first.account(), message)
            .help("run the Deployment as the ServiceAccount that has the permissions");
    }
}

fn check_status(owned: &[(Node, Crd)], grants: &Grants, report: &mut Findings) {
    for (name, crd) in
        owned.iter().filter(|(_, crd)| crd.has_status() && grants.allow("watch", crd.group(), crd.plural()))
    {
        let status = format!("{}/status", crd.plural());
        if !["update", "patch"].iter().any(|verb| grants.allow(verb, crd.group(), &status)) {
            report.add(&CANNOT_UPDATE_STATUS, *name, format!("no account may update `{status}`")).cause("rules");
        }
    }
}

fn check_finalizers(owned: &[(Node, Crd)], grants: &Grants, report: &mut Findings) {
    let finalizers = |crd: Crd| format!("{}/finalizers", crd.plural());
    if let Some((name, crd)) = owned.first()
        && let Some((_, operand)) = OPERANDS.iter().find(|(group, resource)| grants.allow("create", group, resource))
        && !owned.iter().any(|(_, crd)| grants.allow("update", crd.group(), &finalizers(*crd)))
    {
        let message = format!(
            "without `update` on `{}`, OpenShift refuses the {operand} that the operator makes such a resource the owner of",
            finalizers(*crd)
        );
        report.add(&CANNOT_SET_OWNER, *name, message);
    }
}

/// Returns the container argument that enables one of these boolean flags, if any. As in Go's `flag` package, the last
/// use of a flag decides.
fn switch<'a>(deployment: Deployment<'a>, flags: &[&str]) -> Option<Node<'a>> {
    let last_use = |container: Node<'a>, flag: &str| {
        let uses = Deployment::words(container).filter_map(|word| {
            let text = word.text().strip_prefix('-')?.trim_start_matches('-');
            let (name, value) = text.split_once('=').unwrap_or((text, "true"));
            (name == flag).then_some((word, value))
        });
        let (word, value) = uses.last()?;
        matches!(value, "1" | "t" | "T" | "true" | "True" | "TRUE").then_some(word)
    };
    deployment.containers().find_map(|container| flags.iter().find_map(|flag| last_use(container, flag)))
}

fn check_leader_election(deployment: Deployment, grants: &Grants, report: &mut Findings) {
    let variables = deployment.containers().flat_map(|container| container.get("env").items());
    let mut enabled = variables.filter(|entry| entry.get("value").text() == "true").map(|entry| entry.get("name"));
    let variable = || enabled.find(|name| LEADER_VARIABLES.contains(&name.text()));
    let Some(flag) = switch(deployment, &LEADER_FLAGS).or_else(variable) else { return };
    let verbs =
        ["get", "create", "update"].into_iter().filter(|verb| !grants.allow(verb, "coordination.k8s.io", "leases"));
    let lacking: Vec<_> = verbs.map(|verb| format!("`{verb}`")).collect();
    report.require(lacking.is_empty(), &LEADER_WITHOUT_LEASES, flag, || {
        format!("{flag} needs {} on `leases`, which `{}` lacks", listed(&lacking), deployment.account_name())
    });
    report.require(!lacking.is_empty() || grants.allow("create", "", "events"), &LEADER_WITHOUT_EVENTS, flag, || {
        format!("{flag} records each election in `events`, which `{}` may not create", deployment.account_name())
    });
}

fn check_metrics(deployment: Deployment, grants: &Grants, report: &mut Findings) {
    let mut images = deployment.containers().map(|container| container.get("image"));
    let proxy = images.find(|image| image.text().contains("kube-rbac-proxy"));
    let Some(guard) = proxy.or_else(|| switch(deployment, &["metrics-secure"])) else { return };
    let reviews = [("authentication.k8s.io", "tokenreviews"), ("authorization.k8s.io", "subjectaccessreviews")];
    let lacking =
        reviews.iter().filter(|(group, resource)| grants.scope("create", group, resource) != Some(GrantScope::Cluster));
    let lacking: Vec<_> = lacking.map(|(_, resource)| format!("`{resource}`")).collect();
    if !lacking.is_empty() && !grants.external_roles().any(|role| role == "system:auth-delegator") {
        let message = format!("`{}` may not create {} in the cluster", deployment.account_name(), listed(lacking));
        report.add(&CANNOT_AUTHORIZE_METRICS, guard, message);
    }
}
