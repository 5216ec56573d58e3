import type { Background } from '../base/background.js'
import type { Cancel, Clock } from '../base/clock.js'
import type { Keyspace } from '../store/keyspace.js'
import type { StoreLink } from '../store/link.js'
import type { Grant } from '../store/store.js'
import type { Limits } from './limits.js'
import { Meter } from './meter.js'
import type { DropReason } from './slots.js'
import { decodeThrottle, THROTTLE_FRESH_MS, type Throttle, throttleKey } from './throttle.js'

export interface Demand {
  readonly urgent: number
  readonly background: number
}

/** Who wants a budget's slots. */
export interface Spender {
  /** Slots in use now. */
  readonly held: number
  demand(): Demand
  /** Starts work in up to `count` more slots. */
  spend(count: number): void
  /** The same for slots that the store has not granted, which serve only waiting callers. */
  spendOnCallers(count: number): void
  dropBackground(reason: DropReason): void
}

export interface BudgetContext {
  readonly link: StoreLink
  readonly keyspace: Keyspace
  readonly clock: Clock
  readonly background: Background
  readonly instance: string
}

/** How long the slots of a process that died or froze stay taken. */
const SLOT_TTL_MS = 5000
const RENEW_MS = 1000

/** One instance's side of an origin's fleet-wide budget. It has one claim out at a time. */
export class Budget {
  /** The store's last answer. */
  grant: Grant | undefined
  readonly meter: Meter
  #sequence = 0
  #state: 'resting' | 'polling' | 'claiming' = 'resting'
  #changed = false
  #cancel: Cancel | undefined
  /** Set between two calls that are made while the store is down, to keep them within `perSecond`. */
  #isPacing = false
  #throttle: Throttle | undefined
  #isThrottleFresh = false

  constructor(
    private readonly origin: string,
    private readonly limits: Limits,
    private readonly spender: Spender,
    private readonly context: BudgetContext,
  ) {
    this.meter = new Meter(origin, context)
  }

  get isPaused(): boolean {
    return this.#isThrottleFresh && this.#throttle?.paused === true
  }

  /** Brings `isPaused` up to date, for those who wait for a pause to end and so make no claims. */
  async refreshThrottle(): Promise<void> {
    if (!this.#isThrottleFresh) await this.#readThrottle()
  }

  /** There is new work. If the store has just turned work away, the next poll will do. */
  wanted(): void {
    if (this.#state === 'resting') this.changed()
  }

  /** Slots were freed or taken, which the fleet should learn at once. */
  changed(): void {
    this.#changed = true
    if (this.#state === 'claiming') return
    this.#state = 'claiming'
    this.#cancel?.()
    const end = this.context.background.hold()
    this.context.clock.defer(() => this.#claim().finally(end))
  }

  async #claim(): Promise<void> {
    if (!this.#isThrottleFresh) await this.#readThrottle()
    const { link, clock, instance, keyspace } = this.context
    const { spender } = this
    const { concurrency, perSecond } = this.limits
    if (this.#throttle?.paused) spender.dropBackground('paused')
    const throttle = this.#throttle?.paused ? { concurrency: 0 } : this.#throttle
    const { urgent, background } = spender.demand()
    const [sequence, held, ttl] = [++this.#sequence, spender.held, SLOT_TTL_MS]
    const claim = { instance, sequence, held, ttl, urgent, background, concurrency, perSecond, throttle }
    const key = keyspace.budget(this.origin)
    const sentAt = clock.now()
    this.#changed = false
    const grant = await link.call((store) => store.claim(key, claim), key).catch(() => undefined)

    if (grant) {
      this.grant = grant
      this.meter.claimed(grant)
      const before = spender.held
      // If this process was frozen since it asked, the slots may have lapsed and gone to others.
      if (clock.now() - sentAt < SLOT_TTL_MS - 2 * RENEW_MS) spender.spend(grant.granted)
      if (spender.held - before < grant.granted) this.#changed = true
    } else {
      // @fence no-grant-no-background
      spender.dropBackground('store')
      this.#spendOwnShare()
    }
    this.#rest()
  }

  async #readThrottle(): Promise<void> {
    const { link, clock, keyspace } = this.context
    const seen = await link.read(throttleKey(keyspace, this.origin))
    if (seen !== undefined) this.#throttle = decodeThrottle(seen)
    this.#isThrottleFresh = true
    clock.after(THROTTLE_FRESH_MS, () => (this.#isThrottleFresh = false), true)
  }

  /** Schedules the next claim: soon while work waits, and otherwise in time to renew the slots that are held. */
  #rest(): void {
    const { clock } = this.context
    const { urgent, background } = this.spender.demand()
    this.#state = urgent + background > 0 ? 'polling' : 'resting'
    if (this.#changed) this.changed()
    else if (this.#state === 'polling') {
      // A larger fleet polls more slowly, so that the store's load stays about the same.
      const pause = Math.min(150, 8 + 4 * (this.grant?.instances ?? 1))
      this.#cancel = clock.after(pause, () => this.changed())
    } else if (this.spender.held > 0) this.#cancel = clock.after(RENEW_MS, () => this.changed(), true)
  }

  /** With no store to ask, waiting callers may use this instance's share of the limits that it last heard. */
  #spendOwnShare(): void {
    const { concurrency, perSecond } = this.grant ?? this.limits
    const instances = this.grant?.instances ?? 1
    let room = Math.min(concurrency, Math.max(1, Math.floor(concurrency / instances))) - this.spender.held
    room = Math.min(room, this.spender.demand().urgent)
    if (room > 0 && perSecond !== undefined) {
      if (this.#isPacing) return
      room = Math.min(room, Math.max(1, Math.floor(perSecond / instances / 50)))
      this.#isPacing = true
      // A timer and not a time of day, which would hold callers up for as long as the clock was set back.
      this.context.clock.after((1000 * room * instances) / perSecond, () => (this.#isPacing = false), true)
    }
    this.spender.spendOnCallers(room)
  }
}
