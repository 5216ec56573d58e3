import { OptionError } from '../base/errors.js'
import { optionError } from '../base/options.js'
import type { AnyFunction } from '../client/wrap/arguments.js'
import type { FunctionRule, KeyRule } from '../client/wrap/checks.js'
import type {
  Found,
  GeneratedTypes,
  HistoryOf,
  ResultOf,
  Returned,
  WrapOptions,
  Wrappable,
  Wrapped,
  WrapSource,
} from '../client/wrap/types.js'
import type { AutoHistory } from '../contract/auto-types.js'
import type { History } from '../contract/types.js'
import type { Key } from '../entry/keys.js'
import type { AnySchema } from '../shape/any-schema.js'
import { type Declaration, declarationOf, declare, wrappedFor } from './cached-methods.js'

// biome-ignore lint/suspicious/noExplicitAny: a decorator's options are checked before its method is known.
type Unseen = any

interface UnseenHistory extends History {
  readonly value: Unseen
  readonly input: Unseen
  readonly background: never
  readonly fields: Record<string, { field: Unseen; item: Unseen; value: Unseen }>
}

/** The options of {@link Cached}: those of `client.wrap`. Annotate the parameters of their callbacks. */
export interface CachedOptions<
  H extends History = UnseenHistory,
  Schema = AnySchema,
  Background = string,
  Hydrated extends PropertyKey = never,
> extends Omit<WrapOptions<H, Unseen[], Unseen, Schema, Background, never, Hydrated>, 'key'> {
  /** Gives the key of a call. It has the method's arguments and its `this`. */
  readonly key?: (this: Unseen, ...args: Unseen[]) => unknown
}

/** A decorator cannot change a method's type, so that must be true of what the cache serves. */
type MethodRule<H extends History, Fn extends Wrappable> =
  ReturnType<Fn> extends PromiseLike<unknown>
    ? [ResultOf<H, Returned<Fn>>] extends [Returned<Fn>]
      ? unknown
      : () => 'The return type has a field that the schema drops or changes, or that may be pending.'
    : () => 'A cached method must be async.'

/**
 * The type of {@link Cached}. Given the `types` of `stillwarm.gen.ts`, it makes a file that is out of date a
 * compile error, as it is for `client.wrap`.
 *
 * @example
 * ```ts
 * import { Cached as Unchecked, type CachedDecorator } from 'stillwarm/nestjs'
 *
 * declare const types: {} // from './stillwarm.gen.js'
 *
 * export const Cached: CachedDecorator<typeof types> = Unchecked
 * ```
 */
export type CachedDecorator<Types extends GeneratedTypes> = <
  const Source extends WrapSource,
  Schema extends AnySchema | undefined = undefined,
  const Background extends string = never,
  K = never,
  Hydrated extends PropertyKey = never,
>(
  source: Source,
  options: CachedOptions<
    NoInfer<
      [Source, Schema] extends [string, undefined]
        ? UnseenHistory
        : HistoryOf<Source, Schema, never, Background>
    >,
    Schema,
    Background,
    Hydrated
  > & { readonly key?: (this: Unseen, ...args: Unseen[]) => K },
) => <Fn extends Wrappable>(
  prototype: object,
  name: string | symbol,
  descriptor: TypedPropertyDescriptor<Fn> & {
    readonly value?: FunctionRule<
      Types,
      Source,
      Schema,
      Fn,
      HistoryOf<Source, Schema, Fn, Background>['background']
    > &
      NoInfer<
        MethodRule<HistoryOf<Source, Schema, Fn, Background>, Fn> &
          ([K] extends [never] ? KeyRule<Parameters<Fn>> : unknown)
      >
  },
) => void

/**
 * Memoises an async method of a provider or a controller, as `client.wrap` does a function. It takes the same name
 * or contract, and the same options. With no `schema` it uses the `types` that the module was given.
 *
 * A class that has several instances, such as one for each request, must give a `key`.
 *
 * The method works only on a provider that Nest has finished making. An outdated generated type fails `stillwarm
 * check`, and {@link CachedDecorator} makes it a compile error too.
 *
 * @example
 * ```ts
 * import { Cached, cachedMethod } from 'stillwarm/nestjs'
 *
 * export class Profiles {
 *   @Cached('profile', { ttl: '1h' })
 *   async find(id: string) {
 *     return buildProfile(id)
 *   }
 *
 *   async forget(id: string) {
 *     await cachedMethod(this, this.find).delete(id)
 *   }
 * }
 * ```
 */
export const Cached = function Cached(source: unknown, options: Declaration['options']) {
  return (prototype: object, name: string | symbol, descriptor?: PropertyDescriptor): void => {
    const method: unknown = descriptor?.value
    if (!descriptor || typeof method !== 'function' || typeof prototype !== 'object') {
      throw new OptionError('@Cached goes on a method that is not static, and needs experimentalDecorators.')
    }
    if (typeof options !== 'object' || options === null)
      throw optionError(`${String(name)}: @Cached's options`, "an object, such as { ttl: '1h' }", options)
    const declaration = { name, source, options, method: method as AnyFunction }
    declare(prototype, declaration)
    async function cached(this: object | undefined, ...args: unknown[]): Promise<unknown> {
      return wrappedFor(this, declaration).apply(this, args)
    }
    // Decorators below this one, such as a route's, have put their metadata on the method itself.
    for (const key of Reflect.getOwnMetadataKeys(method))
      Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), cached)
    descriptor.value = Object.defineProperties(cached, {
      name: { value: method.name },
      length: { value: method.length },
    })
  }
} as CachedDecorator<Unseen>

/** What {@link cachedMethod} gives. The type of its cache's keys is not known, since the decorator may have a `key`. */
export type CachedMethod<Args extends readonly unknown[], Result> = Pick<
  Wrapped<Args, Result, AutoHistory<Found<Result>>, Key>,
  'delete' | 'cache'
>

/**
 * The `delete` and the `cache` of a method that has `@Cached`.
 *
 * @throws An `OptionError` if the method is not cached.
 *
 * @example
 * ```ts
 * import { cachedMethod } from 'stillwarm/nestjs'
 *
 * declare const users: { find(id: string): Promise<{ name: string }> }
 *
 * await cachedMethod(users, users.find).delete('42')
 * await cachedMethod(users, users.find).cache.clear()
 * ```
 */
export function cachedMethod<Args extends readonly unknown[], Result>(
  instance: object,
  method: (...args: Args) => PromiseLike<Result>,
): CachedMethod<Args, Result>
export function cachedMethod(instance: object, method: unknown): unknown {
  const declaration = declarationOf(instance, method)
  if (!declaration) {
    throw new OptionError(
      'cachedMethod takes an instance and a method of it that has @Cached, such as (this, this.find).',
    )
  }
  const wrapped = wrappedFor(instance, declaration)
  return { delete: wrapped.delete.bind(instance), cache: wrapped.cache }
}
