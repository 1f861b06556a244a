//! Finds the token for a forge.

use anyhow::{Context, Result, bail};
use jsonwebtoken::EncodingKey;
use olmship_base::diagnostic::Problem;
use olmship_base::program::Program;
use olmship_base::secret::Secret;
use olmship_project::hub::Hub;
use reqwest::Url;
use serde_json::json;

use super::forge::{Address, Forge};
use crate::http_client;

const OWN_VARIABLE: &str = "OLMSHIP_TOKEN";
const RELEASE_VARIABLE: &str = "OLMSHIP_RELEASE_TOKEN";
const GITHUB_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];

pub struct Login {
    pub token: Secret,
    /// The account that the GitHub App is installed in. None for a personal token.
    pub app_account: Option<String>,
}

/// Returns the token for a hub, or None. A hub with `tokenEnv` uses only that variable.
pub async fn find(hub: &Hub, address: &Address) -> Result<Option<Login>> {
    if let Some(name) = &hub.config.token_env {
        return from_variable(name);
    }
    let app_account = hub.config.fork_owner().ok_or_else(|| {
        Problem::input(format!("hubs.{}.fork must name the account that the GitHub App is installed in", hub.name))
    });
    find_usual(address, app_account).await
}

/// Returns the token for the project's own releases, or None. If `variable` is set, only that one is used.
pub async fn find_for_releases(address: &Address, variable: Option<&str>) -> Result<Option<Login>> {
    let login = from_variable(variable.unwrap_or(RELEASE_VARIABLE))?;
    if login.is_some() || variable.is_some() {
        return Ok(login);
    }
    let owner = address.repository.split_once('/').map_or(address.repository.as_str(), |(owner, _)| owner);
    find_usual(address, Ok(owner)).await
}

/// Returns the first token found. The order is a GitHub App that is installed in `app_account`, `OLMSHIP_TOKEN`,
/// GitHub's usual variables, and `gh auth token`.
async fn find_usual(address: &Address, app_account: Result<&str, Problem>) -> Result<Option<Login>> {
    let app_id = std::env::var("OLMSHIP_APP_ID").ok().filter(|id| !id.trim().is_empty());
    match (app_id, Secret::from_env("OLMSHIP_APP_PRIVATE_KEY")) {
        (Some(id), Some(key)) => {
            return app_login(address, app_account?, &id, &key)
                .await
                .map(Some)
                .context("cannot log in as the GitHub App");
        }
        (None, None) => {}
        // Do not fall back to another token, which would open the pull request from a different account.
        _ => {
            let problem = Problem::input("only one of OLMSHIP_APP_ID and OLMSHIP_APP_PRIVATE_KEY is set");
            bail!(problem.help("set both to log in as a GitHub App, or neither to use a token"));
        }
    }
    let mut variables = vec![OWN_VARIABLE];
    if takes_github_token(&address.web) {
        variables.extend(GITHUB_VARIABLES);
    }
    for name in variables {
        if let Some(login) = from_variable(name)? {
            return Ok(Some(login));
        }
    }
    match Program::named("gh", ["auth", "token", "--hostname", address.web.authority()]).text().await {
        Ok(token) if !token.is_empty() => personal(Secret::new(token), "the token of `gh auth token`").map(Some),
        _ => Ok(None),
    }
}

fn from_variable(name: &str) -> Result<Option<Login>> {
    Secret::from_env(name).map(|token| personal(token, &format!("the token in {name}"))).transpose()
}

/// Accepts a token only if it is printable ASCII, as an HTTP header requires.
fn personal(token: Secret, origin: &str) -> Result<Login> {
    if !token.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
        let problem = Problem::input(format!("{origin} contains a space, a line break or an invisible character"));
        bail!(problem.help("copy the token again, and save it as one line"));
    }
    Ok(Login { token, app_account: None })
}

/// Whether `GH_TOKEN` and `GITHUB_TOKEN` may be sent to this forge. They are often set for other purposes, and must not
/// leak to a third party.
fn takes_github_token(forge: &Url) -> bool {
    let host = forge.host_str().unwrap_or_default();
    let is_named = |variable| {
        std::env::var(variable)
            .is_ok_and(|named| named.trim_start_matches("https://").trim_end_matches('/') == forge.authority())
    };
    host == "github.com"
        || host.ends_with(".ghe.com")
        || http_client::is_loopback(forge)
        || ["GITHUB_SERVER_URL", "GH_HOST"].into_iter().any(is_named)
}

