import { createClient } from 'stillwarm'
import { redisStore } from 'stillwarm/redis'
import { expect, onTestFinished, test } from 'vitest'
import { avroCodec } from '../../examples/codecs/avro.js'
import { order, orderAtVersion1 } from '../../examples/codecs/order.contract.js'
import { protobufCodec } from '../../examples/codecs/protobuf.js'
import { startRedis } from '../support/redis.js'

const ttl = '1h'
const old = { id: 'o1', cents: 0, items: [] }
const current = { id: 'o2', cents: -250, items: ['tea', 'café'], currency: 'EUR' }

test.each([avroCodec, protobufCodec])('$name carries both versions, and can be left again', async (codec) => {
  const redis = await startRedis()
  const client = createClient({ store: redisStore(redis.url) })
  onTestFinished(() => client.close().then(redis.stop))
  const [older, newer] = [orderAtVersion1, order].map((it) => client.cache(it, { ttl, codec }))
  await older.set('old', old)
  await newer.set('new', current)

  const expected = [{ ...old, currency: 'USD' }, current]
  expect(await newer.getMany(['old', 'new'])).toStrictEqual(expected)
  expect(await older.get('new')).toStrictEqual({ id: 'o2', cents: -250, items: ['tea', 'café'] })
  expect(await client.cache(order, { ttl, codecs: [codec] }).getMany(['old', 'new'])).toStrictEqual(expected)
  expect(await redis.command('get', 'sw:order:old')).not.toContain('cents')
})
