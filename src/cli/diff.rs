use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use olmship_base::diagnostic::Problem;
use olmship_base::files;
use olmship_olm::bundle::{Bundle, Parsed};
use olmship_olm::diff;
use olmship_olm::diff::Change;
use olmship_olm::diff::drift::{self, Installation, RenderedChart, Tags};
use olmship_project::config::Override;
use olmship_project::render::ChartOptions;
use serde::Serialize;

use super::{Exit, Format, Globals, block_on, print};
use crate::release::{NextRelease, ReleaseChanges};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  olmship diff\n  olmship diff --hub openshift\n  olmship diff operators/gear/1.0.0 bundle\n  olmship diff charts/gear bundle --helm-set webhooks.enabled=true"
)]
pub struct Diff {
    /// The folder of the older bundle or chart
    #[arg(requires = "new")]
    old: Option<PathBuf>,
    /// The folder of the newer bundle or chart
    new: Option<PathBuf>,
    /// Compare with only this hub (repeatable)
    #[arg(long = "hub", value_name = "NAME", conflicts_with = "old")]
    hubs: Vec<String>,
    /// A values file for each chart (repeatable)
    #[arg(long, value_name = "FILE", requires = "old")]
    helm_values: Vec<PathBuf>,
    /// A value for each chart (repeatable)
    #[arg(long, value_name = "KEY=VALUE", requires = "old")]
    helm_set: Vec<Override>,
    /// An API that a chart's `.Capabilities` reports, such as monitoring.coreos.com/v1 (repeatable)
    #[arg(long, value_name = "API", requires = "old")]
    api_versions: Vec<String>,
}

/// The content of a folder that is given on the command line.
enum Side {
    Bundle(Box<Bundle>),
    Chart(Box<RenderedChart>),
}

#[derive(Serialize)]
struct Output<'a> {
    changes: Vec<HubChange<'a>>,
}

#[derive(Serialize)]
struct HubChange<'a> {
    #[serde(flatten)]
    change: &'a Change,
    hubs: &'a [String],
}

impl Diff {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let (compared, errors) = match self.old.as_deref().zip(self.new.as_deref()) {
            Some((old, new)) if is_chart(old)? || is_chart(new)? => return self.with_chart(globals, old, new),
            Some(_) if !globals.overrides.is_empty() => {
                bail!(Problem::input("--set has no effect on a comparison of two bundles").help("remove it"))
            }
            Some(_) if self.chart_options() != ChartOptions::default() => bail!(
                Problem::input("--helm-values, --helm-set and --api-versions have no effect without a chart")
                    .help("name the folder that has the chart's Chart.yaml, or remove them")
            ),
            Some((old, new)) => (vec![between(old, new)?], Vec::new()),
            None => {
                let mut release = block_on(NextRelease::render(&globals.project()?, &self.hubs))??;
                let unreadable = release.renderings.iter().filter_map(|rendering| rendering.readable_previous().err());
                release.errors.extend(unreadable.map(anyhow::Error::from));
                (ReleaseChanges::of(&release.renderings), release.errors)
            }
        };
        if globals.format == Format::Json {
            let changes =
                compared.iter().flat_map(|set| set.changes.iter().map(|change| HubChange { change, hubs: &set.hubs }));
            print::json_with_errors(&Output { changes: changes.collect() }, &errors)?;
        } else if compared.is_empty() && errors.is_empty() {
            print::line("No hub has an earlier release to compare with")?;
        } else {
            print::text(&compared.iter().map(|set| print::changes(set, usize::MAX)).collect::<Vec<_>>().join("\n"))?;
        }
        print::errors(&errors);
        Ok(Exit::after(&errors))
    }

    fn chart_options(&self) -> ChartOptions {
        let set = self.helm_set.iter().map(|set| (set.path.to_string(), set.value.clone())).collect();
        ChartOptions { values: self.helm_values.clone(), set, ..ChartOptions::default() }
            .with_api_versions(&self.api_versions)
    }

    fn with_chart(&self, globals: &Globals, old: &Path, new: &Path) -> Result<Exit> {
        if !globals.overrides.is_empty() {
            bail!(Problem::input("--set changes the config, not a chart's values").help("use --helm-set"));
        }
        let options = self.chart_options();
        let before = Side::read(old, &options)?;
        let after = Side::read(new, &options)?;
        let sides = [(old, &before), (new, &after)].into_iter();
        let charts: Vec<_> =
            sides.filter(|(_, side)| matches!(side, Side::Chart(_))).map(|(folder, _)| folder).collect();
        options.require_used_values(&charts)?;
        let found = drift::drift(&before.installation()?, &after.installation()?, Tags::OfOthers)?;
        let summaries = drift::summarize(&found);
        if globals.format == Format::Json {
            let changes = summaries.iter().map(|summary| HubChange { change: &summary.change, hubs: &[] });
            print::json(&Output { changes: changes.collect() })?;
        } else {
            print::text(&print::drift(old, new, &summaries))?;
        }
        Ok(Exit::after(&[]))
    }
}

impl Side {
    fn read(folder: &Path, options: &ChartOptions) -> Result<Self> {
        Ok(if is_chart(folder)? {
            Self::Chart(Box::new(options.render(folder)?))
        } else {
            Self::Bundle(Box::new(read(folder, &Parsed::default())?))
        })
    }

    fn installation(&self) -> Result<Installation<'_>, Problem> {
        Ok(match self {
            Self::Bundle(bundle) => Installation::of_bundle(bundle, bundle.require_csv()?),
            Self::Chart(chart) => Installation::of_chart(chart),
        })
    }
}

fn is_chart(folder: &Path) -> Result<bool, Problem> {
    Ok(files::is_folder(folder)? && files::is_present(&folder.join("Chart.yaml"))?)
}

fn between(old: &Path, new: &Path) -> Result<ReleaseChanges> {
    let parsed = Parsed::default();
    let (old, new) = rayon::join(|| read(old, &parsed), || read(new, &parsed));
    let old = old?;
    let new = new?;
    Ok(ReleaseChanges { hubs: Vec::new(), since: old.version(), changes: diff::changes(&old, &new) })
}

fn read(folder: &Path, parsed: &Parsed) -> Result<Bundle> {
    let bundle = Bundle::read(folder, parsed)?;
    bundle.require_comparable()?;
    Ok(bundle)
}
