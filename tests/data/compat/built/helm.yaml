---
# Source: cog-extras/templates/extras.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: cog-extras
data:
  oil: heavy
