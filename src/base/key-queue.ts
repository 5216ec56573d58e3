import { deferred } from './deferred.js'

/** Runs the tasks of each key one at a time, in the order of the calls. */
export class KeyQueue {
  readonly #last = new Map<string, Promise<void>>()

  /** Resolves once the tasks queued for a key so far have ended, in any way; `undefined` if there are none. */
  drained(key: string): Promise<void> | undefined {
    return this.#last.size === 0 ? undefined : this.#last.get(key)
  }

  /** Starts `task` once it is first for all its keys: before this returns, if nothing is ahead of it. */
  async run<T>(keys: readonly string[], task: () => Promise<T>): Promise<T> {
    const ended = deferred()
    const ahead = this.#last.size === 0 ? [] : keys.map((key) => this.#last.get(key))
    for (const key of keys) this.#last.set(key, ended.promise)
    try {
      for (const earlier of ahead) if (earlier) await earlier
      return await task()
    } finally {
      for (const key of keys) if (this.#last.get(key) === ended.promise) this.#last.delete(key)
      ended.resolve()
    }
  }
}
