apiVersion: example.com/v1
kind: Cog
metadata: {name: small}
spec: {teeth: 12}
