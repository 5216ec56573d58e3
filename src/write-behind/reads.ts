import { type Clock, sleep } from '../base/clock.js'
import { StoreError, TimeoutError } from '../base/errors.js'
import { isPlainObject } from '../base/objects.js'
import type { CallContext } from '../client/load/call.js'
import { asMap, byKeyText } from '../client/load/loader.js'
import { sitesOf } from '../contract/paths.js'
import { parseValue } from '../contract/validate.js'
import type { HydratedField } from '../contract/version.js'
import type { Entry } from '../entry/format.js'
import { type Key, keyText } from '../entry/keys.js'
import { fieldLayer, findFieldLayer } from '../entry/layers.js'
import { entryIn } from '../entry/parse.js'
import { resolve, resolveFrom } from '../entry/resolve.js'
import { withLayers } from '../entry/serialize.js'
import { SetAsideError } from './errors.js'
import { Parsed } from './parsed.js'
import type { Queue } from './queue.js'
import { entryOf, isVacant, recordIn } from './record.js'
import type { Settings } from './settings.js'
import { isDelete, type Values } from './values.js'

type One = (key: Key, context: object) => unknown
type Many = (asked: unknown[], context: object) => unknown

interface Hydrator {
  readonly fetch?: One
  readonly fetchMany?: Many
}

/** A cache's options, as far as they call its origin. */
export interface Origins {
  readonly load?: One | undefined
  readonly loadMany?: Many | undefined
  readonly hydrate?: Readonly<Record<string, One | Hydrator | undefined>> | undefined
}

/** One place where a hydrator is asked for its field. */
interface Wanted {
  readonly key: Key
  readonly item: unknown
  readonly value: unknown
}

export interface ReadParts {
  readonly settings: Settings
  readonly queue: Queue
  readonly values: Values
  readonly clock: Clock
  readonly saver: { wake(): void }
}

/** Says that the queue has nothing newer than the origin. */
const ASK_ORIGIN = Symbol('ask the origin')
const LONGEST_PAUSE_MS = 250

/** Has a cache's loaders and hydrators look in the queue before they ask the origin. */
export class QueueFirst {
  constructor(
    private readonly origins: Origins,
    /** Called only once the cache is bound, since the parts need its version. */
    private readonly parts: () => ReadParts,
  ) {}

  /** What is malformed is passed on as it is, for the cache to refuse. */
  wrapped(): Origins {
    const { load, loadMany, hydrate } = this.origins
    const hydrators = Object.entries(isPlainObject(hydrate) ? hydrate : {})
    return {
      load:
        typeof load === 'function' ? (key, context) => this.#load(load, key, context as CallContext) : load,
      loadMany:
        typeof loadMany === 'function'
          ? (keys, context) => this.#loadMany(loadMany, keys as Key[], context as CallContext)
          : loadMany,
      hydrate: isPlainObject(hydrate)
        ? Object.fromEntries(hydrators.map(([path, given]) => [path, given && this.#hydrator(path, given)]))
        : hydrate,
    }
  }

  async #load(load: One, key: Key, context: CallContext): Promise<unknown> {
    const queued = await this.#valueOf(key, context)
    return queued === ASK_ORIGIN ? load(key, context) : queued
  }

  async #loadMany(loadMany: Many, keys: Key[], context: CallContext): Promise<Map<Key, unknown>> {
    const failed = (error: Error): Parsed => new Parsed(undefined, error)
    const queued = await Promise.all(keys.map((key) => this.#valueOf(key, context).catch(failed)))
    const rest = keys.filter((_, at) => queued[at] === ASK_ORIGIN)
    const source = `${this.parts().settings.contract}: \`loadMany\``
    const rows = rest.length > 0 ? byKeyText(await loadMany(rest, context), source) : undefined
    return new Map(
      keys.map((key, at) => [key, queued[at] === ASK_ORIGIN ? rows?.get(keyText(key)) : queued[at]]),
    )
  }

  #valueOf(key: Key, context: CallContext): Promise<Parsed | undefined | typeof ASK_ORIGIN> {
    return this.#consult(key, async (entry) =>
      isDelete(entry) ? { found: undefined } : this.#completed(key, entry, context),
    )
  }

  /**
   * Gives what `use` finds in the key's queued write. If it finds nothing, this code has no honest form of that write,
   * and waits until other code has saved it: for half of `timeout`, so that the origin can still be asked.
   */
  async #consult<T>(
    key: Key,
    use: (entry: Entry) => Promise<{ readonly found: T } | undefined>,
  ): Promise<T | typeof ASK_ORIGIN> {
    const { queue, settings, clock, saver } = this.parts()
    const { contract, timeout } = settings
    const deadline = clock.now() + timeout / 2
    for (let pause = 10; ; pause = Math.min(LONGEST_PAUSE_MS, 2 * pause)) {
      const seen = await queue.read(queue.keys.record(keyText(key)))
      if (isVacant(seen)) return ASK_ORIGIN
      const record = recordIn(seen)
      const entry = entryOf(record)
      if (!record || !entry)
        throw new StoreError(`${contract}: a queued write is damaged, or from a newer stillwarm.`)
      const used = await use(entry)
      if (used) return used.found
      if (record.state === 'saved') return ASK_ORIGIN
      const problem = `${contract}: the item's latest write is of a version that this code cannot read`
      if (record.reason) throw new SetAsideError(`${problem}, and has been set aside.`)
      if (clock.now() >= deadline) throw new TimeoutError(`${problem}, and was not saved in time.`)
      // If nobody is left to save it, this has it set aside, so that later reads fail without waiting.
      saver.wake()
      await sleep(clock, pause)
    }
  }

