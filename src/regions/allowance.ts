// One client's part of one origin's budget for the world. The client's claims are answered at once, from two
// blocks that are refilled from home in the background:
//
// - Slots bound the calls in flight. One slot serves call after call for a second.
// - Tickets bound `perSecond`. Home's own rate limit counts grants, which says nothing once slots are reused, and
//   it saves up too little to outlast a round trip. So the rate is a second budget with one slot, a ticket, for each
//   call a second, and a call keeps its ticket for a second. No second can then hold more calls than there are tickets.
//
// While home is out of reach, the region's instances share one region's part of the budget, in their own store.

import type { Cancel } from '../base/clock.js'
import { because, StoreError } from '../base/errors.js'
import type { Soon } from '../base/soon.js'
import { decodeThrottle, THROTTLE_FRESH_MS, type Throttle, throttleKey } from '../origin/throttle.js'
import { type Claim, type Grant, WANT_MEMORY_MS } from '../store/store.js'
import { Block, type Want } from './block.js'
import type { Context } from './context.js'
import { readKeys } from './records.js'

/** The number of tickets that stands for no limit. */
const UNLIMITED = 999_999_999
/** A call begins a little after its grant, and not always equally soon. */
const TICKET_MARGIN = 1.05
/** A client that still wants slots asks again sooner than this. */
const DEMAND_MEMORY_MS = 2 * WANT_MEMORY_MS
const RENEW_MS = 250
const RETRY_MS = 1000
/** How long a failure to reach home counts, with no attempt since. */
const FAILURE_MEMORY_MS = 5000
/** A region's copy of the throttle lapses by itself, since a client that is paused stops claiming. */
const COPY_TTL_MS = 2000
const NO_WANT: Want = { urgent: 0, background: 0 }

export class Allowance {
  claimedAt = 0
  readonly #slots: Block
  readonly #tickets: Block
  /** The tickets that calls are keeping, oldest first. */
  readonly #spent: { readonly count: number; readonly until: number }[] = []
  #claim: Claim
  /** What the client wanted and did not get. */
  #want = NO_WANT
  #throttle: Throttle | undefined
  #throttleAt = Number.NEGATIVE_INFINITY
  /** When the last exchange failed, if it did. */
  #failedAt: number | undefined
  #state: 'resting' | 'polling' | 'exchanging' | 'closed' = 'resting'
  #cancel: Cancel | undefined

  constructor(
    private readonly context: Context,
    private readonly origin: string,
    first: Claim,
  ) {
    const { keys, clock } = context
    const home = context.linkTo(context.home)
    this.#slots = new Block(home, keys.budget(origin), first.instance, clock)
    this.#tickets = new Block(home, keys.rate(origin), first.instance, clock)
    this.#claim = first
  }

  get isResting(): boolean {
    return this.#state === 'resting' && this.#tickets.inUse === 0
  }

  claim(claim: Claim): Soon<Grant> {
    const now = this.context.clock.now()
    const [slots, tickets] = [this.#slots, this.#tickets]
    this.#claim = claim
    this.claimedAt = now
    slots.inUse = claim.held
    this.#freeTickets(now)
    const isCutOff = this.#failedAt !== undefined && now - this.#failedAt < FAILURE_MEMORY_MS
    const room = Math.min(
      slots.room,
      this.#isRateLimited ? /* @fence regions-tickets */ tickets.room : Infinity,
    )
    const granted = isCutOff || this.#throttle?.paused ? 0 : Math.min(room, claim.urgent + claim.background)
    slots.inUse += granted
    if (granted > 0 && this.#isRateLimited) {
      tickets.inUse += granted
      this.#spent.push({
        count: granted,
        until: now + (TICKET_MARGIN * 1000) / Math.min(1, this.#perSecond ?? 1),
      })
    }
    const urgent = Math.max(0, claim.urgent - granted)
    this.#want = { urgent, background: claim.urgent + claim.background - granted - urgent }
    const isShort = urgent + this.#want.background > 0 || slots.held > slots.stated
    if (this.#state === 'resting' && isShort) this.#exchange()
    if (isCutOff) return this.#claimShare(claim)

    const { grant } = slots
    return {
      granted,
      concurrency: grant?.concurrency ?? claim.concurrency,
      perSecond: this.#perSecond,
      inUse: slots.inUse + (grant ? grant.inUse - slots.stated : 0),
      // The share of an instance that loses its own store follows from this. Any other region may have begun to call since.
      instances: Math.max(grant?.instances ?? 1, this.context.peers.length + 1),
    }
  }

  /** Gives back the slots, which would otherwise hold up the world until they lapse. */
  async close(): Promise<void> {
    this.#state = 'closed'
    this.#cancel?.()
    this.#slots.giveUp()
    if (this.#slots.stated > 0 && this.#failedAt === undefined)
      await this.#slots.exchange(NO_WANT, this.#claim.concurrency, undefined).catch(() => {})
  }

  /** Until home has said otherwise, since another instance's code may have a limit that this one's lacks. */
  get #isRateLimited(): boolean {
    return this.#tickets.grant?.concurrency !== UNLIMITED
  }

  get #perSecond(): number | undefined {
    const stated = this.#throttle?.perSecond ?? this.#claim.perSecond
    const lowest = this.#tickets.grant?.concurrency
    return lowest === undefined || lowest === ticketsFor(stated) ? stated : lowest
  }

