use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use olmship_base::diagnostic::{Problem, count, listed};
use olmship_base::progress;
use olmship_check::{CheckPath, Checker, Rescue};
use olmship_olm::graph::{GraphView, UserPath};
use olmship_olm::hub::Package;
use olmship_olm::profile::NO_RULES;
use olmship_olm::version::Version;
use olmship_olm::{graph, version};
use olmship_project::config::Project;
use serde::Serialize;

use super::check::hub_profile;
use super::globals::OlmChoice;
use super::{Exit, Format, Globals, block_on, operator_error_if, print};
use crate::release::NextRelease;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  olmship graph\n  olmship graph --from 1.0.0\n  olmship graph operators/my-operator --format svg > graph.svg\n  olmship graph --rescue 1.1.0"
)]
pub struct Graph {
    /// The folder of a package or of a whole hub [default: each hub, including the next release]
    path: Option<PathBuf>,
    /// Show only this hub; with a PATH, build the graph as this hub would
    #[arg(long, value_name = "NAME")]
    hub: Option<String>,
    /// Print the upgrade path from this version; exit 1 if it does not reach the channel head
    #[arg(long, value_name = "VERSION", value_parser = version::parse, conflicts_with = "rescue")]
    from: Option<Version>,
    /// Print the replaces, skips and skipRange with which the next release lets the most users bypass this version
    #[arg(long, value_name = "BAD_VERSION", value_parser = version::parse)]
    rescue: Option<Version>,
    #[command(flatten)]
    olm: OlmChoice,
}

/// The JSON output: an object whose one key is the name of the variant.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Output<'a> {
    Graphs(&'a [GraphView]),
    Paths(&'a [UserPath<'a>]),
    Rescues(&'a [Rescue]),
}

impl Graph {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let globals = &self.olm.apply_to(globals);
        let Some(path) = &self.path else {
            let release = block_on(NextRelease::render(&globals.project()?, self.hub.as_slice()))??.with_known_graphs();
            // If no hub could be read, a graph of just the new bundle would look like the whole history.
            let renderings = release.renderings.iter().filter(|hub| hub.hub.is_some() || release.errors.is_empty());
            let packages: Vec<_> = renderings.map(|hub| (&hub.package, hub.hub_name())).collect();
            return self.show(&packages, &release.checker, release.errors, globals);
        };
        let project = globals.project_for(path)?;
        let profile = self.hub.as_ref().map(|name| hub_profile(name, project.as_ref())).transpose()?;
        let packages = CheckPath::at(path)?.packages(profile.unwrap_or(&NO_RULES))?;
        let packages: Vec<_> = packages.iter().map(|package| (package, None)).collect();
        let checker = Checker::new(project.as_ref().map(Project::check_settings))?;
        self.show(&packages, &checker, Vec::new(), globals)
    }

    /// Prints the graphs, the paths or the rescues. `errors` has one error for each hub that could not be read.
    fn show(
        &self,
        packages: &[(&Package, Option<&str>)],
        checker: &Checker,
        mut errors: Vec<anyhow::Error>,
        globals: &Globals,
    ) -> Result<Exit> {
        if (self.from.is_some() || self.rescue.is_some()) && matches!(globals.format, Format::Mermaid | Format::Svg) {
            bail!(Problem::input("--from and --rescue print only text or json"));
        }
        for finding in packages.iter().flat_map(|(package, _)| checker.unreadable(package)) {
            // A graph shows the whole history, so it depends on every published version.
            if finding.is_blocking() || finding.rule == olmship_check::UNREADABLE_HUB_FILE.name {
                errors.push(olmship_check::as_problem(finding).into());
            } else {
                progress::alert(format_args!("{}: {}", finding.location.file.display(), finding.message));
            }
        }
        // A partial graph is still worth showing, but a path or a rescue computed from it may be wrong.
        if (self.from.is_some() || self.rescue.is_some() || packages.is_empty())
            && let Some(last) = errors.pop()
        {
            print::errors(&errors);
            return Err(last);
        }
        if let Some(bad) = &self.rescue {
            let rescues: Vec<_> =
                packages.iter().flat_map(|(package, hub)| olmship_check::rescue(package, *hub, bad, checker)).collect();
            if rescues.is_empty() {
                bail!(Problem::input(format!("no channel contains both {bad} and a good version")));
            }
            match globals.format {
                Format::Json => print::json(&Output::Rescues(&rescues))?,
                _ => print::text(&rescues.iter().map(describe_rescue).collect::<Vec<_>>().join("\n"))?,
            }
            return Ok(Exit::Success);
        }
        let graphs: Vec<_> = packages.iter().flat_map(|(package, hub)| checker.graphs(package, *hub)).collect();
        match (&self.from, globals.format) {
            (Some(from), format) => return show_paths(&graphs, from, format),
            (_, Format::Json) => print::json_with_errors(&Output::Graphs(&graphs), &errors),
            (_, Format::Mermaid) => print::text(&graph::mermaid(&graphs)),
            (_, Format::Svg) => print::text(&graph::svg(&graphs)),
            _ => print::text(&graphs.iter().map(graph::text).collect::<Vec<_>>().join("\n")),
        }?;
        print::errors(&errors);
        Ok(Exit::after(&errors))
    }
}

fn show_paths(graphs: &[GraphView], from: &Version, format: Format) -> Result<Exit> {
    let paths: Vec<_> = graphs.iter().flat_map(|graph| graph::user_paths(graph, from)).collect();
    if paths.is_empty() {
        bail!(Problem::input(format!("no channel contains {from}")).help("`olmship graph` lists the versions"));
    }
    let failure =
        operator_error_if(paths.iter().any(|path| !path.reaches_head), format!("{from} cannot reach the head"));
    match format {
        Format::Json => print::json_with_errors(&Output::Paths(&paths), &failure)?,
        _ => paths.iter().try_for_each(print::line)?,
    }
    Ok(Exit::after(&failure))
}

fn describe_rescue(rescue: &Rescue) -> String {
    let hub = rescue.hub.as_ref().map(|hub| format!(" of {hub}")).unwrap_or_default();
    let mut lines = vec![format!(
        "To let users of channel {}{hub} bypass {}, give {} these edges in olmship.yaml:",
        rescue.channel, rescue.bad, rescue.release
    )];
    lines.extend(rescue.replaces.iter().map(|version| format!("  replaces: {version}")));
    if !rescue.skips.is_empty() {
        let skips: Vec<_> = rescue.skips.iter().map(Version::to_string).collect();
        lines.push(format!("  skips: [{}]", skips.join(", ")));
    }
    lines.extend(rescue.skip_range.iter().map(|range| format!("  skipRange: \"{range}\"")));
    lines.push(format!("That rescues {}: {}", count(rescue.rescued.len(), "version"), listed(&rescue.rescued)));
    for manual in &rescue.manual {
        lines.push(format!("{} needs a manual step ({}): {}", manual.version, listed(&manual.rules), manual.step));
    }
    lines.join("\n") + "\n"
}
