import type { Clock, Store } from '../../src/index.js'
import { memoryStore } from '../../src/index.js'
import { type FakeClock, fakeClock } from '../../src/testing/fake-clock.js'
import { type FaultyStore, faultyStore } from '../../src/testing/faulty-store.js'
import { Dice } from '../dice.js'

export const REGIONS: readonly string[] = ['eu', 'us', 'ap']
export const HOME = 'eu'
/** The most that a command or a reply takes between two regions, unless it is late. */
export const FAR_MS = 80

/** One instance's connection to one region's store. */
export interface Wire {
  readonly from: string
  readonly to: string
  readonly store: FaultyStore
}

/** Three regions, the network between them, and the record of a run. */
export class World {
  readonly clock: FakeClock = fakeClock()
  readonly dice: Dice
  readonly stores = new Map<string, Store>()
  readonly wires = new Set<Wire>()
  readonly maxLag: number
  readonly replicaLag: number
  /** Whether commands are late, repeated and refused, and their replies lost. */
  readonly isRough: boolean
  failure: string | undefined
  steps = 0
  answers = 0
  readonly #cuts = new Set<string>()
  readonly #start = this.clock.now()

  constructor(
    seed: number,
    private readonly trace?: (line: string) => void,
  ) {
    this.dice = new Dice(seed)
    const { dice, clock } = this
    this.maxLag = dice.pick([2000, 4000])
    this.replicaLag = dice.pick([0, 0, 700])
    this.isRough = dice.chance(0.4)
    for (const region of REGIONS) {
      const skew = dice.pick([0, -60_000, 45_000])
      const own: Clock = { ...clock, now: () => clock.now() + skew }
      this.stores.set(region, memoryStore({ clock: own }))
    }
  }

  note(line: string): void {
    this.steps++
    this.trace?.(`${this.clock.now() - this.#start} ${line}`)
  }

  fail(promise: string, why: string): void {
    this.failure ??= `${promise} at ${this.clock.now() - this.#start}: ${why}`
  }

  connect(from: string, to: string): Wire {
    const { clock, dice } = this
    const faults = this.isRough
      ? { late: 0.005, repeats: 0.01, lostReplies: 0.001, errors: 0.01, lateBy: 1500 }
      : {}
    const latency = from === to ? 2 : FAR_MS
    const store = faultyStore(this.stores.get(to) as Store, {
      ...faults,
      latency,
      clock,
      seed: dice.between(1, 1e9),
    })
    const wire = { from, to, store }
    if (this.#cuts.has(`${from} ${to}`)) store.silence()
    this.wires.add(wire)
    return wire
  }

  /** Cuts or mends the way from one region's instances to another's store. The way back is another. */
  setCut(from: string, to: string, isCut: boolean): void {
    if (isCut) this.#cuts.add(`${from} ${to}`)
    else if (!this.#cuts.delete(`${from} ${to}`)) return
    this.note(`${from} to ${to} is ${isCut ? 'cut' : 'mended'}`)
    for (const wire of this.wires) {
      if (wire.from !== from || wire.to !== to) continue
      if (!isCut) wire.store.recover()
      else if (this.dice.chance(0.5)) wire.store.silence()
      else wire.store.refuse()
    }
  }

  mendAll(): void {
    for (const from of REGIONS) for (const to of REGIONS) this.setCut(from, to, false)
  }

  /** Removes some of a region's keys behind its back, as an eviction does. */
  async evict(region: string, start: string, share: number): Promise<void> {
    const store = this.stores.get(region) as Store
    const { keys } = await store.scan(start, undefined, 1e6)
    const lost = keys.filter(() => this.dice.chance(share))
    this.note(`${region} loses ${lost.length} keys under ${start}`)
    await store.write(lost.map((key) => ({ key, when: 'always', action: 'remove' })))
  }
}
