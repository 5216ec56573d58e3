import type { Clock } from '../base/clock.js'

/** The right to make one call to an origin. */
export interface Slot {
  /** Its caller waited `maxWait` for the budget in vain, and goes ahead like a miss. */
  readonly isOverBudget?: boolean
  /** The store did not grant it, so it may be used only while a caller waits for the call. */
  readonly needsCaller?: boolean | undefined
  /** Says whether the call succeeded, so that a failing origin can be backed off, and how long the origin took. */
  report?(succeeded: boolean, duration: number): void
  /** Says that the call has begun, or has ceased, to wait for a read of its own. */
  setBlocked?(isBlocked: boolean): void
  /** Only the first call counts. */
  release(wasUsed: boolean): void
}

/** A place in line for a slot that is still in use, for a call that has work to do before it begins. */
export interface Standby {
  /** To be called once that work is done. Gives `undefined` if no slot comes soon. */
  take(): Promise<Slot | undefined>
  /** To be called instead, if there turns out to be no call to make. */
  leave(): void
}

/** Why a background job was turned away. */
export type DropReason = 'full' | 'backoff' | 'store' | 'paused' | 'closed'

export type WaitOutcome = 'granted' | 'call' | 'reject'

/** Jobs that wait for slots, as those who grant them see it. */
export interface Waiting {
  readonly batchSize: number
  /** How many jobs there are. */
  readonly size: number
  /** How many calls it would take to serve the jobs that callers wait for, and the others. */
  readonly urgentCalls: number
  readonly backgroundCalls: number
  /** Whether another call, which holds a slot, waits for one of the jobs. */
  readonly hasNested: boolean
  runNext(slot: Slot): void
  /** Whether it has background jobs that can be made ready before they have a slot. */
  readonly canPrepare: boolean
  prepareNext(standby: Standby): void
  /** The source's `maxWait` has changed, and now applies to the jobs that wait already. */
  retime(): void
  dropBackground(reason: DropReason): void
}

/** Where slots come from: an origin's budget for the fleet, or one cache's `maxLoads` in this process. */
export interface SlotSource {
  readonly clock: Clock
  /** How long a caller's job waits for a slot. */
  readonly maxWait: number
  /** Once the oldest job has waited this long, the newest goes first. */
  readonly congestedAfter: number
  /** Why background work is turned away just now, if it is. */
  readonly refusal: DropReason | undefined
  /** A slot that can be had without waiting, if there is one. */
  takeFree?(isNested: boolean): Slot | undefined
  /** A job has joined the list. */
  request(list: Waiting, isUrgent: boolean): void
  /** What a job gets after `maxWait`: a slot all the same, or the error for its callers. */
  overdue(): Slot | Error
  onWait?(duration: number, outcome: WaitOutcome): void
}

/** For a call that needs a slot of its origin's budget, and one of its cache's `maxLoads`. */
export function bothSlots(budget: Slot, load: Slot): Slot {
  return {
    needsCaller: budget.needsCaller,
    report: budget.report,
    setBlocked: load.setBlocked,
    release(wasUsed) {
      budget.release(wasUsed)
      load.release(wasUsed)
    },
  }
}
