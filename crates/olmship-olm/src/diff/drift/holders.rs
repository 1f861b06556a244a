//! Collects the RBAC rules of an installation by who holds them, following bindings and aggregation.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use olmship_base::yaml::{Document, Node};

use super::installation::{Installation, Item};
use crate::bundle::{Deployment, Object};
use crate::grants::{Grant, GrantScope, with_aggregated};
use crate::settings::HELM_NAMESPACE;

pub(super) const ACCOUNT: &str = "ServiceAccount";

/// The rules of the built-in ClusterRoles that one side often binds while the other side spells them out.
static BUILT_IN_ROLES: LazyLock<Document> = LazyLock::new(|| {
    let text = r#"
cluster-admin:
  - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
  - {nonResourceURLs: ["*"], verbs: ["*"]}
"system:auth-delegator":
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
"#;
    Document::parse("built-in roles", text.to_owned()).expect("the text is fixed")
});

/// A subject of bindings, or a role, with its rules.
pub(super) struct Holder<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    /// The place to add a rule.
    pub node: Node<'a>,
    pub rules: Vec<Rule<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Rule<'a> {
    pub content: Content<'a>,
    pub scope: GrantScope,
    /// The rule, or the binding if the role is not part of the installation.
    pub node: Node<'a>,
    pub is_optional: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Listed {
        grant: Grant<'a>,
        urls: Node<'a>,
    },
    /// All rules of a role that the cluster provides, such as `view`.
    OutsideRole(&'a str),
}

/// A role of the installation.
pub(super) struct Role<'a> {
    pub holder: Holder<'a>,
    pub object: Object<'a>,
    /// Whether the role's rules reach a subject, through a binding or through a bound role that aggregates them.
    pub is_bound: bool,
    pub is_optional: bool,
}

pub(super) struct Holders<'a> {
    /// The subjects by kind and name.
    pub subjects: BTreeMap<(&'a str, &'a str), Holder<'a>>,
    pub roles: Vec<Role<'a>>,
}

impl Holder<'_> {
    pub fn is_optional(&self) -> bool {
        self.rules.iter().all(|rule| rule.is_optional)
    }
}

impl<'a> Rule<'a> {
    fn listed(rule: Node<'a>, scope: GrantScope, is_optional: bool) -> Self {
        let content = Content::Listed { grant: Grant::new("", rule, scope), urls: rule.get("nonResourceURLs") };
        Self { content, scope, node: rule, is_optional }
    }
}

