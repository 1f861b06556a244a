//! Names in the CSV and in bindings that lead nowhere.

use super::built_in;
use crate::bundle::{Bundle, Csv, Gvk};
use crate::check::rule::rules;
use crate::check::{Findings, schema};
use crate::diagnostic::{Severity, did_you_mean};
use crate::hub::FACTS;
use crate::names::is_dns_label;
use crate::profile::{HubProfile, Platform};
use crate::version::Range;
use crate::yaml::Node;

rules! {
    /// A descriptor's `path` names no field of its CRD. The console's form shows nothing for it, or a field
    /// whose value the API server drops.
    DESCRIPTOR_WITHOUT_FIELD: Warning "install/descriptor-without-field", "correct the path, which starts below `spec` or `status`, or remove the descriptor";
    /// A binding names a role that is neither in the bundle nor one of the cluster's own. The roles that OLM
    /// makes of the CSV's permissions get generated names, so no binding can name those.
    ROLE_NOT_FOUND: Warning "install/role-not-found", "add the role to the bundle, or list its rules in the CSV";
    /// `nativeAPIs` demands an API that the hub's clusters lack, so the CSV stays Pending. It only warns
    /// for one that Kubernetes has removed, since older clusters have it, and for one that an add-on may bring.
    NATIVE_API_NEVER_MET: Error "install/native-api-never-met", "remove the entry for this hub, and have the operator look for the API when it starts";
    /// The bundle requires an API of the cluster itself as if an operator provided it. OLM looks for one in
    /// its catalogs, finds none, and installs nothing.
    REQUIRES_BUILT_IN_API: Error "install/requires-built-in-api", "list it under `nativeAPIs`";
    /// The bundle depends on another version of its own package. OLM installs only one version of a package,
    /// so it finds no solution.
    REQUIRES_OWN_PACKAGE: Error "install/requires-own-package", "remove the dependency; `replaces` says which version comes before";
    /// An annotation that the console reads is not JSON, names an API that the bundle lacks, or suggests a
    /// namespace that cannot exist.
    BROKEN_CONSOLE_ANNOTATION: Warning "install/broken-console-annotation", "correct the annotation";
}

const INTERNAL_OBJECTS: &str = "operators.operatorframework.io/internal-objects";
const FIRST_RESOURCE: &str = "operatorframework.io/initialization-resource";
const JSON_ANNOTATIONS: [&str; 4] = [
    INTERNAL_OBJECTS,
    "console.openshift.io/plugins",
    FIRST_RESOURCE,
    "operatorframework.io/suggested-namespace-template",
];
const CLUSTER_ROLES: [&str; 7] =
    ["admin", "cluster-admin", "cluster-monitoring-view", "cluster-reader", "edit", "view", "self-provisioner"];

