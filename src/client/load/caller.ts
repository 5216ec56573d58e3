import { addAbortListener } from 'node:events'
import { deferred } from '../../base/deferred.js'
import type { Soon } from '../../base/soon.js'

/** A caller who may stop waiting. Its reads then withdraw from what they queue for. Those of a `getMany` share one. */
export class Caller {
  hasGone = false
  readonly #gone = deferred<never>()

  /** Rejects when the caller goes. */
  get gone(): Promise<never> {
    return this.#gone.promise
  }

  /** Waits for the caller's reads. It goes when the signal is aborted, or when they fail, since some may still be waiting. */
  static wait<T>(signal: AbortSignal | undefined, read: (caller: Caller) => Soon<T>): Soon<T> {
    signal?.throwIfAborted()
    const caller = new Caller()
    const reading = read(caller)
    if (!(reading instanceof Promise)) return reading
    const listener = signal && addAbortListener(signal, () => caller.#go(signal.reason))
    reading.catch((error) => caller.#go(error))
    return Promise.race([reading, caller.gone]).finally(() => listener?.[Symbol.dispose]())
  }

  #go(reason: unknown): void {
    this.hasGone = true
    this.#gone.reject(reason)
  }
}
