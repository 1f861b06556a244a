# What real_olm::generated builds its upgrades from. The keys are those of the other case files.
#
# A part's `edits` add something to widget.yaml that installs. Its `fields` list places with values to try, with no regard
# to whether they work. ANY stands for a string of the bundle or an arbitrary one, OBJECT for any manifest, and PORT for a
# number that no other package of the batch uses.
#
# The operator is busybox, so nothing here changes what only a real operator's code could answer: its image, its command,
# or the number of a port that it listens on.
metadata:
  fields:
    OBJECT#/metadata/labels/team: [blue, ANY]
    OBJECT#/metadata/labels/ANY: [blue, "true"]
    OBJECT#/metadata/annotations/ANY: [ANY, "true"]
    OBJECT#/metadata/labels/olm.managed: ["true", "false"]
    OBJECT#/metadata/labels/olm.owner: [NAME.v0.9.0, ANY]
    OBJECT#/metadata/resourceVersion: ["48211", "1", "0", ""]
    OBJECT#/metadata/uid: [6f1f3f0e-5b0a-4d55-9c0b-0d5f3c1c7a11, ANY]
    OBJECT#/metadata/creationTimestamp: ["2025-03-01T10:00:00Z", ANY]
    OBJECT#/metadata/deletionTimestamp: ["2025-03-01T10:00:00Z"]
    OBJECT#/metadata/deletionGracePeriodSeconds: [0, 30]
    OBJECT#/metadata/generation: [1, 7, -1]
    OBJECT#/metadata/generateName: [NAME-, ANY]
    OBJECT#/metadata/selfLink: [/api/v1/x]
    OBJECT#/metadata/namespace: [placeholder]
    OBJECT#/metadata/managedFields: [[{manager: kubectl, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {}}], [{manager: ANY, operation: ANY}]]
    OBJECT#/metadata/ownerReferences:
      - [{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, name: NAME.v0.9.0, uid: 0b0c1d2e-1111-4222-8333-444455556666}]
      - [{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, name: NAME.v1.1.0, uid: 0b0c1d2e-1111-4222-8333-444455556666}]
      - [{apiVersion: apps/v1, kind: Deployment, name: NAME, uid: 0b0c1d2e-1111-4222-8333-444455556666}]
    OBJECT#/apiVersion: [v1, v2, v1beta1, ANY]
    OBJECT#/status: [{}, {phase: Succeeded}, {conditions: []}]
csv:
  fields:
    csv#/metadata/labels/olm.copiedFrom: [operators, ""]
    csv#/metadata/labels/operators.coreos.com~1NAME.operators: [""]
    csv#/metadata/annotations/olm.operatorNamespace: [operators, ANY]
    csv#/metadata/annotations/olm.operatorGroup: [global-operators, ANY]
    csv#/metadata/annotations/olm.targetNamespaces: ["", ANY]
    csv#/metadata/annotations/olm.skipRange: ["<1.1.0", ANY]
    csv#/metadata/annotations/olm.properties: ['[{"type": "colour", "value": "blue"}]', '[{"type": "olm.package.required", "value": {"packageName": "gear", "versionRange": ">=1.0.0"}}]', '[{"type": "olm.label.required", "value": {"label": "gear"}}]', ANY]
    csv#/metadata/annotations/operatorframework.io~1properties: ['{"properties": []}', ANY]
    csv#/metadata/annotations/container.apparmor.security.beta.kubernetes.io~1ANY: [unconfined]
    csv#/metadata/annotations/container.apparmor.security.beta.kubernetes.io~1manager: [unconfined, ANY]
    csv#/metadata/annotations/seccomp.security.alpha.kubernetes.io~1pod: [runtime/default, ANY]
    csv#/metadata/annotations/controller.kubernetes.io~1pod-deletion-cost: ["10", ANY]
    csv#/metadata/annotations/kubernetes.io~1config.mirror: [ANY]
    csv#/metadata/annotations/scheduler.alpha.kubernetes.io~1tolerations: ["[]", ANY]
    csv#/metadata/annotations/kubectl.kubernetes.io~1default-container: [manager, ANY]
    csv#/spec/minKubeVersion: [1.20.0, v1.25.0, 1.29.0-0, "1.29", 1.99.0, null, ANY]
    csv#/spec/install/strategy: [null, ANY]
    csv#/spec/installModes/0/supported: [false]
    csv#/spec/installModes/2/supported: [true]
    csv#/spec/installModes/-: [{type: ANY, supported: false}, {type: OwnNamespace, supported: true}]
    csv#/spec/maturity: [ANY]
    csv#/spec/labels: [{team: ANY}]
    csv#/spec/selector: [{matchLabels: {team: ANY}}]
    csv#/spec/cleanup: [{enabled: true}, {}]
    csv#/spec/relatedImages/-: [{name: ANY, image: "example.com/other:1"}, {image: "example.com/other:1"}]
    csv#/spec/customresourcedefinitions/owned/0/resources: [[{kind: Pod, version: v1, name: ""}], [{kind: Pod}], [{kind: Pod, version: v1}]]
    csv#/spec/customresourcedefinitions/owned/0/specDescriptors: [[{path: size, displayName: ANY}], [{displayName: Size}]]
