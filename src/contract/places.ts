import type { Shape } from '../shape/shape.js'
import { type Succession, successions } from './successions.js'

/** Past this many visits a shared type is visited under one of its paths only, to stay linear. */
const THOROUGH_VISITS = 5_000

/** A place that two versions both have, with what each allows there. */
export interface Place {
  readonly path: string
  readonly older: Shape
  readonly newer: Shape
  /** The members that succeed one another there, but for those that a recursive type has come round to again. */
  readonly pairs: readonly Succession[]
}

/** Calls `visit` for each place, parents first. */
export function visitPlaces(previous: Shape, next: Shape, visit: (place: Place) => void): void {
  const entered = new Map<Shape, Set<Shape>>()
  let visits = 0

  function enter(older: Shape | undefined, newer: Shape | undefined, path: string): void {
    if (!older || !newer) return
    const pairs = successions(older, newer).filter(([from, to]) => !entered.get(from)?.has(to))
    visit({ path, older, newer, pairs })
    for (const [from, to] of pairs) {
      const partners = entered.get(from) ?? new Set()
      entered.set(from, partners.add(to))
      descend(from, to, path)
      if (++visits < THOROUGH_VISITS) partners.delete(to)
    }
  }

  function descend(from: Shape, to: Shape, path: string): void {
    const element = `${path}[]`
    if (from.kind === 'set' && to.kind === 'set') enter(from.items, to.items, element)
    if (from.kind === 'map' && to.kind === 'map') enter(from.values, to.values, element)
    if (from.kind === 'array' && to.kind === 'array') {
      const positions = Math.max(from.prefix?.length ?? 0, to.prefix?.length ?? 0)
      for (let at = 0; at <= positions; at++) {
        enter(from.prefix?.[at] ?? from.items, to.prefix?.[at] ?? to.items, element)
      }
    }
    if (from.kind === 'object' && to.kind === 'object') {
      for (const [name, field] of to.fields) {
        enter(from.fields.get(name)?.shape, field.shape, path ? `${path}.${name}` : name)
      }
      // A field that an open object stops declaring lives on as one of its other keys.
      for (const [name, field] of from.fields) if (!to.fields.has(name)) enter(field.shape, to.rest, element)
      enter(from.rest, to.rest, element)
    }
  }

  enter(previous, next, '')
}
