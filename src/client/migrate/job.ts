import type { Deferred } from '../../base/deferred.js'
import type { StillwarmError } from '../../base/errors.js'
import type { Entry } from '../../entry/format.js'
import type { LayerDraft } from '../../entry/serialize.js'
import type { Origin } from '../../origin/origin.js'
import type { DropReason, Slot } from '../../origin/slots.js'
import type { Appending, Item } from '../entries/entries.js'
import type { Callers } from '../load/call.js'
import type { Committed } from '../load/loader.js'
import type { Cause } from '../load/waits.js'

export type Outcome =
  /** A field was fetched. The layer serves those who waited, whether or not the store took it. */
  | { readonly kind: 'filled'; readonly layer: LayerDraft; readonly isStored: boolean }
  | ({ readonly kind: 'loaded' } & Committed)
  /** The entry has been replaced, or someone else has done the work. */
  | { readonly kind: 'changed' }
  /** Another instance is doing the work, under this lock. */
  | { readonly kind: 'busy'; readonly key: string; readonly lock: Buffer }
  | { readonly kind: 'dropped'; readonly reason: DropReason; readonly origin?: Origin | undefined }
  /** With `isOverBudget`, nothing is wrong with the work: its callers could wait no longer for a slot. */
  | { readonly kind: 'failed'; readonly error: unknown; readonly isOverBudget?: true }

/** One piece of work on one write of one item. */
export interface Job {
  readonly id: string
  readonly item: Item
  /** The position of the layer that the work builds on, if it builds on one. */
  readonly base: number
  /** Only the id, so that a queued background job does not keep the entry itself alive. */
  readonly writeId: string
  /** How long the stored entry was when a backfill saw that it needs the work. */
  length: number | undefined
  /** The read that caused it. A backfill's job has none. */
  cause: Cause | undefined
  /** Set while callers wait for the job. */
  waiters: Waiters | undefined
  outcome: Deferred<Outcome> | undefined
  isRunning: boolean
  /** It has an outcome, though calls that were begun or queued for it may not have ended. */
  hasEnded: boolean
  /** Its callers have waited for the budget in vain, and it now waits for `maxLoads` like a miss. */
  isOverBudget: boolean
  readonly end: () => void
}

export interface Waiters {
  count: number
  /** The entry as the first of them saw it, which the job goes by if the store does not answer. */
  readonly seen: Entry
  /** They will wait for no other instance's lock. */
  readonly skipsLock: boolean
  /** Which jobs may share its call, and whether one of the callers is itself a call that holds a slot. */
  readonly group: unknown
  isNested: boolean
}

export interface ReadyJob extends Appending {
  readonly job: Job
}

/** A kind of work on entries that exist: hydrating a field, reloading, refreshing. */
export interface Task {
  /** Tells its locks from those of other tasks, across the fleet. */
  readonly name: string
  /** The kind of work that its calls do, by which nested reads recognise a cycle. */
  readonly work: string
  /** The field that it fetches, unless it loads whole values. */
  readonly path?: string
  /** With none, the work is not a shape change's doing, and runs without a budget. */
  readonly origin: Origin | undefined
  /** Whether its calls count against `maxLoads` even when they have a slot of the budget. */
  readonly callsLoader: boolean
  readonly batchSize: number
  isNeeded(entry: Entry, job: Job): boolean
  /** Makes the call, stores the results, and sees that the slot is released. */
  perform(jobs: readonly ReadyJob[], slot: Slot): Promise<Outcome>[]
  /** A failure that nobody waited for, as the error event carries it. */
  describe(error: unknown): StillwarmError
}

/** Jobs that callers wait for share a call only if they have one context, and then no background job joins them. */
export function callersOf(jobs: readonly ReadyJob[], slot: Slot): Required<Callers> {
  const contexts = new Set(jobs.map(({ job }) => job.waiters && job.cause?.context))
  return {
    slot,
    cause: jobs.length === 1 ? jobs[0]?.job.cause : undefined,
    context: contexts.size === 1 ? [...contexts][0] : undefined,
    isBackground: () => jobs.every(({ job }) => !job.waiters),
  }
}

export function isAwaited(jobs: readonly { readonly job: Job }[]): boolean {
  return jobs.some(({ job }) => job.waiters?.count && !job.hasEnded)
}

/** Callers may go at any time, so this is asked after the last wait before each call. */
export function mayCall(jobs: readonly { readonly job: Job }[], slot: Slot): boolean {
  return !slot.needsCaller || isAwaited(jobs)
}

/** The outcome of a job whose callers went before it could use a slot that needs one. */
export const ABANDONED: Outcome = { kind: 'dropped', reason: 'full' }

/** The call failed, or the store did not take its result. */
export function isFailure(outcome: Outcome): boolean {
  return outcome.kind === 'failed' ? !outcome.isOverBudget : 'isStored' in outcome && !outcome.isStored
}
