//! Rules about APIs that Kubernetes has removed.

use olmship_base::diagnostic::Severity;
use olmship_olm::bundle::{Bundle, Csv, Gvk};
use olmship_olm::hub::FACTS;
use olmship_olm::version::Version;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Bundle;

    /// The bundle uses an API that Kubernetes 1.22, 1.25 or 1.26 removed. This is an error if `minKubeVersion` is the
    /// version that removed the API, or a later one.
    pub REMOVED_API: Warning "bundle/removed-api", "move to the API's current version";
    /// An RBAC rule names one of the seven resources that lost an API version in Kubernetes 1.25. operator-sdk and the
    /// hubs warn about all seven. olmship warns only about `podsecuritypolicies`, which no longer exists at all. The
    /// other six get a note, because an RBAC rule names no API version and so no edit could clear the finding.
    RULE_FOR_REMOVED_API: Warning "bundle/rule-for-removed-api", "make sure that the operator uses the resource's current API version";
}

/// The only Kubernetes release whose removed APIs operator-sdk also looks for in the CSV's resource lists and RBAC
/// rules.
const DESCRIBED_REMOVAL: Version = Version::new(1, 25, 0);

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let described = csv.owned_crds().chain(csv.required_crds()).flat_map(|crd| crd.get("resources").items());
    let described_apis = described.clone().map(|resource| {
        (Gvk::new(resource.get("version").text(), resource.get("kind").text()), resource.get("version"))
    });
    let carried_apis = bundle.objects().map(|object| (object.gvk(), object.0.get("apiVersion")));
    for (gvk, node) in
        carried_apis.chain(described_apis.filter(|(gvk, _)| FACTS.removed_in(*gvk) == Some(&DESCRIBED_REMOVAL)))
    {
        let Some(removal) = FACTS.removed_in(gvk) else { continue };
        let finding =
            report.add(&REMOVED_API, node, format!("Kubernetes {}.{} removed {gvk}", removal.major, removal.minor));
        if csv.min_kube_version().is_some_and(|minimum| minimum >= *removal) {
            finding.severity(Severity::Error);
        }
    }
    let plural = |kind: &str| kind.to_lowercase().replace("policy", "policie").replace("class", "classe") + "s";
    let removed = FACTS.removed_apis.get(&DESCRIBED_REMOVAL).into_iter().flatten();
    let resources: Vec<_> =
        removed.flat_map(|(api, kinds)| kinds.iter().map(|kind| (Gvk::new(api, kind).group, plural(kind)))).collect();
    let is_described = |resource: &str| {
        described.clone().any(|entry| format!("{}s", entry.get("kind").text().to_lowercase()) == resource)
    };
    for rule in csv.permissions().flat_map(|permission| permission.get("rules").items()) {
        for resource in rule.get("resources").items() {
            if resources.iter().any(|(group, name)| {
                name == resource.text() && rule.get("apiGroups").texts().any(|named| named == *group)
            }) && !is_described(resource.text())
            {
                let message = format!("Kubernetes 1.25 removed an API version of {resource}");
                let finding = report.add(&RULE_FOR_REMOVED_API, resource, message);
                if resource.text() == "podsecuritypolicies" {
                    finding.help("remove the rule, since the resource is gone");
                } else {
                    finding.severity(Severity::Note);
                }
            }
        }
    }
}
