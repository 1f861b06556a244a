//! Rules about `replaces`, `skipRange` and the channels that a release joins.

use indexmap::IndexSet;
use olmship_base::diagnostic::{Severity, listed};
use olmship_base::yaml::Node;
use olmship_olm::bundle::{Bundle, SKIP_RANGE, key};
use olmship_olm::graph::{Channel, Entry, openshift_span, same_series};
use olmship_olm::hub::Package;
use olmship_olm::profile::GraphMode;
use olmship_olm::version::{Range, Version};

use crate::rule::rules;
use crate::{Findings, History};

rules! {
    family: Graph;

    /// `replaces` names a version that is not in the package, or not in the catalog of an OpenShift version that the
    /// bundle targets. The hub rejects such a bundle. This is only a warning where the hub has evidently accepted it:
    /// for the oldest bundle, and for any bundle but the newest if only an OpenShift catalog lacks the version.
    pub REPLACES_MISSING: Error "graph/replaces-missing", "set `replaces` to a version that is in the hub, and target only OpenShift versions that the replaced version also targets";
    /// A release is not in a channel that the previous release was in. Subscribers of that channel get no update and no
    /// notice. This is not reported if the release starts the channel's successor, such as `stable-1.3` after
    /// `stable-1.2`.
    CHANNEL_LEFT: Warning "graph/channel-left", "add the channel to `channels`, unless it should get no more releases";
    /// The next release changes the default channel, which new users subscribe to. A move to the channel's successor,
    /// such as from `v2` to `v3`, is not reported.
    DEFAULT_CHANNEL_MOVED: Warning "graph/default-channel-moved", "set `defaultChannel` to the previous default, unless the change is intended";
    /// The default channel is not one of the package's channels, so the catalog cannot be built.
    pub UNKNOWN_DEFAULT_CHANNEL: Error "graph/unknown-default-channel", "set `defaultChannel` to a channel that has a release";
    /// A package's first bundle is in several channels and names no default channel, so opm cannot add it to an index.
    /// This is only a warning in semver mode, where opm takes the first channel in alphabetical order, and if a later
    /// bundle names a default.
    pub MISSING_DEFAULT_CHANNEL: Error "graph/missing-default-channel", "set the annotation operators.operatorframework.io.bundle.channel.default.v1";
    /// A `skipRange` contains the bundle's own version or a later one. OLM can then offer the bundle to users of a newer
    /// release, as a downgrade.
    RANGE_ABOVE_VERSION: Warning "graph/range-above-version", "end the range below the bundle's own version, as in `>=1.0.0 <{{ version }}`";
    /// A `skipRange` starts at a final version such as 1.2.0, and so excludes that version's published prereleases,
    /// which sort below it.
    RANGE_MISSES_PRERELEASE: Warning "graph/range-misses-prerelease", "end the lower bound in `-0`, as in `>=1.2.0-0`";
    /// OLM cannot parse the `skipRange` of a catalog entry, so `opm validate` rejects the catalog.
    pub INVALID_RANGE: Error "graph/invalid-range", "write the range like `>=1.0.0 <1.4.0`";
}

/// Checks the upgrade edges and channels that the bundles themselves declare. In a package with file-based catalogs,
/// these declarations have no effect.
pub fn check_bundles(history: &History, report: &mut Findings) {
    let package = history.package;
    if package.mode() == GraphMode::Catalog {
        return;
    }
    for (position, bundle) in package.bundles.iter().enumerate().filter(|(position, _)| history.is_reported(*position))
    {
        if package.mode() == GraphMode::Replaces {
            check_replaces(history, position, report);
        }
        check_channels(history, &package.bundles[..position], bundle, report);
        if position == 0 {
            check_first_default(package, bundle, report);
        }
        let is_known = |name: &str| history.channels().any(|(_, channel, _)| channel.name == name);
        if position + 1 == package.bundles.len()
            && let Some(default) = bundle.annotation(key::DEFAULT_CHANNEL)
            && !default.is_empty()
            && !is_known(default.as_typed())
        {
            report.add(&UNKNOWN_DEFAULT_CHANNEL, default, format!("no release is in the default channel {default}"));
        }
    }
}

