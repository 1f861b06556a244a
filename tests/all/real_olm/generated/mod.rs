//! Compares `check` with real OLM, on upgrades that are drawn at random.
//!
//! `OLMSHIP_SEED` selects the upgrades, and `OLMSHIP_CHANGES` sets their number. The packages and what OLM did with
//! them are kept in the folder `OLMSHIP_OUTCOMES`, so that `check` can be judged again without a cluster.
//! `OLMSHIP_ONLY`, such as `3,17`, runs only those upgrades, to repeat them or to share a batch among clusters.

mod batch;
mod cluster;
mod generator;
mod package;
mod state;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use batch::{Stall, Step};
use cluster::Cluster;
use generator::{Generator, Upgrade};
use package::Package;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rules::is_about_olm_failure;
use crate::support::{Run, Sandbox, required_variable};

const CONTROLS: usize = 12;
const FIRST_NODE_PORT: usize = 30100;

/// One package's changes and what OLM did with it. It is saved beside the package's folder.
#[derive(Serialize, Deserialize)]
struct Record {
    changes: Vec<String>,
    outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
enum Outcome {
    NotRun,
    Works,
    Stalls(Stall),
}

fn number(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |number| number.parse().unwrap())
}

/// Returns the errors and warnings of a package.
fn check(package: &Path) -> Vec<Value> {
    let mut findings =
        Run::from(Sandbox::empty().command("check --format json").arg(package).output().unwrap()).findings();
    findings.retain(|finding| finding["severity"] != "note");
    findings
}

/// Whether the finding says that an install or an upgrade will fail. A `bundle/` error says only that operator-sdk
/// refuses the bundle.
fn predicts_failure(finding: &Value) -> bool {
    finding["severity"] == "error" && !finding["rule"].as_str().unwrap().starts_with("bundle/")
}

/// Whether the finding is about a failure of OLM. Other warnings do not count as foreseeing a stall.
fn foresees_stall(finding: &Value) -> bool {
    finding["severity"] == "error" || is_about_olm_failure(finding)
}

/// Draws the upgrades, and returns those that `OLMSHIP_ONLY` selects, by their numbers.
fn draw(seed: u64) -> BTreeMap<usize, Upgrade> {
    let mut generator = Generator::new(seed);
    let count = number("OLMSHIP_CHANGES", 150) as usize;
    let mut upgrades: BTreeMap<_, _> = (0..count).map(|index| (index, generator.draw())).collect();
    if let Ok(only) = std::env::var("OLMSHIP_ONLY") {
        upgrades.retain(|index, _| only.split(',').any(|selected| selected.parse::<usize>().unwrap() == *index));
    }
    upgrades
}

fn run_on_olm(folder: &Path, seed: u64) {
    let upgrades = draw(seed);
    let batch = format!("g{:04x}", seed % 0x10000);
    let write = |parent: &Path, letter: char, index: usize, upgrade: &Upgrade| {
        let port = FIRST_NODE_PORT + 2 * index + usize::from(letter == 'i');
        Package::write(upgrade, parent, format!("{batch}-{letter}{index:03}"), port)
    };
    let packages: BTreeMap<_, _> =
        upgrades.iter().map(|(index, upgrade)| (*index, write(folder, 'u', *index, upgrade))).collect();
    let save = |index: usize, outcome| {
        let record = serde_json::to_string_pretty(&Record { changes: upgrades[&index].changes.clone(), outcome });
        fs::write(packages[&index].folder.with_extension("json"), record.unwrap()).unwrap();
    };
    packages.keys().for_each(|index| save(*index, Outcome::NotRun));

    let scratch = tempfile::tempdir().unwrap();
    let configs = scratch.path().join("configs");
    let mut queue = VecDeque::new();
    let mut twins = BTreeMap::new();
    for (&index, package) in &packages {
        if let Err(refusal) = package.render_into(&configs) {
            save(
                index,
                Outcome::Stalls(Stall { step: Step::Catalog, complaints: [refusal].into(), phases: [].into() }),
            );
            continue;
        }
        queue.push_back((package.clone(), Step::InstallOld));
        // An upgrade can succeed on what the old version left behind. An error is still right if the new version cannot
        // be installed on its own, which a copy under another name shows.
        if check(&package.folder).iter().any(predicts_failure) {
            let twin = write(scratch.path(), 'i', index, &upgrades[&index]);
            twin.render_into(&configs).unwrap();
            twins.insert(index, twin);
        }
    }
    let controls: Vec<_> =
        (0..CONTROLS).map(|index| write(scratch.path(), 'c', index, &Upgrade::unchanged())).collect();
    controls.iter().for_each(|control| control.render_into(&configs).unwrap());
    assert_eq!(check(&controls[0].folder).into_iter().find(foresees_stall), None, "in the unchanged package");

    let cluster = Cluster::with_catalog(scratch.path(), batch.clone());
    batch::run(&cluster, queue, controls, |trial, stall| {
        let (&index, _) = packages.iter().chain(&twins).find(|(_, it)| it.name == trial.package.name).unwrap();
        if let Some(twin) = twins.get(&index).filter(|_| stall.is_none() && trial.step == Step::Upgrade) {
            return Some((twin.clone(), Step::InstallNew));
        }
        save(index, stall.map_or(Outcome::Works, Outcome::Stalls));
        None
    });
}

