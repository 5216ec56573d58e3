import type { Duration } from '../base/options.js'
import type { AutoHistory } from '../contract/auto-types.js'
import type { FieldNames, Frozen, Lacking } from '../contract/path-types.js'
import type { History, HydratorTypes } from '../contract/types.js'
import type { Codec } from '../entry/codecs.js'
import type { Key } from '../entry/keys.js'
import type { AdoptOptions } from './adopt/options.js'
import type { CallContext } from './load/call.js'
import type { LocalOptions } from './local/options.js'
import type { ContinuousVerifyOptions } from './verify/options.js'

type Awaitable<T> = T | PromiseLike<T>

/** A value as reads serve it: background fields may be absent, except those in `Need`. */
export type Served<H extends History, Need = never> = Lacking<H['value'], Exclude<H['background'], Need>>

interface FieldTypes {
  readonly field: unknown
  readonly item: unknown
  readonly value: unknown
}

export interface HydrateContext<F extends FieldTypes, Context> extends CallContext<Context> {
  /** The cached value, at the version that declared the field. Under `auto` it may lack any field that has a hydrator. */
  readonly value: F['value']
  /** The object that the field belongs in: the value itself, unless the path is nested. */
  readonly item: F['item']
}

/** One place where a nested field is wanted. */
export interface HydrateSite<K, F extends FieldTypes> {
  readonly key: K
  readonly item: F['item']
  readonly value: F['value']
}

// `Literal` is always `never`. As a `const` type parameter it stops `async () => 'pro'` widening to a string.
type Fetch<K, F extends FieldTypes, Context, Literal> = (
  key: K,
  context: HydrateContext<F, Context>,
) => Awaitable<Frozen<F['field']> | Literal>

interface HydratorSettings {
  /** The budget that its calls count against. Default: `<contract>.<field>`. */
  readonly origin?: string
  /** The share of reads that offer a job. Default: 1. */
  readonly probability?: number
}

type Hydrator<K, F extends FieldTypes, Asked, Context, Literal> =
  | Fetch<K, F, Context, Literal>
  | (HydratorSettings & {
      /** Gives the field for one item. */
      readonly fetch: Fetch<K, F, Context, Literal>
      readonly fetchMany?: never
    })
  | (HydratorSettings & {
      /** One call for many. What the `Map` omits stays pending. */
      readonly fetchMany: (
        asked: Asked[],
        context: CallContext<Context> & { readonly values: readonly F['value'][] },
      ) => Awaitable<ReadonlyMap<Asked, F['field']>>
      /** The most that one call is asked for. Default: 100. */
      readonly batchSize?: number
      readonly fetch?: never
    })

/** Under `auto`, an entry may lack any field that the cache has a hydrator for, and those hydrators run together. */
type TypesOf<H extends History, Path extends keyof H['fields'], Hydrated> = (H extends Pick<
  AutoHistory<unknown>,
  'isAuto'
>
  ? HydratorTypes<H['value'], Path, Path | Hydrated | H['background']>
  : H['fields'][Path]) &
  FieldTypes

/** `Hydrated` is inferred, as the paths that are given a hydrator. */
export type Hydrators<H extends History, K, Context, Literal, Hydrated extends PropertyKey> = {
  readonly [Path in keyof H['fields']]?: Hydrator<
    K,
    TypesOf<H, Path, NoInfer<Hydrated>>,
    Asked<K, Path, TypesOf<H, Path, NoInfer<Hydrated>>>,
    Context,
    Literal
  >
} & { readonly [Path in Hydrated]?: unknown } & NoOtherHydrators<H>

/** A mapped type of no paths is `{}`, which takes anything, such as the hydrator of a step that was retired. */
type NoOtherHydrators<H extends History> = [H['hydrated']] extends [never]
  ? {
      readonly [path: string]: 'No step of the contract hydrates this field. Remove its hydrator.' | undefined
    }
  : unknown

/** `fetchMany` is asked for keys, or for sites if the path is nested. */
type Asked<K, Path, F extends FieldTypes> = unknown extends F['value']
  ? K
  : Path extends FieldNames<F['value']>
    ? K
    : HydrateSite<K, F>

type TtlOptions<Value, K> = {
  /** The longest that a value is fresh, from its write, however often it is read. */
  readonly max: Duration
  /** Chooses a shorter time for one value. */
  readonly of?: (value: Value, key: K) => Duration
  /**
   * Sliding expiry: an entry goes once nobody has read it for this long, or at most a quarter longer. `get`, `read`
   * and `getMany` count as reads, and `peek` does not.
   *
   * It goes between 1.1 and 1.25 times `idle` after its last read. Backfills and caches without this option do not
   * count as reads. Reads extend an entry by rewriting it in the background, at most once in 0.15 times `idle` across
   * the fleet, which a store that is full or read-only cannot do.
   *
   * `of`, `jitter` and the stale windows apply to `max`. It cannot be combined with `adopt`. On a branch, only the
   * branch's own entries are extended.
   */
  readonly idle?: Duration
} & ({ readonly of: unknown } | { readonly idle: Duration })

/** Options of `client.cache`. Durations are milliseconds, or strings such as `'5m'`. */
export interface CacheOptions<
  H extends History,
  K = Key,
  Loaded = H['input'] | undefined,
  Context = unknown,
  Bulk = unknown,
  Literal = never,
  Hydrated extends PropertyKey = never,
