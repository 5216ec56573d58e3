import type { Clock, Random } from '../base/clock.js'
import type { StoreLink } from '../store/link.js'
import type { RegionEmitter } from './events.js'
import type { RegionKeys } from './keys.js'
import type { Profile } from './profile.js'

/** What the parts that serve one fleet in one region share. */
export interface Context extends Profile {
  readonly replicaLag: number
  readonly keys: RegionKeys
  /** To this region's store. */
  readonly link: StoreLink
  /** To any region's store, this one's included. */
  linkTo(region: string): StoreLink
  readonly events: RegionEmitter
  readonly clock: Clock
  readonly random: Random
}

/** How often an instance that is in use looks at its region's progress. */
export function beatOf({ maxLag }: Pick<Profile, 'maxLag'>): number {
  return Math.min(1000, maxLag / 8)
}
