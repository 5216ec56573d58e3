import { setImmediate as yieldToSockets } from 'node:timers/promises'
import { seededRandom } from '../src/testing/seeded-random.js'
import type { Read } from './entrant.js'

/** What the caller saw in one round. Times are in milliseconds. */
export interface Timing {
  readonly operations: number
  readonly elapsed: number
  readonly p50: number
  readonly p99: number
}

/** Timing every read would be a good part of the fastest ones' cost. */
const SAMPLE_EVERY = 15
/** Replies are not read during a nap, so this is the most that one adds to a latency. */
const LONGEST_NAP_MS = 0.1
const neverNotified = new Int32Array(new SharedArrayBuffer(4))

function summarize(operations: number, elapsed: number, latencies: number[]): Timing {
  latencies.sort((a, b) => a - b)
  const quantile = (share: number): number => latencies[Math.floor(latencies.length * share)] ?? Number.NaN
  return { operations, elapsed, p50: quantile(0.5), p99: quantile(0.99) }
}

/** Keeps `inFlight` reads going for `ms`. */
export async function closedLoop(
  read: Read,
  nextKey: () => string,
  inFlight: number,
  ms: number,
): Promise<Timing> {
  const latencies: number[] = []
  const start = performance.now()
  let now = start
  let reads = 0
  const lane = async (): Promise<void> => {
    while (now < start + ms) {
      if (reads++ % SAMPLE_EVERY !== 0) {
        await read(nextKey())
        continue
      }
      const began = performance.now()
      await read(nextKey())
      now = performance.now()
      latencies.push(now - began)
    }
  }
  await Promise.all(Array.from({ length: inFlight }, lane))
  return summarize(reads, performance.now() - start, latencies)
}

/**
 * Starts `perSecond` reads a second for `ms`, at random moments and however long each takes, as users would.
 * A read is timed from when it was due, so a stall counts against every read that it held up.
 *
 * A timer would release a millisecond's reads at once, which favours a cache that batches. This naps instead,
 * which blocks the thread, so whatever is measured must be in another process.
 */
export async function openLoop(
  read: Read,
  nextKey: () => string,
  perSecond: number,
  ms: number,
): Promise<Timing> {
  const random = seededRandom(1)
  const nextGap = (): number => (-1000 * Math.log(1 - random())) / perSecond
  const timed = async (due: number): Promise<number> => {
    await read(nextKey())
    return performance.now() - due
  }
  const reads: Promise<number>[] = []
  const start = performance.now()
  for (let due = start; due < start + ms; due += nextGap()) {
    while (performance.now() < due) {
      await yieldToSockets()
      Atomics.wait(neverNotified, 0, 0, Math.min(due - performance.now(), LONGEST_NAP_MS))
    }
    reads.push(timed(due))
  }
  const elapsed = performance.now() - start
  return summarize(reads.length, elapsed, await Promise.all(reads))
}
