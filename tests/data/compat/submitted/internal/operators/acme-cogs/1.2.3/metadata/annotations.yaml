annotations:
  operators.operatorframework.io.bundle.mediatype.v1: registry+v1
  operators.operatorframework.io.bundle.manifests.v1: manifests/
  operators.operatorframework.io.bundle.metadata.v1: metadata/
  operators.operatorframework.io.bundle.package.v1: acme-cogs
  operators.operatorframework.io.bundle.channels.v1: gold
  operators.operatorframework.io.bundle.channel.default.v1: gold
  example.com/team: cogs
  com.redhat.openshift.versions: v4.18-v4.19
