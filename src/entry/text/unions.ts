import { memberOfFitting } from '../../shape/conform.js'
import { type Member, membersOf } from '../../shape/graph.js'
import { shapeId } from '../../shape/id.js'
import type { Shape } from '../../shape/shape.js'
import { simplifyMembers } from '../../shape/simplify.js'
import { startWalk, type Walk } from '../../shape/walk.js'
import { damaged } from './cursor.js'
import { type Layout, UNWRITABLE } from './layout.js'

/** A shape's members, each once and in an order that depends on its id alone. */
export function distinctMembers(shape: Shape): readonly Member[] {
  const simplest = simplifyMembers(membersOf(shape))
  if (simplest.length < 2) return simplest
  // Of two with one id the first is kept, as `conform` would choose it, for the order of its fields.
  const byId = new Map(simplest.reverse().map((member) => [shapeId(member), member]))
  return [...byId.keys()].sort().map((id) => byId.get(id) as Member)
}

/** Unions inside a union share its walk, which remembers their members. Or each level would go over all below it. */
let walk: Walk | undefined

/** Writes the position of a value's member, as `position` has it, and then the value. */
export function unionLayout(
  members: readonly Member[],
  layoutOf: (shape: Shape) => Layout,
  position: Layout,
): Layout {
  const layouts = members.map(layoutOf)
  const union = { kind: 'union', members } as const
  const leads = new Map<unknown, { text: string; layout: Layout }>(
    members.map((member, at) => [
      member,
      { text: position.write(at as never), layout: layouts[at] as Layout },
    ]),
  )
  return {
    write(value) {
      const outer = walk
      walk ??= startWalk(false)
      try {
        const lead = leads.get(memberOfFitting(union, value, walk))
        if (!lead) throw UNWRITABLE
        return lead.text + lead.layout.write(value)
      } finally {
        walk = outer
      }
    },
    read(cursor) {
      const layout = layouts[position.read(cursor) as number]
      if (!layout) throw damaged()
      return layout.read(cursor)
    },
  }
}
