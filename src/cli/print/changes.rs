//! The changes between two bundles or charts, as text.

use std::path::Path;

use anstyle::AnsiColor;
use olmship_base::diagnostic::listed;
use olmship_base::output::one_line;
use olmship_base::progress::{self, Verbosity};
use olmship_olm::diff::Verb;
use olmship_olm::diff::drift::Summary;

use super::{bold, styled};
use crate::release::ReleaseChanges;

/// The number of a group's members that are listed without `-v`.
const MEMBERS_SHOWN: usize = 8;

/// Formats the changes as a title and at most `limit` further lines.
pub fn changes(ReleaseChanges { hubs, since, changes }: &ReleaseChanges, limit: usize) -> String {
    let since = since.as_ref().map_or_else(|| "the old bundle".to_owned(), ToString::to_string);
    let place = if hubs.is_empty() { String::new() } else { format!(" in {}", listed(hubs)) };
    if changes.is_empty() {
        return format!("No change of meaning since {since}{place}\n");
    }
    let mut text = format!("{}\n", bold(format_args!("Changes since {since}{place}")));
    let shown = if changes.len() > limit { limit - 1 } else { limit };
    for change in changes.iter().take(shown) {
        text += &format!("  {}\n", styled(color(change.change).on_default(), change));
    }
    if changes.len() > shown {
        text += &format!("  and {} more, which `olmship diff` shows\n", changes.len() - shown);
    }
    text
}

/// Formats the differences between two folders, of which at least one is a chart.
pub fn drift(old: &Path, new: &Path, summaries: &[Summary]) -> String {
    let [old, new] = [old, new].map(Path::display);
    if summaries.is_empty() {
        return format!("No difference in permissions, CRDs, webhooks or images between {old} and {new}\n");
    }
    let shown = if progress::verbosity() == Verbosity::Verbose { usize::MAX } else { MEMBERS_SHOWN };
    let mut text = format!("{}\n", bold(format_args!("Changes from {old} to {new}")));
    for Summary { change, members } in summaries {
        text += &format!("  {}\n", styled(color(change.change).on_default(), one_line(&change.to_string())));
        for member in members.iter().take(shown) {
            text += &format!("      {}\n", one_line(&member.details()));
        }
        if members.len() > shown {
            text += &format!("      and {} more, which -v shows\n", members.len() - shown);
        }
    }
    text
}

fn color(verb: Verb) -> AnsiColor {
    match verb {
        Verb::Added => AnsiColor::Green,
        Verb::Removed => AnsiColor::Red,
        Verb::Changed => AnsiColor::Yellow,
    }
}
