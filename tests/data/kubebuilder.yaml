# The files of a repository that is laid out as kubebuilder's are, by their paths.
PROJECT: |
  projectName: memcached-operator
  version: "3"
Dockerfile: |
  FROM scratch
  COPY cmd /cmd
.dockerignore: |
  **
  !**/*.go
cmd/main.go: package main
config/default/kustomization.yaml: |
  namespace: memcached-operator-system
  namePrefix: memcached-operator-
  resources: [../crd, ../manager]
config/crd/kustomization.yaml: "resources: [memcacheds.yaml]"
config/crd/memcacheds.yaml: |
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: memcacheds.cache.example.com}
  spec:
    group: cache.example.com
    names: {kind: Memcached, plural: memcacheds}
    scope: Namespaced
    versions:
      - name: v1alpha1
        served: true
        storage: true
        schema:
          openAPIV3Schema: {type: object, description: A cache., x-kubernetes-preserve-unknown-fields: true}
config/manager/kustomization.yaml: "resources: [manager.yaml]"
config/manager/manager.yaml: |
  {apiVersion: v1, kind: Namespace, metadata: {name: system, labels: {control-plane: manager}}}
  ---
  {apiVersion: v1, kind: ServiceAccount, metadata: {name: manager}}
  ---
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: manager}
  rules: [{apiGroups: [cache.example.com], resources: [memcacheds], verbs: [get, list, watch, update]}]
  ---
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: manager}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager}
  subjects: [{kind: ServiceAccount, name: manager}]
  ---
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: manager}
  spec:
    selector: {matchLabels: {control-plane: manager}}
    template:
      metadata: {labels: {control-plane: manager}}
      spec:
        serviceAccountName: manager
        containers: [{name: manager, image: "controller:latest"}]
# No operator runs where OLM is replayed, so the sample brings its own condition.
config/samples/memcached.yaml: |
  apiVersion: cache.example.com/v1alpha1
  kind: Memcached
  metadata: {name: sample}
  status: {conditions: [{type: Available, status: "True"}]}
