import { ClosedError, OptionError } from '../base/errors.js'
import { checkFunction, checkOptionNames, optionError, toMilliseconds } from '../base/options.js'
import { andThen, type Soon } from '../base/soon.js'
import { pathOf } from '../contract/version.js'
import { type Key, keyText, ownKey } from '../entry/keys.js'
import type { BackfillCounts } from '../registry/backfill-order.js'
import type { Parts } from './assemble.js'
import type { ReadResult } from './cache-types.js'
import type { Item } from './entries/entries.js'
import { INSPECT, type Inspection } from './inspect.js'
import { Caller } from './load/caller.js'
import { MAX_KEYS_PER_LOAD } from './load/loader.js'
import { Backfill, type BackfillOptions } from './migrate/backfill.js'
import type { ReadOptions, WriteOptions } from './options.js'
import { type Answer, NamedItem, Request } from './read/request.js'
import type { Runtime } from './runtime.js'
import type { VerifyOptions } from './verify/options.js'
import type { VerifyResult } from './verify/result.js'
import type { Sampler } from './warm/sampler.js'
import { isKeyed } from './wrap/keyed.js'

const READ_OPTIONS = ['need', 'signal', 'context']

/** The methods of `Cache`. They check what the caller gave, and leave the work to the parts. */
export class BoundCache {
  readonly #runtime: Runtime
  readonly #parts: Parts
  readonly #keyPrefix: string
  readonly #sampler: Sampler

  constructor(runtime: Runtime, parts: Parts) {
    this.#runtime = runtime
    this.#parts = parts
    this.#sampler = runtime.samples.own
    this.#keyPrefix = runtime.keyspace.items(parts.settings.version.contract)
  }

  get [INSPECT](): Inspection {
    const { link, keyspace, events } = this.#runtime
    const { settings, entries, adoption } = this.#parts
    const { version, hydrators, codecs, load, loadMany } = settings
    return {
      host: this.#runtime,
      version,
      link,
      keyspace,
      events,
      loader: loadMany ? 'loadMany' : load && 'load',
      isKeyed: isKeyed(load),
      hydrators,
      codecs,
      oldKeys: adoption?.oldKeys,
      stop: () => this.#runtime.stop().then(() => this.#runtime.background.idle()),
      limitsOf: (origin) => this.#runtime.limitsOf(origin),
      isTagged: (entry, served, key) => entries.covers({ key, storeKey: '' }, entry, served),
    }
  }

  async get(key: Key, options?: ReadOptions): Promise<unknown> {
    const answer = this.#readOne(key, options)
    return this.#counted(answer instanceof Promise ? await answer : answer).value
  }

  async read(key: Key, options?: ReadOptions): Promise<ReadResult<unknown>> {
    const answer = this.#counted(await this.#readOne(key, options))
    const { value, pending, lacking = pending, source, storedVersion, stale, reason = 'not-found' } = answer
    const result = { value, pending: lacking.map(pathOf), source, storedVersion, stale }
    return value === undefined ? { ...result, reason } : result
  }

