use serde_json::json;

use super::{HUB, PACKAGE, TEMPLATE, catalog_file, chain, channels, csv_of, merge, migrated, objects, published};
use crate::support::Sandbox;

#[test]
fn migrating_keeps_the_graph_in_each_catalog() {
    let project = migrated();
    for openshift in ["v4.16", "v4.22"] {
        assert_eq!(channels(&project, openshift), json!({"stable": chain()}));
    }
    assert!(!project.path(catalog_file("v4.15")).exists());
    let ci = project.yaml(&format!("{PACKAGE}/ci.yaml"));
    assert_eq!((&ci["fbc"]["enabled"], ci.get("updateGraph")), (&json!(true), None));
    project.ok("catalog migrate").says("already done");
    project.ok(&format!("check {PACKAGE} --hub openshift"));
}

#[test]
fn a_semver_template_that_renames_the_channel_is_refused() {
    let run = published("openshift").run("catalog migrate --template semver --dry-run");
    run.exits(1).says("strands the users of 1.0.0, 1.1.0").says("the channel goes");
}

#[test]
fn withdrawing_leads_users_on_and_keeps_comments() {
    let project = migrated();
    project.replace(TEMPLATE, "- schema: olm.package", "# Ours.\n- schema: olm.package");
    merge(&project, "withdraw 1.1.0");
    let stable = json!([{"name": "1.0.0"}, {"name": "1.2.0", "replaces": "1.0.0", "skips": ["1.1.0"]}]);
    assert_eq!(channels(&project, "v4.20"), json!({"stable": stable}));
    assert!(!project.read(&catalog_file("v4.20")).contains("memcached-operator:1.1.0"));
    assert!(project.read(TEMPLATE).contains("# Ours."));
    assert!(
        project.read("dist/openshift/pull-request.md").starts_with("# Catalog update [memcached-operator] [v4.16,")
    );
    project.ok("catalog withdraw 1.1.0").says("already done");
    assert!(!project.path("dist/openshift/pull-request.md").exists());
    project.run("catalog withdraw 1.1.7").exits(2).says("it has never held 1.1.7");
}

#[test]
fn withdrawing_the_head_needs_a_waiver_and_the_next_release_skips_it() {
    let project = migrated();
    project.run("catalog withdraw 1.2.0").exits(1).says("strands the users of 1.2.0");
    assert!(!project.path("dist/openshift/catalogs").exists());
    merge(&project, "withdraw 1.2.0 --waive graph/stranded-version");
    assert!(project.read("dist/openshift/pull-request.md").contains("Accepted findings"));
    project.ok("status").says("it was withdrawn");
    project.ok("submit --dry-run --set version=1.2.1");
    let config = project.yaml("dist/openshift/operators/memcached-operator/1.2.1/release-config.yaml");
    let item = &config["catalog_templates"][0];
    assert_eq!(item["replaces"], "memcached-operator.v1.1.0");
    assert_eq!(item["skips"], json!(["memcached-operator.v1.2.0"]));
}

#[test]
fn a_withdrawn_version_can_be_added_again() {
    let project = migrated();
    merge(&project, "withdraw 1.1.0");
    merge(&project, "add 1.1.0");
    assert_eq!(channels(&project, "v4.16"), json!({"stable": chain()}));
    project.ok("catalog add 1.1.0").says("already done");
    project.run("catalog add 3.0.0").exits(2).says("it has not merged 3.0.0");
}

#[test]
fn a_version_joins_one_more_channel() {
    let project = migrated();
    merge(&project, "add 1.2.0 --channel fast");
    let fast = json!([{"name": "1.2.0", "replaces": "1.1.0"}]);
    assert_eq!(channels(&project, "v4.19"), json!({"fast": fast, "stable": chain()}));
}

