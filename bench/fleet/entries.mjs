import { z } from 'zod'
import { printTable, range, ttl, withFleet } from './world.mjs'

const COUNT = 20_000
const User = z.object({ id: z.string(), name: z.string(), about: z.string() })

async function run({ contract }, fleet, size) {
  const keys = range(COUNT).map((at) => `${10_000_000 + at}`)
  const userOf = (id) => ({ id, name: 'Ada Lovelace', about: 'x'.repeat(size - 50) })
  const v1 = contract('user').version(1, User)
  const v2 = v1.version(2, User.extend({ tier: z.string() }), { hydrate: { tier: 'background' } })
  async function memoryAfter(work) {
    const client = fleet.client()
    await work(client)
    // Its connection's buffers would count too.
    await client.close()
    return (await fleet.info()).memory
  }

  const empty = await memoryAfter((client) => client.cache(v1, { ttl }).get('none'))
  const stored = await memoryAfter(async (client) => {
    const cache = client.cache(v1, { ttl })
    for (let at = 0; at < COUNT; at += 500)
      await cache.setMany(keys.slice(at, at + 500).map((id) => [id, userOf(id)]))
  })
  const fetchMany = (ids) => new Map(ids.map((id) => [id, 'pro']))
  let backfill
  const hydrated = await memoryAfter(async (client) => {
    const cache = client.cache(v2, { ttl, hydrate: { tier: { fetchMany } } })
    backfill = await fleet.measure(() => cache.backfill())
  })
  return {
    'value as JSON': JSON.stringify(userOf(keys[0])).length,
    'Redis bytes': ((stored - empty) / COUNT).toFixed(0),
    'with a hydrated field': ((hydrated - empty) / COUNT).toFixed(0),
    'Redis µs to backfill it': ((1000 * backfill.cpuMs) / COUNT).toFixed(0),
  }
}

export async function entries(build) {
  const rows = []
  for (const size of [200, 1000]) rows.push(await withFleet(build, (fleet) => run(build, fleet, size)))
  printTable(`One entry of ${COUNT}, with its key and expiry`, rows)
}