dependencies:
  fields:
    csv#/spec/nativeAPIs:
      - [{group: apps, version: v1, kind: Deployment}]
      - [{group: "", version: v1, kind: ANY}]
      - [{group: batch, version: ANY, kind: Job}]
      - [{group: ANY, version: v1, kind: Pod}]
      - [{group: gears.example.com, version: v1, kind: Gear}]
      - [{group: NAME.example.com, version: v1, kind: Widget}]
    csv#/spec/customresourcedefinitions/required:
      - [{name: widgets.NAME.example.com, version: v1, kind: Widget, description: A widget.}]
      - [{name: ANY, version: v1, kind: Widget, description: A widget.}]
      - [{name: gears.example.com, version: v1, kind: Gear, description: A gear.}]
    csv#/spec/apiservicedefinitions/required: [[{group: ANY, version: v1, kind: Widget, name: widgets}]]
    metadata/dependencies.yaml#/dependencies/-:
      - {type: olm.package, value: {packageName: ANY, version: ">=1.0.0"}}
      - {type: olm.package, value: {packageName: NAME, version: ANY}}
      - {type: olm.gvk, value: {group: NAME.example.com, version: v1, kind: Widget}}
      - {type: olm.gvk, value: {group: ANY, version: v1, kind: ANY}}
      - {type: olm.label, value: {label: ANY}}
      - {type: olm.constraint, value: {failureMessage: ANY, cel: {rule: 'properties.exists(p, p.type == "gear")'}}}
      - {type: olm.constraint, value: {cel: {rule: ANY}}}
    metadata/properties.yaml#/properties/-:
      - {type: ANY, value: ANY}
      - {type: olm.label, value: {label: ANY}}
      - {type: olm.label.required, value: {label: ANY}}
      - {type: olm.gvk.required, value: {group: gears.example.com, version: v1, kind: Gear}}
      - {type: olm.package.required, value: {packageName: gear, versionRange: ">=1.0.0"}}
      - {type: olm.constraint, value: {package: {packageName: gear, versionRange: ">=1.0.0"}}}
      - {type: olm.deprecated, value: {}}
      - {type: olm.maxOpenShiftVersion, value: "4.30"}
rollout:
  fields:
    deployment#/name: [NAME-manager, ANY]
    deployment#/label: [{team: blue}, {team: ANY}, {olm.owner: ANY}, {olm.managed: "false"}]
    deployment#/spec/replicas: [0, 2, null]
    deployment#/spec/paused: [true, false]
    deployment#/spec/minReadySeconds: [1, 400]
    deployment#/spec/progressDeadlineSeconds: [0, 300]
    deployment#/spec/revisionHistoryLimit: [-1, 5]
    deployment#/spec/strategy: &strategies [{type: Recreate}, {type: ANY}, {rollingUpdate: {maxSurge: 0}}, {rollingUpdate: {maxUnavailable: 0}}, {rollingUpdate: {maxUnavailable: 1}}, {rollingUpdate: {maxUnavailable: 50%}}, {rollingUpdate: {maxUnavailable: 100%}}]
    deployment#/spec/template/metadata/labels/ANY: [blue]
    deployment#/spec/template/metadata/labels/pod-template-hash: [5d4f8c7b9]
    deployment#/spec/template/metadata/annotations/ANY: [ANY]
    deployment#/spec/template/metadata/name: [ANY]
    deployment#/spec/template/metadata/namespace: [ANY]
    deployment#/spec/template/metadata/finalizers: [[ANY]]
    deployment#/spec/selector/matchExpressions: [[], [{key: app, operator: Exists}]]
