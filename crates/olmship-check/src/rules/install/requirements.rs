//! Rules about required APIs and packages that no cluster or catalog can provide.

use olmship_base::diagnostic::Severity;
use olmship_base::yaml::Node;
use olmship_olm::built_in;
use olmship_olm::bundle::{Bundle, Csv, Gvk};
use olmship_olm::hub::FACTS;
use olmship_olm::profile::{Distribution, HubProfile};
use olmship_olm::settings::Olm;
use olmship_olm::version::Range;

use super::native_apis;
use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// `nativeAPIs` requires an API that the clusters of the hub's users lack, so the CSV stays Pending. This is only a
    /// warning for an API that an add-on may provide, and for one that today's Kubernetes lacks, because older clusters
    /// may have it.
    pub NATIVE_API_NEVER_MET: Error "install/native-api-never-met", "remove the entry for this hub, and have the operator detect the API when it starts",
        only_on: Olm::Classic;
    /// The bundle declares a built-in API of the cluster as a dependency on another operator. OLM searches its catalogs
    /// for an operator that provides the API, finds none, and installs nothing.
    pub REQUIRES_BUILT_IN_API: Error "install/requires-built-in-api", "list the API under `nativeAPIs` instead";
    /// The bundle depends on another version of the same package. OLM installs only one version of a package, so it
    /// cannot resolve the dependency.
    pub REQUIRES_OWN_PACKAGE: Error "install/requires-own-package", "remove the dependency; use `replaces` to name the previous version";
    /// The bundle has the property `olm.deprecated`. OLM's resolver never picks such a bundle, so nobody can install it
    /// or upgrade to it.
    pub MARKED_DEPRECATED: Error "install/marked-deprecated", "remove the property; to warn users, add an `olm.deprecations` entry to the catalog",
        only_on: Olm::Classic;
}

pub fn check(bundle: &Bundle, csv: Csv, hub: &HubProfile, report: &mut Findings) {
    for entry in csv.spec().get("nativeAPIs").items() {
        check_native_api(entry, hub, report);
    }
    check_required_apis(bundle, csv, report);
    check_required_packages(bundle, report);
    for kind in bundle.metadata_list("properties").map(|property| property.get("type")) {
        report.require(kind.text() != "olm.deprecated", &MARKED_DEPRECATED, kind, || {
            "OLM never installs a bundle with the property `olm.deprecated`".to_owned()
        });
    }
}

fn check_required_apis(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let declared = bundle.dependencies("olm.gvk").map(|entry| (Gvk::of_entry(entry), entry));
    for (gvk, entry) in csv.apis("required").chain(declared) {
        let name = entry.get("name");
        if name.text() == gvk.group && !name.is_empty() && !name.text().contains('.') {
            report
                .add(&REQUIRES_BUILT_IN_API, name, format!("no operator provides {name}, which has no group"))
                .help("name a CRD as PLURAL.GROUP, and list an API of the cluster under `nativeAPIs`");
        } else if built_in::is_kubernetes_group(gvk.group) || built_in::is_openshift_group(gvk.group) {
            let message = format!("no operator provides {gvk}, which is part of the cluster");
            report.add(&REQUIRES_BUILT_IN_API, entry.get("kind"), message);
        }
    }
}

fn check_required_packages(bundle: &Bundle, report: &mut Findings) {
    for entry in bundle.dependencies("olm.package").filter(|entry| entry.get("packageName").text() == bundle.package())
    {
        let range = entry.get("version").or(entry.get("versionRange"));
        if let (Ok(wanted), Some(version)) = (range.text().parse::<Range>(), bundle.version())
            && !wanted.contains(&version)
        {
            report.add(&REQUIRES_OWN_PACKAGE, range, format!("{version} requires {range} of its own package"));
        }
    }
}

fn check_native_api(entry: Node, hub: &HubProfile, report: &mut Findings) {
    let gvk = Gvk::of_entry(entry);
    if matches!(gvk.group, "core" | "v1") || gvk.group.contains('/') {
        report
            .add(&NATIVE_API_NEVER_MET, entry.get("group"), format!("no cluster has the API group `{}`", gvk.group))
            .help("write the group without a version; the core group of pods and Services is \"\"");
    } else if built_in::is_kubernetes_group(gvk.group) && gvk.kind.starts_with(|first: char| first.is_lowercase()) {
        report
            .add(&NATIVE_API_NEVER_MET, entry.get("kind"), format!("no cluster has the kind `{}`", gvk.kind))
            .help("give the kind, such as `Deployment`, and not the resource");
    } else if gvk.version.contains('/') || gvk.version.starts_with(|first: char| !first.is_ascii_lowercase()) {
        report
            .add(&NATIVE_API_NEVER_MET, entry.get("version"), format!("no API has the version `{}`", gvk.version))
            .help("give the version alone, such as `v1`");
    } else if hub.distribution == Some(Distribution::Kubernetes) && gvk.group.ends_with(".openshift.io") {
        let severity = if built_in::is_openshift_group(gvk.group) { Severity::Error } else { Severity::Warning };
        let message = format!("{} serves plain Kubernetes, which lacks {gvk}", hub.title);
        report.add(&NATIVE_API_NEVER_MET, entry, message).severity(severity);
    } else if let Some(release) = FACTS.removed_in(gvk) {
        report
            .add(&NATIVE_API_NEVER_MET, entry, format!("Kubernetes {release} removed {gvk}"))
            .severity(Severity::Warning)
            .help("name the API's current version");
    } else if native_apis::is_unknown_in_dotless_group(gvk) {
        report
            .add(&NATIVE_API_NEVER_MET, entry, format!("Kubernetes has no {gvk}"))
            .severity(Severity::Warning)
            .help("write the group, version and kind as `kubectl api-resources` shows them");
    }
}
