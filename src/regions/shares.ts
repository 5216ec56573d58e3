// A region that cannot reach home gives its waiting callers a share of each budget. The others must then leave that
// share unused, and cannot be told to. So it goes by a notice in the region's own store:
//
// - The region puts the notice up, keeps it there, and uses its share only once it has been up for `NOTICE_MS`.
// - Whoever claims at home leaves the share of each region unused, unless it has just seen that there is no notice.
//   A region that is out of its reach therefore counts as cut off.
//
// The last look that missed the notice was made before the notice went up. By the time that the share is used, every
// call that was claimed on the strength of that look began over a second ago. It no longer counts against the rate,
// and has ended unless it takes longer than that.
//
// If the notice is evicted, the others may claim the share while it is still in use. Within `RENEW_MS` the region puts
// up a new notice, and waits again.

import { type Claim, type Grant, TOKEN_BYTES } from '../store/store.js'
import { RATE_WINDOW_MS, TERM_MS } from './block.js'
import type { Context } from './context.js'
import type { WorldLimits } from './limits.js'

const LOOK_EVERY_MS = 500
/** For how long a look that found no notice counts, from when it was sent. */
const LOOK_LASTS_MS = 1500
const NOTICE_MS = LOOK_LASTS_MS + TERM_MS + RATE_WINDOW_MS
const RENEW_MS = 1000
/** The notice outlasts the last use of a share by this, less `RENEW_MS`, so that the calls in flight can end. */
const NOTICE_TTL_MS = 5000

/** One region's part of a limit. It is a whole number, so that the parts add up in any one second. */
function shareOf(limit: number, { peers }: Pick<Context, 'peers'>): number {
  return Math.max(1, Math.floor(limit / (peers.length + 1)))
}

/**
 * Puts this region's notice up, or keeps it up. Gives the time, on the store's clock, from which a share may be used.
 *
 * The notice is dated in a second key, once the store has answered. A date inside it would be too early if the write
 * came late, and could be far out if no reply had yet shown this process the store's clock.
 */
export async function announceCutOff({ link, keys }: Context): Promise<number> {
  const pin = async (key: string, text: string): Promise<Buffer | null | undefined> => {
    const bytes = Buffer.from(text)
    return (await link.tryWrite({ key, when: 'always', action: 'pin', bytes, ttl: NOTICE_TTL_MS }))?.current
  }
  const notice = await pin(keys.cutOff, 'cut off')
  // The store's token is new each time that the notice goes up, so one that was lost passes no date to the next.
  const token = notice?.subarray(-TOKEN_BYTES).toString('hex')
  const date = token ? await pin(keys.cutOffSince(token), `${Math.ceil(link.store.now())}`) : undefined
  return (Number(date?.subarray(0, -TOKEN_BYTES)) || Number.POSITIVE_INFINITY) + NOTICE_MS
}

/** What one process knows of who may be using a share. */
export class Shares {
  /** For each region, when the last look that found no notice was sent. Even one at home can fail to claim. */
  readonly #clearAt = new Map<string, number>()
  readonly #looking = new Set<string>()
  #lookedAt = Number.NEGATIVE_INFINITY
  #announced: { readonly at: number; readonly usableFrom: Promise<number> } | undefined

  constructor(private readonly context: Context) {
    for (const region of [context.here, ...context.peers]) this.#clearAt.set(region, Number.NEGATIVE_INFINITY)
  }

  /** What may be claimed at home of a limit. It is never nothing, or one silent region could stop all the others. */
  leftOf(limit: number): number {
    const taken = [...this.#clearAt.values()].filter((at) => this.#since(at) > LOOK_LASTS_MS).length
    return Math.max(1, limit - shareOf(limit, this.context) * /* @fence regions-share-left */ taken)
  }

  /** Looks for the regions' notices, unless it has just done so. Nothing waits for it, since a region may be silent. */
  look(): void {
    if (this.#since(this.#lookedAt) < LOOK_EVERY_MS) return
    this.#lookedAt = this.context.clock.now()
    for (const region of this.#clearAt.keys()) if (!this.#looking.has(region)) this.#lookAt(region)
  }

  /**
   * Answers a client's claim from this region's share, for its waiting callers alone. If the region's own store fails
   * as well, this rejects, and the client falls back as it does in one region.
   */
  async claim(origin: string, claim: Claim, { strictest, isPaused }: WorldLimits): Promise<Grant> {
    const { context } = this
    const { keys, link, peers } = context
    const { concurrency, perSecond } = strictest
    const isUsable = await this.#announce()
    const rate = perSecond && Math.min(shareOf(perSecond, context), perSecond / (peers.length + 1))
    return link.store.claim(/* @fence regions-one-share */ keys.share(origin), {
      ...claim,
      background: 0,
      ahead: 0,
      concurrency: shareOf(concurrency, context),
      perSecond: rate && (rate * 1000) / RATE_WINDOW_MS,
      throttle: isUsable && !isPaused ? undefined : { concurrency: 0 },
    })
  }

  /** Keeps the notice up, and says whether this region may use its share yet. */
  async #announce(): Promise<boolean> {
    const { clock, link } = this.context
    if (!this.#announced || this.#since(this.#announced.at) > RENEW_MS)
      this.#announced = { at: clock.now(), usableFrom: announceCutOff(this.context) }
    const usableFrom = await this.#announced.usableFrom
    return link.store.now() >= /* @fence regions-share-waits */ usableFrom
  }

  async #lookAt(region: string): Promise<void> {
    const { clock, keys } = this.context
    const sentAt = clock.now()
    this.#looking.add(region)
    const notice = await this.context.linkTo(region).read(keys.cutOff)
    this.#looking.delete(region)
    if (notice === null) this.#clearAt.set(region, sentAt)
  }

  /** A time that lies ahead shows that the clock was set back, and counts as long ago. */
  #since(at: number): number {
    const elapsed = this.context.clock.now() - at
    return elapsed < 0 ? Number.POSITIVE_INFINITY : elapsed
  }
}
