use std::fs::File;

use serde_json::{Value, json};

use crate::support::{CRD_TEMPLATE, POD, RENDERED_CSV, Sandbox, files, repository, set, succeed};

const DEPLOYMENT: &str = "/spec/install/spec/deployments/0";

/// Applies `edits` to the CSV of the example's bundle, and adopts that bundle.
fn adopt(edits: &[(&str, Value)]) -> (Sandbox, Value) {
    let project = Sandbox::empty();
    project.copy(&repository().join("bundle"), "../bundle");
    let mut csv = project.yaml(&format!("../{RENDERED_CSV}"));
    edits.iter().for_each(|(pointer, value)| {
        set(&mut csv, &pointer.replace("POD", POD).replace("DEPLOYMENT", DEPLOYMENT), value.clone())
    });
    project.write(format!("../{RENDERED_CSV}"), yaml_serde::to_string(&csv).unwrap());
    project.ok("init --from ../bundle");
    project.ok("render");
    (project, csv)
}

fn bumped(project: &Sandbox, pointer: &str) -> Value {
    project.ok("bump 1.3.0");
    project
        .yaml(RENDERED_CSV)
        .pointer(&pointer.replace("POD", POD).replace("DEPLOYMENT", DEPLOYMENT))
        .cloned()
        .unwrap_or_default()
}

#[test]
fn a_bare_project_renders_and_cannot_be_released_until_it_is_filled_in() {
    let project = Sandbox::empty();
    let todo = project.ok("init --format json --set package=gears --set hubs=null").json()["todo"].to_string();
    project.ok("render");
    project.run("release --dry-run").exits(1).says("install/leftover-placeholder");
    let values = [
        ("values.summary", "Turns the gears of a cluster."),
        ("values.provider", "Acme"),
        ("values.email", "team@acme.test"),
        ("values.repository", "https://acme.test/gears"),
        ("images.operator.name", "localhost:5000/gears"),
    ];
    for (key, value) in values {
        assert!(todo.contains(key), "{todo}");
        project.configure(&format!("/{}", key.replace('.', "/")), json!(value));
    }
    project.ok("release --dry-run");
}

#[test]
fn nothing_is_overwritten() {
    for name in ["olmship.yaml", "templates/mine.yaml.tera", "olmship.schema.json"] {
        let project = Sandbox::empty();
        project.write(name, "mine");
        project.run("init").exits(2).says("overwrites nothing");
        assert_eq!(files(&project.path("")).len(), 1);
    }
}

#[test]
fn text_that_looks_like_a_template_survives() {
    let (project, original) = adopt(&[
        (
            "/spec/description",
            json!(
                "Use {{ .Values }}, {% raw %} or {# \"this\": #} {{{1.2.0\nRuns 1.2.0. Since 1.2.0: https://example.com/v1.2.0/docs\n"
            ),
        ),
        ("POD/containers/0/args", json!(["on", "4.20", "12345e6", "--host=1.2.0.1", "{1.2.0}"])),
    ]);
    assert_eq!(project.yaml(RENDERED_CSV), original);
    assert!(
        bumped(&project, "/spec/description")
            .as_str()
            .unwrap()
            .ends_with("Runs 1.3.0. Since 1.2.0: https://example.com/v1.3.0/docs\n")
    );
    assert_eq!(
        bumped(&project, "POD/containers/0/args"),
        json!(["on", "4.20", "12345e6", "--host=1.2.0.1", "{1.3.0}"])
    );
}

#[test]
fn values_of_the_adopted_release_do_not_reach_the_next_one() {
    let digest = format!("localhost:5000/example/memcached-operator@sha256:{}", "a".repeat(64));
    let (project, original) = adopt(&[
        ("POD/containers/0/image", json!(digest)),
        ("/spec/skips", json!(["memcached-operator.v1.1.1"])),
        ("/metadata/annotations/olm.skipRange", json!(">=1.0.0 <1.2.0")),
        ("/spec/minKubeVersion", json!("1.2.0")),
        ("POD/containers/0/env/0/value", json!("docker.io/library/memcached:1.2.0")),
    ]);
    assert_eq!(project.yaml(RENDERED_CSV), original);
    let image = json!("localhost:5000/example/memcached-operator:1.3.0");
    assert_eq!(bumped(&project, "POD/containers/0/image"), image);
    assert_eq!(bumped(&project, "/metadata/annotations/containerImage"), image);
    assert_eq!(bumped(&project, "/spec/skips"), Value::Null);
    assert_eq!(bumped(&project, "/metadata/annotations/olm.skipRange"), ">=1.0.0 <1.3.0");
    assert_eq!(bumped(&project, "/spec/minKubeVersion"), "1.2.0");
    assert_eq!(bumped(&project, "POD/containers/0/env/0/value"), "docker.io/library/memcached:1.2.0");
}

