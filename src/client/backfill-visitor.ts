import { sleep } from '../base/clock.js'
import { StoreError } from '../base/errors.js'
import type { Entry } from '../entry/format.js'
import { keyFrom } from '../entry/keys.js'
import { parseStored } from '../entry/parse.js'
import { resolve } from '../entry/resolve.js'
import type { Origin } from '../origin/origin.js'
import type { Seen } from '../store/link.js'
import type { Adopter } from './adopt/adopter.js'
import { MOST_ENTRIES_IN_HAND } from './batch-limits.js'
import type { Binding, Item } from './binding.js'
import type { Completion } from './completion.js'
import { freshUntil, staleness } from './expiry.js'
import { isFailure, type Outcome } from './job.js'
import type { Tags } from './tags.js'
import type { Watcher } from './watcher.js'

export interface BackfillParts {
  readonly binding: Binding
  readonly completion: Completion
  readonly tags: Tags
  readonly watcher: Watcher
  readonly adopter: Adopter | undefined
}

export type Verdict = 'completed' | 'skipped' | 'failed'

/** What one look at an entry came to. `isLast` says that nothing can be lacking once the errands are done. */
type Look = Verdict | { readonly errands: readonly Promise<Outcome>[]; readonly isLast: boolean }

const RETRY_MS = 250
/** An origin that is backed off is waited for until nothing has been completed for this long. */
const PATIENCE_MS = 5000
/** An entry that keeps being rewritten by older code is given up on. */
const MAX_LOOKS = 16

/** Completes the entries that a backfill comes to, with the same jobs that reads offer. */
export class Visitor {
  readonly prefix: string
  /** Filling a field can reveal another below it. */
  readonly #hasNestedFields: boolean
  readonly #gatheredAtMost: number
  readonly #pauses = new Map<Origin, Promise<void>>()
  /** When work was first turned away by a failing origin or store, if nothing has been stored since. */
  #troubledSince: number | undefined
  #isGathering: boolean
  #isStopped = false

  constructor(private readonly parts: BackfillParts) {
    const { runtime, version } = parts.binding
    this.prefix = runtime.keyspace.items(version.contract)
    this.#hasNestedFields = version.open.some((field) => !field.topLevel)
    this.#gatheredAtMost = parts.completion.workers.reduce((sum, it) => sum + it.entriesPerCall, 0)
    // If every entry in hand could be held for a call that is not full, the walk would never go on.
    this.#isGathering = this.#gatheredAtMost <= MOST_ENTRIES_IN_HAND
  }

  /** How many entries it takes to fill the widest pool, with a call of each kind ready and another being gathered. */
  get appetite(): number {
    const pools = this.parts.completion.workers.map(({ errandsAtOnce }) => errandsAtOnce)
    return Math.min(Math.max(0, ...pools) + 2 * this.#gatheredAtMost, MOST_ENTRIES_IN_HAND)
  }

  /** Looking is apart from waiting, so that neither the entry nor its value is kept alive through a wait. */
  visit(storeKey: string, seen: Seen): Promise<Verdict> {
    return this.#complete(storeKey, this.#look(storeKey, seen))
  }

  /** No more entries are coming, so calls are made however few they serve. */
  stopGathering(): void {
    this.#isGathering = false
    this.#releaseErrands()
  }

  stop(): void {
    this.#isStopped = true
    for (const worker of this.parts.completion.workers) worker.withdrawErrands()
  }

  #releaseErrands(): void {
    for (const worker of this.parts.completion.workers) worker.releaseErrands()
  }

