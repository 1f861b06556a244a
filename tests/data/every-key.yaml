# Two configs that together use every key of `olmship schema`. When you add a key to the config, add it here.
# They are only loaded, in a copy of the example, and nothing is built or pushed.
format: 1
package: memcached-operator
version: 1.2.0
createdAt: "2026-02-03T04:05:06Z"
olm: [classic, v1]
channels: [stable, fast]
defaultChannel: stable
prereleaseChannels: [candidate]
replaces: 1.1.0
skips: [1.1.1]
skipRange: ">=1.1.0 <{{ version }}"
folders: {templates: templates, bundle: bundle, dist: dist}
manifests: &manifests
  - path: deploy
  - kustomize: {path: config, args: [--enable-helm]}
  - helm: {chart: chart, values: [olm-values.yaml], set: {replicas: 2}, releaseName: cache, args: [--no-hooks]}
  - commands: [[make, manifests]]
samples: [example/sample.yaml]
serviceAccounts: [memcached]
placeholders: {"${TIER}": gold}
values: {provider: Acme}
valueFiles: {description: example/README.md}
annotations: {example.com/team: caches}
include: [Service/metrics]
exclude: [Namespace]
patches: &patches
  - {kind: ClusterServiceVersion, merge: {spec: {maturity: stable}}}
  - {kind: Deployment, strategic: {spec: {replicas: 2}}}
  - {kind: Service, name: metrics, operations: [{op: remove, path: /spec/clusterIP}]}

images:
  operator: &assembled-operator
    name: registry.invalid/operator
    tag: "v{{ version }}"
    current: {version: 1.1.0, image: "registry.invalid/operator:old"}
    placeholder: controller
    platforms: [linux/amd64]
    base: scratch
    files: [{from: example/operator, to: /opt}]
    entrypoint: [/opt/operator.sh]
    user: "65532"
    env: {LOG_LEVEL: info}
    labels: {version: "{{ version }}"}
  own: &own-images
    worker:
      name: registry.invalid/worker
      tag: "v{{ version }}"
      current: {version: 1.1.0, image: "registry.invalid/worker:old"}
      placeholder: worker
      platforms: [linux/amd64]
      base: scratch
      files: [{from: example/operator, to: /opt}]
      entrypoint: [/opt/operator.sh]
      user: "65532"
      env: {LOG_LEVEL: info}
      labels: {version: "{{ version }}"}
    exporter:
      name: registry.invalid/exporter
      dockerfile: exporter/Dockerfile
      context: exporter
      target: runtime
      buildArgs: {VERSION: "{{ version }}"}
      builder: buildah
  bundle: {name: registry.invalid/bundle}
  catalog: &catalog-image {name: registry.invalid/catalog, base: "registry.invalid/opm:v1", history: false}
  related: {memcached: "registry.invalid/memcached:1.6"}
  relatedFromEnv: true
  pin: true
  disconnected: false
  sign: {key: cosign.key, publicKey: cosign.pub}
registries:
  registry.invalid: {plainHttp: false, ca: ca.pem, usernameEnv: ACME_USER, passwordEnv: ACME_PASSWORD, timeout: 5}

hubs:
  operatorhub:
    repo: example/hubs/operatorhub
    updateGraph: replaces-mode
    reviewers: [release-bot]
  internal:
    repo: example/hubs/openshift
    branch: releases
    rules: certified
    projectId: 0123456789abcdef01234567
    containerPolicy: true
    api: https://forge.invalid/api/v3
    fork: acme/operators
    tokenEnv: ACME_TOKEN
    package: acme-cache
    folder: cache
    bundle: bundle-internal
    channels: [gold]
    defaultChannel: gold
    replaces: 1.0.0
    openshiftVersions: v4.18-v4.19
    catalog: {template: basic, versions: [v4.18, v4.19]}
    bundleRepository: registry.invalid/published
    releaseConfig: {templates: [basic.yaml], channels: [gold], skips: [1.1.0], skipRange: "<{{ version }}"}
    manifests: *manifests
    values: {provider: Acme Internal}
    annotations: {example.com/platform: openshift}
    exclude: [ConfigMap/debug]
    patches: *patches
    images:
      operator: *assembled-operator
      own: *own-images
      bundle: {name: registry.invalid/internal-bundle}
      catalog: *catalog-image
      related: {memcached: "registry.invalid/internal-memcached:1.6"}
      relatedFromEnv: false
      pin: true
      disconnected: true

bump:
  tagPrefix: cache-
  paths: [example]
  projects: [hub/olmship.yaml]
  files:
    - {path: "deploy/*.yaml", fields: [metadata.labels.version]}
    - {path: Makefile, variable: TAG}
    - {path: version.txt, pattern: "cache {{ version }}"}
check:
  waive: [{rule: bundle/missing-resource-requests, matching: manager, reason: The cluster sets defaults.}]
test:
  contexts: [staging]
  kubernetes: [v1.34.0]
  auditLog: audit.log
  installModes: [AllNamespaces]
  approval: Automatic
  channel: stable
  timeout: 60
  settle: 1
  restricted: true
  pullSecret: true
  catalogs: ["registry.invalid/dependencies:latest"]
  olm: [olm.yaml]
  setup: [secret.yaml]
  expect:
    - condition: {resource: Memcached, type: Ready, status: "True"}
    - field: {resource: Memcached/sample, path: spec.size, equals: 2}
    - pods: {selector: app=memcached, ready: 2}
    - command: [./smoke.sh, --quick]
submit:
  author: {name: Release Bot, email: bot@example.com}
  template: pull-request.md.tera
  draft: true
  webhookEnv: ACME_WEBHOOK
publish:
  chart: {path: chart, repository: "oci://registry.invalid/charts", values: [ci-values.yaml], apiVersions: [monitoring.coreos.com/v1]}
  manifest: {namespace: memcached-system}
  release: {repo: "https://forge.invalid/acme/operator.git", api: "https://forge.invalid/api/v3", tokenEnv: ACME_TOKEN, adoptDraft: true}
---
# The keys that conflict with the first config: a Dockerfile instead of `base`, and `keyless` instead of `key`.
package: memcached-operator
version: 1.2.0
images:
  operator: &built-operator
    name: registry.invalid/operator
    dockerfile: Dockerfile
    context: .
    target: runtime
    buildArgs: {VERSION: "{{ version }}"}
    builder: buildah
  sign:
    keyless: {identity: "https://ci.invalid/release", issuer: "https://ci.invalid"}
    transparencyLog: true
hubs:
  operatorhub:
    repo: example/hubs/operatorhub
    images: {operator: *built-operator}
