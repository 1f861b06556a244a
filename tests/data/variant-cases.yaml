# More inputs on which a rule must fire, in addition to rule-cases.yaml. `finds` lists what must be among the findings.
a read-only role grants no lease:
  new:
    pod#/containers/0/args: [--leader-elect]
    manifests/binding.yaml:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: NAME-view}
      roleRef: {kind: ClusterRole, name: view}
      subjects: [{kind: ServiceAccount, name: NAME}]
  finds: [warning install/leader-without-leases]
an annotation of the CSV reaches the pod:
  new: {csv#/metadata/annotations/container.apparmor.security.beta.kubernetes.io~1proxy: runtime/default}
  finds: [error install/invalid-deployment]
a readiness probe's port has no such name:
  new: {pod#/containers/0/readinessProbe: {httpGet: {port: health}}}
  finds: [error install/port-not-found]
a liveness probe's port has no such name:
  new: {pod#/containers/0/livenessProbe: {httpGet: {port: health}}}
  finds: [warning install/port-not-found]
a CSV with the label of a copy:
  new: {csv#/metadata/labels/olm.copiedFrom: operators}
  finds: [error install/exported-metadata]
a CRD takes its own singular as a short name:
  new: {crd#/spec/names/shortNames: [widget]}
  finds: [error upgrade/api-name-taken]
an API service takes over from a CRD:
  new:
    crd: null
    csv#/spec/customresourcedefinitions: null
    csv#/spec/apiservicedefinitions/owned: [{group: NAME.example.com, version: v1, kind: Widget, name: widgets, deploymentName: NAME}]
  finds: [error upgrade/api-name-taken]
a constraint among the properties is a new dependency:
  new: {metadata/properties.yaml: {properties: [{type: olm.constraint, value: {cel: {rule: "false"}}}]}}
  finds: [warning upgrade/dependency-added]
a native API that Kubernetes does not have:
  new: {csv#/spec/nativeAPIs: [{group: batch, version: v2, kind: Job}]}
  finds: [warning install/native-api-never-met]
a budget of an unknown version:
  new: {manifests/budget.yaml: {apiVersion: policy/v2, kind: PodDisruptionBudget, metadata: {name: NAME}}}
  finds: [error install/invalid-object]
a headless Service gets node ports:
  old: {manifests/service.yaml: {apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {clusterIP: None}}}
  new: {manifests/service.yaml: {apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {type: NodePort, ports: [{port: 80}]}}}
  finds: [error upgrade/immutable-field-changed]
a named lease cannot be created:
  new:
    pod#/containers/0/args: [--leader-elect]
    csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [lock], verbs: ["*"]}
  finds: [warning install/leader-without-leases]
a constraint that does not allow the setting:
  hub: openshift
  new:
    pod#/containers/0/securityContext: {privileged: true}
    csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [nonroot-v2], verbs: [use]}
  finds: [warning install/refused-by-restricted-scc]
a webhook's Deployment without matchLabels:
  all:
    csv#/spec/install/spec/deployments/0/spec/selector: {matchExpressions: [{key: app, operator: Exists}]}
    csv#/spec/webhookdefinitions:
      - {type: ConversionWebhook, generateName: c.example.com, deploymentName: NAME, sideEffects: None, admissionReviewVersions: [v1], conversionCRDs: [widgets.NAME.example.com]}
  finds: [error install/selects-nothing]
a budget for other pods:
  new: {manifests/budget.yaml: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: NAME}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: other}}}}}
  finds: [warning install/selects-nothing]
