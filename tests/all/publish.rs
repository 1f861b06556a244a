//! What `publish` does without helm and without a server: its config, the dry run, and the chart's versions.

use serde_json::{Value, json};

use crate::support::{CSV_TEMPLATE, Sandbox, files};

pub const CHART: &str = "example/chart/Chart.yaml";
pub const VALUES: &str = "example/chart/values.yaml";
const NOTES: &str = "dist/publish/notes.md";

fn with_release(project: Sandbox) -> Sandbox {
    let release = json!({"repo": "http://127.0.0.1:1/acme/operator.git"});
    project.configure("/publish", json!({"manifest": {"namespace": "caches"}, "release": release}));
    project
}

/// Returns the example with its chart, whose Chart.yaml has these versions.
fn with_chart(version: &str, app_version: &str) -> Sandbox {
    let project = Sandbox::example();
    project.configure("/publish/chart", json!({"path": "example/chart"}));
    project.replace(CHART, "\nversion: 1.2.0", &format!("\nversion: {version}"));
    project.replace(CHART, "\"1.2.0\"", &format!("\"{app_version}\""));
    project
}

fn chart_versions(project: &Sandbox) -> [Value; 3] {
    let mut chart = project.yaml(CHART);
    [chart["version"].take(), chart["appVersion"].take(), project.yaml(VALUES)["image"]["tag"].take()]
}

#[test]
fn without_the_setting_no_output_mentions_publishing() {
    let project = Sandbox::example();
    for call in ["release --dry-run", "release --dry-run --skip publish", "status"] {
        project.ok(&format!("{call} --format json")).lacks("\"publish\"");
    }
    assert!(!project.path("dist/publish").exists());
    project.run("publish --dry-run").exits(2).says("the config has nothing to publish");
}

#[test]
fn a_wrong_setting_is_an_error_at_its_line() {
    for (setting, said) in [
        (json!({"chart": {"path": "example/chart", "repository": "registry.invalid/charts"}}), "oci://"),
        (json!({"chart": {"path": "example/chart", "repository": "oci://registry.invalid/charts:1"}}), "oci://"),
        (json!({"chart": {"path": "example"}}), "example/Chart.yaml"),
        (json!({"manifest": {"namespace": "My Caches"}}), "a namespace must be"),
        (json!({"release": {"repo": "operator"}}), "`owner/name`"),
    ] {
        let project = Sandbox::example();
        project.configure("/publish", setting);
        project.run("publish --dry-run").exits(2).says(said).says("olmship.yaml:");
    }
    let project = with_release(Sandbox::example());
    project.configure("/publish/release/repo", json!("https://bot:planted-password@forge.invalid/acme/operator"));
    project.run("publish --dry-run").exits(2).says("has a login").lacks("planted-password");
}

#[test]
fn a_dry_run_pins_the_image_that_it_builds_and_names_an_image_that_it_cannot_pin() {
    let project = with_release(Sandbox::assembled_example("127.0.0.1:1"));
    project.ok("publish --dry-run").says("not pinned: 127.0.0.1:1/operator:1.2.0");
    let run = project.ok("release --dry-run --format json").lacks("not pinned");
    assert_eq!(run.column("publish", "state"), ["planned"; 2]);
    let image = format!("image: 127.0.0.1:1/operator@{}", run.column("images", "digest")[0].as_str().unwrap());
    assert!(project.read("dist/publish/install.yaml").contains(&image));
    let written: Vec<_> =
        files(&project.path("dist/publish")).into_keys().map(|name| name.display().to_string()).collect();
    assert_eq!(written, ["SHA256SUMS", "install.yaml", "notes.md"]);
    let skipped = project.ok("release --dry-run --skip publish --format json").json();
    assert_eq!(skipped["steps"].as_array().unwrap().last().unwrap()["detail"], "turned off with --skip");
}

