// A region that cannot reach home gives its waiting callers a share of each budget. The others must then leave that
// share unused, and cannot be told to. So it goes by a notice in the region's own store:
//
// - The region puts the notice up, keeps it there, and uses its share only once it has been up for `NOTICE_MS`.
// - Whoever claims at home leaves the share of each region unused, unless it has just seen that there is no notice.
//   A region that is out of its reach therefore counts as cut off.
//
// The last look that missed the notice was made before the notice went up. Whatever was claimed on the strength of
// that look has been used, and has left the rate's second, by the time that the share is.

import { TOKEN_BYTES } from '../store/store.js'
import { RATE_WINDOW_MS, TERM_MS } from './block.js'
import type { Context } from './context.js'

const LOOK_EVERY_MS = 500
/** For how long a look that found no notice counts, from when it was sent. */
const LOOK_LASTS_MS = 1500
const NOTICE_MS = LOOK_LASTS_MS + TERM_MS + RATE_WINDOW_MS
const RENEW_MS = 1000
/** The notice outlasts the last use of a share by this, less `RENEW_MS`, so that the calls in flight can end. */
const NOTICE_TTL_MS = 5000

/** One region's part of a limit. It is a whole number, so that the parts add up in any one second. */
export function shareOf(limit: number, { peers }: Pick<Context, 'peers'>): number {
  return Math.max(1, Math.floor(limit / (peers.length + 1)))
}

/** Puts this region's notice up, or keeps it up. Gives the time, on the store's clock, from which a share may be used. */
export async function announceCutOff({ link, keys }: Context): Promise<number> {
  const bytes = Buffer.from(`${Math.ceil(link.store.now())}`)
  const result = await link.tryWrite({
    key: keys.cutOff,
    when: 'always',
    action: 'pin',
    bytes,
    ttl: NOTICE_TTL_MS,
  })
  return (Number(result?.current?.subarray(0, -TOKEN_BYTES)) || Number.POSITIVE_INFINITY) + NOTICE_MS
}

/** What one process knows of who may be using a share. */
export class Shares {
  /** For each region that could be cut off from home, when the last look that found no notice was sent. */
  readonly #clearAt = new Map<string, number>()
  readonly #looking = new Set<string>()
  #lookedAt = Number.NEGATIVE_INFINITY
  #announced: { readonly at: number; readonly usableFrom: Promise<number> } | undefined

  constructor(private readonly context: Context) {
    const { here, home, peers } = context
    for (const region of [here, ...peers])
      if (region !== home) this.#clearAt.set(region, Number.NEGATIVE_INFINITY)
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

  /** To be called while home is out of reach. Says whether this region may use its share yet. */
  async take(): Promise<boolean> {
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
