import { STAMP_BYTES } from '../entry/format.js'

/** A value of this size or more is large, and travels in the lane for large values. */
export const LARGE_BYTES = 64 * 1024
/** What a suspect's value is taken to weigh: enough to give it a command of its own. */
const SUSPECT_BYTES = 1024 * 1024

const MAX_KEYS = 2048
/** Every read is compared with each guess, so there are few. */
const MAX_GUESSES = 16
const MAX_MIXED = 256

/**
 * Predicts which reads will bring large values, from earlier replies and from this client's writes. Asking the
 * store for sizes would slow every hit. A wrong prediction costs time, and never changes an answer.
 */
export class ValueSizes {
  /** Keys last seen with a large value, least recent first. */
  readonly #known = new Map<string, number>()
  /** For each start of a key (`<prefix>:<contract>:`) under which every value seen was large: the latest size. */
  readonly #guesses = new Map<string, number>()
  /** Starts of keys that have both large and small values, and so allow no guess. */
  readonly #mixed = new Set<string>()
  /** The keys of a read that the store never answered, perhaps because the reply was too large. */
  #suspects = new Set<string>()

  /** The mean size of the values in the last reply to several keys. */
  typical = 0

  /** True in a process that has met no large value, whose reads then need no look-up at all. */
  get isEmpty(): boolean {
    return this.#known.size + this.#guesses.size + this.#suspects.size === 0
  }

  isKnown(key: string): boolean {
    return this.#known.has(key)
  }

  /** The size to expect of a key's value, or 0 if there is no reason to think that it is large. */
  expected(key: string): number {
    const known = this.#known.get(key)
    if (known !== undefined) return known
    const start = this.#guessedStartOf(key)
    if (start !== undefined) return this.#guesses.get(start) as number
    return this.#suspects.has(key) ? SUSPECT_BYTES : 0
  }

  recordReply(keys: readonly string[], found: readonly (Buffer | null)[]): void {
    let total = 0
    for (let at = 0; at < keys.length; at++) {
      const bytes = found[at] as Buffer | null
      // Large ones go by their own lane. Counted whole, they could shrink batches to one key, which teaches nothing.
      total += bytes ? Math.min(bytes.length, LARGE_BYTES) : 0
      this.record(keys[at] as string, bytes)
    }
    if (keys.length > 1) this.typical = total / keys.length
  }

  /** Learns from what a key was found to hold, or is about to be given. */
  record(key: string, bytes: Buffer | null): void {
    if (bytes && bytes.length >= LARGE_BYTES) this.#recordLarge(key, bytes.length)
    else if (this.isEmpty) return
    else if (!bytes) this.#recordMissing(key)
    // A lease is no longer than a stamp, and says nothing about the value that will replace it.
    else if (bytes.length > STAMP_BYTES) this.#recordSmall(key)
    if (this.#suspects.size > 0) this.#suspects.delete(key)
  }

  /** Has these keys read one by one, until each has been answered. Replaces the earlier suspects. */
  suspect(keys: readonly string[]): void {
    this.#suspects = new Set(keys)
  }

  #recordLarge(key: string, size: number): void {
    setNewest(this.#known, key, size, MAX_KEYS)
    const start = key.slice(0, key.indexOf(':', key.indexOf(':') + 1) + 1)
    if (start && !this.#mixed.has(start)) setNewest(this.#guesses, start, size, MAX_GUESSES)
  }

  #recordSmall(key: string): void {
    this.#known.delete(key)
    const start = this.#guessedStartOf(key)
    if (start === undefined) return
    this.#guesses.delete(start)
    if (this.#mixed.size === MAX_MIXED) this.#mixed.clear()
    this.#mixed.add(start)
  }

  /** A missing value is likely to come back as large as it was. Each miss halves that expectation. */
  #recordMissing(key: string): void {
    halve(this.#known, key)
    const start = this.#guessedStartOf(key)
    if (start !== undefined) halve(this.#guesses, start)
  }

  #guessedStartOf(key: string): string | undefined {
    for (const start of this.#guesses.keys()) if (key.startsWith(start)) return start
    return undefined
  }
}

function setNewest(sizes: Map<string, number>, name: string, size: number, max: number): void {
  sizes.delete(name)
  if (sizes.size === max) sizes.delete(sizes.keys().next().value as string)
  sizes.set(name, size)
}

function halve(sizes: Map<string, number>, name: string): void {
  const half = Math.floor((sizes.get(name) ?? 0) / 2)
  if (half >= LARGE_BYTES) sizes.set(name, half)
  else sizes.delete(name)
}
