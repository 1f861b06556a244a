//! Tests on real published bundles. They are not in this repository: OLMSHIP_SHARED names their folder.

mod adoption;
mod diff;
mod install_manifest;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::rules::is_about_olm_failure;
use crate::services::mutations;
use crate::support::{Sandbox, files, required_variable, succeed};

pub fn shared(path: &str) -> PathBuf {
    dunce::canonicalize(required_variable("OLMSHIP_SHARED")).unwrap().join(path)
}

static CORPUS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("corpus");
    fs::create_dir_all(&folder).unwrap();
    succeed(Command::new("tar").arg("-xf").arg(shared("corpus/corpus.tar.xz")).arg("-C").arg(&folder));
    folder
});

static AUDIT: LazyLock<Vec<Value>> = LazyLock::new(|| check(&CORPUS.join("hub")));

fn check(path: &Path) -> Vec<Value> {
    crate::support::Run::from(Sandbox::empty().command("check --format json").arg(path).output().unwrap()).findings()
}

/// Returns the rows of a tab-separated table in OLMSHIP_SHARED, without its header.
pub fn rows(file: &str) -> Vec<Vec<String>> {
    let table = fs::read_to_string(shared(file)).unwrap();
    let rows: Vec<_> = table.lines().skip(1).map(|line| line.split('\t').map(String::from).collect()).collect();
    assert!(!rows.is_empty(), "{file} has no rows");
    rows
}

fn text<'a>(finding: &'a Value, key: &str) -> &'a str {
    finding[key].as_str().unwrap()
}

/// Returns the bundle that a finding is about, as `package/version`.
fn bundle_of(finding: &Value) -> String {
    text(finding, "file")
        .split("/hub/operators/")
        .nth(1)
        .unwrap_or_default()
        .split('/')
        .take(2)
        .collect::<Vec<_>>()
        .join("/")
}

#[test]
#[ignore = "needs OLMSHIP_SHARED"]
fn check_reports_bundle_errors_exactly_where_operator_sdk_fails() {
    let ours: BTreeSet<_> = AUDIT
        .iter()
        .filter(|finding| finding["severity"] == "error" && text(finding, "rule").starts_with("bundle/"))
        .map(bundle_of)
        .collect();
    let theirs: BTreeSet<_> =
        rows("corpus/sdk-verdicts.tsv").into_iter().filter(|row| row[1] == "fail").map(|row| row[0].clone()).collect();
    assert_eq!(ours, theirs);
}

#[test]
#[ignore = "needs OLMSHIP_SHARED"]
fn the_public_incidents_are_found() {
    let incidents = [
        ("grafana-operator/5.6.1", "upgrade/selector-changed"),
        ("datadog-operator/1.8.0", "upgrade/stored-version-dropped"),
        ("external-secrets-operator/0.4.3", "graph/channel-left"),
        ("percona-server-mongodb-operator/1.16.0", "install/invalid-skip-range"),
    ];
    for (bundle, rule) in incidents {
        assert!(AUDIT.iter().any(|finding| finding["rule"] == rule && bundle_of(finding) == bundle), "{bundle}");
    }
}

#[test]
#[ignore = "needs OLMSHIP_SHARED"]
fn the_upgrade_cases_get_their_verdicts() {
    let usual: Vec<_> =
        check(&shared("upgrades/unchanged")).into_iter().map(|finding| finding["rule"].clone()).collect();
    // The third set's cases add CRDs without examples or permissions.
    let beside_the_point = ["bundle/missing-example", "install/cannot-watch-owned-crd"];
    let sets = ["upgrades", "upgrades/second", "upgrades/third"]
        .map(|set| rows(&format!("{set}/expected.tsv")).into_iter().map(move |row| (set, row)));
    for (set, row) in sets.into_iter().flatten() {
        let mut findings = check(&shared(set).join(&row[0]));
        findings.retain(|finding| set != "upgrades/third" || !beside_the_point.contains(&text(finding, "rule")));
        let is_foreseeable_stall = row[1] == "stalls" && row[2] != "clean";
        assert!(!is_foreseeable_stall || findings.iter().any(is_about_olm_failure), "{}", row[0]);
        let has = |severity: &&str| {
            findings.iter().any(|finding| finding["severity"] == *severity && !usual.contains(&finding["rule"]))
        };
        assert_eq!(["error", "warning"].into_iter().find(has).unwrap_or("clean"), row[2], "{}", row[0]);
    }
}

