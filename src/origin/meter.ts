import type { Clock } from '../base/clock.js'
import type { Keyspace } from '../store/keyspace.js'
import type { StoreLink } from '../store/link.js'
import { type Grant, LIMIT_MEMORY_MS } from '../store/store.js'

/** What one instance has lately done at one origin. Times are on the store's clock. */
export interface Reading {
  readonly from: number
  readonly to: number
  /** If no newer reading has come by then, the instance has stopped calling. */
  readonly until: number
  readonly calls: number
  /** Jobs done, by `jobName`. */
  readonly jobs: Readonly<Record<string, number>>
}

interface Period {
  readonly from: number
  calls: number
  readonly jobs: Map<string, number>
}

/** How far back a reading goes, and how long the store keeps it. */
export const METER_WINDOW_MS: number = LIMIT_MEMORY_MS
const SHORTEST_PERIOD_MS = 2000
const LONGEST_PERIOD_MS = 10_000
/** A store may answer each write with every instance's reading, so a larger fleet writes less often. */
const PERIOD_MS_PER_INSTANCE = 200

export function meterKey(keyspace: Keyspace, origin: string): string {
  return keyspace.control(`calls:${origin}`)
}

/** The jobs that fetch one field of a contract, or with no path, those that reload its entries. */
export function jobName(contract: string, path = ''): string {
  return `${contract}:${path}`
}

/**
 * Counts an origin's calls and jobs for `status` and the dashboard. Only a claim on the budget sets off a
 * write, so an instance with no work sends nothing.
 */
export class Meter {
  #periods: Period[] = []
  #limits = ''
  #isWriteDue = false

  constructor(
    private readonly origin: string,
    private readonly context: { link: StoreLink; keyspace: Keyspace; clock: Clock; instance: string },
  ) {}

  countCall(): void {
    const period = this.#periods.at(-1)
    if (period) period.calls++
  }

  countJob(contract: string, path: string | undefined): void {
    const [jobs, name] = [this.#periods.at(-1)?.jobs, jobName(contract, path)]
    jobs?.set(name, (jobs.get(name) ?? 0) + 1)
  }

  /** The store has answered a claim. */
  claimed({ concurrency, perSecond, instances }: Grant): void {
    const limits = `${concurrency} ${perSecond}`
    // The pace under other limits says nothing about the pace from here on.
    const isRestart = limits !== this.#limits
    if (isRestart) this.#periods = []
    this.#limits = limits
    if (this.#isWriteDue && !isRestart) return

    const from = Math.round(this.context.link.store.now())
    this.#periods = this.#periods.filter((it) => from - it.from < METER_WINDOW_MS)
    this.#periods.push({ from, calls: 0, jobs: new Map() })
    if (this.#isWriteDue) return
    this.#isWriteDue = true
    const wait = Math.min(LONGEST_PERIOD_MS, Math.max(SHORTEST_PERIOD_MS, PERIOD_MS_PER_INSTANCE * instances))
    this.context.clock.after(wait, () => this.#write(wait), true)
  }

  #write(period: number): void {
    const { link, keyspace, instance } = this.context
    this.#isWriteDue = false
    const key = meterKey(keyspace, this.origin)
    if (!link.isAvailableFor(key)) return
    const to = Math.round(link.store.now())
    const jobs: Record<string, number> = {}
    for (const [name, done] of this.#periods.flatMap((it) => [...it.jobs]))
      jobs[name] = (jobs[name] ?? 0) + done
    const calls = this.#periods.reduce((sum, it) => sum + it.calls, 0)
    const reading: Reading = { from: this.#periods[0]?.from ?? to, to, until: to + 2 * period, calls, jobs }
    const change = {
      member: instance,
      value: JSON.stringify(reading),
      ttl: METER_WINDOW_MS,
      listing: 'none',
    } as const
    link.call((store) => store.roster(key, change), key).catch(() => {})
  }
}
