//! The things that the publish step publishes, as the report and `status` show them.

use serde::Serialize;

/// An entry of `publish` in the JSON output.
#[derive(Clone, Serialize)]
pub struct Artifact {
    pub kind: ArtifactKind,
    pub state: ArtifactState,
    /// The address that users install from, or a file in `dist/` if nothing uploads it.
    pub name: String,
    /// The digest of the chart in its registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What the user has to do. Only `status` sets this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ArtifactKind {
    Chart,
    Manifest,
    Release,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ArtifactState {
    /// The run has not published it, because it is a dry run or has stopped.
    Planned,
    Published,
    /// An earlier run has published it.
    Unchanged,
    /// The config names no place to upload it to.
    Local,
    Draft,
    Missing,
    /// The release is published, but lacks an asset.
    Incomplete,
    /// The content is not the one that the release's checksums name.
    Differs,
    /// It exists, but the release has no checksum for it.
    Unverified,
}

impl Artifact {
    pub(super) fn new(kind: ArtifactKind, state: ArtifactState, name: impl Into<String>) -> Self {
        Self { kind, state, name: name.into(), digest: None, note: None, next: None }
    }

    /// Whether a release has yet to publish this.
    pub(super) fn is_due(&self) -> bool {
        matches!(
            self.state,
            ArtifactState::Planned | ArtifactState::Draft | ArtifactState::Missing | ArtifactState::Incomplete
        )
    }
}
