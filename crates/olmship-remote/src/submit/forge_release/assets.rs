//! Gives a release each planned asset exactly once. Assets with other names are left alone.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use olmship_base::diagnostic::Problem;
use olmship_base::progress;
use reqwest::Url;
use serde::Deserialize;

use super::listed::{Author, Listed};
use super::{Releases, Software, decode};
use crate::image::digest;

/// The first round uploads, the second removes what a simultaneous run added, and the last only verifies.
const ROUNDS: usize = 3;

#[derive(Clone)]
pub struct Asset {
    pub name: String,
    pub content: Vec<u8>,
}

/// An asset as the forge has it.
#[derive(Deserialize)]
struct Stored {
    id: u64,
    name: String,
    size: usize,
    /// Only GitHub has this. It is not `uploaded` after an upload that failed.
    state: Option<String>,
    /// Only GitHub has this, and not for older assets or on older servers.
    digest: Option<String>,
    /// Only Gitea has this.
    uuid: Option<String>,
}

pub enum Repair<'a> {
    Delete(u64),
    Upload(&'a Asset),
}

impl Asset {
    /// Returns the content's digest in hexadecimal, as `sha256sum` prints it.
    pub fn sha256(&self) -> String {
        digest(&self.content).replace("sha256:", "")
    }

    fn media_type(&self) -> &'static str {
        match self.name.rsplit_once('.') {
            Some((_, "yaml")) => "application/yaml",
            Some((_, "tgz")) => "application/gzip",
            _ => "application/octet-stream",
        }
    }
}

impl Stored {
    fn is_whole(&self) -> bool {
        self.state.as_ref().is_none_or(|state| state == "uploaded")
    }
}

/// Fails if GitHub would store an asset under another name, where a rerun would not find it.
pub fn validate(assets: &[Asset]) -> Result<(), Problem> {
    let mut seen = HashSet::new();
    for Asset { name, .. } in assets {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte));
        if !is_plain || name.is_empty() || name.starts_with('.') || name.ends_with('.') {
            let problem = Problem::input(format!("`{}` cannot be the name of a release's asset", name.escape_debug()));
            return Err(problem.help("use only letters, digits, `-`, `_`, `+` and inner dots"));
        }
        if !seen.insert(name) {
            return Err(Problem::input(format!("the release has two assets named `{name}`")));
        }
    }
    Ok(())
}

impl Releases {
    pub(super) async fn asset_names(&self, release: &Listed) -> Result<Vec<String>> {
        Ok(self.stored(release).await?.into_iter().filter(Stored::is_whole).map(|stored| stored.name).collect())
    }

    /// Returns only when the forge lists each asset once, with the right content.
    pub(super) async fn complete_assets(
        &self,
        release: &Listed,
        assets: &[Asset],
        has_changed: &mut bool,
    ) -> Result<()> {
        let mut repairs = self.repairs(release, assets).await?;
        for _ in 1..ROUNDS {
            if repairs.is_empty() {
                break;
            }
            *has_changed = true;
            for repair in repairs {
                match repair {
                    Repair::Delete(id) => self.forge.delete(&self.asset_path(release, id)).await?,
                    Repair::Upload(asset) => self.upload(release, asset).await?,
                }
            }
            repairs = self.repairs(release, assets).await?;
        }
        if !repairs.is_empty() {
            bail!(Problem::outside(format!("{} does not list its assets as they were uploaded", release.html_url)));
        }
        Ok(())
    }

