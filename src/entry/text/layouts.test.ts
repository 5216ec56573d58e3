import { inspect } from 'node:util'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { randomShape } from '../../../test/support/random-shape.js'
import { MAX_DEPTH } from '../../base/limits.js'
import { generate } from '../../gate/compat/generate.js'
import { conform } from '../../shape/conform.js'
import { copierOf } from '../../shape/copier.js'
import { describe as shapeOf } from '../../shape/describe.js'
import { shapeId } from '../../shape/id.js'
import { shapeFromJson, shapeToJson } from '../../shape/serialize.js'
import { fingerprint, holdsInstance } from '../../shape/values.js'
import { seededRandom } from '../../testing/seeded-random.js'
import { decodeJson, encodeJson, TAGGED_JSON } from '../json-codec.js'
import { compactLayout } from './compact.js'
import { readText, writeText } from './layout.js'
import { orderedJsonLayout } from './ordered-json.js'

/** What lies around a payload may look like more of it. */
const read = (layout, text) =>
  readText(
    layout,
    Buffer.from(`"\\${text}${['7"', '"a":'][text.length % 2]}`),
    2,
    Buffer.byteLength(text) + 2,
  )

/** Checks every way of reading a value back, and gives how many layouts could write it. */
function roundTrip(shape, value) {
  // As a reader that fetched the shape has it: other nodes, in another order.
  const fetched = shapeFromJson(shapeToJson(shape))
  const expectSame = (decoded) => {
    if (holdsInstance(value)) expect(fingerprint(conform(shape, decoded))).toBe(fingerprint(value))
    else expect(decoded).toStrictEqual(value)
  }
  let written = 0
  for (const layoutOf of [orderedJsonLayout, compactLayout]) {
    const text = layoutOf(shape) && writeText(layoutOf(shape), value)
    if (text === undefined) continue
    written++
    expectSame(read(layoutOf(shape), text))
    if (layoutOf(fetched)) expectSame(read(layoutOf(fetched), text))
    if (layoutOf === orderedJsonLayout) expectSame(decodeJson(TAGGED_JSON, text))
  }
  expectSame(copierOf(shape)(value))
  expectSame(decodeJson(TAGGED_JSON, encodeJson(value).data))
  return written
}

test('values of random shapes come back equal', () => {
  const counts = [0, 0, 0]
  for (let seed = 0; seed < 600; seed++) {
    const shape = randomShape(seed, seed + 1e6)
    for (const value of generate(shape, seed, 6)) counts[roundTrip(shape, conform(shape, value))]++
  }
  expect(counts[2]).toBeGreaterThan(2000)
})

const Item = z.object({
  z: z.string().optional(),
  text: z.string(),
  n: z.number().nullable(),
  at: z.date().optional(),
  inner: z.object({ b: z.boolean().optional(), a: z.union([z.string(), z.array(z.int())]).optional() }),
  "');process.exit();//": z.null().optional(),
})
const items = shapeOf(z.array(Item))
const texts = ['', 'a"b', '\\', 'ends\\', '\n\u0000', 'é😀', '\ud800', '","z":"', 'long enough to be a slice']
const numbers = [0, -1, 0.1, 1e21, 1e-7, 2 ** 53 - 1, 123456789012345680000, -1.5e-300, null]
const awkward = texts.map((text, at) => ({
  text,
  n: numbers[at],
  inner: [{}, { b: true }, { a: text }, { a: [1, -2], b: false }][at % 4],
  ...(at % 2 ? { z: text, at: new Date(-at) } : {}),
}))

test.each([
  ['small', awkward],
  ['large', Array(30).fill(awkward).flat()],
  ['large and all ASCII', Array(60).fill([awkward[1], awkward[8]]).flat()],
])('awkward strings and numbers survive in a %s value', (_, value) => {
  expect(roundTrip(items, value)).toBe(2)
})

test('numbers come back exactly', () => {
  const random = seededRandom(3)
  const list = Array.from({ length: 5000 }, (_, at) =>
    Number(((random() - 0.5) * 10 ** (Math.floor(random() * 34) - 10)).toPrecision(1 + (at % 17))),
  )
  expect(roundTrip(shapeOf(z.array(z.number())), list)).toBe(2)
})

test('text of any width survives wherever a large value is cut into pieces', () => {
  const random = seededRandom(5)
  const pick = (choices) => choices[Math.floor(random() * choices.length)]
  const shape = shapeOf(z.array(z.tuple([z.string(), z.unknown(), z.number()])))
  for (let run = 0; run < 60; run++) {
    const alphabet = ['a', pick(texts), pick(['b', 'é', '語', '😀', '\ufeff', '\ufffd'])]
    const text = () => Array.from({ length: pick([0, 1, 3, 9, 40, 700]) }, () => pick(alphabet)).join('')
    const value = Array.from({ length: 12 }, () => [text(), pick([text(), [text()]]), random()])
    expect(roundTrip(shape, value)).toBe(2)
  }
})

const [s, o] = [z.string(), z.object]
const named = (count) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`é${count - at}`, at]))

