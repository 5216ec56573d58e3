// A failover can lose removals that were applied here, and keep the record of progress which says that they were:
// that record may be on another primary, or have been saved to the new one. Only the instance that applied them is
// sure to hear of it. It moves the record back, and whichever instance follows the peer then applies them again.

import { FAILOVER_MEMORY_MS } from '../store/store.js'
import type { Context } from './context.js'
import { type Floor, type Progress, progressWrite, withFloor, withFloors } from './progress.js'
import type { Known, Trust } from './trust.js'

const RETRY_MS = 200

/** Remembers where one instance's last minute of work on a peer's log began, and goes back there after a failover. */
export class Replay {
  /** The progress before each step that removed something, oldest first. */
  #steps: { readonly at: number; readonly from: Progress }[] = []
  /** Failovers that the record has yet to be moved back for. */
  #owed = 0
  #isClosed = false

  constructor(
    private readonly context: Context,
    private readonly peer: string,
    private readonly trust: Trust,
  ) {}

  /** Call it before the removals are sent. A replay is not noted, or a connection that flaps would never end it. */
  note(from: Progress): void {
    this.#forgetOld()
    if (from.rewoundAt === undefined) this.#steps.push({ at: this.context.clock.now(), from })
  }

  onFailover(): void {
    this.#forgetOld()
    if (this.#steps.length > 0 && this.#owed++ === 0) this.#keepTrying()
  }

  close(): void {
    this.#isClosed = true
  }

  /** Time in which the store did not answer does not count. */
  #forgetOld(): void {
    const since = this.trust.refreshedAt - FAILOVER_MEMORY_MS
    if (this.#owed === 0) this.#steps = this.#steps.filter(({ at }) => at > since)
  }

  async #keepTrying(): Promise<void> {
    const owed = this.#owed
    if (await this.#rewind().catch(() => false)) this.#owed -= owed
    if (this.#owed > 0 && !this.#isClosed) this.context.clock.after(RETRY_MS, () => this.#keepTrying(), true)
  }

  /** It also refuses the save of any step that is under way, whose removals may have gone to the old primary. */
  async #rewind(): Promise<boolean> {
    const { context, peer, trust } = this
    await trust.refresh()
    const { progress, bytes: seen } = trust.of(peer) as Known
    const earlier = this.#steps.map(({ from }) => from)
    const next = rewound(progress, earlier, context)
    const write = progressWrite(context.keys, peer, next, seen)
    if (!(await context.link.write(write)).applied) return false
    // The replay will go on past this point, and what it applies there is new.
    this.note(progress)
    trust.learn(peer, { progress: next, bytes: write.bytes })
    return true
  }
}

/** `heardAt` stays, or every reconnection would cost the hot entries. It cannot move on until the replay has ended. */
function rewound(
  current: Progress,
  earlier: readonly Progress[],
  { link, keys, replicaLag }: Context,
): Progress {
  const now = Math.floor(link.store.now())
  const [first = current] = earlier
  // A sweep may have been undone too. Going by age, it spares what was loaded since.
  const swept = earlier.flatMap(({ floors }) => floors.map((floor): Floor => ({ ...floor, isClear: false })))
  const floors = [...swept, ...current.floors].reduce<Floor[]>(withFloor, [])
  const pairs = first.cursors?.map((then, lane) => [then, current.cursors?.[lane] ?? then] as const)
  // Places in two epochs of a lane have no order.
  if (pairs?.some(([then, since]) => then.epoch !== since.epoch))
    floors.push({ start: keys.allItems, before: now + replicaLag, from: 0, isClear: true })
  return {
    heardAt: current.heardAt,
    readAt: 0,
    rewoundAt: now,
    cursors: current.cursors && pairs?.map(([then, since]) => (since.count < then.count ? since : then)),
    isAdded: current.cursors ? first.isAdded : current.isAdded,
    ...withFloors(current, floors, now),
  }
}
