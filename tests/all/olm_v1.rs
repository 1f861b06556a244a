//! `check`, `graph` and `catalog` for OLM v1.

use serde_json::{Value, json};

use crate::catalog::{PACKAGE, TEMPLATE, csv_of, merge, migrated, published};
use crate::support::{CRD_TEMPLATE, CSV_TEMPLATE, Case, Sandbox, set};

fn with_a_new_default() -> Sandbox {
    let project = Sandbox::example();
    project.replace(CRD_TEMPLATE, "minimum: 0", "minimum: 0\n                  default: 1");
    project
}

#[test]
fn by_default_olm_v1_gets_a_verdict_and_its_findings_are_notes() {
    let run = with_a_new_default().ok("check --strict").says("note[upgrade/unsafe-crd-change]");
    run.says("openshift: all 2 published").says("openshift on OLM v1: not a target of this project").lacks("0 of 2");
    let run = with_a_new_default().run("check --olm v1").exits(1);
    run.says("openshift on OLM v1: 0 of 2 published versions can reach 1.2.0");
}

#[test]
fn olm_v1_findings_stop_the_release_when_olm_v1_is_selected() {
    let project = with_a_new_default();
    let finding = &project.run("check --olm v1 --format json").exits(1).findings()[0];
    let line = project.read(CRD_TEMPLATE).lines().position(|line| line.contains("default: 1")).unwrap() + 1;
    assert_eq!((&finding["file"], &finding["line"]), (&json!(CRD_TEMPLATE), &json!(line)));
    project.configure("/olm", json!(["classic", "v1"]));
    project.run("release --dry-run").exits(1).says("nothing was pushed");
    project.ok("release --dry-run --olm classic");
    project.run("check --set olm=[]").exits(2);
}

#[test]
fn classic_findings_are_notes_when_only_olm_v1_is_selected() {
    let project = Sandbox::example();
    project.replace(CSV_TEMPLATE, "OwnNamespace, supported: true", "OwnNamespace, supported: false");
    project.run("check --olm classic --olm v1").exits(1);
    project.ok("check --olm v1").says("note[upgrade/install-mode-removed]");
}

#[test]
fn a_finding_for_both_olms_is_reported_once() {
    let project = Sandbox::example();
    project.replace(CSV_TEMPLATE, "app.kubernetes.io/name", "app");
    let rules = project.run("check --hub openshift --olm classic --olm v1 --format json").column("findings", "rule");
    assert_eq!(rules, ["upgrade/selector-changed"]);
}

#[test]
fn upgrades_from_versions_that_olm_v1_cannot_install_are_not_checked() {
    let project = with_a_new_default();
    for version in ["1.0.0", "1.1.0"] {
        let mut csv = project.yaml(&csv_of("openshift", version));
        set(&mut csv, "/spec/installModes/3/supported", json!(false));
        project.write(csv_of("openshift", version), yaml_serde::to_string(&csv).unwrap());
    }
    project.ok("check --olm v1 --hub openshift").says("1.2.0 is the first release that it installs");
}

#[test]
fn a_release_plans_tests_for_both_olms() {
    let planned =
        Sandbox::example().ok("release --dry-run --hub openshift --olm v1 --olm classic --format json").json();
    assert_eq!(planned["plannedTests"].as_array().unwrap().len(), 4);
    assert_eq!(planned["plannedTests"][3], "upgrade 1.1.0 -> 1.2.0 on OLM v1 (openshift, AllNamespaces)");
}

fn paths(project: &Sandbox, olm: &str) -> Vec<Value> {
    let run = project.run(&format!("graph {PACKAGE} --from 1.0.0 --olm {olm} --format json"));
    run.json()["paths"].as_array().unwrap().iter().map(|path| json!([path["channel"], path["versions"]])).collect()
}

fn edit_template(project: &Sandbox, pointer: &str, value: Value) {
    let mut template = project.yaml(TEMPLATE);
    set(&mut template, pointer, value);
    project.write(TEMPLATE, yaml_serde::to_string(&template).unwrap());
    project.ok(&format!("catalog render {PACKAGE}"));
}

#[test]
fn a_user_without_a_channel_follows_an_edge_in_any_channel() {
    let project = migrated();
    let entry = json!({"name": "memcached-operator.v1.2.0", "skipRange": "<1.2.0"});
    let channel = json!({"schema": "olm.channel", "package": "memcached-operator", "name": "fast", "entries": [entry]});
    edit_template(&project, "/entries/-", channel);
    let stable = json!(["stable", ["1.0.0", "1.1.0", "1.2.0"]]);
    assert_eq!(paths(&project, "v1"), [stable.clone(), json!(["*", ["1.0.0", "1.2.0"]])]);
    assert_eq!(paths(&project, "classic"), [stable]);
}

#[test]
fn olm_v1_does_not_upgrade_to_a_deprecated_version() {
    let project = migrated();
    let item = json!({"reference": {"schema": "olm.bundle", "name": "memcached-operator.v1.1.0"}, "message": "Bad."});
    edit_template(
        &project,
        "/entries/-",
        json!({"schema": "olm.deprecations", "package": "memcached-operator", "entries": [item]}),
    );
    assert_eq!(paths(&project, "v1"), [json!(["stable", ["1.0.0"]])]);
}

