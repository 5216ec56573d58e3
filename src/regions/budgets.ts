import { waitAtMost } from '../base/clock.js'
import type { Soon } from '../base/soon.js'
import { type Claim, type Grant, LIMIT_MEMORY_MS } from '../store/store.js'
import { Allowance } from './allowance.js'
import type { Context } from './context.js'

/** How long closing waits for home to take slots back. */
const CLOSE_MS = 500

/** The allowances of the clients that share a regional store, one for each client and origin. */
export class Budgets {
  readonly #allowances = new Map<string, Allowance>()

  constructor(private readonly context: Context) {}

  claim(origin: string, claim: Claim): Soon<Grant> {
    const name = `${claim.instance} ${origin}`
    let allowance = this.#allowances.get(name)
    if (!allowance) {
      this.#forgetUnused()
      allowance = new Allowance(this.context, origin, claim)
      this.#allowances.set(name, allowance)
    }
    return allowance.claim(claim)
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
