image: registry.invalid/acme/cog-operator
