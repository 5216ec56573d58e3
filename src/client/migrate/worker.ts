import { LRUCache } from 'lru-cache'
import type { Background } from '../../base/background.js'
import { type Clock, runIn } from '../../base/clock.js'
import { deferred } from '../../base/deferred.js'
import { ClosedError } from '../../base/errors.js'
import { type Entry, idOf } from '../../entry/format.js'
import { Backoff } from '../../origin/backoff.js'
import type { LoadLimit } from '../../origin/load-limit.js'
import { bothSlots, type DropReason, type Slot, type Standby } from '../../origin/slots.js'
import { type Handler, MAX_BACKGROUND_JOBS, Worklist } from '../../origin/worklist.js'
import type { Item } from '../entries/entries.js'
import type { Holder } from '../entries/leases.js'
import type { Events } from '../events.js'
import { causeOf, type Reader, type Waits } from '../load/waits.js'
import type { CacheStats } from '../stats.js'
import { entriesPerCall, usableSlots } from './batch-limits.js'
import { isFailure, type Job, type Outcome, type Task } from './job.js'
import { type BatchParts, prepareBatch, type ReadyBatch } from './job-batch.js'

export interface WorkerParts extends BatchParts {
  readonly contract: string
  readonly limit: LoadLimit
  readonly waits: Waits
  readonly stats: CacheStats
  readonly host: {
    readonly clock: Clock
    readonly events: Events
    readonly background: Background
    readonly isClosed: boolean
  }
}

/** After this many waits in vain, a caller has the work done itself, on the entry that it saw. */
const MAX_WAITS_IN_VAIN = 3

/** Queues a task's jobs for their slots: one job for each write of an item, however many ask for it. */
export class Worker {
  readonly entriesPerCall: number
  readonly #jobs = new Map<string, Job>()
  readonly #queue: Worklist<Job>
  readonly #overBudget: Worklist<Job>
  /** A backfill's jobs. No read waits on them, so they are held back until there are enough to fill a call. */
  readonly #heldBack = new Set<Job>()
  /** Jobs that are being made ready, or stand by, for a slot that they do not have yet. */
  readonly #ahead = new Set<Job>()
  /** Entries that keep failing, so that one bad key cannot keep a sound origin busy. */
  #failing: LRUCache<string, Backoff> | undefined

  constructor(
    private readonly parts: WorkerParts,
    readonly task: Task,
  ) {
    this.entriesPerCall = entriesPerCall(task.batchSize)
    const { origin } = task
    const handler: Handler<Job> = {
      batchSize: this.entriesPerCall,
      run: (jobs, slot) => this.#start(jobs, slot),
      prepare: (jobs, standby) => this.#runAhead(jobs, standby),
      // While calls queue for `maxLoads`, one that ran ahead would only have to give its locks back.
      canPrepare: () => !task.callsLoader || parts.limit.queued === 0,
      drop: (job, reason) => this.#finish(job, this.#turnAway(reason)),
      reject: (job, error) => this.#finish(job, { kind: 'failed', error, isOverBudget: true }),
    }
    this.#queue = new Worklist(origin ?? parts.limit, handler)
    const run: Handler<Job>['run'] = (jobs, slot) =>
      this.#run(jobs, bothSlots(origin?.overdue() as Slot, slot))
    this.#overBudget = new Worklist(parts.limit, { ...handler, run })
  }

  /** How many entries it takes to keep every slot of the origin busy. */
  get entriesAtOnce(): number {
    const { origin, batchSize } = this.task
    const slots = Math.max(origin?.limits.concurrency ?? 1, origin?.budget.grant?.concurrency ?? 1)
    // Behind a pipeline's calls there are also those whose results are on their way to the store.
    const depth = origin?.pipeline.depth ?? 0
    return usableSlots(Math.ceil(slots * (1 + 1.5 * depth)), batchSize) * this.entriesPerCall
  }

