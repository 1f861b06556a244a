//! Collects the RBAC rules of an installation by who holds them, following bindings and aggregation.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use olmship_base::yaml::{Document, Node};

use super::corrections::Corrections;
use super::installation::{Installation, Item, Workload, shown_namespace};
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
    /// The namespace of an account that has the name of one of the installation's, but is in another namespace.
    pub namespace: Option<&'a str>,
    /// The place to add a rule.
    pub node: Node<'a>,
    pub rules: Vec<Rule<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Rule<'a> {
    pub content: Content<'a>,
    pub scope: GrantScope,
    /// The namespace in which the rule applies, if it is neither the operator's nor the account's.
    pub namespace: Option<&'a str>,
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
    /// The subjects by kind, name and [`Holder::namespace`].
    pub subjects: BTreeMap<(&'a str, &'a str, Option<&'a str>), Holder<'a>>,
    pub roles: Vec<Role<'a>>,
}

/// An entry of a binding's `subjects`.
pub(super) struct Subject<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub namespace: &'a str,
}

impl<'a> Subject<'a> {
    pub fn read(side: &Installation<'a>, binding: Object<'a>, entry: Node<'a>, corrections: &Corrections<'a>) -> Self {
        let name = corrections.read(entry, "name");
        // An account may also be named as a user: `system:serviceaccount:NAMESPACE:NAME`.
        let (kind, name, namespace) = match name
            .strip_prefix("system:serviceaccount:")
            .and_then(|it| it.split_once(':'))
        {
            Some((namespace, account)) => (ACCOUNT, account, corrections.of(entry, "namespace").unwrap_or(namespace)),
            None => (entry.get("kind").text(), name, corrections.read(entry, "namespace")),
        };
        let namespace = if namespace.is_empty() && binding.kind() == "RoleBinding" {
            corrections.read(binding.0.get("metadata"), "namespace")
        } else {
            namespace
        };
        Self { kind, name, namespace: side.namespace(namespace) }
    }

    /// Returns the namespace of the installation's account of this name, if the subject names another one.
    pub fn missed_namespace(&self, side: &Installation<'a>) -> Option<&'a str> {
        let namespaces = side.namespaces_of_account(self.name);
        namespaces.first().copied().filter(|_| self.kind == ACCOUNT && !namespaces.contains(&self.namespace))
    }
}

impl Holder<'_> {
    /// Describes the holder under this name, which may be that of its counterpart.
    pub fn title(&self, name: &str) -> String {
        match self.namespace {
            Some(namespace) => format!("{} `{name}` in namespace `{}`", self.kind, shown_namespace(namespace)),
            None => format!("{} `{name}`", self.kind),
        }
    }

    pub fn is_optional(&self) -> bool {
        self.rules.iter().all(|rule| rule.is_optional)
    }
}

impl<'a> Rule<'a> {
    fn listed(rule: Node<'a>, scope: GrantScope, is_optional: bool) -> Self {
        let content = Content::Listed { grant: Grant::new("", rule, scope), urls: rule.get("nonResourceURLs") };
        Self { content, scope, namespace: None, node: rule, is_optional }
    }
}

impl<'a> Holders<'a> {
    /// Collects the rules as they would be with the `corrections`.
    pub fn of(side: &Installation<'a>, corrections: &Corrections<'a>) -> Self {
        let role = |Item { object, is_optional, .. }: Item<'a>| {
            // An unbound role has no scope yet, so all its rules get the same one.
            let rules = own_rules(object).map(|rule| Rule::listed(rule, GrantScope::OwnNamespace, false)).collect();
            let node = object.0.get("rules");
            let holder = Holder { kind: object.kind(), name: object.name(), namespace: None, node, rules };
            Role { holder, object, is_bound: false, is_optional }
        };
        let roles = side.of_kind("ClusterRole").chain(side.of_kind("Role")).map(role).collect();
        let mut holders = Self { subjects: BTreeMap::new(), roles };
        if let Some(csv) = side.csv {
            let lists = [("clusterPermissions", GrantScope::Cluster), ("permissions", GrantScope::TargetNamespaces)];
            for (list, scope) in lists {
                for entry in csv.strategy().get(list).items() {
                    let rules = entry.get("rules").items().map(|rule| Rule::listed(rule, scope, false));
                    holders.add((ACCOUNT, entry.get("serviceAccountName").text(), None), entry.get("rules"), rules);
                }
            }
        }
        for binding in side.bindings() {
            holders.add_binding(side, binding, corrections);
        }
        for workload in &side.workloads {
            holders.add((ACCOUNT, workload.spec.account_name(), None), workload.spec.account(), []);
        }
        for account in optional_accounts(side) {
            for rule in
                holders.subjects.get_mut(&(ACCOUNT, account, None)).into_iter().flat_map(|holder| &mut holder.rules)
            {
                rule.is_optional = true;
            }
        }
        holders
    }

    fn add(
        &mut self,
        key: (&'a str, &'a str, Option<&'a str>),
        node: Node<'a>,
        rules: impl IntoIterator<Item = Rule<'a>>,
    ) {
        let (kind, name, namespace) = key;
        let holder = self.subjects.entry(key).or_insert(Holder { kind, name, namespace, node, rules: Vec::new() });
        holder.rules.extend(rules);
    }

    fn add_binding(&mut self, side: &Installation<'a>, binding: Item<'a>, corrections: &Corrections<'a>) {
        let bound = Bound::new(side, binding, corrections);
        for role in &mut self.roles {
            role.is_bound |= bound.roles.iter().any(|member| member.object.0.is(role.object.0));
        }
        for entry in binding.object.0.get("subjects").items() {
            let subject = Subject::read(side, binding.object, entry, corrections);
            let group = subject.name.strip_prefix("system:serviceaccounts:").filter(|_| subject.kind == "Group");
            let is_member =
                |workload: &&Workload<'a>| group.is_some_and(|namespace| runs_in(side, workload, namespace));
            let members: Vec<_> = side.workloads.iter().filter(is_member).collect();
            for workload in &members {
                let account = workload.spec.account_name();
                let inherited = |rule: Rule<'a>| Rule { is_optional: rule.is_optional || workload.is_optional, ..rule };
                self.add(
                    (ACCOUNT, account, None),
                    bound.place(),
                    bound.rules(side, account).into_iter().map(inherited),
                );
            }
            if members.is_empty() {
                let namespace = subject.missed_namespace(side).map(|_| subject.namespace);
                self.add((subject.kind, subject.name, namespace), bound.place(), bound.rules(side, subject.name));
            }
        }
    }
}

