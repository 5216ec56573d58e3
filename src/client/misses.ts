import { deferred } from '../base/deferred.js'
import { type Entry, WRITE_LEASE } from '../entry/format.js'
import { parseStored } from '../entry/parse.js'
import { copierOf } from '../shape/copier.js'
import { unchanged } from '../store/condition.js'
import type { Adopter } from './adopt/adopter.js'
import { Again, type Answer, type Binding, type Request } from './binding.js'
import type { Committed, Committer } from './committer.js'
import type { Composer } from './composer.js'
import { giveUp, isSameWrite, takeLease } from './lease.js'
import type { Loader } from './loader.js'
import type { Watcher } from './watcher.js'

const MAX_LEASES = 2
/** A `set` holds its lease for one round trip, so waiting out several costs little. */
const WRITE_LEASE_COST = 0.25

interface Leased {
  readonly lease: Buffer
  readonly result: Promise<Committed>
}

interface Unleased {
  readonly sequence: number
  readonly result: Promise<Committed>
  /** The load that reads which came too late for this one will share. */
  next?: Promise<Committed>
}

/** Answers the reads that found no entry: one load for the fleet, under a lease in the item's own key. */
export class Misses {
  readonly #leased = new Map<string, Leased>()
  readonly #unleased = new Map<string, Unleased>()

  constructor(
    private readonly binding: Binding,
    private readonly loader: Loader,
    private readonly composer: Composer,
    private readonly committer: Committer,
    private readonly watcher: Watcher,
    private readonly adopter: Adopter | undefined,
  ) {}

  /** The key holds nothing, or `unusable` bytes, which are replaced only if they are still there. */
  async load(request: Request, unusable: Buffer | null): Promise<Answer | Again> {
    const adopted = this.adopter && (await this.adopter.adopt(request, unusable))
    if (adopted) return adopted
    if (!this.#mayLoad(request)) return nothing(unusable)
    const { storeKey } = request.item
    const result = await takeLease(this.binding.runtime, storeKey, unchanged(unusable))
    if (!result?.applied || !result.current) return new Again(result?.current)

    const flight = { lease: result.current, result: this.#loadUnder(result.current, request) }
    this.#leased.set(storeKey, flight)
    try {
      return this.answer(await flight.result, request)
    } finally {
      if (this.#leased.get(storeKey) === flight) this.#leased.delete(storeKey)
    }
  }

  async awaitLease(request: Request, lease: Buffer): Promise<Answer | Again> {
    const { runtime, settings } = this.binding
    const { storeKey } = request.item
    const isWrite = lease[3] === WRITE_LEASE
    if (!isWrite && !this.#mayLoad(request)) return nothing(lease)

    const flight = this.#leased.get(storeKey)
    // Never by key alone: the load under another lease may have begun before a delete.
    if (flight && isSameWrite(lease, flight.lease)) {
      const committed = await flight.result
      if (this.loader.mayAnswer(committed.loaded, request)) return this.answer(committed, request)
      return new Again(await runtime.doubts.read(storeKey))
    }
    if (request.leases >= MAX_LEASES) return this.loadUnleased(request)
    request.leases += isWrite ? WRITE_LEASE_COST : 1
    return new Again(await this.watcher.outlast(storeKey, lease, settings.timeout + runtime.leaseMs))
  }

  /**
   * Loads without storing. With no lease to show that no delete came between, a read may share only a load
   * that began after it did. So those who come during one share the next, which waits for it only briefly.
   */
  async loadUnleased(request: Request): Promise<Answer> {
    if (!this.#mayLoad(request)) return nothing(undefined)
    const running = this.#unleased.get(request.item.storeKey)
    if (!running) return this.answer(await this.#startUnleased(request), request)
    if (request.began <= running.sequence) return this.answer(await running.result, request)
    running.next ??= this.#followUnleased(running, request)
    return this.answer(await running.next, request)
  }

  /** Gives each caller a value of its own. */
  answer({ loaded, bytes }: Committed, { mode }: Request): Answer {
    const { version, settings } = this.binding
    const value = loaded.value === undefined ? undefined : copierOf(version.shape)(loaded.value)
    const entry = bytes && (settings.local || mode === 'update') ? (parseStored(bytes) as Entry) : undefined
    const base = entry?.layers[0]
    return { value, pending: [], source: 'origin', storedVersion: version.number, stale: false, entry, base }
  }

  async #loadUnder(lease: Buffer, request: Request): Promise<Committed> {
    const { runtime } = this.binding
    const { item, old } = request
    const stopRenewing = runtime.renewals.keepAlive(item.storeKey, lease)
    let committed: Committed | undefined
    try {
      const loaded = await this.loader.loadMissing(request)
      const draft = this.composer.draftLoaded(item, loaded)
      committed = await this.committer.replace(old ? { ...draft, over: old } : draft, loaded, lease)
      return committed
    } finally {
      stopRenewing()
      if (!committed?.isStored) await giveUp(runtime, item.storeKey, lease)
    }
  }

  #startUnleased(request: Request): Promise<Committed> {
    const { item } = request
    // Taken here and not when the origin is called, so it counts even if that call is still being gathered.
    const sequence = this.binding.runtime.loadsBegun++
    const result = this.loader
      .loadMissing(request)
      .then((loaded) => ({ loaded, isStored: false }))
      .finally(() => {
        if (this.#unleased.get(item.storeKey)?.sequence === sequence) this.#unleased.delete(item.storeKey)
      })
    this.#unleased.set(item.storeKey, { sequence, result })
    return result
  }

  async #followUnleased(running: Unleased, request: Request): Promise<Committed> {
    const { clock, storeTimeout } = this.binding.runtime
    const turn = deferred()
    const cancel = clock.after(storeTimeout, turn.resolve)
    running.result.then(
      () => turn.resolve(),
      () => turn.resolve(),
    )
    await turn.promise
    cancel()
    return this.#startUnleased(request)
  }

  #mayLoad(request: Request): boolean {
    return this.binding.settings.canLoad && request.mode !== 'peek'
  }
}

export function nothing(unusable: Answer['unusable']): Answer {
  return { value: undefined, pending: [], source: 'store', storedVersion: undefined, stale: false, unusable }
}
