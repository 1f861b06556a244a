//! A client for the forge that hosts a hub or a project: GitHub or Gitea.
//!
//! Both accept the same REST calls, but their responses differ, so responses are read as plain JSON and not into
//! octocrab's models.

mod files;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::{HeaderMap, Method, StatusCode};
use octocrab::Octocrab;
use olmship_base::diagnostic::{Problem, shortened};
use olmship_base::progress;
use olmship_base::retry::{Transient, is_transient, retry, retry_after, until};
use olmship_base::secret::Secret;
use olmship_project::hub::{Hub, Repository};
use reqwest::Url;
use serde_json::Value;

use crate::http_client::{self, Clients};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 1000;
/// The pause that GitHub recommends after a secondary rate limit without a `Retry-After` header.
const SECONDARY_LIMIT_PAUSE: Duration = Duration::from_secs(60);

/// The location of a repository on its forge.
#[derive(Clone)]
pub struct Address {
    /// The forge's web address, such as `https://github.com/`.
    pub web: Url,
    /// The repository, as `owner/name`.
    pub repository: String,
    /// The git URL without `owner/name`. A fork's URL has the same prefix.
    git_prefix: String,
    api: Option<String>,
}

impl Address {
    /// Returns None if the hub is on no forge, because it is a local folder or a bare git repository.
    pub fn of(hub: &Hub) -> Option<Self> {
        let Repository::Git { url } = &hub.repository else { return None };
        Self::new(url, hub.config.api.as_deref())
    }

    /// Returns None if the git URL names no forge. Without `api`, the API's URL is derived from the git URL.
    pub fn new(url: &str, api: Option<&str>) -> Option<Self> {
        let trimmed = url.trim_end_matches('/').trim_end_matches(".git");
        let owner_start = trimmed[..trimmed.rfind('/')?].rfind(['/', ':'])? + 1;
        let (git_prefix, repository) = trimmed.split_at(owner_start);
        let web = match git_prefix.split_once("://") {
            Some(("http" | "https", _)) => git_prefix.parse().ok()?,
            Some(("ssh", _)) => format!("https://{}/", git_prefix.parse::<Url>().ok()?.host_str()?).parse().ok()?,
            Some(_) => api?.parse::<Url>().ok()?.join("/").ok()?,
            None => format!("https://{}/", git_prefix.split_once('@')?.1.split(':').next()?).parse().ok()?,
        };
        Some(Self {
            web,
            repository: repository.to_owned(),
            git_prefix: git_prefix.to_owned(),
            api: api.map(str::to_owned),
        })
    }

    pub fn git_url(&self, repository: &str) -> String {
        format!("{}{repository}.git", self.git_prefix)
    }

    /// Returns the URL from which users download an asset of a release.
    pub fn asset_url(&self, tag: &str, name: &str) -> String {
        // Gitea finds a tag that contains a slash only if the slash is escaped.
        let tag = escaped(tag).replace('/', "%2F");
        format!("{}/download/{tag}/{}", self.releases_url(), escaped(name))
    }

    /// Returns the address of the release's page.
    pub fn release_url(&self, tag: &str) -> String {
        format!("{}/tag/{}", self.releases_url(), escaped(tag))
    }

    fn releases_url(&self) -> String {
        // The origin has no login, which the git URL may contain.
        format!("{}{}{}/releases", self.web.origin().ascii_serialization(), self.web.path(), self.repository)
    }
}

/// Escapes a tag or a file name for a URL's path or query. Slashes stay.
pub fn escaped(name: &str) -> String {
    let escape = |byte: u8| match byte {
        b'-' | b'.' | b'_' | b'/' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    name.bytes().map(escape).collect()
}

pub struct Forge {
    client: Octocrab,
    host: String,
    api: Url,
    token: Option<Secret>,
    /// The clients for files, which octocrab would send only to github.com.
    file_clients: Clients,
}

pub struct ApiResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Value,
    request: String,
}

