# For each rule, a change to widget.yaml that makes it fire. tests/all/support/case.rs has the format.
bundle/unreadable-file:
  new: {manifests/broken.yaml: "a: [\n"}
bundle/stray-file:
  new: {manifests/.hidden: "a: 1\n"}
bundle/missing-csv:
  new: {csv: null}
bundle/multiple-csvs:
  new: {manifests/second.yaml: =manifests/NAME.clusterserviceversion.yaml}
bundle/invalid-annotations:
  new: {annotations#/operators.operatorframework.io.bundle.mediatype.v1: null}
bundle/invalid-dependency:
  new: {metadata/dependencies.yaml: {dependencies: [{type: olm.package, value: {packageName: other}}]}}
bundle/unconventional-channel:
  new: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,alpha"}
bundle/unsupported-kind:
  new: {manifests/job.yaml: {apiVersion: batch/v1, kind: Job, metadata: {name: once}}}
bundle/undecodable-field:
  new: {csv#/spec/keywords: widget}
bundle/namespace-on-object:
  new: {manifests/map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: map, namespace: default}}}
bundle/invalid-metadata:
  new: {manifests/map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: map, labels: {a: "b c"}}}}
bundle/account-also-a-manifest:
  new: {manifests/account.yaml: {apiVersion: v1, kind: ServiceAccount, metadata: {name: NAME}}}
