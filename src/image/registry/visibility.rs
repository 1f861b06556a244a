//! Whether strangers may pull from a repository, asked before anything is pushed there.

use anyhow::Result;
use http::{Method, StatusCode};
use serde_json::Value;

use super::connection::Call;
use super::{Denied, MAX_DOCUMENT_BYTES, Registries};
use crate::reference::Reference;
use crate::retry::retry;

/// A tag that no repository has. A registry refuses a stranger before it looks.
pub const ABSENT_TAG: &str = "olmship-absent";

impl Registries {
    /// False also for a repository that does not exist yet, which only a push may make public or private.
    pub async fn is_private(&self, repository: &Reference) -> Result<bool> {
        let stranger = self.anonymous();
        let is_denied = async |tag: &str| {
            let (connection, image) = (stranger.connection(repository).await?, repository.with_tag(tag));
            let call = Call::manifest(Method::HEAD, &image);
            let answer = retry(async || connection.send(&call, call.found_or_absent()).await).await;
            anyhow::Ok(answer.is_err_and(|error| error.is::<Denied>()))
        };
        if !is_denied(ABSENT_TAG).await? {
            return Ok(false);
        }
        let connection = self.connection(repository).await?;
        if connection.always_wants_password() {
            return Ok(true);
        }
        let call = Call::new(Method::GET, repository, "tags/list?n=1");
        let Ok(answer) = retry(async || connection.send(&call, &[StatusCode::OK]).await).await else {
            return Ok(false);
        };
        let list: Value =
            serde_json::from_slice(&connection.read(answer, MAX_DOCUMENT_BYTES).await?).unwrap_or_default();
        match list["tags"][0].as_str().filter(|tag| crate::reference::is_tag(tag)) {
            // Artifactory refuses a missing tag even in a public repository.
            Some(tag) => is_denied(tag).await,
            None => Ok(true),
        }
    }
}
