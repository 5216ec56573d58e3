import { CHECKED } from '../shape/conform.js'
import { childrenOf, nodesOf } from '../shape/graph.js'
import { shapeId } from '../shape/id.js'
import type { Shape } from '../shape/shape.js'
import { hasCodec } from '../shape/stored-side.js'
import type { Marked } from './paths.js'

/** `newer`, with `CHECKED` for each top-level field in which `conform` would give just what the step to `older` gave. */
export function withSameFieldsChecked({ shape: older, owners }: Marked, newer: Shape): Shape {
  // A codec's instances are encoded on their way up a step, and have to be made again.
  if (older.kind !== 'object' || newer.kind !== 'object' || hasCodec(older) || hasCodec(newer)) return newer
  // `initial` and `hydrate` fill these objects in after the step's check, which may leave two items of a list equal.
  const filled = new Set<Shape>([...owners.values()].flatMap((it) => [...it.keys()]))
  const fields = new Map(newer.fields)
  for (const [name, field] of fields) {
    const before = older.fields.get(name)?.shape
    if (!before || nodesOf(before).some((node) => filled.has(node))) continue
    if (shapeId(before) === shapeId(field.shape) && orderOf(before) === orderOf(field.shape))
      fields.set(name, { ...field, shape: CHECKED })
  }
  return { ...newer, fields }
}

/**
 * A value has its fields in the order that the schema declares, which is no part of a shape id. This lists each
 * node's field names and children in that order.
 */
function orderOf(shape: Shape): string {
  // Whether two fields share one `string` says nothing about order, so nodes with no children are left out.
  const nodes = nodesOf(shape).filter((node) => childrenOf(node).length > 0)
  const places = new Map(nodes.map((node, at) => [node, at]))
  return JSON.stringify(
    nodes.map((node) => [
      node.kind === 'object' ? [...node.fields.keys()] : [],
      childrenOf(node).map((child) => places.get(child)),
    ]),
  )
}
