use serde_json::json;

use crate::support::{RENDERED_CSV, Sandbox};

fn with_makefile() -> Sandbox {
    let project = Sandbox::example();
    project.write("Makefile", "VERSION ?= 1.2.0\n");
    project.append("olmship.yaml", "bump: {files: [{path: Makefile}]}\n");
    project.commit("start");
    project
}

#[track_caller]
fn assert_tag_agrees(project: &Sandbox, version: &str) {
    for file in ["olmship.yaml", "Makefile", RENDERED_CSV] {
        let text = project.git(&format!("show v{version}:{file}"));
        assert!(text.lines().any(|line| line.ends_with(&format!(" {version}"))), "{file}: {text}");
    }
    assert_eq!(project.git("status --porcelain"), "");
}

fn set_hook(project: &Sandbox, script: &str) {
    project.install("pre-commit", script);
    project.git(&format!("config core.hooksPath {}", project.path("../bin").display()));
}

#[test]
fn after_a_failed_commit_either_call_finishes_the_bump() {
    for call in ["bump minor --tag", "bump 1.3.0 --tag"] {
        let project = with_makefile();
        project.ok("bump 1.3.0-rc.1 --tag");
        set_hook(&project, "exit 1");
        project.run("bump minor --tag").exits(3).says("run the same command again");
        set_hook(&project, "true");
        project.ok(call).lacks("Warning");
        assert_tag_agrees(&project, "1.3.0");
        project.ok("bump minor --tag");
        assert_tag_agrees(&project, "1.4.0");
    }
}

#[test]
fn a_bump_that_was_given_up_is_forgotten() {
    let project = with_makefile();
    set_hook(&project, "exit 1");
    project.run("bump patch --commit").exits(3);
    project.git("reset --hard");
    project.ok("bump patch").says("1.2.0 -> 1.2.1").lacks("Finishing");
}

#[test]
fn files_that_lag_behind_the_config_are_brought_in_step_before_the_tag() {
    let project = with_makefile();
    project.replace("olmship.yaml", "version: 1.2.0", "version: 1.3.0");
    project.ok("bump 1.3.0 --tag");
    assert_tag_agrees(&project, "1.3.0");
}

#[test]
fn an_uncommitted_source_stops_a_tag_and_other_edits_are_named() {
    let project = with_makefile();
    project.replace("example/sample.yaml", "size: 2", "size: 3");
    project.run("bump patch --tag").exits(2).says("example/sample.yaml");
    assert_eq!(project.git("status --porcelain"), "M example/sample.yaml");
    project.commit("a larger sample");
    project.append("Makefile", "LOCAL = 1\n");
    project.ok("bump patch --tag -q").says("your other changes to Makefile");
}

#[test]
fn a_hook_that_rewrites_the_bundle_stops_the_tag() {
    let project = with_makefile();
    set_hook(&project, &format!("echo '# formatted' >> {RENDERED_CSV}"));
    project.run("bump patch --tag").exits(3).says("a git hook has changed");
    assert_eq!(project.git("tag"), "");
}

#[test]
fn a_finished_operand_bump_is_already_done() {
    let project = with_makefile();
    project.configure("/values/tag", json!("1.6"));
    project.commit("an operand");
    for _ in 0..2 {
        project.ok("bump 1.7 --operand tag --commit");
        assert_eq!(project.git("rev-list --count HEAD"), "3");
    }
}

#[test]
fn no_tag_is_made_whose_clone_would_render_another_bundle() {
    let project = with_makefile();
    project.run("bump minor --tag --set channels=[fast]").exits(2).says("`--set` changes the bundle");
    project.write("templates/notes.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}}");
    project.write(".gitignore", "/bundle/manifests/notes.yaml");
    project.commit("notes");
    project.run("bump minor --tag").exits(2).says("git ignores the bundle's manifests/notes.yaml");
    project.write(".gitignore", "");
    set_hook(&project, &format!("echo '# hook' >> {RENDERED_CSV}; git add {RENDERED_CSV}"));
    project.run("bump minor --tag").exits(3).says("a git hook has changed");
    assert_eq!(project.git("tag"), "");
}

#[test]
fn a_tag_that_cannot_be_made_stops_the_bump_before_it_writes() {
    let project = with_makefile();
    project.run("bump minor --tag --set bump.tagPrefix=a..b").exits(2).says("git takes no tag");
    assert_eq!(project.git("status --porcelain"), "");
    project.git("tag v1.3.0");
    project.ok("bump 1.3.0 --commit");
    project.run("bump 1.3.0 --tag").exits(2).says("the tag v1.3.0 exists already");
}
