import type { Roster } from '../store/store.js'
import { type Asker, askersAmong } from './asks.js'
import { type Fleet, INSTANCE_TTL_MS, toFleet } from './fleet.js'
import { sampledAmong } from './read-samples.js'
import { summonedAmong } from './summons.js'

/** The flag in the roster of builds which says that a control key has been changed or lost. See `Patrol`. */
export const ALARM = 'alarm'

/** What one of this instance's heartbeats learned. */
export interface Sighting {
  /** On the store's clock. */
  readonly at: number
  readonly fleet: Fleet
  readonly askers: readonly Asker[]
  /** The contracts for which samples of reads are wanted. */
  readonly sampled: readonly string[]
  /** The contracts for which someone has left work. */
  readonly summoned: readonly string[]
  /** No build or flag has come or gone since the last heartbeat, nothing has failed, and there is no alarm. */
  readonly isSteady: boolean
}

export function toSighting(instances: Roster, builds: Roster, at: number, isAsItWas: boolean): Sighting {
  const members = [...builds.members.keys()]
  return {
    at,
    fleet: toFleet(instances, builds),
    askers: askersAmong(members),
    sampled: sampledAmong(members),
    summoned: summonedAmong(members),
    isSteady: isAsItWas && !builds.members.has(ALARM),
  }
}

/** False once heartbeats have been failing, or the process was frozen. */
export function isCurrent(sighting: Sighting | undefined, now: number): sighting is Sighting {
  return sighting !== undefined && now - sighting.at < INSTANCE_TTL_MS
}
