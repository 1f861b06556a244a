# A bundle on which no rule fires, by file. Tests fill in NAME, IMAGE and the version.
metadata/annotations.yaml:
  annotations:
    operators.operatorframework.io.bundle.mediatype.v1: registry+v1
    operators.operatorframework.io.bundle.manifests.v1: manifests/
    operators.operatorframework.io.bundle.metadata.v1: metadata/
    operators.operatorframework.io.bundle.package.v1: NAME
    operators.operatorframework.io.bundle.channels.v1: stable
    operators.operatorframework.io.bundle.channel.default.v1: stable
    com.redhat.openshift.versions: v4.16
manifests/widgets.yaml:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: widgets.NAME.example.com}
  spec:
    group: NAME.example.com
    names: {kind: Widget, listKind: WidgetList, plural: widgets, singular: widget}
    scope: Namespaced
    versions:
      - name: v1
        served: true
        storage: true
        schema:
          openAPIV3Schema:
            type: object
            properties:
              spec:
                type: object
                properties:
                  size: {type: integer}
                  owner: {type: string}
                  zones: {type: array, items: {type: string}}
manifests/NAME.clusterserviceversion.yaml:
  apiVersion: operators.coreos.com/v1alpha1
  kind: ClusterServiceVersion
  metadata:
    name: NAME.vX.Y.Z
    labels: {operatorframework.io/arch.amd64: supported}
    annotations:
      alm-examples: '[{"apiVersion": "NAME.example.com/v1", "kind": "Widget", "metadata": {"name": "sample"}, "spec": {"size": 5, "owner": "Team Blue", "zones": ["a", "b", "c"]}}]'
      capabilities: Basic Install
      categories: Developer Tools
      containerImage: IMAGE
      createdAt: 2026-01-01T00:00:00Z
      description: Looks after the widgets of a cluster.
      repository: https://example.com/widget
      support: Example
  spec:
    version: X.Y.Z
    displayName: Widget Operator
    description: Looks after the widgets of a cluster.
    minKubeVersion: 1.29.0
    icon: [{base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciLz4=, mediatype: image/svg+xml}]
    keywords: [widget]
    maintainers: [{name: Example, email: team@example.com}]
    provider: {name: Example}
    links: [{name: Source, url: "https://example.com/widget"}]
    relatedImages: [{name: helper, image: "example.com/helper:X.Y.Z"}]
    installModes:
      - {type: OwnNamespace, supported: true}
      - {type: SingleNamespace, supported: true}
      - {type: MultiNamespace, supported: false}
      - {type: AllNamespaces, supported: true}
    customresourcedefinitions:
      owned: [{name: widgets.NAME.example.com, version: v1, kind: Widget, displayName: Widget, description: A widget.}]
    install:
      strategy: deployment
      spec:
        permissions:
          - serviceAccountName: NAME
            rules: [{apiGroups: [NAME.example.com], resources: [widgets], verbs: [get, list, watch]}]
        deployments:
          - name: NAME
            spec:
              replicas: 1
              selector: {matchLabels: {app: NAME}}
              template:
                metadata: {labels: {app: NAME}}
                spec:
                  serviceAccountName: NAME
                  terminationGracePeriodSeconds: 0
                  containers:
                    - name: manager
                      image: IMAGE
                      env: [{name: VERSION, value: X.Y.Z}]
                      resources: {requests: {cpu: 1m, memory: 8Mi}}
