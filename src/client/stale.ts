import type { Cancel } from '../base/clock.js'
import type { Entry } from '../entry/format.js'
import type { OldKeys } from './adopt/old-keys.js'
import { Again, type Answer, type Binding, type Item, type Request } from './binding.js'
import type { Task } from './job.js'
import { isSameWrite } from './lease.js'
import { type LoadParts, refreshTask } from './load-tasks.js'
import { nothing } from './misses.js'
import type { Outcomes } from './outcomes.js'
import type { Tags } from './tags.js'
import { Worker } from './worker.js'

const TOO_SLOW = Symbol('too slow')

/** Entries past their TTL: served while they are refreshed, served if that fails, or not served. */
export class Stale {
  readonly #binding: Binding
  readonly #tags: Tags
  readonly #task: Task
  readonly #worker: Worker

  constructor(
    parts: LoadParts,
    private readonly outcomes: Outcomes,
    private readonly oldKeys: OldKeys | undefined,
  ) {
    this.#binding = parts.binding
    this.#tags = parts.tags
    this.#task = refreshTask(parts)
    this.#worker = new Worker(parts.binding, this.#task)
  }

  refreshInBackground(item: Item, entry: Entry): void {
    this.#worker.offer(item, entry)
  }

  /** `old` is the entry's answer to this read, if it has a whole one; `age` is how long it has been stale. */
  async read(request: Request, entry: Entry, old: Answer | undefined, age: number): Promise<Answer | Again> {
    const { canLoad, staleWhileRevalidate, staleIfError } = this.#binding.settings
    // "Not found" is never served stale: it would hide a new item, or pass a failure off as an answer.
    const stale = old?.value !== undefined && request.mode !== 'update' ? { ...old, stale: true } : undefined
    if (stale && age < staleWhileRevalidate) {
      if (request.mode === 'get') this.refreshInBackground(request.item, entry)
      return stale
    }
    if (!canLoad || request.mode === 'peek') return nothing(entry.bytes)
    const refreshing = this.#worker
      .wait(request, entry)
      .then((outcome) => this.outcomes.follow(request, outcome))
    return stale && age < staleIfError ? this.#orElse(refreshing, stale, request, entry) : refreshing
  }

  async #orElse(
    refreshing: Promise<Answer | Again>,
    stale: Answer,
    request: Request,
    entry: Entry,
  ): Promise<Answer | Again> {
    const { runtime, settings } = this.#binding
    const report = (error: unknown): void => runtime.events.emit('error', this.#task.describe(error))
    let cancel: Cancel | undefined
    const tooSlow = new Promise<typeof TOO_SLOW>((resolve) => {
      if (settings.softTimeout) cancel = runtime.clock.after(settings.softTimeout, () => resolve(TOO_SLOW))
    })
    try {
      const first = await Promise.race([refreshing, tooSlow])
      // Another instance's refresh ended and changed nothing, so it failed. Each taking its turn would add up.
      if (first instanceof Again && isSameWrite(first.seen, entry.bytes)) {
        return (await this.#isStillThere(request, entry)) ? stale : first
      }
      if (first !== TOO_SLOW) return first
      if (!(await this.#isStillThere(request, entry))) return await refreshing
      refreshing.catch(report)
      return stale
    } catch (error) {
      if (!(await this.#isStillThere(request, entry))) throw error
      report(error)
      return stale
    } finally {
      cancel?.()
    }
  }

  /** Time has passed since the entry was read, and one that was deleted or invalidated is never served stale. */
  async #isStillThere({ item }: Request, entry: Entry): Promise<boolean> {
    const seen = await this.#binding.runtime.doubts.read(item.storeKey)
    if (this.oldKeys && !(await this.oldKeys.vouchFor(entry, { item, old: undefined }))) return false
    return isSameWrite(seen, entry.bytes) && (!entry.tagged || (await this.#tags.hold(entry)) === true)
  }
}
