apiVersion: v2
name: cog-extras
version: 1.2.3
appVersion: 1.2.3
