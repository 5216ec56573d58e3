import { z } from 'zod'
import { contract } from '../../src/index.js'

// What test/fixtures/codecs-format-1.json and ordered-json-hints.json were written from. Add cases; never change one.
const Oldest = z.object({ name: z.string() })
const Simple = Oldest.extend({
  at: z.date(),
  n: z.number().nullable(),
  on: z.boolean().optional(),
  list: z.array(z.enum(['b', 'a'])),
})
const Everything = Simple.extend({
  big: z.bigint(),
  bytes: z.instanceof(Uint8Array),
  any: z.unknown(),
  pair: z.tuple([z.string(), z.int()]),
  map: z.map(z.string(), z.set(z.number())),
  record: z.record(z.string(), z.boolean()),
  month: z.literal([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]),
  either: z.array(
    z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('x') }),
      z.object({ kind: z.literal('y'), y: z.string() }),
    ]),
  ),
})

export const oldest = contract('thing').version(1, Oldest)
const step = { reload: true, down: ({ name }) => ({ name }) }
const [simple, everything] = [Simple, Everything].map((schema) => oldest.version(2, schema, step))

const plain = { name: 'A "quoted" name, é', at: new Date(5), n: -1.5, list: ['a', 'b'] }
const rich = {
  ...plain,
  on: true,
  big: 2n ** 70n,
  bytes: new Uint8Array([1]),
  any: [new Date(6)],
  pair: ['p', 7],
  map: new Map([['k', new Set([1])]]),
  record: { r: false },
  month: 11,
  either: [{ kind: 'y', y: 'y' }, { kind: 'x' }],
}

const Hinted = Everything.extend({
  longRecord: z.record(z.string(), z.int()),
  others: z.object({ z: z.string(), b: z.string().optional() }).catchall(z.date()),
  points: z.array(z.array(z.tuple([z.number(), z.number()]))),
  mixed: z.array(
    z.union([z.null(), z.date(), z.bigint(), z.object({ b: z.int() }), z.object({ a: z.int() })]),
  ),
  unknowns: z.array(z.object({ it: z.unknown().optional() })),
  open: z.record(z.string(), z.unknown()),
})
const hinted = {
  ...rich,
  longRecord: Object.fromEntries([...'ihgfedcba'].map((name, at) => [name, at])),
  others: { z: 'z', y: new Date(1), é: new Date(2) },
  points: [[[0.5, -1]], [[1 / 3, 2]], []],
  mixed: [{ a: 1 }, null, 5n, { b: 2 }, new Date(3)],
  unknowns: [{ it: 'text' }, {}, { it: { $d: 1 } }, { it: null }],
  open: { b: [1], a: new Set(['s']) },
}
const upper = {
  name: 'upper',
  encode: ({ name }) => Buffer.from(name.toUpperCase()),
  decode: (bytes) => ({ name: `${bytes}`.toLowerCase() }),
}

export const CODEC_CASES = {
  'ordered JSON': { contract: simple, options: {}, value: plain },
  'ordered JSON with hints': { contract: oldest.version(2, Hinted, step), options: {}, value: hinted },
  compact: { contract: everything, options: { codec: 'compact' }, value: rich },
  dictionary: { contract: simple, options: { compress: true }, value: plain },
  deflated: {
    contract: simple,
    options: { codec: 'compact', compress: true },
    value: { ...plain, name: 'ab'.repeat(2000) },
  },
  named: { contract: oldest, options: { codec: upper }, value: { name: 'ada' } },
}
