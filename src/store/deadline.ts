import type { Cancel, Clock } from '../base/clock.js'

const MAX_EXTENSIONS = 4
/** Nearly every command is answered within this time. It is also the longest that a spent timer holds the process. */
const GRACE_MS = 10

/** Something that waits for the store. */
export interface Wait {
  /** When the store last answered a part of it. */
  readonly lastAnswer: number
  expire(): void
}

/**
 * Calls `expire` on each wait once the store has had `timeout` to answer. Time in which this process was not
 * listening does not count, so that a stalled event loop is not taken for a dead store.
 *
 * To set and cancel a timer for each command would cost a good part of a hit. So the waits that begin within a few
 * milliseconds share one, and only those that outlast it get their own.
 */
export class Deadlines<T extends Wait> {
  /** When each wait began, until it has a timer of its own. */
  readonly #young = new Map<T, number>()
  readonly #timed = new Map<T, Cancel>()
  readonly #grace: number
  #graceEndsAt = Number.NEGATIVE_INFINITY
  #cancelGrace: Cancel | undefined

  constructor(
    private readonly clock: Clock,
    private readonly timeout: number,
  ) {
    this.#grace = Math.min(GRACE_MS, timeout / 10)
  }

  get size(): number {
    return this.#young.size + this.#timed.size
  }

  get all(): T[] {
    return [...this.#timed.keys(), ...this.#young.keys()]
  }

  add(wait: T): void {
    const now = this.clock.now()
    // This goes by the time, because a timer may never fire: a test can discard it, and so can an edge runtime.
    const left = this.#graceEndsAt - now
    if (left <= 0 || left > this.#grace) {
      this.endGrace()
      this.#graceEndsAt = now + this.#grace
      this.#cancelGrace = this.clock.after(this.#grace, () => this.endGrace())
    }
    this.#young.set(wait, now)
  }

  delete(wait: T): void {
    if (this.#young.delete(wait)) return
    this.#timed.get(wait)?.()
    this.#timed.delete(wait)
  }

  /** Cancels the shared timer, and gives each wait that relied on it one of its own. */
  endGrace(): void {
    this.#cancelGrace?.()
    // Any time past the end of the grace was spent in a stall.
    const listenedUntil = Math.min(this.clock.now(), this.#graceEndsAt)
    for (const [wait, began] of this.#young) {
      this.#timed.set(wait, deadline(this.clock, this.timeout, Math.max(0, listenedUntil - began), wait))
    }
    this.#young.clear()
    this.#graceEndsAt = Number.NEGATIVE_INFINITY
  }
}

function deadline(clock: Clock, timeout: number, waited: number, wait: Wait): Cancel {
  // After a stall, timers run before the replies that came meanwhile are read. So the last tenth of the wait
  // has a timer of its own, set only when the first has fired, which gives those replies a turn.
  const tail = timeout / 10
  let extensions = 0
  let cancel: Cancel

  function checkAfter(ms: number, isTail: boolean): void {
    const due = clock.now() + ms
    cancel = clock.after(ms, () => {
      const now = clock.now()
      // A timer that fires late shows a stall, and the wait starts again. It also restarts from each answer.
      const owed = now - due > Math.max(tail, 10) ? timeout : wait.lastAnswer + timeout - now
      if (owed > 2 * tail && extensions++ < MAX_EXTENSIONS) checkAfter(Math.min(owed, timeout) - tail, false)
      else if (!isTail) checkAfter(tail, true)
      else wait.expire()
    })
  }

  checkAfter(timeout - tail - waited, false)
  return () => cancel()
}
