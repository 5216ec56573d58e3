// One client's part of one origin's budget for the world. The client's claims are answered at once, from two
// blocks that are refilled from home in the background:
//
// - Slots bound the calls in flight. One slot serves call after call for a second.
// - Tickets bound `perSecond`. Each call takes one, and keeps it for a second (tickets.ts).
//
// What lies unused in one instance is lost to the world. So a slot goes back when the work for it runs out, and an
// instance that is waiting for a slot keeps no tickets: the instance that has the slot would wait for them in turn.
//
// While home is out of reach, the region's instances share one region's part of the budget, in their own store
// (shares.ts).

import type { Cancel } from '../base/clock.js'
import { because, StoreError } from '../base/errors.js'
import type { Soon } from '../base/soon.js'
import { type Claim, type Grant, WANT_MEMORY_MS } from '../store/store.js'
import { Block, NO_WANT, type Want } from './block.js'
import type { Context } from './context.js'
import { WorldLimits } from './limits.js'
import type { Shares } from './shares.js'
import { Tickets, ticketsFor } from './tickets.js'

/** A client that still wants slots asks again sooner than this. */
const DEMAND_MEMORY_MS = 2 * WANT_MEMORY_MS
const SLOWEST_POLL_MS = 100
/** Work often pauses between two jobs, and a slot that has gone back takes a round trip to get again. */
const LINGER_MS = 10
const RENEW_MS = 250
const RETRY_MS = 1000
/** How long a failure to reach home counts, with no attempt since. */
const FAILURE_MEMORY_MS = 5000

export class Allowance {
  claimedAt = 0
  readonly #limits: WorldLimits
  readonly #slots: Block
  readonly #tickets: Tickets
  /** What the client wanted and did not get. */
  #want = NO_WANT
  /** Whether this instance had no slot at the last exchange, and was refused one. */
  #isQueued = false
  /** When the last exchange failed, if it did. */
  #failedAt: number | undefined
  #state: 'resting' | 'polling' | 'exchanging' | 'closed' = 'resting'
  #cancel: Cancel | undefined
  #cancelLinger: Cancel | undefined
  #cancelLapse: Cancel | undefined

  constructor(
    private readonly context: Context,
    private readonly shares: Shares,
    private readonly origin: string,
    { instance, concurrency, perSecond }: Claim,
  ) {
    const { keys, clock } = context
    const home = context.linkTo(context.home)
    this.#limits = new WorldLimits(context, origin, { instance, concurrency, perSecond })
    this.#slots = new Block(home, keys.budget(origin), { instance, concurrency, perSecond: undefined }, clock)
    this.#tickets = new Tickets(context, origin, this.#limits)
  }

  get isResting(): boolean {
    return this.#state === 'resting' && this.#tickets.inUse === 0
  }

  get isCutOff(): boolean {
    return this.#failedAt !== undefined && this.#since(this.#failedAt) < FAILURE_MEMORY_MS
  }

