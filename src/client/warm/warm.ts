import { setMaxListeners } from 'node:events'
import { type Cancel, waitAtMost } from '../../base/clock.js'
import { because, CallbackError, StoreError } from '../../base/errors.js'
import { IN_COMMAND } from '../../base/in-command.js'
import { checkOptionNames, type Duration, toMilliseconds, toShare } from '../../base/options.js'
import type { Storage } from '../entries/stored.js'
import type { Events } from '../events.js'
import { Backfill, type BackfillParts } from '../migrate/backfill.js'
import { Walk } from '../migrate/walk.js'
import { Gauge, stateOf, type Warmable } from './gauge.js'
import { estimate } from './popularity.js'
import type { Samples } from './samples.js'

/**
 * Options of `client.warm`.
 *
 * Every instance keeps a bounded sample of its last ten minutes of reads, whose keys stay in the store for two
 * minutes once they are asked for. With no sample from another instance, as on a branch or beside an idle fleet,
 * every entry is scanned. A cache with no loader, or a function wrapped with `key`, is warmed only by its hydrators.
 */
export interface WarmOptions {
  /** The share of reads, from 0 to 1, that is enough. At 1, every entry is completed. Default: 0.9. */
  readonly coverage?: number | undefined
  /** When to settle for what has been reached. Default: `'30s'`. */
  readonly timeout?: Duration | undefined
}

/** What `client.warm` reached. */
export interface WarmResult {
  /**
   * The estimated share of reads like the fleet's recent ones that would now need no origin call, from 0 to 1. Reads
   * that miss for any other reason count against it too. With no sample of reads, it is the share of entries that
   * are complete. What could not be looked at counts as not covered.
   */
  readonly coverage: number
}

export interface WarmHost extends Pick<Storage, 'clock'> {
  readonly events: Events
  readonly onClose: Set<() => void>
  readonly samples: Samples
  readonly warmable: ReadonlyMap<string, Warmable>
}

/** Old code goes on writing hot entries, so a round may leave work for another, but there is an end to it. */
const MAX_ROUNDS = 3
const MEASURE_EVERY_MS = 500
/** A share of all reads that is not worth a scan. */
const NEGLIGIBLE = 0.001

/** Completes the most read entries of a client's caches, and then the rest, until enough of their reads are covered. */
export class Warming {
  readonly #target: number
  readonly #timeout: number
  readonly #ended = ending()
  #gauges: Gauge[] = []
  /** Whether another instance gave a sample. This one's own may hold only what it read as it started. */
  #isSampled = false

  constructor(
    private readonly host: WarmHost,
    options: WarmOptions,
  ) {
    checkOptionNames('warm', options, ['coverage', 'timeout'])
    const { coverage = 0.9, timeout = '30s' } = options
    this.#target = toShare('warm: coverage', coverage)
    this.#timeout = toMilliseconds('warm: timeout', timeout)
  }

  async run(): Promise<WarmResult> {
    const { clock, onClose, warmable } = this.host
    // A command that loads the application's module is no deploy.
    if (IN_COMMAND in globalThis) return { coverage: 0 }
    if (warmable.size === 0) return { coverage: 1 }
    const { end } = this.#ended
    const cancel = clock.after(this.#timeout, end)
    onClose.add(end)
    this.#gauges = await Promise.all([...warmable.values()].map((cache) => this.#gaugeFor(cache)))
    await this.#takeCensus()
    await this.#measure()
    await this.#completeHottest()
    if (await this.#scan()) await this.#completeHottest()
    cancel()
    onClose.delete(end)
    end()
    return { coverage: Math.round(1000 * this.#coverage) / 1000 }
  }

  get #weight(): number {
    return this.#gauges.reduce((sum, { weight }) => sum + weight, 0)
  }

  get #coverage(): number {
    return this.#gauges.reduce((sum, { reading }) => sum + reading.covered, 0) / this.#weight
  }

  /** With no sample, any entry may be the one that most reads go to, so no share of the entries is enough. */
  get #isEnough(): boolean {
    return this.#target === 0 || (this.#isSampled && this.#target < 1 && this.#coverage >= this.#target)
  }

  #matters(weight: number): boolean {
    return weight > NEGLIGIBLE * this.#weight
  }

