//! Finding faults with no cluster.

mod api;
mod cel;
mod findings;
mod go_regex;
mod history;
mod rescue;
mod rule;
mod rules;
mod schema;
mod shape;
mod verdict;

use std::path::{Path, PathBuf};

use findings::Findings;
use history::History;
use rayon::prelude::*;
pub use rescue::{Rescue, rescue};
pub use rule::Rule;
pub use rules::{all_rules, rule_named};
pub use schema::{Dropped, dropped_fields};
pub use verdict::Verdict;

use crate::bundle::{Bundle, Parsed};
use crate::config::{CONFIG_FILE, Config, Project, Waiver};
use crate::diagnostic::{Finding, Problem, Severity};
use crate::files;
use crate::graph::GraphView;
use crate::hub::Package;
use crate::profile::{HubProfile, NO_RULES};
use crate::render::Remark;

/// What a path on the command line holds.
pub enum CheckPath {
    Bundle(PathBuf),
    /// One package, or all of a hub.
    Packages(Vec<PathBuf>),
}

impl CheckPath {
    pub fn at(path: &Path) -> Result<Self, Problem> {
        let packages = |folder: &Path| {
            files::subfolders(folder)
                .into_iter()
                .filter(|package| Package::is_package_folder(package))
                .collect::<Vec<_>>()
        };
        if path.join(CONFIG_FILE).is_file() && !path.join("metadata").is_dir() && !path.join("operators").is_dir() {
            return Err(Problem::input(format!("{} is a project", path.display()))
                .help("give no path for its next release, or name its bundle/ folder"));
        }
        if Bundle::is_bundle_folder(path) {
            return Ok(Self::Bundle(path.to_owned()));
        }
        if !path.join("operators").is_dir() && Package::is_package_folder(path) {
            return Ok(Self::Packages(vec![path.to_owned()]));
        }
        let found = [path.join("operators"), path.to_owned()]
            .into_iter()
            .map(|folder| packages(&folder))
            .find(|found| !found.is_empty());
        found.map(Self::Packages).ok_or_else(|| {
            let what = if path.exists() { "is not a bundle, a package or a hub" } else { "does not exist" };
            Problem::input(format!("{} {what}", path.display()))
                .help("a bundle holds manifests/, a package holds bundles, and a hub holds operators/")
        })
    }

    /// A lone bundle counts as a package of one.
    pub fn packages(self, hub: &'static HubProfile) -> Result<Vec<Package>, Problem> {
        match self {
            Self::Bundle(folder) => {
                let bundle = Bundle::read(&folder, &Parsed::default())?;
                Ok(vec![Package::new(folder.with_file_name(bundle.package()), hub, vec![bundle], Vec::new())])
            }
            Self::Packages(folders) => folders.iter().map(|folder| Package::read(folder, hub)).collect(),
        }
    }
}

#[derive(Default, serde::Serialize)]
pub struct CheckResult {
    pub findings: Vec<Finding>,
    /// Findings that the config accepts.
    pub waived: Vec<Finding>,
    pub verdicts: Vec<Verdict>,
    pub bundles: usize,
}

impl CheckResult {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// Makes one finding of those that several hubs' renderings share.
    pub fn merge_hubs(mut self) -> Self {
        for findings in [&mut self.findings, &mut self.waived] {
            let mut merged: indexmap::IndexMap<_, Finding> = indexmap::IndexMap::new();
            for finding in findings.drain(..) {
                let hubs = finding.hubs.clone();
                let key = (
                    finding.rule,
                    finding.severity,
                    finding.message.clone(),
                    finding.location.excerpt.clone(),
                    finding.location.line,
                );
                merged.entry(key).and_modify(|known| known.hubs.extend(hubs)).or_insert(finding).hubs.dedup();
            }
            findings.extend(merged.into_values());
        }
        self
    }

    pub fn join(mut self, other: Self) -> Self {
        self.findings.extend(other.findings);
        self.waived.extend(other.waived);
        self.verdicts.extend(other.verdicts);
        Self { bundles: self.bundles + other.bundles, ..self }
    }
}

/// The next release, with what only its rendering knows.
pub struct Release<'a> {
    pub bundle: &'a Bundle,
    pub config: &'a Config,
    pub remarks: &'a [Remark],
    pub build_namespaces: &'a [String],
}

