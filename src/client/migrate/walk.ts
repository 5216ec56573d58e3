import { type Deferred, deferred } from '../../base/deferred.js'
import { ClosedError } from '../../base/errors.js'
import { type Verdict, Visitor, type VisitorParts } from './backfill-visitor.js'

export interface WalkParts extends VisitorParts {
  readonly onClose: Set<() => void>
}

export const ENTRIES_PER_READ = 200

/** Completes the entries that it is given, in that order, with a bounded number of them in progress. */
export class Walk {
  readonly #visitor: Visitor
  #inProgress = 0
  #most = 0
  #room: Deferred<void> | undefined
  /** Settles once every read so far has been answered. On a cluster, a later one may be answered first. */
  #reads: Promise<unknown> | undefined
  #stopped: { readonly reason: unknown } | undefined

  private constructor(private readonly parts: WalkParts) {
    this.#visitor = new Visitor(parts)
  }

  /** The walk's methods reject once the signal is aborted, the client is closed or the store has failed. */
  static async run<T>(
    parts: WalkParts,
    signal: AbortSignal | undefined,
    work: (walk: Walk) => Promise<T>,
  ): Promise<T> {
    const walk = new Walk(parts)
    const onAbort = (): void => walk.#stop(signal?.reason)
    const onClosing = (): void => walk.#stop(new ClosedError('The client was closed during a backfill.'))
    signal?.throwIfAborted()
    signal?.addEventListener('abort', onAbort)
    parts.onClose.add(onClosing)
    try {
      return await work(walk)
    } catch (error) {
      walk.#stop(error)
      throw error
    } finally {
      signal?.removeEventListener('abort', onAbort)
      parts.onClose.delete(onClosing)
    }
  }

  checkStopped(): void {
    if (this.#stopped) throw this.#stopped.reason
  }

  /** Resolves once all are in progress. `onVerdict` is called for each that ends before the walk is stopped. */
  async visit(storeKeys: readonly string[], onVerdict: (verdict: Verdict) => void): Promise<void> {
    const onEnd = (verdict: Verdict): void => {
      if (this.#stopped) return
      onVerdict(verdict)
      if (--this.#inProgress <= this.#most) this.#room?.resolve()
    }
    for (let from = 0; from < storeKeys.length; from += ENTRIES_PER_READ) {
      await this.#untilAtMost(this.#visitor.readAhead + ENTRIES_PER_READ)
      const earlier = this.#reads
      this.#reads = this.#visitAll(storeKeys.slice(from, from + ENTRIES_PER_READ), onEnd).then(() => earlier)
    }
  }

  /** Resolves once nothing is in progress. */
  async drain(): Promise<void> {
    await this.#reads
    this.#visitor.stopBatching()
    await this.#untilAtMost(0)
    this.#visitor.resumeBatching()
  }

  async #untilAtMost(most: number): Promise<void> {
    this.#most = most
    while (this.#inProgress > this.#most && !this.#stopped) {
      this.#room = deferred()
      await this.#room.promise
    }
    this.checkStopped()
  }

  readonly #stop = (reason: unknown): void => {
    if (this.#stopped) return
    this.#stopped = { reason }
    this.#visitor.stop()
    this.#room?.resolve()
  }

  async #visitAll(storeKeys: readonly string[], onEnd: (verdict: Verdict) => void): Promise<void> {
    this.#inProgress += storeKeys.length
    const seen = await this.parts.unconfirmed.readAll(storeKeys)
    for (let at = 0; at < storeKeys.length; at++) {
      this.#visitor.visit(storeKeys[at] as string, seen[at]).then(onEnd, this.#stop)
    }
  }
}
