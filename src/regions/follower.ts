import type { Cancel } from '../base/clock.js'
import { beatOf, type Context } from './context.js'
import { shareGoLive } from './go-live.js'
import { Relay } from './relay.js'
import type { Trust } from './trust.js'

/** An instance that has not read for this long is idle, as its client is. */
const QUIET_MS = 30_000

/**
 * An instance's background work: it looks at the region's progress, and follows any peer that nobody else does.
 * While idle it does so only often enough to keep the region within `maxLag`, so that the next read is still a hit.
 */
export class Follower {
  readonly #relays: readonly Relay[]
  readonly #behind = new Set<string>()
  /** The go-live records that have yet to be compared with home's. */
  readonly #unshared = new Set<string>()
  readonly #startedAt: number
  #quietBeats = 0
  #isIdle = false
  #isBeating = false
  #isClosed = false
  #cancel: Cancel | undefined

  constructor(
    private readonly context: Context,
    private readonly trust: Trust,
  ) {
    this.#relays = context.peers.map(
      (peer) => new Relay(context, peer, trust, () => !this.#isIdle && !this.#isClosed),
    )
    this.#startedAt = context.clock.now()
    this.#beat()
  }

  /** Every read calls this, so it does not look at the clock. */
  noteUse(): void {
    this.#quietBeats = 0
    if (!this.#isIdle) return
    this.#isIdle = false
    this.#beat()
  }

  /** Compares a go-live record with home's, now or once home can be reached. */
  async share(key: string): Promise<void> {
    const { link, here, home } = this.context
    if (here === home) return
    this.#unshared.delete(key)
    await shareGoLive(link, this.context.linkTo(home), key).catch(() => this.#unshared.add(key))
  }

  onFailover(): void {
    for (const relay of this.#relays) relay.onFailover()
  }

  close(): void {
    for (const relay of this.#relays) relay.close()
    this.#isClosed = true
    this.#cancel?.()
  }

  async #beat(): Promise<void> {
    if (this.#isBeating || this.#isClosed) return
    this.#isBeating = true
    this.#cancel?.()
    // The client's own commands fail as well, and it reports them.
    await this.trust.refresh().catch(() => {})
    this.#isBeating = false
    if (this.#isClosed) return

    const { context } = this
    // A local tier's hits are not seen here, but its client subscribes only while it is in use.
    if (this.trust.watchers.size > 0) this.#quietBeats = 0
    this.#isIdle = ++this.#quietBeats * beatOf(context) > QUIET_MS
    const pause = this.#isIdle ? context.maxLag / 3 : beatOf(context)
    for (const relay of this.#relays) relay.startUnlessFollowed(0.75 * pause)
    for (const key of [...this.#unshared]) this.share(key)
    this.#reportLag()
    this.#cancel = context.clock.after(pause, () => this.#beat(), true)
  }

  #reportLag(): void {
    const { peers, link, clock, events, maxLag } = this.context
    // A region that had no instance is behind until its first has had a moment to catch up.
    if (clock.now() - this.#startedAt < 2 * beatOf(this.context)) return
    for (const region of peers) {
      const known = this.trust.of(region)
      const lag = known ? Math.max(0, Math.round(link.store.now() - known.progress.heardAt)) : 0
      const isBehind = lag > maxLag
      if (isBehind === this.#behind.has(region)) continue
      if (isBehind) this.#behind.add(region)
      else this.#behind.delete(region)
      const warning = `The region "${region}" has not been heard from for ${maxLag} ms, so no older entry is served.`
      events.emit('lag', { region, isBehind, lag }, isBehind ? warning : undefined)
    }
  }
}
