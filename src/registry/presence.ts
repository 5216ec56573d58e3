import type { Cancel, Clock } from '../base/clock.js'
import { VersionConflictError } from '../base/errors.js'
import type { Definition } from '../contract/contract.js'
import type { Roster, RosterChange, Store } from '../store/store.js'
import type { Activity } from './activity.js'
import { BuildsCopy } from './builds.js'
import { liveConflicts, publishedConflicts } from './conflicts.js'
import {
  type AdoptUse,
  BUILD_MEMORY_MS,
  buildId,
  encodeBuild,
  HEARTBEAT_MS,
  IDLE_HEARTBEAT_MS,
  IDLE_INSTANCE_TTL_MS,
  INSTANCE_TTL_MS,
  type OriginUse,
  rosterKeys,
  type Use,
} from './fleet.js'
import type { Handover } from './handover.js'
import { outlineOf } from './outline.js'
import { PublishedCopy } from './published-copy.js'
import type { Place } from './registry.js'
import { type Sighting, toSighting } from './sighting.js'

export interface PresenceOptions extends Place {
  readonly clock: Clock
  readonly instance: string
  readonly activity: Activity
  readonly handover?: Handover | undefined
  /** Called when the store has acknowledged a heartbeat, unless the client is idle and the fleet is as it was. */
  onBeat?(sighting: Sighting | undefined): void
  /** Called for the heartbeats that `onBeat` is not. It must send nothing. */
  onIdleBeat?(): void
  onConflict(error: VersionConflictError): void
}

/** An instance's side of the registry: it sends heartbeats, and watches for conflicts. */
export class Presence {
  readonly #uses = new Map<string, Use>()
  readonly #reported = new Set<string>()
  readonly #builds = new BuildsCopy()
  readonly #record: PublishedCopy
  #build = ''
  /** The build that the store was last told of. */
  #announced = ''
  /** The last heartbeat asked for. They run one after another, and never reject. */
  #latest: Promise<void> = Promise.resolve()
  #isQueued = false
  #cancelTimer: Cancel | undefined
  readonly #unwatch: Cancel | undefined
  /** Whether the last heartbeat was an idle one, so that the build's stamp may be a minute old. */
  #wasIdle = false
  /** The roster of builds when the store was last checked in full. A deploy changes it, and so does a loss of data. */
  #checkedBuilds = ''
  #failures = 0
  #verifying = 0
  #isClosed = false

