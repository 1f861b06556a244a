//! One scenario on one cluster, from the first object to the last deletion.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::api::{
    CATALOG_SOURCE, CSV, Cluster, DEPLOYMENT, EVENT, Fields, INSTALL_PLAN, JOB, Kind, POD, REPLICA_SET, SECRET,
    SUBSCRIPTION,
};
use super::cleanup::CreatedObjects;
use super::diagnosis::{self, Cause, CauseTimers};
use super::install::{self, Namespaces, PULL_SECRET};
use super::watch::Watch;
use super::{Failure, Interrupt, Scenario, Setup, TestCatalog, TestResult, evidence};
use crate::bundle::Bundle;
use crate::progress;

const OLM_KINDS: [Kind; 4] = [CATALOG_SOURCE, SUBSCRIPTION, INSTALL_PLAN, CSV];
const SERVICE_ACCOUNT: Kind = ("v1", "ServiceAccount");
/// Where trouble shows, and what operators most often make.
const WORKLOAD_KINDS: [Kind; 9] =
    [POD, EVENT, REPLICA_SET, DEPLOYMENT, SECRET, SERVICE_ACCOUNT, ("apps/v1", "StatefulSet"), JOB, ("v1", "Service")];
/// Seconds without a plan, and without a word from OLM, after which none will come.
const SILENCE: u64 = 45;

pub(super) struct ScenarioRun<'a> {
    pub cluster: &'a Cluster,
    pub setup: &'a Setup,
    pub catalog: &'a TestCatalog,
    pub scenario: &'a Scenario<'a>,
    pub namespaces: Namespaces,
    pub created: CreatedObjects,
    pub watch: Watch,
    /// As the API server returned them on creation.
    pub samples: Vec<Value>,
    pub proved: Vec<String>,
    pub warnings: Vec<String>,
}

/// An error means that the test could not be run. A fault of the operator is a failed result.
pub async fn run(
    cluster: &Cluster,
    scenario: &Scenario<'_>,
    catalog: &TestCatalog,
    setup: &Setup,
    interrupt: &Interrupt,
    is_last: bool,
) -> Result<TestResult> {
    let started = Instant::now();
    let outside = install::claim(cluster, scenario).await?;
    let namespaces = Namespaces::choose(cluster, scenario).await?;
    let created = CreatedObjects { package: scenario.package.to_owned(), namespaces: namespaces.all(), outside };
    let mut run = ScenarioRun {
        cluster,
        setup,
        catalog,
        scenario,
        namespaces,
        created,
        watch: Watch::default(),
        samples: Vec::new(),
        proved: Vec::new(),
        warnings: Vec::new(),
    };
    let outcome = tokio::select! {
        outcome = run.steps() => outcome,
        () = interrupt.happened() => Err(anyhow!("the test was interrupted")),
    };
    let evidence = if outcome.as_ref().is_err_and(|error| error.is::<Failure>()) {
        evidence::collect(cluster, &run.watch.snapshot).await
    } else {
        Default::default()
    };
    if let Some(failure) = outcome.as_ref().err().and_then(|error| error.downcast_ref::<Failure>()) {
        progress::warn(format_args!("{}: {failure}", cluster.context));
    }
    let duration = started.elapsed();
    drop(run.watch);
    // The next scenario needs the cluster to itself.
    if setup.keep && (is_last || outcome.is_err()) {
        run.warnings.push(format!("kept namespace {}; `olmship test --cleanup` removes it", run.namespaces.operator));
    } else {
        progress::status("Cleaning", format_args!("namespace {} on {}", run.namespaces.operator, cluster.context));
        run.warnings.extend(
            run.created.remove(cluster).await.err().map(|error| format!("the clean-up did not finish: {error:#}")),
        );
    }
    let failure = outcome
        .err()
        .map(anyhow::Error::downcast::<Failure>)
        .transpose()
        .inspect_err(|_| run.warnings.iter().for_each(progress::warn))?;
    let Scenario { title, hubs, mode, .. } = scenario;
    let ScenarioRun { proved, warnings, .. } = run;
    Ok(TestResult {
        context: cluster.context.clone(),
        cluster: cluster.version.clone(),
        title: title.clone(),
        hubs: hubs.clone(),
        install_mode: *mode,
        passed: failure.is_none(),
        duration,
        proved,
        warnings,
        failure,
        evidence,
    })
}

