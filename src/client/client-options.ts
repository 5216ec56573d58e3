import { type Clock, type Random, systemClock } from '../base/clock.js'
import { isPlainObject } from '../base/objects.js'
import {
  checkFunction,
  checkOptionNames,
  type Duration,
  optionError,
  toMilliseconds,
} from '../base/options.js'
import { type OriginOptions, toLimits } from '../origin/limits.js'
import { branchStore } from '../store/branch/index.js'
import { memoryStore } from '../store/memory/index.js'
import type { Store } from '../store/store.js'
import type { RuntimeSettings } from './runtime.js'
import type { GeneratedTypes } from './wrap/types.js'

/** Options of `createClient`. Durations are milliseconds, or strings such as `'5m'`. */
export interface ClientOptions<Types extends GeneratedTypes = GeneratedTypes> {
  /** Where entries live, such as `redisStore(url)`. Default: a `memoryStore()` of this client's own. */
  readonly store?: Store
  /** The `types` of `stillwarm.gen.ts`, which `wrap` uses where it is given no schema. */
  readonly types?: Types
  /** Starts every key. Clients that share a store and a prefix are one fleet. Default: `'sw'`. */
  readonly prefix?: string
  /** Works in a copy-on-write branch of the fleet's cache, such as a pull request's. */
  readonly branch?: string | undefined
  /** How long a silent store is waited for. Default: `'500ms'`. */
  readonly storeTimeout?: Duration
  /** Budgets, by the origin's name. */
  readonly origins?: Readonly<Record<string, OriginOptions>>
  /** Given each background job, on hosts that freeze a process once it has answered. */
  readonly waitUntil?: (job: Promise<void>) => unknown
  /** All of the client's time, such as `fakeClock()` in a test. Default: the system's. */
  readonly clock?: Clock
  /** All of the client's randomness, for a test that must repeat exactly. Default: `Math.random`. */
  readonly random?: Random
}

const OPTIONS = [
  'store',
  'types',
  'prefix',
  'branch',
  'storeTimeout',
  'origins',
  'waitUntil',
  'clock',
  'random',
]

// Held from the start, so that a test which stubs Math.random does not give every write one id.
const systemRandom = Math.random

/** Checks the options of `createClient`, and fills in their defaults. */
export function toRuntimeSettings(options: ClientOptions): RuntimeSettings {
  checkOptionNames('createClient', options, OPTIONS)
  const {
    prefix = 'sw',
    storeTimeout = 500,
    origins = {},
    clock = systemClock,
    random = systemRandom,
  } = options
  const { store = memoryStore({ clock }), waitUntil, branch, types } = options
  if (typeof store?.retain !== 'function') throw optionError('store', 'memoryStore() or redisStore(…)', store)
  if (typeof prefix !== 'string' || !/^[^!]+$/.test(prefix))
    throw optionError('prefix', 'a string with no "!"', prefix)
  if (types !== undefined && !isPlainObject(types))
    throw optionError('types', 'the `types` of stillwarm.gen.ts', types)
  if (!isPlainObject(origins)) throw optionError('origins', 'an object', origins)
  if (typeof clock?.after !== 'function') throw optionError('clock', 'a clock, such as fakeClock()', clock)
  checkFunction('waitUntil', waitUntil)
  checkFunction('random', random)
  const timeout = toMilliseconds('storeTimeout', storeTimeout)
  return {
    store:
      branch === undefined ? store : branchStore(store, { prefix, name: branch, clock, random, timeout }),
    prefix,
    storeTimeout: timeout,
    origins: new Map(Object.entries(origins).map(([name, limits]) => [name, toLimits(name, limits)])),
    waitUntil,
    clock,
    random,
  }
}
