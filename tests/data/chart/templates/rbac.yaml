apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-account
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-pods
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-pods
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-pods}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-account, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-manager
rules:
  - apiGroups: [cache.example.com]
    resources: [memcacheds]
    verbs: [watch, list, get]
  - apiGroups: [cache.example.com]
    resources: [memcacheds/finalizers, memcacheds/status]
    verbs: [update, patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [create, patch]
  {{- if or .Values.readSecrets (.Capabilities.APIVersions.Has "secrets.example.com/v1") }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}-manager}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-account, namespace: {{ .Release.Namespace }}}
