import { Inject, type InjectionToken } from '@nestjs/common'
import { OptionError } from '../base/errors.js'
import { checkOptionNames, optionError } from '../base/options.js'
import { BoundCache } from '../client/cache.js'
import type { Cache } from '../client/cache-types.js'
import { Client } from '../client/client.js'

/** A class stands for its instance. A string or a symbol says nothing, so its parameter is annotated. */
type Injected<Tokens extends readonly unknown[]> = {
  // biome-ignore lint/suspicious/noExplicitAny: only `any` lets the parameter have a type of the user's.
  -readonly [I in keyof Tokens]: Tokens[I] extends abstract new (...args: never) => infer T ? T : any
}

/** The options of {@link InjectableCache}. */
export interface InjectableCacheOptions<Tokens extends readonly unknown[], Bound> {
  /** Providers of the module that lists the cache, or of those that it imports. */
  readonly inject?: Tokens
  /** Called once, with the client and then what `inject` names. Gives `client.cache(…)`. */
  readonly useFactory: (client: Client, ...injected: Injected<Tokens>) => Bound
}

// Not a #field: in a cycle of providers, Nest copies a new instance's properties to one that it made earlier.
const CACHE = Symbol('cache')

class Delegate {
  declare [CACHE]: BoundCache
}

// On the prototype, so that a subclass can override a method and call `super`.
for (const name of Object.getOwnPropertyNames(BoundCache.prototype)) {
  if (name === 'constructor') continue
  function value(this: Delegate, ...args: unknown[]): unknown {
    return Reflect.apply(Reflect.get(this[CACHE], name), this[CACHE], args)
  }
  Object.defineProperty(Delegate.prototype, name, { value, writable: true, configurable: true })
}

/**
 * Makes the base class of a cache that is a provider. List the subclass in one module's `providers`, and
 * inject it by its class: it is both the token and the type, so what is injected cannot disagree with its
 * annotation.
 *
 * Give it nothing request-scoped, and keep its loader's providers apart from its readers.
 *
 * @example
 * ```ts
 * import { InjectableCache } from 'stillwarm/nestjs'
 *
 * class Accounts {
 *   find = (id: string) => buildProfile(id)
 * }
 *
 * export class ProfileCache extends InjectableCache({
 *   inject: [Accounts],
 *   useFactory: (client, accounts) =>
 *     client.cache(userProfile, { ttl: '1h', load: (id: string) => accounts.find(id) }),
 * }) {}
 * ```
 */
export function InjectableCache<
  Bound extends Record<keyof Cache, unknown>,
  const Tokens extends readonly InjectionToken[] = [],
>(
  options: InjectableCacheOptions<Tokens, Bound>,
): new (
  client: Client,
  ...injected: Injected<Tokens>
) => Bound
export function InjectableCache(
  options: InjectableCacheOptions<readonly InjectionToken[], unknown>,
): unknown {
  checkOptionNames('InjectableCache', options, ['inject', 'useFactory'])
  const { inject = [], useFactory } = options
  if (!Array.isArray(inject)) throw optionError('inject', 'an array of providers', inject)
  if (typeof useFactory !== 'function') throw optionError('useFactory', 'a function', useFactory)
  const boundTo = new WeakSet<Client>()

  class Provided extends Delegate {
    constructor(client: Client, ...injected: unknown[]) {
      super()
      if (boundTo.has(client)) throw madeTwice(new.target.name)
      const cache = useFactory(client, ...injected)
      if (!(cache instanceof BoundCache)) {
        throw optionError(`What ${new.target.name}'s useFactory gives`, 'client.cache(…)', cache)
      }
      boundTo.add(client)
      this[CACHE] = cache
    }
  }
  for (const [index, token] of [Client, ...inject].entries()) Inject(token)(Provided, undefined, index)
  return Provided
}

/** A cache for each request would have a `maxLoads` and a local tier for each, and none would be freed. */
function madeTwice(name: string): OptionError {
  return new OptionError(
    `${name} was made twice for one client. List it in one module's providers and export it from there. ` +
      "Inject nothing request-scoped into it: pass a request's data as get(key, { context }).",
  )
}
