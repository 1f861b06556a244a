apiVersion: v1
data:
  speed: slow
kind: ConfigMap
metadata:
  name: cog-settings
