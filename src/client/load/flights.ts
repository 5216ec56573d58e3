import { type Clock, runIn, waitAtMost } from '../../base/clock.js'
import { type Deferred, deferred } from '../../base/deferred.js'
import { andThen, type Soon } from '../../base/soon.js'
import { TurnoverMap } from '../../base/turnover-map.js'
import type { LoadLimit } from '../../origin/load-limit.js'
import type { Slot } from '../../origin/slots.js'
import { Worklist } from '../../origin/worklist.js'
import type { Seen } from '../../store/link.js'
import type { PendingCommits } from '../entries/commits.js'
import type { Commit, Draft, Entries, Item } from '../entries/entries.js'
import { type Holder, heldAs, type Lease, type Leases } from '../entries/leases.js'
import type { Committed, Loaded, Loader } from './loader.js'
import { type Cause, causeOf, type Joined, type Nesting, type Reader } from './waits.js'

/** The loaded value; or, if the lease was refused, what the key holds instead. */
type Ended = Committed | { readonly current: Seen }

/** One load of a missing item, which the reads of that item share. */
export interface Flight {
  readonly item: Item
  readonly cause: Cause
  /** What the lease is to replace; `undefined` for a load that takes no lease and is not stored. */
  readonly over: Seen
  readonly ended: Deferred<Ended>
  readers: number
  state: 'delayed' | 'queued' | 'started'
  lease: Lease | undefined
  commit: Commit | undefined
  /** `Loader.loadsBegun` when the origin was called. */
  sequence: number | undefined
}

export interface FlightParts {
  readonly entries: Pick<Entries, 'begin'>
  readonly leases: Pick<Leases, 'holding'>
  /** Absent if readers are to wait for their commits. */
  readonly commits: PendingCommits | undefined
  /** Whether a commit is more than one command sent at once, as with tags or compression. */
  readonly commitHasSteps: boolean
  readonly loader: Loader
  readonly limit: LoadLimit
  readonly batchSize: number
  readonly clock: Clock
  readonly storeTimeout: number
}

/**
 * The loads of one cache's misses: wait for a slot, take a lease, call the origin, commit. The slot comes
 * first, so that a load which is queued here holds up no other instance, and can be dropped at no cost.
 */
export class Flights {
  readonly #latest = new TurnoverMap<string, Flight>()
  readonly #queue: Worklist<Flight>
  #hasCommitted = false

