//! Serving the test's catalog, and keeping OLM from waiting longer than it must.
//!
//! OLM reaches a catalog through a Service, which stays empty until the pod's first probe, ten seconds in.
//! The pod's own address answers at once, so the Subscription's source names that. The pod runs in a
//! namespace of its own, because OLM resolves nothing while any source beside a Subscription is not ready.

use std::net::SocketAddr;

use anyhow::Result;
use serde_json::{Value, json};

use super::TestCatalog;
use super::api::{CATALOG_SOURCE, Fields, JOB, POD, SUBSCRIPTION};
use super::diagnosis::{self, Cause, CauseTimers};
use super::install::{Namespaces, PULL_SECRET, object};
use super::run::ScenarioRun;

pub const NAME: &str = "olmship-test";
const NUDGE: &str = "olmship/nudge";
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

impl ScenarioRun<'_> {
    /// Waits until OLM is connected to every source beside the Subscription.
    pub async fn await_catalogs(&mut self) -> Result<()> {
        let (deadline, mut timers) = (self.deadline(), CauseTimers::default());
        loop {
            let beside =
                self.watch.snapshot.of(CATALOG_SOURCE).filter(|source| source.namespace() == self.namespaces.operator);
            if beside.filter(|source| is_ready(source)).count() > self.setup.config.catalogs.len() {
                return Ok(());
            }
            self.tend_catalog().await?;
            let causes = diagnosis::install_causes(&self.watch.snapshot, "");
            let state = Cause::new("", "the CatalogSource is not READY; is OLM's catalog-operator running?", 0);
            self.wait("starting the catalog", deadline, &mut timers, causes, state).await?;
        }
    }

    /// Keeps the Subscription's source pointed at the catalog, whose pod OLM may replace.
    pub async fn tend_catalog(&self) -> Result<()> {
        let (addresses, home) = (self.catalog_addresses(), &self.namespaces.operator);
        let Some(best) = addresses.first() else { return Ok(()) };
        match self.watch.snapshot.find(CATALOG_SOURCE.1, home, NAME) {
            // The watch may not have seen the one that was just made.
            None if self.cluster.get(CATALOG_SOURCE, home, NAME).await?.is_some() => Ok(()),
            None => self.cluster.create(&source(home, NAME, self.catalog, &json!({"address": best}))).await.map(drop),
            Some(source) if !addresses.iter().any(|address| source["spec"]["address"] == *address) => {
                self.cluster.merge(source, &json!({"spec": {"address": best}})).await
            }
            // OLM can miss its own news of a quick connection.
            Some(source) if !is_ready(source) && source["status"]["connectionState"].is_object() => {
                self.nudge(source, &now()).await
            }
            Some(_) => Ok(()),
        }
    }

    /// OLM looks at its unpack jobs every five seconds, and after a failed resolution ever more rarely.
    pub async fn hasten_subscription(&self) -> Result<()> {
        let is_unpacked =
            |job: &&Value| job["metadata"]["labels"]["olm.managed"] == "true" && job.condition("Complete").is_some();
        let unpacked = self.watch.snapshot.of(JOB).filter(is_unpacked).count();
        for subscription in self.watch.snapshot.of(SUBSCRIPTION) {
            if subscription.condition("ResolutionFailed").is_some_and(|condition| condition["status"] == "True") {
                self.nudge(subscription, &now()).await?;
            } else if unpacked > 0 {
                self.nudge(subscription, &format!("{unpacked} unpacked")).await?;
            }
        }
        Ok(())
    }

    /// Has OLM look at an object again, once for each `occasion`.
    async fn nudge(&self, object: &Value, occasion: &str) -> Result<()> {
        if object["metadata"]["annotations"][NUDGE] == occasion {
            return Ok(());
        }
        self.cluster.merge(object, &json!({"metadata": {"annotations": {NUDGE: occasion}}})).await
    }

    /// Where the catalog answers, quickest first.
    fn catalog_addresses(&self) -> Vec<String> {
        let snapshot = &self.watch.snapshot;
        let is_serving = |pod: &&Value| {
            pod["metadata"]["labels"]["olm.catalogSource"] == NAME
                && pod["status"]["phase"] == "Running"
                && pod["metadata"]["deletionTimestamp"].is_null()
        };
        let pods = snapshot
            .of(POD)
            .filter(is_serving)
            .filter_map(|pod| Some(SocketAddr::new(pod.text("/status/podIP").parse().ok()?, GRPC_PORT).to_string()));
        let served = snapshot.find(CATALOG_SOURCE.1, &self.namespaces.catalog, NAME).filter(|source| is_ready(source));
        pods.chain(served.map(|source| source.text("/status/connectionState/address").to_owned())).collect()
    }
}

/// An occasion that changes every other second.
fn now() -> String {
    (jiff::Timestamp::now().as_second() / 2).to_string()
}

fn is_ready(source: &Value) -> bool {
    source["status"]["connectionState"]["lastObservedState"] == "READY"
}
