//! What is asked of a hub's catalogs.

use std::fmt;

use crate::config::TemplateKind;
use crate::diagnostic::listed;
use crate::names::slug;
use crate::version::{OpenShift, Version};

pub enum Action {
    Add {
        version: Version,
        channels: Vec<String>,
    },
    Withdraw(Vec<Version>),
    /// Withdraw every version, and take the package out of the hub.
    Remove,
    AddOpenShift(OpenShift),
    Repair {
        bad: Option<Version>,
    },
    Migrate(Option<TemplateKind>),
    Render,
}

impl Action {
    /// The end of its branch's name.
    pub fn slug(&self) -> String {
        let words = match self {
            Self::Add { version, channels } => format!("add {version} {}", channels.join(" ")),
            Self::Withdraw(versions) => format!("withdraw {}", listed(versions)),
            Self::Remove => "remove".to_owned(),
            Self::AddOpenShift(version) => format!("add-openshift {version}"),
            Self::Repair { .. } => "repair".to_owned(),
            Self::Migrate(_) => "migrate".to_owned(),
            Self::Render => "render".to_owned(),
        };
        slug(&words)
    }

    /// The versions whose upgrades may have stalled on users' clusters.
    pub fn bad_versions(&self) -> &[Version] {
        match self {
            Self::Withdraw(versions) => versions,
            Self::Repair { bad } => bad.as_slice(),
            _ => &[],
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Add { version, channels } if channels.is_empty() => write!(f, "add {version}"),
            Self::Add { version, channels } => write!(f, "add {version} to {}", listed(channels)),
            Self::Withdraw(versions) => write!(f, "withdraw {}", listed(versions)),
            Self::Remove => write!(f, "remove the package"),
            Self::AddOpenShift(version) => write!(f, "add OpenShift {version}"),
            Self::Repair { bad: None } => write!(f, "repair the upgrade graph"),
            Self::Repair { bad: Some(version) } => write!(f, "lead users around {version}"),
            Self::Migrate(_) => write!(f, "migrate the catalogs"),
            Self::Render => write!(f, "render the catalogs"),
        }
    }
}
