// An older reader takes any value that fits one of its union's members, and drops the fields that the member does
// not declare. So a value of a member that it has never heard of can pass for one that it knows: where `{ card }`
// gains the member `{ card, refundedAt }`, a refund would be read as a payment. Such a value has no older form.

import { isDeepStrictEqual } from 'node:util'
import { conform } from '../shape/conform.js'
import { membersOf } from '../shape/graph.js'
import type { Shape } from '../shape/shape.js'
import { partsOf } from './parts.js'
import { visitPlaces } from './places.js'
import { areApart, isContainer, successions } from './successions.js'

/** Whether any value of `next` could pass for another member. Few steps have one, and the rest skip the search. */
export function hasLookalikes(previous: Shape, next: Shape): boolean {
  let isFound = false
  visitPlaces(previous, next, ({ older, newer }) => {
    isFound ||= membersOf(newer).some((to) =>
      membersOf(older).some(
        (from) =>
          isContainer(from) &&
          from.kind === to.kind &&
          !areApart(from, to) &&
          !succeeds(older, newer, from, to),
      ),
    )
  })
  return isFound
}

/**
 * The path of a part of `value` that the older shape would take for another member. `handed` is what `down` made
 * of the value, if there is a `down`: a part that it changed was converted on purpose.
 */
export function lookalikeIn(older: Shape, newer: Shape, value: unknown, handed: unknown): string | undefined {
  for (const { input, output, path } of partsOf({ shape: newer, value }, { shape: older, value: handed })) {
    const [to, from] = [input.member, output.member]
    if (!isContainer(to) || succeeds(output.shape, input.shape, from, to)) continue
    const isUntouched = isDeepStrictEqual(input.value, output.value)
    if (isUntouched && !isDeepStrictEqual(conform(from, input.value), input.value)) return path
  }
  return undefined
}

function succeeds(older: Shape, newer: Shape, from: Shape, to: Shape): boolean {
  return successions(older, newer).some((pair) => pair[0] === from && pair[1] === to)
}
