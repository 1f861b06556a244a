//! Checks that the CSV, the CRDs and the examples refer to the same APIs.

use std::collections::HashSet;

use olmship_base::diagnostic::listed;
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, Csv, Gvk, Object};

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Bundle;

    /// The CSV lists an owned API (group, version and kind) that no CRD in the bundle defines, or lists the same API
    /// twice.
    pub OWNED_CRD_MISSING: Error "bundle/owned-crd-missing", "add the CRD, or correct the entry's name, version and kind";
    /// The bundle contains a CRD, and the CSV lists none of its versions as owned.
    CRD_NOT_OWNED: Error "bundle/crd-not-owned", "list the CRD under `spec.customresourcedefinitions.owned`, or remove it from the bundle";
    /// Two CRDs of the bundle define the same group, version and kind.
    DUPLICATE_CRD: Error "bundle/duplicate-crd", "remove one of the two CRDs";
    /// An owned or required CRD has no description in the CSV, so the web console shows none.
    MISSING_CRD_DESCRIPTION: Warning "bundle/missing-crd-description", "add a `description` to the entry";
    /// The `alm-examples` annotation is not a JSON list of objects that each have a `kind`. The web console then offers
    /// no example.
    INVALID_EXAMPLES: Error "bundle/invalid-examples", "fix the JSON, or list the examples under `samples` so that olmship generates it";
    /// An example in `alm-examples` uses an API that the CSV does not own.
    EXAMPLE_NOT_OWNED: Error "bundle/example-not-owned", "correct the example's `apiVersion` and `kind`, or remove the example";
    /// An owned API has no example, so the web console's form for creating a resource starts empty.
    MISSING_EXAMPLE: Warning "bundle/missing-example", "add an example to `samples` in the config, or to `alm-examples`";
    /// The CSV has both the `alm-examples` and the `olm.examples` annotation. Only `alm-examples` is read.
    TWO_EXAMPLE_ANNOTATIONS: Warning "bundle/two-example-annotations", "remove `olm.examples`";
}

pub fn check(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let mut defined = HashSet::new();
    for (gvk, name) in bundle.crds().flat_map(|crd| crd.versions().map(move |version| (crd.gvk(version), version.name)))
    {
        report.require(defined.insert(gvk), &DUPLICATE_CRD, name, || format!("{gvk} is defined twice"));
    }
    // If a manifest cannot be read, it may contain the CRD that seems to be missing.
    let all_read = bundle.files.iter().all(|file| file.content.is_ok() || !file.name.starts_with("manifests/"));
    let mut owned = HashSet::new();
    for (gvk, entry) in csv.owned_crds().map(|entry| (Csv::gvk_of_crd(entry), entry.get("name"))) {
        report.require(defined.contains(&gvk) || !all_read, &OWNED_CRD_MISSING, entry, || {
            format!("the CSV owns {gvk}, which no CRD of the bundle defines")
        });
        report.require(owned.insert(gvk), &OWNED_CRD_MISSING, entry, || format!("the CSV owns {gvk} twice"));
    }
    let owned_kinds: HashSet<_> = owned.intersection(&defined).map(|gvk| (gvk.group, gvk.kind)).collect();
    for crd in bundle.crds().filter(|crd| crd.versions().next().is_some()) {
        report.require(
            owned_kinds.contains(&(crd.group(), crd.kind())),
            &CRD_NOT_OWNED,
            crd.0.at("metadata.name"),
            || format!("the CSV does not own `{}`", crd.name()),
        );
    }
    for entry in csv.owned_crds().chain(csv.required_crds()) {
        report.require(!entry.get("description").is_empty(), &MISSING_CRD_DESCRIPTION, entry.get("name"), || {
            format!("{} has no description", entry.get("name"))
        });
    }
    check_examples(bundle, csv, report);
}

fn check_examples(bundle: &Bundle, csv: Csv, report: &mut Findings) {
    let annotation = csv.examples_annotation();
    let both = csv.annotation("alm-examples").exists() && csv.annotation("olm.examples").exists();
    report.require(!both, &TWO_EXAMPLE_ANNOTATIONS, csv.annotation("olm.examples").key(), || {
        "`olm.examples` is ignored beside `alm-examples`".to_owned()
    });
    if !is_json(annotation, report) {
        return;
    }
    let exemplified: HashSet<_> = bundle.examples().map(Object::gvk).collect();
    let provided: Vec<(Gvk, Node)> = csv.apis("owned").collect();
    let provided_gvks: HashSet<_> = provided.iter().map(|(gvk, _)| *gvk).collect();
    for example in bundle.examples() {
        if example.kind().is_empty() {
            report.add(&INVALID_EXAMPLES, example.0, "this example has no `kind`");
        } else if !provided_gvks.contains(&example.gvk()) {
            report.add(&EXAMPLE_NOT_OWNED, example.0.get("kind"), format!("the CSV does not own {}", example.gvk()));
        }
    }
    let lacking: Vec<_> = provided.iter().filter(|(gvk, _)| !exemplified.contains(gvk)).collect();
    if let Some((_, entry)) = lacking.first() {
        let message = format!("there is no example of {}", listed(lacking.iter().map(|(gvk, _)| gvk)));
        report.add(&MISSING_EXAMPLE, entry.get("name"), message);
    } else if !annotation.exists() {
        report.add(&MISSING_EXAMPLE, annotation, "the CSV has no `alm-examples`");
    }
}

/// Reports examples that are not strict JSON, which the YAML parser would accept. Returns true if they are valid or
/// absent.
fn is_json(annotation: Node, report: &mut Findings) -> bool {
    type Objects = Option<Vec<std::collections::HashMap<String, serde::de::IgnoredAny>>>;
    if annotation.text().is_empty() {
        return true;
    }
    let Err(error) = serde_json::from_str::<Objects>(annotation.text()) else { return true };
    let offset =
        annotation.text().split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum::<usize>()
            + error.column().saturating_sub(1);
    let cause = error.to_string();
    report.add_at(
        &INVALID_EXAMPLES,
        annotation.location_inside(offset),
        format!("the examples are not a JSON list of objects: {}", cause.split(" at line").next().unwrap_or_default()),
    );
    false
}
