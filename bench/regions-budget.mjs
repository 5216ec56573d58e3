// How much of one budget a fleet in ten regions gets to use, beside the same fleet on one Redis. Every instance reads
// old entries at random moments, so that each has a little work and slots must change hands all the time. That is
// the hardest case, since a slot goes from one instance to the next by way of home.
import { setTimeout as sleep } from 'node:timers/promises'
import { createJiti } from 'jiti'
import { contract, createClient } from 'stillwarm'
import { redisStore } from 'stillwarm/redis'
import { regionalStore } from 'stillwarm/regions'
import { z } from 'zod'

const jiti = createJiti(import.meta.url)
const { startRedis } = await jiti.import('../test/support/redis.ts')
const { startLatencyProxy } = await jiti.import('./latency-proxy.ts')
const { seededRandom } = await jiti.import('../src/testing/seeded-random.ts')

const NAMES = Array.from({ length: 10 }, (_, at) => `region-${at}`)
const INSTANCES_IN_EACH = 3
const ROUND_TRIP_MS = 80
const CALL_MS = 50
/** Calls are counted after the first of these, once queues have formed. */
const [EARLY_MS, COUNTED_MS] = [3000, 10_000]
const CASES = [
  { limits: { concurrency: 10 }, readsPerSecond: 300 },
  { limits: { concurrency: 10, perSecond: 100 }, readsPerSecond: 200 },
  { limits: { concurrency: 10 }, readsPerSecond: 50, need: ['tier'] },
]

const v1 = contract('plan').version(1, z.object({ id: z.number() }))
const v2 = v1.version(2, z.object({ id: z.number(), tier: z.string() }), { hydrate: { tier: 'background' } })

const servers = await Promise.all(NAMES.map(() => startRedis()))
const proxies = []
for (const { port } of servers) proxies.push(await startLatencyProxy(port, ROUND_TRIP_MS))

function storeIn(here) {
  const urls = NAMES.map((name, at) => [name, (name === here ? servers : proxies)[at].url])
  const regions = Object.fromEntries(urls.map(([name, url]) => [name, redisStore(url)]))
  return regionalStore({ here, home: NAMES[0], regions })
}

async function run({ limits, readsPerSecond, need = [] }, isRegional, prefix) {
  const origin = { running: 0, most: 0, begun: [] }
  async function tier() {
    origin.begun.push(performance.now())
    origin.most = Math.max(origin.most, ++origin.running)
    await sleep(CALL_MS)
    origin.running--
    return 'gold'
  }
  const origins = { 'plan.tier': { ...limits, maxWait: '20s', overBudget: 'reject' } }
  const urlOf = (region) => servers[isRegional ? region : 0].url
  const fleet = NAMES.flatMap((name, region) =>
    Array.from({ length: INSTANCES_IN_EACH }, () => {
      const store = isRegional ? storeIn(name) : redisStore(urlOf(region))
      const client = createClient({ store, prefix, origins, storeTimeout: '5s' })
      return { region, client, cache: client.cache(v2, { ttl: '1h', hydrate: { tier } }) }
    }),
  )
  try {
    await Promise.all(fleet.map(({ client }) => client.ready()))
    const random = seededRandom(1)
    const reads = Array.from({ length: (readsPerSecond * (EARLY_MS + COUNTED_MS)) / 1000 }, (_, id) => ({
      id,
      ...fleet[Math.floor(random() * fleet.length)],
    }))
    for (const region of NAMES.keys()) {
      const old = createClient({ store: redisStore(urlOf(region)), prefix, storeTimeout: '5s' })
      const own = reads.filter((read) => read.region === region)
      await old.cache(v1, { ttl: '1h' }).setMany(own.map(({ id }) => [id, { id }]))
      await old.close()
    }

    const began = performance.now()
    const waits = reads.map(async ({ id, cache }) => {
      await sleep((1000 * id) / readsPerSecond)
      const at = performance.now()
      await cache.get(id, { need })
      return performance.now() - at
    })
    const sorted = (await Promise.all(waits)).sort((a, b) => a - b)
    const { begun, most } = origin
    const counted = begun.filter((at) => at > began + EARLY_MS && at <= began + EARLY_MS + COUNTED_MS)
    const busiest = Math.max(
      ...begun.map((from) => begun.filter((at) => at >= from && at < from + 1000).length),
    )
    return { rate: (1000 * counted.length) / COUNTED_MS, wait: sorted[sorted.length >> 1], most, busiest }
  } finally {
    await Promise.all(fleet.map(({ client }) => client.close()))
  }
}

try {
  console.log(
    `${NAMES.length} regions of ${INSTANCES_IN_EACH} instances, ${ROUND_TRIP_MS} ms apart, and calls of ${CALL_MS} ms.`,
  )
  for (const [at, load] of CASES.entries()) {
    const { concurrency, perSecond = Infinity } = load.limits
    const allowed = Math.min(perSecond, (1000 * concurrency) / CALL_MS)
    console.log(`${JSON.stringify(load.limits)}, with ${load.readsPerSecond} reads a second:`)
    for (const isRegional of [false, true]) {
      const { rate, wait, most, busiest } = await run(load, isRegional, `case-${at}-${isRegional}`)
      const result = load.need
        ? `a caller waits a median of ${wait.toFixed(0)} ms`
        : `${((100 * rate) / allowed).toFixed(0)}% of the budget is used`
      const peaks = `at most ${most} calls in flight and ${busiest} in a second`
      console.log(`  ${isRegional ? 'In regions' : 'On one Redis'}, ${result}, with ${peaks}.`)
    }
  }
} finally {
  await Promise.all([...proxies, ...servers].map((it) => it.stop()))
}
