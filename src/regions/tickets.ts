// Home's own rate limit counts grants, which says nothing once slots are reused, and it saves up too little to outlast
// a round trip. So `perSecond` is a second budget with one slot, a ticket, for each call a second, and a call keeps its
// ticket for a second. No second can then hold more calls than there are tickets.

import { Block, RATE_WINDOW_MS, SLOT_TTL_MS } from './block.js'
import type { Context } from './context.js'
import type { WorldLimits } from './limits.js'

/** More than any budget allows. */
const UNLIMITED = 999_999_999

/** A rate as a number of tickets. One of under a call a second has a single ticket, which is kept for longer. */
export function ticketsFor(perSecond: number | undefined): number {
  return Math.min(UNLIMITED, Math.max(1, Math.floor(perSecond ?? UNLIMITED)))
}

/** The tickets that one instance has from home. */
export class Tickets extends Block {
  #isClosed = false

  constructor(
    private readonly context: Context,
    origin: string,
    private readonly limits: WorldLimits,
  ) {
    // Home is told the rate only so that it can report the lowest. The throttle keeps it from rationing grants too.
    const stated = { ...limits.stated, throttle: { perSecond: UNLIMITED } }
    super(context.linkTo(context.home), context.keys.rate(origin), stated, context.clock)
  }

  spend(count: number): void {
    this.inUse += count
    this.#keep(count, 0)
  }

  override close(): Promise<void> {
    this.#isClosed = true
    // Nobody will be left to give back a low rate's ticket early, should the rate be raised.
    return super.close(Math.min(SLOT_TTL_MS, Math.ceil(this.#life)))
  }

  /** For how long a call keeps its ticket. */
  get #life(): number {
    return RATE_WINDOW_MS / Math.min(1, this.limits.perSecond ?? 1)
  }

  /** It goes by timers, since the time of day can jump, and a second at a time, since a low rate may be raised. */
  #keep(count: number, keptFor: number): void {
    const wait = Math.min(RATE_WINDOW_MS, this.#life - keptFor)
    if (wait <= 0 || this.#isClosed) this.inUse -= count
    else this.context.clock.after(wait, () => this.#keep(count, keptFor + wait), true)
  }
}
