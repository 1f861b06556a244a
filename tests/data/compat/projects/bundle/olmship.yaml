# yaml-language-server: $schema=olmship.schema.json
package: cog-operator

# `olmship bump` changes these two.
version: 1.1.0
createdAt: "2026-01-01T00:00:00Z"

# The channels that a release joins. `replaces` comes from each hub.
channels:
- stable

# Versions that upgrade straight to this release.
skipRange: ">=1.0.0 <{{ version }}"

# For metadata/annotations.yaml.
annotations:
  com.redhat.openshift.versions: v4.18

# With `dockerfile`, or `base` and `files`, olmship builds the operator's image.
images:
  operator:
    name: registry.invalid/acme/cog-operator

# Where releases go.
hubs:
  operatorhub: {}
  openshift: {}
