# What each call printed and wrote in projects/everything. In a path, `*` is any entry of a list or a mapping.
# `edit` changes a file first, and `merged` puts the release into the hub `operatorhub` first.

- call: init --config new/olmship.yaml --from hubs/openshift/operators/cog-operator --format json
  exit: 0
  fields:
    array: [written, todo, notes]
    string: [written.*]

- call: init --config new/olmship.yaml --format json
  exit: 0
  fields:
    array: [written, todo, notes]
    string: [written.*, todo.*, notes.*]

- call: bump minor --format json
  exit: 0
  fields:
    array: [files]
    boolean: [changed, dryRun]
    "null": [tag]
    string: [from, to, files.*, diff]
  values:
    changed: [true]
    dryRun: [false]
    files.*: [olmship.yaml, chart/Chart.yaml, deploy/operator.yaml, Makefile, version.txt]

- call: bump patch --dry-run --format json
  exit: 0
  fields:
    array: [files]
    boolean: [changed, dryRun]
    "null": [tag]
    string: [from, to, files.*, diff]
  values:
    changed: [true]
    dryRun: [true]
    files.*: [olmship.yaml, chart/Chart.yaml, deploy/operator.yaml, Makefile, version.txt]

- call: bump 1.0.0 --format json
  exit: 2
  fields:
    array: [errors]
    number: [errors.*.exitCode]
    object: [errors.*]
    string: [errors.*.message, errors.*.help]
  values:
    errors.*.exitCode: [2]

- call: render --set exclude=null --format json
  exit: 0
  fields:
    array: [leftOut]
    boolean: [changed]
    "null": [diff]
    string: [package, version, folder, leftOut.*]
  values:
    changed: [true]

- call: render --check --set replaces=1.1.0 --set skips=[1.1.1] --format json
  exit: 0
  fields:
    array: [leftOut]
    boolean: [changed]
    string: [package, version, folder, diff]
  values:
    changed: [false]

- call: render --check --set version=1.2.4 --format json
  exit: 1
  fields:
    array: [leftOut]
    boolean: [changed]
    string: [package, version, folder, diff]
  values:
    changed: [true]

- call: check --format json
  exit: 0
  fields:
    array: [findings, findings.*.hubs, waived, waived.*.hubs, verdicts, verdicts.*.reaching, verdicts.*.direct, errors]
    number: [findings.*.line, findings.*.column, waived.*.line, waived.*.column, verdicts.*.elsewhere, bundles]
    object: [findings.*, waived.*, verdicts.*, verdicts.*.stuck]
    string: [findings.*.rule, findings.*.severity, findings.*.file, findings.*.message, findings.*.help,
      findings.*.hubs.*, waived.*.rule, waived.*.severity, waived.*.file, waived.*.message, waived.*.help,
      waived.*.hubs.*, verdicts.*.hub, verdicts.*.version, verdicts.*.reaching.*, verdicts.*.direct.*]
  values:
    findings.*.severity: [warning, note]
    waived.*.severity: [warning]

- call: check --format json
  edit:
    file: deploy/operator.yaml
    old: "app: cog"
    new: "app: gear"
  exit: 1
  fields:
    array: [findings, findings.*.hubs, waived, waived.*.hubs, verdicts, verdicts.*.reaching, verdicts.*.direct, errors]
    number: [findings.*.line, findings.*.column, findings.*.related.line, findings.*.related.column, waived.*.line,
      waived.*.column, verdicts.*.elsewhere, bundles]
    object: [findings.*, findings.*.related, waived.*, verdicts.*, verdicts.*.stuck]
    string: [findings.*.rule, findings.*.severity, findings.*.file, findings.*.message, findings.*.help,
      findings.*.related.file, findings.*.related.message, findings.*.hubs.*, waived.*.rule, waived.*.severity,
      waived.*.file, waived.*.message, waived.*.help, waived.*.hubs.*, verdicts.*.hub, verdicts.*.version,
      verdicts.*.stuck.*, verdicts.*.direct.*]
  values:
    findings.*.severity: [error, warning, note]
    waived.*.severity: [warning]

- call: check --strict --set check.waive=null
  exit: 1

