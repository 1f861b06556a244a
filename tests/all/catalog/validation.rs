//! `check` and `catalog render` refuse the same catalogs and templates. `real_opm` compares them with opm itself.

use serde_json::{Value, json};

use super::{HUB, PACKAGE, TEMPLATE, catalog_file, channels, merge, migrated, objects, published};
use crate::support::{Sandbox, files, set};

const CATALOG: &str = "catalogs/v4.19/widget/catalog.yaml";

/// Returns the errors of `check`, each as `rule file:line message`.
fn errors(project: &Sandbox, arguments: &str) -> Vec<String> {
    let findings = project.run(&format!("check {arguments} --format json")).findings();
    let describe = |finding: &Value| {
        let text = |key: &str| finding[key].as_str().unwrap();
        format!("{} {}:{} {}", text("rule"), text("file"), finding["line"], text("message"))
    };
    findings.iter().filter(|finding| finding["severity"] == "error").map(describe).collect()
}

/// A hub with the sample catalog, after one edit.
fn hub_with(pointer: &str, value: Value) -> Sandbox {
    let mut objects = yaml_serde::from_str(include_str!("../../data/catalog.yaml")).unwrap();
    set(&mut objects, pointer, value);
    let documents = objects.as_array().unwrap().iter().map(|object| format!("---\n{object}\n"));
    let hub = Sandbox::empty();
    hub.write("operators/widget/ci.yaml", "fbc: {enabled: true}\n");
    hub.write(CATALOG, documents.collect::<String>());
    hub
}

#[test]
fn each_fault_of_a_catalog_is_one_error_at_its_line() {
    for (pointer, value, line, reason) in [
        ("/0/name", json!("Widget"), 2, "lower-case letters"),
        ("/0/icon/base64data", json!("a b"), 2, "not valid base64"),
        ("/0/defaultChannel", json!("gone"), 2, "there is no channel `gone`"),
        ("/1/entries/1/replaces", json!(1), 4, "`replaces` must be a string"),
        ("/1/entries/1/replaces", json!(null), 4, "more than one head: 1.0.0 and 1.2.0"),
        ("/1/entries/0/replaces", json!("widget.v1.1.0"), 4, "run in a ring"),
        ("/1/entries/2/skips", json!(["widget.v1.1.0"]), 4, "refuses 1.0.0: neither skipped"),
        ("/1/entries/2/skipRange", json!("~1.0.0"), 4, "cannot parse the range"),
        ("/2/Name", json!("fast"), 6, "only in case"),
        ("/3/properties/2/value/data", json!("WzE="), 8, "neither JSON nor YAML"),
        ("/4/properties/0/value/version", json!("1.0.0"), 10, "two bundles of version 1.0.0"),
        ("/4/properties/0/value/release", json!("1"), 10, "must be `widget-v1.1.0-1`"),
        ("/4/relatedImages/0/image", json!("example.com/a..b"), 10, "not an image name"),
        ("/5/properties/1/value/keywords", json!("widget"), 12, "`keywords` must be a list"),
        ("/6/entries/1/reference/name", json!("gone"), 14, "deprecates channel `gone`"),
        ("/7/schema", json!(null), 16, "has no `schema`"),
    ] {
        let errors = errors(&hub_with(pointer, value), ".");
        let is_right = |error: &String| error.contains(&format!("catalog.yaml:{line} ")) && error.contains(reason);
        assert!(errors.len() == 1 && is_right(&errors[0]), "{pointer}: {errors:?}");
    }
}

#[test]
fn what_opm_accepts_is_no_error() {
    for (pointer, value) in [
        ("/0/unknown", json!([1])),
        ("/1/entries/1", json!({"NAME": "widget.v1.1.0", "Replaces": "widget.v1.0.0"})),
        ("/2/entries/1/skips", json!(["widget.v1.1.0"])),
        ("/3/image", json!("")),
    ] {
        assert_eq!(errors(&hub_with(pointer, value), "."), [""; 0], "{pointer}");
    }
}

