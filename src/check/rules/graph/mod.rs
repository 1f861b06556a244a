//! Faults of the graph itself.

mod edges;
mod shape;

use indexmap::IndexMap;

use crate::check::{Findings, History, Rule};
use crate::diagnostic::{Finding, listed};
use crate::graph::openshift_span;

pub static RULES: &[&[&Rule]] = &[shape::RULES, edges::RULES];

pub fn check(history: &History, report: &mut Findings) {
    edges::check_bundles(history, report);
    // The same fault shows in many channels and catalogs, and is reported once with all of them.
    let mut joined: IndexMap<_, (Finding, Vec<&str>, Vec<_>, bool)> = IndexMap::new();
    for (catalog, channel, routes) in history.channels() {
        let mut found = Findings::default();
        shape::check(history, catalog, channel, routes, &mut found);
        edges::check_channel(history, channel, &mut found);
        for finding in found.0 {
            let (_, channels, versions, everywhere) = joined
                .entry((finding.rule, finding.location.clone()))
                .or_insert_with(|| (finding, Vec::new(), Vec::new(), false));
            channels.extend(Some(channel.name.as_str()).filter(|name| !channels.contains(name)));
            versions.extend_from_slice(&catalog.openshift);
            *everywhere |= catalog.openshift.is_empty();
        }
    }
    for (mut finding, channels, mut versions, everywhere) in joined.into_values() {
        versions.sort();
        versions.dedup();
        let openshift = if everywhere { String::new() } else { format!(" on OpenShift {}", openshift_span(&versions)) };
        finding.message = format!(
            "in {} {}{openshift}, {}",
            if channels.len() == 1 { "channel" } else { "channels" },
            listed(channels),
            finding.message
        );
        report.0.push(finding);
    }
}
