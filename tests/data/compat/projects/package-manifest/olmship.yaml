# yaml-language-server: $schema=olmship.schema.json
package: cog-operator

# `olmship bump` changes these two.
version: 1.0.0
createdAt: "2026-01-01T00:00:00Z"

# The channels that a release joins. `replaces` comes from each hub.
channels:
- beta

# With `dockerfile`, or `base` and `files`, olmship builds the operator's image.
images:
  operator:
    name: registry.invalid/acme/cog-operator

# Where releases go.
hubs:
  operatorhub: {}
  openshift: {}
