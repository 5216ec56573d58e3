import type { Store } from './store.js'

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

/** Names control keys so that they fall in the same partition as a given key, by means of a `{n}` hash tag. */
export class ColocatedKeys {
  /** One table for each start of a name. A link uses two: one for receipts, and one for probes. */
  readonly #tables = new Map<string, HashTagTable>()

  constructor(private readonly store: Store) {}

  /** A name that begins with `start` and ends with `id`, or `undefined` if none is in `key`'s partition. */
  beside(key: string, start: string, id: string): string | undefined {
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
