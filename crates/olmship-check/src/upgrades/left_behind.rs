//! Finds the users who never get the next release, because their channel or their OpenShift version does not.

use std::collections::BTreeSet;

use olmship_olm::graph::ANY_CHANNEL;
use olmship_olm::version::{OpenShift, Version};
use serde::Serialize;

use super::History;

/// Where the hub offers only versions that are older than the next release. A version here may reach the release elsewhere.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LeftBehind {
    /// The OpenShift versions whose catalogs lack the release.
    pub openshift: BTreeSet<OpenShift>,
    /// The older versions in those catalogs.
    pub on_openshift: BTreeSet<Version>,
    /// The channels that lack the release, in a catalog that has it.
    pub channels: BTreeSet<String>,
    /// The older versions in those channels.
    pub in_channels: BTreeSet<Version>,
}

impl LeftBehind {
    pub(super) fn new(history: &History, csv_name: &str, version: &Version) -> Self {
        let mut left = Self::default();
        for (catalog, channel, _) in history.channels() {
            // A channel with the release, or with a newer version, leaves nobody behind.
            if channel.name == ANY_CHANNEL || channel.entries.last().is_some_and(|newest| newest.version >= *version) {
                continue;
            }
            let older = channel.entries.iter().filter(|entry| history.has_users(entry));
            let older: Vec<_> = older.map(|entry| entry.version.clone()).collect();
            if older.is_empty() {
                continue;
            }
            if catalog.offers(csv_name) {
                left.channels.insert(channel.name.clone());
                left.in_channels.extend(older);
            } else if !catalog.openshift.is_empty() {
                left.openshift.extend(&catalog.openshift);
                left.on_openshift.extend(older);
            }
        }
        left
    }

    pub fn is_empty(&self) -> bool {
        self.openshift.is_empty() && self.channels.is_empty()
    }
}
