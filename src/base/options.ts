import ms from 'ms'
import { OptionError } from './errors.js'

/**
 * A length of time: a number of milliseconds, or a string such as `'500ms'`, `'30s'`, `'5m'`, `'1h'` or `'2
 * days'`. One that is malformed, negative or infinite is refused with an `OptionError`.
 *
 * @example
 * ```ts
 * client.cache(userProfile, { ttl: '1h', timeout: 2500 })
 * ```
 */
export type Duration = number | string

const LONGEST_DURATION = ms('100y')

export function optionError(option: string, expected: string, given: unknown): OptionError {
  return new OptionError(`${option} must be ${expected}, not ${show(given)}.`)
}

/** A duration in whole milliseconds, above zero. */
export function toMilliseconds(option: string, given: unknown): number {
  const parsed = typeof given === 'string' && given.trim() ? ms(given.trim() as ms.StringValue) : given
  if (typeof parsed === 'number' && parsed > 0 && parsed <= LONGEST_DURATION) return Math.ceil(parsed)
  throw optionError(option, "a finite duration above zero, in milliseconds or like '5m'", given)
}

export function toCount(option: string, given: unknown): number {
  if (typeof given === 'number' && Number.isSafeInteger(given) && given > 0) return given
  throw optionError(option, 'a whole number above zero', given)
}

export function toShare(option: string, given: unknown): number {
  if (typeof given === 'number' && given >= 0 && given <= 1) return given
  throw optionError(option, 'a number from 0 to 1', given)
}

export function toChoice<const T>(option: string, given: unknown, choices: readonly T[]): T {
  if (choices.includes(given as T)) return given as T
  throw optionError(option, `one of ${choices.map(show).join(', ')}`, given)
}

export function checkFunction(option: string, given: unknown): void {
  if (given !== undefined && typeof given !== 'function') throw optionError(option, 'a function', given)
}

/** Refuses a misspelt option, which would otherwise be a default applied in silence. */
export function checkOptionNames(owner: string, options: unknown, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw optionError(owner, 'an object', options)
  }
  for (const name of Object.keys(options)) {
    if (!known.includes(name)) {
      throw new OptionError(`${owner} has no option ${show(name)}. It takes: ${known.join(', ')}.`)
    }
  }
}

function show(given: unknown): string {
  // A string with an @ may be a URL in the wrong place, password and all.
  if (typeof given === 'string') return given.includes('@') ? 'this string' : JSON.stringify(given)
  if (typeof given === 'function') return 'a function'
  if (Array.isArray(given)) return 'an array'
  return typeof given === 'object' && given !== null ? 'an object' : String(given)
}
