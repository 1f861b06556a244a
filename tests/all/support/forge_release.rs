//! Calls the library that makes a forge's release, against a server on loopback.

use std::sync::Arc;

use anyhow::Result;
use olmship_base::secret::Secret;
use olmship_olm::version::Version;
use olmship_remote::submit::{Address, Asset, ForgeRelease, Published, ReleaseState, Releases};
use tokio::sync::Notify;

use super::http::{Action, Proxy};

/// One release, and the login that makes it.
#[derive(Clone)]
pub struct Job {
    pub address: Address,
    pub token: Option<String>,
    pub tag_prefix: &'static str,
    pub version: Version,
    pub commit: Option<String>,
    pub notes: String,
    pub assets: Vec<Asset>,
    pub adopts_draft: bool,
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T>, reason: &str) {
    let error = format!("{:#}", result.unwrap_err());
    assert!(error.contains(reason), "{error}");
}

impl Job {
    pub fn new(address: Address, token: &str, version: &str) -> Self {
        let asset = |name: &str, content: &[u8]| Asset { name: name.to_owned(), content: content.to_vec() };
        Self {
            address,
            token: Some(token.to_owned()),
            tag_prefix: "v",
            version: version.parse().unwrap(),
            commit: None,
            adopts_draft: true,
            notes: "## Changes\n\n- One".to_owned(),
            assets: vec![asset("install.yaml", b"kind: Namespace\n"), asset("shop-1.tgz", b"\x1f\x8b\x00\xff")],
        }
    }

    /// Returns the job with another `install.yaml` of the same size.
    pub fn with_other_manifest(&self) -> Self {
        let mut other = self.clone();
        other.assets[0].content.reverse();
        other
    }

    pub fn tag(&self) -> String {
        self.release().tag()
    }

    /// Returns the name and content of each asset.
    pub fn files(&self) -> Vec<(String, Vec<u8>)> {
        self.assets.iter().map(|asset| (asset.name.clone(), asset.content.clone())).collect()
    }

    fn release(&self) -> ForgeRelease<'_> {
        ForgeRelease {
            tag_prefix: self.tag_prefix,
            version: &self.version,
            commit: self.commit.as_deref(),
            title: "Shop",
            notes: &self.notes,
            assets: &self.assets,
            adopts_draft: self.adopts_draft,
        }
    }

    async fn connect(&self) -> Result<Releases> {
        Releases::with_token(&self.address, self.token.as_ref().map(Secret::new).as_ref()).await
    }

    pub fn preflight(&self) -> Result<()> {
        block_on(async { self.connect().await?.preflight(&self.release()).await })
    }

    pub fn publish(&self) -> Result<Published> {
        block_on(async { self.connect().await?.publish(&self.release()).await })
    }

    pub fn state(&self) -> Option<ReleaseState> {
        block_on(async { self.connect().await?.state(&self.tag()).await }).unwrap()
    }

    /// Publishes until the proxy has received the request with this number, and then drops the run as a kill would.
    /// The forge acts on that last request only if it `arrives`. Returns false if the run ended before that request.
    pub fn publish_until(&self, proxy: &Proxy, last: usize, arrives: bool) -> bool {
        let kill = Arc::new(Notify::new());
        let trigger = kill.clone();
        proxy.script(move |number, _| {
            if number < last {
                Action::Pass
            } else if number == last && arrives {
                // The client retries after this, which tells that the forge has acted.
                Action::LoseAnswer
            } else {
                trigger.notify_one();
                Action::Stall
            }
        });
        let is_killed = block_on(async {
            tokio::select! {
                () = kill.notified() => true,
                done = async { self.connect().await?.publish(&self.release()).await } => done.map(|_| false).unwrap(),
            }
        });
        proxy.pass_all();
        is_killed
    }
}
