import type { Clock } from '../base/clock.js'
import { OverBudgetError } from '../base/errors.js'
import { Backoff } from './backoff.js'
import { Budget, type BudgetContext, type Demand, type Spender } from './budget.js'
import { FIXED_WAIT_MS, type Limits } from './limits.js'
import { Pipeline } from './pipeline.js'
import type { DropReason, Slot, SlotSource, Waiting, WaitOutcome } from './slots.js'
import { SlotRequests } from './worklist.js'

const TOLERATED_FAILURES = 2
const PASS_WITHIN_MS = 20
/** A queue that has not moved on in this many calls' time is an overload, which a longer wait would only put off. */
const CALLS_TO_WAIT = 2
/** Asking the store for a slot takes time too, however quick the origin is. */
const SHORTEST_WAIT_MS = 20
const REMEMBERED_CALLS = 15

/** A service behind the cache: the work queued for it, and this instance's slots in its budget. */
export class Origin implements Spender, SlotSource {
  held = 0
  maxWait: number
  /** The median of recent calls, which one that stalled does not move. */
  callTime: number | undefined
  readonly clock: Clock
  /** Callers are served in their order, since `maxWait` keeps the queue short. */
  readonly congestedAfter: number = Number.POSITIVE_INFINITY
  readonly budget: Budget
  /** For a job under way that takes several calls. */
  readonly requests: SlotRequests = new SlotRequests(this)
  readonly pipeline: Pipeline = new Pipeline(this)
  /** Those that have jobs, the longest unserved first. An empty one is let go, and its cache with it. */
  readonly #lists = new Set<Waiting>()
  readonly #backoff = new Backoff(TOLERATED_FAILURES)
  readonly #callTimes: number[] = []
  /** Whether a caller was waiting when the demand was last counted, or has begun to since. */
  #isUrgent = false
  #urgentSince = 0

  constructor(
    readonly name: string,
    readonly limits: Limits,
    private readonly context: BudgetContext,
    readonly onWait: (duration: number, outcome: WaitOutcome) => void,
  ) {
    this.clock = context.clock
    this.maxWait = limits.maxWait ?? FIXED_WAIT_MS
    this.budget = new Budget(name, limits, this, context)
  }

