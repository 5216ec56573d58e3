import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import { printTable, range, ttl, verdict, withFleet } from './world.mjs'

const HEARTBEAT_MS = 5000
/** `migrating` of the contracts have three versions, and the rest one. `others` are in the roster, and send nothing. */
const CASES = [
  { contracts: 5, migrating: 0, builds: 1, instances: 1 },
  { contracts: 5, migrating: 0, builds: 30, instances: 1 },
  { contracts: 5, migrating: 1, builds: 30, instances: 1 },
  { contracts: 40, migrating: 10, builds: 1, instances: 1 },
  { contracts: 40, migrating: 10, builds: 30, instances: 1 },
  { contracts: 40, migrating: 10, builds: 30, instances: 200, others: 1800 },
]

function contractsOf({ contract }, { contracts, migrating }) {
  const V1 = z.object({ id: z.string(), name: z.string(), roles: z.array(z.string()) })
  const V2 = V1.extend({ plan: z.string() })
  return range(contracts).map((at) => {
    const v1 = contract(`contract-${at}`).version(1, V1)
    if (at >= migrating) return v1
    const v2 = v1.version(2, V2, { initial: { plan: 'free' } })
    return v2.version(3, V2.extend({ tier: z.string() }), { hydrate: { tier: 'background' } })
  })
}

async function run(build, fleet, one) {
  const contracts = contractsOf(build, one)
  async function start() {
    const client = fleet.client()
    for (const contract of contracts) client.cache(contract, { ttl, load: () => undefined })
    await client.ready()
    return client
  }
  const store = build.redisStore(fleet.server.url)
  const release = store.retain()
  await start()
  const [[value, text]] = (await store.roster('sw!builds')).members
  const join = (key, member, value) => store.roster(key, { member, value, ttl: 600_000, listing: 'none' })
  const earlier = JSON.stringify({ ...JSON.parse(text), seenAt: Date.now() - 3_600_000 })
  await Promise.all(range(one.builds - 1).map((at) => join('sw!builds', `earlier-${at}`, earlier)))
  await Promise.all(range(one.others ?? 0).map((at) => join('sw!instances', `other-${at}`, value)))
  await release()
  const began = performance.now()
  for (const at of range(one.instances - 1, 1)) {
    await sleep(began + (at * HEARTBEAT_MS) / one.instances - performance.now())
    await start()
  }
  // The first instance's next heartbeat finds the rosters changed.
  await sleep(one.instances === 1 ? 1.2 * HEARTBEAT_MS : 500)

  const { cpuMs, bytes, calls } = await fleet.measure(() => sleep(HEARTBEAT_MS))
  const beats = calls.get('sw!instances')
  const commands = ['read', 'write', 'roster'].reduce((sum, name) => sum + (calls.get(name) ?? 0), 0)
  return {
    'contracts (with steps)': `${one.contracts} (${one.migrating})`,
    builds: one.builds,
    instances: one.instances + (one.others ?? 0),
    commands: (commands / beats).toFixed(1),
    bytes: (bytes / beats).toFixed(0),
    // One heartbeat is lost in what an idle server uses.
    'Redis µs': beats > 1 ? ((1000 * cpuMs) / beats).toFixed(0) : '',
    target: verdict(bytes / beats, '≤', 1024, ' bytes'),
  }
}

export async function heartbeats(build) {
  const rows = await Promise.all(CASES.map((one) => withFleet(build, (fleet) => run(build, fleet, one))))
  printTable('One heartbeat of an instance in use, when nothing has changed', rows)
}
