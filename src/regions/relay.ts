import { because, StoreError } from '../base/errors.js'
import type { Write } from '../store/store.js'
import { applyChanges } from './apply.js'
import { beatOf, type Context } from './context.js'
import { LANES } from './keys.js'
import { type Cursor, readLane } from './log.js'
import { PeerCheck } from './peer-check.js'
import { type Floor, type Progress, progressWrite, withFloor, withFloors } from './progress.js'
import { encodeRecord } from './records.js'
import { Replay } from './replay.js'
import { announceCutOff } from './shares.js'
import { sweep } from './sweep.js'
import type { Known, Trust } from './trust.js'

const POLL_MS = 200
const READ_BY_TTL_MS = 30 * 86_400_000

/**
 * Brings one peer's log into this region. Any instance may do so, and several at once do no harm. The one that
 * saves its progress first goes on, and the others stand by until that progress stops moving.
 */
export class Relay {
  readonly #replay: Replay
  readonly #check: PeerCheck
  #isRunning = false
  #failovers = 0
  #isFailing = false
  #sweeping: Floor | undefined
  #swept: Floor | undefined
  /** What the peer was last told of this region's progress. */
  #reported = ''

  constructor(
    private readonly context: Context,
    private readonly peer: string,
    private readonly trust: Trust,
    /** Whether the instance is in use, and so should go on following. */
    private readonly isActive: () => boolean,
  ) {
    this.#replay = new Replay(context, peer, trust)
    this.#check = new PeerCheck(context, peer)
  }

  /** Recent removals may have been lost, a sweep's among them. */
  onFailover(): void {
    this.#failovers++
    this.#swept = undefined
    this.#replay.onFailover()
  }

  close(): void {
    this.#replay.close()
  }

  /** Follows the peer, unless some instance has read its log in the last `patience` milliseconds. */
  startUnlessFollowed(patience: number): void {
    const known = this.trust.of(this.peer)
    if (this.#isRunning || !known || this.context.link.store.now() - known.progress.readAt < patience) return
    this.#isRunning = true
    this.#run(known)
  }

  async #run(known: Known): Promise<void> {
    const { clock, events, link } = this.context
    try {
      const { saved, isAtHead } = await this.#step(known)
      this.#isFailing = false
      if (saved) this.#sweepNext(saved.progress)
      if (saved && (!isAtHead || this.#sweeping || this.#swept || this.isActive())) {
        const pause = isAtHead ? Math.min(POLL_MS, beatOf(this.context) / 2) : 0
        clock.after(pause, () => this.#run(saved), true)
        return
      }
    } catch (cause) {
      if (!this.#isFailing && link.isAvailable)
        events.error(new StoreError(...because(`The region "${this.peer}" could not be followed.`, cause)))
      this.#isFailing = true
      // A share of a budget can be used only some seconds after the notice goes up, so it goes up before a caller needs one.
      if (this.peer === this.context.home) announceCutOff(this.context)
    }
    this.#isRunning = false
  }

  /** Reads, applies, and only then saves. An instance that dies in between leaves the same changes for the next. */
  async #step({ progress, bytes: seen }: Known): Promise<{ saved: Known | undefined; isAtHead: boolean }> {
    const { context, peer } = this
    const { link, keys, maxLag, replicaLag } = context
    const askedAt = Math.floor(link.store.now())
    const readings = await Promise.all(
      LANES.map((lane) => readLane(context.linkTo(peer), keys, lane, progress.cursors?.[lane])),
    )
    const changes = readings.flatMap((it) => it.changes ?? [])
    const isLost = readings.some((it) => !it.changes)
    const swept = this.#swept
    if (changes.length > 0 || isLost || swept) this.#replay.note(progress)
    const cleared = await applyChanges(context, peer, changes)
    if (isLost) cleared.add(keys.allItems)

    const now = Math.floor(link.store.now())
    const before = now + replicaLag
    let floors = progress.floors.filter((it) => it.start !== swept?.start || it.before !== swept.before)
    if (!progress.cursors && !progress.isAdded) {
      // The log is whole, but may have begun anew since this region did. What it holds is good for one `maxLag`.
      const from = progress.heardAt + maxLag
      // @fence regions-first-contact
      floors = withFloor(floors, { start: keys.allItems, before, from, isClear: false })
    }
    for (const start of cleared) floors = withFloor(floors, { start, before, from: 0, isClear: true })

    const isAtHead = readings.every((it) => it.isAtHead)
    const cursors = readings.map(({ cursor }) => cursor)
    const next: Progress = {
      heardAt: isAtHead ? askedAt : progress.heardAt,
      readAt: now,
      cursors,
      rewoundAt: isAtHead ? undefined : progress.rewoundAt,
      ...withFloors(progress, floors, now),
    }
    const write = progressWrite(keys, peer, next, seen)
    const { bytes } = write
    const { applied, current } = await link.write(write)
    if (!applied && !current?.equals(bytes)) return { saved: undefined, isAtHead }

    if (this.#swept === swept) this.#swept = undefined
    const saved = { progress: next, bytes }
    this.trust.learn(peer, saved)
    const warning = `Invalidations from the region "${peer}" were lost, so this one drops its entries.`
    if (cleared.has(keys.allItems)) context.events.emit('drop', { region: peer }, warning)
    if (isLost || this.#reported === '') this.#check.compareProfiles()
    if (this.isActive()) this.#check.confirmStore()
    this.#report(cursors)
    return { saved, isAtHead }
  }

  /** A sweep runs beside the steps, so that a long one holds up no removal. One that fails is begun again. */
  #sweepNext({ floors }: Progress): void {
    if (this.#sweeping || this.#swept) return
    const now = this.context.link.store.now()
    const floor = floors.find(({ from, before }) => now >= Math.max(from, before))
    if (!floor) return
    this.#sweeping = floor
    const failovers = this.#failovers
    const end = (swept: Floor | undefined): void => {
      this.#sweeping = undefined
      this.#swept = failovers === this.#failovers ? swept : undefined
    }
    const sweeping = /* @fence regions-sweep */ sweep(this.context, floor)
    sweeping.then(
      () => end(floor),
      () => end(undefined),
    )
  }

  /** Tells the peer how much of its log has been applied, for its `status`. */
  async #report(cursors: readonly Cursor[]): Promise<void> {
    const { keys, here } = this.context
    const bytes = encodeRecord(cursors)
    if (this.#reported === `${bytes}`) return
    const write: Write = { key: keys.readBy(here), when: 'always', action: 'put', bytes, ttl: READ_BY_TTL_MS }
    if (await this.context.linkTo(this.peer).tryWrite(write)) this.#reported = `${bytes}`
  }
}