  get queued(): number {
    return [...this.#lists].reduce((sum, list) => sum + list.size, 0)
  }

  get refusal(): DropReason | undefined {
    const { link, keyspace } = this.context
    if (!link.isAvailableFor(keyspace.budget(this.name))) return 'store'
    if (this.budget.isPaused) return 'paused'
    return this.#backoff.isPaused(this.clock.now()) ? 'backoff' : undefined
  }

  request(list: Waiting, isUrgent: boolean): void {
    const wasUrgent = this.#isUrgent
    this.#lists.add(list)
    this.#isUrgent ||= isUrgent
    // The first caller to wait is announced at once, so that other instances' background work yields to it.
    if (isUrgent && !wasUrgent) {
      this.#urgentSince = this.clock.now()
      this.budget.changed()
    } else this.budget.wanted()
  }

  overdue(): Slot | OverBudgetError {
    if (this.limits.overBudget !== 'reject') return this.#take('over budget')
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
    if (this.#backoff.isSuspect)
      return { urgent, background: Math.min(background, this.held ? 0 : 1), ahead: 0 }
    return { urgent, background, ahead: urgent === 0 && background > 0 ? this.pipeline.capacity : 0 }
  }

  spend(count: number, grantedAt: number = this.clock.now()): void {
    if (count === 0) this.#guessWait()
    for (let spent = 0; spent < count; spent++) {
      const list = this.#nextList()
      if (!list) break
      list.runNext(this.#take('granted', grantedAt))
    }
    this.#prepareAhead()
  }

  spendOnCallers(count: number): void {
    if (count === 0) this.#guessWait()
    for (let spent = 0; spent < count && this.demand().urgent > 0; spent++) {
      this.#nextList()?.runNext(this.#take('own share'))
    }
  }

  dropBackground(reason: DropReason): void {
    for (const list of this.#lists) list.dropBackground(reason)
    this.budget.endAbsence()
  }

  #prepareAhead(): void {
    const { pipeline } = this
    // Every slot is owed to others, so the calls that stand by let go of their locks.
    if (this.budget.grant?.keep === 0) pipeline.ready.dropBackground('full')
    if (!pipeline.hasRoom || this.demand().ahead === 0) return
    while (pipeline.hasRoom) {
      const list = this.#servedLast([...this.#lists].find((it) => it.canPrepare))
      if (!list) return
      list.prepareNext(pipeline.join())
    }
  }

  /** Hands a slot whose call has ended straight to one that is ready, if the last grant allows that. */
  #reuse(): void {
    const isOneReady = this.requests.size + this.pipeline.ready.size > 0
    if (isOneReady && this.demand().ahead > 0 && this.budget.takeReuse())
      this.spend(1, Number.NEGATIVE_INFINITY)
  }

  /** A slot taken over budget is counted too, so that background work makes way for it. */
  #take(source: 'granted' | 'own share' | 'over budget', grantedAt = Number.NEGATIVE_INFINITY): Slot {
    const isOverBudget = source === 'over budget'
    let isReleased = false
    this.held++
    if (isOverBudget) this.budget.changed()
    return {
      isOverBudget,
      needsCaller: source !== 'granted',
      report: (succeeded, duration) => this.#report(succeeded, duration),
      release: (wasUsed) => {
        if (isReleased) return
        isReleased = true
        this.held--
        if (wasUsed) this.budget.meter.countCall()
        // A slot that made no call passes to the next job while its grant is fresh, so that it does not count twice against `perSecond`.
        const isFresh = this.clock.now() - grantedAt < PASS_WITHIN_MS
        if (!wasUsed && isFresh) this.spend(1, grantedAt)
        if (wasUsed && source === 'granted') this.#reuse()
        this.budget.changed()
      },
    }
  }

  #report(succeeded: boolean, duration: number): void {
    const now = this.clock.now()
    if (succeeded) {
      this.#backoff.succeeded()
      this.#learn(duration)
    } else this.#backoff.failed(now)
    if (this.#backoff.isPaused(now)) this.dropBackground('backoff')
  }

  #learn(duration: number): void {
    const times = this.#callTimes
    if (times.push(duration) > REMEMBERED_CALLS) times.shift()
    this.callTime = times.toSorted((a, b) => a - b)[times.length >> 1] as number
    if (this.limits.maxWait !== undefined) return
    this.maxWait = Math.max(SHORTEST_WAIT_MS, CALLS_TO_WAIT * this.callTime)
    // The first callers after a deploy want the hottest keys, and would be left to wait out the whole second.
    if (times.length === 1) this.#retime()
  }

  /**
   * While other instances are over the budget no slot comes free, so one that has made no call would never learn
   * its wait. Their callers have given up by now, which makes the time that its own have waited a fair guess.
   */
  #guessWait(): void {
    const { grant } = this.budget
    if (!grant || this.limits.maxWait !== undefined || this.#callTimes.length > 0) return
    const isOverrun = grant.concurrency > 0 && grant.inUse - this.held > grant.concurrency
    const waited = Math.max(SHORTEST_WAIT_MS, this.clock.now() - this.#urgentSince)
    if (!isOverrun) this.maxWait = FIXED_WAIT_MS
    else if (this.#isUrgent && waited < this.maxWait) {
      this.maxWait = waited
      this.#retime()
    }
  }

  #retime(): void {
    for (const list of this.#lists) list.retime()
  }

  /** Waiting callers first, then jobs already under way, then each list in turn. */
  #nextList(): Waiting | undefined {
    const inTurn = [this.requests, this.pipeline.ready, ...this.#lists]
    return this.#servedLast(
      inTurn.find((list) => list.urgentCalls > 0) ?? inTurn.find((list) => list.size > 0),
    )
  }

  #servedLast(list: Waiting | undefined): Waiting | undefined {
    if (list && this.#lists.delete(list)) this.#lists.add(list)
    return list
  }
}
