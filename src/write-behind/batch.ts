import { type Clock, runIn } from '../base/clock.js'
import { because, CallbackError, type StillwarmError, StoreError, TimeoutError } from '../base/errors.js'
import { type Key, tryKeyFrom } from '../entry/keys.js'
import type { Slot } from '../origin/slots.js'
import { isClaimLive, isSaving, type Ledger, listAtOnce, nextId, type Page } from './ledger.js'
import type { Queue } from './queue.js'
import { entryOf, isVacant, type QueueRecord, recordIn, type SetAsideReason } from './record.js'
import type { Settings } from './settings.js'
import type { Values } from './values.js'

/** What is to become of a key of the page. */
export type Verdict =
  | { readonly kind: 'done' | 'later' | 'failed' }
  | { readonly kind: 'kept'; readonly until: number }
  | { readonly kind: 'aside'; readonly version: string; readonly reason: SetAsideReason }

export interface BatchParts {
  readonly settings: Settings
  readonly queue: Queue
  readonly values: Values
  readonly clock: Clock
  /** Removes these items' entries from the cache. */
  invalidate(keys: readonly Key[]): Promise<void>
  onError(error: StillwarmError): void
  onQueued(): void
}

/** A write that the call carries. */
interface Carried {
  readonly text: string
  readonly key: Key
  readonly value: unknown
  readonly sequence: number
  /** What its record key was last known to hold. */
  seen: Buffer | null
}

/** A call that ignores its signal counts as open, and keeps its slot, for this many timeouts. */
const OPEN_TIMEOUTS = 10
/** How long a writer has, after it has listed a key, to store the record. */
const WRITER_GRACE_MS = 2000
const MAX_ATTEMPTS = 8
/** A key that is written faster than this instance can change its record must not hold up the rest of its page. */
const MAX_RACES = 8
const DONE: Verdict = { kind: 'done' }
const LATER: Verdict = { kind: 'later' }

/** Saves the writes of one claimed page, with one call at most. */
export class Batch {
  /** A key with no verdict is tried again later. */
  readonly verdicts: Map<string, Verdict> = new Map()
  /** Set once the call has answered, or timed out. */
  hasSucceeded: boolean | undefined
  readonly #claim: number
  readonly #until: number
  /** The keys whose writes were met, saved or not. */
  readonly #met: Key[] = []

  constructor(
    private readonly parts: BatchParts,
    private readonly page: Page,
    /** The ledger as it was when the page was claimed. */
    private readonly ledger: Ledger,
    private readonly slot: Slot,
  ) {
    this.#claim = page.claim?.id as number
    this.#until = parts.queue.now() + OPEN_TIMEOUTS * parts.settings.timeout
  }

