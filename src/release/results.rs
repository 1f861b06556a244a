//! What became of a plan.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::plan::{HubBundle, Plan};
use crate::cluster::TestResult;
use crate::image::Pushed;
use crate::reference::Reference;
use crate::render::Pins;
use crate::submit::{Evidence, Submitted};

#[derive(Default)]
pub(super) struct Results {
    pub pushed: IndexMap<Reference, Pushed>,
    /// Whether this run has added to each image's signatures and provenance.
    pub signed: IndexMap<Reference, Pushed>,
    pub tests: Vec<TestResult>,
    /// By hub, the images that were seen to be public.
    pub public: BTreeMap<String, Pins>,
    /// By hub.
    pub pull_requests: BTreeMap<String, Delivery>,
}

/// What became of one hub's pull request.
pub(super) enum Delivery {
    Submitted(Submitted),
    Merged,
    /// In a dry run.
    Planned,
    /// The hub is a folder, or a repository on no forge.
    NoForge,
}

impl Results {
    /// What is known of one hub's files.
    pub fn evidence(&self, plan: &Plan, rendering: &HubBundle) -> Evidence {
        let hub = rendering.hub_name().unwrap_or_default();
        match self.pull_requests.get(hub) {
            Some(Delivery::Submitted(submitted)) => submitted.evidence.clone(),
            _ => Evidence::new(hub, plan.check.as_ref(), &rendering.config, &self.tests, self.public.get(hub)),
        }
    }
}
