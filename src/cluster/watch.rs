//! A live copy of the objects that a test cares about.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures_util::stream::{BoxStream, SelectAll};
use futures_util::{FutureExt, StreamExt};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use serde_json::Value;

use super::api::{Cluster, Fields, Kind, to_json};

/// Some causes are told by how long they last, so a quiet cluster is still looked at this often.
const TICK: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Snapshot(BTreeMap<(String, String, String), Value>);

impl Snapshot {
    pub fn all(&self) -> impl Iterator<Item = &Value> + Clone {
        self.0.values()
    }

    pub fn of(&self, (_, kind): Kind<'static>) -> impl Iterator<Item = &Value> + Clone {
        self.all().filter(move |object| object["kind"] == kind)
    }

    pub fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&Value> {
        self.0.get(&(kind.to_owned(), namespace.to_owned(), name.to_owned()))
    }

    fn record(&mut self, object: Value, exists: bool) {
        let key = (object.kind().1.to_owned(), object.namespace().to_owned(), object.name().to_owned());
        _ = if exists { self.0.insert(key, object) } else { self.0.remove(&key) };
    }
}

#[derive(Default)]
pub struct Watch {
    pub snapshot: Snapshot,
    /// Each object that changed, and whether it still exists.
    changes: SelectAll<BoxStream<'static, (Value, bool)>>,
}

impl Watch {
    pub async fn add(&mut self, cluster: &Cluster, kind: Kind<'_>, namespace: &str) -> Result<()> {
        let Some(api) = cluster.api(kind, namespace).await? else { return Ok(()) };
        let (api_version, kind) = (kind.0.to_owned(), kind.1.to_owned());
        // The watcher itself starts over after an error.
        let change = move |event| match event {
            Ok(Event::Apply(object) | Event::InitApply(object)) => Some((to_json(object, (&api_version, &kind)), true)),
            Ok(Event::Delete(object)) => Some((to_json(object, (&api_version, &kind)), false)),
            _ => None,
        };
        self.changes.push(
            watcher(api, watcher::Config::default())
                .default_backoff()
                .map(change)
                .filter_map(std::future::ready)
                .boxed(),
        );
        Ok(())
    }

    /// Returns when something has changed, or after a tick.
    pub async fn changed(&mut self) {
        let mut next = tokio::time::timeout(TICK, self.changes.next()).await.ok().flatten();
        while let Some((object, exists)) = next {
            self.snapshot.record(object, exists);
            next = self.changes.next().now_or_never().flatten();
        }
    }
}
