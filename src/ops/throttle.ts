import { ContentionError, OptionError } from '../base/errors.js'
import { optionError, toCount } from '../base/options.js'
import {
  decodeThrottle,
  encodeThrottle,
  THROTTLE_TTL_MS,
  type Throttle,
  throttleKey,
} from '../origin/throttle.js'
import { type Place, survey } from '../registry/registry.js'
import { unchanged } from '../store/condition.js'
import { readKey } from './entries.js'
import { type OriginStatus, originStatus } from './origins.js'

/** What is left out stays as it is, so pausing and resuming keep the limits. With nothing, nothing is written. */
export interface ThrottleChange extends Throttle {
  /** Goes back to the limits in the code. */
  readonly reset?: boolean | undefined
}

const MAX_RACES = 16

/** Changes an origin's limits for the whole fleet, and gives the origin as it then stands. */
export async function throttle(place: Place, origin: string, change: ThrottleChange): Promise<OriginStatus> {
  const { concurrency, perSecond, paused, reset } = change
  if (typeof origin !== 'string' || !origin) throw optionError('The origin', 'a name', origin)
  if (concurrency !== undefined) toCount('concurrency', concurrency)
  if (perSecond !== undefined && !(Number.isFinite(perSecond) && perSecond > 0)) {
    throw optionError('perSecond', 'a number above zero', perSecond)
  }
  const isSetting = (concurrency ?? perSecond ?? paused) !== undefined
  if (reset && isSetting) throw new OptionError('A reset takes no limits. Reset first, then set them.')
  // First, so that a store whose registry cannot be read fails before anything has changed.
  const { fleet } = await survey(place)
  if (reset || isSetting) await store(place, origin, change)
  return originStatus(place, fleet, origin)
}

/** Conditional, so that two operators' changes both count. */
async function store(place: Place, origin: string, change: ThrottleChange): Promise<void> {
  const key = throttleKey(place.keyspace, origin)
  for (let races = 0; races < MAX_RACES; races++) {
    const seen = await readKey(place, key)
    const before = change.reset ? undefined : decodeThrottle(seen)
    const next: Throttle = {
      concurrency: change.concurrency ?? before?.concurrency,
      perSecond: change.perSecond ?? before?.perSecond,
      paused: change.paused ?? before?.paused,
    }
    const when = unchanged(seen)
    const { applied } = await place.link.write(
      next.concurrency || next.perSecond || next.paused
        ? { key, when, action: 'put', bytes: encodeThrottle(next), ttl: THROTTLE_TTL_MS }
        : { key, when: 'always', action: 'remove' },
    )
    if (applied) return
  }
  throw new ContentionError(`The throttle of "${origin}" kept changing. Try again.`)
}
