//! Compares who may do what. A permission differs only if no rule of the other side covers it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use olmship_base::diagnostic::{Problem, listed};
use olmship_base::yaml::Node;
use serde_json::json;

use super::corrections::{self, Corrections, Word};
use super::holders::{ACCOUNT, Content, Holder, Holders, Role, Rule};
use super::installation::{Installation, Workload, shown_name, shown_namespace};
use super::pairing::{Pair, name_likeness, pair};
use super::{Drift, DriftKind, Found};
use crate::built_in;
use crate::diff::normalize::resource_name;
use crate::grants::GrantScope;
use crate::settings::InstallMode;

/// The most combinations of API group, resource, name and verb that one side's rules may have.
const MAX_PERMISSIONS: usize = 200_000;
/// The most corrections of bindings that are tried. Each takes a whole comparison.
const MAX_CORRECTIONS: usize = 24;
const VERBS: [&str; 8] = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];
/// The verbs that exist only for some resources: each with an API group and its resources.
const SPECIAL_VERBS: [(&str, &[&str], &[&str]); 4] = [
    ("", &["users", "groups", "serviceaccounts"], &["impersonate"]),
    ("certificates.k8s.io", &["signers"], &["approve", "attest", "sign"]),
    ("rbac.authorization.k8s.io", &["roles", "clusterroles"], &["bind", "escalate"]),
    ("security.openshift.io", &["securitycontextconstraints"], &["use"]),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Target<'a> {
    Resource { group: &'a str, resource: &'a str, name: Option<&'a str> },
    Url(&'a str),
    OutsideRole(&'a str),
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource { group, resource, name: None } => write!(f, "on `{}`", resource_name(group, resource)),
            Self::Resource { group, resource, name: Some(name) } => {
                write!(f, "on `{}` named `{name}`", resource_name(group, resource))
            }
            Self::Url(url) => write!(f, "on `{url}`"),
            Self::OutsideRole(role) => write!(f, "from the role `{role}`"),
        }
    }
}

impl<'a> Target<'a> {
    /// Returns the resource or the URL.
    fn name(self) -> Option<String> {
        match self {
            Self::Resource { group, resource, .. } => Some(resource_name(group, resource)),
            Self::Url(url) => Some(url.to_owned()),
            Self::OutsideRole(_) => None,
        }
    }

    /// Returns the verbs that `*` stands for.
    fn all_verbs(self) -> Vec<&'a str> {
        let Self::Resource { group, resource, .. } = self else { return vec!["*"] };
        let special = SPECIAL_VERBS.iter().filter(|(own_group, resources, _)| {
            (group == "*" || group == *own_group) && (resource == "*" || resources.contains(&resource))
        });
        VERBS.into_iter().chain(special.flat_map(|(_, _, verbs)| verbs.iter().copied())).collect()
    }
}

impl<'a> Rule<'a> {
    /// Returns each target of the rule with each of its verbs.
    fn permissions(&self) -> Vec<(Target<'a>, &'a str)> {
        let (grant, urls) = match self.content {
            Content::Listed { grant, urls } => (grant, urls),
            Content::OutsideRole(role) => return vec![(Target::OutsideRole(role), "*")],
        };
        let mut targets: Vec<_> = urls.texts().map(Target::Url).collect();
        for group in grant.groups.texts() {
            for resource in grant.resources.texts() {
                let names = grant.names.texts().map(Some).chain(grant.names.is_empty().then_some(None));
                targets.extend(names.map(|name| Target::Resource { group, resource, name }));
            }
        }
        let has_wildcard = grant.verbs.texts().any(|verb| verb == "*");
        let with_verbs = |target: Target<'a>| {
            let verbs = if has_wildcard { target.all_verbs() } else { grant.verbs.texts().collect() };
            verbs.into_iter().map(move |verb| (target, verb))
        };
        targets.into_iter().flat_map(with_verbs).collect()
    }

    /// Returns about how many items [`Self::permissions`] has, without building them.
    fn size(&self) -> usize {
        let Content::Listed { grant, urls } = self.content else { return 1 };
        let lists = [grant.groups, grant.resources, grant.names, grant.verbs, urls];
        lists.into_iter().map(|list| list.items().count().max(1)).fold(1, usize::saturating_mul)
    }

    fn covers(&self, target: Target, verb: &str) -> bool {
        match (self.content, target) {
            (Content::Listed { grant, .. }, Target::Resource { group, resource, name }) => {
                grant.lists(verb, group, resource)
                    && (grant.names.is_empty() || grant.names.texts().any(|listed| Some(listed) == name))
            }
            (Content::Listed { grant, urls }, Target::Url(url)) => {
                let matches =
                    |listed: &str| listed.strip_suffix('*').map_or(listed == url, |start| url.starts_with(start));
                urls.texts().any(matches) && grant.verbs.texts().any(|listed| listed == verb || listed == "*")
            }
            (Content::OutsideRole(own), Target::OutsideRole(role)) => own == role,
            _ => false,
        }
    }
}

