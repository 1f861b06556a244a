//! `check` plays down findings that the last release had too, and reports each cause only once.

use serde_json::{Value, json};

use crate::support::{CRD_TEMPLATE, CSV_TEMPLATE, Case, Sandbox};

const HUB: &str = "example/hubs/openshift/operators/memcached-operator";
const CHECK: &str = "check --hub openshift";

fn published(version: &str, file: &str) -> String {
    let name = file.trim_start_matches("templates/").trim_end_matches(".tera");
    format!("{HUB}/{version}/manifests/{name}")
}

fn findings(project: &Sandbox, rule: &str) -> Vec<Value> {
    let all = project.run(&format!("{CHECK} --format json")).findings();
    all.into_iter().filter(|finding| finding["rule"] == rule).collect()
}

#[test]
fn a_warning_that_the_last_release_had_too_takes_one_line() {
    let project = Sandbox::example();
    let misspell = |file: &str| {
        project.replace(
            file,
            "  displayName: Memcached Operator",
            "  displayName: Memcached Operator\n  maturty: stable",
        )
    };
    misspell(CSV_TEMPLATE);
    project.run(&format!("{CHECK} --strict")).exits(1).says("warning[install/unknown-field]");

    misspell(&published("1.1.0", CSV_TEMPLATE));
    project.ok(&format!("{CHECK} --strict")).says("1 finding that 1.1.0 had too").lacks("maturty");
    project.ok(&format!("{CHECK} -v")).says("maturty");
    let finding = &findings(&project, "install/unknown-field")[0];
    assert_eq!((&finding["severity"], &finding["inheritedFrom"]), (&json!("note"), &json!("1.1.0")));
}

#[test]
fn an_error_stays_an_error_even_if_the_last_release_had_it() {
    let project = Sandbox::example();
    for file in [CRD_TEMPLATE.to_owned(), published("1.1.0", CRD_TEMPLATE)] {
        project.replace(&file, "minimum: 0", "minimum: 0\n                  uniqueItems: true");
    }
    project.run(CHECK).exits(1).says("error[install/invalid-schema]");
}

#[test]
fn a_stall_between_published_versions_only_warns() {
    let project = Sandbox::example();
    project.configure("/skipRange", json!(">=1.0.0 <1.2.0"));
    project.replace(&published("1.0.0", CSV_TEMPLATE), "matchLabels:\n", "matchLabels:\n                tier: old\n");
    project.ok(CHECK).says("warning[upgrade/selector-changed]").says("1 gets no further than 1.0.0");

    // If 1.1.0 renames the Deployment, 1.0.0 could upgrade through it. The new skipRange breaks that, so it is an
    // error.
    project.replace(
        &published("1.1.0", CSV_TEMPLATE),
        "- name: memcached-operator\n          spec:",
        "- name: interim\n          spec:",
    );
    project.run(CHECK).exits(1).says("error[upgrade/selector-changed]");
}

#[test]
fn a_skip_range_edge_that_also_failed_in_the_last_release_only_warns() {
    let project = Sandbox::example();
    project.configure("/skipRange", json!(">=0.9.0 <1.2.0"));
    // 0.9.0 has a different selector, but can upgrade to 1.0.0 because 1.0.0 renames the Deployment.
    let first = project.read(&published("1.0.0", CSV_TEMPLATE));
    for file in [CRD_TEMPLATE, CSV_TEMPLATE] {
        project.write(published("0.9.0", file), project.read(&published("1.0.0", file)).replace("1.0.0", "0.9.0"));
    }
    project.write(
        format!("{HUB}/0.9.0/metadata/annotations.yaml"),
        project.read(&format!("{HUB}/1.0.0/metadata/annotations.yaml")),
    );
    project.replace(&published("0.9.0", CSV_TEMPLATE), "matchLabels:\n", "matchLabels:\n                tier: old\n");
    let renamed = first
        .replace("- name: memcached-operator\n          spec:", "- name: interim\n          spec:")
        .replace("\nspec:\n", "\nspec:\n  replaces: memcached-operator.v0.9.0\n");
    project.write(published("1.0.0", CSV_TEMPLATE), renamed);
    project.run(CHECK).exits(1).says("error[upgrade/selector-changed]");

    let last = published("1.1.0", CSV_TEMPLATE);
    project.replace(&last, "\n  annotations:\n", "\n  annotations:\n    olm.skipRange: '>=0.9.0 <1.1.0'\n");
    project.ok(CHECK).says("warning[upgrade/selector-changed]");
}

