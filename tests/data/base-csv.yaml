# A base CSV as kubebuilder keeps it: no version, no Deployment, and an entry for a CRD that is gone.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: gear-operator.v0.0.0
  namespace: placeholder
  annotations:
    alm-examples: "[]"
    capabilities: Basic Install
    categories: Database
    description: Turns gears.
    support: Acme
spec:
  version: 0.0.0
  displayName: Gear
  description: Turns gears, and keeps them turning.
  minKubeVersion: 1.25.0
  provider: {name: Acme}
  keywords: [gear]
  maintainers: [{name: Acme, email: gears@example.com}]
  links: [{name: Source, url: "https://example.com/gears"}]
  icon: [{mediatype: image/svg+xml, base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciLz4=}]
  install: {strategy: "", spec: {deployments: null}}
  installModes: [{type: AllNamespaces, supported: true}]
  customresourcedefinitions:
    owned:
      - {name: gears.example.com, version: v1, kind: Gear, displayName: Gear, description: A toothed wheel.}
      - {name: levers.example.com, version: v1, kind: Lever}
