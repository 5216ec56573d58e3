import { isDeepStrictEqual } from 'node:util'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { randomShape } from '../../test/support/random-shape.js'
import { generate } from '../gate/compat/index.js'
import { conform, Misfit } from '../shape/conform.js'
import { describe } from '../shape/describe.js'
import { nodesOf } from '../shape/graph.js'
import { shapeId } from '../shape/id.js'
import { contract } from './contract.js'
import { widens } from './widening.js'

const o = z.object
const [s, n] = [z.string(), z.number()]
const same = (it) => it
const kind = (name, fields = {}) => o({ kind: z.literal(name), ...fields })
const tree = (fields) => {
  const Node = o({ ...fields, children: z.array(z.lazy(() => Node)) })
  return Node
}
const saysMore = (older, newer, step?) =>
  contract('c').version(1, older).version(2, newer, step).versions[1].saysMore

// biome-ignore format: a table
const WIDER = [
  ['an enum', z.enum(['a']), z.enum(['a', 'b'])],
  ['an enum behind catch', z.enum(['a', 'b']).catch('a'), z.enum(['a', 'b', 'c']).catch('a')],
  ['an enum to a string', z.enum(['a']), s],
  ['nullable', s, s.nullable()],
  ['optional', o({ a: s }), o({ a: s.optional() })],
  ['optional where there was a default', o({ a: s.default('') }), o({ a: s.optional() })],
  ['a length', s.max(3), s.max(4)],
  ['a pattern', s.regex(/a/), s],
  ['a format', z.email(), s],
  ['a bound', n.gt(0), n.gte(0)],
  ['fractions', z.int(), n],
  ['a longer list', z.array(s).max(1), z.array(s)],
  ['a longer tuple', z.tuple([s]), z.tuple([s], s)],
  ['the keys of a record', z.record(z.uuid(), s), z.record(s, s)],
  ['the keys of a Map', z.map(z.int(), s), z.map(n, s)],
  ['unknown', s, z.unknown()],
  ['a tagged member', z.union([kind('a'), kind('b')]), z.union([kind('a'), kind('b'), kind('c')])],
  ['a member with more fields', o({ a: s }), z.union([o({ a: s }), o({ a: s, b: s })])],
  ['a member with fewer fields', o({ a: s, b: s }), z.union([o({ a: s, b: s }), o({ a: s })])],
  ['every level of a tree', tree({ a: s }), tree({ a: s.nullable() })],
]

const PLACES = [
  same,
  (it) => o({ deep: z.array(o({ it })) }).nullable(),
  (it) => z.union([kind('x', { it: z.record(s, z.set(it)) }), kind('y')]),
]

test.each(WIDER)('widening says more at any depth, and narrowing does not: %s', (_, narrow, wide) => {
  for (const place of PLACES) {
    expect(saysMore(place(narrow), place(wide))).toBe(true)
    expect(saysMore(place(narrow), place(wide), { oldWrites: 'trust' })).toBe(false)
    expect(widens(describe(place(wide)), describe(place(narrow)), () => false)).toBe(false)
  }
})

// biome-ignore format: a table
test.each([
  ['up', n, n, { up: same }, true],
  ['up, trusted', n, n, { up: same, oldWrites: 'trust' }, false],
  ['initial', o({}), o({ a: s }), { initial: { a: '' } }, true],
  ['an initial absence', o({}), o({ a: s.optional() }), { initial: { a: undefined } }, true],
  ['reload', n, n, { reload: true }, true],
  ['a dropped field', o({ a: s, b: s }), o({ a: s }), {}, false],
  ['a hydrated field', o({}), o({ a: s.optional() }), { hydrate: { a: 'wait' } }, false],
  ['a wider field that is fetched anew', o({ a: s }), o({ a: s.nullable() }), { hydrate: { a: 'wait' } }, false],
  ['a hydrated field of a tree', tree({}), tree({ a: s }), { hydrate: { a: 'background' } }, false],
  ['a hydrated field of one member', z.union([kind('a'), kind('b')]), z.union([kind('a'), kind('b', { x: s })]), { hydrate: { x: 'wait' } }, false],
  ['a hydrated field beside a wider one', o({ b: s }), o({ a: s, b: s.nullable() }), { hydrate: { a: 'wait' } }, true],
  ['a member split by its tag', o({ kind: z.enum(['a', 'b']) }), z.union([kind('a'), kind('b')]), {}, false],
])('%s', (_, older, newer, step, expected) => {
  expect(saysMore(older, newer, step)).toBe(expected)
})

test('the oldest version has nothing to say more than, whatever step it kept', () => {
  expect(contract('c').version(2, n, { up: same }).versions[0].saysMore).toBe(false)
})

test('a shape that is not wider has no value that the older one would refuse or strip', () => {
  const namesIn = (shape) =>
    nodesOf(shape).flatMap((it) => (it.kind === 'object' ? [...it.fields.keys()] : []))
  let compared = 0
  for (let seed = 0; seed < 3000; seed++) {
    const [older, newer] = [randomShape(seed, 2 * seed), randomShape(seed, 2 * seed + 1)]
    const dropsField = namesIn(older).length > namesIn(newer).length
    if (dropsField || shapeId(older) === shapeId(newer) || widens(older, newer, () => false)) continue
    compared++
    for (const value of generate(newer, seed, 12)) {
      const kept = conform(older, value)
      if (kept instanceof Misfit || !isDeepStrictEqual(conform(newer, kept), conform(newer, value)))
        expect.fail(`seed ${seed}`)
    }
  }
  expect(compared).toBeGreaterThan(50)
})
