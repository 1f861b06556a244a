//! Finds RBAC rules and bindings that grant nothing, or less than intended.

use olmship_base::diagnostic::nearest;
use olmship_base::yaml::Node;
use olmship_olm::built_in;
use olmship_olm::bundle::{Bundle, Csv};
use olmship_olm::grants::{Grant, GrantScope, Grants};
use olmship_olm::settings::InstallMode;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// A permission is granted in too narrow a scope. Either a cluster-scoped resource is listed under `permissions`,
    /// which is namespaced unless the operator is installed for all namespaces. Or access to an owned CRD is granted by
    /// a RoleBinding, which OLM does not copy to the namespaces that the operator watches.
    PERMISSION_IN_WRONG_SCOPE: Warning "install/permission-in-wrong-scope", "move the rule to `clusterPermissions`";
    /// An RBAC rule names a resource in the wrong API group, or by its kind instead of its plural. No other rule grants
    /// access to the intended resource.
    PERMISSION_FOR_NO_RESOURCE: Warning "install/permission-for-no-resource", "use the resource's lower-case plural name, and the API group that it belongs to";
    /// An RBAC rule has a misspelt verb, such as `List` or `wacth`, which grants nothing. No other rule grants the
    /// intended verb.
    PERMISSION_WITH_UNKNOWN_VERB: Warning "install/permission-with-unknown-verb", "correct the verb";
    /// A binding refers to a role that is neither in the bundle nor built into the cluster. A binding cannot refer to
    /// the roles that OLM creates from the CSV's permissions, because they get generated names.
    ROLE_NOT_FOUND: Warning "install/role-not-found", "add the role to the bundle, or list its rules in the CSV";
}

const CLUSTER_ROLES: [&str; 7] =
    ["admin", "cluster-admin", "cluster-monitoring-view", "cluster-reader", "edit", "view", "self-provisioner"];
const VERBS: [&str; 8] = ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

pub fn check(bundle: &Bundle, csv: Csv, grants: &Grants, report: &mut Findings) {
    check_roles(bundle, report);
    let watches_others = csv.install_modes().any(|mode| mode != InstallMode::OwnNamespace);
    let own: Vec<_> = bundle.crds().map(|crd| ((crd.group(), crd.plural()), crd)).collect();
    let known: Vec<_> = own.iter().map(|(resource, _)| *resource).chain(built_in::resources()).collect();
    for grant in &grants.known {
        check_verbs(grants, grant, report);
        for resource in grant.resources.items() {
            check_name(&known, grants, grant, resource, report);
            for group in grant.groups.texts().filter(|_| grant.scope != GrantScope::Cluster) {
                let crd = own.iter().find(|(own, _)| *own == (group, resource.text())).map(|(_, crd)| crd);
                let is_global =
                    crd.map_or_else(|| built_in::is_cluster_wide(group, resource.text()), |crd| !crd.is_namespaced());
                let needed = match crd {
                    _ if is_global => GrantScope::Cluster,
                    Some(_) if watches_others => GrantScope::TargetNamespaces,
                    _ => continue,
                };
                check_scope(grants, grant, (group, resource), needed, report);
            }
        }
    }
}

fn check_roles(bundle: &Bundle, report: &mut Findings) {
    for binding in bundle.objects().filter(|object| object.kind().ends_with("RoleBinding")) {
        let kind = binding.0.at("roleRef.kind").text();
        let name = binding.0.at("roleRef.name");
        let is_built_in =
            kind == "ClusterRole" && (name.text().starts_with("system:") || CLUSTER_ROLES.contains(&name.text()));
        if !is_built_in && !name.is_empty() && bundle.object(kind, name.text()).is_none() {
            report.add(
                &ROLE_NOT_FOUND,
                name,
                format!("{binding} grants nothing, since nothing makes the {kind} {name}"),
            );
        }
    }
}

fn check_verbs(grants: &Grants, grant: &Grant, report: &mut Findings) {
    for verb in grant.verbs.items().filter(|verb| !VERBS.contains(&verb.text()) && !matches!(verb.text(), "*" | "use"))
    {
        let Some(meant) = nearest(&verb.text().to_lowercase(), VERBS) else { continue };
        let is_granted = |group| grant.resources.texts().all(|resource| grants.allow(meant, group, resource));
        if !grant.groups.texts().all(is_granted) {
            report
                .add(&PERMISSION_WITH_UNKNOWN_VERB, verb, format!("Kubernetes asks for no verb {verb}"))
                .help(format!("did you mean `{meant}`?"))
                .cause(verb.text());
        }
    }
}

fn check_scope(
    grants: &Grants,
    grant: &Grant,
    (group, resource): (&str, Node),
    needed: GrantScope,
    report: &mut Findings,
) {
    // Some requests for cluster-scoped resources work with a namespaced Role: using an SCC, binding a role, and
    // accessing the Role's own namespace.
    let is_local = |verb: &str| {
        matches!(verb, "use" | "bind")
            || (resource.text() == "namespaces" && !matches!(verb, "list" | "watch" | "create"))
    };
    let mut verbs = grant.verbs.texts().filter(|verb| !is_local(verb)).peekable();
    let is_enough =
        |verb: &str| grants.scope(if verb == "*" { "get" } else { verb }, group, resource.text()) >= Some(needed);
    if verbs.peek().is_none() || verbs.any(is_enough) {
        return;
    }
    if needed == GrantScope::Cluster {
        let message = format!("{resource} belong to no namespace, so a rule for a namespace grants nothing on them");
        report.add(&PERMISSION_IN_WRONG_SCOPE, resource, message).cause("cluster");
    } else {
        let message =
            format!("{resource} are granted only in the operator's own namespace, although it may watch others");
        report
            .add(&PERMISSION_IN_WRONG_SCOPE, resource, message)
            .help("move the rule to the CSV's `permissions`")
            .cause("binding");
    }
}

/// Reports a resource name that is misspelt or in the wrong API group. `known` lists the group and plural name of the
/// bundle's resources and the built-in ones.
fn check_name(known: &[(&str, &str)], grants: &Grants, grant: &Grant, resource: Node, report: &mut Findings) {
    let name = resource.text();
    // olmship knows only the resources of Kubernetes' API groups and of the groups in `known`, so any name may be valid
    // in another group.
    let is_known = |group: &str| built_in::is_kubernetes_group(group) || known.iter().any(|(known, _)| *known == group);
    if grant.groups.texts().any(|group| known.contains(&(group, name)) || !is_known(group)) {
        return;
    }
    let is_meant = |plural: &str| {
        plural.eq_ignore_ascii_case(name) || plural.strip_suffix('s').is_some_and(|one| one.eq_ignore_ascii_case(name))
    };
    let mut meant = known.iter().copied().filter(|(_, plural)| is_meant(plural)).peekable();
    let Some(&(group, plural)) = meant.peek() else { return };
    let verbs = grant.verbs.texts().chain(["get"]);
    if !meant.any(|(group, plural)| verbs.clone().any(|verb| grants.allow(verb, group, plural))) {
        let message = format!("{} has no resource {resource}", grant.groups);
        report
            .add(&PERMISSION_FOR_NO_RESOURCE, resource, message)
            .help(format!("did you mean `{plural}` in the group \"{group}\"?"))
            .cause("rules");
    }
}
