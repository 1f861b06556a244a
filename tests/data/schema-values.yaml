# Each value is tried in a field of each schema, on a real API server and in `check`.
schemas:
  - {type: string}
  - {type: string, format: byte}
  - {type: string, format: date}
  - {type: string, format: date-time}
  - {type: string, format: ipv4}
  - {type: string, format: ipv6}
  - {type: string, format: uuid}
  - {type: string, format: password}
  - {type: string, format: no-such-format}
  - {type: string, minLength: 2, maxLength: 4}
  - {type: string, pattern: '^\w+$'}
  - {type: string, enum: [a, '1']}
  - {type: string, nullable: true}
  - {type: integer, format: int64}
  - {type: integer, format: date}
  - {type: integer, minimum: 1, exclusiveMinimum: true, multipleOf: 2}
  - {type: number, maximum: 1.5}
  - {type: boolean}
  - {x-kubernetes-int-or-string: true}
  - {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], pattern: '^[0-9]+$'}
  - {x-kubernetes-preserve-unknown-fields: true}
  - {type: array, items: {type: integer}, maxItems: 1}
  - {type: array, items: {type: integer}, x-kubernetes-list-type: set}
  - {type: array, items: {type: integer, default: 1}}
  - {type: object, additionalProperties: {type: integer}, minProperties: 1}
  - {type: object, properties: {a: {type: integer}}, maxProperties: 1}
  - {type: object, properties: {a: {type: integer}}, required: [a]}
  - {type: object, properties: {a: {type: integer, default: 1}}, required: [a], minProperties: 1}
  - {type: object, properties: {a: {type: integer}, b: {type: string}}, oneOf: [{required: [a]}, {required: [b]}]}
values: [
  null, true, 1, 4, 2.0, 1.5,
  '', a, '1', éé, two words, AB==, YWJj, '2026-02-28', '2026-02-30', '2026-02-28T10:00:00Z', '2026-02-28t10:00:00.1234567891+30:00',
  '2026-02-28T10:00:00', 10.0.0.1, 010.0.0.01, '::1', '::ffff:10.0.0.1', 123e4567-e89b-12d3-a456-426614174000,
  [], [1], [1, 1], [a], [null],
  {}, {a: 1}, {a: null}, {a: 1, b: x}, {a: null, b: x}, {b: x},
]
