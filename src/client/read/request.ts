import type { HydratedField } from '../../contract/version.js'
import type { Entry, Layer } from '../../entry/format.js'
import type { Seen } from '../../store/link.js'
import type { Item } from '../entries/entries.js'
import type { Source } from '../events.js'
import type { Caller } from '../load/caller.js'
import type { Reader } from '../load/waits.js'

/** One caller's read of one item. */
export interface Request extends Reader {
  readonly need: readonly string[]
  /** `peek` calls no origin, and `update` takes nothing stale. */
  readonly mode: 'get' | 'peek' | 'update'
  /** `Loader.loadsBegun` when the read began. */
  readonly began: number
  /** How often it has waited for someone else's load or job, and got no answer from that. */
  waitsInVain: number
}

const NO_PATHS: readonly string[] = []

export function newRequest(
  item: Item,
  mode: Request['mode'],
  began: number,
  options?: {
    readonly need?: readonly string[]
    readonly context?: unknown
  },
  caller?: Caller,
): Request {
  const need = options?.need ?? NO_PATHS
  return {
    item,
    mode,
    began,
    need,
    context: options?.context,
    caller,
    waitsInVain: 0,
  }
}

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
}

/** The key has changed, or may have. The read starts over from what it holds now. */
export class Retry {
  constructor(readonly seen: Seen) {}
}

export type Next = Answer | Retry

/** The answer of a read that may not, or cannot, ask an origin. */
export function nothing(unusable: Seen): Answer {
  return { value: undefined, pending: [], source: 'store', storedVersion: undefined, stale: false, unusable }
}