/// A binding, with the roles that it leads to.
pub(super) struct Bound<'a> {
    binding: Item<'a>,
    /// The namespace of a RoleBinding. None for a ClusterRoleBinding.
    namespace: Option<&'a str>,
    role_name: &'a str,
    /// The bound role and those that it aggregates. It is empty if the role is not part of the installation.
    pub roles: Vec<Item<'a>>,
}

impl<'a> Bound<'a> {
    pub fn new(side: &Installation<'a>, binding: Item<'a>, corrections: &Corrections<'a>) -> Self {
        let namespace_of =
            |item: Item<'a>| side.namespace(corrections.read(item.object.0.get("metadata"), "namespace"));
        let namespace = (corrections.read(binding.object.0, "kind") == "RoleBinding").then(|| namespace_of(binding));
        let [kind, role_name] = ["kind", "name"].map(|key| corrections.read(binding.object.0.get("roleRef"), key));
        let mut named =
            side.objects.iter().filter(|item| item.object.kind() == kind && item.object.name() == role_name);
        let role = named.find(|role| kind == "ClusterRole" || Some(namespace_of(**role)) == namespace);
        let cluster_roles = side.of_kind("ClusterRole").map(|item| item.object);
        let members = role.map(|role| with_aggregated(role.object, cluster_roles)).unwrap_or_default();
        let item = |member: Object<'a>| side.objects.iter().copied().find(|item| item.object.0.is(member.0));
        Self { binding, namespace, role_name, roles: members.into_iter().filter_map(item).collect() }
    }

    /// Returns the place to add a rule.
    fn place(&self) -> Node<'a> {
        self.roles.last().map_or(self.binding.object.0.at("roleRef.name"), |role| role.object.0.get("rules"))
    }

    /// Returns the rules that the binding gives to the subject of this name.
    fn rules(&self, side: &Installation<'a>, subject: &str) -> Vec<Rule<'a>> {
        // The operator keeps what a hook leaves in the cluster, and gets nothing from a hook that Helm deletes again.
        let keeps_running = side.required_accounts().any(|account| account == subject);
        let is_gone = |item: &Item| keeps_running && item.is_optional && item.object.is_temporary_hook();
        let is_optional = |item: &Item| item.is_optional && !(keeps_running && item.is_lasting_hook);
        if is_gone(&self.binding) {
            return Vec::new();
        }
        let scope = if self.namespace.is_some() { GrantScope::OwnNamespace } else { GrantScope::Cluster };
        let mut rules = Vec::new();
        for role in self.roles.iter().filter(|role| !is_gone(role)) {
            rules.extend(own_rules(role.object).map(|rule| Rule::listed(rule, scope, is_optional(role))));
        }
        if self.roles.is_empty() {
            let node = self.place();
            let known = BUILT_IN_ROLES.root().get(self.role_name);
            rules.extend(known.items().map(|rule| Rule { node, ..Rule::listed(rule, scope, false) }));
            if rules.is_empty() {
                let content = Content::OutsideRole(self.role_name);
                rules.push(Rule { content, scope, namespace: None, node, is_optional: false });
            }
        }
        let namespace = self.namespace.filter(|namespace| {
            *namespace != side.operator_namespace() && !side.namespaces_of_account(subject).contains(namespace)
        });
        for rule in &mut rules {
            rule.namespace = namespace;
            rule.is_optional |= is_optional(&self.binding);
        }
        rules
    }
}

/// Returns a role's own rules. Kubernetes overwrites those of a role that aggregates others.
fn own_rules(role: Object<'_>) -> impl Iterator<Item = Node<'_>> {
    let aggregates = role.0.get("aggregationRule").is_set();
    role.0.get("rules").items().filter(move |_| !aggregates)
}

/// Returns the accounts that only the pods of hooks and subcharts run as.
fn optional_accounts<'a>(side: &Installation<'a>) -> HashSet<&'a str> {
    let optional = side.objects.iter().filter(|item| item.is_optional).map(|item| item.object.0);
    let pods = optional.flat_map(|object| [Deployment(object).account(), object.at("spec.serviceAccountName")]);
    let mut accounts: HashSet<_> = pods.filter_map(Node::as_str).collect();
    for account in side.required_accounts() {
        accounts.remove(account);
    }
    accounts
}

/// Whether the workload runs in this namespace. A bundle does not say, so the name is judged by convention:
/// kubebuilder's end in `-system`.
fn runs_in<'a>(side: &Installation<'a>, workload: &Workload<'a>, namespace: &str) -> bool {
    let Some(csv) = side.csv else { return side.namespace_of(workload.spec.0) == namespace };
    namespace == HELM_NAMESPACE
        || (namespace.ends_with("-system") && namespace != "kube-system")
        || csv.suggests_namespace(namespace)
}
