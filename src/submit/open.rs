//! Opening or updating one hub's pull request. Every step first asks whether it is done.

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::branch::{Branch, Tip};
use super::forge::{Address, Forge};
use super::fork::Fork;
use super::pulls::{self, Pull};
use super::{Identity, PullRequestText, branch_name, token};
use crate::diagnostic::Problem;
use crate::files::FileSet;
use crate::hub::{Hub, Mirror, Package, Repository};
use crate::progress;
use crate::retry::{Transient, retry};
use crate::secret::Secret;
use crate::version::Version;

pub struct Submission<'a> {
    /// What the hub holds at `base`.
    pub package: &'a Package,
    pub base: &'a str,
    pub version: &'a Version,
    /// By their paths in the hub.
    pub files: &'a FileSet,
    pub text: &'a PullRequestText,
    pub identity: &'a Identity,
    pub draft: bool,
    /// Overwrite others' commits, and open again what was closed.
    pub force: bool,
}

pub enum Submitted {
    Opened(String),
    Updated(String),
    Unchanged(String),
}

/// A forge with a token that works.
pub struct Submitter<'a> {
    hub: &'a Hub,
    address: Address,
    forge: Forge,
    token: Secret,
    /// None for an App.
    login: Option<String>,
    fork_owner: String,
    /// The hub's name now, which differs from the config's after a rename.
    upstream: String,
}

impl<'a> Submitter<'a> {
    /// Reads only, so it serves as the preflight too.
    pub async fn connect(hub: &'a Hub, address: Address) -> Result<Self> {
        let token::Login { token, app_account } =
            token::find(hub, &address).await?.ok_or_else(|| token::missing(hub))?;
        let forge = Forge::connect(&address, Some(&token)).await?;
        let mut login = None;
        if app_account.is_none() {
            let answer = forge.read("/user").await?;
            // Only a classic token tells its scopes.
            if answer.status.is_success()
                && answer.header("x-oauth-scopes").is_some_and(|scopes| {
                    !scopes.split(',').any(|scope| matches!(scope.trim(), "repo" | "public_repo"))
                })
            {
                bail!(Problem::outside(format!("the token for hub `{}` lacks the scope public_repo", hub.name)));
            }
            login = answer.success()?["login"].as_str().map(str::to_owned);
        }
        let configured = hub.config.fork_owner().map(str::to_owned);
        let fork_owner = configured.or(login.clone()).context("the forge did not say whose token this is")?;
        let upstream = forge.require(&format!("/repos/{}", address.repository)).await?["full_name"]
            .as_str()
            .unwrap_or(&address.repository)
            .to_owned();
        Ok(Self { hub, address, forge, token, login, fork_owner, upstream })
    }

