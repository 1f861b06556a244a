apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: cog-operator.v1.2.3
  annotations:
    capabilities: Basic Install
    categories: Database
    containerImage: registry.invalid/acme/cog-operator:v1.2.3
    createdAt: "2026-02-03T04:05:06Z"
    description: Turns cogs.
    support: Acme
    alm-examples: |-
      [
        {
          "apiVersion": "example.com/v1",
          "kind": "Cog",
          "metadata": {
            "name": "small"
          },
          "spec": {
            "teeth": 12
          }
        }
      ]
    olm.skipRange: ">=1.1.0 <1.2.3"
spec:
  version: 1.2.3
  displayName: Cog Operator
  description: |
    Turns cogs.
    Note: # is no comment.
  minKubeVersion: 1.29.0
  provider: {name: Acme}

  maintainers: [{name: Acme, email: cogs@example.com}]
  icon: [{mediatype: image/svg+xml, base64data: PHN2Zy8+}]
  keywords: [cog, "on"]
  links: [{name: Source, url: "https://example.com/cogs"}]
  installModes: [{type: AllNamespaces, supported: true}]
  customresourcedefinitions:
    owned: [{name: cogs.example.com, version: v1, kind: Cog, displayName: Cog, description: A cog.}]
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
                image: registry.invalid/acme/cog-operator:v1.2.3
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
  replaces: cog-operator.v1.1.0
  skips:
  - cog-operator.v1.1.1
  maturity: stable
  relatedImages:
  - name: oiler
    image: registry.invalid/acme/oiler:4.20
