import { timeIn } from '../registry/go-live.js'
import type { Write } from '../store/store.js'
import { type Holds, holdsChangedBy } from './holds.js'
import type { RegionKeys } from './keys.js'

/**
 * One thing that other regions are told. Most are only a key: an item's, a tag's, or the one whose removal says
 * that a contract was cleared. None holds a value.
 */
export type Change = string | { readonly key: string; readonly holds?: Holds; readonly liveAt?: number }

/** Says that changes were lost, and that anything may have been among them. */
export const EVERYTHING = ''

/**
 * What other regions must be told of a write, whether or not it applies. Whatever local tiers are told of counts,
 * unless the client says that it only stores what the origin gave.
 */
export function changeIn(write: Write, keys: RegionKeys, now: number): Change | undefined {
  const { key } = write
  if (write.notify !== keys.changes) {
    const isGoLive = write.action === 'put' && key.startsWith(keys.allLive)
    return isGoLive ? { key, liveAt: timeIn(write.bytes) } : undefined
  }
  if (key.startsWith(keys.tag('')) || key.startsWith(keys.cleared(''))) return key
  if (write.isRefill || !key.startsWith(keys.allItems)) return undefined
  const holds = /* @fence regions-block-travels */ holdsChangedBy(write, now)
  return holds ? { key, holds } : key
}
