//! Moves roles and bindings into the CSV's `permissions` and `clusterPermissions`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use olmship_base::diagnostic::Problem;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Deployment, Object};
use olmship_olm::grants::with_aggregated;
use serde_json::{Value, json};

use super::duplicates::{self, namespace};
use super::{Manifest, Unplaced, install_spec, merge_list};

/// Moves the RBAC rules of the Deployments' service accounts, and of the `extra` accounts, into the CSV. OLM creates
/// the accounts, roles and bindings from there.
///
/// Returns the ServiceAccount objects that are dropped because OLM creates them.
pub(super) fn fold<'a>(
    csv: &mut Manifest,
    pending: &mut Unplaced<'a>,
    deployments: &[Object<'a>],
    extra: &[String],
) -> Result<Vec<Object<'a>>, Problem> {
    let used = deployments.iter().map(|deployment| Deployment(deployment.0).account_name());
    let accounts: BTreeSet<&str> = used.chain(extra.iter().map(String::as_str)).collect();
    let mut namespaces = account_namespaces(pending, deployments);
    // An account that the config lists in `serviceAccounts` (`extra`) matches a binding's subject in any namespace.
    namespaces.retain(|account, _| !extra.iter().any(|name| name == account));
    let is_folded_account = |subject: Node| {
        let name = subject.get("name").text();
        let namespace = subject.get("namespace").text();
        let is_elsewhere =
            !namespace.is_empty() && namespaces.get(name).is_some_and(|namespaces| !namespaces.contains(namespace));
        subject.get("kind").text() == "ServiceAccount" && accounts.contains(name) && !is_elsewhere
    };
    let roles = Roles::new(pending);
    let mut folded_roles = HashSet::new();
    let mut folded_bindings = HashSet::new();
    let mut granted = BTreeSet::new();
    for (binding_kind, list) in [("ClusterRoleBinding", "clusterPermissions"), ("RoleBinding", "permissions")] {
        let mut rules: BTreeMap<&str, Vec<Node>> = BTreeMap::new();
        for binding in pending.of_kind(binding_kind) {
            let Some(role) = roles.bound_by(binding) else { continue };
            let mut subjects = binding.0.get("subjects").items();
            for subject in subjects.clone().filter(|subject| is_folded_account(*subject)) {
                rules.entry(subject.get("name").text()).or_default().extend(rules_of(role, pending));
                folded_roles.insert(address(role));
            }
            if !binding.0.get("subjects").is_empty() && subjects.all(is_folded_account) {
                folded_bindings.insert(address(binding));
            }
        }
        granted.extend(rules.keys().copied());
        if list == "permissions" {
            // OLM creates only the service accounts that have an entry in the CSV's permissions, so an account without
            // RBAC rules gets an entry with no rules.
            let idle = accounts.iter().filter(|account| **account != "default" && !granted.contains(*account));
            rules.extend(idle.map(|account| (*account, Vec::new())));
        }
        let mut entries = Vec::new();
        for (account, rules) in &rules {
            let rules: Value = rules.iter().map(|rule| rule.to_json()).collect();
            entries.push(json!({"serviceAccountName": account, "rules": rules}));
        }
        let paths = merge_list(csv, &install_spec(), list, "serviceAccountName", entries);
        for (path, rules) in paths.into_iter().zip(rules.values()) {
            for (index, rule) in rules.iter().enumerate() {
                csv.origin.graft(path.clone().key("rules").index(index), *rule);
            }
        }
    }
    pending.take(|object| folded_bindings.contains(&address(object)));
    let still_bound: HashSet<_> =
        pending.0.iter().filter_map(|binding| roles.bound_by(*binding)).map(address).collect();
    pending.take(|object| folded_roles.contains(&address(object)) && !still_bound.contains(&address(object)));
    let replaced = pending.take(|object| object.kind() == "ServiceAccount" && accounts.contains(object.name()));
    duplicates::require_unique(replaced.iter().copied().filter(|account| !namespace(*account).is_empty()))?;
    Ok(replaced)
}

/// Maps each Deployment's service account to the namespaces in which it runs.
///
/// Bindings often have a placeholder as the namespace. So an account is listed only if a binding names its real
/// namespace. Only then is a subject in another namespace known to be a different account.
fn account_namespaces<'a>(pending: &Unplaced<'a>, deployments: &[Object<'a>]) -> HashMap<&'a str, HashSet<&'a str>> {
    let subjects = pending.0.iter().flat_map(|binding| binding.0.get("subjects").items());
    let bound: HashSet<_> =
        subjects.map(|subject| (subject.get("name").text(), subject.get("namespace").text())).collect();
    let mut namespaces: HashMap<&str, HashSet<&str>> = HashMap::new();
    for deployment in deployments {
        namespaces.entry(Deployment(deployment.0).account_name()).or_default().insert(namespace(*deployment));
    }
    namespaces.retain(|account, namespaces| {
        !namespaces.contains("") && namespaces.iter().all(|namespace| bound.contains(&(*account, *namespace)))
    });
    namespaces
}

/// Returns the memory address of the object's text, which distinguishes even objects with equal content.
fn address(object: Object) -> usize {
    object.0.source().as_ptr().addr()
}

/// The roles by their kind and name.
struct Roles<'a>(HashMap<(&'a str, &'a str), Vec<Object<'a>>>);

impl<'a> Roles<'a> {
    fn new(pending: &Unplaced<'a>) -> Self {
        let mut roles: HashMap<_, Vec<Object>> = HashMap::new();
        for role in pending.of_kind("Role").chain(pending.of_kind("ClusterRole")) {
            roles.entry((role.kind(), role.name())).or_default().push(role);
        }
        Self(roles)
    }

    fn bound_by(&self, binding: Object<'a>) -> Option<Object<'a>> {
        let wanted = binding.0.get("roleRef");
        let named = self.0.get(&(wanted.get("kind").text(), wanted.get("name").text()))?;
        named.iter().copied().min_by_key(|role| namespace(*role) != namespace(binding))
    }
}

/// Returns a role's rules, including the rules that it aggregates from other ClusterRoles in the manifests.
fn rules_of<'a>(role: Object<'a>, pending: &Unplaced<'a>) -> Vec<Node<'a>> {
    let roles = with_aggregated(role, pending.of_kind("ClusterRole"));
    roles.into_iter().flat_map(|role| role.0.get("rules").items()).collect()
}
