apiVersion: v1
kind: ConfigMap
metadata:
  name: copied
data:
  text: "{{ version }} stays as it is"
