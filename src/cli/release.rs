//! The `release` command, and `push`, `submit` and `publish`, which each run some of its steps.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use olmship_olm::version::Level;

use super::globals::OlmChoice;
use super::test_flags::TestFlags;
use super::{Exit, Globals, block_on, print};
use crate::release::{self, DryRun, Finished, Options, Step};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  olmship release --dry-run\n  olmship release --bump minor\n  olmship release --skip test"
)]
pub struct Release {
    /// First bump the version as `olmship bump LEVEL` does, unless the current version's release is unfinished
    #[arg(long, value_name = "LEVEL")]
    bump: Option<Level>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    flags: ReleaseFlags,
}

// The options that `release` and `auto-release` share.
#[derive(Args)]
pub struct ReleaseFlags {
    /// Skip these steps (comma-separated or repeated)
    #[arg(long = "skip", value_name = "STEP", value_delimiter = ',', value_parser = skippable_step())]
    skipped: Vec<Step>,
    /// Overwrite an image that olmship did not build, overwrite other people's commits on the branch, open a new
    /// pull request if the last one was closed, and submit although the previous version is not published
    #[arg(long)]
    force: bool,
    /// Wait up to this long for an operator image that another pipeline builds
    #[arg(long, value_name = "SECONDS")]
    wait_for_image: Option<u64>,
    #[command(flatten)]
    pub olm: OlmChoice,
    #[command(flatten)]
    test_flags: TestFlags,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  olmship push\n  olmship push --dry-run --online")]
pub struct Push {
    /// Overwrite an operator image that olmship did not build
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  olmship submit\n  olmship submit --hub openshift --dry-run")]
pub struct Submit {
    /// Skip these steps (comma-separated or repeated)
    #[arg(long = "skip", value_name = "STEP", value_delimiter = ',', value_parser = skippable_step())]
    skipped: Vec<Step>,
    /// Overwrite other people's commits on the branch, open a new pull request if the last one was closed, and submit
    /// although the previous version is not published
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  olmship publish\n  olmship publish --dry-run --online")]
pub struct Publish {
    /// Skip these steps (comma-separated or repeated)
    #[arg(long = "skip", value_name = "STEP", value_delimiter = ',', value_parser = skippable_step())]
    skipped: Vec<Step>,
    /// Write the files to dist/publish, but change nothing on any server
    #[arg(long)]
    dry_run: bool,
    /// Allow the dry run to read from registries
    #[arg(long, requires = "dry_run")]
    online: bool,
}

#[derive(Args)]
struct Scope {
    /// Do all local work and write the results to dist/, but change nothing on any server
    #[arg(long)]
    dry_run: bool,
    /// Allow the dry run to read from registries
    #[arg(long, requires = "dry_run")]
    online: bool,
    /// Allow the dry run to build the operator image from a Dockerfile
    #[arg(long, requires = "dry_run")]
    build: bool,
    /// Run for only this hub (repeatable)
    #[arg(long = "hub", value_name = "NAME")]
    hubs: Vec<String>,
}

fn skippable_step() -> impl TypedValueParser<Value = Step> {
    PossibleValuesParser::new(Step::SKIPPABLE.map(<&str>::from)).try_map(|name| name.parse::<Step>())
}

impl Scope {
    fn options(self, steps: &[Step]) -> Options {
        let dry_run = self.dry_run.then_some(DryRun { online: self.online, build: self.build });
        Options { steps: steps.to_vec(), hubs: self.hubs, dry_run, ..Options::default() }
    }
}

impl ReleaseFlags {
    pub fn options(self) -> Options {
        let Self { skipped, force, wait_for_image, test_flags, .. } = self;
        let wait_for_image = wait_for_image.map(Duration::from_secs);
        let test = test_flags.options();
        Options { steps: Step::ALL.to_vec(), skipped, force, wait_for_image, test, ..Options::default() }
    }
}

impl Release {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let globals = &self.flags.olm.apply_to(globals);
        let Options { hubs, dry_run, .. } = self.scope.options(&Step::ALL);
        run(&Options { bump: self.bump, hubs, dry_run, ..self.flags.options() }, globals)
    }
}

impl Push {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        run(&Options { force: self.force, ..self.scope.options(&[Step::Push]) }, globals)
    }
}

impl Submit {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let Self { skipped, force, scope } = self;
        run(&Options { skipped, force, ..scope.options(&[Step::Check, Step::Verify, Step::Submit]) }, globals)
    }
}

impl Publish {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let Self { skipped, dry_run, online } = self;
        let scope = Scope { dry_run, online, build: false, hubs: Vec::new() };
        run(&Options { skipped, ..scope.options(&[Step::Check, Step::Verify, Step::Publish]) }, globals)
    }
}

pub fn run(options: &Options, globals: &Globals) -> Result<Exit> {
    finish(&block_on(release::run(&globals.project()?, options))?, globals)
}

pub fn finish(finished: &Finished, globals: &Globals) -> Result<Exit> {
    print::report(finished, globals.format)?;
    Ok(Exit::after(&finished.errors))
}
