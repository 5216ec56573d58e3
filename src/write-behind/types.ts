import type { Duration } from '../base/options.js'
import type { Cache } from '../client/cache-types.js'
import type { History } from '../contract/types.js'
import type { Key } from '../entry/keys.js'
import type { Store } from '../store/store.js'
import type { SetAsideReason } from './record.js'

/** The second argument of `saveMany`. */
export interface SaveContext<K> {
  /** Aborted when the call runs past `timeout`. */
  readonly signal: AbortSignal
  /**
   * For each key of the batch, a safe integer that is higher for a later write. An origin that stores it, and skips
   * a write whose number is lower, keeps the order however late a call arrives.
   */
  readonly sequences: ReadonlyMap<K, number>
}

/** What `writeBehind` takes beside a cache's options. */
export interface QueueOptions<Value, K> {
  /**
   * Where writes wait. For a while it holds their only copy, so one that may evict is refused. A Redis needs
   * persistence, since a restart without it loses them all, and room for twice `maxPending` writes.
   */
  readonly queue: Store
  /**
   * Writes a batch to the origin, in which `undefined` is a delete. It may be given a write again. If it throws, the
   * batch is tried in halves, and a write that fails eight times alone is set aside.
   */
  readonly saveMany: (writes: Map<K, Value | undefined>, context: SaveContext<K>) => unknown
  /** The most writes that may wait across the fleet. Several of one key count once. Default: 10,000. */
  readonly maxPending?: number
  /** What a write does when the queue is full: `'wait'` for up to `timeout` (the default), or `'reject'` at once. */
  readonly whenFull?: 'wait' | 'reject'
  /** The most writes in one call of `saveMany`. Default: 100. */
  readonly batchSize?: number
  /** How long a batch that is not full waits for more writes. Default: `'100ms'`. */
  readonly delay?: Duration
  /** The budget that calls of `saveMany` count against. Default: the contract's name, which reloads use too. */
  readonly origin?: string
  /** Vouches for a queue that will not say whether it evicts, such as a Redis without INFO, or a store of your own. */
  readonly queueNeverEvicts?: boolean
}

/** A write that is in the queue, and is tried again only every ten minutes, or by another version. */
export interface SetAsideWrite<K = Key> {
  /** As the store spells it, if this code cannot rebuild it. */
  readonly key: K
  /** `'refused'` if `saveMany` kept throwing, and `'version'` if no running code could make the write whole. */
  readonly reason: SetAsideReason
  /** The number of the version that wrote it; `undefined` if the write cannot be read at all. */
  readonly version: number | undefined
  /** As that version stored it; `undefined` for a delete. */
  readonly value: unknown
}

type Reads = 'get' | 'read' | 'getMany' | 'peek' | 'backfill' | 'verify'

/**
 * A cache whose writes are queued, and saved to the origin later. A read that misses looks in the queue first, and
 * rejects if the queue cannot say, since the origin's row may be older.
 */
export interface WriteBehindCache<H extends History = History, K = Key, Context = unknown>
  extends Pick<Cache<H, K, undefined, Context>, Reads> {
  /**
   * Queues a write, and empties the entry. Once it resolves, every instance reads the value and it will be saved,
   * unless a later write replaces it. It rejects with a `LimitError` if the queue stays full, having queued nothing.
   * After any other `StillwarmError` about the stores, the write may be queued all the same.
   *
   * @example
   * ```ts
   * import type { WriteBehindCache } from 'stillwarm/write-behind'
   * declare const users: WriteBehindCache<(typeof userProfile)['~history'], string>
   *
   * await users.set('42', profile)
   * await users.flush()
   * ```
   */
  set(key: K, value: H['input']): Promise<void>
  /** Like `set` for each pair. It checks every value before it queues any, but is no transaction. */
  setMany(entries: Iterable<readonly [K, H['input']]>): Promise<void>
  /**
   * Edits the latest write, or else the origin's row, and queues the result. `edit` runs again if another write came
   * between, and its result is queued at most once.
   */
  update(
    key: K,
    edit: (value: H['value'] | undefined) => H['value'] | undefined | PromiseLike<H['value'] | undefined>,
  ): Promise<H['value'] | undefined>
  /** Queues a delete of the origin's row. Until it is saved, the item reads as not found. */
  delete(key: K): Promise<void>
  /** Like `delete` for each key. */
  deleteMany(keys: Iterable<K> & object): Promise<void>
  /** Removes the entry alone, as a plain cache's `delete` does, for a row that something else has changed. */
  invalidate(key: K): Promise<void>
  /** Marks the entry stale. The queue is not touched. */
  expire(key: K): Promise<void>
  /** Removes every entry of this contract. Neither the queue nor the origin is touched. */
  clear(): Promise<void>
  /**
   * Resolves once every write that any instance had queued is saved. If some are set aside, it waits for the rest and
   * rejects with a `SetAsideError`. `client.close()` waits only for this version's writes, and for ten seconds at most.
   */
  flush(options?: { readonly signal?: AbortSignal | undefined }): Promise<void>
  /** Lists the writes that are set aside. A `set` or `delete` of the key replaces one. */
  setAside(): Promise<SetAsideWrite<K>[]>
  /** Queues again every write that is set aside. `flush` says how they fared. */
  retry(): Promise<void>
  /** Drops these keys' writes for good, if they are set aside, so that the origin's rows are read again. */
  discard(keys: Iterable<K> & object): Promise<void>
}
