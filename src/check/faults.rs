//! The faults of a package's upgrades, and which of them the next release answers for.

use crate::diagnostic::{Finding, Severity};
use crate::hub::Package;

/// One finding, with the upgrades that it hits. Each is a position in the package.
pub struct Fault {
    pub finding: Finding,
    /// Oldest first.
    pub sources: Vec<usize>,
    pub target: usize,
}

impl Fault {
    /// Softens a finding about the next release where the change behind it was published earlier.
    /// `nearest` is the newest release that upgrades to it.
    pub fn excused(&self, all: &[Fault], nearest: usize, package: &Package) -> Finding {
        let mut finding = self.finding.clone();
        let Some(published) = package.bundles[nearest].version() else { return finding };
        if finding.waiver.is_some() || self.sources.iter().any(|source| *source >= nearest) {
            return finding;
        }
        if finding.severity < Severity::Error {
            finding.inherit(&published);
        } else if all.iter().any(|earlier| earlier.has_stopped(self)) {
            finding.severity = Severity::Warning;
            finding.message.detail +=
                ". That change is published already, and stops these versions without this release too";
            finding.cause = finding.subject.object.clone();
            finding.help("tell their users how to get past it; `olmship graph --rescue` looks for a way");
        }
        finding
    }

    /// Whether this fault, of a published release, already stood in the way of all whom `later` hits.
    fn has_stopped(&self, later: &Fault) -> bool {
        self.target < later.target
            && later.sources.iter().all(|source| *source < self.target)
            && self.finding.severity == Severity::Error
            && self.finding.rule == later.finding.rule
            && self.finding.subject.object == later.finding.subject.object
    }
}
