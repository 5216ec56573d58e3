import type { OriginOptions } from '../src/index.js'
import type { Faults } from '../src/testing/faulty-store.js'
import type { Dice } from './dice.js'
import { ancestry, VERSIONS } from './versions.js'

export const STORE_TIMEOUT = 50
/** The longest that a client waits for one command: a clock that jumps ahead earns four extensions. */
export const STORE_WAIT = 5 * STORE_TIMEOUT
export const LATE_BY = 3000

/** How one instance's cache is set up. Instances of one fleet differ, as they do in a rollout. */
export interface Features {
  readonly staleWhileRevalidate?: number
  readonly staleIfError?: number
  readonly softTimeout?: number
  readonly earlyRefresh?: boolean
  readonly jitter?: number
  readonly maxLoads?: number
  readonly codec?: 'compact'
  readonly local?: { readonly maxBytes: number; readonly ttl: number; readonly frozen: boolean }
  readonly adopt?: object
  readonly tagScheme?: 'a' | 'b'
  readonly hasKeyTags?: boolean
  readonly notFoundTtl?: number
  readonly loader: 'load' | 'loadMany' | 'both'
  readonly hydrator: 'fetch' | 'fetchMany' | 'none'
  readonly probability: number
}

/** What stays fixed for one seed. Each seed leaves most things out, so that the rest meet often. */
export interface Scenario {
  readonly keys: readonly string[]
  readonly versions: readonly string[]
  /** Whether every step trusts what old code writes. If not, the origin gets values that old code cannot express. */
  readonly isTrusting: boolean
  readonly instances: number
  readonly steps: number
  readonly ttl: number
  readonly timeout: number
  readonly faults: Faults & { readonly latency: number }
  readonly originTime: number
  readonly originFailures: number
  readonly originHangs: number
  /** Whether loaders read other keys of their own cache: later keys only, or any. */
  readonly nesting: 'none' | 'chains' | 'cycles'
  /** `item` is the budget of reloads, and `fields` that of every hydrator. */
  readonly origins: Record<'item' | 'fields', OriginOptions & { concurrency: number }>
  /** The share of instances that have each feature. */
  readonly shares: Record<'stale' | 'local' | 'tags', number>
}

export function drawScenario(dice: Dice): Scenario {
  const share = (): number => dice.pick([0, 0, 0.03, 0.1])
  const budget = (): OriginOptions & { concurrency: number } => ({
    concurrency: dice.pick([1, 1, 2, 4]),
    maxWait: dice.pick([30, 200]),
    overBudget: dice.pick(['call', 'reject'] as const),
  })
  const line = ancestry(dice.pick(VERSIONS.slice(1)).name)
  const near = dice.chance(0.6) ? line.slice(-dice.between(2, 3)) : dice.some(line)
  const forks = VERSIONS.filter((it) => near.some(({ name }) => name === it.parent) && dice.chance(0.5))
  const ttl = dice.pick([600, 2000, 60_000])
  // A short TTL would pass before so slow a rate had filled the entries.
  const rate = ttl === 60_000 && dice.chance(0.5) && { perSecond: 5 }
  return {
    keys: ['a', 'b', 'c', 'd'].slice(0, dice.pick([1, 1, 2, 2, 4])),
    versions: [...new Set([...near, ...forks].map(({ name }) => name))],
    isTrusting: dice.chance(0.6),
    instances: dice.between(2, 4),
    steps: dice.between(10, 40),
    ttl,
    timeout: dice.pick([400, 400, 400, 400, 400, 2500]),
    faults: {
      latency: dice.pick([0, 2, 10, 20]),
      ...(dice.chance(0.6) && { late: share(), repeats: share(), lostReplies: share(), errors: share() }),
      lateBy: dice.pick([200, LATE_BY]),
    },
    originTime: dice.pick([5, 40, 200]),
    originFailures: dice.pick([0, 0, 0.1, 0.4]),
    originHangs: dice.pick([0, 0, 0.1]),
    nesting: dice.pick(['none', 'none', 'none', 'none', 'chains', 'cycles'] as const),
    origins: { item: budget(), fields: { ...budget(), ...rate } },
    shares: {
      stale: dice.pick([0, 0.6, 1]),
      local: dice.pick([0, 0, 0.5, 1]),
      tags: dice.pick([0, 0, 0.6, 1]),
    },
  }
}

export function drawFeatures(dice: Dice, { shares, ttl }: Scenario): Features {
  const stale = [
    { staleWhileRevalidate: 1000 },
    { staleIfError: 3000 },
    { staleIfError: 3000, softTimeout: 20 },
    { staleWhileRevalidate: 200, staleIfError: 3000 },
  ]
  return {
    ...(dice.chance(shares.stale) && dice.pick(stale)),
    ...(dice.chance(shares.local) && { local: { maxBytes: 10_000, ttl: 5000, frozen: dice.chance(0.5) } }),
    ...(dice.chance(shares.tags) && { tagScheme: dice.pick(['a', 'a', 'b'] as const) }),
    ...(dice.chance(shares.tags / 3) && { hasKeyTags: true }),
    ...(dice.chance(0.6) && { notFoundTtl: ttl }),
    ...(dice.chance(0.2) && { earlyRefresh: true }),
    ...(dice.chance(0.2) && { jitter: 0.2 }),
    ...(dice.chance(0.2) && { maxLoads: 1 }),
    ...(dice.chance(0.2) && { codec: 'compact' as const }),
    loader: dice.pick(['load', 'load', 'loadMany', 'both'] as const),
    hydrator: dice.pick(['fetch', 'fetch', 'fetchMany', 'fetchMany', 'none'] as const),
    probability: dice.pick([1, 1, 1, 0.7]),
  }
}