    /// Returns the writes that the release needs. Fails if they would replace an asset that someone may rely on.
    pub(super) async fn repairs<'a>(&self, release: &Listed, assets: &'a [Asset]) -> Result<Vec<Repair<'a>>> {
        let all = self.stored(release).await?;
        let url = &release.html_url;
        let mut repairs = Vec::new();
        for asset in assets {
            let mut is_present = false;
            // Gitea keeps every upload, even if the name is taken.
            for stored in all.iter().filter(|stored| stored.name == asset.name) {
                let is_equal = stored.is_whole() && self.is_equal(release, stored, asset).await?;
                if stored.is_whole() && !is_equal {
                    require_replaceable(release, asset)?;
                }
                if is_present || !is_equal {
                    repairs.push(Repair::Delete(stored.id));
                }
                is_present |= is_equal;
            }
            if !is_present && release.immutable {
                let problem = Problem::operator(format!("{url} lacks {}, and is immutable", asset.name));
                bail!(problem.help("release a new version, and leave its release a draft until olmship has run"));
            }
            repairs.extend((!is_present).then_some(Repair::Upload(asset)));
        }
        Ok(repairs)
    }

    /// Returns the release's assets, oldest first.
    async fn stored(&self, release: &Listed) -> Result<Vec<Stored>> {
        let listed = self.forge.list(&format!("{}/assets", self.release_path(release)), "").await?;
        let mut all: Vec<Stored> = decode(listed.into())?;
        all.sort_by_key(|stored| stored.id);
        Ok(all)
    }

    async fn is_equal(&self, release: &Listed, stored: &Stored, asset: &Asset) -> Result<bool> {
        if stored.size != asset.content.len() {
            return Ok(false);
        }
        if let Some(known) = stored.digest.as_ref().filter(|known| known.starts_with("sha256:")) {
            return Ok(*known == digest(&asset.content));
        }
        Ok(self.content(release, stored).await? == asset.content)
    }

    pub(super) async fn download_assets(&self, release: &Listed, names: &[&str]) -> Result<Vec<Asset>> {
        let mut assets = Vec::new();
        for stored in self.stored(release).await? {
            if stored.is_whole() && names.contains(&stored.name.as_str()) {
                assets.push(Asset { content: self.content(release, &stored).await?, name: stored.name });
            }
        }
        Ok(assets)
    }

    async fn content(&self, release: &Listed, stored: &Stored) -> Result<Vec<u8>> {
        let path = match &stored.uuid {
            // Gitea's API, at `/api/v1`, serves no content. Its download by name is ambiguous.
            Some(uuid) => format!("/../../attachments/{uuid}"),
            None => self.asset_path(release, stored.id),
        };
        let content = self.forge.download(&self.forge.url(&path)?).await;
        Ok(content.with_context(|| format!("cannot download the asset {}", stored.name))?.to_vec())
    }

    async fn upload(&self, release: &Listed, asset: &Asset) -> Result<()> {
        let mut url: Url = match self.software {
            // Gitea's `upload_url` has the server's public address, which may not be the one that is configured.
            Software::Gitea => self.forge.url(&format!("{}/assets", self.release_path(release)))?,
            Software::GitHub => {
                let template = release.upload_url.as_deref().context("the release has no `upload_url`")?;
                let url = template.split_once('{').map_or(template, |(url, _)| url);
                url.parse().context("the release's `upload_url` is invalid")?
            }
        };
        url.query_pairs_mut().append_pair("name", &asset.name);
        progress::status("Uploading", format_args!("{} to the release {}", asset.name, release.tag_name));
        self.written(self.forge.upload(&url, asset.media_type(), &asset.content).await?).map(drop)
    }

    fn asset_path(&self, release: &Listed, id: u64) -> String {
        match self.software {
            Software::GitHub => self.path(&format!("/releases/assets/{id}")),
            Software::Gitea => format!("{}/assets/{id}", self.release_path(release)),
        }
    }
}

/// Only an asset in a draft that olmship created may be replaced.
fn require_replaceable(release: &Listed, asset: &Asset) -> Result<(), Problem> {
    let help = match (release.draft, release.author()) {
        (true, Author::Olmship | Author::Both) => return Ok(()),
        (true, Author::Other) => "someone else made that draft: delete or rename the asset there",
        (false, _) => "users may have downloaded it, so olmship does not replace it: release a new version",
    };
    Err(Problem::operator(format!("{} already has {} with other content", release.html_url, asset.name)).help(help))
}
