import {
  CALL_MS,
  meteredOrigin,
  oldEntries,
  printTable,
  startLatencyProxy,
  ttl,
  verdict,
  withFleet,
} from './world.mjs'

const SECONDS = 4
const CASES = [
  { trip: 20, limits: { concurrency: 10 }, target: 80 },
  { trip: 20, limits: { concurrency: 10 }, batchSize: 10, target: 80 },
  { trip: 20, limits: { concurrency: 10, perSecond: 400 }, target: 80 },
  { trip: 80, limits: { concurrency: 10 } },
  { trip: 1, limits: { concurrency: 10 } },
]

/** The most calls that began in any one second. */
function busiestSecond(times) {
  let first = 0
  return times.reduce((most, time, at) => {
    while (time - times[first] >= 1000) first++
    return Math.max(most, at - first + 1)
  }, 0)
}

async function run(build, fleet, { trip, limits, batchSize, target }) {
  const v2 = await oldEntries(build, fleet, 2000 * (batchSize ?? 1))
  const proxy = await startLatencyProxy(fleet.server.port, trip)
  const origin = meteredOrigin()
  const how = batchSize
    ? { batchSize, fetchMany: (ids) => origin.call(new Map(ids.map((id) => [id, 'pro']))) }
    : { fetch: () => origin.call('pro') }
  const client = fleet.client({ url: proxy.url, origins: { tiers: limits } })
  const cache = client.cache(v2, { ttl, hydrate: { tier: { origin: 'tiers', ...how } } })
  await client.ready()
  const signal = AbortSignal.timeout(1000 * SECONDS)
  await cache.backfill({ signal }).catch((error) => {
    if (error !== signal.reason) throw error
  })
  // From the first call on, so the time that it takes to reach full speed counts.
  const [from, to] = [origin.calls[0].began, performance.now()]
  const calls = origin.calls.slice()
  await client.close()
  proxy.stop()

  const busy = calls.reduce((sum, { began, ended }) => sum + Math.min(ended, to) - began, 0)
  const rate = (1000 * calls.length) / (to - from)
  const use = Math.max(busy / (to - from) / limits.concurrency, rate / (limits.perSecond ?? Infinity))
  const busiest = busiestSecond(calls.map(({ began }) => began))
  const isWithin = origin.peak <= limits.concurrency && busiest <= (limits.perSecond ?? Infinity)
  return {
    'to Redis': `${proxy.roundTripMs.toFixed(0)} ms`,
    budget: `${limits.concurrency} at once${limits.perSecond ? `, ${limits.perSecond}/s` : ''}`,
    'keys a call': batchSize ?? 1,
    'calls/s': rate.toFixed(0),
    'use of budget': `${(100 * use).toFixed(0)}%`,
    'most at once': origin.peak,
    'most in 1 s': busiest,
    target: verdict(isWithin ? 100 * use : 0, '≥', target, '%'),
  }
}

export async function backfills(build) {
  const rows = []
  for (const one of CASES) rows.push(await withFleet(build, (fleet) => run(build, fleet, one)))
  printTable(`A backfill's first ${SECONDS} s, with ${CALL_MS} ms calls`, rows)
}
