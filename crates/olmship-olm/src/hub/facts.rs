//! The constants that the hubs and their tools use, read from `facts.yaml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use olmship_base::yaml::Document;
use serde::Deserialize;

use crate::bundle::{Bundle, Gvk, Object};
use crate::catalog::fbc::Content;
use crate::version::{OpenShift, Version};

pub static FACTS: LazyLock<Facts> = LazyLock::new(|| {
    // Every run of `check` reads `facts.yaml`, and olmship's parser is faster than `yaml_serde`.
    let document = Document::parse("facts.yaml", include_str!("facts.yaml").to_owned()).ok();
    let facts = document.and_then(|document| serde_json::from_value(document.root().to_json()).ok());
    facts.expect("every check reads facts.yaml, so the tests would fail")
});

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Facts {
    kinds: Vec<String>,
    pub newer_kinds: Vec<String>,
    pub capabilities: Vec<String>,
    pub categories: Vec<String>,
    pub icon_types: Vec<String>,
    pub removed_apis: BTreeMap<Version, BTreeMap<String, Vec<String>>>,
    pub(crate) add_ons: BTreeMap<String, String>,
    pub openshift_kubernetes: BTreeMap<OpenShift, Version>,
    pub first_catalog_without_objects: OpenShift,
    pub olm_v1: OlmV1,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OlmV1 {
    pub since: OpenShift,
    pub strict_until: OpenShift,
    pub webhooks_since: OpenShift,
}

impl Facts {
    pub fn allows_kind(&self, kind: &str) -> bool {
        self.kinds.iter().any(|allowed| allowed == kind)
    }

    /// The bundle's objects that need an API from an add-on which the bundle does not declare as required. Each comes
    /// with the name of the add-on.
    pub fn add_ons_needed<'a>(&'a self, bundle: &'a Bundle) -> impl Iterator<Item = (Object<'a>, &'a str)> {
        let needing =
            bundle.objects().filter_map(|object| Some((object, self.add_ons.get(object.gvk().group)?.as_str())));
        needing.filter(move |(object, _)| bundle.required_groups().all(|group| group != object.gvk().group))
    }

    /// The Kubernetes release that removed an API.
    pub fn removed_in(&self, gvk: Gvk) -> Option<&Version> {
        let api_version = gvk.version.contains("beta").then(|| gvk.api_version())?;
        let removes = |apis: &BTreeMap<String, Vec<String>>| {
            apis.get(&api_version).is_some_and(|kinds| kinds.iter().any(|kind| kind == gvk.kind))
        };
        self.removed_apis.iter().find(|(_, apis)| removes(apis)).map(|(release, _)| release)
    }

    /// The oldest OpenShift version that ships Kubernetes `minimum` or a later Kubernetes.
    pub fn first_openshift_with(&self, minimum: &Version) -> OpenShift {
        let minimum = Version::new(minimum.major, minimum.minor, minimum.patch);
        let known = self.openshift_kubernetes.iter().find(|(_, kubernetes)| **kubernetes >= minimum);
        known.map_or(OpenShift { major: 4, minor: minimum.minor.saturating_sub(13).max(18) }, |(version, _)| *version)
    }

    /// The form in which the catalog of an OpenShift version stores each bundle's manifests.
    pub fn content_for(&self, version: OpenShift) -> Content {
        if version >= self.first_catalog_without_objects { Content::Metadata } else { Content::Objects }
    }

    /// The Kubernetes version that the hubs' checks assume for an OpenShift version.
    pub fn kubernetes_of(&self, version: OpenShift) -> Option<&Version> {
        let known = self.openshift_kubernetes.range(..=version).next_back();
        known.or(self.openshift_kubernetes.first_key_value()).map(|(_, kubernetes)| kubernetes)
    }
}
