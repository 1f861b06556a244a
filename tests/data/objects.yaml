# Manifests that the API server accepts, for services::mutations to change.
- apiVersion: operators.coreos.com/v1alpha1
  kind: ClusterServiceVersion
  metadata: {name: widget.v1.0.0}
  spec:
    webhookdefinitions:
      - type: ValidatingAdmissionWebhook
        generateName: check.widgets.example.com
        webhookPath: /validate
        containerPort: 443
        sideEffects: None
        admissionReviewVersions: [v1]
        objectSelector: {matchExpressions: [{key: tier, operator: In, values: [gold]}]}
        rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [widgets, widgets/status]}]
      - {type: MutatingAdmissionWebhook, generateName: fill.widgets.example.com, sideEffects: None, admissionReviewVersions: [v1]}
    install:
      spec:
        permissions: [{serviceAccountName: widget, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}]
        clusterPermissions: [{serviceAccountName: widget, rules: [{nonResourceURLs: [/metrics], verbs: [get]}]}]
        deployments:
          - name: widget
            label: {app: widget}
            spec:
              strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}}
              selector: {matchLabels: {app: widget}}
              template:
                metadata: {labels: {app: widget}, annotations: {example.com/note: a}}
                spec:
                  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
                  initContainers: [{name: setup, image: setup}]
                  containers:
                    - name: manager
                      image: widget
                      ports: [{name: web, containerPort: 8080}]
                      envFrom: [{configMapRef: {name: settings}}]
                      env:
                        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                        - {name: TOKEN, valueFrom: {secretKeyRef: {name: token, key: token}}}
                        - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
                      resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: 1, memory: 128Mi}}
                      livenessProbe: {httpGet: {path: /healthz, port: web}}
                      readinessProbe: {tcpSocket: {port: 8080}}
                      lifecycle: {preStop: {sleep: {seconds: 5}}}
                      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
                      volumeMounts: [{name: settings, mountPath: /settings}, {name: facts, mountPath: /facts}]
                  volumes:
                    - {name: settings, configMap: {name: settings, items: [{key: level, path: level}]}}
                    - name: facts
                      projected:
                        sources:
                          - serviceAccountToken: {path: token}
                          - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
          - name: scheduled
            spec:
              selector: {matchExpressions: [{key: app, operator: In, values: [scheduled]}]}
              template:
                metadata: {labels: {app: scheduled}}
                spec:
                  containers: [{name: manager, image: widget}]
                  dnsConfig: {nameservers: [10.0.0.10], searches: [example.com]}
                  tolerations: [{key: example.com/busy, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
                  topologySpreadConstraints:
                    - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: scheduled}}}
                  affinity:
                    nodeAffinity:
                      requiredDuringSchedulingIgnoredDuringExecution:
                        nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}]}]
                    podAntiAffinity:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        - {weight: 10, podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {app: scheduled}}}}
                  volumes:
                    - name: empty
                    - name: scratch
                      ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: widgets.example.com}
  spec:
    group: example.com
    scope: Namespaced
    names: {kind: Widget, plural: widgets, shortNames: [wd]}
    conversion:
      strategy: Webhook
      webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: widget, namespace: widget, path: /convert}}}
    versions:
      - name: v1
        served: true
        storage: true
        additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
        selectableFields: [{jsonPath: .spec.tier}]
        subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
        schema:
          openAPIV3Schema:
            type: object
            properties:
              metadata: {type: object}
              spec:
                type: object
                x-kubernetes-validations: [{rule: "self.size < 10 || self.tier == 'gold'", message: too many, fieldPath: .size}]
                properties:
                  size: {type: integer, minimum: 0, default: 1, x-kubernetes-validations: [{rule: self != 101}]}
                  tier: {type: string, enum: [gold, tin], pattern: '^[a-z]+$'}
                  surge: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
                  labels: {type: object, additionalProperties: {type: string}}
                  template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
                  source:
                    type: object
                    properties: {url: {type: string}, path: {type: string}}
                    oneOf: [{required: [url]}, {properties: {path: {minLength: 1}}}]
                  ports:
                    type: array
                    maxItems: 8
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [name]
                    items:
                      type: object
                      required: [name]
                      properties: {name: {type: string, maxLength: 15, x-kubernetes-validations: [{rule: self == oldSelf}]}}
- apiVersion: v1
  kind: Service
  metadata: {name: metrics}
  spec: {selector: {app: widget}, ports: [{name: web, port: 80, targetPort: web}, {name: secure, port: 443}]}
- {apiVersion: v1, kind: Service, metadata: {name: public}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: info}, binaryData: {logo: YQ==}}
- {apiVersion: v1, kind: Secret, metadata: {name: token}, type: kubernetes.io/tls, data: {tls.crt: YQ==}, stringData: {tls.key: a}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: worker}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: workers}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
  subjects: [{kind: ServiceAccount, name: worker, namespace: widget}, {kind: Group, name: team}]
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: widget}, spec: {minAvailable: 1, selector: {matchLabels: {app: widget}}}}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: widget}
  spec:
    podSelector: {matchLabels: {app: widget}}
    ingress: [{ports: [{port: 8080, endPort: 8090}], from: [{namespaceSelector: {}}]}]
    egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.2.0.0/16]}}]}]