#[test]
fn the_notes_are_the_same_after_the_hubs_have_merged() {
    let project = with_release(Sandbox::example());
    project.write("CHANGELOG.md", "## 1.2.0\n\n- Faster <starts>\n\n## 1.1.0\n\n- Older news\n");
    project.replace(CSV_TEMPLATE, "verbs: [list]", "verbs: [list, watch]");
    project.ok("release --dry-run");
    let notes = project.read(NOTES);
    let command = "kubectl apply -f http://127.0.0.1:1/acme/operator/releases/download/v1.2.0/install.yaml";
    for text in ["- Faster \\<starts\\>", "## Changes since 1.1.0", "`watch`", "channel `stable`", command] {
        assert!(notes.contains(text), "{text}: {notes}");
    }
    assert!(!notes.contains("Older news"), "{notes}");
    for hub in ["operatorhub", "openshift"] {
        project.merge_into(hub);
        project.ok("publish --dry-run");
        assert_eq!(project.read(NOTES), notes);
    }
}

#[test]
fn without_hubs_the_notes_start_at_the_previous_tag() {
    let project = with_release(Sandbox::example());
    project.configure("/hubs", Value::Null);
    project.commit("start");
    project.git("tag v1.2.0");
    project.replace(CSV_TEMPLATE, "verbs: [list]", "verbs: [list, watch]");
    project.commit("feat: watch the pods");
    project.ok("bump 1.3.0-rc.1 --commit --tag");
    project.ok("bump minor --commit --tag");
    project.ok("publish --dry-run");
    let notes = project.read(NOTES);
    assert!(notes.contains("watch the pods") && notes.contains("since 1.2.0") && notes.contains("`watch`"), "{notes}");
    assert!(!notes.contains("OLM"), "{notes}");
}

#[test]
fn what_publish_refuses_stops_the_release_before_the_build() {
    let project = with_release(Sandbox::example());
    for hub in ["operatorhub", "openshift"] {
        project.configure(&format!("/hubs/{hub}/images/operator/tag"), json!("{{ version }}-ubi"));
    }
    project.run("release --dry-run").exits(2).says("which this run tests for no hub");

    let project = with_release(Sandbox::example());
    for mode in ["OwnNamespace", "AllNamespaces"] {
        project.replace(CSV_TEMPLATE, &format!("{mode}, supported: true"), &format!("{mode}, supported: false"));
    }
    let run = project.run("release --dry-run --format json").exits(1).says("AllNamespaces");
    assert_eq!(run.column("steps", "step"), ["render"]);
}

#[test]
fn publish_checks_against_the_hubs_and_says_that_it_runs_no_test() {
    let project = with_release(Sandbox::example());
    project.ok("publish --dry-run").says("`publish` runs no test");
    project.replace(CSV_TEMPLATE, "app.kubernetes.io/name: memcached-operator", "app: memcached-operator");
    project.run("publish --dry-run").exits(1).says("upgrade/selector-changed");
    assert!(!project.path(NOTES).exists());
}

#[test]
fn publish_works_alone_if_every_hub_has_images_of_its_own() {
    let project = with_release(Sandbox::example());
    for hub in ["operatorhub", "openshift"] {
        project.configure(&format!("/hubs/{hub}/images/operator/tag"), json!("{{ version }}-ubi"));
    }
    project.ok("publish --dry-run").says("wrote 3 files");
    assert!(!project.read("dist/publish/install.yaml").contains("-ubi"));
}

#[test]
fn publishing_waits_for_every_hub() {
    let project = with_release(Sandbox::example());
    project.ok("release --dry-run --hub operatorhub").says("this run leaves out a hub");
    assert!(!project.path("dist/publish").exists());
    project.ok("release --dry-run --hub operatorhub --hub openshift").says("wrote 3 files");
    project.append("example/hubs/openshift/operators/memcached-operator/ci.yaml", "reviewers: [\n");
    for command in ["release", "publish"] {
        let run = project.run(&format!("{command} --dry-run"));
        assert_ne!(run.says("held back, because the release failed for hub `openshift`").code, Some(0));
    }
}

#[test]
fn a_dry_run_names_the_uncommitted_changes_that_would_be_published() {
    let project = with_release(Sandbox::example());
    project.write("README.md", "One\n");
    project.commit("start");
    project.git("tag v1.2.0");
    project.write("README.md", "Two\n");
    project.write("example/operator/built-by-ci", "");
    project.ok("release --dry-run").lacks("uncommitted");
    project.append("example/operator/operator.sh", "# changed\n");
    project.append(CSV_TEMPLATE, "# changed\n");
    let changed = format!("uncommitted changes in example/operator/operator.sh and {CSV_TEMPLATE}");
    project.ok("release --dry-run").says("a real run would stop").says(&changed);
    project.ok("release --dry-run --skip publish").lacks("uncommitted");

    // A pipeline that takes the version from the tag does not commit its bump.
    project.commit("change");
    project.git("tag v1.3.0");
    project.ok("bump 1.3.0");
    project.ok("release --dry-run").lacks("uncommitted");
    project.replace("olmship.yaml", "caches", "others");
    project.ok("release --dry-run").says("uncommitted changes in olmship.yaml");
}

