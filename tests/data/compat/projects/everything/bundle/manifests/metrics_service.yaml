apiVersion: v1
kind: Service
metadata:
  name: metrics
  labels: {app.kubernetes.io/version: 1.2.3}
spec:
  selector: {app: cog}
  ports: [{port: 8080}]
