import { sleep } from '../base/clock.js'
import { ClosedError, StoreError } from '../base/errors.js'
import { checkFunction, checkOptionNames, optionError } from '../base/options.js'
import type { Cache } from '../client/cache-types.js'
import { INSPECT, type Inspection } from '../client/inspect.js'
import { type Key, keyText } from '../entry/keys.js'
import type { Parts } from './assemble.js'
import { SetAsideError } from './errors.js'
import { tagOf } from './format.js'
import { hurry, isAwaitingSave, type Ledger } from './ledger.js'
import { discardSetAside, listSetAside, retrySetAside } from './set-aside.js'
import type { SetAsideWrite } from './types.js'

const LONGEST_PAUSE_MS = 100

/** The methods of `WriteBehindCache`. They check what the caller gave, and leave the work to the parts. */
export class QueuedCache {
  readonly get: Cache['get']
  readonly read: Cache['read']
  readonly getMany: Cache['getMany']
  readonly peek: Cache['peek']
  readonly backfill: Cache['backfill']
  readonly verify: Cache['verify']
  readonly invalidate: Cache['delete']
  readonly expire: Cache['expire']
  readonly clear: Cache['clear']
  readonly #cache: Cache
  readonly #parts: Parts

  constructor(cache: Cache, parts: Parts) {
    this.#cache = cache
    this.#parts = parts
    this.get = cache.get.bind(cache)
    this.read = cache.read.bind(cache)
    this.getMany = cache.getMany.bind(cache)
    this.peek = cache.peek.bind(cache)
    this.backfill = cache.backfill.bind(cache)
    this.verify = cache.verify.bind(cache)
    this.invalidate = cache.delete.bind(cache)
    this.expire = cache.expire.bind(cache)
    this.clear = cache.clear.bind(cache)
  }

  get [INSPECT](): Inspection {
    return Reflect.get(this.#cache, INSPECT)
  }

  set(key: Key, value: unknown, options?: unknown): Promise<void> {
    return this.setMany([[key, value]], options)
  }

  async setMany(entries: Iterable<readonly [Key, unknown]>, options?: unknown): Promise<void> {
    const { writes } = this.#parts
    if (options !== undefined)
      throw optionError("A queued write's options", 'left out, as it stores no entry', options)
    const prepared = this.#list('setMany', entries).map((entry) => {
      if (!Array.isArray(entry))
        throw optionError('Each entry of setMany', 'a [key, value] pair', typeof entry)
      return writes.prepareSet(entry[0], entry[1])
    })
    await writes.writeAll(prepared)
  }

  async update(key: Key, edit: (value: unknown) => unknown): Promise<unknown> {
    this.#checkOpen()
    checkFunction("update's second argument", edit ?? null)
    return this.#parts.writes.update(key, edit)
  }

  delete(key: Key): Promise<void> {
    return this.deleteMany([key])
  }

  async deleteMany(keys: Iterable<Key>): Promise<void> {
    const { writes } = this.#parts
    await writes.writeAll(this.#list('deleteMany', keys).map((key) => writes.prepareDelete(key)))
  }

  async flush(options: { readonly signal?: AbortSignal } = {}): Promise<void> {
    const { queue, writes, saver, values, clock, settings } = this.#parts
    this.#checkOpen()
    checkOptionNames('flush', options, ['signal'])
    const { signal } = options
    if (signal !== undefined && typeof signal?.throwIfAborted !== 'function')
      throw optionError('signal', 'an AbortSignal', signal)
    signal?.throwIfAborted()
    await writes.settled()
    const last = await queue.change((ledger, { now }) => {
      hurry(ledger, now)
      return ledger.counter
    })
    const isDrained = (ledger: Ledger): boolean =>
      ledger.pages.every(
        (it) => it.order > last || !isAwaitingSave(ledger, it, tagOf(values.version), queue.now()),
      )
    saver.wake()
    for (let pause = 1; ; pause = Math.min(LONGEST_PAUSE_MS, 2 * pause)) {
      // The writes are safe meanwhile, so a queue that stops answering is waited for like an origin that does.
      const ledger = await queue
        .ledger()
        .catch((error) => (error instanceof StoreError ? undefined : Promise.reject(error)))
      if (ledger && isDrained(ledger)) break
      await sleep(clock, pause)
      signal?.throwIfAborted()
      this.#checkOpen()
    }
    const { length } = await listSetAside(queue)
    if (length > 0)
      throw new SetAsideError(
        `${settings.contract}: all is saved but the writes that are set aside (${length}).`,
      )
  }

  async setAside(): Promise<SetAsideWrite[]> {
    this.#checkOpen()
    return listSetAside(this.#parts.queue)
  }

  async retry(): Promise<void> {
    this.#checkOpen()
    await retrySetAside(this.#parts.queue)
    this.#parts.saver.wake()
  }

  async discard(given: Iterable<Key>): Promise<void> {
    const keys = this.#list('discard', given)
    await discardSetAside(this.#parts.queue, keys.map(keyText))
    await this.#cache.deleteMany(keys)
    this.#parts.saver.wake()
  }

  #checkOpen(): void {
    const { host, settings } = this.#parts
    if (host.isClosed) throw new ClosedError(`${settings.contract}: the client has been closed.`)
    host.enter()
  }

  #list<T>(method: string, given: Iterable<T>): T[] {
    this.#checkOpen()
    if (typeof given === 'object' && given !== null && Symbol.iterator in given) return [...given]
    throw optionError(`${method}'s first argument`, 'an array or another iterable', typeof given)
  }
}
