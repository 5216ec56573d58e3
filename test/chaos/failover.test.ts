import { expect, onTestFinished, test } from 'vitest'
import { startSentinel, until } from '../support/redis.js'
import { sentinelClients } from '../support/redis-clients.js'
import { connectTo, ids, Origin, open, STORE_ERROR } from './support/instance.js'
import { startTraffic } from './support/traffic.js'

test('every client follows a forced Sentinel failover under traffic, and the cache stays warm', async () => {
  const servers = await startSentinel()
  onTestFinished(servers.stop)
  const origin = new Origin()
  const instances = []
  for (const connect of Object.values(sentinelClients)) {
    instances.push(open(await connectTo(servers, connect), origin, { storeTimeout: '2s' }))
  }
  const warm = ['', '{}', '{a}b']
  for (const id of warm) await instances[0].hit(id)
  await until('the replica has them', async () => (await servers.replica.command('dbsize')) >= warm.length)

  // Reads are not judged for staleness here: the old primary acknowledges writes that it will lose.
  const during = startTraffic(instances, origin, ids(6, 'during '))
  await during.flow()
  await servers.failover()
  for (const [at, { items }] of instances.entries()) {
    await until(`instance ${at} writes to the new primary`, async () => {
      await items.set(`probe ${at}`, origin.current(`probe ${at}`))
      return servers.primary.command('exists', `sw:item:probe ${at}`)
    })
  }
  const { failedReads, failedWrites } = await during.stop()
  expect(failedReads).toEqual([])
  expect(failedWrites.filter(({ code }) => code !== STORE_ERROR.code)).toEqual([])

  for (const { expectRead } of instances) for (const id of warm) await expectRead(id, 'store')
  const after = startTraffic(instances, origin, ids(12, 'after '))
  await after.flow(10)
  expect(await after.stop()).toMatchObject({ stale: [], failedReads: [], failedWrites: [] })
})
