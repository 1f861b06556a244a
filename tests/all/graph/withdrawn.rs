//! A withdrawn version may still be installed on clusters, so later releases must offer it an upgrade.

use serde_json::{Value, json};

use crate::catalog::{TEMPLATE, csv_of, merge, migrated, published};
use crate::support::{CSV_TEMPLATE, Sandbox};

const WITHDRAW: &str = "withdraw 1.2.0 --waive graph/stranded-version";

fn submitted_csv(project: &Sandbox, hub: &str, version: &str) -> Value {
    project.yaml(&csv_of(hub, version).replace("example/hubs", "dist"))
}

fn range(project: &Sandbox, version: &str) -> Value {
    submitted_csv(project, "operatorhub", version)["metadata"]["annotations"]["olm.skipRange"].take()
}

#[test]
fn in_semver_mode_the_next_release_gets_a_skip_range_for_the_withdrawn_version() {
    let project = published("operatorhub");
    merge(&project, WITHDRAW);
    project.ok("submit --dry-run --set version=1.2.1");
    assert_eq!(range(&project, "1.2.1"), ">=1.2.0 <1.2.1");
    project.ok("check --set version=1.2.1").says("all 2 published versions can reach 1.2.1");
    project.ok("graph --set version=1.2.1 --from 1.2.0").says("1.2.0 -> 1.2.1 (head)");
    project.merge_into("operatorhub");
    // A rerun renders the same bundle, and the following release needs no skipRange.
    project.ok("submit --dry-run --set version=1.2.1");
    project.ok("submit --dry-run --set version=1.2.2");
    assert_eq!(range(&project, "1.2.2"), Value::Null);
    project.ok("check --set version=1.2.2").says("all 3 published versions can reach 1.2.2");
}

#[test]
fn the_skip_range_in_the_csv_template_is_kept() {
    let project = published("operatorhub");
    merge(&project, WITHDRAW);
    project.replace(CSV_TEMPLATE, "    capabilities:", "    olm.skipRange: <1.0.0\n    capabilities:");
    project.ok("submit --dry-run --set version=1.2.1");
    assert_eq!(range(&project, "1.2.1"), "<1.0.0 || >=1.2.0 <1.2.1");
}

#[test]
fn an_edge_in_the_candidate_channel_does_not_serve_the_stable_one() {
    let project = published("operatorhub");
    project.configure("/prereleaseChannels", json!(["candidate"]));
    merge(&project, WITHDRAW);
    project.ok("submit --dry-run --set version=1.3.0-rc.1");
    project.merge_into("operatorhub");
    project.ok("submit --dry-run --set version=1.3.0");
    assert_eq!(range(&project, "1.3.0"), ">=1.2.0 <1.3.0");
}

#[test]
fn in_semver_mode_skips_become_a_range() {
    let project = published("operatorhub");
    project.ok("submit --dry-run --set version=1.3.0 --set skips=[1.2.0]").lacks("config/no-effect");
    assert_eq!(range(&project, "1.3.0"), ">=1.0.0 <1.2.0");
    project.ok("graph --set version=1.3.0 --set skips=[1.2.0] --from 1.0.0").says("1.0.0 -> 1.3.0 (head)");
    project.ok("submit --dry-run --set version=1.3.0 --set replaces=1.2.0");
    assert_eq!(range(&project, "1.3.0"), Value::Null);
    project.run("check --set version=1.3.0 --set skips=[last]").exits(2).says("not a version below 1.3.0");
}

#[test]
fn the_upgrade_from_a_withdrawn_version_is_checked_and_counted() {
    let project = migrated();
    project.replace(&csv_of("openshift", "1.2.0"), "app.kubernetes.io/name", "app");
    merge(&project, WITHDRAW);
    let check = project.run("check --set version=1.2.1").exits(1).says("upgrading from 1.2.0 to 1.2.1");
    check.says("2 of 3 published versions can reach 1.2.1; 1 gets no further than 1.2.0");
    project.ok("graph --set version=1.2.1").says("withdrawn; -> 1.2.1 (skips)  FAILS: upgrade/selector-changed");
}

#[test]
fn a_semver_template_cannot_upgrade_a_withdrawn_version() {
    let project = published("openshift");
    merge(&project, "migrate --template semver --waive graph/stranded-version");
    project.run("check --set version=1.3.0 --set skips=[1.2.0]").exits(1).says("graph/edge-dropped");
    let own_skips = "check --set version=1.3.0 --set hubs.openshift.releaseConfig.skips=[1.2.0]";
    project.run(own_skips).exits(2).says("cannot express");
    merge(&project, WITHDRAW);
    let check = project.run("check --set version=1.2.1").exits(1).says("graph/withdrawn-version-stranded");
    check.says("1 gets no further than 1.2.0").says("migrate --template basic");
}

#[test]
fn changes_are_listed_since_the_newest_version_that_is_still_offered() {
    let project = migrated();
    merge(&project, WITHDRAW);
    project.ok("diff --set version=1.2.1").says("since 1.1.0");
    project.ok("submit --dry-run --set version=1.2.1");
    assert!(project.read("dist/openshift/pull-request.md").contains("Changes since 1.1.0"));
    Sandbox::example().ok("diff --hub openshift --set skips=[1.1.0]").says("since 1.0.0");
}

#[test]
fn a_release_neither_repeats_nor_restores_a_withdrawn_version() {
    let project = migrated();
    let template = project.read(TEMPLATE);
    merge(&project, WITHDRAW);
    project.run("check").exits(1).says("has withdrawn 1.2.0");
    project.write(TEMPLATE, template);
    project.run("check --set version=1.3.0").exits(1).says("this release would offer it again");
}

#[test]
fn a_skip_that_matches_nothing_is_reported() {
    let project = published("openshift");
    for skipped in ["1.2.5", "memcached.v1.2.0"] {
        project
            .run(&format!("check --strict --set version=1.3.0 --set skips=[{skipped}]"))
            .exits(1)
            .says("no hub has ever published");
    }
}
