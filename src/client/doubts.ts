import type { Cancel, Clock } from '../base/clock.js'
import type { Entry } from '../entry/format.js'
import type { Keyspace } from '../store/keyspace.js'
import type { Seen, StoreLink } from '../store/link.js'

export const MAX_DOUBTS = 10_000
const RETRY_MS = 1000

/** Keys whose write or delete failed. Each is deleted before this process trusts it again. */
export class Doubts {
  /** Each key's latest failure, so that a delete sent before a failure does not clear it. */
  readonly #keys = new Map<string, number>()
  #failures = 0
  /** When keys that start a certain way last had a failure that could not be listed. */
  readonly #unlisted = new Map<string, number>()
  #cancelRetry: Cancel | undefined
  #isClosed = false

  constructor(
    private readonly link: StoreLink,
    private readonly keyspace: Keyspace,
    private readonly clock: Clock,
  ) {}

  add(key: string): void {
    if (this.#keys.size >= MAX_DOUBTS && !this.#keys.has(key)) this.doubtAll('')
    else this.#keys.set(key, ++this.#failures)
    this.#retryAfter(0)
  }

  /** For when the keys cannot be listed: nothing under this prefix that was loaded until now is trusted. */
  doubtAll(prefix: string): void {
    this.#unlisted.set(prefix, this.link.store.now())
  }

  distrusts(key: string, entry: Entry): boolean {
    if (this.#unlisted.size === 0) return false
    const loadedAt = entry.writtenAt - entry.loadTime
    return [...this.#unlisted].some(([prefix, failedAt]) => loadedAt <= failedAt && key.startsWith(prefix))
  }

  /** Whether a failure that could not be listed may have been this key's. */
  covers(key: string): boolean {
    return [...this.#unlisted.keys()].some((prefix) => key.startsWith(prefix))
  }

  /** Reads a key, unless it is in doubt and still cannot be deleted. */
  read(key: string): Promise<Seen> {
    if (this.#keys.size === 0 || !this.#keys.has(key)) return this.link.read(key)
    return this.#settle(key).then((isSettled) => (isSettled ? this.link.read(key) : undefined))
  }

  readAll(keys: readonly string[]): Promise<Seen[]> {
    return this.#keys.size === 0 ? this.link.readAll(keys) : Promise.all(keys.map((key) => this.read(key)))
  }

  /** The rest of the fleet still trusts these keys, so they are not left until this process reads them. */
  async settleAll(): Promise<void> {
    if (this.link.isAvailable) await Promise.all([...this.#keys.keys()].map((key) => this.#settle(key)))
    if (this.#keys.size > 0) this.#retryAfter(RETRY_MS)
  }

  close(): Promise<void> {
    this.#isClosed = true
    this.#cancelRetry?.()
    return this.settleAll()
  }

  async #settle(key: string): Promise<boolean> {
    const failure = this.#keys.get(key)
    const result = await this.link.tryWrite({
      key,
      when: 'always',
      action: 'remove',
      notify: this.keyspace.changes,
    })
    if (result && this.#keys.get(key) === failure) this.#keys.delete(key)
    return result !== undefined
  }

  #retryAfter(ms: number): void {
    if (this.#isClosed) return
    const retry = (): void => {
      this.#cancelRetry = undefined
      this.settleAll()
    }
    this.#cancelRetry ??= this.clock.after(ms, retry, true)
  }
}
