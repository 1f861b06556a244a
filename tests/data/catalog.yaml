# The objects of a valid catalog, with every schema and every type of property that opm knows.
- schema: olm.package
  name: widget
  defaultChannel: stable
  description: Looks after widgets.
  icon: {base64data: PHN2Zy8+, mediatype: image/svg+xml}
  properties: [{type: example.com/team, value: blue}]
- schema: olm.channel
  package: widget
  name: stable
  entries:
    - {name: widget.v1.0.0, replaces: widget.v0.9.0}
    - {name: widget.v1.1.0, replaces: widget.v1.0.0}
    - {name: widget.v1.2.0, replaces: widget.v1.1.0, skipRange: ">=1.0.0 <1.2.0"}
- schema: olm.channel
  package: widget
  name: fast
  properties: [{type: olm.channel, value: {channelName: fast, priority: 1}}]
  entries:
    - {name: widget.v1.0.0}
    - {name: widget.v1.1.0}
    - {name: widget.v1.2.0, replaces: widget.v1.0.0, skips: [widget.v1.1.0]}
- schema: olm.bundle
  package: widget
  name: widget.v1.0.0
  image: example.com/widget:1.0.0
  properties:
    - {type: olm.package, value: {packageName: widget, version: 1.0.0}}
    - {type: olm.gvk, value: {group: example.com, version: v1, kind: Widget}}
    - {type: olm.bundle.object, value: {data: eyJraW5kIjoiQ29uZmlnTWFwIn0=}}
    - {type: olm.bundle.object, value: {data: a2luZDogU2VjcmV0Cg==}}
- schema: olm.bundle
  package: widget
  name: widget.v1.1.0
  image: example.com/widget:1.1.0
  properties:
    - {type: olm.package, value: {packageName: widget, version: 1.1.0}}
    - {type: olm.package.required, value: {packageName: gadget, versionRange: ">=1.0.0"}}
    - {type: olm.gvk.required, value: {group: example.com, version: v1, kind: Gadget}}
    - {type: olm.channel, value: {channelName: fast, priority: 2}}
    - {type: olm.maxOpenShiftVersion, value: "4.20"}
  relatedImages:
    - {name: "", image: "example.com/widget:1.1.0"}
    - {name: agent, image: "localhost:5000/a/agent@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}
- schema: olm.bundle
  package: widget
  name: widget.v1.2.0
  image: example.com/widget:1.2.0
  properties:
    - {type: olm.package, value: {packageName: widget, version: 1.2.0}}
    - type: olm.csv.metadata
      value:
        annotations: {capabilities: Basic Install}
        apiServiceDefinitions: {owned: [{name: gears, group: example.com, version: v1, kind: Gear, containerPort: 443}]}
        crdDescriptions:
          owned:
            - {name: widgets.example.com, version: v1, kind: Widget, resources: [{kind: Pod}], specDescriptors: [{path: size, x-descriptors: [a]}]}
        displayName: Widget
        installModes: [{type: AllNamespaces, supported: true}]
        keywords: [widget]
        links: [{name: Source, url: "https://example.com"}]
        maintainers: [{name: Example, email: team@example.com}]
        nativeAPIs: [{group: "", version: v1, kind: Pod}]
        provider: {name: Example}
- schema: olm.deprecations
  package: widget
  entries:
    - {reference: {schema: olm.package}, message: Use gadget.}
    - {reference: {schema: olm.channel, name: fast}, message: Use stable.}
    - {reference: {schema: olm.bundle, name: widget.v1.0.0}, message: Upgrade.}
- {schema: example.com.notes, package: widget, name: notes, text: Anything.}
