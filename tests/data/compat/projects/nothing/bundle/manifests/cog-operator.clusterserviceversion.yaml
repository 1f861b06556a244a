apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: cog-operator.v0.1.0
  annotations:
    # The config's `samples` fill this in.
    alm-examples: "[]"
    capabilities: Basic Install
    categories: Application Runtime
    containerImage: example.com/todo/cog-operator:0.1.0
    createdAt: "2026-02-02T02:40:00Z"
    description: "TODO: one sentence on what it does"
    repository: https://example.com/todo
    support: "TODO: who makes it"
spec:
  version: 0.1.0
  displayName: Cog Operator
  description: |
    TODO: one sentence on what it does

    See the [documentation](https://example.com/todo).
  maturity: alpha
  keywords:
    - cog-operator
  provider:
    name: "TODO: who makes it"
  maintainers:
    - name: "TODO: who makes it"
      email: todo@example.com
  links:
    - name: Source
      url: https://example.com/todo
  icon:
    - mediatype: image/svg+xml
      base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTIiIGZpbGw9IiMzMjZjZTUiLz48Y2lyY2xlIGN4PSIzMiIgY3k9IjMyIiByPSIxNCIgZmlsbD0iI2ZmZiIvPjwvc3ZnPg==
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: true}
    - {type: MultiNamespace, supported: false}
    - {type: AllNamespaces, supported: true}
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: cog-operator
          rules:
            - apiGroups: [""]
              resources: [events]
              verbs: [create, patch]
      deployments:
        - name: cog-operator
          spec:
            replicas: 1
            selector:
              matchLabels:
                app.kubernetes.io/name: cog-operator
            template:
              metadata:
                labels:
                  app.kubernetes.io/name: cog-operator
              spec:
                serviceAccountName: cog-operator
                containers:
                  - name: manager
                    image: example.com/todo/cog-operator:0.1.0
                    env:
                      - name: WATCH_NAMESPACE
                        valueFrom:
                          fieldRef:
                            fieldPath: metadata.annotations['olm.targetNamespaces']
