use serde_json::json;

use crate::support::{CSV_TEMPLATE, Sandbox, files};

#[test]
fn input_past_a_limit_is_refused() {
    let aliases: String =
        (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    for text in [format!("a0: &a0 x\n{aliases}"), "[".repeat(100_000), "- ".repeat(100_000)] {
        for file in ["olmship.yaml", "templates/hostile.yaml", "example/sample.yaml"] {
            let project = Sandbox::example();
            project.write(file, &text);
            project.run("render").exits(2).says(file).says("limit");
        }
    }
}

#[test]
fn a_huge_file_is_refused() {
    let project = Sandbox::example();
    for folder in ["templates", "bundle/manifests"] {
        std::fs::File::create(project.path(folder).join("huge.yaml")).unwrap().set_len(1 << 30).unwrap();
    }
    project.run("render").exits(2).says("huge.yaml").says("limit");
    project.run("check bundle").exits(1).says("huge.yaml").says("limit");
}

#[test]
fn a_template_cannot_run_away() {
    let looping = "{% for a in range(end=99999) %}{% for b in range(end=99999) %}# a comment that never ends\n{% endfor %}{% endfor %}";
    for text in [
        looping,
        &format!("{{% include \"{}\" %}}", CSV_TEMPLATE.trim_start_matches("templates/")),
        &format!("{{{{ {} }}}}", "(".repeat(100_000)),
    ] {
        let project = Sandbox::example();
        project.append(CSV_TEMPLATE, text);
        project.run("render").exits(2).says(CSV_TEMPLATE);
    }
}

#[test]
fn no_name_leads_out_of_the_project() {
    let project = Sandbox::example();
    project.write("../secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: private}}\n");
    for setting in [
        "package=../../out",
        "hubs.openshift.package=../out",
        "samples=[../secret.yaml]",
        "submit.template=../secret.yaml",
    ] {
        project.run(&format!("release --dry-run --set {setting}")).exits(2);
    }
    project.write("objects.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: ../../../../out}}");
    project.configure("/manifests", json!([{"path": "objects.yaml"}]));
    project.ok("render");
    assert_eq!(files(&project.path("bundle/manifests")).len(), 3);
    project.configure("/bump/files", json!([{"path": "../secret.yaml"}]));
    project.run("bump patch").exits(2).says("outside the project");
}

#[cfg(unix)]
#[test]
fn no_link_leads_out_of_the_project() {
    let project = Sandbox::example();
    project.write("../outside/secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: private}}\n");
    for (link, target) in
        [("templates/secret.yaml", "../outside/secret.yaml"), ("templates/more", "../outside"), ("dist", "../outside")]
    {
        std::os::unix::fs::symlink(project.path(target), project.path(link)).unwrap();
        project.run("release --dry-run").exits(2).says(link);
        std::fs::remove_file(project.path(link)).unwrap();
    }
    assert_eq!(files(&project.path("../outside")).len(), 1);
}
