resources: [operator.yaml]
images:
  - {name: controller, newName: registry.invalid/acme/cog-operator, newTag: 1.0.0}
