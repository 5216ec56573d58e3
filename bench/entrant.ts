import type { Profile } from './values.js'

export type Read = (key: string) => unknown

export interface Stage {
  readonly url: string
  /** Unique to this entrant, so that entrants share the server and nothing else. */
  readonly prefix: string
  readonly keys: readonly string[]
  /** The origin. Unless the case gives it a delay, it answers at once, so that only the cache is measured. */
  load(key: string): Promise<Profile>
}

/** A cache that is ready to be measured. */
export interface Subject {
  readonly read: Read
  /** Needed only for mixed traffic. */
  write?(key: string, profile: Profile): Promise<unknown>
  /** Waits for work that was left running after an answer, so that it counts towards the round. */
  settle?(): Promise<unknown>
}

/** Sets a cache up. Every key is then read before anything is timed. */
export type Entrant = (stage: Stage) => Promise<Subject>

export const TTL_MS = 3_600_000
