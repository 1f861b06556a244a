//! Upgrade graphs, as `graph` shows them and `check` verifies them.

mod prerelease;
mod unreadable;
mod verdict;
mod withdrawn;

use serde_json::json;

use crate::support::{CSV_TEMPLATE, Case, Sandbox, cases};

fn package(sandbox: &Sandbox, case: &str) -> String {
    yaml_serde::from_str::<Case>(case).unwrap().write(sandbox, "widget", "example.com/widget:1")
}

#[test]
fn the_verdict_counts_each_hubs_versions() {
    let project = Sandbox::example();
    project.ok("check").says(
        "operatorhub: the 1 published version can reach 1.2.0\nopenshift: all 2 published versions can reach 1.2.0\n",
    );
    project.replace(CSV_TEMPLATE, "app.kubernetes.io/name", "app");
    project.run("check").exits(1).says(
        "openshift: 0 of 2 published versions can reach 1.2.0; 2 get no further than 1.1.0 (`olmship graph` shows why)",
    );
}

#[test]
fn the_next_release_is_not_blamed_for_the_past() {
    let project = Sandbox::example();
    project.replace("example/hubs/openshift/operators/memcached-operator/1.0.0/manifests/memcached-operator.clusterserviceversion.yaml", "app.kubernetes.io/name", "app");
    project.ok("check --strict").says("1 of 2 published versions");
    project.run("check example/hubs/openshift").exits(1).says("upgrade/selector-changed");
}

#[test]
fn an_invalid_example_stops_only_the_release_that_introduces_it() {
    let project = Sandbox::example();
    project.replace("example/sample.yaml", "size: 2", "size: -1");
    project.run("check --hub openshift").exits(1).says("error[install/invalid-example]");
    project.replace("example/hubs/openshift/operators/memcached-operator/1.1.0/manifests/memcached-operator.clusterserviceversion.yaml", "\"size\": 2", "\"size\": -1");
    project.ok("check --hub openshift -v").says("note[install/invalid-example]").says("1.1.0 had this too");
}

#[test]
fn a_rendered_catalog_takes_precedence_over_its_template() {
    let sandbox = Sandbox::empty();
    let folder =
        cases("rule-cases.yaml")["hub/missing-release-config"].write(&sandbox, "widget", "example.com/widget:1");
    sandbox.ok(&format!("graph {folder}")).says("1.0.0  head");
    let entries = json!([{"name": "widget.v1.0.0"}, {"name": "widget.v1.1.0", "skips": ["widget.v1.0.0"]}]);
    sandbox.write(
        "hub/catalogs/v4.19/widget/catalog.yaml",
        json!({"schema": "olm.channel", "name": "stable", "entries": entries}).to_string(),
    );
    sandbox.ok(&format!("graph {folder}")).says("1.0.0  -> 1.1.0 (skips)");
}

#[test]
fn a_stored_version_is_remembered_across_a_change_of_channel() {
    let sandbox = Sandbox::empty();
    let folder = package(
        &sandbox,
        r#"
        old: {crd#/spec/versions/0/name: v1alpha1, annotations#/operators.operatorframework.io.bundle.channels.v1: alpha}
        new:
          crd#/spec/versions/-: {name: v1alpha1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
          csv#/spec/replaces: null
          csv#/metadata/annotations/olm.skipRange: <1.1.0
        third: {}"#,
    );
    sandbox
        .run(&format!("check {folder}"))
        .exits(1)
        .says("upgrading from 1.1.0 to 1.2.0: `widgets.widget.example.com` drops version `v1alpha1`");
}

#[test]
fn every_format_marks_a_broken_edge() {
    let sandbox = Sandbox::empty();
    let folder =
        cases("upgrade-cases.yaml")["priority-skips-a-release"].write(&sandbox, "widget", "example.com/widget:1");
    sandbox.ok(&format!("graph {folder}")).says("1.1.0  -> 1.2.0 (replaces)  FAILS: upgrade/immutable-field-changed");
    sandbox
        .run(&format!("graph {folder} --from 1.0.0"))
        .exits(1)
        .says("1.0.0 -> 1.1.0, then stuck: the upgrade to 1.2.0 fails");
    let edges = &sandbox.ok(&format!("graph {folder} --format json")).json()["graphs"][0]["channels"][0]["edges"];
    assert_eq!(
        edges[1],
        json!({"from": "1.1.0", "to": "1.2.0", "via": "replaces", "taken": true, "broken": ["upgrade/immutable-field-changed"]})
    );
    for format in ["mermaid", "svg"] {
        sandbox.ok(&format!("graph {folder} --format {format}")).says("immutable-field-changed");
    }
}

#[test]
fn a_channel_name_is_escaped_in_mermaid_and_svg() {
    let sandbox = Sandbox::empty();
    let folder =
        package(&sandbox, r#"all: {annotations#/operators.operatorframework.io.bundle.channels.v1: '<b>"planted"&'}"#);
    for format in ["mermaid", "svg"] {
        sandbox.ok(&format!("graph {folder} --format {format}")).says("planted").lacks("<b>");
    }
}

#[test]
fn the_edges_that_rescue_suggests_avoid_the_bad_version() {
    let project = Sandbox::example();
    project.replace("example/hubs/openshift/operators/memcached-operator/1.1.0/manifests/memcached-operator.clusterserviceversion.yaml", "app.kubernetes.io/name", "app");
    project.run("graph --hub openshift --from 1.0.0").exits(1);
    let rescue = &project.ok("graph --rescue 1.1.0 --format json").json()["rescues"][0];
    assert_eq!((&rescue["rescued"], &rescue["manual"][0]["version"]), (&json!(["1.0.0"]), &json!("1.1.0")));
    for key in ["replaces", "skips", "skipRange"] {
        project.configure(&format!("/{key}"), rescue[key].clone());
    }
    project.ok("graph --hub openshift --from 1.0.0").says("1.0.0 -> 1.2.0 (head)");
}

#[test]
fn a_published_version_is_compared_by_content_not_by_bytes() {
    let project = crate::catalog::published("openshift");
    let crd = format!("{}/1.2.0/manifests/memcacheds.cache.example.com.yaml", crate::catalog::PACKAGE);
    project.append(&crd, "status: {storedVersions: null}\n");
    project.ok("submit --dry-run");
    project.replace(&crd, "minimum: 0", "minimum: 1");
    project.run("submit --dry-run").exits(1).says("other content in CRD `memcacheds.cache.example.com`");
}

#[test]
fn diff_reports_a_related_image_whose_tag_follows_the_version() {
    let project = Sandbox::example();
    project.configure("/images/related/memcached", json!("example.com/thermometer:{{ version }}"));
    project.ok("submit --dry-run");
    project.merge_into("openshift");
    let diff = project.ok("diff --hub openshift --set version=1.2.1").lacks("memcached-operator:");
    diff.says("changed image `example.com/thermometer`: from `example.com/thermometer:1.2.0` to");
}