scheduling:
  fields:
    pod#/nodeSelector: [{kubernetes.io/os: linux}, {kubernetes.io/os: ANY}, {ANY: ANY}, {beta.kubernetes.io/os: linux}, {kubernetes.io/hostname: ANY}, {kubernetes.io/arch: ANY}]
    pod#/nodeName: [ANY]
    pod#/schedulerName: [default-scheduler, ANY]
    pod#/schedulingGates: [[], [{name: example.com/wait}]]
    pod#/readinessGates: [[{conditionType: example.com/ready}], [{conditionType: PodScheduled}]]
    pod#/priorityClassName: [system-cluster-critical, ANY]
    pod#/priority: [0, 100]
    pod#/preemptionPolicy: [Never, PreemptLowerPriority]
    pod#/overhead: [{cpu: 1m}]
    pod#/runtimeClassName: [ANY]
    pod#/os: [{name: linux}, {name: windows}]
    pod#/tolerations: [[{operator: Exists}], [{key: ANY, value: ANY, effect: NoSchedule}]]
    pod#/resourceClaims: [[{name: card, resourceClaimName: card}]]
    pod#/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms:
      - [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux, ANY]}]}]
      - [{matchExpressions: [{key: kubernetes.io/os, operator: NotIn, values: [linux]}]}]
      - [{matchExpressions: [{key: ANY, operator: Exists}]}]
      - [{matchExpressions: [{key: ANY, operator: DoesNotExist}]}]
      - [{matchExpressions: [{key: ANY, operator: Exists}]}, {matchExpressions: [{key: kubernetes.io/arch, operator: Exists}]}]
      - [{matchFields: [{key: metadata.name, operator: In, values: [ANY]}]}]
      - [{}]
    pod#/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution: &terms
      - [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: NAME}}}]
      - [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: ANY}}}]
      - [{topologyKey: ANY, labelSelector: {matchLabels: {app: NAME}}}]
      - [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: NAME}}, matchLabelKeys: [pod-template-hash]}]
      - [{topologyKey: kubernetes.io/hostname}]
    pod#/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution: *terms
    pod#/topologySpreadConstraints:
      - [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: NAME}}}]
      - [{maxSkew: 1, minDomains: 2, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: NAME}}}]
      - [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: NAME}}}]
      - [{maxSkew: 1, topologyKey: ANY, whenUnsatisfiable: ScheduleAnyway}]
container:
  fields:
    pod#/containers/0/resources/requests/cpu: [2m, 0.005, 200, 500]
    pod#/containers/0/resources/requests/memory: [16Mi, 64m, 512Gi, 128Ti]
    pod#/containers/0/resources/requests/ephemeral-storage: [1Mi, 500Ti]
    pod#/containers/0/resources/limits: [{memory: 64Mi}, {memory: 4Mi}, {cpu: 500}, {example.com/card: 1}, {example.com/card: 0}, {hugepages-2Mi: 4Mi}]
    pod#/containers/0/imagePullPolicy: [IfNotPresent, ANY]
    pod#/containers/0/env/-: [{name: ANY, value: ANY}, {name: OPERATOR_CONDITION_NAME, valueFrom: {secretKeyRef: {name: ANY, key: a}}}, {name: POD, valueFrom: {fieldRef: {fieldPath: ANY}}}, {name: LIMIT, valueFrom: {resourceFieldRef: {containerName: ANY, resource: limits.cpu}}}]
    pod#/containers/0/envFrom: [[{configMapRef: {name: ANY}}], [{secretRef: {name: ANY, optional: true}}]]
    pod#/containers/0/ports: [[{containerPort: 80, name: ANY}], [{containerPort: 80}, {containerPort: 80}], [{containerPort: 80}, {containerPort: 80, protocol: UDP}]]
    pod#/containers/0/securityContext: [{runAsNonRoot: true, runAsUser: 0}, {runAsNonRoot: true, runAsUser: 1000}, {readOnlyRootFilesystem: true}, {capabilities: {drop: [ALL]}}, {seccompProfile: {type: Localhost, localhostProfile: ANY}}]
    pod#/containers/-: [{name: ANY, image: IMAGE, command: [sleep, "9999"], resources: {requests: {cpu: 1m}}}]
    pod#/initContainers: [[{name: ANY, image: IMAGE, command: ["true"]}]]
    pod#/securityContext: [{fsGroup: 1000}, {sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]}, {sysctls: [{name: net.core.somaxconn, value: "1024"}]}, {sysctls: [{name: vm.max_map_count, value: "262144"}]}]
    pod#/imagePullSecrets: [[{name: ANY}], [{name: a}, {name: a}], [{}]]
    pod#/hostAliases: [[{ip: 10.0.0.9, hostnames: [ANY]}], [{ip: 10.0.0.9, hostnames: [a]}, {ip: 10.0.0.9, hostnames: [b]}]]
    pod#/hostname: [ANY]
    pod#/dnsPolicy: [Default, None]
    pod#/automountServiceAccountToken: [false]
    pod#/serviceAccountName: [default, null, ANY]
    pod#/serviceAccount: [ANY]
