import type { Background } from '../base/background.js'
import type { Cancel, Clock, Random } from '../base/clock.js'
import type { Keyspace } from '../store/keyspace.js'
import type { StoreLink } from '../store/link.js'
import { LAG_TRIPS } from '../store/memory/budget.js'
import type { Grant } from '../store/store.js'
import type { Limits } from './limits.js'
import { Meter } from './meter.js'
import type { DropReason } from './slots.js'
import { decodeThrottle, THROTTLE_FRESH_MS, type Throttle, throttleKey } from './throttle.js'

export interface Demand {
  readonly urgent: number
  readonly background: number
  /** Background calls that could begin in this instance's own slots, as those come free. */
  readonly ahead: number
}

/** Who wants a budget's slots. */
export interface Spender {
  /** Slots in use now. */
  readonly held: number
  /** How long a call takes, once one has succeeded. */
  readonly callTime: number | undefined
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
  readonly random: Random
  readonly background: Background
  readonly instance: string
}

/** How long the slots of a process that died or froze stay taken. */
const SLOT_TTL_MS = 5000
const RENEW_MS = 1000
const FASTEST_POLL_MS = 8
const SLOWEST_POLL_MS = 150
/** A caller asks again after this share of the time that its turn should take to come. */
const EARLY = 0.75
/** What an instance goes by until it has made a call. */
const USUAL_CALL_MS = 20
/** A claim that takes longer shows a store in trouble, and not how far away it is. */
const LONGEST_TRIP_MS = 200
/** An absence is drawn out by up to this share, so that no instance always comes back just after another. */
const ABSENCE_JITTER = 0.25

/** One instance's side of an origin's fleet-wide budget. It has one claim out at a time. */
export class Budget {
  /** The store's last answer. */
  grant: Grant | undefined
  /** How long a claim takes: the quicker of the last two. */
  roundTrip = 0
  readonly meter: Meter
  #lastTrip = 0
  /**
   * How many more calls each recent grant lets begin in slots that this instance holds already, and in which span of
   * this process's clock. The oldest is first. Several are kept since a grant lasts longer than the next takes to come.
   */
  #reuses: { left: number; readonly from: number; readonly until: number }[] = []
  /** Set while the store has told this instance not to ask for background slots. */
  #cancelAbsence: Cancel | undefined
  #sequence = 0
  #state: 'resting' | 'polling' | 'claiming' = 'resting'
  #changed = false
  #cancel: Cancel | undefined
  /** Set between two calls that are made while the store is down, to keep them within `perSecond`. */
  #isPacing = false
  #throttle: Throttle | undefined
  #throttleAge: 'fresh' | 'ageing' | 'stale' = 'stale'
  #throttleTimers: Cancel[] = []

  constructor(
    private readonly origin: string,
    private readonly limits: Limits,
    private readonly spender: Spender,
    private readonly context: BudgetContext,
  ) {
    this.meter = new Meter(origin, context)
  }

  get isPaused(): boolean {
    return this.#throttleAge !== 'stale' && this.#throttle?.paused === true
  }

