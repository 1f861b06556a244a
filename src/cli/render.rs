use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{Exit, Format, Globals, fault_if, print};
use crate::files::Transaction;
use crate::render::{self, BundleUpdate, Rendering, Sources};

/// Write bundle/, the bundle that belongs to no hub
#[derive(Args)]
#[command(after_help = "Examples:\n  olmship render\n  olmship render --check")]
pub struct Render {
    /// Write nothing; show a diff and exit 1 if bundle/ is out of date
    #[arg(long)]
    check: bool,
}

impl Render {
    pub fn run(self, globals: &Globals) -> Result<Exit> {
        let project = globals.project()?;
        let Rendering { bundle, left_out } = Sources::read(&project)?.render_neutral(&project)?;
        print::left_out(&left_out);
        let drift = if self.check { Some(render::drift(&bundle)?) } else { None };
        let changed = match &drift {
            Some(drift) => !drift.is_empty(),
            None => {
                let transaction = Transaction::begin(project.root())?;
                let update = BundleUpdate::new(&project, &bundle)?;
                update.commit(transaction)?;
                !update.is_empty()
            }
        };
        let (folder, config) = (bundle.folder.display(), &project.config);
        let fault = fault_if(self.check && changed, format!("{folder}/ is out of date"));
        match (globals.format, &drift) {
            (Format::Json, _) => {
                let left_out: Vec<_> = left_out.iter().map(|object| &object.message).collect();
                let result = json!({
                "package": config.package,
                "version": config.version,
                "folder": folder.to_string(),
                "changed": changed,
                "diff": drift,
                "leftOut": left_out,
                               });
                print::json_with_errors(&result, &fault)
            }
            _ if !changed => print::line(format_args!("{folder}/ is up to date")),
            (_, Some(drift)) => {
                print::line(format_args!("{}{folder}/ is out of date; run `olmship render`", print::diff(drift)))
            }
            (_, None) => print::line(format_args!("Rendered {} {} into {folder}/", config.package, config.version)),
        }?;
        Ok(Exit::after(&fault))
    }
}
