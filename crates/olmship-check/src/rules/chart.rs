//! Rules about differences between the project's Helm chart and its bundle.

use std::collections::HashMap;

use olmship_base::diagnostic::{Finding, Location, Problem};
use olmship_base::yaml::Node;
use olmship_olm::bundle::Bundle;
use olmship_olm::diff::drift::{self, Drift, DriftKind, Installation, RenderedChart, Tags};
use olmship_olm::reference::Reference;

use crate::rule::rules;
use crate::{Findings, Rule};

rules! {
    family: Chart;

    /// The chart and the bundle give a ServiceAccount, or another subject, different permissions. An operator that lacks
    /// a permission fails for the users of one of the two. Wildcards, aggregated roles and bindings to the namespace's
    /// group are followed. If one wrong word in a binding is the cause, such as its subject's namespace, the finding
    /// is at that word.
    PERMISSION_DIFFERS: Error "chart/permission-differs", "give both the same rule, or waive this difference if it is intended";
    /// A CRD, or a version, field or validation of a CRD, is in only one of the chart and the bundle, or differs between
    /// them. The API server drops a field that the installed CRD lacks.
    CRD_DIFFERS: Error "chart/crd-differs", "copy the current CRD into both, or waive this difference if it is intended";
    /// With its default values, the chart runs another operator image than the release's. Its users would get an operator
    /// that was not tested with this release.
    OTHER_OPERATOR_IMAGE: Error "chart/other-operator-image", "name the release's image in the chart, with a tag that follows `appVersion` or that `bump.files` updates";
    /// A webhook is in only one of the chart and the bundle, or has another path, other rules or other settings. Services
    /// and certificates are not compared.
    WEBHOOK_DIFFERS: Warning "chart/webhook-differs", "define the same webhook in both, or switch it on with `publish.chart.values`";
    /// A Deployment, StatefulSet, DaemonSet or container is in only one of the chart and the bundle.
    WORKLOAD_DIFFERS: Warning "chart/workload-differs", "run it in both, or waive this difference if it is intended";
    /// The chart and the bundle name different images for a sidecar or an operand, or only one of them names the image.
    IMAGE_DIFFERS: Warning "chart/image-differs", "name the same image in both";
    /// A role that no binding refers to has different rules in the chart and the bundle, or is in only one of them. This
    /// matters if the operator binds the role when it runs. kubebuilder's example roles may be in only one.
    UNBOUND_ROLE_DIFFERS: Warning "chart/unbound-role-differs", "put the same role into both, or waive this difference if it is intended";
    /// A CRD has other descriptions, printer columns, short names or categories in the chart than in the bundle. One of
    /// the two is usually an old copy.
    CRD_WORDING_DIFFERS: Warning "chart/crd-wording-differs", "copy the current CRD into both";
}

/// If an account or a CRD has more differences than this, they are grouped into one finding.
const MAX_UNGROUPED: usize = 3;

/// The project's chart, and the release that it must agree with.
pub struct ChartRelease<'a> {
    pub bundle: &'a Bundle,
    /// The chart with the values that the config gives for the comparison.
    pub configured: &'a RenderedChart,
    /// The chart with its default values. None if it requires other values.
    pub with_defaults: Option<&'a RenderedChart>,
    /// The operator's image for this version.
    pub operator_image: Option<String>,
}

