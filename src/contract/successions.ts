import { fits } from '../shape/conform.js'
import { membersOf } from '../shape/graph.js'
import { shapeId } from '../shape/id.js'
import type { Shape } from '../shape/shape.js'

export type Succession = readonly [from: Shape, to: Shape]

const known = new WeakMap<Shape, WeakMap<Shape, readonly Succession[]>>()

/** Pairs each older union member that holds other values with the newer members that its values become. */
export function successions(older: Shape, newer: Shape): readonly Succession[] {
  const sources = membersOf(older).filter(isContainer)
  if (sources.length === 0) return []
  const table = known.get(older) ?? new WeakMap()
  const pairs = table.get(newer) ?? pair(sources, membersOf(newer).filter(isContainer))
  known.set(older, table.set(newer, pairs))
  return pairs
}

function pair(older: readonly Shape[], newer: readonly Shape[]): Succession[] {
  return older.flatMap((from) => {
    const candidates = newer.filter((to) => to.kind === from.kind && !areApart(from, to))
    const related =
      older.length + newer.length > 2 ? candidates.filter((to) => overlap(from, to)) : candidates
    // `distance` looks only so deep, and an unchanged member must never be paired with its neighbour.
    const isChanged = (to: Shape): number => Number(shapeId(to) !== shapeId(from))
    related.sort((a, b) => distance(from, a, 3) - distance(from, b, 3) || isChanged(a) - isChanged(b))
    // A member that was split by its discriminator has several successors; rivals for one value do not.
    const chosen: Shape[] = []
    for (const to of related) if (chosen.every((other) => areApart(other, to))) chosen.push(to)
    return chosen.map((to): Succession => [from, to])
  })
}

export function isContainer({ kind }: Shape): boolean {
  return kind === 'object' || kind === 'array' || kind === 'set' || kind === 'map'
}

/** Whether a discriminator keeps two objects' values apart. */
export function areApart(a: Shape, b: Shape): boolean {
  if (a.kind !== 'object' || b.kind !== 'object') return false
  return [...a.fields].some(([name, field]) => {
    const other = b.fields.get(name)
    if (!other || (field.optional && other.optional)) return false
    return excludes(field.shape, other.shape) || excludes(other.shape, field.shape)
  })
}

function excludes(tags: Shape, other: Shape): boolean {
  return membersOf(tags).every(
    (tag) =>
      (tag.kind === 'literal' && !fits(other, tag.value)) || (tag.kind === 'null' && !fits(other, null)),
  )
}

function overlap(a: Shape, b: Shape): boolean {
  if (a.kind !== 'object' || b.kind !== 'object' || a.fields.size === 0 || b.rest) return true
  return [...a.fields.keys()].some((name) => b.fields.has(name))
}

/** How unlike two shapes are. Losing a field weighs more than gaining one, as it does when a value is read. */
function distance(from: Shape, to: Shape, depth: number): number {
  if (from.kind !== to.kind) return 100
  if (depth === 0) return 0
  if (from.kind === 'array' && to.kind === 'array') return distance(from.items, to.items, depth - 1)
  if (from.kind !== 'object' || to.kind !== 'object') return 0
  let total = (areApart(from, to) ? 1000 : 0) + Number(!from.rest !== !to.rest)
  for (const name of to.fields.keys()) if (!from.fields.has(name)) total += 1
  for (const [name, field] of from.fields) {
    const kept = to.fields.get(name)
    total += kept ? distance(field.shape, kept.shape, depth - 1) : 100
  }
  return total
}
