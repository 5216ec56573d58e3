import { decodeThrottle, THROTTLE_FRESH_MS, type Throttle, throttleKey } from '../origin/throttle.js'
import type { Claim } from '../store/store.js'
import type { Context } from './context.js'
import { readKeys } from './records.js'

/** The number of tickets that stands for no limit. */
const UNLIMITED = 999_999_999
/** A region's copy of the throttle lapses by itself, since a client that is paused stops claiming. */
const COPY_TTL_MS = 2000

/** The limits in one client's code. */
export type Stated = Pick<Claim, 'instance' | 'concurrency' | 'perSecond'>

/** One origin's limits for the world, as home last gave them: the operator's throttle, or else the lowest in any code. */
export class WorldLimits {
  #throttle: Throttle | undefined
  #lowest = { slots: UNLIMITED, tickets: UNLIMITED }
  #readAt = Number.NEGATIVE_INFINITY

  constructor(
    private readonly context: Context,
    private readonly origin: string,
    private readonly stated: Stated,
  ) {}

  get isPaused(): boolean {
    return this.#throttle?.paused === true
  }

  get concurrency(): number {
    return this.#throttle?.concurrency ?? Math.min(this.stated.concurrency, this.#lowest.slots)
  }

  get perSecond(): number | undefined {
    const { perSecond } = this.stated
    const { tickets } = this.#lowest
    return this.#throttle?.perSecond ?? (tickets < ticketsFor(perSecond) ? tickets : perSecond)
  }

  /** Whether what is known is too old to claim by, even once more. */
  get isStale(): boolean {
    return this.#age > COPY_TTL_MS
  }

  /** Asks home, unless it has just answered. Rejects if it does not. */
  async refresh(): Promise<void> {
    if (this.#age <= THROTTLE_FRESH_MS) return
    const { link, keys, clock, here, home } = this.context
    const { origin, stated } = this
    const key = throttleKey(keys, origin)
    const [[bytes = null], slots, tickets] = await Promise.all([
      readKeys(/* @fence regions-home-throttle */ this.context.linkTo(home), [key]),
      this.#lowestOf(keys.budget(origin), stated.concurrency),
      this.#lowestOf(keys.rate(origin), ticketsFor(stated.perSecond)),
    ])
    this.#throttle = decodeThrottle(bytes)
    this.#lowest = { slots, tickets }
    this.#readAt = clock.now()
    // Clients read the throttle in their own region. It is how they learn to turn jobs away during a pause.
    if (bytes && here !== home) link.tryWrite({ key, when: 'always', action: 'put', bytes, ttl: COPY_TTL_MS })
  }

  get #age(): number {
    return Math.abs(this.context.clock.now() - this.#readAt)
  }

  /** A claim that is numbered 0 only gets a report. */
  async #lowestOf(key: string, concurrency: number): Promise<number> {
    const { instance } = this.stated
    const nothing = { sequence: 0, held: 0, ttl: 0, urgent: 0, background: 0, perSecond: undefined }
    const home = this.context.linkTo(this.context.home)
    return (await home.call((store) => store.claim(key, { ...nothing, instance, concurrency }), key))
      .concurrency
  }
}

/** A rate as a number of tickets. One of under a call a second has a single ticket, which is kept for longer. */
export function ticketsFor(perSecond: number | undefined): number {
  return Math.min(UNLIMITED, Math.max(1, Math.floor(perSecond ?? UNLIMITED)))
}
