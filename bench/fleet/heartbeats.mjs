import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import { printTable, range, ttl, verdict, withFleet } from './world.mjs'

const HEARTBEAT_MS = 5000
/** Control keys take turns, so heartbeats differ. This many include one that asks after an attachment. */
const BEATS = 6
/** `migrating` of the contracts have three versions, and the rest one. `others` are in the roster, and send nothing. */
const CASES = [
  { contracts: 5, migrating: 0, builds: 1, instances: 1 },
  { contracts: 5, migrating: 0, builds: 30, instances: 1 },
  { contracts: 5, migrating: 1, builds: 30, instances: 1 },
  { contracts: 40, migrating: 10, builds: 1, instances: 1 },
  { contracts: 40, migrating: 10, builds: 30, instances: 1 },
  { contracts: 40, migrating: 10, builds: 30, instances: 1, isPublished: true },
  { contracts: 20, migrating: 5, builds: 30, instances: 1, isPublished: true },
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
  const caches = []
  async function start() {
    const client = fleet.client()
    caches.push(contracts.map((contract) => client.cache(contract, { ttl, load: () => undefined }))[0])
    await client.ready()
    return client
  }
  const store = build.redisStore(fleet.server.url)
  const release = store.retain()
  if (one.isPublished) {
    const bytes = Buffer.from(JSON.stringify({ format: 1, publishedAt: Date.now(), contracts: {} }))
    await store.write([{ key: 'sw!registry', when: 'always', action: 'put', bytes, ttl: 'forever' }])
  }
  await start()
  const [value] = (await store.roster('sw!instances')).members.values()
  const text = (await store.roster('sw!builds')).members.get(value)
  const join = (key, member, value) => store.roster(key, { member, value, ttl: 600_000, listing: 'none' })
  const earlier = JSON.stringify({ ...JSON.parse(text), seenAt: Date.now() - 3_600_000 })
  await Promise.all(range(one.builds - 1).map((at) => join('sw!builds', `earlier-${at}`, earlier)))
  await Promise.all(range(one.others ?? 0).map((at) => join('sw!instances', `other-${at}`, value)))
  const began = performance.now()
  for (const at of range(one.instances - 1, 1)) {
    await sleep(began + (at * HEARTBEAT_MS) / one.instances - performance.now())
    await start()
  }
  // Going live raised the alarm. It is ended early, and each instance's next heartbeat finds the rosters changed.
  await sleep(200)
  await join('sw!builds', 'alarm', null)
  // An instance that is not used goes idle after six heartbeats. A read of no keys is a use that sends nothing.
  const using = setInterval(() => caches.map((cache) => cache.getMany([])), HEARTBEAT_MS)
  await sleep(2 * HEARTBEAT_MS)
  // The count begins between two heartbeats, so that it holds no part of one.
  const stamp = async () => (await store.roster('sw!builds')).members.get(value)
  for (const last = await stamp(); (await stamp()) === last; ) await sleep(200)
  await release()
  await sleep(HEARTBEAT_MS / 4)

  const { cpuMs, bytes, calls } = await fleet.measure(() => sleep(BEATS * HEARTBEAT_MS))
  clearInterval(using)
  const beats = calls.get('sw!instances')
  const commands = ['read', 'write', 'roster'].reduce((sum, name) => sum + (calls.get(name) ?? 0), 0)
  return {
    'contracts (with steps)': `${one.contracts} (${one.migrating})`,
    published: one.isPublished ? 'yes' : 'no',
    builds: one.builds,
    instances: one.instances + (one.others ?? 0),
    commands: (commands / beats).toFixed(1),
    bytes: (bytes / beats).toFixed(0),
    // A few heartbeats are lost in what an idle server uses.
    'Redis µs': beats > 100 ? ((1000 * cpuMs) / beats).toFixed(0) : '',
    target: verdict(bytes / beats, '≤', 1024, ' bytes'),
  }
}

export async function heartbeats(build) {
  const rows = await Promise.all(CASES.map((one) => withFleet(build, (fleet) => run(build, fleet, one))))
  printTable('The mean heartbeat of an instance in use, when nothing has changed', rows)
}
