//! The rule table. Each file declares its rules beside the code that finds them.

mod bundle;
mod config;
mod graph;
mod hub;
mod install;
mod upgrade;

pub use bundle::Sizes;
pub use install::excuse_inherited;
pub use upgrade::{BundlePair, check_upgrade};

use super::{Findings, History, Release, Rule};
use crate::bundle::Bundle;
use crate::diagnostic::{Finding, Problem, did_you_mean};
use crate::hub::Package;
use crate::profile::HubProfile;

static CONFIG_RULES: &[&[&Rule]] = &[config::RULES];

/// Every rule, by family.
pub fn all_rules() -> impl Iterator<Item = &'static Rule> {
    [bundle::RULES, hub::RULES, install::RULES, upgrade::RULES, graph::RULES, CONFIG_RULES]
        .into_iter()
        .flatten()
        .copied()
        .flatten()
        .copied()
}

pub fn rule_named(name: &str) -> Result<&'static Rule, Problem> {
    let unknown = || {
        Problem::input(format!("there is no rule `{name}`")).help(did_you_mean(name, all_rules().map(|rule| rule.name)))
    };
    all_rules().find(|rule| rule.name == name).ok_or_else(unknown)
}

/// The rules that look at one bundle.
pub(super) fn check_bundle(
    subject: &Bundle,
    hub: &HubProfile,
    package: Option<&Package>,
    sizes: &Sizes,
) -> Vec<Finding> {
    let [mut report, mut size_report] = [Findings::default(), Findings::default()];
    rayon::join(
        || {
            bundle::check(subject, hub, &mut report);
            install::check(subject, &mut report);
            hub::check_bundle(subject, hub, package, &mut report);
        },
        || bundle::check_size(subject, sizes, &mut size_report),
    );
    let mut findings = [report.0, size_report.0, install::check_objects(subject)].concat();
    findings.sort_by(|a, b| {
        (&a.location.file, a.location.line, a.location.column).cmp(&(
            &b.location.file,
            b.location.line,
            b.location.column,
        ))
    });
    findings
}

/// The rules that only the next release can break.
pub(super) fn check_release(release: &Release) -> Vec<Finding> {
    let mut report = Findings::default();
    install::check_release(release, &mut report);
    config::check(release.remarks, &mut report);
    report.0
}

/// The rules that look at a package as a whole.
pub(super) fn check_package(history: &History) -> Vec<Finding> {
    let mut report = Findings::default();
    hub::check_package(history.package, &mut report);
    graph::check(history, &mut report);
    report.0
}

pub(super) fn check_decoding(subject: &Bundle) -> Vec<Finding> {
    let mut report = Findings::default();
    bundle::check_layout(subject, &mut report);
    subject.csv().into_iter().for_each(|csv| install::check_fields(crate::bundle::Object(csv.0), &mut report));
    report.0.retain(|finding| finding.severity == crate::diagnostic::Severity::Error);
    report.0
}