impl Installation<'_> {
    /// Whether this side's rule applies wherever the other side's rule `wanted` does.
    fn reaches(&self, rule: &Rule, wanted: &Rule, target: Target) -> bool {
        let is_always_global = || self.csv.is_some_and(|csv| csv.install_modes().eq([InstallMode::AllNamespaces]));
        match (wanted.scope, rule.scope) {
            (GrantScope::Cluster, scope) => self.reaches_cluster(scope, target),
            (_, GrantScope::Cluster) => true,
            (_, scope) => {
                rule.namespace == wanted.namespace || (scope == GrantScope::TargetNamespaces && is_always_global())
            }
        }
    }

    /// Whether a rule of this scope does the work of a ClusterRoleBinding. In AllNamespaces mode, OLM turns a CSV's
    /// `permissions` into ClusterRoles. In any other mode, those rules cannot reach a cluster-scoped resource.
    fn reaches_cluster(&self, scope: GrantScope, target: Target) -> bool {
        match (scope, self.csv) {
            (GrantScope::TargetNamespaces, Some(csv)) => {
                csv.install_mode(InstallMode::AllNamespaces).is_true()
                    && (csv.install_modes().count() == 1 || !self.is_cluster_scoped(target))
            }
            _ => scope == GrantScope::Cluster,
        }
    }

    fn is_cluster_scoped(&self, target: Target) -> bool {
        let Target::Resource { group, resource, .. } = target else { return true };
        let resource = resource.split_once('/').map_or(resource, |(parent, _)| parent);
        built_in::is_cluster_wide(group, resource)
            || matches!(resource, "tokenreviews" | "subjectaccessreviews")
            || self.crds().any(|crd| crd.group() == group && crd.plural() == resource && !crd.is_namespaced())
    }
}

/// A difference in what one subject or role may do with one target.
struct Gap<'a> {
    drift: Drift<'a>,
    /// The index of the side that has more.
    ahead: usize,
    /// None for a difference in aggregation labels.
    target: Option<Target<'a>>,
}

impl Gap<'_> {
    fn key(&self) -> (usize, &str, &str) {
        (self.ahead, &self.drift.owner, &self.drift.item)
    }
}

pub(super) fn compare<'a>(
    sides: [&Installation<'a>; 2],
    workloads: &[Pair<Workload<'a>>],
) -> Result<Vec<Drift<'a>>, Problem> {
    let mut accepted: [Corrections; 2] = Default::default();
    let holders = [0, 1].map(|side| Holders::of(sides[side], &accepted[side]));
    let mut gaps = gaps_between(sides, &holders, workloads)?;
    let mut candidates = Vec::new();
    for side in [0, 1] {
        candidates.extend(corrections::candidates(sides[side], &holders[side]).into_iter().map(|one| (side, one)));
    }
    candidates.sort_by_key(|(_, correction)| (correction.word, correction.object.name()));
    let mut found = Vec::new();
    for (side, correction) in candidates.into_iter().take(MAX_CORRECTIONS) {
        if gaps.is_empty() {
            break;
        }
        let mut tried = accepted.clone();
        tried[side].0.push(correction.clone());
        let holders = [0, 1].map(|side| Holders::of(sides[side], &tried[side]));
        let remaining = gaps_between(sides, &holders, workloads)?;
        if let Some((targets, place)) = explained(correction.word, side, &gaps, &remaining) {
            let drift = correction.drift(&targets, place);
            found.push(if side == 0 { drift } else { drift.mirrored() });
            (accepted, gaps) = (tried, remaining);
        }
    }
    found.extend(gaps.into_iter().map(|gap| gap.drift));
    Ok(found)
}

