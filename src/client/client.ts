import { runIn, waitAtMost } from '../base/clock.js'
import { ClosedError, type StillwarmError, type VersionConflictError } from '../base/errors.js'
import { optionError } from '../base/options.js'
import { claimForRequest } from '../base/workers.js'
import { type Contract, isContract } from '../contract/contract.js'
import type { Frozen } from '../contract/path-types.js'
import type { History } from '../contract/types.js'
import type { Key, KeyLike } from '../entry/keys.js'
import { Presence } from '../registry/presence.js'
import type { Sighting } from '../registry/sighting.js'
import type { AnySchema } from '../shape/any-schema.js'
import { assemble } from './assemble.js'
import { BoundCache } from './cache.js'
import type { Cache } from './cache-types.js'
import { type ClientOptions, toRuntimeSettings } from './client-options.js'
import type { ClientEvents, Interceptor, Listener } from './events.js'
import { REHEARSAL, type Rehearsal } from './inspect.js'
import type { CacheOptions } from './options.js'
import { Runtime } from './runtime.js'
import type { Stats } from './stats.js'
import { toTags } from './tags/tokens.js'
import { Warming, type WarmOptions, type WarmResult } from './warm/warm.js'
import type { FunctionRule, OptionsFor, UntilKnown } from './wrap/checks.js'
import { wrap } from './wrap/index.js'
import { WrappedNames } from './wrap/names.js'
import type {
  GeneratedTypes,
  HistoryOf,
  KeyFor,
  PathsOf,
  ResultOf,
  Returned,
  Wrappable,
  Wrapped,
  WrapSource,
} from './wrap/types.js'

export type { ClientOptions }

/** One instance of a fleet: a connection to the store, the origins' budgets, and the caches that share them. */
export class Client<Types extends GeneratedTypes = GeneratedTypes> {
  /** For the type checker only. */
  declare readonly '~types': Types
  readonly #types: GeneratedTypes | undefined
  readonly #report = (error: StillwarmError): void => this.#runtime.events.emit('error', error)
  readonly #names = new WrappedNames(this.#report)
  readonly #runtime: Runtime
  readonly #releaseStore: () => Promise<void>
  readonly #presence: Presence | undefined
  #closing: Promise<void> | undefined