  /** Has the work done in the background, if there is room. */
  offer(reader: Reader, entry: Entry, base = 0): void {
    const id = jobId(reader.item, entry, base)
    const known = this.#jobs.get(id)
    const refusal = !known && this.#refusal(id)
    if (refusal) return void this.#turnAway(refusal)
    const job = known ?? this.#add(id, reader.item, entry, base)
    job.cause ??= causeOf(reader)
    if (!known || this.#heldBack.delete(job)) this.#queue.offer(job)
    if (known) this.#queue.promote(job)
  }

  /** Has the work done ahead of background work, and says how it ended. */
  wait(reader: Reader & { readonly waitsInVain: number }, entry: Entry, base = 0): Promise<Outcome> {
    return this.parts.waits.until(reader, this.parts.contract, this.task.work, (nesting) => {
      const skipsLock = nesting === 'alone' || reader.waitsInVain >= MAX_WAITS_IN_VAIN
      // The id holds the write id, so this joins only work on the entry that the caller has just seen.
      const id =
        jobId(reader.item, entry, base) + (nesting === 'alone' ? `!${++loneJobs}` : skipsLock ? '!' : '')
      const job = this.#jobs.get(id) ?? this.#add(id, reader.item, entry, base)
      const result = this.#outcomeOf(job)
      if (!job.waiters && !job.isRunning) job.cause = causeOf(reader)
      const group = nesting === 'alone' ? job : job.cause?.context
      job.waiters ??= { count: 0, seen: entry, skipsLock, group, isNested: false }
      job.waiters.count++
      job.waiters.isNested ||= nesting !== 'none'
      this.#heldBack.delete(job)
      if (!job.isRunning) this.#hurry(job)
      return { result, leave: () => this.#leave(job) }
    })
  }

  /** A backfill's job, for an entry exactly as the store gave it. It may be held back until `flush`. */
  backfill(item: Item, entry: Entry, base = 0): Promise<Outcome> {
    const id = jobId(item, entry, base)
    const known = this.#jobs.get(id)
    if (known) return this.#outcomeOf(known)
    const refusal = this.#refusal(id)
    if (refusal) return Promise.resolve(this.#turnAway(refusal))
    const job = this.#add(id, item, entry, base)
    job.length = entry.bytes.length
    const outcome = this.#outcomeOf(job)
    if (this.#heldBack.add(job).size >= this.entriesPerCall) this.flush()
    return outcome
  }

  /** Queues the jobs that are held back, however few. */
  flush(): void {
    for (const job of this.#heldBack) {
      this.#heldBack.delete(job)
      this.#queue.offer(job)
    }
  }

  /** Drops a backfill's jobs that have not begun, and that no caller waits for. */
  cancelBackfill(): void {
    for (const job of this.#jobs.values()) {
      if (!job.outcome || job.waiters) continue
      this.#ahead.delete(job)
      if (this.#heldBack.delete(job) || this.#queue.withdraw(job)) {
        this.#finish(job, { kind: 'dropped', reason: 'closed' })
      }
    }
  }

  /** A job whose callers have all gone is background work, which never goes over the budget. */
  #leave(job: Job): void {
    if (!job.waiters || --job.waiters.count > 0 || !this.#queueOf(job).withdraw(job)) return
    this.#requeueInBackground(job)
  }

  #requeueInBackground(job: Job): void {
    job.waiters = undefined
    job.isOverBudget = false
    if (this.parts.host.isClosed) this.#finish(job, this.#turnAway('closed'))
    else this.#queue.offer(job)
  }

  #hurry(job: Job): void {
    this.#queueOf(job).hurry(job, job.waiters?.group, job.waiters?.isNested)
  }

  #queueOf(job: Job): Worklist<Job> {
    return job.isOverBudget ? this.#overBudget : this.#queue
  }

  #outcomeOf(job: Job): Promise<Outcome> {
    job.outcome ??= deferred()
    return job.outcome.promise
  }

