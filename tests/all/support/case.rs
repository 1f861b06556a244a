//! A test case for `check`: a valid package of two or three versions, and edits to it.

use base64::Engine;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{POD, Sandbox, repository, set};

/// New values, keyed by `FILE` or `FILE#POINTER`. `csv`, `crd`, `annotations`, `deployment`, `pod` and `schema` are
/// shortcuts.
pub type Edits = IndexMap<String, Value>;

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub hub: Option<String>,
    /// The command to run instead of `check`, for a rule that needs the built image.
    command: Option<String>,
    /// More arguments for `check`.
    pub flags: String,
    /// `all` edits every version, `old` edits 1.0.0, and `new` edits 1.1.0. `third` adds and edits a 1.2.0.
    all: Edits,
    old: Edits,
    new: Edits,
    third: Option<Edits>,
    /// Edits of files outside the bundles, keyed by their paths in the package's folder.
    package: Edits,
    /// Adds a ConfigMap with this many incompressible bytes to 1.1.0.
    noise: Option<u64>,
    /// Edits of the example project. If set, that project is checked instead of a package, as some rules need a config.
    project: Option<Edits>,
    /// A similar case on which the rule must not fire. It uses the same hub unless it names another.
    pub near_miss: Option<Box<Case>>,
    /// Text from the error with which real OLM stalls on this upgrade, or `None` if the upgrade succeeds.
    pub stalls: Option<String>,
    /// Like `stalls`, for real OLM v1.
    pub stalls_on_v1: Option<String>,
    /// The expected findings, each as `severity rule`.
    pub finds: Vec<String>,
}

pub fn cases(file: &str) -> IndexMap<String, Case> {
    yaml_serde::from_str(&std::fs::read_to_string(repository().join("tests/data").join(file)).unwrap()).unwrap()
}

impl Case {
    /// Runs `check` on the case. Returns the sandbox with the case's files, and the findings.
    pub fn check(&self, hub: Option<&str>) -> (Sandbox, Vec<Value>) {
        let (sandbox, path) = match &self.project {
            Some(edits) => (edited_example(edits), String::new()),
            None => {
                let sandbox = Sandbox::empty();
                let path = self.write(&sandbox, "widget", "example.com/widget:1");
                (sandbox, path)
            }
        };
        let hub = hub.map(|hub| format!("--hub {hub}")).unwrap_or_default();
        let command = self.command.as_deref().unwrap_or("check");
        let findings = sandbox.run(&format!("{command} {path} --format json {hub} {}", self.flags)).findings();
        (sandbox, findings)
    }

    /// Writes the package into a hub, and returns its path. Cases that share a cluster need different names.
    pub fn write(&self, sandbox: &Sandbox, name: &str, image: &str) -> String {
        let folder = format!("hub/operators/{name}");
        let save = |folder: &str, files: Edits| {
            for (file, content) in files.into_iter().filter(|(_, content)| !content.is_null()) {
                let text = content.as_str().map_or_else(|| yaml_serde::to_string(&content).unwrap(), str::to_owned);
                let text = text.replace("NAME", name).replace(&format!("{name}SPACE"), "NAMESPACE");
                let text = text.replace("IMAGE", image).replace(&format!("_{image}"), "_IMAGE");
                sandbox.write(format!("{folder}/{}", file.replace("NAME", name)), text);
            }
        };
        let versions = [("1.0.0", Some(&self.old)), ("1.1.0", Some(&self.new)), ("1.2.0", self.third.as_ref())];
        let mut previous = None;
        for (version, edits) in versions.into_iter().filter_map(|(version, edits)| Some((version, edits?))) {
            let mut files = widget(version);
            apply(
                &mut files,
                &Edits::from([("csv#/spec/replaces".to_owned(), previous.replace(format!("NAME.v{version}")).into())]),
            );
            apply(&mut files, &self.all);
            apply(&mut files, edits);
            save(&format!("{folder}/{version}"), files);
        }
        let mut files = Edits::from([("ci.yaml".to_owned(), json!({"updateGraph": "replaces-mode"}))]);
        apply(&mut files, &self.package);
        if let Some(bytes) = self.noise {
            files.insert("1.1.0/manifests/noise.yaml".to_owned(), noisy_config_map(bytes).into());
        }
        save(&folder, files);
        folder
    }
}

/// Returns the files of a bundle on which no rule fires.
pub fn widget(version: &str) -> Edits {
    yaml_serde::from_str(&include_str!("../../data/widget.yaml").replace("X.Y.Z", version)).unwrap()
}

fn edited_example(edits: &Edits) -> Sandbox {
    let project = Sandbox::example();
    let mut files = Edits::from([("olmship.yaml".to_owned(), project.yaml("olmship.yaml"))]);
    apply(&mut files, edits);
    for (file, content) in files {
        project.write(file, yaml_serde::to_string(&content).unwrap());
    }
    project
}

fn noisy_config_map(bytes: u64) -> String {
    let noise: Vec<_> =
        (0..bytes / 8).flat_map(|n| xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes()).to_le_bytes()).collect();
    let text = base64::engine::general_purpose::STANDARD.encode(noise);
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: noise}}\ndata: {{a: {text}}}\n")
}

pub fn apply(files: &mut Edits, edits: &Edits) {
    for (place, value) in edits {
        let (file, pointer) = place.split_once('#').unwrap_or((place, ""));
        let (file, start) = match file {
            "csv" => ("manifests/NAME.clusterserviceversion.yaml", ""),
            "deployment" => ("manifests/NAME.clusterserviceversion.yaml", "/spec/install/spec/deployments/0"),
            "pod" => ("manifests/NAME.clusterserviceversion.yaml", POD),
            "crd" => ("manifests/widgets.yaml", ""),
            "schema" => ("manifests/widgets.yaml", "/spec/versions/0/schema/openAPIV3Schema/properties/spec"),
            "annotations" => ("metadata/annotations.yaml", "/annotations"),
            file => (file, ""),
        };
        // `=FILE` stands for a copy of that file.
        let copy = value.as_str().and_then(|text| files.get(text.strip_prefix('=')?)).cloned();
        set(
            files.entry(file.to_owned()).or_default(),
            &format!("{start}{pointer}"),
            copy.unwrap_or_else(|| value.clone()),
        );
    }
}