permissions:
  fields:
    csv#/spec/install/spec/permissions/0/serviceAccountName: [default, ANY]
    csv#/spec/install/spec/permissions/-: &permissions [{serviceAccountName: ANY, rules: []}, {serviceAccountName: NAME, rules: [{apiGroups: [ANY], resources: [ANY], verbs: [get]}]}]
    csv#/spec/install/spec/clusterPermissions/-: *permissions
    csv#/spec/install/spec/permissions/0/rules/-: [{apiGroups: [""], resources: [pods], resourceNames: [ANY], verbs: [ANY]}, {nonResourceURLs: [/metrics], verbs: [get]}]
    manifests/account.yaml: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: ANY}}, {apiVersion: v1, kind: ServiceAccount, metadata: {name: NAME-agent}, secrets: [{name: ANY}]}]
schema:
  fields:
    crd#/spec/names/shortNames: [[wg], [widget], [ANY]]
    crd#/spec/names/singular: [ANY, null]
    crd#/spec/names/listKind: [ANY, null]
    crd#/spec/names/categories: [[ANY]]
    crd#/spec/scope: [Cluster]
    crd#/spec/conversion: [{strategy: None}, {strategy: Webhook}]
    crd#/spec/versions/0/served: [false]
    crd#/spec/versions/0/subresources: [{scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}]
    crd#/spec/versions/-: [{name: ANY, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}, {name: v2, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}]
    crd#/status: [{acceptedNames: {kind: "", plural: ""}, conditions: [], storedVersions: []}, {storedVersions: [v1alpha1]}]
    schema#/required: [[size], [ANY]]
    schema#/properties/size/maximum: [3, 10]
    schema#/properties/owner/maxLength: [3, 100]
    schema#/properties/ANY: [{type: string}, {type: boolean, default: ANY}]
second CRD:
  edits:
    manifests/gadgets.yaml:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: gadgets.NAME.example.com}
      spec:
        group: NAME.example.com
        names: {kind: Gadget, plural: gadgets, shortNames: [gd]}
        scope: Namespaced
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
    csv#/spec/customresourcedefinitions/owned/-: {name: gadgets.NAME.example.com, version: v1, kind: Gadget, displayName: Gadget, description: A gadget.}
  fields:
    manifests/gadgets.yaml#/spec/names/shortNames: [[widget], [widgets], [gadget], [ANY], null]
    manifests/gadgets.yaml#/spec/names/singular: [widget, widgets, ANY]
    manifests/gadgets.yaml#/spec/names/listKind: [WidgetList, Widget, ANY]
    crd#/spec/names/shortNames: [[gd], [gadget], [wg]]
    crd#/spec/names/listKind: [GadgetList]
second Deployment:
  edits:
    csv#/spec/install/spec/deployments/-:
      name: NAME-agent
      spec:
        selector: {matchLabels: {app: NAME-agent}}
        template:
          metadata: {labels: {app: NAME-agent}}
          spec:
            serviceAccountName: NAME
            terminationGracePeriodSeconds: 0
            containers: [{name: agent, image: IMAGE, command: [sleep, "9999"], resources: {requests: {cpu: 1m, memory: 8Mi}}}]
  fields:
    csv#/spec/install/spec/deployments/1/name: [NAME, NAME-other, ANY]
    csv#/spec/install/spec/deployments/1/spec/template/metadata/labels/app: [NAME]
    csv#/spec/install/spec/deployments/1/spec/template/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution: *terms
    csv#/spec/install/spec/deployments/1/spec/template/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution: *terms
    csv#/metadata/annotations/container.apparmor.security.beta.kubernetes.io~1manager: [unconfined]