  /** The write at this version. A field that it never held is no newer than the origin's, and is fetched there. */
  async #completed(key: Key, entry: Entry, context: CallContext): Promise<{ found: Parsed } | undefined> {
    const { values } = this.parts()
    const { version } = values
    const found = resolve(await values.open(entry), version)
    if (found.kind !== 'value' && found.kind !== 'blocked') return undefined
    const [field] = found.kind === 'value' ? found.pending : found.on
    if (!field) return found.kind === 'value' ? { found: new Parsed(found.value) } : undefined

    const { base } = found
    const form = resolveFrom(entry, base, base.version < field.version.number ? field.version : version)
    if (form.kind !== 'value' || findFieldLayer(entry, field, base.index)) return undefined
    const sites = sitesOf(field.version.lacking(form.pending), field.path, form.value)
    const wanted = sites.map(({ object }) => ({ key, item: object, value: form.value }))
    const fetched = await this.#fetch(field, wanted, context)
    const filled = fetched && entryIn(withLayers(entry, [fieldLayer(field, base.index, fetched)], 0))
    return filled && this.#completed(key, filled, context)
  }

  /** Asks the user's own hydrator, or else the loader. Gives `undefined` if neither has the field. */
  async #fetch(field: HydratedField, wanted: Wanted[], call: CallContext): Promise<unknown[] | undefined> {
    const { load, loadMany, hydrate } = this.origins
    const { version } = this.parts().values
    const given = hydrate?.[field.path]
    const { fetch, fetchMany } = typeof given === 'function' ? ({ fetch: given } as Hydrator) : (given ?? {})
    if (fetch) return Promise.all(wanted.map(({ key, ...site }) => fetch(key, { ...call, ...site })))
    const [{ key }] = wanted as [Wanted]
    if (fetchMany) {
      const context = { ...call, values: wanted.map(({ value }) => value) }
      const result = await fetchMany(field.topLevel ? [key] : wanted, context)
      const found: Map<unknown, unknown> = (field.topLevel ? byKeyText : asMap)(result, '`fetchMany`')
      const asked = field.topLevel ? [keyText(key)] : wanted
      return asked.every((it) => found.has(it)) ? asked.map((it) => found.get(it)) : undefined
    }
    // Nothing says which items of the origin's older row go with those of the write.
    if (!field.topLevel || !version.open.includes(field)) return undefined
    const row = await (load
      ? load(key, call)
      : byKeyText(await loadMany?.([key], call), '`loadMany`').get(keyText(key)))
    return row === undefined ? undefined : [Object(await parseValue(version, row, '`load`'))[field.path]]
  }

  #hydrator(path: string, given: One | Hydrator): One | Hydrator {
    const fetchWith =
      (fetch: One): One =>
      async (key, context) => {
        const { item, value } = context as Wanted
        const queued = await this.#fieldOf(path, { key, item, value })
        return queued === ASK_ORIGIN ? fetch(key, context) : queued
      }
    if (typeof given === 'function') return fetchWith(given)
    const { fetch, fetchMany } = given
    if (typeof fetch === 'function') return { ...given, fetch: fetchWith(fetch) }
    if (typeof fetchMany !== 'function') return given
    return { ...given, fetchMany: (asked, context) => this.#fetchMany(path, fetchMany, asked, context) }
  }

  async #fetchMany(path: string, fetchMany: Many, asked: unknown[], context: object): Promise<unknown> {
    const { topLevel } = this.#fieldAt(path)
    const wanted = asked.map(
      (it) => (topLevel ? { key: it, item: undefined, value: undefined } : it) as Wanted,
    )
    // What is left out stays pending, so one key's failure spares the others.
    const queued = await Promise.allSettled(wanted.map((it) => this.#fieldOf(path, it)))
    const isAsked = queued.map((it) => it.status === 'fulfilled' && it.value === ASK_ORIGIN)
    if (!isAsked.includes(false)) return fetchMany(asked, context)

    const rest = asked.filter((_, at) => isAsked[at])
    const { signal, context: callers } = context as CallContext
    const narrowed = {
      signal,
      context: callers,
      get values() {
        return (context as { values: unknown[] }).values.filter((_, at) => isAsked[at])
      },
    }
    const found = new Map(rest.length > 0 ? asMap(await fetchMany(rest, narrowed), '`fetchMany`') : [])
    for (const [at, it] of queued.entries())
      if (it.status === 'fulfilled' && !isAsked[at]) found.set(asked[at], it.value)
    return found
  }

  /** An entry may hold older code's view of a queued write, which lacks a field that the write itself has. */
  #fieldOf(path: string, { key, item, value }: Wanted): Promise<unknown> {
    const field = this.#fieldAt(path)
    const { version, topLevel } = field
    return this.#consult<unknown>(key, async (entry) => {
      if (isDelete(entry)) return { found: ASK_ORIGIN }
      const found = resolve(await this.parts().values.open(entry), version)
      if (found.kind !== 'value') return undefined
      if (found.pending.includes(field)) return { found: ASK_ORIGIN }
      const at = topLevel
        ? 0
        : sitesOf(version.lacking(version.open), path, value).findIndex((it) => it.object === item)
      const site = sitesOf(version.lacking(found.pending), path, found.value)[at]
      // If the write has no such place, it has replaced the entry, and nothing will be added to that.
      return { found: site ? site.object[site.name] : ASK_ORIGIN }
    })
  }

  /** A path that several steps hydrate has one hydrator, for the last of them. */
  #fieldAt(path: string): HydratedField {
    let { version } = this.parts().values
    while (version.previous && !version.hydrated.some((it) => it.path === path)) version = version.previous
    return version.hydrated.find((it) => it.path === path) as HydratedField
  }
}
