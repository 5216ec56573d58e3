import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { contract, createClient } from '../../src/index.js'
import { redisStore } from '../../src/store/redis/index.js'
import { startRedis, type TestRedis } from '../support/redis.js'

let server: TestRedis
beforeAll(async () => {
  server = await startRedis()
})
afterAll(() => server?.stop())

const v1 = contract('item').version(1, z.object({ id: z.string() }))

/** Two clients in this process. The commits of `items` check tags, so they land some trips after their misses. */
async function setUp() {
  const prefix = randomUUID()
  const [client, other] = [0, 1].map(() =>
    createClient({ store: redisStore(server.url), prefix, storeTimeout: '20s' }),
  )
  onTestFinished(async () => void (await Promise.all([client.close(), other.close()])))
  const options = { ttl: '1h', tags: ({ id }) => [id] }
  const items = client.cache(v1, { ...options, staleWhileRevalidate: '1m', load: (id) => ({ id }) })
  await Promise.all([client.ready(), other.ready()])
  // The first such miss of a cache waits for its commit.
  await items.get('first')
  return { other, items, options }
}

test('another client of this process finds the entry, though it cannot load', async () => {
  const { other, items, options } = await setUp()
  const consumer = other.cache(v1, options)
  await items.get('a')
  expect(await consumer.peek('a')).toEqual({ id: 'a' })
  await items.get('b')
  expect(await consumer.get('b')).toEqual({ id: 'b' })
  await items.get('c')
  await consumer.expire('c')
  expect(await items.read('c')).toMatchObject({ stale: true })
})

test('a commit to one store does not hold up a read of the same key in another', async () => {
  const prefix = randomUUID()
  const store = redisStore(server.url)
  let release = () => {}
  const released = new Promise<void>((resolve) => (release = resolve))
  const write = async (writes) => {
    if (writes.some((it) => it.action === 'put' && it.key.endsWith(':item:a'))) await released
    return store.write(writes)
  }
  const [slow, other] = [{ ...store, write }, redisStore(`${server.url}/1`)].map((it) =>
    createClient({ store: it, prefix, storeTimeout: '10m' }),
  )
  onTestFinished(async () => {
    release()
    await Promise.all([slow.close(), other.close()])
  })
  await slow.cache(v1, { ttl: '1h', load: (id) => ({ id }) }).get('a')
  const items = other.cache(v1, { ttl: '1h', load: () => ({ id: 'other' }) })
  expect([await items.get('a'), await items.peek('a')]).toEqual([{ id: 'other' }, { id: 'other' }])
})