one pod per node:
  only_with_its_fields: true
  edits:
    pod#/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: NAME}}}]
  fields:
    deployment#/spec/strategy: *strategies
    deployment#/name: [NAME-manager]
host port:
  only_with_its_fields: true
  edits:
    pod#/containers/0/ports/-: {name: host, containerPort: 8443, hostPort: PORT}
  fields:
    deployment#/spec/strategy: *strategies
    deployment#/spec/replicas: [2]
probe:
  edits:
    pod#/containers/0/command: [httpd, -f, -p, "8080", -h, /etc]
    pod#/containers/0/ports/-: {name: health, containerPort: 8080}
    pod#/containers/0/readinessProbe: {tcpSocket: {port: health}, periodSeconds: 1}
  fields:
    pod#/containers/0/readinessProbe/tcpSocket/port: [8080, ANY]
    pod#/containers/0/startupProbe: [{tcpSocket: {port: ANY}, periodSeconds: 1, failureThreshold: 100}, {httpGet: {path: /hosts, port: health}, periodSeconds: 1, failureThreshold: 100}]
    pod#/containers/0/livenessProbe: [{tcpSocket: {port: ANY}}]
    pod#/containers/0/readinessProbe/initialDelaySeconds: [1, 600]
settings:
  edits:
    manifests/settings.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: NAME-settings}, data: {level: info}}
    pod#/containers/0/env/-: {name: LEVEL, valueFrom: {configMapKeyRef: {name: NAME-settings, key: level}}}
  fields:
    manifests/settings.yaml#/data/ANY: [ANY]
    manifests/settings.yaml#/immutable: [true]
    manifests/settings.yaml#/binaryData: [{blob: YQ==}, {level: YQ==}]
    manifests/more-settings.yaml: [{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME-settings}, data: {other: a}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: ANY}}]
immutable settings:
  edits:
    manifests/frozen.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: NAME-frozen}, immutable: true, data: {level: info}}
  fields:
    manifests/frozen.yaml#/data/level: [ANY]
    manifests/frozen.yaml#/immutable: [false, null]
    manifests/frozen.yaml#/metadata/labels/team: [blue]
secret:
  edits:
    manifests/secret.yaml: {apiVersion: v1, kind: Secret, metadata: {name: NAME-login}, type: kubernetes.io/basic-auth, stringData: {username: a, password: b}}
    pod#/volumes/-: {name: login, secret: {secretName: NAME-login, items: [{key: username, path: user}]}}
    pod#/containers/0/volumeMounts/-: {name: login, mountPath: /login}
  fields:
    manifests/secret.yaml#/type: [null, Opaque, kubernetes.io/tls, ANY]
    manifests/secret.yaml#/stringData: [{password: b}, {username: ANY}]
    pod#/containers/0/volumeMounts/0/subPath: [user, ANY]
    pod#/containers/0/volumeMounts/0/mountPath: [/var/run/login, /tmp/k8s-webhook-server/serving-certs, /var/run/secrets/kubernetes.io/serviceaccount]
    pod#/containers/0/volumeMounts/-: [{name: login, mountPath: /again}]
    pod#/volumes/0: [{name: login, emptyDir: {}}, {name: login}, {name: login, persistentVolumeClaim: {claimName: ANY}}, {name: login, csi: {driver: gears.example.com}}, {name: login, projected: {sources: [{configMap: {name: ANY}}]}}]
token:
  edits:
    manifests/token.yaml: {apiVersion: v1, kind: Secret, metadata: {name: NAME-token, annotations: {kubernetes.io/service-account.name: NAME}}, type: kubernetes.io/service-account-token}
  fields:
    manifests/token.yaml#/metadata/annotations/kubernetes.io~1service-account.name: [default, null, ANY]
    manifests/token.yaml#/metadata/annotations/kubernetes.io~1service-account.uid: [0b0c1d2e-1111-4222-8333-444455556666]
