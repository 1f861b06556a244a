namePrefix: cog-
resources: [settings.yaml]
