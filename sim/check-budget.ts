import type { Instance } from './instance.js'
import { STORE_WAIT } from './scenario.js'
import type { World } from './world.js'

interface Call {
  readonly by: Instance
  readonly origin: 'item' | 'fields'
  readonly at: number
}

/** From a grant to its call: the reply, a lock, a retry of a failed write, a second read and the tags' tally. */
const LEAD_UP = 5 * STORE_WAIT
/** A slot lasts five seconds, from a renewal that may be a second or two old. */
const SLOT_OUTLASTS_STORE = 3000

/** P4: counts, at the origin, the calls that a shape change causes. */
export class BudgetCheck {
  readonly #inFlight = new Set<Call>()
  readonly #begun: Call[] = []
  readonly #wentOverAt = new Map<string, number>()
  #forgottenAt = Number.NEGATIVE_INFINITY

  constructor(private readonly world: World) {}

  /** The store has lost a budget's key, and with it the slots granted so far. */
  forget(): void {
    this.#forgottenAt = this.world.now
  }

  wentOver(by: Instance, origin: string): void {
    this.#wentOverAt.set(by.name + origin, this.world.now)
  }

  /** Notes a call. The result notes its end. */
  begin(by: Instance, origin: Call['origin'], hasContext: boolean): (() => void) | undefined {
    const { world } = this
    const call = { by, origin, at: world.now }
    if (this.#isExcused(call, hasContext)) return undefined
    this.#inFlight.add(call)
    this.#begun.push(call)

    const { concurrency, perSecond } = world.scenario.origins[origin]
    const counts = (it: Call): boolean =>
      it.origin === origin && it.at > this.#forgottenAt + this.#leadUp(it.by)
    const inFlight = [...this.#inFlight].filter((it) => counts(it) && this.#holdsSlot(it))
    if (inFlight.length > concurrency) {
      const list = inFlight.map((it) => `${it.by.name} since ${it.at}`).join(', ')
      world.fail('P4', `"${origin}" allows ${concurrency} in flight, and has ${list}`)
    }
    // The rate is kept where slots are granted. Slow commands can then bunch the calls up.
    const recent = this.#begun.filter((it) => counts(it) && it.at > call.at - 1000).length
    if (perSecond !== undefined && recent > perSecond * (1 + STORE_WAIT / 1000)) {
      world.fail('P4', `"${origin}" allows ${perSecond} a second, and had ${recent}`)
    }
    return () => this.#inFlight.delete(call)
  }

  /** Only a call that someone waits for may go without a slot: after `maxWait`, or when the store fails. */
  #isExcused({ by, origin, at }: Call, hasContext: boolean): boolean {
    // Every read here passes a context. `update` cannot.
    if (!hasContext && ![...by.calls].some(({ name }) => name.startsWith('update'))) return false
    const since = at - this.#leadUp(by)
    return by.storeFailedSince(since) || (this.#wentOverAt.get(by.name + origin) ?? since) > since
  }

  #leadUp({ features }: Instance): number {
    return LEAD_UP + (features.maxLoads ? this.world.scenario.timeout : 0)
  }

  #holdsSlot({ by, at }: Call): boolean {
    const age = this.world.now - at
    if (by.state === 'crashed' || by.state === 'closed' || age >= 9 * this.world.scenario.timeout)
      return false
    const heldFor = age + this.#leadUp(by)
    return heldFor < SLOT_OUTLASTS_STORE || !by.storeFailedSince(this.world.now - heldFor)
  }
}
