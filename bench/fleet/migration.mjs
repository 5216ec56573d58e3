import { setTimeout as sleep } from 'node:timers/promises'
import { CALL_MS, meteredOrigin, oldEntries, printTable, range, ttl, verdict, withFleet } from './world.mjs'

const SECONDS = 4
const BACKLOG = 12_000
/**
 * In the last, callers alone want more than the budget, and every one of them has a place in its queue. It takes most
 * of a core to drive, and with less the callers' times are mostly this process's own backlog.
 */
const CASES = [
  { instances: 20, callersPerSecond: 20 },
  { instances: 200, callersPerSecond: 20, target: 10 },
  { instances: 200, callersPerSecond: 600 },
]
const CLAIMS = 500

/** Callers who wait for the field, each of another entry and on the next instance. Gives their times, in order. */
async function call(caches, perSecond) {
  const reads = []
  const began = performance.now()
  for (let now = began; now - began < 1000 * SECONDS; now = performance.now()) {
    while (reads.length < ((now - began) * perSecond) / 1000) {
      const read = caches[reads.length % caches.length].get(BACKLOG + reads.length, { need: ['tier'] })
      const askedAt = now
      reads.push(read.then(() => performance.now() - askedAt))
    }
    await sleep(1000 / perSecond)
  }
  return (await Promise.all(reads)).sort((a, b) => a - b)
}

/** Redis's CPU for a claim by one of so many that have lately claimed, in microseconds. */
async function costOfClaim(build, fleet, instances) {
  const store = build.redisStore(fleet.server.url)
  const release = store.retain()
  const wants = { held: 0, ttl: 5000, urgent: 0, background: 9, concurrency: 10, roundTrip: 0 }
  const claim = (at) => store.claim('cost', { ...wants, instance: `${at % instances}`, sequence: at + 1 })
  for (const at of range(instances)) await claim(at)
  const { cpuMs, bytes } = await fleet.measure(async () => {
    for (const at of range(CLAIMS, instances)) await claim(at)
  })
  await release()
  return { 'Redis µs': ((1000 * cpuMs) / CLAIMS).toFixed(0), bytes: (bytes / CLAIMS).toFixed(0) }
}

async function run(build, fleet, { instances, callersPerSecond, target }) {
  const v2 = await oldEntries(build, fleet, BACKLOG + 4000)
  const origin = meteredOrigin()
  const clients = range(instances).map(() => fleet.client())
  const served = new Set()
  const caches = clients.map((client, at) => {
    const fetch = (id) => {
      if (id < BACKLOG) served.add(at)
      return origin.call('pro')
    }
    return client.cache(v2, { ttl, hydrate: { tier: { origin: 'tiers', fetch } } })
  })
  await Promise.all(clients.map((client) => client.ready()))
  const each = BACKLOG / instances
  await Promise.all(caches.map((cache, at) => cache.getMany(range(each, at * each))))
  await sleep(1000)

  const callsBefore = origin.calls.length
  let times
  const { seconds, cpuMs, calls } = await fleet.measure(async () => {
    times = await call(caches, callersPerSecond)
  })
  const overBudget = clients.reduce((sum, client) => sum + client.stats().origins.tiers.overBudget, 0)
  const percentile = (share) => times[Math.floor(share * times.length)].toFixed(0)
  return {
    instances,
    'callers/s': callersPerSecond,
    'Redis CPU': `${(cpuMs / seconds / 10).toFixed(1)}%`,
    'claims/s': (calls.get('claim') / seconds).toFixed(0),
    'origin calls/s': ((origin.calls.length - callsBefore) / seconds).toFixed(0),
    'instances served': served.size,
    'caller p50, p99': `${percentile(0.5)}, ${percentile(0.99)} ms`,
    'over budget': `${((100 * overBudget) / times.length).toFixed(0)}%`,
    target: verdict(cpuMs / seconds / 10, '≤', target, '%'),
  }
}

export async function migrations(build) {
  const rows = []
  for (const one of CASES) rows.push(await withFleet(build, (fleet) => run(build, fleet, one)))
  printTable(`Every instance has background work for one origin: 10 at once, ${CALL_MS} ms calls`, rows)

  const costs = []
  for (const instances of [20, 200, 2000])
    costs.push({ instances, ...(await withFleet(build, (fleet) => costOfClaim(build, fleet, instances))) })
  printTable('One claim', costs)
}
