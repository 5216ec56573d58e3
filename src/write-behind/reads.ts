import { type Clock, sleep } from '../base/clock.js'
import { StoreError } from '../base/errors.js'
import { isPlainObject } from '../base/objects.js'
import type { CallContext } from '../client/load/call.js'
import { asMap, byKeyText } from '../client/load/loader.js'
import { sitesOf } from '../contract/paths.js'
import { parseValue } from '../contract/validate.js'
import type { HydratedField, Version } from '../contract/version.js'
import type { Entry } from '../entry/format.js'
import { type Key, keyText } from '../entry/keys.js'
import { fieldLayer, findFieldLayer } from '../entry/layers.js'
import { entryIn } from '../entry/parse.js'
import { resolve, resolveFrom } from '../entry/resolve.js'
import { withLayers } from '../entry/serialize.js'
import { unreadable } from './errors.js'
import { tagOf } from './format.js'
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
  readonly saver: { wake(): void; noteRead(text: string): void }
  /** Removes these items' entries from the cache, which voids any load or hydration of them that is under way. */
  invalidate(keys: readonly Key[]): Promise<void>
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

  /**
   * If this code has no honest form of the key's queued write, it waits until other code has saved it: for half of
   * `timeout`, so that the origin can still be asked.
   */
  async #valueOf(key: Key, context: CallContext): Promise<Parsed | undefined | typeof ASK_ORIGIN> {
    const { queue, settings, clock, saver, values } = this.parts()
    const { contract, timeout } = settings
    const deadline = clock.now() + timeout / 2
    for (let pause = 10; ; pause = Math.min(LONGEST_PAUSE_MS, 2 * pause)) {
      const seen = await queue.read(queue.keys.record(keyText(key)))
      if (isVacant(seen)) return ASK_ORIGIN
      const record = recordIn(seen)
      const entry = entryOf(record)
      if (!record || !entry)
        throw new StoreError(`${contract}: a queued write is damaged, or from a newer stillwarm.`)
      saver.noteRead(keyText(key))
      if (isDelete(entry)) return undefined
      const value = await this.#completed(key, entry, context)
      if (value && record.version !== tagOf(values.version)) await this.#keepOutOfCache([key])
      if (value) return value
      if (record.state === 'saved') return ASK_ORIGIN
      if (record.reason || clock.now() >= deadline) throw unreadable(contract, record)
      // If nobody is left to save it, this has it set aside, so that later reads fail without waiting.
      saver.wake()
      await sleep(clock, pause)
    }
  }

  /**
   * What steps, views and hydrators make of a queued write may differ from what the origin gives once it is saved. So
   * it is served, and not stored. If the removal fails, so does the commit, or the client removes the entry later.
   */
  #keepOutOfCache(keys: readonly Key[]): Promise<void> {
    return this.parts()
      .invalidate(keys)
      .catch(() => {})
  }

  /** The write at this version. A field that it never held is no newer than the origin's, and is fetched there. */
  async #completed(key: Key, entry: Entry, context: CallContext): Promise<Parsed | undefined> {
    const { values } = this.parts()
    const { version } = values
    const found = resolve(await values.open(entry), version)
    if (found.kind !== 'value' && found.kind !== 'blocked') return undefined
    const [field] = found.kind === 'value' ? found.pending : found.on
    if (!field) return found.kind === 'value' ? new Parsed(found.value) : undefined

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

  /**
   * An entry holds a queued write only at the version that made it, so a hydrator is never asked for a field that the
   * write has. But its answer may follow from the origin's older row, and must not outlast the save.
   */
  #hydrator(path: string, given: One | Hydrator): One | Hydrator {
    const guarded =
      (fetch: One): One =>
      (key, context) =>
        this.#beforeHydrating([key]).then(() => fetch(key, context))
    if (typeof given === 'function') return guarded(given)
    const { fetch, fetchMany } = given
    if (typeof fetch === 'function') return { ...given, fetch: guarded(fetch) }
    if (typeof fetchMany !== 'function') return given
    const guardedMany: Many = async (asked, context) => {
      const isTopLevel = this.#fieldAt(path)?.topLevel
      await this.#beforeHydrating(asked.map((it) => (isTopLevel ? (it as Key) : (it as Wanted).key)))
      return fetchMany(asked, context)
    }
    return { ...given, fetchMany: guardedMany }
  }

  async #beforeHydrating(keys: readonly Key[]): Promise<void> {
    const held = await this.parts().queue.records(keys.map(keyText))
    const queued = keys.filter((_, at) => !isVacant(held[at] ?? null))
    if (queued.length > 0) await this.#keepOutOfCache(queued)
  }

  /** A path that several steps hydrate has one hydrator, for the last of them. */
  #fieldAt(path: string, version: Version = this.parts().values.version): HydratedField | undefined {
    const own = version.hydrated.find((it) => it.path === path)
    return own ?? (version.previous && this.#fieldAt(path, version.previous))
  }
}
