//! What a release needs before anything is written: the token's rights, and the tag.

use anyhow::{Context, Result, bail};
use http::StatusCode;
use olmship_base::diagnostic::Problem;
use olmship_base::retry::retry;
use serde_json::json;

use super::{Releases, Software};
use crate::submit::forge::{ApiResponse, escaped};

pub const TOKEN_HELP: &str = "set OLMSHIP_RELEASE_TOKEN, or the variable that `publish.release.tokenEnv` names, to a token that may write to the repository; a GitHub workflow's token needs `contents: write`";
/// An annotated tag may point to another one.
const MAX_NESTED_TAGS: usize = 8;

impl Releases {
    /// Fails if the token may not create releases. Changes nothing.
    pub(super) async fn require_write_access(&self) -> Result<()> {
        self.require_token()?;
        if self.repository["archived"] == true {
            bail!(Problem::outside(format!("the repository {} is archived", self.name)));
        }
        match self.software {
            // The permissions are the account's, whatever the token's scopes are. Gitea checks the scopes before it
            // rejects a release that has no tag.
            Software::Gitea if self.repository["permissions"]["push"] == true => {
                let (path, body) = (self.path("/releases"), json!({}));
                Ok(self.require_permitted(&retry(async || self.forge.post(&path, &body).await).await?)?)
            }
            Software::Gitea => bail!(self.denied("its account has no write access")),
            // The repository's `permissions` say nothing about an App's or a fine-grained token. Generating notes needs
            // the same right as creating a release, and saves nothing.
            Software::GitHub => {
                let body =
                    json!({"tag_name": "olmship-preflight", "target_commitish": self.repository["default_branch"]});
                let path = self.path("/releases/generate-notes");
                Ok(self.require_permitted(&retry(async || self.forge.post(&path, &body).await).await?)?)
            }
        }
    }

    pub(super) fn require_token(&self) -> Result<(), Problem> {
        if self.has_token {
            return Ok(());
        }
        Err(Problem::input(format!("there is no token for the releases of {}", self.name)).help(TOKEN_HELP))
    }

    /// Fails if the forge refused a write for lack of rights. GitHub answers 404 to some tokens that lack them.
    pub(super) fn require_permitted(&self, response: &ApiResponse) -> Result<(), Problem> {
        match response.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => {
                Err(self.denied(&format!("{} {}", response.status, response.message())))
            }
            _ => Ok(()),
        }
    }

    fn denied(&self, reason: &str) -> Problem {
        Problem::outside(format!("the token may not write the releases of {}: {reason}", self.name)).help(TOKEN_HELP)
    }

    /// Fails unless the forge has the tag, at `commit` if that is given.
    pub(super) async fn require_tag(&self, tag: &str, commit: Option<&str>) -> Result<()> {
        let Some(tagged) = self.tagged_commit(tag).await? else {
            let problem = Problem::input(format!("{} has no tag {tag}", self.name));
            bail!(problem.help("tag the release's commit, and push the tag first. For a new version, run `olmship bump minor --commit --tag`, `git push --follow-tags`, and then `olmship release` without --bump"));
        };
        if let Some(commit) = commit.filter(|commit| !commit.eq_ignore_ascii_case(&tagged)) {
            let message = format!("the tag {tag} in {} points to {tagged}, but this release is of {commit}", self.name);
            bail!(Problem::input(message).help("to update the hubs' pull requests, run `olmship release --skip publish`. To publish what was tagged, run `olmship publish` on the tag. To publish later changes, bump the version"));
        }
        Ok(())
    }

    /// Returns the hash of the commit that a tag points to, or None if the forge has no such tag.
    pub async fn tagged_commit(&self, tag: &str) -> Result<Option<String>> {
        let (collection, field) = match self.software {
            Software::GitHub => ("git/ref/tags", "object"),
            Software::Gitea => ("tags", "commit"),
        };
        let path = self.path(&format!("/{collection}/{}", escaped(tag)));
        let Some(mut answer) = self.forge.get(&path).await? else { return Ok(None) };
        for _ in 0..MAX_NESTED_TAGS {
            let hash = answer[field]["sha"].as_str().context("the forge did not say what the tag points to")?;
            if answer[field]["type"] != "tag" {
                return Ok(Some(hash.to_owned()));
            }
            answer = self.forge.require(&self.path(&format!("/git/tags/{hash}"))).await?;
        }
        bail!("the tag {tag} leads through more than {MAX_NESTED_TAGS} other tags")
    }
}
