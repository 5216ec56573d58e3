import { Background } from '../base/background.js'
import { Backlog } from '../base/backlog.js'
import type { Clock, Random } from '../base/clock.js'
import { IN_COMMAND } from '../base/in-command.js'
import { IS_ON_WORKERS, tiedToRequest } from '../base/workers.js'
import type { Version } from '../contract/version.js'
import { checkSpelling, type Limits, toLimits } from '../origin/limits.js'
import type { LoadLimit } from '../origin/load-limit.js'
import { Origin } from '../origin/origin.js'
import { Activity } from '../registry/activity.js'
import { GoLive } from '../registry/go-live.js'
import { type Handover, handoverIn } from '../registry/handover.js'
import { Patrol } from '../registry/patrol.js'
import type { Sighting } from '../registry/sighting.js'
import { Attachments } from '../store/attachments.js'
import { Keyspace } from '../store/keyspace.js'
import { StoreLink } from '../store/link.js'
import type { Store } from '../store/store.js'
import { Changes } from './entries/changes.js'
import { PendingCommits } from './entries/commits.js'
import { Leases } from './entries/leases.js'
import { UnconfirmedWrites } from './entries/unconfirmed.js'
import { Events, type Interceptor } from './events.js'
import { Repairs } from './failover/repairs.js'
import { tagInvalidator } from './failover/tags.js'
import { Waits } from './load/waits.js'
import { type CacheStats, emptyCacheStats, type Stats, sumCacheStats } from './stats.js'
import { type LastSeenTags, lastSeenTags } from './tags/read-ahead.js'
import { TagTokens } from './tags/tokens.js'
import type { Warmable } from './warm/gauge.js'
import { Samples } from './warm/samples.js'
import { WriteQueue } from './write/queue.js'

export interface RuntimeSettings {
  readonly store: Store
  readonly prefix: string
  readonly storeTimeout: number
  readonly origins: ReadonlyMap<string, Limits>
  readonly waitUntil: ((job: Promise<void>) => unknown) | undefined
  readonly clock: Clock
  readonly random: Random
}

/** What the caches of one client share. No part of a cache imports this: each names the members that it uses. */
export class Runtime {
  readonly clock: Clock
  readonly random: Random
  /** This client's name in the fleet. */
  readonly instance: string
  readonly keyspace: Keyspace
  readonly events: Events
  readonly background: Background
  readonly link: StoreLink
  readonly changes: Changes
  readonly unconfirmed: UnconfirmedWrites
  readonly leases: Leases
  readonly commits: PendingCommits
  readonly tokens: TagTokens
  readonly lastSeenTags: LastSeenTags = lastSeenTags()
  readonly goLive: GoLive
  /** The newest versions of the caches that have not gone live yet. */
  readonly #notLive = new Map<string, Version>()
  readonly repairs: Repairs
  readonly invalidateTags: (tags: readonly string[]) => Promise<void>
  readonly waits: Waits
  readonly writes: WriteQueue = new WriteQueue()
  readonly attachments: Attachments
  readonly samples: Samples
  /** The caches that `warm` completes, one for each version. */
  readonly warmable = new Map<string, Warmable>()
  readonly storeTimeout: number
  readonly writeBacklog: Backlog = new Backlog()
  readonly busyLimits = new Set<LoadLimit>()
  /** Aborts the origin calls that only background jobs wait for. */
  readonly onClose = new Set<() => void>()
  /** Called after each heartbeat that the store acknowledged. A cache that is bound again replaces its own. */
  readonly onHeartbeat = new Map<string, () => void>()
  readonly patrol: Patrol = new Patrol(this)
  readonly activity: Activity = new Activity(() => this.background.isBusy || this.leases.isHolding)
  /** What the last of those heartbeats learned of the fleet. */
  sighting: Sighting | undefined
  readonly handover: Handover | undefined
  readonly #checkRequest = tiedToRequest('This stillwarm client')
  interceptor: Interceptor | undefined
  isClosed = false
  readonly #origins = new Map<string, { origin: Origin; budgetWaits: number; overBudget: number }>()
  readonly #stats = new Map<string, CacheStats>()
  #storeErrors = 0

