import type { Dialect } from './library.js'

// biome-ignore format: a table
const FORMATS = {
  alpha: 'alpha', alphanumeric: 'alphanumeric', base58: 'base58', base64: 'base64', 'base64.url': 'base64.url', creditCard: 'credit_card',
  date: 'date-time', 'date.epoch': 'date.epoch', 'date.iso': 'date-time', digits: 'digits', email: 'email', hex: 'hex', integer: 'integer',
  'ip.v4': 'ipv4', 'ip.v6': 'ipv6', json: 'json', numeric: 'numeric', regex: 'regex', semver: 'semver', url: 'uri', uuid: 'uuid',
  'uuid.v1': 'uuid', 'uuid.v4': 'uuid', 'uuid.v7': 'uuid',
}
const REWRITES = ['lower', 'upper', 'capitalize', 'trim', 'normalize.NFC'].flatMap((it) => [
  it,
  `${it}.preformatted`,
])
const PARSERS = [
  'date.parse',
  'date.iso.parse',
  'date.epoch.parse',
  'integer.parse',
  'numeric.parse',
  'json.parse',
]

export function arktype({ type, scope }): Dialect {
  const of = (definition) => () => type(definition)
  // arktype hands undeclared keys on, and the docs say that a shape drops them.
  const closed = (fields) => type({ ...fields, '+': 'delete' })
  // biome-ignore format: tables
  return {
    leaves: [
      ...[...Object.keys(FORMATS), ...REWRITES, ...PARSERS, 'ip'].map((name) => of(`string.${name}`)),
      ...['string == 2', 'string < 2', 'number % 5', 'number > 0', 'number.integer', 'number.epoch', 'number.safe', 'bigint', 'boolean', 'Date', 'Map', 'Set', 'TypedArray.Uint8',
        'object', 'unknown', 'string | undefined', "'a' | 1 | null", 'string[] > 0', 'object.json', 'object.json.stringify', /^A/i, ['string?'], ['string', '...', 'number[]']].map(of),
      () => type('string.lower').describe('a name'), () => type('string.trim').to('string > 1'), () => type('string').pipe((text) => text.length).to('number'),
      () => closed({ a: 'number', b: 'number = 1' }), () => closed({ a: 'string.upper', 'b?': 'unknown' }), () => type({ a: 'number', '[string]': 'unknown' }),
      () => scope({ node: { a: 'number', 'b?': 'node', '+': 'reject' } }).export().node,
    ],
    places: [
      [(x) => type({ x }), (x) => ({ x })],
      [(x) => type({ 'x?': x }).array(), (x) => [{ x }, {}]],
    ],
    ids: [
      ...Object.entries(FORMATS).map(([name, format]) => [of(`string.${name}`), { kind: 'string', format }] as const),
      ...REWRITES.map((name) => [of(`string.${name}`), 'string'] as const),
      [of('string.ip'), [{ kind: 'string', format: 'ipv4' }, { kind: 'string', format: 'ipv6' }]],
      [of('string.alpha > 2'), { kind: 'string', format: 'alpha', minLength: 3 }],
      [of('string.uuid | null'), ['null', { kind: 'string', format: 'uuid' }]],
      [of('string.email & /a/'), { kind: 'string', format: 'email', patterns: ['a'] }],
      [of('object.json'), 'any'],
      [of('string.json.parse'), 'any'],
      [() => type(/^[a-z]+$/).describe('only letters'), { kind: 'string', patterns: ['^[a-z]+$'] }],
      [() => type(/^[\da-f-]+$/).describe('a UUID'), { kind: 'string', patterns: ['^[\\da-f-]+$'] }],
    ],
  }
}
