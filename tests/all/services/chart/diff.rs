//! `olmship diff` with a chart on either side.

use serde_json::{Value, json};

use super::{CRD, DEPLOYMENT, EXTRA, RBAC, WEBHOOK, binding, role, with_chart};
use crate::support::{CSV_TEMPLATE, Sandbox};

const ACCOUNT: &str = "of ServiceAccount `memcached-operator`";
const NO_CHANGE: [&str; 0] = [];

/// Returns the lines of `diff OLD NEW`, after asserting that `diff NEW OLD` mirrors it.
#[track_caller]
fn changes_between(project: &Sandbox, old: &str, new: &str) -> Vec<String> {
    let listed = |old: &str, new: &str| {
        project.ok(&format!("diff {old} {new} --format json")).json()["changes"].as_array().unwrap().clone()
    };
    let mirrored = |change: &Value| {
        let verb = json!({"added": "removed", "removed": "added", "changed": "changed"})
            [change["change"].as_str().unwrap()]
        .clone();
        json!({"change": verb, "subject": change["subject"], "before": change["after"], "after": change["before"], "hubs": []})
    };
    let forward = listed(old, new);
    let backward = listed(new, old);
    assert!(
        forward.len() == backward.len() && backward.iter().all(|change| forward.contains(&mirrored(change))),
        "{forward:#?}\n{backward:#?}"
    );
    let text = project.ok(&format!("diff {old} {new}")).stdout;
    text.lines().skip(1).map(|line| line.trim().to_owned()).collect()
}

#[track_caller]
fn changes(project: &Sandbox) -> Vec<String> {
    changes_between(project, "chart", "bundle")
}

fn edit_bundle(project: &Sandbox, old: &str, new: &str) {
    project.replace(CSV_TEMPLATE, old, new);
    project.ok("render");
}

#[test]
#[ignore = "needs helm"]
fn names_hooks_tests_subcharts_and_own_tags_are_no_difference() {
    let project = with_chart();
    let hook = "annotations: {helm.sh/hook: pre-delete}";
    let hooks = role(&format!("name: cleanup, {hook}"), "nodes", "delete")
        + &binding(&format!("name: cleanup, {hook}"), "cleanup", "ServiceAccount", "memcached-account");
    project.write(EXTRA, hooks + &role("name: viewer", "memcacheds", "get").replace("''", "cache.example.com"));
    project.write(
        "chart/templates/tests/pod.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: t, annotations: {helm.sh/hook: test}}}",
    );
    project.write("chart/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    project.write(
        "chart/charts/db/crds/db.yaml",
        "---\n# Source: db/templates/db.yaml\n".to_owned() + &project.read(CRD).replace("memcacheds", "dbs"),
    );
    let database = project.read(DEPLOYMENT).replace("-controller", "-db").replace("-account", "-db");
    project.write(
        "chart/charts/db/values.yaml",
        "{image: {repository: postgres, tag: latest}, memcached: {image: 'redis:7'}}",
    );
    project.write(
        "chart/charts/db/templates/all.yaml",
        database + &role("name: db", "secrets", "get") + &binding("name: db", "db", "ServiceAccount", "memcached-db"),
    );
    project.replace("chart/Chart.yaml", "appVersion: 1.2.0", "appVersion: 0.0.1");
    project.replace(CRD, "number of Memcached", "number  of Memcached");
    assert_eq!(changes(&project), NO_CHANGE);
    project.ok("diff chart bundle").says("No difference");

    project.append("chart/Chart.yaml", "dependencies: [{name: absent, version: 1.0.0}]\n");
    project.ok("diff chart bundle").says("No difference").says("without `absent`");
}

