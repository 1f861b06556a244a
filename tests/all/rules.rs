//! Each rule of `olmship check`, run on the cases in `tests/data`.

mod edge_cases;
mod help;
mod reporting;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::support::{Case, Sandbox, cases};

fn findings(case: &Case, hub: Option<&str>) -> Vec<Value> {
    let (_, findings) = case.check(hub);
    findings
}

/// Whether the table of OLM's failures names the finding's rule.
pub fn is_about_olm_failure(finding: &Value) -> bool {
    olmship_check::olm_failures().flat_map(|failure| failure.rules()).any(|rule| finding["rule"] == rule.name)
}

#[test]
fn each_rule_has_docs_and_a_case() {
    let rules = Sandbox::empty().ok("explain --format json").json()["rules"].as_array().unwrap().clone();
    for rule in &rules {
        assert!(
            rule["description"].as_str().unwrap().len() > 25 && !rule["help"].as_str().unwrap().is_empty(),
            "{rule}"
        );
    }
    // These rules need a server, so the services suite tests them.
    let need_services = [
        "install/refused-by-cluster",
        "install/not-judged-by-cluster",
        "install/image-unavailable",
        "hub/image-has-too-many-layers",
        "hub/image-lacks-rpm-database",
        "hub/image-lacks-os-release",
        "hub/image-has-prohibited-package",
        "hub/image-modifies-package",
    ];
    // These rules need a hub with file-based catalogs, so `graph` and `catalog` test them.
    let need_catalogs = [
        "graph/edge-dropped",
        "graph/catalog-content-lost",
        "graph/other-package-in-catalog",
        "install/unsupported-openshift",
    ];
    // These rules need Helm, so `services::chart` tests them.
    let need_helm = crate::services::CHART_RULES;
    let elsewhere = need_services.into_iter().chain(need_catalogs).chain(need_helm).map(String::from);
    let tested: BTreeSet<_> = cases("rule-cases.yaml").into_keys().chain(elsewhere).collect();
    assert_eq!(rules.iter().map(|rule| rule["rule"].as_str().unwrap().to_owned()).collect::<BTreeSet<_>>(), tested);
}

#[test]
fn no_rule_fires_on_a_valid_package() {
    for hub in [None, Some("operatorhub"), Some("openshift")] {
        assert_eq!(findings(&Case::default(), hub), [] as [Value; 0]);
    }
}

/// There is one snapshot per rule family. `INSTA_UPDATE=always cargo test rules::` regenerates them.
#[test]
fn each_rule_fires_on_its_case() {
    let mut families: BTreeMap<String, String> = BTreeMap::new();
    for (rule, case) in cases("rule-cases.yaml") {
        let (sandbox, mut findings) = case.check(case.hub.as_deref());
        findings.retain(|finding| finding["rule"] == rule);
        assert!(!findings.is_empty(), "{rule} does not fire on its case");
        let (family, _) = rule.split_once('/').unwrap();
        let snapshot = families.entry(family.to_owned()).or_default();
        for finding in &findings {
            snapshot.push_str(&show_finding(&sandbox, finding));
        }
    }
    for (family, snapshot) in families {
        insta::assert_snapshot!(family, snapshot);
    }
}

fn show_finding(sandbox: &Sandbox, finding: &Value) -> String {
    let text = |field: &str| finding[field].as_str().unwrap();
    let mut shown = format!("{}[{}]: {}\n", text("severity"), text("rule"), text("message"));
    shown += &show_location(sandbox, finding);
    if let Some(related) = finding.get("related") {
        shown += &format!("  related: {}\n", related["message"].as_str().unwrap());
        shown += &show_location(sandbox, related);
    }
    shown + &format!("  help: {}\n\n", text("help"))
}

/// Formats a finding's location with the text of its line, since the files are generated. `»` marks the column.
fn show_location(sandbox: &Sandbox, place: &Value) -> String {
    let file = place["file"].as_str().unwrap();
    let line = place["line"].as_u64().unwrap() as usize;
    let column = place["column"].as_u64().unwrap() as usize;
    let mut shown = format!("  at {}:{line}:{column}\n", file.trim_start_matches("hub/operators/widget/"));
    // A finding may name a folder, or a file that is missing.
    let source = std::fs::read_to_string(sandbox.path(file)).unwrap_or_default();
    if let Some(text) = source.lines().nth(line - 1) {
        let before: String = text.chars().take(column - 1).collect();
        let after: String = text.chars().skip(column - 1).take(80).collect();
        shown += &format!("     {}»{}\n", before.trim_start(), after.trim_end());
    }
    shown
}

#[test]
fn no_rule_fires_on_its_near_miss() {
    let mut fired = Vec::new();
    for (rule, case) in cases("rule-cases.yaml") {
        let mut near_miss = case.near_miss.unwrap_or_default();
        assert!(*near_miss != Case::default(), "{rule} needs a near miss that changes something");
        near_miss.flags.clone_from(&case.flags);
        let hub = near_miss.hub.as_deref().or(case.hub.as_deref());
        for finding in findings(&near_miss, hub) {
            if finding["rule"] == rule {
                fired.push(finding);
            }
        }
    }
    assert!(fired.is_empty(), "{fired:#?}");
}

#[test]
fn each_rule_fires_on_the_variants_of_its_case() {
    for (name, case) in cases("variant-cases.yaml") {
        let found = severities_and_rules(&findings(&case, case.hub.as_deref()));
        assert!(!case.finds.is_empty() && case.finds.iter().all(|wanted| found.contains(wanted)), "{name}: {found:?}");
    }
}

/// Returns each finding as `severity rule`.
fn severities_and_rules(findings: &[Value]) -> Vec<String> {
    let describe =
        |finding: &Value| format!("{} {}", finding["severity"].as_str().unwrap(), finding["rule"].as_str().unwrap());
    findings.iter().map(describe).collect()
}

#[test]
fn upgrades_get_the_verdict_of_real_olm() {
    for (name, case) in cases("upgrade-cases.yaml") {
        let findings = findings(&case, None);
        assert!(case.stalls.is_none() || findings.iter().any(is_about_olm_failure), "{name}");
        let mut found = BTreeSet::from_iter(severities_and_rules(&findings));
        found.remove("note upgrade/unsafe-crd-change");
        assert_eq!(found.into_iter().collect::<Vec<_>>(), case.finds, "{name}");
        assert_eq!(case.stalls.is_some(), case.finds.iter().any(|finding| finding.starts_with("error")), "{name}");
    }
}

#[test]
fn upgrades_get_the_verdict_of_real_olm_v1() {
    for (name, mut case) in cases("upgrade-cases.yaml") {
        case.flags = "--olm v1".to_owned();
        let found = severities_and_rules(&findings(&case, None));
        assert_eq!(
            case.stalls_on_v1.is_some(),
            found.iter().any(|finding| finding.starts_with("error")),
            "{name}: {found:?}"
        );
    }
}
