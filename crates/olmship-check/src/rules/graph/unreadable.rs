//! Reports the files of a package in a hub that cannot be read.

use olmship_base::diagnostic::{Finding, Location, Problem, Severity};
use olmship_olm::graph::Channel;
use olmship_olm::hub::{Gap, GapKind};
use olmship_olm::profile::GraphMode;
use olmship_olm::version;
use olmship_olm::version::Version;

use crate::rule::rules;
use crate::{Findings, History};

rules! {
    family: Graph;

    /// A file in the hub cannot be read or understood: a published version's CSV, channels or manifests, `ci.yaml`, or
    /// a catalog. For the next release, this is an error if the release may have to replace that version, or if one of
    /// the two upgrades directly to the other. For other versions it is a warning.
    pub UNREADABLE_HUB_FILE: Error "graph/unreadable-hub-file", "correct the file in the hub; if you cannot, set `replaces` explicitly and waive this rule for that version";
    /// A version's folder does not have `manifests/` directly inside it, so olmship does not read it. The OpenShift
    /// hubs merge such a folder, but never publish the version. For the next release this is only a warning, unless the
    /// hub may have published the version and the release may have to replace it.
    UNREAD_VERSION_FOLDER: Error "graph/unread-version-folder", "move manifests/ and metadata/ directly into the version's folder, or remove the folder";
}

/// Reports each of `gaps`, the published versions whose files cannot be read. A version is reported as an error if the
/// result of the check depends on it.
pub fn check_gaps<'a>(history: &History, gaps: impl Iterator<Item = &'a Gap<'a>>, report: &mut Findings) {
    for gap in gaps {
        let rule = if gap.bundle.is_some() { &UNREADABLE_HUB_FILE } else { &UNREAD_VERSION_FOLDER };
        let is_error = history.next_release.is_none() || is_needed_by_release(history, gap);
        let finding = report.add_at(rule, location_of(history, &gap.problem), gap.describe());
        finding.severity(if is_error { Severity::Error } else { Severity::Warning });
    }
}

/// Reports an unreadable `ci.yaml`, template or catalog, unless a hub rule in `reported` already covers the problem.
pub fn check_package_files(history: &History, reported: &[Finding], report: &mut Findings) {
    for problem in history.package.file_problems() {
        let location = location_of(history, &problem);
        let is_same = |finding: &Finding| finding.location == location || finding.message.detail == problem.message;
        if !reported.iter().any(is_same) {
            let help = problem.help.unwrap_or_else(|| "correct the file in the hub".to_owned());
            report.add_at(&UNREADABLE_HUB_FILE, location, problem.message).help(help);
        }
    }
}

pub(super) fn location_of(history: &History, problem: &Problem) -> Location {
    problem.location.as_deref().cloned().unwrap_or_else(|| Location::file(&history.package.folder))
}

/// Whether the next release's edges, or an upgrade directly to or from it, depend on the unreadable version `gap`.
fn is_needed_by_release(history: &History, gap: &Gap) -> bool {
    match (gap.kind, &gap.version) {
        (GapKind::NeverPublished, _) => false,
        (kind, None) => kind == GapKind::Position,
        (GapKind::Content, Some(version)) => history.neighbours_of_release().contains(version),
        (GapKind::Position, Some(version)) => {
            history.package.mode() == GraphMode::Catalog
                || history.channels().any(|(_, channel, _)| may_adjoin_release(history, channel, gap, version))
        }
    }
}

/// Whether an unreadable version may be adjacent to the next release in this channel: one of the release's edges covers
/// it, or no known version lies between the two.
fn may_adjoin_release(history: &History, channel: &Channel, gap: &Gap, version: &Version) -> bool {
    let Some(release) = history.next_release_in(channel).map(|position| &channel.entries[position]) else {
        return false;
    };
    let mut names = release.skips.iter().chain(&release.replaces);
    if release.upgrades_from("", version) || names.any(|name| version::in_csv_name(name).as_ref() == Some(version)) {
        return true;
    }
    let is_between = |other: &Version| version.min(&release.version) < other && other < version.max(&release.version);
    if channel.entries.len() == 1 {
        // The first release of a channel follows the newest version of the whole package.
        return !history.package.bundles.iter().filter_map(|bundle| bundle.version()).any(|other| is_between(&other));
    }
    let channels: Vec<_> = gap.bundle.iter().flat_map(|bundle| bundle.channels()).collect();
    let may_be_member = channels.is_empty() || channels.contains(&channel.name.as_str());
    may_be_member && !channel.entries.iter().any(|entry| is_between(&entry.version))
}
