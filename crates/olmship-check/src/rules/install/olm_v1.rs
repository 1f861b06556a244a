//! Rules about the bundle features that OLM v1 does not support.

use olmship_base::diagnostic::listed;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv};
use olmship_olm::hub::FACTS;
use olmship_olm::settings::{InstallMode, Olm};
use olmship_olm::version::OpenShift;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// OLM v1, which OpenShift offers alongside classic OLM, rejects the bundle: it does not support the AllNamespaces
    /// install mode, has dependencies, owns an API service, or has a webhook that OLM v1 does not allow. In OLM v1 the
    /// other install modes are behind a feature gate, and are a technology preview in OpenShift. This is only a note
    /// unless the `olm` setting includes `v1`.
    REFUSED_BY_OLM_V1: Error "install/refused-by-olm-v1", "fix the causes that the message lists, if users should be able to install with a ClusterExtension",
        only_on: Olm::V1;
    /// The bundle has webhooks, which OLM v1 supports only from v1.6 (OpenShift 4.21), and the bundle also targets an
    /// OpenShift version with an older OLM v1. This is only a note unless the `olm` setting includes `v1`.
    NEEDS_NEWER_OLM_V1: Warning "install/needs-newer-olm-v1", "tell users of the older OpenShift versions to install with a Subscription",
        only_on: Olm::V1;
}

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let obstacles = v1_refusals(bundle, csv);
    if let Some((node, _)) = obstacles.first() {
        let reasons = listed(obstacles.iter().map(|(_, reason)| reason));
        report.add(&REFUSED_BY_OLM_V1, *node, format!("OLM v1 would refuse this bundle: it {reasons}"));
    } else if let Some((first, webhook)) = v1_first_openshift(bundle, csv).zip(csv.webhooks().next()) {
        let message = format!("OLM v1 installs a bundle with webhooks only from v1.6 and OpenShift {first}");
        report.add(&NEEDS_NEWER_OLM_V1, webhook.get("generateName"), message);
    }
}

/// Returns the first OpenShift version whose OLM v1 supports the bundle's webhooks. None if the bundle has no webhooks,
/// or targets no OpenShift version with an older OLM v1.
pub fn v1_first_openshift(bundle: &Bundle, csv: Csv) -> Option<OpenShift> {
    let range = bundle.openshift_range();
    let first = FACTS.olm_v1.webhooks_since;
    let is_too_early = range.lowest < Some(first) && range.highest.is_none_or(|highest| highest >= FACTS.olm_v1.since);
    (is_too_early && csv.webhooks().next().is_some()).then_some(first)
}

/// Returns the reasons why every version of OLM v1 rejects the bundle. Each completes the sentence "the bundle ...".
pub fn v1_refusals<'a>(bundle: &'a Bundle, csv: Csv<'a>) -> Vec<(Node<'a>, &'static str)> {
    let all_namespaces = csv.install_mode(InstallMode::AllNamespaces);
    let has_other_mode = csv.install_modes().any(|mode| mode != InstallMode::AllNamespaces);
    let conversion = csv.webhooks().find(|webhook| webhook.get("type").text() == "ConversionWebhook");
    let obstacles = [
        ((!all_namespaces.is_true()).then_some(all_namespaces), "does not support AllNamespaces"),
        (bundle.requirements().find(|entry| entry.get("type").text() != "olm.label"), "has dependencies"),
        (csv.spec().at("apiservicedefinitions.owned").items().next(), "owns an API service"),
        (
            conversion.filter(|_| has_other_mode),
            "has a conversion webhook beside an install mode other than AllNamespaces",
        ),
        (
            csv.webhooks().find_map(forbidden_target),
            "has a webhook that could intercept OLM's objects or other webhooks",
        ),
    ];
    obstacles.into_iter().filter_map(|(node, reason)| Some((node?, reason))).collect()
}

fn forbidden_target(webhook: Node<'_>) -> Option<Node<'_>> {
    let is_webhooks = |resource: &str| {
        let kind = resource.to_lowercase();
        ["*", "mutatingwebhookconfiguration", "validatingwebhookconfiguration"].contains(&kind.trim_end_matches('s'))
    };
    webhook.get("rules").items().find_map(|rule| {
        rule.get("apiGroups").items().find(|group| match group.text() {
            "admissionregistration.k8s.io" => rule.get("resources").texts().any(is_webhooks),
            other => ["*", "olm.operatorframework.io"].contains(&other),
        })
    })
}
