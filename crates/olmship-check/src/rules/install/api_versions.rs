//! Rules about a CRD's versions and the conversion between them.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use olmship_base::diagnostic::Severity;
use olmship_olm::bundle::{Bundle, Crd, Csv, Deployment};
use olmship_olm::version::OpenShift;

use crate::Findings;
use crate::kubernetes::schema;
use crate::kubernetes::schema::ChangeKind;
use crate::rule::rules;

rules! {
    family: Install;

    /// The CSV owns a version of a CRD that the CRD does not serve. OLM waits for that version, so the CSV stays
    /// Pending. If the CSV has several entries for one CRD, OLM checks only the last.
    pub OWNED_VERSION_NOT_SERVED: Error "install/owned-version-not-served", "remove the entry from `owned`, or serve the version";
    /// A CRD's `spec.conversion` points to a Service that OLM does not create. Resources cannot be converted or listed
    /// until OLM overwrites the field, and OLM does that only if the CSV has a conversion webhook for the CRD. Removing
    /// the field can lose data instead, as `upgrade/conversion-gap` explains.
    pub STALE_CONVERSION_SERVICE: Warning "install/stale-conversion-service", "list the CRD in a ConversionWebhook of the CSV, and point `spec.conversion` at the Service that OLM creates (DEPLOYMENT-service) in the namespace that the CSV suggests";
    /// The `caBundle` of a CRD's conversion webhook holds no certificate, like the `Cg==` of older scaffolds. From
    /// Kubernetes 1.31, such a CRD is never established, and an update to it is rejected. This is only a warning if the
    /// bundle's OpenShift range ends before 4.18, which has that Kubernetes version.
    pub INVALID_CA_BUNDLE: Error "install/invalid-ca-bundle", "remove `caBundle`, and keep the rest of `spec.conversion`; OLM adds the certificate";
    /// A served version of a CRD has a stricter schema than the storage version, and no webhook converts between them.
    /// OLM validates existing resources against every served version, so a later upgrade stalls.
    pub SERVED_VERSIONS_DISAGREE: Warning "install/served-versions-disagree", "make the served version accept everything that the storage version accepts, or add a conversion webhook";
}

const SUGGESTED_NAMESPACE: &str = "operatorframework.io/suggested-namespace";
const FIRST_TO_CHECK_CA_BUNDLES: OpenShift = OpenShift { major: 4, minor: 18 };

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let last_entries: HashMap<_, _> = csv.owned_crds().map(|entry| (entry.get("name").text(), entry)).collect();
    let converted: HashSet<_> = csv.webhooks().flat_map(|webhook| webhook.get("conversionCRDs").texts()).collect();
    for crd in bundle.crds() {
        if let Some(named) = last_entries.get(crd.name()).map(|entry| entry.get("version"))
            && crd.version(named.text()).is_some_and(|version| !version.served)
        {
            report.add(&OWNED_VERSION_NOT_SERVED, named, format!("`{}` does not serve {named}", crd.name()));
        }
        check_ca_bundle(bundle, crd, report);
        let is_converted = converted.contains(crd.name());
        let service = crd.conversion_client().get("service");
        if service.is_set() {
            check_service(bundle, csv, crd, is_converted, report);
        } else if !is_converted && !crd.conversion_client().is_set() {
            check_agreement(crd, report);
        }
    }
}