  /** If the region's own store fails as well, this rejects, and the client falls back as it does in one region. */
  async #claimShare(claim: Claim): Promise<Grant> {
    const { link, keys, peers } = this.context
    const [regions, perSecond] = [peers.length + 1, this.#perSecond]
    const concurrency = this.#slots.grant?.concurrency || claim.concurrency
    const grant = await link.store.claim(/* @fence regions-one-share */ keys.share(this.origin), {
      ...claim,
      background: 0,
      ahead: 0,
      concurrency: Math.max(1, Math.floor(concurrency / regions)),
      perSecond: perSecond && perSecond / regions,
      throttle: this.#throttle?.paused ? { concurrency: 0 } : undefined,
    })
    return { ...grant, isForCallers: true }
  }

  #freeTickets(now: number): void {
    while (this.#spent[0] && this.#spent[0].until <= now)
      this.#tickets.inUse -= this.#spent.shift()?.count ?? 0
  }

  async #exchange(): Promise<void> {
    const { clock, home, events, link } = this.context
    this.#state = 'exchanging'
    this.#cancel?.()
    try {
      const age = Math.abs(clock.now() - this.#throttleAt)
      const reading = age > THROTTLE_FRESH_MS ? this.#readThrottle() : undefined
      if (age > COPY_TTL_MS) await reading
      await Promise.all([reading, this.#claimAtHome()])
      this.#failedAt = undefined
    } catch (cause) {
      const problem = `The budget is at home, in "${home}", which is out of reach.`
      if (this.#failedAt === undefined && link.isAvailable)
        events.error(new StoreError(...because(problem, cause)))
      this.#failedAt = clock.now()
    }
    if (this.#state === 'exchanging') this.#rest()
  }

  #claimAtHome(): Promise<unknown> {
    const now = this.context.clock.now()
    const [slots, tickets, throttle] = [this.#slots, this.#tickets, this.#throttle]
    const { concurrency, perSecond, ttl } = this.#claim
    const { urgent, background } = this.#demand(now)
    if (now - this.claimedAt > ttl) slots.inUse = 0
    this.#freeTickets(now)
    // A queue is too short to show the rate, so as many tickets again as the last second took are asked for ahead.
    // An instance with no slot would only keep them from others.
    const ahead = urgent + background > 0 && slots.held > 0 ? background + tickets.inUse : 0
    const rate = throttle?.perSecond === undefined ? undefined : ticketsFor(throttle.perSecond)
    return Promise.all([
      slots.exchange({ urgent, background }, concurrency, throttle?.paused ? 0 : throttle?.concurrency),
      tickets.exchange({ urgent, background: ahead }, ticketsFor(perSecond), rate),
    ])
  }

  #demand(now: number): Want {
    return now - this.claimedAt < DEMAND_MEMORY_MS ? this.#want : NO_WANT
  }

  async #readThrottle(): Promise<void> {
    const { link, keys, clock, here, home } = this.context
    const key = throttleKey(keys, this.origin)
    const [bytes = null] = await readKeys(/* @fence regions-home-throttle */ this.context.linkTo(home), [key])
    this.#throttle = decodeThrottle(bytes)
    this.#throttleAt = clock.now()
    // Clients read the throttle in their own region. It is how they learn to turn jobs away during a pause.
    if (bytes && here !== home) link.tryWrite({ key, when: 'always', action: 'put', bytes, ttl: COPY_TTL_MS })
  }

  /** Schedules the next exchange: soon while work waits, and otherwise until home knows that nothing is held. */
  #rest(): void {
    const { clock } = this.context
    const { urgent, background } = this.#demand(clock.now())
    const isHolding =
      this.#slots.stated + this.#slots.held > 0 || (this.#isRateLimited && this.#tickets.stated > 0)
    const again = (ms: number): void => {
      this.#cancel = clock.after(ms, () => this.#exchange(), true)
    }
    const hasFailed = this.#failedAt !== undefined
    this.#state = urgent + background > 0 || hasFailed ? 'polling' : 'resting'
    if (hasFailed) {
      this.#cancel = clock.after(RETRY_MS, () => this.#retry(), true)
    } else if (this.#state === 'polling') again(Math.min(100, 10 + 4 * (this.#slots.grant?.instances ?? 1)))
    else if (isHolding) again(RENEW_MS)
  }

  /** Home is asked again only while the client still claims. What was held lapses there by itself. */
  #retry(): void {
    if (this.context.clock.now() - this.claimedAt < FAILURE_MEMORY_MS) this.#exchange()
    else this.#state = 'resting'
  }
}

function ticketsFor(perSecond: number | undefined): number {
  return Math.min(UNLIMITED, Math.max(1, Math.floor(perSecond ?? UNLIMITED)))
}
