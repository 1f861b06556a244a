use anyhow::Result;
use clap::Args;
use olmship_base::files::Transaction;
use olmship_olm::render_warning::RenderWarningKind;
use olmship_olm::version::Version;
use olmship_project::render;
use olmship_project::render::{BundleUpdate, Sources};
use serde::Serialize;

use super::{Exit, Format, Globals, operator_error_if, print};

#[derive(Args)]
#[command(after_help = "Examples:\n  olmship render\n  olmship render --check")]
pub struct Render {
    /// Write nothing; show a diff and exit 1 if bundle/ is out of date
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Output<'a> {
    package: &'a str,
    version: &'a Version,
    folder: &'a str,
    changed: bool,
    /// None without `--check`.
    diff: Option<&'a str>,
    left_out: Vec<&'a str>,
    no_effect: Vec<&'a str>,
}

impl Render {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let mut project = globals.project()?;
        // The config is read again once the lock is held, so that this run cannot undo a concurrent bump.
        let transaction = if self.check { None } else { Some(Transaction::begin(project.root())?) };
        if transaction.is_some() {
            project = project.reopen()?;
        }
        let renderings = Sources::read(&project)?.render_neutral(&project)?;
        let warnings: Vec<_> = renderings.iter().flat_map(|rendering| rendering.warnings.clone()).collect();
        print::warnings(&warnings);
        let drifts = renderings.iter().map(|rendering| render::drift(&rendering.bundle));
        let drift = if self.check { Some(drifts.collect::<Result<String>>()?) } else { None };
        let changed = match transaction {
            None => drift.as_ref().is_some_and(|drift| !drift.is_empty()),
            Some(transaction) => {
                let updates = BundleUpdate::of_all(&project, &renderings)?;
                BundleUpdate::commit(&updates, transaction)?;
                !updates.iter().all(BundleUpdate::is_empty)
            }
        };
        let folder = project.bundle_folder().display().to_string();
        let config = &project.config;
        let failure = operator_error_if(self.check && changed, format!("{folder}/ is out of date"));
        match (globals.format, &drift) {
            (Format::Json, _) => {
                let messages = |kind| {
                    let of_kind = warnings.iter().filter(|warning| warning.kind == kind);
                    of_kind.map(|warning| warning.message.as_str()).collect()
                };
                let output = Output {
                    package: &config.package,
                    version: &config.version,
                    folder: &folder,
                    changed,
                    diff: drift.as_deref(),
                    left_out: messages(RenderWarningKind::LeftOut),
                    no_effect: messages(RenderWarningKind::NoEffect),
                };
                print::json_with_errors(&output, &failure)
            }
            _ if !changed => print::line(format_args!("{folder}/ is up to date")),
            (_, Some(drift)) => {
                print::line(format_args!("{}{folder}/ is out of date; run `olmship render`", print::diff(drift)))
            }
            (_, None) => print::line(format_args!("Rendered {} {} into {folder}/", config.package, config.version)),
        }?;
        Ok(Exit::after(&failure))
    }
}
