# yaml-language-server: $schema=olmship.schema.json
package: cog-operator

# `olmship bump` changes these two.
version: 1.0.0
createdAt: "2026-02-02T02:40:00Z"

# The channels that a release joins. `replaces` comes from each hub.
channels:
- stable

# Folded into the bundle on each render.
manifests:
- path: deploy

# These become alm-examples, and the test's resources.
samples:
- deploy/sample.yaml

# For templates, as {{ values.name }}.
values:
  displayName: Cog Operator
  summary: "TODO: one sentence on what it does"
  provider: "TODO: who makes it"
  email: todo@example.com
  repository: https://example.com/todo

# With `dockerfile`, or `base` and `files`, olmship builds the operator's image.
images:
  operator:
    name: registry.invalid/acme/cog-operator

# Where releases go.
hubs:
  operatorhub: {}
  openshift: {}

# Other places that hold the version.
bump:
  files:
  - path: deploy/operator.yaml
    fields:
    - spec.template.spec.containers[0].image
