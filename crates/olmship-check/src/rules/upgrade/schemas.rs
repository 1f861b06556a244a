//! Rules about changes to a CRD's schema, as they affect upgrades on classic OLM.

use std::collections::HashSet;

use olmship_base::diagnostic::{Severity, Span};
use olmship_base::yaml::{Document, Node};
use olmship_olm::bundle::{Crd, CrdVersion};
use olmship_olm::pruning::stored_form;

use super::BundlePair;
use crate::Findings;
use crate::kubernetes::schema;
use crate::kubernetes::schema::{Change, ChangeKind, Defaults};
use crate::rule::rules;

rules! {
    family: Upgrade;

    /// A CRD's schema rejects values that it used to accept. Before an upgrade, OLM validates every existing resource
    /// against the new schema, without applying defaults, and the upgrade stalls if one fails. This is an error if an
    /// example from a published release fails, because users copy those examples.
    pub SCHEMA_TIGHTENED: Warning "upgrade/schema-tightened", "keep the old schema for this version of the API, and put the stricter one in a new version";
    /// A field was removed from a CRD's schema. The upgrade succeeds, and the API server then drops the values that
    /// users had set in that field.
    FIELD_REMOVED: Warning "upgrade/field-removed", "keep the field and mark it as deprecated, or move to a new version of the API";
    /// A CRD has a new CEL validation rule. OLM does not check CEL rules, so the upgrade succeeds. Afterwards the API
    /// server rejects updates to the validated fields of an existing resource that violates the rule.
    CEL_RULE_ADDED: Warning "upgrade/cel-rule-added", "make sure that existing resources satisfy the rule, or exempt them with `optionalOldSelf`";
    /// A field no longer has a default, so a manifest that omits the field changes its meaning. Classic OLM allows the
    /// upgrade, but OLM v1's CRD safety check blocks it.
    DEFAULT_REMOVED: Note "upgrade/default-removed", "keep the default for this version of the API";
}

pub fn check(pair: &BundlePair, old: Crd, new: Crd, report: &mut Findings) {
    let served = new
        .versions()
        .filter(|now| now.served)
        .filter_map(|now| Some((old.version(now.name.text()).filter(|was| was.served)?, now)));
    for (was, now) in served {
        let changes = schema::changes(was.schema, now.schema, [old.prunes(), new.prunes()]);
        let failures = if changes.iter().any(|change| change.kind == ChangeKind::Tightened) {
            failing_examples(pair, old, was, now)
        } else {
            Vec::new()
        };
        for change in &changes {
            let rule = match change.kind {
                ChangeKind::Tightened => &SCHEMA_TIGHTENED,
                ChangeKind::FieldRemoved => &FIELD_REMOVED,
                ChangeKind::RuleAdded => &CEL_RULE_ADDED,
                ChangeKind::DefaultRemoved => &DEFAULT_REMOVED,
            };
            let finding =
                report.add(rule, change.new, format!("in {}, `{}` {}", new.gvk(now), change.field, change.what));
            // One Go type can appear in many fields, versions and CRDs, so group the findings by field name and change.
            let leaf = change.field.rsplit('.').next().unwrap_or_default();
            finding.related(change.old.location(), "before").cause(format!("{leaf} {}", change.what));
            if let Some((_, example)) = failures.iter().find(|(constraint, _)| is_cause(change, constraint)) {
                finding.message.detail += &format!("; the published example `{example}` no longer passes OLM's check");
                finding.severity(Severity::Error);
            }
        }
    }
}

fn is_cause(change: &Change, constraint: &Span) -> bool {
    change.kind == ChangeKind::Tightened
        && change.new.span().start <= constraint.start
        && constraint.end <= change.new.span().end
}

/// Finds the examples of earlier releases that the new schema rejects, in the form in which a cluster would have stored
/// them. Returns the span of each violated constraint, with the example's name.
fn failing_examples(pair: &BundlePair, old: Crd, was: CrdVersion, now: CrdVersion) -> Vec<(Span, String)> {
    let mut failures = Vec::new();
    let mut seen = HashSet::new();
    let gvk = old.gvk(was);
    for release in (pair.lineage)() {
        // Check each distinct example only once, because most releases repeat the examples of the release before.
        for example in release.examples().filter(|example| example.gvk() == gvk && seen.insert(example.0.source())) {
            let Some((crd, first)) = release.crd(old.name()).and_then(|crd| Some((crd, crd.version(gvk.version)?)))
            else {
                continue;
            };
            let Some(created) = stored(first.schema, example.0, crd.prunes()) else { continue };
            let Some(held) = stored(was.schema, created.root(), old.prunes()) else { continue };
            // Skip an example that could never be created or that already blocked an earlier upgrade, because this
            // upgrade is not the cause.
            if schema::violations(first.schema, created.root(), Defaults::Applied).is_empty()
                && schema::violations(was.schema, held.root(), Defaults::Ignored).is_empty()
            {
                failures.extend(
                    schema::violations(now.schema, held.root(), Defaults::Ignored)
                        .iter()
                        .map(|violation| (violation.constraint.span(), example.name().to_owned())),
                );
            }
        }
    }
    failures
}

fn stored(schema: Node, resource: Node, prunes: bool) -> Option<Document> {
    Document::parse("example", stored_form(schema, resource, prunes).to_string()).ok()
}
