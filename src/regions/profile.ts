import type { Condition, Write } from '../store/store.js'
import type { RegionKeys } from './keys.js'
import { decodeRecord, encodeRecord } from './records.js'

/** What a region's instances say of it in its store. */
export interface Profile {
  readonly here: string
  readonly home: string
  /** The names of the other regions. */
  readonly peers: readonly string[]
  readonly maxLag: number
  readonly maxBacklog: number
}

/** A store that has left its regions stops passing for one of them after this long. */
const PROFILE_TTL_MS = 7 * 86_400_000

export function profileWrite(keys: RegionKeys, profile: Profile, when: Condition): Write {
  const { here, home, peers, maxLag, maxBacklog } = profile
  const bytes = encodeRecord({ here, home, peers, maxLag, maxBacklog })
  return { key: keys.profile, when, action: 'put', bytes, ttl: PROFILE_TTL_MS }
}

export function decodeProfile(bytes: Buffer | null | undefined): Profile | undefined {
  return decodeRecord<Profile>(
    bytes,
    ({ here, home, peers, maxLag, maxBacklog }) =>
      [here, home, ...peers].every((name) => typeof name === 'string') && maxLag > 0 && maxBacklog > 0,
  )
}
