import { isBufferJson, isIsoTime } from '../../client/inspect.js'
import { ANY } from '../../shape/graph.js'
import type { Field, Shape } from '../../shape/shape.js'
import { kindOfValue } from '../../shape/values.js'

// The shape goes into a file that is committed, so nothing of it may come from data: no literal, no enum,
// no bound, and no key of a record.

/** Past this, a value is `unknown`. It also keeps a recursive type from filling the file. */
const MAX_DEPTH = 12
const MAX_FIELDS = 200
const NAMED_BY_NUMBER = /\d+$/
/** With fewer objects than this, a name that they all have says nothing. */
const ENOUGH_OBJECTS = 3

type Fields = Record<string, unknown>

/** A shape that all the values fit, once their dates and bytes are revived. `known` names are not data. */
export function infer(values: readonly unknown[], known: ReadonlySet<string>, depth = 0): Shape {
  if (values.length === 0 || depth > MAX_DEPTH) return ANY
  const byKind = new Map<string, unknown[]>()
  for (const value of values) {
    const kind = kindOf(value)
    if (!byKind.get(kind)?.push(value)) byKind.set(kind, [value])
  }
  // Only null was seen, so what else it holds is unknown.
  if (byKind.size === 1 && byKind.has('null')) return ANY
  const members = [...byKind.keys()]
    .sort()
    .map((kind) => inferKind(kind, byKind.get(kind) ?? [], known, depth))
  return members.length === 1 ? (members[0] as Shape) : { kind: 'union', members }
}

export function kindOf(value: unknown): string {
  return isBufferJson(value) ? 'bytes' : (kindOfValue(value) ?? 'null')
}

function inferKind(
  kind: string,
  values: readonly unknown[],
  known: ReadonlySet<string>,
  depth: number,
): Shape {
  if (kind === 'string') return { kind: (values as string[]).every(isIsoTime) ? 'date' : 'string' }
  if (kind === 'array') return { kind, items: infer((values as unknown[][]).flat(), known, depth + 1) }
  return kind === 'object' ? inferObject(values as Fields[], known, depth) : ({ kind } as Shape)
}

function inferObject(objects: readonly Fields[], known: ReadonlySet<string>, depth: number): Shape {
  const seen = new Map<string, unknown[]>()
  for (const [name, value] of objects.flatMap(Object.entries)) {
    if (!seen.get(name)?.push(value)) seen.set(name, [value])
  }
  const record = (names: readonly string[]): Shape =>
    infer(
      names.flatMap((name) => seen.get(name) ?? []),
      known,
      depth + 1,
    )
  const names = [...seen.keys()]
  if (isRecord(seen, objects.length)) return { kind: 'object', fields: new Map(), rest: record(names) }

  const fields = new Map<string, Field>()
  const isInAll = (name: string): boolean => seen.get(name)?.length === objects.length
  // A record's values are alike. Names that every object has, each with its own kind of value, are a type's.
  const kinds = names.filter(isInAll).map((name) => kindsOf(seen.get(name) ?? []))
  const isType =
    objects.length >= ENOUGH_OBJECTS && new Set(kinds.filter((it) => it.length === 1).flat()).size > 1
  // Any other name may be data, however often it comes. Its values are kept, unnamed.
  const isField = (name: string): boolean => !isIdLike(name) && (known.has(name) || (isType && isInAll(name)))
  for (const name of names.filter(isField)) {
    const values = seen.get(name) ?? []
    fields.set(name, { shape: infer(values, known, depth + 1), optional: values.length < objects.length })
  }
  const others = names.filter((name) => !fields.has(name))
  return others.length > 0 ? { kind: 'object', fields, rest: record(others) } : { kind: 'object', fields }
}

/** Whether the names are keys, such as ids or user names, and not the fields of a type. */
function isRecord(seen: ReadonlyMap<string, readonly unknown[]>, objects: number): boolean {
  const names = [...seen.keys()]
  if (names.length === 0 || names.length > MAX_FIELDS) return true
  if (names.filter(isIdLike).length * 2 >= names.length) return true
  // `sku1`, `sku2` and `sku3`.
  const stems = new Set(names.map((name) => name.replace(NAMED_BY_NUMBER, '')))
  if (names.length > 3 * stems.size || (stems.size === 1 && names.length > 2)) return true
  const isUniform = kindsOf([...seen.values()].flat()).length <= 1
  return objects > 1 && isUniform && commonCount(seen, objects) === 0
}

function kindsOf(values: readonly unknown[]): string[] {
  return [...new Set(values.filter((it) => it !== null).map(kindOf))]
}

/** How many names every object has. */
function commonCount(seen: ReadonlyMap<string, readonly unknown[]>, objects: number): number {
  return [...seen.values()].filter((values) => values.length === objects).length
}

/** A number, a date, an address, a path or a token. */
function isIdLike(name: string): boolean {
  return /^\d|\d{4}|.@|:\/\/|^\/|(\d+[A-Za-z]+){3}/.test(name)
}
