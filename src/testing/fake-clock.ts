import { AsyncResource } from 'node:async_hooks'
import { setImmediate } from 'node:timers'
import type { Clock } from '../base/clock.js'
import { optionError } from '../base/options.js'

/** A clock that moves only when told to. `defer` callbacks run by themselves, even while it stands. */
export interface FakeClock extends Clock {
  /** How many timers are set that would keep a process alive. It should be 0 once every client is closed. */
  readonly strongTimers: number
  /**
   * Moves `ms` ahead, firing timers in order. All the work that one timer starts runs before the next fires.
   */
  advance(ms: number): Promise<void>
  /** Moves ahead only until `promise` settles, and rejects if it never will. Real I/O is not waited for. */
  run<T>(promise: PromiseLike<T>): Promise<T>
}

interface Timer {
  readonly due: number
  readonly order: number
  readonly callback: () => void
  readonly weak: boolean
  /** Its place in the heap, or -1 once it has fired or been cancelled. */
  index: number
}

/** A call of `advance` or `run`. Time moves only while there is one. */
interface Driver {
  /** Where an `advance` ends. A `run` ends with its promise. */
  readonly until: number
  finish(): void
  fail(error: unknown): void
}

/** How long `run` lets weak timers, such as a heartbeat, be all that happens. */
const PATIENCE_MS = 3_600_000

/** The real event loop gets a turn this often, so that a test's timeout can end an endless loop. */
const STEPS_PER_TURN = 4096

const detached = new AsyncResource('stillwarm')

/**
 * A clock for tests, which moves only when told to. Give the same one to the store and to every client.
 *
 * @param start The time to begin at, in epoch milliseconds. Default: the start of 2030, UTC.
 *
 * @example
 * ```ts
 * import { createClient, memoryStore } from 'stillwarm'
 * import { fakeClock } from 'stillwarm/testing'
 *
 * const clock = fakeClock()
 * const cache = createClient({ clock, store: memoryStore({ clock }) }).cache(userProfile, { ttl: '1h' })
 *
 * await cache.set('u1', profile)
 * await clock.advance(2 * 3_600_000)
 * await cache.get('u1') // undefined: it has expired
 * ```
 */
export function fakeClock(start: number = Date.UTC(2030, 0, 1)): FakeClock {
  if (!Number.isFinite(start)) throw optionError('start', 'milliseconds since the epoch', start)
  const timers: Timer[] = []
  const deferred: (() => void)[] = []
  const drivers = new Set<Driver>()
  let now = start
  let lastStrong = start
  let strongTimers = 0
  let timersSet = 0
  let steps = 0
  let awake = false

  // A tick queued from a microtask runs once no microtask is left, at a fraction of setImmediate's cost.
  const stepOnTick = (): void => process.nextTick(step)
  const stepSoon = (): void => {
    if (++steps % STEPS_PER_TURN === 0) setImmediate(step)
    else void Promise.resolve().then(stepOnTick)
  }

  function wake(): void {
    if (awake) return
    awake = true
    detached.runInAsyncScope(stepSoon)
  }

  function step(): void {
    if (deferred.length === 0 && drivers.size === 0) {
      awake = false
      return
    }
    stepSoon()
    try {
      const callback = deferred.shift() ?? moveTime()
      callback?.()
    } catch (error) {
      if (drivers.size === 0) throw error
      failDrivers(error)
    }
  }

  /** Goes to the next timer or to the end of an `advance`, whichever is first, and gives what to call there. */
  function moveTime(): (() => void) | undefined {
    const timer = timers[0]
    let first: Driver | undefined
    for (const driver of drivers) if (driver.until < (first?.until ?? Infinity)) first = driver
    if (first && (!timer || timer.due > first.until)) {
      now = lastStrong = first.until
      drivers.delete(first)
      return first.finish
    }
    if (!timer) throw stuck('no timer is left')
    if (first || strongTimers > 0) lastStrong = timer.due
    else if (timer.due - lastStrong > PATIENCE_MS) throw stuck('an hour holds nothing but weak timers')
    now = timer.due
    cancel(timer)
    return timer.callback
  }

  function cancel(timer: Timer): void {
    if (timer.index < 0) return
    if (!timer.weak) strongTimers--
    const last = timers.pop() as Timer
    if (last !== timer) place(timers, last, timer.index)
    timer.index = -1
  }

  function drive(driver: Driver): void {
    drivers.add(driver)
    lastStrong = now
    wake()
  }

  function failDrivers(error: unknown): void {
    for (const driver of drivers) driver.fail(error)
    drivers.clear()
  }

  return {
    get strongTimers() {
      return strongTimers
    },
    now: () => now,
    after(ms, callback, weak = false) {
      const timer: Timer = { due: now + Math.max(ms || 0, 0), order: timersSet++, callback, weak, index: -1 }
      if (!weak) strongTimers++
      place(timers, timer, timers.length)
      return () => cancel(timer)
    },
    defer(callback) {
      deferred.push(callback)
      wake()
    },
    advance: (ms) =>
      new Promise((finish, fail) => {
        if (!Number.isFinite(ms) || ms < 0) throw optionError('ms', 'a finite number, zero or more', ms)
        drive({ until: now + ms, finish, fail })
      }),
    run: (promise) =>
      new Promise((resolve, fail) => {
        const driver: Driver = { until: Infinity, finish: () => drivers.delete(driver), fail }
        drive(driver)
        Promise.resolve(promise).finally(driver.finish).then(resolve, fail)
      }),
  }
}

function stuck(why: string): Error {
  return new Error(`The promise given to run() cannot settle on this clock: ${why}.`)
}

function isBefore(a: Timer, b: Timer): boolean {
  return a.due < b.due || (a.due === b.due && a.order < b.order)
}

/** Puts `timer` into the binary heap, starting from the vacant place `from`. */
function place(heap: Timer[], timer: Timer, from: number): void {
  let hole = from
  const fillWith = (other: Timer): void => {
    const vacated = other.index
    heap[hole] = other
    other.index = hole
    hole = vacated
  }
  while (hole > 0) {
    const parent = heap[(hole - 1) >> 1] as Timer
    if (!isBefore(timer, parent)) break
    fillWith(parent)
  }
  for (;;) {
    const left = heap[2 * hole + 1]
    const right = heap[2 * hole + 2]
    const child = left && right && isBefore(right, left) ? right : left
    if (!child || !isBefore(child, timer)) break
    fillWith(child)
  }
  fillWith(timer)
}
