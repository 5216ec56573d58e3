import type { Soon } from '../../base/soon.js'
import type { Versioned } from '../../contract/migrate.js'
import type { Entry, Layer } from '../../entry/format.js'
import type { Key } from '../../entry/keys.js'
import type { Served } from '../../entry/resolve.js'
import type { LayerDraft } from '../../entry/serialize.js'
import type { Seen } from '../../store/link.js'
import type { Block } from './blocks.js'
import type { Held } from './leases.js'

export type { Held }

export interface Item {
  readonly key: Key
  readonly storeKey: string
}

/** What an item's key holds, as far as a read can use it. */
export type Found =
  | Entry
  | { readonly type: 'lease'; readonly bytes: Buffer }
  /** Nothing, or bytes that do not count. A load replaces them only if they are still there. */
  | { readonly type: 'missing'; readonly bytes: Buffer | null }
  /** The store did not say, or holds something that must be left alone. A load is served and not stored. */
  | typeof BYPASS
  /** `invalidating` is keeping the key empty. */
  | typeof BLOCKED

export const BYPASS = { type: 'bypass' } as const
export const BLOCKED = { type: 'blocked' } as const

/** All of an entry that can be worked out without the store. */
export interface Draft {
  readonly item: Item
  readonly form: Versioned
  readonly layers: readonly LayerDraft[]
  readonly freshFor: number
  readonly keepFor: number
  readonly loadTime: number
  /** The names of the tags that the entry is to carry. It is for a wrapper to give them, and to record them. */
  readonly tags: readonly string[]
}

export interface DraftOptions {
  readonly ttl?: number | undefined
  readonly loadTime?: number
  readonly fromView?: boolean
}

/** A draft on its way into the store. */
export interface Replacement extends Draft {
  /** A `reload` replaces an entry that is fresh, but that this cache cannot serve or add to. */
  readonly cause: 'load' | 'refresh' | 'reload' | 'set' | 'update'
  readonly ticket: number | 'load'
  /** For an entry that became stale before it was written. Default: now. */
  readonly writtenAt?: number
  /** When the store is to drop the entry, if that is before its header says. */
  readonly endsAt?: number
  /** When its load began, on this process's clock. The entry's `loadTime` then runs up to its writing. */
  readonly loadBeganAt?: number | undefined
  /** For an update: the layer whose value was edited. */
  readonly base?: Layer | undefined
}

/** Spelled out, since on Node 20 a spread with added fields would take a tenth of a miss's time. */
export function replacementOf(
  draft: Draft,
  cause: Replacement['cause'],
  ticket: Replacement['ticket'],
  loadBeganAt?: number,
): Replacement {
  const { item, form, layers, freshFor, keepFor, loadTime, tags } = draft
  return { item, form, layers, freshFor, keepFor, loadTime, tags, cause, ticket, loadBeganAt }
}

/** The entry that was stored; or else what the key holds, if the store said. */
export type Replaced = { readonly stored: Buffer } | { readonly stored?: undefined; readonly current: Seen }

/** The second half of a write. It applies only if nothing has invalidated the item since `Entries.begin`. */
export interface Commit {
  /** Swaps what is held for a new entry. Rejects if the store fails. */
  replace(replacement: Replacement, held: Held): Promise<Replaced>
  /** Appends a value at this cache's version, followed by `more`. See `Entries.append`. */
  appendValue(to: Appending, form: Versioned, more?: readonly LayerDraft[]): Promise<boolean>
}

export interface Appending {
  readonly item: Item
  readonly entry: Entry
  /** False for an entry to which a reader may have added layers that were never stored. */
  readonly isExact: boolean
}

/** The value that a `set` is going to store. Its draft is a promise only if the schema is asynchronous. */
export interface Upcoming {
  readonly supplied: unknown
  readonly draft: Soon<Draft>
}

/**
 * One cache's entries in the store: the only way that reads, writes and jobs reach them. `stored.ts` is the
 * plain form. Tags and adoption each wrap it, since they let an entry be invalidated from outside its key.
 */
export interface Entries {
  /** Whether every invalidation of an item changes the item's own key, and so voids a lease there. */
  readonly isInvalidatedInKey: boolean
  fetch(item: Item): Promise<Seen>
  /** Says what the bytes of an item's key are worth. An entry that it gives is current, and ready to decode. */
  open(item: Item, seen: Seen): Soon<Found>
  /** Whether every invalidation that this cache knows for the value would have reached the entry. */
  covers(item: Item, entry: Entry, served: Served): boolean
  /** Runs the user's callbacks, and throws what they throw. Throws a `LimitError` for a value that is too large. */
  draft(item: Item, form: Versioned, options?: DraftOptions): Draft
  /** Call it, and await it, before the value is read from its origin. It never rejects. */
  begin(item: Item, upcoming?: Upcoming): Soon<Commit>
  /**
   * Adds layers to an entry, keeping its write id and its expiry. Nothing is added if the entry has a layer
   * like the first, or has been replaced. Gives false if it is still there and could not take them.
   */
  append(to: Appending, layers: readonly LayerDraft[]): Promise<boolean>
  /** These three reject if the store fails. `clear` leaves alone the store keys that are in `spared` when it comes to them. */
  remove(item: Item): Promise<unknown>
  expire(item: Item): Promise<unknown>
  clear(spared: ReadonlySet<string>): Promise<void>
  /** Gives what keeps the item's key empty from `place` until `lift`. */
  block(item: Item): Pick<Block, 'place' | 'lift'>
  /** Notes that a write of the item failed, so that it is removed before this process trusts it again. */
  distrust(item: Item): void
}
