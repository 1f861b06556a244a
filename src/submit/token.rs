//! Where a forge's token comes from.

use std::process::Command;

use anyhow::{Context, Result};
use jsonwebtoken::EncodingKey;
use reqwest::Url;
use serde_json::json;

use super::forge::{Address, Forge};
use crate::diagnostic::Problem;
use crate::hub::Hub;
use crate::secret::Secret;
use crate::{http_client, program};

const OWN_VARIABLE: &str = "OLMSHIP_TOKEN";
const GITHUB_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];

pub struct Login {
    pub token: Secret,
    /// An App has no account of its own; it acts in the one that it is installed in.
    pub app_account: Option<String>,
}

/// The hub's own variable, a GitHub App, the usual variables, then `gh`'s login.
pub async fn find(hub: &Hub, address: &Address) -> Result<Option<Login>> {
    let personal = |token: Option<Secret>| token.map(|token| Login { token, app_account: None });
    if let Some(name) = &hub.config.token_env {
        return Ok(personal(Secret::from_env(name)));
    }
    if let Some((id, key)) = std::env::var("OLMSHIP_APP_ID").ok().zip(Secret::from_env("OLMSHIP_APP_PRIVATE_KEY")) {
        return app_login(hub, address, &id, &key).await.map(Some).context("cannot log in as the GitHub App");
    }
    let from_gh = || {
        let output =
            program::output(Command::new("gh").args(["auth", "token", "--hostname", address.web.authority()]), b"")
                .ok()
                .filter(|output| output.status.success())?;
        Some(Secret::new(String::from_utf8(output.stdout).ok()?.trim()))
    };
    let mut variables =
        [OWN_VARIABLE].into_iter().chain(GITHUB_VARIABLES.into_iter().filter(|_| takes_github_token(&address.web)));
    Ok(personal(variables.find_map(Secret::from_env).or_else(from_gh)))
}

/// GitHub's variables are often set for other purposes, and must not reach a stranger's forge.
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

pub fn missing(hub: &Hub) -> Problem {
    let variable = hub.config.token_env.as_deref().unwrap_or(OWN_VARIABLE);
    Problem::input(format!("there is no token for hub `{}`", hub.name)).help(format!(
        "set {variable} to a classic token with the scopes public_repo and workflow, or run `gh auth login`"
    ))
}

async fn app_login(hub: &Hub, address: &Address, id: &str, key: &Secret) -> Result<Login> {
    let account = hub.config.fork_owner().ok_or_else(|| {
        Problem::input(format!("an App needs hubs.{}.fork: the account that it is installed in", hub.name))
    })?;

    let id: u64 = id.trim().parse().map_err(|_| Problem::input("OLMSHIP_APP_ID is not a number"))?;
    // CI settings often hold a key on one line.
    let key = EncodingKey::from_rsa_pem(key.expose().replace("\\n", "\n").as_bytes())
        .map_err(|_| Problem::input("OLMSHIP_APP_PRIVATE_KEY is not an RSA key in PEM format"))?;
    let app = Forge::connect(address, Some(&Secret::new(octocrab::auth::create_jwt(id.into(), &key)?))).await?;
    let installation = match app.get(&format!("/orgs/{account}/installation")).await? {
        Some(installation) => Some(installation),
        None => app.get(&format!("/users/{account}/installation")).await?,
    };
    let installation = installation.with_context(|| format!("it is not installed in {account}"))?;
    // A token too many is harmless, so this POST may be repeated.
    let issued = crate::retry::retry(async || {
        app.post(&format!("/app/installations/{}/access_tokens", installation["id"]), &json!({})).await?.success()
    })
    .await?;
    Ok(Login {
        token: Secret::new(issued["token"].as_str().context("the answer holds no token")?),
        app_account: Some(account.to_owned()),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn githubs_variables_stay_with_github() {
        let takes = |url: &str| super::takes_github_token(&url.parse().unwrap());
        assert!(takes("https://github.com/") && takes("https://acme.ghe.com/"));
        assert!(!takes("https://github.com.invalid/") && !takes("https://gitea.invalid/"));
    }
}