pub fn check(release: &ChartRelease) -> Result<Findings, Problem> {
    let mut report = Findings::default();
    let csv = release.bundle.require_csv()?;
    let bundle = Installation::of_bundle(release.bundle, csv);
    let chart = Installation::of_chart(release.configured);
    let operator = release.operator_image.clone().or_else(|| Some(csv.operator_image()?.text().to_owned()));
    // `install/invalid-image` reports an image reference that cannot be parsed.
    let operator: Option<Reference> = operator.and_then(|image| image.parse().ok());
    if let Some(operator) = &operator {
        check_operator_image(release, &bundle, operator, &mut report);
    }
    let has_other_operator = !report.0.is_empty();
    let is_operator = |image: &str| {
        image.parse().is_ok_and(|image| operator.as_ref().is_some_and(|operator| operator.same_repository(&image)))
    };
    let mut found = drift::drift(&chart, &bundle, Tags::All)?;
    found.retain(|drift| {
        let is_reported = drift.kind == DriftKind::Image && drift.after.text().is_some_and(is_operator);
        !(has_other_operator && is_reported)
    });
    // An old copy of a CRD may differ in thousands of descriptions, which all have one cause.
    found.dedup_by(|next, first| {
        next.kind == DriftKind::Wording && (next.kind, next.owner()) == (first.kind, first.owner())
    });
    let mut owners_of_item: HashMap<&str, usize> = HashMap::new();
    for drift in found.iter().filter(|drift| drift.wrong_side.is_none()) {
        *owners_of_item.entry(drift.item()).or_default() += 1;
    }
    for related in found.chunk_by(|a, b| (a.kind, a.owner()) == (b.kind, b.owner())) {
        for drift in related {
            let finding = add(drift, release.configured, &mut report);
            if related.len() > MAX_UNGROUPED {
                finding.cause(format!("{} {}", drift.verb(), drift.owner()));
            } else if owners_of_item.get(drift.item()) > Some(&MAX_UNGROUPED) {
                finding.cause(format!("{} {}", drift.verb(), drift.item()));
            }
        }
    }
    Ok(report)
}

fn rule_for(kind: DriftKind) -> &'static Rule {
    match kind {
        DriftKind::Permission => &PERMISSION_DIFFERS,
        DriftKind::Crd | DriftKind::Schema => &CRD_DIFFERS,
        DriftKind::Webhook => &WEBHOOK_DIFFERS,
        DriftKind::Workload => &WORKLOAD_DIFFERS,
        DriftKind::Image => &IMAGE_DIFFERS,
        DriftKind::UnboundRole => &UNBOUND_ROLE_DIFFERS,
        DriftKind::Wording => &CRD_WORDING_DIFFERS,
    }
}

/// Adds a finding where the difference is written, which also points at the corresponding place of the other side.
fn add<'r>(drift: &Drift, chart: &RenderedChart, report: &'r mut Findings) -> &'r mut Finding {
    let Drift { kind, before: in_chart, after: in_bundle, .. } = drift;
    let subject = drift.subject();
    let [chart_value, bundle_value] = drift.shown_values();
    if let Some(side) = drift.wrong_side {
        let mut sides = [("chart", in_chart, chart_value), ("bundle", in_bundle, bundle_value)];
        sides.rotate_left(side);
        let [(own, wrong, written), (other, counterpart, right)] = sides;
        let [written, right] = [written, right].map(Option::unwrap_or_default);
        let message = format!("the {subject} is {written}, so the {own} grants other permissions than the {other}");
        return report
            .add_at(rule_for(*kind), wrong.node.location(), message)
            .related(counterpart.node.location(), format!("in the {other}"))
            .help(format!("write {right}"));
    }
    let chart_location = match in_chart.text() {
        Some(image) if *kind == DriftKind::Image => {
            let wanted = in_bundle.text().and_then(|image| image.parse().ok());
            image_location(chart, in_chart.node, image, wanted.as_ref())
        }
        _ => in_chart.node.location(),
    };
    let only = |side: &str, value: Option<String>| match value {
        Some(value) => format!("only the {side} has the {subject}: {value}"),
        None => format!("only the {side} has the {subject}"),
    };
    let (message, location, other, label) = match (&in_chart.value, &in_bundle.value) {
        (Some(_), None) => {
            (only("chart", chart_value), chart_location, in_bundle.node.location(), "the bundle lacks it")
        }
        (None, _) => (only("bundle", bundle_value), in_bundle.node.location(), chart_location, "the chart lacks it"),
        (Some(_), Some(_)) => {
            let message = match chart_value.zip(bundle_value).filter(|(chart, bundle)| chart != bundle) {
                Some((chart, bundle)) => format!("the {subject} is {chart} in the chart, but {bundle} in the bundle"),
                None => format!("the {subject} differs between the chart and the bundle"),
            };
            (message, chart_location, in_bundle.node.location(), "in the bundle")
        }
    };
    report.add_at(rule_for(*kind), location, message).related(other, label)
}

