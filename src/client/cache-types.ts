import type { History } from '../contract/types.js'
import type { Key } from '../entry/keys.js'
import type { BackfillCounts } from '../registry/backfill-order.js'
import type { Source } from './events.js'
import type { BackfillOptions } from './migrate/backfill.js'
import type { ReadOptions, Served, WriteOptions } from './options.js'
import type { MissReason } from './read/request.js'
import type { VerifyOptions } from './verify/options.js'
import type { VerifyResult } from './verify/result.js'

/** What `cache.read` gives. */
export interface ReadResult<Value> {
  /** What `get` would have given. */
  readonly value: Value
  /** The paths of the fields that have not been fetched yet: absent from the value, or why there is none. */
  readonly pending: string[]
  /** Where the value came from. */
  readonly source: Source
  /** The version that wrote the value; `undefined` for a miss with nothing to load it. */
  readonly storedVersion: number | undefined
  /** Whether it was served past its TTL. */
  readonly stale: boolean
  /** Why there is no value. It is present only if there is none. */
  readonly reason?: MissReason
}

type IsUnion<T, All = T> = T extends unknown ? ([All] extends [T] ? false : true) : never

/** The paths that a list is sure to hold. An array type, or a union in one place, promises none. */
export type Needed<Need> = Need extends readonly [infer First, ...infer Rest]
  ? (true extends IsUnion<First> ? never : First) | Needed<Rest>
  : never

/**
 * A contract bound to a store and a loader. `Missing` is `undefined` where an item may not be found,
 * and `never` where the loader always finds one.
 */
