//! Reports the catalog templates and the rendered catalogs that opm refuses.

use indexmap::IndexMap;
use olmship_base::diagnostic::{Finding, Location, Problem, Related, Scope, Severity};
use olmship_olm::bundle::Bundle;
use olmship_olm::catalog::catalog_only::CATALOG_FILE;
use olmship_olm::catalog::validate::{self, Refusal, RefusalKind};
use olmship_olm::catalog::{KnownBundleImages, Mapping, ParsedTemplate, PulledBundles, Template};
use olmship_olm::graph::openshift_span;
use olmship_olm::hub::TEMPLATES;
use olmship_olm::profile::GraphMode;
use olmship_olm::version::OpenShift;

use super::edges::{INVALID_RANGE, MISSING_DEFAULT_CHANNEL, REPLACES_MISSING, UNKNOWN_DEFAULT_CHANNEL};
use super::lost_content::check_lost_by_release;
use super::shape::{CYCLE, DANGLING_BUNDLE, MULTIPLE_HEADS};
use super::unreadable::{UNREADABLE_HUB_FILE, location_of};
use crate::rule::rules;
use crate::rules::hub::{INVALID_CATALOG, INVALID_CI_FILE, INVALID_RELEASE_CONFIG};
use crate::{Findings, History, Rule};

rules! {
    family: Graph;

    /// opm cannot render a valid catalog from a template, for example because an entry is duplicated or a bundle is in
    /// no channel, or a rendered catalog's template is missing. The hub then cannot add a release to those catalogs.
    /// This is only a warning if the next release does not use the template, if opm ignores a part of the template, or
    /// if the template lists a bundle image whose contents are not in the hub.
    REFUSED_TEMPLATE: Error "graph/refused-template", "correct the template in a catalog pull request; `olmship catalog render PATH` renders its catalogs";
    /// `opm validate` refuses a rendered catalog, so the hub does not merge it and no cluster can serve it. Like opm,
    /// olmship reports the first fault of each catalog. A fault that the catalog's template has too is reported only in
    /// the template. For the next release, this is a warning unless the hub adds the release to that catalog. It is
    /// also a warning if opm accepts the catalog but ignores a part of a file.
    REFUSED_CATALOG: Error "graph/refused-catalog", "correct the catalog, or render it again with `olmship catalog render PATH`";
    /// A package's folder in `catalogs/` also holds another package. opm accepts that, but a rendered catalog holds only
    /// one. For the next release, this is reported only if the hub would overwrite the other package, and is an error.
    OTHER_PACKAGE_IN_CATALOG: Warning "graph/other-package-in-catalog", "move that package's objects to a folder of its own in catalogs/";
}

/// The rule for a refusal that is about a channel's upgrade edges.
pub fn rule_of_edges(kind: RefusalKind) -> Option<&'static Rule> {
    match kind {
        RefusalKind::MultipleHeads => Some(&MULTIPLE_HEADS),
        RefusalKind::Cycle => Some(&CYCLE),
        RefusalKind::OffChain => Some(&DANGLING_BUNDLE),
        RefusalKind::InvalidRange => Some(&INVALID_RANGE),
        RefusalKind::DuplicateBundle | RefusalKind::NoBundles | RefusalKind::Other => None,
    }
}

/// One fault, in all the templates and catalogs that have it.
struct Fault {
    /// The first occurrence, which is in a template if any template has the fault.
    refusal: Box<Refusal>,
    is_in_template: bool,
    other_templates: Vec<Location>,
    openshift: Vec<OpenShift>,
    severity: Severity,
}

/// The faults by their description.
#[derive(Default)]
struct Faults(IndexMap<String, Fault>);

impl Faults {
    fn add(&mut self, refusal: Box<Refusal>, is_in_template: bool, openshift: &[OpenShift], severity: Severity) {
        let location = refusal.location.clone();
        let key = refusal.to_string();
        let new = Fault { refusal, is_in_template, other_templates: Vec::new(), openshift: Vec::new(), severity };
        let fault = self.0.entry(key).or_insert(new);
        if is_in_template && location != fault.refusal.location {
            fault.other_templates.push(location);
        }
        fault.openshift.extend(openshift);
        fault.severity = fault.severity.max(severity);
    }
}

