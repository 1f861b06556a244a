# Changes to widget.yaml, each with what real OLM did and what `check` must find. The real_olm tests run them again.
pattern-added:
  new: {schema#/properties/owner/pattern: "^[a-z]+$", csv#/metadata/annotations/alm-examples: &bare '[{"apiVersion": "NAME.example.com/v1", "kind": "Widget", "metadata": {"name": "sample"}, "spec": {}}]'}
  stalls: owner
  stalls_on_v1: pattern
  finds: [error upgrade/schema-tightened]
max-items-added:
  new: {schema#/properties/zones/maxItems: 2, csv#/metadata/annotations/alm-examples: *bare}
  stalls: zones
  stalls_on_v1: maxItems
  finds: [error upgrade/schema-tightened]
format-added:
  new: {schema#/properties/owner/format: uuid, csv#/metadata/annotations/alm-examples: *bare}
  stalls: owner
  stalls_on_v1: Format
  finds: [error upgrade/schema-tightened]
minimum-that-examples-meet:
  new: {schema#/properties/size/minimum: 1}
  stalls_on_v1: minimum
  finds: [warning upgrade/schema-tightened]
maximum-raised:
  old: {schema#/properties/size/maximum: 10}
  new: {schema#/properties/size/maximum: 100}
integer-becomes-number:
  new: {schema#/properties/size/type: number}
  stalls_on_v1: type changed
optional-field-added:
  new: {schema#/properties/colour: {type: string, default: blue}}
secret-type-changed:
  all: {manifests/secret.yaml: {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: a}}}
  new: {manifests/secret.yaml#/type: kubernetes.io/basic-auth}
  stalls: immutable
  stalls_on_v1: immutable
  finds: [error upgrade/immutable-field-changed]
service-becomes-headless:
  all: {manifests/service.yaml: &service {apiVersion: v1, kind: Service, metadata: {name: metrics}, spec: {ports: [{port: 80}]}}}
  new: {manifests/service.yaml#/spec/clusterIP: None}
  stalls: clusterIP
  stalls_on_v1: clusterIP
  finds: [error upgrade/immutable-field-changed]
service-port-changed:
  all: {manifests/service.yaml: *service}
  new: {manifests/service.yaml#/spec/ports/0/port: 8080}
priority-changed:
  all: {manifests/priority.yaml: &priority {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NAME}, value: 10}}
  new: {manifests/priority.yaml#/value: 20}
  stalls: value
  stalls_on_v1: value
  finds: [error upgrade/immutable-field-changed]
priority-skips-a-release:
  old: {manifests/priority.yaml: *priority}
  third: {manifests/priority.yaml: *priority, manifests/priority.yaml#/value: 20}
  stalls: value
  finds: [error upgrade/immutable-field-changed]
binding-skips-a-release:
  old: {manifests/binding.yaml: &binding {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAME}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}}
  third: {manifests/binding.yaml: *binding, manifests/binding.yaml#/roleRef/name: edit}
  stalls: roleRef
  finds: [error upgrade/immutable-field-changed]
role-binding-skips-a-release:
  old: {manifests/binding.yaml: *binding, manifests/binding.yaml#/kind: RoleBinding}
  third: {manifests/binding.yaml: *binding, manifests/binding.yaml#/kind: RoleBinding, manifests/binding.yaml#/roleRef/name: edit}
  stalls: roleRef
  finds: [error upgrade/immutable-field-changed]
secret-skips-a-release:
  old: {manifests/secret.yaml: &key {apiVersion: v1, kind: Secret, metadata: {name: key}}}
  third: {manifests/secret.yaml: *key, manifests/secret.yaml#/type: example.com/key}
  finds: [warning upgrade/settings-dropped]
config-changed:
  all: {manifests/map.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: a}}}
  new: {manifests/map.yaml#/data/level: b}
strategy-becomes-recreate:
  new: {csv#/spec/install/spec/deployments/0/spec/strategy: {type: Recreate}}
selector-expression-added:
  new: {csv#/spec/install/spec/deployments/0/spec/selector/matchExpressions: [{key: app, operator: Exists}]}
  stalls: selector
  stalls_on_v1: selector
  finds: [error upgrade/selector-changed]
map-value-described:
  all: {schema#/properties/tags: {type: object, additionalProperties: {type: string}}}
  new: {schema#/properties/tags/additionalProperties/description: A tag.}
  stalls_on_v1: spec.tags
served-version-without-a-field:
  new: {crd#/spec/versions/-: {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}}}
  stalls_on_v1: v1 -> v2