  constructor(private readonly parts: FlightParts) {
    this.#queue = new Worklist<Flight>(parts.limit, {
      batchSize: parts.batchSize,
      run: (flights, slot) =>
        runIn(flights.length === 1 ? flights[0]?.cause.asyncContext : undefined, () =>
          parts.leases.holding((holder) => this.#run(flights, slot, holder)),
        ),
      drop: () => {},
      reject: (flight, error) => this.#end(flight).reject(error),
    })
  }

  of(item: Item): Flight | undefined {
    return this.#latest.get(item.storeKey)
  }

  /** Joins a load that is under way, or else starts one. With `isAtOnce`, that waits for no earlier load of the key. */
  join(
    reader: Reader,
    nesting: Nesting,
    over: Seen,
    underWay: Flight | undefined,
    isAtOnce: boolean,
  ): Joined<Ended> {
    const isAlone = nesting === 'alone'
    const flight = (!isAlone && underWay) || this.#create(reader, isAlone ? undefined : over, isAlone)
    flight.readers++
    if (flight.state === 'queued' || (flight.state === 'delayed' && (isAtOnce || nesting !== 'none'))) {
      flight.state = 'queued'
      // One caller's context never serves another's key, so it decides which misses may share a `loadMany`.
      this.#queue.hurry(flight, isAlone ? flight : flight.cause.context, nesting !== 'none')
    }
    return { result: flight.ended.promise, leave: () => this.#leave(flight) }
  }

  #create(reader: Reader, over: Seen, isAlone: boolean): Flight {
    const { item } = reader
    const previous = this.#latest.get(item.storeKey)
    const isDelayed = over === undefined && !isAlone && previous !== undefined && previous.over === undefined
    const flight: Flight = {
      item,
      cause: causeOf(reader),
      over,
      ended: deferred(),
      readers: 0,
      state: isDelayed ? 'delayed' : 'queued',
      lease: undefined,
      commit: undefined,
      sequence: undefined,
    }
    if (!isAlone) this.#latest.set(item.storeKey, flight)
    if (isDelayed) this.#queueAfter(previous, flight)
    return flight
  }

  /** Without a store, the reads that come during one load of a key share the next, which waits briefly for it. */
  async #queueAfter(previous: Flight, flight: Flight): Promise<void> {
    await waitAtMost(this.parts.clock, this.parts.storeTimeout, previous.ended.promise)
    if (flight.state !== 'delayed') return
    flight.state = 'queued'
    this.#queue.hurry(flight, flight.cause.context)
  }

  /** A load that has started goes on, since its result is worth keeping. */
  #leave(flight: Flight): void {
    if (--flight.readers > 0 || flight.state === 'started') return
    this.#queue.withdraw(flight)
    this.#end(flight).resolve({ current: undefined })
  }

  async #run(flights: readonly Flight[], slot: Slot, holder: Holder): Promise<void> {
    const { loader } = this.parts
    for (const flight of flights) flight.state = 'started'
    const [first] = flights as [Flight]
    const mayLoad =
      flights.length === 1
        ? [await this.#lease(first, holder)]
        : await Promise.all(flights.map((flight) => this.#lease(flight, holder)))
    const loading = flights.filter((_, at) => mayLoad[at])
    if (loading.length === 0) return slot.release(false)

    for (const flight of loading) flight.sequence = loader.loadsBegun
    const callers = { slot, cause: loading[0]?.cause, context: first.cause.context }
    const loads = loader.load(
      loading.map(({ item }) => item),
      'load',
      callers,
    )
    const commits = loads.map((load, at) => this.#commit(loading[at] as Flight, load, holder))
    for (const commit of commits) await commit
  }

  /** Gives false if another load or write has the key. If the store fails, the load goes ahead with no lease. */
  #lease(flight: Flight, holder: Holder): Soon<boolean> {
    const { item } = flight
    if (flight.over === undefined) return true
    const taking = holder.take(item.storeKey, 'load', heldAs(flight.over))
    const beginning = this.parts.entries.begin(item)
    return taking.then((taken) => {
      if (taken.type === 'refused') {
        if (taken.current !== undefined) this.#end(flight).resolve(taken)
        return taken.current === undefined
      }
      flight.lease = taken
      return andThen(beginning, (commit) => {
        flight.commit = commit
        return true
      })
    })
  }

  async #commit(flight: Flight, load: Promise<Loaded>, holder: Holder): Promise<void> {
    const { loader, commits, commitHasSteps } = this.parts
    const { item, lease, commit, ended } = flight
    let endPending: (() => void) | undefined
    try {
      const loaded = await load
      if (!lease || !commit)
        return this.#end(flight).resolve(/* @fence no-lease-no-store */ { loaded, isStored: false })
      // Before any reader is answered, since what the user's callbacks throw is the readers' error.
      const draft = loader.draft(item, loaded)
      const landing = this.#land(draft, loaded, commit, lease, holder)
      // `process.exit` would cut a commit's steps short, and a cache's first miss may be a script's only one.
      if (!commitHasSteps || this.#hasCommitted) {
        const answerEarly = (): void => ended.resolve({ loaded, isStored: false, landing })
        endPending = commits?.add(item.storeKey, draft?.layers ?? [], landing, answerEarly)
      }
      const committed = await landing
      this.#hasCommitted = true
      this.#end(flight).resolve(committed)
    } catch (error) {
      // Before its readers hear, so that their next read does not find the lease.
      if (lease) await holder.release(lease)
      this.#end(flight).reject(error)
    } finally {
      endPending?.()
    }
  }

  /** Ends once the key holds the entry, or is rid of the lease. */
  async #land(
    draft: Draft | undefined,
    loaded: Loaded,
    commit: Commit,
    lease: Lease,
    holder: Holder,
  ): Promise<Committed> {
    const committed = await this.parts.loader.storeDraft(draft, loaded, commit, lease, 'load')
    const releasing = holder.release(lease)
    if (releasing) await releasing
    return committed
  }

  #end(flight: Flight): Deferred<Ended> {
    flight.state = 'started'
    if (this.#latest.get(flight.item.storeKey) === flight) this.#latest.delete(flight.item.storeKey)
    return flight.ended
  }
}
