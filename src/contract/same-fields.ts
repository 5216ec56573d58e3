import { CHECKED } from '../shape/conform.js'
import { nodesOf } from '../shape/graph.js'
import { shapeId } from '../shape/id.js'
import type { Shape } from '../shape/shape.js'
import { hasCodec } from '../shape/stored-side.js'

/** `newer`, with `CHECKED` for each top-level field in which `conform` would give just what it gave for `older`. */
export function withSameFieldsChecked(older: Shape | undefined, newer: Shape): Shape {
  // A codec's instances are encoded on their way up a step, and have to be made again.
  if (older?.kind !== 'object' || newer.kind !== 'object' || hasCodec(older) || hasCodec(newer)) return newer
  const fields = new Map(newer.fields)
  for (const [name, field] of fields) {
    const before = older.fields.get(name)?.shape
    if (before && shapeId(before) === shapeId(field.shape) && orderOf(before) === orderOf(field.shape))
      fields.set(name, { ...field, shape: CHECKED })
  }
  return { ...newer, fields }
}

/** A value has its fields in the order that the schema declares, which is no part of a shape id. */
function orderOf(shape: Shape): string {
  return JSON.stringify(
    nodesOf(shape).flatMap((node) => (node.kind === 'object' ? [[...node.fields.keys()]] : [])),
  )
}