  async run(texts: readonly string[]): Promise<void> {
    const { queue, invalidate, clock, settings } = this.parts
    const beganAt = clock.now()
    const held = await queue.records(texts)
    const begun = await Promise.allSettled(texts.map((text, at) => this.#begin(text, held[at] ?? null)))
    const carried = begun.flatMap((it) => (it.status === 'fulfilled' && it.value) || [])
    // A writer may have died after it stored its record, and left an older entry in the cache.
    const isFresh = await invalidate(this.#met).then(
      () => true,
      () => false,
    )
    if (!isFresh) this.verdicts.clear()
    if (carried.length === 0) return
    // A process that was frozen until now must not start a call that the others will soon take to have ended.
    if (isFresh && clock.now() - beganAt < settings.timeout) await this.#call(carried)
    else await Promise.all(carried.map((write) => this.#end(write, 'over')))
  }

  /** Notes the call in the key's record, and gives the write for it to carry. Otherwise gives the key its verdict. */
  async #begin(text: string, seen: Buffer | null, races = 0): Promise<Carried | undefined> {
    const { queue } = this.parts
    const now = queue.now()
    const decide = (verdict: Verdict): undefined => void this.verdicts.set(text, verdict)
    if (!seen) return decide(DONE)
    if (isVacant(seen)) {
      const isAbandoned = now - this.page.since > WRITER_GRACE_MS
      return decide(isAbandoned && (await queue.swap(text, seen, null)).applied ? DONE : LATER)
    }

    const record = recordIn(seen)
    if (!record) return decide({ kind: 'aside', version: this.page.version, reason: 'version' })
    const calls = record.calls.filter(({ until }) => until > now)
    if (calls.some(({ id }) => this.#isUnderWay(id, now))) return decide(LATER)
    // Whatever else goes wrong with a write would go wrong again, and must not hold up its page.
    const whole = await this.#open(text, record).catch((error) =>
      error instanceof StoreError ? Promise.reject(error) : undefined,
    )
    if (!whole) return decide(await this.#leave(text, seen, record))

    // Once the record is gone, only the ledger can give the key's next write a higher number.
    if (record.sequence > this.ledger.counter)
      await queue.change((ledger) => (ledger.counter = Math.max(ledger.counter, record.sequence)))
    const state = record.state === 'saved' ? 'saved' : 'taken'
    calls.push({ id: this.#claim, until: this.#until })
    const { applied, current } = await queue.swap(text, seen, { ...record, state, calls })
    if (!applied) return races < MAX_RACES ? this.#begin(text, current, races + 1) : decide(LATER)
    return { text, ...whole, sequence: record.sequence, seen: current }
  }

  /** Gives `undefined` if this code cannot rebuild the write's key, or make its value whole. */
  async #open(text: string, record: QueueRecord): Promise<Pick<Carried, 'key' | 'value'> | undefined> {
    const entry = entryOf(record)
    const named = entry && tryKeyFrom(text, entry.keyTypes)
    if (!entry || !named) return undefined
    this.#met.push(named.key)
    const whole = await this.parts.values.whole(entry)
    return whole && { key: named.key, value: whole.value }
  }

  /** A claim that is newer than this one is not in its copy of the ledger. */
  #isUnderWay(id: number, now: number): boolean {
    return id > this.#claim || (id < this.#claim && isClaimLive(this.ledger, id, now))
  }

  /** For a write that this code cannot save. */
  async #leave(text: string, seen: Buffer, record: QueueRecord): Promise<Verdict> {
    const { queue } = this.parts
    const { version } = record
    if (this.page.version !== version && isSaving(this.ledger, version, queue.now())) return LATER
    const isSaved = record.state === 'saved'
    const isKept = isSaved && record.calls.some(({ until }) => until > queue.now())
    const next = isKept
      ? record
      : ({ ...record, state: isSaved ? 'saved' : 'taken', reason: 'version' } as const)
    if (!(await queue.swap(text, seen, next)).applied) return LATER
    return isKept ? keptFor(record) : { kind: 'aside', version, reason: 'version' }
  }

  async #call(carried: readonly Carried[]): Promise<void> {
    const { settings, clock, onError } = this.parts
    const { contract, timeout, saveMany } = settings
    const controller = new AbortController()
    const writes = new Map(carried.map(({ key, value }) => [key, value]))
    const sequences = new Map(carried.map(({ key, sequence }) => [key, sequence]))
    const calledAt = clock.now()
    const settled = runIn(undefined, async () => {
      try {
        await saveMany(writes, { signal: controller.signal, sequences })
        return 'saved'
      } catch (cause) {
        if (!controller.signal.aborted)
          onError(new CallbackError(...because(`${contract}: \`saveMany\` threw.`, cause)))
        return 'failed'
      } finally {
        this.#warnIfOverdue()
      }
    })
    const outcome = await new Promise<Awaited<typeof settled> | 'open'>((resolve) => {
      const cancel = clock.after(timeout, () => resolve('open'))
      settled.then(resolve).then(cancel)
    })

    this.hasSucceeded = outcome === 'saved'
    // A write that is known to be refused says nothing about the origin's health.
    const isKnownBad = this.page.lane === 'aside' || Boolean(this.page.failures)
    if (this.hasSucceeded || !isKnownBad) this.slot.report?.(this.hasSucceeded, clock.now() - calledAt)
    const release = (): void => this.slot.release(true)
    if (outcome === 'open') {
      const error = new TimeoutError(`${contract}: \`saveMany\` ran past timeout (${timeout} ms).`)
      controller.abort(error)
      onError(error)
      const cancel = clock.after(timeout * (OPEN_TIMEOUTS - 1), release, true)
      settled.then(() => {
        cancel()
        release()
        return Promise.allSettled(carried.map((write) => this.#end(write, 'over')))
      })
    } else release()
    await Promise.allSettled(carried.map((write) => this.#end(write, outcome)))
  }

  /**
   * Notes in a key's record how the call has ended, or that it has timed out and is still `'open'`. One that is `'over'`
   * has ended after that, or was never made, and counts as neither a success nor a failure.
   */
  async #end(write: Carried, outcome: 'saved' | 'failed' | 'open' | 'over', races = 0): Promise<void> {
    const { queue } = this.parts
    const { text, seen } = write
    const record = recordIn(seen)
    if (!seen || !record) return void this.verdicts.set(text, DONE)
    const calls = outcome === 'open' ? record.calls : record.calls.filter(({ id }) => id !== this.#claim)
    const hasFailed = outcome === 'failed' || outcome === 'open'
    let next: QueueRecord | null = { ...record, calls }
    let verdict: Verdict = hasFailed ? { kind: 'failed' } : LATER

    if (record.sequence !== write.sequence) {
      // The newer write is listed by itself. If it has been taken up, this call may have landed after it.
      if (record.state !== 'waiting' && outcome !== 'open') next = await this.#queuedAgain(text, next)
      if (outcome === 'saved') verdict = DONE
    } else if (outcome === 'saved') {
      next = calls.length > 0 ? { ...next, state: 'saved', reason: undefined } : null
      verdict = next ? keptFor(next) : DONE
    } else if (hasFailed && this.#isLastAttempt()) {
      next = { ...next, reason: 'refused' }
      verdict = { kind: 'aside', version: record.version, reason: 'refused' }
    }

    const { applied, current } = await queue.swap(text, seen, next)
    write.seen = current
    // A call that stays noted is safe: its record is kept, and saved once more.
    if (!applied) return races < MAX_RACES ? this.#end(write, outcome, races + 1) : undefined
    if (outcome === 'saved' || hasFailed) this.verdicts.set(text, verdict)
  }

  #isLastAttempt(): boolean {
    const { count, lane, failures = 0 } = this.page
    return count === 1 && (lane === 'aside' || failures + 1 >= MAX_ATTEMPTS)
  }

  /** Lists the key as a writer would, full queue or not, and gives the record to store after that. */
  async #queuedAgain(text: string, record: QueueRecord): Promise<QueueRecord> {
    const sequence = await this.parts.queue.change((ledger, turn) => {
      listAtOnce(ledger, turn, [text], record.version)
      return nextId(ledger, turn.now)
    })
    this.parts.onQueued()
    return { ...record, sequence, state: 'waiting', reason: undefined }
  }

  #warnIfOverdue(): void {
    const { queue, settings, onError } = this.parts
    if (queue.now() < this.#until) return
    onError(
      new TimeoutError(
        `${settings.contract}: a call of \`saveMany\` ended over ${OPEN_TIMEOUTS} timeouts after it began, and may have overwritten later writes. Have the origin compare \`sequences\`.`,
      ),
    )
  }
}

function keptFor({ calls }: QueueRecord): Verdict {
  return { kind: 'kept', until: Math.max(...calls.map(({ until }) => until)) }
}
