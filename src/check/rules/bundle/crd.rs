//! The API server's validation of a CRD, without its schemas: operator-sdk drops what it says of those.

use std::collections::HashSet;

use crate::bundle::Crd;
use crate::check::Findings;
use crate::check::rule::rules;
use crate::names::{is_dns_subdomain, is_lettered_label};
use crate::yaml::Node;

rules! {
    /// The API server refuses the CRD for its names, versions, printer columns, subresources or conversion.
    INVALID_CRD: Error "bundle/invalid-crd", "correct the field, or generate the CRD again";
    /// The CRD sets `spec.preserveUnknownFields`, or is a `v1beta1` CRD, where that is the default.
    CRD_PRESERVES_UNKNOWN_FIELDS: Error "bundle/crd-preserves-unknown-fields", "use apiextensions.k8s.io/v1, with `x-kubernetes-preserve-unknown-fields` in the schema where it is needed";
    /// The CRD is in a `k8s.io` or `kubernetes.io` group and lacks the `api-approved.kubernetes.io` annotation.
    PROTECTED_GROUP: Error "bundle/protected-group", "use a group of your own domain, or add the annotation with the URL of the API's review";
}

const COLUMN_TYPES: [&str; 5] = ["integer", "number", "string", "boolean", "date"];
const COLUMN_FORMATS: [&str; 9] = ["", "int32", "int64", "float", "double", "byte", "date", "date-time", "password"];

fn demand(report: &mut Findings, holds: bool, node: Node, message: &str) {
    report.require(holds, &INVALID_CRD, node, || message.to_owned());
}

pub fn check(crd: Crd, report: &mut Findings) {
    let (spec, api_version) = (crd.spec(), crd.0.get("apiVersion"));
    demand(
        report,
        matches!(api_version.text(), "apiextensions.k8s.io/v1" | "apiextensions.k8s.io/v1beta1"),
        api_version,
        "a CRD's `apiVersion` is apiextensions.k8s.io/v1",
    );
    check_names(crd, report);
    check_versions(crd, report);
    check_conversion(crd, report);
    let scope = spec.get("scope");
    demand(
        report,
        matches!(scope.text(), "Namespaced" | "Cluster") || (crd.is_beta() && scope.is_empty()),
        scope,
        "`scope` must be Namespaced or Cluster",
    );
    report.require(
        crd.prunes(),
        &CRD_PRESERVES_UNKNOWN_FIELDS,
        spec.get("preserveUnknownFields").or(api_version),
        || format!("`{}` keeps unknown fields everywhere", crd.name()),
    );
    let is_protected =
        ["k8s.io", "kubernetes.io"].iter().any(|domain| format!(".{}", crd.group()).ends_with(&format!(".{domain}")));
    let approval = crd.0.at("metadata.annotations").get("api-approved.kubernetes.io").text();
    report.require(
        !is_protected || approval.starts_with("unapproved") || approval.contains("://"),
        &PROTECTED_GROUP,
        spec.get("group"),
        || format!("group `{}` is reserved for approved APIs", crd.group()),
    );
}

fn check_names(crd: Crd, report: &mut Findings) {
    let names = crd.spec().get("names");
    demand(
        report,
        is_dns_subdomain(crd.group()) && crd.group().contains('.'),
        crd.spec().get("group"),
        "`group` must be a lower-case domain with a dot",
    );
    let full_name = format!("{}.{}", crd.plural(), crd.group());
    demand(
        report,
        crd.name() == full_name,
        crd.0.at("metadata.name"),
        &format!("the CRD's name must be `{full_name}`: its plural, then its group"),
    );
    let optional = [names.get("singular")].into_iter().filter(|name| !name.is_empty());
    for name in optional
        .chain([names.get("plural")])
        .chain(names.get("shortNames").items())
        .chain(names.get("categories").items())
    {
        demand(
            report,
            is_lettered_label(name.text()),
            name,
            "this name must be lower-case letters, digits and dashes, and start with a letter",
        );
    }
    for kind in [names.get("listKind")].into_iter().filter(|kind| !kind.is_empty()).chain([names.get("kind")]) {
        demand(
            report,
            is_lettered_label(&kind.text().to_lowercase()),
            kind,
            "a kind must be letters and digits, and start with a letter",
        );
    }
    demand(
        report,
        names.get("listKind").is_empty() || names.get("listKind").text() != crd.kind(),
        names.get("listKind"),
        "`listKind` must differ from `kind`",
    );
}

