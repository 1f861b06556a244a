//! `olmship catalog`, and releases into file-based catalogs. The hubs are local folders.

mod actions;
mod preserving;
mod releases;
mod rendering;
mod validation;
mod withdrawing;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Run, Sandbox};

pub const HUB: &str = "example/hubs/openshift";
pub const PACKAGE: &str = "example/hubs/openshift/operators/memcached-operator";
pub const TEMPLATE: &str = "example/hubs/openshift/operators/memcached-operator/catalog-templates/basic.yaml";

pub fn csv_of(hub: &str, version: &str) -> String {
    format!(
        "example/hubs/{hub}/operators/memcached-operator/{version}/manifests/memcached-operator.clusterserviceversion.yaml"
    )
}

/// Returns the example with `hub` as its only hub, which has published 1.0.0, 1.1.0 and 1.2.0.
pub fn published(hub: &str) -> Sandbox {
    let project = Sandbox::example();
    let other = if hub == "openshift" { "operatorhub" } else { "openshift" };
    project.configure(&format!("/hubs/{other}"), Value::Null);
    project.ok("submit --dry-run");
    project.merge_into(hub);
    project
}

pub fn migrated() -> Sandbox {
    let project = published("openshift");
    merge(&project, "migrate");
    project
}

/// Runs `olmship catalog ACTION` as a dry run, and applies its pull request to the hub's folder.
#[track_caller]
pub fn merge(project: &Sandbox, action: &str) -> Run {
    let run = project.ok(&format!("catalog {action} --dry-run --format json"));
    let pull = &run.json()["pullRequests"][0];
    let hub = pull["hub"].as_str().unwrap();
    for path in pull["files"].as_array().unwrap() {
        let name = path.as_str().unwrap();
        if pull["deleted"].as_array().unwrap().contains(path) {
            project.remove(&format!("example/hubs/{hub}/{name}"));
        } else {
            project.write(format!("example/hubs/{hub}/{name}"), project.read(&format!("dist/{hub}/{name}")));
        }
    }
    run
}

pub fn catalog_file(openshift: &str) -> String {
    format!("{HUB}/catalogs/{openshift}/memcached-operator/catalog.yaml")
}

pub fn objects(project: &Sandbox, openshift: &str) -> Vec<Value> {
    let text = project.read(&catalog_file(openshift));
    yaml_serde::Deserializer::from_str(&text).map(|document| Value::deserialize(document).unwrap()).collect()
}

/// Returns the entries of each channel in one catalog, with CSV names shortened to their versions.
pub fn channels(project: &Sandbox, openshift: &str) -> Value {
    let mut channels = BTreeMap::new();
    for channel in objects(project, openshift).into_iter().filter(|object| object["schema"] == "olm.channel") {
        let entries = channel["entries"].to_string().replace("memcached-operator.v", "");
        let mut entries: Vec<Value> = serde_json::from_str(&entries).unwrap();
        entries.sort_by_key(|entry| entry["name"].to_string());
        channels.insert(channel["name"].as_str().unwrap().to_owned(), entries);
    }
    json!(channels)
}

pub fn chain() -> Value {
    json!([{"name": "1.0.0"}, {"name": "1.1.0", "replaces": "1.0.0"}, {"name": "1.2.0", "replaces": "1.1.0"}])
}