/// For a later bundle without a default channel, opm keeps the default that the package has.
fn check_first_default(package: &Package, first: &Bundle, report: &mut Findings) {
    let channels: IndexSet<_> = first.channels().collect();
    let Some(annotation) = first.annotation(key::CHANNELS) else { return };
    if channels.len() < 2 || first.default_channel().is_some() {
        return;
    }
    let is_named_later = package.bundles.iter().any(|bundle| bundle.default_channel().is_some());
    let is_refused = package.mode() == GraphMode::Replaces && !is_named_later;
    let message = format!("the first bundle is in the channels {}, and names no default channel", listed(channels));
    let finding = report.add(&MISSING_DEFAULT_CHANNEL, annotation, message);
    finding.severity(if is_refused { Severity::Error } else { Severity::Warning });
}

/// Checks the `olm.skipRange` of a bundle's CSV. It has no effect in a package with file-based catalogs.
pub fn check_own_range(bundle: &Bundle, package: Option<&Package>) -> Findings {
    let mut report = Findings::default();
    if let Some((csv, version)) = bundle.csv().zip(bundle.version())
        && let Ok(range) = csv.annotation(SKIP_RANGE).text().parse()
        && package.is_none_or(|package| package.mode() != GraphMode::Catalog)
    {
        check_upper_bound(&range, csv.annotation(SKIP_RANGE), &version, &mut report);
    }
    report
}

fn check_upper_bound(range: &Range, node: Node, version: &Version, report: &mut Findings) {
    if range.reaches(version) {
        let message = format!("the `skipRange` {node} does not end below the bundle's own version, {version}");
        report.add(&RANGE_ABOVE_VERSION, node, message).cause(version.to_string());
    }
}

fn check_replaces(history: &History, position: usize, report: &mut Findings) {
    let package = history.package;
    let bundle = &history.package.bundles[position];
    let Some(replaces) = bundle.csv().map(|csv| csv.spec().get("replaces")).filter(|replaces| !replaces.is_empty())
    else {
        return;
    };
    let Some(replaced) = package.bundle(replaces.text()) else {
        let version = olmship_olm::version::in_csv_name(replaces.text());
        if history.unreadable_versions().any(|unreadable_versions| Some(unreadable_versions) == version.as_ref()) {
            return;
        }
        let finding = report.add(&REPLACES_MISSING, replaces, format!("the package holds no {replaces}"));
        finding.severity(if position == 0 && !bundle.is_next_release { Severity::Warning } else { Severity::Error });
        return;
    };
    let ours = bundle.openshift_range();
    let theirs = replaced.openshift_range();
    let lacking: Vec<_> = package
        .openshift_catalogs
        .iter()
        .copied()
        .filter(|version| ours.contains(*version) && !theirs.contains(*version))
        .collect();
    if let Some(range) = replaced.annotation(olmship_olm::bundle::OPENSHIFT_VERSIONS)
        && !lacking.is_empty()
    {
        report
            .add(
                &REPLACES_MISSING,
                replaces,
                format!("this bundle targets OpenShift {}, whose catalog lacks {replaces}", openshift_span(&lacking)),
            )
            .related(range.location(), "its range")
            .severity(if bundle.is_next_release || position + 1 == package.bundles.len() {
                Severity::Error
            } else {
                Severity::Warning
            });
    }
}

fn check_channels(history: &History, earlier: &[Bundle], bundle: &Bundle, report: &mut Findings) {
    let is_release = |bundle: &Bundle| bundle.version().is_some_and(|version| version.pre.is_empty());
    let (Some(previous), Some(channels)) =
        (earlier.iter().rev().take(RECENT).find(|earlier| is_release(earlier)), bundle.annotation(key::CHANNELS))
    else {
        return;
    };
    let is_in = |bundle: &Bundle, channel: &str| bundle.channels().any(|joined| joined == channel);
    let opened: Vec<_> = bundle.channels().filter(|channel| !is_in(previous, channel)).collect();
    let is_superseded = |channel: &str| opened.iter().any(|new| same_series(new, channel));
    let left: Vec<_> =
        previous.channels().filter(|channel| !is_in(bundle, channel) && !is_superseded(channel)).collect();
    if let Some((before, version)) = previous.annotation(key::CHANNELS).zip(previous.version())
        && !left.is_empty()
        && is_release(bundle)
    {
        let name = bundle.csv().map_or(history.package.name.as_str(), |csv| csv.name());
        report
            .add(
                &CHANNEL_LEFT,
                channels,
                format!(
                    "`{name}` is not in {}, where {version} was: subscribers there do not get it",
                    listed(left.iter().map(|channel| format!("`{channel}`")))
                ),
            )
            .related(before.location(), "before");
    }
}

