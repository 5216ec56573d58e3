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

/**
 * A tally that is lost before its epoch has been pinned goes unnoticed. So an invalidation is counted once more
 * after the pin, in a tally whose loss would show.
 */
export async function keepInHistory(
  storage: Pick<Storage, 'link' | 'keyspace'>,
  tokens: TagTokens,
  tags: readonly string[],
): Promise<void> {
  await earliestCheckpoint(storage, tokens)
  // A full store refuses this. The invalidation has then marked the tally as incomplete.
  await tokens.bump(tags).catch(() => {})
}
