import { expect, test } from 'vitest'
import { z } from 'zod'
import { sleep } from '../../src/base/clock.js'
import { contract } from '../../src/index.js'
import { fleet, range } from '../support/fleet.js'

const V1 = z.object({ id: z.string() })
const v1 = contract('item').version(1, V1)
const v2 = v1.version(2, V1.extend({ label: z.string() }), { hydrate: { label: 'background' } })

/** A client of a store whose shard for the rosters, and so for heartbeats, answers nothing. */
async function setUp() {
  const world = fleet()
  const shard = (key) => (/!(instances|builds)/.test(key) ? 'silent' : 'sound')
  const unlessSilent = (key, send) => (shard(key) === 'silent' ? new Promise(() => {}) : send())
  const store = {
    ...world.store,
    shard,
    read: (keys) => unlessSilent(keys[0], () => world.store.read(keys)),
    roster: (key, change) => unlessSilent(key, () => world.store.roster(key, change)),
  }
  const client = world.client({ store })
  /** Calls `act` every 50 ms, through several heartbeats after the first has gone unanswered. */
  async function throughHeartbeats(act) {
    await sleep(world.clock, 1000)
    for (const id of range(300)) {
      await act(id)
      await sleep(world.clock, 50)
    }
    world.takeErrors()
  }
  return { world, client, run: (act) => world.clock.run(throughHeartbeats(act)) }
}

test('a bulk miss on a sound shard does not wait for a heartbeat', async () => {
  const { world, client, run } = await setUp()
  const items = client.cache(v1, { ttl: '1h', loadMany: (ids) => new Map(ids.map((id) => [id, { id }])) })
  let slowest = 0
  await run(async (id) => {
    const began = world.clock.now()
    await items.get(id)
    slowest = Math.max(slowest, world.clock.now() - began)
  })
  expect(slowest).toBe(0)
})

test('background jobs go by the shard of their budget', async () => {
  const { world, client, run } = await setUp()
  const old = world.client().cache(v1, { ttl: '1h' })
  await world.clock.run(old.setMany(range(300).map((id) => [id, { id }])))
  const items = client.cache(v2, {
    ttl: '1h',
    load: (id) => ({ id, label: id }),
    hydrate: { label: () => 'new' },
  })
  await run((id) => items.get(id))
  expect(client.stats()).toMatchObject({ hydrations: 300 })
})
