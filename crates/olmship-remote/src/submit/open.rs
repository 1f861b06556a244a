//! Opens or updates the pull request in one hub. Each step first checks whether it is already done, so reruns are safe.

use anyhow::{Context, Result, bail};
use olmship_base::diagnostic::Problem;
use olmship_base::progress;
use olmship_base::retry::{Transient, retry};
use olmship_base::secret::Secret;
use olmship_olm::hub::{HubChange, Package};
use olmship_olm::profile::GraphMode;
use olmship_olm::version::Version;
use olmship_project::hub::{Hub, Mirror, Repository};
use olmship_project::work_tree::Revisions;
use serde_json::json;

use super::branch::{Branch, Source, Tip};
use super::conflict::{Candidate, Purpose};
use super::evidence::{Evidence, Record};
use super::forge::{Address, Forge};
use super::fork::Fork;
use super::pulls::{self, Pull};
use super::status::{Unpublished, unpublished};
use super::{Identity, release_branch, token};

pub struct Submission<'a> {
    pub change: &'a HubChange,
    pub purpose: Purpose<'a>,
    /// The package as it was in the hub when the change was computed.
    pub package: &'a Package,
    /// The results of this run's checks and tests.
    pub evidence: &'a Evidence,
    /// Renders the pull request's description.
    pub describe: &'a dyn Fn(&Evidence) -> Result<String, Problem>,
    pub identity: &'a Identity,
    pub draft: bool,
}

pub struct Submitted {
    pub action: Action,
    pub url: String,
    /// This run's results, merged with those that earlier runs recorded for the same files.
    pub evidence: Evidence,
}

#[derive(Clone, Copy)]
pub enum Action {
    Opened,
    Updated,
    Unchanged,
}

/// An authenticated connection to a hub's forge.
pub struct Submitter<'a> {
    hub: &'a Hub,
    address: Address,
    forge: Forge,
    token: Secret,
    /// The account that the token belongs to. None for a GitHub App.
    login: Option<String>,
    fork_owner: String,
    /// The hub's current `owner/name`, which differs from the configured one if the repository was renamed.
    upstream: String,
    /// Whether to overwrite other people's commits, and to replace a pull request that was closed.
    force: bool,
    /// The project's history. None for a catalog change, and outside git.
    history: Option<Revisions>,
}

impl<'a> Submitter<'a> {
    /// Finds a token and verifies it. This writes nothing, so the preflight uses it too.
    pub async fn connect(hub: &'a Hub, address: Address, force: bool) -> Result<Self> {
        let found = token::find(hub, &address).await?.ok_or_else(|| token::missing(hub))?;
        token::require_access(hub, &address, &found)?;
        let token::Login { token, app_account } = found;
        let forge = Forge::connect(&address, Some(&token)).await?;
        let mut login = None;
        if app_account.is_none() {
            let response = forge.read("/user").await?;
            // Only classic tokens report their scopes.
            if response.status.is_success()
                && response.header("x-oauth-scopes").is_some_and(|scopes| {
                    !scopes.split(',').any(|scope| matches!(scope.trim(), "repo" | "public_repo"))
                })
            {
                bail!(Problem::outside(format!("the token for hub `{}` lacks the scope public_repo", hub.name)));
            }
            login = response.success()?["login"].as_str().map(str::to_owned);
        }
        let configured = hub.config.fork_owner().map(str::to_owned);
        let fork_owner =
            configured.or(login.clone()).context("the forge did not say which account the token belongs to")?;
        let upstream = forge.require(&format!("/repos/{}", address.repository)).await?["full_name"]
            .as_str()
            .unwrap_or(&address.repository)
            .to_owned();
        Ok(Self { hub, address, forge, token, login, fork_owner, upstream, force, history: None })
    }

    /// Records the project's current commit in the pull request, and protects one that was made from a later commit.
    #[must_use]
    pub fn with_history(self, history: Option<Revisions>) -> Self {
        Self { history, ..self }
    }

    fn source(&self) -> Result<Option<Source>> {
        let Some(history) = &self.history else { return Ok(None) };
        Ok(Some(Source { commit: history.head()?, time: history.commit_time()? }))
    }

