import { ContentionError, OptionError } from '../base/errors.js'
import { optionError, toCount } from '../base/options.js'
import { toLimits } from '../origin/limits.js'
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
import { LIMITS, type Limit, type OriginStatus, originStatus } from './origins.js'
import { checkIsHome } from './regions.js'

/** What is left out stays as it is, so pausing and resuming keep the limits. With nothing, nothing is written. */
export interface ThrottleChange extends Throttle {
  /** Goes back to the limits in the code. */
  readonly reset?: boolean | undefined
  /** Confirms a limit above the code's. */
  readonly yes?: boolean | undefined
}

/** A limit that was not set. If it `isRaise`, it would be with `yes`. */
export class LimitRefused extends OptionError {
  constructor(
    message: string,
    readonly limit: Limit,
    readonly isRaise: boolean,
  ) {
    super(message)
  }
}

const MAX_RACES = 16
/** More than this is taken for a slip of the hand, unless the code itself allows as much. */
const MOST = { concurrency: 10_000, perSecond: 100_000 }
const UNITS = { concurrency: 'at once', perSecond: 'a second' }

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
  await checkIsHome(place)
  if ((concurrency ?? perSecond) !== undefined) checkLimits(await originStatus(place, fleet, origin), change)
  if (reset || isSetting) await store(place, origin, change)
  return originStatus(place, fleet, origin)
}

/** When an operator last changed a throttle, on the store's clock, or 0. It tells one that was ended from one that was lost. */
export async function throttleChangedAt(place: Place, origin: string): Promise<number> {
  return Number((await readKey(place, changedKey(place, origin)))?.toString()) || 0
}

function changedKey({ keyspace }: Place, origin: string): string {
  return keyspace.control(`throttle-changed:${origin}`)
}

function checkLimits({ name, configured, throttle: standing }: OriginStatus, change: ThrottleChange): void {
  const calls = (limit: Limit, count: number): string => `${count.toLocaleString('en-US')} ${UNITS[limit]}`
  const raises: [Limit, string][] = []
  for (const limit of LIMITS) {
    const [wanted = 0, inCode] = [change[limit], configured?.[limit]]
    const most = Math.max(MOST[limit], inCode ?? 0)
    if (wanted > most) {
      const message = `${calls(limit, wanted)} is more than a throttle can allow. Give ${calls(limit, most)} at most.`
      throw new LimitRefused(message, limit, false)
    }
    // Where no heartbeat gives the code's limits, as just after a restart, the defaults stand in for them.
    const allowed = (configured ?? toLimits(name, {}))[limit] ?? Infinity
    // Coming down from a limit that was raised needs no second thought.
    if (wanted > Math.max(allowed, standing?.[limit] ?? 0)) {
      const source = configured ? 'the code allows' : 'no instance names it and the default is'
      raises.push([limit, `${calls(limit, wanted)}, where ${source} ${calls(limit, allowed)}`])
    }
  }
  if (!raises[0] || change.yes) return
  const message = `That raises ${name} to ${raises.map(([, words]) => words).join(', and to ')}.`
  throw new LimitRefused(message, raises[0][0], true)
}

/** Conditional, so that two operators' changes both count. */
async function store(place: Place, origin: string, change: ThrottleChange): Promise<void> {
  const key = throttleKey(place.keyspace, origin)
  const bytes = Buffer.from(`${Math.round(place.link.store.now())}`)
  // A store that is full refuses this, and must still take a resume.
  await place.link.tryWrite({
    key: changedKey(place, origin),
    when: 'always',
    action: 'put',
    bytes,
    ttl: THROTTLE_TTL_MS,
  })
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
