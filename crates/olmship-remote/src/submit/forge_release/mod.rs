//! The project's release on GitHub or Gitea. It stays a draft until it has every asset, and a rerun continues it.

mod access;
mod assets;
mod listed;

use anyhow::{Context, Result, bail};
pub use assets::Asset;
use http::{Method, StatusCode};
use listed::{Author, Listed};
use olmship_base::diagnostic::Problem;
use olmship_base::progress;
use olmship_base::retry::{Transient, retry};
use olmship_base::secret::Secret;
use olmship_olm::version::{self, Version};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::forge::{Address, ApiResponse, Forge};
use super::token;

/// The most characters that the notes may have. GitHub's limit is 125,000, and olmship appends a line.
pub const MAX_NOTES: usize = 124_000;

/// The release that the forge should have.
#[derive(Clone, Copy)]
pub struct ForgeRelease<'a> {
    /// What precedes the version in the tag, such as `v`.
    pub tag_prefix: &'a str,
    pub version: &'a Version,
    /// The full hash of the commit that the tag must point to. None accepts any commit.
    pub commit: Option<&'a str>,
    pub title: &'a str,
    pub notes: &'a str,
    pub assets: &'a [Asset],
    /// Whether a draft that olmship did not make may be published.
    pub adopts_draft: bool,
}

#[derive(Debug)]
pub struct Published {
    pub url: String,
    /// False if the release was already whole.
    pub has_changed: bool,
    /// Whether the release has a text that someone else wrote or edited.
    pub kept_text: bool,
}

#[derive(Debug, Serialize)]
pub struct ReleaseState {
    pub url: String,
    pub stage: ReleaseStage,
    /// The names of the assets that are completely uploaded.
    pub assets: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ReleaseStage {
    Draft,
    Prerelease,
    Published,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Software {
    GitHub,
    Gitea,
}

/// The releases of one repository.
pub struct Releases {
    forge: Forge,
    software: Software,
    /// The repository's current `owner/name`, which differs from the configured one if it was renamed.
    name: String,
    /// What the forge says about the repository.
    repository: Value,
    has_token: bool,
}

impl ForgeRelease<'_> {
    pub fn tag(&self) -> String {
        format!("{}{}", self.tag_prefix, self.version)
    }

    fn is_prerelease(&self) -> bool {
        !self.version.pre.is_empty()
    }

    /// Whether a higher version is released already. Tags with another prefix belong to something else in the
    /// repository, but a `v` before the version makes no difference.
    fn is_backport(&self, all: &[Listed]) -> bool {
        let prefix = self.tag_prefix.strip_suffix('v').unwrap_or(self.tag_prefix);
        let released = all.iter().filter(|other| other.stage() == ReleaseStage::Published);
        let tags = released.filter_map(|other| other.tag_name.strip_prefix(prefix));
        // A tag such as `20240131` is no version.
        let mut versions = tags.filter(|tag| tag.contains('.')).filter_map(version::parse_tolerant);
        versions.any(|other| other.pre.is_empty() && other.cmp_precedence(self.version).is_gt())
    }

    /// Fails if a forge would refuse the notes or rename an asset.
    fn validate(&self) -> Result<(), Problem> {
        if self.notes.chars().count() > MAX_NOTES {
            return Err(Problem::input(format!("the release's notes have more than {MAX_NOTES} characters")));
        }
        assets::validate(self.assets)
    }
}

impl Releases {
    /// Finds a token, only in `token_env` if that is set. Without a token, only [`Self::state`] works.
    pub async fn connect(address: Address, token_env: Option<&str>) -> Result<Self> {
        let login = token::find_for_releases(&address, token_env).await?;
        Self::with_token(&address, login.as_ref().map(|login| &login.token)).await
    }

    pub async fn with_token(address: &Address, token: Option<&Secret>) -> Result<Self> {
        let forge = Forge::connect(address, token).await?;
        let Some(repository) = forge.get(&format!("/repos/{}", address.repository)).await? else {
            let message = format!("the repository {} does not exist, or is private", address.repository);
            bail!(Problem::outside(message).help(access::TOKEN_HELP));
        };
        Ok(Self {
            forge,
            software: if repository["node_id"].is_string() { Software::GitHub } else { Software::Gitea },
            name: repository["full_name"].as_str().unwrap_or(&address.repository).to_owned(),
            repository,
            has_token: token.is_some(),
        })
    }

    /// Returns None if the tag has no release, or only a draft that the token may not see.
    pub async fn state(&self, tag: &str) -> Result<Option<ReleaseState>> {
        let all = self.list().await?;
        let Some(found) = Listed::for_tag(&all, tag) else { return Ok(None) };
        Ok(Some(ReleaseState {
            url: found.html_url.clone(),
            stage: found.stage(),
            assets: self.asset_names(found).await?,
        }))
    }

