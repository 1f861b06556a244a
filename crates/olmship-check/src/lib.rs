//! The rules that find faults in OLM bundles, catalogs and upgrades without a cluster.

mod applied;
mod checker;
mod findings;
mod grouping;
mod kubernetes;
mod path;
mod result;
mod rule;
mod rules;
mod schedule;
mod upgrades;

pub use checker::{Checker, Release};
use findings::Findings;
use kubernetes::shape::unknown_fields;
use olmship_base::diagnostic::{Finding, Problem};
use olmship_olm::bundle::Bundle;
use olmship_olm::install_manifest::InstallManifest;
use olmship_olm::settings::Olm;
pub use path::CheckPath;
pub use result::CheckResult;
pub use rule::{Family, Rule};
pub use rules::olm_failures::{Foresight, OLM_STAGES, OlmFailure, OlmStage, olm_failures};
pub use rules::{
    ChartRelease, CheckedImage, InspectedImage, LEFTOVER_PLACEHOLDER, OPERATOR_IMAGE_NOT_RUN, PipelineMisfit,
    UNREADABLE_HUB_FILE, all_rules, as_decoded, rule_named,
};
use upgrades::History;
pub use upgrades::{CatalogVerdict, Catalogs, Repair, Rescue, Verdict, repairs, rescue};

/// Converts a finding into an error, for commands that do not print findings.
pub fn as_problem(finding: Finding) -> Problem {
    Problem::operator(format!("{} ({})", finding.message, finding.rule)).at(finding.location).help(finding.help)
}

/// Returns the errors that prevent OLM from reading the bundle at all.
pub fn undecodable(bundle: &Bundle) -> Vec<Finding> {
    rules::check_decoding(bundle)
}

/// Makes `install.yaml` from the bundle as OLM decodes it. OLM ignores unknown fields and the case of keys, where
/// kubectl would refuse the object.
pub fn install_manifest(bundle: &Bundle, namespace: &str) -> Result<InstallManifest, Problem> {
    let decoded = as_decoded(bundle);
    let unknown: Vec<_> = decoded.objects().flat_map(unknown_fields).collect();
    InstallManifest::new(&decoded, namespace, &unknown)
}

/// Whether this kind of OLM supports the bundle's features. Classic OLM supports all of them.
pub fn installs(olm: Olm, bundle: &Bundle) -> bool {
    olm == Olm::Classic || bundle.csv().is_some_and(|csv| rules::v1_refusals(bundle, csv).is_empty())
}
