apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: memcached-operator.v1.2.0
  annotations:
    capabilities: Seamless Upgrades
    categories: Database
    containerImage: localhost:5000/example/memcached-operator:1.2.0
    createdAt: "2026-12-01T09:00:00Z"
    description: Runs Memcached at the size that you ask for.
    repository: https://example.com/memcached-operator
    support: Example
    alm-examples: |-
      [
        {
          "apiVersion": "cache.example.com/v1",
          "kind": "Memcached",
          "metadata": {
            "name": "cache"
          },
          "spec": {
            "size": 2
          }
        }
      ]
  labels:
    operatorframework.io/arch.amd64: supported
spec:
  version: 1.2.0
  displayName: Memcached Operator
  description: |
    Create a `Memcached` with a `size`, and the operator runs that many pods and lists them in its status.
  maturity: alpha
  minKubeVersion: 1.29.0
  keywords: [memcached, cache]
  provider:
    name: Example
  maintainers:
    - name: Example
      email: maintainers@example.com
  links:
    - name: Source
      url: https://example.com/memcached-operator
  icon:
    - mediatype: image/svg+xml
      base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCA2NCA2NCI+PHJlY3Qgd2lkdGg9IjY0IiBoZWlnaHQ9IjY0IiByeD0iMTIiIGZpbGw9IiMzMjZjZTUiLz48Y2lyY2xlIGN4PSIzMiIgY3k9IjMyIiByPSIxNCIgZmlsbD0iI2ZmZiIvPjwvc3ZnPg==
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: true}
    - {type: MultiNamespace, supported: false}
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
      - name: memcacheds.cache.example.com
        version: v1
        kind: Memcached
        displayName: Memcached
        description: A group of Memcached pods.
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: memcached-operator
          rules:
            - apiGroups: [cache.example.com]
              resources: [memcacheds]
              verbs: [get, list, watch]
            - apiGroups: [cache.example.com]
              resources: [memcacheds/status, memcacheds/finalizers]
              verbs: [patch, update]
            - apiGroups: [apps]
              resources: [deployments]
              verbs: [create, patch]
            - apiGroups: [""]
              resources: [pods]
              verbs: [list]
      deployments:
        - name: memcached-operator
          spec:
            replicas: 1
            selector:
              matchLabels:
                app.kubernetes.io/name: memcached-operator
            template:
              metadata:
                labels:
                  app.kubernetes.io/name: memcached-operator
              spec:
                serviceAccountName: memcached-operator
                securityContext:
                  runAsNonRoot: true
                  seccompProfile: {type: RuntimeDefault}
                containers:
                  - name: manager
                    image: localhost:5000/example/memcached-operator:1.2.0
                    env:
                      - name: RELATED_IMAGE_MEMCACHED
                        value: docker.io/library/memcached:1.6
                      - name: WATCH_NAMESPACE
                        valueFrom:
                          fieldRef:
                            fieldPath: metadata.annotations['olm.targetNamespaces']
                    resources:
                      requests: {cpu: 10m, memory: 16Mi}
                    securityContext:
                      allowPrivilegeEscalation: false
                      capabilities: {drop: [ALL]}
  relatedImages:
  - name: memcached
    image: docker.io/library/memcached:1.6