#[test]
#[ignore = "needs helm"]
fn a_subchart_counts_for_what_the_bundle_has() {
    let project = with_chart();
    project.write("chart/charts/crds/Chart.yaml", "{apiVersion: v2, name: crds, version: 1.0.0}");
    project.write("chart/charts/crds/templates/crd.yaml", project.read(CRD));
    project.remove(CRD);
    assert_eq!(changes(&project), NO_CHANGE);
    project.replace("chart/charts/crds/templates/crd.yaml", "minimum: 0", "minimum: 1");
    assert_eq!(
        changes(&project),
        ["changed `minimum` of field `spec.size` in version v1 of CRD `memcacheds.cache.example.com`: from `1` to `0`"]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_wildcard_covers_what_it_stands_for() {
    let project = with_chart();
    project.replace(RBAC, "[create, patch]", "['*']");
    assert_eq!(
        changes(&project),
        [format!(
            "removed cluster permission on `deployments.apps` {ACCOUNT}: `delete, deletecollection, get, list, update, watch`"
        )]
    );
    edit_bundle(&project, "[create, patch]", "[get, list, watch, create, update, patch, delete, deletecollection]");
    assert_eq!(changes(&project), NO_CHANGE);
    project.replace(RBAC, "[memcacheds/finalizers, memcacheds/status]", "['*/status', memcacheds/finalizers]");
    assert_eq!(
        changes(&project),
        [format!("removed cluster permission on `*.cache.example.com/status` {ACCOUNT}: `patch, update`")]
    );
}

#[test]
#[ignore = "needs helm"]
fn scope_follows_the_install_modes() {
    let project = with_chart();
    project.replace(
        RBAC,
        "resources: [deployments]",
        "resources: [deployments]\n    verbs: [create, patch]\n  - apiGroups: ['']\n    resources: [nodes]",
    );
    edit_bundle(
        &project,
        "verbs: [list]",
        "verbs: [list]\n            - {apiGroups: [''], resources: [nodes], verbs: [create, patch]}",
    );
    let nodes =
        format!("changed scope of the permission on `nodes` (create, patch) {ACCOUNT}: from `cluster` to `namespace`");
    assert_eq!(changes(&project), [nodes]);
    edit_bundle(&project, "Namespace, supported: true", "Namespace, supported: false");
    assert_eq!(changes(&project), NO_CHANGE);
    edit_bundle(&project, "      permissions:", "      clusterPermissions:");
    assert_eq!(
        changes(&project),
        [format!("changed scope of the permission on `pods` (list) {ACCOUNT}: from `namespace` to `cluster`")]
    );
}

#[test]
#[ignore = "needs helm"]
fn aggregation_and_group_bindings_are_followed() {
    let project = with_chart();
    let aggregating = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: all}\n\
                       aggregationRule: {clusterRoleSelectors: [{matchExpressions: [{key: part, operator: Exists}]}]}\n";
    let bound = binding("name: all", "all", "Group", "system:serviceaccounts:{{ .Release.Namespace }}");
    let delegator = binding("name: auth", "system:auth-delegator", "ServiceAccount", "memcached-account");
    project.write(
        EXTRA,
        [aggregating, &role("name: part, labels: {part: a}", "nodes", "get"), &bound, &delegator].concat(),
    );
    assert_eq!(
        changes(&project),
        [
            format!("removed cluster permission on `nodes` {ACCOUNT}: `get`"),
            format!("removed cluster permission on `subjectaccessreviews.authorization.k8s.io` {ACCOUNT}: `create`"),
            format!("removed cluster permission on `tokenreviews.authentication.k8s.io` {ACCOUNT}: `create`"),
        ]
    );
}

#[test]
#[ignore = "needs helm"]
fn webhooks_are_paired_by_path() {
    let project = with_chart();
    project.write(EXTRA, WEBHOOK);
    assert_eq!(changes(&project), ["removed validating webhook `size.example.com`: `/size`"]);
    let definition = "  webhookdefinitions:\n    - {type: ValidatingAdmissionWebhook, generateName: other.example.com, webhookPath: /size, \
                      deploymentName: memcached-operator, failurePolicy: Fail, rules: [{apiGroups: [cache.example.com], apiVersions: [v1], \
                      resources: [memcacheds], operations: [CREATE, UPDATE]}]}\n  installModes:";
    edit_bundle(&project, "  installModes:", definition);
    assert_eq!(
        changes(&project),
        ["added rules of validating webhook `other.example.com`: `UPDATE memcacheds.cache.example.com v1`"]
    );
}

#[test]
#[ignore = "needs helm"]
fn an_image_may_be_an_argument_on_one_side_and_a_variable_on_the_other() {
    let project = with_chart();
    project.replace(
        DEPLOYMENT,
        "env:\n            - name: RELATED_IMAGE_MEMCACHED\n              value: ",
        "args:\n            - --cache-image=",
    );
    assert_eq!(changes(&project), NO_CHANGE);
    project.replace("chart/values.yaml", "memcached:1.6", "memcached:1.5");
    assert_eq!(
        changes(&project),
        ["changed image `docker.io/library/memcached`: from `memcached:1.5` to `docker.io/library/memcached:1.6`"]
    );
}

#[test]
#[ignore = "needs helm"]
fn values_and_api_versions_reach_the_chart() {
    let project = with_chart();
    project.write("secrets.yaml", "readSecrets: true\n");
    for flags in ["--helm-set readSecrets=true", "--helm-values secrets.yaml", "--api-versions secrets.example.com/v1"]
    {
        project.ok(&format!("diff chart bundle {flags}")).says("removed cluster permission on `secrets`");
        project.run(&format!("diff bundle bundle {flags}")).exits(2).says("no effect without a chart");
    }
    project.run("diff chart bundle --helm-values missing.yaml").exits(2).says("missing.yaml");
}

#[test]
#[ignore = "needs helm"]
fn two_charts_are_compared_whatever_their_names() {
    let project = with_chart();
    project.copy(&project.path("chart"), "renamed");
    project.replace("renamed/Chart.yaml", "name: memcached", "name: store");
    assert_eq!(changes_between(&project, "chart", "renamed"), NO_CHANGE);
    project.replace("renamed/values.yaml", "readSecrets: false", "readSecrets: true");
    assert_eq!(
        changes_between(&project, "chart", "renamed"),
        ["added cluster permission on `secrets` of ServiceAccount `memcached-account`: `get`"]
    );
}

#[test]
#[ignore = "needs helm"]
fn many_differences_are_grouped_and_none_is_lost() {
    let project = with_chart();
    let account = |number| {
        let name = format!("name: r{number}");
        role(&name, &format!("a{number}, b{number}"), "get")
            + &binding(&name, &format!("r{number}"), "ServiceAccount", &format!("s{number}"))
    };
    project.write(EXTRA, (0..40).map(account).collect::<String>());
    assert_eq!(changes(&project)[0], "removed 80 permissions");
    let group = &project.ok("diff chart bundle --format json").json()["changes"][0]["before"];
    assert_eq!(group.as_object().unwrap().len(), 80);
    assert_eq!(group["cluster permission on `b39` of ServiceAccount `s39`"], json!(["get"]));
    project.ok("diff chart bundle -v").says("`b39`");
}

#[test]
#[ignore = "needs helm"]
fn rules_past_the_limit_are_refused() {
    let project = with_chart();
    let many = (0..500).map(|number| format!("n{number}")).collect::<Vec<_>>().join(", ");
    project.write(EXTRA, role("name: huge", &many, &many));
    project.run("diff chart bundle").exits(2).says("200000 permissions").says(EXTRA);
}

#[test]
#[ignore = "needs helm"]
fn permissions_are_those_that_the_cluster_ends_up_with() {
    let project = with_chart();
    let bound = |name: &str| binding(&format!("name: {name}"), name, "ServiceAccount", "memcached-account");
    let lasting = role("name: stays, annotations: {helm.sh/hook: pre-install}", "secrets", "list") + &bound("stays");
    let overwritten =
        role("name: all", "nodes", "get") + "aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}\n";
    let elsewhere = binding(
        "name: far, namespace: kube-system",
        "far",
        "User",
        "system:serviceaccount:{{ .Release.Namespace }}:memcached-account",
    );
    let elsewhere = role("name: far", "pods", "list") + &elsewhere.replace("ClusterRoleBinding", "RoleBinding");
    project.write(EXTRA, [lasting, overwritten, bound("all"), elsewhere, bound("view")].concat());
    assert_eq!(
        changes(&project),
        [
            format!("removed cluster permission from the role `view` {ACCOUNT}"),
            format!("removed cluster permission on `secrets` {ACCOUNT}: `list`"),
            format!("removed permission on `pods` in namespace `kube-system` {ACCOUNT}: `list`"),
        ]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_wrong_word_in_a_binding_is_one_change() {
    let project = with_chart();
    project.write(RBAC, project.read(RBAC).replacen("{{ .Release.Namespace }}", "system", 1));
    assert_eq!(
        changes(&project),
        ["changed namespace of the subject `memcached-account` of RoleBinding `memcached-pods` (for `pods`): \
          from `system` to `{{ .Release.Namespace }}`"]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_zero_value_equals_an_absent_keyword_and_each_copy_of_a_crd_counts() {
    let project = with_chart();
    let original = project.read(CRD);
    let with = |keywords: &[&str]| original.replace("minimum: 0", &keywords.join("\n                  "));
    project.write(CRD, with(&["minimum: 0", "nullable: false", "exclusiveMinimum: false", "format: ''", "enum: []"]));
    assert_eq!(changes(&project), NO_CHANGE);
    project.write(CRD, with(&["minimum: 0", "default: 0"]));
    project.write(EXTRA, &original);
    assert_eq!(
        changes(&project),
        ["removed `default` of field `spec.size` in version v1 of one copy of CRD `memcacheds.cache.example.com`: `0`"]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_webhooks_scope_counts_if_it_excludes_requests() {
    let project = with_chart();
    project.write(EXTRA, WEBHOOK);
    project.copy(&project.path("chart"), "scoped");
    for (scope, differences) in [("Namespaced", 0), ("Cluster", 1)] {
        project.write("scoped/templates/extra.yaml", WEBHOOK.replace("[CREATE]", &format!("[CREATE], scope: {scope}")));
        assert_eq!(changes_between(&project, "chart", "scoped").len(), differences, "{scope}");
    }
}

#[test]
#[ignore = "needs helm"]
fn another_organisations_image_on_latest_is_a_difference() {
    let project = with_chart();
    project.ok("diff chart bundle --helm-set memcached.image=memcached:latest").says("from `memcached:latest`");
}

#[test]
#[ignore = "needs helm"]
fn one_change_in_many_crds_is_one_group() {
    let project = with_chart();
    let crd = project.read(CRD);
    let crds: String =
        ["as", "bs", "cs", "ds"].map(|name| format!("---\n{}", crd.replace("memcacheds", name))).concat();
    project.write(EXTRA, &crds);
    project.copy(&project.path("chart"), "newer");
    project.write("newer/templates/extra.yaml", crds.replace("minimum: 0", "minimum: 1"));
    let found = changes_between(&project, "chart", "newer");
    assert_eq!(found[0], "changed `minimum` of field `spec.size` in version v1 of 4 CRDs");
    assert_eq!(found[1], "CRD `as.cache.example.com`: from `0` to `1`");
}
