import { OptionError } from '../../base/errors.js'
import { checkFunction, checkOptionNames, optionError, toChoice } from '../../base/options.js'
import type { Definition } from '../../contract/contract.js'
import type { Version } from '../../contract/version.js'
import type { Key } from '../../entry/keys.js'
import { type AdoptFormat, customFormat, FORMATS, type Format, type FormatName } from './formats.js'

/** Where code from before stillwarm keeps this cache's items. */
export interface AdoptOptions<K = Key> {
  /** The whole name of an item's old key. */
  readonly key: (key: K) => string
  /**
   * How old code writes its values, and so how stillwarm writes them for it.
   *
   * - ISO strings with an offset and JSON `Buffer`s become `Date`s and bytes, and an instance's own JSON becomes that
   *   instance, where the schema says so.
   * - telejson's repeated references, functions, symbols, `RegExp`s and `Error`s are not adopted. Nor, under
   *   `'json'`, is a value with one of its markers, such as `'_undefined_'`.
   * - An entry in bentocache's grace period or cachified's `swr` is stale, and `staleWhileRevalidate` is written as
   *   `swr`. With `'json'`, `'telejson'` or your own format, nothing is served stale.
   * - JSON that stillwarm writes ends in 17 bytes of white space, by which it knows its own writes.
   */
  readonly format: FormatName | AdoptFormat
  /** The version of the contract that old entries hold. It may be left out for version 1 under `auto`. */
  readonly version?: number
  /**
   * The reverse of `key`, for `clear` and `backfill`; `undefined` for a name that is not this cache's.
   * Default: the text that `key` wraps.
   */
  readonly keyOf?: (name: string) => NoInfer<K> | undefined
  /**
   * Old code's delete of an empty key leaves no trace. By default nothing is served that such a delete could
   * have been meant for, which in most formats costs a second load for each miss. `'trust'` saves that, and is
   * safe if old code never deletes, or has stopped.
   *
   * With `'telejson'` and `'cachified'`, a placeholder catches that delete, for two more writes on each miss and no
   * second load. In the other formats, "not found" and values with no old form are not cached.
   */
  readonly emptyKeys?: 'reload' | 'trust'
  /** With keyv 4: its namespace, so that its `clear()` always reaches what stillwarm writes. */
  readonly namespace?: string
}

export interface AdoptSettings {
  readonly key: (key: Key) => unknown
  readonly keyOf: ((name: string) => Key | undefined) | undefined
  readonly format: Format
  readonly version: Version
  readonly trustsEmptyKeys: boolean
  readonly namespace: string | undefined
}

export function toAdopt({ name, versions }: Definition, given: unknown): AdoptSettings {
  const owner = `${name}: adopt`
  checkOptionNames(owner, given, ['key', 'format', 'version', 'keyOf', 'emptyKeys', 'namespace'])
  const options = given as AdoptOptions
  checkFunction(`${owner}.key`, options.key ?? null)
  checkFunction(`${owner}.keyOf`, options.keyOf)
  const numbers = versions.map(({ number }) => number)
  const number = options.version ?? (versions[0]?.auto ? 1 : undefined)
  // Whoever raises the number of an `auto` contract may not think of `adopt`, and old entries still mean dollars.
  if (versions[0]?.auto && options.version === undefined && numbers[0] !== 1) {
    throw new OptionError(
      `${owner} would take old code's values for those of version ${numbers[0]}. If they mean the same, say so with adopt.version: ${numbers[0]}. If not, remove adopt once old code is gone, or use numbered versions.`,
    )
  }
  const version = versions[numbers.indexOf(toChoice(`${owner}.version`, number, numbers))] as Version
  const { emptyKeys = 'reload', namespace } = options
  if (namespace !== undefined && (typeof namespace !== 'string' || options.format !== 'keyv'))
    throw optionError(`${owner}.namespace`, "a string, beside format: 'keyv'", namespace)
  return {
    key: options.key,
    keyOf: options.keyOf,
    format: toFormat(`${owner}.format`, options.format),
    version,
    trustsEmptyKeys: toChoice(`${owner}.emptyKeys`, emptyKeys, ['reload', 'trust']) === 'trust',
    namespace,
  }
}

function toFormat(owner: string, given: unknown): Format {
  if (typeof given === 'string' && Object.hasOwn(FORMATS, given)) return FORMATS[given as FormatName]
  if (typeof given !== 'object' || given === null) {
    const names = Object.keys(FORMATS).map((name) => `'${name}'`)
    throw optionError(owner, `${names.join(', ')} or { decode, encode }`, given)
  }
  checkOptionNames(owner, given, ['decode', 'encode'])
  for (const method of ['decode', 'encode'] as const) {
    if (typeof (given as AdoptFormat)[method] !== 'function')
      throw new OptionError(`${owner}.${method} must be a function.`)
  }
  return customFormat(given as AdoptFormat)
}