  #add(id: string, item: Item, entry: Entry, base: number): Job {
    const job: Job = {
      id,
      item,
      base,
      writeId: idOf(entry.bytes),
      length: undefined,
      cause: undefined,
      waiters: undefined,
      outcome: undefined,
      isRunning: false,
      hasEnded: false,
      isOverBudget: false,
      end: this.parts.host.background.begin(),
    }
    this.#jobs.set(id, job)
    return job
  }

  #refusal(id: string): DropReason | undefined {
    const { isClosed, clock } = this.parts.host
    if (isClosed) return 'closed'
    if (this.#failing?.get(id)?.isPaused(clock.now())) return 'backoff'
    return this.#jobs.size >= MAX_BACKGROUND_JOBS ? 'full' : this.#queue.refusal
  }

  /** Unless a job runs ahead, every slot is had before any lock, so that a job which is queued here holds up no other instance. */
  #start(jobs: readonly Job[], slot: Slot): void {
    if (slot.isOverBudget) {
      slot.release(false)
      for (const job of jobs) job.isOverBudget = true
      for (const job of jobs) this.#hurry(job)
    } else if (this.task.origin && this.task.callsLoader) {
      for (const job of jobs) job.isRunning = true
      // They go first, since they hold a slot of the whole fleet's while they wait.
      this.parts.limit.alongside(slot, 'first').then(
        (both) => this.#run(jobs, both),
        (error) => jobs.map((job) => this.#finish(job, { kind: 'failed', error })),
      )
    } else this.#run(jobs, slot)
  }

  #run(jobs: readonly Job[], slot: Slot): void {
    this.#withLocks(jobs, (batch) => batch.perform(slot))
  }

  /** Takes the locks first, and the slot when the call is ready. If none comes soon, the jobs are queued again. */
  #runAhead(jobs: readonly Job[], standby: Standby): void {
    for (const job of jobs) this.#ahead.add(job)
    this.#withLocks(jobs, async (batch, holder) => {
      if (batch.jobs.length === 0) return standby.leave()
      const slot = this.#withLoadSlot(await standby.take())
      const cancelled = new Set(batch.jobs.filter((job) => !this.#ahead.delete(job)))
      if (slot && cancelled.size === 0) return batch.perform(slot)

      // The locks go back first, so that a job which runs again at once does not meet its own.
      holder.releaseAll()
      for (const job of batch.jobs) {
        job.isRunning = false
        if (job.waiters?.count) this.#hurry(job)
        else if (cancelled.has(job)) this.#finish(job, { kind: 'dropped', reason: 'closed' })
        else this.#requeueInBackground(job)
      }
      return slot?.release(false)
    })
  }

  /** A job that holds a lock does not wait for `maxLoads`. It goes without, and gives the budget's slot back. */
  #withLoadSlot(budget: Slot | undefined): Slot | undefined {
    if (!budget || !this.task.callsLoader) return budget
    const load = this.parts.limit.takeFree(false)
    if (!load) budget.release(false)
    return load && bothSlots(budget, load)
  }

  #withLocks(jobs: readonly Job[], work: (batch: ReadyBatch, holder: Holder) => unknown): void {
    const { parts, task } = this
    for (const job of jobs) job.isRunning = true
    runIn(jobs.length === 1 ? jobs[0]?.cause?.asyncContext : undefined, () =>
      parts.leases
        .holding((holder) =>
          prepareBatch(parts, holder, task, jobs, this.#finish).then((it) => work(it, holder)),
        )
        .then(parts.host.background.hold()),
    )
  }

  readonly #finish = (job: Job, outcome: Outcome): void => {
    const { events, clock } = this.parts.host
    this.#jobs.delete(job.id)
    this.#ahead.delete(job)
    job.hasEnded = true
    if (outcome.kind === 'filled' || outcome.kind === 'loaded') {
      this.task.origin?.budget.meter.countJob(this.parts.contract, this.task.path)
    }
    if (isFailure(outcome)) {
      this.#failing ??= new LRUCache({ max: MAX_BACKGROUND_JOBS })
      const backoff = this.#failing.get(job.id) ?? new Backoff(1)
      backoff.failed(clock.now())
      this.#failing.set(job.id, backoff)
    }
    if (outcome.kind === 'failed' && !job.waiters?.count && !(outcome.error instanceof ClosedError)) {
      events.emit('error', this.task.describe(outcome.error))
    }
    job.outcome?.resolve(outcome)
    job.end()
  }

  #turnAway(reason: DropReason): Outcome {
    const { stats, host, contract } = this.parts
    const { origin } = this.task
    stats.drops++
    host.events.emit('drop', { contract, origin: origin?.name, reason })
    return { kind: 'dropped', reason, origin }
  }
}

let loneJobs = 0

/** It is part of the name of the job's lock, which every release must spell alike. */
function jobId({ storeKey }: Item, entry: Entry, base: number): string {
  return `${/* @fence join-same-write */ idOf(entry.bytes)}:${base}:${storeKey}:`
}