    pub async fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let Submission { change, identity, package, purpose, .. } = *submission;
        self.refuse_conflicts(package, purpose, &change.branch).await?;
        if !self.reuses_old_branch(change).await? {
            self.refuse_if_closed(&change.branch).await?;
        }
        let fork = Fork {
            forge: &self.forge,
            upstream: &self.upstream,
            owner: &self.fork_owner,
            name: self.hub.config.fork.as_deref().and_then(|fork| Some(fork.split_once('/')?.1)),
            is_organisation: self.login.as_ref().is_none_or(|login| !login.eq_ignore_ascii_case(&self.fork_owner)),
        };
        let repository = fork.ensure(self.hub.branch()).await?;
        let branch = self.branch(&repository, change).await?;
        let mut has_pushed = false;
        retry(async || {
            let tip = branch.tip().await?;
            if let Some(tip) = &tip {
                if self.is_current(tip, branch.base, identity).await? {
                    return Ok(());
                }
                self.refuse_to_overwrite(tip, change, &repository)?;
            }
            fork.sync(&repository, self.hub.branch(), branch.base).await;
            progress::status("Pushing", format_args!("{} to {repository}", change.branch));
            has_pushed = true;
            let commit = branch.commit(identity, self.source()?.as_ref()).await?;
            branch.push(&commit, tip.as_ref().map(|tip| tip.commit.as_str())).await
        })
        .await?;
        self.ensure_pull(submission, has_pushed).await
    }

    /// Fails if [`Self::submit`] would refuse to overwrite the branch. Writes nothing.
    pub async fn require_own_branch(&self, change: &HubChange) -> Result<()> {
        let Some(pull) = self.pull(&change.branch).await?.filter(Pull::is_open) else { return Ok(()) };
        match self.branch(pull.head_repository(), change).await?.tip().await? {
            Some(tip) if !tip.has_change => self.refuse_to_overwrite(&tip, change, pull.head_repository()),
            _ => Ok(()),
        }
    }

    async fn branch<'c>(&self, fork: &str, change: &'c HubChange) -> Result<Branch<'c>> {
        let Repository::Git { url } = &self.hub.repository else {
            bail!("cannot open a pull request, because the hub is a local folder")
        };
        Branch::new(Mirror::open(url, Some(self.token.clone())).await?, self.address.git_url(fork), change).await
    }

    /// Whether the branch already contains the change, so that no push is needed.
    async fn is_current(&self, tip: &Tip, base: &str, identity: &Identity) -> Result<bool> {
        if !tip.has_change || (self.force && tip.author != identity.to_string()) {
            return Ok(false);
        }
        if !tip.is_by_olmship || tip.parent == base {
            return Ok(true);
        }
        // A push restarts the hub's pipeline, so new commits in the hub do not justify a rebase. Rebase only if the
        // branch's parent commit is no longer in the hub's history.
        let beyond_base = self.forge.get(&format!("/repos/{}/compare/{base}...{}", self.upstream, tip.parent)).await?;
        Ok(beyond_base.is_some_and(|comparison| comparison["total_commits"] == 0))
    }

    fn refuse_to_overwrite(&self, tip: &Tip, change: &HubChange, fork: &str) -> Result<()> {
        if !tip.is_by_olmship && !self.force {
            let problem = Problem::operator(format!("someone else has committed to {} in {fork}", change.branch));
            bail!(problem.help("copy their change into your project, then pass --force to overwrite the branch"));
        }
        if let Some((history, Source { commit, time })) = self.history.as_ref().zip(tip.source.as_ref())
            && !tip.has_change
            && !self.force
            && history.is_before(commit, *time)?
        {
            let message = format!("{} in {fork} was made from a later commit of the project, {commit}", change.branch);
            bail!(Problem::operator(message).help(
                "this run would undo that commit's changes: release from it, or pass --force to overwrite the branch. `olmship publish` leaves the pull requests alone"
            ));
        }
        Ok(())
    }

    async fn pull(&self, branch: &str) -> Result<Option<Pull>> {
        pulls::from_branch(&self.forge, &self.upstream, Some(&self.fork_owner), branch).await
    }

    async fn ensure_pull(&self, submission: &Submission<'_>, has_pushed: bool) -> Result<Submitted> {
        let change = submission.change;
        let pulls = format!("/repos/{}/pulls", self.upstream);
        let mut has_sent_create = false;
        let (action, pull, evidence) = retry(async || {
            let open = self.pull(&change.branch).await?.filter(Pull::is_open);
            let earlier = open
                .as_ref()
                .and_then(|pull| Record::read(pull.body()))
                .filter(|record| record.change == change.fingerprint());
            let evidence = submission
                .evidence
                .merged_with(earlier.as_ref().map(|record| record.evidence.clone()).unwrap_or_default());
            let text = (submission.describe)(&evidence)?;
            let record = Record::new(change.fingerprint(), &text, evidence.clone());
            let body = record.appended_to(&text);
            let (action, pull) = match open {
                Some(pull) if has_sent_create => (Action::Opened, pull),
                Some(pull) if earlier.is_some_and(|earlier| earlier.text == record.text) => {
                    (if has_pushed { Action::Updated } else { Action::Unchanged }, pull)
                }
                Some(pull) => {
                    self.forge.patch(&format!("{pulls}/{}", pull.number()), &json!({"body": body})).await?;
                    (Action::Updated, pull)
                }
                None => {
                    // Check again, because another pull request may have been opened during the fork and push.
                    self.refuse_conflicts(submission.package, submission.purpose, &change.branch).await?;
                    has_sent_create = true;
                    (Action::Opened, self.open(submission, &body).await?)
                }
            };
            Ok((action, pull, evidence))
        })
        .await?;
        let pull = if has_sent_create { self.close_if_superseded(pull, submission).await? } else { pull };
        Ok(Submitted { action, url: pull.url().to_owned(), evidence })
    }

    async fn open(&self, Submission { change, draft, .. }: &Submission<'_>, body: &str) -> Result<Pull> {
        let head = format!("{}:{}", self.fork_owner, change.branch);
        let path = format!("/repos/{}/pulls", self.upstream);
        let mut request =
            json!({"title": change.title, "body": body, "head": head, "base": self.hub.branch(), "draft": draft});
        let mut response = self.forge.post(&path, &request).await?;
        // By default the hub's maintainers may edit the branch, but some tokens and organisations cannot allow that.
        if response.rejects_field("fork_collab") {
            request["maintainer_can_modify"] = false.into();
            response = self.forge.post(&path, &request).await?;
        }
        // Either another run has just opened the pull request, or the forge has not processed the push yet.
        if response.message().contains("already exists")
            || response.status == http::StatusCode::NOT_FOUND
            || response.rejects_field("head")
        {
            bail!(Transient::new(format!("cannot open the pull request: {} {}", response.status, response.message())));
        }
        Ok(Pull(response.success()?))
    }

    /// Closes the new pull request if an older one conflicts with it.
    ///
    /// Two simultaneous runs may each open a pull request before either sees the other's. Both check afterwards, and
    /// the run with the higher pull request number closes its pull request.
    async fn close_if_superseded(&self, own: Pull, submission: &Submission<'_>) -> Result<Pull> {
        let branch = &submission.change.branch;
        let mut older = pulls::open_pulls(&self.forge, &self.upstream).await?;
        older.retain(|pull| pull.number() < own.number());
        // Gitea even allows two pull requests from one branch. The older one then serves both runs.
        let outcome = match older.iter().find(|pull| pull.is_from(Some(&self.fork_owner), branch)) {
            Some(duplicate) => Ok(duplicate.clone()),
            None => match self.candidate(submission.package, submission.purpose, branch).refuse_conflicts(&older) {
                Ok(()) => return Ok(own),
                Err(problem) => Err(problem.into()),
            },
        };
        let body = format!(
            "Closed, because an earlier pull request for the package is open.\n\n{}\n",
            pulls::SUPERSEDED_MARKER
        );
        self.forge
            .patch(
                &format!("/repos/{}/pulls/{}", self.upstream, own.number()),
                &json!({"state": "closed", "body": body}),
            )
            .await
            .with_context(|| format!("cannot close {}, which conflicts with an earlier pull request", own.url()))?;
        outcome
    }

    /// Whether this change reuses a branch name whose last pull request was merged or made a different change. What
    /// happened to that pull request then does not affect this one.
    async fn reuses_old_branch(&self, change: &HubChange) -> Result<bool> {
        if !change.recurs {
            return Ok(false);
        }
        let unmerged = self.pull(&change.branch).await?.filter(|pull| !pull.is_merged());
        let record = unmerged.and_then(|pull| Record::read(pull.body()));
        Ok(record.is_none_or(|record| record.change != change.fingerprint()))
    }

    /// Fails if the branch's pull request was merged, or was closed and `--force` is not set.
    pub async fn refuse_if_closed(&self, branch: &str) -> Result<()> {
        let Some(pull) = self.pull(branch).await?.filter(|pull| !pull.is_open()) else { return Ok(()) };
        if pull.is_merged() {
            let problem =
                Problem::operator(format!("{} was merged, but the hub does not contain its change", pull.url()));
            bail!(problem.help(
                "if it was merged moments ago, run the command again; if it was reverted, release a new version"
            ));
        }
        if !self.force {
            let problem = Problem::operator(format!("{} was closed without being merged", pull.url()));
            bail!(problem.help("find out why it was closed; then reopen it, or pass --force to open a new one"));
        }
        Ok(())
    }

    fn candidate<'c>(&'c self, package: &'c Package, purpose: Purpose<'c>, branch: &'c str) -> Candidate<'c> {
        Candidate {
            package,
            purpose,
            branch,
            fork_owner: &self.fork_owner,
            login: self.login.as_deref(),
            upstream: &self.upstream,
            force: self.force,
        }
    }

    async fn refuse_conflicts(&self, package: &Package, purpose: Purpose<'_>, branch: &str) -> Result<()> {
        let open = pulls::open_pulls(&self.forge, &self.upstream).await?;
        Ok(self.candidate(package, purpose, branch).refuse_conflicts(&open)?)
    }

    /// Fails if [`Self::submit`] would refuse this release because of another open pull request. Writes nothing.
    pub async fn refuse_while_earlier_is_open(&self, package: &Package, version: &Version) -> Result<()> {
        self.refuse_conflicts(package, Purpose::Release(version), &release_branch(&package.name, version)).await
    }

    /// Fails if the hub has merged the version before `version` but not published it, because the release would then
    /// replace a version that is in no index. With file-based catalogs, the hub's files already show this.
    pub async fn refuse_while_earlier_is_unpublished(&self, package: &Package, version: &Version) -> Result<()> {
        let pipelines = self.hub.profile.follow_up.pipelines.filter(|_| package.mode() != GraphMode::Catalog);
        let withdrawn = package.withdrawn_versions();
        let versions = package.bundles.iter().filter_map(|bundle| bundle.version());
        let earlier = versions.filter(|other| other < version && !withdrawn.contains(other)).max();
        let (Some(pipelines), Some(earlier)) = (pipelines, earlier) else { return Ok(()) };
        let folder = pulls::bundle_folder(package, &earlier);
        let mut pull = pulls::last_merged_into(&self.forge, &self.upstream, self.hub.branch(), &folder).await?;
        if pull.is_none() {
            // A forge links a commit to its pull request only a moment after the merge.
            pull = self.pull(&release_branch(&package.name, &earlier)).await?.filter(Pull::is_merged);
        }
        let Some(pull) = pull else { return Ok(()) };
        let (state, remedy) = match unpublished(&pull, pipelines)? {
            None => return Ok(()),
            Some(Unpublished::Pending) => ("has not published it yet", format!("wait for {}", pipelines.release.name)),
            Some(Unpublished::Failed) => (
                "failed to publish it",
                format!("comment `{}` there, or ask the hub's maintainers", pipelines.release.restart_command()),
            ),
        };
        let message = format!("{earlier} is merged, but the hub {state}: {}", pull.url());
        if !self.force {
            bail!(Problem::operator(message).help(format!(
                "this release would follow a version that is in no index: {remedy}; to submit anyway, pass --force"
            )));
        }
        progress::warn_once(message);
        Ok(())
    }

    pub fn warn_of_review(&self, package: &Package) {
        if let Some(login) = &self.login
            && self.hub.profile.approval.is_some()
            && !package.reviewers().any(|reviewer| reviewer.eq_ignore_ascii_case(login))
        {
            let who = if package.reviewers().next().is_some() { "one of those reviewers" } else { "a maintainer" };
            progress::warn(format_args!(
                "{login} is not among the reviewers in {}'s ci.yaml, so the pull request will wait for {who}",
                self.hub.name
            ));
        }
    }
}