- call: check hubs/openshift --hub openshift --format json
  exit: 0
  fields:
    array: [findings, waived, verdicts, errors]
    number: [findings.*.line, findings.*.column, waived.*.line, waived.*.column, bundles]
    object: [findings.*, waived.*]
    string: [findings.*.rule, findings.*.severity, findings.*.file, findings.*.message, findings.*.help, waived.*.rule,
      waived.*.severity, waived.*.file, waived.*.message, waived.*.help]
  values:
    findings.*.severity: [warning]
    waived.*.severity: [warning]

- call: check --format sarif
  exit: 0

- call: check --format github
  exit: 0

- call: graph --format json
  exit: 0
  fields:
    array: [graphs, graphs.*.channels, graphs.*.channels.*.openshift, graphs.*.channels.*.versions,
      graphs.*.channels.*.versions.*.skips, graphs.*.channels.*.edges, graphs.*.channels.*.edges.*.broken]
    boolean: [graphs.*.channels.*.default, graphs.*.channels.*.edges.*.taken]
    "null": [graphs.*.channels.*.versions.*.replaces, graphs.*.channels.*.versions.*.skipRange,
      graphs.*.channels.*.versions.*.stuckAt, graphs.*.channels.*.versions.*.next]
    object: [graphs.*, graphs.*.channels.*, graphs.*.channels.*.versions.*, graphs.*.channels.*.edges.*]
    string: [graphs.*.package, graphs.*.hub, graphs.*.mode, graphs.*.channels.*.name, graphs.*.channels.*.head,
      graphs.*.channels.*.versions.*.name, graphs.*.channels.*.versions.*.version,
      graphs.*.channels.*.versions.*.standing, graphs.*.channels.*.versions.*.next,
      graphs.*.channels.*.versions.*.replaces, graphs.*.channels.*.versions.*.skipRange,
      graphs.*.channels.*.edges.*.from, graphs.*.channels.*.edges.*.to, graphs.*.channels.*.edges.*.via,
      graphs.*.channels.*.openshift.*]
  values:
    graphs.*.mode: [replaces-mode, "file-based catalog"]
    graphs.*.channels.*.versions.*.standing: [reaches, head]
    graphs.*.channels.*.edges.*.via: [replaces]

- call: graph --hub openshift --set skips=[1.1.1] --format json
  edit:
    file: deploy/operator.yaml
    old: "app: cog"
    new: "app: gear"
  exit: 0
  fields:
    array: [graphs, graphs.*.channels, graphs.*.channels.*.openshift, graphs.*.channels.*.versions,
      graphs.*.channels.*.versions.*.skips, graphs.*.channels.*.edges, graphs.*.channels.*.edges.*.broken]
    boolean: [graphs.*.channels.*.default, graphs.*.channels.*.edges.*.taken]
    "null": [graphs.*.channels.*.versions.*.replaces, graphs.*.channels.*.versions.*.skipRange,
      graphs.*.channels.*.versions.*.next, graphs.*.channels.*.versions.*.stuckAt]
    object: [graphs.*, graphs.*.channels.*, graphs.*.channels.*.versions.*, graphs.*.channels.*.edges.*]
    string: [graphs.*.package, graphs.*.hub, graphs.*.mode, graphs.*.channels.*.name, graphs.*.channels.*.head,
      graphs.*.channels.*.versions.*.name, graphs.*.channels.*.versions.*.version,
      graphs.*.channels.*.versions.*.standing, graphs.*.channels.*.versions.*.next,
      graphs.*.channels.*.versions.*.stuckAt, graphs.*.channels.*.versions.*.replaces,
      graphs.*.channels.*.versions.*.skips.*, graphs.*.channels.*.versions.*.skipRange,
      graphs.*.channels.*.edges.*.from, graphs.*.channels.*.edges.*.to, graphs.*.channels.*.edges.*.via,
      graphs.*.channels.*.edges.*.broken.*]
  values:
    graphs.*.mode: [replaces-mode]
    graphs.*.channels.*.versions.*.standing: [blocked, head]
    graphs.*.channels.*.edges.*.via: [replaces]

- call: graph --hub openshift --from 1.0.0 --format json
  exit: 0
  fields:
    array: [paths, paths.*.openshift, paths.*.versions, paths.*.rules]
    boolean: [paths.*.reachesHead]
    "null": [paths.*.failsAt]
    object: [paths.*]
    string: [paths.*.package, paths.*.hub, paths.*.channel, paths.*.versions.*]
  values:
    paths.*.reachesHead: [true]

