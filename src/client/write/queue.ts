import type { Clock } from '../../base/clock.js'
import { KeyQueue } from '../../base/key-queue.js'
import { currentCall } from '../load/nesting.js'
import { Series } from './series.js'

/** Makes a client's writes of each key end in the order of the calls. */
export class WriteQueue {
  readonly #keys = new KeyQueue()
  readonly #series = new Map<string, Series>()
  /** How many of each are queued or running, by key. */
  readonly #sets = new Map<string, number>()
  readonly #updates = new Map<string, number>()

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

  /** A write from inside an update's function, or its loader, cannot wait for that update. It queues apart. */
  #laneOf(key: string): string {
    let lane = key
    while (this.#updates.has(lane) && currentCall()) lane = `!${lane}`
    return lane
  }
}
