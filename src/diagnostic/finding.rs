use serde::Serialize;

use super::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::IntoStaticStr, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Note,
    /// It can fail, depending on a user's cluster or data.
    Warning,
    /// It will be refused, or will fail.
    Error,
}

/// One fault that a rule found.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    #[serde(flatten)]
    pub location: Location,
    pub message: String,
    pub help: String,
    /// The other side, for a fault that lies between two files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub related: Option<Box<Related>>,
    /// The hubs whose rendering has the fault, when the next release is checked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hubs: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Related {
    #[serde(flatten)]
    pub location: Location,
    pub message: String,
}

impl Finding {
    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = help.into();
        self
    }

    pub fn severity(&mut self, severity: Severity) -> &mut Self {
        self.severity = severity;
        self
    }

    pub fn related(&mut self, location: Location, message: impl Into<String>) -> &mut Self {
        self.related = Some(Box::new(Related { location, message: message.into() }));
        self
    }
}
