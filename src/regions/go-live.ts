// The world has one go-live record for each version, at home. A read must not wait for home, so each region keeps
// a copy under the same key, which is all that clients see. The earliest time stands everywhere:
//
// - A time that a client writes travels in the log, so a region knows it before its own deploy begins.
// - Whenever a client announces a version, the copy and home's record take the earlier of the two. That restores
//   whichever was lost.

import { StoreError } from '../base/errors.js'
import { timeIn } from '../registry/go-live.js'
import { unchanged } from '../store/condition.js'
import type { StoreLink } from '../store/link.js'

const RECORD_TTL_MS = 90 * 86_400_000
/**
 * The gap between two stores' clocks is known only to within a round trip. If any earlier time counted, each trip
 * there and back could move the record earlier again.
 */
const TOLERANCE_MS = 500
const MAX_RACES = 8

/** Gives the record under `key` a time that was taken on the clock of `source`, unless it has one as early. */
export async function lowerGoLive(
  target: StoreLink,
  key: string,
  time: number,
  source: StoreLink,
): Promise<void> {
  if (!Number.isFinite(time)) return
  let seen = await readAndSetClock(target, key)
  const translated = Math.round(time + target.store.now() - source.store.now())
  const bytes = Buffer.from(`${translated}`)
  for (let races = 0; timeIn(seen) - translated > TOLERANCE_MS; races++) {
    if (races === MAX_RACES) throw new StoreError('A go-live record kept changing.')
    const result = await target.write({
      key,
      when: unchanged(seen),
      action: 'put',
      bytes,
      ttl: RECORD_TTL_MS,
    })
    if (result.applied) return
    seen = result.current
  }
}

/** Brings a region's copy and home's record to the earlier of their times. Rejects if either store fails. */
export async function shareGoLive(here: StoreLink, home: StoreLink, key: string): Promise<void> {
  const [own, shared] = await Promise.all([readAndSetClock(here, key), readAndSetClock(home, key)])
  await Promise.all([lowerGoLive(here, key, timeIn(shared), home), lowerGoLive(home, key, timeIn(own), here)])
}

/** A refused write gives what the key holds. Unlike a read, it also sets this process's idea of the store's clock. */
async function readAndSetClock(link: StoreLink, key: string): Promise<Buffer | null> {
  return (await link.write({ key, when: 'absent', action: 'inspect' })).current
}