- call: graph --hub openshift --from 1.0.0 --format json
  edit:
    file: deploy/operator.yaml
    old: "app: cog"
    new: "app: gear"
  exit: 1
  fields:
    array: [paths, paths.*.openshift, paths.*.versions, paths.*.rules]
    boolean: [paths.*.reachesHead]
    object: [paths.*]
    string: [paths.*.package, paths.*.hub, paths.*.channel, paths.*.versions.*, paths.*.failsAt, paths.*.rules.*]
  values:
    paths.*.reachesHead: [false]

- call: graph --hub openshift --rescue 1.1.0 --format json
  edit:
    file: hubs/openshift/operators/cog-operator/1.1.0/manifests/cog-operator.clusterserviceversion.yaml
    old: "app: cog"
    new: "app: gear"
  exit: 0
  fields:
    array: [rescues, rescues.*.skips, rescues.*.rescued, rescues.*.manual, rescues.*.manual.*.rules]
    "null": [rescues.*.skipRange]
    object: [rescues.*, rescues.*.manual.*]
    string: [rescues.*.hub, rescues.*.channel, rescues.*.bad, rescues.*.release, rescues.*.replaces, rescues.*.skips.*,
      rescues.*.rescued.*, rescues.*.manual.*.version, rescues.*.manual.*.rules.*, rescues.*.manual.*.step]

- call: graph --format mermaid
  exit: 0

- call: graph --format svg
  exit: 0

- call: explain --format json
  exit: 0
  fields:
    array: [rules]
    object: [rules.*]
    string: [rules.*.rule, rules.*.severity, rules.*.description, rules.*.help]
  values:
    rules.*.severity: [error, note, warning]

- call: explain upgrade/selector-changed --format json
  exit: 0
  fields:
    string: [rule, severity, description, help]
  values:
    severity: [error]

- call: status --format json
  exit: 0
  fields:
    array: [hubs, hubs.*.labels, hubs.*.failedChecks, hubs.*.pendingChecks, hubs.*.next, errors]
    boolean: [hubs.*.isStuck, hubs.*.isDone]
    "null": [hubs.*.url]
    object: [hubs.*]
    string: [package, hubs.*.hub, hubs.*.version, hubs.*.stage, hubs.*.next.*]
  values:
    hubs.*.stage: [notSubmitted]

- call: status --hub operatorhub --format json
  merged: true
  exit: 0
  fields:
    array: [hubs, hubs.*.labels, hubs.*.failedChecks, hubs.*.pendingChecks, hubs.*.next, errors]
    boolean: [hubs.*.isStuck, hubs.*.isDone]
    "null": [hubs.*.url]
    object: [hubs.*]
    string: [package, hubs.*.hub, hubs.*.version, hubs.*.stage, hubs.*.next.*]
  values:
    hubs.*.stage: [merged]

- call: status --wait --timeout 1
  exit: 1

