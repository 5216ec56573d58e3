import type { Cancel, Clock } from '../../base/clock.js'
import type { Entry } from '../../entry/format.js'
import type { Seen, StoreLink } from '../../store/link.js'
import { removeUnlessBlocked } from './blocks.js'

export const MAX_UNCONFIRMED = 10_000
const RETRY_MS = 1000

/** Keys whose write or delete the store did not acknowledge. Each is removed before this process trusts it again. */
export class UnconfirmedWrites {
  /** Numbers each key's latest failure, so that a removal that was sent before a failure does not clear it. */
  readonly #keys = new Map<string, number>()
  #failures = 0
  /** One removal of a key is out at a time, or a second could land after a `set` that waited for the first. */
  readonly #removals = new Map<string, Promise<boolean>>()
  /** For failures whose keys could not be listed: when the last was, by the prefix that its keys share. */
  readonly #unlisted = new Map<string, number>()
  #cancelRetry: Cancel | undefined
  #isClosed = false

  constructor(
    private readonly link: StoreLink,
    private readonly channel: string,
    private readonly clock: Clock,
  ) {}

  add(key: string): void {
    if (this.#keys.size >= MAX_UNCONFIRMED && !this.#keys.has(key)) this.addAll('')
    else this.#keys.set(key, ++this.#failures)
    this.#retryAfter(0)
  }

  /** For when the keys cannot be listed: nothing under this prefix that was loaded until now is trusted. */
  addAll(prefix: string): void {
    this.#unlisted.set(prefix, this.link.store.now())
  }

  /** Whether a failure that could not be listed may have been this key's, and came after the entry's load. */
  distrusts(key: string, entry?: Entry): boolean {
    if (this.#unlisted.size === 0) return false
    const loadedAt = entry ? entry.writtenAt - entry.loadTime : 0
    return [...this.#unlisted].some(([prefix, failedAt]) => loadedAt <= failedAt && key.startsWith(prefix))
  }

  /** Reads a key, unless it has to be removed first and still cannot be. */
  read(key: string): Promise<Seen> {
    const removal = this.settle(key)
    return removal?.then((isRemoved) => (isRemoved ? this.link.read(key) : undefined)) ?? this.link.read(key)
  }

  readAll(keys: readonly string[]): Promise<Seen[]> {
    return this.#keys.size === 0 ? this.link.readAll(keys) : Promise.all(keys.map((key) => this.read(key)))
  }

  /** Removes a key if a write of it has failed, and says whether that worked; `undefined` if none has failed. */
  settle(key: string): Promise<boolean> | undefined {
    if (this.#keys.size === 0 || !this.#keys.has(key)) return undefined
    const removal = this.#removals.get(key) ?? this.#remove(key)
    this.#removals.set(key, removal)
    return removal
  }

  /** The rest of the fleet still trusts these keys, so they are not left until this process reads them. */
  async settleAll(): Promise<void> {
    const reachable = [...this.#keys.keys()].filter((key) => this.link.isAvailableFor(key))
    await Promise.all(reachable.map((key) => this.settle(key)))
    if (this.#keys.size > 0) this.#retryAfter(RETRY_MS)
  }

  close(): Promise<void> {
    this.#isClosed = true
    this.#cancelRetry?.()
    return this.settleAll()
  }

  async #remove(key: string): Promise<boolean> {
    const failure = this.#keys.get(key)
    const isRemoved = await removeUnlessBlocked(this.link, key, this.channel).then(
      () => true,
      () => false,
    )
    if (isRemoved && this.#keys.get(key) !== failure) return this.#remove(key)
    this.#removals.delete(key)
    return isRemoved && this.#keys.delete(key)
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
