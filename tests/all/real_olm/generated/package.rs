//! A generated package on disk, and the catalog that opm renders from it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::generator::{CSV, Upgrade};
use crate::support::{Edits, required_variable};

#[derive(Clone)]
pub struct Package {
    /// Also the name of its namespace, and the start of its API group.
    pub name: String,
    pub folder: PathBuf,
    /// One that the old version supports. If the new version drops a mode, it is that one.
    pub install_mode: String,
    pub example: Value,
    skip_range: Value,
}

impl Package {
    /// Writes the upgrade as `parent/name`. `port` stands for PORT.
    pub fn write(upgrade: &Upgrade, parent: &Path, name: String, port: usize) -> Self {
        let image = required_variable("OLMSHIP_TEST_BUSYBOX");
        let fill = |text: &str| {
            let text = text.replace("OPERATOR_CONDITION_NAME", "\0").replace("NAME", &name);
            text.replace('\0', "OPERATOR_CONDITION_NAME")
                .replace("IMAGE", &image)
                .replace("\"PORT\"", &port.to_string())
        };
        let folder = parent.join(&name);
        for (version, files) in [("1.0.0", &upgrade.old), ("1.1.0", &upgrade.new)] {
            for (file, content) in files {
                write(&folder.join(version).join(fill(file)), &fill(&format!("{content:#}")));
            }
        }
        write(&folder.join("ci.yaml"), "updateGraph: replaces-mode\n");
        let kept = install_modes(&upgrade.new);
        let dropped = install_modes(&upgrade.old).into_iter().find(|mode| !kept.contains(mode));
        let install_mode = dropped.unwrap_or("OwnNamespace").to_owned();
        let examples = csv(&upgrade.old)["metadata"]["annotations"]["alm-examples"].as_str().unwrap();
        let example = serde_json::from_str::<Value>(&fill(examples)).unwrap()[0].take();
        let skip_range = csv(&upgrade.new)["metadata"]["annotations"]["olm.skipRange"].clone();
        Self { name, folder, install_mode, example, skip_range }
    }

    /// Adds the package to the catalog in `catalog`, or returns why opm refuses it.
    ///
    /// The catalog holds the manifests themselves, so OLM needs no pod to unpack a bundle.
    pub fn render_into(&self, catalog: &Path) -> Result<(), String> {
        let name = &self.name;
        let bundles = opm(Command::new("opm").arg("render").args(["1.0.0", "1.1.0"].map(|v| self.folder.join(v))))?;
        let package = json!({"schema": "olm.package", "name": name, "defaultChannel": "stable"});
        let old = format!("{name}.v1.0.0");
        let entries =
            json!([{"name": old}, {"name": format!("{name}.v1.1.0"), "replaces": old, "skipRange": self.skip_range}]);
        let channel = json!({"schema": "olm.channel", "package": name, "name": "stable", "entries": entries});
        let folder = catalog.join(name);
        write(&folder.join("catalog.json"), &format!("{package}\n{channel}\n{bundles}"));
        // One package that opm cannot serve would stop the whole catalog.
        let cache = tempfile::tempdir().unwrap();
        opm(Command::new("opm")
            .args(["serve", "--cache-only", "--pprof-addr=", "--termination-log"])
            .arg(cache.path().join("log"))
            .arg("--cache-dir")
            .args([&cache.path().join("cache"), &folder]))
        .map(drop)
        .inspect_err(|_| fs::remove_dir_all(&folder).unwrap())
    }
}

fn csv(files: &Edits) -> &Value {
    &files[CSV]
}

fn install_modes(files: &Edits) -> Vec<&str> {
    let modes = csv(files)["spec"]["installModes"].as_array().into_iter().flatten();
    modes.filter(|mode| mode["supported"] == true).filter_map(|mode| mode["type"].as_str()).collect()
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn opm(command: &mut Command) -> Result<String, String> {
    let output = command.output().expect("this test needs opm");
    if output.status.success() {
        Ok(String::from_utf8(output.stdout).unwrap())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).lines().last().unwrap().to_owned())
    }
}