  /** Brings `isPaused` up to date. Each claim does, but those who wait for a pause to end make none. */
  async refreshThrottle(): Promise<void> {
    if (this.#throttleAge === 'stale') await this.#readThrottle()
  }

  /** There is new work. If the store has just turned work away, the next poll will do. */
  wanted(): void {
    if (this.#state === 'resting' && !this.#cancelAbsence) this.changed()
  }

  /**
   * Says whether a call may begin in a slot that has just come free, and counts it if so. The fleet still takes that
   * slot for held. The grant must be recent, or a caller who has begun to wait elsewhere would be passed over.
   */
  takeReuse(): boolean {
    const now = this.context.clock.now()
    const reuses = this.#reuses.find(({ left, from, until }) => left > 0 && now >= from && now < until)
    if (!reuses || this.spender.held >= (this.grant?.keep ?? 0)) return false
    reuses.left--
    return true
  }

  /** There is no background work left to come back for. */
  endAbsence(): void {
    this.#cancelAbsence?.()
    this.#cancelAbsence = undefined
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
    // The store refills the fleet's bucket at the rate that a claim names, so none may go out with a stale throttle.
    // An instance that claims often reads the next copy beside a claim, and never has to wait for one.
    if (this.#throttleAge === 'stale') await this.#readThrottle()
    else if (this.#throttleAge === 'ageing') this.#readThrottle()
    const { link, clock, instance, keyspace } = this.context
    const { spender } = this
    const { concurrency, perSecond } = this.limits
    if (this.#throttle?.paused) spender.dropBackground('paused')
    const throttle = this.#throttle?.paused ? { concurrency: 0 } : this.#throttle
    const { roundTrip } = this
    const [sequence, held, ttl] = [++this.#sequence, spender.held, SLOT_TTL_MS]
    const claim = {
      instance,
      sequence,
      held,
      ttl,
      ...this.#demand(),
      concurrency,
      perSecond,
      throttle,
      roundTrip,
    }
    const key = keyspace.budget(this.origin)
    const sentAt = clock.now()
    this.#changed = false
    const grant = await link.call((store) => store.claim(key, claim), key).catch(() => undefined)
    const now = clock.now()
    // If this process was frozen since it asked, the slots may have lapsed and gone to others.
    const isInTime = now - sentAt < SLOT_TTL_MS - 2 * RENEW_MS
    const reuses = { left: grant?.reuses ?? 0, from: now, until: now + LAG_TRIPS * roundTrip }
    this.#reuses = grant && isInTime ? [...this.#reuses.slice(-2), reuses] : []

    if (grant) {
      this.grant = grant
      this.meter.claimed(grant)
      this.#timeTrip(now - sentAt)
      if (grant.askAgainIn && spender.demand().background > 0) this.#stayAway(grant.askAgainIn)
      const before = spender.held
      if (isInTime) spender.spend(grant.granted)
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
    // One read beside the claims is enough, however many of them go out before it is answered.
    if (this.#throttleAge === 'ageing') this.#throttleAge = 'fresh'
    const seen = await link.read(throttleKey(keyspace, this.origin))
    if (seen !== undefined) this.#throttle = decodeThrottle(seen)
    this.#throttleAge = 'fresh'
    for (const cancel of this.#throttleTimers) cancel()
    this.#throttleTimers = [
      clock.after(THROTTLE_FRESH_MS / 2, () => (this.#throttleAge = 'ageing'), true),
      clock.after(THROTTLE_FRESH_MS, () => (this.#throttleAge = 'stale'), true),
    ]
  }

  #demand(): Demand {
    const demand = this.spender.demand()
    return this.#cancelAbsence ? { urgent: demand.urgent, background: 0, ahead: 0 } : demand
  }

  #timeTrip(took: number): void {
    this.roundTrip = Math.max(0, Math.min(took, this.#lastTrip, LONGEST_TRIP_MS))
    this.#lastTrip = took
  }

  #stayAway(ms: number): void {
    const { clock, random } = this.context
    this.#cancelAbsence = clock.after(Math.round(ms * (1 + ABSENCE_JITTER * random())), () => {
      this.#cancelAbsence = undefined
      if (this.spender.demand().background > 0) this.changed()
    })
  }

  /** Schedules the next claim: soon while work waits, and otherwise in time to renew the slots that are held. */
  #rest(): void {
    const { clock } = this.context
    const { urgent, background } = this.#demand()
    this.#state = urgent + background > 0 ? 'polling' : 'resting'
    if (this.#changed) this.changed()
    else if (this.#state === 'polling')
      this.#cancel = clock.after(this.#pause(urgent > 0), () => this.changed())
    else if (this.spender.held > 0) this.#cancel = clock.after(RENEW_MS, () => this.changed(), true)
  }

  #pause(isUrgent: boolean): number {
    const { instances = 1, waiting, concurrency = 1 } = this.grant ?? {}
    // A longer queue polls more slowly, so that the store's load stays about the same.
    const paceOf = (pollers: number): number => Math.min(SLOWEST_POLL_MS, FASTEST_POLL_MS + 4 * pollers)
    if (waiting === undefined) return paceOf(instances)
    if (!isUrgent) return paceOf(waiting + 1)
    // A slot that is kept for a caller lies idle until it asks, so it comes back a little before its turn is due.
    const callTime = this.spender.callTime ?? USUAL_CALL_MS
    const untilTurn = (EARLY * (waiting + 1) * callTime) / Math.max(1, concurrency)
    return Math.max(FASTEST_POLL_MS, Math.round(Math.min(paceOf(instances), untilTurn - this.roundTrip)))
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
