import type { Cancel } from '../base/clock.js'
import { deferred } from '../base/deferred.js'
import type { DropReason, Slot, SlotSource, Standby, Waiting, WaitOutcome } from './slots.js'

export interface Handler<Job> {
  /** How many jobs one call can serve. */
  readonly batchSize: number
  /** Must release the slot in the end. */
  run(jobs: Job[], slot: Slot): void
  /** Like `run`, for background jobs whose slot is yet to come. It is called only while `canPrepare`. */
  prepare?(jobs: Job[], standby: Standby): void
  canPrepare?(): boolean
  drop(job: Job, reason: DropReason): void
  reject(job: Job, error: Error): void
}

interface Wait {
  readonly since: number
  readonly group: unknown
  cancel: Cancel
}

export const MAX_BACKGROUND_JOBS = 10_000

/** Jobs of one kind that wait for slots. It chooses which go next, and batches them into calls. */
export class Worklist<Job> implements Waiting {
  /** Jobs that a caller waits for, oldest first. */
  readonly #urgent = new Map<Job, Wait>()
  /** The same jobs, for finding the newest. Those that have left are skipped, and swept out now and then. */
  #arrivals: Job[] = []
  /** The same jobs again, by the group that may share a call. */
  readonly #groups = new Map<unknown, Set<Job>>()
  readonly #nested = new Set<Job>()
  /** Background jobs that were offered more than once: doing these first spares the most pending reads. */
  readonly #hot = new Set<Job>()
  readonly #cold = new Set<Job>()
  readonly batchSize: number

  constructor(
    protected readonly source: SlotSource,
    private readonly handler: Handler<Job>,
  ) {
    this.batchSize = handler.batchSize
  }

  get size(): number {
    return this.#urgent.size + this.#hot.size + this.#cold.size
  }

