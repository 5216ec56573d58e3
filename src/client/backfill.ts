import { type Deferred, deferred } from '../base/deferred.js'
import { ClosedError } from '../base/errors.js'
import type { BackfillCounts } from '../registry/backfill-order.js'
import type { ScanPage } from '../store/store.js'
import { type BackfillParts, type Verdict, Visitor } from './backfill-visitor.js'

export interface BackfillOptions {
  /** Ends the backfill, which rejects with the signal's reason. What it has done stays done. */
  readonly signal?: AbortSignal | undefined
  /** Called after each entry. */
  readonly onProgress?: ((counts: BackfillCounts) => void) | undefined
}

const KEYS_PER_SCAN = 1000
/** Entries are read this many at a time. */
const WAVE = 200

/**
 * One walk over a cache, with a bounded number of entries in hand. It keeps no place in the store: after
 * a kill, the next walk finds the finished entries complete, and so goes on from there.
 */
export class Backfill {
  readonly #counts = { scanned: 0, completed: 0, skipped: 0, failed: 0 }
  readonly #visitor: Visitor
  #inHand = 0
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
    const { onClose } = this.parts.binding.runtime
    const { signal } = this.options
    const onAbort = (): void => this.#stop(signal?.reason)
    const onClosing = (): void => this.#stop(new ClosedError('The client was closed during a backfill.'))
    signal?.throwIfAborted()
    signal?.addEventListener('abort', onAbort)
    onClose.add(onClosing)
    try {
      await this.parts.adopter?.adoptAll(() => this.#untilInHand(0))
      await this.#walk()
      this.#visitor.stopGathering()
      await this.#untilInHand(0)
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
    const keys: string[] = []
    let lastWave: Promise<void> | undefined
    for (let next: Promise<ScanPage> | undefined = this.#scan(undefined); next; ) {
      const page: ScanPage = await next
      if (this.#stopped) throw this.#stopped.reason
      next = page.cursor === undefined ? undefined : this.#scan(page.cursor)
      keys.push(...page.keys)
      while (keys.length >= (next ? WAVE : 1)) {
        await this.#untilInHand(this.#visitor.appetite + WAVE)
        lastWave = this.#takeWave(keys.splice(0, WAVE))
      }
    }
    await lastWave
  }

  /** Asked for a page ahead, so that the walk does not stand still for it. */
  #scan(cursor: string | undefined): Promise<ScanPage> {
    const { link } = this.parts.binding.runtime
    const page = link.call((store) => store.scan(this.#visitor.prefix, cursor, KEYS_PER_SCAN))
    // A walk that stops never awaits its next page.
    page.catch(() => {})
    return page
  }

  async #untilInHand(most: number): Promise<void> {
    this.#most = most
    while (this.#inHand > this.#most && !this.#stopped) {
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

  async #takeWave(storeKeys: readonly string[]): Promise<void> {
    this.#inHand += storeKeys.length
    const seen = await this.parts.binding.runtime.doubts.readAll(storeKeys)
    for (let at = 0; at < storeKeys.length; at++) {
      this.#visitor.visit(storeKeys[at] as string, seen[at]).then(this.#count, this.#stop)
    }
  }

  readonly #count = (verdict: Verdict): void => {
    if (this.#stopped) return
    const { onProgress } = this.options
    this.#counts.scanned++
    this.#counts[verdict]++
    if (onProgress)
      this.parts.binding.runtime.events.guard('onProgress', () => onProgress({ ...this.#counts }))
    if (--this.#inHand <= this.#most) this.#room?.resolve()
  }
}
