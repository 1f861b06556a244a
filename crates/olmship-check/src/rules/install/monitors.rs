//! The rule about monitors that OpenShift's Prometheus does not use.

use olmship_olm::bundle::{Bundle, Csv};
use olmship_olm::profile::{Distribution, HubProfile};

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// A ServiceMonitor reads a token or a certificate from Prometheus' file system, as the scaffolded one does.
    /// OpenShift's monitoring of user workloads rejects such a monitor and raises an alert. A CSV that asks for the
    /// cluster's own monitoring is exempt. A PodMonitor has no such fields on any cluster, so they are dropped.
    /// A ServiceMonitor is checked only for an OpenShift hub, such as with `--hub openshift`.
    MONITOR_READS_FILE: Note "install/monitor-reads-file", "refer to a Secret or a ConfigMap instead, with `authorization.credentials`, or with `ca`, `cert` and `keySecret` of `tlsConfig`";
}

const FILE_FIELDS: [&str; 4] = ["bearerTokenFile", "tlsConfig.caFile", "tlsConfig.certFile", "tlsConfig.keyFile"];

pub fn check(bundle: &Bundle, csv: Csv, hub: &HubProfile, report: &mut Findings) {
    let is_user_workload = hub.distribution == Some(Distribution::OpenShift)
        && csv.annotation("operatorframework.io/cluster-monitoring").text() != "true";
    for monitor in bundle.objects() {
        let (endpoints, outcome) = match monitor.kind() {
            "ServiceMonitor" if is_user_workload => ("spec.endpoints", "OpenShift's user workload monitoring rejects"),
            "PodMonitor" => ("spec.podMetricsEndpoints", "a PodMonitor does not support"),
            _ => continue,
        };
        for endpoint in monitor.0.at(endpoints).items() {
            for field in FILE_FIELDS.into_iter().filter(|field| !endpoint.at(field).is_empty()) {
                let message = format!("{monitor} has `{field}`, which {outcome}");
                report.add(&MONITOR_READS_FILE, endpoint.at(field), message).cause(outcome);
            }
        }
    }
}
