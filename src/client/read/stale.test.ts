import { describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import {
  deferred,
  fleet,
  metered,
  range,
  user1,
  user2,
  user3,
  v1,
  v2,
  v3,
  words,
} from '../../../test/support/fleet.js'
import { parseStored } from '../../entry/parse.js'
import { contract } from '../../index.js'

describe('staleWhileRevalidate', () => {
  const options = { ttl: 1000, staleWhileRevalidate: 500 }

  test('a hundred stale reads on four instances cause one refresh', async () => {
    const world = fleet()
    const load = metered(world, 50, () => 'new')
    const caches = range(4).map(() => world.client().cache(words, { ...options, load }))
    await caches[0].set('a', 'old')
    await world.clock.advance(1000)
    const results = await Promise.all(range(100).map((_, at) => caches[at % 4].read('a')))
    expect(results.filter(({ value, stale }) => value === 'old' && stale)).toHaveLength(100)
    await world.idle()
    expect(await caches[3].read('a')).toMatchObject({ value: 'new', stale: false, source: 'store' })
    expect(load.calls).toBe(1)
  })

  test('it works across versions, and a reader without it takes nothing stale', async () => {
    const world = fleet()
    await world
      .client()
      .cache(v1, { ...options, load: vi.fn() })
      .setMany([
        ['a', user1('a')],
        ['b', user1('b')],
      ])
    await world.clock.advance(1200)
    const paymentTier = vi.fn()
    const newer = world
      .client()
      .cache(v3, { ...options, load: (id) => user3(id, 'New'), hydrate: { paymentTier } })
    expect(await newer.read('a')).toMatchObject({ value: user2('a'), stale: true, pending: ['paymentTier'] })
    await world.idle()
    expect(await world.client().cache(v1, { ttl: 1000 }).getMany(['a', 'b'])).toEqual([
      user1('a', 'New'),
      undefined,
    ])
    expect(paymentTier).not.toHaveBeenCalled()
  })

  test.each([
    ['deleted', (cache) => cache.delete('a')],
    ['expired again', (cache) => cache.expire('a')],
    ['invalidated by its tag', (_, client) => client.invalidateTags(['old'])],
    ['invalidated by the tag of the new value', (_, client) => client.invalidateTags(['overtaken'])],
  ])('a refresh does not store its result if the key was %s meanwhile', async (_, invalidate) => {
    const world = fleet()
    const client = world.client()
    const slow = deferred()
    const load = vi.fn(() => 'fresh').mockReturnValueOnce(slow.promise)
    const cache = client.cache(words, { ...options, load, tags: (word) => [word] })
    await cache.set('a', 'old')
    await world.clock.advance(1000)
    await cache.get('a')
    await world.turn()
    await invalidate(cache, client)
    slow.resolve('overtaken')
    await world.idle()
    expect(await cache.get('a')).not.toBe('overtaken')
    await world.idle()
    expect(await cache.get('a')).toBe('fresh')
  })
})

describe('staleIfError', () => {
  async function stale(load, more = {}) {
    const world = fleet()
    const client = world.client()
    const cache = client.cache(words, { ttl: 1000, staleIfError: 5000, load, tags: () => ['tag'], ...more })
    await cache.set('a', 'old')
    await world.clock.advance(1500)
    return { ...world, client, cache }
  }

  test('it serves the old value only when the refresh fails, and only for so long', async () => {
    const { cache, clock, takeErrors } = await stale(() => Promise.reject(new Error('down')))
    expect(await cache.read('a')).toMatchObject({ value: 'old', stale: true })
    expect(takeErrors()).toMatchObject([{ code: 'LOAD_FAILED', cause: { message: 'down' } }])
    await clock.advance(4500)
    await expect(cache.get('a')).rejects.toThrow('down')
    expect(await (await stale(() => 'new')).cache.read('a')).toMatchObject({ value: 'new', stale: false })
  })

  test.each([
    ['deleted', ({ cache }) => cache.delete('a')],
    ['invalidated', ({ client }) => client.invalidateTags(['tag'])],
  ])('a value that was %s during the refresh is not served', async (_, invalidate) => {
    const slow = deferred()
    const world = await stale(() => slow.promise, { softTimeout: 100 })
    const reading = world.cache.get('a').catch((error) => error.message)
    await world.turn()
    await invalidate(world)
    await world.clock.advance(200)
    slow.reject(new Error('down'))
    expect(await reading).toBe('down')
  })

  test('softTimeout serves it when the loader is slow, and the refresh goes on', async () => {
    const world = await stale(() => world.sleep(800).then(() => 'new'), { softTimeout: 100 })
    const askedAt = world.clock.now()
    expect(await world.clock.run(world.cache.read('a'))).toMatchObject({ value: 'old', stale: true })
    expect(world.clock.now() - askedAt).toBe(100)
    await world.idle()
    expect(await world.cache.read('a')).toMatchObject({ value: 'new', source: 'store' })
  })

  test('softTimeout also bounds the wait for another instance', async () => {
    const world = fleet()
    const options = {
      ttl: 1000,
      staleIfError: 5000,
      softTimeout: 100,
      load: metered(world, 800, () => 'new'),
    }
    const caches = range(2).map(() => world.client().cache(words, options))
    await caches[0].set('a', 'old')
    await world.clock.advance(1500)
    expect(await world.clock.run(Promise.all(caches.map((cache) => cache.get('a'))))).toEqual(['old', 'old'])
  })
})

test('earlyRefresh keeps a busy key from ever missing, by how long its load took', async () => {
  const world = fleet()
  const load = metered(world, 100, () => 'word')
  const client = world.client()
  const cache = client.cache(words, { ttl: 5000, load, earlyRefresh: true })
  for (const _ of range(2000)) {
    await world.clock.run(cache.get('a'))
    await world.clock.advance(10)
  }
  expect(client.stats().misses).toBe(1)
  const gaps = load.startedAt.slice(1).map((time, at) => time - load.startedAt[at])
  expect(gaps).toHaveLength(4)
  expect(Math.min(...gaps)).toBeGreaterThan(4000)
})

describe('expiry', () => {
  test('a jittered TTL is a whole number, and only ever shorter', async () => {
    const world = fleet()
    const ttls = []
    const write = (writes) => {
      ttls.push(...writes.filter(({ action }) => action === 'put').map(({ ttl }) => ttl))
      return world.store.write(writes)
    }
    const cache = world
      .client({ store: { ...world.store, write } })
      .cache(words, { ttl: 1001, jitter: 0.1, load: (id) => id })
    await cache.getMany(range(200))
    expect(ttls.filter((ttl) => Number.isInteger(ttl) && ttl > 900 && ttl <= 1001)).toHaveLength(200)
    expect(new Set(ttls).size).toBeGreaterThan(50)
  })

  test('each value gets the TTL that it is given, counted from the write', async () => {
    const world = fleet()
    const cache = world.client().cache(contract('n').version(1, z.number()), {
      ttl: { max: 1000, of: (value) => value },
      notFoundTtl: 70,
      load: metered(world, 400, (id) => Number(id) || undefined),
    })
    await world.clock.run(cache.getMany(['200', '9999', 'none']))
    await cache.set('set', 200, { ttl: '0.5s' })
    for (const [id, ttl] of Object.entries({ 200: 200, 9999: 1000, none: 70, set: 500 })) {
      expect(parseStored(await world.raw(`sw:n:${id}`))).toMatchObject({
        freshFor: ttl,
        writtenAt: world.clock.now(),
      })
    }
    await world.clock.advance(199)
    expect(await cache.peek('200')).toBe(200)
    await world.clock.advance(2)
    expect(await cache.peek('200')).toBeUndefined()
  })

  test('"not found" from a reload keeps to notFoundTtl', async () => {
    const world = fleet()
    await world
      .client()
      .cache(v2, { ttl: '1h' })
      .set('a', { ...user2('a'), roles: [] })
    const load = vi.fn((id) => user1(id)).mockReturnValueOnce(undefined)
    const older = world.client().cache(v1, { ttl: '1h', notFoundTtl: 100, load })
    expect([await older.get('a'), await older.get('a')]).toEqual([undefined, undefined])
    await world.clock.advance(100)
    expect(await older.get('a')).toEqual(user1('a'))
  })

  test('expire marks an entry stale, and moves no expiry', async () => {
    const world = fleet()
    const plain = world.client().cache(words, { ttl: 1000, load: () => 'new' })
    const lenient = world.client().cache(words, { ttl: 1000, staleWhileRevalidate: 100, load: () => 'new' })
    await plain.setMany(range(3).map((id) => [id, 'old']))
    await Promise.all([...range(3), 'absent'].map((id) => plain.expire(id)))
    expect(await plain.get('0')).toBe('new')
    expect(await lenient.read('1')).toMatchObject({ value: 'old', stale: true })
    await world.clock.advance(1001)
    expect(await world.raw('sw:word:2')).toBeNull()
  })
})

describe('refreshes', () => {
  test.each([{ staleWhileRevalidate: 5000 }, { staleIfError: 5000 }])(
    'those of one tick share a loadMany, with %o',
    async (options) => {
      const world = fleet()
      const loadMany = vi.fn((ids) => new Map(ids.map((id) => [id, id])))
      const cache = world.client().cache(words, { ttl: 1000, loadMany, ...options })
      await cache.getMany(range(200))
      await world.clock.advance(1500)
      await cache.getMany(range(200))
      await world.idle()
      expect(loadMany.mock.calls.map(([ids]) => ids.length)).toEqual([200, 200])
    },
  )

  test('a miss does not queue behind those in the background', async () => {
    const world = fleet()
    const load = metered(world, 400, () => 'new')
    const cache = world.client().cache(words, { ttl: 1000, staleWhileRevalidate: '1h', maxLoads: 4, load })
    await cache.setMany(range(20).map((id) => [id, 'old']))
    await world.clock.advance(1500)
    await cache.getMany(range(20))
    await world.turn()
    const askedAt = world.clock.now()
    await world.clock.run(cache.get('miss'))
    expect(world.clock.now() - askedAt).toBe(400)
    await world.idle()
    expect(load.calls).toBe(21)
  })

  test("one instance's failure serves the whole fleet its stale value", async () => {
    const world = fleet()
    const load = vi.fn(() => new Promise(() => {}))
    const caches = range(6).map(() =>
      world.client().cache(words, { ttl: 1000, staleIfError: '1h', timeout: 500, load }),
    )
    await caches[0].set('a', 'old')
    await world.clock.advance(1500)
    expect(new Set(await world.clock.run(Promise.all(caches.map((cache) => cache.get('a')))))).toEqual(
      new Set(['old']),
    )
    expect([load.mock.calls.length, world.takeErrors().length]).toEqual([1, 1])
  })

  test.each([{ staleWhileRevalidate: 5000 }, { staleIfError: 5000 }])(
    '"not found" is not served stale, with %o',
    async (options) => {
      const world = fleet()
      const load = vi.fn(() => Promise.reject(new Error('down'))).mockReturnValueOnce(undefined)
      const cache = world.client().cache(words, { ttl: 1000, notFoundTtl: 50, load, ...options })
      await cache.get('a')
      await world.clock.advance(60)
      await expect(cache.get('a')).rejects.toThrow('down')
    },
  )
})
