import type { StandardSchemaV1 } from '@standard-schema/spec'
import { type } from 'arktype'
import fc from 'fast-check'
import * as v from 'valibot'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { z as z42 } from 'zod42'
import { SchemaError } from '../base/errors.js'
import { conform, fits, Misfit } from './conform.js'
import { describe } from './describe.js'
import { printShape } from './print.js'
import type { ObjectShape } from './shape.js'

const [str, num] = [v.string(), v.number()]
const endless = (): z.ZodType => z.object({ next: z.lazy(endless) })
const Itself: z.ZodType = z.lazy(() => z.union([z.string(), Itself]))

// biome-ignore format: a table
test.each<[StandardSchemaV1, RegExp]>([
  [{ type: 'string' } as never, /Wrap a raw JSON Schema in jsonSchema\(\)/],
  [{ '~standard': { version: 1, vendor: 'other', validate: (value) => ({ value }) } }, /other schema cannot describe itself/],
  [z.object({ a: z.array(z.object({ b: z.string().transform(Number) })) }), /at "a\[\]\.b".*\.pipe\(/],
  [v.object({ a: v.pipe(str, v.transform(Number), v.minValue(1)) }), /at "a".*v\.pipe\(/],
  [type({ a: type('string').pipe(Number) }), /at "a".*\.to\(/],
  [z.record(z.string(), z.instanceof(URL)), /at "\[\*\]": an instance of URL cannot be cached/],
  [v.symbol(), /v\.symbol\(\) cannot be cached/],
  [z.array(z.string().optional()).min(1), /at "\[\]".*Use null/],
  [type({ '[/^a/]': 'number' }), /Add '\+': 'delete'/],
  [z.object({ a: z.tuple([z.symbol()]) }), /at "a": .*cannot be cached/],
  [endless(), /never ends/],
  [Itself, /defined as itself/],
])('refuses with the place and the fix: %$', (schema, message) => {
  expect(() => describe(schema)).toThrow(SchemaError)
  expect(() => describe(schema)).toThrow(message)
})

// biome-ignore format: a table
test.each<[StandardSchemaV1, string]>([
  [z.string().transform(Number).pipe(z.int()), 'integer'],
  [z.codec(z.string(), z.date(), { decode: (text) => new Date(text), encode: String }), 'Date'],
  [v.pipe(str, v.transform(Number), num, v.minValue(1)), 'number (>= 1)'],
  [type('string').pipe(Number).to('number'), 'number'],
  [z.string().min(3).trim().max(5), 'string (length <= 5)'],
  [z.string().min(3).default('abc'), 'string (length >= 3)'],
  [z.string().min(3).default(''), 'string'],
  [z.object({ a: z.int().nullish(), b: z.array(z.enum(['x', 'y'])) }), '{ a?: integer | null, b: ("x" | "y")[] }'],
  [z.tuple([z.string(), z.date().optional()], z.null()), '[string, Date?, ...null[]]'],
  [z.union([z.object({ t: z.literal(1) }), z.object({ t: z.literal(2) })]).and(z.object({ t: z.literal(2) })), '{ t: 2 }'],
])('describes the output: %$', (schema, text) => expect(printShape(describe(schema))).toBe(text))

test('marks the fields that a schema fills in', () => {
  const schemas = [
    z.object({
      a: z.int().default(1),
      b: z.int().catch(1).readonly(),
      c: z.int().prefault(1).pipe(z.int()),
      no: z.int(),
    }),
    v.object({
      a: v.optional(num, 1),
      b: v.fallback(num, 1),
      c: v.pipe(v.nullish(num, 1), num),
      no: v.nullable(num, 1),
    }),
    type({ a: 'number = 1', b: 'string = ""', c: 'boolean = true', no: 'number' }),
  ]
  for (const schema of schemas) {
    const fields = [...(describe(schema) as ObjectShape).fields]
    expect(fields.filter(([, field]) => field.defaulted).map(([name]) => name)).toEqual(['a', 'b', 'c'])
    expect(fields.some(([, field]) => field.optional)).toBe(false)
  }
})

test('reads any other library through its JSON Schema', () => {
  const { validate, jsonSchema } = z.object({ a: z.array(z.int()), b: z.uuid() })['~standard']
  const other = { '~standard': { version: 1, vendor: 'other', validate, jsonSchema } } as const
  expect(printShape(describe(other))).toBe('{ a: integer[], b: string (uuid) }')
})

// biome-ignore format: a table
const zodSchemas = (zod: typeof z): StandardSchemaV1[] => {
  const leaves: z.ZodType[] = [
    zod.string().min(2), zod.string().max(1), zod.string().length(2), zod.string().min(2).trim(),
    zod.string().regex(/^a/i), zod.string().regex(/^.$/u), zod.string().regex(/^..$/), zod.string().regex(/^b$/m),
    zod.string().regex(/a/y), zod.string().regex(/^[a-z]+$/).toUpperCase(), zod.string().includes('a', { position: 1 }),
    zod.string().min(11).url(), zod.templateLiteral([zod.number(), zod.string()]), zod.coerce.string(),
    zod.number().multipleOf(0.1), zod.number().multipleOf(0.07), zod.number().multipleOf(5), zod.number().multipleOf(1),
    zod.int().gt(0.5), zod.int32(), zod.number().min(1).overwrite((n) => n - 5), zod.bigint().min(0n), zod.date().min(new Date(0)),
    zod.string().min(1).catch(''), zod.int().positive().default(0), zod.array(zod.int()).min(1).default([]),
    zod.number().min(5).catch(({ issues }) => issues.length), zod.object({ a: zod.string().min(1) }).catch({ a: '' }),
    zod.string().max(1).transform((text) => text + text).pipe(zod.string()), zod.string().or(zod.undefined()), zod.undefined(),
    zod.unknown(), zod.tuple([zod.string().optional()]), zod.record(zod.number(), zod.any()),
    zod.record(zod.enum(['a', 'b']), zod.int().optional()), zod.record(zod.string(), zod.int().optional()),
    zod.object({ a: zod.int().default(1) }).and(zod.object({ b: zod.any() })),
  ]
  return leaves.map((x) => zod.object({ x }))
}

// biome-ignore format: a table
const otherSchemas: StandardSchemaV1[] = [
  ...[
    num, v.pipe(num, v.minValue(0)), v.pipe(num, v.multipleOf(0.5)), v.pipe(num, v.integer()), v.pipe(str, v.length(2)),
    v.pipe(str, v.maxCodePoints(1)), v.pipe(str, v.minLength(2), v.trim()), v.pipe(num, v.maxValue(1), v.toMinValue(3)),
    v.fallback(v.pipe(str, v.minLength(3)), ''), v.pipe(v.fallback(str, ''), v.transform((text) => text.length), num),
    v.nullish(str, null), v.nullable(str, 'a'), v.optional(str, () => undefined), v.tuple([v.optional(str)]),
    v.pipe(v.array(v.any()), v.minLength(1), v.filterItems(() => false)), v.record(v.picklist(['a', 'b']), num),
  ].map((x) => v.object({ x })),
  ...[
    type('string == 2'), type('string < 2'), type('number % 5'), type('number > 0'), type('string.trim'), type('string.lower'),
    type('object'), type('string | undefined'), type(/^A/i), type(['string?']), type({ a: 'number', b: 'number = 1' }), type('object.json'),
  ].map((x) => type({ x })),
]

test("a schema's own output always fits its shape", () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'A', 'b', ' ', '\n', '😀', '1'), maxLength: 3 })
  const scalar = fc.oneof(
    text,
    fc
      .integer({ min: -99, max: 99 })
      .chain((n) => fc.constantFrom(n, n / 10, n * 0.1, n * 0.07, n * 0.1 * 10)),
    fc.double(),
    fc.constantFrom<unknown>(undefined, null, true, Infinity, 1e-7, 1e21, 2n, new Date(1), '  ftp://a.b  '),
  )
  const record = fc.dictionary(fc.constantFrom('a', 'b', '1', '-1.5'), scalar, { maxKeys: 2 })
  const inputs = fc.sample(fc.oneof(scalar, scalar, fc.array(scalar, { maxLength: 2 }), record), {
    seed: 1,
    numRuns: 1500,
  })
  for (const schema of [...zodSchemas(z), ...zodSchemas(z42 as unknown as typeof z), ...otherSchemas]) {
    const shape = describe(schema)
    let outputs = 0
    for (const x of inputs) {
      const result = schema['~standard'].validate({ x }) as StandardSchemaV1.Result<unknown>
      const fitted = !(conform(shape, { x }) instanceof Misfit)
      if (fitted !== fits(shape, { x })) expect.fail(`fits and conform differ on ${fc.stringify(x)}`)
      if (result.issues) continue
      outputs++
      if (!fits(shape, result.value))
        expect.fail(`${printShape(shape)} refuses ${fc.stringify(result.value)}`)
    }
    expect(outputs, printShape(shape)).toBeGreaterThan(0)
  }
})

test('a type may recur through a tuple alone', () => {
  const InZod = z.lazy(() => z.union([z.string(), z.tuple([z.literal('not'), InZod])]))
  const InZod42 = z42.lazy(() => z42.union([z42.string(), z42.tuple([z42.literal('not'), InZod42])]))
  const InValibot = v.union([str, v.strictTuple([v.literal('not'), v.lazy(() => InValibot)])])
  for (const shape of [InZod, InZod42, InValibot].map((schema) => describe(schema))) {
    expect(fits(shape, ['not', ['not', 'a']])).toBe(true)
    expect(fits(shape, ['not', ['not']])).toBe(false)
  }
})
