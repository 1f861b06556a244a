apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cogs.example.com
spec:
  group: example.com
  names: {kind: Cog, plural: cogs}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: cog-operator, namespace: cogs}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cog-operator}
rules: [{apiGroups: [example.com], resources: [cogs], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cog-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cog-operator}
subjects: [{kind: ServiceAccount, name: cog-operator, namespace: cogs}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cog-operator, namespace: cogs}
spec:
  selector:
    matchLabels: {app: cog}
  template:
    metadata:
      labels: {app: cog}
    spec:
      serviceAccountName: cog-operator
      containers:
        - name: manager
          image: registry.invalid/acme/cog-operator:1.0.0
