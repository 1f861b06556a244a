//! Tests with real servers and programs. Each test starts the servers that it needs on loopback.

mod api_server;
mod auto_release;
mod builders;
mod catalogs;
mod chart;
mod container_policy;
mod disconnected;
mod follow_up;
mod forge_release;
pub mod gitea;
mod github;
mod hub_bot;
pub mod images;
pub mod install_manifest;
mod killed_bump;
mod kind_config;
mod linters;
pub mod mutations;
pub mod pipelines;
pub mod publish;
mod pull_requests;
mod replayed_olm;
mod schemas;
mod server_dry_run;
pub mod signing;
pub mod throwaway;
mod token_auth;
mod tools;
mod walkthrough;
mod whole_release;

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use chart::CHART_RULES;

/// A child process that is killed when this value is dropped.
pub struct Server(Child);

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Self(child.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program())))
    }

    pub fn listening(command: &mut Command, port: u16) -> Self {
        let server = Self::start(command);
        eventually(|| TcpStream::connect(("127.0.0.1", port)).ok());
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[track_caller]
pub fn eventually<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(180), "the condition did not hold within 180 seconds");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Starts a registry and returns it with its port. `settings` is appended to its config, inside the `http` section.
pub fn registry(sandbox: &crate::support::Sandbox, settings: &str) -> (Server, u16) {
    let port = crate::support::http::free_port();
    let config = format!("../registry-{port}.yaml");
    let storage = sandbox.path(format!("../registry-{port}"));
    sandbox.write(
        &config,
        format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {}}}}}\nhttp:\n  addr: 127.0.0.1:{port}\n{settings}",
            storage.display()
        ),
    );
    (Server::listening(Command::new("docker-registry").arg("serve").arg(sandbox.path(config)), port), port)
}
