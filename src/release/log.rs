//! The steps of a release, the result that each step returns, and the log that records those results.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use olmship_base::progress;
use serde::Serialize;

use super::Options;
use super::summary::{SkipReason, Summary};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Step {
    Preflight,
    Render,
    Check,
    Build,
    Test,
    Push,
    /// Confirms that the images can be pulled without a login, and that they are signed if the config requires it.
    Verify,
    Submit,
    /// Publishes the Helm chart, `install.yaml` and the forge's release.
    Publish,
}

impl Step {
    pub const ALL: [Self; 9] = [
        Self::Preflight,
        Self::Render,
        Self::Check,
        Self::Build,
        Self::Test,
        Self::Push,
        Self::Verify,
        Self::Submit,
        Self::Publish,
    ];
    pub const SKIPPABLE: [Self; 6] = [Self::Check, Self::Test, Self::Push, Self::Verify, Self::Submit, Self::Publish];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Done,
    #[strum(serialize = "already done")]
    AlreadyDone,
    Skipped,
    Failed,
}

/// An error, and the hubs that drop out of the release because of it.
struct Failure {
    /// Empty if the error is not specific to any hub.
    hubs: Vec<String>,
    error: anyhow::Error,
}

/// Errors in the order in which they occurred. Repeated errors are kept, and are merged only when they are printed.
#[derive(Default)]
pub(super) struct Failures(Vec<Failure>);

impl Failures {
    pub fn add(&mut self, error: impl Into<anyhow::Error>) {
        self.add_for_hubs([], error);
    }

    pub fn add_for_hubs<'a>(&mut self, hubs: impl IntoIterator<Item = &'a str>, error: impl Into<anyhow::Error>) {
        self.0.push(Failure { hubs: hubs.into_iter().map(str::to_owned).collect(), error: error.into() });
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Returns the value of a successful result. Otherwise adds the error and returns None.
    pub fn ok<T>(&mut self, result: Result<T, impl Into<anyhow::Error>>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn errors(&self) -> impl Iterator<Item = &anyhow::Error> {
        self.0.iter().map(|failure| &failure.error)
    }

    pub fn include_hub(&self, hub: &str) -> bool {
        self.0.iter().flat_map(|failure| &failure.hubs).any(|name| name == hub)
    }

    pub fn into_errors(self) -> Vec<anyhow::Error> {
        self.0.into_iter().map(|failure| failure.error).collect()
    }
}

/// Removes errors with the same text as an earlier error, for printing. Several hubs often fail for the same reason.
pub(super) fn distinct<'a>(errors: impl IntoIterator<Item = &'a anyhow::Error>) -> Vec<&'a anyhow::Error> {
    let mut seen = HashSet::new();
    errors.into_iter().filter(|error| seen.insert(format!("{error:#}"))).collect()
}

/// A step that has started, with the errors that it has met so far.
pub(super) struct RunningStep {
    step: Step,
    started: Instant,
    pub failures: Failures,
}

/// What a finished step returns.
#[must_use]
pub(super) struct StepResult {
    record: StepRecord,
    failures: Failures,
}

pub(super) struct StepRecord {
    pub step: Step,
    pub summary: Summary,
    pub duration: Duration,
}

impl RunningStep {
    pub fn start(step: Step) -> Self {
        Self { step, started: Instant::now(), failures: Failures::default() }
    }

    /// Ends the step with `summary`. A step that met an error has failed, and its first error becomes the summary.
    pub fn finish(self, summary: Summary) -> StepResult {
        let summary = match self.failures.errors().next() {
            Some(error) if summary.outcome() != Outcome::Failed => Summary::failed(error),
            _ => summary,
        };
        let record = StepRecord { step: self.step, summary, duration: self.started.elapsed() };
        StepResult { record, failures: self.failures }
    }
}

impl StepResult {
    pub fn skipped(step: Step, reason: SkipReason) -> Self {
        RunningStep::start(step).finish(Summary::Skipped(reason))
    }

    pub fn failed(step: Step, error: anyhow::Error) -> Self {
        let summary = Summary::failed(&error);
        let mut running = RunningStep::start(step);
        running.failures.add(error);
        running.finish(summary)
    }
}

