import { expect, test } from 'vitest'
import { INSPECT } from '../../src/client/inspect.js'
import { plan } from '../../src/ops/plan/index.js'
import { assumedWiring, wiringOf } from '../../src/ops/plan/wiring.js'
import { status } from '../../src/ops/status.js'
import { range, user1, v3 } from '../support/fleet.js'
import { ADOPT, adoptingFleet } from './world.js'

async function deployed(adopt = ADOPT) {
  const world = adoptingFleet()
  for (const id of range(4)) await world.oldSet(id, user1(id), 'forever')
  await world.oldSet('odd', { userId: 7 }, 'forever')
  const client = world.client()
  const cache = client.cache(v3, {
    ttl: '1m',
    load: world.load,
    hydrate: { paymentTier: () => 'pro' },
    adopt,
  })
  await world.run(client.ready())
  const place = cache[INSPECT]
  const adoption = async () => (await world.run(status(place))).contracts[0].adoption
  return { ...world, cache, place, adoption }
}

test('status says when adopt can go', async () => {
  const { cache, adoption, run, clock, oldSet } = await deployed()
  expect(await adoption()).toEqual({ instances: 1, waiting: 4, lastAdoptedAt: null, removal: 'waiting' })
  await run(cache.backfill())
  expect(await adoption()).toMatchObject({ waiting: 0, removal: 'recent' })
  await clock.advance(61_000)
  expect(await adoption()).toMatchObject({ removal: 'safe' })
  await oldSet('1', user1('1', 'Bo'))
  expect(await adoption()).toMatchObject({ waiting: 1, removal: 'waiting' })
})

test('status does not guess about names that it cannot list', async () => {
  const { adoption } = await deployed({ ...ADOPT, key: (id) => btoa(id) })
  expect(await adoption()).toMatchObject({ waiting: null, removal: 'unknown' })
})

test('plan counts each old entry once, from the bound cache or from heartbeats', async () => {
  const { cache, place, run, idle } = await deployed()
  await run(cache.get('0'))
  await idle()
  for (const wiring of [wiringOf(cache[INSPECT]), assumedWiring(v3.versions[2])]) {
    const { contracts } = await run(plan(place, [wiring]))
    expect(contracts[0].entries).toMatchObject({ total: 5, adapt: 1, hydrate: 3, reload: 1 })
  }
})
