//! The container engine that runs kind's nodes and the local registry.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use olmship_base::diagnostic::Problem;
use olmship_base::environment::variable;
use olmship_base::program::{self, Program, complaint};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::http_client::is_loopback;

/// The variable with which kind's users choose the engine.
pub const PROVIDER: &str = "KIND_EXPERIMENTAL_PROVIDER";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(
    Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Engine {
    Docker,
    Podman,
}

impl Engine {
    /// Chooses the engine as kind does.
    pub async fn find() -> Result<Self> {
        if let Some(name) = variable(PROVIDER) {
            let unknown = |_| Problem::input(format!("{PROVIDER} is `{name}`, but olmship needs `docker` or `podman`"));
            return Ok(name.parse().map_err(unknown)?);
        }
        let has_podman = program::is_installed("podman");
        // The package podman-docker installs podman under the name `docker`.
        if program::is_installed("docker")
            && (!has_podman || Self::Docker.run(["--version"]).text().await?.starts_with("Docker version"))
        {
            return Ok(Self::Docker);
        }
        if has_podman {
            return Ok(Self::Podman);
        }
        bail!(
            Problem::outside("the throwaway cluster needs Docker or podman, and neither is installed")
                .help("install one of them, or pass --context NAME to test on a cluster of your own")
        )
    }

    pub fn run<'a>(self, arguments: impl IntoIterator<Item = &'a str>) -> Program<'static> {
        Program::named(self.into(), arguments)
    }

    pub async fn require_running(self) -> Result<()> {
        let output = self.run(["info"]).silent_for(ANSWER_TIMEOUT).output().await?;
        if !output.status.success() {
            let help = match self {
                Self::Docker => {
                    format!("start Docker and make sure that `docker info` works, or set {PROVIDER}=podman")
                }
                Self::Podman => {
                    "make sure that `podman info` works; on macOS and Windows, run `podman machine start`".into()
                }
            };
            let message = format!("the throwaway cluster needs {self}, which does not answer: {}", complaint(&output));
            bail!(Problem::outside(message).help(help));
        }
        self.address().await.map(drop)
    }

    /// Returns the address on which containers publish their ports. That is loopback, unless the daemon runs on another
    /// host, as GitLab's `docker:dind` service does.
    pub async fn address(self) -> Result<IpAddr> {
        let daemon =
            variable("DOCKER_HOST").filter(|_| self == Self::Docker).map(|text| daemon_url(&text)).transpose()?;
        let Some(daemon) =
            daemon.filter(|daemon| daemon.scheme() != "npipe" && daemon.has_host() && !is_loopback(daemon))
        else {
            return Ok(Ipv4Addr::LOCALHOST.into());
        };
        if daemon.scheme() != "tcp" {
            bail!(
                Problem::input("DOCKER_HOST names another machine, which cannot mount the throwaway cluster's files")
                    .help("use a local daemon, or pass --context NAME to test on a cluster of your own")
            );
        }
        let host = daemon.host_str().unwrap_or_default();
        let mut addresses = tokio::net::lookup_host((host, 0))
            .await
            .with_context(|| format!("cannot resolve {host} of DOCKER_HOST"))?;
        let address = addresses.find(|address| address.is_ipv4());
        Ok(address.with_context(|| format!("{host} of DOCKER_HOST has no IPv4 address"))?.ip())
    }

    /// Returns the network to which kind attaches its nodes.
    pub fn network(self) -> String {
        variable(&format!("KIND_EXPERIMENTAL_{}_NETWORK", self.to_string().to_uppercase())).unwrap_or("kind".to_owned())
    }

    /// Removes a container and its volumes. Succeeds if there is no such container.
    pub async fn remove_container(self, name: &str) -> Result<()> {
        let filter = format!("name=^{name}$");
        if !self.run(["ps", "--all", "--quiet", "--filter", &filter]).text().await?.is_empty() {
            self.run(["rm", "--force", "--volumes", name]).stdout().await?;
        }
        Ok(())
    }
}

/// Parses DOCKER_HOST as the Docker CLI does: the default scheme is TCP, and the default host is localhost.
fn daemon_url(text: &str) -> Result<Url, Problem> {
    let (scheme, address) = text.trim().split_once("://").unwrap_or(("tcp", text.trim()));
    let default_host = if address.starts_with(':') { "localhost" } else { "" };
    Url::parse(&format!("{scheme}://{default_host}{address}"))
        .map_err(|error| Problem::input(format!("DOCKER_HOST is not a valid address: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn docker_host_may_leave_out_the_scheme_and_the_host() {
        for (text, url) in [
            ("docker:2376", "tcp://docker:2376"),
            ("tcp://:2375", "tcp://localhost:2375"),
            ("unix:///run/docker.sock", "unix:///run/docker.sock"),
        ] {
            assert_eq!(daemon_url(text).unwrap().as_str(), url);
        }
        assert!(daemon_url("tcp://docker:port").is_err());
    }
}