#[test]
fn bump_raises_a_chart_that_has_the_operators_next_version_by_chance() {
    for app_version in ["1.2.0", "1.6.21"] {
        let project = with_chart("1.2.1", app_version);
        project.commit("start");
        project.ok("bump patch");
        project.ok("bump 1.2.1 --commit");
        assert_eq!(project.yaml(CHART)["version"], "1.2.2");
    }
    let project = with_chart("1.2.0", "1.2.0");
    project.commit("start");
    project.replace(CHART, "\nversion: 1.2.0", "\nversion: 1.2.1");
    project.ok("bump patch");
    assert_eq!(chart_versions(&project), ["1.2.1"; 3]);
}

#[test]
fn a_backwards_bump_asks_for_the_charts_own_version() {
    let project = with_chart("0.5.0", "1.2.0");
    project.commit("start");
    project.run("bump 1.1.1 --allow-backwards").exits(2).says("cannot choose the chart's version").says("Chart.yaml:");
    assert_eq!(project.git("status --porcelain"), "");
    project.replace(CHART, "0.5.0", "0.4.2");
    project.ok("bump 1.1.1 --allow-backwards");
    assert_eq!(chart_versions(&project), ["0.4.2", "1.1.1", "1.1.1"]);
}

#[test]
fn bump_moves_each_version_of_the_chart_that_follows_the_operator() {
    for (version, app_version, wanted) in [
        ("1.2.0", "1.2.0", ["1.3.0", "1.3.0", "1.3.0"]),
        ("v1.2.0", "v1.2.0-community", ["v1.3.0", "v1.3.0-community", "1.3.0"]),
        ("0.4.1", "1.2.0", ["0.5.0", "1.3.0", "1.3.0"]),
        ("0.4.1", "1.6.21", ["0.5.0", "1.6.21", "1.3.0"]),
    ] {
        let project = with_chart(version, app_version);
        project.commit("start");
        project.ok("bump minor");
        // The second run finds the saved bump, and must not raise the chart again.
        project.ok("bump 1.3.0 --commit");
        assert_eq!(chart_versions(&project), wanted);
        assert_eq!(project.git("status --porcelain"), "");
    }
}

#[test]
fn bump_catches_the_chart_up_with_a_version_that_was_set_by_hand() {
    let project = with_chart("0.4.1", "1.2.0");
    project.configure("/bump/files", json!([{"path": CHART}]));
    project.commit("start");
    project.configure("/version", json!("1.2.1"));
    project.commit("set the version");
    project.ok("bump 1.2.1").says("the chart's own version from 0.4.1 to 0.4.2");
    assert_eq!(chart_versions(&project), ["0.4.2", "1.2.1", "1.2.1"]);
}

#[test]
fn a_chart_that_missed_the_bump_stops_the_release() {
    let stops = |project: &Sandbox, said: &str| {
        project.run("release --dry-run").exits(1).says(said).says("Chart.yaml:");
        assert!(!project.path("dist").exists());
    };
    stops(&with_chart("1.2.0", "1.1.0"), "`appVersion` is 1.1.0, but this release is 1.2.0");
    stops(&with_chart("0.0.0-dev", "1.2.0"), "placeholder");
    for (version, bumped, said) in
        [("1.2.0", "1.3.0", "but this release is 1.3.0"), ("0.4.1", "0.5.0", "at the tag v1.2.0")]
    {
        let project = with_chart(version, "1.2.0");
        project.commit("start");
        if version == "0.4.1" {
            project.git("tag v1.2.0");
        }
        project.ok("bump minor");
        project.replace(CHART, &format!("\nversion: {bumped}"), &format!("\nversion: {version}"));
        project.commit("bump");
        stops(&project, said);
    }
}
