import { memoryStore, type Store } from '../src/index.js'
import { type FakeClock, fakeClock } from '../src/testing/fake-clock.js'
import { autoReleaseOf, drawAutoShare } from './auto.js'
import { BudgetCheck } from './check-budget.js'
import { Dice } from './dice.js'
import type { Instance } from './instance.js'
import { Model } from './model.js'
import { OldCode } from './old-code.js'
import { drawScenario, type Scenario, STORE_WAIT } from './scenario.js'
import type { Release } from './versions.js'

/** A promise of docs/guarantees.md, `writes` for what a resolved write promises, or `settle` for the checks at the end. */
export type Check = 'writes' | 'P1' | 'P2' | 'P3' | 'P4' | 'P5' | 'P7' | 'settle'

export const ITEMS = 'sw:item:'

/** All that one seed's run shares. */
export class World {
  readonly dice: Dice
  readonly scenario: Scenario
  readonly clock: FakeClock = fakeClock()
  readonly store: Store = memoryStore({ clock: this.clock })
  readonly model: Model
  /** Dice of their own choose which instances are `auto`, so that a seed with none runs as it otherwise would. */
  readonly autoDice: Dice
  readonly autoShare: number
  readonly oldCode: OldCode | undefined
  readonly budgets: BudgetCheck = new BudgetCheck(this)
  /** Every instance ever started. */
  readonly instances: Instance[] = []
  /** Set once the faults have ended: how long an origin call then takes. */
  calmOriginTime: number | undefined
  /** The longest that a store command can have kept its sender waiting, so far. */
  longestTrip: number
  /** The tick at which each item's key was last emptied, given to a load, or taken by a new `set`. */
  readonly replacedAt = new Map<string, number>()
  /** Keys that are only ever set just now, and so must never be empty. */
  readonly onlySet = new Set<string>()
  /** The `invalidating` calls whose keys were emptied and whose function is running, with when that began. */
  readonly blocks = new Set<{ readonly storeKey: string; readonly since: number }>()
  readonly lostAt = new Map<string, number>()
  originCalls = 0
  answers = 0
  /** The first check that failed. */
  failure: string | undefined
  readonly #start = this.clock.now()

  constructor(
    seed: number,
    private readonly print?: (line: string) => void,
  ) {
    this.dice = new Dice(seed)
    this.scenario = drawScenario(this.dice)
    this.oldCode = OldCode.of(this, seed)
    this.autoDice = new Dice(seed ^ 0x5bd1e995)
    this.autoShare = this.oldCode ? 0 : drawAutoShare(this.autoDice)
    const { late, repeats, latency } = this.scenario.faults
    this.longestTrip = late || repeats ? STORE_WAIT : 2 * latency
    this.model = new Model(this.dice, () => this.now, this.scenario.isTrusting, {
      auto: this.autoShare > 0,
      // A version that has no `auto` form runs as a numbered one, whatever the share.
      numbered: this.autoShare < 1 || !this.scenario.versions.every(autoReleaseOf),
    })
    for (const key of this.scenario.keys) this.model.change(key)
  }

  /** True time since the run began. */
  get now(): number {
    return this.clock.now() - this.#start
  }

  /** The `auto` release of a version, if this instance is to be one. */
  drawAuto(version: string): Release | undefined {
    return this.autoDice.chance(this.autoShare) ? autoReleaseOf(version) : undefined
  }

  get running(): Instance[] {
    return this.instances.filter(({ state }) => state === 'running')
  }

  /** Notes a change to these keys that may rightly take the place of a `set` under way. */
  noteReplaced(storeKeys: readonly string[]): void {
    for (const key of storeKeys) this.replacedAt.set(key, this.model.tick())
  }

  /** Notes that the store has lost these keys, or that something other than a client has overwritten them. */
  noteLost(storeKeys: readonly string[]): void {
    this.noteReplaced(storeKeys)
    for (const key of storeKeys) this.lostAt.set(key, this.now)
    for (const block of this.blocks) if (storeKeys.includes(block.storeKey)) this.blocks.delete(block)
    if (storeKeys.some((key) => key.includes('!live:'))) this.model.hasLostLiveRecord = true
    if (storeKeys.some((key) => key.includes('!budget:'))) this.budgets.forget()
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.clock.after(ms, resolve))
  }

  /** The text is made only in a replay. */
  log(who: string, text: () => string): void {
    if (this.print && !this.failure)
      this.print(`${this.now.toFixed(0).padStart(6)}  ${who.padEnd(8)} ${text()}`)
  }

  fail(check: Check, text: string): void {
    this.failure ??= `${check} at ${this.now.toFixed(0)} ms: ${text}`
  }
}
