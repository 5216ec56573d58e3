// Values with no names and no punctuation: only someone who knows the shape can read them. They are UTF-8
// text, and released bytes must open for ever.
//
// - A string or bigint is a JSON string without its opening quote.
// - A number or date is decimal text and a comma.
// - A boolean is `0` or `1`, and a literal or null is nothing.
// - A union is the member's position by shape id, as a digit, or a number if there are over ten. Then the member.
// - An array, Set or Map is the count, then the items, or the keys and values.
// - An object is its fields by name, an optional one after a boolean. Then a record's other entries, like a Map's.
// - Bytes, an instance's data and anything else are tagged JSON and a line feed.
import { emptyList, setField } from '../../base/objects.js'
import { Undecoded, undecodedOf } from '../../shape/classes.js'
import type { Member } from '../../shape/graph.js'
import type { ArrayShape, ObjectShape, Shape } from '../../shape/shape.js'
import { storedSide } from '../../shape/stored-side.js'
import { type Cursor, damaged, writeString } from './cursor.js'
import {
  type FieldLayout,
  type Fields,
  fieldsLayout,
  JSON_LINE,
  type Layout,
  memoized,
  sortedFields,
  UNWRITABLE,
  writeNumber,
} from './layout.js'
import { distinctMembers, unionLayout } from './unions.js'

const ZERO = 48
const ONE = 49

function readNumber(cursor: Cursor): number {
  const value = cursor.number()
  cursor.at++
  return value
}

function readByte(cursor: Cursor): number {
  const byte = cursor.peek()
  cursor.at++
  return byte
}

function readFlag(cursor: Cursor): boolean {
  return readByte(cursor) === ONE
}

/** Every item takes a character or more, so a damaged count cannot ask for more than there is. */
function readCount(cursor: Cursor): number {
  const count = readNumber(cursor)
  if (count > cursor.end - cursor.at) throw damaged()
  return count
}

function writeAll<T>(items: readonly T[], write: (item: T, at: number) => string): string {
  let text = ''
  for (let at = 0; at < items.length; at++) text += write(items[at] as T, at)
  if (text.length < items.length) throw UNWRITABLE
  return `${items.length},${text}`
}

function readAll<T>(cursor: Cursor, read: (cursor: Cursor, at: number) => T): T[] {
  const items = emptyList<T>()
  for (let at = 0, count = readCount(cursor); at < count; at++) items.push(read(cursor, at))
  return items
}

const STRING: Layout = { write: writeString, read: (cursor) => cursor.string() }
const NUMBER: Layout = { write: (value: number) => `${writeNumber(value)},`, read: readNumber }
const DIGIT: Layout = { write: String, read: (cursor) => readByte(cursor) - ZERO }
const BOOLEAN: Layout = { write: (value: boolean) => (value ? '1' : '0'), read: readFlag }
const DATE: Layout = {
  write: (value: Date) => `${value.getTime()},`,
  read: (cursor) => new Date(readNumber(cursor)),
}
const BIGINT: Layout = { write: (value: bigint) => `${value}"`, read: (cursor) => BigInt(cursor.string()) }

/** It depends on the shape id alone, so a shape fetched from the store reads what the schema's own wrote. */
export const compactLayout: (shape: Shape) => Layout = memoized((shape) => {
  const members = distinctMembers(storedSide(shape))
  if (members.length === 1) return memberLayout(members[0] as Member)
  return unionLayout(members, compactLayout, members.length <= 10 ? DIGIT : NUMBER)
})

function memberLayout(shape: Member): Layout {
  switch (shape.kind) {
    case 'string':
      return STRING
    case 'number':
      return NUMBER
    case 'boolean':
      return BOOLEAN
    case 'date':
      return DATE
    case 'bigint':
      return BIGINT
    case 'null':
    case 'literal':
      return constantLayout(shape.kind === 'literal' ? shape.value : null)
    case 'array':
      return arrayLayout(shape)
    case 'object':
      return objectLayout(shape)
    case 'class':
      return {
        write: (instance: object) => JSON_LINE.write(undecodedOf(instance).data as never),
        read: (cursor) => new Undecoded(shape.name, JSON_LINE.read(cursor)),
      }
    case 'set': {
      const { write, read } = compactLayout(shape.items)
      return {
        write: (set: Set<never>) => writeAll([...set], write),
        read: (cursor) => new Set(readAll(cursor, read)),
      }
    }
    case 'map': {
      const pairs = pairsLayout(compactLayout(shape.keys), compactLayout(shape.values))
      return {
        write: (map: Map<never, never>) => pairs.write([...map]),
        read: (cursor) => new Map(pairs.read(cursor)),
      }
    }
    default:
      return JSON_LINE
  }
}

function constantLayout(constant: unknown): Layout {
  return {
    write(value) {
      // The literal 0 lets -0 pass.
      if (!Object.is(value, constant)) throw UNWRITABLE
      return ''
    },
    read: () => constant,
  }
}

function arrayLayout(shape: ArrayShape): Layout {
  const prefix = (shape.prefix ?? []).map(compactLayout)
  const items = compactLayout(shape.items)
  const write = (item: never, at: number): string => {
    if (item === undefined) throw UNWRITABLE
    return (prefix[at] ?? items).write(item)
  }
  const read =
    prefix.length > 0 ? (cursor: Cursor, at: number) => (prefix[at] ?? items).read(cursor) : items.read
  return { write: (list: never[]) => writeAll(list, write), read: (cursor) => readAll(cursor, read) }
}

function pairsLayout(
  keys: Layout,
  values: Layout,
): { write(pairs: [unknown, unknown][]): string; read(cursor: Cursor): [unknown, unknown][] } {
  return {
    write: (pairs) =>
      writeAll(pairs, ([key, value]) => keys.write(key as never) + values.write(value as never)),
    read: (cursor) => readAll(cursor, () => [keys.read(cursor), values.read(cursor)]),
  }
}

function objectLayout(shape: ObjectShape): Layout {
  const fields = sortedFields(shape).map(([name, { shape: inner, optional }]): FieldLayout => {
    const { write, read } = compactLayout(inner)
    if (!optional) return { name, optional, skip: 0, read, write }
    return {
      name,
      optional,
      skip: 0,
      read: (cursor) => (readFlag(cursor) ? read(cursor) : undefined),
      write: (value) => (value === undefined ? '0' : `1${write(value)}`),
    }
  })
  const declared = fieldsLayout(shape, fields)
  if (!shape.rest) return declared
  const others = pairsLayout(STRING, compactLayout(shape.rest))
  return {
    write: (object: Fields) =>
      declared.write(object) +
      others.write(Object.entries(object).filter(([name]) => !shape.fields.has(name))),
    read(cursor) {
      const object = declared.read(cursor)
      for (const [name, value] of others.read(cursor)) setField(object, name as string, value)
      return object
    },
  }
}
