import { setField } from '../../base/objects.js'
import { isOrdinaryName, objectFrom, quote, specialize } from '../../base/specialize.js'
import type { ObjectShape, Shape } from '../../shape/shape.js'
import { decodeJson, encodeJson, TAGGED_JSON } from '../json-codec.js'
import { Cursor } from './cursor.js'

export type Fields = Record<string, unknown>

/** How the values of one shape are written as text, and read back by someone who knows the shape. */
export interface Layout {
  write(value: never): string
  read(cursor: Cursor): unknown
}

/** Thrown by `write` for a rare value, such as an infinity, that is left to the general JSON codec. */
export const UNWRITABLE = Symbol('unwritable')

export function writeNumber(value: number): string {
  if (!Number.isFinite(value) || Object.is(value, -0)) throw UNWRITABLE
  return `${value}`
}

/** Any value, by way of the general codec. */
export const JSON_LINE: Layout = {
  write: (value) => `${encodeJson(value).data}\n`,
  read: (cursor) => decodeJson(TAGGED_JSON, cursor.line()),
}

export function writeText(layout: Layout, value: unknown): string | undefined {
  try {
    return layout.write(value as never)
  } catch (error) {
    if (error === UNWRITABLE) return undefined
    throw error
  }
}

export function readText(layout: Layout, bytes: Buffer, start: number, end: number): unknown {
  const cursor = new Cursor(bytes, start, end)
  const value = layout.read(cursor)
  cursor.finish()
  return value
}

/** Remembers each node's layout, and gives a stand-in to a cycle that comes back before it is built. */
export function memoized(build: (shape: Shape) => Layout): (shape: Shape) => Layout {
  const layouts = new WeakMap<Shape, Layout>()
  return (shape) => {
    const known = layouts.get(shape)
    if (known) return known
    layouts.set(shape, { write: (value) => layout.write(value), read: (cursor) => layout.read(cursor) })
    const layout = build(shape)
    layouts.set(shape, layout)
    return layout
  }
}

/** One field as a layout holds it. */
export interface FieldLayout {
  readonly name: string
  readonly optional: boolean
  /** Characters to step over before `read`. */
  readonly skip: number
  /** Gives `undefined` for an optional field that is absent. */
  read(cursor: Cursor): unknown
  /** Is given `undefined` for one. */
  write(value: never): string
}

/** By name, since the order in which a schema declares them is no part of a shape id. */
export function sortedFields(shape: ObjectShape): [string, { shape: Shape; optional: boolean }][] {
  return [...shape.fields].sort(([a], [b]) => (a < b ? -1 : 1))
}

export interface FieldsLayout {
  write(object: Fields): string
  read(cursor: Cursor): Fields
}

/** Writes and reads `fields` in their order, and makes objects in the order that the shape declares. */
export function fieldsLayout(shape: ObjectShape, fields: readonly FieldLayout[]): FieldsLayout {
  const declared = [...shape.fields].map(([name, { optional }]) => {
    const at = fields.findIndex((field) => field.name === name)
    return { name, optional, at, variable: `v${at}` }
  })
  const scope = Object.fromEntries(
    fields.flatMap(({ read, write }, at) => [
      [`read${at}`, read],
      [`write${at}`, write],
    ]),
  )
  const reads = fields.map(({ skip }, at) => `cursor.at += ${skip}; const v${at} = read${at}(cursor);`)
  const writes = fields.map(({ name }, at) => ` + write${at}(object[${quote(name)}])`)
  const code = `{
    write: (object) => ''${writes.join('')},
    read(cursor) { ${reads.join(' ')} ${objectFrom(declared, scope)} return out },
  }`
  return (
    (fields.every(({ name }) => isOrdinaryName(name)) && specialize<never>(scope, code)) || {
      write(object) {
        let text = ''
        for (const { name, write } of fields)
          text += write((Object.hasOwn(object, name) ? object[name] : undefined) as never)
        return text
      },
      read(cursor) {
        const values = fields.map(({ skip, read }) => {
          cursor.at += skip
          return read(cursor)
        })
        const object: Fields = {}
        for (const { name, at } of declared) if (values[at] !== undefined) setField(object, name, values[at])
        return object
      },
    }
  )
}
