//! Real packages go through `init`, `render` and a dry run.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{CORPUS, bundles_of, text};
use crate::support::{Sandbox, files, set, succeed};

/// Bumps to an explicit version, because `bump patch` refuses a version with a suffix such as `-up.1`.
fn bump_patch(project: &Sandbox) {
    let version = semver::Version::parse(project.yaml("olmship.yaml")["version"].as_str().unwrap()).unwrap();
    project.ok(&format!("bump {}.{}.{}", version.major, version.minor, version.patch + 1));
}

/// Returns a bundle's objects and metadata, without the fields that rendering is allowed to change.
fn content(folder: &Path) -> Vec<Value> {
    let files = files(folder)
        .into_iter()
        .filter(|(name, _)| ["manifests", "metadata", "tests"].iter().any(|folder| name.starts_with(folder)));
    let documents = |(_, bytes): (PathBuf, Vec<u8>)| {
        yaml_serde::Deserializer::from_slice(&bytes)
            .map_while(|document| Value::deserialize(document).ok())
            .collect::<Vec<_>>()
    };
    let mut objects: Vec<_> = files.flat_map(documents).filter(|object| !object.is_null()).collect();
    for object in &mut objects {
        if object["kind"] == "ClusterServiceVersion" {
            set(object, "/spec/replaces", Value::Null);
            set(object, "/metadata/annotations/createdAt", Value::Null);
        }
        object.sort_all_objects();
    }
    objects.sort_by_cached_key(Value::to_string);
    objects
}

/// Describes the first difference between two values. Returns `None` if they are equal.
fn difference(a: &Value, b: &Value) -> Option<String> {
    match (a, b) {
        _ if a == b => None,
        (Value::Object(ours), Value::Object(theirs)) => ours
            .keys()
            .chain(theirs.keys())
            .find_map(|key| Some(format!("/{key}{}", difference(&a[key], &b[key])?)))
            .or(Some(" has a null".to_owned())),
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            ours.iter().zip(theirs).find_map(|(a, b)| difference(a, b))
        }
        _ => Some(format!(": {:.200} became {:.200}", a.to_string(), b.to_string())),
    }
}

#[test]
#[ignore = "needs OLMSHIP_SHARED"]
fn each_newest_bundle_survives_init_and_render() {
    let mut differences = Vec::new();
    for package in fs::read_dir(CORPUS.join("hub/operators")).unwrap().map(|entry| entry.unwrap().path()) {
        let project = Sandbox::empty();
        succeed(project.command("init --from").arg(&package));
        // The examples in this package's CSV hold real private keys.
        if package.ends_with("datatrucker-operator") {
            project.run("render").exits(2).says("holds a private key");
            continue;
        }
        project.ok("render");
        let version = project.yaml("olmship.yaml")["version"].as_str().unwrap().to_owned();
        let original = [package.join(&version), package.join(format!("v{version}"))]
            .into_iter()
            .find(|folder| folder.is_dir())
            .unwrap();
        differences.extend(
            difference(&json!(content(&original)), &json!(content(&project.path("bundle"))))
                .map(|place| format!("{}: {place}", original.display())),
        );
        bump_patch(&project);
        let csv = content(&project.path("bundle"))
            .into_iter()
            .find(|object| object["kind"] == "ClusterServiceVersion")
            .unwrap();
        for field in [&csv["metadata"]["name"], &csv["spec"]["version"], &csv["spec"]["skips"]] {
            assert!(!field.to_string().contains(&format!("{version}\"")), "{}: {field}", package.display());
        }
    }
    // bpfd-operator names an image of its own by `latest`, and `init` makes that image follow the version.
    let intended = r#"bpfd-agent:latest" became "quay.io/bpfd/bpfd-agent:v0.3.0""#;
    assert!(matches!(&differences[..], [only] if only.ends_with(intended)), "{}", differences.join("\n"));
}

#[test]
#[ignore = "needs OLMSHIP_SHARED"]
fn each_package_with_catalogs_accepts_its_next_patch_release() {
    let packages = fs::read_dir(CORPUS.join("hub/operators")).unwrap().map(|entry| entry.unwrap().path());
    let uses_catalogs = |package: &PathBuf| {
        fs::read(package.join("ci.yaml"))
            .is_ok_and(|ci| yaml_serde::from_slice::<Value>(&ci).unwrap()["fbc"]["enabled"] == true)
    };
    let packages: Vec<_> = packages.filter(uses_catalogs).collect();
    assert!(!packages.is_empty());
    for package in packages {
        let project = Sandbox::empty();
        succeed(project.command("init --from").arg(&package));
        project.configure("/hubs", json!({"openshift": {"repo": CORPUS.join("hub")}}));
        bump_patch(&project);
        let run = project.run("submit --dry-run --format json");
        let is_of_catalog =
            |finding: &&Value| ["graph/multiple-heads", "hub/invalid-release-config"].contains(&text(finding, "rule"));
        assert_eq!(run.findings().iter().find(is_of_catalog), None);
        assert!(
            files(&project.path("dist")).keys().any(|name| name.ends_with("release-config.yaml")),
            "{}",
            package.display()
        );
    }
}

#[test]
#[ignore = "needs OLMSHIP_SHARED"]
fn a_dry_run_of_a_real_release_fits_on_a_screen() {
    let project = Sandbox::empty();
    let package = CORPUS.join("hub/operators/grafana-operator");
    let newest = bundles_of(&package).pop().unwrap();
    project.copy(&package, "hub/operators/grafana-operator");
    project.remove(&format!("hub/operators/grafana-operator/{}", newest.file_name().unwrap().display()));
    succeed(project.command("init --set hubs.operatorhub.repo=hub --set hubs.openshift.repo=hub --from").arg(newest));
    let text = project.ok("release --dry-run").says("Changes since").all();
    assert!(text.lines().count() <= 60, "{text}");
}
