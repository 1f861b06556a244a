apiVersion: v1
kind: ConfigMap
metadata:
  name: variables
data:
  numbers: "1 2 3"
  channels: '["gold"]'
  defaultChannel: gold
  hub: internal
  oiler: registry.invalid/internal/oiler:4.20
  limits: '{"greased":true,"teeth":12}'
  # Each of these must stay a string.
  switch: "on"
  oilerVersion: "4.20"
  lines: |-
    Turns cogs.
    Note: # is no comment.
  tier: gold