- call: push --dry-run --format json
  exit: 0
  fields:
    array: [steps, images, tests, pullRequests, errors]
    boolean: [dryRun]
    "null": [images.*.digest]
    number: [steps.*.seconds]
    object: [steps.*, images.*]
    string: [package, version, steps.*.step, steps.*.outcome, steps.*.detail, images.*.role, images.*.name,
      images.*.outcome, images.*.reason, images.*.digest]
  values:
    dryRun: [true]
    steps.*.step: [render, push]
    steps.*.outcome: [done, skipped]
    images.*.role: [operator, catalog, history, bundle]
    images.*.name: ["registry.invalid/internal/cog-operator:1.2.3-internal",
      "registry.invalid/internal/catalog:v1.2.3-internal", "registry.invalid/acme/cog-operator:v1.2.3",
      "registry.invalid/acme/bundle:v1.1.0-operatorhub", "registry.invalid/acme/bundle:v1.2.3-operatorhub",
      "registry.invalid/acme/catalog:v1.2.3-operatorhub", "registry.invalid/acme/bundle:v1.0.0-openshift",
      "registry.invalid/acme/bundle:v1.1.0-openshift", "registry.invalid/acme/bundle:v1.2.3-openshift",
      "registry.invalid/acme/catalog:v1.2.3-openshift", "registry.invalid/internal/bundle:v1.2.3-internal"]
    images.*.outcome: [skipped]
  writes:
    - dist/images/index.json
    - dist/images/oci-layout
    - dist/internal/operators/acme-cogs/1.2.3/manifests/acme-cogs.clusterserviceversion.yaml
    - dist/internal/operators/acme-cogs/1.2.3/metadata/annotations.yaml
    - dist/internal/operators/acme-cogs/1.2.3/release-config.yaml
    - dist/internal/operators/acme-cogs/ci.yaml
    - dist/internal/pull-request.md
    - dist/openshift/operators/cog-operator/1.2.3/manifests/cog-operator.clusterserviceversion.yaml
    - dist/openshift/operators/cog-operator/1.2.3/metadata/annotations.yaml
    - dist/openshift/pull-request.md
    - dist/operatorhub/operators/cog-operator/1.2.3/manifests/cog-operator.clusterserviceversion.yaml
    - dist/operatorhub/operators/cog-operator/1.2.3/metadata/annotations.yaml
    - dist/operatorhub/operators/cog-operator/ci.yaml
    - dist/operatorhub/pull-request.md
    - dist/images/blobs/sha256

- call: submit --dry-run --format json
  exit: 0
  fields:
    array: [steps, findings, findings.*.hubs, waived, waived.*.hubs, verdicts, verdicts.*.reaching, verdicts.*.direct,
      images, tests, pullRequests, errors]
    boolean: [dryRun]
    "null": [pullRequests.*.url]
    number: [steps.*.seconds, findings.*.line, findings.*.column, waived.*.line, waived.*.column, verdicts.*.elsewhere,
      bundles]
    object: [steps.*, findings.*, waived.*, verdicts.*, verdicts.*.stuck, pullRequests.*]
    string: [package, version, steps.*.step, steps.*.outcome, steps.*.detail, findings.*.rule, findings.*.severity,
      findings.*.file, findings.*.message, findings.*.help, findings.*.hubs.*, waived.*.rule, waived.*.severity,
      waived.*.file, waived.*.message, waived.*.help, waived.*.hubs.*, verdicts.*.hub, verdicts.*.version,
      verdicts.*.reaching.*, verdicts.*.direct.*, pullRequests.*.hub, pullRequests.*.state, pullRequests.*.diff]
  values:
    dryRun: [true]
    steps.*.step: [render, check, verify, submit]
    steps.*.outcome: [done, skipped]
    findings.*.severity: [warning, note]
    waived.*.severity: [warning]
    pullRequests.*.state: [planned]
  writes:
    - dist/internal/operators/acme-cogs/1.2.3/manifests/acme-cogs.clusterserviceversion.yaml
    - dist/internal/operators/acme-cogs/1.2.3/metadata/annotations.yaml
    - dist/internal/operators/acme-cogs/1.2.3/release-config.yaml
    - dist/internal/operators/acme-cogs/ci.yaml
    - dist/internal/pull-request.md
    - dist/openshift/operators/cog-operator/1.2.3/manifests/cog-operator.clusterserviceversion.yaml
    - dist/openshift/operators/cog-operator/1.2.3/metadata/annotations.yaml
    - dist/openshift/pull-request.md
    - dist/operatorhub/operators/cog-operator/1.2.3/manifests/cog-operator.clusterserviceversion.yaml
    - dist/operatorhub/operators/cog-operator/1.2.3/metadata/annotations.yaml
    - dist/operatorhub/operators/cog-operator/ci.yaml
    - dist/operatorhub/pull-request.md

