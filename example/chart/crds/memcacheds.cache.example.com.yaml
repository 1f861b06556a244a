apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: memcacheds.cache.example.com
spec:
  group: cache.example.com
  names:
    kind: Memcached
    listKind: MemcachedList
    plural: memcacheds
    singular: memcached
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [size]
              properties:
                size:
                  description: The number of Memcached pods.
                  type: integer
                  minimum: 0
            status:
              type: object
              properties:
                size:
                  description: The number of pods that exist.
                  type: integer
                nodes:
                  description: The names of the pods.
                  type: array
                  items:
                    type: string