a probe on another port than the flag's:
  new: {pod#/containers/0/args: [--health-probe-bind-address, ":6789"], pod#/containers/0/livenessProbe: {httpGet: {path: /healthz, port: 8081}}}
  finds: [warning install/port-not-found]
a namespace in a flag's second word:
  new: {pod#/containers/0/args: [--leader-election-namespace, widgets]}
  finds: [warning install/fixed-namespace]
the scaffold's namespace in any variable:
  all: {csv#/spec/install/spec/deployments/0/name: NAME-controller-manager}
  new: {pod#/containers/0/env/-: {name: CERT_NAMESPACE, value: NAME-system}}
  finds: [warning install/fixed-namespace]
the wrong annotation to watch:
  new: {pod#/containers/0/env/-: {name: WATCH_NAMESPACE, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['olm.operatorNamespace']"}}}}
  finds: [warning install/watches-wrong-namespace]
a native API by its resource:
  new: {csv#/spec/nativeAPIs: [{group: apps, version: v1, kind: deployments}]}
  finds: [error install/native-api-never-met]
a native API with its group in the version:
  new: {csv#/spec/nativeAPIs: [{group: apps, version: apps/v1, kind: Deployment}]}
  finds: [error install/native-api-never-met]
a built-in API as a property:
  new: {metadata/properties.yaml: {properties: [{type: olm.gvk.required, value: {group: apps, version: v1, kind: Deployment}}]}}
  finds: [error install/requires-built-in-api]
a suggested namespace that is no name:
  new: {csv#/metadata/annotations/operatorframework.io~1suggested-namespace: Widget System}
  finds: [warning install/broken-console-annotation]
a first resource of an unknown version:
  new: {csv#/metadata/annotations/operatorframework.io~1initialization-resource: '{"apiVersion": "NAME.example.com/v1alpha1", "kind": "Widget", "metadata": {"name": "a"}}'}
  finds: [warning install/broken-console-annotation]
a first resource that the schema refuses:
  new: {csv#/metadata/annotations/operatorframework.io~1initialization-resource: '{"apiVersion": "NAME.example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"size": "big"}}'}
  finds: [warning install/broken-console-annotation]
plugins that are no list:
  new: {csv#/metadata/annotations/console.openshift.io~1plugins: '"widget-plugin"'}
  finds: [warning install/broken-console-annotation]
a feature in typographic quotes:
  new: {csv#/metadata/annotations/features.operators.openshift.io~1fips-compliant: “true”}
  finds: [warning install/broken-console-annotation]
infrastructure features as an object:
  new: {csv#/metadata/annotations/operators.openshift.io~1infrastructure-features: '{"fips": true}'}
  finds: [warning install/annotation-crashes-console]
a switch for a text field:
  new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: owner, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:booleanSwitch"]}]}
  finds: [warning install/form-value-refused]
a switch for a number:
  new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: size, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:booleanSwitch"]}]}
  finds: [warning install/form-value-refused]
a dependency on a boolean that is never yes:
  all: {schema#/properties/paused: {type: boolean}}
  new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: size, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:fieldDependency:paused:yes"]}]}
  finds: [warning install/form-field-never-shown]
an option that misses the field's pattern:
  all: {schema#/properties/owner/pattern: ^Team}
  new: {csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [{path: owner, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:select:nobody"]}]}
  finds: [warning install/form-value-refused]
a number as a status descriptor's value:
  new: {csv#/spec/customresourcedefinitions/owned/0/statusDescriptors: [{path: size, value: 3}]}
  finds: [error install/invalid-descriptor-value]
an operand in a flag, without a registry or a version:
  new: {pod#/containers/0/args: ["--agent-image=example/agent:next"]}
  finds: [warning install/image-without-registry, warning install/moving-tag]
a related image without a registry or a tag:
  new: {csv#/spec/relatedImages/-: {name: cache, image: memcached}}
  finds: [warning install/image-without-registry, warning install/moving-tag]
an operand from a retired registry:
  new: {pod#/containers/0/env/-: {name: PROXY_IMAGE, value: "gcr.io/kubebuilder/kube-rbac-proxy:v0.13.1"}}
  finds: [warning install/image-not-pulled]
a node selector with the old control-plane label:
  new: {pod#/nodeSelector: {node-role.kubernetes.io/master: ""}}
  finds: [warning install/needs-control-plane-node]
an affinity that leaves out the declared architecture:
  new:
    pod#/affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]}]}}}
  finds: [warning install/architecture-not-scheduled]
a PodMonitor that reads a certificate file:
  new:
    manifests/monitor.yaml: {apiVersion: monitoring.coreos.com/v1, kind: PodMonitor, metadata: {name: NAME}, spec: {podMetricsEndpoints: [{tlsConfig: {caFile: /ca.crt}}]}}
  finds: [note install/monitor-reads-file]
an owner of Jobs:
  hub: openshift
  new: {csv#/spec/install/spec/permissions/0/rules/-: {apiGroups: [batch], resources: [jobs], verbs: [create]}}
  finds: [warning install/cannot-set-owner]
leader election by a variable:
  new: {pod#/containers/0/env/-: {name: ENABLE_LEADER_ELECTION, value: "true"}}
  finds: [warning install/leader-without-leases]
only the annotation and an operand get a new image:
  new: {csv#/metadata/annotations/containerImage: "example.com/widget:2"}
  finds: [warning upgrade/images-unchanged]
only relatedImages gets the operator's new image:
  old: {csv#/spec/relatedImages/-: {name: manager, image: IMAGE}}
  new: {csv#/spec/relatedImages/-: {name: manager, image: "example.com/widget:2"}}
  finds: [warning upgrade/images-unchanged]
a required API whose provider shares no install mode:
  new: {metadata/dependencies.yaml: {dependencies: [{type: olm.gvk, value: {group: example.com, version: v1, kind: Gadget}}]}}
  package:
    ../gadget/1.0.0/manifests/gadget.clusterserviceversion.yaml:
      apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      metadata: {name: gadget.v1.0.0}
      spec: {installModes: [{type: MultiNamespace, supported: true}], customresourcedefinitions: {owned: [{name: gadgets.example.com, version: v1, kind: Gadget}]}}
  finds: [warning install/dependency-shares-no-mode]
unreadable properties may hide a maximum OpenShift version:
  hub: openshift
  new: {csv#/metadata/annotations/olm.properties: "[{"}
  finds: [error hub/invalid-max-openshift-version, error install/invalid-property]
a skip range that ends at the bundle's own version:
  new: {csv#/metadata/annotations/olm.skipRange: "<=1.1.0"}
  finds: [warning graph/range-above-version]
a skip range without an upper bound:
  new: {csv#/metadata/annotations/olm.skipRange: "<1.0.0 || >2.0.0"}
  finds: [warning graph/range-above-version]
a CSV that is named after an earlier version:
  new: {csv#/metadata/name: NAME.v0.9.0}
  finds: [warning install/wrong-version]
a CSV that is named after its release candidate:
  new: {csv#/metadata/name: NAME.v1.1.0-rc.1}
  finds: [warning install/wrong-version]
a release for one OpenShift version only:
  hub: openshift
  new: {annotations#/com.redhat.openshift.versions: "=v4.17"}
  finds: [warning graph/newer-openshift-left]
a first bundle without a default channel, in semver mode:
  all: {annotations#/operators.operatorframework.io.bundle.channels.v1: "stable,fast", annotations#/operators.operatorframework.io.bundle.channel.default.v1: null}
  package: {ci.yaml#/updateGraph: semver-mode}
  finds: [warning graph/missing-default-channel]
a version's manifests without their folder:
  package: {1.2.0/NAME.clusterserviceversion.yaml: {kind: ClusterServiceVersion}}
  finds: [error graph/unread-version-folder]
