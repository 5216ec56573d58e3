import type { Topology } from './servers.js'
import { SHAPES } from './shapes.js'
import type { Size } from './values.js'

/** Shares of the requests. The rest are hits, which like the writes are spread over the keys by Zipf's law. */
export interface Mix {
  readonly misses: number
  readonly writes: number
  /** How long the origin takes. */
  readonly loadMs: number
}

export interface Setup {
  readonly size: Size
  readonly keys: number
  readonly redis: Topology
  readonly traffic: 'hits' | 'misses' | 'http'
  /** For HTTP traffic, which is otherwise all hits. */
  readonly mix?: Mix
}

export type Metric = 'rate' | 'p99' | 'Node CPU' | 'all CPU'

/** One entrant's median beside the best median of some others. */
export interface Ratio {
  readonly of: string
  readonly to: readonly string[]
  /** An entrant whose CPU time is first taken off everyone's, round by round. */
  readonly over?: string
  /** What the target applies to. Default: the rate. */
  readonly metric?: Metric
  /** At most this for p99, and at least this otherwise. */
  readonly target?: number
}

export interface Race {
  readonly name: string
  readonly load: { readonly inFlight: number } | { readonly perSecond: number }
  /** Its rounds last this many times as long as others. */
  readonly longer?: number
  readonly ratios: readonly Ratio[]
}

/** Races that share their entrants' processes and data. */
export interface Case extends Setup {
  readonly id: string
  /** Conditions, which are printed with each table. */
  readonly note?: string
  readonly races: readonly Race[]
  /** Entrants that run on another setup, by the name that they are shown under. */
  readonly variants?: Readonly<Record<string, Partial<Setup>>>
}

const US = 'stillwarm'
const pipelinedPeers = ['bentocache, pipelined', 'async-cache-dedupe, pipelined']
const peers = ['bentocache', 'async-cache-dedupe', ...pipelinedPeers, 'cache-manager', 'cachified']
const writingPeers = [...peers, 'cache-manager, non-blocking']
const memoryPeers = ['bentocache', 'async-cache-dedupe', 'cache-manager', 'cachified'].map(
  (name) => `${name}, memory`,
)
const small = { size: '400 B', keys: 10_000, redis: 'standalone', traffic: 'hits' } as const
const addedCpu = { of: US, to: peers, over: 'no cache', metric: 'Node CPU' } as const
const mix: Mix = { misses: 0.05, writes: 0.05, loadMs: 10 }

function race(name: string, inFlight: number, ...ratios: Ratio[]): Race {
  return { name, load: { inFlight }, ratios }
}

function one(name: string, ...ratios: Ratio[]): Race[] {
  return [race(name, 64, ...ratios)]
}

function percent(share: number): string {
  return `${Math.round(100 * share)}%`
}

export const CHARTED_RACE = 'Hit, 400 B, 64 in flight'

