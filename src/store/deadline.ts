import type { Cancel, Clock } from '../base/clock.js'

const MAX_EXTENSIONS = 4
/** Nearly every command is answered within this time. It is also the longest that a spent timer holds the process. */
const GRACE_MS = 10

/** Something that waits for the store. */
export interface Wait {
  readonly began: number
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
  /** Those with no timer of their own. They are few, and mostly end in order, so a list is cheaper than a map. */
  #young: T[] = []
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
    return this.#young.length + this.#timed.size
  }

  get all(): T[] {
    return [...this.#timed.keys(), ...this.#young]
  }

  add(wait: T): void {
    const now = wait.began
    // This goes by the time, because a timer may never fire: a test can discard it, and so can an edge runtime.
    const left = this.#graceEndsAt - now
    if (left <= 0 || left > this.#grace) {
      this.endGrace()
      this.#graceEndsAt = now + this.#grace
      this.#cancelGrace = this.clock.after(this.#grace, () => this.endGrace())
    }
    this.#young.push(wait)
  }

  delete(wait: T): void {
    const at = this.#young.indexOf(wait)
    if (at === 0) this.#young.shift()
    else if (at > 0) this.#young.splice(at, 1)
    else {
      this.#timed.get(wait)?.()
      this.#timed.delete(wait)
    }
  }

  /** Cancels the shared timer, and gives each wait that relied on it one of its own. */
  endGrace(): void {
    this.#cancelGrace?.()
    // Any time past the end of the grace was spent in a stall.
    const listenedUntil = Math.min(this.clock.now(), this.#graceEndsAt)
    for (const wait of this.#young) {
      this.#timed.set(wait, deadline(this.clock, this.timeout, Math.max(0, listenedUntil - wait.began), wait))
    }
    this.#young = []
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
