// The protocol of write-behind.
//
// A store changes one key at a time, so the queue is two things. Each item with a write has a RECORD, which holds its
// latest write. One LEDGER lists those items in pages, which is how savers find work without a scan,
// and what `maxPending` counts. Both change only by compare-and-set on a random stamp, so a command that is late or
// sent twice undoes nothing. The rule that ties them: a record's key is always in some page. The reverse need not hold.
//
//   A writer (intake.ts, writes.ts)                  A saver (saver.ts, batch.ts)
//   W1. Looks at the record's key, and leaves a      S1. Takes a slot of the budget, and claims a page.
//       placeholder there if it is empty.            S2. Notes its call in each record.
//   W2. Lists the key, unless the record is still    S3. Removes the items' entries from the cache.
//       waiting, and so is listed already.           S4. Calls `saveMany`.
//   W3. Swaps what it saw for its record.            S5. Removes each record, if it may.
//   W4. Checks that the key is listed, removes       S6. Removes the page, less the keys that must stay.
//       the cache's entry, and resolves.
//
// A writer dies. After W1 its placeholder expires. After W2 a page lists a key with no write, and the saver drops it.
// After W3 the write is saved though nobody was told, and S3 removes the older entry that W4 would have.
//
// A writer is slow, and a saver drops its key from the page before W3. But a saver drops a key only once it has found
// it empty or has changed its stamp, both after W2. So W3 is refused, and the writer starts again. That is also why W3
// never rests on an empty key: a key can be empty twice, and a late W3 would bring back a write that had been replaced.
//
// Two writers of a key are ordered by W3 alone. W4 removes the entry and does not set it, so it has no order to get wrong.
// A writer that keeps losing W3 to others resolves as one whose write was replaced at once.
//
// The queue fails over, which can lose W2 and keep W3, or lose S5 and keep S6. Either leaves a record in no page, and a
// store may tell of a failover late, or never. So W4 (audit.ts) always looks for the key in the ledger, and lists it
// again if need be. A claimed page may be on its way out, so it counts only if it was claimed after this writer's W2,
// with no word of a failover. A record that is still in no page was never acknowledged, or was under way during the
// failover, or it or a later write has been saved. Only a load can come upon it, which serves it and has it listed.
//
// A saver dies. Its claim lapses, and another takes the page, whose records are all there unless they were saved.
//
// A saver only stalls, and its call lands after a later write has been saved. Nobody can tell it from a dead one, so
// the others go on, but its call is still noted in the record (S2), and a record with an open call is not removed (S5).
// If the saver comes back and finds that a later write was taken up, it queues that write again. If it does not, the
// record is saved once more after ten timeouts. Readers see the record throughout. A call that lands later still, or
// after its promise has rejected, can be stopped only by the origin, which is given `sequences` for that.
//
// A load (reads.ts) reads the record, and asks the origin only if there is none. If the record went just before, its
// save had been acknowledged, so the origin has it. If one comes just after, W4 voids the load's lease. That holds for
// reloads and refreshes too, and local tiers and stale entries go with W4, as with any delete. Another version's write
// is served as its steps or views make it, and never stored, so no entry lacks a field that the queue holds.
//
// The cache's store is down. W4 fails, so the write rejects, since others may still serve the older entry. It is in the
// queue all the same, and waits there, because S1 and S3 need that store too. Loads still look in the queue first.

import { optionError } from '../base/options.js'
import type { Cache } from '../client/cache-types.js'
import type { Client } from '../client/client.js'
import { INSPECT } from '../client/inspect.js'
import type { CacheOptions } from '../client/options.js'
import { type Contract, isContract } from '../contract/contract.js'
import type { Frozen } from '../contract/path-types.js'
import type { History } from '../contract/types.js'
import type { Key, KeyLike } from '../entry/keys.js'
import { assemble, type Parts } from './assemble.js'
import { QueuedCache } from './cache.js'
import { acceptingParsed } from './parsed.js'
import { QueueFirst } from './reads.js'
import { toSettings } from './settings.js'
import type { QueueOptions, WriteBehindCache } from './types.js'

export { SetAsideError } from './errors.js'
export type { QueueOptions, SaveContext, SetAsideWrite, WriteBehindCache } from './types.js'

/**
 * Binds a contract as `client.cache` does, to a cache whose `set` resolves once the write is in `queue`. Every instance
 * that binds it saves queued writes, in batches and under the origin's budget, until its client is closed.
 *
 * @example
 * ```ts
 * import { postgresStore } from 'stillwarm/postgres'
 * import { writeBehind } from 'stillwarm/write-behind'
 *
 * const users = writeBehind(client, userProfile, {
 *   ttl: '1h',
 *   load: (id: string) => buildProfile(id),
 *   queue: postgresStore('postgres://app@127.0.0.1/shop'),
 *   saveMany: async (writes) => log('to upsert, or delete if undefined:', writes.size),
 * })
 *
 * await users.set('42', profile)
 * ```
 */
export function writeBehind<
  H extends History,
  K extends KeyLike<K> = Key,
  const Loaded extends Frozen<H['input']> | undefined = undefined,
  Context = unknown,
  Bulk = unknown,
  const Literal extends never = never,
  Hydrated extends keyof H['fields'] = never,
>(
  client: Pick<Client, 'cache'>,
  contract: Contract<H>,
  options: Omit<CacheOptions<H, K, Loaded, Context, Bulk, Literal, Hydrated>, 'adopt'> &
    QueueOptions<H['value'], NoInfer<K>>,
): WriteBehindCache<H, K, Context>
export function writeBehind(client: Pick<Client, 'cache'>, contract: unknown, options: unknown): unknown {
  if (typeof client?.cache !== 'function')
    throw optionError("writeBehind's first argument", 'a client', client)
  if (!isContract(contract) || contract.versions.length === 0)
    throw optionError("writeBehind's second argument", 'a contract with a version', contract)
  const [settings, cacheOptions] = toSettings(contract.name, options)
  const origins = new QueueFirst(cacheOptions, () => parts).wrapped()
  const bind = client.cache.bind(client) as (contract: unknown, options: unknown) => Cache
  const cache = bind(acceptingParsed(contract), { ...cacheOptions, ...origins })
  const parts: Parts = assemble(settings, cache, Reflect.get(cache, INSPECT))
  return new QueuedCache(cache, parts)
}