impl ScenarioRun<'_> {
    async fn steps(&mut self) -> Result<()> {
        let (cluster, scenario) = (self.cluster, self.scenario);
        install::prepare(cluster, scenario, &self.namespaces, &self.created, self.catalog, self.setup).await?;
        let (home, samples) = (self.namespaces.operator.clone(), self.namespaces.samples.clone());
        let elsewhere = WORKLOAD_KINDS.into_iter().filter(|_| samples != home).map(|kind| (kind, &samples));
        let elsewhere =
            elsewhere.chain([CATALOG_SOURCE, POD, EVENT, SERVICE_ACCOUNT].map(|kind| (kind, &self.namespaces.catalog)));
        for (kind, namespace) in OLM_KINDS.into_iter().chain(WORKLOAD_KINDS).map(|kind| (kind, &home)).chain(elsewhere)
        {
            self.watch.add(cluster, kind, namespace).await?;
        }
        // What needs the operator's own CRDs must wait for the install; the rest may be what the operator needs to start.
        let waiting = self.apply_setup(self.setup.objects.iter().collect()).await?;
        self.await_catalogs().await?;
        let subscription = cluster.create(&install::subscription(scenario, &home, self.setup.config.approval)).await?;
        for (number, bundle) in scenario.upgrade_path.iter().enumerate() {
            self.await_csv(bundle, if number == 0 { "install" } else { "upgrade to" }).await?;
            if let Some(unserved) =
                self.apply_setup(waiting.iter().copied().filter(|_| number == 0).collect()).await?.first()
            {
                return Err(crate::diagnostic::Problem::input(format!(
                    "the cluster does not serve the kind of {} in `test.setup`",
                    unserved.title()
                ))
                .into());
            }
            self.create_samples(bundle).await?;
            if number == 0 && scenario.start_channel.is_some() {
                cluster
                    .merge(&subscription, &json!({"spec": {"channel": scenario.channel, "startingCSV": null}}))
                    .await?;
            }
        }
        self.prove(scenario.upgrade_path[scenario.upgrade_path.len() - 1]).await
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + Duration::from_secs(self.setup.config.timeout.min(u32::MAX.into()))
    }

    /// Fails once a cause is certain or the time is up; else waits for the cluster to change.
    pub async fn wait(
        &mut self,
        stage: &str,
        deadline: Instant,
        timers: &mut CauseTimers,
        mut causes: Vec<Cause>,
        state: Cause,
    ) -> Result<()> {
        let is_certain = timers.is_certain(&causes);
        if is_certain || Instant::now() > deadline {
            causes.push(state);
            return Err(diagnosis::failure(self.cluster, stage, causes).await.into());
        }
        self.share_pull_secret().await?;
        self.watch.changed().await;
        Ok(())
    }

    async fn await_csv(&mut self, bundle: &Bundle, verb: &str) -> Result<()> {
        let (name, home) = (bundle.require_csv()?.name(), self.namespaces.operator.clone());
        let stage =
            format!("{verb} {}", bundle.version().map_or_else(|| name.to_owned(), |version| version.to_string()));
        let (started, deadline, mut timers) = (Instant::now(), self.deadline(), CauseTimers::default());
        let unprovided = diagnosis::missing_apis(self.cluster, bundle).await?;
        loop {
            let snapshot = &self.watch.snapshot;
            let csv = snapshot.find(CSV.1, &home, name);
            if csv.is_some_and(|csv| csv["status"]["phase"] == "Succeeded") {
                progress::status(
                    "Succeeded",
                    format_args!("{name} on {} in {:.1?}", self.cluster.context, started.elapsed()),
                );
                self.proved.push(format!("{stage}: the CSV reached Succeeded"));
                return Ok(());
            }
            let plans: Vec<_> = snapshot
                .of(INSTALL_PLAN)
                .filter(|plan| plan.list("/spec/clusterServiceVersionNames").iter().any(|planned| planned == name))
                .collect();
            // An earlier patch would race OLM's own first write to the plan.
            for plan in plans
                .iter()
                .filter(|plan| plan["status"]["phase"] == "RequiresApproval" && plan["spec"]["approved"] != true)
            {
                self.cluster.merge(plan, &json!({"spec": {"approved": true}})).await?;
            }
            self.tend_catalog().await?;
            self.hasten_subscription().await?;
            let mut causes = diagnosis::install_causes(snapshot, name);
            let is_unpacking = snapshot.of(SUBSCRIPTION).any(|subscription| {
                subscription.condition("BundleUnpacking").is_some_and(|condition| condition["status"] == "True")
            });
            if plans.is_empty() && !is_unpacking {
                let offered = snapshot
                    .of(SUBSCRIPTION)
                    .map(|subscription| subscription.text("/status/currentCSV"))
                    .next()
                    .unwrap_or_default();
                causes.splice(..0, unprovided.clone());
                causes.push(Cause::new(
                    "silence",
                    format!("OLM offers no plan for {name}; the Subscription is at `{offered}`"),
                    SILENCE,
                ));
            }
            let state = csv.map_or("OLM has not created the CSV".to_owned(), |csv| {
                format!("the CSV is {}: {}", csv.text("/status/phase"), csv.text("/status/message"))
            });
            self.wait(&stage, deadline, &mut timers, causes, Cause::new("", state, 0)).await?;
        }
    }

    /// A pod takes its pull secrets from its account when it is created, so one that came too early is made again.
    async fn share_pull_secret(&self) -> Result<()> {
        let lacks = |object: &&Value, pointer| {
            self.catalog.pull_secret.is_some()
                && object.list(pointer).iter().all(|secret| secret["name"] != PULL_SECRET)
        };
        for account in self.watch.snapshot.of(SERVICE_ACCOUNT).filter(|account| lacks(account, "/imagePullSecrets")) {
            let secrets = [account.list("/imagePullSecrets"), &[json!({"name": PULL_SECRET})]].concat();
            self.cluster.merge(account, &json!({"imagePullSecrets": secrets})).await?;
        }
        let is_pulling = |pod: &&Value| {
            diagnosis::containers(pod).any(|container| container.text("/state/waiting/reason").contains("ImagePull"))
        };
        for pod in self.watch.snapshot.of(POD).filter(|pod| lacks(pod, "/spec/imagePullSecrets")).filter(is_pulling) {
            self.cluster.delete(POD, pod.namespace(), pod.name()).await?;
        }
        Ok(())
    }
}