bundle/invalid-csv-name:
  new: {csv#/metadata/name: NAME.v1.1.0+build}
bundle/unconventional-csv-name:
  new: {csv#/metadata/name: NAME-new}
bundle/missing-field:
  new: {csv#/spec/displayName: null}
bundle/no-install-mode:
  new: {csv#/spec/installModes: []}
bundle/conversion-needs-all-namespaces:
  new:
    csv#/spec/webhookdefinitions:
      - {type: ConversionWebhook, generateName: convert.example.com, deploymentName: NAME, sideEffects: None, admissionReviewVersions: [v1], conversionCRDs: [widgets.NAME.example.com]}
bundle/invalid-min-kube-version:
  new: {csv#/spec/minKubeVersion: v1.29.0}
bundle/missing-min-kube-version:
  new: {csv#/spec/minKubeVersion: null}
bundle/annotation-case:
  new: {csv#/metadata/annotations/olm.skiprange: <1.1.0}
bundle/properties-annotation:
  new: {csv#/metadata/annotations/olm.properties: "[]"}
bundle/missing-resource-requests:
  new: {pod#/containers/0/resources: null}
bundle/manages-crds:
  new:
    csv#/spec/install/spec/clusterPermissions:
      - {serviceAccountName: NAME, rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create]}]}
bundle/missing-provider:
  new: {csv#/spec/provider: null}
bundle/invalid-maintainer:
  new: {csv#/spec/maintainers/0/email: team at example.com}
bundle/invalid-link:
  new: {csv#/spec/links/0/url: example.com}
bundle/invalid-icon:
  new: {csv#/spec/icon/0/mediatype: image/bmp}
bundle/missing-icon:
  new: {csv#/spec/icon: null}
bundle/unknown-capability:
  new: {csv#/metadata/annotations/capabilities: Basic}
bundle/unknown-category:
  new: {csv#/metadata/annotations/categories: Databases}
bundle/owned-crd-missing:
  new: {crd: null}
bundle/crd-not-owned:
  new: {csv#/spec/customresourcedefinitions: null}
bundle/duplicate-crd:
  new: {manifests/again.yaml: =manifests/widgets.yaml}
bundle/missing-crd-description:
  new: {csv#/spec/customresourcedefinitions/owned/0/description: null}
bundle/invalid-examples:
  new: {csv#/metadata/annotations/alm-examples: "[{"}
bundle/example-not-owned:
  new: {csv#/metadata/annotations/alm-examples: '[{"apiVersion": "v1", "kind": "Pod"}]'}
bundle/missing-example:
  new: {csv#/metadata/annotations/alm-examples: null}
bundle/two-example-annotations:
  new: {csv#/metadata/annotations/olm.examples: "[]"}
bundle/invalid-crd:
  new: {crd#/spec/versions/0/storage: false}
bundle/crd-preserves-unknown-fields:
  new: {crd#/spec/preserveUnknownFields: true}
bundle/protected-group:
  new: {crd#/spec/group: widget.k8s.io, crd#/metadata/name: widgets.widget.k8s.io}
bundle/removed-api:
  new: &old-budget {manifests/budget.yaml: {apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: budget}}}
bundle/rule-for-removed-api:
  new: {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [policy], resources: [podsecuritypolicies], verbs: [use]}}
bundle/too-large:
  noise: 800000
bundle/nearly-too-large:
  noise: 720000

hub/missing-field:
  hub: operatorhub
  new: {csv#/metadata/annotations/categories: null}
hub/missing-recommended-field:
  hub: openshift
  new: {csv#/metadata/annotations/support: null}
hub/edges-in-semver-mode:
  hub: operatorhub
  package: {ci.yaml: {updateGraph: semver-mode}}
hub/api-missing-in-test:
  hub: operatorhub
  new: {manifests/sample.yaml: {apiVersion: console.openshift.io/v1, kind: ConsoleYAMLSample, metadata: {name: sample}}}
hub/name-mismatch:
  hub: openshift
  new: {annotations#/operators.operatorframework.io.bundle.package.v1: other}
hub/folder-not-version:
  hub: openshift
  new: {csv#/spec/version: 1.1.1}
hub/yamllint:
  hub: openshift
  new: {manifests/map.yaml: "apiVersion: v1 \nkind: ConfigMap\nmetadata: {name: map}\n"}
hub/csv-file-name:
  hub: openshift
  new: {manifests/operator.yaml: =manifests/NAME.clusterserviceversion.yaml, csv: null}
hub/multiple-documents:
  hub: openshift
  new: {manifests/map.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: map}\n---\n"}
hub/network-policy:
  hub: openshift
  new: {manifests/policy.yaml: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: policy}}}
hub/quote-in-annotation:
  hub: openshift
  new: {annotations#/example.com~1note: it's}
hub/invalid-openshift-range:
  hub: openshift
  new: {annotations#/com.redhat.openshift.versions: latest}
hub/range-below-min-kube-version:
  hub: openshift
  new: {annotations#/com.redhat.openshift.versions: v4.12}
hub/invalid-max-openshift-version:
  hub: openshift
  new: {metadata/properties.yaml: "properties: [{type: olm.maxOpenShiftVersion, value: 4.20}]\n"}
hub/api-removed-in-target:
  hub: openshift
  new: *old-budget
hub/untestable-kube-version:
  hub: operatorhub
  new: {csv#/spec/minKubeVersion: 1.99.0}
hub/invalid-ci-file:
  hub: openshift
  package: {ci.yaml: {updateGraph: sideways}}
hub/unstated-graph-mode:
  hub: operatorhub
  package: {ci.yaml: {reviewers: [someone]}}
hub/invalid-catalog:
  hub: openshift
  package:
    ci.yaml: &catalogs {fbc: {enabled: true, catalog_mapping: [{template_name: basic.yaml, type: olm.template.basic, catalog_names: [v4.19]}]}}
    catalog-templates/basic.yaml: "entries: [\n"
hub/invalid-release-config:
  hub: openshift
  new: {release-config.yaml: {catalog_templates: [{template_name: basic.yaml, channels: [stable]}]}}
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

install/wrong-type:
  new: {pod#/containers/0/env/0/value: 8080}
install/unknown-field:
  new: {pod#/containers/0/imagePullPolcy: Always}
install/invalid-schema:
  new: {schema#/properties/size/default: many}
install/invalid-deployment:
  new: {pod#/containers/0/volumeMounts: [{name: absent, mountPath: /data}]}
install/selector-misses-pods:
  new: {csv#/spec/install/spec/deployments/0/spec/template/metadata/labels/app: other}
install/undeclared-account:
  new: {pod#/serviceAccountName: nobody}
install/cannot-watch-owned-crd:
  new: {csv#/spec/install/spec/permissions/0/rules/0/verbs: [get, list]}
install/webhook-without-deployment:
  new:
    csv#/spec/webhookdefinitions:
      - {type: ValidatingAdmissionWebhook, generateName: check.example.com, deploymentName: other, sideEffects: None, admissionReviewVersions: [v1]}
install/invalid-webhook:
  new:
    csv#/spec/webhookdefinitions:
      - type: ValidatingAdmissionWebhook
        generateName: check.example.com
        deploymentName: NAME
        sideEffects: None
        admissionReviewVersions: [v1]
        rules: [{apiGroups: ["*"], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
install/invalid-image:
  new: {pod#/containers/0/image: "example.com/Widget:1"}
install/container-image-not-run:
  new: {csv#/metadata/annotations/containerImage: "example.com/old:1"}
install/missing-api:
  new: {manifests/monitor.yaml: {apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: monitor}}}
install/ignored-document:
  new: {manifests/maps.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}\n"}
install/repeated-key:
  new: {manifests/map.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, name: b}\n"}
install/unreadable-metadata:
  new: {metadata/properties.yaml: "properties: [\n"}
install/left-out-object:
  project:
    job.yaml: {apiVersion: batch/v1, kind: Job, metadata: {name: migrate}}
    olmship.yaml#/manifests: [{path: job.yaml}]
install/invalid-skip-range:
  new: {csv#/metadata/annotations/olm.skipRange: ^1.0.0}
install/invalid-install-mode:
  new: {csv#/spec/installModes/1/type: ManyNamespaces}
install/refused-by-olm-v1:
  new: {csv#/spec/installModes/3/supported: false}
install/leftover-placeholder:
  new: {pod#/containers/0/env/0/value: TAG_OVERRIDE}
install/invalid-example:
  new: {schema#/x-kubernetes-validations: [{rule: self.size < 3}]}
install/example-field-dropped:
  new: {schema#/properties/owner: null}
install/cel-rule-not-checked:
  new: {schema#/x-kubernetes-validations: [{rule: self.owner.noSuchFunction()}]}

upgrade/selector-changed:
  old: {csv#/spec/install/spec/deployments/0/spec/selector/matchLabels/tier: a, csv#/spec/install/spec/deployments/0/spec/template/metadata/labels/tier: a}
upgrade/immutable-field-changed:
  new: {crd#/spec/scope: Cluster}
upgrade/stored-version-dropped:
  old: {crd#/spec/versions/0/name: v1alpha1}
upgrade/served-version-dropped:
  old: {crd#/spec/versions/-: {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}}
upgrade/crd-dropped:
  new: {crd: null}
upgrade/schema-tightened:
  new: {schema#/properties/size/minimum: 1}
upgrade/field-removed:
  old: {schema#/properties/colour: {type: string}}
upgrade/cel-rule-added:
  new: {schema#/x-kubernetes-validations: [{rule: self.size < 30}]}
upgrade/install-mode-removed:
  new: {csv#/spec/installModes/0/supported: false}
upgrade/dependency-added:
  new: {metadata/dependencies.yaml: {dependencies: [{type: olm.package, value: {packageName: other, version: ">=1.0.0"}}]}}
upgrade/min-kube-version-raised:
  new: {csv#/spec/minKubeVersion: 1.30.0}
upgrade/images-unchanged:
  all: {csv#/spec/relatedImages: null}

graph/stranded-version:
  third: {csv#/spec/replaces: null, csv#/spec/skips: [NAME.v1.1.0]}
graph/dangling-bundle:
  hub: openshift
  third: {csv#/spec/replaces: NAME.v1.0.0}
graph/multiple-heads:
  new: {csv#/spec/replaces: null}
graph/cycle:
  old: {csv#/spec/replaces: NAME.v1.1.0}
graph/replaces-missing:
  new: {csv#/spec/replaces: NAME.v1.0.5}
graph/channel-left:
  old: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,fast"}
graph/unknown-default-channel:
  new: {annotations#/operators.operatorframework.io.bundle.channel.default.v1: fast}
graph/range-misses-prerelease:
  old: {csv#/spec/version: 1.0.0-rc.1, csv#/metadata/name: NAME.v1.0.0-rc.1}
  new: {csv#/spec/replaces: null, csv#/metadata/annotations/olm.skipRange: ">=1.0.0 <1.1.0"}
graph/invalid-range:
  hub: openshift
  package:
    ci.yaml: *catalogs
    catalog-templates/basic.yaml: *template
    catalog-templates/basic.yaml#/entries/1/entries/0/skipRange: ~0.9