#[test]
fn repair_leads_around_an_upgrade_that_stalls() {
    let project = published("openshift");
    project.replace(&csv_of("openshift", "1.1.0"), "app.kubernetes.io/name", "app");
    project.run("catalog repair").exits(1).says("olmship catalog migrate");
    merge(&project, "migrate");
    let steps = merge(&project, "repair").json()["hubs"][0]["steps"].to_string();
    assert!(steps.contains("kubectl -n NAMESPACE delete"), "{steps}");
    assert_eq!(
        channels(&project, "v4.20")["stable"][2],
        json!({"name": "1.2.0", "replaces": "1.1.0", "skipRange": ">=1.0.0 <1.1.0"})
    );
    project.ok("catalog repair").says("already done");
    project.run("catalog repair 1.2.0").exits(1).says("since it is the head");
}

#[test]
fn a_new_openshift_version_gets_its_neighbours_catalog() {
    let project = migrated();
    merge(&project, "add-openshift v4.23").says("the hub must have opened v4.23");
    assert_eq!(project.read(&catalog_file("v4.23")), project.read(&catalog_file("v4.22")));
    assert!(project.read(&format!("{PACKAGE}/ci.yaml")).contains("v4.23"));
    project.ok("catalog add-openshift v4.23").says("already done");
    project.run("catalog add-openshift v4.1").exits(2).says("takes no older one");
}

#[test]
fn a_catalog_that_was_copied_by_hand_joins_its_neighbours_template() {
    let project = migrated();
    project.write(catalog_file("v4.23"), project.read(&catalog_file("v4.22")));
    merge(&project, "add-openshift v4.23").says("v4.23 had a catalog but no template");
    let ci = project.yaml(&format!("{PACKAGE}/ci.yaml"));
    assert_eq!(ci["fbc"]["catalog_mapping"][0]["catalog_names"].as_array().unwrap().last().unwrap(), "v4.23");
    project.ok("catalog add-openshift v4.23").says("already done");
}

#[test]
fn catalogs_up_to_4_16_hold_the_manifests_and_later_ones_metadata() {
    let project = migrated();
    let last_property = |openshift| {
        let bundle = objects(&project, openshift).pop().unwrap();
        bundle["properties"].as_array().unwrap().last().unwrap()["type"].clone()
    };
    assert_eq!([last_property("v4.16"), last_property("v4.17")], ["olm.bundle.object", "olm.csv.metadata"]);
}

#[test]
fn operatorhub_drops_the_folder_and_relinks_what_followed() {
    let project = published("operatorhub");
    project.run("catalog migrate").exits(2).says("has no file-based catalogs");
    merge(&project, "withdraw 1.0.0");
    assert!(!project.path(csv_of("operatorhub", "1.0.0")).exists());
    let csv = project.yaml(&csv_of("operatorhub", "1.2.0"));
    assert_eq!(csv["metadata"]["annotations"]["olm.skipRange"], ">=1.0.0 <1.2.0");
}

#[test]
fn the_openshift_hub_withdraws_nothing_before_a_migration() {
    Sandbox::example().run("catalog withdraw 1.0.0 --hub openshift").exits(1).says("olmship catalog migrate");
}

#[test]
fn removing_a_package_takes_its_folder_and_catalogs() {
    let project = migrated();
    project.run("catalog withdraw --all").exits(1).says("strands");
    merge(&project, "withdraw --all --waive graph/stranded-version");
    assert!(crate::support::files(&project.path(HUB)).is_empty());
}

#[test]
fn a_bundle_is_tagged_like_its_folder() {
    let project = published("openshift");
    std::fs::rename(project.path(format!("{PACKAGE}/1.0.0")), project.path(format!("{PACKAGE}/v1.0.0"))).unwrap();
    merge(&project, "migrate");
    assert!(project.read(TEMPLATE).contains("/memcached-operator:v1.0.0\n"));
    project.ok(&format!("catalog render {PACKAGE} --check"));
}

#[test]
fn an_own_hub_publishes_bundles_where_its_config_says() {
    let project = published("openshift");
    project.configure("/hubs/openshift/bundleRepository", json!("registry.acme.test/bundles/memcached"));
    merge(&project, "migrate");
    project.ok("check --set version=1.3.0");
    project.run("check --set version=1.3.0 --set hubs.openshift.bundleRepository=null").exits(1).says("own registry");
}