/// The finished steps and all errors of a run. Only the report reads the log; no step decides anything from it.
#[derive(Default)]
pub(super) struct Log {
    pub steps: Vec<StepRecord>,
    /// The errors of the steps, and the errors that occurred between steps.
    pub failures: Failures,
}

impl Log {
    /// Records a finished step, and prints its progress line.
    pub fn record(&mut self, StepResult { record, failures }: StepResult) {
        let verb = format!("{:?}", record.step);
        match record.summary.outcome() {
            outcome @ Outcome::Skipped => progress::status(&verb, outcome),
            outcome => progress::status(&verb, format_args!("{outcome} in {}", progress::seconds(record.duration))),
        }
        self.steps.push(record);
        self.failures.append(failures);
    }

    /// Records `step` as skipped if it is part of the command and `--skip` names it. `publish` also records that it
    /// runs no test.
    pub fn record_if_skipped(&mut self, step: Step, options: &Options) {
        if options.steps.contains(&step) && options.skipped.contains(&step) {
            self.record(StepResult::skipped(step, SkipReason::Requested));
        } else if step == Step::Test && options.only_publishes() {
            self.record(StepResult::skipped(step, SkipReason::NoTest));
        }
    }

    /// Replaces the summary of a step that succeeded. A step that failed keeps its summary.
    pub fn amend(&mut self, step: Step, summary: Summary) {
        let done =
            self.steps.iter_mut().find(|record| record.step == step && record.summary.outcome() == Outcome::Done);
        if let Some(record) = done {
            record.summary = summary;
        }
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    fn outcomes(log: &Log) -> Vec<Outcome> {
        log.steps.iter().map(|record| record.summary.outcome()).collect()
    }

    #[test]
    fn a_repeated_error_fails_each_step_and_is_printed_once() {
        let mut log = Log::default();
        for (step, hub) in [(Step::Push, "operatorhub"), (Step::Verify, "openshift")] {
            let mut running = RunningStep::start(step);
            running.failures.add_for_hubs([hub], anyhow!("the registry is down\nconnection refused"));
            log.record(running.finish(Summary::Pushed { new: 1, before: 0, signed: 0 }));
        }
        assert_eq!(outcomes(&log), [Outcome::Failed, Outcome::Failed]);
        assert_eq!(log.steps[1].summary.to_string(), "the registry is down");
        assert!(log.failures.include_hub("operatorhub") && log.failures.include_hub("openshift"));
        assert_eq!(distinct(log.failures.errors()).len(), 1);
    }

    #[test]
    fn an_earlier_error_does_not_fail_a_later_step() {
        let mut log = Log::default();
        log.record(StepResult::failed(Step::Render, anyhow!("one hub cannot be rendered")));
        log.record(RunningStep::start(Step::Check).finish(Summary::Checked { warnings: 0 }));
        assert_eq!(outcomes(&log), [Outcome::Failed, Outcome::Done]);
    }

    #[test]
    fn a_push_is_already_done_only_if_it_pushed_and_signed_nothing() {
        let outcome = |new, signed| Summary::Pushed { new, before: 2, signed }.outcome();
        assert_eq!(outcome(0, 0), Outcome::AlreadyDone);
        assert_eq!(outcome(1, 0), Outcome::Done);
        assert_eq!(outcome(0, 1), Outcome::Done);
    }

    #[test]
    fn only_a_step_of_the_command_is_recorded_as_skipped() {
        let options = Options {
            steps: vec![Step::Verify, Step::Submit],
            skipped: vec![Step::Test, Step::Verify],
            ..Options::default()
        };
        let mut log = Log::default();
        for step in Step::ALL {
            log.record_if_skipped(step, &options);
        }
        assert_eq!(outcomes(&log), [Outcome::Skipped]);
        assert_eq!(log.steps[0].step, Step::Verify);
    }

    #[test]
    fn amending_cannot_turn_a_failed_step_into_a_success() {
        let mut log = Log::default();
        log.record(StepResult::failed(Step::Check, anyhow!("one hub would refuse the release")));
        log.amend(Step::Check, Summary::Checked { warnings: 0 });
        assert_eq!(outcomes(&log), [Outcome::Failed]);
    }
}
