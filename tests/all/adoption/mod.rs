//! `init` on a team's repository reproduces the bundle that the team ships, or reports the differences.

mod bump_files;
mod changes;
mod charts;
mod history;
mod images;
mod init;
mod patches;
mod questions;
mod rerun;
mod second_package;
mod sources;
mod variants;
mod wrong_releases;

use serde_json::Value;

use crate::support::{POD, Sandbox};

const MANIFESTS: &str = include_str!("../../data/manifests.yaml");
const CSV: &str = "bundle/manifests/gear-operator.clusterserviceversion.yaml";
const BASE: &str = "deploy/base.yaml";
const HUBS: &str =
    "--set hubs.operatorhub=null --set hubs.openshift.repo=hub --set hubs.openshift.openshiftVersions=v4.18";

/// Plain manifests with a base CSV, as kubebuilder's build gives them.
pub fn repository() -> Sandbox {
    let project = Sandbox::empty();
    project.write("deploy/all.yaml", MANIFESTS);
    project.write(BASE, include_str!("../../data/base-csv.yaml"));
    project.write("hub/operators/.keep", "");
    project
}

fn adopted() -> Sandbox {
    let project = repository();
    project.ok(&format!("init --from deploy {HUBS}"));
    project
}

/// Returns a repository from before its adoption, with a bundle and no config.
fn with_teams_bundle() -> Sandbox {
    let project = adopted();
    project.ok("render");
    for name in ["olmship.yaml", "olmship.schema.json", "bundle/bundle.Dockerfile"] {
        project.remove(name);
    }
    project
}

fn init(project: &Sandbox) -> Value {
    project.ok(&format!("init --from deploy --format json {HUBS}")).json()
}

/// Puts the team's bundle into the hub as `version`, with these replacements in its files.
fn publish(project: &Sandbox, folder: &str, version: &str, edits: &[(&str, &str)]) {
    for (name, bytes) in crate::support::files(&project.path("bundle")) {
        let text = String::from_utf8(bytes).unwrap();
        let edited = edits.iter().fold(text, |text, (old, new)| text.replace(old, new)).replace("0.4.0", version);
        project.write(format!("hub/operators/{folder}/{version}/{}", name.display()), edited);
    }
}

fn edit_csv(project: &Sandbox, pointer: &str, value: Value) {
    let mut csv = project.yaml(CSV);
    crate::support::set(&mut csv, pointer, value);
    project.write(CSV, yaml_serde::to_string(&csv).unwrap());
}

fn container(project: &Sandbox) -> Value {
    project.yaml(CSV).pointer(POD).unwrap()["containers"][0].clone()
}

fn set_variables(project: &Sandbox, variables: &str) {
    project.replace("deploy/all.yaml", "          args:", &format!("          env: [{variables}]\n          args:"));
}
