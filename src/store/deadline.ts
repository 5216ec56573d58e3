import type { Cancel, Clock } from '../base/clock.js'

const MAX_EXTENSIONS = 4

/**
 * Calls `expire` once the store has had `timeout` to answer. Time in which this process was not
 * listening does not count, so that a stalled event loop is not taken for a dead store.
 */
export function deadline(
  clock: Clock,
  timeout: number,
  lastAnswer: () => number,
  expire: () => void,
): Cancel {
  // After a stall, timers run before the replies that came meanwhile are read. So the last tenth of the wait
  // has a timer of its own, set only when the first has fired, which gives those replies a turn.
  const tail = timeout / 10
  let extensions = 0
  let cancel: Cancel

  function wait(ms: number, isTail: boolean): void {
    const due = clock.now() + ms
    cancel = clock.after(ms, () => {
      const now = clock.now()
      // A timer that fires late shows a stall, and the wait starts again. It also restarts from each answer.
      const owed = now - due > Math.max(tail, 10) ? timeout : lastAnswer() + timeout - now
      if (owed > 2 * tail && extensions++ < MAX_EXTENSIONS) wait(Math.min(owed, timeout) - tail, false)
      else if (!isTail) wait(tail, true)
      else expire()
    })
  }

  wait(timeout - tail, false)
  return () => cancel()
}
