packageName: cog-operator
defaultChannel: beta
channels:
  - {name: beta, currentCSV: cog-operator.v1.0.0}
