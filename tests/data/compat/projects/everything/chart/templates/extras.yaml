apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-extras
data:
  oil: {{ .Values.oil }}
