# One case for each rule: a change to widget.yaml that makes the rule fire, and a similar `near_miss` that must not.
# tests/all/support/case.rs describes the format, and tests/all/snapshots/ contains the expected findings.
bundle/unreadable-file:
  new: {manifests/broken.yaml: "a: [\n"}
  near_miss: {new: {manifests/map.json: '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}}'}}
bundle/stray-file:
  new: {manifests/.hidden: "a: 1\n"}
  near_miss: {new: {metadata/.hidden: "a: 1\n"}}
bundle/missing-csv:
  new: {csv: null}
  near_miss: {new: {manifests/operator.yaml: =manifests/NAME.clusterserviceversion.yaml, csv: null}}
bundle/multiple-csvs:
  new: {manifests/second.yaml: =manifests/NAME.clusterserviceversion.yaml}
  near_miss: {new: {second.yaml: =manifests/NAME.clusterserviceversion.yaml}}
bundle/invalid-annotations:
  new: {annotations#/operators.operatorframework.io.bundle.mediatype.v1: null}
  near_miss: {new: {annotations#/operators.operatorframework.io.bundle.channel.default.v1: null}}
bundle/invalid-dependency:
  new: {metadata/dependencies.yaml: {dependencies: [{type: olm.package, value: {packageName: other}}]}}
  near_miss: {new: {metadata/dependencies.yaml: {dependencies: [{type: olm.package, value: {packageName: other, version: 1.0.0}}]}}}
bundle/unconventional-channel:
  new: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,alpha"}
  near_miss: {new: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,candidate-v1"}}
bundle/unsupported-kind:
  new: {manifests/job.yaml: {apiVersion: batch/v1, kind: Job, metadata: {name: once}}}
  near_miss: {new: {manifests/secret.yaml: {apiVersion: v1, kind: Secret, metadata: {name: once}}}}
bundle/undecodable-field:
  new: {csv#/spec/keywords: widget}
  near_miss: {new: {csv#/spec/keywords: []}}
bundle/namespace-on-object:
  new: {manifests/map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: map, namespace: default}}}
  near_miss: {new: {csv#/metadata/namespace: default}}
bundle/invalid-metadata:
  new: {manifests/map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: map, labels: {a: "b c"}}}}
  near_miss: {new: {manifests/map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: map, labels: {a: b_c}, annotations: {a: "b c"}}}}}
bundle/account-also-a-manifest:
  new: {manifests/account.yaml: {apiVersion: v1, kind: ServiceAccount, metadata: {name: NAME}}}
  near_miss: {new: {manifests/account.yaml: {apiVersion: v1, kind: ServiceAccount, metadata: {name: NAME-agent}}}}
bundle/invalid-csv-name:
  new: {csv#/metadata/name: NAME.v1.1.0+build}
  near_miss: {new: {csv#/metadata/name: NAME.v1.1.0-build}}
bundle/unconventional-csv-name:
  new: {csv#/metadata/name: NAME-new}
  near_miss: {new: {csv#/metadata/name: NAME-new.v1.1.0}}
bundle/missing-field:
  new: {csv#/spec/displayName: null}
  near_miss: {new: {csv#/spec/description: null}}
bundle/no-install-mode:
  new: {csv#/spec/installModes: []}
  near_miss: {new: {csv#/spec/installModes: [{type: OwnNamespace, supported: true}]}}
bundle/conversion-needs-all-namespaces:
  new:
    csv#/spec/webhookdefinitions:
      - &converter {type: ConversionWebhook, generateName: convert.example.com, deploymentName: NAME, sideEffects: None, admissionReviewVersions: [v1], conversionCRDs: [widgets.NAME.example.com]}
  near_miss: {new: {csv#/spec/webhookdefinitions: [*converter], csv#/spec/installModes/0/supported: false, csv#/spec/installModes/1/supported: false}}
bundle/invalid-min-kube-version:
  new: {csv#/spec/minKubeVersion: v1.29.0}
  near_miss: {new: {csv#/spec/minKubeVersion: 1.29.0-0}}
bundle/missing-min-kube-version:
  new: {csv#/spec/minKubeVersion: null}
  near_miss: {new: {csv#/spec/minKubeVersion: 0.0.0}}
bundle/annotation-case:
  new: {csv#/metadata/annotations/olm.skiprange: <1.1.0}
  near_miss: {new: {csv#/metadata/annotations/olm.skipRange: <1.1.0}}
bundle/properties-annotation:
  new: {csv#/metadata/annotations/olm.properties: "[]"}
  near_miss: {new: {metadata/properties.yaml: {properties: []}}}
bundle/missing-resource-requests:
  new: {pod#/containers/0/resources: null}
  near_miss: {new: {pod#/containers/0/resources/requests/cpu: null}}
bundle/manages-crds:
  new:
    csv#/spec/install/spec/clusterPermissions:
      - {serviceAccountName: NAME, rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create]}]}
  near_miss:
    new:
      csv#/spec/install/spec/clusterPermissions:
        - {serviceAccountName: NAME, rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}]}
bundle/missing-provider:
  new: {csv#/spec/provider: null}
  near_miss: {new: {csv#/spec/provider/name: X}}
bundle/invalid-maintainer:
  new: {csv#/spec/maintainers/0/email: team at example.com}
  near_miss: {new: {csv#/spec/maintainers/0/email: The Team <team@example.com>}}
bundle/invalid-link:
  new: {csv#/spec/links/0/url: example.com}
  near_miss: {new: {csv#/spec/links/0/url: "http://example.com"}}
bundle/invalid-icon:
  new: {csv#/spec/icon/0/mediatype: image/bmp}
  near_miss: {new: {csv#/spec/icon/0/mediatype: image/gif}}
bundle/missing-icon:
  new: {csv#/spec/icon: null}
  # This one is bundle/invalid-icon.
  near_miss: {new: {csv#/spec/icon: [{base64data: "", mediatype: ""}]}}
bundle/unknown-capability:
  new: {csv#/metadata/annotations/capabilities: Basic}
  near_miss: {new: {csv#/metadata/annotations/capabilities: null}}
bundle/unknown-category:
  new: {csv#/metadata/annotations/categories: Databases}
  near_miss: {new: {csv#/metadata/annotations/categories: "Database, Big Data"}}
bundle/owned-crd-missing:
  new: {crd: null}
  near_miss:
    new:
      crd: null
      csv#/spec/customresourcedefinitions: {required: [{name: widgets.NAME.example.com, version: v1, kind: Widget, description: A widget.}]}
bundle/crd-not-owned:
  new: {csv#/spec/customresourcedefinitions: null}
  near_miss: {new: {crd#/spec/versions/-: &unstored {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}}}
bundle/duplicate-crd:
  new: {manifests/again.yaml: =manifests/widgets.yaml}
  near_miss:
    new:
      manifests/again.yaml: =manifests/widgets.yaml
      manifests/again.yaml#/spec/group: other.example.com
      manifests/again.yaml#/metadata/name: widgets.other.example.com
bundle/missing-crd-description:
  new: {csv#/spec/customresourcedefinitions/owned/0/description: null}
  near_miss: {new: {csv#/spec/customresourcedefinitions/owned/0/displayName: null}}
bundle/invalid-examples:
  new: {csv#/metadata/annotations/alm-examples: "[{"}
  near_miss: {new: {csv#/metadata/annotations/alm-examples: "[]"}}
bundle/example-not-owned:
  new: {csv#/metadata/annotations/alm-examples: '[{"apiVersion": "v1", "kind": "Pod"}]'}
  near_miss: {new: {csv#/metadata/annotations/alm-examples: &bare '[{"apiVersion": "NAME.example.com/v1", "kind": "Widget"}]'}}
bundle/missing-example:
  new: {csv#/metadata/annotations/alm-examples: null}
  near_miss: {new: {csv#/metadata/annotations/alm-examples: null, csv#/metadata/annotations/olm.examples: *bare}}
bundle/two-example-annotations:
  new: {csv#/metadata/annotations/olm.examples: "[]"}
  near_miss: {new: {csv#/metadata/annotations/alm-examples: null, csv#/metadata/annotations/olm.examples: "[]"}}
bundle/invalid-crd:
  new: {crd#/spec/versions/0/storage: false}
  near_miss: {new: {crd#/spec/versions/-: *unstored}}
bundle/crd-preserves-unknown-fields:
  new: {crd#/spec/preserveUnknownFields: true}
  near_miss: {new: {crd#/spec/preserveUnknownFields: false, schema#/x-kubernetes-preserve-unknown-fields: true}}
bundle/protected-group:
  new: {crd#/spec/group: widget.k8s.io, crd#/metadata/name: widgets.widget.k8s.io}
  near_miss: {new: {crd#/spec/group: widget.x-k8s.io, crd#/metadata/name: widgets.widget.x-k8s.io}}
bundle/removed-api:
  new: &old-budget {manifests/budget.yaml: {apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: budget}}}
  near_miss: {new: {manifests/budget.yaml: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: budget}}}}
bundle/rule-for-removed-api:
  new: {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [policy], resources: [podsecuritypolicies], verbs: [use]}}
  near_miss: {new: {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [example.com], resources: [podsecuritypolicies], verbs: [use]}}}
bundle/too-large:
  noise: 800000
  near_miss: {noise: 770000} # About 1008 KiB of 1024.
bundle/nearly-too-large:
  noise: 720000
  near_miss: {noise: 655000} # About 858 KiB; the warning starts at 870.

hub/missing-field:
  hub: operatorhub
  new: {csv#/metadata/annotations/categories: null}
  near_miss: {new: {csv#/metadata/annotations/capabilities: null}}
hub/missing-recommended-field:
  hub: openshift
  new: {csv#/metadata/annotations/support: null}
  near_miss: {new: {csv#/metadata/annotations/support: Ops}}
hub/edges-in-semver-mode:
  hub: operatorhub
  package: {ci.yaml: {updateGraph: semver-mode}}
  near_miss:
    package: {ci.yaml: {updateGraph: semver-mode}}
    new: {csv#/spec/replaces: null, csv#/metadata/annotations/olm.skipRange: <1.1.0}
hub/api-missing-in-test:
  hub: operatorhub
  new: &console-sample {manifests/sample.yaml: {apiVersion: console.openshift.io/v1, kind: ConsoleYAMLSample, metadata: {name: sample}}}
  near_miss:
    hub: openshift
    new: *console-sample
hub/name-mismatch:
  hub: openshift
  new: {annotations#/operators.operatorframework.io.bundle.package.v1: other}
  near_miss: {new: {csv#/spec/install/spec/deployments/0/name: other, csv#/spec/displayName: Other}}
hub/folder-not-version:
  hub: openshift
  new: {csv#/spec/version: 1.1.1}
  near_miss: {new: {csv#/metadata/name: NAME.v1.1.1}}
hub/yamllint:
  hub: openshift
  new: {manifests/map.yaml: "apiVersion: v1 \nkind: ConfigMap\nmetadata: {name: map}\n"}
  near_miss: {new: {manifests/map.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: map}\n"}}
hub/csv-file-name:
  hub: openshift
  new: {manifests/operator.yaml: =manifests/NAME.clusterserviceversion.yaml, csv: null}
  near_miss: {new: {manifests/operator.clusterserviceversion.yml: =manifests/NAME.clusterserviceversion.yaml, csv: null}}
hub/multiple-documents:
  hub: openshift
  new: {manifests/map.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: map}\n---\n"}
  near_miss: {new: {manifests/map.yaml: "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: map}\n"}}
hub/network-policy:
  hub: openshift
  new: {manifests/policy.yaml: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: policy}}}
  near_miss: {new: {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create]}}}
hub/quote-in-annotation:
  hub: openshift
  new: {annotations#/example.com~1note: it's}
  near_miss: {new: {csv#/metadata/annotations/example.com~1note: it's}}
hub/invalid-openshift-range:
  hub: openshift
  new: {annotations#/com.redhat.openshift.versions: latest}
  near_miss: {new: {annotations#/com.redhat.openshift.versions: v4.10-v4.12}}
hub/old-openshift-range:
  hub: openshift
  all: {annotations#/com.redhat.openshift.versions: v4.15-v4.17}
  near_miss: {old: {annotations#/com.redhat.openshift.versions: v4.15-v4.17}, new: {annotations#/com.redhat.openshift.versions: v4.15-v4.18}}
hub/range-below-min-kube-version:
  hub: openshift
  new: {annotations#/com.redhat.openshift.versions: v4.12}
  near_miss: {new: {annotations#/com.redhat.openshift.versions: v4.12, csv#/spec/minKubeVersion: 1.25.0}}
hub/invalid-max-openshift-version:
  hub: openshift
  new: {metadata/properties.yaml: "properties: [{type: olm.maxOpenShiftVersion, value: 4.20}]\n"}
  near_miss: {new: {metadata/properties.yaml: "properties: [{type: olm.maxOpenShiftVersion, value: '4.20'}]\n"}}
hub/api-removed-in-target:
  hub: openshift
  new: *old-budget
  # OpenShift 4.12 has Kubernetes 1.25, and 1.26 removed this API.
  near_miss:
    new:
      manifests/scaler.yaml: {apiVersion: autoscaling/v2beta2, kind: HorizontalPodAutoscaler, metadata: {name: scaler}}
      annotations#/com.redhat.openshift.versions: =v4.12
hub/untestable-kube-version:
  hub: operatorhub
  new: {csv#/spec/minKubeVersion: 1.99.0}
  near_miss: {new: {csv#/spec/minKubeVersion: 1.30.9}}
hub/no-architecture-label:
  hub: openshift
  new: {csv#/metadata/labels: null}
  near_miss: {hub: operatorhub, new: {csv#/metadata/labels: null}}
hub/invalid-ci-file:
  hub: openshift
  package: {ci.yaml: {updateGraph: sideways}}
  near_miss: {package: {ci.yaml: {updateGraph: semver-mode}}}
hub/unstated-graph-mode:
  hub: operatorhub
  package: {ci.yaml: {reviewers: [someone]}}
  near_miss: {package: {ci.yaml: {reviewers: [someone], updateGraph: replaces-mode}}}
hub/invalid-catalog:
  hub: openshift
  package:
    ci.yaml: &catalogs {fbc: {enabled: true, catalog_mapping: [{template_name: basic.yaml, type: olm.template.basic, catalog_names: [v4.19]}]}}
    catalog-templates/basic.yaml: "entries: [\n"
  near_miss: {package: {ci.yaml: *catalogs, catalog-templates/basic.yaml: "entries: []\n"}}
hub/invalid-release-config:
  hub: openshift
  new: &release-config {release-config.yaml: {catalog_templates: [{template_name: basic.yaml, channels: [stable]}]}}
  near_miss:
    new: *release-config
    package: {ci.yaml: *catalogs, catalog-templates/basic.yaml: "entries: []\n"}
hub/missing-release-config:
  hub: openshift
  package: &one-in-catalog
    ci.yaml: *catalogs
    catalog-templates/basic.yaml: &template
      schema: olm.template.basic
      entries:
        - {schema: olm.package, name: NAME, defaultChannel: stable}
        - {schema: olm.channel, package: NAME, name: stable, entries: [{name: NAME.v1.0.0}]}
        - {schema: olm.bundle, image: "quay.io/community-operator-pipeline-prod/NAME:1.0.0"}
  near_miss:
    new: *release-config
    package: *one-in-catalog

hub/missing-project-id:
  hub: certified
  package: {ci.yaml#/cert_project_id: 67a3bd53}
  near_miss: {package: {ci.yaml#/cert_project_id: 0123456789abcdef01234567}}
hub/missing-openshift-range:
  hub: certified
  new: {annotations#/com.redhat.openshift.versions: null}
  near_miss: {new: {annotations#/com.redhat.openshift.versions: =v4.16}}
hub/missing-feature-annotation:
  hub: certified
  all: &features
    csv#/metadata/annotations/features.operators.openshift.io~1disconnected: "false"
    csv#/metadata/annotations/features.operators.openshift.io~1fips-compliant: "false"
    csv#/metadata/annotations/features.operators.openshift.io~1proxy-aware: "false"
    csv#/metadata/annotations/features.operators.openshift.io~1tls-profiles: "false"
    csv#/metadata/annotations/features.operators.openshift.io~1token-auth-aws: "false"
    csv#/metadata/annotations/features.operators.openshift.io~1token-auth-azure: "false"
    csv#/metadata/annotations/features.operators.openshift.io~1token-auth-gcp: "false"
  new: {csv#/metadata/annotations/features.operators.openshift.io~1proxy-aware: null, csv#/metadata/annotations/features.operators.openshift.io~1csi: "no"}
  near_miss: {all: *features, new: {csv#/metadata/annotations/features.operators.openshift.io~1csi: "true"}}
hub/pruned-graph:
  hub: certified
  new: {csv#/metadata/annotations/olm.skipRange: <1.1.0, csv#/spec/replaces: null}
  near_miss: {new: {csv#/metadata/annotations/olm.skipRange: <1.1.0}}
hub/several-constraints:
  hub: certified
  new: {csv#/spec/install/spec/clusterPermissions: [{serviceAccountName: NAME, rules: [{apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [anyuid, privileged], verbs: [use]}]}]}
  near_miss: {new: {csv#/spec/install/spec/clusterPermissions: [{serviceAccountName: NAME, rules: [{apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [anyuid], verbs: [use]}]}]}}
hub/not-checked:
  hub: certified
  near_miss: {hub: openshift}
hub/unpinned-image:
  hub: certified
  all: &pinned
    pod#/containers/0/image: &digest example.com/widget@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    csv#/metadata/annotations/containerImage: *digest
    csv#/spec/relatedImages: [{name: widget, image: *digest}]
  new: {csv#/metadata/annotations/description: "Runs example.com/db:1."}
  near_miss: {all: *pinned, new: {csv#/metadata/annotations/description: "See https://example.com/db:1."}}
hub/too-few-related-images:
  hub: certified
  all: *pinned
  new: {pod#/containers/0/env: [{name: RELATED_IMAGE_DB, value: &db example.com/db@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb}]}
  near_miss: {all: *pinned, new: {pod#/containers/0/env: [{name: RELATED_IMAGE_SELF, value: *digest}]}}
hub/indirect-related-image:
  hub: certified
  new: {pod#/containers/0/env: [{name: RELATED_IMAGE_DB, valueFrom: {configMapKeyRef: {name: images, key: db}}}]}
  near_miss: {new: {pod#/containers/0/env: [{name: DB_IMAGE, valueFrom: {configMapKeyRef: {name: images, key: db}}}]}}
hub/image-name-conflict:
  hub: certified
  all: *pinned
  new: {pod#/containers/0/env: [{name: RELATED_IMAGE_WIDGET, value: *db}]}
  near_miss: {all: *pinned, new: {pod#/containers/0/env: [{name: RELATED_IMAGE_WIDGET, value: *digest}]}}
hub/image-lacks-label:
  command: &build release --dry-run --hub openshift --set hubs.openshift.containerPolicy=true
  project:
    olmship.yaml#/images/operator: &image
      name: example.com/operator
      base: scratch
      files: [{from: example/README.md, to: /licenses/}]
      user: "65532"
      labels: {name: a, vendor: a, version: a, release: a, summary: a, description: a, maintainer: a}
    olmship.yaml#/images/operator/labels/release: ""
  near_miss: &sound {command: *build, project: {olmship.yaml#/images/operator: *image}}
hub/image-names-red-hat:
  command: *build
  project: {olmship.yaml#/images/operator: *image, olmship.yaml#/images/operator/labels/vendor: "Red Hat, Inc."}
  near_miss: {command: *build, project: {olmship.yaml#/images/operator: *image, olmship.yaml#/images/operator/labels/name: Cache for Red Hat OpenShift}}
hub/image-runs-as-root:
  command: *build
  project: {olmship.yaml#/images/operator: *image, olmship.yaml#/images/operator/user: null}
  near_miss: *sound
hub/image-lacks-license:
  command: *build
  project: {olmship.yaml#/images/operator: *image, olmship.yaml#/images/operator/files/0/to: /licenses}
  near_miss: {command: *build, project: {olmship.yaml#/images/operator: *image, olmship.yaml#/images/operator/files/0/to: /licenses/own/}}
hub/image-lacks-unique-tag:
  command: *build
  project: {olmship.yaml#/images/operator: *image, olmship.yaml#/images/operator/tag: latest, olmship.yaml#/check/waive: [{rule: install/floating-own-image, reason: the policy is to find it}]}
  near_miss: *sound
hub/image-not-checked:
  command: *build
  project: {olmship.yaml#/images/operator/name: example.com/operator}
  near_miss: *sound
install/wrong-type:
  new: {pod#/containers/0/env/0/value: 8080}
  near_miss: {new: {pod#/containers/0/env/0/value: "8080"}}
install/unknown-field:
  new: {pod#/containers/0/imagePullPolcy: Always}
  near_miss: {new: {pod#/containers/0/imagePullPolicy: Always}}
install/invalid-schema:
  new: {schema#/properties/size/default: many}
  near_miss: {new: {schema#/properties/size/default: 3}}
install/invalid-deployment:
  new: {pod#/containers/0/volumeMounts: [{name: absent, mountPath: /data}]}
  near_miss: {new: {pod#/containers/0/volumeMounts: [{name: data, mountPath: /data}], pod#/volumes: [{name: data, emptyDir: {}}]}}
install/selector-misses-pods:
  new: {csv#/spec/install/spec/deployments/0/spec/template/metadata/labels/app: other}
  near_miss: {new: {csv#/spec/install/spec/deployments/0/spec/template/metadata/labels/tier: other}}
install/undeclared-account:
  new: {pod#/serviceAccountName: nobody}
  near_miss: {new: {pod#/serviceAccountName: default}}
install/cannot-watch-owned-crd:
  new: {csv#/spec/install/spec/permissions/0/rules/0/verbs: [get, list]}
  near_miss: {new: {csv#/spec/install/spec/permissions/0/rules/0/verbs: [list, watch]}}
install/webhook-without-deployment:
  new:
    csv#/spec/webhookdefinitions:
      - &validator {type: ValidatingAdmissionWebhook, generateName: check.example.com, deploymentName: other, sideEffects: None, admissionReviewVersions: [v1]}
  near_miss: {new: {csv#/spec/webhookdefinitions: [*validator], csv#/spec/webhookdefinitions/0/deploymentName: NAME}}
install/invalid-webhook:
  new:
    csv#/spec/webhookdefinitions:
      - &catch-all
        type: ValidatingAdmissionWebhook
        generateName: check.example.com
        deploymentName: NAME
        sideEffects: None
        admissionReviewVersions: [v1]
        rules: [{apiGroups: ["*"], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  near_miss: {new: {csv#/spec/webhookdefinitions: [*catch-all], csv#/spec/webhookdefinitions/0/rules/0/apiGroups: [""]}}
install/invalid-image:
  new: {pod#/containers/0/image: "example.com/Widget:1"}
  near_miss: {new: {pod#/containers/0/image: "example.com/widget:V1"}}
install/container-image-not-run:
  new: {csv#/metadata/annotations/containerImage: "example.com/old:1"}
  near_miss: {new: {csv#/metadata/annotations/containerImage: "example.com/old:1", pod#/initContainers: [{name: setup, image: "example.com/old:1"}]}}
install/image-without-registry:
  new: {pod#/initContainers: [{name: setup, image: "example/setup:1"}]}
  near_miss: {new: {pod#/initContainers: [{name: setup, image: "docker.io/example/setup:1"}], pod#/containers/0/args: ["--image-registry=mirror:5000"]}}
install/moving-tag:
  new: {pod#/containers/0/env/-: {name: RELATED_IMAGE_AGENT, value: "example.com/agent:nightly"}}
  near_miss: {new: {pod#/containers/0/env/-: {name: RELATED_IMAGE_AGENT, value: "example.com/agent:nightly-20260101"}}}
install/missing-api:
  new: {manifests/monitor.yaml: &monitor {apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: monitor}}}
  near_miss:
    new:
      manifests/monitor.yaml: *monitor
      metadata/dependencies.yaml: {dependencies: [{type: olm.gvk, value: {group: monitoring.coreos.com, version: v1, kind: ServiceMonitor}}]}
install/ignored-document:
  new: {manifests/maps.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}\n"}
  near_miss: {new: {manifests/maps.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n# nothing\n"}}
install/repeated-key:
  new: {manifests/map.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, name: b}\n"}
  near_miss: {new: {manifests/map.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: {name: b}}\n"}}
install/unreadable-metadata:
  new: {metadata/properties.yaml: "properties: [\n"}
  near_miss: {new: {metadata/properties.yaml: "properties: []\n"}}
install/left-out-object:
  project:
    job.yaml: &job {apiVersion: batch/v1, kind: Job, metadata: {name: migrate}}
    olmship.yaml#/manifests: [{path: job.yaml}]
  near_miss: {project: {job.yaml: *job, olmship.yaml#/manifests: [{path: job.yaml}], olmship.yaml#/exclude: [Job/migrate]}}
install/invalid-skip-range:
  new: {csv#/metadata/annotations/olm.skipRange: ^1.0.0}
  near_miss: {new: {csv#/metadata/annotations/olm.skipRange: ">=1.0.0 <1.1.0 || 0.9.0"}}
install/invalid-release:
  new: {csv#/spec/release: "2"}
  near_miss: {new: {csv#/spec/release: "2", csv#/metadata/name: widget-v1.1.0-2}}
install/invalid-install-mode:
  new: {csv#/spec/installModes/1/type: ManyNamespaces}
  # This entry is `supported: false`.
  near_miss: {new: {csv#/spec/installModes/2/type: ManyNamespaces}}
install/refused-by-olm-v1:
  new: {csv#/spec/installModes/3/supported: false}
  near_miss: {new: {csv#/spec/installModes: [{type: AllNamespaces, supported: true}]}}
install/needs-newer-olm-v1:
  new: {csv#/spec/webhookdefinitions: &v1-webhook [{type: ValidatingAdmissionWebhook, generateName: v.example.com, deploymentName: NAME, admissionReviewVersions: [v1], sideEffects: None}]}
  near_miss: {new: {csv#/spec/webhookdefinitions: *v1-webhook, annotations#/com.redhat.openshift.versions: v4.21}}
upgrade/unsafe-crd-change:
  flags: --olm v1
  all: {schema#/properties/size/default: 3, schema#/properties/owner/pattern: "^[A-Za-z ]+$"}
  new: {schema#/properties/size/default: 4, schema#/properties/owner/pattern: "^.+$", schema#/properties/zones: null}
  near_miss: {old: {schema#/properties/size/maximum: 9}, new: {schema#/properties/colour: {type: string, default: blue}}}
upgrade/refused-by-early-olm-v1:
  flags: --olm v1
  new: {schema#/properties/size/description: How many.}
  near_miss: {new: {schema#/properties/size/description: How many., annotations#/com.redhat.openshift.versions: v4.19}}
upgrade/target-refused-by-olm-v1:
  flags: --olm v1
  new: {csv#/spec/installModes/3/supported: false}
  near_miss: {all: {csv#/spec/installModes/3/supported: false}}
upgrade/crd-deleted-by-olm-v1:
  flags: --olm v1
  old: {manifests/gears.yaml: =manifests/widgets.yaml, manifests/gears.yaml#/metadata/name: gears.NAME.example.com}
  near_miss: {new: {manifests/gears.yaml: =manifests/widgets.yaml, manifests/gears.yaml#/metadata/name: gears.NAME.example.com}}
install/leftover-placeholder:
  new: {pod#/containers/0/env/0/value: TAG_OVERRIDE}
  near_miss: {new: {pod#/containers/0/env/0/name: TAG_OVERRIDE, pod#/containers/0/args: [--tag=$(TAG_OVERRIDE)]}}
install/invalid-example:
  new: {schema#/x-kubernetes-validations: [{rule: self.size < 3}]}
  near_miss: {new: {schema#/x-kubernetes-validations: [{rule: self.size <= 5}]}}
install/example-field-dropped:
  new: {schema#/properties/owner: null}
  near_miss: {new: {schema#/properties/owner: null, schema#/x-kubernetes-preserve-unknown-fields: true}}
install/cel-rule-not-checked:
  new: {schema#/x-kubernetes-validations: [{rule: "self.zones.all(position, zone, zone != '')"}]}
  near_miss: {new: {schema#/x-kubernetes-validations: [{rule: self.owner.startsWith('Team')}]}}
install/invalid-object:
  new: {manifests/budget.yaml: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: NAME}, spec: {minAvailable: 1, maxUnavailable: 1}}}
  near_miss: {new: {manifests/budget.yaml: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: NAME}, spec: {maxUnavailable: 1}}}}
install/exported-metadata:
  new:
    manifests/map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: NAME, resourceVersion: "48211"}}
    manifests/role.yaml: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: NAME, ownerReferences: [&gone {apiVersion: apps/v1, kind: Deployment, name: gone, uid: "1"}]}}
    manifests/secret.yaml: {apiVersion: v1, kind: Secret, metadata: {name: NAME, ownerReferences: [{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, name: NAME.v1.0.0, uid: "1"}]}}
    csv#/metadata/annotations/olm.operatorNamespace: operators
  near_miss:
    new:
      manifests/map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: NAME, resourceVersion: "", uid: "1", ownerReferences: [*gone]}}
      csv#/metadata/annotations/olm.targetNamespaces: operators
install/duplicate-object:
  new: {manifests/a.yaml: &plain-map {apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}}, manifests/b.yaml: *plain-map}
  near_miss: {new: {manifests/a.yaml: *plain-map, manifests/b.yaml: *plain-map, manifests/b.yaml#/kind: Secret}}
install/name-reserved-by-olm:
  new:
    csv#/spec/webhookdefinitions: &served [{type: ValidatingAdmissionWebhook, generateName: check.example.com, deploymentName: NAME, sideEffects: None, admissionReviewVersions: [v1]}]
    manifests/service.yaml: &unnamed-port {apiVersion: v1, kind: Service, metadata: {name: NAME-service}, spec: {ports: [{port: 8443}]}}
    manifests/secret.yaml: {apiVersion: v1, kind: Secret, metadata: {name: NAME-service-cert}}
  near_miss: {new: {csv#/spec/webhookdefinitions: *served, manifests/service.yaml: *unnamed-port, manifests/service.yaml#/spec/ports/0/name: metrics}}
upgrade/reserved-name-still-used:
  old: {manifests/service.yaml: *unnamed-port}
  new: {csv#/spec/webhookdefinitions: *served}
  near_miss: {old: {manifests/service.yaml: *unnamed-port, manifests/service.yaml#/spec/ports/0/port: 443}, new: {csv#/spec/webhookdefinitions: *served}}
install/crd-name-conflict:
  new:
    manifests/gadgets.yaml: =manifests/widgets.yaml
    manifests/gadgets.yaml#/metadata/name: gadgets.NAME.example.com
    manifests/gadgets.yaml#/spec/names: {kind: Gadget, plural: gadgets, shortNames: [widget]}
  near_miss:
    new:
      manifests/gadgets.yaml: =manifests/widgets.yaml
      manifests/gadgets.yaml#/metadata/name: gadgets.other.example.com
      manifests/gadgets.yaml#/spec/group: other.example.com
      manifests/gadgets.yaml#/spec/names: {kind: Gadget, plural: gadgets, shortNames: [widget]}
upgrade/api-name-taken:
  new: {crd#/metadata/name: sets.NAME.example.com, crd#/spec/names/plural: sets, csv#/spec/customresourcedefinitions/owned/0/name: sets.NAME.example.com}
  near_miss: {new: {crd#/spec/names/singular: gadget, crd#/spec/names/shortNames: [widget]}}
install/crd-misnamed-in-csv:
  new: {csv#/spec/customresourcedefinitions/owned/0/name: widget.NAME.example.com}
  near_miss: {new: {csv#/spec/customresourcedefinitions/required: [{name: widgets.other.example.com, version: v1, kind: Widget}]}}
install/invalid-api-service:
  new: {csv#/spec/apiservicedefinitions/owned: [{group: NAME.example.com, version: v1, kind: Report, name: reports, deploymentName: NAME}]}
  near_miss: {new: {csv#/spec/apiservicedefinitions/owned: [{group: NAME.example.com, version: v2, kind: Report, name: reports, deploymentName: NAME}]}}
install/kind-not-installed:
  hub: certified
  new: {manifests/monitor.yaml: {apiVersion: monitoring.coreos.com/v1, kind: PodMonitor, metadata: {name: NAME}}}
  near_miss: {new: {manifests/monitor.yaml: {apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: NAME}}}}
install/marked-deprecated:
  new: {metadata/properties.yaml: {properties: [{type: olm.deprecated, value: {}}]}}
  near_miss: {new: {metadata/properties.yaml: {properties: [{type: example.com/deprecated, value: {}}]}}}
install/service-needs-network:
  new: {manifests/service.yaml: *unnamed-port, manifests/service.yaml#/spec/clusterIP: 172.30.14.7}
  near_miss: {new: {manifests/service.yaml: *unnamed-port, manifests/service.yaml#/spec/clusterIP: None, manifests/service.yaml#/spec/ipFamilyPolicy: PreferDualStack}}
upgrade/address-still-allocated:
  all: {manifests/service.yaml: &fixed-port {apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}}
  near_miss: {all: {manifests/service.yaml: *fixed-port}, new: {manifests/service.yaml#/spec/ports/0/nodePort: null}}
upgrade/exported-identity:
  new: {crd#/metadata/uid: 6f1f3f0e-5b0a-4d55-9c0b-0d5f3c1c7a11}
  near_miss: {new: {manifests/a.yaml: *plain-map, manifests/a.yaml#/metadata/uid: 6f1f3f0e-5b0a-4d55-9c0b-0d5f3c1c7a11}}
install/pod-refused:
  new: {pod#/priority: 100, pod#/containers/0/env/-: {name: LIMIT, valueFrom: {resourceFieldRef: {containerName: proxy, resource: limits.cpu}}}}
  near_miss: {new: {pod#/priority: 0, pod#/containers/0/env/-: {name: LIMIT, valueFrom: {resourceFieldRef: {containerName: manager, resource: limits.cpu}}}}}
install/request-too-large:
  new: {pod#/containers/0/resources/requests/cpu: 500}
  near_miss: {new: {pod#/containers/0/resources/requests/cpu: 500m, pod#/containers/0/resources/limits/cpu: 500}}
install/needs-special-node:
  new: {pod#/nodeSelector: {disk: ssd}, pod#/schedulerName: batch, pod#/containers/0/resources/limits: {example.com/card: 1}}
  near_miss:
    new:
      pod#/nodeSelector: {kubernetes.io/os: linux}
      pod#/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms:
        - matchExpressions: [{key: disk, operator: Exists}]
        - matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [amd64]}, {key: spot, operator: DoesNotExist}]
install/rollout-held:
  new: {deployment#/spec/paused: true, deployment#/spec/minReadySeconds: 300, pod#/readinessGates: [{conditionType: example.com/ready}]}
  near_miss: {new: {deployment#/spec/paused: false, deployment#/spec/minReadySeconds: 30, pod#/readinessGates: [{conditionType: PodScheduled}]}}
install/rollout-needs-spare-node:
  new: {pod#/affinity: &apart {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: NAME}}}]}}}
  near_miss: {new: {pod#/affinity: *apart, deployment#/spec/replicas: 4}}
upgrade/old-pods-in-the-way:
  all: {pod#/containers/0/ports: [{containerPort: 80, hostPort: 8080}], deployment#/spec/strategy: {type: Recreate}}
  new: {deployment#/name: NAME-manager}
  near_miss: {old: {pod#/affinity: *apart}, new: {deployment#/spec/strategy: {rollingUpdate: {maxUnavailable: 1}}}}
install/invalid-permission:
  new: {csv#/spec/install/spec/permissions/0/rules/-: &metrics-url {nonResourceURLs: [/metrics], verbs: [get]}}
  near_miss: {new: {csv#/spec/install/spec/clusterPermissions: [{serviceAccountName: NAME, rules: [*metrics-url]}]}}
install/repeated-entry:
  new: {pod#/containers/0/ports: [{containerPort: 53}, {containerPort: 53, protocol: TCP}]}
  near_miss: {new: {pod#/containers/0/ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}}
install/invalid-cel-rule:
  new: {schema#/x-kubernetes-validations: [{rule: self.sizes <= 10}], schema#/properties/zones/items/x-kubernetes-validations: [{rule: self == oldSelf}]}
  near_miss: {new: {schema#/x-kubernetes-validations: [{rule: self.size <= 10}], schema#/properties/zones/x-kubernetes-validations: [{rule: self == oldSelf}]}}
install/cel-rule-too-costly:
  new: {schema#/properties/zones/x-kubernetes-validations: &distinct [{rule: "self.all(a, self.exists_one(b, a == b))"}]}
  near_miss:
    new: {schema#/properties/zones: {type: array, maxItems: 8, items: {type: string, maxLength: 20}, x-kubernetes-validations: *distinct}}
install/owned-version-not-served:
  new:
    crd#/spec/versions/-: &retired {name: v1beta1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
    csv#/spec/customresourcedefinitions/owned/-: &retired-entry {name: widgets.NAME.example.com, version: v1beta1, kind: Widget}
  near_miss:
    new:
      crd#/spec/versions/-: *retired
      csv#/spec/customresourcedefinitions/owned: [*retired-entry, {name: widgets.NAME.example.com, version: v1, kind: Widget}]
install/stale-conversion-service:
  new:
    crd#/spec/versions/-: *unstored
    crd#/spec/conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: webhook, namespace: system}}}}
  near_miss: {new: {crd#/spec/versions/-: *unstored, csv#/spec/webhookdefinitions: [*converter]}}
install/invalid-ca-bundle:
  new: &scaffolded-ca
    crd#/spec/conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://example.com", caBundle: Cg==}}}
  near_miss: {all: *scaffolded-ca, old: &no-ca {crd#/spec/conversion/webhook/clientConfig/caBundle: ""}, new: *no-ca}
install/served-versions-disagree:
  new:
    crd#/spec/versions/-: &stricter
      {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, required: [material]}}}}}
  near_miss: {new: {crd#/spec/versions/-: *stricter, csv#/spec/webhookdefinitions: [*converter]}}
install/pod-needs-absent-object:
  new: &certificate
    pod#/containers/0/volumeMounts: [{name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs}]
    pod#/volumes: [{name: cert, secret: {secretName: webhook-server-cert}}]
  near_miss: {all: *certificate, new: {csv#/spec/webhookdefinitions: [*converter]}, old: {pod#/containers/0/volumeMounts: null}}
install/pod-needs-absent-key:
  new: &asks-for-mode
    manifests/settings.yaml: &settings {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: fast}}
    pod#/containers/0/env/-: {name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: run-mode}}}
  near_miss: {all: *asks-for-mode, old: {manifests/settings.yaml#/data/run-mode: fast}, new: {pod#/containers/0/env/1/valueFrom/configMapKeyRef/optional: true}}
install/non-root-as-root:
  new: {pod#/securityContext: {runAsNonRoot: true}, pod#/containers/0/securityContext: {runAsUser: 0}}
  near_miss: {new: {pod#/securityContext: {runAsNonRoot: true}, pod#/containers/0/securityContext: {runAsUser: 0, runAsNonRoot: false}}}
install/refused-by-restricted-scc:
  hub: openshift
  new: {pod#/securityContext: {runAsUser: 1234}}
  near_miss:
    new:
      pod#/securityContext: {runAsUser: 1234}
      csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [nonroot-v2], verbs: [use]}
install/cannot-update-status:
  new: {crd#/spec/versions/0/subresources: {status: {}}}
  near_miss:
    new:
      crd#/spec/versions/0/subresources: {status: {}}
      csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [NAME.example.com], resources: ["*/status"], verbs: [patch]}
install/cannot-set-owner:
  hub: openshift
  new: &makes-operands {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [apps], resources: [deployments], verbs: [create]}}
  near_miss: {hub: operatorhub, new: *makes-operands}
install/leader-without-leases:
  new: {pod#/containers/0/args: [--leader-elect]}
  near_miss: {new: {pod#/containers/0/args: [--leader-elect=false]}}
install/leader-without-events:
  new: &elects
    pod#/containers/0/args: [--leader-elect]
    csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  near_miss:
    all: {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [""], resources: [events], verbs: [create]}}
    new: *elects
install/low-memory-limit:
  new: {pod#/containers/0/resources/limits: {memory: 30Mi}}
  near_miss: {new: {pod#/containers/-: {name: proxy, image: "example.com/proxy:1", resources: {limits: {memory: 30Mi}}}}}
install/needs-control-plane-node:
  new:
    pod#/affinity: &on-control-plane
      nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}]}}
  near_miss:
    new:
      pod#/affinity: *on-control-plane
      pod#/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/-: {matchExpressions: [{key: node-role.kubernetes.io/worker, operator: Exists}]}
install/architecture-not-scheduled:
  new: {pod#/nodeSelector: {kubernetes.io/arch: amd64}, csv#/metadata/labels/operatorframework.io~1arch.arm64: supported}
  near_miss: {new: {pod#/nodeSelector: {kubernetes.io/arch: amd64}}}
install/monitor-reads-file:
  hub: openshift
  new: &reads-token
    manifests/monitor.yaml: {apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: NAME}, spec: {endpoints: [{port: https, bearerTokenFile: /token}]}}
  near_miss: {new: *reads-token, all: {csv#/metadata/annotations/operatorframework.io~1cluster-monitoring: "true"}}
install/cannot-authorize-metrics:
  new:
    pod#/containers/0/args: [--metrics-secure]
    csv#/spec/install/spec/permissions/0/rules/-: &reviews
      {apiGroups: [authentication.k8s.io, authorization.k8s.io], resources: [tokenreviews, subjectaccessreviews], verbs: [create]}
  near_miss: {new: {pod#/containers/0/args: [--metrics-secure], csv#/spec/install/spec/clusterPermissions: [{serviceAccountName: NAME, rules: [*reviews]}]}}
install/permission-in-wrong-scope:
  new: {csv#/spec/install/spec/permissions/0/rules/-: &nodes {apiGroups: [""], resources: [nodes], verbs: [list]}}
  near_miss: {new: {csv#/spec/install/spec/permissions/0/rules/-: *nodes, csv#/spec/installModes: [{type: AllNamespaces, supported: true}]}}
install/permission-for-no-resource:
  new: {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [extensions], resources: [deployments], verbs: [list]}}
  near_miss: {new: {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [extensions, apps], resources: [deployments], verbs: [list]}}}
install/permission-with-unknown-verb:
  new: {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [""], resources: [pods], verbs: [get, List]}}
  near_miss: {new: {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [""], resources: [pods], verbs: [list, List]}}}
install/memory-too-small:
  new: {pod#/containers/0/resources: {requests: {cpu: 1m, memory: 64m}, limits: {memory: 128m}}}
  near_miss: {new: {pod#/containers/0/resources/limits: {memory: 128M}}}
install/no-replicas:
  new: {csv#/spec/install/spec/deployments/0/spec/replicas: 0}
  near_miss: {new: {csv#/spec/install/spec/deployments/0/spec/replicas: null}}
install/no-account-token:
  new: {manifests/account.yaml: &tokenless {apiVersion: v1, kind: ServiceAccount, metadata: {name: NAME}, automountServiceAccountToken: false}}
  near_miss: {new: {manifests/account.yaml: *tokenless, pod#/automountServiceAccountToken: true}}
install/undefined-variable:
  new: {pod#/containers/0/args: [--version=$(VERSON)]}
  near_miss: {new: {pod#/containers/0/args: [--version=$(VERSION), $(hostname), $$(KEPT), $(KUBERNETES_SERVICE_HOST)]}}
install/blocks-drains:
  new: &guarded
    manifests/budget.yaml: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: NAME}, spec: {minAvailable: 50%, selector: {matchLabels: {app: NAME}}}}
  near_miss: {all: *guarded, old: &two-replicas {csv#/spec/install/spec/deployments/0/spec/replicas: 2}, new: *two-replicas}
install/default-priority-class:
  new: {manifests/class.yaml: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NAME}, value: 9, globalDefault: true}}
  near_miss: {new: {manifests/class.yaml: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NAME}, value: 9, globalDefault: false}}}
install/unusual-node-port:
  new: &on-nodes
    manifests/service.yaml: {apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {type: NodePort, ports: [{port: 443, nodePort: 443}]}}
  near_miss: {all: *on-nodes, old: &usual-port {manifests/service.yaml#/spec/ports/0/nodePort: 30443}, new: *usual-port}
install/webhook-blocks-own-pods:
  new: {csv#/spec/webhookdefinitions: [*catch-all], csv#/spec/webhookdefinitions/0/rules: &new-pods [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}
  near_miss:
    new: {csv#/spec/webhookdefinitions: [*catch-all], csv#/spec/webhookdefinitions/0/rules: *new-pods, csv#/spec/webhookdefinitions/0/objectSelector: {matchLabels: {inject: "true"}}}
install/requires-own-package:
  new: {metadata/dependencies.yaml: {dependencies: [{type: olm.package, value: {packageName: NAME, version: <1.1.0}}]}}
  near_miss: {new: {metadata/dependencies.yaml: {dependencies: [{type: olm.package, value: {packageName: other, version: <1.1.0}}]}}}
install/status-dropped:
  new: {crd#/spec/versions/0/subresources: {status: {}}}
  near_miss: {new: {crd#/spec/versions/0/subresources: {status: {}}, crd#/spec/versions/0/schema/openAPIV3Schema/properties/status: {type: object}}}
install/selects-other-pods:
  new:
    csv#/spec/webhookdefinitions: [*converter]
    csv#/spec/install/spec/deployments/-: &worker
      name: NAME-worker
      spec: {selector: {matchLabels: {role: worker}}, template: {metadata: {labels: {app: NAME, role: worker}}, spec: {containers: [{name: worker, image: IMAGE}]}}}
  near_miss: {new: {csv#/spec/install/spec/deployments/-: *worker}}
install/selects-nothing:
  new: {manifests/service.yaml: &metrics {apiVersion: v1, kind: Service, metadata: {name: NAME-metrics}, spec: {selector: {app: other}, ports: [{port: 80, targetPort: http}]}}}
  near_miss: {new: {manifests/service.yaml: *metrics, manifests/service.yaml#/spec/selector/app: NAME}}
install/port-not-found:
  new: {manifests/service.yaml: *metrics, manifests/service.yaml#/spec/selector/app: NAME, pod#/containers/0/ports: [{name: https, containerPort: 8443}]}
  near_miss: {new: {manifests/service.yaml: *metrics, manifests/service.yaml#/spec/selector/app: NAME, pod#/containers/0/ports: [{name: http, containerPort: 8080}]}}
install/webhook-matches-nothing:
  new: {csv#/spec/webhookdefinitions: [*catch-all], csv#/spec/webhookdefinitions/0/rules/0/apiGroups: [NAME.example.com], csv#/spec/webhookdefinitions/0/rules/0/resources: [widget]}
  near_miss:
    new: {csv#/spec/webhookdefinitions: [*catch-all], csv#/spec/webhookdefinitions/0/rules/0/apiGroups: [NAME.example.com], csv#/spec/webhookdefinitions/0/rules/0/resources: [widgets/status]}
install/fixed-namespace:
  new:
    manifests/binding.yaml: &viewer
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata: {name: NAME-view}
      roleRef: {kind: ClusterRole, name: view}
      subjects: [{kind: ServiceAccount, name: NAME, namespace: NAME-system}]
  near_miss: {new: {manifests/binding.yaml: *viewer, manifests/binding.yaml#/subjects/0/name: prometheus}}
install/watches-wrong-namespace:
  new: {pod#/containers/0/env/-: &watches-own {name: WATCH_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}}
  near_miss: {new: {pod#/containers/0/env/-: *watches-own, csv#/spec/installModes: [{type: OwnNamespace, supported: true}]}}
install/generic-selector:
  new: {manifests/service.yaml: *metrics, manifests/service.yaml#/spec/selector: {control-plane: controller-manager}}
  near_miss: {new: {manifests/service.yaml: *metrics, manifests/service.yaml#/spec/selector/control-plane: controller-manager}}
install/generic-name:
  new: {manifests/role.yaml: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: metrics-reader}}}
  near_miss: {new: {manifests/role.yaml: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME-metrics-reader}}}}
install/image-not-pulled:
  new: {pod#/containers/-: {name: proxy, image: "gcr.io/kubebuilder/kube-rbac-proxy:v0.13.1"}}
  near_miss: {new: {pod#/containers/-: {name: proxy, image: "quay.io/brancz/kube-rbac-proxy:v0.13.1"}}}
install/descriptor-without-field:
  new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: spec.size}, {path: "zones[0].name"}]}
  near_miss: {new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: size}, {path: "zones[0]"}]}}
install/descriptor-without-index:
  all: &shelves {schema#/properties/shelves: {type: array, items: {type: object, properties: {label: {type: string}}}}}
  new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: shelves.label}]}
  near_miss: {all: *shelves, new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: shelves}, {path: "shelves[0].label"}]}}
install/form-value-refused:
  all: &shapes {schema#/properties/shape: {type: string, enum: [round, square]}}
  new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: shape, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:select:oval"]}]}
  near_miss: {all: *shapes, new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: shape, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:select:round"]}]}}
install/form-field-never-shown:
  all: *shapes
  new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: size, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:fieldDependency:spec.shape:round"]}]}
  near_miss: {all: *shapes, new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: size, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:fieldDependency:shape:round"]}]}}
install/invalid-descriptor-value:
  new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: owner, value: Team Blue}]}
  near_miss: {new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: owner, value: [Team Blue]}, {path: size, value: NQ==}]}}
install/broken-icon:
  new: {csv#/spec/icon: [{mediatype: image/png, base64data: iVBORw0KGgoAAAANSUhEUgAAAAQAAAAECAAAAACMmsGiAAAAHElEQVR4nGNg4BKR}]}
  near_miss:
    new: &png
      csv#/spec/icon: [{mediatype: image/png, base64data: iVBORw0KGgoAAAANSUhEUgAAAAQAAAAECAAAAACMmsGiAAAAHElEQVR4nGNg4BKRY9AwsnFjCIhKyWOoaOqZBgAejASx+mRaTQAAAABJRU5ErkJggg==}]
install/mistyped-icon:
  new: {csv#/spec/icon/0/mediatype: image/png}
  near_miss: {new: *png}
install/stripped-markdown:
  new: {csv#/spec/description: "Looks after widgets.\n\nInstall it in <namespace>."}
  near_miss: {new: {csv#/spec/description: "Looks after widgets.\n\nInstall it in `<namespace>`."}}
install/role-not-found:
  new: {manifests/binding.yaml: *viewer, manifests/binding.yaml#/roleRef/name: NAME-manager}
  near_miss: {new: {manifests/binding.yaml: *viewer}}
install/native-api-never-met:
  hub: operatorhub
  new: &needs-routes {csv#/spec/nativeAPIs: [{group: route.openshift.io, version: v1, kind: Route}]}
  near_miss: {hub: openshift, new: *needs-routes}
install/requires-built-in-api:
  new: {csv#/spec/customresourcedefinitions/required: [{name: routes.route.openshift.io, version: v1, kind: Route}]}
  near_miss: {new: {csv#/spec/customresourcedefinitions/required: [{name: clusterloggings.logging.openshift.io, version: v1, kind: ClusterLogging}]}}
install/broken-console-annotation:
  new: {csv#/metadata/annotations/operators.operatorframework.io~1internal-objects: '["widget.NAME.example.com"]'}
  near_miss: {new: {csv#/metadata/annotations/operators.operatorframework.io~1internal-objects: '["widgets.NAME.example.com"]'}}
install/annotation-crashes-console:
  new: {csv#/metadata/annotations/operators.openshift.io~1valid-subscription: "false"}
  near_miss: {new: {csv#/metadata/annotations/operators.openshift.io~1valid-subscription: No subscription is needed}}
install/dependency-shares-no-mode:
  new: &needs-gadget {metadata/dependencies.yaml: {dependencies: [{type: olm.package, value: {packageName: gadget, version: ">=1.0.0"}}]}}
  package:
    ../gadget/1.0.0/metadata/annotations.yaml: {annotations: {operators.operatorframework.io.bundle.package.v1: gadget}}
    ../gadget/1.0.0/manifests/gadget.clusterserviceversion.yaml: &multi-namespace-gadget
      {apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: gadget.v1.0.0}, spec: {installModes: [{type: MultiNamespace, supported: true}]}}
  near_miss:
    new: *needs-gadget
    all: {csv#/spec/installModes/2/supported: true}
    package: {../gadget/1.0.0/manifests/gadget.clusterserviceversion.yaml: *multi-namespace-gadget}
install/invalid-property:
  new: {metadata/properties.yaml: {properties: [{type: olm.package}]}}
  near_miss: {new: {metadata/properties.yaml: {properties: [{type: olm.package, value: {packageName: NAME, version: 1.1.0}}]}}}
install/crd-owned-by-another-package:
  package:
    ../gadget/1.0.0/manifests/gadget.clusterserviceversion.yaml: {spec: {customresourcedefinitions: {owned: &widgets [{name: widgets.NAME.example.com}]}}}
  near_miss: {package: {../gadget/1.0.0/manifests/gadget.clusterserviceversion.yaml: {spec: {customresourcedefinitions: {required: *widgets}}}}}

upgrade/selector-changed:
  old: &tiered {csv#/spec/install/spec/deployments/0/spec/selector/matchLabels/tier: a, csv#/spec/install/spec/deployments/0/spec/template/metadata/labels/tier: a}
  near_miss:
    old: *tiered
    new: {csv#/spec/install/spec/deployments/0/name: NAME-v2}
upgrade/immutable-field-changed:
  new: {crd#/spec/scope: Cluster}
  near_miss: {new: {crd#/spec/names/singular: gadget}}
upgrade/stored-version-dropped:
  old: {crd#/spec/versions/0/name: v1alpha1}
  near_miss:
    old: {crd#/spec/versions/0/name: v1alpha1}
    new: {crd#/spec/versions/-: {name: v1alpha1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}}
upgrade/served-version-dropped:
  old: {crd#/spec/versions/-: {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}}
  near_miss: {old: {crd#/spec/versions/-: *unstored, crd#/spec/versions/1/served: false}}
upgrade/conversion-gap:
  all: &two-schemas
    csv#/spec/webhookdefinitions: [*converter]
    crd#/spec/versions/-: {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}}
  new: {crd#/spec/versions/0/storage: false, crd#/spec/versions/1/storage: true}
  near_miss:
    all: *two-schemas
    new:
      crd#/spec/versions/0/storage: false
      crd#/spec/versions/1/storage: true
      crd#/spec/conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: NAME-service, namespace: widgets}}}}
upgrade/crd-dropped:
  new: {crd: null}
  near_miss:
    new:
      crd: null
      csv#/spec/customresourcedefinitions: {required: [{name: widgets.NAME.example.com, version: v1, kind: Widget, description: A widget.}]}
upgrade/schema-tightened:
  new: {schema#/properties/size/minimum: 1}
  near_miss:
    old: {schema#/properties/size/minimum: 2}
    new: {schema#/properties/size/minimum: 1}
upgrade/field-removed:
  old: {schema#/properties/colour: {type: string}}
  near_miss:
    old: {schema#/properties/colour: {type: string}}
    new: {schema#/x-kubernetes-preserve-unknown-fields: true}
upgrade/cel-rule-added:
  new: {schema#/x-kubernetes-validations: [{rule: self.size < 30}]}
  near_miss:
    old: {schema#/x-kubernetes-validations: [{rule: self.size < 30}]}
    new: {schema#/x-kubernetes-validations: [{rule: self.size < 30, message: too many}]}
upgrade/install-mode-removed:
  new: {csv#/spec/installModes/0/supported: false}
  near_miss: {new: {csv#/spec/installModes/2/supported: true}}
upgrade/dependency-added:
  new: &needs-other {metadata/dependencies.yaml: {dependencies: [{type: olm.package, value: {packageName: other, version: ">=1.0.0"}}]}}
  near_miss: {all: *needs-other}
upgrade/min-kube-version-raised:
  new: {csv#/spec/minKubeVersion: 1.30.0}
  near_miss: {new: {csv#/spec/minKubeVersion: 1.28.9}}
upgrade/images-unchanged:
  all: {csv#/spec/relatedImages: null}
  near_miss:
    all: {csv#/spec/relatedImages: null}
    old: {pod#/containers/0/image: "example.com/widget:0"}
upgrade/default-removed:
  old: {schema#/properties/size/default: 3}
  near_miss: {old: {schema#/properties/size/default: 3}, new: {schema#/properties/size/default: 4}}
upgrade/settings-dropped:
  old: {manifests/settings.yaml: *settings}
  near_miss:
    all: {manifests/settings.yaml: *settings}
    old: {manifests/settings.yaml#/metadata/name: settings-9m2hmt6f4k}
    new: {manifests/settings.yaml#/metadata/name: settings-c7b8g5d2th}

graph/stranded-version:
  third: {csv#/spec/replaces: null, csv#/spec/skips: [NAME.v1.1.0]}
  near_miss: {third: {csv#/spec/replaces: null, csv#/spec/skips: [NAME.v1.0.0, NAME.v1.1.0]}}
graph/dangling-bundle:
  hub: openshift
  third: {csv#/spec/replaces: NAME.v1.0.0}
  near_miss: {third: {csv#/spec/replaces: NAME.v1.0.0, csv#/spec/skips: [NAME.v1.1.0]}}
graph/multiple-heads:
  new: {csv#/spec/replaces: null}
  near_miss: {new: {csv#/spec/replaces: null, csv#/spec/skips: [NAME.v1.0.0]}}
graph/channel-refused-by-olm-v1:
  flags: --olm v1
  all: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,Fast"}
  near_miss: {all: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,fast-1.x"}}
graph/cycle:
  old: {csv#/spec/replaces: NAME.v1.1.0}
  near_miss: {third: {csv#/spec/skips: [NAME.v1.0.0]}}
graph/replaces-missing:
  new: {csv#/spec/replaces: NAME.v1.0.5}
  near_miss: {new: {csv#/spec/skips: [NAME.v1.0.5]}}
graph/channel-left:
  old: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,fast"}
  near_miss:
    old: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,fast-1.0"}
    new: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,fast-1.1"}
graph/unknown-default-channel:
  new: {annotations#/operators.operatorframework.io.bundle.channel.default.v1: fast}
  near_miss:
    old: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,fast"}
    new: {annotations#/operators.operatorframework.io.bundle.channel.default.v1: fast}
graph/missing-default-channel:
  all: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,fast", annotations#/operators.operatorframework.io.bundle.channel.default.v1: null}
  near_miss:
    new: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,fast", annotations#/operators.operatorframework.io.bundle.channel.default.v1: null}
graph/newer-openshift-left:
  hub: openshift
  new: {annotations#/com.redhat.openshift.versions: v4.16-v4.18}
  near_miss: {new: {annotations#/com.redhat.openshift.versions: v4.16-v4.18}, third: {}}
graph/range-above-version:
  new: {csv#/metadata/annotations/olm.skipRange: ">=1.0.0 <1.2.0"}
  near_miss: {new: {csv#/metadata/annotations/olm.skipRange: ">=1.0.0 <1.1.0"}}
graph/range-misses-prerelease:
  old: &candidate {csv#/spec/version: 1.0.0-rc.1, csv#/metadata/name: NAME.v1.0.0-rc.1}
  new: {csv#/spec/replaces: null, csv#/metadata/annotations/olm.skipRange: ">=1.0.0 <1.1.0"}
  near_miss:
    old: *candidate
    new: {csv#/spec/replaces: null, csv#/metadata/annotations/olm.skipRange: ">=1.0.0-0 <1.1.0"}
graph/invalid-range:
  hub: openshift
  package:
    ci.yaml: *catalogs
    catalog-templates/basic.yaml: *template
    catalog-templates/basic.yaml#/entries/1/entries/0/skipRange: ~0.9
  near_miss:
    package:
      ci.yaml: *catalogs
      catalog-templates/basic.yaml: *template
      catalog-templates/basic.yaml#/entries/1/entries/0/skipRange: ">=0.9.0 <1.0.0"
graph/unreadable-hub-file:
  package: {ci.yaml#/updateGraph: replace-mode}
  near_miss: {package: {ci.yaml#/updateGraph: semver-mode}}
graph/unread-version-folder:
  package: {1.2.0/bundle/manifests/NAME.clusterserviceversion.yaml: {kind: ClusterServiceVersion}}
  near_miss: {package: {docs/README.md: notes}}
graph/refused-template:
  package:
    ci.yaml: *catalogs
    catalog-templates/basic.yaml: *template
    catalog-templates/basic.yaml#/entries/1/entries/-: {name: NAME.v1.0.0}
  near_miss: {package: *one-in-catalog}
graph/refused-catalog:
  package: {ci.yaml: {fbc: {enabled: true}}, ../../catalogs/v4.19/NAME/catalog.yaml: {schema: olm.package, name: NAME, defaultChannel: stable}}
  near_miss: {package: {ci.yaml: {fbc: {enabled: true}}, ../../catalogs/v4.19/NAME/catalog.yaml: {schema: example.com.notes}}}
graph/catalog-without-icon:
  package: *one-in-catalog
  near_miss:
    package:
      ci.yaml: *catalogs
      catalog-templates/basic.yaml: *template
      catalog-templates/basic.yaml#/entries/0/icon: {base64data: PHN2Zy8+, mediatype: image/svg+xml}
graph/withdrawn-version-offered:
  package: {ci.yaml#/olmshipWithdrawn: [NAME.v1.1.0]}
  near_miss: {package: {ci.yaml#/olmshipWithdrawn: [NAME.v1.2.0]}}
graph/withdrawn-version-stranded:
  project:
    example/hubs/operatorhub/operators/memcached-operator/ci.yaml: &withdrawn {updateGraph: semver-mode, olmshipWithdrawn: [memcached-operator.v1.1.0]}
    olmship.yaml#/patches: [{kind: ClusterServiceVersion, merge: {metadata: {annotations: {olm.skipRange: <1.0.0}}}}]
  near_miss: {project: {example/hubs/operatorhub/operators/memcached-operator/ci.yaml: *withdrawn}}
graph/channel-of-another-version:
  project:
    example/hubs/openshift/operators/memcached-operator/1.1.0/metadata/annotations.yaml:
      annotations: {operators.operatorframework.io.bundle.package.v1: memcached-operator, operators.operatorframework.io.bundle.channels.v1: "stable,v1"}
    olmship.yaml#/channels: [stable, v1]
    olmship.yaml#/version: 2.0.0
  near_miss: {project: {olmship.yaml#/channels: [stable, v1], olmship.yaml#/version: 2.0.0}}
graph/published-under-another-name:
  project: {olmship.yaml#/package: memcached}
  near_miss: {project: {olmship.yaml#/hubs: {openshift: {repo: example/hubs/openshift, package: memcached-operator}}, olmship.yaml#/package: memcached}}
install/floating-own-image:
  project: {olmship.yaml#/images/related/memcached: "localhost:5000/example/agent:latest"}
  near_miss: {project: {olmship.yaml#/images/related/memcached: "localhost:5000/other/agent:latest"}}
install/frozen-container-image:
  project: {olmship.yaml#/patches: [{kind: ClusterServiceVersion, merge: {metadata: {annotations: {containerImage: "localhost:5000/example/memcached-operator:0.9.0"}}}}]}
  near_miss: {project: {olmship.yaml#/patches: [{kind: ClusterServiceVersion, merge: {metadata: {annotations: {containerImage: "localhost:5000/example/memcached-operator:{{ version }}"}}}}]}}
install/wrong-version:
  project: {olmship.yaml#/patches: [{kind: ClusterServiceVersion, merge: {metadata: {name: memcached-operator.v0.0.0}}}]}
  near_miss: {project: {olmship.yaml#/patches: [{kind: ClusterServiceVersion, merge: {metadata: {name: "memcached.{{ version }}"}}}]}}
install/operator-image-not-run:
  project: {olmship.yaml#/placeholders: {"operator:1.2.0": "operator:1.1.0"}}
  near_miss: {project: {olmship.yaml#/placeholders: {"memcached:1.6": "memcached:1.7"}}}
install/build-namespace:
  project:
    map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: map}, data: {url: "https://api.placeholder.svc"}}
    olmship.yaml#/manifests: [{path: map.yaml}]
  near_miss:
    project:
      map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: map, namespace: placeholder}, data: {hint: placeholder}}
      olmship.yaml#/manifests: [{path: map.yaml}]
graph/default-channel-moved:
  project: {olmship.yaml#/channels: [fast, stable]}
  near_miss: {project: {olmship.yaml#/channels: [stable, fast]}}
graph/prerelease-among-releases:
  project: {olmship.yaml#/version: 1.2.0-rc.1}
  near_miss: {project: {olmship.yaml#/version: 1.2.0-rc.1, olmship.yaml#/prereleaseChannels: [candidate]}}
install/image-not-mirrored:
  all: *pinned
  new:
    csv#/metadata/annotations/features.operators.openshift.io~1disconnected: "true"
    pod#/containers/0/env: [{name: RELATED_IMAGE_DB, value: *db}, {name: BACKUP_IMAGE, value: "backup:1"}]
    pod#/containers/0/args: [--proxy=example.com/proxy:1]
    csv#/metadata/annotations/alm-examples: '[{"apiVersion": "NAME.example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"owner": "example.com/ui:1"}}]'
    schema#/properties/image: {type: string, default: example.com/agent}
    manifests/map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: map}, data: {pod.yaml: "name: a\nimage: busybox:1.37\n"}}
  near_miss: {all: *pinned, new: {csv#/metadata/annotations/features.operators.openshift.io~1disconnected: "true", pod#/containers/0/args: ["--selector=kubernetes.io/arch:amd64"]}}
install/image-not-pinned:
  all: *pinned
  new: {csv#/metadata/annotations/features.operators.openshift.io~1disconnected: "true", pod#/containers/0/args: [--helper, IMAGE]}
  near_miss: {all: *pinned, new: {csv#/metadata/annotations/features.operators.openshift.io~1disconnected: "false", pod#/containers/0/args: [--helper, IMAGE]}}
install/mirrored-tag-collides:
  flags: --disconnected
  new: {csv#/spec/relatedImages: [{name: a, image: "example.com/db:1@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}, {name: b, image: "example.com/db:1@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"}]}
  near_miss: {flags: --disconnected, new: {csv#/spec/relatedImages: [{name: a, image: "example.com/db:1@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}, {name: b, image: *db}]}}
config/no-effect:
  project: {olmship.yaml#/exclude: [ServiceMonitor]}
  near_miss: {project: {olmship.yaml#/exclude: [CustomResourceDefinition]}}
config/outdated-pipeline:
  project:
    olmship.yaml#/submit: {webhookEnv: CHAT_WEBHOOK}
    .github/workflows/olmship.yml:
      env: {OLMSHIP_CONFIG: olmship.yaml, OLMSHIP_REGISTRY: "localhost:5000"}
      jobs:
        release:
          env: {OLMSHIP_TOKEN: a, OLMSHIP_REGISTRY_USERNAME: b, OLMSHIP_REGISTRY_PASSWORD: c}
          steps: [{run: olmship release --bump tag}]
  near_miss:
    project:
      olmship.yaml#/submit: {webhookEnv: CHAT_WEBHOOK}
      .github/workflows/olmship.yml:
        env: {OLMSHIP_CONFIG: olmship.yaml, OLMSHIP_REGISTRY: "localhost:5000"}
        jobs:
          release:
            env: {OLMSHIP_TOKEN: a, OLMSHIP_REGISTRY_USERNAME: b, OLMSHIP_REGISTRY_PASSWORD: c}
            steps: [{run: olmship release --bump tag, env: {CHAT_WEBHOOK: "${{ secrets.SLACK }}"}}]