// biome-ignore format: a table
test.each([
  ['records', z.array(z.record(s, z.number())), [{}, named(8), named(9), { ...named(9), $d: 1 }]],
  ['an object with other fields', o({ z: s.optional(), b: z.date().optional() }).catchall(z.date()), { z: '', y: new Date(1), a: new Date(2) }],
  ['a record with keys that are numbers', o({ 5: s, z: s }).catchall(s), { 2: 'b', 5: 'a', 10: 'c', z: '', '-1': '', $x: '' }],
  ['a record with the key __proto__', z.record(s, o({ a: s })), JSON.parse('{"__proto__":{"a":"b"}}')],
  ['Maps', z.array(z.map(z.array(s), z.map(s, z.bigint()))), [new Map(), new Map([[[], new Map()], [['a'], new Map([['b', -5n]])]])]],
  ['a union of five objects', z.array(z.union([z.date(), z.null(), ...[...'abcde'].map((name) => o({ [name]: s }))])), [{ e: '' }, null, { a: '' }, new Date(0), { c: '' }]],
  ['lists of tuples', z.array(z.array(z.tuple([z.number(), z.date()]))), [[], [[0.5, new Date(1)]], [[1 / 3, new Date(1)], [1, new Date(2)]]]],
  ['a union of lists of tuples', z.array(z.array(z.union([z.tuple([z.number()]), z.tuple([s])]))), [[[1 / 3]], [['']]]],
  ['one member twice, in two orders', z.union([o({ b: s, a: s }), o({ a: s, b: s })]), { b: '', a: '' }],
  ['unknown parts', o({ a: z.unknown(), b: z.array(z.unknown()) }), { a: { z: new Set([1n]), $n: '$' }, b: [null, new Date(1)] }],
])('%s can be stepped through, with keys in their order', (_, schema, value) => {
  const shape = shapeOf(schema)
  expect(roundTrip(shape, value)).toBe(2)
  const layout = orderedJsonLayout(shape)
  expect(inspect(read(layout, writeText(layout, value)), { depth: 9 })).toBe(inspect(value, { depth: 9 }))
})

test('nested unions with no tag are written in linear time', () => {
  const Chain = z.lazy(() => z.union([o({ next: Chain.optional() }), o({ next: Chain.optional(), a: s })]))
  let [value, reads] = [{}, 0]
  for (let depth = 0; depth < 100; depth++) {
    const next = value
    value = Object.defineProperty({}, 'next', { enumerable: true, get: () => ++reads && next })
  }
  expect(writeText(orderedJsonLayout(shapeOf(Chain)), value)).toContain('next')
  expect(reads).toBeLessThan(1000)
})

test('a value at the limit of depth comes back through every kind of container', () => {
  const Deep = z.lazy(() =>
    z.union([z.null(), z.tuple([Deep]), z.record(s, Deep), z.map(s, Deep), z.set(Deep)]),
  )
  const wrappers = [(it) => [it], (it) => ({ a: it }), (it) => new Map([['', it]]), (it) => new Set([it])]
  let value = null
  for (let depth = 0; depth < MAX_DEPTH; depth++) value = wrappers[depth % 4](value)
  const shape = shapeOf(Deep)
  const text = writeText(orderedJsonLayout(shape), conform(shape, value))
  expect(encodeJson(read(orderedJsonLayout(shape), text))).toEqual(encodeJson(value))
  expect(() => conform(shape, [value])).toThrow('levels deep')
})

test('shapes with one id read what each other wrote', () => {
  const object = () => ({
    kind: 'object',
    fields: new Map([...'ba'].map((name) => [name, { shape: { kind: 'null' }, optional: false }])),
  })
  const list = (items) => ({ kind: 'array', items })
  const tuple = () => ({ kind: 'array', prefix: [{ kind: 'number' }], items: { kind: 'null' } })
  const empty = (kind) => ({ kind: 'array', items: { kind }, maxItems: 0 })
  for (const [one, other, value] of [
    [object(), { kind: 'union', members: [object(), object()] }, { b: null, a: null }],
    [empty('any'), empty('string'), []],
    [list(tuple()), list({ kind: 'union', members: [tuple(), tuple()] }), [[1 / 3]]],
  ]) {
    expect(shapeId(one)).toBe(shapeId(other))
    expect(writeText(orderedJsonLayout(other), value)).toBe(writeText(orderedJsonLayout(one), value))
  }
})

test('fields come back in the order that the schema declares', () => {
  for (const layout of [orderedJsonLayout(items), compactLayout(items)]) {
    expect(Object.keys(read(layout, writeText(layout, [awkward[1]]))[0])).toEqual([
      'z',
      'text',
      'n',
      'at',
      'inner',
    ])
  }
})

test('what a layout cannot hold is left to the general codec', () => {
  expect(roundTrip(shapeOf(z.number()), -0)).toBe(0)
  expect(roundTrip(shapeOf(z.object({ $d: z.number() })), { $d: 5 })).toBe(1)
  expect(roundTrip(shapeOf(z.record(s, s)), { $d: '' })).toBe(1)
  expect(roundTrip(shapeOf(z.array(z.null())), [null, null])).toBe(1)
})

test('names that every object inherits are only data', () => {
  const field = { shape: { kind: 'string' }, optional: true }
  const shape = {
    kind: 'object',
    fields: new Map([
      ['__proto__', field],
      ['toString', field],
    ]),
  }
  expect([{}, JSON.parse('{"__proto__":"a"}')].map((value) => roundTrip(shape, value))).toEqual([2, 2])
})

describe.each([orderedJsonLayout, compactLayout])('%o', (layoutOf) => {
  test('damaged text ends in an error or a value, and never in a loop', () => {
    const random = seededRandom(7)
    const pick = (count) => Math.floor(random() * count)
    const whole = writeText(layoutOf(items), awkward)
    let refused = 0
    for (let run = 0; run < 5000; run++) {
      const at = pick(whole.length)
      const text =
        whole.slice(0, at) +
        ['', ',', '"', '\\', '[', '999999999999,'][pick(6)] +
        whole.slice(at + [1, 20, 9999][pick(3)])
      try {
        read(layoutOf(items), text)
      } catch {
        refused++
      }
    }
    expect(refused).toBeGreaterThan(3000)
  })
})
