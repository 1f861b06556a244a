//! Rules about the CSV's name, required fields, install modes, annotations and permissions.

use olmship_base::names::is_csv_name;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Csv, SKIP_RANGE};
use olmship_olm::settings::InstallMode;
use olmship_olm::version::Version;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Bundle;

    /// The CSV's name, or the name in `spec.replaces`, is not valid. It must be valid both as an object name and as a
    /// label value.
    pub INVALID_CSV_NAME: Error "bundle/invalid-csv-name", "use at most 63 lower-case letters, digits, dots and dashes, and start and end with a letter or digit; `+` is not allowed";
    /// The CSV's name does not have the form `<name>.v<version>`, which other tools rely on.
    UNCONVENTIONAL_CSV_NAME: Warning "bundle/unconventional-csv-name", "name the CSV like memcached-operator.v1.2.0";
    /// The CSV lacks `apiVersion`, `spec.displayName`, `spec.version`, the install strategy, or the strategy's
    /// Deployments.
    pub MISSING_FIELD: Error "bundle/missing-field", "add the field";
    /// The CSV supports no install mode, so it cannot be installed with any OperatorGroup.
    pub NO_INSTALL_MODE: Error "bundle/no-install-mode", "set `supported: true` for a mode under `spec.installModes`";
    /// The CSV has a conversion webhook and supports an install mode other than AllNamespaces. A CRD can have only one
    /// conversion webhook in a cluster, so the operator can be installed only once.
    pub CONVERSION_NEEDS_ALL_NAMESPACES: Error "bundle/conversion-needs-all-namespaces", "support only the AllNamespaces install mode; users of a mode that you remove must reinstall";
    /// `spec.minKubeVersion` does not have the form major.minor.patch. With a value such as `1.25` or `v1.25.0`, the
    /// CSV can stay Pending.
    pub INVALID_MIN_KUBE_VERSION: Error "bundle/invalid-min-kube-version", "write the version with three numbers and no `v`, such as 1.25.0";
    /// `spec.minKubeVersion` is not set, so OLM installs the operator on any Kubernetes version.
    MISSING_MIN_KUBE_VERSION: Warning "bundle/missing-min-kube-version", "set `spec.minKubeVersion`, and for the OpenShift hub set `openshiftVersions` to match it";
    /// The key of an OLM annotation has the wrong upper or lower case, so OLM ignores the annotation.
    ANNOTATION_CASE: Error "bundle/annotation-case", "correct the upper and lower case in the annotation's key";
    /// The CSV declares properties in the `olm.properties` annotation. They belong in `metadata/properties.yaml`.
    PROPERTIES_ANNOTATION: Warning "bundle/properties-annotation", "move the properties to metadata/properties.yaml";
    /// A container has no resource requests. A namespace with a resource quota rejects its pod.
    MISSING_RESOURCE_REQUESTS: Warning "bundle/missing-resource-requests", "set `resources.requests` for cpu and memory";
    /// The operator has permission to create or patch CRDs. OLM should manage the CRDs instead.
    MANAGES_CRDS: Warning "bundle/manages-crds", "put the CRDs in the bundle, and remove the permission";
}

const CASE_SENSITIVE: [&str; 5] =
    [SKIP_RANGE, "olm.operatorGroup", "olm.operatorNamespace", "olm.targetNamespaces", "olm.providedAPIs"];

pub fn check(csv: Csv, report: &mut Findings) {
    check_names(csv, report);
    for path in ["apiVersion", "spec.displayName", "spec.version", "spec.install.strategy"] {
        let field = csv.0.at(path);
        report.require(!field.is_empty(), &MISSING_FIELD, field, || format!("the CSV has no `{path}`"));
    }
    if csv.version().is_some_and(|version| version.cmp_precedence(&Version::new(0, 0, 0)).is_eq()) {
        report
            .add(&MISSING_FIELD, csv.spec().get("version"), "version 0.0.0 counts as no version")
            .help("set the release's version");
    }
    report.require(
        csv.strategy().get("deployments").is_set(),
        &MISSING_FIELD,
        csv.strategy().get("deployments"),
        || "the CSV has no `spec.install.spec.deployments`".to_owned(),
    );
    check_install_modes(csv, report);
    let minimum = csv.spec().get("minKubeVersion");
    if minimum.text().trim().is_empty() {
        report.add(&MISSING_MIN_KUBE_VERSION, minimum, "the CSV has no `minKubeVersion`");
    } else if Version::parse(minimum.text()).is_err() {
        report.add(&INVALID_MIN_KUBE_VERSION, minimum, format!("{minimum} is not a version of three numbers"));
    }
    for (key, value) in csv.0.at("metadata.annotations").entries() {
        if let Some(right) = CASE_SENSITIVE.iter().find(|right| right.eq_ignore_ascii_case(key) && **right != key) {
            report
                .add(&ANNOTATION_CASE, value.key(), format!("OLM does not read `{key}`"))
                .help(format!("write `{right}`"));
        }
        report.require(key != "olm.properties", &PROPERTIES_ANNOTATION, value.key(), || {
            "properties are given as an annotation".to_owned()
        });
    }
    for container in csv.deployments().flat_map(|deployment| deployment.pod().get("containers").items()) {
        let requests = container.at("resources.requests");
        report.require(requests.is_set(), &MISSING_RESOURCE_REQUESTS, container.get("name"), || {
            format!("container {} requests no resources", container.get("name"))
        });
    }
    let lists = |rule: Node, key, wanted: &[&str]| rule.get(key).texts().any(|word| wanted.contains(&word));
    let manages = |rule: &Node| {
        lists(*rule, "apiGroups", &["apiextensions.k8s.io"])
            && lists(*rule, "resources", &["customresourcedefinitions", "*", "[*]"])
            && lists(*rule, "verbs", &["create", "patch", "*", "[*]"])
    };
    if let Some(rule) = csv.permissions().flat_map(|permission| permission.get("rules").items()).find(manages) {
        report.add(&MANAGES_CRDS, rule.get("verbs"), "this rule lets the operator create or change CRDs");
    }
}

fn check_names(csv: Csv, report: &mut Findings) {
    let name = csv.0.at("metadata.name");
    let replaces = csv.spec().get("replaces");
    for name in [name].into_iter().chain(Some(replaces).filter(|replaces| !replaces.is_empty())) {
        report.require(is_csv_name(name.text()), &INVALID_CSV_NAME, name, || format!("{name} cannot be a CSV's name"));
    }
    let is_conventional =
        matches!(csv.name().split(".v").collect::<Vec<_>>()[..], [_, version] if Version::parse(version).is_ok());
    report.require(is_conventional, &UNCONVENTIONAL_CSV_NAME, name, || {
        format!("{name} is not of the form <name>.v<version>")
    });
}

fn check_install_modes(csv: Csv, report: &mut Findings) {
    let modes = csv.spec().get("installModes");
    report.require(modes.items().any(|mode| mode.get("supported").is_true()), &NO_INSTALL_MODE, modes, || {
        "no install mode is supported".to_owned()
    });
    let conflicts =
        |mode: &Node| (mode.get("type").text() == InstallMode::AllNamespaces.name()) != mode.get("supported").is_true();
    let converter = csv.webhooks().map(|webhook| webhook.get("conversionCRDs")).find(|crds| !crds.is_empty());
    if let Some((converter, mode)) = converter.zip(modes.items().find(conflicts)) {
        report
            .add(
                &CONVERSION_NEEDS_ALL_NAMESPACES,
                mode.get("supported"),
                "with a conversion webhook, AllNamespaces must be the only install mode",
            )
            .related(converter.location(), "the webhook");
    }
}