#[test]
fn a_selector_follows_the_version_only_with_the_deployments_name() {
    for (name, expected) in [("operator", "1.2.0"), ("operator-v1.2.0", "1.3.0")] {
        let labels = json!({"version": "1.2.0"});
        let (project, _) = adopt(&[
            ("DEPLOYMENT/name", json!(name)),
            ("DEPLOYMENT/spec/selector/matchLabels", labels.clone()),
            ("DEPLOYMENT/spec/template/metadata/labels", labels),
        ]);
        assert_eq!(bumped(&project, "DEPLOYMENT/spec/selector/matchLabels/version"), expected);
        assert_eq!(bumped(&project, "DEPLOYMENT/spec/template/metadata/labels/version"), expected);
    }
}

#[test]
fn a_version_label_in_a_copied_file_is_edited_in_place() {
    let project = Sandbox::empty();
    project.copy(&repository().join("bundle"), "bundle");
    project.replace("bundle/manifests/memcacheds.cache.example.com.yaml", "metadata:\n", "metadata:\n  labels: {version: v1.2.0} # mine\n  annotations: {controller-gen.kubebuilder.io/version: v1.2.0}\n");
    project.ok("init --from bundle");
    let before = project.read(CRD_TEMPLATE);
    project.ok("bump patch");
    assert_eq!(project.read(CRD_TEMPLATE), before.replacen("1.2.0", "1.2.1", 1));
}

#[test]
fn a_package_manifest_with_placeholders_becomes_variables() {
    let (example, project) = (Sandbox::example(), Sandbox::empty());
    let csv = example
        .read(RENDERED_CSV)
        .replace("operator:1.2.0", "operator:TAG_OVERRIDE")
        .replace("1.2.0", "0.0.0")
        .replace("memcached:1.6", "memcached:CACHE_TAG_OVERRIDE")
        .replace("Seamless Upgrades", "Seamless Upgrades\n    listens: 0.0.0.0");
    project.write("old/0.0.0/csv.yaml", csv);
    project.write("old/0.0.0/crd.yaml", example.read(CRD_TEMPLATE));
    project.write(
        "old/m.package.yaml",
        "packageName: memcached-operator\nchannels: [{name: beta, currentCSV: memcached-operator.v0.0.0}]\n",
    );
    project.ok("init --from old").says("values.cacheTag");
    project.ok("render --set values.cacheTag=1.7");
    let csv = project.read(RENDERED_CSV);
    assert!(
        ["operator:0.1.0", "memcached:1.7", "0.0.0.0"].iter().all(|text| csv.contains(text))
            && !csv.contains("OVERRIDE"),
        "{csv}"
    );
    assert_eq!(project.yaml("olmship.yaml")["channels"], json!(["beta"]));
}

#[test]
fn a_broken_package_file_is_an_error_and_its_channels_are_not_guessed() {
    let (example, project) = (Sandbox::example(), Sandbox::empty());
    project.write("old/1.2.0/csv.yaml", example.read(RENDERED_CSV));
    project.write("old/1.2.0/crd.yaml", example.read(CRD_TEMPLATE));
    project.write("old/m.package.yaml", "packageName: memcached-operator\nchannels: [{name: beta\n");
    for source in ["old", "old/1.2.0"] {
        project.run(&format!("init --from {source}")).exits(2).says("m.package.yaml:");
    }
}

#[test]
fn unreadable_metadata_is_kept_and_listed() {
    let project = Sandbox::empty();
    project.copy(&repository().join("bundle"), "bundle");
    project.write("bundle/metadata/dependencies.yaml", "dependencies: [\n");
    project.ok("init --from bundle").says("templates/metadata/_dependencies.yaml:");
    project.ok("render");
}

