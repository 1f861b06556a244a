//! Renders a Helm chart for a comparison with a bundle or with another chart.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use olmship_base::diagnostic::{Problem, listed};
use olmship_base::names::slug;
use olmship_base::yaml::Document;
use olmship_base::{files, progress};
use olmship_olm::bundle::{Bundle, Object};
use olmship_olm::diff::drift::RenderedChart;
use serde_json::{Map, Value};

use super::chart::Chart;
use super::generator::files_below;
use super::helm::unknown_value;
use super::manifest::Patterns;
use super::{Generator, Run, Sources, with_neutral_request};
use crate::config::{ChartConfig, HelmSource, ManifestSource, Project, unsaved_text};

/// Helm's limit for a release name, in bytes.
const MAX_RELEASE_NAME: usize = 53;

/// The values and arguments with which Helm renders a chart. The default is what users get.
#[derive(Clone, Default, PartialEq)]
pub struct ChartOptions {
    pub values: Vec<PathBuf>,
    pub set: Map<String, Value>,
    pub args: Vec<String>,
    /// The release name. None stands for the chart's name.
    pub release: Option<String>,
}

/// The chart of `publish.chart`, and the bundle that it must agree with.
pub struct ComparedChart {
    pub bundle: Bundle,
    /// The chart with the values that the config gives for the comparison.
    pub configured: RenderedChart,
    /// The chart with its default values. None if the chart requires other values.
    pub with_defaults: Option<RenderedChart>,
}

impl ChartOptions {
    pub fn with_api_versions(mut self, api_versions: &[String]) -> Self {
        self.args.extend(api_versions.iter().map(|api| format!("--api-versions={api}")));
        self
    }

    /// Renders the chart in `folder`. A subchart that has not been downloaded is left out, with a warning.
    pub fn render(&self, folder: &Path) -> Result<RenderedChart> {
        let used = files_below(folder)?;
        let missing = Chart::read(folder, &used)?.missing_dependencies()?;
        if missing.is_empty() {
            return self.render_edited(folder, &[]);
        }
        let mut edits = Vec::new();
        for list in
            ["Chart.yaml", "requirements.yaml"].map(|name| folder.join(name)).iter().filter(|list| used.contains(list))
        {
            let mut content = Document::read(list)?.root().to_json();
            if let Some(dependencies) = content.get_mut("dependencies").and_then(Value::as_array_mut) {
                dependencies.retain(|dependency| missing.iter().all(|name| dependency["name"] != **name));
            }
            edits.push((files::real_path(list)?, content.to_string()));
        }
        let rendered = self.render_edited(folder, &edits)?;
        let missing = listed(missing.iter().map(|name| format!("`{name}`")));
        progress::warn(format_args!(
            "{} is rendered without {missing}, which its charts/ folder lacks",
            folder.display()
        ));
        Ok(rendered)
    }

    /// Fails on a value that none of the charts in `folders` uses, which is most likely misspelled.
    pub fn require_used_values(&self, folders: &[&Path]) -> Result<()> {
        let unused = folders.iter().map(|folder| self.unused_values(folder)).collect::<Result<Vec<_>>>()?;
        let in_all = unused.into_iter().reduce(|mut common, other| {
            common.retain(|name, _| other.contains_key(name));
            common
        });
        in_all.into_iter().flatten().next().map_or(Ok(()), |(_, problem)| Err(problem.into()))
    }

    /// Returns the error for each value that the chart never mentions, and without which it gives the same output.
    fn unused_values(&self, folder: &Path) -> Result<BTreeMap<String, Problem>> {
        let used = files_below(folder)?;
        let chart = Chart::read(folder, &used)?;
        let mut suspects = BTreeMap::new();
        for name in self.set.keys() {
            if !chart.may_know_value(name)? {
                suspects.insert(name.clone(), unknown_value(folder, name));
            }
        }
        for file in &self.values {
            for value in chart.unknown_values(Document::read(file)?.root())? {
                let name = value.path().to_string();
                // The line is not quoted, because a values file may contain passwords.
                let problem = unknown_value(folder, &name).at(value.key().location().without_excerpt());
                suspects.insert(name, problem);
            }
        }
        if suspects.is_empty() {
            return Ok(suspects);
        }
        let output_of = |options: &Self| options.generator(folder, "release").run_once(&[]);
        let output = output_of(self)?;
        suspects.retain(|name, _| {
            let mut without = self.clone();
            without.set.insert(name.clone(), Value::Null);
            // A chart that fails without the value does use it.
            output_of(&without).is_ok_and(|other| other.text() == output.text())
        });
        Ok(suspects)
    }

    fn generator(&self, folder: &Path, release: &str) -> Generator {
        Generator::Helm {
            chart: folder.to_owned(),
            values: self.values.clone(),
            set: self.set.clone(),
            release: release.to_owned(),
            args: self.args.clone(),
        }
    }

