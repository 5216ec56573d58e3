import type { Cancel, Clock } from '../base/clock.js'
import type { JobQueue } from '../origin/worklist.js'
import type { Job } from './job.js'

// These bound a backfill's memory, and leave room in the queue for the jobs that reads offer.
const MOST_PER_CALL = 1000
const MOST_AT_ONCE = 6000
const RESUME_CHECK_MS = 250

/** How many entries a backfill gathers for one call. */
export function errandsPerCall(batchSize: number): number {
  return Math.min(batchSize, MOST_PER_CALL)
}

/** How many of an origin's slots a backfill can keep busy. */
export function usableSlots(concurrency: number, batchSize: number): number {
  return Math.min(concurrency, Math.floor(MOST_AT_ONCE / errandsPerCall(batchSize)))
}

/**
 * A backfill's jobs, before they are queued. No read waits on them, so they are held until there are enough
 * to fill a call, and for as long as their origin is paused.
 */
export class Errands {
  readonly #held = new Set<Job>()
  #cancelCheck: Cancel | undefined

  constructor(
    private readonly queue: JobQueue<Job>,
    private readonly clock: Clock,
    private readonly enough: number,
  ) {}

  add(job: Job): void {
    this.#held.add(job)
    if (this.#held.size >= this.enough) this.release()
  }

  /** Takes back a job that a pause put out of the queue. */
  keep(job: Job): void {
    this.#held.add(job)
    this.#releaseLater()
  }

  /** Gives whether the job was held. */
  remove(job: Job): boolean {
    const wasHeld = this.#held.delete(job)
    if (this.#held.size === 0) this.#stopChecking()
    return wasHeld
  }

  /** Queues the jobs, however few. */
  release(): void {
    if (this.#held.size === 0) return
    if (this.queue.refusal === 'paused') {
      this.#releaseLater()
      return
    }
    const jobs = [...this.#held]
    this.#held.clear()
    this.#stopChecking()
    for (const job of jobs) this.queue.offer(job)
  }

  #releaseLater(): void {
    this.#cancelCheck ??= this.clock.after(RESUME_CHECK_MS, () => {
      this.#cancelCheck = undefined
      this.release()
    })
  }

  #stopChecking(): void {
    this.#cancelCheck?.()
    this.#cancelCheck = undefined
  }
}
