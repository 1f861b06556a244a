//! What a run did. This is also the JSON of `release`, `push`, `test` and `submit`.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::Options;
use crate::cluster::{TestResult, seconds};
use crate::config::Config;
use crate::reference::Reference;
use crate::version::Version;
use crate::{check, progress};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Preflight,
    Render,
    Check,
    Push,
    Test,
    /// Confirming that the images are public.
    Verify,
    Submit,
}

impl Step {
    pub const ALL: [Self; 7] =
        [Self::Preflight, Self::Render, Self::Check, Self::Push, Self::Test, Self::Verify, Self::Submit];

    pub const SKIPPABLE: [Self; 5] = [Self::Check, Self::Push, Self::Test, Self::Verify, Self::Submit];

    pub fn name(self) -> &'static str {
        match self {
            Self::Preflight => "preflight",
            Self::Render => "render",
            Self::Check => "check",
            Self::Push => "push",
            Self::Test => "test",
            Self::Verify => "verify",
            Self::Submit => "submit",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Done,
    AlreadyDone,
    Skipped,
    Failed,
}

impl Outcome {
    pub fn words(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::AlreadyDone => "already done",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
        }
    }
}

#[derive(Serialize)]
pub struct StepReport {
    pub step: Step,
    pub outcome: Outcome,
    pub detail: String,
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub duration: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Operator,
    Bundle,
    /// A bundle that a hub has already published.
    History,
    Catalog,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Operator => "operator",
            Self::Bundle => "bundle",
            Self::History => "history",
            Self::Catalog => "catalog",
        }
    }
}

#[derive(Serialize)]
pub struct ImageReport {
    pub role: Role,
    pub name: Reference,
    pub digest: Option<String>,
    pub outcome: Outcome,
    /// Why it was not built or not pushed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PullState {
    Opened,
    Updated,
    Unchanged,
    Merged,
    Planned,
    Skipped,
    Failed,
}

impl PullState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Opened => "opened",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::Merged => "merged",
            Self::Planned => "planned",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
        }
    }
}

#[derive(Serialize)]
pub struct PullRequest {
    pub hub: String,
    pub state: PullState,
    pub url: Option<String>,
    /// In a dry run, what it would change in the hub.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub package: String,
    pub version: Option<Version>,
    pub dry_run: bool,
    pub steps: Vec<StepReport>,
    #[serde(flatten)]
    pub check: Option<check::CheckResult>,
    pub images: Vec<ImageReport>,
    pub tests: Vec<TestResult>,
    pub pull_requests: Vec<PullRequest>,
    #[serde(skip)]
    pub errors: Vec<anyhow::Error>,
    #[serde(skip)]
    running: Option<(Step, Instant)>,
}

impl Report {
    pub(super) fn new(config: &Config, options: &Options) -> Self {
        Self {
            package: config.package.clone(),
            version: Some(config.version.clone()),
            dry_run: options.dry_run.is_some(),
            ..Self::default()
        }
    }

    pub(super) fn begin(&mut self, step: Step) {
        self.running = Some((step, Instant::now()));
    }

    /// Begins a step if it is to run. One that the user turned off is recorded as skipped.
    pub(super) fn begin_if(&mut self, options: &Options, step: Step) -> bool {
        if options.steps.contains(&step) {
            self.begin(step);
        }
        if options.steps.contains(&step) && options.skipped.contains(&step) {
            self.end(Outcome::Skipped, "as --skip asks");
        }
        options.runs(step)
    }

    pub(super) fn end(&mut self, outcome: Outcome, detail: impl Into<String>) {
        if let Some((step, started)) = self.running.take() {
            let report = StepReport { step, outcome, detail: detail.into(), duration: started.elapsed() };
            let time = if outcome == Outcome::Skipped {
                String::new()
            } else {
                format!(" in {}", progress::seconds(report.duration))
            };
            progress::status(&format!("{step:?}"), format_args!("{}{time}", outcome.words()));
            self.steps.push(report);
        }
    }

    pub(super) fn fail(&mut self, error: anyhow::Error) {
        self.end(Outcome::Failed, crate::secret::redact(error.to_string().lines().next().unwrap_or_default()));
        self.errors.push(error);
    }
}
