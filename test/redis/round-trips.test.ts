import { randomUUID } from 'node:crypto'
import { setImmediate as turn } from 'node:timers/promises'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { createClient } from '../../src/index.js'
import { redisStore } from '../../src/store/redis/index.js'
import { words } from '../support/fleet.js'
import { startRedis, type TestRedis } from '../support/redis.js'

let server: TestRedis
beforeAll(async () => {
  server = await startRedis()
})
afterAll(() => server?.stop())

const KEY_TAGS = { keyTags: (key) => [`key ${key}`] }
const VALUE_TAGS = { tags: (value) => [`value ${value}`, 'all'] }

/** A client whose replies from Redis can be held back, and let through one round trip at a time. */
async function join(options = {}, prefix = randomUUID()) {
  const store = { ...redisStore(server.url) }
  let held: { reply: Promise<unknown>; release(): void }[] | undefined
  for (const name of ['read', 'write', 'tally']) {
    const send = store[name]
    store[name] = (...args) => {
      const reply = send(...args)
      return held ? new Promise((resolve) => held.push({ reply, release: () => resolve(reply) })) : reply
    }
  }
  const client = createClient({ store, prefix, storeTimeout: '20s' })
  onTestFinished(() => client.close())
  const cache = client.cache(words, { ttl: '1h', load: (key) => key.toUpperCase(), ...options })
  await client.ready()
  // With tags or compression, a cache's first miss waits for its commit.
  await cache.get(randomUUID())
  await client.idle()

  /** How many replies in a row a read waits for, and where its value came from. */
  async function count(key: string): Promise<[trips: number, source: string]> {
    held = []
    let [trips, isOver] = [0, false]
    const reading = cache.read(key).finally(() => (isOver = true))
    for (; ; trips++) {
      // Enough turns for all that needs no reply.
      for (let turns = 0; turns < 20; turns++) await turn()
      const sent = held.splice(0)
      await Promise.all(sent.map(({ reply }) => reply))
      for (const { release } of sent) release()
      if (isOver) break
    }
    held = undefined
    await client.idle()
    return [trips, (await reading).source]
  }
  return { client, cache, count, prefix }
}

test.each([
  ['no tags', {}],
  ['tags from the key', KEY_TAGS],
  ['tags from the value', VALUE_TAGS],
  ['compression', { compress: true }],
  ['sliding expiry', { ttl: { idle: '1h', max: '1d' } }],
])('with %s, a miss waits two trips, and the hit after it one', async (_, options) => {
  const { count } = await join(options)
  expect([await count('a'), await count('a')]).toEqual([
    [2, 'origin'],
    [1, 'store'],
  ])
})

test('a miss that finds no item waits two trips, and one that fills a local tier waits for its commit', async () => {
  expect(await (await join({ load: () => undefined })).count('a')).toEqual([2, 'origin'])
  const { count } = await join({ local: { maxBytes: 10_000, ttl: '1h' } })
  expect([await count('a'), await count('a')]).toEqual([
    [3, 'origin'],
    [0, 'local'],
  ])
})

test("another instance's first hit waits one trip for tags from the key, and two for others", async () => {
  const hits = async (writer, reader) => {
    const { count, prefix } = await join(writer)
    await count('a')
    const other = await join(reader, prefix)
    return [await other.count('a'), await other.count('a')].join(' ')
  }
  expect(await hits(KEY_TAGS, KEY_TAGS)).toBe('1,store 1,store')
  expect(await hits(VALUE_TAGS, VALUE_TAGS)).toBe('2,store 1,store')
  expect(await hits(VALUE_TAGS, {})).toBe('2,store 1,store')
})

test('a miss after an invalidation waits three trips', async () => {
  const { client, count } = await join(VALUE_TAGS)
  await count('a')
  await client.invalidateTags(['all'])
  expect([await count('a'), await count('a')]).toEqual([
    [3, 'origin'],
    [1, 'store'],
  ])
})

test('tags that have changed since they were seen cost one trip, once, and still hold', async () => {
  const { client, cache, count, prefix } = await join(VALUE_TAGS)
  await count('a')
  await (await join(VALUE_TAGS, prefix)).cache.set('a', 'other')
  expect([await count('a'), await count('a')].join(' ')).toBe('2,store 1,store')
  await client.invalidateTags(['value other'])
  expect(await cache.peek('a')).toBeUndefined()
})

test('a miss with a large value waits for its commit', async () => {
  const { count } = await join({ load: () => 'x'.repeat(70_000) })
  expect(await count('a')).toEqual([3, 'origin'])
})
