import { crc32 } from 'node:zlib'
import { scramble } from '../base/scramble.js'
import type { Place } from '../registry/registry.js'
import { pagesOf } from '../store/pages.js'

const SHRINK = 0.9

/**
 * At most `limit` of the keys that it is shown: those with the lowest hashes. So neither the order of a scan,
 * nor a key's shard, nor its coming twice has a say, and two looks at one keyspace pick the same keys.
 */
export class Sample {
  readonly #kept = new Map<string, { readonly hash: number; sightings: number }>()
  #below = 2 ** 32
  #sightings = 0

  constructor(private readonly limit: number) {}

  add(key: string): void {
    this.#sightings++
    const hash = hashOf(key)
    if (hash >= this.#below) return
    const known = this.#kept.get(key)
    if (known) known.sightings++
    else this.#kept.set(key, { hash, sightings: 1 })
    while (this.#kept.size > this.limit) this.#shrink()
  }

  get keys(): string[] {
    return [...this.#kept.keys()]
  }

  get size(): number {
    return this.#kept.size
  }

  get isPartial(): boolean {
    return this.#below < 2 ** 32
  }

  /** How many keys each kept one stands for. Repeats among the kept tell how many there were among the rest. */
  get weight(): number {
    if (!this.isPartial) return 1
    let sightings = 0
    for (const kept of this.#kept.values()) sightings += kept.sightings
    return sightings === 0 ? 1 : this.#sightings / sightings
  }

  #shrink(): void {
    let highest = 0
    let lowest = this.#below
    for (const { hash } of this.#kept.values()) {
      highest = Math.max(highest, hash)
      lowest = Math.min(lowest, hash)
    }
    // A tiny sample must not shrink to nothing.
    this.#below = Math.min(highest, Math.max(highest * SHRINK, lowest + 1))
    for (const [key, { hash }] of this.#kept) if (hash >= this.#below) this.#kept.delete(key)
  }
}

/** A CRC is linear, so on its own it would follow patterns in numbered keys. */
function hashOf(key: string): number {
  return scramble(crc32(key))
}

export async function sampleKeys(
  place: Place,
  prefix: string,
  limit: number,
  signal?: AbortSignal,
): Promise<Sample> {
  const sample = new Sample(limit)
  for await (const keys of pagesOf(place, prefix, signal)) for (const key of keys) sample.add(key)
  return sample
}

/** Keys under the prefix may be anyone's, and must not make a sample each. */
const MAX_STRANGERS = 100

/** One walk for all contracts: the `known`, and any others that keys name. */
export async function sampleContracts(
  place: Place,
  known: Iterable<string>,
  limit: number,
  signal?: AbortSignal,
  strangers: number = MAX_STRANGERS,
): Promise<Map<string, Sample>> {
  const samples = new Map([...known].map((name) => [name, new Sample(limit)]))
  const most = samples.size + strangers
  const prefix = `${place.keyspace.prefix}:`
  for await (const keys of pagesOf(place, prefix, signal)) {
    for (const key of keys) {
      const end = key.indexOf(':', prefix.length)
      if (end < 0) continue
      const name = key.slice(prefix.length, end)
      if (!samples.has(name) && samples.size < most) samples.set(name, new Sample(limit))
      samples.get(name)?.add(key)
    }
  }
  return samples
}

/** Counts by name, in a sample, to be scaled up to the keyspace. */
export class Counts<Name extends string = string> {
  readonly #counts = new Map<Name, number>()

  constructor(names: Iterable<Name> = []) {
    for (const name of names) this.#counts.set(name, 0)
  }

  add(name: Name, count = 1): void {
    this.#counts.set(name, (this.#counts.get(name) ?? 0) + count)
  }

  scaled(weight = 1): Record<Name, number> {
    const scaled = [...this.#counts].map(([name, count]) => [name, Math.round(count * weight)])
    return Object.fromEntries(scaled)
  }
}
