import { OptionError } from '../../base/errors.js'
import {
  checkOptionNames,
  type Duration,
  optionError,
  toChoice,
  toCount,
  toMilliseconds,
  toShare,
} from '../../base/options.js'
import type { Version } from '../../contract/version.js'
import type { Settings } from '../settings.js'

interface RuleOptions {
  /** Fields that differ on every load, such as `'fetchedAt'` or `'lines[].signedUrl'`. */
  readonly ignore?: readonly string[] | undefined
  /**
   * How long an invalidation may take to follow a change at the origin. A difference counts only if the entry is
   * still the same write after this long. Default: `'5s'`.
   *
   * Entries within this long of their TTL are skipped.
   */
  readonly grace?: Duration | undefined
  /** Deletes an entry that is wrong, unless it has been written again since, or differs only where two loads do. Default: false. */
  readonly repair?: boolean | undefined
}

/** A cache's `verify` option. */
export interface ContinuousVerifyOptions extends RuleOptions {
  /** The share of hits in the store, from 0 to 1, whose entry is compared with its origin in the background. */
  readonly rate: number
}

/** Options of `cache.verify`. It ignores what the cache's `verify` option does, and has its `grace` and `repair` by default. */
export interface VerifyOptions extends RuleOptions {
  /** The most entries to check, chosen at random. Default: 200. */
  readonly sample?: number | undefined
  /** Ends the run, which rejects with the signal's reason. */
  readonly signal?: AbortSignal | undefined
}

/** How entries are judged, checked. */
export interface Rules {
  readonly ignore: readonly string[]
  readonly grace: number
  readonly repair: boolean
}

export interface ContinuousSettings extends Rules {
  readonly rate: number
}

export interface RunSettings extends Rules {
  readonly sample: number
  readonly signal: AbortSignal | undefined
}

const RULES = ['ignore', 'grace', 'repair']
const DEFAULTS: Rules = { ignore: [], grace: 5000, repair: false }
const DEFAULT_SAMPLE = 200

export function toContinuous(settings: Settings, given: unknown): ContinuousSettings {
  const owner = `${settings.version.contract}: verify`
  checkOptionNames(owner, given, ['rate', ...RULES])
  checkLoader(settings)
  const options = given as ContinuousVerifyOptions
  return { ...toRules(settings.version, options, DEFAULTS), rate: toShare(`${owner}.rate`, options.rate) }
}

export function toRun(settings: Settings, options: VerifyOptions, defaults: Rules = DEFAULTS): RunSettings {
  const owner = `${settings.version.contract}: verify`
  checkOptionNames(owner, options, ['sample', 'signal', ...RULES])
  checkLoader(settings)
  const { sample = DEFAULT_SAMPLE, signal } = options
  if (signal !== undefined && typeof signal?.throwIfAborted !== 'function')
    throw optionError(`${owner}.signal`, 'an AbortSignal', signal)
  return {
    ...toRules(settings.version, options, defaults),
    sample: toCount(`${owner}.sample`, sample),
    signal,
  }
}

function checkLoader({ canLoad, version }: Settings): void {
  if (canLoad) return
  throw new OptionError(
    `${version.contract}: verify compares entries with what load or loadMany gives, and this cache has neither. Verify where the loader is.`,
  )
}

function toRules(version: Version, options: RuleOptions, defaults: Rules): Rules {
  const owner = `${version.contract}: verify`
  const { ignore = [], grace = defaults.grace, repair = defaults.repair } = options
  if (!Array.isArray(ignore)) throw optionError(`${owner}.ignore`, 'an array of paths', ignore)
  for (const path of ignore) {
    if (typeof path !== 'string' || !version.hasField(path))
      throw optionError('Each path that verify is to ignore', `a field of ${version.label}`, path)
  }
  return {
    ignore: [...defaults.ignore, ...ignore],
    grace: toMilliseconds(`${owner}.grace`, grace),
    repair: toChoice(`${owner}.repair`, repair, [true, false]),
  }
}
