# What all hubs and their tools know. Each entry names where it was read.
#
#   api        operator-framework/api v0.24.0, as in operator-sdk v1.38.0
#   registry   operator-framework/operator-registry v1.42.0, likewise
#   pipelines  redhat-openshift-ecosystem/operator-pipelines at 422dfd6e (2026-08-20)

# The kinds that a bundle may contain. The operator-sdk 1.36 that the hubs run accepts the same kinds. See
# pkg/lib/bundle/supported_resources.go in operator-framework/operator-registry.
kinds:
- ClusterServiceVersion
- CustomResourceDefinition
- ClusterRole
- ClusterRoleBinding
- Role
- RoleBinding
- ServiceAccount
- Service
- Secret
- ConfigMap
- PrometheusRule
- ServiceMonitor
- PodDisruptionBudget
- PriorityClass
- VerticalPodAutoscaler
- ConsoleYAMLSample
- ConsoleQuickStart
- ConsoleCLIDownload
- ConsoleLink

# Kinds that operator-registry allows in a bundle and the hubs' validator refuses. Classic OLM does not install a
# PodMonitor. See pkg/lib/bundle/supported_resources.go in operator-framework/operator-registry v1.73.0.
newerKinds: [ConsolePlugin, NetworkPolicy, PodMonitor]

# The valid values of a CSV's `capabilities` annotation. See pkg/validation/internal/standardcapabilities.go in
# operator-framework/api.
capabilities: [Basic Install, Seamless Upgrades, Full Lifecycle, Deep Insights, Auto Pilot]

# The valid values in a CSV's `categories` annotation. See pkg/validation/internal/standardcategories.go in
# operator-framework/api.
categories:
- AI/Machine Learning
- Application Runtime
- Big Data
- Cloud Provider
- Database
- Developer Tools
- Integration & Delivery
- Logging & Tracing
- Modernization & Migration
- Monitoring
- Networking
- Observability
- OpenShift Optional
- Security
- Storage
- Streaming & Messaging

# The valid media types of a CSV's icon. See pkg/validation/internal/operatorhub.go in operator-framework/api.
iconTypes: [image/png, image/jpeg, image/gif, image/svg+xml]

# The APIs that Kubernetes has removed, by the release that removed them. See pkg/validation/internal/removed_apis.go in
# operator-framework/api.
removedApis:
  1.22.0:
    apiextensions.k8s.io/v1beta1: [CustomResourceDefinition]
    scheduling.k8s.io/v1beta1: [PriorityClass]
    rbac.authorization.k8s.io/v1beta1: [Role, ClusterRole, RoleBinding, ClusterRoleBinding]
    apiregistration.k8s.io/v1beta1: [APIService]
    authentication.k8s.io/v1beta1: [TokenReview]
    authorization.k8s.io/v1beta1: [SubjectAccessReview, LocalSubjectAccessReview, SelfSubjectAccessReview]
    admissionregistration.k8s.io/v1beta1: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
    coordination.k8s.io/v1beta1: [Lease]
    extensions/v1beta1: [Ingress]
    networking.k8s.io/v1beta1: [Ingress, IngressClass]
    storage.k8s.io/v1beta1: [CSIDriver, CSINode, StorageClass, VolumeAttachment]
    certificates.k8s.io/v1beta1: [CertificateSigningRequest]
  1.25.0:
    batch/v1beta1: [CronJob]
    discovery.k8s.io/v1beta1: [EndpointSlice]
    events.k8s.io/v1beta1: [Event]
    autoscaling/v2beta1: [HorizontalPodAutoscaler]
    policy/v1beta1: [PodDisruptionBudget, PodSecurityPolicy]
    node.k8s.io/v1beta1: [RuntimeClass]
  1.26.0:
    autoscaling/v2beta2: [HorizontalPodAutoscaler]

# The API groups of the kinds in `kinds` and `newerKinds` that plain Kubernetes lacks, each with the add-on that
# provides the group.
addOns:
  monitoring.coreos.com: the Prometheus operator
  autoscaling.k8s.io: the Vertical Pod Autoscaler
  console.openshift.io: the OpenShift console

# The Kubernetes version that the hubs' checks assume for each OpenShift version. A later OpenShift version counts as
# the last one listed. See operatorcert/static_tests/community/bundle.py in
# redhat-openshift-ecosystem/operator-pipelines.
openshiftKubernetes:
  v4.1: 1.13.0
  v4.2: 1.14.0
  v4.3: 1.16.0
  v4.4: 1.17.0
  v4.5: 1.18.0
  v4.6: 1.19.0
  v4.7: 1.20.0
  v4.8: 1.21.0
  v4.9: 1.22.0
  v4.10: 1.23.0
  v4.11: 1.24.0
  v4.12: 1.25.0
  v4.13: 1.26.0
  v4.14: 1.27.0
  v4.15: 1.28.0
  v4.16: 1.29.0
  v4.17: 1.30.0

# From this OpenShift version on, a catalog stores `olm.csv.metadata` instead of `olm.bundle.object` properties. See
# operatorcert/static_tests/common/catalog.py in redhat-openshift-ecosystem/operator-pipelines.
firstCatalogWithoutObjects: v4.17

# The OpenShift versions that introduced OLM v1 and its features. See features.md in openshift/api, and the features of
# each release of operator-framework/operator-controller.
olmV1:
  since: v4.18
  # In this OpenShift version, OLM v1's check of CRD upgrades refuses even a changed description.
  strictUntil: v4.18
  webhooksSince: v4.21
