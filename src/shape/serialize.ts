import { SchemaError } from '../base/errors.js'
import { isClassName } from './classes.js'
import { childrenOf, nodesOf } from './graph.js'
import { shapeId } from './id.js'
import { toRegExp } from './pattern.js'
import type { Field, Shape } from './shape.js'
import { defined, isScalar } from './simplify.js'
import { storedSide } from './stored-side.js'
import { kindOfValue } from './values.js'

/**
 * A shape as JSON, for the lock file and the registry:
 *
 *     "string"                                    a kind with nothing more to say; also "integer"
 *     { "kind": "string", "minLength": 1 }        a kind and its properties
 *     { "const": "a" }, { "enum": ["a", "b"] }    literals
 *     { "kind": "class", "name": "Decimal" }      an instance of a declared class
 *     ["string", "null"]                          a union
 *     { "fields": { "a": …, "b?": …, "c=": … } }  an object; `?` is optional and `=` is defaulted
 *     { "root": "#1", "defs": { "#1": … } }       at the top only: parts that are shared or recursive
 */
export type ShapeJson = string | readonly ShapeJson[] | { readonly [key: string]: unknown }

/** Fields and members are sorted, so reordering a schema leaves its JSON as it was. */
export function shapeToJson(live: Shape): ShapeJson {
  const root = storedSide(live)
  const shared = sharedNodes(root)
  const names = new Map<Shape, string>()

  function refer(shape: Shape): ShapeJson {
    if (!shared.has(shape)) return write(shape, refer)
    if (!names.has(shape)) names.set(shape, `#${names.size + 1}`)
    return names.get(shape) as string
  }

  const json = refer(root)
  const defs: Record<string, ShapeJson> = {}
  for (const [shape, name] of names) defs[name] = write(shape, refer)
  return names.size > 0 ? { root: json, defs } : json
}

/** The nodes that are met twice and are worth a name. Every cycle holds one. */
export function sharedNodes(root: Shape): Set<Shape> {
  const met = new Set([root])
  const shared = new Set<Shape>()
  for (const child of nodesOf(root).flatMap(childrenOf)) {
    if (met.has(child) && (child.kind === 'object' || !childrenOf(child).every(isScalar))) shared.add(child)
    met.add(child)
  }
  return shared
}

function write(shape: Shape, refer: (child: Shape) => ShapeJson): ShapeJson {
  switch (shape.kind) {
    case 'literal':
      return { const: shape.value }
    case 'codec':
      return refer(shape.encoded)
    case 'union': {
      // Ids are costly, and the object of a nullable field needs none to come last.
      const needsIds = shape.members.filter((one) => !isScalar(one)).length > 1
      const members = sortBy(shape.members, (one) =>
        isScalar(one) ? JSON.stringify(write(one, refer)) : `~${needsIds ? shapeId(one) : ''}`,
      )
      const values = members.flatMap((member) => (member.kind === 'literal' ? [member.value] : []))
      return values.length > 0 && values.length === members.length ? { enum: values } : members.map(refer)
    }
    case 'object': {
      const fields = sortBy([...shape.fields], ([name]) => name).map(([name, field]) => [
        markName(name, field),
        refer(field.shape),
      ])
      const { keys, rest } = shape
      return defined({
        fields: Object.fromEntries(fields),
        keys: keys && refer(keys),
        rest: rest && refer(rest),
      })
    }
    default: {
      const json: Record<string, unknown> = { kind: shape.kind }
      for (const [name, type] of Object.entries(PROPERTIES[shape.kind])) {
        const value = (shape as unknown as Record<string, unknown>)[name]
        if (value === undefined || value === false) continue
        if (type === 'shapes') json[name] = (value as Shape[]).map(refer)
        else json[name] = type === 'shape' ? refer(value as Shape) : value
      }
      const said = Object.keys(json).join()
      return said === 'kind' ? shape.kind : said === 'kind,integer' ? 'integer' : json
    }
  }
}

function sortBy<T>(all: readonly T[], keyOf: (one: T) => string): T[] {
  const keyed = all.map((one) => ({ one, key: keyOf(one) }))
  return keyed.sort((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key))).map(({ one }) => one)
}

/** A `!` ends a name whose own last character would be read as a mark. */
function markName(name: string, { optional, defaulted }: Field): string {
  return `${name}${/[!?=]$/.test(name) ? '!' : ''}${optional ? '?' : ''}${defaulted ? '=' : ''}`
}

const MARKED_NAME = /^(.*?)!?(\?)?(=)?$/s

const TESTS = {
  count: (value: unknown) => Number.isInteger(value) && (value as number) >= 0,
  number: Number.isFinite,
  step: (value: unknown) => Number.isFinite(value) && (value as number) > 0,
  boolean: (value: unknown) => typeof value === 'boolean',
  string: (value: unknown) => typeof value === 'string',
  name: isClassName,
  patterns: (value: unknown) => Array.isArray(value) && value.every(isPattern),
}

type Properties = Readonly<Record<string, keyof typeof TESTS | 'shape' | 'shapes'>>

