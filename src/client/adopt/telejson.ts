import { types } from 'node:util'

// cache-manager 5's Redis stores write telejson: JSON in which some strings stand for other values. It has no
// escapes, so a string that looks like a marker cannot be stored. The package itself is not used here, since
// it turns `_function_` markers into code.

const CONSTANTS = new Map([
  ['_undefined_', undefined],
  ['_NaN_', Number.NaN],
  ['_Infinity_', Number.POSITIVE_INFINITY],
  ['_-Infinity_', Number.NEGATIVE_INFINITY],
])
const PREFIX = /^_(date|bigint|duplicate|regexp|function|g?symbol)_/
const CLASS_FIELD = '_constructor-name_'
const ERROR_FIELD = '__isConvertedError__'

function isMarker(name: string, value: unknown): boolean {
  if (name === CLASS_FIELD || name === ERROR_FIELD) return true
  return typeof value === 'string' && (CONSTANTS.has(value) || PREFIX.test(value))
}

/** Whether telejson would read this JSON text differently from `JSON.parse`. */
export function hasMarkers(text: string): boolean {
  let found = false
  if (text.includes('"_')) {
    JSON.parse(text, (name, value) => {
      found ||= isMarker(name, value)
      return value
    })
  }
  return found
}

/** A reviver for `JSON.parse`. It throws for a marker that does not hold its data, or holds code. */
export function fromTelejson(name: string, value: unknown): unknown {
  if (!isMarker(name, value)) return value
  if (name === CLASS_FIELD) return undefined
  const text = String(value)
  if (CONSTANTS.has(text)) return CONSTANTS.get(text)
  if (text.startsWith('_date_')) return new Date(text.replace(PREFIX, ''))
  if (text.startsWith('_bigint_')) return BigInt(text.replace(PREFIX, ''))
  throw new TypeError('Not data.')
}

/** A replacer for `JSON.stringify`. */
export function toTelejson(this: Record<string, unknown>, name: string, value: unknown): unknown {
  // From the holder, since a Date's `toJSON` has already run on `value`.
  if (types.isDate(this[name])) return `_date_${value}`
  if (typeof value === 'bigint') return `_bigint_${value}`
  return typeof value === 'number' && !Number.isFinite(value) ? `_${value}_` : value
}