export interface Cache<H extends History = History, K = Key, Missing = undefined, Context = unknown> {
  /**
   * The value, migrated if it is older, and loaded if there is none. It never rejects because of the store.
   *
   * @example
   * ```ts
   * await profiles.get('42') // a background field may be absent
   * await profiles.get('42', { need: ['paymentTier'], signal: AbortSignal.timeout(200) })
   * ```
   */
  get<const Need extends readonly H['hydrated'][] = []>(
    key: K,
    options?: ReadOptions<Need, Context>,
  ): Promise<Served<H, Needed<Need>> | Missing>
  /**
   * Like `get`, and says where the value came from, which fields are pending, or why there is no value.
   *
   * @example
   * ```ts
   * const { reason, pending } = await client.cache(userProfile, { ttl: '1h' }).read('42')
   * if (reason === 'incomplete') log('an instance that can fetch these has been asked to:', pending)
   * ```
   */
  read<const Need extends readonly H['hydrated'][] = []>(
    key: K,
    options?: ReadOptions<Need, Context>,
  ): Promise<ReadResult<Served<H, Needed<Need>> | Missing>>
  /** The values of many keys, in their order. */
  getMany<const Need extends readonly H['hydrated'][] = []>(
    keys: Iterable<K> & object,
    options?: ReadOptions<Need, Context>,
  ): Promise<(Served<H, Needed<Need>> | Missing)[]>
  /** The value, if the cache can give one without calling an origin. It starts no background work. */
  peek(key: K): Promise<Served<H> | undefined>
  /**
   * Replaces the entry. Once it resolves the value is stored, unless a later write has replaced it. One
   * client's writes of a key end in the order of the calls, awaited or not.
   *
   * It takes two round trips, and the old entry is served until then. A value that the schema refuses leaves the
   * entry as it was. A read on the same client waits for it, for `storeTimeout` at most.
   *
   * If sets on two instances overlap, the one called later wins, by the store's clock. One that queues behind its
   * client's earlier writes counts from the end of that wait. A delete, `expire`, tag invalidation or eviction while
   * it is under way counts as later. Where the order cannot be known, it rejects with a `ContentionError`.
   *
   * @example
   * ```ts
   * await profiles.set('42', profile, { ttl: '5m' })
   * ```
   */
  set(key: K, value: H['input'], options?: WriteOptions): Promise<void>
  /** Like `set` for each pair. It is no transaction, but first checks every value unless the schema is asynchronous. */
  setMany(entries: Iterable<readonly [K, H['input']]>, options?: WriteOptions): Promise<void>
  /**
   * Edits what `get` would give, and gives the result. `edit` runs again if another write came between, and
   * its result is stored at most once.
   *
   * - `edit` runs 100 times at most, each for up to `timeout`, and the client's later writes of that key wait for it.
   *   Writes made inside it, or inside the load that it waits for, go ahead.
   * - The result is checked by the schema, or by the shape alone if the schema cannot parse its own output, and gets
   *   no defaults or transforms. The entry keeps its expiry and tags, and a pending field stays pending unless you
   *   fill it.
   * - Given no value, `edit` may give none. That still removes any value which this cache could not read.
   * - If old code updates a value that newer code wrote, newer code reloads it. Old code reloads an updated value if
   *   its `down` would have needed a pending field.
   *
   * @example
   * ```ts
   * await profiles.update('42', (profile) => ({ ...profile, name: 'Grace' }))
   * ```
   */
  update(
    key: K,
    edit: (value: Served<H> | Missing) => Served<H> | Missing | PromiseLike<Served<H> | Missing>,
  ): Promise<Served<H> | Missing>
  /** Removes the entry. Once it resolves, nothing begun earlier brings older data back. Change the origin first. */
  delete(key: K): Promise<void>
  /** Like `delete` for each key. */
  deleteMany(keys: Iterable<K> & object): Promise<void>
  /**
   * Runs `change`, such as a database transaction, with these keys empty. Nothing is stored under them until it
   * has ended, even if this process dies, and reads load without waiting. Gives what `change` gives. If the store
   * is down, `change` runs all the same, and this then rejects as a failed `delete` does.
   *
   * Calls may overlap, and `close()` waits for them. If the process dies, the keys stay empty for 17 seconds, or
   * longer if you raised `storeTimeout`.
   *
   * @example
   * ```ts
   * declare function renameInDatabase(id: string, name: string): Promise<void>
   *
   * await profiles.invalidating(['42'], () => renameInDatabase('42', 'Grace'))
   * ```
   */
  invalidating<T>(keys: Iterable<K> & object, change: () => T | PromiseLike<T>): Promise<T>
  /** Marks the entry stale: the next read refreshes it, and the stale options apply. */
  expire(key: K): Promise<void>
  /**
   * Deletes every entry of this contract.
   *
   * It scans the whole keyspace. Under `adopt`, it leaves old keys whose values do not fit the contract.
   */
  clear(): Promise<void>
  /**
   * Completes every entry for this version, under the budget and behind waiting callers. It takes the entries that
   * the fleet reads most first, and goes on from where an unfinished run stopped, in this process or another.
   */
  backfill(options?: BackfillOptions): Promise<BackfillCounts>
  /**
   * Loads a random sample of the entries, under the budget and behind waiting callers, and compares each with what a
   * read would serve. It stores nothing that it loads. Pending fields are no difference, and nor is a change whose
   * invalidation arrives within `grace`, so a run that meets a difference takes at least that long.
   *
   * It rejects if the store cannot be scanned, and for a function that is wrapped with `key`.
   *
   * @example
   * ```ts
   * const { checked, wrong, byPath, byProvenance } = await profiles.verify({ sample: 500 })
   * log(`${wrong} of ${checked} entries are wrong`, byPath, byProvenance)
   * ```
   */
  verify(options?: VerifyOptions): Promise<VerifyResult>
}

/** The whole value of a contract's newest version: `ValueOf<typeof userProfile>`. */
export type ValueOf<C extends { readonly '~history': History }> = C['~history']['value']

/** The type of a contract's cache, for a field or a parameter: `CacheOf<typeof userProfile, string, never>`. */
export type CacheOf<
  C extends { readonly '~history': History },
  K = Key,
  Missing = undefined,
  Context = unknown,
> = Cache<C['~history'], K, Missing, Context>