    /// Downloads those assets of the tag's release that have one of the `names`. Gitea may have several with one name.
    pub async fn download(&self, tag: &str, names: &[&str]) -> Result<Vec<Asset>> {
        match Listed::for_tag(&self.list().await?, tag) {
            Some(found) => self.download_assets(found, names).await,
            None => Ok(Vec::new()),
        }
    }

    /// Fails if [`Self::publish`] would refuse the release. Changes nothing.
    pub async fn preflight(&self, release: &ForgeRelease<'_>) -> Result<()> {
        self.preflight_before_tagging(release).await?;
        self.require_tag(&release.tag(), release.commit).await
    }

    /// Like [`Self::preflight`], for a run that has yet to push the tag.
    pub async fn preflight_before_tagging(&self, release: &ForgeRelease<'_>) -> Result<()> {
        release.validate()?;
        self.require_write_access().await?;
        if let Some(found) = Listed::for_tag(&self.list().await?, &release.tag()) {
            found.require_publishable(release)?;
            self.repairs(found, release.assets).await?;
        }
        Ok(())
    }

    pub async fn publish(&self, release: &ForgeRelease<'_>) -> Result<Published> {
        release.validate()?;
        self.require_token()?;
        let mut has_changed = false;
        // A write whose answer was lost may have succeeded, so each attempt starts by asking what is there.
        let done = retry(async || self.complete(release, &mut has_changed).await).await?;
        Ok(Published { has_changed, kept_text: done.author() != Author::Olmship, url: done.html_url })
    }

    async fn complete(&self, release: &ForgeRelease<'_>, has_changed: &mut bool) -> Result<Listed> {
        let tag = release.tag();
        self.require_tag(&tag, release.commit).await?;
        let all = self.list().await?;
        let mut found = match Listed::for_tag(&all, &tag) {
            Some(found) => {
                found.require_publishable(release)?;
                found.clone()
            }
            None => {
                *has_changed = true;
                self.save(Method::POST, &self.path("/releases"), &Listed::draft_for(release)).await?
            }
        };
        self.complete_assets(&found, release.assets, has_changed).await?;
        if found.draft {
            // Someone may have edited the draft during the uploads.
            found = decode(self.forge.require(&self.release_path(&found)).await?)?;
            // Publishing would create a missing tag from the default branch. Naming the commit instead is no option,
            // because GitHub then wants the right to edit workflows for a commit on an older branch.
            self.require_tag(&tag, release.commit).await?;
        }
        let is_backport = release.is_backport(&all);
        if let Some(changes) = found.changes_for(release, is_backport) {
            *has_changed = true;
            let becomes_latest = found.draft && !release.is_prerelease();
            found = self.save(Method::PATCH, &self.release_path(&found), &changes).await?;
            if self.software == Software::Gitea && becomes_latest && is_backport {
                progress::warn(format_args!("Gitea orders releases by date, so it may show {tag} as the latest"));
            }
        }
        for spare in all.iter().filter(|other| other.tag_name == tag && other.draft && other.id != found.id) {
            *has_changed |= self.delete_if_own(spare, release.assets).await?;
        }
        Ok(found)
    }

    /// Deletes a second draft for the tag, which GitHub allows, unless it has someone else's text or assets.
    async fn delete_if_own(&self, draft: &Listed, assets: &[Asset]) -> Result<bool> {
        let is_planned = |name: &String| assets.iter().any(|asset| asset.name == *name);
        let is_own = draft.author() == Author::Olmship && self.asset_names(draft).await?.iter().all(is_planned);
        if is_own {
            self.forge.delete(&self.release_path(draft)).await?;
        } else {
            progress::warn(format_args!("the tag {} also has the draft {}", draft.tag_name, draft.html_url));
        }
        Ok(is_own)
    }

    /// Lists all releases, because GitHub finds no draft by its tag.
    async fn list(&self) -> Result<Vec<Listed>> {
        decode(self.forge.list(&self.path("/releases"), "").await?.into())
    }

    async fn save(&self, method: Method, path: &str, body: &Value) -> Result<Listed> {
        decode(self.written(self.forge.send(method, path, Some(body)).await?)?)
    }

    /// Returns the body of the answer to a write. If another run was faster, the error is `Transient`.
    fn written(&self, response: ApiResponse) -> Result<Value> {
        if response.status == StatusCode::CONFLICT || response.reports("already_exists") {
            bail!(Transient::new(format!("the release in {} changed meanwhile: {}", self.name, response.message())));
        }
        self.require_permitted(&response)?;
        response.success()
    }

    fn path(&self, below: &str) -> String {
        format!("/repos/{}{below}", self.name)
    }

    fn release_path(&self, release: &Listed) -> String {
        self.path(&format!("/releases/{}", release.id))
    }
}

fn decode<T: DeserializeOwned>(answer: Value) -> Result<T> {
    serde_json::from_value(answer).context("cannot read the forge's answer about a release")
}
