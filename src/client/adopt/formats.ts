import { types } from 'node:util'
import { isPlainObject } from '../../base/objects.js'
import { fromTelejson, hasMarkers, toTelejson } from './telejson.js'

export type FormatName = 'json' | 'telejson' | 'keyv' | 'bentocache' | 'cachified'

/** A layout of your own for old entries. */
export interface AdoptFormat {
  /** The value in these bytes; `undefined` if old code would take them for a miss. */
  decode(bytes: Buffer): unknown
  /** The bytes that old code would store for `ttl` milliseconds; `undefined` if there are none. */
  encode(value: unknown, context: { readonly ttl: number }): string | Uint8Array | undefined
}

/** An entry as its own library reads it. Times are epoch milliseconds, and may be infinite. */
export interface OldEntry {
  /** `undefined` if the library would take it for a miss. */
  readonly value: unknown
  readonly freshUntil: number
  /** Until then, the library may serve it stale. */
  readonly usableUntil: number
  /** On the clock of the instance that wrote it, if the format records that. */
  readonly createdAt?: number
}

/** What an envelope may record of a write. */
export interface Stamp {
  /** When the value was read from its origin. */
  readonly createdAt: number
  readonly now: number
  readonly freshFor: number
  readonly staleWhileRevalidate: number
  readonly tags: readonly string[]
}

export interface Format {
  readonly name: FormatName | 'custom'
  /** Old code reads the expiry from the bytes, so the key may outlive it. */
  readonly holdsExpiry: boolean
  /** JSON that every read of the library takes for a missing key, if there is any. */
  readonly placeholder?: string
  /** Throws for bytes of another layout. */
  read(bytes: Buffer): OldEntry
  write(value: unknown, stamp: Stamp): string | Uint8Array | undefined
}

const NEVER = Number.POSITIVE_INFINITY
const KEYV_BYTES = ':base64:'

function timeless(value: unknown): OldEntry {
  return { value, freshUntil: NEVER, usableUntil: NEVER }
}

function objectOf(given: unknown): Record<string, unknown> {
  if (isPlainObject(given)) return given
  throw new TypeError('Not an envelope.')
}

function numberOr(given: unknown, otherwise: number): number {
  if (given === undefined || given === null) return otherwise
  if (typeof given === 'number') return given
  throw new TypeError('Not a time.')
}

/** A string that starts with a colon is bytes, or has had its own colon doubled. */
function fromKeyv(_: string, value: unknown): unknown {
  if (typeof value !== 'string' || value[0] !== ':') return value
  return value.startsWith(KEYV_BYTES) ? Buffer.from(value.slice(KEYV_BYTES.length), 'base64') : value.slice(1)
}

function toKeyv(this: Record<string, unknown>, name: string, value: unknown): unknown {
  // From the holder, since a Buffer's `toJSON` has already run on `value`.
  const original = this[name]
  if (types.isUint8Array(original)) return KEYV_BYTES + Buffer.from(original).toString('base64')
  return typeof value === 'string' && value[0] === ':' ? `:${value}` : value
}

export const FORMATS: Readonly<Record<FormatName, Format>> = {
  json: {
    name: 'json',
    holdsExpiry: false,
    read(bytes) {
      const text = bytes.toString()
      // The bytes do not show whether old code means such a string as a marker or as data.
      if (hasMarkers(text)) throw new TypeError('Perhaps telejson.')
      return timeless(JSON.parse(text))
    },
    write: (value) => JSON.stringify(value),
  },
  telejson: {
    name: 'telejson',
    holdsExpiry: false,
    placeholder: '"_undefined_"',
    read: (bytes) => timeless(JSON.parse(bytes.toString(), fromTelejson)),
    write: (value) => JSON.stringify(value, toTelejson),
  },
  keyv: {
    name: 'keyv',
    holdsExpiry: true,
    read(bytes) {
      const { value, expires, ...others } = objectOf(JSON.parse(bytes.toString(), fromKeyv))
      if (Object.keys(others).length > 0) throw new TypeError('Not an envelope.')
      const until = numberOr(expires, NEVER)
      return { value, freshUntil: until, usableUntil: until }
    },
    write: (value, { now, freshFor }) => JSON.stringify({ value, expires: now + freshFor }, toKeyv),
  },
  bentocache: {
    name: 'bentocache',
    holdsExpiry: true,
    read(bytes) {
      const { value, logicalExpiration, createdAt } = objectOf(JSON.parse(bytes.toString()))
      // Its grace period is whatever is left of the key's own life.
      const freshUntil = numberOr(logicalExpiration, NEVER)
      return { value, freshUntil, usableUntil: NEVER, createdAt: numberOr(createdAt, 0) }
    },
    write: (value, { now, freshFor, tags, createdAt }) =>
      JSON.stringify({ value, logicalExpiration: now + freshFor, tags, createdAt }),
  },
  cachified: {
    name: 'cachified',
    holdsExpiry: true,
    placeholder: 'null',
    read(bytes) {
      const { value, metadata } = objectOf(JSON.parse(bytes.toString()))
      const { createdTime, ttl = 0, swv, swr = swv } = objectOf(metadata)
      if (typeof createdTime !== 'number') throw new TypeError('Not a time.')
      const freshUntil = createdTime + numberOr(ttl, NEVER)
      // A null `swr` was Infinity when it was written.
      const usableUntil = freshUntil + numberOr(swr, swr === null ? NEVER : 0)
      return { value, freshUntil, usableUntil, createdAt: createdTime }
    },
    write: (value, { now, freshFor, staleWhileRevalidate }) =>
      JSON.stringify({ value, metadata: { ttl: freshFor, swr: staleWhileRevalidate, createdTime: now } }),
  },
}

export function customFormat(own: AdoptFormat): Format {
  return {
    name: 'custom',
    holdsExpiry: false,
    // A copy, since the store's bytes are shared with other readers.
    read: (bytes) => timeless(own.decode(Buffer.from(bytes))),
    write: (value, { freshFor }) => own.encode(value, { ttl: freshFor }),
  }
}