#[test]
fn every_file_of_a_catalogs_folder_counts_unless_it_is_ignored() {
    let hub = hub_with("/0/name", json!("widget"));
    hub.write("catalogs/v4.19/widget/OWNERS", "approvers: [someone]\n");
    assert!(errors(&hub, ".")[0].contains("OWNERS:1 "));
    hub.write("catalogs/v4.19/widget/.indexignore", "*\n!*.yaml\n");
    assert_eq!(errors(&hub, "."), [""; 0]);
}

#[test]
fn a_fault_of_a_template_and_of_its_catalogs_is_one_finding() {
    let project = migrated();
    let catalogs = (16..=22).map(|minor| catalog_file(&format!("v4.{minor}")));
    for file in catalogs.clone() {
        project.replace(&file, "defaultChannel: stable", "defaultChannel: gone");
    }
    let found = errors(&project, PACKAGE);
    assert!(found.len() == 1 && found[0].contains("opm refuses the catalog of v4.16-v4.22"), "{found:?}");
    // The hub renders these catalogs again for the next release.
    assert_eq!(errors(&project, "--set version=1.3.0"), [""; 0]);
    project.replace(TEMPLATE, "defaultChannel: stable", "defaultChannel: gone");
    let found = errors(&project, PACKAGE);
    assert!(found.len() == 1 && found[0].starts_with(&format!("graph/refused-template {TEMPLATE}:")), "{found:?}");
}

#[test]
fn render_mends_a_catalog_that_opm_refuses_only_for_its_layout() {
    let project = migrated();
    project.append(&catalog_file("v4.19"), "---\n# The end\n");
    project.commit("comment");
    assert!(errors(&project, PACKAGE)[0].contains("holds no object"));
    project.run(&format!("catalog render {PACKAGE} --check")).exits(1).says("holds no object");
    project.ok(&format!("catalog render {PACKAGE}"));
    project.ok(&format!("check {PACKAGE}"));
}

#[test]
fn render_writes_no_catalog_that_opm_refuses() {
    let project = migrated();
    project.replace(&super::csv_of("openshift", "1.2.0"), "memcached:1.6", "mem..cached:1.6");
    let before = files(&project.path(HUB));
    project.run(&format!("catalog render {PACKAGE}")).exits(1).says("is not an image name");
    assert_eq!(files(&project.path(HUB)), before);
}

#[test]
fn a_templates_keys_are_read_in_any_case() {
    let project = migrated();
    project.replace(TEMPLATE, "replaces:", "Replaces:");
    project.replace(TEMPLATE, "- schema:", "- Schema:");
    project.ok("catalog render --check");
    merge(&project, "withdraw 1.1.0");
    assert_eq!(channels(&project, "v4.19")["stable"][1]["replaces"], "1.0.0");
}

#[test]
fn a_migrated_catalog_has_an_icon_even_if_the_head_has_none() {
    let project = published("openshift");
    let head = super::csv_of("openshift", "1.2.0");
    let mut csv = project.yaml(&head);
    set(&mut csv, "/spec/icon", Value::Null);
    project.write(head, yaml_serde::to_string(&csv).unwrap());
    merge(&project, "migrate");
    assert!(objects(&project, "v4.19")[0]["icon"]["base64data"].is_string());
}

#[test]
fn a_first_template_has_the_icon_unless_the_hubs_bot_creates_it() {
    let project = Sandbox::example();
    project.remove(PACKAGE);
    project.configure("/hubs/operatorhub", Value::Null);
    project.configure("/hubs/openshift/catalog", json!({"template": "basic"}));
    project.ok("check").says("the hub's bot will create basic.yaml without this icon");
    project.ok("submit --dry-run");
    project.merge_into("openshift");
    merge(&project, "add 1.2.0");
    assert!(objects(&project, "v4.19")[0]["icon"]["base64data"].is_string());
}

#[test]
fn the_verdict_counts_nobody_if_opm_refuses_the_template() {
    let project = migrated();
    project.replace(TEMPLATE, "defaultChannel: stable", "defaultChannel: gone");
    let run = project.run("check --set version=1.3.0");
    run.exits(1).says("who can reach 1.3.0 is unknown").says("(graph/refused-template)").lacks("published versions");
    let verdict = &project.run("check --set version=1.3.0 --format json").json()["verdicts"][0];
    assert_eq!(verdict["reaching"], json!([]));
    assert_eq!(verdict["unknown"], json!(["1.0.0", "1.1.0", "1.2.0"]));
}

