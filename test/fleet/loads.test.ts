import { describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { contract } from '../../src/index.js'
import {
  deferred,
  fleet,
  metered,
  never,
  range,
  user1,
  user2,
  user3,
  V2,
  v1,
  v3,
  words,
} from '../support/fleet.js'

const ttl = '1h'

test('a hundred misses on four instances cause one load', async () => {
  const world = fleet()
  const load = metered(world, 5000, () => 'word')
  const caches = range(4).map(() => world.client().cache(words, { ttl, load }))
  const values = await world.clock.run(Promise.all(range(100).map((_, at) => caches[at % 4].get('a'))))
  expect(new Set(values)).toEqual(new Set(['word']))
  expect(load.calls).toBe(1)
})

describe.each([
  ['delete', (cache) => cache.delete('a'), 'New'],
  ['set', (cache) => cache.set('a', user1('a', 'Set')), 'Set'],
  ['expire', (cache) => cache.expire('a'), 'New'],
  ['clear', (cache) => cache.clear(), 'New'],
  ['plain DEL', (_, world) => world.remove('sw:user:a'), 'New'],
])('a %s that lands during', (_, invalidate, name) => {
  const reloading = v1.version(2, V2, { reload: true })
  const origins = { user: { overBudget: 'call' } }

  test.each([
    ['a load', false, v3, user3, (slow) => ({ load: slow })],
    ['a reload', true, reloading, user2, (slow) => ({ load: slow })],
    [
      'a hydration',
      true,
      v3,
      user3,
      (slow) => ({
        load: (id) => user3(id, 'New'),
        hydrate: { paymentTier: async (id) => ((await slow(id)).name === 'Old' ? 'free' : 'pro') },
      }),
    ],
  ])(
    '%s keeps the old value out, and later reads away from it',
    async (_, isWarm, newer, user, optionsWith) => {
      const world = fleet()
      const other = world.client().cache(v1, { ttl })
      if (isWarm) await other.set('a', user1('a', 'Old'))
      const release = deferred()
      const slow = vi.fn(async (id) => user(id, newer === reloading || !isWarm ? name : 'New'))
      slow.mockImplementationOnce((id) => release.promise.then(() => user(id, 'Old')))
      const cache = world.client({ origins }).cache(newer, { ttl, ...optionsWith(slow) })
      const options = { need: newer === v3 ? ['paymentTier'] : [] }

      const early = cache.get('a', options)
      await world.turn()
      expect(slow).toHaveBeenCalledOnce()
      await invalidate(other, world)
      expect(await world.clock.run(cache.get('a', options))).toEqual(user('a', name))

      release.resolve()
      expect((await early).name).toBe('Old')
      await world.idle()
      expect(await cache.read('a')).toMatchObject({ value: user('a', name), source: 'store' })
    },
  )
})

test('writes that are not awaited keep the order of the calls', async () => {
  const cache = fleet().client().cache(words, { ttl })
  await Promise.all([cache.set('a', 'one'), cache.delete('a'), cache.set('b', 'one'), cache.set('b', 'two')])
  expect(await cache.getMany(['a', 'b'])).toEqual([undefined, 'two'])
})

test('a cache with no loader does not miss a key that is being overwritten', async () => {
  const world = fleet()
  const cache = world.client().cache(words, { ttl })
  await cache.set('a', 'one')
  const [, seen] = await world.clock.run(Promise.all([cache.set('a', 'two'), cache.get('a')]))
  expect(seen).toBe('two')
})

test('when the holder of a lease dies, others go on within the lease', async () => {
  const world = fleet()
  const line = world.line()
  world
    .client({ store: line.store })
    .cache(words, { ttl, load: never })
    .get('a')
    .catch(() => {})
  await world.turn()
  line.state = 'silent'
  const diedAt = world.clock.now()
  expect(
    await world.clock.run(
      world
        .client()
        .cache(words, { ttl, load: () => 'word' })
        .get('a'),
    ),
  ).toBe('word')
  expect(world.clock.now() - diedAt).toBeLessThan(2100)
  world.takeErrors()
})

test('a loader that hangs is aborted by its signal, and its lease is freed', async () => {
  const world = fleet()
  const load = vi.fn(never)
  const reading = world.client().cache(words, { ttl, load, timeout: '5s' }).get('a')
  await expect(world.clock.run(reading)).rejects.toMatchObject({ code: 'ORIGIN_TIMEOUT' })
  expect(load.mock.calls[0][1].signal.reason.code).toBe('ORIGIN_TIMEOUT')
  expect(await world.raw('sw:word:a')).toBeNull()
})

test("a loader's error reaches its callers as it is, and is not cached", async () => {
  const failure = new Error('no database')
  const load = vi.fn(() => 'word').mockRejectedValueOnce(failure)
  const cache = fleet().client().cache(words, { ttl, load })
  await expect(cache.get('a')).rejects.toBe(failure)
  expect(await cache.get('a')).toBe('word')
})

test('a read waits out two leases, then loads without storing', async () => {
  const world = fleet()
  const lease = (token) => world.put('sw:word:a', Buffer.from([0xf5, 0x57, 1, 0x4c, ...Array(8).fill(token)]))
  const load = vi.fn(() => 'word')
  await lease(1)
  const reading = world.client().cache(words, { ttl, load }).get('a')
  for (const token of [2, 3]) {
    await world.clock.advance(200)
    expect(load).not.toHaveBeenCalled()
    await lease(token)
  }
  expect(await world.clock.run(reading)).toBe('word')
  expect((await world.raw('sw:word:a')).at(-1)).toBe(3)
})

test('maxLoads bounds the loads in flight, and the wait for a turn', async () => {
  const world = fleet()
  const load = metered(world, 400, (id) => id)
  const cache = world.client().cache(words, { ttl, load, maxLoads: 2, timeout: 1000 })
  const results = await world.clock.run(Promise.allSettled(range(8).map((id) => cache.get(id))))
  expect(results.map((it) => it.value ?? it.reason.code)).toEqual([
    ...range(2),
    'LIMIT_EXCEEDED',
    'LIMIT_EXCEEDED',
    ...range(8).slice(4),
  ])
  expect(load.peak).toBe(2)
})

test('two caches and two clients share nothing under one key, even nested', async () => {
  const world = fleet()
  const client = world.client()
  const other = contract('other').version(1, z.string())
  const inner = world.client({ prefix: 'second' }).cache(words, { ttl, load: () => 'inner' })
  const middle = client.cache(other, { ttl, load: async (id) => `middle(${await inner.get(id)})` })
  const outer = client.cache(words, { ttl, load: async (id) => `outer(${await middle.get(id)})` })
  expect(await world.clock.run(Promise.all([outer, middle, inner].map((cache) => cache.get('a'))))).toEqual([
    'outer(middle(inner))',
    'middle(inner)',
    'inner',
  ])
})

test('bytes that are no entry are replaced, and a newer format is left alone', async () => {
  const world = fleet()
  const newer = Buffer.from([0xf5, 0x57, 2, 1, 2, 3])
  await world.put('sw:word:junk', Buffer.from('{"some":"json"}'))
  await world.put('sw:word:empty', Buffer.alloc(0))
  await world.put('sw:word:newer', newer)
  const cache = world.client().cache(words, { ttl, load: (id) => id })
  expect(await cache.getMany(['junk', 'empty', 'newer'])).toEqual(['junk', 'empty', 'newer'])
  expect(await world.layers('sw:word:junk')).toEqual(['value 1'])
  expect(await world.layers('sw:word:empty')).toEqual(['value 1'])
  expect(await world.raw('sw:word:newer')).toEqual(newer)
})

describe('close', () => {
  test('aborts background work, lets a read finish, and turns new ones away', async () => {
    const world = fleet()
    await world.client().cache(v1, { ttl }).set('a', user1('a'))
    const client = world.client()
    const paymentTier = vi.fn(never)
    const cache = client.cache(v3, {
      ttl,
      load: metered(world, 50, (id) => user3(id)),
      hydrate: { paymentTier },
    })
    await cache.get('a')
    const reading = cache.get('b')
    await world.turn()

    await client.close()
    expect(paymentTier.mock.calls[0][1].signal.aborted).toBe(true)
    expect(await world.clock.run(reading)).toEqual(user3('b'))
    await expect(cache.get('a')).rejects.toMatchObject({ code: 'CLIENT_CLOSED' })
    expect(world.clock.strongTimers).toBe(0)
  })

  test('finishes a write that is under way', async () => {
    const world = fleet()
    const client = world.client()
    await Promise.all([client.cache(words, { ttl }).set('a', 'word'), client.close()])
    expect(await world.client().cache(words, { ttl }).get('a')).toBe('word')
  })
})