fn check_operator_image(release: &ChartRelease, bundle: &Installation, operator: &Reference, report: &mut Findings) {
    // `install/operator-image-not-run` reports a bundle that does not run the image.
    if !drift::runs_repository(bundle, operator) {
        return;
    }
    // Default values may switch the operator off. Its users then set values too.
    for chart in release.with_defaults.into_iter().chain([release.configured]) {
        let installation = Installation::of_chart(chart);
        let others = drift::other_operator_images(&installation, bundle, operator);
        for (node, image) in &others {
            let message = format!("the chart would run `{image}`, but the release's image is `{operator}`");
            let location = image_location(chart, *node, image, Some(operator));
            let is_elsewhere = location != node.location();
            let finding = report.add_at(&OTHER_OPERATOR_IMAGE, location, message);
            if is_elsewhere {
                finding.related(node.location(), "used here");
            }
        }
        if !others.is_empty() || drift::runs_repository(&installation, operator) {
            return;
        }
    }
    let message = format!("no container of the chart runs the release's image `{operator}`");
    report
        .add(&OTHER_OPERATOR_IMAGE, release.configured.metadata.root().get("name"), message)
        .help("correct `publish.chart.path`, or switch the operator on with `publish.chart.values`");
}

/// Returns where the wrong part of an image is set: in values.yaml, in `appVersion`, or else in the template.
fn image_location(chart: &RenderedChart, used: Node, image: &str, wanted: Option<&Reference>) -> Location {
    let in_template = used.location();
    match image.parse() {
        Ok(parsed) if in_template.excerpt.contains("{{") => {
            source_of_image(chart, &parsed, wanted).map_or(in_template, Node::location)
        }
        _ => in_template,
    }
}

/// Finds the value that has the whole image, or else the part of it that differs from `wanted`.
fn source_of_image<'a>(chart: &'a RenderedChart, image: &Reference, wanted: Option<&Reference>) -> Option<Node<'a>> {
    let values = || chart.values.iter().flat_map(|values| values.root().descendants());
    let whole = image.to_string();
    if let Some(value) = values().find(|value| value.text() == whole) {
        return Some(value);
    }
    let ends = |name: &str, value: Node| name == value.text() || name.ends_with(&format!("/{}", value.text()));
    let starts = |name: &str, value: Node| name.starts_with(&format!("{}/", value.text()));
    // The parts of an image are the fields of one mapping. Other images may have the same registry or tag.
    let mappings = values().filter(|mapping| mapping.entries().any(|(_, value)| ends(&image.name, value)));
    let mut parts = mappings.flat_map(Node::entries).map(|(_, value)| value);
    match wanted.filter(|wanted| !wanted.same_repository(image)) {
        Some(wanted) => {
            let is_in = |name: &str, value: Node| ends(name, value) || starts(name, value);
            let wrong: Vec<_> = parts.filter(|part| is_in(&image.name, *part) && !is_in(&wanted.name, *part)).collect();
            // If several mappings name this image, only the template shows which one applies.
            (wrong.len() == 1).then(|| wrong[0])
        }
        None => {
            let version = image.selector().trim_start_matches('v');
            let is_version = |value: &Node| value.as_typed().trim_start_matches('v') == version;
            let app_version = Some(chart.metadata.root().get("appVersion")).filter(is_version);
            parts.find(is_version).or(app_version).or_else(|| values().find(is_version))
        }
    }
}
