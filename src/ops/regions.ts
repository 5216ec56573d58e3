import { systemClock } from '../base/clock.js'
import { OptionError } from '../base/errors.js'
import { LANES, RegionKeys } from '../regions/keys.js'
import { type Cursor, decodePage } from '../regions/log.js'
import { Outbox } from '../regions/outbox.js'
import { decodeProfile, type Profile } from '../regions/profile.js'
import { decodeProgress } from '../regions/progress.js'
import { decodeRecord, readKeys } from '../regions/records.js'
import type { Place } from '../registry/registry.js'
import { readKey } from './entries.js'

/** The regions as one of them sees them. */
export interface RegionsStatus {
  readonly here: string
  readonly home: string
  readonly maxLag: number
  readonly others: readonly OtherRegion[]
}

export interface OtherRegion {
  readonly name: string
  /** Milliseconds since this region last had all of that one's invalidations; `null` if it has no record of that. */
  readonly lag: number | null
  /** It is past `maxLag`, so this region serves no older entry. */
  readonly isBehind: boolean
  /** This region is still removing what that one cleared, or what it cannot vouch for. */
  readonly isDropping: boolean
  /** This region's invalidations that the other has not yet applied. */
  readonly backlog: number
}

/** Which region a store is; `undefined` if its fleet has none. */
export async function regionOf(place: Place): Promise<Profile | undefined> {
  return decodeProfile(await readKey(place, new RegionKeys(place.keyspace.prefix).profile))
}

/** Budgets and throttles are at home, so what another region's store says of them means nothing. */
export function isAwayFromHome(region: Pick<Profile, 'here' | 'home'> | null | undefined): boolean {
  return Boolean(region && region.here !== region.home)
}

/** A throttle that is set in another region would be ignored. */
export async function checkIsHome(place: Place): Promise<void> {
  const region = await regionOf(place)
  if (!region || !isAwayFromHome(region)) return
  throw new OptionError(
    `This is the store of the region "${region.here}". Budgets and throttles are kept at home: give the URL of "${region.home}".`,
  )
}

/** Has every other region clear a contract, as `cache.clear()` does. */
export function clearElsewhere(
  { link, keyspace }: Place,
  { maxBacklog }: Profile,
  contract: string,
): Promise<void> {
  const keys = new RegionKeys(keyspace.prefix)
  return new Outbox({ link, keys, maxBacklog, clock: systemClock, random: Math.random }).record([
    keys.cleared(contract),
  ])
}

/** It needs only this region's store. Gives `null` for a fleet that has no regions. */
export async function regionsStatus(place: Place): Promise<RegionsStatus | null> {
  const region = await regionOf(place)
  if (!region) return null
  const { here, home, maxLag, peers } = region
  const keys = new RegionKeys(place.keyspace.prefix)
  const read = (names: string[]): Promise<(Buffer | null)[]> => readKeys(place.link, names)
  const [heads, progress, readBy] = await Promise.all([
    read(LANES.map((lane) => keys.head(lane))),
    read(peers.map((peer) => keys.progress(peer))),
    read(peers.map((peer) => keys.readBy(peer))),
  ])
  const pages = heads.map(decodePage)
  const others = peers.map((name, at): OtherRegion => {
    const own = decodeProgress(progress[at])
    const lag = own ? Math.max(0, Math.round(place.link.store.now() - own.heardAt)) : null
    const cursors = decodeRecord<Cursor[]>(readBy[at], Array.isArray)
    const owed = pages.map((head, lane) => {
      const cursor = cursors?.[lane]
      return Math.max(0, (head?.count ?? 0) - (cursor && cursor.epoch === head?.epoch ? cursor.count : 0))
    })
    return {
      name,
      lag,
      isBehind: lag === null || lag > maxLag,
      isDropping: own?.floors.some(({ isClear }) => isClear) ?? false,
      backlog: owed.reduce((sum, count) => sum + count),
    }
  })
  return { here, home, maxLag, others }
}
