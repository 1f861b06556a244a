//! Uploads and downloads, which may go to other hosts than the API's.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use olmship_base::diagnostic::Problem;
use olmship_base::progress;
use olmship_base::retry::{Transient, retry};
use reqwest::{RequestBuilder, Url};

use super::{ApiResponse, Forge};

const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_REDIRECTS: usize = 5;

impl Forge {
    /// Returns the URL of a path of the API.
    pub fn url(&self, path: &str) -> Result<Url> {
        Ok(format!("{}{path}", self.api.as_str().trim_end_matches('/')).parse()?)
    }

    /// Posts a file once, like [`Self::post`].
    pub async fn upload(&self, url: &Url, media_type: &str, content: &[u8]) -> Result<ApiResponse> {
        if !is_upload_host(&self.api, url) {
            let origin = url.origin().ascii_serialization();
            bail!(Problem::outside(format!("refusing to send the token for {} to {origin}", self.host)));
        }
        let request = self.request(Method::POST, url, true)?.header(CONTENT_TYPE, media_type).body(content.to_vec());
        Ok(exchange(request, Method::POST, url).await?.0)
    }

    /// Downloads a file from the API's host. The token does not follow a redirect to another host.
    pub async fn download(&self, first: &Url) -> Result<Bytes> {
        retry(async || {
            let mut url = first.clone();
            for _ in 0..=MAX_REDIRECTS {
                let request = self.request(Method::GET, &url, url.origin() == self.api.origin())?;
                let (response, content) =
                    exchange(request.header(ACCEPT, "application/octet-stream"), Method::GET, &url).await?;
                match response.header("location").filter(|_| response.status.is_redirection()) {
                    Some(location) => url = url.join(location).context("the forge redirects to an invalid URL")?,
                    None if response.status.is_success() => return Ok(content),
                    None => bail!(Problem::outside(format!("{} answered {}", response.request, response.status))),
                }
            }
            bail!("{} redirects a download more than {MAX_REDIRECTS} times", self.host)
        })
        .await
    }

    fn request(&self, method: Method, url: &Url, gets_token: bool) -> Result<RequestBuilder> {
        let request = self.file_clients.reaching(url)?.request(method, url.clone()).timeout(TIMEOUT);
        Ok(match self.token.as_ref().filter(|_| gets_token) {
            Some(token) => request.bearer_auth(token.expose()),
            None => request,
        })
    }
}

/// Sends a request once, and returns the response with its raw body. The query is not shown, since it may be signed.
async fn exchange(request: RequestBuilder, method: Method, url: &Url) -> Result<(ApiResponse, Bytes)> {
    let host = url.host_str().unwrap_or_default();
    let description = format!("{method} {host}{}", url.path());
    progress::detail(&description);
    let unreachable = |error: reqwest::Error| Transient::of_connection(host, &error.without_url());
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    let headers = response.headers().clone();
    let content = response.bytes().await.map_err(unreachable)?;
    let body = serde_json::from_slice(&content).unwrap_or_default();
    Ok((ApiResponse { status, headers, body, request: description }.unless_transient()?, content))
}

/// Whether a URL belongs to the forge that has this API. GitHub takes uploads at `uploads.` in place of `api.`, and
/// GitHub Enterprise Server at its own host or at `uploads.` below it.
fn is_upload_host(api: &Url, url: &Url) -> bool {
    let (Some(own), Some(host)) = (api.host_str(), url.host_str()) else { return false };
    let domain = own.strip_prefix("api.").unwrap_or(own);
    url.scheme() == api.scheme() && (host == own || host.strip_prefix("uploads.") == Some(domain))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_forges_own_hosts_take_uploads() {
        for (api, url, is_own) in [
            ("https://api.github.com", "https://uploads.github.com/repos/a/b", true),
            ("https://api.acme.ghe.com", "https://uploads.acme.ghe.com/repos/a/b", true),
            ("https://git.example/api/v3", "https://git.example/api/uploads/repos/a/b", true),
            ("https://git.example/api/v3", "https://uploads.git.example/repos/a/b", true),
            ("https://git.example/api/v3", "https://uploads.github.com/repos/a/b", false),
            ("https://api.github.com", "http://uploads.github.com/repos/a/b", false),
            ("https://api.github.com", "https://uploads.github.com.invalid/repos/a/b", false),
        ] {
            assert_eq!(super::is_upload_host(&api.parse().unwrap(), &url.parse().unwrap()), is_own, "{api} {url}");
        }
    }
}
