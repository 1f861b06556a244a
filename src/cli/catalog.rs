use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use olmship_base::diagnostic::Problem;
use olmship_base::files;
use olmship_check::CheckPath;
use olmship_olm::hub::{Package, TEMPLATES};
use olmship_olm::profile::NO_RULES;
use olmship_olm::settings::TemplateKind;
use olmship_olm::version;
use olmship_olm::version::{OpenShift, Version};

use super::check::hub_profile;
use super::globals::OlmChoice;
use super::{Exit, Globals, block_on, print};
use crate::catalog::{self, Action, Report, Request};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  olmship catalog withdraw 1.1.0 --dry-run\n  olmship catalog add 1.2.0 --channel stable\n  olmship catalog render operators/my-operator --check"
)]
pub struct Catalog {
    #[command(subcommand)]
    action: CatalogAction,
    /// Change only this hub (repeatable); with `render PATH`, apply this hub's rules
    #[arg(long = "hub", global = true, value_name = "NAME")]
    hubs: Vec<String>,
    /// Write each pull request's files to dist/ instead of opening the pull request
    #[arg(long, global = true)]
    dry_run: bool,
    /// Pull bundle images whose manifests are not in the hub; in a dry run, also confirm that new images exist
    #[arg(long, global = true)]
    online: bool,
    /// Ignore the findings of this rule, such as graph/stranded-version (repeatable)
    #[arg(long = "waive", global = true, value_name = "RULE")]
    waived: Vec<String>,
    /// Overwrite other people's commits on the branch, reopen a closed change, and proceed despite another open pull
    /// request
    #[arg(long, global = true)]
    force: bool,
    #[command(flatten)]
    olm: OlmChoice,
}

#[derive(Subcommand)]
enum CatalogAction {
    /// Add a merged bundle to the catalogs, or to another channel
    Add {
        /// The version of a bundle that the hub has merged
        #[arg(value_parser = version::parse)]
        version: Version,
        /// The channel to add the version to (repeatable) [default: the bundle's channels]
        #[arg(long = "channel", value_name = "NAME", value_parser = channel_name)]
        channels: Vec<String>,
    },
    /// Remove versions from the catalogs, keeping upgrade paths past them
    Withdraw {
        /// The versions to remove
        #[arg(value_name = "VERSION", value_parser = version::parse, required_unless_present = "all")]
        versions: Vec<Version>,
        /// Remove the whole package from the hub
        #[arg(long, conflicts_with = "versions")]
        all: bool,
    },
    /// Add a catalog for another OpenShift version
    AddOpenshift {
        /// The OpenShift version, such as v4.20
        #[arg(value_name = "vX.Y")]
        version: OpenShift,
    },
    /// Add upgrade edges that bypass failing upgrades
    Repair {
        /// A version to bypass even though the checks find no problem in it
        #[arg(value_name = "BAD_VERSION", value_parser = version::parse)]
        bad: Option<Version>,
    },
    /// Convert the package to file-based catalogs, keeping its upgrade graph
    Migrate {
        /// The kind of template [default: basic]
        #[arg(long, value_name = "basic|semver")]
        template: Option<TemplateKind>,
    },
    /// Render the catalogs from their templates
    Render {
        /// A local checkout of a hub, or operators/<package> in one [default: open a pull request in each hub]
        path: Option<PathBuf>,
        /// Write nothing; exit 1 if a catalog has drifted from its template
        #[arg(long)]
        check: bool,
    },
}

impl Catalog {
    // If inlined, its large future would enlarge the stack that every command starts with.
    #[inline(never)]
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let Self { action, hubs, dry_run, online, waived, force, olm } = self;
        let globals = &olm.apply_to(globals);
        let (path, check) = match &action {
            CatalogAction::Render { path, check } => (path.clone(), *check),
            _ => (None, false),
        };
        let request = Request { action: action.into(), hubs, waived, check, dry_run, online, force };
        let report = match path {
            Some(path) => in_checkout(&path, &request, globals)?,
            None => block_on(catalog::in_hubs(&globals.project()?, &request))??,
        };
        print::catalog(&report, globals.format)?;
        Ok(Exit::after(&report.errors))
    }
}

/// Rejects a list such as `fast,stable`, which would otherwise become the name of one channel.
fn channel_name(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains(|c: char| c == ',' || c.is_whitespace() || c.is_control()) {
        return Err("expected one channel's name, without commas or spaces; repeat --channel for several");
    }
    Ok(text.to_owned())
}

fn in_checkout(path: &std::path::Path, request: &Request, globals: &Globals) -> Result<Report> {
    if request.hubs.len() > 1 {
        bail!(Problem::input("a PATH can be checked against the rules of only one hub").help("give --hub only once"));
    }
    let project = globals.project_for(path)?;
    let profile = request.hubs.first().map(|name| hub_profile(name, project.as_ref())).transpose()?;
    let CheckPath::Packages(mut folders) = CheckPath::at(path)? else {
        bail!(
            Problem::input(format!("{} is a bundle", path.display()))
                .help("pass the folder of its package, operators/<package>")
        );
    };
    if folders.len() > 1 {
        for folder in std::mem::take(&mut folders) {
            if files::is_folder(&folder.join(TEMPLATES))? {
                folders.push(folder);
            }
        }
        if folders.is_empty() {
            bail!(Problem::input(format!("no package in {} has a folder {TEMPLATES}", path.display())));
        }
    }
    let packages = folders.iter().map(|folder| Package::read(folder, profile.unwrap_or(&NO_RULES)));
    block_on(catalog::in_checkout(project.as_ref(), packages, request))?
}

impl From<CatalogAction> for Action {
    fn from(action: CatalogAction) -> Self {
        match action {
            CatalogAction::Add { version, channels } => Self::Add { version, channels },
            CatalogAction::Withdraw { all: true, .. } => Self::Remove,
            CatalogAction::Withdraw { versions, .. } => Self::Withdraw(versions.into_iter().collect()),
            CatalogAction::AddOpenshift { version } => Self::AddOpenShift(version),
            CatalogAction::Repair { bad } => Self::Repair { bad },
            CatalogAction::Migrate { template } => Self::Migrate(template),
            CatalogAction::Render { .. } => Self::Render,
        }
    }
}
