//! Runs the rules on a path or on the next release, and applies the project's waivers.

use std::path::Path;

use olmship_base::diagnostic::{Finding, Problem, Severity};
use olmship_olm::bundle::{Bundle, Parsed};
use olmship_olm::graph::GraphView;
use olmship_olm::hub::{CrdOwners, Package};
use olmship_olm::profile::{HubProfile, NO_RULES};
use olmship_olm::render_warning::RenderWarning;
use olmship_olm::server_dry_run::ServerDryRun;
use olmship_olm::settings::{CheckSettings, Olm, ReleaseSettings, Waiver};
use rayon::prelude::*;

use crate::rules::{self, ChartRelease, CheckedImage, DocumentCache, InspectedImage, PipelineMisfit, rule_named};
use crate::{CheckPath, CheckResult, Findings, History, Rule, Verdict, grouping, schedule};

/// The rendered bundle of the next release, with the settings and rendering results that rules need.
pub struct Release<'a> {
    pub bundle: &'a Bundle,
    pub config: ReleaseSettings,
    pub warnings: &'a [RenderWarning],
    /// The namespaces that kustomize or Helm rendered the manifests for.
    pub build_namespaces: &'a [String],
}

/// Runs the rules with one project's waivers and settings.
pub struct Checker {
    waivers: Vec<Waiver>,
    /// The kinds of OLM (classic OLM, OLM v1 or both) on which the operator must work.
    pub(crate) required: Vec<Olm>,
    /// The `images.disconnected` setting, which also applies to bundles that are read from a path.
    disconnected: Option<bool>,
}

impl Checker {
    /// Creates a checker for a project, or a default one without `settings`. Fails if a waiver names an unknown rule.
    pub fn new(settings: Option<CheckSettings>) -> Result<Self, Problem> {
        let Some(settings) = settings else {
            return Ok(Self { waivers: Vec::new(), required: vec![Olm::Classic], disconnected: None });
        };
        for (rule, location) in settings.waived_rules {
            rule_named(&rule).map_err(|problem| match location {
                Some(location) => problem.at(location),
                None => problem,
            })?;
        }
        Ok(Self { waivers: settings.waivers, required: settings.olms, disconnected: settings.disconnected })
    }

    pub(crate) fn requires(&self, olm: Olm) -> bool {
        self.required.contains(&olm)
    }

