import { types } from 'node:util'
import { declarationOf, howToDeclare, onlyClassCalled } from '../classes.js'
import type { Scalar } from '../scalar.js'
import type { InstanceCodec } from '../shape.js'

/**
 * A shape still to be worked out: call it for the alternatives that may stand in its place. Children
 * are drafts too, so a recursive schema is read one level at a time and never runs in circles.
 */
export type Draft = () => readonly Option[]

export type Option = Scalar | ArrayDraft | ObjectDraft | MapDraft | SetDraft | CodecDraft | Absent | Fallback

export interface ArrayDraft {
  readonly kind: 'array'
  readonly prefix?: readonly Draft[]
  readonly items: Draft
  readonly minItems?: number
  readonly maxItems?: number
  readonly unique?: boolean
}

export interface ObjectDraft {
  readonly kind: 'object'
  /** A field is optional if one of its options is `ABSENT`. */
  readonly fields: ReadonlyMap<string, Draft>
  readonly rest?: Draft
  readonly keys?: Draft
  readonly dropsOtherKeys?: boolean
}

interface MapDraft {
  readonly kind: 'map'
  readonly keys: Draft
  readonly values: Draft
}

interface SetDraft {
  readonly kind: 'set'
  readonly items: Draft
}

interface CodecDraft {
  readonly kind: 'codec'
  readonly encoded: Draft
  readonly codec: InstanceCodec
}

interface Absent {
  readonly kind: 'absent'
}

/** Marks a schema that fills in a missing value. */
export interface Fallback {
  readonly kind: 'fallback'
  /** A value that the schema hands out without checking it, and what it ought to fit. */
  readonly unchecked?: { readonly value: unknown; readonly against: Draft }
}

/**
 * A reader calls this where release 0.1.0 misread a schema. It answers false only while that release's shape
 * is being worked out, whose id locks, registries and running instances may still hold.
 */
export type Corrects = () => boolean

/** What is wrong with a schema, and the fix. It becomes a SchemaError once the path is known. */
export class Refusal extends Error {}

export const ABSENT: Option = { kind: 'absent' }
export const DEFAULTED: Option = { kind: 'fallback' }

/** TypeScript's `unknown`, which takes in `undefined`. */
export const UNKNOWN: readonly Option[] = [{ kind: 'any' }, ABSENT]

export const anything: Draft = () => [{ kind: 'any' }]
export const nothing: Draft = () => []

/** Works `read` out once, which gives the options the identity that cycles are found by. */
export function draft(read: Draft): Draft {
  let options: readonly Option[] | undefined
  let reading = false
  return () => {
    if (options) return options
    if (reading) throw new Refusal('it is defined as itself. Recursion must pass through an object or array')
    reading = true
    options = read()
    return options
  }
}

/** One draft for each node of a library's schema. */
export function drafter<Node>(read: (node: Node, of: (node: Node) => Draft) => readonly Option[]) {
  const drafts = new Map<Node, Draft>()
  return function of(node: Node): Draft {
    const known = drafts.get(node) ?? draft(() => read(node, of))
    drafts.set(node, known)
    return known
  }
}

export function optional(inner: Draft): Draft {
  return draft(() => [...inner(), ABSENT])
}

export function without(options: readonly Option[], ...kinds: Option['kind'][]): Option[] {
  return options.filter(({ kind }) => !kinds.includes(kind))
}

export function literal(value: unknown): Option {
  if (value === undefined) return ABSENT
  if (value === null) return { kind: 'null' }
  if (typeof value === 'bigint') return { kind: 'bigint' }
  if (types.isDate(value)) return { kind: 'date' }
  if (typeof value === 'string' || typeof value === 'boolean') return { kind: 'literal', value }
  if (Number.isFinite(value)) return { kind: 'literal', value: (value as number) + 0 }
  throw uncacheable(typeof value === 'number' ? `the literal ${value}` : `a literal ${typeof value}`)
}

/** Trailing items that may be `undefined` may be left out too. */
export function tuple(prefix: readonly Draft[], rest: Draft = nothing): ArrayDraft {
  const isRequired = (item: Draft) => !item().includes(ABSENT) || item().some(({ kind }) => kind === 'any')
  return {
    kind: 'array',
    prefix,
    items: rest,
    // Worked out only when asked for, since an item may be the very union that this tuple is a member of.
    get minItems() {
      return prefix.findLastIndex(isRequired) + 1
    },
  }
}

const NUMERIC_KEY: Option = { kind: 'string', patterns: ['^-?\\d+(?:\\.\\d+)?(?:e[+-]\\d+)?$'] }

/** Literal keys become fields, so a record over an enum is the object that it stands for. */
export function record(keys: Draft, values: Draft, exhaustive: boolean): ObjectDraft {
  const fields = new Map<string, Draft>()
  const open: Option[] = []
  for (const key of without(keys(), 'absent', 'fallback')) {
    if (key.kind === 'literal') fields.set(String(key.value), exhaustive ? values : optional(values))
    else if (key.kind === 'number') open.push(NUMERIC_KEY)
    else open.push(key.kind === 'string' ? key : { kind: 'string' })
  }
  return open.length > 0
    ? { kind: 'object', fields, rest: values, keys: () => open }
    : { kind: 'object', fields }
}

/** The classes that are stored with no declaration. */
export const BUILT_IN_CLASSES: ReadonlyMap<string, Option> = new Map<string, Option>([
  ['Date', { kind: 'date' }],
  ['Uint8Array', { kind: 'bytes' }],
  ['Buffer', { kind: 'bytes' }],
  ['Array', { kind: 'array', items: anything }],
  ['Map', { kind: 'map', keys: anything, values: anything }],
  ['Set', { kind: 'set', items: anything }],
])

/** `type` is the class, or else just its name. */
export function instanceOf(type: { readonly name: string }): Option {
  const declared = typeof type === 'function' ? declarationOf(type) : onlyClassCalled(type.name)
  if (declared) return { kind: 'class', name: declared.name }
  const builtIn = BUILT_IN_CLASSES.get(type.name)
  if (builtIn) return { ...builtIn }
  throw new Refusal(
    `an instance of ${type.name} cannot be cached until its class is declared. ` +
      `Call ${howToDeclare(type.name)} before the contract is made`,
  )
}

export function uncacheable(what: string): Refusal {
  return new Refusal(
    `${what} cannot be cached. Use plain data, or a Date, bigint, Map, Set or Uint8Array, in its place`,
  )
}

export function undescribed(fix: string): Refusal {
  return new Refusal(`it ends in a transform whose output is not described. Say what comes out: ${fix}`)
}
