// A cluster refuses an MGET whose keys are in several hash slots, even if one primary has them all. Sent through a
// cluster's client, each of those small commands is routed, guarded and written by itself, which costs more than
// all the rest of a hit. So the keys of one primary go straight to its connection, in one write.
//
// That rests on nothing that the client believes. A node that does not serve a key says so, and after any error the
// whole batch is read again through the client, which follows redirections and corrects its map. A read may be
// repeated, and one that comes later sees every write that the first would have seen.

import type { Driver } from './driver.js'
import { hashSlotOf } from './hash-slot.js'

type Values = (Buffer | null)[]

export interface NodeReadParts {
  /** What the client puts before every key. */
  readonly prefix: string
  use<T>(work: (driver: Driver) => Promise<T>): Promise<T>
  /** Reads the keys of one hash slot through the cluster's client. */
  readSlot(keys: readonly string[]): Promise<Values>
}

/** `Store.read` for a cluster. It takes any keys, and is fastest for those that share a primary. */
export function nodeReader({ prefix, use, readSlot }: NodeReadParts): NodeReadParts['readSlot'] {
  return async (keys) => {
    const groups = runsOfOneSlot(keys, prefix)
    if (groups.length <= 1) return readSlot(keys)
    const direct = await use((driver) => {
      const replies = driver.readAtOwner?.(keys[0] as string, groups)
      return replies ? Promise.all(replies) : Promise.resolve(undefined)
    }).catch(() => undefined)
    const values: Values = []
    for (const reply of direct ?? (await Promise.all(groups.map(readSlot)))) values.push(...reply)
    return values
  }
}

/** Keys seldom share a slot unless a prefix with a hash tag puts them all in one, so only neighbours are compared. */
function runsOfOneSlot(keys: readonly string[], prefix: string): string[][] {
  const runs: string[][] = []
  let last: number | undefined
  for (const key of keys) {
    const slot = hashSlotOf(prefix + key)
    if (slot === last) runs.at(-1)?.push(key)
    else runs.push([key])
    last = slot
  }
  return runs
}
