// Tagged JSON with its fields in a known order. Any reader can `JSON.parse` it. One that knows the shape
// steps over the names instead, which is about three times as fast.
//
// What such a reader needs besides is said in white space, which the others ignore: which member of a union follows,
// and where a part ends that is left to `JSON.parse`. Release 0.1.0 steps through only shapes that need neither.
//
// - Declared fields are sorted, and a record's other keys follow in the value's order.
// - If two members of a union both start with `{`, or both with `[`, each value follows its member's position among
//   the distinct members by id, in fixed-width binary: a space for 0 and a tab for 1.
// - A line feed ends each part that is left to `JSON.parse`: bytes, an unknown value that is no primitive, a list or
//   record of unknown, a record of more than 8 primitives, which starts with `{ `, and a list of tuples with a number
//   of over 15 digits in its first three, which starts with `[ `.
import { emptyList, setField } from '../../base/objects.js'
import { Undecoded, undecodedOf } from '../../shape/classes.js'
import { type Member, membersOf, nodesOf } from '../../shape/graph.js'
import type { ArrayShape, ClassShape, MapShape, ObjectShape, Shape } from '../../shape/shape.js'
import { storedSide } from '../../shape/stored-side.js'
import { kindOfShape, kindOfValue } from '../../shape/values.js'
import { isTag } from '../json-codec.js'
import { type Cursor, damaged, EXACT_DIGITS, writeString } from './cursor.js'
import {
  type FieldLayout,
  type Fields,
  type FieldsLayout,
  fieldsLayout,
  JSON_LINE,
  type Layout,
  memoized,
  sortedFields,
  UNWRITABLE,
  writeNumber,
} from './layout.js'
import { distinctMembers, unionLayout } from './unions.js'

const TAB = 9
const COMMA = 44
const CLOSE_BRACKET = 93
const LETTER_T = 116
const OPEN_BRACE = 123
const OPENS_NAME = bytesOf('"')
const SPACE = bytesOf(' ')
const OPENS_PAIR = bytesOf('[')

/** The characters that each kind can start with. Any other kind starts with a brace. */
const STARTS: Record<string, string> = {
  string: '"',
  number: '-0123456789',
  boolean: 'tf',
  null: 'n',
  array: '[',
}

