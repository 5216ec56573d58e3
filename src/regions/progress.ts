import { unchanged } from '../store/condition.js'
import type { Write } from '../store/store.js'
import type { RegionKeys } from './keys.js'
import type { Cursor } from './log.js'
import { decodeRecord, encodeRecord } from './records.js'

/** Says that some entries are not to be served, until a sweep has removed them. Times are on this region's clock. */
export interface Floor {
  /** What their keys start with. */
  readonly start: string
  /** It covers those whose data was read before this time. */
  readonly before: number
  /** It applies from this time. */
  readonly from: number
  /** An invalidation is known or likely, so the sweep is a `clear`. Otherwise it goes by age, and spares loads. */
  readonly isClear: boolean
}

/** How far a region has followed one other. Whatever it says stays true, so an old copy is as safe as the newest. */
export interface Progress {
  /** Whatever the peer had acknowledged by this time has been applied here, or is under a floor. */
  readonly heardAt: number
  /** When the peer's log was last read. It shows whether an instance is still following it. */
  readonly readAt: number
  /** One for each lane, once the peer has been reached. */
  readonly cursors?: readonly Cursor[] | undefined
  /** The peer was added to the options of a region that was running, and can have owed it nothing before. */
  readonly isAdded?: boolean | undefined
  /** When a failover moved the cursors back. It is kept until they have reached the head again. */
  readonly rewoundAt?: number | undefined
  readonly floors: readonly Floor[]
  /** When `floors` last changed. It shows a floor that came and went between two looks. */
  readonly floorsAt: number
}

export function decodeProgress(bytes: Buffer | null | undefined): Progress | undefined {
  return decodeRecord<Progress>(bytes, ({ heardAt, floors }) => heardAt > 0 && Array.isArray(floors))
}

/** Replaces the record, if its key still holds what was `seen`. */
export function progressWrite(
  keys: RegionKeys,
  peer: string,
  progress: Progress,
  seen: Buffer | null,
): Write & { readonly bytes: Buffer } {
  const bytes = encodeRecord(progress)
  return { key: keys.progress(peer), when: unchanged(seen), action: 'put', bytes, ttl: 'forever' }
}

/** The two fields for a record that follows `last`. */
export function withFloors(
  last: Progress,
  floors: readonly Floor[],
  now: number,
): Pick<Progress, 'floors' | 'floorsAt'> {
  return { floors, floorsAt: JSON.stringify(floors) === JSON.stringify(last.floors) ? last.floorsAt : now }
}

/** A later floor of the same keys takes the place of one that covers no more, which bounds the list. */
export function withFloor(floors: readonly Floor[], floor: Floor): Floor[] {
  const isCovered = (old: Floor): boolean =>
    old.start.startsWith(floor.start) &&
    old.before <= floor.before &&
    floor.from <= old.from &&
    (floor.isClear || !old.isClear)
  return [...floors.filter((old) => !isCovered(old)), floor]
}
