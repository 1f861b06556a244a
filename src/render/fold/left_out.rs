use crate::bundle::Object;
use crate::diagnostic::Location;
use crate::yaml::Node;

/// Something of `manifests:` that is not in the bundle, and what follows from that.
#[derive(Clone, Debug)]
pub struct LeftOut {
    pub location: Location,
    pub message: String,
    pub help: String,
}

impl LeftOut {
    /// `is_own` tells that the bundle brings the object's CRD.
    pub(super) fn new(object: Object, is_own: bool) -> Self {
        let location = object.0.get("kind").location();
        let gvk = object.gvk();
        let (consequence, cure) = match (gvk.group, gvk.kind) {
            _ if is_own => (
                "nothing creates it on install, and an operator that needs it may start and then do nothing",
                "have the operator create it, or list it under `samples` and tell users to; `test.setup` applies it in tests",
            ),
            (_, "Namespace") => (
                "users choose the namespace when they install, and it will lack these labels",
                "suggest one with the CSV annotation operatorframework.io/suggested-namespace",
            ),
            ("cert-manager.io", _) => (
                "OLM issues the webhooks' certificate itself, and mounts it in /tmp/k8s-webhook-server/serving-certs",
                "make sure that the operator reads it there",
            ),
            (_, "NetworkPolicy") => (
                "the hubs refuse it, so the operator's traffic is as open or closed as its namespace's",
                "have the operator create it",
            ),
            (_, "DaemonSet" | "StatefulSet" | "Job" | "CronJob" | "Pod" | "DeploymentConfig") => (
                "OLM runs only Deployments, so these pods will not exist",
                "have the operator create it, or make it a Deployment",
            ),
            ("build.openshift.io" | "image.openshift.io", _) => {
                ("nothing builds or imports images on the user's cluster", "name a pushed image in the Deployment")
            }
            _ => (
                "a bundle cannot carry this kind, so it will not exist after an install",
                "have the operator create it, or tell users to",
            ),
        };
        Self {
            location,
            message: format!("{object} is left out: {consequence}"),
            help: format!("{cure}. To accept this, add `{}/{}` to `exclude`", gvk.kind, object.name()),
        }
    }

    pub(super) fn unserved_webhook(webhook: Node) -> Self {
        Self {
            location: webhook.get("clientConfig").location(),
            message: "this webhook is left out, and will never be called: no Service of the manifests leads from it to a Deployment".to_owned(),
            help: "add the Service to `manifests`, with a selector that matches the operator's pods".to_owned(),
        }
    }

    pub(super) fn webhook_field(webhook: Node, field: &str) -> Self {
        Self {
            location: webhook.get(field).location(),
            message: format!(
                "the webhook's `{field}` is left out: OLM has no such field, and calls the webhook for every namespace that the operator watches"
            ),
            help: "filter with `objectSelector`, or inside the webhook".to_owned(),
        }
    }
}
