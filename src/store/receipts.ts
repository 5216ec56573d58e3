// A Redis client may send a command again when its reply was lost. A conditional put that is refused may
// therefore be the repeat of one that applied, and was then overwritten by another writer:
//
//   1. A's put applies, and the reply is lost.
//   2. B reads A's value, and writes its own on top.
//   3. A's client resends the put. It is refused, and the key holds no trace of A.
//
// If A now tried again, its change would apply twice. So the put travels with a receipt: a put of a unique
// key, on condition that the key is absent. The receipt applies only the first time that the command runs.

import { StoreError } from '../base/errors.js'
import { STAMP_BYTES } from '../entry/format.js'
import type { Store, Write, WriteResult } from './store.js'

const RECEIPT_BYTES = Buffer.from('1')
const SHORTEST_TTL_MS = 10_000
/** A deadline can be extended to five times the timeout. A receipt outlasts that with room to spare. */
const TTL_IN_TIMEOUTS = 8

/** The first 109,758 numbers reach all 16,384 hash slots of a Redis Cluster. */
const MAX_HASH_TAGS = 2 ** 17
const MAX_PARTITIONS = 2 ** 14
/** How many names to try on a store that hashes the whole key, and so ignores hash tags. */
const MAX_GUESSES = 256

interface HashTagTable {
  readonly byPartition: Map<number, number>
  /** The first number that has not been tried as a hash tag. */
  next: number
}

/** Makes receipts, each in the same partition as the write that it goes with. */
export class Receipts {
  /** How long a receipt stays in the store. A reply that takes longer proves nothing. */
  readonly ttl: number
  /** One table for each start of a receipt's key. A client uses only one. */
  readonly #tables = new Map<string, HashTagTable>()

  constructor(
    private readonly store: Store,
    timeout: number,
  ) {
    this.ttl = Math.max(SHORTEST_TTL_MS, TTL_IN_TIMEOUTS * timeout)
  }

  /** The receipt for a write to `key`, or `undefined` if no name for it falls in that key's partition. */
  for(key: string, start: string, id: string): Write | undefined {
    const name = this.#nameBeside(key, start, id)
    if (name === undefined) return undefined
    return { key: name, when: 'absent', action: 'put', bytes: RECEIPT_BYTES, ttl: this.ttl }
  }

  #nameBeside(key: string, start: string, id: string): string | undefined {
    const partitionOf = this.store.partition?.bind(this.store)
    if (!partitionOf) return start + id
    const wanted = partitionOf(key)
    // A prefix that has a hash tag of its own already puts every key in one partition.
    if (partitionOf(start + id) === wanted) return start + id

    const named = (tag: number): string => `${start}{${tag}}${id}`
    const tag = this.#hashTagFor(wanted, start, partitionOf)
    if (tag !== undefined && partitionOf(named(tag)) === wanted) return named(tag)
    for (let guess = 0; guess < MAX_GUESSES; guess++) {
      if (partitionOf(named(guess)) === wanted) return named(guess)
    }
    return undefined
  }

  /** Fills the table only as far as it takes to find this partition. */
  #hashTagFor(wanted: number, start: string, partitionOf: (key: string) => number): number | undefined {
    const table = this.#tables.get(start) ?? { byPartition: new Map<number, number>(), next: 0 }
    this.#tables.set(start, table)
    const { byPartition } = table
    while (!byPartition.has(wanted) && table.next < MAX_HASH_TAGS && byPartition.size < MAX_PARTITIONS) {
      const tag = table.next++
      const partition = partitionOf(`${start}{${tag}}`)
      if (!byPartition.has(partition)) byPartition.set(partition, tag)
    }
    return byPartition.get(wanted)
  }
}

/**
 * What became of a write, given its own result and its receipt's. `receipt` is `undefined` if there was none,
 * or if it may have expired. Throws a `StoreError` if the write may or may not have applied.
 */
export function outcomeOf(write: Write, result: WriteResult, receipt: WriteResult | undefined): WriteResult {
  if (result.applied) return result
  if (write.action === 'put' && hasSameStamp(result.current, write.bytes)) {
    return { applied: true, current: null }
  }
  if (receipt?.applied && !result.wasSentAlone) return result
  throw new StoreError(
    'The outcome of a write is unknown: it was refused, but it may have been sent twice and applied the first time. Read the key before you try again.',
  )
}

function hasSameStamp(held: Buffer | null, bytes: Buffer): boolean {
  return held?.subarray(0, STAMP_BYTES).equals(bytes.subarray(0, STAMP_BYTES)) ?? false
}
