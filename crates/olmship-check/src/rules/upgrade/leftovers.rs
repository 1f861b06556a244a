//! Rules about what an earlier version has left on the cluster, and the new version runs into.

use std::collections::{HashMap, HashSet};

use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Crd, Csv, Object};

use super::{BundlePair, NEVER_DELETED};
use crate::Findings;
use crate::kubernetes::api::address;
use crate::kubernetes::crd_names::{Name, names};
use crate::kubernetes::rollout::{Exclusion, exclusion, may_exclude, replicas, starts_new_pod_first};
use crate::rule::rules;
use crate::rules::install::{Collision, blocks_itself, collisions, has_resource_version, serves};

rules! {
    family: Upgrade;

    /// A CRD or an API service wants a name that is still taken. OLM never deletes a CRD, so one that an earlier version
    /// had keeps its kind, its other names, and its group and version. An existing CRD also cannot take one of its own
    /// names a second time, such as its singular as a short name. The new CSV never succeeds.
    pub API_NAME_TAKEN: Error "upgrade/api-name-taken", "keep the CRD's old name, or give the new API other names or another group";
    /// The previous version has an object with the name of one that OLM creates for a new webhook or API service. That
    /// object is deleted only after the upgrade, which fails because of it.
    pub RESERVED_NAME_STILL_USED: Error "upgrade/reserved-name-still-used", "give the Deployment a new name, or remove the object one release before the webhook is added";
    /// A Service asks for a node port or a cluster IP that a Service of the previous version holds. OLM tries to create
    /// each object before it updates one, so the API server refuses even an unchanged Service, and the InstallPlan
    /// fails.
    pub ADDRESS_STILL_ALLOCATED: Error "upgrade/address-still-allocated", "remove the field; a Service that keeps its name keeps its address and its node ports";
    /// An object that is already on the cluster has a `uid` or a deletion time in the bundle, usually because it was
    /// exported from another cluster. The API server refuses to change these, so the InstallPlan fails.
    pub EXPORTED_IDENTITY: Error "upgrade/exported-identity", "remove the field";
    /// The pods of the previous version keep a new pod off their nodes, through an anti-affinity or a host port, and they
    /// end only after the new pod is available. On a cluster with no spare node, the upgrade stalls.
    pub OLD_PODS_IN_THE_WAY: Warning "upgrade/old-pods-in-the-way", "keep the Deployment's name, and set `strategy.rollingUpdate.maxUnavailable: 1`";
}

pub fn check(pair: &BundlePair, old: Csv, new: Csv, report: &mut Findings) {
    check_api_names(pair, new, report);
    check_reserved_names(pair, new, report);
    check_addresses(pair, report);
    check_identities(pair, report);
    check_old_pods(old, new, report);
}

fn check_api_names(pair: &BundlePair, csv: Csv, report: &mut Findings) {
    // A name that the previous version already had was free then, and no CRD can have been dropped since.
    let mut claims = Vec::new();
    for crd in pair.new.crds() {
        let before = pair.old.crd(crd.name());
        if before.is_none_or(|before| !before.spec().get("names").same_as(crd.spec().get("names"))) {
            claims.push((crd, before.map(names).unwrap_or_default()));
        }
    }
    let services = csv.spec().at("apiservicedefinitions.owned");
    if claims.is_empty() && services.is_empty() {
        return;
    }
    let dropped = dropped_crds(pair);
    for (crd, held) in claims {
        check_claims(crd, &held, &dropped, report);
    }
    for service in services.items() {
        if let Some(crd) = dropped.iter().find(|crd| serves(**crd, service)) {
            let message = format!("the CRD `{}` stays on the cluster, and serves this group and version", crd.name());
            report
                .add(&API_NAME_TAKEN, service.get("group"), message)
                .related(crd.spec().get("group").location(), "before");
        }
    }
}

/// Returns the last form of each CRD that an earlier version had and the new one lacks.
fn dropped_crds<'a>(pair: &BundlePair<'a>) -> Vec<Crd<'a>> {
    let mut seen = HashSet::new();
    let earlier = (pair.lineage)().into_iter().flat_map(Bundle::crds);
    earlier.filter(|crd| pair.new.crd(crd.name()).is_none() && seen.insert(crd.name())).collect()
}