    pub async fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let Submission { package, version, base, .. } = *submission;
        let name = branch_name(&package.name, version);
        self.refuse_while_earlier_is_open(submission).await?;
        if let Some(pull) = self.pull(&name).await?.filter(|pull| !pull.is_open()) {
            if pull.is_merged() {
                bail!(
                    Problem::operator(format!("{} was merged, but the hub does not hold {version}", pull.url()))
                        .help("if that was just now, run again; if it was reverted, release a new version")
                );
            }
            if !submission.force {
                bail!(
                    Problem::operator(format!("{} was closed without being merged", pull.url()))
                        .help("read why; then reopen it, or pass --force to open a new one")
                );
            }
        }
        self.warn_of_review(package);
        let is_organisation = self.login.as_ref().is_none_or(|login| !login.eq_ignore_ascii_case(&self.fork_owner));
        let fork_name = self.hub.config.fork.as_deref().and_then(|fork| Some(fork.split_once('/')?.1));
        let fork = Fork {
            forge: &self.forge,
            upstream: &self.upstream,
            owner: &self.fork_owner,
            name: fork_name,
            is_organisation,
        };
        let repository = fork.ensure(self.hub.branch()).await?;
        let Repository::Git { url } = &self.hub.repository else { bail!("a folder takes no pull request") };
        let mirror = Mirror::open(url, Some(self.token.clone())).await?;
        let branch = Branch {
            mirror: &mirror,
            url: self.address.git_url(&repository),
            name,
            folder: format!("operators/{}", package.name),
        };
        let tree = branch.tree(base, submission.files).await?;
        let wanted = branch.package_tree(&tree).await;
        let mut has_pushed = false;
        retry(async || {
            let tip = branch.tip().await?;
            let is_to_resign = |tip: &Tip| submission.force && tip.author != submission.identity.to_string();
            if tip.as_ref().is_some_and(|tip| tip.package_tree == wanted && !is_to_resign(tip)) {
                return Ok(());
            }
            if tip.as_ref().is_some_and(|tip| !tip.is_olmships) && !submission.force {
                bail!(
                    Problem::operator(format!("someone else has committed to {} in {repository}", branch.name))
                        .help("bring their change into the project, then pass --force to overwrite the branch")
                );
            }
            fork.sync(&repository, self.hub.branch(), base).await;
            progress::status("Pushing", format_args!("{} to {repository}", branch.name));
            has_pushed = true;
            branch
                .push(
                    &branch.commit(base, &tree, &submission.text.title, submission.identity).await?,
                    tip.as_ref().map(|tip| tip.commit.as_str()),
                )
                .await
        })
        .await?;
        self.ensure_pull(submission, &branch.name, has_pushed).await
    }

    async fn pull(&self, branch: &str) -> Result<Option<Pull>> {
        pulls::from_branch(&self.forge, &self.upstream, Some(&self.fork_owner), branch).await
    }

    async fn ensure_pull(&self, submission: &Submission<'_>, branch: &str, has_pushed: bool) -> Result<Submitted> {
        let PullRequestText { title, body } = submission.text;
        let mut has_asked = false;
        retry(async || match self.pull(branch).await?.filter(Pull::is_open) {
            Some(pull) if has_asked => Ok(Submitted::Opened(pull.url().to_owned())),
            Some(pull) if has_pushed => {
                self.forge.patch(&format!("/repos/{}/pulls/{}", self.upstream, pull.0["number"]), &json!({"body": body})).await?;
                Ok(Submitted::Updated(pull.url().to_owned()))
            }
            Some(pull) => Ok(Submitted::Unchanged(pull.url().to_owned())),
            None => {
                has_asked = true;
                let request = json!({"title": title, "body": body, "head": format!("{}:{branch}", self.fork_owner), "base": self.hub.branch(), "draft": submission.draft});
                let answer = self.forge.post(&format!("/repos/{}/pulls", self.upstream), &request).await?;
                // Another run was quicker, or the forge has yet to notice the push.
                if answer.message().contains("already exists") || answer.status == http::StatusCode::NOT_FOUND {
                    bail!(Transient::new(format!("cannot open the pull request: {} {}", answer.status, answer.message())));
                }
                Ok(Submitted::Opened(Pull(answer.success()?).url().to_owned()))
            }
        })
        .await
    }

    /// This release's edges were worked out without the earlier version, and would be wrong once that merges.
    async fn refuse_while_earlier_is_open(&self, submission: &Submission<'_>) -> Result<()> {
        let is_ours = |pull: &Pull| {
            [self.login.as_deref(), Some(&self.fork_owner)]
                .into_iter()
                .flatten()
                .chain(submission.package.reviewers())
                .any(|login| login.eq_ignore_ascii_case(pull.author()))
        };
        for pull in pulls::open_pulls(&self.forge, &self.upstream).await? {
            let Some(earlier) = pull
                .version_of(&submission.package.name)
                .filter(|other| other < submission.version && submission.package.bundle_of(other).is_none())
            else {
                continue;
            };
            let message = format!("the pull request for {earlier} is still open: {}", pull.url());
            // A stranger's pull request must not be able to hold up a release for good.
            if !is_ours(&pull) && submission.force {
                progress::warn(message);
                continue;
            }
            let otherwise = if is_ours(&pull) { "close it" } else { "pass --force if it will not be merged" };
            bail!(
                Problem::operator(message)
                    .help(format!("this release has to replace that one: wait for the merge, or {otherwise}"))
            );
        }
        Ok(())
    }

    fn warn_of_review(&self, package: &Package) {
        if let Some(login) = self
            .login
            .as_ref()
            .filter(|login| !package.reviewers().any(|reviewer| reviewer.eq_ignore_ascii_case(login)))
        {
            let who = if package.reviewers().next().is_some() { "one of them" } else { "a maintainer" };
            progress::warn(format_args!(
                "{login} is not among the reviewers in {}'s ci.yaml, so the pull request will wait for {who}",
                self.hub.name
            ));
        }
    }
}