pub fn check(bundle: &Bundle, csv: Csv, hub: &HubProfile, report: &mut Findings) {
    check_descriptors(bundle, csv, report);
    check_roles(bundle, report);
    check_annotations(bundle, csv, report);
    for entry in csv.spec().get("nativeAPIs").items() {
        check_native_api(entry, hub, report);
    }
    check_required_apis(bundle, csv, report);
    check_required_packages(bundle, report);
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

fn check_descriptors(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    for entry in csv.owned_crds() {
        let crd = bundle.crd(entry.get("name").text()).filter(|crd| crd.prunes());
        let Some(version) = crd.and_then(|crd| crd.version(entry.get("version").text())) else { continue };
        for (list, part) in [("specDescriptors", "spec"), ("statusDescriptors", "status")] {
            let root = version.schema.get("properties").get(part);
            for path in entry.get(list).items().map(|descriptor| descriptor.get("path")) {
                if root.exists() && !path.text().contains('\\') && !schema::describes(root, path.text()) {
                    let message = format!("{} has no field {path} under `{part}`", entry.get("kind").text());
                    report.add(&DESCRIPTOR_WITHOUT_FIELD, path, message).cause("descriptors");
                }
            }
        }
    }
}

fn check_roles(bundle: &Bundle, report: &mut Findings) {
    for binding in bundle.objects().filter(|object| object.kind().ends_with("RoleBinding")) {
        let (kind, name) = (binding.0.at("roleRef.kind").text(), binding.0.at("roleRef.name"));
        let is_clusters =
            kind == "ClusterRole" && (name.text().starts_with("system:") || CLUSTER_ROLES.contains(&name.text()));
        if !is_clusters && !name.is_empty() && bundle.object(kind, name.text()).is_none() {
            report.add(
                &ROLE_NOT_FOUND,
                name,
                format!("{binding} grants nothing, since nothing makes the {kind} {name}"),
            );
        }
    }
}

fn check_native_api(entry: Node, hub: &HubProfile, report: &mut Findings) {
    let gvk = Gvk::of_entry(entry);
    if matches!(gvk.group, "core" | "v1") || gvk.group.contains('/') {
        report
            .add(&NATIVE_API_NEVER_MET, entry.get("group"), format!("no cluster has the API group `{}`", gvk.group))
            .help("give the group without its version; that of pods and Services is \"\"");
    } else if built_in::is_kubernetes_group(gvk.group) && gvk.kind.starts_with(|first: char| first.is_lowercase()) {
        report
            .add(&NATIVE_API_NEVER_MET, entry.get("kind"), format!("no cluster has the kind `{}`", gvk.kind))
            .help("give the kind, such as `Deployment`, and not the resource");
    } else if gvk.version.contains('/') || gvk.version.starts_with(|first: char| !first.is_ascii_lowercase()) {
        report
            .add(&NATIVE_API_NEVER_MET, entry.get("version"), format!("no API has the version `{}`", gvk.version))
            .help("give the version alone, such as `v1`");
    } else if hub.platform == Some(Platform::Kubernetes) && gvk.group.ends_with(".openshift.io") {
        let severity = if built_in::is_openshift_group(gvk.group) { Severity::Error } else { Severity::Warning };
        let message = format!("{} serves plain Kubernetes, which lacks {gvk}", hub.title);
        report.add(&NATIVE_API_NEVER_MET, entry, message).severity(severity);
    } else if let Some(release) = FACTS.removed_in(gvk) {
        report
            .add(&NATIVE_API_NEVER_MET, entry, format!("Kubernetes {release} removed {gvk}"))
            .severity(Severity::Warning)
            .help("name the API's current version");
    }
}

fn check_annotations(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let namespace = csv.annotation("operatorframework.io/suggested-namespace");
    if !namespace.is_empty() && !is_dns_label(namespace.text()) {
        report.add(&BROKEN_CONSOLE_ANNOTATION, namespace, format!("no namespace can have the name {namespace}"));
    }
    for value in csv.0.at("metadata.annotations").each_set(&JSON_ANNOTATIONS).filter(|value| !value.is_empty()) {
        let key = value.key().text();
        match serde_json::from_str::<serde_json::Value>(value.text()) {
            Err(error) => _ = report.add(&BROKEN_CONSOLE_ANNOTATION, value, format!("`{key}` is not JSON: {error}")),
            Ok(names) if key == INTERNAL_OBJECTS => {
                let owned = csv.owned_crds().chain(csv.required_crds()).map(|entry| entry.get("name").text());
                for name in names.as_array().into_iter().flatten().filter_map(|name| name.as_str()) {
                    if owned.clone().all(|own| own != name) {
                        report
                            .add(
                                &BROKEN_CONSOLE_ANNOTATION,
                                value,
                                format!("`{key}` hides `{name}`, which is no CRD of the CSV"),
                            )
                            .help(did_you_mean(name, bundle.crds().map(|crd| crd.name())))
                            .cause(key);
                    }
                }
            }
            Ok(resource) if key == FIRST_RESOURCE => {
                let text = |field: &str| resource[field].as_str().unwrap_or_default();
                let gvk = Gvk::new(text("apiVersion"), text("kind"));
                let is_own_group = bundle.crds().any(|crd| crd.group() == gvk.group);
                if is_own_group && csv.apis("owned").all(|(owned, _)| owned != gvk) {
                    report.add(
                        &BROKEN_CONSOLE_ANNOTATION,
                        value,
                        format!("`{key}` is a {gvk}, which the CSV does not own"),
                    );
                }
            }
            Ok(_) => {}
        }
    }
}
