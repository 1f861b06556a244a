//! The parts of running a generator that apply only to Helm.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use olmship_base::diagnostic::Problem;
use olmship_base::yaml::Document;
use olmship_base::{files, yaml};
use serde_json::{Map, Value, json};

use super::Generator;
use super::chart::Chart;
use super::skipped::SkippedManifest;

impl Generator {
    /// Reads the chart, and checks its values files and dependencies. Returns None for kustomize.
    pub(super) fn checked_chart<'a>(&'a self, used: &'a [PathBuf]) -> Result<Option<Chart<'a>>> {
        let Self::Helm { chart, values, .. } = self else { return Ok(None) };
        let chart = Chart::read(chart, used)?;
        chart.require_every_value(values)?;
        chart.require_current_dependencies()?;
        Ok(Some(chart))
    }

    /// Fails on an entry of `set` that the chart never mentions, and that does not change its output.
    pub(super) fn refuse_unknown_values(
        &self,
        chart: &Chart,
        output: &Document,
        run: impl Fn(&Self) -> Result<Document>,
    ) -> Result<()> {
        let Self::Helm { set, .. } = self else { return Ok(()) };
        for name in set.keys() {
            if chart.may_know_value(name)? {
                continue;
            }
            let mut without = self.clone();
            if let Self::Helm { set, .. } = &mut without {
                set.shift_remove(name);
            }
            // The value is unused only if the chart gives the same output without it. A chart that fails without the
            // value does use it.
            if run(&without).is_ok_and(|other| other.text() == output.text()) {
                bail!(unknown_value(self.folder(), name));
            }
        }
        Ok(())
    }

    /// Renders the chart as if the cluster had every API that the templates test for. Returns None if there is no such
    /// API to add.
    pub(super) fn render_with_optional_apis(
        &self,
        chart: &Chart,
        run: impl Fn(&Self) -> Result<Document>,
    ) -> Option<SkippedManifest> {
        let mut with_apis = self.clone();
        let Self::Helm { args, .. } = &mut with_apis else { return None };
        let missing =
            chart.optional_apis().into_iter().filter(|api| !args.iter().any(|argument| argument.contains(api)));
        let api_arguments: Vec<String> = missing.map(|api| format!("--api-versions={api}")).collect();
        if api_arguments.is_empty() {
            return None;
        }
        args.extend_from_slice(&api_arguments);
        // A failure is ignored: the chart may need more values on a cluster that has these APIs. It then produces no
        // additional objects with its current values, so the bundle lacks none.
        run(&with_apis).ok().map(|output| SkippedManifest::of_optional_apis(output, &api_arguments))
    }
}

pub(super) fn unknown_value(chart: &Path, name: &str) -> Problem {
    Problem::input(format!("the chart {} has no value `{name}`, and setting it changes nothing", chart.display()))
        .help("use the name from the chart's values.yaml, or remove it")
}

/// Returns a time zone whose date now differs from UTC's. Running the chart again in that zone reveals where it prints
/// today's date.
pub(super) fn time_zone_with_other_date() -> &'static str {
    const DAY: i64 = 24 * 60 * 60;
    // In these zone names, the sign is the opposite of the UTC offset.
    if jiff::Timestamp::now().as_second().rem_euclid(DAY) < DAY * 11 / 24 { "Etc/GMT+12" } else { "Etc/GMT-14" }
}

/// Converts values with dotted names, such as `image.tag`, into nested Helm values.
pub(super) fn nested_values(set: &Map<String, Value>) -> Result<Value, Problem> {
    let mut values = json!({});
    for (name, value) in set {
        let path = yaml::Path::parse(name).unwrap_or_else(|| yaml::Path::of(&[name]));
        match path.entry_or_item(&mut values) {
            Some(entry) if entry.is_null() => entry.clone_from(value),
            _ => {
                return Err(Problem::input(format!("the Helm value `{name}` cannot be set"))
                    .help("set each value once, and number the items of a list from 0 without gaps"));
            }
        }
    }
    Ok(values)
}

/// Returns the archives and folders in `charts/` that a Chart.yaml or requirements.yaml among `files` declares as
/// dependencies.
pub(super) fn dependencies(files: &[PathBuf]) -> Result<Vec<PathBuf>, Problem> {
    let mut found = Vec::new();
    for list in files.iter().filter(|file| file.ends_with("Chart.yaml") || file.ends_with("requirements.yaml")) {
        let charts = list.with_file_name("charts");
        if !files::is_folder(&charts)? {
            continue;
        }
        for dependency in Document::read(list)?.root().get("dependencies").items() {
            let name = dependency.get("name").text();
            let is_archive = |file: &&PathBuf| {
                let file_name = files::folder_name(file);
                file.parent() == Some(&charts)
                    && file_name.starts_with(&format!("{name}-"))
                    && file_name.ends_with(".tgz")
            };
            found.extend(files.iter().filter(is_archive).cloned());
            found.push(charts.join(name));
        }
    }
    Ok(found)
}
