import type { Random } from '../base/clock.js'
import { scramble } from '../base/scramble.js'

/** Counts in large odd steps and scrambles the count, so that neighbouring seeds give unrelated numbers. */
export function seededRandom(seed: number): Random {
  let count = scramble(seed)
  return () => {
    count = (count + 0x9e3779b9) | 0
    return scramble(count) / 2 ** 32
  }
}
