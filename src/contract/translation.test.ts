import { inspect, isDeepStrictEqual } from 'node:util'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { randomShape } from '../../test/support/random-shape.js'
import { generate } from '../gate/compat/generate.js'
import { conform, Misfit } from '../shape/conform.js'
import { describe } from '../shape/describe.js'
import { shapeId } from '../shape/id.js'
import { printShape } from '../shape/print.js'
import { schemaOf } from '../shape/stored-shape.js'
import { withHydrators } from './auto.js'
import { contract } from './contract.js'
import { Translation } from './translation.js'

const readerOf = (schema, ...paths) => withHydrators(contract('c').auto(schema).versions[0], paths)
const [o, s] = [z.object, z.string()]
const contact = z.union([z.email(), z.url()])
const kind = (name, fields = {}) => o({ kind: z.literal(name), ...fields })
const tree = (fields) => {
  const node = o({ ...fields, children: z.lazy(() => z.array(node)) })
  return node
}

test('a value that is translated is the one that the reader would have loaded', () => {
  let [translated, refused] = [0, 0]
  for (let seed = 0; seed < 2000; seed++) {
    const [writer, reader] = [randomShape(seed, 2 * seed), randomShape(seed, 2 * seed + 1)]
    if (shapeId(writer) === shapeId(reader)) continue
    const translation = new Translation(writer, readerOf(schemaOf(reader)))
    for (const row of [...generate(writer, seed, 8), ...generate(reader, seed, 8)]) {
      const [written, loaded] = [conform(writer, row), conform(reader, row)]
      if (written instanceof Misfit || loaded instanceof Misfit) continue
      const form = translation.translate(written)
      if (form) translated++
      else refused++
      if (form && !isDeepStrictEqual(form.value, loaded))
        expect.fail(
          `seed ${seed}: ${printShape(writer)} to ${printShape(reader)}: ${inspect([row, form.value, loaded], { depth: 9 })}`,
        )
    }
  }
  expect(refused).toBeGreaterThan(100)
  expect(translated).toBeGreaterThan(2 * refused)
})

// biome-ignore format: a table
test.each([
  ['a field dropped in one member', z.union([kind('a', { x: s }), kind('b')]), z.union([kind('a'), kind('b')]), { kind: 'a', x: '' }, [], []],
  ['a field dropped in a member with no tag', z.union([o({ a: s, x: s }), o({ b: s })]), z.union([o({ a: s }), o({ b: s })]), { a: '', x: '' }, [], undefined],
  ['a field dropped beside a union with no tag', o({ x: s, u: z.union([o({ a: s }), o({ b: s })]) }), o({ u: z.union([o({ a: s }), o({ b: s })]) }), { x: '', u: { a: '' } }, [], []],
  ['a member split by its tag', o({ kind: z.enum(['a', 'b']) }), z.union([kind('a'), kind('b')]), { kind: 'b' }, [], []],
  ['members merged', z.union([kind('a'), kind('b')]), o({ kind: z.enum(['a', 'b']) }), { kind: 'b' }, [], []],
  ['a member that the reader lacks', z.union([kind('a'), kind('b')]), kind('a'), { kind: 'b' }, [], undefined],
  ['a hydrated field of a tagged member', z.union([kind('a'), kind('b')]), z.union([kind('a', { x: s }), kind('b')]), { kind: 'a' }, ['x'], ['x']],
  ['a hydrated tag', o({ x: s }), z.union([kind('a', { x: s }), kind('b')]), { x: '' }, ['kind'], undefined],
  ['null where the object grew', o({ a: o({}).nullable() }), o({ a: o({ x: s }).nullable() }), { a: null }, [], []],
  ['a hydrated field of a tree', tree({}), tree({ x: s }), { children: [{ children: [] }] }, ['x'], ['x']],
  ['a field inside one that is lacking', o({}), o({ a: o({ x: s }) }), {}, ['a.x', 'a'], ['a']],
  ['one of two fields hydrated', o({}), o({ a: s, b: s }), {}, ['a'], undefined],
  ['a record of objects that grew', z.record(s, o({})), z.record(s, o({ x: s.optional() })), { a: {} }, [], undefined],
  ['a Map of objects that grew', z.map(s, o({})), z.map(s, o({ x: s.optional() })), new Map([['a', {}]]), ['[].x'], ['[].x']],
  ['a record that becomes an object', z.record(s, s), o({ x: s.optional() }), {}, [], undefined],
  ['a record that takes more keys', z.record(s.max(1), s), z.record(s, s), { a: '' }, [], undefined],
  ['unknown that becomes a record', z.unknown(), z.record(s, s), { a: '' }, [], []],
  ['the same union of formats beside a dropped field', o({ a: contact, x: s }), o({ a: contact }), { a: 'a@b.co', x: '' }, [], []],
  ['the same union of formats in a list that may be longer', z.array(contact).max(1), z.array(contact), ['a@b.co'], [], []],
  ['the same union of formats where the writer took any text', o({ x: s }).catchall(contact), z.record(s, contact), { a: 'a@b.co', x: 'a@b.co' }, [], undefined],
  ['a union of formats that lost one', o({ a: contact }), o({ a: z.email() }), { a: 'https://b.co' }, [], undefined],
  ['a union of formats with one replaced', o({ a: contact }), o({ a: z.union([z.email(), z.uuid()]) }), { a: 'https://b.co' }, [], undefined],
  ['a list of scalars that becomes unknown', z.array(s), z.unknown(), [''], [], []],
])('%s', (_, writer, reader, value, hydrated, pending) => {
  const form = new Translation(describe(writer), readerOf(reader, ...hydrated)).translate(value)
  expect(form?.pending.map(({ path }) => path)).toEqual(pending)
})

// biome-ignore format: a table
test.each([
  ['a new field', o({}), o({ a: s }), false],
  ['a dropped field', o({ a: s }), o({}), false],
  ['a field that becomes nullable', o({ a: s }), o({ a: s.nullable() }), true],
  ['a new member', kind('a'), z.union([kind('a'), kind('b')]), true],
  ['a member that is replaced', z.union([o({ a: s }), o({ b: s })]), z.union([o({ a: s }), o({ c: s })]), true],
])('whether the reader is wider after %s', (_, writer, reader, expected) => {
  expect(new Translation(describe(writer), readerOf(reader)).isReaderWider).toBe(expected)
})