  get urgentCalls(): number {
    return Math.ceil(this.#urgent.size / this.batchSize)
  }

  get backgroundCalls(): number {
    return Math.ceil((this.#hot.size + this.#cold.size) / this.batchSize)
  }

  get hasNested(): boolean {
    return this.#nested.size > 0
  }

  get canPrepare(): boolean {
    return this.backgroundCalls > 0 && this.handler.canPrepare?.() === true
  }

  /** Why a background job would be dropped just now, if it would. */
  get refusal(): DropReason | undefined {
    return this.size >= MAX_BACKGROUND_JOBS ? 'full' : this.source.refusal
  }

  /** Queues a job that nobody waits for. */
  offer(job: Job): void {
    const { refusal } = this
    if (refusal) this.handler.drop(job, refusal)
    else {
      this.#cold.add(job)
      this.source.request(this, false)
    }
  }

  /** Notes that a queued background job was offered again. */
  promote(job: Job): void {
    if (this.#cold.delete(job)) this.#hot.add(job)
  }

  /**
   * Puts a job, queued or new, ahead of all background work. It shares a call only with jobs of its `group`,
   * and background jobs are in the group `undefined`. A job that another call waits for goes first of all.
   */
  hurry(job: Job, group?: unknown, isNested = false): void {
    const { source } = this
    if (!this.#urgent.has(job)) {
      this.withdraw(job)
      const slot = this.batchSize === 1 && source.takeFree?.(isNested)
      if (slot) {
        this.handler.run([job], slot)
        return
      }
      const cancel = source.clock.after(source.maxWait, () => this.#overdue(job))
      this.#urgent.set(job, { since: source.clock.now(), group, cancel })
      this.#groups.set(group, (this.#groups.get(group) ?? new Set()).add(job))
      this.#arrivals.push(job)
    }
    if (isNested) this.#nested.add(job)
    source.request(this, true)
  }

  /** Takes a job off the list. Gives false if it was not there. */
  withdraw(job: Job): boolean {
    const wait = this.#urgent.get(job)
    if (!wait) return this.#cold.delete(job) || this.#hot.delete(job)
    wait.cancel()
    this.#urgent.delete(job)
    this.#nested.delete(job)
    const group = this.#groups.get(wait.group)
    if (group?.delete(job) && group.size === 0) this.#groups.delete(wait.group)
    if (this.#arrivals.length > 2 * this.#urgent.size) this.#arrivals = [...this.#urgent.keys()]
    return true
  }

  runNext(slot: Slot): void {
    const first = this.#nextUrgent()
    const takesBackground = first === undefined || this.#urgent.get(first)?.group === undefined
    const batch = first === undefined ? [] : this.#takeGroupOf(first, 'granted')
    this.handler.run(takesBackground ? this.#fillWithBackground(batch) : batch, slot)
  }

  prepareNext(standby: Standby): void {
    this.handler.prepare?.(this.#fillWithBackground([]), standby)
  }

  retime(): void {
    const { clock, maxWait } = this.source
    for (const [job, wait] of this.#urgent) {
      wait.cancel()
      wait.cancel = clock.after(Math.max(0, wait.since + maxWait - clock.now()), () => this.#overdue(job))
    }
  }

  dropBackground(reason: DropReason): void {
    const jobs = [...this.#hot, ...this.#cold]
    this.#hot.clear()
    this.#cold.clear()
    for (const job of jobs) this.handler.drop(job, reason)
  }

  #fillWithBackground(batch: Job[]): Job[] {
    for (const lane of [this.#hot, this.#cold]) {
      for (const job of lane) {
        if (batch.length === this.batchSize) break
        lane.delete(job)
        batch.push(job)
      }
    }
    return batch
  }

  /**
   * Oldest first, until the list is congested. Under lasting overload that order gives every slot to a caller
   * who is about to give up, so that nobody is served. Newest first keeps the slots useful.
   */
  #nextUrgent(): Job | undefined {
    const [nested] = this.#nested
    const [oldest] = this.#urgent
    if (nested !== undefined || !oldest) return nested
    if (this.source.clock.now() - oldest[1].since < this.source.congestedAfter) return oldest[0]
    while (!this.#urgent.has(this.#arrivals.at(-1) as Job)) this.#arrivals.pop()
    return this.#arrivals.at(-1)
  }

  #overdue(job: Job): void {
    const slot = this.source.overdue()
    if (slot instanceof Error) {
      this.#endWait(job, 'reject')
      this.handler.reject(job, slot)
    } else this.handler.run(this.#takeGroupOf(job, 'call'), slot)
  }

  #takeGroupOf(first: Job, outcome: WaitOutcome): Job[] {
    const batch = [first]
    for (const job of this.#groups.get(this.#urgent.get(first)?.group) ?? []) {
      if (batch.length === this.batchSize) break
      if (job !== first) batch.push(job)
    }
    for (const job of batch) this.#endWait(job, outcome)
    return batch
  }

  #endWait(job: Job, outcome: WaitOutcome): void {
    const { since } = this.#urgent.get(job) as Wait
    this.withdraw(job)
    this.source.onWait?.(this.source.clock.now() - since, outcome)
  }
}

interface SlotRequest {
  resolve(slot: Slot | undefined): void
  reject(error: unknown): void
}

/** For work that is under way already, and needs one more slot to go on. */
export class SlotRequests extends Worklist<SlotRequest> {
  constructor(source: SlotSource) {
    super(source, {
      batchSize: 1,
      run: ([request], slot) => request?.resolve(slot),
      drop: (request) => request.resolve(undefined),
      reject: (request, error) => request.reject(error),
    })
  }

  /** Gives `undefined` if background work is being dropped. `'first'` is the priority of a nested read. */
  take(priority: 'background' | 'urgent' | 'first'): Promise<Slot | undefined> {
    return new Promise((resolve, reject) => {
      if (priority === 'background') this.offer({ resolve, reject })
      else this.hurry({ resolve, reject }, undefined, priority === 'first')
    })
  }

  /** Like `take` in the background, and gives `undefined` after `ms` too. */
  takeWithin(ms: number): Promise<Slot | undefined> {
    const request = deferred<Slot | undefined>()
    const cancel = this.source.clock.after(ms, () => this.withdraw(request) && request.resolve(undefined))
    this.offer(request)
    return request.promise.finally(cancel)
  }
}
