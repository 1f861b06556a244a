//! Which catalogs, channels and edges a release gets.
//! Each test is a kind of release that the OpenShift hub's maintainers have merged.

use serde_json::{Value, json};

use super::{PACKAGE, TEMPLATE, merge, migrated};
use crate::support::Sandbox;

const DIST: &str = "dist/openshift/operators/memcached-operator";

fn release_config_entries(project: &Sandbox, version: &str) -> Value {
    project.yaml(&format!("{DIST}/{version}/release-config.yaml"))["catalog_templates"].clone()
}

fn spec(project: &Sandbox) -> Value {
    project.yaml(&format!("{DIST}/1.2.0/manifests/memcached-operator.clusterserviceversion.yaml"))["spec"].clone()
}

#[test]
fn a_predecessor_that_the_targeted_catalogs_lack_is_skipped() {
    let project = Sandbox::example();
    project.replace(&format!("{PACKAGE}/1.1.0/metadata/annotations.yaml"), "v4.16", "v4.16-v4.18");
    project.ok("submit --dry-run --hub openshift --set hubs.openshift.openshiftVersions=v4.20");
    assert_eq!(
        (spec(&project).get("replaces"), &spec(&project)["skips"]),
        (Some(&json!("memcached-operator.v1.0.0")), &json!(["memcached-operator.v1.1.0"]))
    );
}

#[test]
fn replaces_none_leaves_replaces_out_of_the_csv() {
    let project = Sandbox::example();
    project.configure("/hubs/openshift/replaces", json!("none"));
    project.configure("/hubs/openshift/channels", json!(["v2"]));
    project.ok("submit --dry-run --hub openshift");
    assert_eq!(spec(&project).get("replaces"), None);
}

#[test]
fn a_backport_is_inserted_into_the_replaces_chain() {
    let project = migrated();
    project.ok("submit --dry-run --set version=1.1.1");
    assert_eq!(release_config_entries(&project, "1.1.1")[0]["replaces"], "memcached-operator.v1.1.0");
    assert!(
        project.read(&format!("{DIST}/catalog-templates/basic.yaml")).contains("replaces: memcached-operator.v1.1.1")
    );
}

/// Returns a project whose v4.16 catalog has a separate template, `old.yaml`, which lacks 1.2.0.
fn with_an_older_template() -> Sandbox {
    let project = migrated();
    let whole = project.read(TEMPLATE);
    merge(&project, "withdraw 1.2.0 --waive graph/stranded-version");
    project.write(format!("{PACKAGE}/catalog-templates/old.yaml"), project.read(TEMPLATE));
    project.write(TEMPLATE, whole);
    let mapping =
        |name, catalogs| json!({"template_name": name, "type": "olm.template.basic", "catalog_names": catalogs});
    let later: Vec<_> = (17..=22).map(|minor| format!("v4.{minor}")).collect();
    let mappings = [mapping("old.yaml", json!(["v4.16"])), mapping("basic.yaml", json!(later))];
    project.write(
        format!("{PACKAGE}/ci.yaml"),
        json!({"fbc": {"enabled": true, "catalog_mapping": mappings}}).to_string(),
    );
    project.ok(&format!("catalog render {PACKAGE}"));
    project
}

#[test]
fn a_release_stays_out_of_a_template_that_the_last_release_stayed_out_of() {
    let project = with_an_older_template();
    project.ok("submit --dry-run --set version=1.3.0").says("stays out of old.yaml, as 1.2.0 did");
    assert_eq!(release_config_entries(&project, "1.3.0").as_array().unwrap().len(), 1);
    project.configure("/hubs/openshift/releaseConfig", json!({"templates": ["old.yaml", "basic.yaml"]}));
    project.ok("submit --dry-run --set version=1.3.0");
    assert_eq!(release_config_entries(&project, "1.3.0")[0]["replaces"], "memcached-operator.v1.1.0");
}