  constructor(private readonly settings: RuntimeSettings) {
    const { store, clock, random, waitUntil, storeTimeout } = settings
    this.clock = clock
    this.random = random
    this.waits = new Waits(clock)
    this.instance = [random(), random()].map((it) => Math.floor(it * 2 ** 32).toString(36)).join('')
    this.keyspace = new Keyspace(settings.prefix)
    const fleet = IS_ON_WORKERS && store.identity && store.identity + settings.prefix
    this.handover = fleet ? handoverIn(fleet, this.instance, clock.now()) : undefined
    this.sighting = this.handover?.sighting
    this.events = new Events(clock)
    this.background = new Background(
      waitUntil && ((job) => this.events.guard('waitUntil', () => waitUntil(job))),
    )
    this.storeTimeout = storeTimeout
    this.link = new StoreLink(store, {
      clock,
      timeout: storeTimeout,
      probeKey: this.keyspace.control('probe:'),
      onError: (error) => {
        this.#storeErrors++
        this.events.emit('error', error)
      },
      onCircuit: (open) => {
        if (!open) this.unconfirmed.settleAll()
        this.events.emit('circuit', { open })
      },
    })
    this.changes = new Changes(store, this.keyspace.changes, (reason) => this.events.emit('error', reason))
    this.unconfirmed = new UnconfirmedWrites(this.link, this.keyspace.changes, clock)
    this.leases = new Leases(this.link, this.unconfirmed, clock, storeTimeout)
    this.commits = new PendingCommits(store.identity, clock, storeTimeout)
    this.tokens = new TagTokens(this)
    const raiseAlarm = (): void => this.patrol.raiseAlarm()
    this.goLive = new GoLive(this, clock, this.handover?.goLiveTimes, raiseAlarm)
    this.repairs = new Repairs(this)
    this.invalidateTags = tagInvalidator(this, this.tokens, this.repairs)
    this.attachments = new Attachments(this.link, this.keyspace, this.handover?.attachments, raiseAlarm)
    this.onHeartbeat.set('control keys', () => this.patrol.onHeartbeat(this.sighting))
    this.samples = new Samples(this)
    this.onHeartbeat.set('samples', () => this.samples.onHeartbeat())
    this.activity.sleepers.set('changes', this.changes)
    this.activity.sleepers.set('what heartbeats keep current', {
      wake: () => {
        this.sighting = undefined
        this.goLive.doubt()
        this.attachments.renew()
      },
    })
  }

  /** Each public method that may reach the store begins with this. */
  enter(): void {
    this.#checkRequest?.()
    this.activity.note()
  }

  /** A cache with a loader goes live as it is bound. Another does with its first write, or the client's first `invalidateTags`. */
  bind(version: Version, canLoad: boolean): void {
    if (IN_COMMAND in globalThis || !(version.previous || version.auto)) return
    this.#notLive.set(version.label, version)
    if (canLoad) this.announce(version)
  }

  announce(version?: Version): void {
    if (this.#notLive.size === 0) return
    for (const one of version ? [version] : this.#notLive.values()) {
      if (this.#notLive.delete(one.label)) this.goLive.announce(one).then(this.background.hold())
    }
  }

  limitsOf(origin: string): Limits {
    return this.settings.origins.get(origin) ?? toLimits(origin, {})
  }

  checkOriginName(origin: string): void {
    checkSpelling(origin, [...this.settings.origins.keys()])
  }

  origin(name: string): Origin {
    const known = this.#origins.get(name)
    if (known) return known.origin
    const origin = new Origin(name, this.limitsOf(name), this, (duration, outcome) => {
      counted.budgetWaits++
      if (outcome !== 'granted') counted.overBudget++
      this.events.emit('budgetWait', { origin: name, duration, outcome })
    })
    const counted = { origin, budgetWaits: 0, overBudget: 0 }
    this.#origins.set(name, counted)
    return origin
  }

  statsOf(contract: string): CacheStats {
    const stats = this.#stats.get(contract) ?? emptyCacheStats()
    this.#stats.set(contract, stats)
    return stats
  }

  snapshot(): Stats {
    const origins = [...this.#origins].map(
      ([name, { origin, ...counts }]) =>
        [name, { queued: origin.queued, inFlight: origin.held, ...counts }] as const,
    )
    return {
      ...sumCacheStats(this.#stats.values()),
      queued: [...origins.map(([, it]) => it), ...this.busyLimits].reduce(
        (sum, { queued }) => sum + queued,
        0,
      ),
      budgetWaits: origins.reduce((sum, [, { budgetWaits }]) => sum + budgetWaits, 0),
      storeErrors: this.#storeErrors,
      circuitOpen: this.link.isCircuitOpen,
      caches: structuredClone(Object.fromEntries(this.#stats)),
      origins: Object.fromEntries(origins),
    }
  }

  /** Turns new work away, and ends what nobody waits for. */
  async stop(): Promise<void> {
    this.isClosed = true
    for (const { origin } of this.#origins.values()) origin.dropBackground('closed')
    for (const limit of this.busyLimits) limit.close()
    for (const abort of this.onClose) abort()
    this.changes.close()
    await this.unconfirmed.close()
  }
}
