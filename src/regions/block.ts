import type { Clock } from '../base/clock.js'
import type { StoreLink } from '../store/link.js'
import type { Claim, Grant } from '../store/store.js'

/** For how long a slot is used again and again, before it goes back so that other instances get a turn. */
export const TERM_MS = 1000
/** How long a call counts against `perSecond`. It begins a little after its grant, and not always equally soon. */
export const RATE_WINDOW_MS = 1050
/** How long the slots of a process that died, or was cut off, stay taken. */
export const SLOT_TTL_MS = 5000

export type Want = Pick<Claim, 'urgent' | 'background'>
export const NO_WANT: Want = { urgent: 0, background: 0 }

/** What is the same in each of a block's claims: who claims, and the limits in its code. */
export type Stated = Pick<Claim, 'instance' | 'concurrency' | 'perSecond' | 'throttle'>

/** The slots that one instance has from a budget at home, and hands out without asking again. */
export class Block {
  /** Home's last answer. */
  grant: Grant | undefined
  /** How many of `grant.inUse` were this instance's. */
  counted = 0
  #terms: { slots: number; readonly until: number }[] = []
  #inTerm = 0
  #inUse = 0
  /** Slots that are past their term and still in use. Each goes back as soon as a use ends. */
  #overdue = 0
  #sequence = 0
  #answered = 0

  constructor(
    private readonly home: StoreLink,
    private readonly key: string,
    private readonly stated: Stated,
    private readonly clock: Clock,
  ) {}

  get held(): number {
    const now = this.clock.now()
    // A term that ends too far ahead shows that the clock was set back.
    this.#terms = this.#terms.filter(({ until }) => until > now && until <= now + TERM_MS)
    this.#inTerm = this.#terms.reduce((sum, { slots }) => sum + slots, 0)
    this.#overdue = Math.max(this.#overdue, this.#inUse - this.#inTerm)
    return this.#inTerm + this.#overdue
  }

  /** Whether home may be counting slots as this instance's. A claim that has had no answer may have been granted some. */
  get mayBeCounted(): boolean {
    return this.counted > 0 || this.#answered < this.#sequence
  }

  /** Slots that can be used now. */
  get room(): number {
    return this.held - this.#inUse
  }

  get inUse(): number {
    return this.#inUse
  }

  set inUse(count: number) {
    if (count < this.#inUse) this.#overdue = Math.max(0, this.#overdue - (this.#inUse - count))
    this.#inUse = count
  }

  /**
   * Tells home what is held, and asks for what `want` needs beyond the room. `allowed` is how many slots the world
   * may hold just now. Rejects if home does not answer.
   */
  async exchange(want: Want, allowed: number, ttl: number = SLOT_TTL_MS): Promise<void> {
    const { held, room, stated, key } = this
    const claim: Claim = {
      ...stated,
      sequence: ++this.#sequence,
      held: /* @fence regions-block-stated */ held,
      ttl,
      urgent: Math.max(0, want.urgent - room),
      background: Math.max(0, want.background - Math.max(0, room - want.urgent)),
      throttle: { ...stated.throttle, concurrency: allowed },
    }
    // Counted from before the claim, so that a late answer cannot be used after its slots have lapsed.
    const until = this.clock.now() + TERM_MS
    const grant = await this.home.call((store) => store.claim(key, claim), key)
    // A later claim did not list these slots as held, and so has given them back.
    if (claim.sequence < this.#sequence) return
    this.#answered = claim.sequence
    this.grant = grant
    this.counted = held + grant.granted
    if (grant.granted > 0) this.#terms.push({ slots: grant.granted, until })
  }

  /** Gives back the unused slots, which would otherwise hold up the world. Those in use lapse after `ttl`. */
  async close(ttl?: number): Promise<void> {
    this.keepUnused(0)
    if (this.mayBeCounted) await this.exchange(NO_WANT, 0, ttl).catch(() => {})
  }

  /** Ends terms early, the oldest first, so that the next exchange gives back all but `most` of the unused slots. */
  keepUnused(most: number): void {
    let excess = Math.max(0, this.room - most)
    for (const term of this.#terms) {
      const ended = Math.min(excess, term.slots)
      term.slots -= ended
      excess -= ended
    }
  }
}