#[test]
fn alpha_is_the_least_stable_tier_of_a_semver_template() {
    let project = super::published("openshift");
    merge(&project, "migrate --template semver --waive graph/stranded-version");
    project.configure("/hubs/openshift/channels", json!(["alpha"]));
    project.ok("submit --dry-run --set version=1.3.0");
    assert_eq!(
        release_config_entries(&project, "1.3.0"),
        json!([{"template_name": "semver.yaml", "channels": ["Candidate"]}])
    );
}

#[test]
fn the_skip_range_of_an_adopted_release_config_follows_the_version() {
    let hub = migrated();
    let item = json!({"template_name": "basic.yaml", "channels": ["stable"], "skipRange": ">=1.0.0 <1.2.0"});
    hub.write(format!("{PACKAGE}/1.2.0/release-config.yaml"), json!({"catalog_templates": [item]}).to_string());
    let project = Sandbox::empty();
    project.copy(&hub.path("example/hubs"), "example/hubs");
    let hubs = "--set hubs.openshift.repo=example/hubs/openshift --set hubs.operatorhub.repo=example/hubs/operatorhub";
    project.ok(&format!("init --from {PACKAGE}/1.2.0 {hubs}"));
    project.ok(&format!("submit --dry-run --hub openshift --set version=1.3.0 {hubs}"));
    assert_eq!(release_config_entries(&project, "1.3.0")[0]["skipRange"], ">=1.0.0 <1.3.0");
}

#[test]
fn a_channel_that_is_new_in_the_config_is_created() {
    let project = migrated();
    project.ok("submit --dry-run --set version=1.3.0 --set channels=[beta]");
    assert_eq!(release_config_entries(&project, "1.3.0")[0]["channels"], json!(["beta"]));
    // If the published bundle already named `beta` and no catalog has it, it is a leftover from scaffolding.
    project.replace(&format!("{PACKAGE}/1.2.0/metadata/annotations.yaml"), "stable", "beta");
    project.ok("submit --dry-run --set version=1.3.0 --set channels=[beta]");
    assert_eq!(release_config_entries(&project, "1.3.0")[0]["channels"], json!(["stable"]));
}

#[test]
fn a_release_for_a_new_openshift_version_gets_edges_that_pass() {
    // The range of OpenShift versions comes either from the config or from a template.
    for in_template in [false, true] {
        let project = Sandbox::example();
        for version in ["1.0.0", "1.1.0"] {
            project.replace(&format!("{PACKAGE}/{version}/metadata/annotations.yaml"), "v4.16", "v4.16-v4.18");
        }
        if in_template {
            project.configure("/hubs/openshift/openshiftVersions", Value::Null);
            project
                .write("templates/metadata/annotations.yaml", "annotations: {com.redhat.openshift.versions: v4.17}\n");
        }
        project.ok("submit --dry-run --hub openshift").says("2 published versions can reach");
        assert_eq!(spec(&project).get("replaces"), None);
        assert_eq!(spec(&project)["skips"], json!(["memcached-operator.v1.0.0", "memcached-operator.v1.1.0"]));
        project.ok("submit --dry-run --hub openshift --set skipRange=<1.2.0");
        assert_eq!(spec(&project)["skips"], json!(["memcached-operator.v1.1.0"]));
        project.merge_into("openshift");
        project.ok("submit --dry-run --hub openshift --set skipRange=<1.2.0");
    }
}

#[test]
fn check_fails_until_the_hub_has_added_the_last_release_to_its_catalogs() {
    let project = migrated();
    project.ok("submit --dry-run --set version=1.3.0");
    project.merge_into("openshift");
    project.run("check --set version=1.4.0").exits(1).says("has not put it into its catalogs yet").lacks("graph/");
}

#[test]
fn a_release_is_not_offered_on_an_openshift_version_that_it_excludes() {
    let project = migrated();
    let check = project.run("check --set version=1.3.0 --set hubs.openshift.openshiftVersions=v4.18").exits(1);
    check.says("install/unsupported-openshift").says("OpenShift v4.16-v4.17");
}
