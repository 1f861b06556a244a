use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use crate::bundle::{Bundle, Csv};
use crate::check::Findings;
use crate::check::rule::rules;
use crate::config::HubKind;
use crate::hub::{FACTS, GraphMode, Package};
use crate::reference::Reference;
use crate::yaml::Node;

rules! {
    /// The CSV lacks what the hub requires. OperatorHub.io: `categories`. OpenShift: a display name, a
    /// description of 20 characters, a provider, an icon in valid base64, a maintainer and a link.
    MISSING_FIELD: Error "hub/missing-field", "fill it in";
    /// The CSV lacks what the OpenShift hub recommends: keywords, or the annotations `capabilities`,
    /// `categories`, `containerImage`, `createdAt`, `description`, `repository` and `support`.
    MISSING_RECOMMENDED_FIELD: Warning "hub/missing-recommended-field", "fill it in";
    /// The CSV has `replaces` or `skips` in a package that OperatorHub.io builds in semver mode, which
    /// is its default.
    EDGES_IN_SEMVER_MODE: Error "hub/edges-in-semver-mode", "remove it, or set `updateGraph: replaces-mode` in ci.yaml";
    /// The bundle carries an object whose API the plain cluster of OperatorHub.io's install test lacks.
    API_MISSING_IN_TEST: Error "hub/api-missing-in-test", "add it to `hubs.operatorhub.exclude`";
}

type Test = fn(Node) -> bool;

/// The OpenShift hub's `check_required_fields`: each field, what it must be, and the test.
const REQUIRED: [(&str, &str, Test); 6] = [
    ("spec.displayName", "3 characters or more", |node| first_line(node) >= 3),
    ("spec.description", "20 characters or more", |node| node.text().chars().count() >= 20),
    ("spec.provider.name", "3 characters or more", |node| first_line(node) >= 3),
    ("spec.icon", "an image in valid base64", |node| {
        !node.is_empty() && node.items().all(|icon| is_base64(icon.get("base64data").text()))
    }),
    ("spec.maintainers", "a list with a name and an email", |node| !node.is_empty()),
    ("spec.links", "a list with a name and a URL", |node| !node.is_empty()),
];

const RECOMMENDED: [(&str, &str, Test); 8] = [
    ("metadata.annotations.capabilities", "a capability level", |node| !node.is_empty()),
    ("metadata.annotations.categories", "from the hub's own list", |node| {
        !node.is_empty() && !FACTS.openshift.unlisted_categories.iter().any(|category| node.text().contains(category))
    }),
    ("metadata.annotations.containerImage", "an image with a tag or digest", |node| {
        node.text().parse().is_ok_and(|image: Reference| image.name.contains('/') && image.name != node.text())
    }),
    ("metadata.annotations.createdAt", "an ISO 8601 date", |node| {
        node.text().parse::<jiff::Timestamp>().is_ok() || node.text().parse::<jiff::civil::DateTime>().is_ok()
    }),
    ("metadata.annotations.description", "10 characters or more", |node| node.text().chars().count() >= 10),
    ("metadata.annotations.repository", "an http or https URL", |node| {
        node.text().starts_with("http://") || node.text().starts_with("https://")
    }),
    ("metadata.annotations.support", "3 characters or more", |node| first_line(node) >= 3),
    ("spec.keywords", "a list of words", |node| !node.is_empty()),
];

fn first_line(node: Node) -> usize {
    node.text().lines().next().map_or(0, |line| line.chars().count())
}

fn is_base64(text: &str) -> bool {
    let data: String = text.split_ascii_whitespace().collect();
    data.len() >= 4
        && data.len().is_multiple_of(4)
        && !matches!(STANDARD_PAD_INDIFFERENT.decode(data), Err(base64::DecodeError::InvalidByte(..)))
}

pub fn check(bundle: &Bundle, csv: Csv, hub: HubKind, package: Option<&Package>, report: &mut Findings) {
    if hub == HubKind::OpenShift {
        for (rule, (path, wanted, is_sound)) in REQUIRED
            .iter()
            .map(|field| (&MISSING_FIELD, field))
            .chain(RECOMMENDED.iter().map(|field| (&MISSING_RECOMMENDED_FIELD, field)))
        {
            report.require(is_sound(csv.0.at(path)), rule, csv.0.at(path), || {
                format!("the OpenShift hub wants `{path}` to be {wanted}")
            });
        }
        return;
    }
    let categories = csv.annotation("categories");
    report.require(!categories.is_empty(), &MISSING_FIELD, categories, || {
        "OperatorHub.io wants the annotation `categories`".to_owned()
    });
    let is_semver = package.is_some_and(|package| package.mode() != GraphMode::Replaces);
    for key in ["replaces", "skips"] {
        report.require(
            !is_semver || csv.spec().get(key).is_empty(),
            &EDGES_IN_SEMVER_MODE,
            csv.spec().get(key),
            || format!("OperatorHub.io refuses `{key}` in semver mode"),
        );
    }
    for (object, provider) in FACTS.add_ons_needed(bundle) {
        report.add(
            &API_MISSING_IN_TEST,
            object.0.get("kind"),
            format!("OperatorHub.io's test cluster lacks {provider}, so {object} fails the install"),
        );
    }
}
