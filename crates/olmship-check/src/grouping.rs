//! Shortens a report: drops redundant findings, groups similar ones, and downgrades those that the previous release
//! already had.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use olmship_base::diagnostic::{Finding, Related, Scope, Severity};
use olmship_olm::settings::Olm;
use olmship_olm::version::Version;

use crate::rules::{REDUNDANT_RULES, RULES_REDUNDANT_AT_RELATED, is_inheritable_error, is_reported_without_v1};

/// If the next release has more warnings or notes of one rule than this, they are grouped into one finding.
const MAX_UNGROUPED_FINDINGS: usize = 3;

/// Turns a finding of the next release into a note if the `published` release has it too. An error stays an error,
/// unless `is_inheritable_error` accepts it.
pub fn mark_inherited(
    findings: &mut [Finding],
    version: &Version,
    published: &Version,
    published_findings: &[Finding],
) {
    // Compare the messages without the version, which may appear in an image tag or a CSV name.
    let key = |finding: &Finding, version: &Version| {
        (finding.rule, finding.subject.object.clone(), finding.message.detail.replace(&version.to_string(), ""))
    };
    let mut known: HashMap<_, usize> = HashMap::new();
    for finding in published_findings {
        *known.entry(key(finding, published)).or_default() += 1;
    }
    for finding in
        findings.iter_mut().filter(|finding| finding.severity < Severity::Error || is_inheritable_error(finding))
    {
        if let Some(count) = known.get_mut(&key(finding, version)).filter(|count| **count > 0) {
            *count -= 1;
            finding.inherit(published);
        }
    }
}

/// Removes the findings that [`REDUNDANT_RULES`] and [`RULES_REDUNDANT_AT_RELATED`] mark as repeating another finding.
pub fn without_redundant(findings: Vec<Finding>) -> Vec<Finding> {
    let mut explained = HashSet::new();
    for finding in &findings {
        for (_, redundant) in REDUNDANT_RULES.iter().filter(|(rule, _)| rule.name == finding.rule) {
            explained.insert((redundant.name, finding.location.clone()));
        }
        for (_, redundant) in RULES_REDUNDANT_AT_RELATED.iter().filter(|(rule, _)| rule.name == finding.rule) {
            explained.extend(finding.related.iter().map(|related| (redundant.name, related.location.clone())));
        }
    }
    if explained.is_empty() {
        return findings;
    }
    findings.into_iter().filter(|finding| !explained.contains(&(finding.rule, finding.location.clone()))).collect()
}

/// Combines the upgrade findings of classic OLM and OLM v1. A finding that both have is kept once. The findings of a
/// kind of OLM that is not in `required` become one note for each rule and version that is upgraded to.
pub fn combine_olm_kinds(classic: Vec<Finding>, mut v1: Vec<Finding>, required: &[Olm]) -> Vec<Finding> {
    if !required.contains(&Olm::V1) {
        v1.retain(is_reported_without_v1);
    }
    let (first, mut second) = if required.contains(&Olm::Classic) { (classic, v1) } else { (v1, classic) };
    let reported: HashSet<_> = first.iter().map(|finding| (finding.rule, &finding.location)).collect();
    second.retain(|finding| !reported.contains(&(finding.rule, &finding.location)));
    if required.len() < Olm::ALL.len() {
        for finding in &mut second {
            finding.severity(Severity::Note).cause("");
        }
    }
    group_by_cause(first.into_iter().chain(second).collect())
}

/// Groups the findings of one rule that have the same `cause`.
pub fn group_by_cause(findings: Vec<Finding>) -> Vec<Finding> {
    merge(findings, |finding| finding.cause.clone())
}

/// Groups the warnings and notes of each rule that has many. Errors stay separate, because each must be fixed.
pub fn group_by_rule(findings: Vec<Finding>) -> Vec<Finding> {
    let may_merge = |finding: &Finding| {
        finding.severity < Severity::Error && finding.inherited_from.is_none() && finding.waiver.is_none()
    };
    let mut counts: HashMap<_, usize> = HashMap::new();
    for finding in findings.iter().filter(|finding| may_merge(finding)) {
        *counts.entry((finding.rule, finding.severity)).or_default() += 1;
    }
    let has_too_many =
        |finding: &Finding| counts.get(&(finding.rule, finding.severity)) > Some(&MAX_UNGROUPED_FINDINGS);
    merge(findings, |finding| (may_merge(finding) && has_too_many(finding)).then_some(()))
}

/// Merges the findings that have the same rule, status, upgrade target and key into the first of them. A finding for
/// which `key` returns None is never merged.
fn merge<K: Eq + std::hash::Hash>(findings: Vec<Finding>, key: impl Fn(&Finding) -> Option<K>) -> Vec<Finding> {
    let mut merged: IndexMap<_, Finding> = IndexMap::new();
    for (position, mut finding) in findings.into_iter().enumerate() {
        let target = if let Scope::Upgrade { to, .. } = &finding.message.scope { Some(to.clone()) } else { None };
        let status = (finding.severity, finding.waiver, finding.inherited_from.is_some());
        let group = (finding.rule, status, target, key(&finding).ok_or(position));
        match merged.get_mut(&group) {
            Some(first) => {
                first.alike.push(Related { message: finding.message.to_string(), location: finding.location });
                first.alike.append(&mut finding.alike);
            }
            None => {
                merged.insert(group, finding);
            }
        }
    }
    merged.into_values().collect()
}
