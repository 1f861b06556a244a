//! A file in a hub that cannot be read is an error. It never counts as absent, in a folder or in git.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::catalog::{PACKAGE, TEMPLATE, catalog_file, csv_of, migrated, published};
use crate::support::Sandbox;

const RULE: &str = "graph/unreadable-hub-file";
const CRD: &str = "manifests/memcacheds.cache.example.com.yaml";
const CSV: &str = "manifests/memcached-operator.clusterserviceversion.yaml";
const IN_GIT: &str = "../hub/operators/memcached-operator";

/// A function that damages the package in the given folder.
type Damage = fn(&Sandbox, &str);

/// Returns two copies of the example with a damaged OpenShift hub: one hub is a folder, the other a git repository.
fn damaged(damage: impl Fn(&Sandbox, &str)) -> [Sandbox; 2] {
    let in_folder = Sandbox::example();
    damage(&in_folder, PACKAGE);
    let in_git = Sandbox::example();
    in_git.host_in_git("openshift");
    damage(&in_git, IN_GIT);
    in_git.commit_hub();
    [in_folder, in_git]
}

fn link(project: &Sandbox, name: &str, target: &str) {
    project.remove(name);
    symlink(target, project.path(name)).unwrap();
}

fn severities(project: &Sandbox, arguments: &str, rule: &str) -> Vec<Value> {
    let findings = project.run(&format!("{arguments} --format json")).findings();
    findings.iter().filter(|finding| finding["rule"] == rule).map(|finding| finding["severity"].clone()).collect()
}

#[test]
fn an_unreadable_head_stops_the_release_the_diff_and_the_graph() {
    let damages: [Damage; 7] = [
        |project, package| project.append(&format!("{package}/1.1.0/{CSV}"), "  bad: [\n"),
        |project, package| project.replace(&format!("{package}/1.1.0/{CSV}"), "version: 1.1.0", "version: one"),
        |project, package| project.append(&format!("{package}/1.1.0/metadata/annotations.yaml"), "  bad: [\n"),
        |project, package| project.append(&format!("{package}/1.1.0/{CRD}"), "  bad: [\n"),
        |project, package| project.write(format!("{package}/1.1.0/{CRD}"), ""),
        |project, package| link(project, &format!("{package}/1.1.0/{CRD}"), &format!("../../1.0.0/{CRD}")),
        |project, package| link(project, &format!("{package}/1.1.0/manifests"), "../1.0.0/manifests"),
    ];
    for project in damages.into_iter().flat_map(damaged) {
        project.run("-q submit --dry-run --hub openshift").exits(1).says(RULE).says("1.1.0 cannot be read");
        project.run("diff --hub openshift").exits(2).says("1.1.0 cannot be read").lacks("Changes since");
        project.run("graph --hub openshift").exits(1).says(RULE);
        project.run("graph --hub openshift --from 1.0.0").exits(1).lacks("(head)");
    }
}

#[test]
fn a_link_within_a_bundle_is_read() {
    let move_crd: Damage = |project, package| {
        let crd = format!("{package}/1.1.0/{CRD}");
        project.write(format!("{package}/1.1.0/crd.txt"), project.read(&crd));
        link(project, &crd, "../crd.txt");
    };
    for project in damaged(move_crd) {
        project.ok("check --hub openshift --strict");
    }
}

#[test]
fn a_submodule_is_not_an_absent_version() {
    let project = Sandbox::example();
    project.host_in_git("openshift");
    let commit = project.git("-C ../hub rev-parse HEAD");
    project
        .git(&format!("-C ../hub update-index --add --cacheinfo 160000,{commit},operators/memcached-operator/1.1.5"));
    project.git("-C ../hub commit --message submodule");
    project.run("check --hub openshift").exits(1).says("1.1.5 is a submodule");
}

#[test]
fn an_unreadable_version_that_the_release_does_not_depend_on_only_warns() {
    let project = published("openshift");
    project.append(&csv_of("openshift", "1.1.0"), "  bad: [\n");
    assert_eq!(severities(&project, "check --set version=1.3.0", RULE), ["warning"]);
    project
        .ok("check --set version=1.3.0")
        .says("1 of 3 published versions can reach 1.3.0; 2 are unknown (1.0.0 and 1.1.0)");
    project.ok("diff --set version=1.3.0").says("since 1.2.0");
    // With a skipRange the unreadable version upgrades directly to the release, so the finding becomes an error.
    assert_eq!(severities(&project, "check --set version=1.3.0 --set skipRange=<1.3.0", RULE), ["error"]);
}

#[test]
fn a_waiver_lets_a_release_follow_an_unreadable_head() {
    let project = Sandbox::example();
    project.append(&csv_of("openshift", "1.1.0"), "  bad: [\n");
    project.configure("/check/waive", json!([{"rule": RULE, "matching": "1.1.0", "reason": "the hub reads it"}]));
    project.ok("submit --dry-run --hub openshift --set replaces=1.1.0");
    assert!(!project.read("dist/openshift/pull-request.md").contains("Changes since"));
    project.run("submit --dry-run --hub openshift --set version=1.1.0").exits(2).says("has this version already");
}

#[test]
fn diff_refuses_a_bundle_with_an_unreadable_file() {
    let project = Sandbox::example();
    project.append(&format!("bundle/{CRD}"), "  bad: [\n");
    project.run(&format!("diff {PACKAGE}/1.1.0 bundle")).exits(2).says(CRD).lacks("removed");
    project.run(&format!("diff {PACKAGE}/1.0.0 {PACKAGE}/1.1.0 --set version=2.0.0")).exits(2).says("--set");
}

