//! Serving the test's catalog.
//!
//! OLM reaches a catalog through a Service, which stays empty until the pod's first probe, ten seconds in.
//! The pod's own address answers at once, so the Subscription's source names that. The pod runs in a
//! namespace of its own, because OLM resolves nothing while any source beside a Subscription is not ready.

use std::net::SocketAddr;

use anyhow::Result;
use serde_json::{Value, json};

use super::TestCatalog;
use super::api::{CATALOG_SOURCE, Fields, POD};
use super::diagnosis::{self, Cause, Doubts};
use super::install::{Namespaces, PULL_SECRET, object};
use super::run::Run;

pub const NAME: &str = "olmship-test";
const GRPC_PORT: u16 = 50051;

/// The sources that OLM runs pods for: the test's own, and those of `test.catalogs`.
pub fn sources(namespaces: &Namespaces, catalog: &TestCatalog, further: &[String]) -> Vec<Value> {
    let of_image = |namespace: &str, name: &str, image: &str| {
        let pod = catalog.support.restricts_pod.then(|| json!({"securityContextConfig": "restricted"}));
        source(namespace, name, catalog, &json!({"image": image, "grpcPodConfig": pod}))
    };
    let mut own = of_image(&namespaces.catalog, NAME, &catalog.image.to_string());
    if catalog.support.extracts_content {
        own["spec"]["grpcPodConfig"]["extractContent"] = json!({"catalogDir": "/configs"});
    }
    let further = further
        .iter()
        .zip(1..)
        .map(|(image, number)| of_image(&namespaces.operator, &format!("dependencies-{number}"), image));
    further.chain([own]).collect()
}

fn source(namespace: &str, name: &str, catalog: &TestCatalog, origin: &Value) -> Value {
    let mut spec = json!({"sourceType": "grpc", "secrets": catalog.pull_secret.as_ref().map(|_| [PULL_SECRET])});
    json_patch::merge(&mut spec, origin);
    object(CATALOG_SOURCE, namespace, name, json!({"spec": spec}))
}

impl Run<'_> {
    /// Waits until every catalog is served, and then makes the source for the Subscription.
    pub async fn connect_catalog(&mut self) -> Result<()> {
        let (deadline, mut doubts) = (self.deadline(), Doubts::default());
        loop {
            let further =
                self.watch.snapshot.of(CATALOG_SOURCE).filter(|source| source.name() != NAME && is_ready(source));
            if let Some(address) =
                self.catalog_address().filter(|_| further.count() == self.setup.config.catalogs.len())
            {
                let source = source(&self.namespaces.operator, NAME, self.catalog, &json!({"address": address}));
                return self.cluster.create(&source).await.map(drop);
            }
            let causes = diagnosis::install_causes(&self.watch.snapshot, "");
            let state = Cause::new("", "the CatalogSource is not READY; is OLM's catalog-operator running?", 0);
            self.wait("starting the catalog", deadline, &mut doubts, causes, state).await?;
        }
    }

    fn catalog_address(&self) -> Option<String> {
        let snapshot = &self.watch.snapshot;
        let pod = snapshot
            .of(POD)
            .find(|pod| pod["metadata"]["labels"]["olm.catalogSource"] == NAME && pod["status"]["phase"] == "Running");
        let direct =
            pod.and_then(|pod| Some(SocketAddr::new(pod.text("/status/podIP").parse().ok()?, GRPC_PORT).to_string()));
        let served = snapshot.find(CATALOG_SOURCE.1, &self.namespaces.catalog, NAME).filter(|source| is_ready(source));
        direct.or_else(|| Some(served?.text("/status/connectionState/address").to_owned()))
    }
}

fn is_ready(source: &Value) -> bool {
    source["status"]["connectionState"]["lastObservedState"] == "READY"
}