  async #gaugeFor(cache: Warmable): Promise<Gauge> {
    const { samples, clock } = this.host
    const { contract } = cache.settings.version
    const { answered } = await samples.ask(contract, this.#ended.signal)
    if (answered) await waitAtMost(clock, this.#timeout / 2, answered)
    const { all, hasOthers } = await samples.read(contract)
    this.#isSampled ||= hasOthers
    return new Gauge(cache, estimate(all))
  }

  /** Listing a large store could take all the time that there is for completing its entries. */
  async #takeCensus(): Promise<void> {
    const { signal, end } = this.#phase()
    const cancel = this.host.clock.after(this.#timeout / 4, end)
    await this.#each(
      (gauge) => this.#matters(gauge.popularity.tailWeight) && gauge.takeCensus(signal),
      signal,
    )
    cancel()
  }

  async #completeHottest(): Promise<void> {
    const { signal } = this.#ended
    for (let round = 0; round < MAX_ROUNDS && !signal.aborted && !this.#isEnough; round++) {
      const counts = this.#plan()
      if (counts.size === 0) return
      let hasCompleted = false
      await this.#each((gauge) =>
        Walk.run(backfillOf(gauge.cache), signal, async (walk) => {
          await walk.visit(gauge.hottest(counts.get(gauge) ?? 0), (verdict) => {
            hasCompleted ||= verdict === 'completed'
          })
          await walk.drain()
        }),
      )
      await this.#measure()
      if (!hasCompleted) return
    }
  }

  /** How many of each cache's hottest keys it takes to reach the target with the fewest. */
  #plan(): Map<Gauge, number> {
    const lacking = this.#gauges.flatMap((gauge) =>
      gauge.reading.lackingBands.map((band) => ({ gauge, band })),
    )
    const counts = new Map<Gauge, number>()
    let wanted = (this.#target - this.#coverage) * this.#weight
    for (const { gauge, band } of lacking.sort((a, b) => b.band.reads - a.band.reads)) {
      counts.set(gauge, Math.max(band.end, counts.get(gauge) ?? 0))
      wanted -= band.weight
      if (wanted < 0) break
    }
    return counts
  }

  /** Backfills the caches whose tails have something to give, until that is enough. Gives false if none has. */
  async #scan(): Promise<boolean> {
    const isWorthIt = ({ cache, reading }: Gauge): boolean =>
      cache.migrator.workers.length > 0 && (this.#target === 1 || this.#matters(reading.lackingInTail))
    const scanned = this.#gauges.filter(isWorthIt)
    if (scanned.length === 0 || this.#isEnough || this.#ended.signal.aborted) return false

    const { signal, end } = this.#phase()
    const watch = (): Cancel =>
      this.host.clock.after(MEASURE_EVERY_MS, async () => {
        await this.#measure()
        if (this.#isEnough) end()
        else if (!signal.aborted) cancel = watch()
      })
    let cancel = watch()
    await this.#each(async (gauge) => {
      if (scanned.includes(gauge))
        gauge.noteScan(await new Backfill(backfillOf(gauge.cache), { signal }).run())
    }, signal)
    cancel()
    end()
    await this.#measure()
    return true
  }

  /** A part of the work, which ends with the whole or sooner. */
  #phase(): Ending {
    const phase = ending()
    if (this.#ended.signal.aborted) phase.end()
    this.#ended.signal.addEventListener('abort', phase.end)
    return phase
  }

  #measure(): Promise<void> {
    return this.#each((gauge) => gauge.measure())
  }

  /** One cache's failure leaves the others to go on. The link has reported the store's. */
  async #each(work: (gauge: Gauge) => unknown, signal: AbortSignal = this.#ended.signal): Promise<void> {
    const results = await Promise.allSettled(this.#gauges.map(async (gauge) => work(gauge)))
    for (const result of results) {
      if (result.status === 'fulfilled' || signal.aborted || result.reason instanceof StoreError) continue
      this.host.events.emit('error', new CallbackError(...because('Warming a cache failed.', result.reason)))
    }
  }
}

interface Ending {
  readonly signal: AbortSignal
  end(): void
}

function ending(): Ending {
  const controller = new AbortController()
  // Every cache listens, and Node would warn of a leak at the eleventh.
  setMaxListeners(0, controller.signal)
  return { signal: controller.signal, end: () => controller.abort() }
}

/** The cache's backfill, but one that asks for no samples, and passes over what only a read can load. */
function backfillOf(cache: Warmable): BackfillParts {
  const { migrator } = cache
  return {
    ...cache,
    hotKeys: undefined,
    migrator: {
      workers: migrator.workers,
      backfill: (item, entry, found) =>
        cache.canRebuildCalls || stateOf(cache, { item, entry, found }) !== 'beyond-help'
          ? migrator.backfill(item, entry, found)
          : undefined,
    },
  }
}
