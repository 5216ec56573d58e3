// JSON, with tags for what it cannot hold. Released bytes must open for ever.
//
//   {"$d":5}                     a Date, in epoch milliseconds
//   {"$n":"5"}                   a bigint
//   {"$f":"NaN"}                 NaN, an infinity or -0
//   {"$u":0}                     undefined in a list
//   {"$m":[[k,v]]}, {"$s":[v]}   a Map, a Set
//   {"$b":"…"}, {"$B":"…"}       a Uint8Array, a Buffer, in base64
//   {"$o":[[name,v]]}            an object with a field named like a tag
//   {"$o":{"Decimal":data}}      an instance; 0.1.0 throws on this, but would serve a new tag as an object
import { types } from 'node:util'
import { setField } from '../base/objects.js'
import { classNameOf, encodeInstance, makers, Undecoded } from '../shape/classes.js'

/** JSON that needs nothing revived. */
export const PLAIN_JSON = 0
/** JSON in which an object whose first field is named by a tag stands for a richer value. */
export const TAGGED_JSON = 1

export interface Payload {
  readonly codec: number
  readonly data: string | Buffer
}

type Fields = Record<string, unknown>
type Pairs = [string, unknown][]

const REVIVERS = new Map<string, (inner: never) => unknown>([
  ['$d', (time: number) => new Date(time)],
  ['$n', (digits: string) => BigInt(digits)],
  ['$f', (text: string) => Number(text)],
  ['$u', () => undefined],
  ['$m', (pairs: Pairs) => new Map(revive(pairs) as Pairs)],
  ['$s', (items: unknown[]) => new Set(revive(items) as unknown[])],
  ['$b', (base64: string) => new Uint8Array(Buffer.from(base64, 'base64'))],
  ['$B', (base64: string) => Buffer.from(base64, 'base64')],
  ['$o', reviveObject],
])

const DOLLAR = 36

export function isTag(name: string): boolean {
  return name.charCodeAt(0) === DOLLAR && REVIVERS.has(name)
}

/**
 * An instance is `{"$o": {"Name": data}}`. It has no tag of its own, since release 0.1.0 would serve an unknown tag
 * as a plain object, and may have stored an object with a field of that name. On this form it throws.
 */
function reviveObject(inner: Pairs | Fields): unknown {
  if (Array.isArray(inner)) return Object.fromEntries(revive(inner) as Pairs)
  const [name, data] = revive(Object.entries(inner)[0] as object) as Pairs[number]
  return new Undecoded(name, data)
}

/** Encodes a value that `conform` gave, and so holds nothing that would not come back equal. */
export function encodeJson(value: unknown): Payload {
  const tagged = tag(value)
  return { codec: Object.is(tagged, value) ? PLAIN_JSON : TAGGED_JSON, data: JSON.stringify(tagged) }
}

export function decodeJson(codec: number, text: string): unknown {
  const parsed = JSON.parse(text)
  const mayHaveTags = codec === TAGGED_JSON && typeof parsed === 'object' && text.includes('$')
  return mayHaveTags ? revive(parsed) : parsed
}

/** Gives the value itself if plain JSON can carry it, and otherwise a copy with tags. */
function tag(value: unknown): unknown {
  switch (typeof value) {
    case 'number':
      if (Object.is(value, -0)) return { $f: '-0' }
      return Number.isFinite(value) ? value : { $f: String(value) }
    case 'bigint':
      return { $n: String(value) }
    case 'undefined':
      return { $u: 0 }
    case 'object':
      return value === null ? null : tagObject(value)
    default:
      return value
  }
}

function tagObject(value: object): unknown {
  if (Array.isArray(value)) return tagItems(value)
  if (Object.getPrototypeOf(value) !== Object.prototype) {
    if (makers.has(value)) return tag(encodeInstance(value))
    const name = classNameOf(value)
    if (name !== undefined) return { $o: { [name]: tag(encodeInstance(value)) } }
    if (types.isDate(value)) return { $d: value.getTime() }
    if (types.isMap(value)) return { $m: tagItems([...value]) }
    if (types.isSet(value)) return { $s: tagItems([...value]) }
    if (Buffer.isBuffer(value)) return { $B: value.toString('base64') }
    if (types.isUint8Array(value)) return { $b: Buffer.from(value).toString('base64') }
  }
  let result = value as Fields
  for (const name of Object.keys(value)) {
    if (isTag(name)) return { $o: tagItems(Object.entries(value)) }
    const field = (value as Fields)[name]
    const tagged = tag(field)
    if (tagged === field) continue
    if (result === value) result = { ...value }
    setField(result, name, tagged)
  }
  return result
}

function tagItems(items: readonly unknown[]): readonly unknown[] {
  let copy: unknown[] | undefined
  for (let at = 0; at < items.length; at++) {
    const tagged = tag(items[at])
    if (tagged === items[at]) continue
    copy ??= [...items]
    copy[at] = tagged
  }
  return copy ?? items
}

/** Revives in place. A field named `__proto__` is an own one after `JSON.parse`, so assigning it is safe. */
function revive(node: object): unknown {
  if (Array.isArray(node)) {
    for (let at = 0; at < node.length; at++) {
      const item = node[at]
      if (typeof item === 'object' && item !== null) node[at] = revive(item)
    }
    return node
  }
  for (const name in node) {
    const field = (node as Fields)[name]
    const reviver = name.charCodeAt(0) === DOLLAR ? REVIVERS.get(name) : undefined
    if (reviver) return reviver(field as never)
    if (typeof field === 'object' && field !== null) (node as Fields)[name] = revive(field)
  }
  return node
}
