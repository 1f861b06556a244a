//! Where a release stands in one hub, and who must do what next.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::forge::{Address, Forge};
use super::pulls::{self, Pull};
use super::{release_branch, token};
use crate::diagnostic::listed;
use crate::graph::openshift_span;
use crate::hub::{GraphMode, Hub, Package};
use crate::version::Version;

/// Labels that keep a hub's bot from merging, with who must act and how.
const BLOCKING_LABELS: [(&str, &str); 6] = [
    ("dco-failed", "you: the sign-off does not match the author; set `submit.author` and submit again with --force"),
    ("do-not-merge/hold", "whoever placed the hold: lift it"),
    ("do-not-merge/work-in-progress", "you: mark the pull request as ready"),
    ("automerge-disabled", "a maintainer: merge it by hand"),
    ("validation-failed", "you: read the pipeline's comment, and submit again"),
    (
        "operator-hosted-pipeline/failed",
        "you: read the pipeline's comment; submit again, or comment `/pipeline restart operator-hosted-pipeline`",
    ),
];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    #[strum(serialize = "not submitted")]
    NotSubmitted,
    Open,
    #[strum(serialize = "closed without a merge")]
    Closed,
    Merged,
    #[strum(serialize = "in the catalog")]
    InCatalog,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub hub: String,
    pub version: Version,
    pub stage: Stage,
    pub url: Option<String>,
    pub labels: Vec<String>,
    pub failed_checks: Vec<String>,
    pub pending_checks: Vec<String>,
    /// Who must do what, each as `who: what`.
    pub next: Vec<String>,
    /// Whether it needs the submitter, so that waiting is of no use.
    pub is_stuck: bool,
    /// Whether nothing more can be seen to happen.
    pub is_done: bool,
}

pub async fn status(hub: &Hub, package: &Package, version: &Version) -> Result<Status> {
    let (labels, failed_checks, pending_checks, next) = Default::default();
    let mut status = Status {
        hub: hub.name.clone(),
        version: version.clone(),
        stage: Stage::NotSubmitted,
        url: None,
        labels,
        failed_checks,
        pending_checks,
        next,
        is_stuck: false,
        is_done: false,
    };
    match (package.bundle_of(version).and_then(|bundle| bundle.csv()), Address::of(hub)) {
        (Some(csv), _) => status.merged(package, csv.name()),
        (None, Some(address)) => status.ask_forge(hub, &address, package).await?,
        (None, None) => status
            .next
            .push(format!("you: run `olmship submit`, and copy dist/{}/operators into the hub's folder", hub.name)),
    }
    status.is_stuck = status.next.iter().any(|step| step.starts_with("you:"));
    Ok(status)
}

impl Status {
    fn merged(&mut self, package: &Package, csv_name: &str) {
        let offered = package.offered_on(csv_name);
        self.stage = if offered.is_empty() { Stage::Merged } else { Stage::InCatalog };
        self.is_done = !offered.is_empty() || package.mode() != GraphMode::Catalog;
        let is_coming = package.bundle(csv_name).is_some_and(|bundle| bundle.release_config().is_some());
        self.next.push(match package.mode() {
            GraphMode::Catalog if self.is_done => {
                format!("nobody: it is in the catalogs for {}", openshift_span(&offered))
            }
            GraphMode::Catalog if is_coming => {
                "the hub's bot: open and merge the pull request that updates the catalogs".to_owned()
            }
            GraphMode::Catalog => {
                "you: send a catalog pull request, since the bundle has no release-config.yaml".to_owned()
            }
            _ => "the hub's pipeline: publish it, which the repository does not show".to_owned(),
        });
    }

