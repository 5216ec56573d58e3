import { type Clock, type Random, systemClock } from '../base/clock.js'
import { OptionError } from '../base/errors.js'
import {
  checkFunction,
  checkOptionNames,
  type Duration,
  optionError,
  toChoice,
  toCount,
  toMilliseconds,
} from '../base/options.js'
import type { Store } from '../store/store.js'
import type { Context } from './context.js'
import { LANES } from './keys.js'
import { PAGE_BYTES } from './log.js'

/** The options of {@link regionalStore}. Only `here` and `replicaLag` should differ between regions. */
export interface RegionalStoreOptions {
  /** The name of the region that this process runs in. */
  readonly here: string
  /** The name of the region whose store keeps the budgets, the throttles and the go-live times. */
  readonly home: string
  /**
   * Each region's store by its name, this one's included. Each must answer within 2 seconds, even under a longer
   * `storeTimeout`: a write that this region takes longer to record rejects.
   */
  readonly regions: Readonly<Record<string, Store>>
  /** While another region has not been heard from for this long, no older entry is served. Default: `'30s'`. */
  readonly maxLag?: Duration | undefined
  /** For how long what another region invalidated is not stored, since the local replica may be behind. Default: 0. */
  readonly replicaLag?: Duration | undefined
  /** The most bytes of keys that this region keeps for the others. One that misses more drops its entries. Default: 32 MB. */
  readonly maxBacklog?: number | undefined
  /** Give it the same clock as its clients and stores. Default: the system's. */
  readonly clock?: Clock | undefined
  /** Where ids come from. Default: `Math.random`. */
  readonly random?: Random | undefined
}

export interface Settings extends Omit<Context, 'keys' | 'link' | 'linkTo' | 'events'> {
  readonly stores: ReadonlyMap<string, Store>
}

const OPTIONS = ['here', 'home', 'regions', 'maxLag', 'replicaLag', 'maxBacklog', 'clock', 'random']
const SHORTEST_MAX_LAG_MS = 1000
const SMALLEST_BACKLOG = 2 * LANES.length * PAGE_BYTES

// Held from the start, so that a test which stubs Math.random does not give every batch one stamp.
const systemRandom = Math.random

export function toSettings(options: RegionalStoreOptions): Settings {
  checkOptionNames('regionalStore', options, OPTIONS)
  const { regions, replicaLag = 0, clock = systemClock, random = systemRandom } = options
  const stores = toStores(regions)
  const names = [...stores.keys()].sort()
  const [here, home] = [toChoice('here', options.here, names), toChoice('home', options.home, names)]
  const maxLag = toMilliseconds('maxLag', options.maxLag ?? '30s')
  if (maxLag < SHORTEST_MAX_LAG_MS) throw optionError('maxLag', 'a second or more', options.maxLag)
  const maxBacklog = toCount('maxBacklog', options.maxBacklog ?? 32 * 1024 * 1024)
  if (maxBacklog < SMALLEST_BACKLOG)
    throw optionError('maxBacklog', `${SMALLEST_BACKLOG} bytes or more`, maxBacklog)
  if (typeof clock?.after !== 'function') throw optionError('clock', 'a Clock', clock)
  checkFunction('random', random)
  return {
    ...{ here, home, stores, maxLag, maxBacklog, clock, random },
    peers: names.filter((name) => name !== here),
    replicaLag: replicaLag === 0 ? 0 : toMilliseconds('replicaLag', replicaLag),
  }
}

function toStores(regions: RegionalStoreOptions['regions']): Map<string, Store> {
  if (typeof regions !== 'object' || regions === null || Array.isArray(regions))
    throw optionError('regions', 'an object with a store for each region', regions)
  const stores = new Map<string, Store>()
  for (const [name, store] of Object.entries(regions)) {
    if (!/^\w[\w.-]{0,63}$/.test(name))
      throw optionError("A region's name", 'up to 64 letters, digits, dots, dashes and underscores', name)
    if (typeof store?.retain !== 'function')
      throw optionError(`regions.${name}`, 'a store, such as redisStore(…)', store)
    const twin = [...stores].find(
      ([, other]) => other === store || (store.identity && other.identity === store.identity),
    )
    if (twin)
      throw new OptionError(`The regions "${twin[0]}" and "${name}" have the same store. Give each its own.`)
    stores.set(name, store)
  }
  if (stores.size < 2)
    throw new OptionError('regions must name two regions or more. With one, use its store as it is.')
  return stores
}
