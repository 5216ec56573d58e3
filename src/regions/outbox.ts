import type { Clock, Random } from '../base/clock.js'
import { type Deferred, deferred } from '../base/deferred.js'
import { StoreError } from '../base/errors.js'
import type { StoreLink } from '../store/link.js'
import { FAILOVER_MEMORY_MS, TOKEN_BYTES, type Write, type WriteResult } from '../store/store.js'
import { type Change, EVERYTHING } from './changes.js'
import { LANES, type RegionKeys } from './keys.js'
import {
  changesAfter,
  decodePage,
  isFull,
  newLane,
  PAGE_BYTES,
  type Page,
  readLane,
  stillAt,
  withBatch,
} from './log.js'

export interface OutboxParts {
  /** To this region's store. */
  readonly link: StoreLink
  readonly keys: RegionKeys
  readonly maxBacklog: number
  readonly clock: Clock
  readonly random: Random
}

interface Batch {
  readonly changes: Change[]
  readonly recorded: Deferred<void>
  characters: number
}

const BATCH_CHARACTERS = 32_000
/** A region that is cut off for longer than this drops its entries, however little it is owed. */
const PAGE_TTL_MS = 86_400_000
/** Each refusal follows another writer's success. */
const MAX_RACES = 100
const RETRY_MS = 1000

/** Appends one process's changes to its region's log. Those that come while a batch is on its way share the next. */
export class Outbox {
  readonly #batches: Batch[] = []
  #isAppending = false
  #lane: number
  /** The head that this process last wrote in each lane, and when. */
  readonly #written = new Map<number, { readonly head: Page; readonly at: number }>()
  /** The heads whose check has failed, and is to be made again. */
  readonly #unverified = new Set<Page>()
  #failovers = 0
  #isClosed = false

  constructor(private readonly parts: OutboxParts) {
    this.#lane = this.#anyLane()
  }

  /** Resolves once every other region is bound to learn of these changes. Rejects if the store fails. */
  async record(changes: readonly Change[]): Promise<void> {
    const joined = new Set<Promise<void>>()
    for (const change of changes) {
      let batch = this.#batches.at(-1)
      if (!batch || batch.characters >= BATCH_CHARACTERS) {
        batch = { changes: [], recorded: deferred(), characters: 0 }
        this.#batches.push(batch)
      }
      batch.changes.push(change)
      batch.characters += JSON.stringify(change).length
      joined.add(batch.recorded.promise)
    }
    if (!this.#isAppending) this.#appendAll()
    await Promise.all(joined)
  }

  /**
   * The store may have lost what it acknowledged. If another region had not read that yet, only this process knows.
   * `answeredAt` is when the store was last known to answer, since an outage must not make a write forgotten.
   */
  onFailover(answeredAt: number): void {
    this.#failovers++
    const since = answeredAt - FAILOVER_MEMORY_MS
    for (const [lane, { head, at }] of this.#written) if (at > since) this.#verify(lane, head)
  }

  close(): void {
    this.#isClosed = true
  }

  async #appendAll(): Promise<void> {
    this.#isAppending = true
    // The link sends a turn's commands one after another, and their changes all join the first batch.
    await undefined
    for (let batch = this.#batches.shift(); batch; batch = this.#batches.shift()) {
      try {
        await this.#append(batch.changes)
        batch.recorded.resolve()
      } catch (error) {
        // Those behind it would each wait out a timeout, long after their callers have given up.
        for (const { recorded } of [batch, ...this.#batches.splice(0)]) recorded.reject(error)
      }
    }
    this.#isAppending = false
  }

  async #append(changes: readonly Change[]): Promise<void> {
    const { keys, link, random } = this.parts
    const failovers = this.#failovers
    let seen = this.#recalled()
    for (let races = 1; races <= MAX_RACES; races++) {
      const [lane, head] = [this.#lane, decodePage(seen)]
      const key = keys.head(lane)
      const stamp = Buffer.from(Array.from({ length: TOKEN_BYTES }, () => random() * 256)).toString('hex')
      const next = head && withBatch(head, stamp, changes)
      const result = next ? await this.#swap(lane, head, next) : await this.#write(newLane(key, seen))
      if (result.full) {
        // A full store still removes. With no head to read, the others serve nothing old, and later drop the rest.
        await link.write({ key, when: 'always', action: 'remove' })
        return
      }
      // A command that was resent is refused by its own first run.
      const isIn = result.applied || decodePage(result.current)?.batches.some(([own]) => own === stamp)
      if (next && isIn) return this.#noteWritten(lane, next, failovers)
      seen = result.current
      if (races % 4 > 0) continue
      this.#lane = this.#anyLane()
      seen = this.#recalled()
    }
    throw new StoreError("This region's log kept changing under a write.")
  }

  /** A guess at the lane's head. A full one is not guessed, since it may have been filed and trimmed long ago. */
  #recalled(): Buffer | null {
    const head = this.#written.get(this.#lane)?.head
    return head && !isFull(head) ? head.bytes : null
  }

  async #swap(lane: number, head: Page, next: Page): Promise<WriteResult> {
    const { keys, link, maxBacklog } = this.parts
    if (isFull(head)) {
      const key = keys.page(lane, head.epoch, head.number)
      // Every writer files the same bytes, and does so before the head moves on.
      const filed = await this.#write({
        key,
        when: 'always',
        action: 'put',
        bytes: head.bytes,
        ttl: PAGE_TTL_MS,
      })
      if (filed.full) return filed
      const kept = Math.floor(maxBacklog / LANES.length / PAGE_BYTES) - 1
      for (let old = Math.max(0, head.number - kept); old < next.number - kept; old++)
        link.tryWrite({ key: keys.page(lane, head.epoch, old), when: 'always', action: 'remove' })
    }
    const when = stillAt(head)
    return this.#write({ key: keys.head(lane), when, action: 'put', bytes: next.bytes, ttl: 'forever' })
  }

  /** Unlike the link's `write`, it tells a store that is full from one that failed. */
  async #write(write: Write): Promise<WriteResult> {
    const [result] = await this.parts.link.call((store) => store.write([write]), write.key)
    return result as WriteResult
  }

  #noteWritten(lane: number, head: Page, failovers: number): void {
    const last = this.#written.get(lane)?.head
    this.#written.set(lane, { head, at: this.parts.clock.now() })
    // One busy writer spreads over all the lanes, and so has the whole of `maxBacklog`.
    if (isFull(head)) this.#lane = (lane + 1) % LANES.length
    // The answer may be a deposed primary's.
    if (failovers < this.#failovers) this.#verify(lane, head)
    // A write can reach a new primary before the store says that there is one.
    if (last?.epoch === head.epoch && head.number <= last.number && !changesAfter(head, last.stamp))
      this.#verify(lane, last)
  }

  async #verify(lane: number, written: Page): Promise<void> {
    const { link, keys, clock } = this.parts
    try {
      const { changes, cursor } = await readLane(link, keys, lane, written)
      // Readers notice a new epoch by themselves.
      if (!changes && cursor.epoch === written.epoch) await this.record([EVERYTHING])
    } catch {
      if (this.#isClosed || this.#unverified.has(written)) return
      this.#unverified.add(written)
      clock.after(RETRY_MS, () => this.#unverified.delete(written) && this.#verify(lane, written), true)
    }
  }

  #anyLane(): number {
    return Math.floor(this.parts.random() * LANES.length)
  }
}
