import { crc32 } from 'node:zlib'
import { FAILOVER_MEMORY_MS } from '../../store/store.js'
import { type Cutoff, NO_CUTOFF } from './cutoff.js'

export interface RecentWrite<Scope> {
  readonly scope: Scope
  readonly cutoff: Cutoff
  /** Where old code keeps the item, under `adopt`. */
  readonly oldKey?: string | undefined
  /** When it was acknowledged, on the store's clock. */
  readonly at: number
  /** The number of failovers that it is known to have survived, or is being checked for. */
  survived: number
}

export const MAX_RECENT_WRITES = 10_000
/** Writes overflow in batches, because finding the first key of a `Map` gets slower with each removal. */
const OVERFLOW_BATCH = 1000
/** Keys that overflow share this many times, in 2 MB. A clash costs one load, and only after a failover. */
const BUCKETS = 2 ** 18

/** This client's acknowledged writes of the last minute, in bounded memory. */
export class RecentWrites<Scope extends { readonly prefix: string }> {
  /** The last write of each key, oldest first. */
  readonly byKey: Map<string, RecentWrite<Scope>> = new Map()
  /** Writes whose keys only a scan can find, by prefix: a `clear`, and those that overflowed. */
  readonly byPrefix: Map<string, RecentWrite<Scope>> = new Map()
  #overflow: Float64Array | undefined
  /** Times in `#overflow` up to this one no longer count. */
  #forgottenUntil = 0

  add(key: string, write: RecentWrite<Scope>): void {
    replaceIn(this.byKey, key, write)
    if (this.byKey.size <= MAX_RECENT_WRITES) return
    this.#overflow ??= new Float64Array(BUCKETS)
    for (const [oldest, { scope, cutoff, at, survived }] of this.byKey) {
      const bucket = crc32(oldest) % BUCKETS
      const time = Math.max(cutoff.time, cutoff.ticket - 1, cutoff.expiredAt)
      this.#overflow[bucket] = Math.max(this.#overflow[bucket] as number, time)
      const cleared = this.byPrefix.get(scope.prefix)
      const latest = Math.max(at, cleared?.at ?? 0)
      this.addAll({ scope, cutoff: cleared?.cutoff ?? NO_CUTOFF, at: latest, survived })
      this.byKey.delete(oldest)
      if (this.byKey.size <= MAX_RECENT_WRITES - OVERFLOW_BATCH) return
    }
  }

  addAll(write: RecentWrite<Scope>): void {
    replaceIn(this.byPrefix, write.scope.prefix, write)
  }

  /** For a check that failed. Its key may have overflowed meanwhile, which leaves it to a scan. */
  markUnchecked(scope: Scope, key?: string): void {
    const write = (key !== undefined && this.byKey.get(key)) || this.byPrefix.get(scope.prefix)
    if (write) write.survived = -1
  }

  /** The cutoff for a key that a scan has found; `undefined` if no recent write can have been of it. */
  cutoffInScan(key: string, cleared: Cutoff): Cutoff | undefined {
    const overflowed = this.#overflow?.[crc32(key) % BUCKETS] ?? 0
    if (overflowed <= Math.max(cleared.time, this.#forgottenUntil))
      return cleared === NO_CUTOFF ? undefined : cleared
    return { time: overflowed, ticket: overflowed + 1, expiredAt: 0 }
  }

  /** Forgets the writes that are too old for a replica to lack, unless they have yet to be checked. */
  prune(now: number, failovers: number): void {
    for (const writes of [this.byKey, this.byPrefix]) {
      for (const [key, { at, survived }] of writes) {
        if (now - at > FAILOVER_MEMORY_MS && survived === failovers) writes.delete(key)
      }
    }
    const scans = [...this.byPrefix.values()]
    if (scans.every(({ survived }) => survived === failovers)) this.#forgottenUntil = now - FAILOVER_MEMORY_MS
    if (scans.length === 0) this.#overflow = undefined
  }
}

/** A write stands for the earlier ones of its key too, so it must be checked if any of those had to be. */
function replaceIn<Write extends { survived: number }>(
  writes: Map<string, Write>,
  key: string,
  write: Write,
): void {
  write.survived = Math.min(write.survived, writes.get(key)?.survived ?? write.survived)
  writes.delete(key)
  writes.set(key, write)
}