service:
  edits:
    manifests/service.yaml: {apiVersion: v1, kind: Service, metadata: {name: NAME-metrics}, spec: {selector: {app: NAME}, ports: [{name: https, port: 443, targetPort: 8443}]}}
  fields:
    manifests/service.yaml#/metadata/name: [NAME-service, ANY]
    manifests/service.yaml#/spec/clusterIP: [None, "", 172.30.14.7]
    manifests/service.yaml#/spec/type: [NodePort, LoadBalancer, ExternalName]
    manifests/service.yaml#/spec/ipFamilies: [[IPv4], [IPv6]]
    manifests/service.yaml#/spec/ipFamilyPolicy: [SingleStack, PreferDualStack, RequireDualStack]
    manifests/service.yaml#/spec/sessionAffinity: [ClientIP]
    manifests/service.yaml#/spec/ports/0/port: [8443]
    manifests/service.yaml#/spec/ports/0/protocol: [UDP]
    manifests/service.yaml#/spec/ports/-: [{name: quic, port: 443, protocol: UDP}, {name: ANY, port: 80}]
headless service:
  edits:
    manifests/peers.yaml: {apiVersion: v1, kind: Service, metadata: {name: NAME-peers}, spec: {clusterIP: None, selector: {app: NAME}, ports: [{port: 7000}]}}
  fields:
    manifests/peers.yaml#/spec/clusterIP: [null, ""]
    manifests/peers.yaml#/spec: [{type: NodePort, ports: [{port: 7000}]}, {type: ExternalName, externalName: peers.example.com}]
node port:
  only_with_its_fields: true
  edits:
    manifests/public.yaml: {apiVersion: v1, kind: Service, metadata: {name: NAME-public}, spec: {type: NodePort, selector: {app: NAME}, ports: [{port: 80, nodePort: PORT}]}}
  fields:
    manifests/public.yaml#/metadata/name: [NAME-outside]
    manifests/public.yaml#/spec/ports/0/nodePort: [null, 8080]
    manifests/public.yaml#/spec/ports/0/port: [81]
    manifests/public.yaml#/spec/type: [ClusterIP, LoadBalancer]
webhook:
  edits:
    csv#/spec/webhookdefinitions/-: &webhook
      {type: ValidatingAdmissionWebhook, generateName: check.NAME.example.com, deploymentName: NAME, containerPort: 443, targetPort: 9443, sideEffects: None, failurePolicy: Ignore,
       timeoutSeconds: 1, admissionReviewVersions: [v1], webhookPath: /check, rules: [{apiGroups: [NAME.example.com], apiVersions: [v1], operations: [UPDATE], resources: [widgets]}]}
  fields:
    csv#/spec/webhookdefinitions/0/type: [MutatingAdmissionWebhook, ConversionWebhook]
    csv#/spec/webhookdefinitions/0/generateName: [other.NAME.example.com, null, ANY]
    csv#/spec/webhookdefinitions/0/containerPort: [8443, 0, null]
    csv#/spec/webhookdefinitions/0/targetPort: [0, null, ANY]
    csv#/spec/webhookdefinitions/0/objectSelector: [{matchLabels: {team: ANY}}]
    csv#/spec/webhookdefinitions/0/rules/0/apiGroups: [["*"], [operators.coreos.com], [apps], [ANY]]
    csv#/spec/webhookdefinitions/0/rules: [null, [{apiGroups: [admissionregistration.k8s.io], apiVersions: [v1], operations: [CONNECT], resources: [ANY]}]]
    csv#/spec/webhookdefinitions/-:
      - *webhook
      - {type: MutatingAdmissionWebhook, generateName: fill.NAME.example.com, deploymentName: NAME, targetPort: 9444, sideEffects: None, admissionReviewVersions: [v1]}
      - {type: MutatingAdmissionWebhook, generateName: fill.NAME.example.com, deploymentName: ANY, containerPort: 444, sideEffects: None, admissionReviewVersions: [v1]}
      - {type: MutatingAdmissionWebhook, generateName: pods.NAME.example.com, deploymentName: NAME, containerPort: 444, sideEffects: None, admissionReviewVersions: [v1], rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
      - {type: ValidatingAdmissionWebhook, generateName: apps.NAME.example.com, deploymentName: NAME, containerPort: 444, sideEffects: None, admissionReviewVersions: [v1], rules: [{apiGroups: [apps], apiVersions: [v1], operations: ["*"], resources: [replicasets]}]}
    manifests/serving.yaml:
      - {apiVersion: v1, kind: Service, metadata: {name: NAME-service}, spec: {selector: {app: NAME}, ports: [{port: 8443}]}}
      - {apiVersion: v1, kind: Service, metadata: {name: NAME-service}, spec: {selector: {app: NAME}, ports: [{name: ANY, port: 8443}]}}
      - {apiVersion: v1, kind: Service, metadata: {name: NAME-service}, spec: {selector: {app: NAME}, ports: [{port: 443}]}}
      - {apiVersion: v1, kind: Secret, metadata: {name: NAME-service-cert}}
      - {apiVersion: v1, kind: Secret, metadata: {name: NAME-service-cert}, type: kubernetes.io/tls, stringData: {tls.crt: "", tls.key: ""}}
      - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: NAME-service-cert}, roleRef: {kind: ClusterRole, name: view}}
    pod#/containers/0/volumeMounts/-: [{name: webhook-cert, mountPath: /certs}, {name: ANY, mountPath: /tmp/k8s-webhook-server/serving-certs}]
    pod#/volumes/-: [{name: webhook-cert, secret: {secretName: ANY}}, {name: cert, secret: {secretName: webhook-server-cert}}]