#[test]
#[ignore = "needs OLMSHIP_SHARED"]
fn the_upgrade_cases_get_the_verdicts_of_olm_v1() {
    for row in rows("upgrades/v1.tsv") {
        let run = Sandbox::empty()
            .run(&format!("check {} --olm v1 --format json", shared("upgrades").join(&row[0]).display()));
        let stalls = |finding: &Value| {
            finding["severity"] == "error"
                && !["bundle/", "hub/"].iter().any(|family| text(finding, "rule").starts_with(family))
        };
        assert_eq!(run.findings().iter().any(stalls), row[1] == "stalls", "{}", row[0]);
    }
}

#[test]
#[ignore = "needs OLMSHIP_SHARED"]
fn the_reported_faults_are_found() {
    let rank = |severity: &str| ["note", "warning", "error"].iter().position(|known| *known == severity);
    let sets = ["cases/reports", "cases/reports/second"]
        .map(|set| rows(&format!("{set}/expected.tsv")).into_iter().map(move |row| (set, row)));
    let mut missed = Vec::new();
    for (set, row) in sets.into_iter().flatten() {
        let [faulty, fixed] = ["faulty", "fixed"].map(|side| {
            let folder = shared(set).join(&row[0]).join(side);
            Sandbox::empty().run(&format!("check {} {} --format json", folder.display(), row[1])).findings()
        });
        let names = regex::Regex::new(&row[3]).unwrap();
        let is_it = |finding: &Value| {
            rank(text(finding, "severity")) >= rank(&row[2])
                && (names.is_match(text(finding, "message")) || names.is_match(text(finding, "help")))
                && fixed.iter().all(|other| other["rule"] != finding["rule"])
        };
        if !faulty.iter().any(is_it) || fixed.iter().any(|finding| finding["severity"] == "error") {
            missed.push(row[0].clone());
        }
    }
    assert!(missed.is_empty(), "{missed:?}");
}

/// Returns the folders of a package's bundles, oldest first.
fn bundles_of(package: &Path) -> Vec<PathBuf> {
    let mut bundles: Vec<_> = fs::read_dir(package).unwrap().map(|entry| entry.unwrap().path()).collect();
    bundles.retain(|folder| folder.join("manifests").is_dir());
    bundles.sort_by_key(|folder| {
        semver::Version::parse(folder.file_name().unwrap().to_str().unwrap().trim_start_matches('v')).ok()
    });
    bundles
}

#[test]
#[ignore = "needs OLMSHIP_SHARED, etcd and the Kubernetes programs"]
fn check_refuses_the_changes_of_real_objects_that_the_api_server_refuses() {
    let mut objects = Vec::new();
    for package in fs::read_dir(CORPUS.join("hub/operators")).unwrap().map(|entry| entry.unwrap().path()) {
        let versions = fs::read_dir(package).unwrap().map(|entry| entry.unwrap().path().join("manifests"));
        let Some(manifests) = versions.filter(|folder| folder.is_dir()).max() else { continue };
        // Large files are left out, because the API server needs a second for each of the largest CRDs.
        for bytes in files(&manifests).into_values().filter(|bytes| bytes.len() < 200_000) {
            objects.extend(yaml_serde::from_slice(&bytes).iter().flat_map(mutations::objects_of));
        }
    }
    objects.sort_by_cached_key(Value::to_string);
    mutations::mutate_and_compare(objects, 6000);
}

#[test]
#[ignore = "needs OLMSHIP_SHARED"]
fn recently_merged_certified_bundles_pass_the_certified_rules() {
    let hub = Sandbox::empty();
    succeed(hub.program("tar").arg("-xf").arg(shared("corpus/certified.tar.xz")));
    let recent = hub.read("certified/recent.txt");
    assert_eq!(recent.lines().count(), 52);
    let is_recent = |file: &str| {
        file.ends_with("ci.yaml")
            || recent.lines().any(|bundle| file.starts_with(&format!("certified/operators/{bundle}/")))
    };
    let mut findings = hub.run("check certified --hub certified --format json").findings();
    findings.retain(|finding| {
        let is_of_hub = ["hub/", "bundle/"].iter().any(|family| text(finding, "rule").starts_with(family));
        finding["severity"] == "error" && is_of_hub && is_recent(text(finding, "file"))
    });
    assert_eq!(findings, [Value::Null; 0]);
}
