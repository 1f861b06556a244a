//! The one-line summary of each step in the report.

use std::fmt;

use olmship_base::diagnostic::{count, listed};
use olmship_olm::profile::GraphMode;

use super::Outcome;

/// What a finished step achieved, or why it was skipped or failed.
pub(super) enum Summary {
    /// The preflight succeeded, and connected to this many of each kind of service.
    Reached {
        repositories: usize,
        clusters: usize,
        forges: usize,
    },
    /// The preflight failed with this many errors.
    Missing(usize),
    Rendered(Vec<RenderedFor>),
    Checked {
        warnings: usize,
    },
    Built {
        images: usize,
        /// The number of images that a dry run left unbuilt.
        unbuilt: usize,
    },
    Pushed {
        new: usize,
        before: usize,
        signed: usize,
    },
    Passed {
        scenarios: usize,
    },
    /// The verify step pulled this many images without a login.
    Public {
        images: usize,
        /// The number of images whose signature and provenance were verified.
        signed: usize,
        /// Whether the operator image was not verified, because a dry run does not push it.
        excludes_operator: bool,
    },
    Submitted {
        is_new: bool,
    },
    Published {
        is_new: bool,
    },
    Skipped(SkipReason),
    /// The step failed. The text is the first line of its first error.
    Failed(String),
}

/// The hub that a bundle was rendered for, and how the bundle joins that hub's upgrade graph.
pub(super) struct RenderedFor {
    pub hub: Option<String>,
    pub mode: GraphMode,
    pub replaces: Option<String>,
}

pub(super) enum SkipReason {
    Requested,
    NothingToSubmit,
    NoForge,
    NoHub,
    DryPush,
    DryTest {
        scenarios: usize,
    },
    DryVerify,
    DrySubmit {
        pull_requests: usize,
    },
    DryPublish {
        files: usize,
    },
    NotSigned,
    NoTest,
    /// `--hub` leaves out a hub.
    SomeHubs,
    /// These hubs dropped out of the run before the submit step.
    FailedHubs(Vec<String>),
    NoUpload,
}

impl Summary {
    pub fn failed(error: &anyhow::Error) -> Self {
        Self::Failed(error.to_string().lines().next().unwrap_or_default().to_owned())
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Built { images: 0, unbuilt: 0 }
            | Self::Pushed { new: 0, signed: 0, .. }
            | Self::Submitted { is_new: false }
            | Self::Published { is_new: false } => Outcome::AlreadyDone,
            Self::Skipped(_) => Outcome::Skipped,
            Self::Missing(_) | Self::Failed(_) => Outcome::Failed,
            _ => Outcome::Done,
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reached { repositories: 0, clusters: 0, forges: 0 } => write!(f, "no login is needed"),
            Self::Reached { repositories, clusters, forges } => {
                let all = [(*repositories, "image repository"), (*clusters, "cluster"), (*forges, "forge login")];
                let reached =
                    all.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun));
                write!(f, "reached: {}", listed(reached))
            }
            Self::Missing(1) => write!(f, "1 prerequisite is missing, and nothing was pushed"),
            Self::Missing(things) => write!(f, "{things} prerequisites are missing, and nothing was pushed"),
            Self::Rendered(hubs) => write!(f, "{}", listed(hubs)),
            Self::Checked { warnings } => write!(f, "no errors, {}", count(*warnings, "warning")),
            Self::Built { images: 0, unbuilt: 0 } => write!(f, "nothing to build"),
            Self::Built { images, unbuilt } => {
                write!(f, "wrote {} to dist/images", count(*images, "image"))?;
                if *unbuilt > 0 { write!(f, "; the dry run left {unbuilt} unbuilt") } else { Ok(()) }
            }
            Self::Pushed { new, before, signed } => {
                write!(f, "{} pushed, {before} already in the registry", count(*new, "image"))?;
                if *signed > 0 { write!(f, ", {signed} signed") } else { Ok(()) }
            }
            Self::Passed { scenarios } => write!(f, "{} passed", count(*scenarios, "scenario")),
            Self::Public { images: 0, signed: signed @ 1.., .. } => {
                write!(f, "{} verified", count(*signed, "signature"))
            }
            Self::Public { images, signed, excludes_operator } => {
                let rest = if *excludes_operator { "; the operator image is not pushed yet" } else { "" };
                write!(f, "{} can be pulled without a login{rest}", count(*images, "image"))?;
                if *signed > 0 { write!(f, "; {} verified", count(*signed, "signature")) } else { Ok(()) }
            }
            Self::Submitted { .. } | Self::Published { .. } => Ok(()),
            Self::Skipped(reason) => write!(f, "{reason}"),
            Self::Failed(line) => write!(f, "{line}"),
        }
    }
}

impl fmt::Display for RenderedFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.hub, self.mode, &self.replaces) {
            (None, ..) => write!(f, "the bundle only, because the config has no hubs"),
            (Some(hub), GraphMode::Replaces, Some(csv)) => write!(f, "{hub} (replaces {csv})"),
            (Some(hub), mode, _) => write!(f, "{hub} ({mode})"),
        }
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requested => write!(f, "turned off with --skip"),
            Self::NothingToSubmit => write!(f, "there is nothing to submit"),
            Self::NoForge => write!(f, "no hub accepts pull requests; copy the files from dist/ by hand"),
            Self::NoHub => write!(f, "the config names no hub"),
            Self::DryPush => write!(f, "dry run"),
            Self::DryTest { scenarios } => {
                write!(f, "dry run; {} planned", count(*scenarios, "scenario"))
            }
            Self::DryVerify => write!(f, "dry run; pass --online to check the images"),
            Self::DrySubmit { pull_requests } => {
                write!(f, "dry run; wrote {} to dist/", count(*pull_requests, "pull request"))
            }
            Self::DryPublish { files } => write!(f, "dry run; wrote {} to dist/publish", count(*files, "file")),
            Self::NotSigned => write!(f, "there is no signature to verify"),
            Self::NoTest => write!(f, "`publish` runs no test; `release` does"),
            Self::SomeHubs => write!(f, "this run leaves out a hub; `olmship publish` checks every hub and publishes"),
            Self::FailedHubs(hubs) => {
                write!(f, "held back, because the release failed for {}; mend that, and run this again", listed(hubs))
            }
            Self::NoUpload => write!(f, "the config names no place to upload to; the files are in dist/publish"),
        }
    }
}