/// Each expected result is the one that OLM v1's CRD upgrade check gave.
#[test]
fn schemas_are_compared_as_olm_v1_compares_them() {
    let branches = |first: &str, second: &str| format!("{{type: object, oneOf: [{first}, {second}]}}");
    let map = |value: &str| format!("{{type: object, additionalProperties: {value}}}");
    let changes = [
        ("{type: string, enum: [a, b]}".to_owned(), "{type: string, enum: [c, b, a]}".to_owned(), false),
        ("{type: string, enum: [a]}".into(), "{type: string}".into(), true),
        ("{type: integer, minimum: 0}".into(), "{type: integer}".into(), false),
        ("{type: integer}".into(), "{type: integer, minimum: 0}".into(), true),
        ("{type: string}".into(), "{type: string, nullable: false, title: ''}".into(), false),
        ("{type: string}".into(), "{type: string, nullable: true}".into(), true),
        ("{type: string}".into(), "{type: string, example: a}".into(), true),
        (
            branches("{required: [a]}", "{properties: {a: {minLength: 1}}}"),
            branches("{properties: {a: {minLength: 1}}}", "{required: [a]}"),
            true,
        ),
        (map("{type: string, maxLength: 5}"), map("{type: string, maxLength: 9}"), true),
        (map("{type: string}"), map("{nullable: false, type: string}"), false),
        (branches("{required: [a]}", "{required: [b]}"), branches("{required: [a]}", "{required: [c]}"), true),
    ];
    for (old, new, is_refused) in changes {
        let text =
            format!("{{flags: --olm v1, old: {{schema#/properties/a: {old}}}, new: {{schema#/properties/a: {new}}}}}");
        let (_, findings) = yaml_serde::from_str::<Case>(&text).unwrap().check(None);
        assert_eq!(
            findings
                .iter()
                .any(|finding| finding["rule"] == "upgrade/unsafe-crd-change" && finding["severity"] == "error"),
            is_refused,
            "{text}"
        );
    }
}

#[test]
fn a_version_that_only_a_skipped_version_skips_has_no_upgrade() {
    let project = published("openshift");
    project.copy(&project.path(format!("{PACKAGE}/1.2.0")), &format!("{PACKAGE}/1.3.0"));
    project.replace(&csv_of("openshift", "1.3.0"), "1.2.0", "1.3.0");
    for (version, skipped) in [("1.2.0", "1.1.0"), ("1.3.0", "1.2.0")] {
        let skips = format!("skips: [memcached-operator.v{skipped}]");
        project.replace(&csv_of("openshift", version), "replaces: memcached-operator.v1.1.0", &skips);
    }
    assert_eq!(paths(&project, "v1"), [json!(["stable", ["1.0.0"]])]);
}

#[test]
fn a_withdrawal_may_not_strand_users_of_olm_v1() {
    let project = migrated();
    project.run("catalog withdraw 1.2.0 --dry-run --olm v1").exits(1).says("strands the users of 1.2.0 on OLM v1");
    project.ok("catalog withdraw 1.2.0 --dry-run --olm v1 --waive graph/stranded-version");
    let both = project.run("catalog withdraw 1.2.0 --dry-run --olm classic --olm v1 --format json").exits(1);
    assert_eq!(both.column("findings", "rule"), ["graph/stranded-version"]);
}

fn give_a_default(project: &Sandbox, version: &str) {
    let crd = format!("{PACKAGE}/{version}/manifests/memcacheds.cache.example.com.yaml");
    project.replace(&crd, "minimum: 0", "minimum: 0\n                  default: 1");
}

#[test]
fn a_catalog_change_that_fails_only_on_olm_v1_is_refused() {
    let project = published("openshift");
    give_a_default(&project, "1.2.0");
    merge(&project, "migrate");
    merge(&project, "withdraw 1.2.0 --waive graph/stranded-version");
    project.ok("catalog add 1.2.0 --dry-run");
    let run = project.run("catalog add 1.2.0 --dry-run --olm classic --olm v1").exits(1);
    let run = run.says("on OLM v1: the upgrade from 1.1.0 to 1.2.0 fails (upgrade/unsafe-crd-change)");
    run.says("2 of 2 versions offered so far can reach the head\n").says("0 of 2 versions offered so far");
}

#[test]
fn a_withdrawal_does_not_strand_users_without_a_channel() {
    let project = migrated();
    let entry = json!({"name": "memcached-operator.v1.2.0"});
    let channel = json!({"schema": "olm.channel", "package": "memcached-operator", "name": "fast", "entries": [entry]});
    edit_template(&project, "/entries/-", channel);
    let run = project.ok("catalog withdraw 1.1.0 --dry-run --olm v1").says("3 of 3 versions offered so far");
    assert!(!run.stdout.contains("Subscription"), "{}", run.stdout);
}

#[test]
fn repair_avoids_an_upgrade_that_fails_only_on_olm_v1() {
    let project = published("openshift");
    give_a_default(&project, "1.1.0");
    merge(&project, "migrate");
    project.ok("catalog repair --dry-run").says("already done");
    merge(&project, "repair --olm classic --olm v1");
    assert_eq!(paths(&project, "v1"), [json!(["stable", ["1.0.0", "1.2.0"]])]);
}

#[test]
fn rescue_suggests_no_edge_that_olm_v1_refuses() {
    let project = with_a_new_default();
    let rescue = |olm: &str| {
        project.ok(&format!("graph --rescue 1.1.0 --hub openshift --format json {olm}")).json()["rescues"][0].clone()
    };
    assert_eq!(rescue("--olm classic")["rescued"], json!(["1.0.0", "1.1.0"]));
    for olm in ["--olm v1", "--olm classic --olm v1"] {
        let rescue = rescue(olm);
        assert_eq!((&rescue["rescued"], &rescue["skipRange"]), (&json!([]), &Value::Null));
        assert_eq!(rescue["manual"][0]["rules"], json!(["upgrade/unsafe-crd-change"]));
    }
}