- call: submit --dry-run --hub operatorhub --set skips=[1.1.1] --format json
  merged: true
  exit: 0
  fields:
    array: [steps, findings, waived, waived.*.hubs, verdicts, verdicts.*.reaching, verdicts.*.direct, images, tests,
      pullRequests, errors]
    boolean: [dryRun]
    "null": [pullRequests.*.url]
    number: [steps.*.seconds, waived.*.line, waived.*.column, verdicts.*.elsewhere, bundles]
    object: [steps.*, waived.*, verdicts.*, verdicts.*.stuck, pullRequests.*]
    string: [package, version, steps.*.step, steps.*.outcome, steps.*.detail, waived.*.rule, waived.*.severity,
      waived.*.file, waived.*.message, waived.*.help, waived.*.hubs.*, verdicts.*.hub, verdicts.*.version,
      verdicts.*.reaching.*, verdicts.*.direct.*, pullRequests.*.hub, pullRequests.*.state]
  values:
    dryRun: [true]
    steps.*.step: [render, check, verify, submit]
    steps.*.outcome: [done, skipped]
    waived.*.severity: [warning]
    pullRequests.*.state: [merged]

- call: submit --hub operatorhub --skip verify --format json
  exit: 0
  fields:
    array: [steps, findings, waived, waived.*.hubs, verdicts, verdicts.*.reaching, verdicts.*.direct, images, tests,
      pullRequests, errors]
    boolean: [dryRun]
    "null": [pullRequests.*.url]
    number: [steps.*.seconds, waived.*.line, waived.*.column, verdicts.*.elsewhere, bundles]
    object: [steps.*, waived.*, verdicts.*, verdicts.*.stuck, pullRequests.*]
    string: [package, version, steps.*.step, steps.*.outcome, steps.*.detail, waived.*.rule, waived.*.severity,
      waived.*.file, waived.*.message, waived.*.help, waived.*.hubs.*, verdicts.*.hub, verdicts.*.version,
      verdicts.*.reaching.*, verdicts.*.direct.*, pullRequests.*.hub, pullRequests.*.state]
  values:
    dryRun: [false]
    steps.*.step: [preflight, render, check, verify, submit]
    steps.*.outcome: [done, skipped]
    waived.*.severity: [warning]
    pullRequests.*.state: [skipped]

- call: release --dry-run --format json
  exit: 0
  fields:
    array: [steps, findings, findings.*.hubs, waived, waived.*.hubs, verdicts, verdicts.*.reaching, verdicts.*.direct,
      images, tests, pullRequests, errors]
    boolean: [dryRun]
    "null": [images.*.digest, pullRequests.*.url]
    number: [steps.*.seconds, findings.*.line, findings.*.column, waived.*.line, waived.*.column, verdicts.*.elsewhere,
      bundles]
    object: [steps.*, findings.*, waived.*, verdicts.*, verdicts.*.stuck, images.*, pullRequests.*]
    string: [package, version, steps.*.step, steps.*.outcome, steps.*.detail, findings.*.rule, findings.*.severity,
      findings.*.file, findings.*.message, findings.*.help, findings.*.hubs.*, waived.*.rule, waived.*.severity,
      waived.*.file, waived.*.message, waived.*.help, waived.*.hubs.*, verdicts.*.hub, verdicts.*.version,
      verdicts.*.reaching.*, verdicts.*.direct.*, images.*.role, images.*.name, images.*.outcome, images.*.reason,
      images.*.digest, pullRequests.*.hub, pullRequests.*.state, pullRequests.*.diff]
  values:
    dryRun: [true]
    steps.*.step: [render, check, push, test, verify, submit]
    steps.*.outcome: [done, skipped]
    findings.*.severity: [warning, note]
    waived.*.severity: [warning]
    images.*.role: [operator, catalog, history, bundle]
    images.*.name: ["registry.invalid/internal/cog-operator:1.2.3-internal",
      "registry.invalid/internal/catalog:v1.2.3-internal", "registry.invalid/acme/cog-operator:v1.2.3",
      "registry.invalid/acme/bundle:v1.1.0-operatorhub", "registry.invalid/acme/bundle:v1.2.3-operatorhub",
      "registry.invalid/acme/catalog:v1.2.3-operatorhub", "registry.invalid/acme/bundle:v1.0.0-openshift",
      "registry.invalid/acme/bundle:v1.1.0-openshift", "registry.invalid/acme/bundle:v1.2.3-openshift",
      "registry.invalid/acme/catalog:v1.2.3-openshift", "registry.invalid/internal/bundle:v1.2.3-internal"]
    images.*.outcome: [skipped]
    pullRequests.*.state: [planned]
  writes:
    - dist/images/index.json
    - dist/images/oci-layout
    - dist/internal/operators/acme-cogs/1.2.3/manifests/acme-cogs.clusterserviceversion.yaml
    - dist/internal/operators/acme-cogs/1.2.3/metadata/annotations.yaml
    - dist/internal/operators/acme-cogs/1.2.3/release-config.yaml
    - dist/internal/operators/acme-cogs/ci.yaml
    - dist/internal/pull-request.md
    - dist/openshift/operators/cog-operator/1.2.3/manifests/cog-operator.clusterserviceversion.yaml
    - dist/openshift/operators/cog-operator/1.2.3/metadata/annotations.yaml
    - dist/openshift/pull-request.md
    - dist/operatorhub/operators/cog-operator/1.2.3/manifests/cog-operator.clusterserviceversion.yaml
    - dist/operatorhub/operators/cog-operator/1.2.3/metadata/annotations.yaml
    - dist/operatorhub/operators/cog-operator/ci.yaml
    - dist/operatorhub/pull-request.md
    - dist/images/blobs/sha256

