import type { Clock } from '../../base/clock.js'
import { KeyQueue } from '../../base/key-queue.js'
import { currentCall, UPDATE } from '../load/nesting.js'
import { Series } from './series.js'

/** A `clear` that is running. A key that is written meanwhile is removed first, and then left out of the scan. */
export interface Clear {
  readonly spared: Set<string>
  readonly removals: Promise<unknown>[]
}

/** Makes a client's writes of each key end in the order of the calls. */
export class WriteQueue {
  readonly #keys = new KeyQueue()
  readonly #series = new Map<string, Series>()
  /** How many of each are queued or running, by key. */
  readonly #sets = new Map<string, number>()
  readonly #updates = new Map<string, number>()

  /** The sets that have been called, but cannot claim their keys until something else has ended. */
  readonly #unclaimed = new Set<Promise<unknown>>()
  /** The `clear` calls that are running, by contract. */
  readonly clears = new Map<string, Set<Clear>>()

  /** Notes sets that claim their keys late. An invalidation of many keys that is called after them must follow them. */
  noteUnclaimed(sets: Promise<unknown>): void {
    const ended: Promise<unknown> = Promise.allSettled([sets]).then(() => this.#unclaimed.delete(ended))
    this.#unclaimed.add(ended)
  }

  /** Gives `undefined` if there are none, or the caller is a loader or an edit, which they may be waiting for. */
  afterUnclaimed(): Promise<unknown> | undefined {
    return this.#unclaimed.size === 0 || currentCall() ? undefined : Promise.all(this.#unclaimed)
  }

  /** Runs a write that is not a `set` or an `update`, once the earlier writes of its keys have ended. */
  run<T>(keys: readonly string[], write: () => Promise<T>): Promise<T> {
    const lanes = keys.map((key) => this.#laneOf(key))
    for (const lane of lanes) this.#series.delete(lane)
    return this.#keys.run(lanes, write)
  }

  runUpdate<T>(key: string, update: () => Promise<T>): Promise<T> {
    const lane = this.#laneOf(key)
    this.#series.delete(lane)
    return this.#runCounted(this.#updates, lane, update)
  }

  /** `join` is called at once, and gives the part of the `set` that has to wait for its turn. */
  async runSet<T>(key: string, join: (series: Series) => () => Promise<T>): Promise<T> {
    const lane = this.#laneOf(key)
    const open = this.#series.get(lane)
    const series = open && !open.failure ? open : new Series(this.#keys.drained(lane))
    this.#series.set(lane, series)
    const inTurn = join(series)
    const { joined } = series
    try {
      return await this.#runCounted(this.#sets, lane, inTurn)
    } finally {
      if (series.joined === joined && this.#series.get(lane) === series) this.#series.delete(lane)
    }
  }

  /**
   * Lets a read see the sets that this client began before it, awaited or not. It waits `patience`
   * at most, and never for an update, whose own function may be what reads.
   */
  beforeRead(key: string, clock: Clock, patience: number): Promise<void> | undefined {
    if (this.#sets.size === 0 || !this.#sets.has(key) || this.#updates.has(key)) return undefined
    const drained = Promise.resolve(this.#keys.drained(key))
    return new Promise((resolve) => drained.then(clock.after(patience, resolve)).then(resolve))
  }

  async #runCounted<T>(counts: Map<string, number>, lane: string, write: () => Promise<T>): Promise<T> {
    counts.set(lane, (counts.get(lane) ?? 0) + 1)
    try {
      return await this.#keys.run([lane], write)
    } finally {
      const left = (counts.get(lane) as number) - 1
      if (left > 0) counts.set(lane, left)
      else counts.delete(lane)
    }
  }

  /**
   * A write that an update is waiting for cannot wait for that update, or for anything queued behind it. So
   * writes made inside an update's function, or inside the load of the key that it updates, queue apart.
   */
  #laneOf(key: string): string {
    let lane = key
    for (const { kind, items } of currentCall()?.withCallers() ?? []) {
      const isAwaited =
        kind === UPDATE || (this.#updates.has(lane) && items.some((it) => it.storeKey === key))
      if (isAwaited) lane = `!${lane}`
    }
    return lane
  }
}