    /// Builds the package's upgrade graphs for classic OLM and for OLM v1, in that order.
    fn histories<'a>(&'a self, package: &'a Package) -> (History<'a>, History<'a>) {
        rayon::join(|| History::new(package, Olm::Classic, self), || History::new(package, Olm::V1, self))
    }

    /// Adds a waiver for all findings of each of these rules, as `--waive` asks.
    pub fn waiving(mut self, rules: &[String]) -> Result<Self, Problem> {
        for rule in rules {
            let rule = rule_named(rule)?.name.to_owned();
            self.waivers.push(Waiver { rule, reason: "accepted with --waive".to_owned(), matching: None });
        }
        Ok(self)
    }

    pub fn waiver_of(&self, finding: &Finding) -> Option<&Waiver> {
        self.waivers.get(finding.waiver?)
    }

    /// Checks the bundle, package or hub at `path` with the rules of `hub`.
    pub fn path(&self, path: &Path, hub: &'static HubProfile) -> Result<CheckResult, Problem> {
        match CheckPath::at(path)? {
            CheckPath::Bundle(folder) => {
                let bundle = Bundle::read(&folder, &Parsed::default())?;
                Ok(CheckResult::new(self.on_disk(&bundle, hub, None, &DocumentCache::default()), 1))
            }
            CheckPath::Packages(folders) => {
                let owners = folders.first().map(|folder| CrdOwners::beside(folder)).unwrap_or_default();
                let results = schedule::map_packages(&folders, |folder| {
                    Ok(self.audit(&Package::read(folder, hub)?.without_ignored_text()?, &owners))
                });
                results
                    .into_iter()
                    .try_fold(CheckResult::default(), |all, result: Result<_, Problem>| Ok(all.join(result?)))
            }
        }
    }

    fn on_disk(
        &self,
        bundle: &Bundle,
        hub: &HubProfile,
        package: Option<&Package>,
        cache: &DocumentCache,
    ) -> Vec<Finding> {
        let mut findings = rules::check_bundle(bundle, hub, package, cache);
        findings.extend(rules::check_disconnected(bundle, self.disconnected).0);
        self.waive_and_group(findings)
    }

    /// Checks every bundle of a package, its upgrade graph, and every upgrade.
    fn audit(&self, package: &Package, owners: &CrdOwners) -> CheckResult {
        let cache = DocumentCache::default();
        let check_bundle = |bundle| self.on_disk(bundle, package.profile, Some(package), &cache);
        let (mut findings, (history, v1)): (Vec<_>, _) = rayon::join(
            || package.bundles.par_iter().flat_map_iter(check_bundle).collect(),
            || self.histories(package),
        );
        if let Some(newest) = package.bundles.last() {
            findings.extend(self.waive_and_group(rules::check_other_packages(newest, package, owners)));
        }
        findings.extend(self.waive_and_group(rules::check_package_and_files(&history)));
        findings.extend(grouping::combine_olm_kinds(history.upgrade_findings, v1.upgrade_findings, &self.required));
        CheckResult::new(grouping::without_redundant(findings), package.bundles.len())
    }

    /// Checks the next release. With `hub`, it also applies that hub's rules and checks the upgrades to the release.
    /// `hub` is the hub's name and its package, to which the release must already have been added.
    pub fn release(&self, release: &Release, hub: Option<(&str, &Package)>) -> CheckResult {
        let Some((name, package)) = hub else {
            let findings = [
                rules::check_release(release),
                rules::check_bundle(release.bundle, &NO_RULES, None, &DocumentCache::default()),
            ];
            return CheckResult::new(grouping::group_by_rule(self.waive_and_group(findings.concat())), 1);
        };
        let owners = CrdOwners::beside(&package.folder);
        let cache = DocumentCache::default();
        let misnamed = rules::check_package_name(release, name, package, &owners);
        let check_bundle = |bundle| {
            let mut findings = rules::check_bundle(bundle, package.profile, Some(package), &cache);
            // `misnamed` has findings if the hub has this operator under another package name. That package owns the
            // same CRDs, so reporting the shared CRDs would only repeat `graph/published-under-another-name`.
            if misnamed.is_empty() {
                findings.extend(rules::check_other_packages(bundle, package, &owners));
            }
            findings
        };
        let mut findings = check_bundle(release.bundle);
        findings.extend(misnamed.iter().cloned());
        for finding in &mut findings {
            self.waive(finding);
        }
        let is_earlier = |bundle: &&Bundle| bundle.version().is_some_and(|version| version < release.config.version);
        if let Some(previous) = package.offered_bundles().into_iter().rfind(is_earlier)
            && let Some(published) = previous.version()
        {
            grouping::mark_inherited(&mut findings, &release.config.version, &published, &check_bundle(previous));
        }
        let (history, v1) = self.histories(package);
        let mut findings = self.waive_and_group(
            [
                rules::check_release(release),
                findings,
                rules::check_package_and_files(&history),
                rules::check_placement(release, &history),
            ]
            .concat(),
        );
        let verdicts = Verdict::new(name, &history, &findings).into_iter().collect();
        let v1_verdicts = Verdict::new(name, &v1, &findings).into_iter().collect();
        findings.extend(grouping::combine_olm_kinds(history.upgrade_findings, v1.upgrade_findings, &self.required));
        let mut findings = grouping::without_redundant(findings);
        for finding in &mut findings {
            finding.hubs.push(name.to_owned());
        }
        CheckResult { verdicts, v1_verdicts, ..CheckResult::new(grouping::group_by_rule(findings), 1) }
    }

    /// Runs the rules that apply only after the release's images have been pinned to digests.
    pub fn pinned(&self, release: &Release, hub: &HubProfile) -> CheckResult {
        CheckResult::new(self.waive_and_group(rules::check_pinned(release, hub)), 0)
    }

    /// Checks the operator's image against Red Hat's container policy.
    pub fn container(&self, operator: &InspectedImage) -> CheckResult {
        CheckResult::new(self.waive_and_group(rules::check_container(operator).0), 0)
    }

    /// Reports the objects that a cluster rejected, or could not check, in a server-side dry run.
    pub fn server_dry_run(&self, dry_run: &ServerDryRun) -> CheckResult {
        let mut report = Findings::default();
        rules::check_server_dry_run(dry_run, &mut report);
        CheckResult::new(self.waive_and_group(report.0), 0)
    }

    /// Reports the images that cannot be pulled from their registries.
    pub fn image_availability(&self, images: Vec<CheckedImage>) -> CheckResult {
        CheckResult::new(self.waive_and_group(rules::check_image_availability(images).0), 0)
    }

    /// Reports the differences between the project's Helm chart and its bundle.
    pub fn chart(&self, release: &ChartRelease) -> Result<CheckResult, Problem> {
        Ok(CheckResult::new(grouping::group_by_rule(self.waive_and_group(rules::check_chart(release)?.0)), 0))
    }

    /// Reports the ways in which the generated pipelines do not fit the config.
    pub fn pipelines(&self, misfits: Vec<PipelineMisfit>) -> CheckResult {
        CheckResult::new(self.waive_and_group(rules::check_pipelines(misfits).0), 0)
    }

    /// Returns the package's upgrade graph for each required kind of OLM, with failing upgrades marked.
    pub fn graphs(&self, package: &Package, hub: Option<&str>) -> Vec<GraphView> {
        self.required.iter().map(|olm| History::new(package, *olm, self).view(hub)).collect()
    }

    /// Returns the findings about a package's unreadable files, except for waived ones.
    pub fn unreadable(&self, package: &Package) -> Vec<Finding> {
        if package.gaps().is_empty() && package.require_readable().is_ok() {
            return Vec::new();
        }
        let mut findings = self.waive_and_group(rules::check_readable(&History::new(package, Olm::Classic, self)));
        findings.retain(|finding| finding.waiver.is_none());
        findings
    }

    /// Records on the finding the waiver that matches it, and downgrades the finding to a note if it concerns only a
    /// kind of OLM that the project does not require. The list of versions that can upgrade, the printed graph and the
    /// exit code all rely on this function to decide whether a finding counts.
    pub(crate) fn waive(&self, finding: &mut Finding) {
        if Rule::of(finding).and_then(|rule| rule.only_on).is_some_and(|olm| !self.requires(olm)) {
            finding.severity = Severity::Note;
        }
        finding.waiver = self.waiver_for(finding);
    }

    /// Returns the position of the first waiver that matches the finding, if any.
    pub(crate) fn waiver_for(&self, finding: &Finding) -> Option<usize> {
        self.waivers.iter().position(|waiver| {
            waiver.rule == finding.rule
                && waiver.matching.as_ref().is_none_or(|text| finding.message.to_string().contains(text))
        })
    }

    /// Drops redundant findings, applies the waivers, and groups the findings that have the same cause.
    pub(crate) fn waive_and_group(&self, findings: Vec<Finding>) -> Vec<Finding> {
        let mut findings = grouping::without_redundant(findings);
        for finding in &mut findings {
            self.waive(finding);
        }
        grouping::group_by_cause(findings)
    }
}