/** Printable ASCII that needs no escape and is no tag, so that its length is the same in bytes. */
const PLAIN_NAME = /^(?!\$)[ !#-[\]-~]*$/

/** `undefined` if the general parser is needed, or is as good. */
export function orderedJsonLayout(root: Shape): Layout | undefined {
  let layout = rootLayouts.get(root)
  if (layout === undefined) {
    const stored = storedSide(root)
    layout = nodesOf(stored).every(hasPlainNames) ? layoutOf(stored) : null
    if (layout === JSON_LINE || layout === ANYTHING) layout = null
    rootLayouts.set(root, layout)
  }
  return layout ?? undefined
}

const rootLayouts = new WeakMap<Shape, Layout | null>()

function hasPlainNames(shape: Shape): boolean {
  return shape.kind !== 'object' || [...shape.fields.keys()].every((name) => PLAIN_NAME.test(name))
}

function bytesOf(text: string): Uint8Array {
  return new TextEncoder().encode(text)
}

/** Moves on by `length`, and gives `value`. What is read for `value` therefore comes before what is stepped over. */
function stepOver<T>(cursor: Cursor, length: number, value: T): T {
  cursor.at += length
  return value
}

const STRING: Layout = {
  write: (value: string) => `"${writeString(value)}`,
  read: (cursor) => stepOver(cursor, 1, cursor).string(),
}

const PRIMITIVES: ReadonlyMap<string, Layout> = new Map([
  ['string', STRING],
  ['number', { write: writeNumber, read: (cursor) => cursor.number() }],
  [
    'boolean',
    {
      write: (value: boolean) => (value ? 'true' : 'false'),
      read: (cursor) => (cursor.peek() === LETTER_T ? stepOver(cursor, 4, true) : stepOver(cursor, 5, false)),
    },
  ],
  ['null', { write: () => 'null', read: (cursor) => stepOver(cursor, 4, null) }],
])

const DATE: Layout = {
  write: (value: Date) => `{"$d":${value.getTime()}}`,
  read: (cursor) => stepOver(cursor, 1, new Date(stepOver(cursor, 6, cursor).number())),
}

const ANYTHING = byFirstCharacter(PRIMITIVES, JSON_LINE)

/** It depends on the shape id alone, so a shape fetched from the store reads what the schema's own wrote. */
const layoutOf = memoized((shape): Layout => {
  if (isAny(shape)) return ANYTHING
  // Telling members apart by id is costly, and an enum has no need of it.
  const members = startAlike(membersOf(shape)) ? distinctMembers(shape) : membersOf(shape)
  if (startAlike(members)) return unionLayout(members, layoutOf, blanks(members.length))
  const byKind = new Map(
    members.map((it) => [kindOfShape(it), it === shape ? memberLayout(it) : layoutOf(it)]),
  )
  const [only] = byKind.values()
  return only && byKind.size === 1 ? only : byFirstCharacter(byKind)
})

function isAny(shape: Shape): boolean {
  return membersOf(shape).some(({ kind }) => kind === 'any')
}

function startsOf(kind: string): string {
  return STARTS[kind] ?? '{'
}

/** Whether the first character of a value could leave it open how to read it. */
function startAlike(members: readonly Member[]): boolean {
  const starts = members.map((member) => startsOf(kindOfShape(member)))
  return ['[', '{'].some((start) => starts.indexOf(start) !== starts.lastIndexOf(start))
}

function byFirstCharacter(byKind: ReadonlyMap<string, Layout>, otherwise?: Layout): Layout {
  const byStart: Layout[] = []
  for (const [kind, layout] of byKind)
    for (const start of startsOf(kind)) byStart[start.charCodeAt(0)] = layout
  return {
    write: (value) => ((byKind.get(kindOfValue(value) as string) ?? otherwise) as Layout).write(value),
    read(cursor) {
      const layout = byStart[cursor.peek()] ?? otherwise
      if (!layout) throw damaged()
      return layout.read(cursor)
    },
  }
}

/** A number below `count` in binary, with a space for 0 and a tab for 1. */
function blanks(count: number): Layout {
  const width = (count - 1).toString(2).length
  return {
    write(number: number) {
      let text = ''
      for (let bit = width - 1; bit >= 0; bit--) text += (number >> bit) & 1 ? '\t' : ' '
      return text
    },
    read(cursor) {
      let number = 0
      for (let bit = 0; bit < width; bit++, cursor.at++) number = 2 * number + (cursor.peek() === TAB ? 1 : 0)
      return number
    },
  }
}

function memberLayout(shape: Member): Layout {
  switch (shape.kind) {
    case 'date':
      return DATE
    case 'class':
      return classLayout(shape)
    case 'bigint':
      return tagged('$n', STRING, String, BigInt)
    case 'set':
      return tagged('$s', arrayLayout({ items: shape.items }), Array.from, (items: []) => new Set(items))
    case 'map':
      return mapLayout(shape)
    case 'array':
      return listLayout(shape)
    case 'object':
      return shape.rest && shape.fields.size === 0 ? recordLayout(shape, shape.rest) : objectLayout(shape)
    default:
      return PRIMITIVES.get(kindOfShape(shape)) ?? JSON_LINE
  }
}

/** `JSON.parse` is slow to start, and then adds names to an object twice as fast as code can. */
const MOST_NAMES_READ = 8

/** A record has no names to step over, so a long one of primitives is left to `JSON.parse`. */
function recordLayout(shape: ObjectShape, rest: Shape): Layout {
  if (isAny(rest)) return JSON_LINE
  const stepped = objectLayout(shape)
  if (!membersOf(rest).every((member) => PRIMITIVES.has(kindOfShape(member)))) return stepped
  return orLine(stepped, (record: Fields) => Object.keys(record).length > MOST_NAMES_READ)
}

/** Nor has a list of tuples, such as points. It is left to `JSON.parse` if it starts with numbers that are slow to read. */
function listLayout(shape: ArrayShape): Layout {
  const { prefix, items, maxItems } = shape
  const stepped = arrayLayout(shape)
  // A list that must be empty has one id, whatever its items are said to be.
  if (prefix?.length || maxItems === 0) return stepped
  if (isAny(items)) return JSON_LINE
  if (!membersOf(items).every(isTuple) || distinctMembers(items).length !== 1) return stepped
  return orLine(stepped, (list: unknown[][]) => list.slice(0, 3).some((it) => it.some(isLongNumber)))
}

function isTuple(shape: Shape): boolean {
  return shape.kind === 'array' && Boolean(shape.prefix?.length) && shape.maxItems !== 0
}

function isLongNumber(value: unknown): boolean {
  return typeof value === 'number' && value !== Number(value.toPrecision(EXACT_DIGITS))
}

/** Writes some values as a `JSON_LINE`, and says so with a space after the opening bracket or brace. */
function orLine(stepped: Layout, isLine: (value: never) => boolean): Layout {
  return {
    write(value) {
      if (!isLine(value)) return stepped.write(value)
      const line = JSON_LINE.write(value)
      return `${line[0]} ${line.slice(1)}`
    },
    read: (cursor) => (cursor.isBefore(SPACE) ? JSON_LINE : stepped).read(cursor),
  }
}

/** `{"$n":inner}`, as the general codec tags a value that JSON lacks. */
function tagged(
  tag: string,
  inner: Layout,
  toInner: (value: never) => unknown,
  fromInner: (inner: never) => unknown,
): Layout {
  const lead = `{"${tag}":`
  return {
    write: (value) => `${lead}${inner.write(toInner(value) as never)}}`,
    read: (cursor) =>
      stepOver(cursor, 1, fromInner(inner.read(stepOver(cursor, lead.length, cursor)) as never)),
  }
}

/** Most classes are stored as text. Any other is left to the general codec. */
function classLayout({ name }: ClassShape): Layout {
  const lead = `{"$o":{"${name}":"`
  return {
    write(instance: object) {
      const { data } = undecodedOf(instance)
      if (typeof data !== 'string') throw UNWRITABLE
      return `${lead}${writeString(data)}}}`
    },
    read: (cursor) =>
      stepOver(cursor, 2, new Undecoded(name, stepOver(cursor, lead.length, cursor).string())),
  }
}

function arrayLayout({ prefix = [], items }: Pick<ArrayShape, 'prefix' | 'items'>): Layout {
  const leading = prefix.map(layoutOf)
  const others = layoutOf(items)
  const layoutAt = (at: number): Layout => (at < leading.length ? (leading[at] as Layout) : others)
  return {
    write(list: never[]) {
      let text = '['
      for (let at = 0; at < list.length; at++) {
        if (list[at] === undefined) throw UNWRITABLE
        const item = layoutAt(at).write(list[at] as never)
        text += at > 0 ? `,${item}` : item
      }
      return `${text}]`
    },
    read(cursor) {
      const list = emptyList()
      if (stepOver(cursor, 1, cursor).peek() !== CLOSE_BRACKET) list.push(layoutAt(0).read(cursor))
      while (cursor.peek() === COMMA) list.push(layoutAt(list.length).read(stepOver(cursor, 1, cursor)))
      return stepOver(cursor, 1, list)
    },
  }
}

/** `{"$m":[[key,value],[key,value]]}`. It is read with no list of pairs, which would take as long as the Map. */
function mapLayout(shape: MapShape): Layout {
  const [keys, values] = [layoutOf(shape.keys), layoutOf(shape.values)]
  const pairs = arrayLayout({ items: { kind: 'array', prefix: [shape.keys], items: shape.values } })
  return {
    write: (map: Map<never, never>) => `{"$m":${pairs.write([...map] as never)}}`,
    read(cursor) {
      const map = new Map()
      cursor.at += '{"$m":'.length
      // The cursor stands on the list's opening bracket, or on the comma before a pair.
      while (cursor.isBefore(OPENS_PAIR)) {
        cursor.at += ',['.length
        const key = keys.read(cursor)
        cursor.at += ','.length
        map.set(key, values.read(cursor))
        cursor.at += ']'.length
      }
      return stepOver(cursor, map.size > 0 ? ']}'.length : '[]}'.length, map)
    },
  }
}

// Each field owns the brace or comma before it.
function objectLayout(shape: ObjectShape): Layout {
  const sorted = sortedFields(shape)
  const isFirstKnown = sorted[0]?.[1].optional === false
  const fields = sorted.map(([name, { shape: inner, optional }], at): FieldLayout => {
    const { write, read } = layoutOf(inner)
    const label = `"${name}":`
    const lead = (isFirstKnown && at === 0 ? '{' : ',') + label
    if (!optional) return { name, optional, skip: lead.length, read, write: (value) => lead + write(value) }
    const bytes = bytesOf(label)
    return {
      name,
      optional,
      skip: 0,
      read: (cursor) => (cursor.isBefore(bytes) ? read(stepOver(cursor, lead.length, cursor)) : undefined),
      write: (value) => (value === undefined ? '' : lead + write(value)),
    }
  })
  const declared = fieldsLayout(shape, fields)
  const { write, read } = shape.rest ? withOthers(declared, shape.fields, layoutOf(shape.rest)) : declared
  return {
    write: isFirstKnown
      ? (object: Fields) => `${write(object)}}`
      : (object: Fields) => `{${write(object).slice(1)}}`,
    read(cursor) {
      const object = read(cursor)
      return stepOver(cursor, cursor.peek() === OPEN_BRACE ? 2 : 1, object)
    },
  }
}

/** A record's other fields follow the declared ones, in the order that the value has them. */
function withOthers(declared: FieldsLayout, names: ObjectShape['fields'], rest: Layout): FieldsLayout {
  return {
    write(object) {
      let text = declared.write(object)
      for (const name of Object.keys(object)) {
        if (names.has(name)) continue
        if (isTag(name)) throw UNWRITABLE
        text += `,"${writeString(name)}:${rest.write(object[name] as never)}`
      }
      return text
    },
    read(cursor) {
      const object = declared.read(cursor)
      while (cursor.isBefore(OPENS_NAME)) {
        const name = stepOver(cursor, 2, cursor).string()
        setField(object, name, rest.read(stepOver(cursor, 1, cursor)))
      }
      return object
    },
  }
}
