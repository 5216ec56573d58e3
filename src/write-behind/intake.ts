import { type Cancel, type Clock, nextTurn } from '../base/clock.js'
import { type Deferred, deferred } from '../base/deferred.js'
import { ClosedError, ContentionError, LimitError } from '../base/errors.js'
import { isSameWrite } from '../entry/format.js'
import type { Audit } from './audit.js'
import { HEADS } from './format.js'
import { addKeys, dropFromAside, hurry, nextId, noteSaver, noteWait, numberAfter, roomFor } from './ledger.js'
import type { Queue } from './queue.js'
import { isVacant, type QueueRecord, recordIn } from './record.js'
import type { Settings } from './settings.js'

/** A write on its way into the queue. Later writes of its key replace `entry`, and share `outcome`. */
interface Incoming {
  readonly text: string
  entry: Buffer
  /** For an update: what the record's key must still hold. */
  readonly over: Buffer | undefined
  /** When it arrived, on the queue's clock, which the fleet shares. */
  readonly since: number
  readonly deadline: number
  /** How often another write of its key has come between its look and its put. */
  losses: number
  /** False if `over` no longer held. */
  readonly outcome: Deferred<boolean>
}

/** A write, and what its key was found to hold. */
interface Looked {
  readonly write: Incoming
  readonly seen: Buffer
  readonly record: QueueRecord | undefined
}

export interface IntakeParts {
  readonly settings: Settings
  readonly queue: Queue
  readonly audit: Audit
  readonly clock: Clock
  readonly version: string
  /** Must have resolved before anything is queued. */
  prepare(): Promise<unknown>
  /** Sends a put that must apply at most once, and says whether it did. */
  putOnce(text: string, seen: Buffer, record: QueueRecord): Promise<boolean>
  /** There may be new work for the saver in so many milliseconds. */
  onQueued(dueIn: number): void
}

const KEYS_PER_ROUND = 1000
const SHORTEST_PAUSE_MS = 5
const LONGEST_PAUSE_MS = 100
/** Shorter waits are not worth a change of the ledger. */
const FAIR_AFTER_MS = 250

/** Puts writes in the queue, in rounds: look at their keys, list them in the ledger, then store their records. */
export class Intake {
  /** For the next round, by their keys. */
  readonly #next = new Map<string, Incoming>()
  /** Those that found the queue full. */
  readonly #waiting = new Map<string, Incoming>()
  #round = new Map<string, Incoming>()
  #isRunning = false
  /** Whether this round has seen a page that is ready to be saved. */
  #isDue = false
  #isClosed = false
  #cancelPause: Cancel | undefined

  constructor(private readonly parts: IntakeParts) {}

  /** Resolves once the write is in the queue. With `over`, no other write of the key may be under way here. */
  add(text: string, entry: Buffer, over?: Buffer): Promise<boolean> {
    const earlier = this.#next.get(text) ?? this.#waiting.get(text)
    if (earlier) {
      earlier.entry = entry
      return earlier.outcome.promise
    }
    const deadline = this.parts.clock.now() + this.parts.settings.timeout
    const since = this.parts.queue.now()
    const write = { text, entry, over, since, deadline, losses: 0, outcome: deferred<boolean>() }
    this.#next.set(text, write)
    this.#run()
    return write.outcome.promise
  }

