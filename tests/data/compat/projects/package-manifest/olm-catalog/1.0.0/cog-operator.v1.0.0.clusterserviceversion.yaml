apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: cog-operator.v1.0.0
  annotations:
    alm-examples: '[{"apiVersion": "example.com/v1", "kind": "Cog", "metadata": {"name": "small"}}]'
    capabilities: Basic Install
    categories: Database
    containerImage: registry.invalid/acme/cog-operator:1.0.0
    createdAt: "2026-01-01T00:00:00Z"
    description: Turns cogs.
    support: Acme
spec:
  version: 1.0.0
  displayName: Cog Operator
  description: Turns cogs, and keeps them oiled.
  minKubeVersion: 1.29.0
  provider: {name: Acme}
  links: [{name: Source, url: "https://example.com/cogs"}]
  maintainers: [{name: Acme, email: cogs@example.com}]
  icon: [{mediatype: image/svg+xml, base64data: PHN2Zy8+}]
  installModes: [{type: AllNamespaces, supported: true}]
  customresourcedefinitions:
    owned: [{name: cogs.example.com, version: v1, kind: Cog, displayName: Cog, description: A cog.}]
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: cog-operator
          rules: [{apiGroups: [example.com], resources: [cogs], verbs: [get, list, watch]}]
      deployments:
        - name: cog-operator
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
