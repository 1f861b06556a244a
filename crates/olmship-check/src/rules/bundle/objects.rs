//! Rules about the kinds, metadata and field types of a bundle's objects.

use olmship_base::names::{is_label_value, is_qualified_name};
use olmship_base::yaml::{Kind, Node};
use olmship_olm::bundle::{Bundle, CRD_KIND, CSV_KIND, Csv, Object};
use olmship_olm::hub::FACTS;
use olmship_olm::profile::HubProfile;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Bundle;

    /// The bundle contains an object whose kind is not among the 19 that the hubs' operator-sdk allows. Deployments and
    /// webhooks belong inside the CSV.
    pub UNSUPPORTED_KIND: Error "bundle/unsupported-kind", "remove the object, or list its file under `manifests` so that olmship moves it into the CSV or reports it as left out";
    /// A field of the CSV or of a CRD has a type that operator-sdk cannot decode, such as a string where a list
    /// belongs.
    pub UNDECODABLE_FIELD: Error "bundle/undecodable-field", "give the field the type that the message names";
    /// An object other than the CSV sets `metadata.namespace`. OLM chooses the namespace when it installs the bundle.
    NAMESPACE_ON_OBJECT: Error "bundle/namespace-on-object", "remove `metadata.namespace`";
    /// An object has no name, or has a label or annotation that Kubernetes rejects.
    pub INVALID_METADATA: Error "bundle/invalid-metadata", "use at most 63 letters, digits and `-_.` in keys and label values, and start and end them with a letter or digit";
    /// The bundle has a manifest for a ServiceAccount that a Deployment of the CSV runs as. OLM creates that
    /// ServiceAccount itself, and the conflict between the two has been known to stall upgrades.
    pub ACCOUNT_ALSO_A_MANIFEST: Error "bundle/account-also-a-manifest", "remove the ServiceAccount's file, and list the account under the CSV's `permissions`";
}

const MAX_ANNOTATION_BYTES: usize = 256 << 10;

pub fn check(bundle: &Bundle, hub: &HubProfile, report: &mut Findings) {
    for object in bundle.objects().filter(|object| object.kind() != CSV_KIND) {
        let is_newer = FACTS.newer_kinds.iter().any(|kind| kind == object.kind());
        if FACTS.allows_kind(object.kind()) || (is_newer && hub.takes_newer_kinds) {
            check_metadata(object, report);
        } else {
            let finding = report.add(
                &UNSUPPORTED_KIND,
                object.0.get("kind"),
                format!("a bundle cannot carry a {}", object.kind()),
            );
            if is_newer {
                finding.help("recent OLM installs this kind, but the hubs reject it: `exclude` it, and have the operator create it");
            }
        }
    }
    let named = bundle
        .csv()
        .into_iter()
        .flat_map(Csv::deployments)
        .map(|deployment| deployment.pod().get("serviceAccountName"));
    for account in
        bundle.objects().filter(|object| object.kind() == "ServiceAccount" && object.gvk().api_version() == "v1")
    {
        if let Some(user) = named.clone().find(|name| name.text() == account.name()) {
            report
                .add(
                    &ACCOUNT_ALSO_A_MANIFEST,
                    account.0.at("metadata.name"),
                    format!("{account} is also the account of a Deployment in the CSV"),
                )
                .related(user.location(), "used here");
        }
    }
}

/// Reports a field of the wrong type if operator-sdk would fail to decode it, which applies only to CSVs and CRDs.
/// Returns whether it reported the field.
pub fn check_decoded(object: Object, field: Node, demand: &str, report: &mut Findings) -> bool {
    // operator-sdk ignores a schema's `items` if it is neither a mapping nor a list.
    let is_decoded =
        [CSV_KIND, CRD_KIND].contains(&object.kind()) && (object.kind() == CSV_KIND || field.key().text() != "items");
    report.require(!is_decoded, &UNDECODABLE_FIELD, field, || format!("`{}` {demand}", field.path()));
    is_decoded
}

fn check_metadata(object: Object, report: &mut Findings) {
    let metadata = object.0.get("metadata");
    report.require(metadata.get("namespace").is_empty(), &NAMESPACE_ON_OBJECT, metadata.get("namespace"), || {
        format!("{object} names a namespace")
    });
    if metadata.get("name").as_str().is_none_or(str::is_empty) {
        report
            .add(&INVALID_METADATA, metadata.get("name"), format!("this {} has no name", object.kind()))
            .help("set `metadata.name`");
    }
    // Except in a CRD, operator-sdk ignores all labels, or all annotations, if one of their values is not a string.
    let read = |key| {
        Some(metadata.get(key).entries())
            .filter(|entries| {
                object.kind() == CRD_KIND || entries.clone().all(|(_, value)| value.kind() == Kind::String)
            })
            .into_iter()
            .flatten()
    };
    for (key, value) in read("labels") {
        report.require(is_qualified_name(key), &INVALID_METADATA, value.key(), || {
            format!("`{key}` cannot be a label's key")
        });
        report.require(is_label_value(value.text()), &INVALID_METADATA, value, || {
            format!("{value} cannot be a label's value")
        });
    }
    for (key, value) in read("annotations") {
        report.require(is_qualified_name(&key.to_lowercase()), &INVALID_METADATA, value.key(), || {
            format!("`{key}` cannot be an annotation's key")
        });
    }
    for finalizer in metadata.get("finalizers").items() {
        report.require(is_qualified_name(finalizer.text()), &INVALID_METADATA, finalizer, || {
            format!("{finalizer} cannot be a finalizer")
        });
    }
    for owner in metadata
        .get("ownerReferences")
        .items()
        .filter(|owner| ["apiVersion", "kind", "name", "uid"].iter().any(|key| owner.get(key).is_empty()))
    {
        report
            .add(&INVALID_METADATA, owner, "an owner needs `apiVersion`, `kind`, `name` and `uid`")
            .help("remove `ownerReferences`: OLM sets the owner");
    }
    if read("annotations").map(|(key, value)| key.len() + value.text().len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
        report
            .add(&INVALID_METADATA, metadata.get("annotations"), "the annotations are larger than 256 KiB")
            .help("remove the largest annotations");
    }
}
