import type { Storage } from '../entries/stored.js'
import { type Checkpoint, TALLY_TTL_MS, type TagTokens } from '../tags/tokens.js'

/**
 * A checkpoint from before every invalidation, for old entries, whose age is unknown. The tally is the only
 * record of those, so a control key pins its epoch, and a tally that was lost since gives no checkpoint.
 * Asking keeps both alive.
 */
export async function earliestCheckpoint(
  { link, keyspace }: Pick<Storage, 'link' | 'keyspace'>,
  tokens: TagTokens,
): Promise<Checkpoint | undefined> {
  const now = await tokens.checkpoint()
  if (!now) return undefined
  const bytes = Buffer.from(`${now.epoch}:`)
  const pinned = await link.tryWrite({
    key: keyspace.tagEpoch,
    when: 'always',
    action: 'pin',
    bytes,
    ttl: TALLY_TTL_MS,
  })
  const isFirstTally = pinned?.current?.subarray(0, bytes.length).equals(bytes)
  return isFirstTally ? { ...now, count: /* @fence adopt-tag-history */ 0 } : undefined
}
