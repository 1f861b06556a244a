//! `check` rejects a wrong bundle, and reports how a release changes its channels.

use serde_json::json;

use super::{CSV, adopted, set_variables};
use crate::support::Sandbox;

#[test]
fn a_placeholder_that_is_left_in_is_an_error() {
    for value in ["${A}", "{{ values.typo }}", "{{ .Values.tag }}", "REPLACE_ME"] {
        let project = adopted();
        set_variables(&project, &format!("{{name: A, value: \"{value}\"}}"));
        project.run("release --dry-run").exits(1).says("error[install/leftover-placeholder]").says("deploy/all.yaml");
    }
    let project = adopted();
    set_variables(&project, "{name: FORMAT, value: \"{{ .Name }}\"}");
    project.ok("check");
}

#[test]
fn an_image_that_is_not_the_operators_names_the_setting_that_fixes_it() {
    let project = adopted();
    project.replace("deploy/all.yaml", "example.com/acme/gear-operator:v0.4.0", "mirror.example.com/gears:latest");
    project.run("check").exits(1).says("install/operator-image-not-run").says("images.operator.placeholder");
    project.ok("check --set images.operator.placeholder=mirror.example.com/gears");
}

#[test]
fn an_account_that_is_bound_in_the_builds_namespace_must_move_into_the_csv() {
    let project = adopted();
    let subjects = "name: gears}\nsubjects: [";
    project.replace(
        "deploy/all.yaml",
        subjects,
        &format!("{subjects}{{kind: ServiceAccount, name: oiler, namespace: gear-system}}, "),
    );
    project.run("check").exits(1).says("install/build-namespace").says("`serviceAccounts`");
    project.configure("/serviceAccounts", json!(["oiler"]));
    project.ok("check");
    project.ok("render");
    assert_eq!(project.yaml(CSV)["spec"]["install"]["spec"]["clusterPermissions"][1]["serviceAccountName"], "oiler");
}

#[test]
fn a_digit_does_not_make_any_channel_a_successor() {
    let project = Sandbox::example();
    for version in ["1.0.0", "1.1.0"] {
        project.replace(
            &format!("example/hubs/openshift/operators/memcached-operator/{version}/metadata/annotations.yaml"),
            "stable",
            "v1",
        );
    }
    project
        .ok("check --hub openshift")
        .says("graph/channel-left")
        .says("moves from `v1`")
        .says("2 are not in its channels");
    project.ok("check --hub openshift --set channels=[v2]").lacks("graph/channel-left");
}

#[test]
fn a_catalog_follows_the_channels_that_the_config_names() {
    let project = Sandbox::example();
    let package = "example/hubs/openshift/operators/memcached-operator";
    let mapping = json!([{"template_name": "basic.yaml", "type": "olm.template.basic", "catalog_names": ["v4.18"]}]);
    project.write(
        format!("{package}/ci.yaml"),
        yaml_serde::to_string(&json!({"fbc": {"enabled": true, "catalog_mapping": mapping}})).unwrap(),
    );
    let channel = |name| json!({"schema": "olm.channel", "package": "memcached-operator", "name": name, "entries": [{"name": "memcached-operator.v1.1.0"}]});
    let head = json!({"schema": "olm.package", "name": "memcached-operator", "defaultChannel": "stable"});
    let bundle =
        json!({"schema": "olm.bundle", "image": "quay.io/community-operator-pipeline-prod/memcached-operator:1.1.0"});
    let template =
        json!({"schema": "olm.template.basic", "entries": [head, channel("stable"), channel("stable-1.1"), bundle]});
    project.write(format!("{package}/catalog-templates/basic.yaml"), yaml_serde::to_string(&template).unwrap());
    project.configure("/channels", json!(["stable", "stable-{{ major }}.{{ minor }}"]));
    project.ok("release --dry-run --hub openshift").lacks("graph/channel-left");
    let config = project.yaml("dist/openshift/operators/memcached-operator/1.2.0/release-config.yaml");
    assert_eq!(config["catalog_templates"][0]["channels"], json!(["stable", "stable-1.2"]));
    project.ok("check --hub openshift --set channels=[stable]").says("is not in `stable-1.1`");
    project.ok("check --hub openshift --set hubs.openshift.catalog.versions=[v4.19]").says("gets no catalog for v4.19");
}

#[test]
fn a_catalog_setting_for_an_existing_package_has_no_effect() {
    Sandbox::example().ok("check --set hubs.openshift.catalog.template=basic").says("applies only to a new package");
}
