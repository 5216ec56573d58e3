import { decodeRecord } from './records.js'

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
export const PROFILE_TTL_MS = 7 * 86_400_000

export function decodeProfile(bytes: Buffer | null | undefined): Profile | undefined {
  return decodeRecord<Profile>(
    bytes,
    ({ here, home, peers, maxLag, maxBacklog }) =>
      [here, home, ...peers].every((name) => typeof name === 'string') && maxLag > 0 && maxBacklog > 0,
  )
}
