import { sleep } from '../base/clock.js'
import { ContentionError, StoreError, TimeoutError } from '../base/errors.js'
import { checkEdit } from '../contract/validate.js'
import { isView } from '../entry/resolve.js'
import { copy } from '../shape/conform.js'
import { unchanged } from '../store/condition.js'
import { type Answer, type Binding, type Item, newRequest, type Request } from './binding.js'
import type { Composer, Draft } from './composer.js'
import { servedUntil, ttlOf } from './expiry.js'
import type { Reader } from './reader.js'
import { type Fence, fenceFor, MAX_TAGS, namesOn, type Tags } from './tags.js'
import type { Writer } from './writer.js'

type Edit = (value: unknown) => unknown

const MAX_TRIES = 100
/** Reads that give nothing to make the write conditional on. One is normal after a reload. */
const MAX_UNANCHORED = 4
const LONGEST_PAUSE_MS = 50
const LOST = Symbol('lost')

/** `update`: read, edit, and write on condition that the write id is unchanged. */
export class Updater {
  /** Updates of one key take turns in this process, or each round of a race would have one winner. */
  readonly #lastInLine = new Map<string, Promise<unknown>>()

  constructor(
    private readonly binding: Binding,
    private readonly reader: Reader,
    private readonly writer: Writer,
    private readonly composer: Composer,
    private readonly tags: Tags,
  ) {}

  async update(item: Item, edit: Edit): Promise<unknown> {
    let updated: unknown
    const run = async (): Promise<void> => {
      updated = await this.#retry(item, edit)
    }
    const ahead = this.#lastInLine.get(item.storeKey)
    const turn = this.writer.changing(item, () => (ahead ? ahead.then(run, run) : run()))
    this.#lastInLine.set(item.storeKey, turn)
    try {
      await turn
      return updated
    } finally {
      if (this.#lastInLine.get(item.storeKey) === turn) this.#lastInLine.delete(item.storeKey)
    }
  }

  async #retry(item: Item, edit: Edit): Promise<unknown> {
    const { runtime, version } = this.binding
    let unanchored = 0
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      if (!runtime.link.isAvailable || unanchored === MAX_UNANCHORED) {
        throw new StoreError(`${version.contract}: \`update\` could not read the entry from the store.`)
      }
      // Taken even if this cache has no tags, since the entry may have another release's.
      const fence = await this.tags.fence()
      const request = newRequest(runtime, item, 'update')
      const answer = await this.reader.read(request)
      if (!answer.entry && answer.unusable === undefined) {
        unanchored++
        continue
      }
      const updated = await this.#attempt(request, edit, answer, fence)
      if (updated !== LOST) return updated
      await sleep(runtime.clock, runtime.random() * Math.min(LONGEST_PAUSE_MS, 2 ** tries))
    }
    throw new ContentionError(`${version.contract}: \`update\` lost to other writers ${MAX_TRIES} times.`)
  }

  /** An edit that never ends would hold up the key's other updates, and `close()`, for ever. */
  #inTime(edited: unknown): unknown {
    if (typeof (edited as PromiseLike<unknown> | undefined)?.then !== 'function') return edited
    const { runtime, settings, version } = this.binding
    return new Promise((resolve, reject) => {
      const cancel = runtime.clock.after(settings.timeout, () =>
        reject(
          new TimeoutError(
            `${version.contract}: the function of an \`update\` ran past timeout (${settings.timeout} ms).`,
          ),
        ),
      )
      Promise.resolve(edited).then(resolve, reject).finally(cancel)
    })
  }

  async #attempt(
    { item, old }: Request,
    edit: Edit,
    answer: Answer,
    fence: Fence | undefined,
  ): Promise<unknown> {
    const { runtime, version } = this.binding
    const { writer } = this
    const { entry, base, pending, value } = answer
    const edited = await this.#inTime(edit(value === undefined ? value : copy(value)))
    if (value === undefined && edited === undefined) return undefined

    const form = await checkEdit({ version, value, pending }, edited, '`update`')
    let draft: Draft
    if (entry && base && value !== undefined) {
      // The edit builds on what was loaded, so it does not make the entry any fresher.
      const left = Math.ceil(
        servedUntil(this.binding, entry, { base, value }, item) - runtime.link.store.now(),
      )
      const freshFor = Math.max(1, Math.min(left, ttlOf(this.binding, form.value, item)))
      const options = { loadTime: entry.loadTime, fromView: isView(base) }
      const edition = this.composer.draft(item, form, options)
      // It also keeps the tags that it had, or it would escape an invalidation of what it was made from.
      const tags = [...new Set([...edition.tags, ...namesOn(entry, base)])].slice(0, MAX_TAGS)
      draft = writer.checkSize({ ...edition, freshFor, tags })
    } else draft = writer.checkSize(this.composer.draft(item, form))
    const updated = draft.form.value

    if (entry) {
      const isStored = await writer.commit(
        draft,
        fenceFor(entry, fence),
        entry.bytes,
        runtime.keyspace.changes,
      )
      return isStored ? updated : LOST
    }
    // "Absent" can come true twice, so a late put must not rest on it. A lease is minted once.
    const { applied, current } = await writer.lease(item, unchanged(answer.unusable ?? null), runtime.leaseMs)
    return applied && (await writer.commit({ ...draft, over: old }, fence, current as Buffer))
      ? updated
      : LOST
  }
}