/// Reports the first name that the CRD newly claims and cannot get. `held` has its names before the upgrade.
fn check_claims(crd: Crd, held: &[Name], dropped: &[Crd], report: &mut Findings) {
    let is_held = |name: &Name| held.iter().any(|old| old.slot == name.slot && old.text == name.text);
    let (kept, claimed): (Vec<_>, Vec<_>) = names(crd).into_iter().partition(is_held);
    let neighbours = dropped.iter().filter(|other| other.group() == crd.group());
    let taken: Vec<_> =
        neighbours.flat_map(|other| names(*other).into_iter().map(|name| (other.name(), name))).collect();
    for name in claimed {
        let start = format!("`{}` cannot get the name `{}`", crd.name(), name.text);
        if let Some((other, theirs)) = taken.iter().find(|(_, theirs)| theirs.conflicts_with(&name)) {
            let message = format!("{start}, because `{other}` stays on the cluster and has it");
            report.add(&API_NAME_TAKEN, name.node, message).related(theirs.node.location(), "before");
            return;
        }
        if kept.iter().any(|own| own.conflicts_with(&name)) {
            report.add(&API_NAME_TAKEN, name.node, format!("{start} a second time")).help("remove the repeated name");
            return;
        }
    }
}

fn check_reserved_names(pair: &BundlePair, csv: Csv, report: &mut Findings) {
    for deployment in csv.deployments() {
        for Collision { object, field, reason } in collisions(csv, deployment, pair.old) {
            if pair.new.object(object.kind(), object.name()).is_none() {
                let message = format!("OLM needs the name of {object}, which is still on the cluster, and {reason}");
                report
                    .add(&RESERVED_NAME_STILL_USED, deployment.0.get("name"), message)
                    .related(field.location(), "before");
            }
        }
    }
}

/// Returns the fixed node ports and cluster IPs of a bundle's Services.
fn fixed_addresses(bundle: &Bundle) -> impl Iterator<Item = (Object<'_>, Node<'_>)> {
    bundle.objects().filter(|object| object.kind() == "Service").flat_map(|service| {
        let spec = service.0.get("spec");
        let ports = spec.get("ports").items().map(|port| port.get("nodePort")).chain([spec.get("healthCheckNodePort")]);
        let has_node_ports = matches!(spec.get("type").text(), "NodePort" | "LoadBalancer");
        let fixed = Some(spec.get("clusterIP")).filter(|fixed| address(fixed.text()).is_some());
        ports.filter(move |port| has_node_ports && port.is_stated()).chain(fixed).map(move |field| (service, field))
    })
}

fn check_addresses(pair: &BundlePair, report: &mut Findings) {
    let allocated: HashMap<_, _> = fixed_addresses(pair.old).map(|(_, field)| (field.text(), field)).collect();
    for (service, field) in fixed_addresses(pair.new) {
        if let Some(held) = allocated.get(field.text()) {
            let message =
                format!("{service} asks for the `{}` {field}, which is already allocated", field.key().text());
            report
                .add(&ADDRESS_STILL_ALLOCATED, field, message)
                .related(held.location(), "before")
                .cause(service.name());
        }
    }
}

fn check_identities(pair: &BundlePair, report: &mut Findings) {
    for object in pair.new.objects() {
        let mut fields = object.0.get("metadata").each_set(&["uid", "deletionTimestamp", "deletionGracePeriodSeconds"]);
        // `install/exported-metadata` covers an object that cannot even be created.
        let Some(field) = fields.find(|field| !field.is_empty()).filter(|_| !has_resource_version(object)) else {
            continue;
        };
        let has_it = |bundle: &Bundle| bundle.object(object.kind(), object.name()).is_some();
        if has_it(pair.old) || (NEVER_DELETED.contains(&object.kind()) && (pair.lineage)().into_iter().any(has_it)) {
            let key = field.key().text();
            let message = format!("{object} is already on the cluster, and its `{key}` cannot change");
            report.add(&EXPORTED_IDENTITY, field, message).cause(key);
        }
    }
}

fn check_old_pods(old: Csv, new: Csv, report: &mut Findings) {
    if !old.deployments().chain(new.deployments()).any(may_exclude) {
        return;
    }
    let kept: HashSet<_> = new.deployments().map(|deployment| deployment.name()).collect();
    // `install/rollout-needs-spare-node` reports a Deployment that is in its own way in every upgrade.
    for after in new.deployments().filter(|after| replicas(*after) > 0 && blocks_itself(*after).is_none()) {
        for before in old.deployments().filter(|before| replicas(*before) > 0) {
            // OLM deletes a Deployment that the new CSV lacks only after that CSV has succeeded.
            let is_dropped = !kept.contains(before.name());
            let ends_last = is_dropped || (before.name() == after.name() && starts_new_pod_first(after));
            if ends_last && let Some(Exclusion { node, what }) = exclusion(before, after).or(exclusion(after, before)) {
                let message = format!(
                    "{what} keeps the pods of `{}` away from the old pods of `{}`, which end only afterwards",
                    after.name(),
                    before.name()
                );
                report.add(&OLD_PODS_IN_THE_WAY, after.0.get("name"), message).related(node.location(), "set here");
            }
        }
    }
}
