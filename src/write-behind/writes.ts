import type { Background } from '../base/background.js'
import type { Backlog } from '../base/backlog.js'
import { type Clock, type Random, sleep, waitAtMost } from '../base/clock.js'
import { because, ContentionError, LimitError, StoreError, TimeoutError, ValueError } from '../base/errors.js'
import { KeyQueue } from '../base/key-queue.js'
import { andThen, type Soon } from '../base/soon.js'
import { checkEdit, parseValue } from '../contract/validate.js'
import { type Key, keyText, ownKey } from '../entry/keys.js'
import { copy } from '../shape/conform.js'
import { unreadable } from './errors.js'
import { numberIn, tagOf } from './format.js'
import type { Intake } from './intake.js'
import { entryOf, recordIn } from './record.js'
import type { Values } from './values.js'

/** A write whose value has been checked, or is being checked by an asynchronous schema. */
export interface Prepared {
  readonly key: Key
  readonly text: string
  readonly entry: Soon<Buffer>
}

export interface WriteParts {
  readonly timeout: number
  readonly values: Values
  readonly intake: Intake
  readonly background: Background
  readonly backlog: Backlog
  readonly clock: Clock
  readonly random: Random
  /** Removes these items' entries from the cache. */
  invalidate(keys: readonly Key[]): Promise<void>
  /** Reads an item through the cache, with no field pending. */
  read(key: Key): Promise<unknown>
}

const KEYS_PER_CHUNK = 1000
const MAX_UPDATE_TRIES = 100
const LONGEST_PAUSE_MS = 50

/** One instance's writes: each is queued, and then its entry is removed. Those of a key end in the order of the calls. */
export class Writes {
  /** Only writes that take a while to reach the intake wait here, and those that follow them. */
  readonly #turns = new KeyQueue()
  readonly #underWay = new Set<Promise<unknown>>()

  constructor(private readonly parts: WriteParts) {}

  /** Throws if the value may not be stored. */
  prepareSet(key: Key, supplied: unknown): Prepared {
    const { values } = this.parts
    if (supplied === undefined)
      throw new ValueError(`${values.version.label}: \`set\` needs a value. Use \`delete\`, or null.`)
    const [text, own] = [keyText(key), ownKey(key)]
    const entry = andThen(parseValue(values.version, supplied, '`set`'), (value) => values.encode(own, value))
    // Nothing awaits it if another value of the same call is refused.
    if (entry instanceof Promise) entry.catch(() => {})
    return { key: own, text, entry }
  }

  prepareDelete(key: Key): Prepared {
    return { text: keyText(key), key: ownKey(key), entry: this.parts.values.encode(key, undefined) }
  }