#[test]
fn a_version_folder_with_an_unknown_layout_is_reported() {
    let nest: Damage = |project, package| {
        project.copy(&project.path(format!("{package}/1.1.0")), "../nested");
        project.remove(&format!("{package}/1.1.0"));
        project.copy(&project.path("../nested"), &format!("{package}/1.1.0/bundle"));
    };
    for project in damaged(nest) {
        // The OpenShift hub ignores such a folder, so it is only a warning there. Another hub might publish it.
        assert_eq!(severities(&project, "check --hub openshift", "graph/unread-version-folder"), ["warning"]);
        project.ok("-q graph --hub openshift").says("the hub ignores 1.1.0");
        let other = "check --hub openshift --set hubs.openshift.rules=operatorhub";
        assert_eq!(severities(&project, other, "graph/unread-version-folder"), ["error"]);
    }
}

#[test]
fn an_invalid_ci_file_does_not_fall_back_to_the_default_mode() {
    for text in ["updateGraph: semver_mode\n", "- updateGraph: semver-mode\n", "fbc: {enabled: 'true'}\n", "a: [\n"] {
        for project in damaged(|project, package| project.write(format!("{package}/ci.yaml"), text)) {
            project.run("graph --hub openshift").exits(2).says("ci.yaml");
        }
    }
    let project = Sandbox::example();
    project.write(format!("{PACKAGE}/ci.yaml"), "updateGraph: replace-mode\n");
    project.run(&format!("check {PACKAGE}")).exits(1).says(RULE);
    project.run(&format!("graph {PACKAGE}")).exits(1).says(RULE);
    project.ok("check --hub openshift --set hubs.openshift.updateGraph=replaces-mode");
    project.write("ci.yaml", "updateGraph: semver-mode\n");
    link(&project, &format!("{PACKAGE}/ci.yaml"), "../../../../../ci.yaml");
    project.run("check --hub openshift").exits(2).says("is a symbolic link");
}

#[test]
fn the_wrong_branch_or_folder_is_not_a_first_release() {
    let project = Sandbox::example();
    project.host_in_git("openshift");
    project.run("check --hub openshift --set hubs.openshift.branch=mian").exits(2).says("did you mean `main`?");
    for hub in ["openshift", "operatorhub"] {
        let check = format!("check --hub {hub} --set hubs.{hub}.folder");
        project.run(&format!("{check}=memcached")).exits(2).says("in operators/memcached-operator, not in");
        project.run(&format!("{check}=memcached-operator --set package=other")).exits(2).says("not `other`");
    }
    project.git("-C ../hub mv operators packages");
    project.git("-C ../hub commit --message rename");
    project.run("check --hub openshift").exits(2).says("has no folder operators/");
    symlink("packages", project.path("../hub/operators")).unwrap();
    project.commit_hub();
    project.run("check --hub openshift").exits(2).says("has no folder operators/");
}

#[test]
fn a_package_is_found_in_a_folder_with_a_shorter_name() {
    let rename: Damage = |project, package| {
        std::fs::rename(project.path(package), project.path(package).with_file_name("memcached")).unwrap();
    };
    for project in damaged(rename) {
        project.ok("graph --hub openshift --from 1.0.0").says("1.0.0 -> 1.1.0 -> 1.2.0 (head)");
    }
}

#[test]
fn a_template_that_opm_refuses_fails_the_check() {
    let project = migrated();
    let entry = "  - name: memcached-operator.v1.0.0\n";
    project.replace(TEMPLATE, entry, &entry.repeat(2));
    for check in [format!("check {PACKAGE}"), "check --set version=1.3.0".to_owned()] {
        assert_eq!(severities(&project, &check, "graph/refused-template"), ["error"], "{check}");
    }
}

#[test]
fn a_git_lfs_pointer_is_not_mistaken_for_an_empty_catalog() {
    let project = migrated();
    project.write(catalog_file("v4.16"), "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n");
    project.run(&format!("graph {PACKAGE}")).exits(1).says("not an object of a catalog");
}

#[test]
fn an_oversized_file_in_an_old_version_only_warns() {
    let project = Sandbox::example();
    project.host_in_git("openshift");
    project.write(format!("{IN_GIT}/1.0.0/manifests/large.yaml"), vec![b'#'; (64 << 20) + 1]);
    project.commit_hub();
    project.ok("check --hub openshift").says("1.0.0 cannot be read").says("larger than the limit");
}

#[test]
fn every_version_behind_an_unreadable_head_is_unknown() {
    let project = published("openshift");
    project.append(&csv_of("openshift", "1.2.0"), "  bad: [\n");
    project.configure("/check/waive", json!([{"rule": RULE, "reason": "the hub reads it"}]));
    project.ok("check --set version=1.3.0 --set replaces=1.2.0").says("3 are unknown (1.0.0, 1.1.0 and 1.2.0)");
}

#[test]
fn symlinked_catalogs_and_a_missing_template_are_errors() {
    let project = migrated();
    project.remove(TEMPLATE);
    project.run("check --set version=1.3.0").exits(1).says("basic.yaml is missing");
    project.host_in_git("openshift");
    project.git("-C ../hub mv catalogs real");
    symlink("real", project.path("../hub/catalogs")).unwrap();
    project.commit_hub();
    project.run("check --set version=1.3.0").exits(2).says("catalogs is a symbolic link");
}

#[test]
fn checking_for_two_hubs_still_reports_each_file() {
    let project = Sandbox::example();
    for version in ["1.0.0", "1.1.0"] {
        project.replace(&csv_of("openshift", version), "Seamless Upgrades", "Superb");
    }
    let check = format!("check {PACKAGE} --hub openshift --hub operatorhub");
    assert_eq!(severities(&project, &check, "bundle/unknown-capability").len(), 2);
}
