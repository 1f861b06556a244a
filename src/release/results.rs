//! The results of applying a plan.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use olmship_base::diagnostic::{Finding, Severity};
use olmship_check::CheckResult;
use olmship_olm::reference::Reference;
use olmship_project::config::Config;
use olmship_project::render::Pins;
use olmship_remote::cluster::TestResult;
use olmship_remote::image::Pushed;
use olmship_remote::submit::{Checked, Evidence};

use super::plan::{HubBundle, Plan};
use super::{Artifact, Delivery};

#[derive(Default)]
pub(super) struct Results {
    pub pushed: IndexMap<Reference, Pushed>,
    /// For each image, whether this run added a signature or provenance, or both already existed.
    pub signed: IndexMap<Reference, Pushed>,
    pub tests: Vec<TestResult>,
    /// For each hub name, the images that could be pulled without a login, with their digests.
    pub public: BTreeMap<String, Pins>,
    /// The outcome of the pull request, for each hub name.
    pub pull_requests: BTreeMap<String, Delivery>,
    /// What the publish step has achieved. None if that step did not run.
    pub artifacts: Option<Vec<Artifact>>,
}

impl Results {
    /// Returns the check, test and verify results that the text of one hub's pull request states.
    pub fn evidence(&self, plan: &Plan, rendering: &HubBundle) -> Evidence {
        let hub = rendering.hub_name().unwrap_or_default();
        match self.pull_requests.get(hub) {
            Some(Delivery::Submitted(submitted)) => submitted.evidence.clone(),
            _ => {
                let check = plan.check.as_ref().map(|check| checked(hub, check, &rendering.config));
                Evidence::new(hub, check, &self.tests, self.public.get(hub))
            }
        }
    }
}

/// Summarizes the findings, waivers and upgrade verdicts that apply to one hub.
fn checked(hub: &str, check: &CheckResult, config: &Config) -> Checked {
    let is_here = |finding: &&Finding| finding.hubs.iter().any(|name| name == hub);
    let count = |severity| check.findings.iter().filter(is_here).filter(|finding| finding.severity == severity).count();
    let is_used = |position: usize| check.waived.iter().filter(is_here).any(|finding| finding.waiver == Some(position));
    let used = config.check.waive.iter().enumerate().filter(|(position, _)| is_used(*position));
    let verdict = check.verdicts.iter().find(|verdict| verdict.hub == hub && verdict.targeted);
    let v1_verdict = check.v1_verdicts.iter().find(|verdict| verdict.hub == hub && verdict.targeted);
    Checked {
        errors: count(Severity::Error),
        warnings: count(Severity::Warning),
        direct: verdict.or(v1_verdict).iter().flat_map(|verdict| verdict.direct.clone()).collect(),
        verdict: verdict.map(ToString::to_string),
        v1_verdict: v1_verdict.map(ToString::to_string),
        waived: used.map(|(_, waiver)| (waiver.rule.clone(), waiver.reason.clone())).collect(),
    }
}
