import { describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { contract } from '../../src/index.js'
import { fleet, metered, range, user1, user2, user3, V2, v1, v2, v3, words } from '../support/fleet.js'

const ttl = '1h'

describe('batches', () => {
  const upper = (ids) => new Map(ids.filter((id) => id !== 'none').map((id) => [id, id.toUpperCase()]))

  test('the misses of one tick become one call, however late their answers come', async () => {
    const world = fleet()
    let sent = 0
    const slow = (name) => (batch) => world.sleep(++sent % 7).then(() => world.store[name](batch))
    const loadMany = vi.fn(upper)
    const store = { ...world.store, read: slow('read'), write: slow('write') }
    const cache = world.client({ store }).cache(words, { ttl, loadMany })
    await world.clock.run(cache.set('hit', 'stored'))
    const reads = Promise.all([
      cache.getMany(['b', 'hit', 'none', 'a', 'b']),
      cache.getMany(range(100)),
      cache.get('c'),
    ])
    expect(await world.clock.run(reads)).toEqual([['B', 'stored', undefined, 'A', 'B'], range(100), 'C'])
    expect(loadMany.mock.calls.map(([ids]) => ids.length)).toEqual([104])
  })

  test('each key of a bulk load is still leased', async () => {
    const world = fleet()
    const loadMany = metered(world, 50, upper)
    const [first, second] = range(2).map(() => world.client().cache(words, { ttl, loadMany }))
    const reads = Promise.all([first.getMany(['a', 'b']), second.getMany(['a', 'b'])])
    await world.turn()
    expect(loadMany.calls).toBe(1)
    await second.set('b', 'newer')
    await world.clock.run(reads)
    expect(await first.getMany(['a', 'b'])).toEqual(['A', 'newer'])
  })

  test('one bad value of a bulk load fails only its own key', async () => {
    const cache = fleet()
      .client()
      .cache(words, {
        ttl,
        loadMany: () =>
          new Map([
            ['a', 'A'],
            ['b', 5],
          ]),
      })
    expect(await Promise.all([cache.get('a'), cache.get('b').catch(({ code }) => code)])).toEqual([
      'A',
      'VALUE_INVALID',
    ])
  })

  test('reloads are batched too', async () => {
    const world = fleet()
    await world
      .client()
      .cache(v1, { ttl })
      .setMany(range(30).map((id) => [id, user1(id)]))
    const loadMany = vi.fn((ids) => new Map(ids.map((id) => [id, user2(id)])))
    const client = world.client({ origins: { user: { overBudget: 'reject' } } })
    const values = await client
      .cache(v1.version(2, V2, { reload: true }), { ttl, loadMany })
      .getMany(range(30))
    expect(values).toEqual(range(30).map((id) => user2(id)))
    expect(loadMany).toHaveBeenCalledOnce()
  })

  test('bulk work reaches the store in small commands', async () => {
    const world = fleet()
    const sizes = new Set()
    const counted = (name) => (batch) => sizes.add(batch.length) && world.store[name](batch)
    const store = { ...world.store, read: counted('read'), write: counted('write') }
    const cache = world.client({ store }).cache(words, { ttl })
    await cache.setMany(new Map(range(5000).map((id) => [id, id])))
    await cache.deleteMany(range(2500))
    expect(await cache.getMany(range(5000))).toEqual(
      range(5000).map((id, at) => (at < 2500 ? undefined : id)),
    )
    expect(Math.max(...sizes)).toBeLessThanOrEqual(128)
  })

  test('setMany stores nothing if one value is bad', async () => {
    const cache = fleet().client().cache(words, { ttl })
    await expect(
      cache.setMany([
        ['a', 'A'],
        ['b', 5],
      ]),
    ).rejects.toMatchObject({ code: 'VALUE_INVALID' })
    expect(await cache.get('a')).toBeUndefined()
  })
})

test('peek migrates, and calls no origin', async () => {
  const world = fleet()
  await world.client().cache(v1, { ttl }).set('a', user1('a'))
  const origin = vi.fn()
  const cache = world.client().cache(v3, { ttl, load: origin, hydrate: { paymentTier: origin } })
  expect([await cache.peek('a'), await cache.peek('b')]).toEqual([user2('a'), undefined])
  await world.idle()
  expect(origin).not.toHaveBeenCalled()
})

describe('update', () => {
  const counts = contract('count').version(1, z.number())
  const rename = (user) => ({ ...user, name: 'Grace' })

  test.each([
    ['an entry', { load: () => 0 }],
    ['a key that nothing loads', {}],
  ])('racing updates of %s on four instances all count', async (_, options) => {
    const world = fleet()
    const caches = range(4).map(() => world.client().cache(counts, { ttl, ...options }))
    const results = await world.clock.run(
      Promise.all(range(100).map((_, at) => caches[at % 4].update('a', (n = 0) => n + 1))),
    )
    expect(new Set(results).size).toBe(100)
    expect(await caches[0].get('a')).toBe(100)
  })

  test('it does not bring back a value that was deleted while it ran', async () => {
    const world = fleet()
    const cache = world.client().cache(counts, { ttl })
    await cache.set('a', 1)
    const edit = vi.fn((n) => n && n + 1).mockImplementationOnce((n) => cache.delete('a').then(() => n + 1))
    expect(await world.clock.run(cache.update('a', edit))).toBeUndefined()
    expect(await cache.get('a')).toBeUndefined()
  })

  test('with nothing to edit, it removes a value that only another version can read', async () => {
    const world = fleet()
    const plain = contract('title').version(1, z.object({ title: z.string() }))
    const older = world.client().cache(plain, { ttl })
    const dated = plain.version(2, z.object({ title: z.string(), year: z.number() }), { reload: true })
    const newer = world.client().cache(dated, { ttl })
    await older.set('a', { title: 'Draft' })
    expect(await world.clock.run(newer.update('a', (it) => it && { ...it, title: 'Final' }))).toBeUndefined()
    expect(await older.get('a')).toBeUndefined()
  })

  test('with nothing to edit, it neither makes up a "not found" nor prolongs one', async () => {
    const world = fleet()
    const load = vi.fn(() => undefined)
    const cache = world.client().cache(counts, { ttl, notFoundTtl: '10s', load })
    const withoutLoader = world.client().cache(counts, { ttl })
    await world.clock.run(withoutLoader.update('a', (n) => n))
    await cache.get('a')
    await world.clock.advance(6000)
    await world.clock.run(cache.update('a', (n) => n))
    await cache.get('a')
    expect(load).toHaveBeenCalledTimes(1)
    await world.clock.advance(6000)
    await cache.get('a')
    expect(load).toHaveBeenCalledTimes(2)
  })

  test('with nothing to edit, it leaves a value that was set while it ran', async () => {
    const world = fleet()
    const [cache, other] = range(2).map(() => world.client().cache(counts, { ttl }))
    const edit = vi.fn((n) => n && n + 1).mockImplementationOnce(() => other.set('a', 1))
    expect(await world.clock.run(cache.update('a', edit))).toBe(2)
  })

  test('a pending field stays pending and is hydrated later, and old readers see the edit', async () => {
    const world = fleet()
    const load = vi.fn()
    const older = world.client().cache(v1, { ttl, load })
    await older.set('a', user1('a'))
    const cache = world.client().cache(v3, { ttl, load, hydrate: { paymentTier: () => 'pro' } })
    expect(await cache.update('a', rename)).toStrictEqual(user2('a', 'Grace'))
    expect(await older.get('a')).toStrictEqual(user1('a', 'Grace'))
    expect((await cache.read('a')).pending).toEqual(['paymentTier'])
    await world.idle()
    expect(await cache.get('a')).toEqual(user3('a', 'Grace'))
    expect(load).not.toHaveBeenCalled()
  })

  test('it may fill a pending field, and may not drop one that is there', async () => {
    const world = fleet()
    await world.client().cache(v1, { ttl }).set('a', user1('a'))
    const cache = world.client().cache(v3, { ttl })
    await cache.update('a', (user) => ({ ...user, paymentTier: 'pro' }))
    await expect(cache.update('a', ({ paymentTier, ...rest }) => rest)).rejects.toMatchObject({
      code: 'VALUE_INVALID',
    })
    expect(await cache.read('a')).toMatchObject({ value: user3('a'), pending: [] })
  })

  test("old code's edit of a view does not pass for the whole value", async () => {
    const world = fleet()
    const truth = { ...user2('a', 'Grace'), roles: ['admin', 'billing'] }
    const newer = world.client().cache(v2, { ttl, load: () => truth })
    await newer.set('a', { ...truth, name: 'Ada' })
    const older = world.client().cache(v1, { ttl })
    await older.update('a', rename)
    await older.update('a', rename)
    expect(await newer.get('a')).toEqual(truth)
    expect(await older.get('a')).toEqual(user1('a', 'Grace'))
  })

  test("an object's own checks hold while a field of it is pending", async () => {
    const world = fleet()
    const bounds = { low: z.number(), high: z.number() }
    const ordered = (fields) => z.object(fields).refine(({ low, high }) => low <= high)
    const first = contract('span').version(1, ordered(bounds))
    const owner = z.object({ email: z.email(), tier: z.enum(['a', 'b']) })
    const second = first.version(2, ordered({ ...bounds, owner }), { hydrate: { owner: 'background' } })
    await world.client().cache(first, { ttl }).set('a', { low: 1, high: 2 })
    const cache = world.client().cache(second, { ttl })
    await expect(cache.update('a', (it) => ({ ...it, low: 99 }))).rejects.toMatchObject({
      code: 'VALUE_INVALID',
    })
    expect(await cache.update('a', (it) => ({ ...it, low: 2 }))).toStrictEqual({ low: 2, high: 2 })
  })

  test('its result means the same on a miss as on a hit', async () => {
    const cents = z
      .number()
      .transform((dollars) => dollars * 100)
      .pipe(z.number())
    const Price = z.object({ cents, n: z.string().transform(Number).pipe(z.number()), email: z.email() })
    const cache = fleet().client().cache(contract('price').version(1, Price), { ttl })
    const value = { cents: 5, n: 1, email: 'a@example.com' }
    await expect(cache.update('a', () => ({ ...value, email: 'no' }))).rejects.toThrow(/"email"/)
    for (const _ of range(2)) expect(await cache.update('a', () => value)).toEqual(value)
  })

  test('a function that never ends holds up the next for one timeout', async () => {
    const world = fleet()
    const cache = world.client().cache(counts, { ttl, timeout: 200 })
    const stuck = cache.update('a', () => new Promise(() => {})).catch(({ code }) => code)
    expect(await world.clock.run(Promise.all([stuck, cache.update('a', () => 1)]))).toEqual([
      'ORIGIN_TIMEOUT',
      1,
    ])
  })

  test('it keeps the expiry and the tags', async () => {
    const world = fleet()
    await world
      .client()
      .cache(counts, { ttl: 1000, tags: () => ['tag'] })
      .setMany([
        ['a', 1],
        ['b', 1],
      ])
    await world.clock.advance(600)
    const client = world.client()
    const cache = client.cache(counts, { ttl })
    await Promise.all(['a', 'b'].map((id) => cache.update(id, (n) => n + 1)))
    await client.invalidateTags(['tag'])
    expect(await cache.get('a')).toBeUndefined()
    await world.clock.advance(401)
    expect(await world.raw('sw:count:b')).toBeNull()
  })

  test("it is held to the schema's checks, and not transformed again", async () => {
    const Account = z.object({ email: z.email(), cents: z.string().transform(Number).pipe(z.number()) })
    const cache = fleet().client().cache(contract('account').version(1, Account), { ttl })
    await cache.set('a', { email: 'a@example.com', cents: '5' })
    await expect(cache.update('a', (it) => ({ ...it, email: 'no' }))).rejects.toThrow(/"email"/)
    expect(await cache.update('a', (it) => ({ ...it, cents: 6 }))).toEqual({
      email: 'a@example.com',
      cents: 6,
    })
  })
})