> {
  /**
   * How long a value is fresh, from its write. `of` chooses for each value, up to `max`. With `idle`, an entry that
   * nobody reads goes sooner.
   *
   * @example
   * ```ts
   * client.cache(userProfile, { ttl: { idle: '20m', max: '12h' } })
   * ```
   */
  readonly ttl: Duration | TtlOptions<Served<H>, K>
  /** How long "not found" is remembered. Default: 0, not at all, so that an item is found once it has been created. */
  readonly notFoundTtl?: Duration
  /** Shortens each TTL by a random share up to this one, so that entries written together expire apart. */
  readonly jitter?: number
  /**
   * Gives the whole newest value, or `undefined` for not found.
   *
   * If it reads the key that it is loading, that read rejects with a `CycleError`: at once, or after half a second
   * through other loaders, or within 2 seconds through another instance.
   */
  readonly load?: (key: K, context: CallContext<Context>) => Awaitable<Loaded>
  /**
   * Loads the misses of one tick in one call. A key that the `Map` omits is not found.
   *
   * A call has up to 1,000 keys for misses and refreshes, and up to 100 for reloads. If there is a `load` too, it
   * serves a lone key.
   */
  readonly loadMany?: ((
    keys: K[],
    context: CallContext<Context>,
  ) => Awaitable<ReadonlyMap<K, H['input'] | undefined>>) &
    Bulk
  /** How to fetch each hydrated field. One that has no hydrator is filled by a load. */
  readonly hydrate?: Hydrators<H, K, Context, Literal, Hydrated>
  /** How long one origin call may take, and a read may queue for `maxLoads`. Default: `'30s'`. */
  readonly timeout?: Duration
  /**
   * Loads in flight for this cache in this process. Default: 256.
   *
   * Further misses queue for up to `timeout`. Once the oldest has waited 100 ms, the newest goes first, because the
   * oldest callers are about to give up. A call that ignores its `signal` keeps its slot until it ends, or for ten
   * timeouts.
   */
  readonly maxLoads?: number
  /**
   * For this long past its TTL, a value is served at once and refreshed in the background.
   *
   * The fleet makes one refresh at a time for a key, and background refreshes use at most half of `maxLoads`.
   */
  readonly staleWhileRevalidate?: Duration
  /** For this long past its TTL, a value is served if its refresh fails. */
  readonly staleIfError?: Duration
  /** Within `staleIfError`, serves the stale value once its refresh has taken this long. */
  readonly softTimeout?: Duration
  /** Refreshes busy keys shortly before they expire. */
  readonly earlyRefresh?: boolean
  /** The groups that a value belongs to, for `client.invalidateTags`. */
  readonly tags?: (value: Served<H>, key: K) => readonly string[]
  /** Groups that follow from the key alone. They also cover a "not found" that is remembered. */
  readonly keyTags?: (key: K) => readonly string[]
  /**
   * How values are written. Changing it needs no flush and no new version. Default: `'json'`.
   *
   * It applies to what a load or `set` writes, and whatever a migration adds stays JSON. With a codec of your own,
   * older versions get a whole copy of the value in the entry. If the store loses a compact value's shape, reads that
   * need it reload until an instance restores it, within 5 seconds.
   */
  readonly codec?: 'json' | 'compact' | Codec
  /** Codecs of your own that this cache reads but does not write. */
  readonly codecs?: readonly Codec[]
  /**
   * Compresses values: small ones with a shared dictionary.
   *
   * Values over 2 KB are deflated on Node's thread pool. The dictionary is made from the first 8 KB of values that an
   * instance writes, and `delete` and `clear` do not reach it. It is used for an hour, or for the TTL if that is
   * longer, and expires 10 seconds after its last entry. If the store loses it, reads that need it reload until an
   * instance restores it, within 5 seconds.
   */
  readonly compress?: boolean
  /** Keeps values in this process too. */
  readonly local?: LocalOptions
  /** Shares the entries of code from before stillwarm, so that the first deploy is warm too. */
  readonly adopt?: AdoptOptions<K>
  /**
   * Compares a share of the hits with their origin, in the background and under the budget. Each verdict is a `verify`
   * event, and counts in what `stillwarm status` shows.
   *
   * @example
   * ```ts
   * client.cache(userProfile, {
   *   ttl: '1h',
   *   load: (id: string) => buildProfile(id),
   *   verify: { rate: 0.001, repair: true },
   * })
   * client.on('verify', ({ contract, ok, differences }) => ok || log(contract, differences))
   * ```
   */
  readonly verify?: ContinuousVerifyOptions
}

/** Options of `get`, `read` and `getMany`. */
export interface ReadOptions<Need = readonly string[], Context = unknown> {
  /** Background fields to wait for. */
  readonly need?: Need
  /** Rejects this read when aborted. A load that has begun goes on; one that is only queued for this read does not. */
  readonly signal?: AbortSignal | undefined
  /**
   * Passed to the loader or hydrator that this read causes.
   *
   * Reads of one key share a call, which gets the first read's context. Waiting reads share a call of `loadMany` or
   * `fetchMany` only if their context is the same. Such a call runs in no `AsyncLocalStorage`, and has no context in
   * the background. A backfill's calls have neither.
   */
  readonly context?: Context
}

/** Options of `set` and `setMany`. */
export interface WriteOptions {
  /** In place of the cache's TTL, which it may not exceed. */
  readonly ttl?: Duration
}