fn gaps_between<'a>(
    sides: [&Installation<'a>; 2],
    holders: &[Holders<'a>; 2],
    workloads: &[Pair<Workload<'a>>],
) -> Result<Vec<Gap<'a>>, Problem> {
    holders.iter().try_for_each(require_bounded)?;
    let mut found = Vec::new();
    for pair in paired_subjects(sides, holders, workloads) {
        found.extend(compare_holders(sides, pair, DriftKind::Permission));
    }
    found.extend(compare_roles(sides, holders));
    Ok(found)
}

/// Judges the correction of a word of `side` by the gaps before and after it. If the word is their cause, this returns
/// the targets that it affects, and a place where the other side has them.
fn explained<'a>(word: Word, side: usize, before: &[Gap<'a>], after: &[Gap<'a>]) -> Option<(String, Node<'a>)> {
    let remaining: HashSet<_> = after.iter().map(Gap::key).collect();
    let closed: Vec<_> = before.iter().filter(|gap| !remaining.contains(&gap.key())).collect();
    // A binding of either kind is valid, so its kind is blamed only for several gaps, and if the other kind opens none.
    let is_clear = !matches!(word, Word::NarrowKind | Word::WideKind)
        || (closed.len() > 1 && closed.len() + after.len() == before.len());
    let effects: Vec<_> = closed.into_iter().filter(|gap| gap.ahead != side || word == Word::WideKind).collect();
    let first = &effects.first().filter(|_| is_clear && after.len() < before.len())?.drift;
    let targets: BTreeSet<_> = effects.iter().filter_map(|gap| gap.target?.name()).collect();
    let place = if side == 0 { first.after.node } else { first.before.node };
    (!targets.is_empty()).then(|| (listed(targets.iter().map(|target| format!("`{target}`"))), place))
}

fn require_bounded(holders: &Holders) -> Result<(), Problem> {
    let all = holders.subjects.values().chain(holders.roles.iter().map(|role| &role.holder));
    let mut size: usize = 0;
    for rule in all.flat_map(|holder| &holder.rules) {
        size = size.saturating_add(rule.size());
        if size > MAX_PERMISSIONS {
            let message =
                format!("the RBAC rules have more than the {MAX_PERMISSIONS} permissions that can be compared");
            return Err(rule
                .node
                .problem(message)
                .help("split the rule, so that each API group lists only its own resources"));
        }
    }
    Ok(())
}