  async getMany(keys: Iterable<Key>, options: ReadOptions = {}): Promise<unknown[]> {
    const owned = this.#list('getMany', keys).map((key) => this.#item(key).key)
    const { signal } = this.#checked(options ?? {})
    const values: unknown[] = []
    for (let at = 0; at < owned.length; at += MAX_KEYS_PER_LOAD) {
      const chunk = owned.slice(at, at + MAX_KEYS_PER_LOAD)
      const answers = await Caller.wait(signal, (caller) =>
        Promise.all(chunk.map(async (key) => this.#answer(key, 'get', options, caller))),
      )
      for (const answer of answers) values.push(this.#counted(answer).value)
    }
    return values
  }

  async peek(key: Key): Promise<unknown> {
    return (await this.#answer(key, 'peek')).value
  }

  set(key: Key, value: unknown, options?: WriteOptions): Promise<void> {
    return this.setMany([[key, value]], options)
  }

  async setMany(entries: Iterable<readonly [Key, unknown]>, options?: WriteOptions): Promise<void> {
    const { writer } = this.#parts
    const ttl = options === undefined ? undefined : this.#ttlFrom(options)
    const prepared = this.#list('setMany', entries).map((entry) => {
      if (!Array.isArray(entry)) throw optionError('Each entry of setMany', 'a [key, value] pair', entry)
      return writer.prepare(this.#item(entry[0]), entry[1], ttl)
    })
    await writer.setMany(prepared)
  }

  async update(key: Key, edit: (value: unknown) => unknown): Promise<unknown> {
    checkFunction("update's second argument", edit ?? null)
    const item = this.#item(key)
    return this.#parts.writer.update(item, () => this.#parts.update(item, edit))
  }

  delete(key: Key): Promise<void> {
    return this.deleteMany([key])
  }

  async deleteMany(keys: Iterable<Key>): Promise<void> {
    const items = this.#list('deleteMany', keys).map((key) => this.#item(key))
    await this.#parts.writer.invalidate(items, 'remove')
  }

  async invalidating(keys: Iterable<Key>, change: () => unknown): Promise<unknown> {
    const items = this.#list('invalidating', keys).map((key) => this.#item(key))
    checkFunction("invalidating's second argument", change ?? null)
    return this.#parts.writer.invalidating(items, change)
  }

  async expire(key: Key): Promise<void> {
    await this.#parts.writer.invalidate([this.#item(key)], 'expire')
  }

  async clear(): Promise<void> {
    this.#checkOpen()
    await this.#parts.writer.clear()
  }

  async backfill(options: BackfillOptions = {}): Promise<BackfillCounts> {
    this.#checkOpen()
    checkOptionNames('backfill', options, ['signal', 'onProgress'])
    checkFunction('onProgress', options.onProgress)
    this.#checked({ signal: options.signal })
    return this.#scanning(() => new Backfill(this.#parts.backfill, options).run())
  }

  async verify(options: VerifyOptions = {}): Promise<VerifyResult> {
    return this.#scanning(() => this.#parts.verify(options))
  }

  /** A scan would pass over the lease of a miss that has been answered, and whose commit has yet to land. */
  #scanning<T>(scan: () => Promise<T>): Soon<T> {
    return andThen(this.#runtime.commits.allLanded(), () => {
      this.#checkOpen()
      return scan()
    })
  }

  #readOne(key: Key, options: ReadOptions | undefined): Soon<Answer> {
    const signal = options === undefined ? undefined : this.#checked(options).signal
    if (!signal) return this.#answer(key, 'get', options)
    return Caller.wait(signal, (caller) => this.#answer(key, 'get', options, caller))
  }

  #answer(key: Key, mode: Request['mode'], options?: ReadOptions, caller?: Caller): Soon<Answer> {
    const { get, local, loader } = this.#parts
    this.#checkOpen()
    const answer =
      local?.find(keyText(key)) ?? get(new Request(this.#item(key), mode, loader.loadsBegun, options, caller))
    if (--this.#sampler.untilNext <= 0 && mode === 'get') this.#sample(key, answer)
    return answer
  }

  #sample(key: Key, answer: Soon<Answer>): void {
    const { settings, stats } = this.#parts
    this.#sampler.take(settings.version.contract, keyText(key), answer, stats)
  }

  #counted(answer: Answer): Answer {
    const { stats, settings } = this.#parts
    const { events } = this.#runtime
    const { contract } = settings.version
    const { source, storedVersion, stale, pending } = answer
    if (source === 'origin' || storedVersion === undefined) {
      stats.misses++
      events.emit('miss', { contract })
      return answer
    }
    if (source === 'local') stats.hits.local++
    else stats.hits.store++
    stats.hitsByVersion[storedVersion] = (stats.hitsByVersion[storedVersion] ?? 0) + 1
    if (stale) stats.staleHits++
    if (pending.length > 0) stats.pendingReads++
    if (events.hearsHits) {
      events.emit('hit', { contract, source, storedVersion, stale, pending: pending.map(pathOf) })
    }
    return answer
  }

  #item(key: Key): Item {
    this.#checkOpen()
    const storeKey = this.#keyPrefix + keyText(key)
    return new NamedItem(typeof key === 'object' ? ownKey(key) : key, storeKey)
  }

  #checkOpen(): void {
    if (this.#runtime.isClosed)
      throw new ClosedError(`${this.#parts.settings.version.contract}: the client has been closed.`)
    this.#runtime.enter()
  }

  #checked(options: ReadOptions): ReadOptions {
    const { version } = this.#parts.settings
    checkOptionNames('A read', options, READ_OPTIONS)
    const { need = [], signal } = options
    if (!Array.isArray(need)) throw optionError('need', 'an array of paths', need)
    for (const path of need) {
      if (typeof path !== 'string' || !version.hasField(path)) {
        throw optionError('Each path in need', `a field of ${version.label}`, path)
      }
    }
    if (signal !== undefined && typeof signal?.throwIfAborted !== 'function') {
      throw optionError('signal', 'an AbortSignal', signal)
    }
    return options
  }

  #ttlFrom(options: WriteOptions): number | undefined {
    const { settings } = this.#parts
    const { version } = settings
    checkOptionNames('A write', options, ['ttl'])
    const ttl = options.ttl === undefined ? undefined : toMilliseconds('ttl', options.ttl)
    if (ttl === undefined || ttl <= settings.ttl) return ttl
    throw new OptionError(
      `${version.contract}: a write's ttl (${ttl} ms) may not exceed the cache's (${settings.ttl} ms), which says when an old version can be retired.`,
    )
  }

  #list<T>(method: string, given: Iterable<T>): T[] {
    this.#checkOpen()
    if (typeof given === 'object' && given !== null && Symbol.iterator in given) return [...given]
    throw optionError(`${method}'s first argument`, 'an array or another iterable', typeof given)
  }
}
