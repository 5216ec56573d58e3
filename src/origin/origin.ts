import type { Clock } from '../base/clock.js'
import { OverBudgetError } from '../base/errors.js'
import { Backoff } from './backoff.js'
import { Budget, type BudgetContext, type Demand, type Spender } from './budget.js'
import type { Limits } from './limits.js'
import type { DropReason, Slot, SlotSource, Waiting, WaitOutcome } from './slots.js'
import { SlotRequests } from './worklist.js'

const TOLERATED_FAILURES = 2
const PASS_WITHIN_MS = 20

/** A service behind the cache: the work queued for it, and this instance's slots in its budget. */
export class Origin implements Spender, SlotSource {
  held = 0
  readonly clock: Clock
  readonly maxWait: number
  /** Callers are served in their order, since `maxWait` keeps the queue short. */
  readonly congestedAfter: number = Number.POSITIVE_INFINITY
  readonly budget: Budget
  /** For a job under way that takes several calls. */
  readonly requests: SlotRequests = new SlotRequests(this)
  /** Those that have jobs, the longest unserved first. An empty one is let go, and its cache with it. */
  readonly #lists = new Set<Waiting>()
  readonly #backoff = new Backoff(TOLERATED_FAILURES)
  /** Whether a caller was waiting when the demand was last counted, or has begun to since. */
  #isUrgent = false

  constructor(
    readonly name: string,
    readonly limits: Limits,
    private readonly context: BudgetContext,
    readonly onWait: (duration: number, outcome: WaitOutcome) => void,
  ) {
    this.clock = context.clock
    this.maxWait = limits.maxWait
    this.budget = new Budget(name, limits, this, context)
  }

  get queued(): number {
    return [...this.#lists].reduce((sum, list) => sum + list.size, 0)
  }

  get refusal(): DropReason | undefined {
    if (!this.context.link.isAvailable) return 'store'
    if (this.budget.isPaused) return 'paused'
    return this.#backoff.isPaused(this.clock.now()) ? 'backoff' : undefined
  }

  request(list: Waiting, isUrgent: boolean): void {
    const wasUrgent = this.#isUrgent
    this.#lists.add(list)
    this.#isUrgent ||= isUrgent
    // The first caller to wait is announced at once, so that other instances' background work yields to it.
    if (isUrgent && !wasUrgent) this.budget.changed()
    else this.budget.wanted()
  }

  overdue(): Slot | OverBudgetError {
    if (this.limits.overBudget !== 'reject') return this.#take(true)
    const { concurrency, perSecond } = this.budget.grant ?? this.limits
    const limit = `concurrency ${concurrency}${perSecond === undefined ? '' : `, perSecond ${perSecond}`}`
    return new OverBudgetError(
      `The origin "${this.name}" had no room in its budget (${limit}) within maxWait (${this.maxWait} ms).`,
    )
  }

  demand(): Demand {
    let urgent = 0
    let background = 0
    for (const list of this.#lists) {
      if (list.size === 0) this.#lists.delete(list)
      urgent += list.urgentCalls
      background += list.backgroundCalls
    }
    this.#isUrgent = urgent > 0
    // An origin that was failing gets one call to show that it is back.
    return {
      urgent,
      background: this.#backoff.isSuspect ? Math.min(background, this.held ? 0 : 1) : background,
    }
  }

  spend(count: number, grantedAt: number = this.clock.now()): void {
    for (let spent = 0; spent < count; spent++) {
      const list = this.#nextList()
      if (!list) return
      list.runNext(this.#take(false, grantedAt))
    }
  }

  dropBackground(reason: DropReason): void {
    for (const list of this.#lists) list.dropBackground(reason)
  }

  /** A slot taken over budget is counted too, so that background work makes way for it. */
  #take(isOverBudget: boolean, grantedAt = 0): Slot {
    let isReleased = false
    this.held++
    if (isOverBudget) this.budget.changed()
    return {
      isOverBudget,
      report: (succeeded) => this.#report(succeeded),
      release: (wasUsed) => {
        if (isReleased) return
        isReleased = true
        this.held--
        // A slot that made no call passes to the next job while its grant is fresh, so that it does not count twice against `perSecond`.
        const isFresh = this.clock.now() - grantedAt < PASS_WITHIN_MS
        if (!wasUsed && !isOverBudget && isFresh) this.spend(1, grantedAt)
        this.budget.changed()
      },
    }
  }

  #report(succeeded: boolean): void {
    const now = this.clock.now()
    if (succeeded) this.#backoff.succeeded()
    else this.#backoff.failed(now)
    if (this.#backoff.isPaused(now)) this.dropBackground('backoff')
  }

  /** Waiting callers first, then jobs already under way, then each list in turn. */
  #nextList(): Waiting | undefined {
    const inTurn = [this.requests, ...this.#lists]
    const next = inTurn.find((list) => list.urgentCalls > 0) ?? inTurn.find((list) => list.size > 0)
    if (next && this.#lists.delete(next)) this.#lists.add(next)
    return next
  }
}
