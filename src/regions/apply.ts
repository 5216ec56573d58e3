import { removeUnlessBlocked } from '../client/entries/blocks.js'
import { bucketOf, TALLY_TTL_MS } from '../client/tags/tokens.js'
import type { Entry } from '../entry/format.js'
import { tagNamesOf } from '../entry/layers.js'
import { type Change, EVERYTHING } from './changes.js'
import type { Context } from './context.js'
import { lowerGoLive } from './go-live.js'
import { applyHolds, type Holds, REPLICA } from './holds.js'
import { readKeys } from './records.js'

const KEYS_PER_CHUNK = 1000
/** A tag's hold is kept for this long after its end, to refuse the loads that began during it. */
const LONGEST_LOAD_MS = 600_000

/**
 * Does here what a peer's changes call for. Doing it twice costs misses, and nothing else. Gives the starts of the
 * keys that were cleared, which are too many to remove now. Rejects if the store fails.
 */
export async function applyChanges(
  context: Context,
  peer: string,
  changes: readonly Change[],
): Promise<Set<string>> {
  const { keys, link } = context
  const [items, tags, cleared] = [new Map<string, Holds>(), new Set<string>(), new Set<string>()]
  const goLives = new Map<string, number>()
  for (const change of changes) {
    const { key, holds, liveAt } =
      typeof change === 'string' ? { key: change, holds: {}, liveAt: undefined } : change
    if (key === EVERYTHING) cleared.add(keys.allItems)
    else if (liveAt !== undefined) goLives.set(key, Math.min(liveAt, goLives.get(key) ?? liveAt))
    else if (key.startsWith(keys.cleared(''))) cleared.add(keys.items(key.slice(keys.cleared('').length)))
    else if (key.startsWith(keys.tag(''))) tags.add(key.slice(keys.tag('').length))
    else if (key.startsWith(keys.allItems)) items.set(key, merged(items.get(key), holds))
  }
  await Promise.all([
    inChunks([...items], (chunk) =>
      Promise.all(chunk.map(([key, holds]) => removeItem(context, key, holds))),
    ),
    inChunks([...tags], (chunk) => invalidateTags(context, chunk)),
    ...[...goLives].map(([key, time]) => lowerGoLive(link, key, time, context.linkTo(peer))),
  ])
  return cleared
}

/** Whether an entry has a tag that another region invalidated too shortly before its load. Rejects if the store fails. */
export async function hasHeldTag({ link, keys }: Context, entry: Entry): Promise<boolean> {
  const ends = await readKeys(
    link,
    tagNamesOf(entry).map((tag) => keys.tagHold(tag)),
  )
  return ends.some((end) => end !== null && entry.writtenAt - entry.loadTime < Number(end.toString()))
}

/** Lanes are read in no order, but a holder that has let go never holds again. */
function merged(earlier: Holds = {}, later: Holds = {}): Holds {
  const holds = { ...earlier }
  for (const [id, ms] of Object.entries(later)) holds[id] = holds[id] === 0 ? 0 : ms
  return holds
}

function removeItem({ link, keys, replicaLag }: Context, key: string, holds: Holds): Promise<void> {
  const all = /* @fence regions-replica-hold */ replicaLag > 0 ? { ...holds, [REPLICA]: replicaLag } : holds
  const notify = /* @fence regions-tiers-told */ keys.changes
  return Object.keys(all).length > 0
    ? applyHolds(link, key, all, notify)
    : removeUnlessBlocked(link, key, notify)
}

/** In the order of client/tags/tokens.ts. The holds go first: a commit that finds none took a token that is removed. */
async function invalidateTags({ link, keys, replicaLag }: Context, tags: readonly string[]): Promise<void> {
  if (replicaLag > 0) {
    const bytes = Buffer.from(`${Math.ceil(link.store.now() + replicaLag)}`)
    const ttl = replicaLag + LONGEST_LOAD_MS
    await Promise.all(
      tags.map((tag) => link.write({ key: keys.tagHold(tag), when: 'always', action: 'put', bytes, ttl })),
    )
  }
  const bump = { bump: [...new Set(tags.map(bucketOf))], ask: [], ttl: TALLY_TTL_MS }
  // @fence regions-tag-voids-loads
  await link.call((store) => store.tally(keys.tagTally, bump), keys.tagTally)
  await Promise.all(
    tags.map((tag) =>
      link.write({ key: keys.tag(tag), when: 'always', action: 'remove', notify: keys.changes }),
    ),
  )
}

async function inChunks<T>(
  all: readonly T[],
  work: (chunk: readonly T[]) => Promise<unknown>,
): Promise<void> {
  for (let from = 0; from < all.length; from += KEYS_PER_CHUNK)
    await work(all.slice(from, from + KEYS_PER_CHUNK))
}