  /** Resolves once the writes of a key that were added so far have ended, in any way. */
  settled(text: string): Promise<unknown> {
    const writes = [this.#round, this.#next, this.#waiting].map((it) => it.get(text)?.outcome.promise)
    return Promise.allSettled(writes)
  }

  /** What the key holds, which is a new placeholder if it held nothing. */
  async look(text: string): Promise<Buffer> {
    const { queue, settings } = this.parts
    const pin = { when: 'always', action: 'pin', bytes: HEADS.placeholder, ttl: settings.timeout } as const
    return (await queue.link.write({ key: queue.keys.record(text), ...pin })).current as Buffer
  }

  /** This instance has saved a batch, so there may be room. */
  nudge(): void {
    if (this.#cancelPause) this.#admitWaiting()
  }

  close(): void {
    this.#isClosed = true
    this.#cancelPause?.()
    for (const write of this.#waiting.values()) this.#turnAway(write)
    this.#waiting.clear()
  }

  async #run(): Promise<void> {
    if (this.#isRunning) return
    this.#isRunning = true
    await nextTurn(this.parts.clock)
    while (this.#next.size > 0) {
      for (const write of this.#next.values()) {
        this.#next.delete(write.text)
        if (this.#round.set(write.text, write).size === KEYS_PER_ROUND) break
      }
      const round = oldestFirst(this.#round)
      await this.#store(round).catch((error) => {
        for (const { outcome } of round) outcome.reject(error)
      })
      this.#round = new Map()
      this.parts.onQueued(this.#isDue ? 0 : this.parts.settings.delay)
      this.#isDue = false
      this.#pause()
    }
    this.#isRunning = false
    this.#pause()
  }

  async #store(round: readonly Incoming[]): Promise<void> {
    const { queue, audit, version, prepare } = this.parts
    const { failovers } = queue
    await prepare()
    const looked = await Promise.all(
      round.map(async (write) => {
        const seen = write.over ?? (await this.look(write.text))
        return { write, seen, record: recordIn(seen) }
      }),
    )
    const canJoin = ({ record }: Looked): boolean => record?.state === 'waiting' && record.version === version
    const unlisted = looked.filter((it) => !canJoin(it))
    const { count, sequence } = unlisted.length > 0 ? await this.#list(unlisted) : { count: 0, sequence: 0 }
    const [joining, listed] = [looked.filter(canJoin), unlisted.slice(0, count)]
    const admitted = [...joining, ...listed]
    const results = await Promise.allSettled(admitted.map((it) => this.#put(it, sequence)))
    await Promise.all([
      audit.checkWritten(textsOf(joining)),
      audit.checkWritten(textsOf(listed), queue.failovers === failovers ? sequence : undefined),
    ])

    for (const [at, result] of results.entries()) {
      const { write } = admitted[at] as Looked
      if (result.status === 'rejected') write.outcome.reject(result.reason)
      else if (result.value || write.over) write.outcome.resolve(result.value)
      else this.#again(write, false)
    }
    for (const { write, seen } of unlisted.slice(count)) {
      // Or else a flood of writes that are turned away would fill the store with placeholders.
      if (isVacant(seen) && !write.over) queue.swap(write.text, seen, null).catch(() => {})
      this.#again(write, true)
    }
  }

  /** Lists as many of the keys as there is room for. */
  #list(writes: readonly Looked[]): Promise<{ count: number; sequence: number }> {
    const { maxPending, delay } = this.parts.settings
    return this.parts.queue.change((ledger, turn) => {
      const since = writes[0]?.write.since as number
      const room = roomFor(ledger, maxPending, since, turn.now)
      const texts = writes.slice(0, room).map(({ write }) => write.text)
      addKeys(ledger, turn, texts, { lane: 'queued', version: turn.version, due: turn.now + delay })
      if (writes.some(({ record }) => record?.reason)) dropFromAside(ledger, texts)
      if (texts.length === room) hurry(ledger, turn.now)
      this.#isDue = ledger.pages.some(({ due, claim }) => due <= turn.now && !claim)
      if (texts.length === 0) return { count: 0, sequence: 0 }
      if (ledger.longestWait && since <= ledger.longestWait.since) ledger.longestWait = undefined
      noteSaver(ledger, turn)
      return { count: texts.length, sequence: nextId(ledger, turn.now) }
    })
  }

  /** Gives false if the key has changed since it was looked at, and the write must be made again. */
  async #put({ write, seen, record }: Looked, listedAs: number): Promise<boolean> {
    const { queue, version, putOnce } = this.parts
    const { text, entry, over } = write
    const sequence = record ? Math.max(listedAs, numberAfter(record.sequence, queue.now())) : listedAs
    const next = { sequence, version, state: 'waiting', calls: record?.calls ?? [], entry } as const
    if (over) return putOnce(text, seen, { ...next, isEdit: true })
    const { applied, current } = await queue.swap(text, seen, next)
    const winner = applied ? undefined : recordIn(current)
    if (!winner || isSameWrite(record?.entry ?? null, winner.entry)) return applied
    // Another write has come between, so this one may count as made just before it, and replaced. That does not hold
    // for an update, which would have had to see it. Nor for the first, which may be a late copy of an earlier call.
    return write.losses++ > 0 && !winner.isEdit
  }

  /** Sends a write round again, now or once there is room, as part of any later write of its key. */
  #again(write: Incoming, isFull: boolean): void {
    const { settings, clock } = this.parts
    const later = this.#next.get(write.text)
    const isLate = clock.now() >= write.deadline
    if (isFull && (isLate || this.#isClosed || settings.whenFull === 'reject')) this.#turnAway(write)
    else if (isLate) {
      const message = `${settings.contract}: other writers kept changing a key until timeout.`
      write.outcome.reject(new ContentionError(message))
    } else if (later) later.outcome.promise.then(write.outcome.resolve, write.outcome.reject)
    else (isFull ? this.#waiting : this.#next).set(write.text, write)
  }

  #turnAway({ outcome }: Incoming): void {
    const { contract, maxPending, whenFull, timeout } = this.parts.settings
    const waited = whenFull === 'wait' ? `, and stayed so for timeout (${timeout} ms)` : ''
    outcome.reject(
      this.#isClosed
        ? new ClosedError(`${contract}: the client was closed while a write waited for room in the queue.`)
        : new LimitError(`${contract}: the queue is full at maxPending (${maxPending})${waited}.`),
    )
  }

  /** However many writes wait, one look at the ledger serves them all, and less often the longer it has been. */
  #pause(): void {
    const { clock, settings } = this.parts
    if (this.#waiting.size === 0 || this.#cancelPause) return
    const left = (oldestFirst(this.#waiting)[0] as Incoming).deadline - clock.now()
    const pause = Math.min(LONGEST_PAUSE_MS, Math.max(SHORTEST_PAUSE_MS, (settings.timeout - left) / 4))
    this.#cancelPause = clock.after(Math.max(0, Math.min(pause, left)), () => this.#admitWaiting())
  }

  async #admitWaiting(): Promise<void> {
    const { queue, settings, clock } = this.parts
    this.#cancelPause?.()
    this.#cancelPause = undefined
    const since = oldestFirst(this.#waiting)[0]?.since
    if (since === undefined) return
    const looking = queue.change((ledger, { now }) => {
      const room = roomFor(ledger, settings.maxPending, since, now)
      if (room === 0 && now - since > FAIR_AFTER_MS) noteWait(ledger, since, this.#waiting.size, now)
      return room
    })
    // If the store has failed, a round reports that to the writers.
    let room = await looking.catch(() => Number.POSITIVE_INFINITY)
    const now = clock.now()
    for (const write of oldestFirst(this.#waiting)) {
      if (room <= 0 && now < write.deadline) break
      this.#waiting.delete(write.text)
      if (room-- > 0) this.#next.set(write.text, write)
      else this.#turnAway(write)
    }
    this.#run()
  }
}

function textsOf(writes: readonly Looked[]): string[] {
  return writes.map(({ write }) => write.text)
}

function oldestFirst(writes: ReadonlyMap<string, Incoming>): Incoming[] {
  return [...writes.values()].sort((a, b) => a.since - b.since)
}
