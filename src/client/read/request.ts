import type { HydratedField } from '../../contract/version.js'
import type { Entry, Layer } from '../../entry/format.js'
import type { Served } from '../../entry/resolve.js'
import type { Seen } from '../../store/link.js'
import type { Item } from '../entries/entries.js'
import type { Source } from '../events.js'
import type { Caller } from '../load/caller.js'
import type { Reader } from '../load/waits.js'

const NO_PATHS: readonly string[] = []

// What every hit allocates is made by a class, here and in `StoreLink`. Once many objects from one literal have been
// alive together, as in a large `getMany`, V8 puts all its later ones in the old generation. There they keep the
// entry and the value alive after the read, and hits take up to twice the CPU time. It does not do so for a class.

/** The item that a caller named. */
export class NamedItem implements Item {
  constructor(
    readonly key: Item['key'],
    readonly storeKey: string,
  ) {}
}

/** One caller's read of one item. */
export class Request implements Reader {
  readonly need: readonly string[]
  readonly context: unknown
  /** How often it has waited for someone else's load or job, and got no answer from that. */
  waitsInVain = 0

  constructor(
    readonly item: Item,
    /** `peek` calls no origin, and `update` takes nothing stale. */
    readonly mode: 'get' | 'peek' | 'update',
    /** `Loader.loadsBegun` when the read began. */
    readonly began: number,
    options?: { readonly need?: readonly string[]; readonly context?: unknown },
    readonly caller: Caller | undefined = undefined,
  ) {
    this.need = options?.need ?? NO_PATHS
    this.context = options?.context
  }
}

/**
 * Why a read has no value. A cache with a loader only ever gives `'not-found'`.
 *
 * - `'absent'`: there is no entry, or it was invalidated.
 * - `'not-found'`: the origin has no such item.
 * - `'loading'`: another instance is loading or writing it.
 * - `'expired'`: the entry is past its TTL, and is kept only to be served stale.
 * - `'incomplete'`: the entry lacks the fields in `pending`, which a read waits for. The fleet is asked for them.
 * - `'incompatible'`: it was written at a version or shape that this one cannot use. The fleet is asked to reload it.
 * - `'unavailable'`: the store did not answer.
 */
export type MissReason =
  'absent' | 'not-found' | 'loading' | 'expired' | 'incomplete' | 'incompatible' | 'unavailable'

export interface Answer {
  readonly value: unknown
  readonly pending: readonly HydratedField[]
  readonly source: Source
  /** `undefined` for a miss with nothing to load it. */
  readonly storedVersion: number | undefined
  readonly stale: boolean
  /** The entry that the value came from, if the store is known to hold it, and the layer. */
  readonly entry?: Entry | undefined
  readonly base?: Layer | undefined
  /** What the key held, if that was of no use. */
  readonly unusable?: Seen
  /** Set if there is no value, and no origin has said that there is none. */
  readonly reason?: MissReason
  /** The fields for want of which there is no value. */
  readonly lacking?: readonly HydratedField[] | undefined
}

/** The answer of a read that the store has served. */
export class Hit implements Answer {
  readonly value: unknown
  readonly pending: readonly HydratedField[]
  readonly source = 'store'
  readonly storedVersion: number
  readonly stale = false
  readonly base: Layer

  constructor(
    readonly entry: Entry,
    served: Served,
  ) {
    this.value = served.value
    this.pending = served.pending
    this.storedVersion = served.storedVersion
    this.base = served.base
  }
}

/** The key has changed, or may have. The read starts over from what it holds now. */
export class Retry {
  constructor(readonly seen: Seen) {}
}

export type Next = Answer | Retry

/** The answer of a read that may not, or cannot, ask an origin. */
export function nothing(unusable: Seen, reason: MissReason, lacking?: readonly HydratedField[]): Answer {
  return {
    value: undefined,
    pending: [],
    source: 'store',
    storedVersion: undefined,
    stale: false,
    unusable,
    reason,
    lacking,
  }
}
