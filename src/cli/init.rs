use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use olmship_init::{Adoption, Pipeline};
use olmship_olm::settings::CONFIG_FILE;
use olmship_project::config::Override;

use super::{Exit, Format, Globals, print};

/// The maximum number of differences to print. Sources that are a year newer than the last bundle can differ from it in
/// hundreds of schema fields.
const MAX_DIFFERENCES: usize = 40;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  olmship init --from bundle\n  olmship init --from config/default --from config/samples\n  olmship init --ci github"
)]
pub struct Init {
    /// What to import: a bundle, a hub's package, a package-manifest folder, manifests, a kustomize folder, a Helm
    /// chart, or - for stdin (repeatable)
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// A values file for the Helm chart (repeatable)
    #[arg(long, value_name = "FILE")]
    helm_values: Vec<PathBuf>,
    /// A value for the Helm chart (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    helm_set: Vec<Override>,
    /// Also read the package's published releases from remote hubs
    #[arg(long)]
    online: bool,
    /// Write or update the pipeline for this CI service; in an existing project, write nothing else
    #[arg(long, value_enum, value_name = "SERVICE")]
    ci: Option<Service>,
    /// The event that triggers a release in the pipeline [default: as in the existing pipeline, or else tag]
    #[arg(long, value_enum, value_name = "EVENT", requires = "ci")]
    on: Option<Event>,
    /// The URL from which the pipeline downloads olmship: the folder that contains a release's install.sh
    #[arg(long, value_name = "URL", requires = "ci")]
    download: Option<reqwest::Url>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Service {
    Github,
    Circleci,
    Gitlab,
}

#[derive(Clone, Copy, ValueEnum)]
enum Event {
    Tag,
    Merge,
}

impl Init {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let pipeline = self.ci.map(|service| {
            let service = match service {
                Service::Github => olmship_init::Service::GitHub,
                Service::Circleci => olmship_init::Service::CircleCi,
                Service::Gitlab => olmship_init::Service::GitLab,
            };
            let event = self.on.map(|event| match event {
                Event::Tag => olmship_init::Event::Tag,
                Event::Merge => olmship_init::Event::Merge,
            });
            Pipeline { service, event, download: self.download.as_ref().map(ToString::to_string) }
        });
        let config_file = globals.config.clone().unwrap_or_else(|| CONFIG_FILE.into());
        let adoption = olmship_init::init(&olmship_init::Request {
            config_file,
            sources: &self.from,
            overrides: &globals.overrides,
            helm_values: &self.helm_values,
            helm_set: &self.helm_set,
            online: self.online,
            pipeline,
        })?;
        match globals.format {
            Format::Json => print::json(&adoption)?,
            _ => print::text(&describe(&adoption))?,
        }
        Ok(Exit::Success)
    }
}

fn describe(adoption: &Adoption) -> String {
    let mut shown_differences = adoption.differences.clone();
    if shown_differences.len() > MAX_DIFFERENCES {
        let hidden = shown_differences.split_off(MAX_DIFFERENCES - 1).len();
        shown_differences.push(format!("and {hidden} more, which `--format json` lists"));
    }
    let written: Vec<_> = adoption.written.iter().map(|path| path.display().to_string()).collect();
    let removed: Vec<_> = adoption.removed.iter().map(|path| path.display().to_string()).collect();
    let last = adoption.compared_with.as_deref().unwrap_or("the last bundle");
    let carried = format!("Carried over from {last}:");
    let differences = format!("Against {last}, the sources have:");

    let sections = [
        ("Wrote:", &written),
        ("Removed:", &removed),
        ("Guessed:", &adoption.guesses),
        (&carried, &adoption.carried),
        (&differences, &shown_differences),
        ("Good to know:", &adoption.notes),
        ("Fill in before the first release:", &adoption.todo),
    ];
    let mut text = String::new();
    for (title, lines) in sections.into_iter().filter(|(_, lines)| !lines.is_empty()) {
        text += &format!("{}\n  {}\n\n", print::bold(title), lines.join("\n  "));
    }
    if adoption.compared_with.is_some() && adoption.differences.is_empty() {
        text += &format!("The rendered bundle means the same as {last}.\n");
    }
    text + "Next: olmship render, then olmship check\n"
}
