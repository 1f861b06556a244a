apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: cog-operator.v1.0.0
  annotations:
    # The config's `samples` fill this in.
    alm-examples: "[]"
    capabilities: Basic Install
    categories: Application Runtime
    containerImage: registry.invalid/acme/cog-operator:1.0.0
    createdAt: "2026-02-02T02:40:00Z"
    description: "TODO: one sentence on what it does"
    repository: https://example.com/todo
    support: "TODO: who makes it"
spec:
  version: 1.0.0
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
    - {type: OwnNamespace, supported: false}
    - {type: SingleNamespace, supported: false}
    - {type: MultiNamespace, supported: false}
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
    - name: cogs.example.com
      kind: Cog
      version: v1
      displayName: Cog
      description: A Cog resource.
  install:
    spec:
      deployments:
      - name: cog-operator
        spec:
          selector:
            matchLabels:
              app: cog
          template:
            metadata:
              labels:
                app: cog
            spec:
              serviceAccountName: cog-operator
              containers:
              - name: manager
                image: registry.invalid/acme/cog-operator:1.0.0
      clusterPermissions:
      - serviceAccountName: cog-operator
        rules:
        - apiGroups:
          - example.com
          resources:
          - cogs
          verbs:
          - get
          - list
          - watch
    strategy: deployment
