//! Each way in which classic OLM can fail to install or upgrade a bundle, with the rules that foresee it.
//!
//! The table follows `pkg/controller` of operator-lifecycle-manager v0.46. `olmship explain` prints it, and the test
//! with generated upgrades counts a warning as foresight only if its rule is here.

use super::{bundle, install, upgrade};
use crate::Rule;

/// A part of OLM's work between a Subscription and a CSV that has succeeded.
pub struct OlmStage {
    pub name: &'static str,
    pub summary: &'static str,
    pub failures: &'static [OlmFailure],
}

pub struct OlmFailure {
    pub what: &'static str,
    pub foresight: Foresight,
}

#[derive(Clone, Copy)]
pub enum Foresight {
    Rules(&'static [&'static Rule]),
    /// The reason why a bundle's files cannot show the failure.
    NotInFiles(&'static str),
}

impl OlmFailure {
    pub fn rules(&self) -> &'static [&'static Rule] {
        match self.foresight {
            Foresight::Rules(rules) => rules,
            Foresight::NotInFiles(_) => &[],
        }
    }
}

pub fn olm_failures() -> impl Iterator<Item = &'static OlmFailure> {
    OLM_STAGES.iter().flat_map(|stage| stage.failures)
}

const fn foreseen(what: &'static str, rules: &'static [&'static Rule]) -> OlmFailure {
    OlmFailure { what, foresight: Foresight::Rules(rules) }
}

const fn not_in_files(what: &'static str, reason: &'static str) -> OlmFailure {
    OlmFailure { what, foresight: Foresight::NotInFiles(reason) }
}

pub static OLM_STAGES: [OlmStage; 5] = [
    OlmStage {
        name: "Resolution",
        summary: "OLM picks a bundle and its dependencies from the catalogs, and unpacks them. A failure shows on the \
                  Subscription, or the old version stays with no message.",
        failures: RESOLUTION,
    },
    OlmStage {
        name: "The InstallPlan",
        summary: "OLM creates the CSV, then the CRDs, the other manifests, and the ServiceAccounts and roles for the \
                  CSV's permissions. It updates an object only after trying to create it. A failure shows in the \
                  InstallPlan's `status.message`.",
        failures: INSTALL_PLAN,
    },
    OlmStage {
        name: "The CSV's requirements",
        summary: "OLM checks the CSV against its OperatorGroup and the cluster. A failure leaves the CSV Pending or \
                  Failed, often with the cause in `status.requirementStatus`.",
        failures: REQUIREMENTS,
    },
    OlmStage {
        name: "The install strategy",
        summary: "OLM creates the Deployments, and for webhooks and API services also a Service, a certificate and \
                  their registrations. It copies the CSV's annotations to each pod template, mounts the certificate, \
                  and sets `OPERATOR_CONDITION_NAME`. A failure shows in the CSV's `status.conditions`.",
        failures: STRATEGY,
    },
    OlmStage {
        name: "The rollout",
        summary: "OLM waits five minutes for each Deployment to be up to date and available, and deletes the old CSV \
                  only afterwards. The cause of a failure shows on the ReplicaSet or the pod.",
        failures: ROLLOUT,
    },
];

static RESOLUTION: &[OlmFailure] = &[
    foreseen(
        "The catalog cannot hold the bundle",
        &[
            &bundle::layout::UNREADABLE_FILE,
            &bundle::apis::OWNED_CRD_MISSING,
            &bundle::metadata::INVALID_DEPENDENCY,
            &install::properties::INVALID_PROPERTY,
            &install::olm::INVALID_SKIP_RANGE,
            &install::olm::INVALID_RELEASE,
        ],
    ),
    foreseen(
        "No catalog can satisfy a dependency",
        &[
            &install::requirements::REQUIRES_BUILT_IN_API,
            &install::requirements::REQUIRES_OWN_PACKAGE,
            &upgrade::csv::DEPENDENCY_ADDED,
        ],
    ),
    foreseen("The resolver rules the bundle out", &[&install::requirements::MARKED_DEPRECATED]),
    foreseen(
        "Another operator in the namespace provides the same API",
        &[&install::shared_crds::CRD_OWNED_BY_ANOTHER_PACKAGE],
    ),
    foreseen("The unpacked bundle does not fit into a ConfigMap", &[&bundle::size::TOO_LARGE]),
    foreseen(
        "The CSV cannot be decoded, or has no known install strategy",
        &[
            &bundle::objects::UNDECODABLE_FIELD,
            &bundle::csv::MISSING_FIELD,
            &install::fields::WRONG_TYPE,
            &install::deployments::INVALID_DEPLOYMENT,
        ],
    ),
    not_in_files(
        "A catalog is unreachable, or the bundle's image cannot be pulled",
        "the hub builds both images after the merge",
    ),
    not_in_files(
        "Another operator in the namespace needs the old version",
        "it depends on what else a user has installed",
    ),
];

static INSTALL_PLAN: &[OlmFailure] = &[
    foreseen(
        "The API server refuses the CSV",
        &[
            &bundle::csv::INVALID_CSV_NAME,
            &install::validation::INVALID_OBJECT,
            &install::validation::REPEATED_ENTRY,
            &install::descriptors::INVALID_DESCRIPTOR_VALUE,
        ],
    ),
    foreseen(
        "The API server refuses a CRD",
        &[
            &bundle::crd::INVALID_CRD,
            &bundle::crd::PROTECTED_GROUP,
            &install::crd::INVALID_SCHEMA,
            &install::crd::INVALID_CEL_RULE,
            &install::crd::CEL_RULE_TOO_COSTLY,
            &install::api_versions::INVALID_CA_BUNDLE,
        ],
    ),
    foreseen(
        "A CRD's names are not accepted",
        &[&install::api_names::CRD_NAME_CONFLICT, &upgrade::leftovers::API_NAME_TAKEN],
    ),
    foreseen(
        "An existing resource does not pass the CRD's new schema",
        &[&upgrade::schemas::SCHEMA_TIGHTENED, &install::api_versions::SERVED_VERSIONS_DISAGREE],
    ),
    foreseen(
        "The existing resources cannot be listed, because their conversion fails",
        &[&install::api_versions::STALE_CONVERSION_SERVICE],
    ),
    foreseen("A CRD drops a stored version", &[&upgrade::crds::STORED_VERSION_DROPPED]),
    foreseen(
        "OLM does not install a manifest's kind",
        &[&bundle::objects::UNSUPPORTED_KIND, &install::objects::KIND_NOT_INSTALLED],
    ),
    foreseen(
        "The cluster lacks a manifest's API",
        &[&bundle::removed_apis::REMOVED_API, &install::objects::MISSING_API],
    ),
    foreseen(
        "The API server refuses a manifest, a ServiceAccount or a role",
        &[
            &bundle::objects::INVALID_METADATA,
            &install::validation::INVALID_OBJECT,
            &install::validation::INVALID_PERMISSION,
            &install::cluster_harm::DEFAULT_PRIORITY_CLASS,
        ],
    ),
    foreseen(
        "An object has metadata from another cluster",
        &[&install::exported::EXPORTED_METADATA, &upgrade::leftovers::EXPORTED_IDENTITY],
    ),
    foreseen(
        "A Service cannot get its address or its node port",
        &[
            &install::service_addresses::SERVICE_NEEDS_NETWORK,
            &install::cluster_harm::UNUSUAL_NODE_PORT,
            &upgrade::leftovers::ADDRESS_STILL_ALLOCATED,
        ],
    ),
    foreseen("An update changes an immutable field", &[&upgrade::immutable::IMMUTABLE_FIELD_CHANGED]),
    not_in_files(
        "A quota or an admission policy refuses an object, or the OperatorGroup's ServiceAccount may not create it",
        "each cluster has its own",
    ),
];

static REQUIREMENTS: &[OlmFailure] = &[
    foreseen("OLM takes the CSV for a copy, and ignores it", &[&install::exported::EXPORTED_METADATA]),
    foreseen(
        "The CSV does not support the OperatorGroup's install mode",
        &[
            &bundle::csv::NO_INSTALL_MODE,
            &install::olm::INVALID_INSTALL_MODE,
            &install::providers::DEPENDENCY_SHARES_NO_MODE,
            &upgrade::csv::INSTALL_MODE_REMOVED,
        ],
    ),
    foreseen(
        "The cluster is older than `minKubeVersion`, or OLM cannot parse that",
        &[&bundle::csv::INVALID_MIN_KUBE_VERSION, &upgrade::csv::MIN_KUBE_VERSION_RAISED],
    ),
    foreseen(
        "An owned CRD is absent, or does not serve the version",
        &[&install::api_names::CRD_MISNAMED_IN_CSV, &install::api_versions::OWNED_VERSION_NOT_SERVED],
    ),
    foreseen(
        "A native API is absent",
        &[&install::requirements::NATIVE_API_NEVER_MET, &upgrade::csv::DEPENDENCY_ADDED],
    ),
    foreseen(
        "A ServiceAccount belongs to another CSV",
        &[&bundle::objects::ACCOUNT_ALSO_A_MANIFEST, &install::scaffold::GENERIC_NAME],
    ),
    foreseen(
        "Two webhooks have one name, or a webhook intercepts OLM's own objects",
        &[&install::webhooks::INVALID_WEBHOOK],
    ),
    foreseen(
        "An API service belongs to a CRD or to Kubernetes",
        &[&install::api_names::INVALID_API_SERVICE, &upgrade::leftovers::API_NAME_TAKEN],
    ),
    not_in_files(
        "The namespace has no OperatorGroup or several, or another group provides the same APIs",
        "users create the OperatorGroups",
    ),
    not_in_files("The old operator reports `Upgradeable: False`", "its code sets that condition"),
];

static STRATEGY: &[OlmFailure] = &[
    foreseen("A webhook or an API service has no Deployment", &[&install::webhooks::WEBHOOK_WITHOUT_DEPLOYMENT]),
    foreseen(
        "OLM cannot create its Service, certificate or RoleBinding",
        &[
            &install::webhooks::INVALID_WEBHOOK,
            &install::collisions::NAME_RESERVED_BY_OLM,
            &upgrade::leftovers::RESERVED_NAME_STILL_USED,
        ],
    ),
    foreseen(
        "The API server refuses a Deployment, with what OLM has added",
        &[
            &install::deployments::INVALID_DEPLOYMENT,
            &install::deployments::SELECTOR_MISSES_PODS,
            &upgrade::immutable::SELECTOR_CHANGED,
        ],
    ),
    foreseen(
        "The API server refuses a webhook configuration or an APIService",
        &[&install::webhooks::INVALID_WEBHOOK, &install::api_names::INVALID_API_SERVICE],
    ),
    foreseen(
        "A conversion webhook is not allowed",
        &[
            &bundle::csv::CONVERSION_NEEDS_ALL_NAMESPACES,
            &bundle::crd::CRD_PRESERVES_UNKNOWN_FIELDS,
            &install::webhooks::INVALID_WEBHOOK,
        ],
    ),
    not_in_files("An API service does not become available", "the operator's code serves it"),
];

static ROLLOUT: &[OlmFailure] = &[
    foreseen("The Deployment is paused, or its pods wait for too long", &[&install::rollouts::ROLLOUT_HELD]),
    foreseen(
        "No pod can be created",
        &[
            &install::deployments::UNDECLARED_ACCOUNT,
            &install::pod_admission::POD_REFUSED,
            &install::pod_security::REFUSED_BY_RESTRICTED_SCC,
            &install::cluster_harm::WEBHOOK_BLOCKS_OWN_PODS,
        ],
    ),
    foreseen(
        "No node suits the pod",
        &[
            &install::scheduling::REQUEST_TOO_LARGE,
            &install::scheduling::NEEDS_SPECIAL_NODE,
            &install::node_selection::NEEDS_CONTROL_PLANE_NODE,
            &install::node_selection::ARCHITECTURE_NOT_SCHEDULED,
        ],
    ),
    foreseen(
        "The old pods leave no room for a new one",
        &[&install::rollouts::ROLLOUT_NEEDS_SPARE_NODE, &upgrade::leftovers::OLD_PODS_IN_THE_WAY],
    ),
    foreseen(
        "The pod lacks an object or a key",
        &[
            &install::pod_inputs::POD_NEEDS_ABSENT_OBJECT,
            &install::pod_inputs::POD_NEEDS_ABSENT_KEY,
            &install::collisions::DUPLICATE_OBJECT,
        ],
    ),
    foreseen(
        "The image cannot be pulled",
        &[
            &install::images::INVALID_IMAGE,
            &install::images::IMAGE_NOT_PULLED,
            &install::image_names::IMAGE_WITHOUT_REGISTRY,
            &install::registries::IMAGE_UNAVAILABLE,
        ],
    ),
    foreseen(
        "The kubelet does not start a container",
        &[
            &install::pod_security::NON_ROOT_AS_ROOT,
            &install::containers::MEMORY_TOO_SMALL,
            &install::pod_admission::POD_REFUSED,
        ],
    ),
    foreseen("A probe has no port to ask", &[&install::traffic::PORT_NOT_FOUND]),
    not_in_files("The operator exits, or fails its probes", "it depends on the operator's code"),
    not_in_files(
        "The nodes are full or tainted, or Pod Security admission refuses the pod",
        "it depends on the cluster and the namespace",
    ),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_has_a_reason_or_rules_that_can_fail_a_check() {
        for failure in olm_failures() {
            match failure.foresight {
                Foresight::Rules(rules) => assert!(!rules.is_empty(), "{}", failure.what),
                Foresight::NotInFiles(reason) => assert!(!reason.is_empty(), "{}", failure.what),
            }
            for rule in failure.rules() {
                assert!(rule.severity > olmship_base::diagnostic::Severity::Note, "{}", rule.name);
                assert!(crate::rule_named(rule.name).is_ok(), "{} is not registered", rule.name);
            }
        }
    }
}
