//! Settings that all of olmship's HTTP clients share.

use std::cell::OnceCell;
use std::time::Duration;

use reqwest::{Certificate, Client, ClientBuilder, Url, redirect};

/// Selects the crypto provider for rustls, which has no default when several providers may be linked in.
pub fn install_crypto() {
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}

/// Returns a client builder for `server`. The client follows no redirects, so the caller decides which hosts get
/// credentials.
pub fn builder(server: &Url) -> ClientBuilder {
    install_crypto();
    let builder = Client::builder()
        .user_agent(concat!("olmship/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(Duration::from_secs(20));
    // Through a proxy, a loopback address would reach the proxy's machine instead of this one.
    if is_loopback(server) { builder.no_proxy() } else { builder }
}

/// The HTTP clients for one server, each built on first use. Loading the system's certificates takes longer than a
/// whole push to a loopback registry, so plain HTTP on loopback gets a client without them.
pub struct Clients {
    server: Url,
    authorities: Vec<Certificate>,
    local: OnceCell<Client>,
    secure: OnceCell<Client>,
}

impl Clients {
    /// The CA certificates in `authorities` are trusted in addition to the system's.
    pub fn new(server: Url, authorities: Vec<Certificate>) -> Self {
        Self { server, authorities, local: OnceCell::new(), secure: OnceCell::new() }
    }

    pub fn reaching(&self, url: &Url) -> reqwest::Result<&Client> {
        let (cell, builder) = if url.scheme() == "http" && is_loopback(url) {
            (&self.local, builder(url).tls_certs_only([]))
        } else {
            (&self.secure, builder(&self.server).tls_certs_merge(self.authorities.clone()))
        };
        if let Some(client) = cell.get() {
            return Ok(client);
        }
        let client = builder.build()?;
        Ok(cell.get_or_init(|| client))
    }
}

pub fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(olmship_base::names::is_loopback_host)
}