- call: release --dry-run --format json
  edit:
    file: deploy/operator.yaml
    old: "app: cog"
    new: "app: gear"
  exit: 1
  fields:
    array: [steps, findings, findings.*.hubs, waived, waived.*.hubs, verdicts, verdicts.*.reaching, verdicts.*.direct,
      images, tests, pullRequests, errors]
    boolean: [dryRun]
    "null": [errors.*.help]
    number: [steps.*.seconds, findings.*.line, findings.*.column, findings.*.related.line, findings.*.related.column,
      waived.*.line, waived.*.column, verdicts.*.elsewhere, bundles, errors.*.exitCode]
    object: [steps.*, findings.*, findings.*.related, waived.*, verdicts.*, verdicts.*.stuck, errors.*]
    string: [package, version, steps.*.step, steps.*.outcome, steps.*.detail, findings.*.rule, findings.*.severity,
      findings.*.file, findings.*.message, findings.*.help, findings.*.related.file, findings.*.related.message,
      findings.*.hubs.*, waived.*.rule, waived.*.severity, waived.*.file, waived.*.message, waived.*.help,
      waived.*.hubs.*, verdicts.*.hub, verdicts.*.version, verdicts.*.stuck.*, verdicts.*.direct.*, errors.*.message]
  values:
    dryRun: [true]
    steps.*.step: [render, check]
    steps.*.outcome: [done, failed]
    findings.*.severity: [error, warning, note]
    waived.*.severity: [warning]
    errors.*.exitCode: [1]

- call: render --format json
  edit:
    file: olmship.yaml
    old: "prereleaseChannels"
    new: "prereleaseChanels"
  exit: 2
  fields:
    array: [errors]
    number: [errors.*.line, errors.*.column, errors.*.exitCode]
    object: [errors.*]
    string: [errors.*.message, errors.*.file, errors.*.help]
  values:
    errors.*.exitCode: [2]

- call: render --no-such-flag
  exit: 2

- call: check nowhere --format json
  exit: 2
  fields:
    array: [errors]
    number: [errors.*.exitCode]
    object: [errors.*]
    string: [errors.*.message, errors.*.help]
  values:
    errors.*.exitCode: [2]

- call: check --set hubs.openshift.repo=file:///no/such/hub.git --format json
  exit: 3
  fields:
    array: [findings, findings.*.hubs, waived, waived.*.hubs, verdicts, verdicts.*.reaching, verdicts.*.direct, errors]
    "null": [errors.*.help]
    number: [findings.*.line, findings.*.column, waived.*.line, waived.*.column, verdicts.*.elsewhere, bundles,
      errors.*.exitCode]
    object: [findings.*, waived.*, verdicts.*, verdicts.*.stuck, errors.*]
    string: [findings.*.rule, findings.*.severity, findings.*.file, findings.*.message, findings.*.help,
      findings.*.hubs.*, waived.*.rule, waived.*.severity, waived.*.file, waived.*.message, waived.*.help,
      waived.*.hubs.*, verdicts.*.hub, verdicts.*.version, verdicts.*.reaching.*, verdicts.*.direct.*, errors.*.message]
  values:
    findings.*.severity: [note, warning]
    waived.*.severity: [warning]
    errors.*.exitCode: [3]
