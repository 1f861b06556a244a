use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Manifest, Pending, install_spec, merge_list};
use crate::bundle::{Deployment, Object};
use crate::yaml::Node;

/// Moves the rules that are bound to the Deployments' and the `extra` accounts into the CSV. OLM makes those
/// accounts, roles and bindings itself, in the namespaces that the operator is installed for.
pub(super) fn fold(csv: &mut Manifest, pending: &mut Pending, deployments: &[Object], extra: &[String]) {
    let used = deployments.iter().map(|deployment| Deployment(deployment.0).account_name());
    let accounts: BTreeSet<&str> = used.chain(extra.iter().map(String::as_str)).collect();
    let is_ours =
        |subject: Node| subject.get("kind").text() == "ServiceAccount" && accounts.contains(subject.get("name").text());
    let mut folded_roles = Vec::new();
    let mut granted = BTreeSet::new();
    for (binding_kind, list) in [("ClusterRoleBinding", "clusterPermissions"), ("RoleBinding", "permissions")] {
        let mut rules: BTreeMap<&str, Vec<Node>> = BTreeMap::new();
        for binding in pending.of_kind(binding_kind).collect::<Vec<_>>() {
            let (subjects, Some(role)) = (binding.0.get("subjects").items(), role_of(binding, pending)) else {
                continue;
            };
            for subject in subjects.clone().filter(|subject| is_ours(*subject)) {
                rules.entry(subject.get("name").text()).or_default().extend(rules_of(role, pending));
                folded_roles.push(role);
            }
            if !binding.0.get("subjects").is_empty() && subjects.clone().all(is_ours) {
                pending.take(|object| is_same(object, binding));
            }
        }
        granted.extend(rules.keys().copied());
        if list == "permissions" {
            // OLM makes only the accounts that have an entry, even an empty one.
            let idle = accounts.iter().filter(|account| **account != "default" && !granted.contains(*account));
            rules.extend(idle.map(|account| (*account, Vec::new())));
        }
        let entry = |(account, rules): (&&str, &Vec<Node>)| json!({"serviceAccountName": account, "rules": rules.iter().map(|rule| rule.to_json()).collect::<Value>()});
        for (path, rules) in
            merge_list(csv, &install_spec(), list, "serviceAccountName", rules.iter().map(entry).collect())
                .into_iter()
                .zip(rules.values())
        {
            rules
                .iter()
                .enumerate()
                .for_each(|(index, rule)| csv.origin.graft(path.clone().key("rules").index(index), *rule));
        }
    }
    let still_bound: Vec<_> = pending.0.iter().filter_map(|binding| role_of(*binding, pending)).collect();
    let is_among = |roles: &[Object], object: Object| roles.iter().any(|role| is_same(*role, object));
    pending.take(|object| {
        (is_among(&folded_roles, object) && !is_among(&still_bound, object))
            || (object.kind() == "ServiceAccount" && accounts.contains(object.name()))
    });
}

fn is_same(a: Object, b: Object) -> bool {
    std::ptr::eq(a.0.source(), b.0.source())
}

fn role_of<'a>(binding: Object, pending: &Pending<'a>) -> Option<Object<'a>> {
    let wanted = binding.0.get("roleRef");
    let named = pending
        .0
        .iter()
        .copied()
        .filter(|role| role.kind() == wanted.get("kind").text() && role.name() == wanted.get("name").text());
    named.min_by_key(|role| role.0.at("metadata.namespace").text() != binding.0.at("metadata.namespace").text())
}

/// A role's own rules, and those that it aggregates from the roles beside it.
fn rules_of<'a>(role: Object<'a>, pending: &Pending<'a>) -> Vec<Node<'a>> {
    let selectors =
        role.0.at("aggregationRule.clusterRoleSelectors").items().map(|selector| selector.get("matchLabels"));
    let is_selected = |other: &Object| {
        selectors.clone().any(|labels| {
            !labels.is_empty()
                && labels.entries().all(|(key, value)| other.0.at("metadata.labels").get(key).text() == value.text())
        })
    };
    [role]
        .into_iter()
        .chain(pending.of_kind("ClusterRole").filter(is_selected))
        .flat_map(|role| role.0.get("rules").items())
        .collect()
}
