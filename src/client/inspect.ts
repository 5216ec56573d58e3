// The one way in for the CLI's commands: a bound cache's description, and the rules that they share with it.
import type { Background } from '../base/background.js'
import type { Clock, Random } from '../base/clock.js'
import type { HydratedField, Version } from '../contract/version.js'
import type { Codec } from '../entry/codecs.js'
import type { Entry } from '../entry/format.js'
import type { Key } from '../entry/keys.js'
import type { Served } from '../entry/resolve.js'
import type { Limits } from '../origin/limits.js'
import type { Origin } from '../origin/origin.js'
import type { Sighting } from '../registry/sighting.js'
import type { Keyspace } from '../store/keyspace.js'
import type { StoreLink } from '../store/link.js'
import type { Store } from '../store/store.js'
import type { OldKeys } from './adopt/old-keys.js'
import type { Events } from './events.js'

export { areTagsCurrent, TAG_MARK } from './adopt/bentocache-tags.js'
export { FORMATS, type Format, type FormatName, type OldEntry } from './adopt/formats.js'
export { Marks } from './adopt/marks.js'
export type { Affixes } from './adopt/names.js'
export { isAdoptable, isBufferJson, isIsoTime, readOld, UNFIT } from './adopt/revive.js'
export { hasMarkers } from './adopt/telejson.js'
export { removeUnlessBlocked } from './entries/blocks.js'
export { sameWrite } from './entries/leases.js'
export { entryOpener } from './entries/opener.js'
export { shapeIn, shapeName } from './entries/shapes.js'
export { Unpacker } from './entries/unpacker.js'
export type { BackfillOptions } from './migrate/backfill.js'
export { entriesPerCall, KEYS_PER_RELOAD, usableSlots } from './migrate/batch-limits.js'
export { canFill } from './migrate/hydrate.js'
export type { VerifyOptions } from './verify/options.js'
export type { VerifyResult } from './verify/result.js'
export type { OldKeys }

/** Where a cache keeps its `Inspection`. The symbol is global, since the CLI may hold another copy of this module. */
export const INSPECT = Symbol.for('stillwarm.inspect')

/** A global that holds a `Rehearsal` while a command runs a module whose clients must not change their stores. */
export const REHEARSAL = Symbol.for('stillwarm.rehearsal')

/** Gives what a client is to use in place of its store; `undefined` for a memory store of its own. */
export type Rehearsal = (store: Store) => Store | undefined

/** What a subpath that works beside a cache, as write-behind does, may use of its client. */
export interface Host {
  readonly clock: Clock
  readonly random: Random
  readonly instance: string
  readonly storeTimeout: number
  readonly events: Pick<Events, 'emit'>
  readonly background: Background
  readonly onClose: Set<() => void>
  readonly onHeartbeat: Map<string, () => void>
  readonly sighting: Sighting | undefined
  readonly isClosed: boolean
  enter(): void
  origin(name: string): Origin
  checkOriginName(origin: string): void
}

/** What a command may know of a cache that the user's module has bound. */
export interface Inspection {
  readonly host: Host
  readonly version: Version
  readonly link: StoreLink
  readonly keyspace: Keyspace
  readonly events: Pick<Events, 'on'>
  readonly loader: 'load' | 'loadMany' | undefined
  /** Whether it is a function wrapped with `key`, which only a caller can load. */
  readonly isKeyed: boolean
  readonly hydrators: ReadonlyMap<HydratedField, { readonly origin: string; readonly batchSize: number }>
  readonly codecs: readonly Codec[]
  readonly oldKeys: OldKeys | undefined
  /** Ends the client's background work, and waits for it. The store stays open. */
  stop(): Promise<void>
  limitsOf(origin: string): Limits
  /** Whether the entry has every tag that the cache would give this value. */
  isTagged(entry: Entry, served: Served, key: Key): boolean
}