/// Pairs the accounts of paired workloads, and then the remaining subjects by their names or their permissions.
fn paired_subjects<'h, 'a>(
    sides: [&Installation<'a>; 2],
    holders: &'h [Holders<'a>; 2],
    workloads: &[Pair<Workload<'a>>],
) -> Vec<Pair<&'h Holder<'a>>> {
    let mut accounts = BTreeSet::new();
    for pair in workloads {
        if let Pair::Both(both) = pair {
            accounts.insert(both.map(|workload| workload.spec.account_name()));
        }
    }
    let rest = [0, 1].map(|side| {
        let is_paired = |holder: &Holder| {
            holder.kind == ACCOUNT
                && holder.namespace.is_none()
                && accounts.iter().any(|names| names[side] == holder.name)
        };
        holders[side].subjects.values().filter(|holder| !is_paired(holder)).collect::<Vec<_>>()
    });
    let likeness = |old: &Holder, new: &Holder| {
        let names = name_likeness(sides, [old.name, new.name]);
        let are_required = !old.is_optional() && !new.is_optional();
        let is_alike = names == Some(usize::MAX)
            || (are_required && old.kind == ACCOUNT && (names.is_some() || has_same_rules(old, new)));
        (old.kind == new.kind && old.namespace == new.namespace && is_alike).then_some(names)
    };
    let mut pairs = pair([&rest[0], &rest[1]], |holder| holder.name.to_owned(), likeness);
    pairs.retain(|pair| !matches!(pair, Pair::Both([old, new]) if old.is_optional() && new.is_optional()));
    let of_workloads =
        accounts.iter().map(|names| [0, 1].map(|side| &holders[side].subjects[&(ACCOUNT, names[side], None)]));
    pairs.extend(of_workloads.map(Pair::Both));
    pairs
}

fn has_same_rules(old: &Holder, new: &Holder) -> bool {
    let is_within = |these: &Holder, those: &Holder| {
        let mut permissions = these.rules.iter().flat_map(Rule::permissions);
        permissions.all(|(target, verb)| those.rules.iter().any(|rule| rule.covers(target, verb)))
    };
    is_within(old, new) && is_within(new, old)
}

/// Compares the roles that no binding refers to.
fn compare_roles<'a>(sides: [&Installation<'a>; 2], holders: &[Holders<'a>; 2]) -> Vec<Gap<'a>> {
    let roles = holders.each_ref().map(|holders| holders.roles.iter().collect::<Vec<_>>());
    let likeness = |old: &Role, new: &Role| {
        let names = name_likeness(sides, [old.holder.name, new.holder.name]);
        let are_unbound = !old.is_bound && !new.is_bound;
        let has_same_rules = are_unbound && has_same_rules(&old.holder, &new.holder);
        let is_same_name = names == Some(usize::MAX);
        let is_alike = is_same_name || has_same_rules || (names.is_some() && !old.is_optional && !new.is_optional);
        (old.holder.kind == new.holder.kind && is_alike).then_some((is_same_name, has_same_rules, are_unbound, names))
    };
    let mut found = Vec::new();
    for pair in pair([&roles[0], &roles[1]], |role| role.holder.name.to_owned(), likeness) {
        let (role, holders) = match pair {
            Pair::Both([old, new]) if !(old.is_bound || new.is_bound || (old.is_optional && new.is_optional)) => {
                found.extend(compare_aggregation(sides, [old, new]).map(|drift| Gap { drift, ahead: 0, target: None }));
                (if old.aggregates_to().is_empty() { new } else { old }, Pair::Both([&old.holder, &new.holder]))
            }
            Pair::OnlyOld(role) if role.is_missed(sides[0], sides[1]) => (role, Pair::OnlyOld(&role.holder)),
            Pair::OnlyNew(role) if role.is_missed(sides[1], sides[0]) => (role, Pair::OnlyNew(&role.holder)),
            _ => continue,
        };
        // An aggregated role needs no binding: everyone who has the aggregating role gets its permissions.
        let kind = if role.aggregates_to().is_empty() { DriftKind::UnboundRole } else { DriftKind::Permission };
        found.extend(compare_holders(sides, holders, kind));
    }
    found
}

fn compare_aggregation<'a>(sides: [&Installation<'a>; 2], roles: [&Role<'a>; 2]) -> Option<Drift<'a>> {
    let both = roles.map(|role| Found::at(role.object.0.at("metadata.labels"), role.aggregates_to()));
    let both = both.map(|found| Found { value: found.value.filter(|labels| labels[0].is_string()), ..found });
    let owner = format!("{} `{}`", roles[0].holder.kind, shown_name(sides, roles.map(|role| role.holder.name)));
    (both[0].value != both[1].value).then(|| Drift::new(DriftKind::Permission, "aggregation labels", &owner, both))
}

impl Role<'_> {
    /// Returns the labels that add the role's rules to another role, such as `view`.
    fn aggregates_to(&self) -> Vec<String> {
        let labels = self.object.0.at("metadata.labels").entries();
        let labels = labels.filter(|(key, value)| key.contains("aggregate-to-") && value.text() == "true");
        labels.map(|(key, _)| key.to_owned()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether it matters that only the role's own side has it. kubebuilder scaffolds roles for the metrics and for
    /// each CRD as examples for administrators, and OLM creates aggregated roles for each CRD itself.
    fn is_missed(&self, own: &Installation, other: &Installation) -> bool {
        let is_scaffolded = |(target, _): (Target, &str)| match target {
            Target::Resource { group, .. } => own.crds().any(|crd| crd.group() == group),
            Target::Url(url) => url.starts_with("/metrics"),
            Target::OutsideRole(_) => false,
        };
        let is_example = (other.csv.is_some() || self.aggregates_to().is_empty())
            && self.holder.rules.iter().flat_map(Rule::permissions).all(is_scaffolded);
        !self.is_bound && !self.is_optional && !is_example
    }
}

fn compare_holders<'a>(sides: [&Installation<'a>; 2], pair: Pair<&Holder<'a>>, kind: DriftKind) -> Vec<Gap<'a>> {
    let (holders, owner) = match pair {
        Pair::Both([old, new]) => ([Some(old), Some(new)], old.title(shown_name(sides, [old.name, new.name]))),
        Pair::OnlyOld(old) => ([Some(old), None], old.title(old.name)),
        Pair::OnlyNew(new) => ([None, Some(new)], new.title(new.name)),
    };
    let mut found = Vec::new();
    for (ahead, other) in [(0, 1), (1, 0)] {
        let Some(holder) = holders[ahead] else { continue };
        let place = holders[other].map_or(sides[other].root, |holder| holder.node);
        for ((target, excess), verbs) in Excess::of(holder, holders[other], sides[other]) {
            let drift = excess.drift(kind, &owner, target, verbs, place);
            found.push(Gap { drift: if ahead == 0 { drift } else { drift.mirrored() }, ahead, target: Some(target) });
        }
    }
    found
}

/// The way in which a permission goes beyond those of the other side.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Excess<'a> {
    InCluster,
    InNamespace,
    InOtherNamespace(&'a str),
    /// The other side has the permission only in a namespace.
    Wider,
}

/// The verbs by which a target's permissions differ, with the first rule that has one of them.
struct Verbs<'a> {
    names: BTreeSet<&'a str>,
    rule: Node<'a>,
    /// The other side's rule, if it has the permission in a narrower scope.
    narrower: Option<Node<'a>>,
}

