//! The verdict names the users who do not get the release, and its numbers add up.

use serde_json::json;

use crate::catalog::{PACKAGE, migrated};
use crate::support::Sandbox;

fn annotate(project: &Sandbox, version: &str, old: &str, new: &str) {
    project.replace(&format!("{PACKAGE}/{version}/metadata/annotations.yaml"), old, new);
}

#[test]
fn a_range_that_ends_earlier_leaves_newer_clusters_behind() {
    let project = Sandbox::example();
    project.configure("/hubs/openshift/openshiftVersions", json!("v4.16-v4.20"));
    let line = "2 of 2 published versions can reach 1.2.0 on OpenShift v4.16-v4.20; \
 users of 1.0.0 and 1.1.0 stay behind on OpenShift v4.21-v4.22";
    project.ok("submit --dry-run --hub openshift").says(line).says("graph/newer-openshift-left").lacks("all 2");
    let findings = project.ok("check --hub openshift --format json").findings();
    assert_eq!(findings.iter().filter(|finding| finding["severity"] == "warning").count(), 1);
    assert!(project.read("dist/openshift/pull-request.md").contains("stay behind on OpenShift"));
}

#[test]
fn a_channel_that_the_release_does_not_join_is_named() {
    let project = Sandbox::example();
    annotate(&project, "1.0.0", "channels.v1: stable", "channels.v1: stable,old");
    let line = "openshift: 2 of 2 published versions can reach 1.2.0; users of 1.0.0 stay behind in channel old\n";
    project.ok("check --hub openshift").says(line);
}

#[test]
fn a_version_that_shares_no_catalog_with_the_release_does_not_count_as_reaching_it() {
    let project = Sandbox::example();
    annotate(&project, "1.0.0", "v4.16", "v4.14-v4.15");
    project.ok("check --hub openshift").says(
        "openshift: 1 of 2 published versions can reach 1.2.0 on OpenShift v4.16-v4.22; \
         1 is not in its channels or catalogs; \
         users of 1.0.0 stay behind on OpenShift v4.14-v4.15\n",
    );
}

#[test]
fn a_catalog_that_the_release_does_not_go_to_is_named() {
    let project = migrated();
    let mapping =
        json!({"template_name": "basic.yaml", "type": "olm.template.basic", "catalog_names": ["v4.21", "v4.22"]});
    project.write(
        format!("{PACKAGE}/ci.yaml"),
        json!({"fbc": {"enabled": true, "catalog_mapping": [mapping]}}).to_string(),
    );
    let verdict = &project.ok("check --set version=1.3.0 --format json").json()["verdicts"][0];
    assert_eq!(verdict["leftBehind"]["openshift"], json!(["v4.16", "v4.17", "v4.18", "v4.19", "v4.20"]));
    assert_eq!(verdict["published"], 3);
}

#[test]
fn a_backport_counts_the_newer_versions() {
    let project = Sandbox::example();
    let check = "check --hub openshift --set version=1.0.1";
    project.run(check).exits(1).says("cannot build its catalogs (graph/multiple-heads)").lacks("1 of 2");
    annotate(&project, "1.1.0", "channels.v1: stable", "channels.v1: fast");
    let run = project.ok(check);
    run.says("openshift: 1 of 2 published versions can reach 1.0.1; 1 is newer\n");
}
