import type { Deferred } from '../base/deferred.js'
import type { StillwarmError } from '../base/errors.js'
import type { Entry } from '../entry/format.js'
import type { LayerDraft } from '../entry/serialize.js'
import type { Origin } from '../origin/origin.js'
import type { DropReason, Slot } from '../origin/worklist.js'
import type { Item } from './binding.js'
import type { Committed } from './committer.js'

export type Outcome =
  /** A field was fetched. The layer serves those who waited, whether or not the store took it. */
  | { readonly kind: 'filled'; readonly layer: LayerDraft; readonly isStored: boolean }
  | ({ readonly kind: 'loaded' } & Committed)
  /** The entry has changed, or someone else has done the work. */
  | { readonly kind: 'moved' }
  /** Another instance is doing the work, under this lock. */
  | { readonly kind: 'busy'; readonly key: string; readonly lock: Buffer }
  | { readonly kind: 'dropped'; readonly reason: DropReason; readonly origin?: Origin | undefined }
  /** With `isOverBudget`, nothing is wrong with the work: its callers could wait no longer for a slot. */
  | { readonly kind: 'failed'; readonly error: unknown; readonly isOverBudget?: true }

/** One piece of work on one write of one item. */
export interface Job {
  readonly id: string
  readonly item: Item
  /** The layer that the work builds on, if it builds on one. */
  readonly base: number
  /** A queued background job does not keep the entry itself alive. */
  readonly writeId: string
  /** How long the stored entry was when it was seen to need the work, if that is known. */
  readonly length: number | undefined
  /** Set once a caller waits for the job. */
  waiter: { readonly seen: Entry; readonly context: unknown; readonly insists: boolean } | undefined
  outcome: Deferred<Outcome> | undefined
  isRunning: boolean
  readonly end: () => void
}

export interface ReadyJob {
  readonly job: Job
  readonly entry: Entry
  /** The entry was just read from the store. If not, it is the one that the waiting caller went by. */
  readonly isExact: boolean
}

/** A kind of work on entries that exist: hydrating a field, reloading, refreshing. */
export interface Task {
  /** Tells its locks from those of other tasks, across the fleet. */
  readonly name: string
  /** With none, the work is not a shape change's doing, and runs without a budget. */
  readonly origin: Origin | undefined
  readonly batchSize: number
  isNeeded(entry: Entry, job: Job): boolean
  /** Makes the call, stores the results, and sees that the slot is released. */
  perform(jobs: readonly ReadyJob[], slot: Slot | undefined): Promise<Outcome>[]
  /** A failure that nobody waited for, as the error event carries it. */
  describe(error: unknown): StillwarmError
}

/** What the call for a batch needs to know of its jobs. They share one context, or have none. */
export function callerOf(jobs: readonly ReadyJob[]): { context: unknown; isBackground: () => boolean } {
  const contexts = new Set(jobs.map(({ job }) => job.waiter?.context))
  return {
    context: contexts.size === 1 ? [...contexts][0] : undefined,
    isBackground: () => jobs.every(({ job }) => !job.waiter),
  }
}

/** The call failed, or the store did not take its result. */
export function isFailure(outcome: Outcome): boolean {
  return outcome.kind === 'failed' ? !outcome.isOverBudget : 'isStored' in outcome && !outcome.isStored
}