    async fn ask_forge(&mut self, hub: &Hub, address: &Address, package: &Package) -> Result<()> {
        let login = token::find(hub, address).await?;
        let forge = Forge::connect(address, login.as_ref().map(|login| &login.token)).await?;
        let mut owner = hub.config.fork_owner().map(str::to_owned);
        if owner.is_none() && login.is_some() {
            // A workflow's own token has no account, and can still read.
            owner = forge.read("/user").await?.body["login"].as_str().map(str::to_owned);
        }
        let own = pulls::from_branch(
            &forge,
            &address.repository,
            owner.as_deref(),
            &release_branch(&package.name, &self.version),
        )
        .await?;
        let pull = match own {
            Some(pull) => Some(pull),
            None => pulls::open_pulls(&forge, &address.repository)
                .await?
                .into_iter()
                .find(|pull| pull.version_of(&package.name).as_ref() == Some(&self.version)),
        };
        let Some(pull) = pull else {
            self.next.push("you: run `olmship release`".to_owned());
            return Ok(());
        };
        (self.url, self.labels) = (Some(pull.url().to_owned()), pull.labels());
        if pull.is_merged() {
            self.stage = Stage::Merged;
        } else if pull.is_open() {
            self.read_checks(&forge, &format!("/repos/{}/commits/{}", address.repository, pull.head_commit())).await?;
            self.open(hub, package, &pull);
        } else {
            self.stage = Stage::Closed;
            self.next.push("you: read why it was closed; reopen it, or run `olmship submit --force`".to_owned());
        }
        Ok(())
    }

    /// GitHub has check runs beside the older commit statuses; Gitea has only those.
    async fn read_checks(&mut self, forge: &Forge, commit: &str) -> Result<()> {
        let mut checks = forge.list(&format!("{commit}/check-runs"), "/check_runs").await?;
        // The failed runs of a superseded suite stay listed.
        checks.sort_by_key(|run| Reverse(run["id"].as_u64()));
        let mut names = HashSet::new();
        checks.retain(|run| names.insert((run["app"]["id"].as_u64(), run["name"].to_string())));
        checks.extend(forge.list(&format!("{commit}/status"), "/statuses").await?);
        let first = |check: &Value, keys: &[&str]| {
            keys.iter().find_map(|key| check[key].as_str()).unwrap_or_default().to_owned()
        };
        for check in &checks {
            match first(check, &["conclusion", "state", "status"]).as_str() {
                "success" | "neutral" | "skipped" | "warning" => {}
                "failure" | "error" | "timed_out" | "cancelled" | "action_required" => {
                    self.failed_checks.push(first(check, &["name", "context"]))
                }
                _ => self.pending_checks.push(first(check, &["name", "context"])),
            }
        }
        Ok(())
    }

    fn open(&mut self, hub: &Hub, package: &Package, pull: &Pull) {
        self.stage = Stage::Open;
        let has = |label: &str| self.labels.iter().any(|known| known == label);
        let mut next: Vec<String> =
            BLOCKING_LABELS.iter().filter(|(label, _)| has(label)).map(|(_, step)| (*step).to_owned()).collect();
        next.extend((pull.0["draft"] == true).then(|| "you: mark the draft as ready for review".to_owned()));
        next.extend(
            (!self.failed_checks.is_empty()).then(|| format!("you: mend what failed {}", listed(&self.failed_checks))),
        );
        let reviewers: Vec<_> = package.reviewers().collect();
        if !reviewers.iter().any(|login| login.eq_ignore_ascii_case(pull.author()))
            && !has("authorized-changes")
            && !has("approved")
        {
            let how = hub.profile.approval;
            next.push(if reviewers.is_empty() {
                "a maintainer: review it, since ci.yaml lists no reviewers".to_owned()
            } else {
                format!("one of {}: {how}", reviewers.join(", "))
            });
        }
        next.extend(
            (!self.pending_checks.is_empty())
                .then(|| format!("the hub's pipeline: finish {}", listed(&self.pending_checks))),
        );
        self.next = if next.is_empty() { vec!["the hub's bot: merge it".to_owned()] } else { next };
    }
}
