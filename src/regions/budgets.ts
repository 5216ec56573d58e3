import { waitAtMost } from '../base/clock.js'
import type { Soon } from '../base/soon.js'
import { encodeThrottle, throttleKey } from '../origin/throttle.js'
import { type Claim, type Grant, LIMIT_MEMORY_MS } from '../store/store.js'
import { Allowance } from './allowance.js'
import type { Context } from './context.js'
import { Shares } from './shares.js'

/** How long closing waits for home to take slots back. */
const CLOSE_MS = 500
const PAUSED = encodeThrottle({ paused: true })

/** The allowances of the clients that share a regional store, one for each client and origin. */
export class Budgets {
  readonly #allowances = new Map<string, Allowance>()
  /** Those that could not reach home, by the key of their origin's throttle. */
  readonly #cutOff = new Map<string, Allowance>()
  readonly #shares: Shares

  constructor(private readonly context: Context) {
    this.#shares = new Shares(context)
  }

  claim(origin: string, claim: Claim): Soon<Grant> {
    const name = `${claim.instance} ${origin}`
    let allowance = this.#allowances.get(name)
    if (!allowance) {
      this.#forgetUnused()
      allowance = new Allowance(this.context, this.#shares, origin, claim)
      this.#allowances.set(name, allowance)
    }
    const { here, home, keys } = this.context
    // At home the key holds the operator's own throttle, which commands show and rewrite, so it must read true.
    if (allowance.isCutOff && here !== home) this.#cutOff.set(throttleKey(keys, origin), allowance)
    return allowance.claim(claim)
  }

  /** While this is false, `pauseAt` gives nothing for any key. */
  get mayPause(): boolean {
    return this.#cutOff.size > 0
  }

  /**
   * What a read is to see in place of a key's bytes, if anything. While home is out of reach, an origin's throttle
   * reads as paused in this process, so that its clients turn background work away and do not queue it.
   */
  pauseAt(key: string): Buffer | undefined {
    for (const [throttle, { isCutOff }] of this.#cutOff) if (!isCutOff) this.#cutOff.delete(throttle)
    return this.#cutOff.has(key) ? PAUSED : undefined
  }

  async close(): Promise<void> {
    const closing = [...this.#allowances.values()].map((allowance) => allowance.close())
    if (closing.length > 0) await waitAtMost(this.context.clock, CLOSE_MS, Promise.all(closing))
  }

  /** Home has forgotten these too, so a successor may number its claims from 1 again. */
  #forgetUnused(): void {
    const since = this.context.clock.now() - 2 * LIMIT_MEMORY_MS
    for (const [name, { claimedAt, isResting }] of this.#allowances)
      if (claimedAt < since && isResting) this.#allowances.delete(name)
  }
}
