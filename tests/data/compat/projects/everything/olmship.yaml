# Every key of the config. Each hub is a folder, and no host here exists.
format: 1
package: cog-operator
version: 1.2.3
createdAt: "2026-02-03T04:05:06Z"
channels: [stable, fast]
defaultChannel: stable
prereleaseChannels: [candidate]
replaces: 1.1.0
skips: [1.1.1]
skipRange: ">=1.1.0 <{{ version }}"
manifests:
  - path: deploy
  - kustomize: config
  - helm: {chart: chart, values: [olm-values.yaml], releaseName: cog}
samples: [samples]
values:
  provider: Acme
  keywords: [cog, "on"]
  limits: {teeth: 12, greased: true}
  switch: on
  oilerVersion: 4.20
  lines: "Turns cogs.\nNote: # is no comment."
annotations: {example.com/team: cogs}
exclude: ["*.debug.yaml", Namespace]
patches:
  - kind: ClusterServiceVersion
    merge: {spec: {maturity: stable}}
  - kind: Service
    name: metrics
    operations: [{op: remove, path: /spec/clusterIP}]

images:
  operator:
    name: registry.invalid/acme/cog-operator
    tag: "v{{ version }}"
    current: {version: 1.1.0, image: "registry.invalid/acme/cog-operator:old"}
    placeholder: controller
    platforms: [linux/amd64]
    base: scratch
    files: [{from: "image/{{ os }}-{{ arch }}/manager", to: /manager}]
    entrypoint: [/manager]
    user: "65532"
    env: {SPEED: slow}
    labels: {version: "{{ version }}"}
  bundle: {name: registry.invalid/acme/bundle}
  catalog: {name: registry.invalid/acme/catalog}
  related: {oiler: "registry.invalid/acme/oiler:4.20"}
  pin: false
registries:
  registry.invalid: {plainHttp: false, ca: ca.pem, usernameEnv: COG_USER, passwordEnv: COG_PASSWORD, timeout: 5}

hubs:
  operatorhub:
    repo: hubs/operatorhub
    updateGraph: replaces-mode
    reviewers: [cog-bot]
  openshift:
    repo: hubs/openshift
    openshiftVersions: v4.18
    replaces: cog-operator.v1.1.0
    annotations: {example.com/platform: openshift}
    exclude: [ConfigMap/copied]
    patches:
      - kind: Service
        name: metrics
        merge: {metadata: {labels: {platform: openshift}}}
        operations: [{op: replace, path: /spec/ports/0/port, value: 8443}]
  internal:
    repo: hubs/internal
    branch: releases
    rules: openshift
    api: https://forge.invalid/api/v3
    fork: acme/operators
    tokenEnv: COG_TOKEN
    package: acme-cogs
    channels: [gold]
    defaultChannel: gold
    values: {tier: gold}
    openshiftVersions: v4.18-v4.19
    catalog: {template: basic, versions: [v4.18, v4.19]}
    images:
      operator:
        name: registry.invalid/internal/cog-operator
        tag: "{{ version }}-internal"
        current: {version: 1.1.0, image: "registry.invalid/internal/cog-operator:old"}
        placeholder: controller
        platforms: [linux/amd64]
        dockerfile: image/Dockerfile
        context: image
        target: runtime
        buildArgs: {VERSION: "{{ version }}"}
        builder: buildah
      bundle: {name: registry.invalid/internal/bundle}
      catalog: {name: registry.invalid/internal/catalog, base: "registry.invalid/opm:v1"}
      related: {oiler: "registry.invalid/internal/oiler:4.20"}
      pin: true

bump:
  tagPrefix: cog-
  files:
    - path: chart/Chart.yaml
    - {path: "deploy/*.yaml", fields: ['metadata.labels["app.kubernetes.io/version"]']}
    - {path: Makefile, variable: TAG}
    - {path: version.txt, pattern: "cog-operator {{ version }}"}
check:
  waive:
    - {rule: bundle/missing-resource-requests, matching: manager, reason: The cogs do not mind.}
test:
  contexts: [cogs]
  installModes: [AllNamespaces]
  approval: Automatic
  channel: stable
  timeout: 60
  settle: 1
  restricted: true
  pullSecret: true
  catalogs: ["registry.invalid/acme/dependencies:latest"]
  olm: [olm.yaml]
  setup: [secret.yaml]
  expect:
    - condition: {resource: Cog, type: Ready, status: "True"}
    - field: {resource: Cog/small, path: status.teeth, equals: 12}
    - pods: {selector: app=cog, ready: 1}
    - command: [./smoke.sh, --quick]
submit:
  author: {name: Cog Bot, email: bot@example.com}
  template: pull-request.md.tera
  draft: true
  webhookEnv: COG_WEBHOOK