/// Fails if a GitHub App or a fine-grained token is used for a public hub. Those can open pull requests only in
/// repositories that their owner has granted them access to.
pub fn require_access(hub: &Hub, address: &Address, login: &Login) -> Result<(), Problem> {
    let kind = match login.app_account {
        Some(_) => "a GitHub App",
        None if login.token.expose().starts_with("github_pat_") => "a fine-grained token",
        None => return Ok(()),
    };
    if address.web.host_str() != Some("github.com") || !address.repository.eq_ignore_ascii_case(hub.profile.repo) {
        return Ok(());
    }
    let problem = Problem::outside(format!("{kind} cannot open a pull request on {}", address.repository));
    Err(problem.help(format!(
        "give hub `{}` a classic token with the scopes public_repo and workflow; set the hub's `tokenEnv` to the name of the variable that contains it",
        hub.name
    )))
}

pub fn missing(hub: &Hub) -> Problem {
    let variable = hub.config.token_env.as_deref().unwrap_or(OWN_VARIABLE);
    Problem::input(format!("there is no token for hub `{}`", hub.name)).help(format!(
        "set {variable} to a classic token with the scopes public_repo and workflow, or run `gh auth login`"
    ))
}

async fn app_login(address: &Address, account: &str, id: &str, key: &Secret) -> Result<Login> {
    let id: u64 = id.trim().parse().map_err(|_| Problem::input("OLMSHIP_APP_ID is not a number"))?;
    // CI secrets often store a key on one line, with `\n` for the line breaks.
    let key = EncodingKey::from_rsa_pem(key.expose().replace("\\n", "\n").as_bytes())
        .map_err(|_| Problem::input("OLMSHIP_APP_PRIVATE_KEY is not an RSA key in PEM format"))?;
    let app = Forge::connect(address, Some(&Secret::new(octocrab::auth::create_jwt(id.into(), &key)?))).await?;
    let installation = match app.get(&format!("/orgs/{account}/installation")).await? {
        Some(installation) => Some(installation),
        None => app.get(&format!("/users/{account}/installation")).await?,
    };
    let installation = installation.with_context(|| format!("the App is not installed in {account}"))?;
    // An extra token is harmless, so this POST is safe to retry.
    let issued = olmship_base::retry::retry(async || {
        app.post(&format!("/app/installations/{}/access_tokens", installation["id"]), &json!({})).await?.success()
    })
    .await?;
    let token = Secret::new(issued["token"].as_str().context("GitHub's response contains no token")?);
    Ok(Login { app_account: Some(account.to_owned()), ..personal(token, "the App's token")? })
}

#[cfg(test)]
mod tests {
    use olmship_olm::profile::HubProfile;
    use olmship_project::hub::Repository;

    use super::*;

    #[test]
    fn a_public_hub_takes_no_app_and_no_fine_grained_token() {
        let profile = HubProfile::named("openshift").unwrap();
        let reaches = |url: &str, token: &str, app: Option<&str>| {
            let repository = Repository::Git { url: url.to_owned() };
            let hub = Hub { name: "openshift".to_owned(), profile, repository, config: Default::default() };
            let login = Login { token: Secret::new(token), app_account: app.map(str::to_owned) };
            require_access(&hub, &Address::of(&hub).unwrap(), &login).is_ok()
        };
        let public = format!("https://github.com/{}.git", profile.repo);
        assert!(reaches(&public, "ghp_planted", None));
        assert!(!reaches(&public, "github_pat_planted", None) && !reaches(&public, "ghs_planted", Some("acme")));
        assert!(reaches("https://github.com/acme/operators.git", "github_pat_planted", None));
    }

    #[test]
    fn githubs_variables_stay_with_github() {
        let takes = |url: &str| super::takes_github_token(&url.parse().unwrap());
        assert!(takes("https://github.com/") && takes("https://acme.ghe.com/"));
        assert!(!takes("https://github.com.invalid/") && !takes("https://gitea.invalid/"));
    }
}
