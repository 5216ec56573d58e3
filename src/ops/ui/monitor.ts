import { type Place, type Survey, survey } from '../../registry/registry.js'
import { instancesIn } from '../known.js'
import { isGathering, Losses } from '../losses.js'
import { type OriginStatus, originsStatus } from '../origins.js'
import { isAwayFromHome, type RegionsStatus, regionsStatus } from '../regions.js'
import { type ContractStatus, status } from '../status.js'
import { throttle } from '../throttle.js'
import { Refusal } from './guard.js'
import { Poller } from './poller.js'
import type { Board, Change, HistoryView, Snapshot } from './snapshot.js'
import { Trends } from './trend.js'
import { type Counted, contractViews, entriesView, historyViews, shareComplete, targetName } from './views.js'

/** A page that asked this recently is being looked at. */
const WATCHED_MS = 10_000

/**
 * The dashboard's only reader of the store. Pages are given what it last read, so their number costs the
 * store nothing. It goes on, more slowly, with no page open, so that there is a past to show.
 */
export class Monitor {
  readonly #load = new Trends(5 * 60_000)
  readonly #progress = new Trends(60 * 60_000)
  readonly #losses: Losses
  #lookedAt = Number.NEGATIVE_INFINITY
  #changes = 0

  #seen: { readonly at: number; readonly survey: Survey } | undefined
  #origins: readonly OriginStatus[] = []
  #regions: RegionsStatus | null = null
  #histories: ReadonlyMap<string, HistoryView> = new Map()
  #counts: ReadonlyMap<string, Counted> = new Map()

  readonly #fleetPoller = new Poller(
    () => this.#readFleet(),
    () => (this.#isWatched ? 1000 : 5000),
  )
  // A count walks every key's name, so it rests in proportion: a larger keyspace is counted less often.
  readonly #countPoller = new Poller(
    () => this.#count(),
    (took) => (this.#isWatched ? Math.max(2000, 9 * took) : Math.max(30_000, 49 * took)),
  )

  constructor(
    private readonly place: Place,
    private readonly sample: number,
    private readonly signal: AbortSignal,
  ) {
    this.#losses = new Losses(place)
  }

  start(): void {
    this.#fleetPoller.run(this.signal)
    this.#countPoller.run(this.signal)
  }

  look(): Pick<Snapshot, 'now' | 'board' | 'problem' | 'countProblem'> {
    this.#lookedAt = performance.now()
    const [problem, countProblem] = [this.#fleetPoller.problem, this.#countPoller.problem]
    return { now: Date.now(), board: this.#board(), problem, countProblem }
  }

  async change({ origin, ...change }: Change): Promise<void> {
    if (!this.#origins.some(({ name }) => name === origin)) {
      throw new Refusal(404, 'No instance uses that origin.')
    }
    const changed = await throttle(this.place, origin, change)
    this.#origins = this.#origins.map((it) => (it.name === origin ? changed : it))
    this.#changes++
    // The change is made, and the next look does this again.
    await this.#losses.seeOrigins([changed], this.place.link.store.now()).catch(() => {})
  }

  get #isWatched(): boolean {
    return performance.now() - this.#lookedAt < WATCHED_MS
  }

  #board(): Board | undefined {
    if (!this.#seen) return undefined
    const { at, survey: seen } = this.#seen
    return {
      at,
      instances: instancesIn(seen.fleet),
      strangers: seen.fleet.unknownInstances,
      isGathering: this.#losses.awaitsHeartbeats || isGathering(seen.fleet, seen.now),
      lost: this.#losses.throttles,
      contracts: contractViews(seen, this.#counts, this.#histories),
      origins: this.#origins.map((it) => ({ ...it, load: this.#load.of(it.name).shown() })),
      regions: this.#regions,
    }
  }

  async #readFleet(): Promise<void> {
    const changesBefore = this.#changes
    try {
      const seen = await survey(this.place)
      this.#losses.seeFleet(seen.fleet.since, instancesIn(seen.fleet), seen.now)
      // An origin keeps its controls while the heartbeats that name it are away.
      const kept = this.#losses.awaitsHeartbeats ? this.#origins.map(({ name }) => name) : []
      const lost = this.#losses.throttles.map(({ origin }) => origin)
      this.#regions = await regionsStatus(this.place)
      const origins = isAwayFromHome(this.#regions)
        ? []
        : await originsStatus(this.place, seen.fleet, [...kept, ...lost])
      // A read that a change overtook would show the origin as it was before.
      if (this.#changes === changesBefore) {
        this.#origins = origins
        await this.#losses.seeOrigins(origins, seen.now)
      }
      const isSameRegistry = seen.bytes && this.#seen?.survey.bytes?.equals(seen.bytes)
      if (!isSameRegistry) this.#histories = historyViews(seen)
      const at = Date.now()
      this.#seen = { at, survey: seen }
      this.#load.record(this.#origins.map((it) => [it.name, { at, value: it.inUse, limit: it.concurrency }]))
    } catch (error) {
      this.#losses.failed()
      this.#load.recordGap(Date.now())
      throw error
    }
  }

  async #count(): Promise<void> {
    try {
      const { contracts, origins } = await status(this.place, {
        sample: this.sample,
        signal: this.signal,
        skipsUpcoming: true,
      })
      const at = Date.now()
      // A new version is a new migration, with a line of its own.
      const migration = (it: ContractStatus): string => `${targetName(it)} ${it.name}`
      this.#progress.record(contracts.map((it) => [migration(it), { at, value: shareComplete(it) }]))
      this.#counts = new Map(
        contracts.map((it) => {
          const trend = this.#progress.of(migration(it))
          return [it.name, { status: it, entries: entriesView(it, at, trend, origins) }]
        }),
      )
    } catch (error) {
      this.#progress.recordGap(Date.now())
      throw error
    }
  }
}
