import { StoreError } from '../../base/errors.js'
import type { Primary } from './driver.js'
import { onlySlotOf } from './hash-slot.js'

/**
 * How often the primaries are asked before a slot that none of them has is an error. They answer at different
 * moments, so a slot can change hands in between.
 */
const TRIES = 3

/** A cluster, as far as its client knows it. */
export interface Cluster {
  primaries(): Promise<Primary[]>
  /** Sends any command to a hash slot. A client learns of a new primary only when it is redirected there. */
  visit(slot: number): Promise<unknown>
}

/** One primary's own account of its hash slots. Other nodes hear of a move late, and never of one under way. */
export interface Holding {
  readonly address: string
  /** It rises when the primary takes a slot over, so it shows a slot that left and came back. */
  readonly epoch: string
  /** The slots that it owns or is importing. */
  readonly slots: ReadonlySet<number>
  /** The slots whose keys it is handing to another primary. */
  readonly leaving: ReadonlySet<number>
}

/** Whether a slot's keys are on this primary to stay, or are on their way to it. */
export function keeps({ slots, leaving }: Holding, slot: number): boolean {
  return slots.has(slot) && !leaving.has(slot)
}

/** What each primary holds. Rejects if keys that start with `prefix` may be on a node that is not among them. */
export async function holdingsOf(cluster: Cluster, prefix: string): Promise<Holding[]> {
  const only = onlySlotOf(prefix)
  for (let tries = 1; ; tries++) {
    const answers = await Promise.all((await cluster.primaries()).map(ask))
    if (answers.length === 0) throw new StoreError('The Redis client knows no primary of its cluster.')
    const holdings = answers.map(({ holding }) => holding)
    const assigned = parseSlots([...new Set(answers.flatMap(({ assigned }) => assigned))])
    const stray = assigned.find((slot) => slot === (only ?? slot) && !holdings.some((it) => keeps(it, slot)))
    if (stray === undefined) return holdings
    if (tries === TRIES) {
      throw new StoreError(
        `Hash slot ${stray} is on, or is moving to, a primary that the Redis client does not know yet. Scan again later.`,
      )
    }
    await cluster.visit(stray)
  }
}

/**
 * A line of `CLUSTER NODES` has the flags third, the epoch seventh, and the slots from the ninth word on: `7`,
 * `9-12`, and on the node's own line `[7->-id]` for one that is leaving and `[13-<-id]` for one that is arriving.
 */
async function ask(primary: Primary): Promise<{ holding: Holding; assigned: string[] }> {
  const lines = `${await primary.send('cluster', ['NODES'])}`
    .split('\n')
    .map((line) => line.trim().split(' '))
  const own = lines.find(([, , flags]) => flags?.includes('myself')) ?? []
  const moving = (arrow: string): number[] =>
    own.flatMap((word) => (word.includes(arrow) ? Number.parseInt(word.slice(1), 10) : []))
  const owned = (line: string[]): string[] => line.slice(8).filter((word) => !word.startsWith('['))
  return {
    holding: {
      address: primary.address,
      epoch: own[6] ?? '',
      slots: new Set([...parseSlots(owned(own)), ...moving('-<-')]),
      leaving: new Set(moving('->-')),
    },
    assigned: lines.flatMap(owned),
  }
}

/** Every slot in ranges such as `7` and `9-12`. */
export function parseSlots(ranges: readonly string[]): number[] {
  const slots: number[] = []
  for (const range of ranges) {
    const [first = 0, last = first] = range.split('-').map(Number)
    for (let slot = first; slot <= last; slot++) slots.push(slot)
  }
  return slots
}

export function printSlots(slots: ReadonlySet<number>): string[] {
  const ranges: string[] = []
  for (const first of slots) {
    if (slots.has(first - 1)) continue
    let last = first
    while (slots.has(last + 1)) last++
    ranges.push(`${first}-${last}`)
  }
  return ranges
}
