use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The two programs that install operators from a catalog.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Olm {
    /// With a Subscription.
    #[default]
    Classic,
    /// With a ClusterExtension.
    V1,
}

impl Olm {
    pub const ALL: [Self; 2] = [Self::Classic, Self::V1];

    /// What follows a title. Classic OLM goes without saying.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Classic => "",
            Self::V1 => " on OLM v1",
        }
    }
}