    fn render_edited(&self, folder: &Path, unsaved: &[(PathBuf, String)]) -> Result<RenderedChart> {
        let text = |file: &Path| match unsaved_text(unsaved, file) {
            Some(text) => Ok(Some(text.to_owned())),
            None => files::read_text_if_present(file),
        };
        let file = folder.join("Chart.yaml");
        let Some(metadata) = text(&file)? else {
            bail!(Problem::input(format!("{} is not a Helm chart: it has no Chart.yaml", folder.display())));
        };
        let metadata = Document::parse(file, metadata)?;
        let release = self.release.clone().unwrap_or_else(|| release_name(metadata.root().get("name").text()));
        let output = self.generator(folder, &release).run_once(unsaved)?;
        if output.objects().is_empty() {
            bail!(
                Problem::input(format!("the chart {} gives no Kubernetes objects", folder.display()))
                    .help("give it the values that switch the operator on")
            );
        }
        let file = folder.join("values.yaml");
        // The values serve only to locate findings, and Helm has accepted them. So values that do not parse are skipped.
        let values = text(&file)?.and_then(|values| Document::parse(file, values).ok());
        Ok(RenderedChart { release, output, metadata, values, left_out: HashSet::new() })
    }
}

fn release_name(chart: &str) -> String {
    let name = slug(chart);
    let name = name[..name.floor_char_boundary(MAX_RELEASE_NAME)].replace('.', "-");
    Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("release").to_owned()
}

impl Sources {
    /// Renders the chart of `publish.chart` and the top-level bundle. Returns None if the project publishes no chart.
    pub fn compared_chart(&self, project: &Project) -> Result<Option<ComparedChart>> {
        let Some(chart) = &project.config.publish.chart else { return Ok(None) };
        let setting = project.setting().at("publish.chart");
        let folder = project.own_path(&chart.path).map_err(|problem| problem.at(setting.get("path").location()))?;
        // Helm follows symlinks, even out of the project.
        files_below(&folder)?.iter().try_for_each(|file| project.require_own(file))?;
        let source = self.source_of_bundle(project, &folder)?;
        let options = comparison_options(project, chart, source.as_ref())?;
        let defaults = ChartOptions { release: options.release.clone(), ..ChartOptions::default() };
        let mut configured = options.render_edited(&folder, &project.unsaved)?;
        if !chart.values.is_empty() {
            options.require_used_values(&[&folder])?;
        }
        // Helm has just rendered this chart. So if it fails without values, the chart requires them.
        let with_defaults = if options == defaults {
            Some(configured.clone())
        } else {
            defaults.render_edited(&folder, &project.unsaved).ok()
        };
        if source.is_some() {
            configured.left_out = left_out(project, &configured.output)?;
        }
        let assemble = |request: &super::Request| self.assemble(request, Run::First);
        let bundle = with_neutral_request(project, None, project.bundle_folder(), assemble)?.bundle;
        Ok(Some(ComparedChart { bundle, configured, with_defaults }))
    }

    /// Returns the entry of `manifests` that renders the bundle from the chart in `folder`, if there is one.
    fn source_of_bundle(&self, project: &Project, folder: &Path) -> Result<Option<HelmSource>> {
        for source in self.file_values.add_to(&project.config).manifest_sources() {
            if let ManifestSource::Helm(helm) = source
                && files::real_path(&project.path(&helm.chart))? == files::real_path(folder)?
            {
                return Ok(Some(helm));
            }
        }
        Ok(None)
    }
}

/// Returns the options of `publish.chart`. If the bundle is rendered from the chart, its options apply wherever
/// `publish.chart` gives none.
fn comparison_options(project: &Project, chart: &ChartConfig, source: Option<&HelmSource>) -> Result<ChartOptions> {
    let mut options = ChartOptions { values: chart.values.clone(), ..ChartOptions::default() };
    if let Some(source) = source {
        options.release.clone_from(&source.release_name);
        options.args.clone_from(&source.args);
        if chart.values.is_empty() {
            options.values.clone_from(&source.values);
            options.set.clone_from(&source.set);
        }
    }
    options.values = options.values.iter().map(|file| project.own_path(file)).collect::<Result<_, _>>()?;
    Ok(options.with_api_versions(&chart.api_versions))
}

/// Returns the chart's objects that rendering the bundle leaves out: those that `exclude` names, and the workloads
/// that OLM cannot run, about which rendering already warns.
fn left_out(project: &Project, output: &Document) -> Result<HashSet<(String, String)>> {
    let exclusions = Patterns::new(&project.config.exclude)?;
    let objects = output.objects().into_iter().map(Object);
    let left_out =
        objects.filter(|object| matches!(object.kind(), "DaemonSet" | "StatefulSet") || exclusions.matches(*object));
    Ok(left_out.map(|object| (object.kind().to_owned(), object.name().to_owned())).collect())
}
