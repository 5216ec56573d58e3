import type { Background } from '../../base/background.js'
import { type Entry, isSameWrite, isWriteLease } from '../../entry/format.js'
import { parseStored } from '../../entry/parse.js'
import { copierOf } from '../../shape/copier.js'
import type { Seen } from '../../store/link.js'
import type { Entries } from '../entries/entries.js'
import type { Outlasted } from '../entries/leases.js'
import type { Storage } from '../entries/stored.js'
import type { Flight, Flights } from '../load/flights.js'
import type { Committed, Loader } from '../load/loader.js'
import { currentCall } from '../load/nesting.js'
import { outlastInCall } from '../load/remote-cycles.js'
import type { Waits } from '../load/waits.js'
import type { Settings } from '../settings.js'
import { type Answer, type Next, nothing, type Request, Retry } from './request.js'

export interface MissParts extends Pick<Storage, 'link' | 'keyspace' | 'leases'> {
  readonly settings: Pick<Settings, 'version' | 'canLoad' | 'timeout' | 'notFoundTtl'>
  readonly entries: Pick<Entries, 'fetch'>
  readonly loader: Pick<Loader, 'work' | 'mayAnswer'>
  readonly flights: Flights
  readonly waits: Waits
  readonly background: Pick<Background, 'track'>
  /** Whether the local tier wants to know which entry a loaded value became. */
  readonly wantsEntries: boolean
}

/** A read waits out this many loads of other instances. Constant writes can then hold it up no longer. */
const MAX_LEASES = 2

/** Answers the reads that found no entry, with one load for the whole fleet. */
export class Misses {
  constructor(private readonly parts: MissParts) {}

  /** The key holds nothing, or `unusable` bytes, which are replaced only if they are still there. */
  load(request: Request, unusable: Buffer | null): Answer | Promise<Next> {
    if (!this.mayLoad(request)) return nothing(unusable, 'absent')
    const flight = this.parts.flights.of(request.item)
    return this.#await(request, unusable, flight?.sequence === undefined ? flight : undefined)
  }

  /** The key holds what must be left alone, or the store did not say. */
  bypass(request: Request, seen: Seen, isBlocked: boolean): Answer | Promise<Next> {
    if (this.mayLoad(request)) return this.#loadWithoutStoring(request, isBlocked)
    if (isBlocked) return nothing(undefined, 'absent')
    return nothing(
      undefined,
      seen && parseStored(seen).type === 'newer-format' ? 'incompatible' : 'unavailable',
    )
  }

  /** With no lease to show that no delete came between, a read may share only a load that began after it did. */
  #loadWithoutStoring(request: Request, isAtOnce = false): Answer | Promise<Next> {
    if (!this.mayLoad(request)) return nothing(undefined, 'loading')
    const flight = this.parts.flights.of(request.item)
    const isLater = /* @fence join-unleased-load */ request.began <= (flight?.sequence ?? request.began)
    return this.#await(request, undefined, isLater ? flight : undefined, isAtOnce)
  }

  async awaitLease(request: Request, lease: Buffer): Promise<Next> {
    const isLoad = !isWriteLease(lease)
    if (isLoad && !this.mayLoad(request) && request.mode !== 'update') return nothing(lease, 'loading')

    // Never by key alone: the load under another lease may have begun before a delete.
    const flight = this.parts.flights.of(request.item)
    if (flight?.lease && /* @fence join-same-lease */ isSameWrite(lease, flight.lease.bytes)) {
      return this.#await(request, undefined, flight)
    }
    if (isLoad && this.mayLoad(request) && request.waitsInVain++ >= MAX_LEASES)
      return this.#loadWithoutStoring(request)
    const { seen, isOverdue } = await this.outlast(request, request.item.storeKey, lease)
    if (isOverdue) return this.load(request, lease)
    return isSameWrite(seen, lease) ? this.#loadWithoutStoring(request) : new Retry(seen)
  }

  /** Waits for another instance's lease or lock. */
  outlast(request: Request, key: string, lease: Buffer): Promise<Outlasted> {
    const { waits, leases, settings } = this.parts
    const patience = leases.term + settings.timeout
    const call = currentCall()
    return waits.until(request, settings.version.contract, 'lease ', () => ({
      result: call
        ? outlastInCall(this.parts, call, request.item, key, lease, patience)
        : leases.outlast(key, lease, patience),
    }))
  }

  /** Gives each caller a value of its own, or has it look again if the load is too old for it. */
  answer(committed: Committed, request: Request): Answer | Promise<Next> {
    const { loader, background } = this.parts
    const { loaded, landing } = committed
    if (!loader.mayAnswer(loaded, request.began)) return this.lookAgain(request)
    // An update builds on the entry, so it needs to know what became of the commit.
    if (landing && request.mode === 'update') return landing.then((it) => this.#answerOf(it, request))
    // Here, and not where the commit began, since a host's `waitUntil` goes by the request that calls it.
    // @fence commit-is-background
    if (landing) background.track(landing)
    return this.#answerOf(committed, request)
  }

  #answerOf({ loaded, bytes }: Committed, request: Request): Answer {
    const { settings, wantsEntries } = this.parts
    const { version } = settings
    // The lease of a "not found" that is not remembered has been released, so an update builds on an empty key.
    const unusable = loaded.value === undefined && settings.notFoundTtl === 0 ? null : undefined
    const value = loaded.value === undefined ? undefined : copierOf(version.shape)(loaded.value)
    const entry =
      bytes && (wantsEntries || request.mode === 'update') ? (parseStored(bytes) as Entry) : undefined
    const base = entry?.layers[0]
    return {
      value,
      pending: [],
      source: 'origin',
      storedVersion: version.number,
      stale: false,
      entry,
      base,
      unusable,
    }
  }

  async lookAgain({ item }: Request): Promise<Retry> {
    return new Retry(await this.parts.entries.fetch(item))
  }

  mayLoad(request: Request): boolean {
    return this.parts.settings.canLoad && request.mode !== 'peek'
  }

  /** Waits for a load that is under way, or else starts one over what the key holds. */
  #await(request: Request, over: Seen, underWay: Flight | undefined, isAtOnce = false): Promise<Next> {
    const { waits, flights, loader, settings } = this.parts
    const ending = waits.until(request, settings.version.contract, loader.work, (nesting) =>
      flights.join(request, nesting, over, underWay, isAtOnce),
    )
    return ending.then((ended) => {
      if ('loaded' in ended) return /* @fence serve-unstored-load */ this.answer(ended, request)
      // The lease was refused. What refused it may be older than a read that joined afterwards.
      return underWay ? this.lookAgain(request) : new Retry(ended.current)
    })
  }
}