impl ApiResponse {
    pub fn message(&self) -> String {
        let detail = |error: &Value| match error["message"].as_str().or(error.as_str()) {
            Some(message) => Some(message.to_owned()),
            None => Some(format!("`{}` is {}", error["field"].as_str()?, error["code"].as_str()?)),
        };
        let summary = self.body["message"].as_str().map(str::to_owned);
        shortened(&summary.into_iter().chain(self.errors().filter_map(detail)).collect::<Vec<_>>().join(": "), 400)
    }

    /// Whether GitHub reported a validation error for this request field.
    pub fn rejects_field(&self, field: &str) -> bool {
        self.errors().any(|error| error["field"] == field)
    }

    /// Whether GitHub reported a validation error with this code.
    pub fn reports(&self, code: &str) -> bool {
        self.errors().any(|error| error["code"] == code)
    }

    fn errors(&self) -> impl Iterator<Item = &Value> {
        self.body["errors"].as_array().into_iter().flatten()
    }

    pub fn success(self) -> Result<Value> {
        let problem = Problem::outside(format!("{} answered {}: {}", self.request, self.status, self.message()));
        match self.status.as_u16() {
            200..300 => Ok(self.body),
            401 => bail!(problem.help("the token is wrong or has expired")),
            403 => bail!(problem.help("use a classic token with the scope public_repo: a fine-grained token, an App or a workflow's own token can write only where its owner has granted it access")),
            _ => bail!(problem),
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Turns a rate limit or a temporary server error into a `Transient` error.
    fn unless_transient(self) -> Result<Self> {
        let pause = self.rate_limit();
        if pause.is_some() || is_transient(self.status) {
            let message = format!("{} answered {} {}", self.request, self.status, self.message());
            bail!(Transient { pause: pause.or(retry_after(&self.headers)), ..Transient::new(message) });
        }
        Ok(self)
    }

    /// Returns how long to wait if this response is a rate limit. GitHub uses both 403 and 429 for those.
    fn rate_limit(&self) -> Option<Duration> {
        if !matches!(self.status.as_u16(), 403 | 429) {
            return None;
        }
        let secondary = self.message().contains("secondary rate limit").then_some(SECONDARY_LIMIT_PAUSE);
        retry_after(&self.headers).or(self.quota_reset()).or(secondary)
    }

    /// Returns the time until the request quota is refilled, or None if the quota is not used up.
    fn quota_reset(&self) -> Option<Duration> {
        if self.header("x-ratelimit-remaining") != Some("0") {
            return None;
        }
        let reset = jiff::Timestamp::from_second(self.header("x-ratelimit-reset")?.parse().ok()?).ok()?;
        Some(until(reset) + Duration::from_secs(1))
    }
}

impl Forge {
    pub async fn connect(address: &Address, token: Option<&Secret>) -> Result<Self> {
        let below = |path: &str| format!("{}{path}", address.web);
        match (&address.api, address.web.host_str().unwrap_or_default()) {
            (Some(api), _) => Self::at(api, token),
            (None, host) if host == "github.com" || host.ends_with(".ghe.com") => {
                Self::at(&format!("https://api.{host}"), token)
            }
            _ => {
                let gitea = Self::at(&below("api/v1"), token)?;
                let response = retry(async || gitea.send(Method::GET, "/version", None).await).await?;
                let is_gitea = response.body["version"].is_string() || response.status == StatusCode::UNAUTHORIZED;
                if is_gitea { Ok(gitea) } else { Self::at(&below("api/v3"), token) }
            }
        }
    }

    fn at(api: &str, token: Option<&Secret>) -> Result<Self> {
        let url: Url = api.parse().map_err(|_| Problem::input(format!("`{api}` is not the URL of an API")))?;
        if token.is_some() && url.scheme() != "https" && !http_client::is_loopback(&url) {
            bail!(Problem::input(format!("refusing to send a token to {api} over plain HTTP")));
        }
        let mut builder = Octocrab::builder()
            .base_uri(api.trim_end_matches('/'))?
            .add_header(http::header::ACCEPT, "application/vnd.github+json".to_owned());
        if let Some(token) = token {
            builder = builder.personal_token(token.expose());
        }
        Ok(Self {
            client: builder.build_with_reqwest(http_client::builder(&url).timeout(TIMEOUT).build()?)?,
            host: url.authority().to_owned(),
            token: token.cloned(),
            file_clients: Clients::new(url.clone(), Vec::new()),
            api: url,
        })
    }

    /// Sends a request once. Network errors, rate limits and temporary server errors are `Transient` errors. Any other
    /// response is returned, whatever its status.
    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<ApiResponse> {
        let request = format!("{method} {}{}", self.host, path.split('?').next().unwrap_or(path));
        progress::detail(&request);
        let exchange = async {
            let response = self
                .client
                .execute(self.client.build_request(http::Request::builder().method(method).uri(path), body)?)
                .await?;
            let status = response.status();
            let headers = response.headers().clone();
            let text = self.client.body_to_string(response).await?;
            octocrab::Result::<ApiResponse>::Ok(ApiResponse {
                status,
                headers,
                body: serde_json::from_str(&text).unwrap_or_default(),
                request,
            })
        };
        exchange.await.map_err(|error| Transient::of_connection(&self.host, &error))?.unless_transient()
    }

    pub async fn read(&self, path: &str) -> Result<ApiResponse> {
        retry(async || self.send(Method::GET, path, None).await).await
    }

    /// Returns the response body, or None for a 404.
    pub async fn get(&self, path: &str) -> Result<Option<Value>> {
        let response = self.read(path).await?;
        if response.status == StatusCode::NOT_FOUND { Ok(None) } else { response.success().map(Some) }
    }

    pub async fn require(&self, path: &str) -> Result<Value> {
        self.get(path).await?.with_context(|| format!("{} answered 404 for {path}", self.host))
    }

    /// Returns the items of all pages of a list. If each page is an object, `within` is the JSON pointer to its items.
    pub async fn list(&self, path: &str, within: &str) -> Result<Vec<Value>> {
        let items = self.list_if_present(path, within).await?;
        items.with_context(|| {
            format!("{} answered 404 for {path}: it does not exist, or the token has no access to it", self.host)
        })
    }

    /// Like [`Self::list`], but returns None for a 404.
    pub async fn list_if_present(&self, path: &str, within: &str) -> Result<Option<Vec<Value>>> {
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            // GitHub reads `per_page`, and Gitea `limit`.
            let response = self
                .read(&format!("{path}{}per_page=100&limit=50&page={page}", if path.contains('?') { '&' } else { '?' }))
                .await?;
            if page == 1 && response.status == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            let has_more = response.header("link").is_some_and(|links| links.contains("rel=\"next\""));
            let request = response.request.clone();
            let body = response.success()?;
            let found = match body.pointer(within) {
                Some(Value::Array(found)) => found.clone(),
                // Gitea writes an empty list in an object as null.
                Some(Value::Null) if body.is_object() => Vec::new(),
                _ => bail!(Problem::outside(format!("{request} did not answer with a list"))),
            };
            let is_last = !has_more || found.is_empty();
            items.extend(found);
            if is_last {
                return Ok(Some(items));
            }
        }
        bail!("{} lists more than {MAX_PAGES} pages of {path}", self.host)
    }

    /// Sends a POST without retrying. The request may have succeeded even if no response arrived, so the caller must
    /// check before sending it again.
    pub async fn post(&self, path: &str, body: &Value) -> Result<ApiResponse> {
        self.send(Method::POST, path, Some(body)).await
    }

    /// Deletes a resource. A 404 counts as success, because an earlier attempt may have deleted it.
    pub async fn delete(&self, path: &str) -> Result<()> {
        let response = retry(async || self.send(Method::DELETE, path, None).await).await?;
        if response.status == StatusCode::NOT_FOUND { Ok(()) } else { response.success().map(drop) }
    }

    pub async fn patch(&self, path: &str, body: &Value) -> Result<Value> {
        retry(async || self.send(Method::PATCH, path, Some(body)).await?.success()).await
    }
}
