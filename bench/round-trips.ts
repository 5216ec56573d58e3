// Counts the round trips that a caller waits for, by timing reads against a Redis so far away that nothing else shows.
import assert from 'node:assert/strict'
import { createClient } from 'stillwarm'
import { redisStore } from 'stillwarm/redis'
import { startRedis } from '../test/support/redis.js'
import { TTL_MS as ttl } from './entrant.js'
import { startLatencyProxy } from './latency-proxy.js'
import { makeProfiles, onlyVersion, type Profile } from './values.js'

export interface RoundTrips {
  /** What the proxy really gave. */
  readonly roundTripMs: number
  readonly waits: readonly { name: string; trips: number[]; target: number | undefined }[]
}

interface Scenario {
  readonly name: string
  readonly options: object
  /** Another client stores or invalidates. `seen` is stored, and has been read once by this one. */
  readonly entry: 'absent' | 'stored' | 'seen' | 'invalidated'
  readonly target?: number
}

export const ROUND_TRIP_MS = 50

// Each entry has a tag of its own, so that no read learns anything from the one before.
const fromKey = { keyTags: (key: string) => [`user:${key}`] }
const fromValue = { tags: ({ id }: Profile) => [`account:${id}`] }

const SCENARIOS: readonly Scenario[] = [
  { name: 'Hit', options: {}, entry: 'stored', target: 1 },
  { name: 'Miss', options: {}, entry: 'absent', target: 2 },
  { name: 'Miss, tags from the key', options: fromKey, entry: 'absent', target: 3 },
  { name: 'Miss, tags from the value', options: fromValue, entry: 'absent', target: 3 },
  {
    name: 'Miss after an invalidation, tags from the key',
    options: fromKey,
    entry: 'invalidated',
    target: 3,
  },
  {
    name: 'Miss after an invalidation, tags from the value',
    options: fromValue,
    entry: 'invalidated',
    target: 3,
  },
  { name: 'Hit, tags from the key, not seen before', options: fromKey, entry: 'stored', target: 1 },
  { name: 'Hit, tags from the value, seen by this process', options: fromValue, entry: 'seen', target: 1 },
  { name: 'Hit, tags from the value, not seen before', options: fromValue, entry: 'stored' },
]

async function time(
  { name, options, entry }: Scenario,
  urls: { near: string; far: string },
  prefix: string,
  samples: number,
): Promise<number[]> {
  const profiles = makeProfiles('400 B', samples + 1)
  const keys = profiles.map((_, at) => `${at}`)
  const load = async (key: string) => profiles[Number(key)] as Profile
  const open = (url: string) => {
    const client = createClient({ store: redisStore(url), prefix })
    return { client, cache: client.cache(onlyVersion, { ttl, load, ...options }) }
  }

  if (entry !== 'absent') {
    const other = open(urls.near)
    await other.cache.getMany(keys)
    await other.client.idle()
    if (entry === 'invalidated')
      await other.client.invalidateTags([
        ...keys.flatMap(fromKey.keyTags),
        ...profiles.flatMap(fromValue.tags),
      ])
    await other.client.close()
  }
  const { client, cache } = open(urls.far)
  try {
    await client.ready()
    if (entry === 'seen') await Promise.all(keys.map((key) => cache.get(key)))
    const times: number[] = []
    for (const key of keys) {
      const began = performance.now()
      const { source } = await cache.read(key)
      times.push(performance.now() - began)
      assert.equal(source, entry === 'absent' || entry === 'invalidated' ? 'origin' : 'store', name)
    }
    // The first read may also have had to send Redis a script.
    return times.slice(1)
  } finally {
    await client.close()
  }
}

export async function roundTrips(samples: number): Promise<RoundTrips> {
  const redis = await startRedis()
  const proxy = await startLatencyProxy(redis.port, ROUND_TRIP_MS)
  try {
    const waits = []
    for (const [at, scenario] of SCENARIOS.entries()) {
      const times = await time(scenario, { near: redis.url, far: proxy.url }, `trips${at}`, samples)
      // A busy machine inflates the measured round trip, and dividing by that could hide a whole one.
      const trips = times.map((ms) => ms / ROUND_TRIP_MS)
      waits.push({ name: scenario.name, trips, target: scenario.target })
    }
    return { roundTripMs: await proxy.roundTripUnderLoad(), waits }
  } finally {
    proxy.stop()
    await redis.stop()
  }
}
