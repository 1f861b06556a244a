//! Compares the Kubernetes and OpenShift versions that a bundle supports with those that its hub serves and tests on.

use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv, OPENSHIFT_VERSIONS};
use olmship_olm::graph::openshift_span;
use olmship_olm::hub::{FACTS, Package};
use olmship_olm::profile::{Distribution, GraphMode, HubProfile, PipelineCheck, TestCluster};
use olmship_olm::version;
use olmship_olm::version::{OpenShift, OpenShiftRange, Version};

use crate::Findings;
use crate::rule::rules;
use crate::rules::install::annotated_properties;

rules! {
    family: Hub;

    /// `com.redhat.openshift.versions` cannot be parsed, or selects no OpenShift version that still has a catalog.
    INVALID_OPENSHIFT_RANGE: Error "hub/invalid-openshift-range", "write v4.16 (for 4.16 and later), =v4.16 (for 4.16 only) or v4.16-v4.20";
    /// `com.redhat.openshift.versions` ends before the hub's five newest OpenShift versions, which span about the 18
    /// months of Red Hat's maintenance. The hub leaves out each version that is past its end of life, and fails if none
    /// remains. It gets the dates from a Red Hat service, which olmship does not ask. Only the newest bundle is checked.
    pub OLD_OPENSHIFT_RANGE: Warning "hub/old-openshift-range", "extend the range to a newer OpenShift version on which the operator works, or waive this if the hub still publishes for one in the range";
    /// The CSV sets `minKubeVersion`, and the range of OpenShift versions is missing or includes an OpenShift version
    /// with an older Kubernetes. The hub's table of versions ends at OpenShift 4.17, and it treats an exact later
    /// version, such as `=v4.18`, as 4.17.
    RANGE_BELOW_MIN_KUBE_VERSION: Error "hub/range-below-min-kube-version", "set `hubs.openshift.openshiftVersions` to match `minKubeVersion`";
    /// `olm.maxOpenShiftVersion` is set twice, or is not a quoted major.minor version. Without quotes, YAML reads 4.20
    /// as the number 4.2. This is also reported if the `olm.properties` annotation, which may set the property, cannot
    /// be parsed.
    INVALID_MAX_OPENSHIFT_VERSION: Error "hub/invalid-max-openshift-version", "set the property once, to a quoted version such as \"4.20\"";
    /// The bundle uses an API that no longer exists in the Kubernetes version on which the hub validates or tests it.
    API_REMOVED_IN_TARGET: Error "hub/api-removed-in-target", "move to the API's current version";
    /// OperatorHub.io would test the bundle on a cluster older than its `minKubeVersion`, so the install test fails.
    UNTESTABLE_KUBE_VERSION: Error "hub/untestable-kube-version", "choose a newer cluster with the CSV annotation operatorhub.io/ui-metadata-max-k8s-version";
    /// The CSV has no `operatorframework.io/arch.*` label. OpenShift's web console then lists the operator only on
    /// amd64 clusters, even if its images support other architectures.
    NO_ARCHITECTURE_LABEL: Note "hub/no-architecture-label", "label the CSV `operatorframework.io/arch.arm64: supported`, and so on for each architecture, amd64 included";
}

/// Red Hat maintains an OpenShift version for 18 months, and releases one about every four months.
const MAINTAINED_VERSIONS: usize = 5;

pub fn check(bundle: &Bundle, csv: Csv, hub: &HubProfile, package: Option<&Package>, report: &mut Findings) {
    let labels = csv.0.at("metadata.labels");
    if hub.distribution == Some(Distribution::OpenShift) && csv.claimed_platforms().is_empty() {
        report.add(
            &NO_ARCHITECTURE_LABEL,
            labels,
            "without an `operatorframework.io/arch` label, only amd64 clusters list the operator",
        );
    }
    if hub.runs(PipelineCheck::OpenShiftRange) {
        let is_file_based = package.is_some_and(|package| package.mode() == GraphMode::Catalog);
        let catalogs = package.map_or(hub.openshift_catalogs, |package| package.openshift_catalogs.as_slice());
        let is_valid = check_range(bundle, catalogs, report);
        let is_newest =
            |package: &Package| package.bundles.last().is_none_or(|last| last.version() == bundle.version());
        if is_valid && (bundle.is_next_release || package.is_none_or(is_newest)) {
            check_range_age(bundle, catalogs, report);
        }
        if hub.runs(PipelineCheck::ClusterVersions) {
            if is_valid && !is_file_based {
                check_minimum(bundle, csv, hub, report);
            }
            check_maximum(bundle, csv, report);
        }
        let newest = catalogs.iter().rfind(|version| bundle.openshift_range().contains(**version));
        if let Some(target) = newest.and_then(|version| FACTS.kubernetes_of(*version)) {
            check_removed_apis(bundle, target, report);
        }
    }
}

pub fn check_test_cluster(bundle: &Bundle, hub: &HubProfile, report: &mut Findings) {
    if let Some((csv, offered)) = bundle.csv().zip(hub.test_cluster.as_ref()) {
        let cluster = test_cluster(csv, hub, offered, report);
        check_removed_apis(bundle, &cluster, report);
    }
}

fn check_removed_apis(bundle: &Bundle, target: &Version, report: &mut Findings) {
    for object in bundle.objects() {
        if let Some(removal) = FACTS.removed_in(object.gvk())
            && removal <= target
        {
            let message = format!("the hub judges by Kubernetes {target}, and {removal} removed {}", object.gvk());
            report.add(&API_REMOVED_IN_TARGET, object.0.get("apiVersion"), message);
        }
    }
}