// biome-ignore format: a table
const PROPERTIES: Readonly<Record<Exclude<Shape['kind'], 'literal' | 'union' | 'object' | 'codec'>, Properties>> = {
  any: {}, null: {}, boolean: {}, bigint: {}, date: {}, bytes: {},
  string: { format: 'string', minLength: 'count', maxLength: 'count', patterns: 'patterns' },
  number: {
    integer: 'boolean', min: 'number', exclusiveMin: 'boolean', max: 'number', exclusiveMax: 'boolean',
    multipleOf: 'step',
  },
  array: { prefix: 'shapes', items: 'shape', minItems: 'count', maxItems: 'count', unique: 'boolean' },
  map: { keys: 'shape', values: 'shape' },
  set: { items: 'shape' },
  class: { name: 'name' },
}

function isPattern(value: unknown): boolean {
  try {
    return typeof value === 'string' && Boolean(toRegExp(value))
  } catch {
    return false
  }
}

/** Reads what `shapeToJson` wrote. Throws a SchemaError for anything else. */
export function shapeFromJson(json: unknown): Shape {
  const hasDefs = isRecord(json) && 'defs' in json
  const defs = hasDefs ? json.defs : {}
  if (!isRecord(defs)) throw malformed('/defs', 'an object')
  // Every name has its node before any is read, so that a cycle can close.
  const named = new Map(Object.keys(defs).map((name) => [name, {} as Shape]))
  const unions: [Shape[], string][] = []

  function read(given: unknown, at: string): Shape {
    if (at.length > 10_000) throw malformed('', 'less deeply nested')
    if (typeof given === 'string') {
      return (
        named.get(given) ??
        read(given === 'integer' ? { kind: 'number', integer: true } : { kind: given }, at)
      )
    }
    if (Array.isArray(given)) {
      const members = readAll(given, at)
      unions.push([members, at])
      return { kind: 'union', members }
    }
    if (!isRecord(given)) throw malformed(at, 'a shape')
    if ('fields' in given) return readObject(given, at)
    if ('kind' in given) return readKind(given, at)
    refuseOthers(given, ['const' in given ? 'const' : 'enum'], at)
    if ('const' in given) return readLiteral(given.const, at)
    if (!Array.isArray(given.enum)) throw malformed(at, 'a shape')
    return { kind: 'union', members: given.enum.map((value) => readLiteral(value, `${at}/enum`)) }
  }

  function readAll(given: unknown, at: string): Shape[] {
    if (!Array.isArray(given)) throw malformed(at, 'a list of shapes')
    return given.map((one, index) => read(one, `${at}/${index}`))
  }

  function readObject(given: Record<string, unknown>, at: string): Shape {
    refuseOthers(given, ['fields', 'keys', 'rest'], at)
    if (!isRecord(given.fields)) throw malformed(`${at}/fields`, 'an object')
    const fields = new Map<string, Field>()
    for (const [marked, field] of Object.entries(given.fields)) {
      const [, name = '', optional, defaulted] = MARKED_NAME.exec(marked) ?? []
      if (fields.has(name)) throw malformed(`${at}/fields`, `an object that names "${name}" once`)
      const shape = read(field, `${at}/fields/${marked}`)
      fields.set(name, defined({ shape, optional: !!optional, defaulted: defaulted ? true : undefined }))
    }
    const child = (name: string) => (name in given ? read(given[name], `${at}/${name}`) : undefined)
    return defined({ kind: 'object', fields, rest: child('rest'), keys: child('keys') })
  }

  function readKind(given: Record<string, unknown>, at: string): Shape {
    const { kind } = given
    if (typeof kind !== 'string' || !Object.hasOwn(PROPERTIES, kind)) {
      throw malformed(at, `a known kind or name, not ${JSON.stringify(kind)}`)
    }
    const properties = PROPERTIES[kind as keyof typeof PROPERTIES]
    refuseOthers(given, ['kind', ...Object.keys(properties)], at)
    const shape: Record<string, unknown> = { kind }
    for (const [name, type] of Object.entries(properties)) {
      const [value, here] = [given[name], `${at}/${name}`]
      if (type === 'shape') shape[name] = read(value, here)
      else if (value === undefined && type !== 'name') continue
      else if (type === 'shapes') shape[name] = readAll(value, here)
      else if (TESTS[type](value)) shape[name] = value
      else throw malformed(here, type === 'patterns' ? 'a list of regular expressions' : `a ${type}`)
    }
    return shape as unknown as Shape
  }

  for (const [name, node] of named) {
    if (named.has(defs[name] as string)) throw malformed(`/defs/${name}`, 'a shape, not a name')
    Object.assign(node, read(defs[name], `/defs/${name}`))
  }
  const root = hasDefs ? read(json.root, '/root') : read(json, '')
  for (const [members, at] of unions) {
    if (members.some(({ kind }) => kind === 'union')) throw malformed(at, 'a union with no union in it')
  }
  return root
}

function readLiteral(value: unknown, at: string): Shape {
  if (TESTS.string(value) || TESTS.boolean(value) || TESTS.number(value)) {
    return { kind: 'literal', value: value as string | number | boolean }
  }
  throw malformed(at, 'a string, number or boolean')
}

function refuseOthers(given: object, known: readonly string[], at: string): void {
  const other = Object.keys(given).find((name) => !known.includes(name))
  if (other !== undefined) throw malformed(at, `a shape without "${other}"`)
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return kindOfValue(value) === 'object'
}

function malformed(at: string, expected: string): SchemaError {
  return new SchemaError(
    `A stored shape is damaged, or from a newer stillwarm: expected ${expected}${at && ` at ${at}`}.`,
  )
}
