use olmship_base::yaml::Node;
use olmship_olm::bundle::{Csv, Deployment};

use super::Syntax::{CountOrPercent, DnsSubdomain, LabelValue, OneOf, QualifiedName};
use super::metadata::{validate_labels, validate_selector};
use super::syntax::{NOT_NEGATIVE, percent};
use super::{Validation, pod, pod_annotations};
use crate::applied;

const DEFAULT_PROGRESS_DEADLINE: i64 = 600;

/// Validates the Deployment that OLM creates from an entry in a CSV. `revisionHistoryLimit` is skipped, because OLM
/// overwrites it.
pub fn validate<'a>(csv: Csv<'a>, deployment: Deployment<'a>, v: &mut Validation<'a>) {
    let spec = deployment.0.get("spec");
    v.required(deployment.0, "name", DnsSubdomain);
    v.each_key(deployment.0.get("label"), QualifiedName);
    for (_, value) in applied::deployment_labels(deployment) {
        v.value(value, LabelValue);
    }
    validate_selector(deployment.selector(), v);
    validate_labels(deployment.pod_labels(), v);
    pod_annotations::validate(csv, deployment, v);
    v.optional(spec.get("replicas"), NOT_NEGATIVE);
    validate_strategy(spec.get("strategy"), v);

    let ready = spec.get("minReadySeconds");
    let deadline = spec.get("progressDeadlineSeconds");
    v.optional(ready, NOT_NEGATIVE);
    v.refuse_if(
        deadline.as_i64().unwrap_or(DEFAULT_PROGRESS_DEADLINE) <= ready.as_i64().unwrap_or_default(),
        deadline.or(ready),
        "`progressDeadlineSeconds` must be greater than `minReadySeconds`",
    );
    pod::validate(spec.get("template"), csv.gets_certificate(deployment), v);
}

fn validate_strategy<'a>(strategy: Node<'a>, v: &mut Validation<'a>) {
    let rolling = strategy.get("rollingUpdate");
    v.optional(strategy.get("type"), OneOf(&["RollingUpdate", "Recreate"]));
    if strategy.get("type").text() == "Recreate" {
        return v.forbidden_if_set(rolling, "when the strategy is Recreate");
    }
    let unavailable = rolling.get("maxUnavailable");
    let surge = rolling.get("maxSurge");
    v.if_set(unavailable, CountOrPercent);
    // Unlike `maxUnavailable`, `maxSurge` may exceed 100%.
    if percent(surge).is_none() {
        v.if_set(surge, CountOrPercent);
    }
    let is_zero = |bound: Node| bound.as_i64() == Some(0) || percent(bound) == Some(0);
    v.refuse_if(
        is_zero(unavailable) && is_zero(surge),
        unavailable,
        "`maxUnavailable` and `maxSurge` cannot both be 0",
    );
}
