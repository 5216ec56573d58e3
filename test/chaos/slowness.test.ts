import { expect, test } from 'vitest'
import { z } from 'zod'
import { contract } from '../../src/index.js'
import { redisStore } from '../../src/store/redis/index.js'
import { until } from '../support/redis.js'
import { ids, open, SHORT_TIMEOUT, setUp } from './support/instance.js'
import { startProxy } from './support/proxy.js'

test('a Redis that is steadily too slow is bypassed, and is used again when it speeds up', async () => {
  const { redis, origin } = await setUp()
  const proxy = await startProxy(redis.port)
  const { events, hit, expectRead } = open(proxy.url, origin, SHORT_TIMEOUT)
  await hit('a')
  events.length = 0
  const circuit = () => events.filter((event) => event !== 'load')

  proxy.delayBy(1.5 * SHORT_TIMEOUT.storeTimeout)
  await until('the circuit opens', async () => {
    await expectRead('a', 'origin')
    return circuit().length > 0
  })
  const sentBefore = proxy.timesSent('sw:item:a')
  // By the eighth probe, the first read and several probes have been answered, all of them late.
  await until('late answers have come', async () => {
    await expectRead('a', 'origin')
    return proxy.timesSent('sw!probe:') >= 8
  })
  expect(circuit()).toEqual(['circuit open'])
  expect(proxy.timesSent('sw:item:a')).toBe(sentBefore)

  proxy.delayBy(0)
  await hit('a')
  expect(circuit()).toEqual(['circuit open', 'circuit closed'])
})

test('large values travel one at a time, and small reads pass between them', async () => {
  const { redis, origin } = await setUp()
  const store = redisStore(redis.url)
  const answered: string[] = []
  const read = (keys) => store.read(keys).finally(() => answered.push(keys.join()))
  const { client, items, hit, errors } = open({ ...store, read }, origin)
  const docs = client.cache(contract('doc').version(1, z.string()), { ttl: '1h' })
  const text = 'x'.repeat(5_000_000)
  await hit('a')
  await docs.setMany(ids(4).map((id) => [id, text]))

  answered.length = 0
  const reading = docs.getMany(ids(4))
  for (const _ of ids(2)) await items.get('a')
  expect((await reading).map((found) => found === text)).toEqual([true, true, true, true])
  expect(answered.filter((keys) => keys.includes('sw:doc:'))).toEqual(ids(4, 'sw:doc:'))
  expect(answered.lastIndexOf('sw:item:a')).toBeLessThan(answered.indexOf('sw:doc:3'))
  expect(errors).toEqual([])
})
