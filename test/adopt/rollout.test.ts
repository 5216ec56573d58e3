import { cachified, softPurge } from '@epic-web/cachified'
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { z } from 'zod'
import { parseStored } from '../../src/entry/parse.js'
import { contract, createClient } from '../../src/index.js'
import { redisStore } from '../../src/store/redis/index.js'
import { seededRandom } from '../../src/testing/seeded-random.js'
import { range, user1, user2, user3, trustingV2 as v2, trustingV3 as v3 } from '../support/fleet.js'
import { startCluster, startRedis, type TestRedis } from '../support/redis.js'
import {
  bentocache,
  cacheManager5,
  cachifiedCache,
  HOUR,
  ioredis,
  keyv,
  keyv4,
  LIBRARIES,
} from './old-libraries.js'

let redis: TestRedis
beforeAll(async () => {
  redis = await startRedis()
})
afterAll(() => redis.stop())
beforeEach(() => redis.command('flushall').then(() => {}))

function start(url = redis.url) {
  const client = createClient({ store: redisStore(url), storeTimeout: '20s' })
  const errors = []
  client.on('error', (error) => errors.push(error))
  onTestFinished(async () => {
    await client.close()
    expect(errors).toEqual([])
  })
  return client
}

const adopting = (format, prefix = LIBRARIES[format].prefix) => ({
  key: (id) => prefix + id,
  format,
  version: 1,
})

const HAVE_PLACEHOLDERS = ['telejson', 'cachified']

/** Old code, then both, then new code, then both, then old code. Each answer and each load is checked. */
async function rollThereAndBack(format: string, url: string) {
  const ids = range(8)
  const names = new Map(ids.map((id) => [id, 'first']))
  const cold = new Set(ids)
  const fromOrigin = (id, shape) => {
    expect(cold.delete(id), `${id} was warm`).toBe(true)
    return shape(id, names.get(id))
  }
  const library = await LIBRARIES[format].start(url)
  const old = {
    get: (id) => library.get(id, () => fromOrigin(id, user1)),
    set: library.set,
    delete: library.delete,
    shape: user1,
  }
  const hydrate = { paymentTier: () => 'pro' }
  const options = { ttl: '1h', load: (id) => fromOrigin(id, user3), hydrate }
  const fresh = (adopt) => {
    const cache = start(url).cache(v3, { ...options, adopt })
    const get = (id) => cache.get(id, { need: ['paymentTier'] })
    return { get, set: (id, value) => cache.set(id, value), delete: (id) => cache.delete(id), shape: user3 }
  }
  // No calls overlap here, so trust is safe, and every format then loads a cold key exactly once.
  const adopt = { ...adopting(format), emptyKeys: HAVE_PLACEHOLDERS.includes(format) ? 'reload' : 'trust' }
  const [a, b] = [fresh(adopt), fresh(adopt)]

  const random = seededRandom(7)
  const pick = (list) => list[Math.floor(random() * list.length)]
  const check = async (by, id) => expect(await by.get(id)).toEqual(by.shape(id, names.get(id)))
  for (const fleet of [[old], [old, a], [a, b], [b, old], [old]]) {
    for (let step = 0; step < 120; step++) {
      const [by, id, action] = [pick(fleet), pick(ids), pick(['get', 'get', 'set', 'delete'])]
      // Some writes change nothing, so the same bytes come again.
      if (action !== 'get') names.set(id, pick(['Ada', ':Bo', 'Cy']))
      if (action === 'set') await by.set(id, by.shape(id, names.get(id))).then(() => cold.delete(id))
      if (action === 'delete') await by.delete(id).then(() => cold.add(id))
      await check(pick(fleet), id)
    }
    for (const id of ids) await check(pick(fleet), id)
  }

  for (const id of ids) await check(a, id)
  const afterwards = fresh(undefined)
  for (const id of ids) await check(afterwards, id)
}

test.each(Object.keys(LIBRARIES))('a fleet rolls from %s to a later version, and back', (format) =>
  rollThereAndBack(format, redis.url),
)

test('a fleet rolls there and back on a cluster', async () => {
  const cluster = await startCluster()
  onTestFinished(() => cluster.stop())
  await rollThereAndBack('json', cluster.url)
}, 60_000)

test.each(Object.keys(LIBRARIES))('%s: an adopted entry ends when the old one does', async (format) => {
  const { prefix, start: startOld } = LIBRARIES[format]
  await (await startOld(redis.url)).set('1', user1('1'))
  const bytes = await redis.command('get', `${prefix}1`)
  expect(
    await start()
      .cache(v2, { ttl: '1d', adopt: adopting(format) })
      .get('1'),
  ).toEqual(user2('1'))
  const left = await redis.command<number>('pttl', 'sw:user:1')
  expect(left).toBeGreaterThan(HOUR / 2)
  expect(left).toBeLessThan(HOUR + 60_000)
  expect(await redis.command('get', `${prefix}1`)).toBe(bytes)
})