#[test]
fn a_byte_order_mark_before_several_json_objects_is_an_error_that_render_mends() {
    let project = migrated();
    let json: String = objects(&project, "v4.19").iter().map(|object| format!("{object:#}\n")).collect();
    project.write(catalog_file("v4.19"), format!("\u{feff}{json}"));
    project.commit("mark");
    let found = errors(&project, PACKAGE);
    assert!(found.len() == 1 && found[0].contains("catalog.yaml:1 ") && found[0].contains("(BOM)"), "{found:?}");
    project.run(&format!("catalog render {PACKAGE} --check")).exits(1).says("(BOM)");
    project.ok(&format!("catalog render {PACKAGE}"));
    project.ok(&format!("check {PACKAGE}"));
}

#[test]
fn an_indexignore_above_the_packages_folder_counts_on_disk_and_in_git() {
    let project = migrated();
    let readme = catalog_file("v4.19").replace("catalog.yaml", "README.md");
    project.write(&readme, "Some text\n");
    project.run(&format!("check {PACKAGE}")).exits(1).says("list it in `.indexignore`");
    let (_, in_catalog) = readme.split_once("v4.19").unwrap();
    project.write(format!("{HUB}/catalogs/v4.19/.indexignore"), in_catalog);
    project.ok(&format!("check {PACKAGE}"));
    project.host_in_git("openshift");
    project.ok("check --set version=1.3.0");
}

#[test]
fn another_package_in_the_folder_is_one_warning_and_is_not_rendered_away() {
    let project = migrated();
    let other = hub_with("/0/icon", Value::Null).read(CATALOG);
    project.write(catalog_file("v4.19").replace("catalog.yaml", "a.yaml"), other);
    project.commit("other");
    let findings = project.ok(&format!("check {PACKAGE} --format json")).findings();
    let about_it = |finding: &&Value| finding["file"].as_str().unwrap().ends_with("/a.yaml");
    let rules: Vec<_> = findings.iter().filter(about_it).map(|finding| finding["rule"].as_str().unwrap()).collect();
    assert!(rules.contains(&"graph/other-package-in-catalog") && !rules.contains(&"graph/catalog-without-icon"));
    project.ok(&format!("catalog render {PACKAGE} --check"));
    project.replace(&catalog_file("v4.19"), "defaultChannel: stable", "defaultChannel: gone");
    let before = files(&project.path(HUB));
    project
        .run(&format!("catalog render {PACKAGE}"))
        .exits(1)
        .says("would lose the other package `widget`")
        .lacks("stranded");
    assert_eq!(files(&project.path(HUB)), before);
}

#[test]
fn a_missing_separator_and_a_copied_file_are_named_as_the_cause() {
    let hub = hub_with("/0/name", json!("widget"));
    hub.write(format!("{CATALOG}.orig"), hub.read(CATALOG));
    assert!(errors(&hub, ".")[0].ends_with("objects named `widget`, in catalog.yaml and catalog.yaml.orig"));
    hub.remove(&format!("{CATALOG}.orig"));
    hub.write(CATALOG, "schema: olm.package\nname: widget\nschema: olm.channel\nname: stable\npackage: widget\n");
    let found = errors(&hub, ".");
    assert!(found.len() == 1 && found[0].contains("catalog.yaml:3 ") && found[0].contains("`---` is missing"));
}

#[test]
fn text_that_opm_ignores_is_an_error_only_if_the_catalog_or_a_command_needs_it() {
    let hub = hub_with("/0/name", json!("widget"));
    hub.append(CATALOG, "{\"schema\": \"note\"}\n");
    hub.ok("check .").says("warning[graph/refused-catalog]").says("opm ignores").says("catalog.yaml:17:1");
    hub.run("catalog render operators/widget").says("catalog.yaml:17:1").lacks("warning[");
    hub.write(CATALOG, hub.read(CATALOG).replacen("}\n---\n", "}\n", 1));
    let found = errors(&hub, ".");
    assert!(found.len() == 1 && found[0].contains("catalog.yaml:3 ") && found[0].contains("`---` is missing"));
}
