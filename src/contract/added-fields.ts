import { membersOf } from '../shape/graph.js'
import type { ObjectShape, Shape } from '../shape/shape.js'
import { successions } from './successions.js'

export interface AddedField {
  readonly path: string
  readonly owner: ObjectShape
  readonly name: string
}

/** Past this many visits a shared type is reported under one of its paths only, to stay linear. */
const THOROUGH_VISITS = 5_000

/** The fields of `next`, at any depth, that a value of `previous` never held. A new union member has none. */
export function addedFields(previous: Shape, next: Shape): AddedField[] {
  const added: AddedField[] = []
  const entered = new Map<Shape, Set<Shape>>()
  let visits = 0

  function visit(older: Shape | undefined, newer: Shape | undefined, path: string): void {
    if (!older || !newer) return
    for (const [from, to] of successions(membersOf(older), membersOf(newer))) {
      const partners = entered.get(from) ?? new Set()
      if (partners.has(to)) continue
      entered.set(from, partners.add(to))
      descend(from, to, path)
      if (++visits < THOROUGH_VISITS) partners.delete(to)
    }
  }

  function descend(from: Shape, to: Shape, path: string): void {
    const element = `${path}[]`
    if (from.kind === 'set' && to.kind === 'set') visit(from.items, to.items, element)
    if (from.kind === 'map' && to.kind === 'map') visit(from.values, to.values, element)
    if (from.kind === 'array' && to.kind === 'array') {
      const positions = Math.max(from.prefix?.length ?? 0, to.prefix?.length ?? 0)
      for (let at = 0; at <= positions; at++) {
        visit(from.prefix?.[at] ?? from.items, to.prefix?.[at] ?? to.items, element)
      }
    }
    if (from.kind === 'object' && to.kind === 'object') {
      for (const [name, field] of to.fields) {
        const fieldPath = path ? `${path}.${name}` : name
        const before = from.fields.get(name)
        if (before) visit(before.shape, field.shape, fieldPath)
        else added.push({ path: fieldPath, owner: to, name })
      }
      visit(from.rest, to.rest, element)
    }
  }

  visit(previous, next, '')
  return added
}