  constructor(private readonly options: PresenceOptions) {
    const { activity, link, keyspace } = options
    this.#record = new PublishedCopy(keyspace, (key, operation) => this.#tryCall(key, operation))
    activity.sleepers.set('presence', { wake: () => this.#queueHeartbeat() })
    // A store that has restarted may have forgotten this instance.
    this.#unwatch = link.store.watch?.(() => activity.isIdle && this.#queueHeartbeat())
  }

  add(
    { name, versions }: Definition,
    entryLife: number,
    origins: readonly OriginUse[] = [],
    adopt?: AdoptUse,
  ): void {
    const former = versions.flatMap((it) => (it.formerShapeId ? [[it.number, it.formerShapeId]] : []))
    const use: Use = {
      contract: name,
      versions: versions.map((it) => [it.number, it.shapeId]),
      auto: versions[0]?.auto || undefined,
      formerIds: former.length > 0 ? Object.fromEntries(former) : undefined,
      entryLife,
      steps: outlineOf(versions),
      origins: origins.map(({ name, concurrency, perSecond }) => ({ name, concurrency, perSecond })),
      adopt,
    }
    const text = JSON.stringify(use)
    if (this.#uses.has(text)) return
    // A hot reload binds an edited contract to the same client, and the older binding is then dead code.
    const ids = new Map(use.versions)
    for (const [known, { contract, versions: theirs }] of this.#uses) {
      if (contract === name && theirs.some(([number, id]) => (ids.get(number) ?? id) !== id))
        this.#uses.delete(known)
    }
    this.#uses.set(text, use)
    this.#build = buildId([...this.#uses.values()])
    this.#queueHeartbeat()
  }

  /** Rejects if a version contradicts a published one. If the store is down, it resolves. */
  async verify(): Promise<void> {
    this.#verifying++
    await this.#queueHeartbeat()
    this.#verifying--
    const conflicts = this.#publishedConflicts()
    for (const conflict of conflicts) this.#reported.add(conflict)
    if (conflicts.length > 0) throw new VersionConflictError(conflicts.join('\n'))
  }

  async close(): Promise<void> {
    this.#isClosed = true
    this.#unwatch?.()
    this.#cancelTimer?.()
    // Even a process that lives for a moment may leave entries, so its first heartbeat still goes out.
    await this.#latest
    const { keyspace, instance, handover } = this.options
    // With a handover, the place in the roster is the next request's too.
    if (!this.#announced || this.#failures > 0 || handover) return
    const key = rosterKeys(keyspace).instances
    await this.#tryCall(key, (store) =>
      store.roster(key, {
        member: instance,
        value: null,
        ttl: INSTANCE_TTL_MS,
        listing: 'none',
      }),
    )
  }

  /** The heartbeat starts after the current synchronous code, so caches that are bound together share one. */
  #queueHeartbeat(): Promise<void> {
    if (this.#isQueued) return this.#latest
    this.#isQueued = true
    this.#latest = this.#latest.then(async () => {
      this.#isQueued = false
      this.#cancelTimer?.()
      if (!this.#isCovered()) await this.#heartbeat()
      if (this.#isClosed || this.#uses.size === 0) return
      const { clock, activity } = this.options
      const onDue = (): void => {
        activity.tick()
        this.#queueHeartbeat()
      }
      const isSlow = this.#wasIdle && this.#failures === 0
      this.#cancelTimer = clock.after(isSlow ? IDLE_HEARTBEAT_MS : HEARTBEAT_MS, onDue, true)
    })
    return this.#latest
  }

  /** Whether another client of this process has just sent the same heartbeat. */
  #isCovered(): boolean {
    const { handover, clock } = this.options
    const sentAt = handover?.heartbeats.get(this.#build)
    return (
      sentAt !== undefined && clock.now() - sentAt < HEARTBEAT_MS && this.#verifying === 0 && !this.#announced
    )
  }

  async #heartbeat(): Promise<void> {
    const [failuresBefore, wasIdle] = [this.#failures, this.#wasIdle]
    const { activity, link, handover } = this.options
    const rosters = this.#uses.size > 0 ? await this.#announce() : undefined
    const isAsItWas =
      rosters !== undefined && failuresBefore === 0 && summaryOf(rosters[1]) === this.#checkedBuilds
    // An instance that has just woken has looked at no control key for a while.
    const sighting = rosters && toSighting(...rosters, link.store.now(), isAsItWas && !wasIdle)
    if (handover) handover.sighting = sighting
    if (sighting && activity.isIdle) {
      if (this.#isSummoned(sighting)) return activity.note()
      if (isAsItWas) return this.options.onIdleBeat?.()
    }
    if (rosters) this.#checkedBuilds = summaryOf(rosters[1])
    // The record is read even if the heartbeat was refused, because a store that is full or read-only still answers reads.
    if (!this.#isClosed || this.#verifying > 0 || handover)
      await this.#record.sync(isAsItWas && this.#verifying === 0)
    if (this.#failures === failuresBefore) this.#failures = 0
    if (this.#failures === 0 && !this.#isClosed) this.options.onBeat?.(sighting)

    const published = this.#verifying > 0 ? [] : this.#publishedConflicts()
    const live = sighting ? liveConflicts(this.#uses.values(), this.#record.published, sighting.fleet) : []
    for (const conflict of [...published, ...live]) {
      if (this.#reported.has(conflict)) continue
      this.#reported.add(conflict)
      this.options.onConflict(new VersionConflictError(conflict))
    }
  }

  /** The flag of a cache that asks for entries is a summons too. */
  #isSummoned({ summoned, askers }: Sighting): boolean {
    const wanted = [...summoned, ...askers.map(({ contract }) => contract)]
    return [...this.#uses.values()].some(({ contract }) => wanted.includes(contract))
  }

  async #announce(): Promise<[instances: Roster, builds: Roster] | undefined> {
    const { link, keyspace, instance, activity, handover, clock } = this.options
    const keys = rosterKeys(keyspace)
    const [build, uses] = [this.#build, [...this.#uses.values()]]
    const ttl = Math.max(...uses.map((use) => use.entryLife)) + BUILD_MEMORY_MS
    const stamp = (): Promise<Roster | undefined> =>
      this.#stamp(keys.builds, { member: build, value: encodeBuild(uses, Math.round(link.store.now())), ttl })
    const isWaking = this.#wasIdle && !activity.isIdle
    this.#wasIdle = activity.isIdle
    const mine: RosterChange = {
      member: handover ? `${handover.instance}:${build}` : instance,
      value: build,
      ttl: activity.isIdle ? IDLE_INSTANCE_TTL_MS : INSTANCE_TTL_MS,
      listing: 'values',
    }

    // `retirementOf` reckons from the stamp how long entries may last, so on waking it is sent ahead of any write.
    // Otherwise it goes second, since the first answer sets the store's clock.
    const early = isWaking ? await stamp() : undefined
    const instances = await this.#tryCall(keys.instances, (store) => store.roster(keys.instances, mine))
    if (!instances) return undefined
    const builds = early ?? (await stamp())
    if (!builds) return undefined
    handover?.heartbeats.set(build, clock.now())

    // Caches that are bound one by one would leave a build each. The new build includes all of the
    // previous one, so that is removed unless another instance still runs it.
    const superseded = this.#announced
    this.#announced = build
    if (superseded && superseded !== build && ![...instances.members.values()].includes(superseded)) {
      await this.#tryCall(keys.builds, (store) =>
        store.roster(keys.builds, { member: superseded, value: null, ttl, listing: 'none' }),
      )
    }
    return [instances, builds]
  }

  /** Renews this instance's build, and gives the whole roster of builds. */
  async #stamp(key: string, change: RosterChange): Promise<Roster | undefined> {
    const sentAt = this.options.link.store.now()
    const listing = this.#builds.listingFor(change)
    const answer = await this.#tryCall(key, (store) => store.roster(key, { ...change, listing }))
    const builds = answer && this.#builds.update(answer, sentAt)
    if (builds || !answer) return builds
    const whole = await this.#tryCall(key, (store) => store.roster(key))
    return whole && this.#builds.update(whole, sentAt)
  }

  #publishedConflicts(): string[] {
    return publishedConflicts(this.#uses.values(), this.#record.published)
  }

  /**
   * Gives `undefined` for a failure. The link emits an error for each failure that it sees, so all but the first
   * of an outage are hidden from it. The key lets a cluster's link blame the one shard that is silent.
   */
  async #tryCall<T>(key: string, operation: (store: Store) => Promise<T>): Promise<T | undefined> {
    let isQuiet = this.#failures > 0
    const suppressRepeat = (error: unknown): undefined => {
      if (!isQuiet) throw error
      return undefined
    }
    const result = await this.options.link
      .call((store) => operation(store).catch(suppressRepeat), key)
      .catch(() => undefined)
    // After the deadline, a hidden failure would look to the link like a late answer, and prompt a probe.
    isQuiet = false
    if (result === undefined) this.#failures++
    return result
  }
}

function summaryOf({ since, members }: Roster): string {
  return [since, ...[...members.keys()].sort()].join()
}
