// The cache that `backfill.ts` plans for. Given `run` and the number of entries, it backfills, and prints what that took.
import { setTimeout } from 'node:timers/promises'
import { createClient, type Key } from 'stillwarm'
import { redisStore } from 'stillwarm/redis'
import { third } from './values.js'

export interface Measured {
  readonly completed: number
  readonly calls: number
  readonly seconds: number
  readonly cpuMicroseconds: number
  readonly peakRss: number
  /** After a full collection, halfway or near the end, whichever is more. */
  readonly liveHeap: number
}

const latency = Number(process.env.LATENCY)
let calls = 0
function fetch(): 'pro' {
  calls++
  return 'pro'
}
async function fetchMany(keys: Key[]): Promise<Map<Key, 'pro'>> {
  calls++
  if (latency > 0) await setTimeout(latency)
  return new Map(keys.map((key) => [key, 'pro']))
}

const client = createClient({ store: redisStore(process.env.REDIS_URL as string), storeTimeout: '30s' })
const cache = client.cache(third, {
  ttl: '1h',
  hydrate: { paymentTier: process.env.HYDRATOR === 'fetch' ? { fetch } : { fetchMany } },
})
export const profiles: unknown = cache

if (process.argv[2] === 'run') {
  await client.ready()
  const total = Number(process.argv[3])
  const looks = [Math.ceil(total * 0.5), Math.ceil(total * 0.9)]
  let liveHeap = 0
  const [began, cpuBefore] = [performance.now(), process.cpuUsage()]
  const { completed } = await cache.backfill({
    onProgress({ scanned }) {
      if (!looks.includes(scanned)) return
      globalThis.gc?.()
      liveHeap = Math.max(liveHeap, process.memoryUsage().heapUsed)
    },
  })
  const seconds = (performance.now() - began) / 1000
  const { user, system } = process.cpuUsage(cpuBefore)
  const peakRss = process.resourceUsage().maxRSS * 1024
  const measured: Measured = { completed, calls, seconds, cpuMicroseconds: user + system, peakRss, liveHeap }
  console.log(JSON.stringify(measured))
  await client.close()
}