/// Reports a next release that changes the default channel, or that leaves a channel of a file-based catalog.
pub fn check_next_release(history: &History, report: &mut Findings) {
    let Some(position) = history.next_release else { return };
    let bundles = &history.package.bundles;
    let bundle = &history.package.bundles[position];
    let Some((version, channels)) = bundle.version().zip(bundle.annotation(key::CHANNELS)) else { return };
    let offered = history.package.offered_bundles().into_iter().filter_map(Bundle::version);
    let previous = offered.rev().find(|earlier| earlier.pre.is_empty() && *earlier < version);
    let mut joined = IndexSet::new();
    let mut left = IndexSet::new();
    for (_, channel, _) in history.channels() {
        let others = || channel.entries.iter().filter(|entry| entry.version != version);
        let name = channel.name.as_str();
        if history.next_release_in(channel).is_some() {
            joined.insert(name);
        } else if others().next_back().map(|entry| &entry.version) == previous.as_ref() {
            left.insert(name);
        }
    }
    let quoted = |names: &IndexSet<&str>| listed(names.iter().map(|name| format!("`{name}`")));
    if history.package.mode() == GraphMode::Catalog {
        left.retain(|old| !joined.iter().any(|new| new == old || same_series(new, old)));
        if let Some(previous) = previous
            && version.pre.is_empty()
            && !left.is_empty()
        {
            report.add(
                &CHANNEL_LEFT,
                channels,
                format!("{version} is not in {}, where {previous} is: subscribers there do not get it", quoted(&left)),
            );
        }
    } else if let Some(default) = bundle.annotation(key::DEFAULT_CHANNEL)
        && let Some(before) = bundles[..position]
            .iter()
            .rev()
            .find_map(Bundle::default_channel)
            .or_else(|| bundles[..position].first()?.channels().next())
        && position + 1 == bundles.len()
        && default.as_typed() != before
        && !same_series(default.as_typed(), before)
    {
        report.add(&DEFAULT_CHANNEL_MOVED, default, format!("the default channel moves from `{before}` to {default}"));
    }
}

/// How many bundles to search backwards for the previous final release, skipping prereleases.
const RECENT: usize = 50;

/// Checks the skip ranges of a channel's entries.
pub fn check_channel(history: &History, channel: &Channel, report: &mut Findings) {
    let is_reported = |entry: &&Entry| {
        history
            .package
            .position(entry.name)
            .map_or(history.next_release.is_none(), |position| history.is_reported(position))
    };
    for (entry, text) in channel.entries.iter().filter(is_reported).filter_map(|entry| Some((entry, entry.skip_range?)))
    {
        let in_catalog = entry.node.get("skipRange");
        let node = history
            .package
            .bundle(entry.name)
            .and_then(Bundle::csv)
            .map_or(in_catalog, |csv| in_catalog.or(csv.annotation(SKIP_RANGE)));
        let range = match text.parse::<Range>() {
            Ok(range) => range,
            Err(reason) => {
                report.require(!in_catalog.exists(), &INVALID_RANGE, node, || {
                    format!("OLM cannot parse the range {node}: {reason}")
                });
                continue;
            }
        };
        if in_catalog.exists() {
            check_upper_bound(&range, node, &entry.version, report);
        }
        let is_missed = |other: &&Entry| {
            !other.version.pre.is_empty()
                && range.contains(&Version::new(other.version.major, other.version.minor, other.version.patch))
                && !range.contains(&other.version)
        };
        let below = range
            .stretches(&channel.entries, |entry| &entry.version)
            .flat_map(|stretch| channel.entries[..stretch.start].iter().rev().take_while(is_missed));
        let missed: Vec<_> = below
            .filter(|other| {
                other.version < entry.version
                    && entry.replaces != Some(other.name)
                    && !entry.skips.contains(&other.name)
            })
            .map(|other| &other.version)
            .collect();
        report.require(missed.is_empty(), &RANGE_MISSES_PRERELEASE, node, || {
            format!("the range {node} misses {}", listed(missed.iter().rev()))
        });
    }
}