  constructor(given: ClientOptions) {
    const rehearsal: Rehearsal | undefined = Reflect.get(globalThis, REHEARSAL)
    const options = rehearsal ? { ...given, store: given?.store && rehearsal(given.store) } : given
    const settings = toRuntimeSettings(options)
    this.#types = options.types
    this.#runtime = new Runtime(settings)
    if (options.store?.isRemote) claimForRequest(options.store, "This client's store")
    this.#releaseStore = runIn(undefined, () => settings.store.retain())
    const { link, keyspace, clock, instance, events, activity, handover } = this.#runtime
    const onConflict = (error: VersionConflictError): void => events.emit('error', error)
    const onBeat = (sighting: Sighting | undefined): void => {
      this.#runtime.sighting = sighting
      for (const task of this.#runtime.onHeartbeat.values()) task()
    }
    const onIdleBeat = (): void => this.#runtime.repairs.forgetOldWrites()
    // A store of the client's own has no fleet to tell, and a rehearsal is no instance.
    if (options.store && !rehearsal)
      this.#presence = new Presence({
        link,
        keyspace,
        clock,
        instance,
        activity,
        handover,
        onConflict,
        onBeat,
        onIdleBeat,
      })
  }

  /**
   * Binds a contract to a TTL, a loader and hydrators. The cache reads and writes the contract's newest version.
   *
   * @example
   * ```ts
   * const users = client.cache(userProfile, { ttl: '1h', load: (id: string) => buildProfile(id) })
   * const user = await users.get('42')
   * ```
   */
  cache<
    H extends History,
    K extends KeyLike<K> = Key,
    const Loaded extends Frozen<H['input']> | undefined = undefined,
    Context = unknown,
    Bulk = unknown,
    const Literal extends never = never,
    Hydrated extends keyof H['fields'] = never,
  >(
    contract: Contract<H>,
    options: CacheOptions<H, K, Loaded, Context, Bulk, Literal, Hydrated>,
  ): Cache<H, K, undefined extends Loaded ? undefined : unknown extends Bulk ? never : undefined, Context>
  cache(contract: unknown, options: unknown): unknown {
    const runtime = this.#open()
    if (!isContract(contract)) throw optionError("cache's first argument", 'a contract', contract)
    const parts = assemble(runtime, contract, options)
    this.#presence?.add(parts.contract, parts.longestLife, parts.origins, parts.adoptUse)
    return new BoundCache(runtime, parts)
  }

  /**
   * Memoises a function. Its arguments are the key, and its result is described by `schema`, by a contract in place
   * of the name, or by the type that `stillwarm generate` found. Edit that type and deploy: the cache stays warm.
   *
   * An error is passed on and not stored. `undefined` is "not found", and so is a `null` that the schema does not
   * allow. A result that does not fit a generated type is returned without being stored, and reported as an event.
   *
   * @example
   * ```ts
   * import { z } from 'zod'
   *
   * const User = z.object({ userId: z.string(), name: z.string() })
   * const getUser = client.wrap('user', (id: string) => buildProfile(id), { schema: User, ttl: '1h' })
   *
   * await getUser('42')
   * await getUser.delete('42')
   * ```
   */
  wrap<
    const Source extends WrapSource,
    Fn extends Wrappable,
    Schema extends AnySchema | undefined = undefined,
    const Background extends PathsOf<Schema, Fn> = never,
    K = never,
    const Literal extends never = never,
    Hydrated extends keyof HistoryOf<Source, Schema, Fn, Background>['fields'] = never,
  >(
    source: Source,
    fn: Fn & FunctionRule<Types, Source, Schema, Fn>,
    options: OptionsFor<Source, Fn, Schema, Background, K, Literal, Hydrated> | UntilKnown<Fn>,
  ): Wrapped<
    Parameters<Fn>,
    ResultOf<HistoryOf<Source, Schema, Fn, Background>, Returned<Fn>>,
    HistoryOf<Source, Schema, Fn, Background>,
    KeyFor<Parameters<Fn>, K>
  >
  wrap(source: unknown, fn: unknown, options: unknown): unknown {
    const cache = this.cache.bind(this) as (contract: unknown, options: unknown) => Cache
    return wrap({ types: this.#types, names: this.#names, report: this.#report, cache }, source, fn, options)
  }

  /** Waits for the first heartbeat and subscription. Optional; it rejects only if a version contradicts a published one. */
  async ready(): Promise<void> {
    const { clock, storeTimeout, changes } = this.#open()
    const subscribed = changes.subscribed && waitAtMost(clock, storeTimeout, changes.subscribed)
    await Promise.all([this.#presence?.verify(), subscribed])
  }

  /**
   * Completes the entries that the fleet reads most for this release, under the budget, so that its first callers
   * need not wait. Await it once the caches are bound, and before the instance reports that it is ready.
   *
   * It asks live instances for a sample of their reads, which takes up to six seconds, and scans if there is none.
   * It resolves once `coverage` is reached, nothing more can be done, or `timeout` has passed. It never rejects
   * because of the store or an origin, and instances that warm at once share the work.
   *
   * @example
   * ```ts
   * const { coverage } = await client.warm({ coverage: 0.95, timeout: '1m' })
   * log('share of reads that need no origin call:', coverage)
   * ```
   */
  async warm(options: WarmOptions = {}): Promise<WarmResult> {
    const landing = this.#open().commits.allLanded()
    if (landing) await landing
    return new Warming(this.#open(), options).run()
  }

  /** Invalidates every entry that has one of these tags, in every cache of the fleet. */
  async invalidateTags(tags: readonly string[]): Promise<void> {
    const runtime = this.#open()
    runtime.announce()
    const names = toTags("invalidateTags' argument", tags)
    const invalidate = (): Promise<void> => runtime.invalidateTags(names)
    // A large `setMany` that was called earlier has yet to take some of its tokens, so they are removed again after it.
    const again = runtime.writes.afterUnclaimed()?.then(invalidate)
    await Promise.all([invalidate(), again]).finally(runtime.background.hold())
  }

  /**
   * Listens for an event. Gives a function that stops the listening.
   *
   * @example
   * ```ts
   * client.on('error', (error) => log(error.code))
   * ```
   */
  on<Name extends keyof ClientEvents>(name: Name, listener: Listener<Name>): () => void {
    return this.#runtime.events.on(name, listener)
  }

  /** Removes a listener that `on` added. */
  off<Name extends keyof ClientEvents>(name: Name, listener: Listener<Name>): void {
    this.#runtime.events.off(name, listener)
  }

  /** A snapshot of this client's counts. */
  stats(): Stats {
    return this.#runtime.snapshot()
  }

  /** Resolves when this client's background work has drained. */
  idle(): Promise<void> {
    return this.#runtime.background.idle()
  }

  /** Aborts background work, finishes the writes under way, and lets go of the store. */
  close(): Promise<void> {
    this.#closing ??= this.#close()
    return this.#closing
  }

  /** @internal For `stillwarm/otel`. */
  intercept(interceptor: Interceptor | undefined): void {
    this.#runtime.interceptor = interceptor
  }

  async #close(): Promise<void> {
    const runtime = this.#runtime
    await Promise.all([runtime.stop(), this.#presence?.close()])
    await runtime.background.idle()
    await runtime.link.close()
    await this.#releaseStore()
  }

  #open(): Runtime {
    if (this.#runtime.isClosed) throw new ClosedError('The client has been closed.')
    this.#runtime.enter()
    return this.#runtime
  }
}

/**
 * Makes one instance of a fleet. A process needs one, whose caches share its connection and budgets. It connects
 * in the background, and a store that is down makes no read fail.
 *
 * @example
 * ```ts
 * import { createClient } from 'stillwarm'
 * import { redisStore } from 'stillwarm/redis'
 *
 * const client = createClient({ store: redisStore('redis://127.0.0.1:6379') })
 * ```
 */
export function createClient<Types extends GeneratedTypes = GeneratedTypes>(
  options: ClientOptions<Types> = {},
): Client<Types> {
  return new Client(options)
}
