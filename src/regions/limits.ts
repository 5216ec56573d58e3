import { decodeThrottle, THROTTLE_FRESH_MS, type Throttle, throttleKey } from '../origin/throttle.js'
import type { Claim, Grant } from '../store/store.js'
import type { Stated } from './block.js'
import type { Context } from './context.js'
import { readKeys } from './records.js'

/** A region's copy of the throttle lapses by itself, since a client that is paused stops claiming. */
const COPY_TTL_MS = 2000

export type Limits = Pick<Claim, 'concurrency' | 'perSecond'>

/** One origin's limits for the world, as home last gave them: the operator's throttle, or else the lowest in any code. */
export class WorldLimits {
  #throttle: Throttle | undefined
  #lowest: Limits
  #readAt = Number.NEGATIVE_INFINITY

  constructor(
    private readonly context: Context,
    private readonly origin: string,
    readonly stated: Stated,
  ) {
    this.#lowest = stated
  }

  get isPaused(): boolean {
    return this.#throttle?.paused === true
  }

  get concurrency(): number {
    return this.#throttle?.concurrency ?? this.#lowest.concurrency
  }

  get perSecond(): number | undefined {
    return this.#throttle?.perSecond ?? this.#lowest.perSecond
  }

  /** The limits to go by while home cannot be asked. A throttle that raised them may since have been reset. */
  get strictest(): Limits {
    const { concurrency, perSecond = Number.POSITIVE_INFINITY } = this.#lowest
    return {
      concurrency: Math.min(this.concurrency, concurrency),
      perSecond: this.perSecond && Math.min(this.perSecond, perSecond),
    }
  }

  /** Whether what is known is too old to claim by, even once more. */
  get isStale(): boolean {
    return this.#age > COPY_TTL_MS
  }

  /** Asks home, unless it has just answered. Rejects if it does not. */
  async refresh(): Promise<void> {
    if (this.#age <= THROTTLE_FRESH_MS) return
    const { link, keys, clock, here, home } = this.context
    const { origin } = this
    const key = throttleKey(keys, origin)
    const [[bytes = null], { concurrency }, { perSecond }] = await Promise.all([
      readKeys(/* @fence regions-home-throttle */ this.context.linkTo(home), [key]),
      this.#report(keys.budget(origin)),
      this.#report(keys.rate(origin)),
    ])
    this.#throttle = decodeThrottle(bytes)
    this.#lowest = { concurrency, perSecond }
    this.#readAt = clock.now()
    // Clients read the throttle in their own region. It is how they learn to turn jobs away during a pause.
    if (bytes && here !== home) link.tryWrite({ key, when: 'always', action: 'put', bytes, ttl: COPY_TTL_MS })
  }

  get #age(): number {
    return Math.abs(this.context.clock.now() - this.#readAt)
  }

  /** A claim that is numbered 0 only gets a report. */
  #report(key: string): Promise<Grant> {
    const claim = { ...this.stated, sequence: 0, held: 0, ttl: 0, urgent: 0, background: 0 }
    return this.context.linkTo(this.context.home).call((store) => store.claim(key, claim), key)
  }
}