fn check_versions(crd: Crd, report: &mut Findings) {
    let (spec, listed) = (crd.spec(), crd.spec().get("versions"));
    demand(
        report,
        crd.versions().filter(|version| version.storage).count() == 1,
        listed,
        "exactly one version must have `storage: true`",
    );
    let mut seen = HashSet::new();
    for version in crd.versions() {
        demand(
            report,
            is_lettered_label(version.name.text()),
            version.name,
            "a version's name must be like v1 or v1beta2",
        );
        demand(report, seen.insert(version.name.text()), version.name, "this version is listed twice");
    }
    for version in listed.items() {
        check_version(version, crd.is_beta(), report);
    }
    if crd.is_beta() {
        check_version(spec, true, report);
    }
    if !crd.is_beta() || listed.is_empty() {
        return;
    }
    demand(
        report,
        spec.get("version").is_empty() || spec.get("version").same_as(listed.item(0).get("name")),
        spec.get("version"),
        "`version` must be the first of `versions`",
    );
    for (shared, own) in [
        ("validation", "schema"),
        ("subresources", "subresources"),
        ("additionalPrinterColumns", "additionalPrinterColumns"),
    ] {
        let Some(first) = listed.items().map(|version| version.get(own)).find(|setting| setting.is_set()) else {
            continue;
        };
        demand(
            report,
            !spec.get(shared).is_set(),
            first,
            &format!("`{own}` cannot be set here and as `spec.{shared}`"),
        );
        demand(
            report,
            !listed.items().all(|version| version.get(own).same_as(first)),
            first,
            &format!("in v1beta1, a `{own}` that all versions share must be set as `spec.{shared}`"),
        );
    }
}

fn check_version(version: Node, is_beta: bool, report: &mut Findings) {
    let warning = version.get("deprecationWarning");
    let is_sound = version.get("deprecated").is_true()
        && (1..=256).contains(&warning.text().len())
        && !warning.text().contains(char::is_control);
    demand(
        report,
        !warning.is_set() || is_sound,
        warning,
        "a deprecation warning is one line of up to 256 characters, on a version with `deprecated: true`",
    );
    for column in version.get("additionalPrinterColumns").items() {
        // Go reads either spelling.
        let path = column
            .get(if is_beta { "JSONPath" } else { "jsonPath" })
            .or(column.get("JSONPath"))
            .or(column.get("jsonPath"));
        demand(report, !column.get("name").is_empty(), column, "a printer column needs a `name`");
        demand(
            report,
            COLUMN_TYPES.contains(&column.get("type").text()),
            column.get("type"),
            &format!("a printer column's type is one of {}", COLUMN_TYPES.join(", ")),
        );
        demand(
            report,
            COLUMN_FORMATS.contains(&column.get("format").text()),
            column.get("format"),
            "this is not a printer column's format",
        );
        demand(
            report,
            path.text().starts_with('.'),
            path,
            "a printer column needs a `jsonPath` that starts with a dot",
        );
    }
    let scale = version.at("subresources.scale");
    let (replicas, selector) = (scale.get("specReplicasPath"), scale.get("labelSelectorPath"));
    demand(
        report,
        !scale.is_set() || replicas.text().starts_with(".spec."),
        replicas,
        "`specReplicasPath` must lie under .spec",
    );
    demand(
        report,
        selector.is_empty() || selector.text().starts_with(".spec.") || selector.text().starts_with(".status."),
        selector,
        "`labelSelectorPath` must lie under .spec or .status",
    );
    for path in version.get("selectableFields").items().map(|field| field.get("jsonPath")) {
        let field = path.text().split('.').skip(1).fold(version.at("schema.openAPIV3Schema"), |schema, name| {
            schema.get("properties").get(name).or(schema.get("additionalProperties"))
        });
        demand(
            report,
            matches!(field.get("type").text(), "string" | "boolean" | "integer"),
            path,
            "a selectable field must be a string, boolean or integer of the schema",
        );
    }
}

fn check_conversion(crd: Crd, report: &mut Findings) {
    let conversion = crd.spec().get("conversion");
    let (client, reviews) = if crd.is_beta() {
        (conversion.get("webhookClientConfig"), conversion.get("conversionReviewVersions"))
    } else {
        (conversion.at("webhook.clientConfig"), conversion.at("webhook.conversionReviewVersions"))
    };
    match conversion.get("strategy").text() {
        _ if !conversion.is_set() => {}
        "None" => demand(
            report,
            !client.is_set() && reviews.is_empty(),
            conversion,
            "a conversion webhook needs `strategy: Webhook`",
        ),
        "Webhook" => {
            let (url, service) = (client.get("url"), client.get("service"));
            demand(
                report,
                url.is_set() != service.is_set(),
                client,
                "a conversion webhook needs one of `url` and `service`",
            );
            demand(report, !url.is_set() || url.text().starts_with("https://"), url, "a webhook's URL must be https");
            demand(
                report,
                !service.is_set() || !(service.get("name").is_empty() || service.get("namespace").is_empty()),
                service,
                "the service needs a `name` and a `namespace`; OLM replaces both",
            );
            demand(
                report,
                service.get("path").is_empty() || service.get("path").text().starts_with('/'),
                service.get("path"),
                "the path must start with a slash",
            );
            demand(
                report,
                service.get("port").as_i64().is_none_or(|port| (1..=65535).contains(&port)),
                service.get("port"),
                "a port lies between 1 and 65535",
            );
            let is_known = reviews.texts().any(|version| matches!(version, "v1" | "v1beta1"));
            demand(
                report,
                is_known || (crd.is_beta() && reviews.is_empty()),
                reviews,
                "`conversionReviewVersions` must include v1",
            );
        }
        _ => demand(report, false, conversion.get("strategy"), "the conversion's `strategy` must be None or Webhook"),
    }
}