/// Returns the Kubernetes version on which the hub would test the bundle, and adds a finding if the test cannot pass on
/// that version.
fn test_cluster(csv: Csv, hub: &HubProfile, offered: &TestCluster, report: &mut Findings) -> Version {
    let chosen = csv.annotation("operatorhub.io/ui-metadata-max-k8s-version");
    let cluster = version::parse_tolerant(chosen.as_typed())
        .map_or(offered.default.clone(), |chosen| chosen.min(offered.newest.clone()));
    report.require(cluster >= offered.oldest, &UNTESTABLE_KUBE_VERSION, chosen, || {
        format!("{} tests on nothing older than Kubernetes {}", hub.title, offered.oldest)
    });
    let installs =
        csv.min_kube_version().is_none_or(|minimum| (minimum.major, minimum.minor) <= (cluster.major, cluster.minor));
    report.require(installs, &UNTESTABLE_KUBE_VERSION, csv.spec().get("minKubeVersion"), || {
        format!("{} would test this on Kubernetes {cluster}", hub.title)
    });
    cluster
}

/// Checks the bundle's range of OpenShift versions. Returns false if the bundle states a range that cannot be parsed.
fn check_range(bundle: &Bundle, catalogs: &[OpenShift], report: &mut Findings) -> bool {
    let Some(stated) = bundle.annotation(OPENSHIFT_VERSIONS) else { return true };
    let range = match stated.as_typed().parse::<OpenShiftRange>() {
        Ok(range) => range,
        Err(reason) => {
            report.add(&INVALID_OPENSHIFT_RANGE, stated, reason);
            return false;
        }
    };
    let is_served =
        range.highest.is_none_or(|highest| Some(&highest) >= catalogs.first() && range.lowest <= Some(highest));
    report.require(is_served, &INVALID_OPENSHIFT_RANGE, stated, || {
        format!("{stated} selects none of the hub's catalogs, {}", openshift_span(catalogs))
    });
    true
}

fn check_range_age(bundle: &Bundle, catalogs: &[OpenShift], report: &mut Findings) {
    let range = bundle.openshift_range();
    let (old, maintained) = catalogs.split_at(catalogs.len().saturating_sub(MAINTAINED_VERSIONS));
    if let Some(stated) = bundle.annotation(OPENSHIFT_VERSIONS)
        && range.highest.is_some_and(|highest| maintained.iter().all(|version| highest < *version))
        && old.iter().any(|version| range.contains(*version))
    {
        let message = format!("{stated} selects only OpenShift versions that may be past their end of life");
        report.add(&OLD_OPENSHIFT_RANGE, stated, message);
    }
}

fn check_minimum(bundle: &Bundle, csv: Csv, hub: &HubProfile, report: &mut Findings) {
    let stated = bundle.annotation(OPENSHIFT_VERSIONS);
    let range = bundle.openshift_range();
    let Some(minimum) = csv.min_kube_version() else { return };
    let minimum = Version::new(minimum.major, minimum.minor, minimum.patch);
    let is_exact = stated.is_some_and(|node| node.text().trim().starts_with('='));
    let selected: Vec<OpenShift> = match range.lowest {
        Some(exact) if is_exact => vec![exact],
        _ => FACTS.openshift_kubernetes.keys().copied().filter(|version| range.contains(*version)).collect(),
    };
    let too_old: Vec<OpenShift> = selected
        .into_iter()
        .filter(|version| FACTS.kubernetes_of(*version).is_some_and(|kubernetes| *kubernetes < minimum))
        .collect();
    if stated.is_none() || !too_old.is_empty() {
        let fitting = FACTS.first_openshift_with(&minimum);
        let message = if stated.is_some() {
            format!(
                "the bundle is offered to OpenShift {}, whose Kubernetes is older than {minimum}",
                openshift_span(&too_old)
            )
        } else {
            format!("with a `minKubeVersion`, {} requires a range of OpenShift versions", hub.title)
        };
        report.add(&RANGE_BELOW_MIN_KUBE_VERSION, csv.spec().get("minKubeVersion"), message).help(format!(
            "set `hubs.{}.openshiftVersions` (the annotation {OPENSHIFT_VERSIONS}) to {fitting}",
            hub.name
        ));
    }
}

fn check_maximum(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let annotated = annotated_properties(csv).unwrap_or_else(|unreadable| {
        let message = format!("`olm.maxOpenShiftVersion` cannot be checked, because {}", unreadable.message);
        report
            .add_at(&INVALID_MAX_OPENSHIFT_VERSION, unreadable.location, message)
            .help("write the `olm.properties` annotation as a JSON list");
        None
    });
    let properties =
        bundle.metadata_list("properties").chain(annotated.iter().flat_map(|document| document.root().items()));
    let values: Vec<Node> = properties
        .filter(|property| property.get("type").text() == "olm.maxOpenShiftVersion")
        .map(|property| property.get("value"))
        .collect();
    for (position, value) in values.into_iter().enumerate() {
        let is_valid = value.text() == value.as_typed() && value.text().parse::<OpenShift>().is_ok();
        report.require(position == 0 && is_valid, &INVALID_MAX_OPENSHIFT_VERSION, value, || {
            format!("`olm.maxOpenShiftVersion` is set twice, or {value} is not read as a major and minor version")
        });
    }
}
