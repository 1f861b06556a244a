//! Runs many packages on one cluster at once, and decides which of them stall.
//!
//! Time alone cannot tell a stall from a busy machine. So a package has stalled only when its objects have reached no
//! new state while other packages, which started a step later, have completed that step.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::cluster::Cluster;
use super::package::Package;
use super::state::{Snapshot, State};

const AT_ONCE: usize = 8;
const POLL: Duration = Duration::from_secs(2);
/// If no step completes for this long, the cluster is broken.
const PATIENCE: Duration = Duration::from_secs(600);
/// What it takes to decide on a stall, if the cluster reports an error and if it does not.
const WITH_COMPLAINT: Evidence = Evidence { quiet: Duration::from_secs(12), overtaken_by: 1 };
const WITHOUT_COMPLAINT: Evidence = Evidence { quiet: Duration::from_secs(40), overtaken_by: 3 };

struct Evidence {
    quiet: Duration,
    overtaken_by: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// opm renders the package and serves it.
    Catalog,
    InstallOld,
    Upgrade,
    /// The new version is installed where no version was before.
    InstallNew,
}

#[derive(Serialize, Deserialize)]
pub struct Stall {
    pub step: Step,
    pub complaints: BTreeSet<String>,
    pub phases: BTreeSet<String>,
}

pub struct Trial {
    pub package: Package,
    pub step: Step,
    /// An unchanged package, which runs only to overtake the last ones of the batch.
    is_control: bool,
    step_started: Instant,
    last_progress: Instant,
    seen: BTreeSet<BTreeSet<String>>,
    complaints: BTreeSet<String>,
}

enum Progress {
    Waiting,
    Done,
    Stalled(Stall),
}

impl Trial {
    fn start(cluster: &Cluster, package: Package, step: Step, is_control: bool) -> Self {
        let now = Instant::now();
        let (seen, complaints) = Default::default();
        let trial = Self { package, step, is_control, step_started: now, last_progress: now, seen, complaints };
        cluster.subscribe(&trial.package, trial.version());
        trial
    }

    fn version(&self) -> &'static str {
        if self.step == Step::InstallOld { "1.0.0" } else { "1.1.0" }
    }

    /// `completed` has the start of each step that any package has completed.
    fn advance(&mut self, cluster: &Cluster, state: State, completed: &mut Vec<Instant>) -> Progress {
        let now = Instant::now();
        if state.is_done {
            completed.push(self.step_started);
            if self.step != Step::InstallOld {
                return Progress::Done;
            }
            cluster.create_example(&self.package);
            self.step = Step::Upgrade;
            self.step_started = now;
            self.seen.clear();
        }
        if let Some(plan) = &state.unapproved_plan {
            cluster.approve(&self.package, plan);
        }
        if self.seen.insert(state.phases.clone()) {
            self.last_progress = now;
            self.complaints.clear();
        }
        self.complaints.extend(state.complaints);
        let needed = if self.complaints.is_empty() { WITHOUT_COMPLAINT } else { WITH_COMPLAINT };
        let overtaken_by = completed.iter().filter(|started| **started > self.last_progress).count();
        if now - self.last_progress < needed.quiet || overtaken_by < needed.overtaken_by || self.is_control {
            return Progress::Waiting;
        }
        Progress::Stalled(Stall { step: self.step, complaints: self.complaints.clone(), phases: state.phases })
    }
}

/// Runs the packages, each from its first step. `finish` gets each result, and may return another package to run.
pub fn run(
    cluster: &Cluster,
    mut queue: VecDeque<(Package, Step)>,
    mut controls: Vec<Package>,
    mut finish: impl FnMut(&Trial, Option<Stall>) -> Option<(Package, Step)>,
) {
    let begun = Instant::now();
    let mut running: Vec<Trial> = Vec::new();
    let mut completed = Vec::new();
    while !cluster.is_catalog_ready() {
        assert!(begun.elapsed() < PATIENCE, "the catalog does not become ready");
        std::thread::sleep(POLL);
    }
    while !queue.is_empty() || running.iter().any(|trial| !trial.is_control) {
        // Starting a few at a time keeps the packages at different steps.
        for _ in running.len()..AT_ONCE.min(running.len() + 3) {
            running.extend(queue.pop_front().map(|(package, step)| Trial::start(cluster, package, step, false)));
        }
        let is_quiet = |trial: &Trial| trial.last_progress.elapsed() > WITH_COMPLAINT.quiet;
        if running.iter().all(|trial| !trial.is_control && is_quiet(trial)) {
            let control = controls.pop().expect("the batch has used up its unchanged packages");
            running.push(Trial::start(cluster, control, Step::InstallOld, true));
        }
        std::thread::sleep(POLL);
        assert!(completed.iter().max().unwrap_or(&begun).elapsed() < PATIENCE, "OLM installs nothing any more");

        let snapshot = Snapshot::take(cluster);
        let mut finished = Vec::new();
        running.retain_mut(|trial| {
            let state = snapshot.state(&trial.package.name, trial.version());
            let stall = match trial.advance(cluster, state, &mut completed) {
                Progress::Waiting => return true,
                Progress::Done => None,
                Progress::Stalled(stall) => Some(stall),
            };
            if !trial.is_control {
                queue.extend(finish(trial, stall));
            }
            finished.push(trial.package.name.clone());
            false
        });
        if !finished.is_empty() {
            cluster.remove(&finished);
        }
    }
    cluster.remove(&running.into_iter().map(|trial| trial.package.name).collect::<Vec<_>>());
}
