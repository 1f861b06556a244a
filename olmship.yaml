# yaml-language-server: $schema=docs/reference/olmship.schema.json
# The example: a small Memcached operator. example/README.md shows how to release it for real.
package: memcached-operator

# `olmship bump` changes these two.
version: 1.2.0
createdAt: "2026-12-01T09:00:00Z"

channels: [stable]
samples: [example/sample.yaml]

images:
  operator:
    name: localhost:5000/example/memcached-operator
    context: example/operator
    dockerfile: example/operator/Dockerfile
  related:
    memcached: docker.io/library/memcached:1.6

# Folders stand in for the real hubs. Without `repo`, these two names mean the hubs on GitHub.
hubs:
  operatorhub:
    repo: example/hubs/operatorhub
  openshift:
    repo: example/hubs/openshift
    openshiftVersions: v4.16

test:
  expect:
    - pods: {selector: app.kubernetes.io/name=memcached, ready: 2}
    - field: {resource: Memcached, path: status.size, equals: 2}

# To publish without a hub too, install helm and uncomment these lines.
# publish:
#   chart: {path: example/chart, repository: "oci://localhost:5000/example/charts"}
#   manifest: {namespace: memcached-system}
