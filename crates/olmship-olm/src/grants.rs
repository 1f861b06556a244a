//! Collects the permissions of each ServiceAccount, from the CSV and from the bundle's roles and bindings.

use olmship_base::yaml::Node;

use crate::bundle::{Bundle, Csv, Deployment, Object};
use crate::settings::InstallMode;

/// Where an RBAC rule applies. Each scope includes the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GrantScope {
    OwnNamespace,
    /// OLM copies `permissions` to each namespace that the operator is to watch.
    TargetNamespaces,
    Cluster,
}

/// One RBAC rule, as granted to one ServiceAccount.
#[derive(Clone, Copy)]
pub struct Grant<'a> {
    pub account: &'a str,
    pub groups: Node<'a>,
    pub resources: Node<'a>,
    pub verbs: Node<'a>,
    /// The rule's `resourceNames`. If not empty, the rule applies only to the objects with these names.
    pub names: Node<'a>,
    pub scope: GrantScope,
}

impl<'a> Grant<'a> {
    pub fn new(account: &'a str, rule: Node<'a>, scope: GrantScope) -> Self {
        Self {
            account,
            groups: rule.get("apiGroups"),
            resources: rule.get("resources"),
            verbs: rule.get("verbs"),
            names: rule.get("resourceNames"),
            scope,
        }
    }

    pub fn covers(&self, verb: &str, group: &str, resource: &str) -> bool {
        // A `create` request has no object name, so a rule with `resourceNames` never allows it.
        self.lists(verb, group, resource) && (verb != "create" || self.names.is_empty())
    }

    /// Whether the rule lists the verb, the group and the resource, by name or with a wildcard.
    pub fn lists(&self, verb: &str, group: &str, resource: &str) -> bool {
        let has = |list: Node, wanted: &str| list.texts().any(|named| named == wanted || named == "*");
        let has_part =
            |(_, part): (&str, &str)| self.resources.texts().any(|named| named.strip_prefix("*/") == Some(part));
        has(self.groups, group)
            && (has(self.resources, resource) || resource.split_once('/').is_some_and(has_part))
            && has(self.verbs, verb)
    }
}

/// A binding to a role whose rules are not in the bundle.
#[derive(Clone, Copy)]
struct Binding<'a> {
    account: &'a str,
    role: &'a str,
    scope: GrantScope,
}

impl Binding<'_> {
    /// Whether the role could grant the verb. An unknown role could grant anything, while the built-in `system:` roles
    /// grant none of the permissions that olmship checks.
    fn may_grant(&self, verb: &str) -> bool {
        match self.role {
            "view" | "cluster-reader" => matches!(verb, "get" | "list" | "watch"),
            "cluster-monitoring-view" | "extension-apiserver-authentication-reader" => false,
            role => !role.starts_with("system:"),
        }
    }
}

#[derive(Clone, Default)]
pub struct Grants<'a> {
    pub known: Vec<Grant<'a>>,
    external: Vec<Binding<'a>>,
}

impl<'a> Grants<'a> {
    pub fn new(bundle: &'a Bundle, csv: Csv<'a>) -> Self {
        let mut grants = Self::default();
        // In AllNamespaces mode, OLM also turns `permissions` into ClusterRoles.
        let is_always_global = csv.install_modes().eq([InstallMode::AllNamespaces]);
        let namespaced = if is_always_global { GrantScope::Cluster } else { GrantScope::TargetNamespaces };
        for (list, scope) in [("permissions", namespaced), ("clusterPermissions", GrantScope::Cluster)] {
            for entry in csv.strategy().get(list).items() {
                grants.add(entry.get("serviceAccountName").text(), entry, scope);
            }
        }
        for binding in bundle.objects().filter(|object| object.kind().ends_with("RoleBinding")) {
            let scope = if binding.kind() == "RoleBinding" { GrantScope::OwnNamespace } else { GrantScope::Cluster };
            let kind = binding.0.at("roleRef.kind").text();
            let name = binding.0.at("roleRef.name").text();
            let role = bundle.object(kind, name).filter(|role| !role.0.get("aggregationRule").is_set());
            for account in binding.0.get("subjects").items().map(|subject| subject.get("name").text()) {
                match role {
                    Some(role) => grants.add(account, role.0, scope),
                    None => grants.external.push(Binding { account, role: name, scope }),
                }
            }
        }
        grants
    }

    fn add(&mut self, account: &'a str, role: Node<'a>, scope: GrantScope) {
        self.known.extend(role.get("rules").items().map(|rule| Grant::new(account, rule, scope)));
    }

    /// Returns only the permissions of the ServiceAccounts that these Deployments run as.
    pub fn of(&self, deployments: &[Deployment]) -> Self {
        let is_used = |account: &str| deployments.iter().any(|deployment| deployment.account_name() == account);
        Self {
            known: self.known.iter().filter(|grant| is_used(grant.account)).copied().collect(),
            external: self.external.iter().filter(|binding| is_used(binding.account)).copied().collect(),
        }
    }

    /// Returns the names of the bound roles whose rules are not in the bundle.
    pub fn external_roles(&self) -> impl Iterator<Item = &'a str> {
        self.external.iter().map(|binding| binding.role)
    }

    /// Returns the widest scope in which the verb may be granted on the resource. None if it is not granted at all.
    pub fn scope(&self, verb: &str, group: &str, resource: &str) -> Option<GrantScope> {
        let known = self.known.iter().filter(|grant| grant.covers(verb, group, resource));
        let external = self.external.iter().filter(|binding| binding.may_grant(verb));
        known.map(|grant| grant.scope).chain(external.map(|binding| binding.scope)).max()
    }

    /// Whether a role from outside the bundle may grant the verb.
    pub fn may_have(&self, verb: &str) -> bool {
        self.external.iter().any(|binding| binding.may_grant(verb))
    }

    pub fn allow(&self, verb: &str, group: &str, resource: &str) -> bool {
        self.scope(verb, group, resource).is_some()
    }
}

/// Returns the role, followed by each of `cluster_roles` whose rules it aggregates, directly or through another role.
pub fn with_aggregated<'a>(role: Object<'a>, cluster_roles: impl Iterator<Item = Object<'a>>) -> Vec<Object<'a>> {
    let mut roles = vec![role];
    if !role.0.get("aggregationRule").is_set() {
        return roles;
    }
    let mut candidates: Vec<_> = cluster_roles.filter(|other| !other.0.is(role.0)).collect();
    let mut next = 0;
    while let Some(aggregating) = roles.get(next).copied() {
        let selectors = aggregating.0.at("aggregationRule.clusterRoleSelectors");
        roles.extend(candidates.extract_if(.., |other| {
            selectors.items().any(|selector| selects(selector, other.0.at("metadata.labels")))
        }));
        next += 1;
    }
    roles
}

fn selects(selector: Node, labels: Node) -> bool {
    let wanted = selector.get("matchLabels");
    let expressions = selector.get("matchExpressions");
    let holds = |expression: Node| {
        let label = labels.get(expression.get("key").text());
        let is_listed = label.exists() && expression.get("values").texts().any(|value| value == label.text());
        match expression.get("operator").text() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => label.exists(),
            _ => !label.exists(),
        }
    };
    !(wanted.is_empty() && expressions.is_empty())
        && wanted.entries().all(|(key, value)| labels.get(key).exists() && labels.get(key).text() == value.text())
        && expressions.items().all(holds)
}