test("keyv's escapes are read and written", async () => {
  const file = contract('file').version(
    1,
    z.object({ tag: z.string(), data: z.instanceof(Uint8Array), at: z.date() }),
  )
  const value = { tag: ':base64:AA==', data: Buffer.from([0, 255]), at: new Date(5) }
  const old = keyv(redis.url)
  const cache = start().cache(file, { ttl: '1h', adopt: adopting('keyv', 'keyv::keyv:') })
  await old.set('theirs', value)
  await cache.set('ours', value)
  expect(await cache.get('theirs')).toEqual(value)
  expect(await old.get('ours')).toEqual(await old.get('theirs'))
})

test('what cachified has purged softly is stale, and no more', async () => {
  const cache = await cachifiedCache(redis.url)
  for (const id of ['1', '2']) {
    await cachified({ cache, key: `user:${id}`, ttl: HOUR, getFreshValue: () => user1(id) })
    await softPurge({ cache, key: `user:${id}` })
  }
  const options = { ttl: '1h', load: (id) => user2(id, 'new'), adopt: adopting('cachified') }
  expect(await start().cache(v2, options).get('1')).toEqual(user2('1', 'new'))
  const patient = start().cache(v2, { ...options, staleWhileRevalidate: '1h' })
  expect(await patient.read('2')).toMatchObject({ value: user2('2'), stale: true })
})

describe.each(Object.keys(LIBRARIES))("%s: old code's delete of an empty key", (format) => {
  const hasPlaceholder = HAVE_PLACEHOLDERS.includes(format)
  async function setUp() {
    const load = vi.fn((id): unknown => user2(id, 'new'))
    const client = createClient({ store: redisStore(redis.url), storeTimeout: '20s' })
    client.on('error', () => {})
    onTestFinished(() => client.close())
    const cache = client.cache(v2, { ttl: '1h', notFoundTtl: '1h', load, adopt: adopting(format) })
    return { cache, load, old: await LIBRARIES[format].start(redis.url) }
  }

  test('voids a load in flight, and the key is warm afterwards', async () => {
    const { cache, load, old } = await setUp()
    load.mockImplementationOnce((id) => old.delete(id).then(() => user2(id, 'stale')))
    await cache.get('1')
    expect([await cache.get('1'), await cache.get('1')]).toEqual([user2('1', 'new'), user2('1', 'new')])
    expect(await old.get('1', () => 'a miss')).toEqual(user1('1', 'new'))
    expect(load).toHaveBeenCalledTimes(2)
  })

  test.each([
    ['"not found"', undefined],
    ['a value with no old form', { ...user2('1'), roles: [] }],
  ])('voids %s, which old code takes for a miss', async (_, value) => {
    const { cache, load, old } = await setUp()
    load.mockReturnValue(value)
    expect(await cache.getMany(['1', '2'])).toEqual([value, value])
    expect(await cache.get('1')).toEqual(value)
    expect(load).toHaveBeenCalledTimes(hasPlaceholder ? 2 : 3)
    expect(await old.get('2', () => user1('2'))).toEqual(user1('2'))
    load.mockReturnValue(user2('1', 'new'))
    await old.delete('1')
    expect(await cache.get('1')).toEqual(user2('1', 'new'))
  })
})

test.each(['bentocache', 'cachified'])('%s: the ticket is the time that it recorded', async (format) => {
  await (await LIBRARIES[format].start(redis.url)).set('1', user1('1'))
  const raw = ioredis(redis.url)
  const { createdAt, metadata } = JSON.parse(`${await raw.get(`${LIBRARIES[format].prefix}1`)}`)
  await start()
    .cache(v2, { ttl: '1h', adopt: adopting(format) })
    .get('1')
  const entry = parseStored((await raw.getBuffer('sw:user:1')) as Buffer)
  expect(entry).toMatchObject({ ticket: createdAt ?? metadata.createdTime })
})