  writeAll(writes: readonly Prepared[]): Promise<void> {
    const mustWait =
      writes.length > KEYS_PER_CHUNK ||
      writes.some(({ text, entry }) => entry instanceof Promise || this.#turns.drained(text))
    const inChunks = async (): Promise<void> => {
      const entries = await Promise.all(writes.map(({ entry }) => entry))
      for (let at = 0; at < writes.length; at += KEYS_PER_CHUNK)
        await this.#write(writes.slice(at, at + KEYS_PER_CHUNK), entries.slice(at, at + KEYS_PER_CHUNK))
    }
    return this.#tracked(Math.min(writes.length, KEYS_PER_CHUNK), () =>
      mustWait
        ? this.#turns.run(
            writes.map(({ text }) => text),
            inChunks,
          )
        : this.#write(writes, writes.map(({ entry }) => entry) as Buffer[]),
    )
  }

  update(given: Key, edit: (value: unknown) => unknown): Promise<unknown> {
    const [text, key] = [keyText(given), ownKey(given)]
    return this.#tracked(1, () => this.#turns.run([text], () => this.#update(key, text, edit)))
  }

  /** Resolves once the writes that are under way now have ended, in any way. */
  settled(): Promise<unknown> {
    return Promise.allSettled(this.#underWay)
  }

  async #write(writes: readonly Prepared[], entries: readonly Buffer[]): Promise<void> {
    const { intake } = this.parts
    const results = await Promise.allSettled(
      writes.map(({ text }, at) => intake.add(text, entries[at] as Buffer)),
    )
    const failure = results.find((it) => it.status === 'rejected')
    const queued = writes.filter((_, at) => results[at]?.status === 'fulfilled')
    if (queued.length > 0) await this.#invalidate(queued.map(({ key }) => key))
    if (failure) throw failure.reason
  }

  async #update(key: Key, text: string, edit: (value: unknown) => unknown): Promise<unknown> {
    const { intake, values, clock, random } = this.parts
    const { version } = values
    await intake.settled(text)
    for (let tries = 0; tries < MAX_UPDATE_TRIES; tries++) {
      const seen = await this.#editable(text)
      const value = await this.#latest(key, seen)
      const result = await this.#inTime(() => edit(value === undefined ? value : copy(value)))
      if (value === undefined && result === undefined) return undefined
      const edited = await checkEdit({ version, value, pending: [] }, result, '`update`')
      if (await intake.add(text, values.encode(key, edited.value), seen)) {
        await this.#invalidate([key])
        return edited.value
      }
      await sleep(clock, random() * Math.min(LONGEST_PAUSE_MS, 2 ** tries))
    }
    throw new ContentionError(
      `${version.contract}: \`update\` lost to other writers ${MAX_UPDATE_TRIES} times.`,
    )
  }

  /** What the record key holds, once that is no write which this code would see only in part, as through a view. */
  async #editable(text: string): Promise<Buffer> {
    const { intake, values, clock, timeout } = this.parts
    const { contract, number } = values.version
    for (const deadline = clock.now() + timeout; ; await sleep(clock, LONGEST_PAUSE_MS)) {
      const seen = await intake.look(text)
      const record = recordIn(seen)
      const entry = entryOf(record)
      if (!record || !entry || record.state === 'saved' || numberIn(record.version) < number) return seen
      if (record.version === tagOf(values.version) || (await values.whole(entry))) return seen
      if (record.reason || clock.now() >= deadline) throw unreadable(contract, record)
    }
  }

  /** Later writes of the key wait for the function, so one that awaits such a write would otherwise never end. */
  async #inTime(edit: () => unknown): Promise<unknown> {
    const { clock, timeout, values } = this.parts
    const editing = Promise.resolve(edit()).then((result) => ({ result }))
    await waitAtMost(clock, timeout, editing)
    const edited = await Promise.race([editing, undefined])
    if (edited) return edited.result
    throw new TimeoutError(
      `${values.version.contract}: the function of \`update\` ran past timeout (${timeout} ms).`,
    )
  }

  /** The value that goes with what the record key holds. A local tier may lag, so the entry is not trusted. */
  async #latest(key: Key, seen: Buffer): Promise<unknown> {
    const { values, invalidate, read } = this.parts
    const entry = entryOf(recordIn(seen))
    const whole = entry && (await values.whole(entry))
    if (whole) return whole.value
    await invalidate([key])
    return read(key)
  }

  async #invalidate(keys: readonly Key[]): Promise<void> {
    const { invalidate, values } = this.parts
    await invalidate(keys).catch((cause) => {
      const message = `${values.version.contract}: the write is queued and will be saved, but until then the cache may serve an older entry.`
      throw new StoreError(...because(message, cause))
    })
  }

  /** Bounds the writes that wait in this process, for callers who do not await them. */
  #tracked<T>(count: number, write: () => Promise<T>): Promise<T> {
    const { backlog, background, values } = this.parts
    if (!backlog.add(count)) {
      throw new LimitError(
        `${values.version.contract}: ${backlog.limit} writes of this cache are under way already. Await them.`,
      )
    }
    const release = background.hold()
    const writing = write()
    const end = (): void => {
      this.#underWay.delete(writing)
      backlog.remove(count)
      release()
    }
    this.#underWay.add(writing)
    writing.then(end, end)
    return writing
  }
}
