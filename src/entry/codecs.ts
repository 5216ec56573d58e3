import { ValueError } from '../base/errors.js'
import type { Versioned } from '../contract/migrate.js'
import type { Version } from '../contract/version.js'
import { Undecoded } from '../shape/classes.js'
import { conform, encodedSide, Misfit } from '../shape/conform.js'
import { nodesOf } from '../shape/graph.js'
import type { Shape } from '../shape/shape.js'
import { hasCodec } from '../shape/stored-side.js'
import { isSameValue } from '../shape/values.js'
import { decodeJson, encodeJson, type Payload, TAGGED_JSON } from './json-codec.js'
import { compactLayout } from './text/compact.js'
import { readText, writeText } from './text/layout.js'
import { orderedJsonLayout } from './text/ordered-json.js'

/** Tagged JSON whose fields are in the order of their names. */
export const ORDERED_JSON = 2
/** The last of the codecs that need nothing but the layer's shape. */
export const COMPACT = 3
/** A user's codec. The payload starts with its name. */
export const NAMED = 4

/** Which version's value a codec is given, or asked for. */
export interface CodecContext {
  /** The contract's name. */
  readonly contract: string
  /** The version's number. `decode` may be asked for any version that the contract still has. */
  readonly version: number
}

/**
 * An encoding of your own, such as Avro or Protobuf, for a cache's `codec` option. Every value is decoded
 * again before it is stored, and is refused if it does not come back equal.
 *
 * @example
 * ```ts
 * import { deserialize, serialize } from 'node:v8'
 * import type { Codec } from 'stillwarm'
 *
 * const v8: Codec = { name: 'v8', encode: (value) => serialize(value), decode: (bytes) => deserialize(bytes) }
 *
 * client.cache(userProfile, { ttl: '1h', codec: v8 })
 * ```
 */
export interface Codec {
  /** Stored with each value, which only a codec of this name then reads. Change it when the bytes change meaning. */
  readonly name: string
  /** Turns a whole value, which has already passed its schema, into bytes. A `z.codec` to a class is given encoded. */
  encode(value: never, context: CodecContext): Uint8Array
  /** Turns bytes from `encode` back into a value. The result is checked against the version's shape. */
  decode(bytes: Buffer, context: CodecContext): unknown
}

export type Encoding = 'json' | 'compact' | Codec

/** What an encoding cannot hold, such as a value with a pending field, is written as JSON. */
export function encodeValue({ version, value, pending }: Versioned, encoding: Encoding): Payload {
  if (pending.length > 0) return encodeJson(value)
  if (typeof encoding === 'object') return encodeNamed(encoding, version, value)
  const stored = version.hasCodec ? encodedFaithfully(version, value) : value
  const layout = encoding === 'compact' ? compactLayout(version.shape) : orderedJsonLayout(version.shape)
  const data = layout && writeText(layout, stored)
  return data === undefined
    ? encodeJson(stored)
    : { codec: encoding === 'compact' ? COMPACT : ORDERED_JSON, data }
}

/** An encoded side has no mark of its codec, so in a union another member may take it when it is read. */
function encodedFaithfully({ shape, label }: Version, value: unknown): unknown {
  const stored = encodedSide(shape, value)
  if (!nodesOf(shape).some(isAmbiguous) || isSameValue(value, conform(shape, stored))) return stored
  throw new ValueError(
    `${label}: a value would come back as another member of its union, which also takes what its codec encodes. ` +
      'Give the members a tag, or declare the class with storedClass and use z.instanceof.',
  )
}

function isAmbiguous(node: Shape): boolean {
  return (
    node.kind === 'union' && hasCodec(node) && node.members.filter(({ kind }) => kind !== 'null').length > 1
  )
}

/** `shape` is the writer's, if the reader knows it. Throws if the payload is damaged, or needs more than that. */
export function decodePayload(
  codec: number,
  bytes: Buffer,
  start: number,
  end: number,
  shape?: Shape,
): unknown {
  const layout = !shape
    ? undefined
    : codec === ORDERED_JSON
      ? orderedJsonLayout(shape)
      : codec === COMPACT && compactLayout(shape)
  if (layout) return readText(layout, bytes, start, end)
  if (codec > ORDERED_JSON) throw new RangeError('The payload needs a shape or a codec that is not here.')
  return decodeJson(Math.min(codec, TAGGED_JSON), bytes.toString('utf8', start, end))
}

/**
 * Makes the instances in a value that was decoded for its own version. `madeBefore` is `Undecoded.made` from before
 * the decoding. Throws if one cannot be made, as when an `unknown` field holds a class that is not declared here.
 */
export function withInstances(version: Version, madeBefore: number, decoded: unknown): unknown {
  if (Undecoded.made === madeBefore && !version.hasCodec) return decoded
  const value = conform(version.shape, decoded)
  if (value instanceof Misfit) throw new TypeError('The payload holds an instance that cannot be made.')
  return value
}

export function nameIn(payload: Buffer): string {
  return payload.toString('latin1', 1, 1 + (payload[0] ?? 0))
}

/** Always checked against the shape: unlike ours, another's codec may add defaults or hand out what it keeps. */
export function decodeNamed(codec: Codec, version: Version, payload: Buffer): unknown {
  const bytes = Buffer.from(payload.subarray(1 + codec.name.length))
  const value = conform(version.shape, codec.decode(bytes, contextOf(version)))
  if (value instanceof Misfit) throw unfaithful(codec, version, value.path)
  return value
}

function encodeNamed(codec: Codec, version: Version, value: unknown): Payload {
  try {
    const bytes = codec.encode(encodedSide(version.shape, value) as never, contextOf(version))
    const data = Buffer.concat([Buffer.of(codec.name.length), Buffer.from(codec.name, 'latin1'), bytes])
    if (isSameValue(value, decodeNamed(codec, version, data))) return { codec: NAMED, data }
  } catch (error) {
    if (error instanceof ValueError) throw error
    // Not as the cause: encoders quote the value that they stumbled on.
    throw new ValueError(`${version.label}: the codec "${codec.name}" threw on a value.`)
  }
  throw unfaithful(codec, version, '')
}

function contextOf({ contract, number }: Version): CodecContext {
  return { contract, version: number }
}

function unfaithful({ name }: Codec, { label }: Version, path: string): ValueError {
  return new ValueError(
    `${label}: ${path ? `"${path}"` : 'a value'} would not come back equal from the codec "${name}".`,
  )
}
