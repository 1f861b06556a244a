catalog_templates:
- template_name: basic.yaml
  channels:
  - gold
  defaultChannel: gold
  skipRange: ">=1.1.0 <1.2.3"