#[derive(Default)]
pub struct Checker {
    waivers: Vec<Waiver>,
}

impl Checker {
    /// With the project's waivers, each of which must name a rule.
    pub fn new(project: Option<&Project>) -> Result<Self, Problem> {
        let Some(project) = project else { return Ok(Self::default()) };
        for rule in project.setting().at("check.waive").items().map(|waiver| waiver.get("rule")) {
            let is_written = project.written.root().follow(&rule.path()).same_as(rule);
            rule_named(rule.text())
                .map_err(|problem| if is_written { problem.at(rule.location()) } else { problem })?;
        }
        Ok(Self { waivers: project.config.check.waive.clone() })
    }

    pub fn path(&self, path: &Path, hub: &'static HubProfile) -> Result<CheckResult, Problem> {
        match CheckPath::at(path)? {
            CheckPath::Bundle(folder) => {
                let bundle = Bundle::read(&folder, &Parsed::default())?;
                let findings = rules::check_bundle(&bundle, hub, None, &rules::Sizes::default());
                Ok(self.result(findings, Vec::new(), 1))
            }
            // One package at a time keeps memory to the largest, and each has work for every core.
            CheckPath::Packages(folders) => folders.iter().try_fold(CheckResult::default(), |result, folder| {
                Ok(result.join(self.audit(&Package::read(folder, hub)?)))
            }),
        }
    }

    /// All of a package's history.
    fn audit(&self, package: &Package) -> CheckResult {
        let sizes = rules::Sizes::default();
        let (mut findings, history): (Vec<_>, _) = rayon::join(
            || {
                package
                    .bundles
                    .par_iter()
                    .flat_map_iter(|bundle| rules::check_bundle(bundle, package.profile, Some(package), &sizes))
                    .collect()
            },
            || History::new(package, self),
        );
        findings.extend(rules::check_package(&history));
        self.result(findings, history.upgrade_findings, package.bundles.len())
    }

    /// What the next release brings, or its hub would hold against it. `package` already holds the release.
    pub fn release(&self, release: &Release, hub: Option<(&str, &Package)>) -> CheckResult {
        let bundle = release.bundle;
        let package = hub.map(|(_, package)| package);
        let mut findings = rules::check_bundle(
            bundle,
            package.map_or(&NO_RULES, |package| package.profile),
            package,
            &rules::Sizes::default(),
        );
        findings.extend(rules::check_release(release));
        let Some((name, package)) = hub else { return self.result(findings, Vec::new(), 1) };
        if let Some(previous) = package.bundles.iter().take_while(|earlier| !earlier.is_next_release).last() {
            rules::excuse_inherited(&mut findings, previous);
        }
        let history = History::new(package, self);
        findings.extend(rules::check_package(&history));
        let verdicts = Vec::from_iter(Verdict::new(name, &history));
        let mut result = CheckResult { verdicts, ..self.result(findings, history.upgrade_findings, 1) };
        for finding in result.findings.iter_mut().chain(&mut result.waived) {
            finding.hubs.push(name.to_owned());
        }
        result
    }

    /// The package's graph, with the upgrades that fail.
    pub fn graph(&self, package: &Package, hub: Option<&str>) -> GraphView {
        History::new(package, self).view(hub)
    }

    /// Decided once for each finding. The verdict, the graph and the exit code all follow it.
    fn waive(&self, finding: &mut Finding) {
        finding.waiver = self.waivers.iter().position(|waiver| {
            waiver.rule == finding.rule
                && waiver.matching.as_ref().is_none_or(|text| finding.message.to_string().contains(text))
        });
    }

    /// `History` has applied the waivers to `of_upgrades` already.
    fn result(&self, mut findings: Vec<Finding>, of_upgrades: Vec<Finding>, bundles: usize) -> CheckResult {
        for finding in &mut findings {
            self.waive(finding);
        }
        let (waived, findings) = findings.into_iter().chain(of_upgrades).partition(|finding| finding.waiver.is_some());
        CheckResult { findings, waived, verdicts: Vec::new(), bundles }
    }
}

/// What keeps OLM from reading a bundle at all.
pub fn undecodable(bundle: &Bundle) -> Vec<Finding> {
    rules::check_decoding(bundle)
}