export const CASES: readonly Case[] = [
  {
    id: 'hit',
    ...small,
    races: [
      race(CHARTED_RACE, 64, { of: US, to: peers, target: 3 }, { of: US, to: ['bare MGET'], target: 0.8 }),
      race('Hit, 400 B, one at a time', 1, { of: US, to: peers }, { of: US, to: ['raw GET'], target: 0.85 }),
    ],
  },
  {
    id: 'large',
    ...small,
    size: '20 KB',
    keys: 500,
    note: 'The value holds 164 dates, which the peers leave as text.',
    races: [
      race('Hit, 20 KB, 64 in flight', 64, { of: US, to: peers, target: 1.4 }),
      race('Hit, 20 KB, one at a time', 1, { of: US, to: peers, target: 1.4 }),
    ],
  },
  {
    id: 'http',
    ...small,
    traffic: 'http',
    note: 'Each response is the value as JSON. Added CPU is over a handler with no cache that sends the same body.',
    races: [
      race('Hit in its own HTTP request, 64 in flight', 64, { ...addedCpu, target: 1.5 }),
      race('Hit in its own HTTP request, one at a time', 1, addedCpu),
    ],
  },
  {
    id: 'cluster',
    ...small,
    redis: 'three primaries',
    variants: { [`${US} (standalone)`]: { redis: 'standalone' } },
    note: 'The raw GET is ioredis Cluster with auto-pipelining and `JSON.parse`. Redis CPU is that of all three.',
    races: one(
      'Hit on three primaries, 64 in flight',
      { of: US, to: ['raw GET, pipelined'], target: 1.5 },
      { of: US, to: pipelinedPeers },
      { of: US, to: [`${US} (standalone)`] },
    ),
  },
  {
    id: 'shapes',
    ...small,
    note: "Each shape holds the profile's address in another form. In the record of ids, the keys differ by value.",
    races: one(
      'Hit by shape',
      ...Object.keys(SHAPES).map((shape) => ({ of: `${US}, ${shape}`, to: [US], target: 0.9 })),
    ),
  },
  {
    id: 'versions',
    ...small,
    races: one(
      'Hit across versions',
      { of: `${US}, migrated`, to: [US], target: 0.6 },
      { of: `${US}, view`, to: [US], target: 0.75 },
    ),
  },
  {
    id: 'miss',
    ...small,
    keys: 1000,
    traffic: 'misses',
    note: 'The loader answers at once. A round of stillwarm lasts until its values are stored.',
    races: one('Miss, 64 in flight', { of: US, to: writingPeers, target: 1.2 }),
  },
  {
    id: 'service',
    ...small,
    redis: '1 ms away',
    traffic: 'http',
    mix,
    note: `An HTTP service 1 ms from Redis, with no memory tier: ${percent(1 - mix.misses - mix.writes)} hits and ${percent(mix.writes)} sets on 10,000 keys by Zipf's law, and
${percent(mix.misses)} misses that load for ${mix.loadMs} ms. The service, its load, Redis and the proxy share the cores. At a fixed rate, requests
come at random moments and are timed from when they were due.`,
    races: [
      { ...race('A service, 256 requests in flight', 256, { of: US, to: writingPeers }), longer: 2 },
      {
        name: 'A service, at 3,000 requests a second',
        load: { perSecond: 3000 },
        longer: 3,
        ratios: [{ of: US, to: writingPeers, metric: 'p99' }],
      },
    ],
  },
  {
    id: 'auto',
    ...small,
    races: one(
      'Hit under auto',
      { of: `${US}, auto`, to: [US], target: 0.97 },
      { of: `${US}, auto, other shape`, to: [US] },
    ),
  },
  {
    id: 'codecs',
    ...small,
    races: one(
      'Hit by codec',
      { of: `${US}, compact`, to: [US], target: 1 },
      { of: `${US}, compressed`, to: [US] },
    ),
  },
  {
    id: 'local',
    ...small,
    races: one(
      'Local hit',
      { of: `${US}, local`, to: memoryPeers, target: 1.5 },
      { of: `${US}, frozen`, to: memoryPeers, target: 4 },
    ),
  },
  {
    id: 'migration',
    ...small,
    keys: 50_000,
    traffic: 'http',
    races: [
      {
        name: 'Hit during a migration, at 5,000 HTTP requests a second',
        load: { perSecond: 5000 },
        longer: 2,
        ratios: [{ of: `${US}, migrating`, to: [US], metric: 'p99', target: 1.2 }],
      },
    ],
  },
  {
    id: 'scale',
    ...small,
    variants: { [`${US} (10× keys)`]: { keys: 100_000 }, [`${US} (10× size)`]: { size: '4 KB' } },
    races: one(
      'Hit at ten times',
      { of: `${US} (10× keys)`, to: [US] },
      { of: `${US} (10× size)`, to: [US] },
      { of: `${US}, 30 versions`, to: [`${US}, 3 versions`] },
    ),
  },
]