impl<'a> Excess<'a> {
    fn of(
        own: &Holder<'a>,
        other: Option<&Holder<'a>>,
        other_side: &Installation,
    ) -> BTreeMap<(Target<'a>, Self), Verbs<'a>> {
        // An account of a subchart counts in full once it has a counterpart.
        let counts_in_full = other.is_some() && own.is_optional();
        let rules = own.rules.iter().filter(|rule| counts_in_full || !rule.is_optional);
        let others = other.map_or(&[][..], |other| &other.rules);
        let mut found: BTreeMap<_, Verbs> = BTreeMap::new();
        let mut seen = HashSet::new();
        for rule in rules.clone() {
            let is_cluster_wide = rule.scope == GrantScope::Cluster;
            for (target, verb) in rule.permissions() {
                if !seen.insert((target, verb, is_cluster_wide, rule.namespace)) {
                    continue;
                }
                let mut covering = others.iter().filter(|other| other.covers(target, verb)).peekable();
                let narrower = covering.peek().map(|other| other.node).filter(|_| is_cluster_wide);
                if covering.any(|other| other_side.reaches(other, rule, target)) {
                    continue;
                }
                let repeats_wider = |wider: &Rule| wider.scope == GrantScope::Cluster && wider.covers(target, verb);
                let excess = match narrower {
                    Some(_) => Self::Wider,
                    None if is_cluster_wide => Self::InCluster,
                    None if rules.clone().any(repeats_wider) => continue,
                    None => rule.namespace.map_or(Self::InNamespace, Self::InOtherNamespace),
                };
                let first = Verbs { names: BTreeSet::new(), rule: rule.node, narrower };
                found.entry((target, excess)).or_insert(first).names.insert(verb);
            }
        }
        found
    }

    /// Describes the excess as a difference in which the old side has more. `place` is where the new side lacks it.
    fn drift(self, kind: DriftKind, owner: &str, target: Target, verbs: Verbs<'a>, place: Node<'a>) -> Drift<'a> {
        let names: Vec<&str> = verbs.names.into_iter().collect();
        // Point at the resource's own line if the rule has one.
        let line_in = |rule: Node<'a>| match target {
            Target::Resource { resource, .. } => {
                rule.get("resources").items().find(|listed| listed.text() == resource).unwrap_or(rule)
            }
            _ => rule,
        };
        let own = line_in(verbs.rule);
        // The verbs of a role that the cluster provides are unknown.
        let (value, verb_list) = match target {
            Target::OutsideRole(role) => (json!({"role": role}), String::new()),
            _ => (json!(names), format!(" ({})", names.join(", "))),
        };
        let only_own = [Found::at(own, value), Found::absent(place)];
        let (item, both) = match self {
            Self::InCluster => (format!("cluster permission {target}"), only_own),
            Self::InNamespace => (format!("permission {target}"), only_own),
            Self::InOtherNamespace(namespace) => {
                (format!("permission {target} in namespace `{}`", shown_namespace(namespace)), only_own)
            }
            Self::Wider => (
                format!("scope of the permission {target}{verb_list}"),
                [Found::at(own, "cluster"), Found::at(verbs.narrower.map_or(place, line_in), "namespace")],
            ),
        };
        Drift::new(kind, item, owner, both)
    }
}