  async #complete(storeKey: string, first: Promise<Look>): Promise<Verdict> {
    let hasFetched = false
    let look = await first
    for (let looks = 1; typeof look !== 'string'; looks++) {
      const { errands, isLast } = look
      if (errands.length === 0) return hasFetched ? 'completed' : 'skipped'

      const outcomes: Outcome[] = []
      for (const errand of errands) outcomes.push(await errand)
      if (outcomes.some(isStored)) {
        this.#troubledSince = undefined
        hasFetched = true
      }
      if (outcomes.some(isFailure)) return 'failed'
      if (isLast && outcomes.every(isStored)) return 'completed'
      if (outcomes.some(isTurnedAway)) looks--
      if (looks === MAX_LOOKS || !(await this.#outwait(outcomes))) return 'failed'
      look = await this.#lookAgain(storeKey)
    }
    return look
  }

  async #lookAgain(storeKey: string): Promise<Look> {
    return this.#look(storeKey, await this.parts.binding.runtime.doubts.read(storeKey))
  }

  async #look(storeKey: string, seen: Seen): Promise<Look> {
    if (seen === undefined) throw new StoreError('The store failed during a backfill. Run it again to go on.')
    const { binding, completion, adopter } = this.parts
    const stored = seen && parseStored(seen)
    // An entry that is stale or invalidated is replaced by its next read, so completing it would be waste.
    if (stored?.type !== 'entry' || staleness(binding, stored, freshUntil(stored)) !== undefined)
      return 'skipped'
    const item: Item = { key: keyFrom(storeKey.slice(this.prefix.length), stored.keyTypes), storeKey }
    if ((stored.tagged || adopter) && (await this.#isInvalidated(stored, item))) return 'skipped'

    let entry = binding.unpacker.open(stored)
    if (entry instanceof Promise) entry = await entry
    const found = resolve(entry, binding.version)
    if (found.kind === 'damaged') return 'skipped'
    const errands = this.#isStopped ? undefined : completion.errandsFor(item, entry, found)
    if (!this.#isGathering) this.#releaseErrands()
    return errands ? { errands, isLast: found.kind === 'value' && !this.#hasNestedFields } : 'failed'
  }

  async #isInvalidated(entry: Entry, item: Item): Promise<boolean> {
    const { tags, adopter } = this.parts
    if (entry.tagged && (await tags.hold(entry)) === false) return true
    return adopter !== undefined && !(await adopter.oldKeys.vouchFor(entry, { item, old: undefined }))
  }

  /** Waits for whatever kept the jobs from running. Gives false if that is not worth waiting for. */
  async #outwait(outcomes: readonly Outcome[]): Promise<boolean> {
    const { runtime, settings } = this.parts.binding
    const { clock } = runtime
    for (const outcome of outcomes) {
      if (this.#isStopped) break
      if (outcome.kind === 'busy') {
        await this.parts.watcher.outlast(outcome.key, outcome.lock, settings.timeout + runtime.leaseMs)
      } else if (outcome.kind === 'dropped' && outcome.reason === 'paused' && outcome.origin) {
        await this.#untilResumed(outcome.origin)
      } else if (isTurnedAway(outcome)) {
        if (outcome.kind === 'dropped' && (outcome.reason === 'backoff' || outcome.reason === 'store')) {
          this.#troubledSince ??= clock.now()
          if (clock.now() - this.#troubledSince > PATIENCE_MS) return false
        }
        await sleep(clock, RETRY_MS)
      }
    }
    return !this.#isStopped
  }

  /** One poll for all the entries that a pause turned away, so that a paused backfill costs nothing. */
  #untilResumed(origin: Origin): Promise<void> {
    const poll = this.#pauses.get(origin) ?? this.#poll(origin).finally(() => this.#pauses.delete(origin))
    this.#pauses.set(origin, poll)
    return poll
  }

  async #poll(origin: Origin): Promise<void> {
    do {
      // Or `idle()` would wait for them until the pause ends.
      this.#releaseErrands()
      await sleep(this.parts.binding.runtime.clock, RETRY_MS)
      if (this.#isStopped) return
      await origin.budget.refreshThrottle()
    } while (origin.refusal === 'paused')
    this.#troubledSince = undefined
  }
}

function isStored(outcome: Outcome): boolean {
  return 'isStored' in outcome && outcome.isStored
}

function isTurnedAway(outcome: Outcome): boolean {
  return outcome.kind === 'dropped' || (outcome.kind === 'failed' && outcome.isOverBudget === true)
}
