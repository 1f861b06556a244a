//! Helpers that all integration tests share.

mod case;
pub mod forge_release;
pub mod http;
pub mod pipeline;
mod sandbox;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use case::{Case, Edits, apply, cases, widget};
pub use sandbox::{Run, Sandbox};
use serde_json::Value;

pub const CSV_TEMPLATE: &str = "templates/memcached-operator.clusterserviceversion.yaml.tera";
pub const CRD_TEMPLATE: &str = "templates/memcacheds.cache.example.com.yaml";
pub const RENDERED_CSV: &str = "bundle/manifests/memcached-operator.clusterserviceversion.yaml";
pub const POD: &str = "/spec/install/spec/deployments/0/spec/template/spec";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn required_variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("this test needs {name}; see docs/contributing/development.md"))
}

/// Reads every file below a folder, keyed by its relative path.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries =
        fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display())).map(Result::unwrap);
    let below = |entry: fs::DirEntry| {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            files(&entry.path()).into_iter().map(|(path, bytes)| (name.join(path), bytes)).collect()
        } else {
            vec![(name, fs::read(entry.path()).unwrap())]
        }
    };
    entries.flat_map(below).collect()
}

/// Runs another program, which must succeed, and returns its stdout.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// Sets the value at a JSON pointer, creating missing parents. Null removes the key, and `-` appends to a list.
pub fn set(root: &mut Value, pointer: &str, value: Value) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return *root = value };
    if root.pointer(parent).is_none() {
        set(root, parent, if last == "-" { Value::Array(Vec::new()) } else { Value::Object(Default::default()) });
    }
    match (root.pointer_mut(parent).unwrap(), last.replace("~1", "/")) {
        (Value::Array(items), key) if key == "-" => items.push(value),
        (Value::Array(items), key) => items[key.parse::<usize>().unwrap()] = value,
        (Value::Object(map), key) if value.is_null() => drop(map.shift_remove(&key)),
        (parent, key) => parent[key] = value,
    }
}

/// Returns the values at a dotted path, in which `*` matches every entry of a list or a mapping.
pub fn select<'a>(root: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut found = vec![root];
    for step in path.split('.') {
        let mut below = Vec::new();
        for value in found {
            match (step, value) {
                ("*", Value::Array(items)) => below.extend(items),
                ("*", Value::Object(entries)) => below.extend(entries.values()),
                _ => below.extend(value.get(step)),
            }
        }
        found = below;
    }
    found
}
