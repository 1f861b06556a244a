//! What a bundle lets each account do, through the CSV and through roles and bindings of its own.

use crate::bundle::{Bundle, Csv, Deployment};
use crate::config::InstallMode;
use crate::yaml::Node;

/// Where a rule holds. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    OwnNamespace,
    /// OLM copies `permissions` to each namespace that the operator is to watch.
    TargetNamespaces,
    Cluster,
}

#[derive(Clone, Copy)]
pub struct Grant<'a> {
    pub account: &'a str,
    pub groups: Node<'a>,
    pub resources: Node<'a>,
    pub verbs: Node<'a>,
    pub reach: Reach,
}

#[derive(Clone, Default)]
pub struct Grants<'a> {
    pub known: Vec<Grant<'a>>,
    /// Accounts that are bound to a role from outside the bundle, with that role's name.
    foreign: Vec<(&'a str, &'a str)>,
}

impl<'a> Grants<'a> {
    pub fn new(bundle: &'a Bundle, csv: Csv<'a>) -> Self {
        let mut grants = Self::default();
        // In AllNamespaces mode, OLM makes cluster roles of `permissions` too.
        let is_always_global = csv.install_modes().eq([InstallMode::AllNamespaces]);
        let namespaced = if is_always_global { Reach::Cluster } else { Reach::TargetNamespaces };
        for (list, reach) in [("permissions", namespaced), ("clusterPermissions", Reach::Cluster)] {
            for entry in csv.strategy().get(list).items() {
                grants.add(entry.get("serviceAccountName").text(), entry, reach);
            }
        }
        for binding in bundle.objects().filter(|object| object.kind().ends_with("RoleBinding")) {
            let reach = if binding.kind() == "RoleBinding" { Reach::OwnNamespace } else { Reach::Cluster };
            let (kind, name) = (binding.0.at("roleRef.kind").text(), binding.0.at("roleRef.name").text());
            let role = bundle.object(kind, name).filter(|role| !role.0.get("aggregationRule").is_set());
            for account in binding.0.get("subjects").items().map(|subject| subject.get("name").text()) {
                match role {
                    Some(role) => grants.add(account, role.0, reach),
                    None => grants.foreign.push((account, name)),
                }
            }
        }
        grants
    }

    fn add(&mut self, account: &'a str, role: Node<'a>, reach: Reach) {
        self.known.extend(role.get("rules").items().map(|rule| Grant {
            account,
            groups: rule.get("apiGroups"),
            resources: rule.get("resources"),
            verbs: rule.get("verbs"),
            reach,
        }));
    }

    pub fn of(&self, deployments: &[Deployment]) -> Self {
        let is_used = |account: &str| deployments.iter().any(|deployment| deployment.account_name() == account);
        Self {
            known: self.known.iter().filter(|grant| is_used(grant.account)).copied().collect(),
            foreign: self.foreign.iter().filter(|(account, _)| is_used(account)).copied().collect(),
        }
    }

    pub fn is_bound_to(&self, is_role: impl Fn(&str) -> bool) -> bool {
        self.foreign.iter().any(|(_, role)| is_role(role))
    }

    /// The widest reach of a verb on a resource, if it is granted at all.
    pub fn reach(&self, verb: &str, group: &str, resource: &str) -> Option<Reach> {
        // A role from outside the bundle may grant anything, but Kubernetes' own grant nothing that is asked here.
        if self.is_bound_to(|role| !role.starts_with("system:") && !role.starts_with("extension-apiserver")) {
            return Some(Reach::Cluster);
        }
        let covers = |list: Node, wanted: &str| list.texts().any(|named| named == wanted || named == "*");
        let of_any = resource.split_once('/').map(|(_, part)| format!("*/{part}"));
        let is_granted = |grant: &&Grant| {
            covers(grant.groups, group)
                && (covers(grant.resources, resource)
                    || of_any.as_ref().is_some_and(|any| covers(grant.resources, any)))
                && covers(grant.verbs, verb)
        };
        self.known.iter().filter(is_granted).map(|grant| grant.reach).max()
    }

    pub fn allow(&self, verb: &str, group: &str, resource: &str) -> bool {
        self.reach(verb, group, resource).is_some()
    }
}
