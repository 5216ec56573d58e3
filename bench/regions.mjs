// What regions cost, on three Redis servers with 80 ms between them. First the CPU time of a hit through a regional
// store, beside a plain client of the same Redis: they take short turns, so that the machine's moods fall on both
// alike. Then how long a delete in one region takes to reach a reader in another.
import { setTimeout as sleep } from 'node:timers/promises'
import { createJiti } from 'jiti'
import { contract, createClient } from 'stillwarm'
import { redisStore } from 'stillwarm/redis'
import { regionalStore } from 'stillwarm/regions'
import { z } from 'zod'

const jiti = createJiti(import.meta.url)
const { startRedis } = await jiti.import('../test/support/redis.ts')
const { startLatencyProxy } = await jiti.import('./latency-proxy.ts')

const NAMES = ['eu', 'us', 'ap']
const ROUND_TRIP_MS = 80
const KEYS = Array.from({ length: 1000 }, (_, at) => `user-${at}`)
/** A lone reader is the hardest case, since the store's check is made once for each batch. */
const HITS = [
  { readers: 1, reads: 400 },
  { readers: 50, reads: 4000 },
]
/** The first are not counted, since the compiler is at work. */
const [EARLY_TURNS, TURNS] = [10, 30]
const DELETES = 100

const user = contract('user').version(1, z.object({ id: z.string(), roles: z.array(z.string()) }))
const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1))]

const servers = await Promise.all(NAMES.map(() => startRedis()))
const proxies = await Promise.all(servers.map(({ port }) => startLatencyProxy(port, ROUND_TRIP_MS)))
const clients = []

function cacheOn(store) {
  const client = createClient({ store, storeTimeout: '5s' })
  clients.push(client)
  return client.cache(user, { ttl: '1h', load: async (id) => ({ id, roles: ['admin'] }) })
}

function cacheIn(here) {
  const urls = NAMES.map((name, at) => [name, (name === here ? servers : proxies)[at].url])
  const regions = Object.fromEntries(urls.map(([name, url]) => [name, redisStore(url)]))
  // A new region screens its reads for one `maxLag`, which is kept short so that this need not wait 30 seconds.
  return cacheOn(regionalStore({ here, home: 'eu', regions, maxLag: '4s' }))
}

async function cpuMicroseconds(work) {
  const before = process.cpuUsage()
  await work()
  const { user, system } = process.cpuUsage(before)
  return user + system
}

async function compareHits(plain, regional, { readers, reads }) {
  async function turn(cache) {
    const reader = async (_, first) => {
      for (let at = first; at < reads; at += readers) await cache.get(KEYS[at % KEYS.length])
    }
    return (await cpuMicroseconds(() => Promise.all(Array.from({ length: readers }, reader)))) / reads
  }
  const pairs = []
  for (let at = -EARLY_TURNS; at < TURNS; at++) {
    const costs = new Map()
    for (const cache of at % 2 ? [plain, regional] : [regional, plain]) costs.set(cache, await turn(cache))
    if (at >= 0) pairs.push({ plain: costs.get(plain), ratio: costs.get(regional) / costs.get(plain) })
  }
  const cost = quantile(
    pairs.map((it) => it.plain),
    0.5,
  )
  const [low, median, high] = [0.25, 0.5, 0.75].map((share) =>
    quantile(
      pairs.map((it) => it.ratio),
      share,
    ).toFixed(2),
  )
  console.log(
    `${readers} at a time: a plain hit takes ${cost.toFixed(1)} µs of CPU, and a regional one ${median} times that (quartiles ${low} and ${high}).`,
  )
}

/** The deletes are spread out, so that they fall on every part of the time between two polls. */
async function timeRemovals(writer, reader) {
  const delays = await Promise.all(
    KEYS.slice(0, DELETES).map(async (key, at) => {
      await sleep(31 * at)
      if (!(await reader.peek(key))) throw new Error(`${key} was gone before it was deleted.`)
      await writer.delete(key)
      const began = performance.now()
      while (await reader.peek(key)) await sleep(5)
      return performance.now() - began
    }),
  )
  const [least, median, most] = [0, 0.5, 1].map((share) => quantile(delays, share).toFixed(0))
  const trip = proxies[0].roundTripMs.toFixed(0)
  console.log(
    `A delete reaches a region ${trip} ms away in ${median} ms (${least} to ${most}, over ${DELETES}).`,
  )
}

try {
  const [eu, us, plain] = [cacheIn('eu'), cacheIn('us'), cacheOn(redisStore(servers[1].url))]
  await Promise.all(clients.map((client) => client.ready()))
  await sleep(5500)
  await us.getMany(KEYS)
  for (const hits of HITS) await compareHits(plain, us, hits)
  await timeRemovals(eu, us)
  const background = (await cpuMicroseconds(() => sleep(3000))) / 3 / 2 / (NAMES.length - 1) / 1000
  console.log(
    `Following one other region takes ${background.toFixed(1)} ms of CPU a second, in one instance.`,
  )
} finally {
  await Promise.all(clients.map((client) => client.close()))
  await Promise.all([...proxies, ...servers].map((it) => it.stop()))
}
