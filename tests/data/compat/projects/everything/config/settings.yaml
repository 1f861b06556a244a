apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  speed: slow
