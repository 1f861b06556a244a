properties:
  - type: example.com/teeth
    value: "12"
