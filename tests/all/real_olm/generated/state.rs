//! What the cluster says about one package.

use std::collections::BTreeSet;

use serde_json::Value;

use super::cluster::{Cluster, OLM};
use crate::support::select;

/// The objects of all namespaces at one moment.
pub struct Snapshot {
    subscriptions: Vec<Value>,
    plans: Vec<Value>,
    csvs: Vec<Value>,
    deployments: Vec<Value>,
    pods: Vec<Value>,
    warnings: Vec<Value>,
}

#[derive(Default)]
pub struct State {
    /// The CSV and its InstallPlan are done, the old CSV is gone, and every pod is up to date and available.
    pub is_done: bool,
    /// The name of the version's InstallPlan, if it waits for approval.
    pub unapproved_plan: Option<String>,
    /// The phases of the objects. A new combination of them is progress.
    pub phases: BTreeSet<String>,
    /// The errors that OLM and Kubernetes report.
    pub complaints: BTreeSet<String>,
}

impl Snapshot {
    pub fn take(cluster: &Cluster) -> Self {
        Self {
            subscriptions: cluster.list(&format!("{OLM}/subscriptions")),
            plans: cluster.list(&format!("{OLM}/installplans")),
            csvs: cluster.list(&format!("{OLM}/clusterserviceversions?labelSelector=!olm.copiedFrom")),
            deployments: cluster.list("/apis/apps/v1/deployments"),
            pods: cluster.list("/api/v1/pods"),
            warnings: cluster.list("/api/v1/events?fieldSelector=type=Warning,involvedObject.kind=Pod"),
        }
    }

    pub fn state(&self, package: &str, version: &str) -> State {
        let name = format!("{package}.v{version}");
        let mut state = State::default();
        let plan =
            inside(&self.plans, package).find(|plan| plan["spec"]["clusterServiceVersionNames"][0] == name.as_str());
        match plan {
            Some(plan) => state.add_plan(plan),
            None => inside(&self.subscriptions, package).for_each(|subscription| state.add_subscription(subscription)),
        }
        let csvs: Vec<_> = inside(&self.csvs, package).collect();
        csvs.iter().for_each(|csv| state.add_csv(csv));
        let deployments: Vec<_> = inside(&self.deployments, package).collect();
        deployments.iter().for_each(|deployment| state.add_deployment(deployment));
        inside(&self.pods, package).for_each(|pod| state.add_pod(pod, &self.warnings));

        let new_csv = csvs.iter().find(|csv| csv["metadata"]["name"] == name.as_str());
        let has_succeeded = new_csv.is_some_and(|csv| csv["status"]["phase"] == "Succeeded") && csvs.len() == 1;
        state.is_done = (has_succeeded || new_csv.is_some_and(|csv| waits_only_for_its_api(csv, &deployments)))
            && plan.is_some_and(|plan| plan["status"]["phase"] == "Complete")
            && deployments.iter().all(|deployment| is_rolled_out(deployment));
        state
    }
}

impl State {
    fn add_subscription(&mut self, subscription: &Value) {
        self.phases.insert(format!("Subscription {}", subscription["status"]["state"]));
        for condition in select(subscription, "status.conditions.*") {
            if condition["status"] == "True" && text(&condition["type"]).ends_with("Failed") {
                self.complain(&condition["message"]);
            }
        }
    }

    fn add_plan(&mut self, plan: &Value) {
        let status = &plan["status"];
        if status["phase"] == "RequiresApproval" && plan["spec"]["approved"] != true {
            self.unapproved_plan = Some(text(&plan["metadata"]["name"]).to_owned());
        }
        let steps: Vec<_> = select(status, "plan.*.status").into_iter().map(text).collect();
        // A plan turns Failed only after it has repeated the same error for a minute.
        self.phases.insert(format!("InstallPlan {} {steps:?}", text(&status["phase"]).replace("Failed", "Installing")));
        self.complain(&status["message"]);
    }

    fn add_csv(&mut self, csv: &Value) {
        let status = &csv["status"];
        let phase = format!("{} {} {}", csv["metadata"]["name"], status["phase"], status["reason"]);
        self.phases.insert(phase.replace('"', ""));
        if status["phase"] == "Pending" {
            let requirements = select(status, "requirementStatus.*").into_iter();
            for unmet in requirements.filter(|entry| !["Present", "DeploymentFound"].contains(&text(&entry["status"])))
            {
                self.complaints.insert(format!("{} {}: {}", text(&unmet["kind"]), unmet["name"], unmet["message"]));
            }
        }
        // A CSV that cannot be installed keeps cycling through its phases.
        for condition in select(status, "conditions.*").into_iter().rev().take(4) {
            if condition["phase"] == "Failed" {
                self.complain(&condition["message"]);
            }
        }
    }

    fn add_deployment(&mut self, deployment: &Value) {
        let status = &deployment["status"];
        let counts = ["replicas", "updatedReplicas", "availableReplicas"].map(|key| count(&status[key]));
        self.phases.insert(format!("Deployment {} {counts:?}", text(&deployment["metadata"]["name"])));
        for condition in select(status, "conditions.*") {
            if condition["type"] == "ReplicaFailure" || condition["reason"] == "ReplicaSetCreateError" {
                self.complain(&condition["message"]);
            }
        }
    }

    fn add_pod(&mut self, pod: &Value, warnings: &[Value]) {
        let status = &pod["status"];
        let conditions = select(status, "conditions.*");
        let met: Vec<_> = conditions.iter().filter(|it| it["status"] == "True").map(|it| text(&it["type"])).collect();
        self.phases.insert(format!("Pod {} {met:?}", text(&status["phase"])));
        if !met.contains(&"Ready") {
            let warnings = warnings.iter().filter(|event| event["involvedObject"]["uid"] == pod["metadata"]["uid"]);
            warnings.for_each(|event| self.complain(&event["message"]));
        }
    }

    fn complain(&mut self, message: &Value) {
        self.complaints.extend(message.as_str().filter(|text| !text.is_empty()).map(str::to_owned));
    }
}

/// Whether OLM has created everything for the CSV, and now waits for the operator's code to serve an API service,
/// which busybox never does.
fn waits_only_for_its_api(csv: &Value, deployments: &[&Value]) -> bool {
    let is_own = |deployment: &&Value| deployment["metadata"]["labels"]["olm.owner"] == csv["metadata"]["name"];
    csv["status"]["message"] == "apiServices not installed" && deployments.iter().any(is_own)
}

/// OLM is content with fewer pods if the strategy allows some to be unavailable, but users are not.
fn is_rolled_out(deployment: &Value) -> bool {
    let status = &deployment["status"];
    let is_complete = |key: &&str| count(&status[*key]) == count(&deployment["spec"]["replicas"]);
    status["observedGeneration"] == deployment["metadata"]["generation"]
        && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(is_complete)
}

fn inside<'a>(objects: &'a [Value], namespace: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["metadata"]["namespace"] == namespace)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