#[test]
fn a_hubs_package_gives_its_newest_bundle() {
    let project = Sandbox::empty();
    succeed(
        project.command("init --from").arg(repository().join("example/hubs/openshift/operators/memcached-operator")),
    );
    project.ok("render");
    assert_eq!(project.yaml(RENDERED_CSV)["spec"]["version"], "1.1.0");
    assert_eq!(project.yaml(RENDERED_CSV)["spec"]["replaces"], Value::Null);
}

#[test]
fn a_stream_on_stdin_is_saved_in_the_project() {
    let project = Sandbox::empty();
    succeed(
        project.command("init --from -").stdin(File::open(repository().join("tests/data/manifests.yaml")).unwrap()),
    );
    assert_eq!(project.yaml("olmship.yaml")["manifests"], json!([{"path": "manifests/stdin.yaml"}]));
    project.ok("render").says("gear-operator 0.4.0");
}

#[test]
fn a_pipeline_goes_to_the_repositorys_root() {
    let project = Sandbox::empty();
    project.commit("start");
    project.ok("init --config olm/olmship.yaml --ci github --on merge");
    let workflow = project.yaml(".github/workflows/olmship.yml");
    assert_eq!(workflow["env"]["OLMSHIP_CONFIG"], "olm/olmship.yaml");
    assert!(workflow["jobs"]["release"].to_string().contains("olmship auto-release"));
    project.ok("init --config olm/olmship.yaml --ci circleci");
    let config = project.yaml(".circleci/config.yml");
    assert_eq!(config["workflows"]["olmship"]["jobs"][1]["release"]["filters"]["tags"]["only"], "/^v[0-9].*/");
    assert!(config["jobs"]["release"].to_string().contains("olmship release --bump tag"));
}

#[test]
fn a_charts_templates_folder_is_not_used_for_olmships_templates() {
    let project = Sandbox::empty();
    project.write("templates/deployment.yaml", "theirs");
    project.ok("init");
    project.ok("render");
    assert_eq!(project.yaml("olmship.yaml")["folders"]["templates"], "olm-templates");
}

#[test]
fn the_operators_image_is_built_for_the_platforms_that_the_bundle_claims() {
    let project = Sandbox::empty();
    project.copy(&repository().join("bundle"), "../bundle");
    let mut csv = project.yaml(&format!("../{RENDERED_CSV}"));
    csv["metadata"]["labels"] =
        json!({"operatorframework.io/arch.arm64": "supported", "operatorframework.io/arch.s390x": "supported"});
    project.write(format!("../{RENDERED_CSV}"), yaml_serde::to_string(&csv).unwrap());
    project.write("Dockerfile", "FROM scratch");
    project.ok("init --from ../bundle");
    assert_eq!(project.yaml("olmship.yaml")["images"]["operator"]["platforms"], json!(["linux/arm64", "linux/s390x"]));
}

#[test]
fn a_package_whose_newest_version_cannot_be_read_is_refused() {
    let project = Sandbox::empty();
    project.copy(&Sandbox::example().path("example/hubs/openshift/operators/memcached-operator"), "../package");
    project.write("../package/1.1.0/manifests/memcached-operator.clusterserviceversion.yaml", "kind: [\n");
    project.run("init --from ../package").exits(2).says("1.1.0");
}

#[test]
fn an_adopted_prerelease_keeps_its_channel_beside_the_hubs() {
    let example = Sandbox::example();
    example.ok("render --set version=1.2.0-rc.1 --set prereleaseChannels=[alpha] --set channels=[alpha]");
    let project = Sandbox::empty();
    project.copy(&example.path("bundle"), "../bundle");
    project.copy(&example.path("example/hubs/openshift"), "hub");
    project.ok("init --from ../bundle --set hubs.openshift.repo=hub --set hubs.operatorhub=null");
    let config = project.yaml("olmship.yaml");
    assert_eq!(config["hubs"]["openshift"]["channels"][0], "stable");
    assert_eq!(config["prereleaseChannels"][0], "alpha");
}
