import { type Deferred, deferred } from '../../base/deferred.js'
import { ClosedError } from '../../base/errors.js'
import { type BackfillCounts, NO_COUNTS } from '../../registry/backfill-order.js'
import { pagesOf } from '../../store/pages.js'
import type { Storage } from '../entries/stored.js'
import type { Events } from '../events.js'
import { type Verdict, Visitor, type VisitorParts } from './backfill-visitor.js'

/** Options of `cache.backfill`. */
export interface BackfillOptions {
  /** Ends the backfill, which rejects with the signal's reason. What it has done stays done. */
  readonly signal?: AbortSignal | undefined
  /** Called after each entry. */
  readonly onProgress?: ((counts: BackfillCounts) => void) | undefined
}

export interface BackfillParts extends VisitorParts, Pick<Storage, 'link'> {
  readonly events: Events
  readonly onClose: Set<() => void>
  /** Runs first, to bring in entries from elsewhere. It calls `checkStopped` now and then, which may throw. */
  readonly prepare: ((checkStopped: () => Promise<void>) => Promise<void>) | undefined
}

const ENTRIES_PER_READ = 200

/**
 * One walk over a cache, with a bounded number of entries in progress. It keeps no place in the store: after
 * a kill, the next walk finds the finished entries complete, and so goes on from there.
 */
export class Backfill {
  readonly #counts = { ...NO_COUNTS }
  readonly #visitor: Visitor
  #inProgress = 0
  #most = 0
  #room: Deferred<void> | undefined
  #stopped: { readonly reason: unknown } | undefined

  constructor(
    private readonly parts: BackfillParts,
    private readonly options: BackfillOptions,
  ) {
    this.#visitor = new Visitor(parts)
  }

  async run(): Promise<BackfillCounts> {
    const { onClose } = this.parts
    const { signal } = this.options
    const onAbort = (): void => this.#stop(signal?.reason)
    const onClosing = (): void => this.#stop(new ClosedError('The client was closed during a backfill.'))
    signal?.throwIfAborted()
    signal?.addEventListener('abort', onAbort)
    onClose.add(onClosing)
    try {
      await this.parts.prepare?.(() => this.#untilAtMost(0))
      await this.#walk()
      this.#visitor.stopBatching()
      await this.#untilAtMost(0)
      return { ...this.#counts }
    } catch (error) {
      this.#stop(error)
      throw error
    } finally {
      signal?.removeEventListener('abort', onAbort)
      onClose.delete(onClosing)
    }
  }

  /** Resolves once the last entry has been looked at. */
  async #walk(): Promise<void> {
    const pages = pagesOf(this.parts, this.#visitor.prefix)
    const keys: string[] = []
    let lastRead: Promise<void> | undefined
    const takeWhile = async (atLeast: number): Promise<void> => {
      while (keys.length >= atLeast) {
        await this.#untilAtMost(this.#visitor.readAhead + ENTRIES_PER_READ)
        lastRead = this.#visitAll(keys.splice(0, ENTRIES_PER_READ))
      }
    }
    for (let page = await pages.next(); !page.done; ) {
      if (this.#stopped) throw this.#stopped.reason
      // A page ahead, so that the walk does not stand still for it. A walk that stops never awaits it.
      const next = pages.next()
      next.catch(() => {})
      keys.push(...page.value)
      await takeWhile(ENTRIES_PER_READ)
      page = await next
    }
    await takeWhile(1)
    await lastRead
  }

  async #untilAtMost(most: number): Promise<void> {
    this.#most = most
    while (this.#inProgress > this.#most && !this.#stopped) {
      this.#room = deferred()
      await this.#room.promise
    }
    if (this.#stopped) throw this.#stopped.reason
  }

  readonly #stop = (reason: unknown): void => {
    if (this.#stopped) return
    this.#stopped = { reason }
    this.#visitor.stop()
    this.#room?.resolve()
  }

  async #visitAll(storeKeys: readonly string[]): Promise<void> {
    this.#inProgress += storeKeys.length
    const seen = await this.parts.unconfirmed.readAll(storeKeys)
    for (let at = 0; at < storeKeys.length; at++) {
      this.#visitor.visit(storeKeys[at] as string, seen[at]).then(this.#count, this.#stop)
    }
  }

  readonly #count = (verdict: Verdict): void => {
    if (this.#stopped) return
    const { onProgress } = this.options
    this.#counts.scanned++
    this.#counts[verdict]++
    if (onProgress) this.parts.events.guard('onProgress', () => onProgress({ ...this.#counts }))
    if (--this.#inProgress <= this.#most) this.#room?.resolve()
  }
}