API service:
  only_in_new: true
  edits:
    csv#/spec/apiservicedefinitions/owned/-: {group: reports.NAME.example.com, version: v1, kind: Report, name: reports, deploymentName: NAME, containerPort: 9443, displayName: Report, description: A report.}
  fields:
    csv#/spec/apiservicedefinitions/owned/0/group: [NAME.example.com, apps, ANY]
    csv#/spec/apiservicedefinitions/owned/0/version: [v2, ANY]
    csv#/spec/apiservicedefinitions/owned/0/containerPort: [443, 70000, null]
    csv#/spec/apiservicedefinitions/owned/0/deploymentName: [null, ANY]
roles:
  edits:
    manifests/role.yaml: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: NAME-reader}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
    manifests/role-binding.yaml: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: NAME-reader}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: NAME-reader}, subjects: [{kind: ServiceAccount, name: NAME}]}
  fields:
    manifests/role-binding.yaml#/roleRef: [{kind: ClusterRole, name: view}, {kind: Role, name: NAME-reader}]
    manifests/role-binding.yaml#/subjects/-: [{kind: Group, name: ANY}, {kind: ServiceAccount, name: ANY, namespace: ANY}]
    manifests/role.yaml#/apiVersion: [rbac.authorization.k8s.io/v1beta1, authorization.openshift.io/v1]
cluster roles:
  edits:
    manifests/cluster-role.yaml: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME-viewer}, rules: [{nonResourceURLs: [/metrics], verbs: [get]}]}
    manifests/cluster-binding.yaml: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAME-viewer}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAME-viewer}, subjects: [{kind: Group, name: NAME}]}
  fields:
    manifests/cluster-role.yaml#/aggregationRule: [{clusterRoleSelectors: [{matchLabels: {team: NAME}}]}, {}]
    manifests/cluster-binding.yaml#/subjects/-: [{kind: ServiceAccount, name: NAME}, {kind: User, name: ANY}]
budget:
  edits:
    manifests/budget.yaml: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: NAME}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: NAME}}}}
  fields:
    manifests/budget.yaml#/apiVersion: [policy/v1beta1, policy/v2]
    manifests/budget.yaml#/spec/maxUnavailable: [0, 50%]
priority:
  edits:
    manifests/priority.yaml: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NAME}, value: 10, preemptionPolicy: Never}
    pod#/priorityClassName: NAME
  fields:
    manifests/priority.yaml#/value: [20]
    manifests/priority.yaml#/description: [ANY]
    pod#/priority: [10, 0]
    pod#/preemptionPolicy: [Never, PreemptLowerPriority]
add-ons:
  fields:
    manifests/add-on.yaml:
      - {apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule, metadata: {name: NAME}, spec: {groups: []}}
      - {apiVersion: monitoring.coreos.com/v1, kind: PodMonitor, metadata: {name: NAME}, spec: {}}
      - {apiVersion: console.openshift.io/v1, kind: ConsoleLink, metadata: {name: NAME}, spec: {}}
      - {apiVersion: NAME.example.com/v1, kind: Widget, metadata: {name: default}}