#[test]
fn an_upgrade_warning_is_inherited_only_if_the_last_release_had_it() {
    let project = Sandbox::example();
    project.configure("/skipRange", json!(">=1.0.0 <1.2.0"));
    let add = |crd: &str, field: &str| {
        let size = "                size:\n";
        project.write(crd, project.read(crd).replacen(size, &format!("                {field}\n{size}"), 1));
    };
    add(&published("1.0.0", CRD_TEMPLATE), "tier: {type: string}");
    assert_eq!(findings(&project, "upgrade/field-removed")[0]["inheritedFrom"], "1.1.0");

    add(CRD_TEMPLATE, "tier: {type: string, maxLength: 3}");
    assert_eq!(findings(&project, "upgrade/schema-tightened")[0]["severity"], "warning");
}

#[test]
fn many_warnings_of_one_rule_become_one() {
    let project = Sandbox::example();
    let fields: String =
        ["a", "b", "c", "d"].map(|name| format!("                {name}: {{type: string}}\n")).concat();
    let crd = published("1.1.0", CRD_TEMPLATE);
    let size = "                size:\n";
    project.write(&crd, project.read(&crd).replacen(size, &format!("{fields}{size}"), 1));
    let removed = findings(&project, "upgrade/field-removed");
    assert_eq!((removed.len(), removed[0]["alike"].as_array().unwrap().len()), (1, 3));

    project.configure(
        "/check/waive",
        json!([{"rule": "upgrade/field-removed", "matching": "spec.a", "reason": "unused"}]),
    );
    assert_eq!(findings(&project, "upgrade/field-removed").len(), 3);
}

fn rules_of(case: &str) -> Vec<Value> {
    let (_, findings) = yaml_serde::from_str::<Case>(case).unwrap().check(None);
    findings.into_iter().map(|finding| finding["rule"].clone()).collect()
}

#[test]
fn one_cause_is_one_finding() {
    let in_two_places = "{all: {schema#/properties/a: &part {type: object, properties: {port: {type: integer}}}, schema#/properties/b: *part},
        new: {schema#/properties/a/required: [port], schema#/properties/b/required: [port]}}";
    assert_eq!(rules_of(in_two_places), ["upgrade/schema-tightened", "upgrade/unsafe-crd-change"]);
    let label =
        "new: {manifests/map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: map, labels: {version: 1+a}}}}";
    assert_eq!(rules_of(label), ["bundle/invalid-metadata"]);
    assert_eq!(rules_of("new: {pod#/containers/0/ports: [{containerPort: web}]}"), ["bundle/undecodable-field"]);
}

#[test]
fn a_pattern_is_tighter_only_if_it_rejects_a_string_that_was_valid() {
    let changed = |new: &str| {
        rules_of(&format!(
            "{{old: {{schema#/properties/owner/pattern: '^[A-Za-z ]+$'}}, new: {{schema#/properties/owner/pattern: '{new}'}}}}"
        ))
    };
    // OLM v1 refuses every change of a pattern, even one that accepts more.
    assert_eq!(changed("^[A-Za-z0-9 ]*$"), ["upgrade/unsafe-crd-change"]);
    assert_eq!(changed("^[A-Z][A-Za-z ]*$"), ["upgrade/schema-tightened", "upgrade/unsafe-crd-change"]);
}

#[test]
fn keys_are_case_insensitive_where_olms_decoder_is() {
    let csv = "new: {csv#/apiVersion: null, csv#/ApiVersion: operators.coreos.com/v1alpha1, pod#/containers/0/ImagePullPolicy: Sometimes}";
    assert_eq!(rules_of(csv), ["install/invalid-deployment"]);
    let budget = "new: {manifests/budget.yaml: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {MinAvailable: 1}}}";
    assert_eq!(rules_of(budget), ["install/unknown-field"]);
}

#[test]
fn keys_are_case_sensitive_for_a_hubs_rules() {
    let edits =
        "annotations#/com.redhat.openshift.versions: null, csv#/spec/minKubeVersion: null, csv#/spec/displayName: null";
    let text = format!("new: {{{edits}, csv#/spec/MinKubeVersion: 1.29.0, csv#/spec/DisplayName: Widgets}}");
    let (_, findings) = yaml_serde::from_str::<Case>(&text).unwrap().check(Some("openshift"));
    let rules = findings.iter().map(|finding| finding["rule"].as_str().unwrap());
    let hub_rules: Vec<_> = rules.filter(|rule| rule.starts_with("hub/")).collect();
    assert_eq!(hub_rules, ["hub/missing-field"]);
}
