//! The figures of docs/performance.md: `cargo bench -- [SECTION]...`.

#![expect(clippy::print_stdout, reason = "the figures are the output")]

mod catalog;
mod checking;
mod images;
mod measure;

use anyhow::Result;
use measure::Workspace;

type Section = (&'static str, fn(&Workspace) -> Result<()>);

const SECTIONS: [Section; 11] = [
    ("bundles", checking::bundles),
    ("diff", checking::diff),
    ("hub", checking::hub),
    ("clone", checking::clone),
    ("history", checking::history),
    ("olm", checking::olm),
    ("limits", checking::limits),
    ("render", checking::render),
    ("catalog", catalog::catalog),
    ("push", images::push),
    ("layer", images::layer),
];

fn main() -> Result<()> {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let workspace = Workspace::new()?;
    for (name, section) in
        SECTIONS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        println!("\n{name}");
        section(&workspace)?;
    }
    Ok(())
}