/// Adds the refusals to `findings`, the package's findings so far.
pub fn check(history: &History, findings: &mut Vec<Finding>) {
    let package = history.package;
    // `graph/unreadable-hub-file` reports the files that cannot be read.
    if package.require_readable().is_err() {
        return;
    }
    let mut report = Findings::default();
    let mut faults = Faults::default();
    let mut doubts = Vec::new();
    if package.mode() == GraphMode::Catalog {
        let pulled = PulledBundles::new();
        let known_images = KnownBundleImages::new(package, &pulled);
        for mapping in package.mappings() {
            match Template::mapped(package, mapping) {
                Err(problem) => {
                    let finding = report.add_at(&REFUSED_TEMPLATE, location_of(history, &problem), problem.message);
                    finding.severity(severity_in_template(history, mapping));
                }
                Ok(_) if package.template(mapping.template_name()).is_none() => {
                    check_missing(history, mapping, &mut report);
                }
                Ok(template) => match check_template(history, mapping, &template, &known_images, &mut report) {
                    Ok(doubt) => doubts.extend(doubt),
                    Err(refusal) => {
                        faults.add(refusal, true, &template.catalogs, severity_in_template(history, mapping))
                    }
                },
            }
        }
    }
    check_catalogs(history, &mut faults, &mut report);
    // A refused catalog may be why an image is unknown, and its upgrade graph means nothing.
    if faults.0.is_empty() {
        doubts.into_iter().for_each(|problem| add_doubt(history, problem, &mut report));
    } else if history.next_release.is_none() && package.mode() == GraphMode::Catalog {
        findings.retain(|finding| !matches!(finding.message.scope, Scope::Channels { .. }));
    }
    faults.0.into_values().for_each(|fault| add_fault(fault, &mut report));
    findings.extend(report.0);
}

/// Validates a template. If opm accepts as much of it as is known, returns what could not be checked.
fn check_template(
    history: &History,
    mapping: Mapping,
    template: &Template,
    known_images: &KnownBundleImages,
    report: &mut Findings,
) -> Result<Option<Problem>, Box<Refusal>> {
    // The rules about a channel's shape check the growing channels, with their new entries.
    let growing = history.package.growing_channels(mapping);
    match validate::template(template, known_images, &growing) {
        Err(refusal) if refusal.kind != RefusalKind::NoBundles || growing.is_empty() => return Err(refusal),
        _ => {}
    }
    if let Err(problem) = validate::require_understood(template, known_images) {
        return Ok(Some(problem));
    }
    if joins(history, mapping) {
        let parsed_template = ParsedTemplate::before_growing(template, known_images, &growing);
        return Ok(parsed_template.map(|parsed| check_lost_by_release(history, template, &parsed, report)).err());
    }
    Ok(None)
}

fn check_catalogs(history: &History, faults: &mut Faults, report: &mut Findings) {
    let joined = history.package.mappings().filter(|mapping| joins(history, *mapping));
    let rendered_again: Vec<_> = joined.flat_map(Mapping::catalogs).collect();
    for (mut versions, files) in history.package.distinct_catalogs() {
        let mut names = history.package.catalog_files(versions[0]);
        let ignored_text = names.find_map(|name| history.package.ignored_text.get(name)).cloned();
        let Err(mut refusal) = validate::catalog(files.iter().copied()) else {
            check_other_packages(history, &versions, &rendered_again, report);
            if history.next_release.is_none()
                && let Some(problem) = ignored_text.or_else(|| files.into_iter().find_map(validate::skipped_object))
            {
                let finding = report.add_at(&REFUSED_CATALOG, location_of(history, &problem), &problem.message);
                finding.severity(Severity::Warning).cause(problem.message).help(problem.help.unwrap_or_default());
            }
            continue;
        };
        if let Some(cause) = ignored_text {
            *refusal = refusal.caused_by(cause);
        }
        // The hub's bot overwrites this file when it adds the next release.
        if refusal.location.file.ends_with(CATALOG_FILE) {
            versions.retain(|version| !rendered_again.contains(version));
        }
        let is_needed = history.next_release.is_none() || versions.iter().any(|it| rendered_again.contains(it));
        if !versions.is_empty() {
            faults.add(refusal, false, &versions, if is_needed { Severity::Error } else { Severity::Warning });
        }
    }
}

/// Reports the other packages in the folder of a catalog that is the same for these OpenShift `versions`.
fn check_other_packages(
    history: &History,
    versions: &[OpenShift],
    rendered_again: &[OpenShift],
    report: &mut Findings,
) {
    let is_rendered_again = versions.iter().any(|version| rendered_again.contains(version));
    for name in history.package.other_packages(versions[0]) {
        let is_overwritten = is_rendered_again && name.document().path().ends_with(CATALOG_FILE);
        if is_overwritten || history.next_release.is_none() {
            let message = format!("the catalog of {} also holds the package {name}", openshift_span(versions));
            let finding = report.add(&OTHER_PACKAGE_IN_CATALOG, name, message);
            finding.cause(name.text()).severity(if is_overwritten { Severity::Error } else { Severity::Warning });
        }
    }
}

