apiVersion: v2
name: cog-operator
version: 1.0.0
appVersion: 1.0.0
