import { inspect } from 'node:util'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { randomShape } from '../../test/support/random-shape.js'
import { generate } from '../gate/compat/generate.js'
import { CHECKED, conform, Misfit } from '../shape/conform.js'
import { jsonSchema } from '../shape/json-schema.js'
import { contract } from './contract.js'
import { migrate } from './migrate.js'
import { mark } from './paths.js'
import { withSameFieldsChecked } from './same-fields.js'

const shown = (result) => (result instanceof Misfit ? result.path : inspect(result, { depth: 20 }))

test('leaving out the fields that are the same changes no result', () => {
  let [shortened, misfits] = [0, 0]
  for (let seed = 0; seed < 300; seed++) {
    const [older, newer] = [randomShape(seed, 2 * seed), randomShape(seed, 2 * seed + 1)]
    const short = withSameFieldsChecked(mark(older, []), newer)
    if (short.fields.get('x').shape === CHECKED) shortened++
    for (const value of generate(older, seed, 4)) {
      const checked = conform(older, value)
      const expected = conform(newer, checked)
      if (expected instanceof Misfit) misfits++
      expect(shown(conform(short, checked))).toBe(shown(expected))
    }
  }
  expect(Math.min(shortened, misfits)).toBeGreaterThan(20)
})

test('a later step still drops, reorders and refuses, and the first still checks everything', () => {
  const [a, b] = [z.string(), z.string()]
  const V1 = z.object({
    same: z.object({ a }),
    turned: z.object({ a, b }),
    cut: z.object({ a, b }),
    n: z.number(),
  })
  const V3 = V1.extend({ turned: z.object({ b, a }), cut: z.object({ a }), n: z.int() })
  const [first, , third] = contract('c').version(1, V1).version(2, V1).version(3, V3).versions
  const value = { same: { a: '' }, turned: { a: '', b: '' }, cut: { a: '', b: '' }, n: 1 }
  const up = (changes) =>
    migrate({ version: first, value: { ...value, ...changes }, pending: [] }, third, () => undefined)
  expect(JSON.stringify(up({}).value)).toBe('{"same":{"a":""},"turned":{"b":"","a":""},"cut":{"a":""},"n":1}')
  expect(up({ n: 0.5 }).kind).toBe('unfit')
  expect(up({ same: { a: 1 } }).kind).toBe('unfit')
})

/** A value of the first version, at the last. */
const atLast = ({ versions }, value) =>
  migrate({ version: versions[0], value, pending: [] }, versions.at(-1), () => undefined)

test('a later step checks a field in which the step before it filled something in', () => {
  const listOf = (properties) =>
    jsonSchema({
      type: 'object',
      required: ['list'],
      properties: { list: { type: 'array', uniqueItems: true, items: { type: 'object', properties } } },
    })
  const V2 = listOf({ n: { type: 'number' }, id: { type: 'string' } })
  const chain = contract('c')
    .version(1, V2)
    .version(2, V2, { initial: { 'list[].n': 0 } })
    .version(3, V2)
  expect(atLast(chain, { list: [{ id: 'a' }, { n: 0, id: 'a' }] }).kind).toBe('unfit')
  expect(JSON.stringify(atLast(chain, { list: [{ id: 'a' }] }).value)).toBe('{"list":[{"n":0,"id":"a"}]}')
})

test('a later step reorders where the same parts stand in other places', () => {
  const [a, b] = [z.string(), z.string()]
  const [ab, ba] = [z.object({ a, b }), z.object({ b, a })]
  const withMiddle = (q) => z.object({ it: z.object({ p: ab, q, r: ba }) })
  const chain = contract('c').version(1, withMiddle(ab)).version(2, withMiddle(ab)).version(3, withMiddle(ba))
  const part = { a: '', b: '' }
  expect(Object.keys(atLast(chain, { it: { p: part, q: part, r: part } }).value.it.q)).toEqual(['b', 'a'])
})