/// Whether a finding means that the hub cannot build the catalogs that would offer the next release.
pub fn stops_catalogs(history: &History, finding: &Finding) -> bool {
    let is_of = |rules: &[&Rule]| rules.iter().any(|rule| rule.name == finding.rule);
    let is_file_based = history.package.mode() == GraphMode::Catalog;
    finding.severity == Severity::Error
        && (is_of(&[&REFUSED_TEMPLATE, &REFUSED_CATALOG, &MULTIPLE_HEADS, &CYCLE])
            || is_of(&[&REPLACES_MISSING, &UNKNOWN_DEFAULT_CHANNEL, &MISSING_DEFAULT_CHANNEL])
            || is_of(&[&INVALID_CATALOG, &INVALID_CI_FILE, &INVALID_RELEASE_CONFIG])
            || (is_file_based && is_of(&[&DANGLING_BUNDLE, &INVALID_RANGE]))
            || (is_of(&[&UNREADABLE_HUB_FILE]) && history.package.require_readable().is_err()))
}

fn next_release<'a>(history: &History<'a>) -> Option<&'a Bundle> {
    history.next_release.map(|position| &history.package.bundles[position])
}

/// Whether the hub's bot will add the next release to a template.
fn joins(history: &History, mapping: Mapping) -> bool {
    next_release(history).is_some_and(|release| mapping.release_config_items(release).next().is_some())
}

/// A fault of a template is an error, unless the next release does not need the template.
fn severity_in_template(history: &History, mapping: Mapping) -> Severity {
    // olmship does not add a release to a template that cannot be rendered, so the users of that template's catalogs
    // would miss the release. Such a template counts as needed too.
    let is_avoided = |release: &Bundle| {
        mapping.catalogs().any(|catalog| release.openshift_range().contains(catalog))
            && history.package.unrenderable(mapping).is_some()
    };
    if joins(history, mapping) || next_release(history).is_none_or(is_avoided) {
        Severity::Error
    } else {
        Severity::Warning
    }
}

/// Reports a template that `ci.yaml` names but that does not exist. The hub's bot would create it with only the new
/// bundle, so its catalogs would lose every other version.
fn check_missing(history: &History, mapping: Mapping, report: &mut Findings) {
    let rendered = history.package.catalog_versions();
    if mapping.catalogs().any(|version| rendered.contains(&version)) {
        let name = mapping.template_name();
        let message =
            format!("{TEMPLATES}{name} is missing, so the next release would replace all that its catalogs hold");
        report
            .add(&REFUSED_TEMPLATE, mapping.0.get("template_name"), message)
            .severity(severity_in_template(history, mapping))
            .help("restore the template in a catalog pull request, or correct its name in ci.yaml");
    }
}

fn add_doubt(history: &History, problem: Problem, report: &mut Findings) {
    let message = format!("this template cannot be checked: {problem}");
    let finding = report.add_at(&REFUSED_TEMPLATE, location_of(history, &problem), message);
    finding.severity(Severity::Warning);
    if let Some(help) = problem.help {
        finding.help(help);
    }
}

fn add_fault(fault: Fault, report: &mut Findings) {
    let Fault { refusal, is_in_template, other_templates, mut openshift, severity } = fault;
    openshift.sort();
    openshift.dedup();
    let span = openshift_span(&openshift);
    let Refusal { kind, reason, location, channel, help } = *refusal;
    let finding = match rule_of_edges(kind) {
        Some(rule) => report.add_at(rule, location, reason),
        None if is_in_template => {
            report.add_at(&REFUSED_TEMPLATE, location, format!("opm refuses this template: {reason}"))
        }
        None => report.add_at(&REFUSED_CATALOG, location, format!("opm refuses the catalog of {span}: {reason}")),
    };
    finding.severity(severity);
    if let Some(channel) = channel {
        finding.message.scope = Scope::Channels { names: vec![channel], openshift: Some(span) };
    }
    if let Some(help) = help {
        finding.help(help);
    }
    let message = finding.message.to_string();
    finding.alike.extend(other_templates.into_iter().map(|location| Related { location, message: message.clone() }));
}
