use crate::check::Findings;
use crate::check::rule::rules;
use crate::yaml::Node;

rules! {
    /// The cluster that `check --context` asked refuses something that OLM would create: its API server does,
    /// or one of its admission policies, or it lacks the API.
    REFUSED_BY_CLUSTER: Error "install/refused-by-cluster", "correct what the cluster names, or waive this if the policy is only that cluster's";
}

pub fn refused_by_cluster(node: Node, message: String, report: &mut Findings) {
    report.add(&REFUSED_BY_CLUSTER, node, message);
}
