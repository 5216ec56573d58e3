import { AsyncResource } from 'node:async_hooks'
import nodeTimers, { setImmediate } from 'node:timers'

/** Stops a timer or a subscription. Calling it again does nothing. */
export type Cancel = () => void

/**
 * Where stillwarm gets the time and its timers. The default is the system's. In a test, give one
 * `fakeClock()` to the store and to every client, and a whole fleet runs on simulated time.
 *
 * @example
 * ```ts
 * import { createClient, memoryStore } from 'stillwarm'
 * import { fakeClock } from 'stillwarm/testing'
 *
 * const clock = fakeClock()
 * const client = createClient({ clock, store: memoryStore({ clock }) })
 * ```
 */
export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number
  /**
   * Calls back once after `ms`, unless the result is called first. A `weak` timer does not keep the process
   * alive.
   */
  after(ms: number, callback: () => void, weak?: boolean): Cancel
  /** Calls back once the work and the I/O that are ready now have run. */
  defer(callback: () => void): void
}

/**
 * Gives a number from 0 up to but not including 1, as `Math.random` does. A seeded one makes a test
 * repeatable.
 */
export type Random = () => number

// Timers start in the context that loaded this module, so that they neither run in nor keep alive the
// AsyncLocalStorage of whichever request happened to set them.
const detached = new AsyncResource('stillwarm')

/** Runs `task` in an async context that was captured earlier, or else outside every request's. */
export function runIn<T>(scope: AsyncResource | undefined, task: () => T): T {
  // A new resource each time, since `enterWith` in the task would change a shared one for good.
  return (scope ?? detached.runInAsyncScope(() => new AsyncResource('stillwarm'))).runInAsyncScope(task)
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER = 2 ** 31 - 1

/** Jest's and Vitest's fake timers move `Date.now`, so timeouts must follow them too. This is their mark. */
const isFake = (schedule: object): boolean => 'clock' in schedule

/** Taken early, since Jest fakes it too. */
const { nextTick } = process

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, callback, weak) {
    const { setTimeout, clearTimeout } = isFake(globalThis.setTimeout) ? globalThis : nodeTimers
    const timer = detached.runInAsyncScope(() => setTimeout(callback, Math.min(ms, LONGEST_TIMER)))
    if (weak) timer.unref?.()
    return () => {
      // Node dismantles its list for a duration when the last strong timer in it is cleared, and every round trip's
      // deadline would build it again. For a weak timer the list is left until it is due.
      timer.unref?.()
      clearTimeout(timer)
    }
  },
  defer(callback) {
    // Fake time would jump ahead while a read waited for a real turn, before its timeout was set. A tick that is
    // queued from a microtask runs once no microtask is left, and needs no advancing.
    if (isFake(globalThis.setTimeout) && !isFake(nextTick))
      detached.runInAsyncScope(() => Promise.resolve().then(() => nextTick(callback)))
    else detached.runInAsyncScope(() => setImmediate(callback))
  },
}

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve))
}

/** Resolves once `work` has ended in any way, or after `ms` if that is sooner. */
export function waitAtMost(clock: Clock, ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const cancel = clock.after(ms, resolve)
    const end = (): void => {
      cancel()
      resolve()
    }
    work.then(end, end)
  })
}

export function nextTurn(clock: Clock): Promise<void> {
  return new Promise((resolve) => clock.defer(resolve))
}
