---
fbc:
  enabled: true
  catalog_mapping:
  - template_name: basic.yaml
    type: olm.template.basic
    catalog_names:
    - v4.18
    - v4.19