fn check_service(bundle: &Bundle, csv: Csv, crd: Crd, is_overwritten: bool, report: &mut Findings) {
    let service = crd.conversion_client().get("service");
    let name = service.get("name");
    let namespace = service.get("namespace");
    let is_created_by_olm = csv
        .deployments()
        .any(|deployment| csv.gets_certificate(deployment) && deployment.service_name() == name.text());
    let is_there = (is_created_by_olm || bundle.object("Service", name.text()).is_some())
        && csv.suggests_namespace(namespace.text());
    // A CRD with one version never calls its conversion webhook.
    if is_there || crd.versions().count() < 2 {
        return;
    }
    let outcome = if is_overwritten { "until OLM overwrites it" } else { "and no webhook of the CSV converts the CRD" };
    let message = format!(
        "`spec.conversion` of `{}` leads to {name} in {namespace}, where nothing answers, {outcome}",
        crd.name()
    );
    let finding = report.add(&STALE_CONVERSION_SERVICE, name, message).cause(outcome);
    let converts = |deployment: &Deployment| {
        csv.webhooks_of(*deployment).any(|webhook| webhook.get("conversionCRDs").texts().any(|it| it == crd.name()))
    };
    if let Some(deployment) = csv.deployments().find(converts) {
        finding.help(service_help(bundle, csv, crd, &deployment.service_name()));
    }
}

/// Returns the help that points a CRD at `service`, which OLM creates for the CRD's conversion webhook.
fn service_help(bundle: &Bundle, csv: Csv, crd: Crd, service: &str) -> String {
    const KEEP: &str = "keep `spec.conversion`, without which an upgrade can lose data";
    if !bundle.is_next_release || crd.is_beta() {
        return format!("{KEEP}, and point it at `{service}` in the namespace that `{SUGGESTED_NAMESPACE}` names");
    }
    // olmship may derive the CSV's webhook from `spec.conversion`, so the source manifests must stay as they are.
    let suggested = csv.annotation(SUGGESTED_NAMESPACE);
    let namespace = if suggested.is_empty() { "NAMESPACE" } else { suggested.text() };
    let client = format!("{{clientConfig: {{service: {{name: {service}, namespace: {namespace}}}}}}}");
    let merge = format!("{{spec: {{conversion: {{webhook: {client}}}}}}}");
    let patch = format!("{{kind: CustomResourceDefinition, name: {}, merge: {merge}}}", crd.name());
    let suggest = if suggested.is_empty() {
        format!("set the CSV's annotation `{SUGGESTED_NAMESPACE}` to the NAMESPACE that users install into, and ")
    } else {
        String::new()
    };
    format!("{KEEP}; {suggest}point it at OLM's Service with this entry of `patches`: {patch}")
}

fn check_ca_bundle(bundle: &Bundle, crd: Crd, report: &mut Findings) {
    let field = crd.conversion_client().get("caBundle");
    // No cluster that checks the field serves `v1beta1` CRDs. Text that is not base64 is reported as a wrong type.
    let Ok(pem) = STANDARD.decode(field.text().replace(['\r', '\n'], "")) else { return };
    if pem.is_empty() || crd.is_beta() || memchr::memmem::find(&pem, b"-----BEGIN CERTIFICATE-----").is_some() {
        return;
    }
    let message = format!("the `caBundle` of `{}` holds no certificate, which Kubernetes 1.31 refuses", crd.name());
    let finding = report.add(&INVALID_CA_BUNDLE, field, message).cause("caBundle");
    if bundle.openshift_range().highest.is_some_and(|highest| highest < FIRST_TO_CHECK_CA_BUNDLES) {
        finding.severity(Severity::Warning);
    }
}

fn check_agreement(crd: Crd, report: &mut Findings) {
    let Some(stored) = crd.versions().find(|version| version.storage && version.schema.is_set()) else { return };
    for served in crd.versions().filter(|version| version.served && !version.storage) {
        let changes = schema::changes(stored.schema, served.schema, [crd.prunes(); 2]);
        for change in changes.iter().filter(|change| change.kind == ChangeKind::Tightened) {
            let message = format!(
                "from the stored {} to the served {} of `{}`, `{}` {}",
                stored.name,
                served.name,
                crd.name(),
                change.field,
                change.what
            );
            report
                .add(&SERVED_VERSIONS_DISAGREE, change.new, message)
                .related(change.old.location(), "in the stored version")
                .cause(crd.name());
        }
    }
}
