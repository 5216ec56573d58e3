import { LRUCache } from 'lru-cache'
import { deferred } from '../base/deferred.js'
import { ClosedError } from '../base/errors.js'
import { type Entry, idOf } from '../entry/format.js'
import { Backoff } from '../origin/backoff.js'
import { type DropReason, type JobQueue, MAX_QUEUED_JOBS, type Slot, Worklist } from '../origin/worklist.js'
import { entriesPerCall, usableSlots } from './batch-limits.js'
import type { Binding, Item, Request } from './binding.js'
import { isFailure, type Job, type Outcome, type Task } from './job.js'
import { JobBatch } from './job-batch.js'
import { RefreshQueue } from './refresh-queue.js'

/** After this many waits for others in vain, a caller has the work done on the entry that it saw. */
const MAX_DETOURS = 3

/** Queues a task's jobs for their slots, one job for each write of an item however many ask for it. */
export class Worker {
  readonly entriesPerCall: number
  readonly #jobs = new Map<string, Job>()
  readonly #queue: JobQueue<Job>
  /** A backfill's jobs. No read waits on them, so they are held back until there are enough to fill a call. */
  readonly #errands = new Set<Job>()
  /** Entries that keep failing, so that one bad key cannot keep a sound origin busy. */
  #troubled: LRUCache<string, Backoff> | undefined

  constructor(
    private readonly binding: Binding,
    private readonly task: Task,
  ) {
    this.entriesPerCall = entriesPerCall(task.batchSize)
    const handler = {
      batchSize: this.entriesPerCall,
      groupOf: (job: Job) => job.waiter?.context,
      run: (jobs: Job[], slot?: Slot) => this.#run(jobs, slot),
      drop: (job: Job, reason: DropReason) => this.#finish(job, this.#turnAway(reason)),
      reject: (job: Job, error: Error) => this.#finish(job, { kind: 'failed', error, isOverBudget: true }),
    }
    this.#queue = task.origin ? new Worklist(task.origin, handler) : new RefreshQueue(binding, handler)
  }

  /** How many errands it takes to keep every slot of the origin busy. */
  get errandsAtOnce(): number {
    const { origin, batchSize } = this.task
    const slots = Math.max(origin?.limits.concurrency ?? 1, origin?.budget.grant?.concurrency ?? 1)
    return usableSlots(slots, batchSize) * this.entriesPerCall
  }

  /** Has the work done in the background, if there is room. */
  offer(item: Item, entry: Entry, base = 0): void {
    const writeId = idOf(entry.bytes)
    const id = jobId(item, writeId, base)
    const known = this.#jobs.get(id)
    if (known) {
      if (this.#errands.delete(known)) this.#queue.offer(known)
      this.#queue.promote(known)
      return
    }
    const refusal = this.#refusal(id)
    if (refusal) this.#turnAway(refusal)
    else this.#queue.offer(this.#add(id, item, writeId, base))
  }

  /** A backfill's job, for an entry exactly as the store gave it. It may be held until `releaseErrands`. */
  errand(item: Item, entry: Entry, base = 0): Promise<Outcome> {
    const writeId = idOf(entry.bytes)
    const id = jobId(item, writeId, base)
    const known = this.#jobs.get(id)
    if (known) return this.#outcomeOf(known)
    const reason = this.#refusal(id)
    if (reason) return Promise.resolve(this.#turnAway(reason))
    const job = this.#add(id, item, writeId, base, entry.bytes.length)
    const outcome = this.#outcomeOf(job)
    if (this.#errands.add(job).size >= this.entriesPerCall) this.releaseErrands()
    return outcome
  }

  /** Queues the errands that are held, however few. */
  releaseErrands(): void {
    for (const job of this.#errands) {
      this.#errands.delete(job)
      this.#queue.offer(job)
    }
  }

  /** Drops the errands that have not begun, and that no caller waits for. */
  withdrawErrands(): void {
    for (const job of this.#jobs.values()) {
      if (job.outcome && (this.#errands.delete(job) || this.#queue.withdraw(job))) {
        this.#finish(job, { kind: 'dropped', reason: 'closed' })
      }
    }
  }

  /** Has the work done ahead of background work, and says how it ended. */
  wait(request: Request, entry: Entry, base = 0): Promise<Outcome> {
    const { item, context } = request
    const insists = request.detours >= MAX_DETOURS
    const writeId = idOf(entry.bytes)
    // The id holds the write id, so this joins only work on the entry that the caller has just seen.
    const id = jobId(item, writeId, base) + (insists ? '!' : '')
    const job = this.#jobs.get(id) ?? this.#add(id, item, writeId, base)
    const outcome = this.#outcomeOf(job)
    job.waiter ??= { seen: entry, context, insists }
    this.#errands.delete(job)
    if (!job.isRunning) this.#queue.hurry(job)
    return outcome
  }

  /** For a job that has not ended yet. */
  #outcomeOf(job: Job): Promise<Outcome> {
    job.outcome ??= deferred()
    return job.outcome.promise
  }

  #add(id: string, item: Item, writeId: string, base: number, length?: number): Job {
    const job = {
      id,
      item,
      base,
      writeId,
      length,
      waiter: undefined,
      outcome: undefined,
      isRunning: false,
      end: this.binding.runtime.background.begin(),
    }
    this.#jobs.set(id, job)
    return job
  }

  #refusal(id: string): DropReason | undefined {
    const { isClosed, clock } = this.binding.runtime
    if (isClosed) return 'closed'
    if (this.#troubled?.get(id)?.isPaused(clock.now())) return 'backoff'
    return this.#jobs.size >= MAX_QUEUED_JOBS ? 'full' : this.#queue.refusal
  }

  #run(jobs: readonly Job[], slot: Slot | undefined): Promise<void> {
    for (const job of jobs) job.isRunning = true
    return new JobBatch(this.binding, this.task, jobs, (job, outcome) => this.#finish(job, outcome)).run(slot)
  }

  #finish(job: Job, outcome: Outcome): void {
    const { events, clock } = this.binding.runtime
    this.#jobs.delete(job.id)
    if (isFailure(outcome)) {
      this.#troubled ??= new LRUCache({ max: MAX_QUEUED_JOBS })
      const backoff = this.#troubled.get(job.id) ?? new Backoff(1)
      backoff.failed(clock.now())
      this.#troubled.set(job.id, backoff)
    }
    if (outcome.kind === 'failed' && !job.waiter && !(outcome.error instanceof ClosedError)) {
      events.emit('error', this.task.describe(outcome.error))
    }
    job.outcome?.resolve(outcome)
    job.end()
  }

  #turnAway(reason: DropReason): Outcome {
    const { stats, runtime, version } = this.binding
    const { origin } = this.task
    stats.drops++
    runtime.events.emit('drop', { contract: version.contract, origin: origin?.name, reason })
    return { kind: 'dropped', reason, origin }
  }
}

function jobId({ storeKey }: Item, writeId: string, base: number): string {
  return `${writeId}:${base}:${storeKey}:`
}
