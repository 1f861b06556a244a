apiVersion: v1
kind: Service
metadata:
  name: metrics
  labels:
    app.kubernetes.io/version: 1.2.3
    platform: openshift
spec:
  selector: {app: cog}
  ports: [{port: 8443}]