describe('cache-manager 5', () => {
  const boxes = contract('box').version(1, z.object({ it: z.unknown() }))
  async function setUp(format, versions = boxes) {
    const client = createClient({ store: redisStore(redis.url), storeTimeout: '20s' })
    client.on('error', () => {})
    onTestFinished(() => client.close())
    const cache = client.cache(versions, { ttl: '1h', adopt: adopting(format, '') })
    return { cache, old: await cacheManager5(redis.url) }
  }
  const rich = { at: new Date(5), big: 5n, limits: [Number.NaN, Infinity, -Infinity], text: '_plain_' }

  test('its markers are read and written', async () => {
    const { cache, old } = await setUp('telejson')
    class Row {
      id = 1
    }
    await old.set('theirs', { it: { ...rich, gone: undefined, row: new Row() } })
    await cache.set('ours', { it: rich })
    expect(await cache.get('theirs')).toStrictEqual({ it: { ...rich, row: { id: 1 } } })
    expect(await old.get('ours')).toEqual({ it: rich })
  })

  test('an ISO string, which it marks as a date, is what the shape says', async () => {
    const shape = z.object({ text: z.string(), either: z.union([z.string(), z.date()]) })
    const { cache, old } = await setUp('telejson', contract('log').version(1, shape) as never)
    const value = { text: new Date(5).toISOString(), either: new Date(5) }
    await old.set('1', value)
    expect(await cache.get('1')).toEqual(value)
  })

  const shared = {}
  test.each([
    ['telejson', [[shared, shared], /a/, () => 1, Symbol.for('a'), new Error('a')]],
    ['json', [undefined, new Date(5), 5n, Number.NaN, [shared, shared], new Map()]],
    ['keyv', [1]],
  ])('under %s, what cannot be read for sure is a miss', async (format, values) => {
    const { cache, old } = await setUp(format)
    for (const [at, it] of values.entries()) {
      await old.set(`${at}`, { it, value: { it: 1 } })
      expect(await cache.get(`${at}`)).toBeUndefined()
    }
  })

  test.each(['telejson', 'json'])(
    'under %s, it gets no data that it would take for a marker',
    async (format) => {
      const { cache, old } = await setUp(format)
      const strings = [
        '_undefined_',
        '_NaN_',
        '_date_1970-01-01T00:00:00.005Z',
        '_bigint_5',
        '_function_f|() => 1',
      ]
      for (const it of [...strings, '_duplicate_[]', { '_constructor-name_': 'A' }]) {
        await old.set('1', { it: 'older' })
        await cache.set('1', { it })
        expect(await old.get('1')).toBeUndefined()
        expect(await cache.get('1')).toEqual(format === 'telejson' ? { it } : undefined)
      }
    },
  )
})

describe("keyv 4's clear", () => {
  test.each([
    ['by the set that it has made', 'users', {}],
    ['with no set yet, given its namespace', 'app:users', { namespace: 'app:users' }],
  ])('reaches what stillwarm wrote: %s', async (_, namespace, options: { namespace?: string }) => {
    const old = keyv4(redis.url, namespace)
    const cache = start().cache(v2, {
      ttl: '1h',
      adopt: { ...adopting('keyv', `${namespace}:`), ...options },
    })
    if (!options.namespace) await old.set('0', user1('0'))
    await cache.set('1', user2('1'))
    expect([await old.get('1'), await cache.get('1')]).toEqual([user1('1'), user2('1')])
    await old.clear()
    expect([await old.get('1'), await cache.get('1')]).toEqual([undefined, undefined])
  })

  test('has no set made for it under keyv 5', async () => {
    await start()
      .cache(v2, { ttl: '1h', adopt: adopting('keyv', 'user:') })
      .set('1', user2('1'))
    expect(await redis.command('keys', 'namespace:*')).toEqual([])
  })
})

describe('bentocache', () => {
  const setUp = (options = {}) => {
    const client = start()
    const load = vi.fn((id) => user2(id, 'loaded'))
    const cache = client.cache(v2, { ttl: '1h', load, adopt: adopting('bentocache'), ...options })
    return { client, cache, load, old: bentocache(redis.url, { grace: HOUR }).namespace('user') }
  }

  test('an entry in its grace period is not fresh', async () => {
    const { cache, old } = setUp()
    await old.set({ key: '1', value: user1('1') })
    await cache.get('1')
    await old.expire({ key: '1' })
    expect(await cache.get('1')).toEqual(user2('1', 'loaded'))
  })

  test('deleteByTag kills an entry, adopted or not', async () => {
    const { cache, old } = setUp()
    for (const key of ['1', '2']) await old.set({ key, value: user1(key), tags: ['staff'] })
    expect(await cache.get('1')).toEqual(user2('1'))
    await old.deleteByTag({ tags: ['staff'] })
    expect(await cache.getMany(['1', '2'])).toEqual([user2('1', 'loaded'), user2('2', 'loaded')])
  })

  test('tags cross in both directions', async () => {
    const { client, cache, old } = setUp({ tags: ({ userId }) => [`team${userId}`] })
    for (const id of ['1', '2']) await cache.set(id, user2(id))
    await old.deleteByTag({ tags: ['team1'] })
    expect([await cache.peek('1'), await cache.peek('2')]).toEqual([undefined, user2('2')])
    await client.invalidateTags(['team2'])
    expect(await old.has({ key: '2' })).toBe(false)
  })

  test('tags cross under an empty prefix', async () => {
    const { client, cache } = setUp({
      tags: ({ userId }) => [`team${userId}`],
      adopt: adopting('bentocache', ''),
    })
    const old = bentocache(redis.url, { prefix: '' })
    for (const key of ['1', '2']) await old.set({ key, value: user1(key), tags: [`team${key}`] })
    await old.deleteByTag({ tags: ['team1'] })
    expect([await cache.peek('1'), await cache.peek('2')]).toEqual([undefined, user2('2')])
    await client.invalidateTags(['team2'])
    expect(await old.has({ key: '2' })).toBe(false)
  })

  test('clear on either side clears both', async () => {
    const { cache, old } = setUp()
    await cache.set('1', user2('1'))
    await old.clear()
    expect(await cache.peek('1')).toBeUndefined()
    await old.set({ key: '2', value: user1('2') })
    await cache.clear()
    expect(await old.has({ key: '2' })).toBe(false)
  })
})
