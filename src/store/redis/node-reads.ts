// A cluster refuses an MGET whose keys are in several hash slots, even if one primary has them all. Sent through a
// cluster's client, each of those small commands is routed, guarded and written by itself, which costs more than
// all the rest of a hit. So each goes straight to the connection of its primary.
//
// That rests on nothing that the client believes. A node that does not serve a key says so, and whatever was not
// answered is read again through the client, which follows redirections and corrects its map. A read may be
// repeated, and one that comes later sees every write that the first would have seen.

import type { SpanningRead } from '../batches.js'
import type { Store } from '../store.js'
import type { Driver } from './driver.js'
import { hashSlotOf } from './hash-slot.js'

type Values = (Buffer | null)[]

/** Neighbouring keys of one hash slot. */
interface Run {
  readonly slot: number
  /** The position of its first key in the batch. */
  readonly start: number
  readonly keys: string[]
}

export interface ClusterParts {
  /** What the client puts before every key. */
  readonly prefix: string
  use<T>(work: (driver: Driver) => Promise<T>): Promise<T>
  /** These two take the keys of one hash slot, and go through the cluster's client. */
  readonly readSlot: Store['read']
  readonly writeSlot: Store['write']
}

const unanswered = (): undefined => undefined

/** A cluster's `read`, which is fastest for keys that share a primary, and the `write` that it stays behind. */
export function nodeReads({ prefix, use, readSlot, writeSlot }: ClusterParts): {
  read: SpanningRead
  write: Store['write']
} {
  /** How many writes to each slot are unanswered. The client may still hold them, where a direct read would overtake. */
  const writing = new Map<number, number>()

  const write: Store['write'] = (writes) => {
    const slot = hashSlotOf(prefix + (writes[0]?.key ?? ''))
    writing.set(slot, (writing.get(slot) ?? 0) + 1)
    return writeSlot(writes).finally(() => {
      const left = (writing.get(slot) as number) - 1
      if (left === 0) writing.delete(slot)
      else writing.set(slot, left)
    })
  }

  function readDirectly(driver: Driver, { slot, keys }: Run): Promise<Values | undefined> | undefined {
    return writing.has(slot) ? undefined : driver.readAtOwner?.(slot, keys)?.catch(unanswered)
  }

  const read: SpanningRead = async (keys, onPart) => {
    const runs = runsOfOneSlot(keys, prefix)
    if (runs.length <= 1) return readSlot(keys)
    const direct = await use((driver) => Promise.all(runs.map((run) => readDirectly(driver, run)))).catch(
      unanswered,
    )
    if (direct?.every((values) => values !== undefined)) return joined(direct)

    // A redirection may lead to a primary that is dead or silent, so each run is handed over as soon as it is here.
    const parts = runs.map(async ({ start, keys }, at) => {
      const values = direct?.[at] ?? (await readSlot(keys))
      onPart?.(start, values)
      return values
    })
    await Promise.allSettled(parts)
    return joined(await Promise.all(parts))
  }

  return { read, write }
}

/** Keys seldom share a slot unless a prefix with a hash tag puts them all in one, so only neighbours are compared. */
function runsOfOneSlot(keys: readonly string[], prefix: string): Run[] {
  const runs: Run[] = []
  keys.forEach((key, start) => {
    const slot = hashSlotOf(prefix + key)
    const last = runs.at(-1)
    if (last?.slot === slot) last.keys.push(key)
    else runs.push({ slot, start, keys: [key] })
  })
  return runs
}

/** `flat` takes several times as long. */
function joined(parts: readonly Values[]): Values {
  const values: Values = []
  for (const part of parts) for (const value of part) values.push(value)
  return values
}