  claim(claim: Claim): Soon<Grant> {
    const { clock } = this.context
    const [slots, tickets, { isCutOff }] = [this.#slots, this.#tickets, this]
    const { perSecond, isPaused } = this.#limits
    this.claimedAt = clock.now()
    slots.inUse = claim.held
    const room = Math.min(slots.room, perSecond ? /* @fence regions-tickets */ tickets.room : Infinity)
    const granted = isCutOff || isPaused ? 0 : Math.min(room, claim.urgent + claim.background)
    slots.inUse += granted
    if (granted > 0 && perSecond) tickets.spend(granted)
    // The slots of a client that stops claiming lapse, as they would in a store.
    this.#cancelLapse?.()
    if (slots.inUse > 0) this.#cancelLapse = clock.after(claim.ttl, () => (slots.inUse = 0), true)
    const urgent = Math.max(0, claim.urgent - granted)
    this.#want = { urgent, background: claim.urgent + claim.background - granted - urgent }
    const isShort = urgent + this.#want.background > 0
    if (this.#state === 'resting' && (isShort || slots.held !== slots.counted)) this.#exchange()
    this.#giveBackWhenIdle()
    return isCutOff ? this.shares.claim(this.origin, claim, this.#limits) : this.#grantOf(granted)
  }

  async close(): Promise<void> {
    this.#state = 'closed'
    this.#want = NO_WANT
    for (const cancel of [this.#cancel, this.#cancelLinger, this.#cancelLapse]) cancel?.()
    if (this.#failedAt === undefined) await Promise.all([this.#slots.close(), this.#tickets.close()])
  }

  #grantOf(granted: number): Grant {
    const { concurrency, perSecond, isPaused } = this.#limits
    const { grant, inUse, counted } = this.#slots
    return {
      granted,
      concurrency: isPaused ? 0 : concurrency,
      perSecond,
      // A slot that has come from home lies idle until the client asks. That costs no command, so it is to ask often.
      waiting: 0,
      inUse: inUse + (grant ? grant.inUse - counted : 0),
      // The share of an instance that loses its own store follows from this. Any other region may have begun to call since.
      instances: Math.max(grant?.instances ?? 1, this.context.peers.length + 1),
    }
  }

  /** An even share of the slots is kept to the end of its term, since it spares the next caller a round trip. */
  #giveBackWhenIdle(): void {
    const [slots, { clock }] = [this.#slots, this.context]
    const { urgent, background } = this.#demand
    const kept = Math.floor(this.#limits.concurrency / (slots.grant?.instances ?? 1))
    this.#cancelLinger?.()
    if (urgent + background > 0 || slots.room <= kept) return
    const giveBack = (): void => {
      slots.keepUnused(kept)
      if (slots.held === 0) this.#tickets.keepUnused(0)
      if (this.#state === 'resting' || this.#state === 'polling') this.#exchange()
    }
    this.#cancelLinger = clock.after(LINGER_MS, giveBack, true)
  }

  async #exchange(): Promise<void> {
    const { clock, home, events, link } = this.context
    this.#state = 'exchanging'
    this.#cancel?.()
    let sentAt = clock.now()
    try {
      this.shares.look()
      if (this.#limits.isStale) await this.#limits.refresh()
      sentAt = clock.now()
      await Promise.all([this.#limits.refresh(), this.#claimAtHome()])
      this.#failedAt = undefined
    } catch (cause) {
      const problem = `The budget is at home, in "${home}", which is out of reach.`
      if (this.#failedAt === undefined && link.isAvailable)
        events.error(new StoreError(...because(problem, cause)))
      this.#failedAt = clock.now()
    }
    if (this.#state === 'exchanging') this.#rest(this.#since(sentAt))
  }

  async #claimAtHome(): Promise<void> {
    const [slots, tickets, { shares }] = [this.#slots, this.#tickets, this]
    const { concurrency, perSecond, isPaused } = this.#limits
    const want = this.#demand
    const lacksSlot = want.urgent + want.background > 0 && slots.held === 0
    const ticketsWanted = this.#ticketsWanted(want)
    await Promise.all([
      slots.exchange(want, isPaused ? 0 : shares.leftOf(concurrency)),
      (ticketsWanted !== NO_WANT || tickets.held > 0 || tickets.mayBeCounted) &&
        tickets.exchange(ticketsWanted, shares.leftOf(ticketsFor(perSecond))),
    ])
    this.#isQueued = lacksSlot && slots.held === 0
    if (this.#isQueued) tickets.keepUnused(0)
  }

  /** The first request for a slot asks for tickets with it, which spares a round trip if the budget has room. */
  #ticketsWanted({ urgent, background }: Want): Want {
    if (this.#isQueued || !this.#limits.perSecond || urgent + background === 0) return NO_WANT
    // A queue is too short to show the rate, so as many tickets again as the last second took are asked for ahead.
    return { urgent, background: background + (this.#slots.held > 0 ? this.#tickets.inUse : 0) }
  }

  get #demand(): Want {
    return this.#since(this.claimedAt) < DEMAND_MEMORY_MS ? this.#want : NO_WANT
  }

  /** Schedules the next exchange: soon while work waits, and otherwise until home knows that nothing is held. */
  #rest(roundTrip: number): void {
    const { clock } = this.context
    const [slots, tickets] = [this.#slots, this.#tickets]
    const { urgent, background } = this.#demand
    const again = (ms: number): void => {
      this.#cancel = clock.after(ms, () => this.#exchange(), true)
    }
    const hasFailed = this.#failedAt !== undefined
    this.#state = urgent + background > 0 || hasFailed ? 'polling' : 'resting'
    this.#giveBackWhenIdle()
    if (hasFailed) this.#cancel = clock.after(RETRY_MS, () => this.#retry(), true)
    else if (this.#state === 'polling') {
      // The round trip counts towards the pause, since home forgets the place of an instance that stays away.
      again(Math.max(0, Math.min(SLOWEST_POLL_MS, 10 + 4 * (slots.grant?.instances ?? 1)) - roundTrip))
    } else if (slots.held < slots.counted) again(0)
    else if (slots.held + tickets.counted > 0) again(RENEW_MS)
  }

  /** Home is asked again only while the client still claims. What was held lapses there by itself. */
  #retry(): void {
    if (this.#since(this.claimedAt) < FAILURE_MEMORY_MS) this.#exchange()
    else this.#state = 'resting'
  }

  /** A time that lies far ahead shows that the clock was set back, and counts as long ago. */
  #since(at: number): number {
    return Math.abs(this.context.clock.now() - at)
  }
}