/// Fails if `check` foresees less than 95% of the stalls, or predicts a failure of a package that works.
fn judge(folder: &Path) {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let packages: BTreeSet<_> = paths.filter(|path| path.is_dir()).collect();
    let mut stalls = 0;
    let mut missed = 0;
    let mut false_errors = 0;
    let mut warned_in_vain = 0;
    let mut report = String::new();
    for package in &packages {
        let name = package.display();
        let Record { changes, outcome } =
            serde_json::from_slice(&fs::read(package.with_extension("json")).unwrap()).unwrap();
        let findings = check(package);
        stalls += usize::from(matches!(outcome, Outcome::Stalls(_)));
        match (outcome, findings.iter().find(|finding| predicts_failure(finding))) {
            (Outcome::NotRun, _) => panic!("the run ended before OLM was done with {name}"),
            (Outcome::Stalls(_), _) if findings.iter().any(foresees_stall) => {}
            (Outcome::Stalls(Stall { step, complaints, phases }), _) => {
                missed += 1;
                report += &format!("missed in {name}: {changes:?}\n    {step:?}: {complaints:?} {phases:?}\n");
            }
            (Outcome::Works, Some(error)) => {
                false_errors += 1;
                report += &format!("false in {name}: {changes:?}\n    {}: {}\n", error["rule"], error["message"]);
            }
            (Outcome::Works, None) => {
                let warns = |finding: &Value| finding["severity"] == "warning" && is_about_olm_failure(finding);
                warned_in_vain += usize::from(findings.iter().any(warns));
            }
        }
    }
    let count = packages.len();
    report += &format!(
        "{count} upgrades, {stalls} stalled, {missed} of those missed, {false_errors} false errors, \
         {warned_in_vain} warned of that worked"
    );
    #[expect(clippy::print_stdout, reason = "the figures of docs/reference/performance.md")]
    {
        println!("{report}");
    }
    assert!(stalls > count / 10 && stalls < count * 9 / 10, "one outcome is too rare to test");
    assert!(false_errors == 0 && missed * 20 <= stalls);
}

fn outcomes_folder() -> PathBuf {
    required_variable("OLMSHIP_OUTCOMES").into()
}

#[test]
#[ignore = "needs a cluster of one node with OLM, kubectl, opm and crane"]
fn check_foresees_the_stalls_of_generated_upgrades() {
    let _turn = super::CLUSTER.lock().unwrap_or_else(PoisonError::into_inner);
    let folder = outcomes_folder();
    run_on_olm(&folder, number("OLMSHIP_SEED", 1));
    // A part of a batch is too small to judge, and other clusters may still be running the rest.
    if std::env::var_os("OLMSHIP_ONLY").is_none() {
        judge(&folder);
    }
}

#[test]
#[ignore = "needs the outcomes of an earlier run"]
fn check_foresees_the_recorded_stalls() {
    judge(&outcomes_folder());
}
