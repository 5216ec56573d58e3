import { type Clock, nextTurn, type Random, sleep } from '../base/clock.js'
import { type Deferred, deferred } from '../base/deferred.js'
import { StoreError } from '../base/errors.js'
import { isSameWrite, STAMP_BYTES } from '../entry/format.js'
import type { StoreLink } from '../store/link.js'
import type { Write, WriteResult } from '../store/store.js'
import { HEADS, hasHead, newStamp, type QueueKeys, stillHolds } from './format.js'
import { emptyLedger, type Ledger, type Page, type Turn } from './ledger.js'
import { Priority } from './priority.js'
import { encodeRecord, type QueueRecord } from './record.js'

/** Changes a copy of the ledger. It may run several times, and must do no harm if two of those runs are stored. */
type Change<T> = (ledger: Ledger, turn: Turn) => T

export interface QueueParts {
  readonly link: StoreLink
  readonly keys: QueueKeys
  readonly clock: Clock
  readonly random: Random
  /** The tag of this instance's version. */
  readonly version: string
  readonly batchSize: number
  readonly timeout: number
}

const LONGEST_PAUSE_MS = 20
/** For this long after a read, an instance takes it that no other has the priority. */
const RECENT_MS = 25

/** One contract's queue in its store. Every method rejects with a `StoreError` if the store fails. */
export class Queue {
  readonly link: StoreLink
  readonly keys: QueueKeys
  /** How often the store has said that it may have lost its latest writes. */
  failovers = 0
  /** The ledger's bytes as they were last seen, which usually spares a change its read. */
  #seen: Buffer | null | undefined
  #readAt = Number.NEGATIVE_INFINITY
  #changes: { readonly change: Change<unknown>; readonly outcome: Deferred<unknown> }[] = []
  #isCommitting = false

  constructor(private readonly parts: QueueParts) {
    this.link = parts.link
    this.keys = parts.keys
  }

  now(): number {
    return Math.floor(this.link.store.now())
  }

  async ledger(): Promise<Ledger> {
    return ledgerIn(await this.read(this.keys.ledger))
  }

  /** Changes that wait together share one compare-and-set, so an instance never competes with itself. */
  change<T>(change: Change<T>): Promise<T> {
    const outcome = deferred<unknown>()
    this.#changes.push({ change, outcome })
    if (!this.#isCommitting) this.#commitAll()
    return outcome.promise as Promise<T>
  }

  async read(key: string): Promise<Buffer | null> {
    const seen = await this.link.read(key)
    if (seen === undefined) throw unanswered()
    return seen
  }

  /** What the record keys of these items hold. */
  async records(texts: readonly string[]): Promise<(Buffer | null)[]> {
    const seen = await this.link.readAll(texts.map((text) => this.keys.record(text)))
    if (seen.includes(undefined)) throw unanswered()
    return seen as (Buffer | null)[]
  }

  /** Gives `undefined` if they were spilled, and are gone. */
  async keysOf({ id, keys }: Page): Promise<string[] | undefined> {
    if (keys) return keys
    const bytes = await this.read(this.keys.page(id))
    return bytes ? JSON.parse(bytes.toString()) : undefined
  }

  /** The write that replaces, or with `null` removes, what an item's record key was seen to hold. */
  swapOf(text: string, seen: Buffer, next: QueueRecord | null): Write {
    const [key, when] = [this.keys.record(text), stillHolds(seen)]
    if (!next) return { key, when, action: 'remove' }
    return { key, when, action: 'put', bytes: encodeRecord(next, this.parts.random), ttl: 'forever' }
  }

  /** If it applies, `current` is what it left in the key. */
  async swap(text: string, seen: Buffer, next: QueueRecord | null): Promise<WriteResult> {
    const write = this.swapOf(text, seen, next)
    const { applied, current } = await this.link.write(write)
    if (write.action !== 'put') return { applied: applied || current === null, current }
    // A command that was sent twice is refused the second time, by its own bytes.
    const isStored = applied || isSameWrite(current, write.bytes)
    return { applied: isStored, current: isStored ? write.bytes : current }
  }

  async #commitAll(): Promise<void> {
    this.#isCommitting = true
    await nextTurn(this.parts.clock)
    while (this.#changes.length > 0) {
      const group = this.#changes.splice(0)
      const priority = new Priority(this.parts)
      try {
        const changes = group.map(({ change }) => change)
        const results = await this.#commit(changes, priority)
        for (const [at, { outcome }] of group.entries()) outcome.resolve(results[at])
      } catch (error) {
        this.#seen = undefined
        for (const { outcome } of group) outcome.reject(error)
      }
      priority.release()
    }
    this.#isCommitting = false
  }

  async #commit(changes: readonly Change<unknown>[], priority: Priority): Promise<unknown[]> {
    const { clock, random, version, batchSize, timeout } = this.parts
    const key = this.keys.ledger
    let isFresh = false
    for (let races = 0, deadline = clock.now() + timeout; races < 2 || clock.now() < deadline; races++) {
      let mayTry = true
      if (this.#seen === undefined || Math.abs(clock.now() - this.#readAt) > RECENT_MS) {
        ;[this.#seen, mayTry] = await Promise.all([this.read(key), priority.mayTry()])
        this.#readAt = mayTry ? clock.now() : Number.NEGATIVE_INFINITY
        isFresh = true
      }
      const seen: Buffer | null = this.#seen
      const ledger = ledgerIn(seen)
      const turn = { now: this.now(), version, batchSize }
      const results = changes.map((change) => change(ledger, turn))
      const json = JSON.stringify(ledger)
      if (json === (seen?.toString('utf8', STAMP_BYTES) ?? JSON.stringify(emptyLedger()))) {
        if (isFresh) return results
        this.#seen = undefined
        continue
      }

      if (mayTry) {
        // The ledger is never removed, so even `'absent'` holds only once.
        const bytes = Buffer.concat([newStamp(HEADS.ledger, random), Buffer.from(json)])
        const when = seen ? stillHolds(seen) : 'absent'
        const { applied, current } = await this.link.write({
          key,
          when,
          action: 'put',
          bytes,
          ttl: 'forever',
        })
        this.#seen = applied ? bytes : current
        if (applied || isSameWrite(current, bytes)) return results
        isFresh = true
        if (races < 2 || priority.isFirst) continue
      }
      await sleep(clock, random() * Math.min(LONGEST_PAUSE_MS, races + 1))
      this.#seen = undefined
    }
    throw new StoreError(`Other instances kept changing the write-behind queue for timeout (${timeout} ms).`)
  }
}

export function ledgerIn(bytes: Buffer | null): Ledger {
  if (!bytes) return emptyLedger()
  try {
    if (hasHead(bytes, HEADS.ledger)) return JSON.parse(bytes.toString('utf8', STAMP_BYTES))
  } catch {
    // The parser's message would quote keys.
  }
  throw new StoreError('The ledger of a write-behind queue is damaged, or from a newer stillwarm.')
}

function unanswered(): StoreError {
  return new StoreError('The write-behind queue did not answer a read.')
}