impl<'a> Holders<'a> {
    pub fn of(side: &Installation<'a>) -> Self {
        let role = |Item { object, is_optional }: Item<'a>| {
            let node = object.0.get("rules");
            // An unbound role has no scope yet, so all its rules get the same one.
            let rules = node.items().map(|rule| Rule::listed(rule, GrantScope::OwnNamespace, false)).collect();
            let holder = Holder { kind: object.kind(), name: object.name(), node, rules };
            Role { holder, object, is_bound: false, is_optional }
        };
        let roles = side.of_kind("ClusterRole").chain(side.of_kind("Role")).map(role).collect();
        let mut holders = Self { subjects: BTreeMap::new(), roles };
        if let Some(csv) = side.csv {
            let lists = [("clusterPermissions", GrantScope::Cluster), ("permissions", GrantScope::TargetNamespaces)];
            for (list, scope) in lists {
                for entry in csv.strategy().get(list).items() {
                    let rules = entry.get("rules").items().map(|rule| Rule::listed(rule, scope, false));
                    holders.add(ACCOUNT, entry.get("serviceAccountName").text(), entry.get("rules"), rules);
                }
            }
        }
        for (kind, scope) in [("ClusterRoleBinding", GrantScope::Cluster), ("RoleBinding", GrantScope::OwnNamespace)] {
            for binding in side.of_kind(kind) {
                holders.add_binding(side, binding, scope);
            }
        }
        for workload in &side.workloads {
            holders.add(ACCOUNT, workload.spec.account_name(), workload.spec.account(), []);
        }
        for account in optional_accounts(side) {
            for rule in holders.subjects.get_mut(&(ACCOUNT, account)).into_iter().flat_map(|holder| &mut holder.rules) {
                rule.is_optional = true;
            }
        }
        holders
    }

    fn add(&mut self, kind: &'a str, name: &'a str, node: Node<'a>, rules: impl IntoIterator<Item = Rule<'a>>) {
        let holder = self.subjects.entry((kind, name)).or_insert(Holder { kind, name, node, rules: Vec::new() });
        holder.rules.extend(rules);
    }

    fn add_binding(&mut self, side: &Installation<'a>, binding: Item<'a>, scope: GrantScope) {
        let (node, rules) = self.bind(side, binding, scope);
        // A hook's binding that Helm deletes again gives the running operator nothing.
        let is_gone = binding.is_optional && binding.object.is_temporary_hook();
        for subject in binding.object.0.get("subjects").items() {
            let kind = subject.get("kind").text();
            let name = subject.get("name").text();
            let namespace = name.strip_prefix("system:serviceaccounts:").filter(|_| kind == "Group");
            if namespace.is_some_and(|namespace| is_own_namespace(side, namespace)) {
                for workload in side.workloads.iter().filter(|_| !is_gone) {
                    let inherited =
                        |rule: &Rule<'a>| Rule { is_optional: rule.is_optional || workload.is_optional, ..*rule };
                    self.add(ACCOUNT, workload.spec.account_name(), node, rules.iter().map(inherited));
                }
                continue;
            }
            // An account may also be named as a user: `system:serviceaccount:NAMESPACE:NAME`.
            let as_user = name.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
            let (kind, name) = as_user.map_or((kind, name), |(_, account)| (ACCOUNT, account));
            if !(is_gone && required_accounts(side).any(|account| account == name)) {
                self.add(kind, name, node, rules.iter().copied());
            }
        }
    }

    /// Marks a binding's role as bound. Returns the place of the role's rules, and the rules.
    fn bind(&mut self, side: &Installation<'a>, binding: Item<'a>, scope: GrantScope) -> (Node<'a>, Vec<Rule<'a>>) {
        let Item { object: binding, is_optional } = binding;
        let name = binding.0.at("roleRef.name");
        let is_named =
            |role: &&Role| role.holder.kind == binding.0.at("roleRef.kind").text() && role.holder.name == name.text();
        let namespace = |object: Object<'a>| object.0.at("metadata.namespace").text();
        let named = self.roles.iter().filter(is_named).min_by_key(|role| namespace(role.object) != namespace(binding));
        let Some(role) = named.map(|role| role.object) else {
            let known = BUILT_IN_ROLES.root().get(name.text());
            let mut rules: Vec<_> =
                known.items().map(|rule| Rule { node: name, ..Rule::listed(rule, scope, is_optional) }).collect();
            if rules.is_empty() {
                rules.push(Rule { content: Content::OutsideRole(name.text()), scope, node: name, is_optional });
            }
            return (name, rules);
        };
        let members = with_aggregated(role, side.of_kind("ClusterRole").map(|item| item.object));
        let mut rules = Vec::new();
        for member in self.roles.iter_mut().filter(|role| members.iter().any(|member| member.0.is(role.object.0))) {
            member.is_bound = true;
            let is_optional = is_optional || member.is_optional;
            rules.extend(member.holder.node.items().map(|rule| Rule::listed(rule, scope, is_optional)));
        }
        (members.last().unwrap_or(&role).0.get("rules"), rules)
    }
}

fn required_accounts<'a>(side: &Installation<'a>) -> impl Iterator<Item = &'a str> {
    side.workloads.iter().filter(|workload| !workload.is_optional).map(|workload| workload.spec.account_name())
}

/// Returns the accounts that only the pods of hooks and subcharts run as.
fn optional_accounts<'a>(side: &Installation<'a>) -> HashSet<&'a str> {
    let optional = side.objects.iter().filter(|item| item.is_optional).map(|item| item.object.0);
    let pods = optional.flat_map(|object| [Deployment(object).account(), object.at("spec.serviceAccountName")]);
    let mut accounts: HashSet<_> = pods.filter_map(Node::as_str).collect();
    for account in required_accounts(side) {
        accounts.remove(account);
    }
    accounts
}

/// Whether the operator is installed in this namespace. A bundle does not say, so its name is judged by convention:
/// kubebuilder's end in `-system`.
fn is_own_namespace(side: &Installation, namespace: &str) -> bool {
    namespace == HELM_NAMESPACE
        || (namespace.ends_with("-system") && namespace != "kube-system")
        || side.csv.is_some_and(|csv| csv.suggests_namespace(namespace))
        || side.workloads.iter().any(|workload| workload.spec.0.at("metadata.namespace").text() == namespace)
}
