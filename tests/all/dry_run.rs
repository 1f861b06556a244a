use serde_json::{Value, json};

use crate::support::{Sandbox, files};

const PACKAGE: &str = "operators/memcached-operator";

fn csv(project: &Sandbox, hub: &str) -> Value {
    project.yaml(&format!("dist/{hub}/{PACKAGE}/1.2.0/manifests/memcached-operator.clusterserviceversion.yaml"))
}

#[test]
fn two_folders_give_the_same_bytes_and_nothing_else_changes() {
    let dist = || {
        let project = Sandbox::example();
        let before = files(&project.path(""));
        let run = project.ok("release --dry-run --format json");
        assert_eq!(
            json!(run.column("steps", "outcome")),
            json!(["done", "done", "skipped", "skipped", "skipped", "skipped"])
        );
        let dist = files(&project.path("dist"));
        project.ok("release --dry-run").says("+  replaces: memcached-operator.v1.1.0");
        assert_eq!(files(&project.path("dist")), dist);
        project.remove("dist");
        assert_eq!(files(&project.path("")), before);
        dist
    };
    assert_eq!(dist(), dist());
}

#[test]
fn each_hub_gets_the_edges_of_its_own_mode() {
    let project = Sandbox::example();
    project.configure("/skips", json!(["1.0.5"]));
    project.ok("submit --dry-run");
    assert_eq!(csv(&project, "openshift")["spec"]["replaces"], "memcached-operator.v1.1.0");
    assert_eq!(csv(&project, "openshift")["spec"]["skips"], json!(["memcached-operator.v1.0.5"]));
    assert_eq!(
        (&csv(&project, "operatorhub")["spec"]["replaces"], &csv(&project, "operatorhub")["spec"]["skips"]),
        (&Value::Null, &Value::Null)
    );
    assert!(!project.path(format!("dist/openshift/{PACKAGE}/ci.yaml")).exists());
}

#[test]
fn a_silent_ci_file_means_each_hubs_own_default() {
    let project = Sandbox::example();
    ["openshift", "operatorhub"]
        .iter()
        .for_each(|hub| project.write(format!("example/hubs/{hub}/{PACKAGE}/ci.yaml"), "---\nreviewers: [someone]\n"));
    project.ok("submit --dry-run").says("operatorhub (semver-mode) and openshift (replaces memcached-operator.v1.1.0)");
}

#[test]
fn a_first_submission_brings_a_ci_file() {
    let project = Sandbox::example();
    project.remove(&format!("example/hubs/openshift/{PACKAGE}"));
    project.ok("submit --dry-run --set hubs.openshift.reviewers=[someone]").says("1.2.0 is the first release");
    assert_eq!(
        project.yaml(&format!("dist/openshift/{PACKAGE}/ci.yaml")),
        json!({"updateGraph": "replaces-mode", "reviewers": ["someone"]})
    );
}

#[test]
fn a_hub_can_differ_in_everything() {
    let project = Sandbox::example();
    project.write("templates/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: map}}");
    project.write("private/operators/.keep", "");
    let patch = json!({"kind": "ClusterServiceVersion", "merge": {"spec": {"maturity": "stable"}}});
    project.configure("/hubs/private", json!({"repo": "private", "package": "cache", "channels": ["fast"], "annotations": {"tier": "gold"}, "exclude": ["ConfigMap"], "patches": [patch], "images": {"operator": {"tag": "{{ version }}-ubi"}}}));
    project.ok("submit --dry-run");
    let folder = "dist/private/operators/cache/1.2.0";
    let own = project.yaml(&format!("{folder}/manifests/cache.clusterserviceversion.yaml"));
    assert_eq!((&own["metadata"]["name"], &own["spec"]["maturity"]), (&json!("cache.v1.2.0"), &json!("stable")));
    assert_eq!(own["metadata"]["annotations"]["containerImage"], "localhost:5000/example/memcached-operator:1.2.0-ubi");
    let annotations = &project.yaml(&format!("{folder}/metadata/annotations.yaml"))["annotations"];
    assert_eq!(
        (&annotations["tier"], &annotations["operators.operatorframework.io.bundle.channels.v1"]),
        (&json!("gold"), &json!("fast"))
    );
    assert_eq!(files(&project.path(folder)).len() + 1, files(&project.path(format!("dist/openshift/{PACKAGE}"))).len());
}

#[test]
fn a_bump_waits_until_every_hub_has_the_version() {
    let project = Sandbox::example();
    assert_eq!(
        project.ok("release --dry-run --bump minor --format json").says("Keeping 1.2.0").json()["version"],
        "1.2.0"
    );
    ["openshift", "operatorhub"].iter().for_each(|hub| {
        project.copy(&project.path(format!("dist/{hub}/operators")), &format!("example/hubs/{hub}/operators"))
    });
    assert_eq!(
        json!(project.ok("release --dry-run --format json").column("pullRequests", "state")),
        json!(["merged", "merged"])
    );
    assert_eq!(project.ok("release --dry-run --bump minor --format json").json()["version"], "1.3.0");
    assert_eq!(project.yaml("olmship.yaml")["version"], "1.2.0");
}

#[test]
fn a_hub_in_git_gives_up_only_this_package() {
    let project = Sandbox::example();
    project.copy(&project.path("example/hubs/openshift"), "../hub");
    project.write("../hub/operators/other/1.0.0/big.yaml", "someone else's");
    for arguments in ["init", "add --all", "commit --message start", "config uploadpack.allowFilter true"] {
        project.git(&format!("-C ../hub {arguments}"));
    }
    project.configure("/hubs/openshift/repo", json!(format!("file://{}", project.path("../hub").display())));
    project.ok("submit --dry-run");
    assert_eq!(csv(&project, "openshift")["spec"]["replaces"], "memcached-operator.v1.1.0");
    let cache = std::fs::read_dir(project.path("../home/.cache/olmship/hubs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|path| path.is_dir())
        .unwrap();
    let cached = project.git(&format!("--git-dir {} cat-file --batch-all-objects --batch-check", cache.display()));
    let is_cached = |file: &str| cached.contains(&project.git(&format!("-C ../hub rev-parse HEAD:{file}")));
    assert!(is_cached(&format!("{PACKAGE}/ci.yaml")) && !is_cached("operators/other/1.0.0/big.yaml"));
}

#[test]
fn the_wrong_folder_does_not_pass_for_an_empty_hub() {
    let project = Sandbox::example();
    project.run("check --set hubs.openshift.repo=example/hubs/openshift/operators").exits(2).says("holds `operators/`");
    project.run("check .").exits(2).says("is a project");
}

#[test]
fn a_hub_that_cannot_be_read_stops_a_bump() {
    let project = Sandbox::example();
    project.configure("/version", json!("1.0.0"));
    project.configure("/hubs/openshift/repo", json!(format!("file://{}", project.path("../absent").display())));
    assert_eq!(project.run("release --dry-run --bump minor --format json").exits(3).json()["version"], "1.0.0");
}

#[test]
fn another_tools_folder_in_dist_is_left_alone() {
    let project = Sandbox::example();
    project.write("dist/images/oci-layout", "theirs");
    project.run("push --dry-run").exits(2).says("was not written by olmship");
    assert_eq!(project.read("dist/images/oci-layout"), "theirs");
}
